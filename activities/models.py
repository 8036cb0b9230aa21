"""A run's agent, and a question put to its model with no tools."""

import asyncio
from dataclasses import replace

from borneout.acceptance.usage import Tokens
from borneout.agents.protocol import Agent, Reply, Turn
from borneout.agents.registry import agent_named
from borneout.context.run import RunContext
from borneout.sandbox.sandbox import Blank
from borneout.system.scratch import scratch_folder

ANSWER_SECONDS = 600


def agent_of(context: RunContext) -> Agent:
    agent = agent_named(context.sealed.agent or "", context.worker.environ)
    context.secrets = context.secrets | agent.secrets()
    return agent


async def ask(context: RunContext, prompt: str, model: str | None, session: bytes | None = None) -> Reply:
    sandbox = replace(context.views.machine, network="host" if context.policy.network else "internet").plus(
        Blank(context.root)
    )
    with scratch_folder(context.worker.home) as scratch:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await agent_of(context).answer(Turn(prompt, model, sandbox, scratch, session))
        except TimeoutError:
            return Reply(failure=f"The model gave no answer in {ANSWER_SECONDS} s.")
    return replace(reply, tokens=priced(context, reply.tokens))


def priced(context: RunContext, tokens: Tokens) -> Tokens:
    if tokens.cost_usd is not None or (prices := context.policy.prices) is None:
        return tokens
    cost = (tokens.input_tokens * prices.input + tokens.output_tokens * prices.output) / 1e6
    return tokens.model_copy(update={"cost_usd": cost})
