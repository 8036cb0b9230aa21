"""The standing worker: it serves the open local runs that no command does, and holds no model key.

It takes workflow tasks, and so timers, queries and approvals, and the keyless steps. An agent's turn or a check waits
for a command. The keeper starts it, with the server's address and an installation as its arguments. It ends with the
keeper, and when a command of another installation has been used, so that the keeper starts that one's instead.
"""

import asyncio
import json
import logging
import os
import sys
import threading
from contextlib import suppress
from itertools import count

from filelock import FileLock
from temporalio.client import Client
from temporalio.service import RPCError

from borneout.acceptance.records.policy import Policy
from borneout.client.connection import check_store, store_of, temporal_client
from borneout.client.settings import Settings
from borneout.context.worker import WorkerContext
from borneout.routing import Routing
from borneout.worker.local import queues
from borneout.worker.local.hosting import NAMESPACE
from borneout.worker.local.installation import Installation
from borneout.worker.local.keyless import workers_with_keyless_queue
from borneout.worker.local.server import folder_of
from borneout.worker.local.takeover import running_on
from borneout.worker.logs import log_as_json
from borneout.worker.programs import bubblewrap
from borneout.worker.wiring import activities_by_queue

POLL_SECONDS = 1
POLLS_TO_A_COUNT = 10
RETRY_SECONDS = 60
BROWSING_SECONDS = 1800
ENDED_RUNS = 30
"""For a while after the UI was last opened, this many ended runs are served too: a run's page is a query."""

log = logging.getLogger("borneout.worker.local.standing")


class StandingWorker:
    def __init__(self, settings: Settings, client: Client) -> None:
        self._settings = settings
        self._client = client
        self._bwrap = bubblewrap(settings)
        self._served: dict[str, asyncio.Task[None]] = {}
        self._browsed: set[str] | None = None

    async def run(self, started_as: Installation) -> None:
        folder = folder_of(self._settings)
        while Installation.last_used(folder) == started_as:
            with suppress(RPCError, OSError):
                await self._take_up_queues()
            await asyncio.sleep(POLL_SECONDS)
        for task in self._served.values():
            task.cancel()
        await asyncio.gather(*self._served.values(), return_exceptions=True)

    async def _take_up_queues(self) -> None:
        folder = folder_of(self._settings)
        self._served = {queue: task for queue, task in self._served.items() if not task.done()}
        if self._browsed is not None:  # their workers have had a poll's time to start
            (folder / queues.UI_SERVED).touch()
        browsing = queues.is_recent(folder / queues.UI_OPENED, BROWSING_SECONDS)
        self._browsed = await self._latest_ended() if browsing else None
        taken = {*self._served, *queues.hosted(self._settings.home)}
        wanted = {run.task_queue async for run in self._client.list_workflows(queues.open_runs_except(taken))}
        for queue in wanted.union(self._browsed or ()) - taken:
            self._served[queue] = asyncio.create_task(self._serve(queue))

    async def _latest_ended(self) -> set[str]:
        query = f"ExecutionStatus != 'Running' AND TaskQueue STARTS_WITH '{queues.PREFIX}'"
        return {
            run.task_queue async for run in self._client.list_workflows(query, limit=ENDED_RUNS, page_size=ENDED_RUNS)
        }

    async def _serve(self, queue: str) -> None:
        """Serve a queue until a command takes it over, or its runs have ended."""
        if self._was_freed(queue):
            return
        try:
            context = await self._context(queue)
            activities = activities_by_queue(context, local=True)["own"]
            no_other_steps = {"no_remote_activities": True, "disable_eager_activity_execution": True}
            lock = queues.file_of(self._settings.home, queue, "standing")
            with FileLock(lock, timeout=POLL_SECONDS):
                if self._was_freed(queue):  # meanwhile
                    lock.unlink(missing_ok=True)
                elif not queues.is_hosted(self._settings.home, queue):
                    async with workers_with_keyless_queue(self._client, queue, activities, **no_other_steps):
                        await self._until_unneeded(queue)
        except Exception:  # one run's damaged files must not stop the others
            log.exception("A queue cannot be served", extra={"queues": [queue]})
            await asyncio.sleep(RETRY_SECONDS)

    def _was_freed(self, queue: str) -> bool:
        """`gc` removes the files of an ended run's queue, which Temporal still lists."""
        return not queues.file_of(self._settings.home, queue, "json").exists()

    async def _until_unneeded(self, queue: str) -> None:
        for poll in count(1):
            await asyncio.sleep(POLL_SECONDS)
            if queues.is_hosted(self._settings.home, queue):
                return
            if poll % POLLS_TO_A_COUNT == 0 and not await self._is_wanted(queue):
                return

    async def _is_wanted(self, queue: str) -> bool:
        if queue in (self._browsed or ()):
            return True
        with suppress(RPCError):
            return (await self._client.count_workflows(running_on(queue))).count > 0
        return True

    async def _context(self, queue: str) -> WorkerContext:
        home = self._settings.home
        policy = Policy.model_validate_json(queues.file_of(home, queue, "json").read_bytes())
        named = queues.file_of(home, queue, "store")
        url = named.read_text() if named.exists() else None
        store = store_of(self._settings.model_copy(update={"store": url}), NAMESPACE)
        await check_store(store)  # else an approved run would end in an error
        return WorkerContext(
            home=home, bwrap=self._bwrap, environ=dict(os.environ), store=store, policy=policy, routing=Routing()
        )


def _end_with_the_keeper() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


async def main(address: str, installation: str) -> None:
    log_as_json()
    threading.Thread(target=_end_with_the_keeper, daemon=True).start()
    client = await temporal_client({"target_host": address})
    await StandingWorker(Settings.load(), client).run(Installation(*json.loads(installation)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
