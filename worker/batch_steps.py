"""A batch's steps. They use borneout's own client on a run, as a person would."""

from pathlib import Path
from urllib.parse import quote

from temporalio import activity
from temporalio.client import WorkflowExecutionStatus
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.batch import BatchWorker, Lookup, TaskOutcome
from borneout.acceptance.records.reasons import Reason
from borneout.acceptance.records.report import Report
from borneout.activities.contracts import Activity
from borneout.client.batch_standing import standing, with_branch
from borneout.client.branches import make_branch
from borneout.client.supervisor import Borneout
from borneout.client.workers import Fleet
from borneout.context.worker import WorkerContext
from borneout.redaction import redact
from borneout.workflows.batch import BRANCH_OF_TASK, DESCRIBE_WORKER
from borneout.workflows.batch_polling import MAKE_BRANCH, TASK_OUTCOME
from borneout.workflows.batch_tasks import LOOK_UP

BATCH_STEPS = (DESCRIBE_WORKER, LOOK_UP, BRANCH_OF_TASK, TASK_OUTCOME, MAKE_BRANCH)


class BatchSteps:
    def __init__(self, worker: WorkerContext) -> None:
        self._worker = worker

    def activities(self, *, local: bool) -> list[Activity]:
        """Only a `local` worker makes branches."""
        everywhere: list[Activity] = [self.describe_worker, self.look_up, self.task_outcome]
        return [*everywhere, *self.as_user()] if local else everywhere

    def as_user(self) -> list[Activity]:
        return [self.branch_of_task, self.make_branch]

    @activity.defn(name=DESCRIBE_WORKER)
    async def describe_worker(self) -> BatchWorker:
        ui_url, namespace = self._worker.ui_url, quote(activity.client().namespace, safe="")
        url = ui_url and f"{ui_url.rstrip('/')}/namespaces/{namespace}"
        return BatchWorker(notifies=self._worker.policy.notify is not None, namespace_url=url)

    @activity.defn(name=LOOK_UP)
    async def look_up(self, order: Lookup) -> TaskOutcome:
        borneout = self._borneout()
        try:
            if order.ending:
                await borneout.run(order.ending).result(through_approval=True)
            return await standing(borneout, order.task)
        except Refusal as gone:
            return order.task.with_report(Report.failed(Reason.of("controller_error", str(gone)), order.task.run_id))

    @activity.defn(name=BRANCH_OF_TASK)
    async def branch_of_task(self, task: TaskOutcome) -> TaskOutcome:
        made = await with_branch(self._borneout(), task)
        return made.model_copy(update={"why": redact(made.why, self._worker.secrets)[:500]})

    @activity.defn(name=TASK_OUTCOME)
    async def task_outcome(self, outcome: TaskOutcome) -> TaskOutcome:
        """Only a batch that an earlier release began takes this step, or the next."""
        try:
            report = await self._borneout().run(outcome.run_id).report()
        except Refusal as gone:
            report = Report.failed(Reason.of("controller_error", str(gone)), outcome.run_id)
        if report is None:
            raise _not_yet("The run has no verdict yet.")
        return outcome.with_report(report)

    @activity.defn(name=MAKE_BRANCH)
    async def make_branch(self, run_id: str) -> None:
        borneout = self._borneout()
        try:
            run = borneout.run(run_id)
            is_open = (await run.describe()).status == WorkflowExecutionStatus.RUNNING
            if is_open or not (report := await run.report()):
                raise _not_yet("The run has not ended yet.")
            if report.verdict == "accepted" and report.repository:
                await make_branch(borneout, run_id, Path(report.repository))
        except Refusal as refusal:
            raise ApplicationError(redact(str(refusal), self._worker.secrets), non_retryable=True) from None

    def _borneout(self) -> Borneout:
        client = activity.client()
        return Borneout(client, self._worker.store, Fleet(client, activity.info().task_queue))


def _not_yet(message: str) -> ApplicationError:
    return ApplicationError(message, type="NotYet", category=ApplicationErrorCategory.BENIGN)
