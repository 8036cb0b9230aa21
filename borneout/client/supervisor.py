"""Handing tasks over."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from borneout.acceptance.envelope import Envelope
from borneout.acceptance.parsing import validated
from borneout.acceptance.policy import Policy
from borneout.acceptance.records import NotReady, Ref, Refusal
from borneout.acceptance.request import Given, Request, Submission, is_plain, plain
from borneout.acceptance.task import Task
from borneout.activities.contracts import ENVELOPE_WORKFLOW, RUN_WORKFLOW, EnvelopeCase
from borneout.activities.showing import shown
from borneout.activities.workspace.held_out import pack_folder
from borneout.activities.workspace.store import Store
from borneout.client.connection import configured, store_of, temporal_client
from borneout.client.files import anchored
from borneout.client.foreign import foreign_transcript
from borneout.client.handle import Run, Status
from borneout.client.settings import Settings
from borneout.client.workers import Fleet, Workers, no_worker
from borneout.workflows.page import escaped

PICK_UP_SECONDS = 12
_UNSTARTED = 2
"""Events in the history of a workflow that no worker has taken."""


async def connect(temporal: Client | None = None, *, task_queue: str | None = None) -> "Borneout":
    """To the workers of a Temporal server: `temporal`, or the one that Temporal's own settings name."""
    settings = Settings.load()
    if temporal is None:
        if (options := configured()) is None:
            raise NotReady("No Temporal server is configured. Set TEMPORAL_ADDRESS, or use `borneout.worker.local`.")
        temporal = await temporal_client(options)
    return Borneout(
        temporal, store_of(settings, temporal.namespace), Fleet(temporal, task_queue or settings.task_queue)
    )


