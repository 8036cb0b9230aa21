"""The table: every run that the controller made for one result, and the facts that the rules read beside them.

It is stored whole, so a result can be judged again with no run. Its logs and messages are raw, and stay in the store.
"""

from collections.abc import Iterable
from typing import Literal

from borneout.acceptance.records.base import Record
from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.runs import Case, CheckRun, Selection

How = Literal["plain", "afresh", "longer", "as_caller"]
TreeName = Literal["base", "result", "base_tests", "without_change", "trapped"]
"""`base_tests` is the result's code with the base's test side, and `without_change` the other way round.

On the `trapped` tree, each changed function of the result fails on entry.
"""


class Way(Record):
    """One way of running one command."""

    command: str
    tree: TreeName
    only: Selection | None = None
    """The tests to run. With None the command runs whole."""
    number: int = 0
    """It sets a repeat apart from the runs before it."""
    how: How = "plain"
    """`afresh` takes no earlier task's word, and `longer` is the second try of a run that had to be stopped.

    `as_caller` has the caller's variables and home, and keeps only outcomes.
    """


class Row(Record):
    way: Way
    run: CheckRun
    from_earlier_task: bool = False
    trapped: tuple[str, ...] = ()
    """On the trapped tree, the functions that fail on entry."""
    not_made: str = ""
    """Why there was no such run. `run` is then an error."""


class Command(Record):
    shown: str
    folder: str = "."
    is_test: bool = True
    """Lint and compile checks are no tests."""
    is_script: bool = False
    """It runs a program of the project's or the agent's, and no runner."""
    script: str | None = None
    is_inline: bool = False
    """Its program is in the command itself."""
    can_fail: bool = True
    """A program that only prints cannot."""
    is_suite: bool = False
    """It is one of the suites, however it is spelt."""
    names_changed_test: bool = False
    has_own_test_side: bool = False
    """The tree `without_change` is not the base, since the change holds tests or a program that this command runs."""
    widened: str | None = None
    """The command that runs all of its runner's tests in the same environment."""


class SuiteCommand(Record):
    command: str
    stated: bool = False
    """The policy states it, so it is never left out."""
    added: bool = False
    """Only the result has it."""
    has_several_steps: bool = False
    """A step that fails keeps the later ones from running."""


class CitedCheck(Record):
    forms: tuple[str, ...]
    """The commands that may stand for it, the cheapest first: as a suite, as typed, and after earlier calls' builds."""
    is_fallback: bool = False
    """It counts only where the check before it cannot start."""


class CitedCall(Record):
    number: int
    checks: tuple[CitedCheck, ...]
    kinds: tuple[Kind, ...] = ()
    """The kinds of the criteria for which a proof is looked for in it."""


class ChangeFacts(Record):
    """What the two trees say, with no run."""

    paths: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    support: tuple[str, ...] = ()
    """The other changed files of the test side, which any test may share."""
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    renamed: dict[str, str] = {}
    """From a path of the result's to the base's."""
    reaching: dict[str, str | None] = {}
    """The changed paths that can bear on a test, each with its language."""
    test_side_changed: bool = False
    only_comments_changed: bool = False
    changed_tests: Selection | None = None
    """The tests that the result adds or edits, or their files."""
    test_files: tuple[str, ...] = ()
    """The result's files of tests, in the projects that the change can reach."""


class FileFacts(Record):
    """What the two trees say about one file of tests."""

    language: str | None = None
    in_base: bool = True
    nearness: Literal[0, 1, 2] = 0
    """2 if it is named after a changed module or is changed itself, and 1 if it names one or lies beside one."""
    names_new_module: bool = False
    shares_changed_test: bool = False
    """It names a changed file of tests, or may be compiled with one."""


class Table(Record):
    change: ChangeFacts
    commands: dict[str, Command] = {}
    suites: tuple[SuiteCommand, ...] = ()
    calls: tuple[CitedCall, ...] = ()
    needs_suites: bool = True
    passes_are_claimed: bool = True
    """An agent said that the cited calls pass. If not, borneout chose the suites as the evidence."""
    can_run_as_caller: bool = False
    rows: tuple[Row, ...] = ()
    files: dict[str, FileFacts] = {}
    """For each file that a row names."""
    edited: tuple[str, ...] = ()
    """The ids of the tests that the agent wrote, or whose text it changed."""
    inside_new_code: tuple[str, ...] = ()
    """The ids of the tests that are written inside code which the base lacks."""


def alone(cases: Iterable[Case]) -> Selection | None:
    """Return the selection of just these tests, whatever their outcomes were. An exit status cannot be selected."""
    named = tuple(Case(id=one.id, file=one.file, name=one.name, status="unrun") for one in cases)
    return Selection(cases=named) if any(one.name or one.file for one in named) else None
