"""What the controller saw when it ran one check on one tree."""

from typing import Literal

from borneout.acceptance.records.base import Record, Ref
from borneout.acceptance.records.outcomes import Outcome

CaseStatus = Literal["passed", "failed", "skipped", "unrun"]


class Case(Record):
    """One test in a runner's report."""

    id: str
    """Unique in the run, and the same on every tree, from every folder and through every wrapper."""
    file: str = ""
    """Where it is written, relative to the repository's root. Empty when the runner cannot tell."""
    name: str = ""
    """Its function or title as the source spells it, with no class, suite or parameters."""
    status: CaseStatus
    """An expected failure is `skipped`. A test that was found but never started is `unrun`, and so is one that
    the controller stopped. One that was running when the process died is `failed`."""
    message: str = ""
    assertion: bool = False
    """It failed, and the runner's own data says that an assertion failed it. False for any other error, and where the
    runner cannot tell."""


class LoadError(Record):
    """Tests could not be imported or compiled, so the report does not name them."""

    scope: str
    """The file, or for a package or a shared fixture file the folder, relative to the root. "." is everything."""
    message: str = ""
    whole_package: bool = False
    """The tests that it covers are compiled together, so it takes them all down."""

    def as_case(self) -> Case:
        """Return the failed test that stands for all those that did not load."""
        return Case(id=f"{self.scope} (does not load)", file=self.scope, status="failed", message=self.message)

    def covers(self, file: str) -> bool:
        return self.scope in (".", file) or file.startswith(f"{self.scope}/")


class CheckRun(Record):
    outcome: Outcome
    runner: str | None = None
    """The known runner that the command names or that reported. With None, only the exit status is known."""
    cases: tuple[Case, ...] = ()
    load_errors: tuple[LoadError, ...] = ()
    complete: bool = True
    """False when a known runner wrote no report, or did not finish it."""
    no_tests: bool = False
    """The exit status is the runner's way of saying that it found no test."""
    unhandled: tuple[str, ...] = ()
    """The errors that nothing handled, in a thread or a promise, and that failed no test."""
    stuck: tuple[str, ...] = ()
    """The tests that were running when the controller stopped the run."""
    entered: Literal["in_check", "elsewhere"] | None = None
    """Where a trapped function was entered. `elsewhere` is only in a service or before the check, where it went on."""
    log: str = ""
    """The start and the end of the output, raw."""
    seconds: float = 0

    @property
    def is_green(self) -> bool:
        return self.outcome.kind == "passed" and self.complete and not (self.load_errors or self.failed())

    @property
    def broke_off(self) -> bool:
        """It was stopped, or its runner died before the report was complete."""
        return self.outcome.kind == "timeout" or not self.complete

    def passed(self) -> list[Case]:
        return [case for case in self.cases if case.status == "passed"]

    def failed(self) -> list[Case]:
        return [case for case in self.cases if case.status == "failed"]


class Attachments(Record):
    """The screenshots, traces and the like that the tests of one check run left."""

    tree: str
    """The tree that they ran on, or "base"."""
    files: dict[str, Ref]

    @staticmethod
    def folder(run_id: str) -> str:
        """Where the store's notes hold those of a run."""
        return f"attachments/{run_id}"


class Selection(Record):
    """Run no more than this. It saves time: a runner that cannot narrow its run may ignore it.

    Whole files run as they do in the suite. Single tests may run with no coverage measured.
    """

    files: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
