"""A backlog of tasks. Each is a run of its own, which outlives the batch, so none is lost or paid for twice.

Once each has a verdict, the accepted ones are made to land together, and the summary is given. The workflow then stays
open while a task waits for a person, so that its page is up to date and an approved task gets its branch.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.records.base import Ref
    from borneout.acceptance.records.batch import (
        BATCH_WORKFLOW,
        NEWS,
        SUMMARY,
        BatchReport,
        BatchRequest,
        BatchState,
        BatchTask,
        BatchWorker,
        News,
        TaskOutcome,
        Together,
    )
    from borneout.acceptance.records.policy import Budget
    from borneout.acceptance.records.reasons import Reason
    from borneout.reporting.batch_page import batch_markdown
    from borneout.workflows import notices, page
    from borneout.workflows.batch_landing import Landing
    from borneout.workflows.batch_polling import PollingBatch
    from borneout.workflows.batch_tasks import STEP_LIMIT, Tasks, first_refusal, notice_of, share_now
    from borneout.workflows.steps import TRIES

DESCRIBE_WORKER = "describe_batch_worker"
BRANCH_OF_TASK = "branch_of_task"
QUESTIONS_WAIT = timedelta(days=7)
"""How long a batch stays open for the answer to an agent's question. An approval has a limit of its own."""
UNLISTED = 0
"""The line of a task that the file no longer has."""


