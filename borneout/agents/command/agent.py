"""Running the host's `agent_command` in the agent's sandbox.

The prompt is a file and the standard input, and never part of the shell line. A model's key stays with the worker: the
command gets a placeholder, and the address of a relay that adds the real one.
"""

import math
import os
import shlex
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from borneout.acceptance.outcomes import Errored, Failed
from borneout.agents.credentials import setting
from borneout.agents.home import Home
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.agents.relay import open_relay
from borneout.agents.relayed_vendors import ANTHROPIC, OPENAI, PLACEHOLDER_KEY
from borneout.sandbox.sandbox import Bind, Sandbox

KEPT_BYTES = 16_000
VENDORS = (OPENAI, ANTHROPIC)


class CommandAgent:
    reports_cost = False

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    def ready(self, model: str | None) -> None:
        for vendor in VENDORS:
            vendor.check(self._environ)

    def secrets(self) -> set[str]:
        return {key for vendor in VENDORS if (key := setting(self._environ, vendor.key_variable))}

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        """Run the command once. The end of its output stands as its last message."""
        command = turn.policy.agent_command
        assert command
        prompt = turn.prompt.encode(errors="replace")
        file = Home.under(turn.scratch).fixed("prompt.md", prompt)
        line = command.replace("{prompt}", str(file.target))
        async with self._with_relays(turn.sandbox.plus(file, *_files_named_in(command, turn.sandbox))) as sandbox:
            done = await sandbox.run(["bash", "-c", line], limit=math.inf, stdin=prompt, keep=KEPT_BYTES)
        if isinstance(done.outcome, Failed):
            return Reply(done.output, failure=f"its command exited {done.outcome.exit_code}. {done.output[-1000:]}")
        if isinstance(done.outcome, Errored):
            return Reply(done.output, failure=f"its command broke: {done.outcome.cause}. {done.output[-1000:]}")
        return Reply(done.output)

    async def answer(self, turn: Prompting) -> Reply:
        return Reply(failure="A command has no model that could be asked.")

    @asynccontextmanager
    async def _with_relays(self, sandbox: Sandbox) -> AsyncIterator[Sandbox]:
        async with AsyncExitStack() as running:
            for vendor in VENDORS:
                if vendor.is_set_up(self._environ):
                    upstream = vendor.upstream(self._environ)
                    relay = await running.enter_async_context(open_relay(upstream, self._environ, resuming=False))
                    as_aider_names_it = vendor.url_variable.replace("_BASE_URL", "_API_BASE")
                    env = dict.fromkeys((vendor.url_variable, as_aider_names_it), relay.url)
                    env[vendor.key_variable] = PLACEHOLDER_KEY
                    sandbox = sandbox.plus(env=env, reach=[relay.url])
            yield sandbox


def _files_named_in(command: str, sandbox: Sandbox) -> Iterator[Bind]:
    """Show each file outside the repository that the host's line names, such as its script, which may be hidden."""
    with suppress(ValueError):  # bash says what is wrong with the quotes
        for word in shlex.split(command):
            named = word.replace("~", sandbox.env["HOME"], 1) if word.startswith("~/") else word
            path = Path(os.path.normpath(sandbox.root / named))
            if os.path.isfile(path) and not path.is_relative_to(sandbox.root):
                yield Bind(path, path)
