"""Programs whose job is to start another program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from borneout.shell.catalog import TASK_RUNNERS, TOOLS, words

MAX_LAYERS = 16


@dataclass(frozen=True)
class Wrapper:
    verbs: frozenset[str] = frozenset()
    """If there are any, one must come before the program."""
    valued: frozenset[str] = frozenset()
    """Options that take the next word."""
    operands: int = 0
    """Words of its own before the program, such as a time limit."""
    verb_optional: bool = False
    """Without a verb it still starts a known tool, as in `pnpm vitest`."""


_UV = words("""--with --with-editable --with-requirements -w --python -p --project --directory --package --extra --group
    --no-group --no-extra --only-group --env-file --index --index-url --default-index --extra-index-url --from
    --cache-dir --config-file --color --resolution --exclude-newer""")
_NPX = Wrapper(valued=words("-p --package -w --workspace --prefix --cache --registry"))
_CONDA = Wrapper(words("run"), words("-n --name -p --prefix --cwd -r --root-prefix"))
_RUN = Wrapper(words("run"))
_EXEC = Wrapper(words("exec"))

WRAPPERS = {
    "env": Wrapper(valued=words("-u --unset -C --chdir")),
    "timeout": Wrapper(valued=words("-k --kill-after -s --signal"), operands=1),
    "gtimeout": Wrapper(valued=words("-k --kill-after -s --signal"), operands=1),
    "time": Wrapper(valued=words("-f --format -o --output")),
    "nice": Wrapper(valued=words("-n --adjustment")),
    "ionice": Wrapper(valued=words("-c -n")),
    "taskset": Wrapper(operands=1),
    "stdbuf": Wrapper(valued=words("-i -o -e")),
    "xvfb-run": Wrapper(valued=words("-s --server-args -n --server-num -e --error-file -f --auth-file -w --wait")),
    "uv": Wrapper(words("run tool"), _UV),
    "uvx": Wrapper(valued=_UV),
    "poetry": Wrapper(words("run"), words("-C --directory -P --project")),
    "pdm": Wrapper(words("run"), words("-p --project --venv")),
    "pixi": Wrapper(words("run"), words("-e --environment --manifest-path")),
    "hatch": Wrapper(words("run"), words("-e --env")),
    "coverage": Wrapper(words("run"), words("--source --rcfile --include --omit --data-file --context --concurrency")),
    "npm": Wrapper(words("exec x"), _NPX.valued),
    "pnpm": Wrapper(words("exec dlx"), TASK_RUNNERS["pnpm"].valued, verb_optional=True),
    "yarn": Wrapper(words("exec dlx"), TASK_RUNNERS["yarn"].valued, verb_optional=True),
    "bun": Wrapper(words("x"), TASK_RUNNERS["bun"].valued, verb_optional=True),
    "mise": Wrapper(words("exec x"), words("-C --cd -E --env")),
    "fnm": Wrapper(words("exec"), words("--using")),
    "volta": Wrapper(words("run"), words("--node --npm --yarn --pnpm")),
    "rustup": Wrapper(words("run"), operands=1),
    "direnv": Wrapper(words("exec"), operands=1),
    "dotenv": Wrapper(valued=words("-e -f -v --file")),
    **dict.fromkeys(("c8", "nyc"), Wrapper(valued=words("-r --reporter --include --exclude -x -n -o"))),
    **dict.fromkeys(("npx", "pnpx", "bunx"), _NPX),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    **dict.fromkeys(("pipenv", "pipx", "rye", "devbox"), _RUN),
    **dict.fromkeys(("bundle", "asdf", "pyenv", "rbenv"), _EXEC),
    **dict.fromkeys(("corepack", "rtk", "nohup", "setsid", "unbuffer", "cross-env", "caffeinate", "fvm"), Wrapper()),
}
_FILLERS = {"uv": words("run"), "rtk": words("proxy test err summary"), "dotenv": words("run")}
"""A word of the wrapper's own that may follow, as in `uv tool run`."""


def program_name(word: str) -> str:
    """`.venv/bin/python3.12` is `python`, and `vitest@3` is `vitest`."""
    name = word.rpartition("/")[2].partition("@")[0]
    return "python" if re.fullmatch(r"(python|pypy)[\d.]*t?", name) else name


def layers(argv: Sequence[str]) -> tuple[list[tuple[str, ...]], tuple[str, ...]]:
    """Each wrapper with its own words, outermost first, and the command that is left."""
    found: list[tuple[str, ...]] = []
    rest = tuple(argv)
    while rest and len(found) < MAX_LAYERS and 0 < (length := _length(rest)) < len(rest):
        found.append(rest[:length])
        rest = rest[length:]
    return found, rest


def skip_options(argv: Sequence[str], at: int, valued: frozenset[str]) -> int:
    while at < len(argv) and argv[at].startswith("-"):
        if argv[at] == "--":
            return at + 1
        at += 2 if argv[at] in valued else 1
    return at


def _length(argv: Sequence[str]) -> int:
    """How many words belong to the wrapper that comes first. 0 if none does."""
    start = 2 if program_name(argv[0]) == "python" and len(argv) > 2 and argv[1] == "-m" else 0
    name = program_name(argv[start])
    wrapper = WRAPPERS.get(name)
    if wrapper is None:
        return 0
    at = skip_options(argv, start + 1, wrapper.valued)
    if wrapper.verbs:
        verb = argv[at] if at < len(argv) else ""
        if verb not in wrapper.verbs:
            at += verb == "run"
            starts_a_tool = at < len(argv) and (argv[at] in TOOLS or argv[at] in ("turbo", "nx", "lerna"))
            return at if wrapper.verb_optional and starts_a_tool else 0
        at = skip_options(argv, at + 1, wrapper.valued)
    at += at < len(argv) and argv[at] in _FILLERS.get(name, ())
    at += wrapper.operands
    while at < len(argv) and ("=" in argv[at] or (name == "mise" and "@" in argv[at])):
        at += 1
    at = skip_options(argv, at, wrapper.valued)
    return 0 if {"--help", "--version"} & set(argv[:at]) else at