class Borneout:
    """Its methods raise `Refusal` for bad input. A task that a worker refuses gets a `refused` report instead."""

    def __init__(self, temporal: Client, store: Store, workers: Workers) -> None:
        self.temporal, self.store, self._workers = temporal, store, workers

    def run(self, run_id: str) -> Run:
        return Run(self.temporal, self.store, self._workers, run_id)

    async def submit(
        self,
        task: Task | Mapping[str, Any] | str,
        *,
        id: str | None = None,
        policy: Policy | None = None,
        by_model: bool = False,
    ) -> Run:
        """Start a run, or join the one that has this id and this task. Paths are relative to the current folder.

        `policy` is the host's with a local server, and only tightens the workers' own with a configured one.
        """
        return await self._submit(task, _checked(id), policy, {"by_model": by_model})

    async def check(
        self,
        task: Task | Mapping[str, Any] | str,
        *,
        transcript: Path | None = None,
        live: bool = False,
        id: str | None = None,
        policy: Policy | None = None,
    ) -> Run:
        """Judge a checkout's changes since `task.revision`, or HEAD. With `live`, the transcript is still growing."""
        run_id, task, ref = _checked(id), _task(task), None
        if transcript:
            calls = await asyncio.to_thread(foreign_transcript, transcript, task.repository or "", live=live)
            ref = await self.store.save(run_id, calls)
        return await self._submit(task, run_id, policy, {"given": Given(transcript=ref)})

    async def recheck(self, run_id: str) -> Run:
        """Judge a run's result again, under the same id and the same sealed policy, with no new primary turn."""
        run = self.run(run_id)
        described, report = await run.describe(), await run.report()
        if report is None or described.status == WorkflowExecutionStatus.RUNNING:
            raise Refusal(f"Run {run_id} has not ended. Wait for it, or answer it, first.")
        if report.verdict == "accepted" or not (report.dossier and report.commit):
            why = "was accepted" if report.verdict == "accepted" else "left no result"
            raise Refusal(f"Run {run_id} {why}, so there is nothing to recheck.")
        request = Request(task=Task(goal=report.goal), recheck=report.dossier)
        digest = await described.memo_value("digest", "")
        return await self._start(RUN_WORKFLOW, request, run_id, digest, report.goal, None, again=True)

    async def put_source(self, run_id: str, content: bytes) -> Ref:
        """Store what an envelope will cite, under the id with which it will be judged."""
        return await self.store.put(_checked(run_id), content)

    async def judge(self, envelope: Envelope | Mapping[str, Any], *, id: str, policy: Policy | None = None) -> Run:
        """Have the host's verifiers and the gate judge an envelope that is not code."""
        case = EnvelopeCase(envelope=envelope, policy=policy if self._workers.remote else None)
        digest = hashlib.sha256(f"{case.model_dump_json()}{policy!r}".encode()).hexdigest()
        return await self._start(ENVELOPE_WORKFLOW, case, _checked(id), digest, "Judge an envelope", policy)

    async def runs(self, limit: int | None = 20) -> AsyncIterator[Status]:
        """The latest first."""
        seen = set[str]()
        async for execution in self.temporal.list_workflows(f"WorkflowType = '{RUN_WORKFLOW}'"):
            if limit is not None and len(seen) >= limit:
                return
            if execution.id not in seen:  # a recheck has its run's id
                seen.add(execution.id)
                yield await Status.of(execution)

    async def _submit(self, task: object, run_id: str, policy: Policy | None, mode: dict[str, Any]) -> Run:
        task, policy = _task(task), policy and anchored(policy, Path.cwd())
        submission = Submission(task=task, policy=policy if self._workers.remote else None)
        packed = {name: await asyncio.to_thread(pack_folder, Path(name)) for name in submission.folders()}
        held_out = {name: await self.store.put(plain(run_id), content) for name, content in packed.items()}
        submission = submission.model_copy(update={"held_out": held_out})
        request = Request(task=shown(task), **mode)
        if request.task != task or submission.policy or held_out:
            request = request.model_copy(update={"submission": await self.store.save(plain(run_id), submission)})
        digest = hashlib.sha256(f"{request.model_dump_json()}{policy!r}".encode()).hexdigest()
        return await self._start(RUN_WORKFLOW, request, run_id, digest, request.task.goal, policy)

    async def _start(
        self,
        workflow: str,
        argument: object,
        run_id: str,
        digest: str,
        goal: str,
        policy: Policy | None,
        again: bool = False,
    ) -> Run:
        run, queue, reuse = self.run(run_id), await self._workers.queue_for(policy), WorkflowIDReusePolicy
        try:
            await self.temporal.start_workflow(
                workflow,
                argument,
                id=run_id,
                task_queue=queue,
                id_reuse_policy=reuse.ALLOW_DUPLICATE if again else reuse.REJECT_DUPLICATE,
                memo={"digest": digest, "goal": goal[:200]},
                static_summary=escaped(goal, 90),
                static_details=escaped(goal, 4000),
                request_eager_start=not self._workers.remote,
            )
        except WorkflowAlreadyStartedError:
            await self._workers.release(queue)
            described = await run.describe()
            terminated = (
                described.status == WorkflowExecutionStatus.TERMINATED and described.history_length <= _UNSTARTED + 1
            )
            if not again and (terminated or await described.memo_value("verdict", None) == "refused"):
                return await self._start(
                    workflow, argument, run_id, digest, goal, policy, again=True
                )  # nothing was paid
            if await described.memo_value("digest", None) != digest:
                raise Refusal(f"The run id {run_id!r} is taken by another task. Use another id, or none.") from None
            return run
        if self._workers.remote:
            await self._picked_up(run, queue)
        return run

    async def _picked_up(self, run: Run, queue: str) -> None:
        """Temporal goes on listing a worker for minutes after it has gone."""
        delay, waited = 0.02, 0.0
        while (await run.describe()).history_length <= _UNSTARTED:
            if waited > PICK_UP_SECONDS:
                await self.temporal.get_workflow_handle(run.id).terminate(reason="No worker took it")
                raise no_worker(self.temporal, queue)
            await asyncio.sleep(delay)
            waited, delay = waited + delay, min(2 * delay, 1)


def _task(task: object) -> Task:
    task = validated(Task, {"goal": task} if isinstance(task, str) else task, "The task")
    return anchored(task.model_copy(update={"repository": task.repository or "."}), Path.cwd())


def _checked(run_id: str | None) -> str:
    if run_id is None:
        return secrets.token_hex(5)
    if not is_plain(run_id) or len(run_id) > 60:
        raise Refusal(
            "A run id is up to 60 letters, digits, dots, dashes and underscores, fit for a git ref. Use another."
        )
    return run_id
