"""Running without a fleet: a local server, and a worker in this process for each run that needs one.

A lock on the file of a run's queue says who hosts it. When that process dies, whoever waits for the run takes over.
"""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from temporalio.client import Client

from borneout.acceptance.records.base import NotReady
from borneout.acceptance.records.policy import Policy
from borneout.agents.registry import AGENTS, agent_named
from borneout.client.connection import configured, store_of, temporal_client
from borneout.client.settings import Settings
from borneout.client.supervisor import Borneout, connect
from borneout.routing import Routing
from borneout.store import Store
from borneout.system.container import is_inside
from borneout.system.locks import is_locked
from borneout.system.scratch import has_room, require_room, sweep
from borneout.worker.local import server
from borneout.worker.local.queues import PREFIX, file_of
from borneout.worker.local.takeover import give_up_steps

if TYPE_CHECKING:
    from borneout.context.worker import WorkerContext

NAMESPACE = "local"
"""In the store, apart from any configured server's."""
HANDOVER_SECONDS = 20
FULL_SECONDS = 15
"""Steps report a full disk sooner than this, unless it has stopped the server too."""


class WorkerFailed(Exception):
    pass


@asynccontextmanager
async def open_borneout() -> AsyncIterator[Borneout]:
    """The configured server and its workers if there is one, else a local server and workers in this process."""
    if configured():
        yield await connect()
        return
    settings = Settings.load()
    local, client = await _reach_server(settings)
    store = store_of(settings, NAMESPACE)
    workers = LocalWorkers(settings, client, store, local)
    keeping = asyncio.create_task(_keep_server(settings))
    try:
        yield Borneout(client, store, workers)
    finally:
        await workers.close()
        keeping.cancel()


async def _reach_server(settings: Settings) -> tuple[server.LocalServer, Client]:
    local = await asyncio.to_thread(server.start, settings)
    with suppress(NotReady):  # it may have died just now
        return local, await temporal_client({"target_host": local.address})
    local = await asyncio.to_thread(server.start, settings)
    return local, await temporal_client({"target_host": local.address})


async def _keep_server(settings: Settings) -> None:
    """Start a server that has died, also while no run is hosted here. Leave one that was stopped, or cannot start."""
    with suppress(NotReady):
        while True:
            await asyncio.sleep(1)
            if server.has_died(settings):
                await asyncio.to_thread(server.start, settings)


@dataclass(frozen=True)
class _Hosting:
    task: "asyncio.Task[None]"
    done: asyncio.Event


class LocalWorkers:
    remote = False

    def __init__(self, settings: Settings, client: Client, store: Store, local: server.LocalServer) -> None:
        self._settings = settings
        self._client = client
        self._store = store
        self._server = local
        self._hosting: dict[str, _Hosting] = {}
        self._ending: list[asyncio.Task[None]] = []

    async def queue_for(self, policy: Policy | None) -> str:
        queue = await self.idle_queue_for(policy)
        await self.serve(queue, new=True)
        return queue

    async def idle_queue_for(self, policy: Policy | None) -> str:
        queue = f"{PREFIX}{secrets.token_hex(8)}"
        file = file_of(self._settings.home, queue, "json")
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.write_text((policy or Policy()).model_dump_json())
        if self._settings.store:
            file_of(self._settings.home, queue, "store").write_text(self._settings.store)
        return queue

    def policy_of(self, queue: str) -> Policy | None:
        file = file_of(self._settings.home, queue, "json")
        return Policy.model_validate_json(file.read_bytes()) if queue.startswith(PREFIX) and file.exists() else None

    async def serve_as_user(self, queue: str) -> None:
        """The queue's own worker takes those steps too."""

    async def serve(self, queue: str, agent: str | None = None, *, new: bool = False) -> None:
        if queue in self._hosting or (policy := self.policy_of(queue)) is None:
            return  # served here already, or by a `borneout worker`
        from borneout.worker.wiring import worker_context  # only a worker needs Linux

        lock = FileLock(file_of(self._settings.home, queue, "lock"), thread_local=False)
        if _taken(lock) and agent in AGENTS:
            try:
                agent_named(agent, os.environ).ready("any")
            except NotReady:
                lock.release()
                raise
        routing = Routing(heartbeat_seconds=self._settings.heartbeat_seconds, searchable=True)
        context = worker_context(
            self._settings, self._store, policy, routing, self._server.address, self._server.ui_url
        )
        context, done = replace(context, is_callers=True), asyncio.Event()
        self._hosting[queue] = _Hosting(asyncio.create_task(self._host(queue, context, lock, done, new)), done)
        await asyncio.sleep(0)  # so that the worker exists, and the run's first step can be handed straight to it
        with suppress(TimeoutError):  # the standing worker has other variables, and must not take this command's steps
            async with asyncio.timeout(HANDOVER_SECONDS):
                while lock.is_locked and is_locked(file_of(self._settings.home, queue, "standing")):
                    await asyncio.sleep(0.05)

    def raise_if_broken(self, queue: str) -> None:
        if (hosting := self._hosting.get(queue)) and hosting.task.done():
            del self._hosting[queue]
            cause = "" if hosting.task.cancelled() else hosting.task.exception()
            raise WorkerFailed(f"The run's worker has stopped. {cause} Then go on with `borneout wait`.")

    async def release(self, queue: str) -> None:
        if hosting := self._hosting.pop(queue, None):
            hosting.done.set()
            self._ending = [hosting.task, *(task for task in self._ending if not task.done())]

    async def close(self) -> None:
        for queue in list(self._hosting):
            await self.release(queue)
        await asyncio.gather(*self._ending)
        await asyncio.to_thread(sweep, self._settings.home)

    async def _host(self, queue: str, context: "WorkerContext", lock: FileLock, done: asyncio.Event, new: bool) -> None:
        from borneout.worker.local.keyless import workers_with_keyless_queue
        from borneout.worker.wiring import all_activities, worker_for

        try:
            while not (lock.is_locked or _taken(lock)):
                if await self._watch(done):
                    return
            if not new:
                await asyncio.to_thread(sweep, context.home)
                await give_up_steps(self._client, queue)
            # A second queue takes time, and a new run has use for it only if a notice may outlast this worker.
            alone = new and not (context.policy.notify or is_inside(context.environ))
            serving = partial(worker_for, workflows=True) if alone else workers_with_keyless_queue
            async with serving(
                self._client, queue, all_activities(context, local=True), max_concurrent_activities=1000
            ):
                full_for = 0
                while not await self._watch(done):
                    full_for = 0 if has_room(context.home) else full_for + 1
                    if full_for > FULL_SECONDS:
                        require_room(context.home)
        finally:
            lock.release()

    async def _watch(self, done: asyncio.Event) -> bool:
        """Wait a second for the end, and bring the server back however it has ended, since a run needs it."""
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), 1)
        if not done.is_set():
            await asyncio.to_thread(server.revive, self._settings)
        return done.is_set()


def _taken(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(timeout=0.02, poll_interval=0.01)  # whoever asks if it is held holds it for an instant
    return lock.is_locked
