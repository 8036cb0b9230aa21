"""An agent that speaks the Agent Client Protocol, inside the sandbox. A subclass says how to start a program.

One of the host's `acp_agents` starts a new session for each turn, and is told what was said before. Its tools cannot
be turned off, so a tool call spoils a question. If it calls its model past the relay it cannot be counted, and under
a budget of tokens or cost its turn fails.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from borneout.acceptance.records.base import NotReady
from borneout.agents.acp.exchange import AcpExchange
from borneout.agents.acp.session import AcpSession
from borneout.agents.acp.updates import AcpProgress
from borneout.agents.calls import CallLog
from borneout.agents.channel import open_channel
from borneout.agents.home import Home
from borneout.agents.installation import CliInstallation, on_path
from borneout.agents.invocation import invocation, relayed
from borneout.agents.project_setup import project_setup
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.agents.relayed_vendors import GOOGLE, PLACEHOLDER_KEY, ModelVendor, VendorAgent
from borneout.agents.settings_files import NO_PROJECT, Project
from borneout.agents.variables import CliVariables
from borneout.sandbox.sandbox import Bind
from borneout.system.threads import in_thread

UNMASKED = "The agent called its model past borneout's relay, so no secret was masked in its requests."


@dataclass(frozen=True)
class AcpLaunch:
    arguments: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Bind] = ()


class AcpProgram(VendorAgent):
    auth_method: str | None = None
    session_files = ""
    """This pattern matches the files in the configuration folder that `session/load` needs. Empty is none."""
    ignored_setup: tuple[str, ...] = ()
    """The program is kept from loading these files of the project's."""
    variables = CliVariables(steering=re.compile(r"(?!)"), added=(), script_variable="BASH_ENV")

    def installation(self) -> CliInstallation:
        raise NotImplementedError

    def vendors(self, model: str | None) -> Sequence[ModelVendor]:
        """Return the vendors that the program may call, or raise `NotReady`."""
        raise NotImplementedError

    def launch(self, turn: Prompting, home: Home, urls: Mapping[ModelVendor, str], *, tools: bool) -> AcpLaunch:
        """`urls` has the address of each vendor's relay."""
        raise NotImplementedError

    def require_same_route(self, model: str | None, project: Project) -> None:
        """Raise `RouteRefused` if the program's own settings would take it elsewhere than the vendors' variables."""

    def ready(self, model: str | None, project: Project = NO_PROJECT) -> None:
        self.installation()
        self.require_same_route(model, project)
        self.vendors(model)

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        """The protocol has no way to serve `tool` on the same channel, so it is not offered."""
        instructions, setup = await in_thread(project_setup, turn, *self.ignored_setup)
        progress, session = await self._turn(turn, watcher, instructions.with_index(instructions.skills))
        went_past_the_relay = progress.called_tool and not progress.called_model
        return progress.reply(session, notes=(*setup.notes, UNMASKED) if went_past_the_relay else setup.notes)

    async def answer(self, turn: Prompting) -> Reply:
        progress, _ = await self._turn(turn, watcher=None, instructions="")
        return progress.reply(turn.session, used_tool=progress.called_tool)

    async def _turn(
        self, turn: Prompting, watcher: TurnWatcher | None, instructions: str
    ) -> tuple[AcpProgress, bytes | None]:
        home = Home.under(turn.scratch)
        session = AcpSession()
        progress = AcpProgress(watcher or CallLog(), session.messages, str(turn.sandbox.root))

        def save() -> bytes:
            return session.dump(home.files(self.session_files))

        with invocation(self, "acp", turn, progress):
            if turn.session is not None:
                session = AcpSession.load(turn.session)
                progress.messages = session.messages
            for name, content in session.files.items():
                home.write(name, content)
            has_a_budget = bool(turn.budget and turn.budget.limits_spending)
            exchange = AcpExchange(session, progress, watcher, save, has_a_budget, self.auth_method)
            await self._drive(turn, home, exchange, instructions)
        return progress, save() if watcher and session.messages else None

    async def _drive(self, turn: Prompting, home: Home, exchange: AcpExchange, instructions: str) -> None:
        installation = self.installation()
        await in_thread(self.require_same_route, turn.model, turn.project)
        async with AsyncExitStack() as running:
            relays = {}
            for vendor in self.vendors(turn.model):
                upstream = vendor.upstream(self._environ)
                relay = await running.enter_async_context(relayed(upstream, self._environ, turn, exchange.progress))
                relay.on_call = exchange.hear_call
                relay.on_reply = exchange.hear_reply
                relays[vendor] = relay
            urls = {vendor: relay.url for vendor, relay in relays.items()}
            launch = self.launch(turn, home, urls, tools=exchange.watcher is not None)
            sandbox = self.variables.given(turn.sandbox, home, launch.env)
            sandbox = sandbox.plus(*installation.mounts, home.mount, *launch.mounts, reach=[*urls.values()])
            async with open_channel(sandbox, [str(installation.program), *launch.arguments], turn) as channel:
                await exchange.run(channel, instructions, turn.message)
                if exchange.watcher:
                    await channel.finish()
            # Gemini CLI ends its turn as usual when the model's reply breaks off or is blocked on every try.
            if GOOGLE in relays and relays[GOOGLE].reply_failed:
                exchange.progress.failure = str(relays[GOOGLE].failure)


class HostsAcpProgram(AcpProgram):
    """One of the policy's `acp_agents`. It finds each vendor's relay in that vendor's usual variables."""

    variables = CliVariables(steering=re.compile(r"(?!)"), added=(), script_variable="BORNEOUT_COMMAND_VARIABLES")

    def __init__(self, environ: Mapping[str, str], run: str, auth_method: str | None) -> None:
        super().__init__(environ)
        self.auth_method = auth_method
        try:
            self._words = shlex.split(run) or [""]
        except ValueError as error:
            raise NotReady(f"The `run` of one of the policy's `acp_agents` cannot be read: {error}.") from None

    def installation(self) -> CliInstallation:
        return on_path(self._words[0], self._environ, "Put it on PATH, or mend its `run` in the policy's `acp_agents`.")

    def vendors(self, model: str | None) -> Sequence[ModelVendor]:
        return self.vendors_set_up()

    def launch(self, turn: Prompting, home: Home, urls: Mapping[ModelVendor, str], *, tools: bool) -> AcpLaunch:
        env = {vendor.url_variable: url for vendor, url in urls.items()}
        env |= {vendor.key_variable: PLACEHOLDER_KEY for vendor in urls}
        return AcpLaunch([word.replace("{model}", turn.model or "") for word in self._words[1:]], env)
