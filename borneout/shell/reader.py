"""A command line to its checks.

Reading does no I/O and never raises. A check is given only when its folder, variables and words are all known;
otherwise the reading says why it is not.
"""

import posixpath
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from borneout.acceptance.ledger import Check, CheckKind, Reading
from borneout.shell.catalog import INSTALLED, INTERPRETERS
from borneout.shell.kinds import Target, classify, edits
from borneout.shell.programs import asserts, rewrites
from borneout.shell.state import UNKNOWN, State
from borneout.shell.syntax import TooDeep, Unreadable
from borneout.shell.walker import Invocation, Walker
from borneout.shell.wrappers import layers, program_name

MAX_CHECKS = 256
_CHDIR = {
    "env": ("-C", "--chdir"),
    "uv": ("--directory",),
    "conda": ("--cwd",),
    "npm": ("--prefix",),
    "pnpm": ("-C", "--dir"),
    **dict.fromkeys(("yarn", "bun"), ("--cwd",)),
    **dict.fromkeys(("make", "gmake", "go"), ("-C", "--directory")),
}


def read_command(
    command: str,
    *,
    root: str,
    cwd: str | None = None,
    environ: Mapping[str, str] = {},
    runners: Sequence[str] = (),
) -> Reading:
    """Read a call that began in `cwd` with `environ`. `runners` are more commands that count as test runners."""
    found = _Checks(runners)
    walker = Walker(found.visit)
    try:
        ending = walker.run(command, State(posixpath.normpath(root), environ, cwd or "."))
    except Unreadable as error:
        return Reading(unreadable=str(error))
    except RecursionError:
        return Reading(unreadable=str(TooDeep()))
    every = (1 << len(found.checks)) - 1
    return Reading(
        checks=tuple(found.checks),
        masked=ending.ok is not None and ending.ok.passed != every,
        bare=bool(found.checks) and not walker.fallible,
        background=found.background,
        edits=found.edits or walker.writes,
        unreadable=found.unreadable or (None if found.checks else found.doubt),
    )


def named_scripts(command: str, *, root: str) -> tuple[str, ...]:
    """Each file of the repository that the command may run as a program, relative to the root."""
    paths: list[str] = []

    def visit(call: Invocation) -> int:
        paths.extend(_located(call, path) for path in _programs(call) if UNKNOWN not in path)
        return 0

    with suppress(Unreadable, RecursionError):
        Walker(visit).run(command, State(posixpath.normpath(root), {}))
    own = (path for path in paths if not path.startswith(("/", UNKNOWN)) and not INSTALLED.search(path))
    return tuple(dict.fromkeys(own))


def _programs(call: Invocation) -> Iterator[str]:
    wrappers, argv = layers(call.argv)
    target = classify(call.argv)
    yield from (program for program, *_ in (*wrappers, argv) if "/" in program)
    if argv[0] in ("source", "."):
        yield from argv[1:2]
    elif program_name(argv[0]) in ("make", "gmake", "just", "awk"):
        folder = _option(argv, ("-C", "--directory")) or ""
        if file := _option(argv, ("-f", "--file", "--makefile", "--justfile")):
            yield posixpath.join(folder, file)
    elif target.module:
        stem = target.module.replace(".", "/")
        yield from (f"{stem}.py", f"{stem}/__main__.py")
    elif target.script:
        yield target.script
    elif call.setting.file and target == Target() and program_name(argv[0]) in INTERPRETERS:
        yield call.setting.file


