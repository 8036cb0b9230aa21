"""A handle on one run."""

import asyncio
import getpass
from collections.abc import Awaitable, Generator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from uuid import UUID, uuid4

from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowUpdateFailedError,
)
from temporalio.service import RPCError, RPCStatusCode

from borneout.acceptance.records.base import Record, Ref, Refusal
from borneout.acceptance.records.batch import BATCH_WORKFLOW
from borneout.acceptance.records.reasons import Reason, Verdict
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.runs import Attachments
from borneout.activities.contracts import ENVELOPE_WORKFLOW, RUN_WORKFLOW, Progress, Ruling
from borneout.client.kept import UnknownRun, cut_short, forgotten_report, found_verdict
from borneout.client.prefixes import full_id
from borneout.client.silence import patiently, unless_missing
from borneout.client.workers import Workers
from borneout.context.kept_runs import kept_verdict, kept_work
from borneout.redaction import redact
from borneout.store import Store

if TYPE_CHECKING:
    from borneout.client.transcript import TranscriptEntry

POLL_SECONDS = 0.4
POLLS_A_SECOND = 20
"""For all the runs that a process awaits. A run's end is heard at once; only a wait for approval is polled for."""
NO_EXECUTION = str(UUID(int=0))
"""It stands for an execution of an earlier release, of which only the store can tell."""
_ENDED_BY_ITSELF = (WorkflowExecutionStatus.COMPLETED, WorkflowExecutionStatus.CANCELED)
_IN_THE_MEMO = ("goal", "repository", "agent", "tokens", "cost_usd", "plan", "waiting_for")

Answer = TypeVar("Answer")

_endings: set[asyncio.Future[Report]] = set()


class Status(Record):
    """Where a run stands, as Temporal's list has it."""

    run_id: str
    state: Literal["running", "waiting", "finished"]
    """`waiting` is for approval."""
    verdict: Verdict | None = None
    goal: str = ""
    repository: str | None = None
    agent: str | None = None
    started: datetime
    tokens: int | None = None
    """Known once there is a verdict, as the cost is."""
    cost_usd: float | None = None
    steps: tuple[Progress, ...] = ()
    """What is under way."""
    plan: tuple[str, ...] = ()
    """The criteria that a model drew from the goal, shortened."""
    waiting_for: str | None = None
    """During an outage of the model's server, what the run waits for."""

    @classmethod
    async def of(cls, execution: WorkflowExecution, steps: tuple[Progress, ...] = ()) -> "Status":
        memo = await execution.memo()
        running = execution.status == WorkflowExecutionStatus.RUNNING
        waiting = running and bool(memo.get("report"))
        was_cut_off = not (running or execution.status in _ENDED_BY_ITSELF)
        verdict = "error" if was_cut_off else memo.get("verdict", "error")  # its memo may still ask for approval
        return cls(
            run_id=execution.id,
            state="waiting" if waiting else "running" if running else "finished",
            verdict=None if running and not waiting else verdict,
            started=execution.start_time,
            steps=steps,
            **{key: memo[key] for key in _IN_THE_MEMO if memo.get(key) is not None},
        )


async def execution_that_stands(execution: WorkflowExecution, store: Store | None = None) -> str | None:
    """For an execution that came to nothing, return the earlier one whose verdict still stands.

    A refused recheck names that one. For a reset, or an id that was started again, the `store` knows it.
    """
    verdict = await execution.memo_value("verdict", "error")
    earlier: str | None = await execution.memo_value("earlier_execution", None)
    if earlier and verdict == "refused":
        return earlier
    if store is None or execution.status == WorkflowExecutionStatus.RUNNING or verdict not in ("refused", "error"):
        return None
    kept = await (found_verdict if verdict == "refused" else kept_verdict)(store, execution.id)
    if not (kept and kept.has_work and kept.execution != execution.run_id):
        return None
    return kept.execution or NO_EXECUTION


