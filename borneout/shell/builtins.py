"""The commands that change the shell itself: its folder, variables and options."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from borneout.shell.state import UNKNOWN, ShellState

DECLARATIONS = ("export", "declare", "typeset", "local", "readonly")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LETTERS = {"e": "errexit", "a": "allexport", "f": "noglob", "n": "noexec"}
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
_SWITCHES = {
    *(("conda", "activate"), ("mamba", "activate"), ("micromamba", "activate"), ("pyenv", "shell")),
    *(("nvm", "use"), ("fnm", "use"), ("rvm", "use"), ("sdk", "use"), ("module", "load")),
}


def after(argv: Sequence[str], state: ShellState) -> ShellState | None:
    """The shell after this command, or None if it is not one that changes the shell."""
    if tuple(argv[:2]) in _SWITCHES:
        return obscured(state, "an environment manager was switched")
    change = _CHANGES.get(argv[0])
    return change(argv, state) if change else None


def obscured(state: ShellState, cause: str) -> ShellState:
    return replace(state, obscured=f"A check's variables are not known: {cause} before it.")


def _value(state: ShellState, name: str) -> str | None:
    variable = state.lookup(name)
    return variable.value if variable else None


def _operands(argv: Sequence[str]) -> list[str]:
    return [word for word in argv[1:] if word == "-" or not word.startswith("-")]


def _cd(argv: Sequence[str], state: ShellState) -> ShellState:
    match _operands(argv):
        case []:
            return state.moved(_value(state, "HOME") or UNKNOWN)
        case ["-"]:
            return state.moved(state.previous)
        case [path] if not _value(state, "CDPATH") or path.startswith(("/", ".")):
            return state.moved(path)
    return state.moved(UNKNOWN)


def _pushd(argv: Sequence[str], state: ShellState) -> ShellState:
    if len(argv) == 2 and not argv[1].startswith(("+", "-")):
        return replace(_cd(argv, state), stack=(state.cwd, *state.stack[:64]))
    if len(argv) == 1 and state.stack:
        return replace(state.moved(state.stack[0]), stack=(state.cwd, *state.stack[1:]))
    return replace(state.moved(UNKNOWN), stack=(UNKNOWN,))


def _popd(argv: Sequence[str], state: ShellState) -> ShellState:
    if len(argv) > 1 or state.stack[:1] == (UNKNOWN,):
        return replace(state.moved(UNKNOWN), stack=(UNKNOWN,))
    return replace(state.moved(state.stack[0]), stack=state.stack[1:]) if state.stack else state


def _declare(argv: Sequence[str], state: ShellState) -> ShellState:
    flags = "".join(word[1:] for word in argv[1:] if word.startswith("-"))
    if "f" in flags:
        return state
    exported = "n" not in flags if argv[0] == "export" else False if "+x" in argv else ("x" in flags or None)
    for word in _operands(argv):
        name, equals, value = word.partition("=")
        if UNKNOWN in name:
            state = obscured(state, "computed names were exported")
        elif argv[0] != "export" and set(flags) - set("xrg-"):
            state = state.assign(name, UNKNOWN, exported=exported)
        elif _NAME.fullmatch(name):
            state = state.assign(name, value if equals else _value(state, name), exported=exported)
    return state


def _unset(argv: Sequence[str], state: ShellState) -> ShellState:
    names = _operands(argv)
    if "-f" in argv:
        return replace(state, functions={name: body for name, body in state.functions.items() if name not in names})
    for name in names:
        state = (
            obscured(state, "computed names were unset")
            if UNKNOWN in name
            else state.assign(name, None, exported=False)
        )
    return state


def _read(argv: Sequence[str], state: ShellState) -> ShellState:
    for name in filter(_NAME.fullmatch, argv[1:]):
        state = state.assign(name, UNKNOWN)
    return state


def _printf(argv: Sequence[str], state: ShellState) -> ShellState:
    return _read(argv[1:3], state) if "-v" in argv[1:2] else state


def _let(argv: Sequence[str], state: ShellState) -> ShellState:
    return _read(["let", *_NAME.findall(" ".join(argv[1:]))], state)


def set_options(words: Sequence[str], state: ShellState) -> tuple[ShellState, str, Sequence[str]]:
    """Apply the options of `set` or `bash`. Also gives the letters that were turned on, and the other words."""
    options, letters, at = set(state.options), "", 0
    while at < len(words) and words[at].startswith(("-", "+")):
        word = words[at]
        at += 1
        if word in ("-", "--"):
            break
        if word.startswith("--"):
            at += word in ("--rcfile", "--init-file")
            continue
        names = {_LETTERS[letter] for letter in word if letter in _LETTERS}
        if word[-1] in "oO":
            names |= {*words[at : at + 1]} & {*_LETTERS.values(), "pipefail"}
            at += 1
        options = options | names if word[0] == "-" else options - names
        letters += word[1:] if word[0] == "-" else ""
    return replace(state, options=frozenset(options)), letters, words[at:]


def _set(argv: Sequence[str], state: ShellState) -> ShellState:
    state, _, rest = set_options(argv[1:], state)
    return replace(state, arguments=(*state.arguments[:1], *rest)) if rest or "--" in argv else state


def _shift(argv: Sequence[str], state: ShellState) -> ShellState:
    rest = state.arguments[2:] if len(argv) == 1 else (UNKNOWN,) * 9
    return replace(state, arguments=(*state.arguments[:1], *rest))


def _on_path(state: ShellState, folder: str) -> ShellState:
    return state.assign("PATH", f"{folder}:{_value(state, 'PATH') or _DEFAULT_PATH}", exported=True)


def _source(argv: Sequence[str], state: ShellState) -> ShellState:
    folder, name = posixpath.split(state.absolute(argv[1]) if argv[1:] else "")
    if name == "activate" and folder.endswith("/bin") and len(argv) == 2:
        state = _deactivate(argv, state).assign("VIRTUAL_ENV", posixpath.dirname(folder), exported=True)
        return _on_path(state, folder)
    if name == "env" and folder.endswith("/.cargo"):
        return _on_path(state, f"{folder}/bin")
    return obscured(state, "a file was sourced")


def _deactivate(argv: Sequence[str], state: ShellState) -> ShellState:
    active = state.variables.get("VIRTUAL_ENV")
    if not (active and active.value):
        return state
    path = (_value(state, "PATH") or "").removeprefix(f"{active.value}/bin:")
    return state.assign("PATH", path).assign("VIRTUAL_ENV", None, exported=False)


def _shopt(argv: Sequence[str], state: ShellState) -> ShellState:
    return replace(state, options=state.options | {"shopt"}) if any("glob" in word for word in argv) else state


_CHANGES: dict[str, Callable[[Sequence[str], ShellState], ShellState]] = {
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "unset": _unset,
    "set": _set,
    "shift": _shift,
    "printf": _printf,
    "let": _let,
    "shopt": _shopt,
    "source": _source,
    ".": _source,
    "deactivate": _deactivate,
    **dict.fromkeys(DECLARATIONS, _declare),
    **dict.fromkeys(("read", "mapfile", "readarray", "getopts"), _read),
}
