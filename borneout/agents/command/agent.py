"""Running the host's `agent_command` in the agent's sandbox.

The prompt is a file and the standard input, and never part of the shell line. A model's key stays with the worker: the
command gets a placeholder, and the address of a relay that adds the real one.
"""

import math
import os
import shlex
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from borneout.acceptance.records.outcomes import Errored, Failed
from borneout.agents.home import Home
from borneout.agents.invocation import TurnProgress, relayed
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.agents.relayed_vendors import PLACEHOLDER_KEY, VendorAgent
from borneout.agents.settings_files import NO_PROJECT, Project
from borneout.sandbox.mounts import Blank, Mask, covering, planned
from borneout.sandbox.sandbox import Bind, Sandbox

KEPT_BYTES = 16_000


class CommandAgent(VendorAgent):
    def ready(self, model: str | None, project: Project = NO_PROJECT) -> None:
        """A command needs no vendor, but one that is set up must be usable."""
        self.vendors_set_up()

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        """Run the command once. The end of its output stands as its last message."""
        command = turn.policy.agent_command
        assert command
        prompt = turn.prompt.encode(errors="replace")
        file = Home.under(turn.scratch).fixed("prompt.md", prompt)
        line = command.replace("{prompt}", str(file.target))
        sandbox = turn.sandbox.plus(file, *_files_named_in(command, turn.sandbox))
        progress = TurnProgress()
        async with AsyncExitStack() as running:
            for vendor in self.vendors_set_up():
                upstream = vendor.upstream(self._environ)
                relay = await running.enter_async_context(relayed(upstream, self._environ, turn, progress))
                as_aider_names_it = vendor.key_variable.replace("_API_KEY", "_API_BASE")
                env = dict.fromkeys((vendor.url_variable, as_aider_names_it), relay.url)
                sandbox = sandbox.plus(env=env | {vendor.key_variable: PLACEHOLDER_KEY}, reach=[relay.url])
            done = await sandbox.run(["bash", "-c", line], limit=math.inf, stdin=prompt, keep=KEPT_BYTES)
            progress.text = done.output
            if isinstance(done.outcome, Failed):
                progress.failure = f"its command exited {done.outcome.exit_code}. {done.output[-1000:]}"
            if isinstance(done.outcome, Errored):
                progress.failure = f"its command broke: {done.outcome.cause}. {done.output[-1000:]}"
        return progress.reply(None)

    async def answer(self, turn: Prompting) -> Reply:
        return Reply(failure="A command has no model that could be asked.")


def _files_named_in(command: str, sandbox: Sandbox) -> Iterator[Bind]:
    """Show each hidden file outside the repository that the host's line names, such as its script.

    A program of a virtual environment comes with that environment.
    """
    plan = planned(sandbox.mounts)
    with suppress(ValueError):  # bash says what is wrong with the quotes
        for word in shlex.split(command):
            named = word.replace("~", sandbox.env["HOME"], 1) if word.startswith("~/") else word
            path = Path(os.path.normpath(sandbox.root / named))
            mount = covering(plan, path)
            is_hidden = isinstance(mount, Blank | Mask) or (isinstance(mount, Bind) and mount.source != mount.target)
            if os.path.isfile(path) and is_hidden and not path.is_relative_to(sandbox.root):
                shown = path.parent.parent if os.path.exists(path.parent.parent / "pyvenv.cfg") else path
                yield Bind(shown, shown)