def _option(argv: Sequence[str], names: Sequence[str]) -> str | None:
    for word, following in zip(argv, (*argv[1:], None), strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return None


def _located(call: Invocation, path: str) -> str:
    state = call.state
    for wrapper in layers((*state.wrappers, *call.argv))[0]:
        if folder := _option(wrapper, _CHDIR.get(program_name(wrapper[0]), ())):
            state = state.moved(folder)
    return state.located(path)


class _Checks:
    def __init__(self, runners: Sequence[str]) -> None:
        self.runners = [words for runner in runners if (words := _words(runner))]
        self.checks: list[Check] = []
        self.background = self.edits = False
        self.unreadable: str | None = None
        self.doubt: str | None = None
        """Why something that may or may not be a check was not understood."""

    def visit(self, call: Invocation) -> int:
        target = self._target(call)
        if target.program is not None and (call.setting.fed or rewrites(target.program)):
            self.edits |= rewrites(target.program)
            return 0
        if target.kind is None:
            self._neighbour(call, target)
            return 0
        self.background |= call.setting.background
        try:
            check = _check(call, target.kind, target)
        except Unreadable as error:
            self.doubt = str(error)
            # A program that only prints proves nothing, so losing it costs the other checks nothing.
            if target.program is None or target.program == UNKNOWN or asserts(target.program):
                self.unreadable = self.unreadable or self.doubt
            return 0
        if len(self.checks) == MAX_CHECKS:
            raise Unreadable(f"The command holds more than {MAX_CHECKS} checks.")
        self.checks.append(check)
        return 1 << (len(self.checks) - 1)

    def _target(self, call: Invocation) -> Target:
        argv = (*call.state.wrappers, *call.argv)
        target = classify(argv, call.setting.stdin)
        at = 0
        for wrapper in (*layers(argv)[0], ()):
            command = _normal(argv[at:])
            if any(command[: len(runner)] == runner for runner in self.runners) and "--help" not in command:
                return replace(target, kind="test")
            at += len(wrapper)
        return target

    def _neighbour(self, call: Invocation, target: Target) -> None:
        self.edits |= edits(call.argv)
        command = layers(call.argv)[1]
        if UNKNOWN in command[0] or UNKNOWN in (target.script or ""):
            self.doubt = "The program that the command runs is named by an expansion whose value is not known."
            if UNKNOWN in command[0] and classify(("python", *command[1:])).kind:
                self.unreadable = self.unreadable or self.doubt


def _words(runner: str) -> tuple[str, ...]:
    try:
        words = shlex.split(runner)
    except ValueError:
        return ()
    while words and words[0].partition("=")[0].isidentifier() and "=" in words[0]:
        del words[0]
    return _normal(words)


def _normal(argv: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.removeprefix("./") for word in argv)


def _elsewhere(call: Invocation) -> str | None:
    """The folder outside the repository to which an option sends the command, as in `make -C /tmp/copy`."""
    command = layers(call.argv)[1]
    folder = _located(call, _option(command, _CHDIR.get(program_name(command[0]), ())) or ".")
    return folder if folder.startswith("/") else None


def _check(call: Invocation, kind: CheckKind, target: Target) -> Check:
    state = call.state
    argv = (*state.wrappers, *call.argv)
    changed = {name: variable for name, variable in state.variables.items() if name not in call.env}
    exported = {name: v.value for name, v in changed.items() if v.exported and v.value is not None}
    globs = {at: field.glob for at, field in enumerate(call.fields, len(state.wrappers)) if field.glob}
    if state.obscured:
        raise Unreadable(state.obscured)
    if globs and ("shopt" in state.options or any(argv[at] == target.script for at in globs)):
        raise Unreadable("A check depends on a pattern that the replay cannot expand as the shell did.")
    for what, texts in (
        ("folder", [state.folder]),
        ("arguments", argv),
        ("variables", [*call.env.values(), *exported.values()]),
        ("input", [call.setting.stdin or ""]),
    ):
        if any(UNKNOWN in text for text in texts):
            raise Unreadable(f"Only running the command would tell the {what} of a check. Write the value out.")
    located = state.located(".")
    return Check(
        kind=kind,
        argv=argv,
        cwd=posixpath.normpath(state.folder) if located.startswith("/") else _elsewhere(call) or located,
        env=call.env,
        exported=exported,
        unset=tuple(
            name for name, v in changed.items() if v.value is None or (not v.exported and name in state.environ)
        ),
        globs=globs,
        stdin=call.setting.stdin,
        program=target.program,
        script=target.script and _located(call, target.script),
        fallback=bool(state.failed),
    )
