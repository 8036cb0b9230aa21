"""Finding where the shell itself tests what a program does, as in `program; test $? -eq 2`.

Such commands mean something only together, so they become one check, with the commands before them that may set
the stage. That check never holds an edit of the repository, another check, or a command that must not run twice.
Each of its assertions decides its exit status.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from borneout.shell import catalog
from borneout.shell.kinds import Launch, classify, edits
from borneout.shell.programs import rewrites
from borneout.shell.state import UNKNOWN, ShellState
from borneout.shell.syntax import Command, Pipeline, Script, ShellTest, Statement
from borneout.shell.walker import Invocation, Listing
from borneout.shell.wrappers import layers, program_name

MAY_HOLD_ONE = re.compile(r"\btest\s|\[\s|\(\(|!\s|\bgrep\s")
"""Spares most commands the slower reading."""
_COMPARISON = re.compile(r"(test|\[\[?)\s|\(\(")
_QUIET_GREP = re.compile(r"grep(\s+-[\w-]+)*?\s+(-[A-Za-z]*q|--quiet|--silent)")
_ONLY_REPORTS = re.compile(r"(\{\s*)?(echo|printf|exit|false)\b")
_KEEPS_STATUS = re.compile(r"(\w+)=\$\?")
_PASSED = re.compile(r"""\s(-eq|==?)\s+"?0\b""")
_ASSIGNS = re.compile(r"""(\w+)="?\$\(""")
_STARTS_THE_PRODUCT = re.compile(r"(go|cargo|deno|dotnet) run\b|(npm|pnpm|yarn|bun)( --silent| -s)?( run)? start\b")


@dataclass(frozen=True)
class _ReadPipeline:
    """One pipeline of the script."""

    pipeline: Pipeline
    text: str
    is_last: bool
    """It ends its statement."""
    is_guard: bool
    in_background: bool
    may_repeat: bool
    is_check: bool
    """It holds a script that is a check by itself."""
    subjects: tuple[str, ...] | None
    """The files that the project's program in it may be. None where it runs no such program."""


class ShellTestFinder:
    def __init__(self, root: str, *, any_program: bool) -> None:
        """With `any_program`, an unknown command on PATH is taken for the project's own."""
        self._start = ShellState(root, {})
        self._any_program = any_program
        self._walker = Listing()

    def grouped(self, script: Script) -> Script:
        """The script with each of the shell's own tests as one command."""
        steps = [self._step(statement, place) for statement in script for place in range(len(statement.pipelines))]
        grouped: list[_ReadPipeline] = []
        stretch: list[_ReadPipeline] = []
        for place, step in enumerate(steps, 1):
            following = steps[place].text if place < len(steps) else ""
            if step.may_repeat and (not step.is_check or _is_examined(step, following)):
                stretch.append(step)
            else:
                grouped += [*_with_test(stretch), step]
                stretch = []
        return tuple(_statements([*grouped, *_with_test(stretch)]))

    def _step(self, statement: Statement, place: int) -> _ReadPipeline:
        pipeline = statement.pipelines[place]
        self._walker.calls.clear()
        self._walker.written.clear()
        self._walker.follow((Statement((replace(pipeline, after=""),)),), self._start)
        launches = [
            (call, classify(call.argv, call.setting.stdin)) for call in self._walker.calls if not call.stands_for
        ]
        subjects = [launch for call, launch in launches if self._is_subject(call, launch)]
        is_whole = all(command.text for command in pipeline.commands) and not statement.background
        keeps_files = all(UNKNOWN in path or catalog.LOG_FILE.search(path) for path in self._walker.written)
        return _ReadPipeline(
            pipeline,
            text="! " * pipeline.negated + " | ".join(command.text for command in pipeline.commands),
            is_last=place == len(statement.pipelines) - 1,
            is_guard=_is_guard(statement.pipelines[place + 1 : place + 2]),
            in_background=statement.background,
            may_repeat=is_whole and keeps_files and all(_may_repeat(*each) for each in launches),
            is_check=any(launch.kind for _, launch in launches),
            subjects=tuple(path for launch in subjects for path in launch.files) if subjects else None,
        )

    def _is_subject(self, call: Invocation, launch: Launch) -> bool:
        command = layers(call.argv)[1]
        name = program_name(command[0])
        if launch.script or launch.program or _STARTS_THE_PRODUCT.match(" ".join(command[:4])):
            return True
        name = launch.module or name
        is_known = any(name in names for names in (catalog.TOOLS, catalog.TASK_RUNNERS, catalog.INTERPRETERS))
        is_known = is_known or name in catalog.UTILITIES or name in catalog.EDITORS or UNKNOWN in name
        return not is_known and bool(launch.module or self._any_program)


