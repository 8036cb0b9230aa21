"""The Python API's `Borneout`. What loads the code for git is imported by the methods that need it."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from borneout.acceptance.records.base import NotReady, PolicyWeakened, Ref, Refusal
from borneout.acceptance.records.batch import MAX_BATCH_TASKS, BatchLimits
from borneout.acceptance.records.envelope import Envelope
from borneout.acceptance.records.policy import Budget, Kind, Policy
from borneout.acceptance.records.request import ExistingWork, Request, Submission, is_plain
from borneout.acceptance.records.task import GO_ON, NO_GOAL, Task
from borneout.acceptance.rules.allowed import is_url
from borneout.acceptance.rules.parsing import validated
from borneout.activities.contracts import ENVELOPE_WORKFLOW, RUN_WORKFLOW, EnvelopeCase, EnvelopeSealing
from borneout.client.connection import configured, store_of, temporal_client
from borneout.client.files import anchored
from borneout.client.handle import Run, Status, execution_that_stands
from borneout.client.kept import found_verdict
from borneout.client.settings import Settings
from borneout.client.tasks import TASK, TaskStatus, latest_tasks, task_of
from borneout.client.workers import Fleet, Workers, no_worker
from borneout.context.redacted import task_for_history, without_checkout_secrets
from borneout.context.task_notes import TaskBranch, TaskNotes
from borneout.display import markdown_line
from borneout.redaction import redact
from borneout.sandbox.held_out_files import pack_folder
from borneout.store import Store

if TYPE_CHECKING:
    from borneout.client.batches import Batch
    from borneout.client.branches import Branch
    from borneout.client.followers import Follower
    from borneout.client.pull_requests import Opened

GivenTask = Task | Mapping[str, Any] | str

PICK_UP_SECONDS = 12
MAX_ENVELOPE_BYTES = 500_000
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


@dataclass(frozen=True)
class _Start:
    """A workflow to be started."""

    run_id: str
    argument: Request | EnvelopeCase
    digest: str
    """Of all that makes it the same request."""
    policy: Policy | None = None
    within: timedelta | None = None
    earlier_execution: str | None = None
    """For a recheck, the execution whose verdict stands if this one is refused."""
    task_id: str | None = None
    """For a continuation."""


class Borneout:
    """Its methods raise `Refusal` for bad input. A task that a worker refuses gets a `refused` report instead.

    A `checkout` is the run's own, unless another is named.
    """

    def __init__(self, temporal: Client, store: Store, workers: Workers) -> None:
        self.temporal, self.store, self.workers = temporal, store, workers

    def run(self, run_id: str) -> Run:
        return Run(self.temporal, self.store, self.workers, run_id)

    async def submit(
        self, task: GivenTask, *, id: str | None = None, policy: Policy | None = None, by_model: bool = False
    ) -> Run:
        """Start a run, or join the one that has this id and this task. Paths are relative to the current folder.

        `policy` is the host's with a local server, and only tightens the workers' own with a configured one.
        """
        run_id, task = _checked(id), _task_from(task)
        if by_model and Submission(task=task).folders():  # they would be read from this machine, at a model's word
            raise PolicyWeakened("A task that a model wrote cannot name held-out `files`. Remove them.")
        request = await self.request_for(run_id, task, policy := _anchored(policy), by_model=by_model)
        return await self._start(_Start(run_id, request, _digest(request, policy), policy))

    async def check(
        self,
        task: GivenTask,
        *,
        transcript: Path | None = None,
        live: bool = False,
        id: str | None = None,
        policy: Policy | None = None,
        within: timedelta | None = None,
    ) -> Run:
        """Judge a checkout's changes since `task.revision`, or HEAD. With `live`, the transcript is still growing.

        A task with no goal takes its kind from the diff. After `within`, the server ends the run, even with no worker.
        """
        # Only a client that shares the worker's machine needs these, and they do not load on every system.
        from borneout.client.checkouts import state_of
        from borneout.client.foreign import foreign_transcript

        run_id, ref = _checked(id), None
        task = _task_from({"goal": NO_GOAL, **task} if isinstance(task, Mapping) else task)
        if transcript:
            calls = await asyncio.to_thread(foreign_transcript, transcript, task.repository or "", live=live)
            ref = await self.store.save(run_id, calls)
        request = await self.request_for(
            run_id, task, policy := _anchored(policy), existing_work=ExistingWork(transcript=ref)
        )
        # Else an id that is used again would get the verdict on the files as they were.
        state = await asyncio.to_thread(state_of, task.repository or "", task.revision) if id else None
        return await self._start(_Start(run_id, request, _digest(request, policy, state), policy, within))

    async def recheck(
        self,
        run_id: str,
        *,
        kind: Kind | None = None,
        onto: str | None = None,
        policy: Policy | None = None,
        by_model: bool = False,
    ) -> Run:
        """Judge a run's result again, under the same id, with no new primary turn.

        `kind` corrects the kind of every criterion. With `onto`, the result is first merged into that branch.
        A `borneout.toml` that the user has changed counts, unless `by_model`. Locally, `policy` replaces the host's.
        """
        run = self.run(run_id)
        described, report = await run.describe(), await run.report()
        if report is None or described.status == WorkflowExecutionStatus.RUNNING:
            raise Refusal(f"Run {run.id} has not ended. Wait for it, or answer it, first.")
        if (report.verdict == "accepted" and not onto) or not report.dossier:
            why = "was accepted" if report.verdict == "accepted" else "left no result"
            raise Refusal(f"Run {run.id} {why}, so there is nothing to recheck.")
        argument: Request | EnvelopeCase
        if described.workflow_type == RUN_WORKFLOW:
            task = validated(Task, {"goal": report.goal, **({"kind": kind} if kind else {})}, "The recheck")
            argument = Request(task=task, recheck=report.dossier, by_model=by_model, **({"onto": onto} if onto else {}))
        elif kind or onto:
            raise Refusal(f"Run {run.id} judged an envelope, which has no kind and no branch. Leave those out.")
        else:
            argument = EnvelopeCase(envelope=None, recheck=await self._sealed_envelope(run.id, described.run_id))
        digest = await described.memo_value("digest", "")
        policy = self._hosts_policy(described.task_queue, policy)
        start = _Start(run.id, argument, digest, policy, earlier_execution=described.run_id)
        return await self._start(start, again=True)

    async def continue_run(
        self,
        run_id: str,
        message: str = "",
        *,
        onto: str | None = None,
        criteria: Sequence[str] = (),
        id: str | None = None,
        by_model: bool = False,
        material: str = "",
        budget: Budget | None = None,
        policy: Policy | None = None,
        **choices: str,
    ) -> Run:
        """Answer a run's agent, or ask it for more, in a new run that takes up its session and its files.

        Its policy is as in `recheck`. It is judged against the first base or else the branch `onto`, with which
        the files are merged first. They also gain what others have added to the task's branch.
        `material`, such as a log, is shown to the agent and is no part of the goal. `budget` lowers the policy's.
        `choices` may be `agent`, `model` and `effort`.
        """
        earlier = self.run(run_id)
        report = await earlier.report()
        if report is None:
            raise Refusal(f"Run {earlier.id} is still under way. Wait for its verdict first.")
        if not (report.dossier and report.commit):
            raise Refusal(f"Run {earlier.id} left no files to go on from. Start a new run.")
        said = {"goal": message or GO_ON, "criteria": criteria, "repository": report.repository, **choices}
        task = validated(Task, said, "The message")
        owner, notes = report.dossier.owner, TaskNotes.of(self.store, report)
        shown = await self.store.put(owner, redact(material).encode(errors="replace")) if material else None
        further = {key: value for key, value in {"onto": onto, "material": shown, "budget": budget}.items() if value}
        request = await self.request_for(owner, task, None, continues=report.dossier, by_model=by_model, **further)
        digest = _digest(request)  # without the branch, which may have moved when the same request comes again
        if await notes.get(TaskBranch):
            from borneout.client.branch_tips import branch_tip_for  # it loads the code for git

            request = request.model_copy(update={"branch_tip": await branch_tip_for(self.store, report)})
        policy = self._hosts_policy((await earlier.describe()).task_queue, policy)
        return await self._start(_Start(_checked(id), request, digest, policy, task_id=notes.task_id))

    async def batch(
        self,
        tasks: Sequence[GivenTask] | Path,
        *,
        id: str | None = None,
        policy: Policy | None = None,
        branches: bool = False,
        by_model: bool = False,
        **limits: object,
    ) -> "Batch":
        """Start a batch of a list's or a file's tasks, or join it. `limits` may be `at_once` and `budget`."""
        from borneout.client.batch_file import BatchFile, ListedTask, load_batch
        from borneout.client.batch_runs import digest_of
        from borneout.client.batches import submit_batch, with_limits

        if isinstance(tasks, Path):
            file = load_batch(tasks, repository=str(Path.cwd()))
        else:
            if isinstance(tasks, str) or not 0 < len(tasks) <= MAX_BATCH_TASKS:
                raise Refusal(
                    f"A batch is a list of 1 to {MAX_BATCH_TASKS} tasks, or a file's Path. Give one of those."
                )
            listed = [ListedTask(number, _task_from(task, f"Task {number}")) for number, task in enumerate(tasks, 1)]
            texts = [one.task.model_dump_json() for one in listed]
            if len(set(texts)) < len(texts):
                raise Refusal("A task is in the list twice. Remove one.")
            file = BatchFile(Path(f"list-{digest_of(texts)}"), BatchLimits(), listed)
        file = with_limits(file, validated(BatchLimits, limits, "The limits"))
        return await submit_batch(self, file, id=id, policy=policy, branches=branches, by_model=by_model)

    async def submit_issue(
        self, number: int, *, id: str | None = None, policy: Policy | None = None, **keys: object
    ) -> Run:
        """Start a run whose goal is a GitHub issue's text. `keys` are the task's others."""
        from borneout.client.tickets import start_issue

        task = _task_from({**keys, "goal": f"Issue {number}"})
        return await start_issue(self, number, task, id=id, policy=policy)

    async def make_branch(
        self, run_id: str, name: str | None = None, *, checkout: Path | None = None, **how: Any
    ) -> "Branch":
        """Put a run's work on its task's branch. `how` may be `message` and `force`."""
        from borneout.client.branches import make_branch

        return await make_branch(self, run_id, await self._checkout(run_id, checkout), name, **how)

    async def open_pull_request(
        self, run_id: str, name: str | None = None, *, checkout: Path | None = None, **how: Any
    ) -> "Opened":
        """Also push the branch, and open or update its pull request. `how` may further be `into` and `draft`."""
        from borneout.client.pull_requests import open_pull_request

        return await open_pull_request(self, run_id, await self._checkout(run_id, checkout), name, **how)

    async def follow(self, started: "str | Batch", *, checkout: Path | None = None, **options: object) -> "Follower":
        """Have a run's task, or a batch's tasks, carried until merged. `options` may be `rounds` and `into`."""
        from borneout.client.followers import checkout_to_follow, follow_batch, follow_task, options_for

        if not isinstance(started, str):
            return await follow_batch(self, started, options_for(**options))
        root = await checkout_to_follow(self, await self._checkout(started, checkout))
        return await follow_task(self, started, root, options_for(**options))

    async def schedule(self, label: str, every: timedelta, *, checkout: Path = Path(), **how: Any) -> "Follower":
        """Take the new issues with a label so often, and follow them. `how` may be `policy`, `agent` and `model`."""
        from borneout.client.followers import options_for, schedule_label

        return await schedule_label(self, checkout.absolute(), label, every, **{"follow": options_for(), **how})

    async def put_source(self, run_id: str, content: bytes) -> Ref:
        """Store what an envelope will cite, under the id with which it will be judged."""
        return await self.store.put(_checked(run_id), content)

    async def judge(self, envelope: Envelope | Mapping[str, Any], *, id: str, policy: Policy | None = None) -> Run:
        """Have the host's verifiers and the gate judge an envelope that is not code."""
        policy = _anchored(policy)
        case = EnvelopeCase(envelope=envelope, policy=policy if self.workers.remote else None)
        if len(case.model_dump_json()) > MAX_ENVELOPE_BYTES:
            raise Refusal(f"The envelope is over {MAX_ENVELOPE_BYTES // 1000} kB. Store its bulk with `put_source`.")
        return await self._start(_Start(_checked(id), case, _digest(case, policy), policy))

    async def runs(self, limit: int | None = 20) -> AsyncIterator[Status]:
        """The latest first."""
        seen = set[str]()
        async for execution in self.temporal.list_workflows(f"WorkflowType = '{RUN_WORKFLOW}'"):
            if limit is not None and len(seen) >= limit:
                return
            if execution.id not in seen and not await execution_that_stands(execution, self.store):
                seen.add(execution.id)
                yield await Status.of(execution)

    async def task(self, run_id: str) -> TaskStatus:
        """Return the latest state of the task that a run belongs to."""
        return await task_of(self, run_id)

    def tasks(self) -> AsyncIterator[TaskStatus]:
        """The one that was last at work comes first."""
        return latest_tasks(self)

    async def _sealed_envelope(self, run_id: str, execution: str) -> Ref:
        """The first step's result names it, in every format."""
        history = await self.temporal.get_workflow_handle(run_id, run_id=execution).fetch_history()
        results = (event.activity_task_completed_event_attributes.result.payloads for event in history.events)
        sealing: EnvelopeSealing = (
            await self.temporal.data_converter.decode(next(filter(None, results)), [EnvelopeSealing])
        )[0]
        assert sealing.seal
        return sealing.seal.ref

    async def request_for(self, run_id: str, task: Task, policy: Policy | None, **mode: Any) -> Request:
        """What the history may not hold goes by way of the store."""
        task = await asyncio.to_thread(without_checkout_secrets, task)
        submission = Submission(task=task, policy=policy if self.workers.remote else None)
        packed = {name: await asyncio.to_thread(pack_folder, Path(name)) for name in submission.folders()}
        held_out = {name: await self.store.put(run_id, content) for name, content in packed.items()}
        request = Request(task=task_for_history(task), **mode)
        if request.task == task and not (submission.policy or held_out):
            return request
        stored = await self.store.save(run_id, submission.model_copy(update={"held_out": held_out}))
        return request.model_copy(update={"submission": stored})

    async def _checkout(self, run_id: str, named: Path | None) -> Path:
        if named:
            return Path(named).absolute()
        run = self.run(run_id)
        report = await run.report()
        repository = report.repository if report else (await run.status()).repository
        if not repository or is_url(repository):
            raise Refusal(f"Run {run_id} did not work on a checkout. Name a clone of its repository.")
        return Path(repository)

    def _hosts_policy(self, queue: str, mended: Policy | None) -> Policy | None:
        """Return the host's policy for a run that goes on from one on `queue`. `--command` is no part of its file."""
        earlier = self.workers.policy_of(queue)
        if mended is None:
            return earlier
        if self.workers.remote:
            raise Refusal("The host's policy is its workers'. Mend it there, and leave --policy out.")
        kept = {"agent_command": earlier.agent_command} if earlier and earlier.agent_command else {}
        return anchored(mended if mended.agent_command else mended.model_copy(update=kept), Path.cwd())

    async def _start(self, start: _Start, *, again: bool = False) -> Run:
        if not again and (kept := await found_verdict(self.store, start.run_id)) and kept.has_work:
            return await self._join(start, may_replace=False)  # Temporal would let a forgotten run's id be taken
        run, queue, reuse = self.run(start.run_id), await self.workers.queue_for(start.policy), WorkflowIDReusePolicy
        task = start.argument.task if isinstance(start.argument, Request) else None
        goal = task.goal if task else "Judge an envelope"
        earlier = {"earlier_execution": start.earlier_execution} if start.earlier_execution else {}
        earlier |= {TASK: start.task_id} if start.task_id else {}
        try:
            started = await self.temporal.start_workflow(
                RUN_WORKFLOW if task else ENVELOPE_WORKFLOW,
                start.argument,
                id=start.run_id,
                task_queue=queue,
                id_reuse_policy=reuse.ALLOW_DUPLICATE if again else reuse.REJECT_DUPLICATE,
                execution_timeout=start.within,
                memo=earlier
                | {"digest": start.digest, "goal": goal[:200], "repository": task.repository if task else None},
                static_summary=markdown_line(goal, 90),
                static_details=markdown_line(goal, 4000),
                request_eager_start=not self.workers.remote,
            )
        except WorkflowAlreadyStartedError:
            await self.workers.release(queue)
            return await self._join(start, may_replace=not again)
        if start.earlier_execution:  # its caller is told of a refusal, which the run's other handles pass over
            run = Run(self.temporal, self.store, self.workers, start.run_id, started.result_run_id)
        if self.workers.remote:
            await self._picked_up(run, queue)
        return run

    async def _join(self, start: _Start, *, may_replace: bool) -> Run:
        """A run that was refused, or that no worker took, has paid for nothing and gives up its id."""
        run = self.run(start.run_id)
        described = await run.describe()
        untaken = described.status == WorkflowExecutionStatus.TERMINATED and described.history_length <= _UNSTARTED + 1
        if may_replace and (untaken or await described.memo_value("verdict", None) == "refused"):
            return await self._start(start, again=True)
        if await described.memo_value("digest", None) != start.digest:
            raise Refusal(f"The run id {run.id!r} is taken by another task. Use another id, or none.")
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


def _task_from(given: object, source: str = "The task") -> Task:
    """Paths are relative to the current folder, which is also the repository if the task names none."""
    task = validated(Task, {"goal": given} if isinstance(given, str) else given, source)
    return anchored(task.model_copy(update={"repository": task.repository or "."}), Path.cwd())


def _anchored(policy: Policy | None) -> Policy | None:
    return policy and anchored(policy, Path.cwd())


def _digest(argument: Request | EnvelopeCase, *more: object) -> str:
    """A policy counts by the keys that it states, so that a later release's new keys change nothing."""
    stated = tuple(part.model_dump_json() if isinstance(part, Policy) else part for part in more)
    return hashlib.sha256(f"{argument.model_dump_json()}{stated!r}".encode()).hexdigest()


def _checked(run_id: str | None) -> str:
    if run_id is None:
        return secrets.token_hex(5)
    if not is_plain(run_id) or len(run_id) > 60:
        raise Refusal(
            "A run id is up to 60 letters, digits, dots, dashes and underscores, fit for a git ref. Use another."
        )
    return run_id
