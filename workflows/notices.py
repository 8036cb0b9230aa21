"""Telling the host that a run or a batch has ended, or needs a person.

Each notice is a workflow of its own, which outlives its sender. So it can be retried for hours, and change no verdict.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.records.batch import NEWS, News
    from borneout.acceptance.records.notify_policy import Notice
    from borneout.acceptance.records.report import Report
    from borneout.activities.notify import DELIVERY_SECONDS, NOTIFY, Delivery
    from borneout.display import markdown_line

RETRIES = RetryPolicy(maximum_interval=timedelta(minutes=10), maximum_attempts=40)
"""These last about five hours."""
LINGERING_SECONDS = 5
"""A workflow that ends waits this long for its notice, since the machine may go away with the command, as in CI."""


@workflow.defn(name="BorneoutNotice")
class BorneoutNotice:
    @workflow.run
    async def run(self, notice: Notice) -> None:
        deliveries = (
            workflow.execute_activity(
                NOTIFY,
                delivery,
                summary=f"Tell the {delivery.to}, if the policy names one",
                start_to_close_timeout=timedelta(seconds=2 * DELIVERY_SECONDS),
                retry_policy=RETRIES,
            )
            for delivery in (Delivery(notice=notice, to="webhook"), Delivery(notice=notice, to="command"))
        )
        for outcome in await asyncio.gather(*deliveries, return_exceptions=True):
            if outcome:
                raise outcome


async def tell_batch(batch_id: str, task_id: str, *, waits: bool) -> None:
    """Tell a run's batch that the run `waits` for approval, or else that it ends."""
    news = News(task_id=task_id, ending=None if waits else workflow.info().workflow_id)
    with suppress(FailureError, asyncio.CancelledError):  # the batch has closed
        await workflow.get_external_workflow_handle(batch_id).signal(NEWS, news)


async def notify(report: Report, *, waits: bool) -> None:
    """Tell the host that a run `waits` for approval, or else that it has ended."""
    run_id = workflow.info().workflow_id
    codes = f" ({', '.join(report.codes)})" if report.codes else ""
    notice = Notice(
        id=notice_id("waits" if waits else "ended"),
        event="run_needs_approval" if waits else "run_ended",
        text=f"borneout run {run_id}: {report.verdict.replace('_', ' ')}{codes}",
        needs_person=waits or "agent_blocked" in report.codes,
        run_id=run_id,
        verdict=report.verdict,
        codes=report.codes,
        goal=report.goal[:200],
        repository=report.repository,
        cost_usd=report.usage.cost_usd,
        url=report.trace_url,
    )
    await send(notice, linger=not waits)


def notice_id(moment: str) -> str:
    return f"notice-{workflow.info().run_id}-{moment}"


async def send(notice: Notice, *, linger: bool) -> None:
    # Once a workflow has its verdict, a cancellation comes too late to change it.
    with suppress(FailureError, asyncio.CancelledError):
        sending = await workflow.start_child_workflow(
            BorneoutNotice.run,
            notice,
            id=notice.id,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
            static_summary=markdown_line(f"Tell the host: {notice.text}", 120),
        )
        if linger:
            await workflow.wait([sending], timeout=LINGERING_SECONDS)