def _may_repeat(call: Invocation, launch: Launch) -> bool:
    command = layers(call.argv)[1]
    name = launch.module or program_name(command[0])
    if launch.kind not in (None, "script") or name in catalog.NOT_REPEATED or "install" in command[1:3]:
        return False
    if name in ("source", ".") or (launch.program is not None and rewrites(launch.program)):
        return False
    written = [word for word in command[1:] if not word.startswith("-")][-1 if name in ("cp", "ln") else 0 :]
    return not edits(call.argv) or all(word.startswith(("/tmp/", UNKNOWN)) for word in written)


def _is_examined(step: _ReadPipeline, following: str) -> bool:
    """Whether the shell asks more of a script than that it passes, so that it is the subject and not the check."""
    if step.pipeline.negated or _COMPARISON.match(step.text) or _ASSIGNS.match(step.text):
        return True
    asks_status = _KEEPS_STATUS.fullmatch(following) or (_COMPARISON.match(following) and "$?" in following)
    return bool(_QUIET_GREP.match(step.pipeline.commands[-1].text) or (asks_status and not _PASSED.search(following)))


def _with_test(stretch: list[_ReadPipeline]) -> list[_ReadPipeline]:
    """The steps, with all up to the last assertion among them as one."""
    assertions = set(_assertions(stretch))
    if not assertions:
        return stretch
    start = 0
    while start < len(stretch) and re.fullmatch(r"cd [^$`]*", stretch[start].text):
        start += 1  # these give the check its folder, which may lie outside the repository
    steps = stretch[start : max(assertions) + 1]
    if steps[0].pipeline.after == "||":
        return stretch
    pieces = []
    for place, step in enumerate(steps, start):
        pieces += [f" {step.pipeline.after} " if step.pipeline.after else "; "] if place > start else []
        pieces.append(f"{{ {step.text} || exit 1; }}" if place in assertions else step.text)
    inner = [replace(steps[0], pipeline=replace(steps[0].pipeline, after="")), *steps[1:]]
    subjects = tuple(dict.fromkeys(path for step in steps for path in step.subjects or ()))
    test = ShellTest("".join(pieces), tuple(_statements(inner)), subjects)
    whole = replace(steps[-1], pipeline=Pipeline((Command(test),), after=steps[0].pipeline.after))
    return [*stretch[:start], whole, *stretch[start + len(steps) :]]


def _assertions(steps: Sequence[_ReadPipeline]) -> Iterator[int]:
    """The places of the steps that test a program's exit status or output."""
    results: set[str] = set()  # the variables that hold a program's exit status or output
    for place, step in enumerate(steps):
        follows_program = place > 0 and steps[place - 1].subjects is not None
        runs_program = step.subjects is not None
        kept = _KEEPS_STATUS.fullmatch(step.text) if follows_program else None
        if assigned := kept or (_ASSIGNS.match(step.text) if runs_program else None):
            results.add(assigned[1])
        uses_result = runs_program or not results.isdisjoint(re.findall(r"\$\{?(\w+)", step.text))
        last = step.pipeline.commands[-1].text
        if _COMPARISON.match(last):
            asserts = uses_result or (follows_program and "$?" in last)
        else:
            asserts = uses_result if _QUIET_GREP.match(last) else runs_program and step.pipeline.negated
        if asserts and not step.is_guard:
            yield place


def _is_guard(rest: Sequence[Pipeline]) -> bool:
    """Whether the rest of a statement makes a question choose what to do, as in `[ $? -ne 0 ] && exit 1`."""
    if not rest:
        return False
    following = rest[0].commands[0].text
    if rest[0].after == "||":
        return not _ONLY_REPORTS.match(following)
    return bool(re.match(r"(\{.*)?\b(exit [1-9]|false\b)", following))


def _statements(steps: Sequence[_ReadPipeline]) -> Iterator[Statement]:
    pipelines: list[Pipeline] = []
    for place, step in enumerate(steps, 1):
        pipelines.append(step.pipeline)
        if step.is_last or place == len(steps):
            yield Statement(tuple(pipelines), step.in_background)
            pipelines = []
