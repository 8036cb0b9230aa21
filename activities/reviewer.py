"""One session of the reviewer, on one part of the diff. Nothing that it writes enters the result."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from borneout.acceptance.records.agent_policy import ProjectSetup
from borneout.acceptance.records.base import Record
from borneout.acceptance.records.ledger import CallResult
from borneout.acceptance.records.policy import Budget
from borneout.acceptance.records.usage import Tokens, Usage, total_of
from borneout.acceptance.rules.budgets import overrun
from borneout.acceptance.rules.reviews import MAX_OBJECTIONS, Raised, allowance, objections_in
from borneout.activities.checkpoints import OverBudget
from borneout.activities.models import ModelUnavailable, agent_of, ask, priced, prompting
from borneout.agents.protocol import Prompting, Reply
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.review_programs import Program, program_in
from borneout.prompts.reviewer import ANSWER_NOW, ReviewRequest, review_prompt
from borneout.sandbox.agent_workspace import AgentWorkspace, agent_workspace

TRIES = 2


class Answer(Record):
    """What the reviewer said, raw. It is kept in the store, so that it is paid for once."""

    objections: tuple[Raised, ...] = ()
    programs: dict[str, Program] = {}
    """By the command that an objection gives. One that cannot start has none."""
    with_tools: bool = False
    calls: int = 0
    ran_out: str | None = None
    over_budget: bool = False
    failure: str | None = None
    tokens: Tokens | None = None


@dataclass(frozen=True)
class Sitting:
    """What one session needs."""

    tested: ResultUnderTest
    request: ReviewRequest
    tree: str
    """The result, with the files of the reviewer's earlier programs."""
    name: str
    """The name under which the store keeps its answer."""
    spent: Tokens
    """What counts against the run's budget so far."""


async def answer_of(sitting: Sitting) -> Answer:
    context, name = sitting.tested.context, sitting.name
    if answered := await context.noted(name, Answer):
        return answered
    session = _Session(sitting, await context.noted(f"spent-on-{name}", Tokens))
    try:
        answered = await (session.with_tools() if context.policy.challenge else session.by_reading())
    except ModelUnavailable:
        await context.note(f"spent-on-{name}", session.tokens)
        raise
    await context.note(name, answered)
    return answered


class _Session:
    """It is also the agent's `TurnWatcher`, and stops the reviewer only where its session can be resumed."""

    def __init__(self, sitting: Sitting, before_an_outage: Tokens | None) -> None:
        self._sitting, self._context = sitting, sitting.tested.context
        assert self._context.sealed.reviewer
        self._reviewer = self._context.sealed.reviewer
        self._allowance = allowance(self._context.policy, sitting.spent, sitting.request.parts)
        self._paid = [before_an_outage] if before_an_outage else []
        self._under_way = Tokens()
        self._calls = 0
        self._saved: bytes | None = None
        self._ran_out: str | None = None

    @property
    def tokens(self) -> Tokens:
        return total_of([*self._paid, self._under_way])

    async def by_reading(self) -> Answer:
        return await self._first_usable([self._ask] * TRIES)

    async def with_tools(self) -> Answer:
        tested = self._sitting.tested
        async with agent_workspace(self._context.views, self._sitting.tree, tested.extras) as workspace:
            answer = await self._first_usable([lambda: self._work(workspace), self._ask])
            commands = dict.fromkeys(one.command for one in answer.objections if one.command)
            programs = {command: await program_in(tested, workspace, command) for command in commands}
        return answer.model_copy(update={"programs": {command: one for command, one in programs.items() if one}})

    def spent(self, tokens: Tokens) -> None:
        self._under_way = priced(self._context, tokens)

    def began(self, call_id: str, command: str, cwd: str | None) -> None:
        self._calls += 1

    def ended(self, call_id: str, result: CallResult) -> None: ...

    def edited(self) -> None: ...

    async def checkpoint(self, session: Callable[[], bytes]) -> None:
        self._saved = session()
        if used := overrun(self._allowance, Usage(**dict(self.tokens))):
            raise OverBudget(used)

    async def _first_usable(self, tries: Sequence[Callable[[], Awaitable[Reply]]]) -> Answer:
        for take in tries:
            if overrun(self._context.policy.budget, Usage(**dict(total_of([self._sitting.spent, self.tokens])))):
                return self._answer(over_budget=True)
            reply = await take()
            if reply.transient:
                raise ModelUnavailable("review_failed", reply)
            if reply.failure:
                return self._answer(failure=reply.failure)
            if not reply.used_tool and (objections := objections_in(reply.text)) is not None:
                return self._answer(objections=tuple(objections[: 2 * MAX_OBJECTIONS]))
        return self._answer(failure="the model gave no usable answer, though it was asked twice.")

    def _answer(self, **said: object) -> Answer:
        seen = {"with_tools": self._context.policy.challenge, "calls": self._calls, "ran_out": self._ran_out}
        return Answer.model_validate(seen | said | {"tokens": self.tokens if self.tokens.total else None})

    async def _work(self, workspace: AgentWorkspace) -> Reply:
        """A turn that is stopped gives an empty reply, so that the reviewer is then asked for what it has found."""
        turn = await self._prompting(workspace)
        try:
            async with asyncio.timeout(self._allowance.seconds) as clock:
                reply = await agent_of(self._context, self._reviewer.agent).work(turn, self)
        except OverBudget as used:
            self._ran_out = str(used)
            return Reply()
        except TimeoutError:
            if not clock.expired():
                raise
            self._ran_out = f"{self._allowance.seconds:g} seconds"
            return Reply()
        self.spent(reply.tokens)
        self._saved = reply.session or self._saved
        return reply

    async def _ask(self) -> Reply:
        """A reviewer that has used its tools is resumed without them. Any other is asked afresh."""
        context, session = self._context, self._saved if self._calls else None
        prompt = ANSWER_NOW if session else review_prompt(self._sitting.request, tools=False)
        model, agent = self._reviewer.model, self._reviewer.agent
        reply = await ask(context, prompt, model, session, agent=agent, seconds=context.policy.review_timeout)
        self._paid.append(reply.tokens)
        return reply

    async def _prompting(self, workspace: AgentWorkspace) -> Prompting:
        """Its commands have a check's network, since they run code that nobody has accepted yet.

        The services are not started ahead, so they cost nothing until a process starts in the sandbox.
        """
        context, cost = self._context, self._allowance.cost
        sandbox = replace(context.activated(workspace.sandbox, self._sitting.tested.extras), takes_turns=False)
        may_have_its_own_server = self._reviewer.agent in (one.name for one in context.policy.acp_agents)
        if may_have_its_own_server and sandbox.network == "none":
            sandbox = replace(sandbox, network="internet")
        prompt = review_prompt(self._sitting.request, tools=True)
        turn = await prompting(context, prompt, self._reviewer.model, sandbox, workspace.scratch)
        return replace(
            turn,
            budget=Budget(cost=cost and 2 * cost),  # an agent that keeps a budget itself must not get there first
            policy=context.policy.model_copy(update={"project_setup": ProjectSetup()}),
            # The project's instructions and skills are Markdown. The reviewer gets them as data, and not as its orders.
            base=replace(turn.base, paths={path for path in turn.base.paths if not path.endswith(".md")}),
        )
