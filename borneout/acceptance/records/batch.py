"""A batch: tasks that are each a run of their own, under one budget and a limit on how many work at once.

A batch judges nothing. Each verdict here is a copy of a run's, that on its accepted tasks together included.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from borneout.acceptance.records.base import Record, Ref, StrictRecord
from borneout.acceptance.records.inputs import Input
from borneout.acceptance.records.policy import Budget
from borneout.acceptance.records.reasons import EXIT_STATUS, Reason, Verdict, verdict_of
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import Request
from borneout.acceptance.records.usage import Tokens, Usage, total_of
from borneout.acceptance.rules.budgets import left_of

BATCH_WORKFLOW = "BorneoutBatch"
NEWS = "task_has_a_verdict"
"""The signal that a batch gets from its runs."""
SUMMARY = "summary"
"""In a batch's memo, its report, once that is made. The workflow stays open while a task waits for a person."""
MAX_BATCH_TASKS = 200

BatchState = Literal["checking", "running", "merging", "ended"]
Group = Literal["accepted", "waiting", "not_accepted"]


class BatchLimits(Input):
    at_once: Annotated[int, Field(ge=1, le=32)] = 3
    """How many tasks work side by side."""
    budget: Budget = Budget.model_construct()
    """For all tasks together, those that ended before the batch was run again included."""


class TaskOutcome(Record):
    """How one task of a batch stands."""

    run_id: str
    """Its latest run."""
    task_id: str = ""
    """Its first run. An earlier release left this out."""
    line: int
    goal: str
    state: Literal["queued", "running", "ended", "not_started"] = "queued"
    verdict: Verdict | None = None
    codes: tuple[str, ...] = ()
    why: str = ""
    """The first reason's message."""
    spent: Tokens = Tokens()
    people_needed: int = 0
    """How many of its runs waited for approval, or ended with a question."""
    branch: str | None = None
    reused_from: datetime | None = None
    """When the verdict was given, if that was before this batch began."""
    after: tuple[str, ...] = ()
    """The runs on top of whose results it was done again, since it conflicted with them or failed beside them."""
    clash: str = ""
    """Why it cannot land with the others, though it is accepted alone."""
    repository: str | None = None
    base: str | None = None
    dossier: Ref | None = None

    def with_report(self, report: Report) -> "TaskOutcome":
        why = report.reasons[0].message[:500] if report.reasons else ""
        facts = {"verdict": report.verdict, "codes": report.codes, "why": why, "spent": total_of([report.usage])}
        result = {"repository": report.repository, "base": report.base, "dossier": report.dossier}
        return self.model_copy(update={"state": "ended", **facts, **result})

    def at_work(self, run_id: str) -> "TaskOutcome":
        kept = {key: getattr(self, key) for key in ("task_id", "line", "goal", "spent", "people_needed", "after")}
        return TaskOutcome(run_id=run_id, state="running", **kept)

    def not_started(self, reason: Reason) -> "TaskOutcome":
        facts = {"verdict": verdict_of([reason]), "codes": (reason.code,), "why": reason.message}
        return self.model_copy(update={"state": "not_started", **facts})

    @property
    def awaits_approval(self) -> bool:
        return self.verdict == "needs_approval" and "approval_expired" not in self.codes

    @property
    def group(self) -> Group:
        if self.awaits_approval or "agent_blocked" in self.codes:
            return "waiting"
        return "accepted" if self.verdict == "accepted" and not self.clash else "not_accepted"


class Together(Record):
    """The verdict on the accepted tasks of one repository, merged in order."""

    run_id: str
    """The joint run."""
    verdict: Verdict
    why: str = ""
    order: tuple[str, ...]
    """The tasks' runs."""
    results: tuple[Ref | None, ...] = ()
    """Their dossiers, which change when a run is judged again."""
    revision: str | None = None


class BatchTask(Record):
    outcome: TaskOutcome
    request: Request | None = None
    """None for a task that already has its verdict."""
    queue: str | None = None
    replaces: bool = False
    """An earlier run has this id, but it paid for nothing and may be replaced."""
    joint: int = 0
    """Which of the batch's `joints` it lands with."""


class BatchRequest(StrictRecord):
    source: str
    """The file's name, for messages."""
    limits: BatchLimits
    tasks: tuple[BatchTask, ...]
    branches: bool = False
    """Whether a worker makes a branch of each accepted task. Only local workers can."""
    joints: tuple[Request, ...] = ()
    """For each repository and base, what starts a joint run. A batch of an earlier release has none."""
    judged: tuple[Together, ...] = ()
    """What this batch found when it was last run."""
    unlisted: tuple[str, ...] = ()
    """Tasks of its last run that the file no longer has, and that are still to get a branch once they are accepted."""


class BatchWorker(Record):
    """What a batch needs to know of its workers."""

    notifies: bool = False
    namespace_url: str | None = None
    """In the Temporal UI."""


class News(Record):
    """A run's word to its batch that it has a verdict. The batch then looks the verdict up."""

    task_id: str
    ending: str | None = None
    """The run, if it is about to end."""


class Lookup(Record):
    task: TaskOutcome
    ending: str | None = None


class BatchReport(Record):
    batch_id: str
    state: BatchState = "checking"
    tasks: tuple[TaskOutcome, ...] = ()
    refused: Report | None = None
    """Why no task was started."""
    together: tuple[Together, ...] = ()

    @property
    def in_landing_order(self) -> list[TaskOutcome]:
        """Give the accepted tasks. Those that were judged together come first, in the order in which to merge them."""
        places = {run_id: place for place, run_id in enumerate(one for its in self.together for one in its.order)}
        accepted = self.of_group("accepted")
        return sorted(accepted, key=lambda task: (places.get(task.run_id, len(places)), len(task.after)))

    def together_with(self, task: TaskOutcome) -> Together | None:
        return next((one for one in self.together if task.dossier in one.results), None)

    def of_group(self, group: Group) -> list[TaskOutcome]:
        return [task for task in self.tasks if task.verdict and task.group == group]

    @property
    def spent(self) -> Tokens:
        return total_of(task.spent for task in self.tasks)

    @property
    def exit_status(self) -> int:
        """Give the status of the worst verdict, ranked as the reasons of one run are."""
        verdicts = {"rejected" if task.clash else task.verdict for task in self.tasks}
        verdicts |= {"error" for one in self.together if one.verdict != "accepted"}
        return next((status for verdict, status in EXIT_STATUS.items() if verdict in verdicts), 0)

    @property
    def headline(self) -> str:
        accepted, waiting, others = (len(self.of_group(group)) for group in ("accepted", "waiting", "not_accepted"))
        return f"{accepted} accepted, {waiting} waiting for you, {others} not accepted"


def next_share(limits: BatchLimits, spent: Usage, running: Sequence[Budget], queued: int) -> Budget | None:
    """Return the budget of the next task, or None if it cannot start now. `running` are the shares given out.

    The shares never add up to more than is left. A task waits for another's end rather than start on a scrap.
    """
    places = min(limits.at_once - len(running), queued)
    if places < 1:
        return None
    promised = Usage(
        input_tokens=spent.total + sum(share.tokens or 0 for share in running),
        cost_usd=(spent.cost_usd or 0) + sum(share.cost or 0 for share in running),
        seconds=spent.seconds,
    )
    share = left_of(limits.budget, promised, places)
    even = left_of(limits.budget, spent, places + len(running))
    if share and even and any(2 * (getattr(share, key) or 0) < (getattr(even, key) or 0) for key in ("tokens", "cost")):
        return None
    return share
