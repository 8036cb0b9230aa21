"""What every activity has in common: a heartbeat, a redacted failure, and the run's site on this machine."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any

from opentelemetry import metrics
from pydantic import BaseModel
from temporalio import activity
from temporalio.exceptions import ApplicationError

from borneout.acceptance.records import Ref
from borneout.activities.checks.host import Host
from borneout.activities.checks.site import Site
from borneout.activities.contracts import In, Out, Progress, Step
from borneout.activities.shell.redaction import redact
from borneout.activities.workspace.store import ArtifactLost

BEAT_SECONDS = 0.5
OPEN_SITES = 128

_step_seconds = metrics.get_meter("borneout").create_histogram("borneout.step.duration", unit="s")


class Execution:
    """One try of one step."""

    def __init__(self, host: Host, sites: "Sites", step: str) -> None:
        info = activity.info()
        self.host, self._sites, self.progress = host, sites, Progress(step=step)
        self.run_id, self.id, self.namespace = info.workflow_id or "", info.workflow_run_id or "", info.namespace
        self.secrets = host.secrets
        self.opened: Site | None = None

    async def site(self, sealed: Ref) -> Site:
        self.opened = await self._sites.open(self.host, sealed, self.id)
        return self.opened

    def forget_site(self) -> None:
        self._sites.forget(self.id)

    def doing(self, text: str) -> None:
        """Redacted text for whoever watches the run."""
        self.progress = Progress(step=self.progress.step, doing=text[:200])


class Sites:
    def __init__(self) -> None:
        self._opening: OrderedDict[str, asyncio.Task[Site]] = OrderedDict()

    async def open(self, host: Host, sealed: Ref, execution: str) -> Site:
        task = self._opening.pop(execution, None)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(Site.open(host, sealed, execution))
        self._opening[execution] = task
        while len(self._opening) > OPEN_SITES:
            self._opening.popitem(last=False)
        return await asyncio.shield(task)

    def forget(self, execution: str) -> None:
        self._opening.pop(execution, None)


Work = Callable[[Execution, In], Awaitable[Out]]


def as_activity(step: Step[In, Out], work: Work[In, Out], host: Host, sites: Sites) -> Callable[..., Any]:
    async def run(argument: Any) -> BaseModel:
        execution, began = Execution(host, sites, step.name), time.monotonic()
        beating = asyncio.create_task(_beat(execution))
        try:
            return await work(execution, argument)
        except ApplicationError:
            raise
        except Exception as error:
            raise _redacted(error, execution) from None
        finally:
            beating.cancel()
            _step_seconds.record(time.monotonic() - began, {"step": step.name})

    run.__annotations__ = {"argument": step.takes, "return": step.gives}
    return activity.defn(name=step.name)(run)


async def _beat(execution: Execution) -> None:
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        activity.heartbeat(execution.progress)


def _redacted(error: Exception, execution: Execution) -> ApplicationError:
    """An exception may quote a command, and Temporal would put it in the history."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    activity.logger.debug("A step failed", exc_info=error)
    text = redact(str(error), execution.opened.secrets if execution.opened else execution.secrets)
    return ApplicationError(text[:600], type=type(error).__name__, non_retryable=isinstance(error, ArtifactLost))