@workflow.defn(name=BATCH_WORKFLOW)
class BorneoutBatch:
    @workflow.init
    def __init__(self, request: BatchRequest) -> None:
        self.request = request
        self.polling = None if request.joints else PollingBatch(request)
        unlisted = (
            TaskOutcome(run_id=one, task_id=one, line=UNLISTED, goal="").at_work(one) for one in request.unlisted
        )
        self.tasks = Tasks([*(task.outcome for task in request.tasks), *unlisted], self._show)
        self.queued = [task for task in request.tasks if task.request]
        self.state: BatchState = "checking"
        self.worker = BatchWorker()
        self.shares: dict[str, Budget] = {}
        """Of the tasks that are at work, by their ids."""
        self.starting: list[asyncio.Task[object]] = []
        self.together: list[Together] = []
        self.branched: set[Ref | None] = set()
        """The dossiers of the results whose branches have been asked for."""
        self.is_open = True

    @workflow.run
    async def run(self, request: BatchRequest) -> BatchReport:
        if self.polling:
            return await self.polling.run(request)
        keeping_up = asyncio.create_task(self.tasks.keep_up())
        cancelled = False
        try:
            self._show()
            self.worker = await workflow.execute_activity(
                DESCRIBE_WORKER, result_type=BatchWorker, summary="Find a worker", start_to_close_timeout=STEP_LIMIT
            )
            if refused := await first_refusal(request, self.queued):
                page.show_status("The batch was refused, and no task was started. Its result says why.")
                return BatchReport(batch_id=workflow.info().workflow_id, state="ended", refused=refused)
            await self._carry_out_tasks()
            await self._land_together()
        except asyncio.CancelledError:
            cancelled = True
            await self._stop()
        with suppress(asyncio.CancelledError):
            await self._sum_up()
            if not cancelled:
                await self._stay_for_answers()
        keeping_up.cancel()
        self.is_open = False
        self._enter("ended")
        return self.progress()

    @workflow.query
    def progress(self) -> BatchReport:
        if self.polling:
            return self.polling.report
        listed = tuple(task for task in self.tasks.by_id.values() if task.line != UNLISTED)
        batch_id = workflow.info().workflow_id
        return BatchReport(batch_id=batch_id, state=self.state, tasks=listed, together=tuple(self.together))

    @workflow.signal(name=NEWS, description="Only the batch's own runs send this.")
    def hear(self, news: News) -> None:
        self.tasks.hear(news)

    async def _carry_out_tasks(self) -> None:
        self._enter("running")
        while self.queued and (share := await self._free_share()):
            task = self.queued.pop(0)
            self.shares[task.outcome.task_id] = share
            self._start(task, share)
        self._start_no_more(Reason.of("budget_exceeded", "The batch's budget was used up. Raise it, and run it again."))
        await self._verdicts()

    async def _free_share(self) -> Budget | None:
        """Wait until another task may start, and return its budget. None says that none ever may."""
        while True:
            self.shares = {one: its for one, its in self.shares.items() if not self.tasks.by_id[one].verdict}
            share = share_now(self.request, self.progress(), self.shares, len(self.queued))
            if share or not self.shares:
                return share
            await workflow.wait_condition(lambda: any(self.tasks.by_id[one].verdict for one in self.shares))

    def _start(self, task: BatchTask, share: Budget) -> None:
        assert task.request
        request, task_id = task.request.model_copy(update={"budget": share}), task.outcome.task_id
        starting = self.tasks.run(task_id, task_id, request, queue=task.queue, replaces=task.replaces)
        self.starting.append(asyncio.create_task(starting))

    def _start_no_more(self, why: Reason) -> None:
        while self.queued:
            self.tasks.put(self.queued.pop().outcome.not_started(why))

    async def _verdicts(self) -> None:
        await workflow.wait_condition(lambda: all(task.verdict for task in self.progress().tasks))

    async def _land_together(self) -> None:
        self._enter("merging")
        for place, joint in enumerate(self.request.joints):
            its = (self.tasks.by_id[task.outcome.task_id] for task in self.request.tasks if task.joint == place)
            accepted = sorted((task for task in its if task.group == "accepted"), key=lambda task: len(task.after))
            question = tuple(task.dossier for task in accepted), joint.task.revision
            answers = (one for one in self.request.judged if one.revision and (one.results, one.revision) == question)
            landing = Landing(joint, self.tasks, lambda: share_now(self.request, self.progress(), {}, 1))
            if together := next(answers, None) or await landing.settle(accepted):
                self.together.append(together)

    async def _stop(self) -> None:
        self._start_no_more(Reason.of("cancelled", "The batch was cancelled. Run it again to start this task."))
        await workflow.wait_condition(lambda: all(starting.done() for starting in self.starting))
        await self.tasks.cancel_those_at_work()
        await self._verdicts()

    async def _sum_up(self) -> None:
        await self._make_branches()
        if self.worker.notifies:
            await notices.send(notice_of(self.progress()), linger=True)
        self._enter("ended")
        workflow.upsert_memo({SUMMARY: self.progress()})

    async def _stay_for_answers(self) -> None:
        tasks, until = self.tasks.by_id, workflow.now() + QUESTIONS_WAIT

        def is_awaited(task: TaskOutcome) -> bool:
            return (
                task.state == "running" or task.awaits_approval or (task.group == "waiting" and workflow.now() < until)
            )

        while any(map(is_awaited, tasks.values())):
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: bool(self._unbranched()) or not any(map(is_awaited, tasks.values())),
                    timeout=until - workflow.now() if workflow.now() < until else None,
                    timeout_summary="Stay open for answers. User Metadata has the tasks",
                )
            await self._make_branches()

    def _unbranched(self) -> list[TaskOutcome]:
        """Give the accepted tasks that are due a branch, in the order in which they land."""
        due = self.progress().in_landing_order if self.request.branches else []
        due += [task for task in self.tasks.by_id.values() if task.line == UNLISTED and task.group == "accepted"]
        return [task for task in due if task.dossier not in self.branched]

    async def _make_branches(self) -> None:
        while due := self._unbranched():
            task = due[0]
            self.branched.add(task.dossier)
            with suppress(ActivityError):  # the command that prints the summary tries again, and says what is wrong
                made: TaskOutcome = await workflow.execute_activity(
                    BRANCH_OF_TASK,
                    task,
                    result_type=TaskOutcome,
                    summary=f"Make the branch of {task.task_id}",
                    start_to_close_timeout=5 * STEP_LIMIT,
                    retry_policy=RetryPolicy(maximum_attempts=TRIES),
                )
                if self.tasks.by_id[task.task_id].dossier == task.dossier:
                    self.tasks.put(made)

    def _enter(self, state: BatchState) -> None:
        self.state = state
        self._show()

    def _show(self) -> None:
        as_of = None if self.is_open else workflow.now()
        namespace_url = self.worker.namespace_url or f"/namespaces/{workflow.info().namespace}"
        page.show_status(batch_markdown(self.progress(), namespace_url, page.MAX_PAGE, as_of))
