import asyncio
import os
import secrets
import shutil
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from unittest import mock

import pytest
import tomlkit
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest

from borneout.acceptance.records.base import NotReady, Refusal
from borneout.acceptance.records.report import Report
from borneout.agents.scripted.server import scripted_model
from borneout.agents.scripted.steps import is_fresh
from borneout.client import connect
from borneout.client.connection import temporal_client
from tests.support.fleet import PATIENCE, Temporal, Worker, eventually, home_of, machine, processes_with, seaweedfs
from tests.support.gate import task_for
from tests.support.shop import FIX, TEST, script


class Latch:
    """A shell command that waits until the test lets it go. Sandboxes see its folder because that is on PATH."""

    def __init__(self, folder):
        self.folder, self._file = folder, folder / "open"
        self.command = f"until [ -e {self._file} ]; do sleep 0.05; done"
        folder.mkdir()

    def waiting(self):
        return {process.pid for process in processes_with(str(self._file))}

    def reached(self):
        return eventually(self.waiting, "a command to reach the latch")

    def open(self):
        self._file.touch()

    def close(self):
        self._file.unlink()


class Rig:
    """One test's model, task queue, store and processes, on the session's server."""

    def __init__(self, folder, local, temporal, held):
        self.folder, self.temporal, self._local, self._held = folder, temporal, local, held
        self.model, self.latch = held.enter_context(scripted_model(script(FIX, TEST))), Latch(folder / "latch")
        self.run_id, self.store = f"run-{secrets.token_hex(4)}", folder / "store"
        self._own = self.model.environ | {"PATH": f"{local.environ['PATH']}{os.pathsep}{self.latch.folder}"}
        self.shared = {
            "TEMPORAL_ADDRESS": temporal.address,
            "BORNEOUT_TASK_QUEUE": f"queue-{secrets.token_hex(4)}",
            "BORNEOUT_STORE": self.store.as_uri(),
        }

    @property
    def local(self):
        """With a heartbeat so slow that a test which waited for it would time out."""
        return type(self._local)(self._local.environ | self._own | {"BORNEOUT_HEARTBEAT_SECONDS": "3000"})

    @property
    def client(self):
        return machine(self.folder / "client", self.shared)

    def worker(self, name="worker", *, policy=None, under=(), **env):
        args = ("--policy", self.toml(f"{name}-policy", policy)) if policy else ()
        gate = machine(self.folder / name, self.shared | self._own | env)
        return self._held.enter_context(closing(Worker(gate, *args, under=under)))

    def toml(self, name, content):
        (self.folder / f"{name}.toml").write_text(tomlkit.dumps(content))
        return self.folder / f"{name}.toml"

    def task(self, repo, *, latched=False, **keys):
        """With `latched`, a verifier waits at the latch. The kind is stated, so that no plan is asked for."""
        policy = {"policy": {"verifiers": [{"name": "latched", "run": self.latch.command}]}} if latched else {}
        return task_for(repo, **{"kind": "change", **policy, **keys})

    def start(self, *args):
        process = self.local.start(*args, "--json")
        self._held.callback(process.communicate)
        self._held.callback(process.kill)
        return process

    def run_locally(self, repo, **keys):
        return self.start("run", "--task", self.toml("task", self.task(repo, **keys)), "--id", self.run_id)

    @asynccontextmanager
    async def api(self):
        with mock.patch.dict("os.environ", self.client.environ, clear=True):
            yield await connect()

    async def forget(self, borneout, run_id):
        """As the end of its retention would."""
        execution = WorkflowExecution(workflow_id=run_id)
        request = DeleteWorkflowExecutionRequest(namespace="default", workflow_execution=execution)
        await borneout.temporal.workflow_service.delete_workflow_execution(request)
        with suppress(Refusal):
            while await borneout.run(run_id).describe():
                await asyncio.sleep(0.1)

    async def handle(self):
        """A bare Temporal client, as the UI is: it brings no worker."""
        client = await temporal_client({"target_host": self.temporal.address})
        return client.get_workflow_handle(self.run_id, result_type=Report)

    async def until_only_the_verifier_is_at_work(self):
        handle = await self.handle()
        async with asyncio.timeout(PATIENCE):
            while True:
                run = (await handle.describe()).raw_description
                steps = [step.activity_type.name for step in run.pending_activities]
                if steps == ["verifier"] and not run.HasField("pending_workflow_task"):
                    return
                await asyncio.sleep(0.1)

    def requests(self, *, tools):
        """Those of the primary turns, or else those that offer no tools."""
        asked = self.model.requests_of_turns if tools else [one for one in self.model.requests if not one["tools"]]
        return [one for one in asked if "count_tokens" not in one["path"]]

    def evidence_requests(self):
        """Unlike the plan, the veto and the review, an evidence turn goes on with the agent's session."""
        return [one for one in self.requests(tools=False) if not is_fresh(one["body"])]

    def notes(self, pattern):
        stores = (self.store, home_of(self._local) / "artifacts")
        return [note for store in stores for note in store.glob(f"*/{self.run_id}/notes/*/{pattern}")]


@pytest.fixture(scope="session")
def local(bwrap, tmp_path_factory):
    return machine(tmp_path_factory.mktemp("local"))


@pytest.fixture(scope="session")
def temporal(local):
    try:
        server = Temporal(home_of(local))
    except NotReady as lack:
        pytest.skip(str(lack))
    with closing(server):
        yield server


@pytest.fixture
def rig(tmp_path, local, temporal):
    temporal.start()
    with ExitStack() as held:
        yield Rig(tmp_path, local, temporal, held)


@pytest.fixture(scope="session")
def weed():
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (`weed`) is not on PATH.")


@pytest.fixture
def bucket(weed, tmp_path):
    with seaweedfs(tmp_path / "s3") as variables:
        yield variables