class Run:
    """A handle on one run. Await it for its report. Dropping it, or the process, does not end the run.

    A run has a Temporal execution for each time that it was judged. With `execution`, the handle keeps to that one.
    """

    def __init__(
        self, temporal: Client, store: Store, workers: Workers, run_id: str, execution: str | None = None
    ) -> None:
        self.id = run_id
        self._temporal = temporal
        self._store = store
        self._workers = workers
        self._handle = self._handle_on(execution)

    def __await__(self) -> Generator[Any, None, Report]:
        return self.result().__await__()

    async def resolved(self) -> "Run":
        """Return the run whose id is this one, or is the only one to start with it."""
        run_id = await patiently(partial(full_id, self._temporal, self.id))
        return Run(self._temporal, self._store, self._workers, run_id)

    async def status(self) -> Status:
        described = await self.describe()
        steps = []
        for pending in described.raw_description.pending_activities:
            payloads = pending.heartbeat_details.payloads
            beats = await self._temporal.data_converter.decode(payloads, [Progress]) if payloads else []
            steps.append(beats[0] if beats else Progress(step=pending.activity_type.name))
        children = described.raw_description.pending_children
        return await Status.of(described, (*steps, *(Progress(step="subtask", doing=c.workflow_id) for c in children)))

    async def report(self) -> Report | None:
        """Return the verdict if there is one yet. This needs no worker, and outlasts Temporal's memory of the run."""
        try:
            report = await self._report(await self.describe())
        except UnknownRun:
            if forgotten := await forgotten_report(self._store, self.id):
                return forgotten
            raise
        if report and report.verdict == "refused" and not self._handle.run_id:
            # The id was started again, after a run that left work and no verdict.
            return await forgotten_report(self._store, self.id) if await kept_work(self._store, self.id) else report
        return report

    async def judged(self) -> Report:
        """Return the verdict, or refuse if there is none yet."""
        report = await self.report()
        if report is None:
            raise Refusal(f"Run {self.id} has no verdict yet. Follow it with `borneout wait {self.id}`.")
        return report

    async def result(self, *, through_approval: bool = False) -> Report:
        """Wait for the verdict. `needs_approval` is one, unless `through_approval` says to wait for the answer."""
        described = await self.describe()
        report = await self._report(described)
        if report is None or (through_approval and described.status == WorkflowExecutionStatus.RUNNING):
            agent = None if report else await described.memo_value("agent", None)
            await self._workers.serve(described.task_queue, agent)
            report = await self._while_served(described.task_queue, self._awaited(through_approval))
        if described.parent_id is None:  # a subtask shares its parent's worker
            await self._workers.release(described.task_queue)
        return report

    async def approve(self, why: str = "", *, by: str | None = None, tree: str | None = None) -> Report:
        """Lift the reasons that need a person's approval. With `tree`, only if the result is that tree."""
        return await self._rule("approve", why, by, tree)

    async def deny(self, why: str = "", *, by: str | None = None, tree: str | None = None) -> Report:
        return await self._rule("deny", why, by, tree)

    async def cancel(self) -> Report:
        """Stop every process of the run and its subtasks. The work so far is kept."""
        described = await self.describe()
        if described.status == WorkflowExecutionStatus.RUNNING:
            if await self._report(described):  # it waits for approval, so serving it first starts no step
                await self._workers.serve(described.task_queue)
            await unless_missing(self._handle.cancel)  # it may have just ended
            await self._workers.serve(described.task_queue)
        return await self.result(through_approval=True)

    async def continue_run(self, message: str, *, criteria: Sequence[str] = (), id: str | None = None) -> "Run":
        """Answer the run's agent, or ask it for more, in a new run. See `Borneout.continue_run`."""
        from borneout.client.supervisor import Borneout  # which imports this module

        borneout = Borneout(self._temporal, self._store, self._workers)
        return await borneout.continue_run(self.id, message, criteria=criteria, id=id)

    async def history(self) -> str:
        """Return Temporal's own history of the run, as JSON."""
        handle = self._handle_on((await self.describe()).run_id)
        return (await patiently(handle.fetch_history)).to_json()

    async def logs(self, *, held_out: bool = False) -> dict[str, str]:
        """Return the redacted logs behind the verdict, by reason code or verifier. Held-out ones are opt-in."""
        report = await self.judged()
        of_verifiers = {verifier.log_ref for verifier in report.verifiers}
        refs = [(reason.code, reason.log_ref) for reason in report.reasons if reason.log_ref not in of_verifiers]
        refs += [(v.name, v.log_ref) for v in report.verifiers if held_out or not v.held_out]
        logs: dict[str, str] = {}
        for name, ref in refs:
            if ref:
                logs[name] = logs.get(name, "") + (await self._store.get(ref)).decode(errors="replace")
        return logs

    async def attachments(self) -> dict[str, Ref]:
        """Return the screenshots and traces of the checks, by a path that begins with the tree that they ran on."""
        report = await self.judged()
        found: dict[str, Ref] = {}
        owner = report.dossier.owner if report.dossier else self.id
        for note in await self._store.cache_names(owner, Attachments.folder(self.id)):
            if kept := await self._store.cache_get(owner, note, Attachments):
                tree = "result" if kept.tree == report.tree else kept.tree[:12]
                found |= {f"{tree}/{note[-6:]}/{name}": ref for name, ref in kept.files.items()}
        return found

    async def save_attachments(self, folder: Path) -> list[Path]:
        """Write the screenshots and traces of the checks to `folder`. They are not redacted."""
        files = {folder / name: ref for name, ref in (await self.attachments()).items()}
        for file, ref in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(await self._store.get(ref))
        return sorted(files)

    async def diff(self, *paths: str, stat: bool = False) -> str:
        """Return what the run changed, as a redacted patch or as a summary of it. It needs no checkout."""
        from borneout.client.diffs import result_diff  # it loads the code for git and the sandbox

        return await result_diff(self._store, await self.judged(), paths=paths, stat=stat)

    async def transcript(self) -> "list[TranscriptEntry]":
        """Return the session's messages and numbered calls, redacted."""
        from borneout.client.transcript import transcript_of_run  # it loads the agents' readers

        return await transcript_of_run(self._store, await self.judged())

    async def describe(self) -> WorkflowExecutionDescription:
        described = await self._described(self._handle)
        if described.workflow_type == BATCH_WORKFLOW:
            raise Refusal(f"{self.id!r} is a batch. `borneout wait {self.id}` lists its runs.")
        if described.workflow_type not in (RUN_WORKFLOW, ENVELOPE_WORKFLOW):
            raise Refusal(f"{self.id!r} is a workflow of another program. Use another id.")
        earlier = None if self._handle.run_id else await execution_that_stands(described, self._store)
        return await self._described(self._handle_on(earlier)) if earlier else described

    async def _described(self, handle: WorkflowHandle[Any, Report]) -> WorkflowExecutionDescription:
        if described := await unless_missing(handle.describe):
            return described
        if await found_verdict(self._store, self.id):
            raise UnknownRun(
                f"Temporal no longer has run {self.id!r}. `show`, `diff` and `apply` still work on its result. "
                "For anything else, start a run under another id."
            )
        raise UnknownRun(f"There is no run {self.id!r}. `borneout list` shows those that exist.")

    def _handle_on(self, execution: str | None) -> WorkflowHandle[Any, Report]:
        return self._temporal.get_workflow_handle(self.id, run_id=execution, result_type=Report)

    async def _while_served(self, queue: str, work: Awaitable[Answer]) -> Answer:
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                self._workers.raise_if_broken(queue)
            return task.result()
        finally:
            task.cancel()

    async def _awaited(self, through_approval: bool) -> Report:
        while True:
            _endings.add(ending := asyncio.ensure_future(self._handle.result()))
            try:
                while not (await asyncio.wait([ending], timeout=max(POLL_SECONDS, len(_endings) / POLLS_A_SECOND)))[0]:
                    if not through_approval and (waiting := await self.report()):
                        return waiting
                with suppress(WorkflowFailureError, RPCError):
                    ended: Report = ending.result()
                    return ended
            finally:
                _endings.discard(ending)
                ending.cancel()
            described = await self.describe()
            if described.status != WorkflowExecutionStatus.RUNNING and (report := await self._report(described)):
                return report

    async def _report(self, described: WorkflowExecutionDescription) -> Report | None:
        if described.status == WorkflowExecutionStatus.COMPLETED:
            completed: Report = await patiently(self._handle_on(described.run_id).result)
            return completed
        memo = await described.memo_value("report", None)
        kept = Report.model_validate(memo) if memo else None
        if described.status == WorkflowExecutionStatus.RUNNING:
            return kept if kept and kept.verdict == "needs_approval" else None
        if described.status == WorkflowExecutionStatus.CANCELED:
            return kept or Report.failed(Reason.of("cancelled", "The run was cancelled."), self.id)
        how = described.status.name.lower().replace("_", " ") if described.status else "lost"
        why = Reason.of("controller_error", f"The workflow ended with no verdict: {how}.")
        return await cut_short(self._store, self.id, why)

    async def _rule(self, update: str, why: str, by: str | None, tree: str | None) -> Report:
        described = await self.describe()
        report = await self._report(described)
        if report is None or described.status != WorkflowExecutionStatus.RUNNING:
            state = f"its verdict is {report.verdict}" if report else "it is still running"
            raise Refusal(f"Run {self.id} is not waiting for approval: {state}.")
        await self._workers.serve(described.task_queue)
        ruling = Ruling(by=redact(by or getpass.getuser())[:200], why=redact(why)[:2000], tree=tree or report.tree)
        ask = partial(self._handle.execute_update, update, ruling, id=str(uuid4()))  # one id, however often it is sent
        try:
            await self._while_served(described.task_queue, patiently(ask))
        except WorkflowUpdateFailedError as refused:
            raise Refusal(str(refused.cause)) from None
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            raise Refusal(f"Run {self.id} is no longer waiting for approval. `borneout show` says why.") from None
        return await self.result(through_approval=True)
