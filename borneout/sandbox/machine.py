"""What a sandbox may see of the worker's machine: its programs and caches, but no credential and no socket."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from borneout.sandbox.sandbox import Blank, Link, Mask, Mount, Overlay, Sandbox, Shown
from borneout.system.folders import PRIVATE

TEMPORARY = tuple(map(Path, ("/tmp", "/var/tmp", "/run")))
CACHES = (".cache", ".npm", ".bun", ".cargo", "go", ".m2", ".gradle", ".local/share/pnpm", ".local/state")
CACHE_VARIABLES = ("XDG_CACHE_HOME", "CARGO_HOME", "GOPATH", "GOMODCACHE", "GOCACHE", "UV_CACHE_DIR")
CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .pypirc .npmrc .yarnrc.yml .pgpass .my.cnf
    .vault-token .password-store .pki .mozilla .terraform.d .terraformrc .s3cfg .boto .env .claude .claude.json .codex
    .gemini .bash_history .zsh_history .python_history .psql_history .bashrc .bash_profile .profile .zshrc .zshenv
    .zprofile .gitconfig .config .cargo/credentials .cargo/credentials.toml .m2/settings.xml .gem/credentials
    .gradle/gradle.properties .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface
    .local/share/keyrings .local/share/uv/credentials
""".split()  # noqa: SIM905
_COPY_OF_A_CREDENTIAL = re.compile(f"({'|'.join(map(re.escape, CREDENTIALS))})[-._~]")
"""Such as `.claude.json.backup` or `.env.local`."""
TOOL_SETTINGS = (".config/nvm", ".config/mise", ".config/go", ".config/fontconfig")
"""The parts of the masked `.config` that toolchains need."""
SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/etc/borneout")
CREDENTIAL_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GNUPGHOME", "KUBECONFIG", "DOCKER_CONFIG", "AWS_SHARED_CREDENTIALS_FILE"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "TEMPORAL_CONFIG_FILE", "TEMPORAL_TLS_CLIENT_KEY_PATH", "XDG_CONFIG_HOME"),
)
PASSED_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|CI|XDG_(CACHE|DATA)_HOME|LD_LIBRARY_PATH|PKG_CONFIG_PATH|CC|CXX"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT|GIT_SSL_CAINFO|VIRTUAL_ENV|CONDA_PREFIX"
    r"|PYENV_(ROOT|VERSION)|UV_(CACHE_DIR|PYTHON_INSTALL_DIR|NATIVE_TLS)|NVM_DIR|PNPM_HOME|BUN_INSTALL|JAVA_HOME"
    r"|CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)|GO(ROOT|PATH|MODCACHE|CACHE|TOOLCHAIN)|CGO_ENABLED"
)


def machine(
    bwrap: Path, root: Path, environ: Mapping[str, str], *, hidden: Sequence[Path] = (), passed: Sequence[str] = ()
) -> Sandbox:
    """A sandbox with nothing at `root` yet. `hidden` are further paths to mask, `passed` further variables to keep."""
    home = Path(environ.get("HOME") or Path.home()).resolve()
    secret = [*_credentials(home), *map(Path, SYSTEM_CREDENTIALS), *hidden, *_sockets()]
    secret += [Path(environ[name]) for name in CREDENTIAL_VARIABLES if environ.get(name)]
    masked = {path.resolve() for path in secret if os.path.exists(path) and not path.is_char_device()}
    masked = {path for path in masked if masked.isdisjoint(path.parents) and not home.is_relative_to(path)}
    mounts: list[Mount] = [*map(Blank, (*TEMPORARY, PRIVATE)), *_home(home, masked)]
    mounts += [Shown(home / name) for name in TOOL_SETTINGS if (home / name).is_dir()]
    mounts += [Shown(path) for path in _programs(environ) if not path.is_relative_to(root)]
    mounts += [Overlay((path,), path) for path in caches(environ) if os.path.isdir(path) and path not in masked]
    mounts += [Mask(path) for path in sorted(masked) if path.parent != home and not path.is_relative_to(root)]
    if (resolver := Path("/etc/resolv.conf").resolve()).is_relative_to("/run") and resolver.exists():
        mounts.append(Shown(resolver))
    env = {name: value for name, value in environ.items() if PASSED_VARIABLES.fullmatch(name) or name in passed}
    env = {"PATH": os.defpath, "LANG": "C.UTF-8", **env, "HOME": str(home), "TERM": "dumb", "SHELL": "/bin/bash"}
    return Sandbox(bwrap, root, tuple(mounts), env)


def caches(environ: Mapping[str, str]) -> list[Path]:
    """Where compilers and package managers keep what they can make again. Sandboxes read them and write a layer."""
    home = Path(environ.get("HOME") or Path.home())
    named = [Path(environ[name]) for name in CACHE_VARIABLES if os.path.isabs(environ.get(name, ""))]
    paths = {path.resolve() for path in (*(home / name for name in CACHES), *named)}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def _credentials(home: Path) -> list[Path]:
    """Each, and the copies beside it."""
    listed = [home / name for name in CREDENTIALS]
    beside = (entry for folder in {path.parent for path in listed} for entry in folder.glob("*"))
    return [*listed, *(entry for entry in beside if _COPY_OF_A_CREDENTIAL.match(str(entry.relative_to(home))))]


def _home(home: Path, masked: set[Path]) -> Iterator[Mount]:
    """The home folder, entry by entry, so that a tool can still make a folder of its own there."""
    if home == Path("/") or not home.is_dir():
        return
    yield Blank(home)
    for entry in sorted(home.iterdir()):
        if entry.is_symlink():
            yield Link(os.readlink(entry), entry)
        elif entry not in masked and (entry.is_dir() or entry.is_file()):
            yield Shown(entry)


def _programs(environ: Mapping[str, str]) -> set[Path]:
    """Installations on PATH that the private temporary folders would cover."""
    found = set()
    for folder in map(Path, environ.get("PATH", "").split(os.pathsep)):
        if any(parent in TEMPORARY for parent in folder.parents) and folder.is_dir():
            installed = folder.name == "bin" and (folder.parent / "lib").is_dir() and folder.parent not in TEMPORARY
            found.add(folder.parent if installed else folder)
    return found


def _sockets() -> set[Path]:
    """A socket stays reachable under a read-only mount."""
    rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_text(errors="replace").splitlines()[1:])
    paths = {Path(row[7]) for row in rows if len(row) == 8 and row[7].startswith("/")}
    return {path for path in paths if set(TEMPORARY).isdisjoint(path.resolve().parents)}
