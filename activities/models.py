"""A run's agent, and a question put to its model with no tools."""

import asyncio
from dataclasses import replace
from pathlib import Path

from borneout.acceptance.records.reasons import CannotJudge, Code
from borneout.acceptance.records.usage import Tokens, with_cost
from borneout.activities.contracts import Outage
from borneout.agents.base_files import BaseFiles
from borneout.agents.protocol import Agent, Prompting, Reply
from borneout.agents.registry import agent_named
from borneout.context.run import RunContext
from borneout.repository.secret_files import may_be_a_key
from borneout.sandbox.sandbox import Blank, Sandbox
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread

ANSWER_SECONDS = 600
LINK_MODE = "120000"


class ModelUnavailable(CannotJudge):
    """It tells the workflow that a model's server is down, so that it waits on a timer and holds no slot.

    `code` is the verdict's reason if the outage outlasts the policy's patience.
    """

    def __init__(self, code: Code, reply: Reply, progress: int = 0) -> None:
        super().__init__(code, f"The model's server is not available: {reply.failure}")
        self.outage = Outage(retry_after=reply.retry_after, progress=progress)


def agent_of(context: RunContext, name: str | None = None) -> Agent:
    """Return the named agent, or else the run's own, and add its keys to what the run redacts."""
    agent = agent_named(name or context.sealed.agent or "", context.worker.environ, context.policy.acp_agents)
    context.secrets = context.secrets | agent.secrets()
    return agent


def base_files(context: RunContext) -> BaseFiles:
    """Return the base as the agent may see it, with no held-out or secret file."""
    files = context.views.repository.files(context.views.base_tree)
    links = {path for path, entry in files.entries.items() if entry.mode == LINK_MODE}
    hidden = context.views.secret_files.paths
    return BaseFiles(files.paths, links, lambda path: None if path in hidden else files.read(path))


def kept_from_models(context: RunContext) -> set[str]:
    """Return the values that no request may hold. It runs git.

    What the agent typed itself is not among them: its model knows that, and must find it again in its own files.
    """
    sealed = context.sealed
    names = {sealed.agent, sealed.reviewer.agent if sealed.reviewer else None}
    keys = context.worker.secrets.union(*(agent_of(context, name).secrets() for name in names if name))
    return {*filter(may_be_a_key, keys), *sealed.secrets, *context.views.secret_files.kept_from_models()}


async def prompting(context: RunContext, prompt: str, model: str | None, sandbox: Sandbox, scratch: Path) -> Prompting:
    """Return a turn in a new session, under the run's policy and with all its secrets masked."""
    base, secrets = await in_thread(base_files, context), await in_thread(kept_from_models, context)
    return Prompting(prompt, model, sandbox, scratch, policy=context.policy, base=base, secrets=secrets)


def online(context: RunContext, sandbox: Sandbox) -> Sandbox:
    """An agent's program needs the internet. It shares the worker's own network only where checks do."""
    return replace(sandbox, network="host" if context.policy.network else "internet")


async def ask(
    context: RunContext,
    prompt: str,
    model: str | None,
    session: bytes | None = None,
    *,
    agent: str | None = None,
    seconds: float = ANSWER_SECONDS,
) -> Reply:
    """Put one question to a model, with no tools. `agent` names another agent than the run's."""
    sandbox = online(context, context.views.machine).plus(Blank(context.root))
    with scratch_folder(context.worker.home) as scratch:
        question = replace(await prompting(context, prompt, model, sandbox, scratch), session=session)
        try:
            async with asyncio.timeout(seconds):
                reply = await agent_of(context, agent).answer(question)
        except TimeoutError:
            return Reply(failure=f"The model gave no answer in {seconds:g} s.")
    return replace(reply, tokens=priced(context, reply.tokens))


def priced(context: RunContext, tokens: Tokens) -> Tokens:
    return with_cost(tokens, context.policy.prices)
