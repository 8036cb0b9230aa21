"""What every activity has in common: a heartbeat, a redacted failure, and the run's context on this machine."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.records.base import Ref
from borneout.acceptance.records.reasons import CannotJudge, Reason
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import plain
from borneout.activities.artifact_owners import hold
from borneout.activities.contracts import CANNOT_JUDGE, Activity, EnvelopeSealing, In, Out, Progress, Sealing, Step
from borneout.activities.models import ModelUnavailable
from borneout.context.kept_runs import keep_verdict
from borneout.context.run import RunContext
from borneout.context.worker import WorkerContext
from borneout.redaction import redact
from borneout.store import ArtifactLost
from borneout.system.leases import collected_since, lease

BEAT_SECONDS = 0.5
OPEN_CONTEXTS = 128


class Execution:
    """One try of one step."""

    def __init__(self, worker: WorkerContext, contexts: "RunContexts", step: str) -> None:
        info = activity.info()
        self.worker, self._contexts, self.progress = worker, contexts, Progress(step=step)
        self.run_id, self.id, self.namespace = info.workflow_id or "", info.workflow_run_id or "", info.namespace
        self.secrets = worker.secrets
        self.opened: RunContext | None = None

    @property
    def superseded(self) -> bool:
        """Temporal has given this try up for lost, and another may be under way."""
        why = activity.cancellation_details()
        return bool(why and (why.not_found or why.timed_out))

    async def context(self, sealed: Ref) -> RunContext:
        self.opened = await self._contexts.open(self.worker, sealed, self.id)
        self.opened.sealed.require_known_rules()
        return self.opened

    def forget_context(self) -> None:
        self._contexts.forget(self.id)

    def doing(self, text: str) -> None:
        """Redacted text for whoever watches the run."""
        self.progress = self.progress.model_copy(update={"doing": text[:200]})

    def sent_back(self, attempt: int, why: Reason) -> None:
        """Tell whoever watches the run why this attempt is needed."""
        text = f"Attempt {attempt - 1} goes back to the agent. {why.code}: {why.message}"
        self.progress = self.progress.model_copy(update={"sent_back": text[:400]})

    def used(self, tokens: int) -> None:
        """Tell whoever watches the run how many tokens the step has used so far."""
        self.progress = self.progress.model_copy(update={"tokens": tokens})


@dataclass
class _OpenRun:
    """What this worker has of one run."""

    since: float = field(default_factory=time.time)
    opening: asyncio.Task[RunContext] | None = None
    sealed: Ref | None = None
    """What `opening` opens. A plan seals the run anew."""
    steps: int = 0
    over: bool = False
    tries: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))


class RunContexts:
    def __init__(self) -> None:
        self._visits: dict[str, _OpenRun] = {}

    @asynccontextmanager
    async def step(self, home: Path, execution: str, step_id: str) -> AsyncIterator[None]:
        """A try waits for an earlier one that is still here, as after a restart of the server, and finds its notes."""
        visit = self._visits[execution] = self._visits.pop(execution, _OpenRun())
        visit.steps += 1
        try:
            with lease(home, visit.since):
                if visit.steps == 1 and collected_since(home, visit.since):
                    visit.since, visit.opening = time.time(), None
                async with visit.tries[step_id]:
                    yield
        finally:
            visit.steps -= 1
            self._close_idle()

    async def open(self, worker: WorkerContext, sealed: Ref, execution: str) -> RunContext:
        visit = self._visits[execution]
        task = visit.opening
        if task is None or visit.sealed != sealed or (task.done() and (task.cancelled() or task.exception())):
            visit.sealed = sealed
            task = visit.opening = asyncio.create_task(RunContext.open(worker, sealed, execution))
        return await asyncio.shield(task)

    def forget(self, execution: str) -> None:
        self._visits[execution].over = True

    def _close_idle(self) -> None:
        for execution, visit in list(self._visits.items()):
            if not visit.steps and (visit.over or len(self._visits) > OPEN_CONTEXTS):
                del self._visits[execution]


Work = Callable[[Execution, In], Awaitable[Out]]


def as_activity(step: Step[In, Out], work: Work[In, Out], worker: WorkerContext, contexts: RunContexts) -> Activity:
    async def run(argument: Any) -> BaseModel:
        execution = Execution(worker, contexts, step.name)
        beating = asyncio.create_task(_beat(execution))
        try:
            async with contexts.step(worker.home, execution.id, activity.info().activity_id):
                result = await work(execution, argument)
            if isinstance(result, Sealing | EnvelopeSealing):
                owner = result.seal.ref.owner if result.seal else plain(execution.run_id)
                await hold(worker.store, owner, activity.client(), execution.run_id)
            if isinstance(result, Report) and result.dossier:
                return await keep_verdict(worker.store, execution.run_id, execution.id, result, result.dossier)
            return result
        except ApplicationError:
            raise
        except Exception as error:
            raise await _redacted(error, execution) from None
        finally:
            beating.cancel()

    run.__annotations__ = {"argument": step.takes, "return": step.gives}
    return activity.defn(name=step.name)(run)


async def _beat(execution: Execution) -> None:
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        activity.heartbeat(execution.progress)


async def _redacted(error: Exception, execution: Execution) -> ApplicationError:
    """An exception may quote a command, and Temporal would put it in the history."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    activity.logger.debug("A step failed", exc_info=error)
    text = redact(str(error), execution.opened.secrets if execution.opened else execution.secrets)
    if isinstance(error, CannotJudge):
        detail = await execution.opened.detail(error.log) if execution.opened and error.log else None
        reason = Reason.of(error.code, text[:1000], detail)
        outage = [error.outage] if isinstance(error, ModelUnavailable) else []
        benign = ApplicationErrorCategory.BENIGN  # the verdict tells of it, so the log need not
        return ApplicationError(reason.message, reason, *outage, type=CANNOT_JUDGE, non_retryable=True, category=benign)
    return ApplicationError(text[:600], type=type(error).__name__, non_retryable=isinstance(error, ArtifactLost))
