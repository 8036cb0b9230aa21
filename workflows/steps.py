"""Each step's timeouts and retries.

A step enforces its own time limit, so a timeout of the server's always means a lost worker and never a slow check.
Retries are for lost workers and faults of ours. A step notes what it has finished, so a retry pays for no turn twice
and cannot turn a failure into a pass.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, TimeoutError, is_cancelled_exception

from borneout.acceptance.records.outcomes import Errored
from borneout.acceptance.records.reasons import Reason
from borneout.acceptance.records.verifiers import Verified, VerifierResult
from borneout.activities.contracts import CANNOT_JUDGE, MARK, VERIFIER_FAILURES, In, Nothing, Out, Outage, Step
from borneout.display import markdown_line
from borneout.routing import Routing
from borneout.workflows import page

TRIES = 5
FIRST_PAUSE, LONGEST_PAUSE = 2.0, 120.0
WAITING = "waiting_for"
"""In a run's memo, what it waits for during an outage."""
MARGIN = timedelta(hours=1)
"""Beyond a step's own limit, for git and the store."""
QUEUED = timedelta(days=30)
"""A local run has no worker until someone waits for it again."""


class StepFailed(Exception):
    """A step gave no answer on any try."""

    def __init__(self, what: str, cause: BaseException | None) -> None:
        lost = isinstance(cause, TimeoutError) or getattr(cause, "type", None) == "WorkerShutdown"
        self.cause, self.why = cause, "its worker was lost on every try" if lost else str(cause)
        super().__init__(f"{what} could not be carried out: {self.why}")

    @property
    def obstacle(self) -> Reason | None:
        """Return the reason that the step itself gave for being unable to judge, if it gave one."""
        return Reason.model_validate(self._details[0]) if self._details else None

    @property
    def outage(self) -> Outage | None:
        return Outage.model_validate(self._details[1]) if len(self._details) > 1 else None

    @property
    def reason(self) -> Reason:
        return self.obstacle or Reason.of("controller_error", str(self))

    @property
    def _details(self) -> Sequence[Any]:
        cause = self.cause
        return cause.details if isinstance(cause, ApplicationError) and cause.type == CANNOT_JUDGE else ()


class Steps:
    def __init__(self, routing: Routing, *, delegated: bool = False) -> None:
        agents = routing.delegated if delegated else routing.agents
        self._queues = {"own": None, "agents": agents, "checks": routing.checks}
        self._heartbeat = timedelta(seconds=routing.heartbeat_seconds)

    async def do(self, step: Step[In, Out], argument: In, summary: str, seconds: float = 0, tries: int = TRIES) -> Out:
        """`seconds` is the longest that the step allows itself."""
        cancelling, task = workflow.ActivityCancellationType, asyncio.current_task()
        cancellations = task.cancelling() if task else 0
        try:
            result: Out = await workflow.execute_activity(
                step.name,
                argument,
                result_type=step.gives,
                summary=_short(summary),
                task_queue=self._queues[step.queue],
                schedule_to_start_timeout=QUEUED,
                start_to_close_timeout=timedelta(seconds=seconds) + MARGIN,
                heartbeat_timeout=self._heartbeat,
                retry_policy=RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_attempts=tries),
                cancellation_type=cancelling.WAIT_CANCELLATION_COMPLETED if tries > 1 else cancelling.TRY_CANCEL,
            )
        except ActivityError as error:
            if is_cancelled_exception(error) or (task and task.cancelling() > cancellations):
                raise asyncio.CancelledError from None
            raise StepFailed(summary, error.cause) from None
        if task and task.cancelling() > cancellations:
            raise asyncio.CancelledError  # the step ended before it heard of the cancellation
        return result

    async def through_outages(
        self, step: Step[In, Out], argument: In, summary: str, patience: float, seconds: float = 0
    ) -> Out:
        """Take a step that needs a model. While its server is down, wait on a timer, for `patience` seconds in all."""
        waited, pause, progress = 0.0, FIRST_PAUSE, 0
        while True:
            try:
                return await self.do(step, argument, summary, seconds)
            except StepFailed as failed:
                if (outage := failed.outage) is None:
                    raise
                if outage.progress > progress:
                    waited, pause, progress = 0.0, FIRST_PAUSE, outage.progress
                if waited >= patience or (outage.retry_after or 0) > patience - waited:
                    raise
                wait = min(max(pause, outage.retry_after or 0), patience - waited)
                waiting = f"Waiting {wait:.0f} s. {failed.reason.message}"
            page.show_status(markdown_line(waiting, 400))
            workflow.upsert_memo({WAITING: waiting[:400]})
            try:
                await workflow.sleep(wait, summary=_short(waiting))
            finally:
                workflow.upsert_memo({WAITING: None})
            page.show_status(markdown_line(summary))
            waited, pause = waited + wait, min(2 * pause, LONGEST_PAUSE)

    def ahead(self, step: Step[In, Nothing], argument: In, summary: str, seconds: float) -> "asyncio.Task[None]":
        """Start work that only saves time. Nothing waits for it, and its failure is no fault."""

        async def quietly() -> None:
            with suppress(StepFailed):
                await self.do(step, argument, summary, seconds, tries=1)

        return asyncio.create_task(quietly())

    async def verify(self, step: Step[In, Verified], argument: In, name: str, seconds: float) -> Verified:
        try:
            return await self.do(step, argument, f"Verifier {name}", seconds)
        except StepFailed as lost:
            kinds = [kind for kind, _ in VERIFIER_FAILURES.values()]
            if isinstance(cause := lost.cause, ApplicationError) and cause.type in kinds:
                verified = Verified.model_validate(cause.details[0])
            else:
                verified = Verified(result=VerifierResult(outcome=Errored(cause=lost.why)))
        with suppress(StepFailed):
            await self.do(
                MARK, Nothing(), f"Verifier {name} {VERIFIER_FAILURES[verified.result.outcome.kind][1].upper()}"
            )
        return verified


def _short(summary: str) -> str:
    return " ".join(summary.split()).encode()[:180].decode(errors="ignore")
