"""A batch that an earlier release began. It polls its runs, and judges none together. Its commands may not change."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.records.batch import BatchReport, BatchRequest, BatchTask, TaskOutcome
    from borneout.acceptance.records.policy import Budget
    from borneout.acceptance.records.reasons import Reason
    from borneout.workflows import notices
    from borneout.workflows.batch_tasks import first_refusal, notice_of, share_now, start_run

TASK_OUTCOME = "task_outcome"
MAKE_BRANCH = "make_branch"
POLLING = RetryPolicy(
    initial_interval=timedelta(seconds=1), backoff_coefficient=1.3, maximum_interval=timedelta(seconds=15)
)
"""These two steps fail until their run has a verdict. Retries add nothing to the history, and hold no slot."""
STEP_LIMIT = timedelta(minutes=1)


class PollingBatch:
    def __init__(self, request: BatchRequest) -> None:
        self.request = request
        self.report = BatchReport(
            batch_id=workflow.info().workflow_id, tasks=tuple(task.outcome for task in request.tasks)
        )
        self.shares: dict[str, Budget] = {}
        """Of the tasks that are at work, by run id."""
        self.cancelled = False

    async def run(self, request: BatchRequest) -> BatchReport:
        queued = [task for task in request.tasks if task.request]
        endings = [self._branch(task.outcome) for task in request.tasks if not task.request]
        why_not = Reason.of("budget_exceeded", "The batch's budget was used up. Raise it, and run the batch again.")
        try:
            if refused := await first_refusal(request, queued):
                return BatchReport(batch_id=self.report.batch_id, state="ended", refused=refused)
            self.report = self.report.model_copy(update={"state": "running"})
            while queued and (share := await self._free_share(len(queued))):
                task = queued.pop(0)
                self.shares[task.outcome.run_id] = share
                endings.append(asyncio.create_task(self._carry_out(task, share)))
            await workflow.wait_condition(lambda: not self.shares)
        except asyncio.CancelledError:
            self.cancelled = True
            why_not = Reason.of("cancelled", "The batch was cancelled. Run it again to start this task.")
        for task in queued:
            self._update(task.outcome.not_started(why_not))
        await asyncio.gather(*endings)
        self.report = self.report.model_copy(update={"state": "ended"})
        await notices.send(notice_of(self.report), linger=True)
        return self.report

    async def _free_share(self, queued: int) -> Budget | None:
        """Wait until another task may start, and return its budget. None says that none ever may."""
        while True:
            share = share_now(self.request, self.report, self.shares, queued)
            if share or not self.shares:
                return share
            await self._an_ending()

    async def _an_ending(self) -> None:
        at_work = len(self.shares)
        await workflow.wait_condition(lambda: len(self.shares) < at_work)

    async def _carry_out(self, task: BatchTask, share: Budget) -> None:
        assert task.request
        request = task.request.model_copy(update={"budget": share})
        run = await start_run(task.outcome.run_id, request, queue=task.queue, replaces=task.replaces)
        self._update(task.outcome.model_copy(update={"state": "running"}))
        verdict = asyncio.create_task(self._verdict(task.outcome, run))
        await workflow.wait_condition(lambda: verdict.done() or self.cancelled)
        if not verdict.done():
            with suppress(FailureError):  # it has just ended
                await workflow.get_external_workflow_handle(task.outcome.run_id).cancel()
        self._update(await verdict)
        del self.shares[task.outcome.run_id]
        await self._branch(await verdict)

    async def _verdict(self, outcome: TaskOutcome, run: "asyncio.Future[Any] | None") -> TaskOutcome:
        """Wait for a run's first verdict. One that waits for approval does not end, so a step asks after it too."""
        asking = workflow.start_activity(
            TASK_OUTCOME,
            outcome,
            result_type=TaskOutcome,
            summary=f"Wait for the verdict on line {outcome.line}",
            start_to_close_timeout=STEP_LIMIT,
            retry_policy=POLLING,
            cancellation_type=workflow.ActivityCancellationType.TRY_CANCEL,
        )
        if run:
            await workflow.wait_condition(lambda: asking.done() or run.done())
            if not (asking.done() or run.cancelled() or run.exception()):
                asking.cancel()
                return outcome.with_report(run.result())
        answer: TaskOutcome = await asking
        return answer

    def _branch(self, outcome: TaskOutcome) -> "asyncio.Future[None]":
        """Have an accepted task made a branch, and a waiting one once it is approved."""

        async def start() -> None:
            if self.request.branches and outcome.verdict in ("accepted", "needs_approval"):
                with suppress(FailureError):  # it is under way already, or the summary will say what is wrong
                    making = await workflow.start_child_workflow(
                        BorneoutBranch.run,
                        outcome.run_id,
                        id=f"branch-of-{outcome.run_id}",
                        static_summary=f"Make the branch of line {outcome.line} once it is accepted",
                        parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                    )
                    if outcome.verdict == "accepted":
                        await making

        return asyncio.create_task(start())

    def _update(self, outcome: TaskOutcome) -> None:
        tasks = tuple(outcome if task.run_id == outcome.run_id else task for task in self.report.tasks)
        self.report = self.report.model_copy(update={"tasks": tasks})


@workflow.defn(name="BorneoutBranch")
class BorneoutBranch:
    """Waits for a run's end, which may come long after its batch's, and makes a branch of it if it was accepted."""

    @workflow.run
    async def run(self, run_id: str) -> None:
        await workflow.execute_activity(MAKE_BRANCH, run_id, start_to_close_timeout=STEP_LIMIT, retry_policy=POLLING)
