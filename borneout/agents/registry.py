"""The agents by name. Adding one is a module and a line in `_CLASSES`."""

from collections.abc import Mapping
from importlib import import_module

from borneout.acceptance.records import NotReady, Refusal
from borneout.agents.credentials import KEY_VARIABLES
from borneout.agents.protocol import Agent

_CLASSES = {
    "claude": "borneout.agents.claude.agent:Claude",
    "codex": "borneout.agents.codex.agent:Codex",
    "openai": "borneout.agents.openai.agent:ShellAgent",
}
AGENTS = tuple(_CLASSES)


def agent_named(name: str, environ: Mapping[str, str]) -> Agent:
    if name not in _CLASSES:
        raise Refusal(f"There is no agent named {name!r}. Choose one of: {', '.join(AGENTS)}.")
    module, _, attribute = _CLASSES[name].partition(":")
    agent: Agent = getattr(import_module(module), attribute)(environ)
    return agent


def default_agent(environ: Mapping[str, str]) -> str:
    """The first agent that has its program and a key or login."""
    lacks = []
    for name in AGENTS:
        try:
            agent_named(name, environ).ready(model="any")
        except NotReady as lack:
            lacks.append(f"  {name}: {lack}")
        else:
            return name
    raise NotReady("\n".join(["No agent is ready. Set up one of these:", *lacks]))


def all_secrets(environ: Mapping[str, str]) -> set[str]:
    """Every model key in the environment, whichever agent runs."""
    return {key for name in KEY_VARIABLES if (key := environ.get(name, "").strip())}
