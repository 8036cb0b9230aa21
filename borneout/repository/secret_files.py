"""Which of a checkout's untracked files hold secrets, and which values in them are the secrets.

A key file and a `.env` are secret by their names. A settings file is secret only if it holds a secret value.
Source code is never taken for a secret file, since the work may depend on it.
"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from borneout.redaction import MIN_SECRET, secrets_in
from borneout.shell.secrets import PRIVATE_KEY, is_secret_name
from borneout.system.folders import entries_of

READ_BYTES = 2**18
MAX_VALUES = 500
"""From one file."""
SEARCHED_DEPTH = 4
SEARCHED_ENTRIES = 20_000

_DOTENV = re.compile(r"\.env([._~-].*)?|.+\.env|\.envrc|\.flaskenv|\.dev\.vars")
_KEY = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)[\w-]*|.+\.(p12|pfx|jks|keystore|ppk|kdbx)|master\.key")
_SETTINGS = re.compile(
    r"\.(netrc|npmrc|pypirc|pgpass|yarnrc\.yml|git-credentials|htpasswd|my\.cnf|vault[_-]\w+)|kubeconfig|auth\.json"
    r"|.+\.(pem|key|p8|asc|secret|token|tfvars|tfstate)(\.(json|backup|bak|old))?"
    r"|\.?([\w.-]*[._-])?(secrets?|credentials?|creds|tokens?|passwords?|api[_-]?keys?|service[_-]?account)"
    r"([._-][\w.-]*\.|\.)(json|ya?ml|toml|ini|cfg|conf|properties|txt)|\.?(secrets?|credentials?|token)"
)
_DATA = re.compile(r"\.?[^.]+|.+\.(json|ya?ml|toml|ini|cfg|conf|properties|txt)")
"""Names under which a private key is looked for."""
_NOT_SECRET = re.compile(
    r"(.*[._-])?(example|sample|template|tmpl|dist|defaults?)(\.\w+)?|.+\.(py|[cm]?[jt]sx?|md|pub)"
)
_SECRET_FOLDERS = {"secrets", ".secrets", "credentials", ".credentials", ".aws", ".ssh"}
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__", "objects"}

_ARMOURED = re.compile(r"-----BEGIN [A-Z ]++-----(?>[^-]|-(?!----))*+(?:-----END [A-Z ]++-----)?")
_OPENSSH_HEADER = "b3BlbnNzaC1rZXktdjE"
"""The first line of every OpenSSH key of one type is the same."""
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+[=:](?!//)[ \t]*+(?:"([^"\n]*+)"|'([^'\n]*+)'|((?![{\[])(?>(?!\s#).)*+))"""
)
_RANDOM = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{12,}+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)
_PLACE = re.compile(r"[a-z][\w+.-]*://.*|[~.]{0,2}/[a-z0-9_./-]*")
_HARMLESS = re.compile(r"[A-Z]?[a-z_-]{1,12}|[A-Z]{1,12}|(localhost|[\d.]{7,15})(:\d+)?|\$\{?\w+\}?|<.*>")
_PLACEHOLDER = re.compile(
    r"(?i)(?>change|replace|me|this|your|my|the|not|insecure|api|key|here|secret|password|token|test|dev|local|dummy"
    r"|fake|example|in|production|x|[ _.-])++"
)


def is_secret_file(path: Path) -> bool:
    """Say whether `path` would be a secret file if git did not track it."""
    name = path.name.lower()
    if _NOT_SECRET.fullmatch(name) or not os.path.isfile(path):
        return False
    if _DOTENV.fullmatch(name) or is_key_file(path):
        return True
    if _SETTINGS.fullmatch(name) or path.parent.name in _SECRET_FOLDERS or path.parts[-2:] == (".git", "config"):
        return bool(secret_values(path))
    return bool(_DATA.fullmatch(name)) and any(_key_lines(_text(path, 8192)))


def is_key_file(path: Path) -> bool:
    """Say whether the whole of a secret file is a key, which may be binary."""
    return bool(_KEY.fullmatch(path.name.lower()))


