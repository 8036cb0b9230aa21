"""The tools. None approves, loosens, forces, touches the working files or shows a held-out log.

All keep to the server's repository. None takes a branch's name, so no push can reach a branch of anyone else's.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.batch import BatchReport
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.report import Report
from borneout.cli.mcp import arguments
from borneout.cli.mcp.arguments import WAIT_SECONDS
from borneout.cli.mcp.results import Answer, batch_standing, finished, unfinished
from borneout.client.handle import Run, Status
from borneout.client.supervisor import Borneout
from borneout.client.tasks import latest_tasks, task_id_of
from borneout.display import one_line
from borneout.redaction import redact

SEAL_SECONDS, POLL_SECONDS = 10, 0.1
LOG_CHARACTERS = 6000
PART_CHARACTERS = 12_000
_LISTED = {
    "run_id",
    "state",
    "verdict",
    "cost_usd",
    "people_needed",
    "needs",
    "branch",
    "pull_request",
    "pull_request_state",
}

Result = TypeVar("Result")


@dataclass(frozen=True)
class Options:
    repository: str
    policy: Policy | None = None
    agent: str | None = None
    model: str | None = None
    pull_requests: bool = False


class Tools:
    """A tool's docstring is what the model reads of it, and the type of `asked` is what the model may say."""

    def __init__(self, borneout: Borneout, options: Options) -> None:
        self._borneout = borneout
        self.options = options
        self._started: set[str] = set()
        self._following: dict[str, asyncio.Task[Report]] = {}
        self._batch_endings: dict[str, asyncio.Task[BatchReport]] = {}
        self._batch_standings: dict[str, BatchReport] = {}
        self._background: set[asyncio.Task[Any]] = set()

    async def start_task(self, asked: arguments.Start) -> Answer:
        """Start an agent on a task, in a private copy of the repository as it is now. Returns the run's id."""
        task = self._task(asked)
        task.pop("run_id", None)
        run = await self._borneout.submit(task, id=asked.run_id, policy=self.options.policy, by_model=True)
        return await self._once_sealed(run)

    async def start_batch(self, asked: arguments.StartBatch) -> Answer:
        """Start several tasks, which are then judged together too."""
        batch = await self._borneout.batch(
            [self._task(work) for work in asked.tasks],
            policy=self.options.policy,
            branches=asked.branches,
            by_model=True,
            at_once=asked.at_once,
        )
        self._batch_standings[batch.id] = BatchReport(batch_id=batch.id)
        self._batch_endings[batch.id] = self._in_background(batch.result(self._note_standing))
        return await self.wait_batch(arguments.WaitForBatch(batch_id=batch.id, seconds=POLL_SECONDS))

    async def wait_batch(self, asked: arguments.WaitForBatch) -> Answer:
        """Wait for a batch's verdicts. Returns within 45 seconds."""
        if (ending := self._batch_endings.get(asked.batch_id)) is None:
            raise Refusal("This server started no such batch. start_batch with the same tasks joins it.")
        await asyncio.wait([ending], timeout=min(asked.seconds, WAIT_SECONDS))
        if ending.done():
            self._note_standing(ending.result())
        return batch_standing(self._batch_standings[asked.batch_id], has_ended=ending.done())

    async def recheck_task(self, asked: arguments.Recheck) -> Answer:
        """Judge a run's result again, with no new turn, as after an error."""
        earlier = await self._under_our_policy(asked)
        self._following.pop(earlier.id, None)
        return await self._once_sealed(await self._borneout.recheck(earlier.id, onto=asked.onto, by_model=True))

    async def make_branch(self, asked: arguments.Commit) -> Answer:
        """Commit accepted work to its task's branch. The working files stay as they are."""
        run = await self._run(asked)
        branch = await self._borneout.make_branch(run.id, message=asked.message)
        return {"branch": branch.name, "commit": branch.commit, "said": branch.in_words()}

    async def open_pull_request(self, asked: arguments.Publish) -> Answer:
        """Push the task's branch, and open its pull request or bring that up to date. Nothing is merged."""
        run = await self._under_our_policy(asked)
        opened = await self._borneout.open_pull_request(run.id, message=asked.message, draft=asked.draft)
        answer: Answer = {"url": opened.url, "branch": opened.branch.name, "commit": opened.branch.commit}
        if asked.follow:
            follower = await self._borneout.follow(run.id)
            self._in_background(follower.result())
            answer["follow_id"] = follower.id
        return answer

    async def continue_task(self, asked: arguments.FollowUp) -> Answer:
        """Answer a run's agent, or ask it for more. A new run takes up its session and files.

        Returns the new run's id.
        """
        earlier = await self._under_our_policy(asked)
        choices: dict[str, Any] = {"agent": self.options.agent, "model": self.options.model}
        run = await self._borneout.continue_run(
            earlier.id,
            asked.message or "",
            onto=asked.onto,
            criteria=asked.criteria,
            by_model=True,
            **{name: value for name, value in choices.items() if value},
        )
        return await self._once_sealed(run)

    async def wait_task(self, asked: arguments.Wait) -> Answer:
        """Wait for a verdict. Returns within 45 seconds; if null, call it again."""
        run = await self._run(asked)
        return await self._within(min(asked.seconds, WAIT_SECONDS), self._follow(run), run)

    async def get_result(self, asked: arguments.OfRun) -> Answer:
        """A run's verdict and what to do next, without waiting."""
        return await self._standing(await self._run(asked))

    async def get_log(self, asked: arguments.Log) -> Answer:
        """The end of a log behind a verdict. Held-out checks have none."""
        logs = await (await self._run(asked)).logs(held_out=False)
        if (name := asked.name or next(iter(logs), "")) not in logs:
            raise Refusal(f"There is no such log, or it is held out. The run has: {', '.join(logs) or 'none'}.")
        text = logs[name][: asked.before]
        start = max(0, len(text) - LOG_CHARACTERS)
        return {"name": name, "logs": list(logs), "starts_at": start, "text": text[start:]}

    async def get_diff(self, asked: arguments.Patch) -> Answer:
        """What a run changed, as a redacted patch, in parts."""
        return _part_of(await (await self._run(asked)).diff(*asked.paths, stat=asked.stat), asked.start)

    async def get_transcript(self, asked: arguments.InParts) -> Answer:
        """The agent's messages and numbered calls, in parts."""
        entries = await (await self._run(asked)).transcript()
        lines = (entry.model_dump_json(exclude_none=True) for entry in entries if entry.role != "result")
        return _part_of("\n".join(lines), asked.start)

    async def list_tasks(self, asked: arguments.Listing) -> Answer:
        """The repository's latest tasks, each in its latest state."""
        rows: list[Answer] = []
        async for task in latest_tasks(self._borneout, self._is_ours):
            facts = {"verdict": None} | task.model_dump(include=_LISTED, exclude_defaults=True)
            rows.append(facts | {"goal": one_line(task.goal, 80)})
            if len(rows) == asked.limit:
                break
        return {"tasks": rows}

    async def cancel_task(self, asked: arguments.OfRun) -> Answer:
        """Stop a run and its subtasks. The work so far is kept."""
        run = await self._run(asked)
        return await self._within(WAIT_SECONDS, self._in_background(run.cancel()), run)

    async def close(self) -> None:
        """The runs are not cancelled: whoever waits for one next takes it up."""
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    def _note_standing(self, batch: BatchReport) -> None:
        self._batch_standings[batch.batch_id] = batch
        self._started.update(task.run_id for task in batch.tasks)

    async def _once_sealed(self, run: Run) -> Answer:
        self._started.add(run.id)
        following = self._follow(run)
        with suppress(TimeoutError):  # stay for the seal, which is what refuses a task
            async with asyncio.timeout(SEAL_SECONDS):
                while not following.done() and (await Status.of(await run.describe())).agent is None:
                    await asyncio.wait([following], timeout=POLL_SECONDS)
        return await self._standing(run)

    async def _run(self, asked: arguments.OfRun) -> Run:
        run = await self._borneout.run(asked.run_id).resolved()
        if not self._is_ours(await Status.of(await run.describe())):
            raise Refusal(f"Run {run.id} is not about this server's repository. list_tasks shows those that are.")
        return run

    async def _under_our_policy(self, asked: arguments.OfRun) -> Run:
        """A run keeps its own policy, which may be looser than this server's."""
        run = await self._run(asked)
        if self.options.policy and self._started.isdisjoint([run.id, await task_id_of(self._borneout, run.id)]):
            raise Refusal(f"Run {run.id} was not started under this server's policy. Start a new task instead.")
        return run

    def _task(self, work: arguments.Work) -> dict[str, Any]:
        options = self.options
        return work.model_dump(mode="json") | {
            "repository": options.repository,
            "agent": options.agent,
            "model": options.model,
        }

    def _is_ours(self, status: Status) -> bool:
        return status.run_id in self._started or status.repository == redact(self.options.repository)

    def _follow(self, run: Run) -> "asyncio.Task[Report]":
        """Awaiting a local run's result is what hosts its worker, and what lets the worker go at the end."""
        if run.id not in self._following or self._following[run.id].done():
            self._following = {name: task for name, task in self._following.items() if not task.done()}
            self._following[run.id] = self._in_background(run.result())
        return self._following[run.id]

    def _in_background(self, work: Coroutine[Any, Any, Result]) -> "asyncio.Task[Result]":
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    async def _within(self, seconds: float, ending: "asyncio.Task[Report]", run: Run) -> Answer:
        await asyncio.wait([ending], timeout=seconds)
        return self._finished(ending.result()) if ending.done() else await self._standing(run)

    async def _standing(self, run: Run) -> Answer:
        if report := await run.report():
            return self._finished(report)
        return unfinished(await run.status())

    def _finished(self, report: Report) -> Answer:
        return finished(report, pull_requests=self.options.pull_requests)


def _part_of(text: str, start: int) -> Answer:
    end = start + PART_CHARACTERS
    return {"text": text[start:end], "continues_at": end if end < len(text) else None}
