"""A command line to its checks.

Reading does no I/O and never raises. A check is given only when its folder, variables and words are all known;
otherwise the reading says why it is not.
"""

import posixpath
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from borneout.acceptance.records.ledger import Check, CheckKind, Reading
from borneout.shell.catalog import INSTALLED, INTERPRETERS
from borneout.shell.helpers import RunningHelpers
from borneout.shell.kinds import Launch, classify, edits
from borneout.shell.parser import parse
from borneout.shell.programs import asserts, rewrites
from borneout.shell.shell_tests import MAY_HOLD_ONE, ShellTestFinder
from borneout.shell.state import UNKNOWN, ShellState
from borneout.shell.syntax import Script, ShellTest, TooDeep, Unreadable
from borneout.shell.walker import Invocation, Listing, Walker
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
    start = ShellState(posixpath.normpath(root), environ, cwd or ".")
    plain = _read(command, start, runners, parse)
    if not MAY_HOLD_ONE.search(command):
        return plain
    # Beside another check, an unknown program that the shell asks about is more likely a tool than the product.
    finder = ShellTestFinder(start.root, any_program=not plain.checks)
    grouped = _read(command, start, runners, lambda text: finder.grouped(parse(text)))
    return plain if grouped.unreadable else grouped


def _read(command: str, start: ShellState, runners: Sequence[str], parse: Callable[[str], Script]) -> Reading:
    found = _Checks(runners)
    walker = Walker(found.visit, parse)
    try:
        ending = walker.run(command, start)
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
        edits=found.edits or bool(walker.written),
        unreadable=found.unreadable or (None if found.checks else found.doubt),
    )


def named_scripts(command: str, *, root: str) -> tuple[str, ...]:
    """Each file of the repository that the command may run as a program, relative to the root."""
    walker = Listing()
    with suppress(Unreadable, RecursionError):
        walker.run(command, ShellState(posixpath.normpath(root), {}))
    paths = (_located(call, path) for call in walker.calls for path in _programs(call) if UNKNOWN not in path)
    own = (path for path in paths if not path.startswith(("/", UNKNOWN)) and not INSTALLED.search(path))
    return tuple(dict.fromkeys(own))


def runs_elsewhere(wrapper: Sequence[str]) -> bool:
    """Whether a wrapper's options send its command to another folder."""
    return _option(wrapper, _CHDIR.get(program_name(wrapper[0]), ())) is not None


def _programs(call: Invocation) -> Iterator[str]:
    wrappers, argv = layers(call.argv)
    launch = classify(call.argv)
    yield from (program for program, *_ in (*wrappers, argv) if "/" in program)
    if argv[0] in ("source", "."):
        yield from argv[1:2]
    elif program_name(argv[0]) in ("make", "gmake", "just", "awk"):
        folder = _option(argv, ("-C", "--directory")) or ""
        if file := _option(argv, ("-f", "--file", "--makefile", "--justfile")):
            yield posixpath.join(folder, file)
    elif launch.files:
        yield from launch.files
    elif call.setting.file and launch == Launch() and program_name(argv[0]) in INTERPRETERS:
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
        self._running = RunningHelpers()
        self.background = self.edits = False
        self.unreadable: str | None = None
        self.doubt: str | None = None
        """Why something that may or may not be a check was not understood."""

    def visit(self, call: Invocation) -> int:
        launch = self._launch(call)
        test = call.stands_for.body if call.stands_for else None
        if isinstance(test, ShellTest):
            return self._add(call, "script", Launch("script", program=test.text), test.subjects)
        if self._running.takes(call, launch):
            return 0
        if launch.program is not None and (call.setting.fed or rewrites(launch.program)):
            self.edits |= rewrites(launch.program)
            return 0
        if launch.kind is None:
            self._neighbour(call, launch)
            return 0
        return self._add(call, launch.kind, launch)

    def _add(self, call: Invocation, kind: CheckKind, launch: Launch, subjects: Sequence[str] = ()) -> int:
        self.background |= call.setting.background
        try:
            check = _check(call, kind, launch)
        except Unreadable as error:
            self.doubt = str(error)
            # A program that only prints proves nothing, so losing it costs the other checks nothing.
            if launch.program is None or launch.program == UNKNOWN or asserts(launch.program):
                self.unreadable = self.unreadable or self.doubt
            return 0
        if len(self.checks) == MAX_CHECKS:
            raise Unreadable(f"The command holds more than {MAX_CHECKS} checks.")
        helpers = self._running.helpers if check.verifies else ()
        files = tuple(_located(call, path) for path in subjects if UNKNOWN not in path)
        self.checks.append(check.model_copy(update={"helpers": helpers, "subjects": files}))
        return 1 << (len(self.checks) - 1)

    def _launch(self, call: Invocation) -> Launch:
        argv = (*call.state.wrappers, *call.argv)
        launch = classify(argv, call.setting.stdin)
        at = 0
        for wrapper in (*layers(argv)[0], ()):
            command = _normal(argv[at:])
            if any(command[: len(runner)] == runner for runner in self.runners) and "--help" not in command:
                return replace(launch, kind="test")
            at += len(wrapper)
        return launch

    def _neighbour(self, call: Invocation, launch: Launch) -> None:
        self.edits |= edits(call.argv)
        command = layers(call.argv)[1]
        if UNKNOWN in command[0] or UNKNOWN in (launch.script or ""):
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


def _check(call: Invocation, kind: CheckKind, launch: Launch) -> Check:
    state = call.state
    argv = (*state.wrappers, *call.argv)
    changed = {name: variable for name, variable in state.variables.items() if name not in call.env}
    exported = {name: v.value for name, v in changed.items() if v.exported and v.value is not None}
    globs = {at: field.glob for at, field in enumerate(call.fields, len(state.wrappers)) if field.glob}
    if state.obscured:
        raise Unreadable(state.obscured)
    if globs and ("shopt" in state.options or any(argv[at] == launch.script for at in globs)):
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
        program=launch.program,
        script=launch.script and _located(call, launch.script),
        fallback=bool(state.failed),
    )