def secret_files_under(folder: Path, levels: int = SEARCHED_DEPTH) -> Iterator[Path]:
    """Find the secret files near the top of a folder. Installed packages are not searched."""
    level, left = [folder], SEARCHED_ENTRIES
    for depth in range(levels):
        entries = [entry for parent in level for entry in entries_of(parent)][:left]
        left -= len(entries)
        level = [Path(e.path) for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _NOT_SEARCHED]
        # Further down, no file is opened unless its name or its folder's speaks of secrets.
        files = (Path(entry.path) for entry in entries if depth == 0 or has_telling_name(entry.path))
        yield from filter(is_secret_file, files)


def secret_values(path: Path) -> set[str]:
    """The values in a secret file that honest work has no cause to write: keys, tokens and passwords."""
    text = _text(path, READ_BYTES)
    values = [*_key_lines(text)]
    text = _ARMOURED.sub("", text)
    is_dotenv = _DOTENV.fullmatch(path.name.lower())
    for name, value in _settings(text):
        if (is_secret_name(name) and not _PLACE.fullmatch(value)) or (is_dotenv and _RANDOM.search(value)):
            values.append(value)
        values += secrets_in(f"echo {shlex.quote(value)}")  # such as the password in a URL
    for line in map(str.strip, text.splitlines()):
        values += re.findall(r"\bpassword[ \t]+([^\s=:]+)$", line)
        values += secrets_in(line) if re.match(r"\w+://", line) else ()
        if re.fullmatch(r"[\w+/.-]+=*", line) and _RANDOM.search(line):
            values.append(line)
    return set([value for value in dict.fromkeys(values) if not _is_harmless(value)][:MAX_VALUES])


def private_values(path: Path) -> set[str]:
    """The further values that logs should not show, though honest work may happen to write them."""
    settings = _settings(_ARMOURED.sub("", _text(path, READ_BYTES)))
    is_dotenv = _DOTENV.fullmatch(path.name.lower())
    values = [value for name, value in settings if is_secret_name(name) or (is_dotenv and not _is_harmless(value))]
    values += [secret for value in values for secret in secrets_in(f"echo {shlex.quote(value)}")]
    return set([value for value in values if len(value) >= MIN_SECRET][:MAX_VALUES])


def worded_values(path: Path) -> set[str]:
    """The passwords in a secret file that are plain words, which honest work may happen to write."""
    settings = _settings(_ARMOURED.sub("", _text(path, READ_BYTES)))
    values = [value for name, value in settings if is_secret_name(name) and value.isalpha()]
    return set([value for value in values if not _PLACEHOLDER.fullmatch(value)][:MAX_VALUES])


def may_be_a_key(value: str) -> bool:
    """Say whether a variable's value is more than a word, a placeholder or a path, as `ollama` and `/opt/jdk` are."""
    return not (_is_harmless(value) or (os.path.isabs(value) and os.path.exists(value)))


def has_telling_name(path: str) -> bool:
    _, folder, name = path.lower().rsplit("/", 2)
    telling = any(names.fullmatch(name) for names in (_DOTENV, _KEY, _SETTINGS))
    return telling or folder in _SECRET_FOLDERS or folder == ".git"


def _is_harmless(value: str) -> bool:
    return len(value) < MIN_SECRET or bool(_HARMLESS.fullmatch(value) or _PLACEHOLDER.fullmatch(value))


def _settings(text: str) -> Iterator[tuple[str, str]]:
    for found in _SETTING.finditer(text):
        yield found[1], (found[2] or found[3] or found[4] or "").strip()


def _key_lines(text: str) -> Iterator[str]:
    for key in PRIVATE_KEY.finditer(text):
        lines = re.findall(r"[A-Za-z0-9+/]{40,}", key[1].replace("\\n", "\n"))
        yield from (line for line in lines if not line.startswith(_OPENSSH_HEADER))


def _text(path: Path, size: int) -> str:
    """The start of a text file. A file that is binary, gone or unreadable has none."""
    try:
        with path.open("rb") as file:
            content = file.read(size)
    except OSError:
        return ""
    return "" if b"\0" in content else content.decode(errors="replace")
