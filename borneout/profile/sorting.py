"""What a command is for. The shell reader says what is a test, a lint or a build, and tasks are followed to it.

Only a check, or what prepares one, is ever proposed. A task that also installs or publishes gives its checks alone.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import Literal

from borneout.acceptance.records.ledger import Check
from borneout.languages.projects.trees import Tree, name_of, per_tree
from borneout.profile.commands import Call, Command, as_text, calls_in, commands_in
from borneout.profile.steps import Step
from borneout.profile.tasks import PACKAGE_MANAGERS, file_run_by, script_of
from borneout.shell.catalog import CHORE_WORDS, EDITORS, IDLE, NOT_REPEATED, TASK_RUNNERS, TOOLS, UTILITIES
from borneout.shell.kinds import classify, edits, task_kind
from borneout.shell.programs import asserts, leaves_products
from borneout.shell.wrappers import layers, program_name

Purpose = Literal["test", "lint", "build", "prepare", "install", "publish"]
CHECKS: tuple[Literal["test", "lint", "build"], ...] = ("test", "lint", "build")
DEEPEST = 6
"""How many tasks deep a command is followed."""
DEEPEST_PARTS, MOST_PARTS = 3, 40
"""Tasks may call each other in circles, so their parts are bounded. A step with more is never split."""

_PUBLISHES = re.compile(r"(?<![a-z])(publish|deploy|release|push|upload)(?![a-z])", re.IGNORECASE)
_INSTALLS = {"install", "sync", "add", "download", "fetch"}
_GENERATES = {"generate", "migrate", "upgrade", "tidy", "db"}
_ONLY_COMPARES = {"--check", "--exit-code", "-diff"}
_FAILS_ON_A_CHANGE = re.compile(r"(?s)\bgit (status|diff)\b.*\bexit [1-9]|^(test|\[+) .*\bgit (status|diff)\b")
_OWN_ENVIRONMENTS = ("tox", "pre-commit", "prek")
"""These would install before they check. What they run is read from their own files."""


def steps_of(tree: Tree, commands: Iterable[Command], source: str, before: Sequence[Check] = ()) -> list[Step]:
    """Return the checks among commands that run in this order, each with what prepares it."""
    return list(_steps(tree, commands, source, list(before), 0))


def purposes(tree: Tree, command: Command) -> frozenset[Purpose]:
    found = frozenset(purpose for call in command.calls for purpose in _purposes(tree, call, 0))
    return frozenset({"lint"}) if not found and _FAILS_ON_A_CHANGE.search(as_text(command.check)) else found


def only_runs_linters(tree: Tree, command: Command) -> bool:
    """Say whether a command comes to nothing but known linters, which read the tree and need no secret."""
    calls = [inner for call in command.calls for inner in calls_within(tree, call) if not _inner_calls(tree, inner)]
    return bool(calls) and all(program_of(call) in TOOLS and _own_purpose(tree, call) == "lint" for call in calls)


def is_unknown(tree: Tree, command: Command) -> bool:
    """Say whether a command runs a program of which nothing is known, and which so may be a check."""
    known = {*UTILITIES, *NOT_REPEATED, *EDITORS, *_OWN_ENVIRONMENTS}
    programs = {program_of(call) for call in command.calls if IDLE.isdisjoint(call.argv)}
    return not purposes(tree, command) and not programs <= known


def preparation(tree: Tree, command: Command) -> Check | None:
    """Return a command's check, if it makes something that the checks after it may need, and checks nothing else."""
    found = purposes(tree, command)
    makes_something = all(leaves_products(call.argv) for call in command.calls)
    is_a_build = any(classify(call.argv).kind == "build" for call in command.calls)
    allowed = {"prepare", "build", "lint"} if is_a_build else {"prepare", "build"}
    prepares = bool(found) and found <= allowed and makes_something
    return command.check.model_copy(update={"kind": "build" if "build" in found else "script"}) if prepares else None


def calls_within(tree: Tree, call: Call, depth: int = 0) -> Iterator[Call]:
    """Give a call, and then each call that it comes to."""
    yield call
    for inner in _inner_calls(tree, call) if depth < 3 else ():
        yield from calls_within(tree, inner, depth + 1)


