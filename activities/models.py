"""A run's agent, and a question put to its model with no tools."""

import asyncio
from dataclasses import replace

from borneout.acceptance.usage import Tokens
from borneout.activities.agents.protocol import Agent, Reply, Turn
from borneout.activities.agents.registry import agent_named
from borneout.activities.checks.site import Site
from borneout.activities.workspace.sandbox import Blank
from borneout.activities.workspace.scratch import scratch_folder

ANSWER_SECONDS = 600


def agent_of(site: Site) -> Agent:
    agent = agent_named(site.sealed.agent or "", site.host.environ)
    site.secrets = site.secrets | agent.secrets()
    return agent


async def ask(site: Site, prompt: str, model: str | None, session: bytes | None = None) -> Reply:
    sandbox = replace(site.views.machine, network="host" if site.policy.network else "internet").plus(Blank(site.root))
    with scratch_folder(site.host.home) as scratch:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await agent_of(site).answer(Turn(prompt, model, sandbox, scratch, session))
        except TimeoutError:
            return Reply(failure=f"The model gave no answer in {ANSWER_SECONDS} s.")
    return replace(reply, tokens=priced(site, reply.tokens))


def priced(site: Site, tokens: Tokens) -> Tokens:
    if tokens.cost_usd is not None or (prices := site.policy.prices) is None:
        return tokens
    cost = (tokens.input_tokens * prices.input + tokens.output_tokens * prices.output) / 1e6
    return tokens.model_copy(update={"cost_usd": cost})