def _steps(tree: Tree, commands: Iterable[Command], source: str, before: list[Check], depth: int) -> Iterator[Step]:
    for command in commands:
        found = purposes(tree, command)
        if kind := next((kind for kind in CHECKS if kind in found), None):
            # A lint waits for no build, unless it is seen to need one.
            needed = tuple(check for check in before if kind == "test" or check.kind != "build")
            step = Step(command.check.model_copy(update={"kind": kind}), source, needed)
            parts = _parts(tree, command, source, before, depth)
            has_own_environment = any(program_of(call) in _OWN_ENVIRONMENTS for call in command.calls)
            if found & {"install", "publish"} or has_own_environment:
                yield from parts
            else:
                with_builds = replace(step, before=tuple(before)) if len(needed) < len(before) else None
                yield replace(step, parts=parts, respelled=with_builds)
        if prepared := preparation(tree, command):
            before.append(prepared)


def _parts(tree: Tree, command: Command, source: str, before: Sequence[Check], depth: int) -> tuple[Step, ...]:
    calls = _inner_calls(tree, command.calls[0]) if command.is_plain and depth < DEEPEST_PARTS else []
    if all(_purposes(tree, call, 1).isdisjoint(CHECKS) for call in calls):
        return ()
    inner = commands_in(script_of(tree, command.calls[0]) or "", command.check.cwd, command.check.variables)
    parts = tuple(islice(_steps(tree, inner, source, list(before), depth + 1), MOST_PARTS + 1))
    return parts if len(parts) <= MOST_PARTS else ()


@per_tree
def _inner_calls(tree: Tree, call: Call) -> list[Call]:
    return calls_in(script_of(tree, call) or "", call.folder)


@per_tree
def _purposes(tree: Tree, call: Call, depth: int) -> frozenset[Purpose]:
    """What a task runs says more than its name: `make check` may only lint, and `npm run ci` may test."""
    own = _own_purpose(tree, call)
    calls = _inner_calls(tree, call) if depth < DEEPEST else []
    inner = {purpose for one in calls for purpose in _purposes(tree, one, depth + 1)}
    runs_an_unknown_program = any(
        program_of(one) not in UTILITIES and _purposes(tree, one, depth + 1) <= {"prepare"} for one in calls
    )
    only_lints = "lint" in inner and not runs_an_unknown_program
    if own == "prepare" and _is_named_as_a_chore(tree, call):
        return frozenset({own, *inner.difference(CHECKS)})
    if own is None or (own == "test" and only_lints) or (calls and program_of(call) == "tox"):
        return frozenset(inner)
    return frozenset({own, *inner})


def _is_named_as_a_chore(tree: Tree, call: Call) -> bool:
    """`generate-client.sh` prepares, though it may lint what it has written."""
    name = name_of(file_run_by(tree, call) or layers(call.argv)[1][-1])
    return re.split(r"[^a-z]", name)[0] in CHORE_WORDS


def _own_purpose(tree: Tree, call: Call) -> Purpose | None:
    wrappers, argv = layers(call.argv)
    launch, program = classify(call.argv), program_of(call)
    if program in ("pre-commit", "prek"):
        return None
    is_a_tool = not TOOLS.keys().isdisjoint((program, name_of(launch.script or ""))) and program not in TASK_RUNNERS
    if launch.kind in ("test", "lint") and is_a_tool:
        return "test" if launch.kind == "test" else "lint"
    operands = [word for word in argv[1:] if not word.startswith("-")]
    # In `migrate deploy` and `db push`, the last word says what is done to the job's own database.
    named = takewhile(lambda word: word not in ("migrate", "db"), (argv[0], *operands[:4]))
    if program not in UTILITIES and any(_PUBLISHES.search(name_of(word)) for word in named):
        return "publish"
    is_the_projects_own = bool(file_run_by(tree, call)) or script_of(tree, call) is not None
    is_a_short_install = program in PACKAGE_MANAGERS and operands[:1] in ([], ["i"], ["ci"]) and not is_the_projects_own
    if is_a_short_install or not _INSTALLS.isdisjoint(operands[:2]):
        return "install"
    if launch.program is not None:
        return "lint" if asserts(launch.program) else None
    if launch.kind == "script":
        return "test" if task_kind(re.sub(r"\.\w+$", "", launch.script or "")) == "test" else "lint"
    if launch.kind:
        return launch.kind
    if program in UTILITIES:
        return "prepare" if program == "mkdir" else None
    verbs = [word for word in operands if word != launch.script]
    if not _ONLY_COMPARES.isdisjoint(argv) or verbs[:1] == ["check"]:
        return "lint"
    is_a_dependency = bool(wrappers) and wrappers[-1][0] not in ("env", "timeout", "corepack")
    generates = not _GENERATES.isdisjoint(operands[:2])
    may_prepare = is_the_projects_own or is_a_dependency or generates or (program == "cp" and edits(argv))
    return "prepare" if may_prepare and program not in NOT_REPEATED else None


def program_of(call: Call) -> str:
    return classify(call.argv).module or program_name(layers(call.argv)[1][0])
