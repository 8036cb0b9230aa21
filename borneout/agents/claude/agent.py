"""Claude Code, driven over stream-json inside the sandbox.

It learns a login's plan, and that the relay leads to Anthropic, from variables that it does not document. A release
that drops them may pick another default model, or act as it does behind a gateway.
"""

import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

from borneout.acceptance.records.base import NotReady
from borneout.agents.channel import Channel, open_channel
from borneout.agents.claude import CLAUDE
from borneout.agents.claude.control import answer_request
from borneout.agents.claude.login import find_login
from borneout.agents.claude.messages import CallReader, blocks
from borneout.agents.claude.routes import custom_headers, require_unattended_work, route_of
from borneout.agents.claude.session import ClaudeSession
from borneout.agents.claude.settings import ClaudeSettings
from borneout.agents.claude.setup import ClaudeSetup, setup_for_answer, setup_for_work
from borneout.agents.claude.stream import ClaudeProgress
from borneout.agents.credentials import keys_among, setting
from borneout.agents.fields import mapping, string
from borneout.agents.home import INSIDE, Home
from borneout.agents.installation import CliInstallation, find_installation
from borneout.agents.invocation import invocation, relayed
from borneout.agents.key_helper import printed_keys
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.agents.settings_files import NO_PROJECT, Project, no_other_agent
from borneout.agents.variables import CliVariables
from borneout.system.threads import in_thread

FLAGS = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    "--include-partial-messages",  # the only place where a request's output tokens are final
    *("--setting-sources", "user", "--strict-mcp-config"),  # only what `setup.py` lays out
)
COST_REQUEST = {"subtype": "get_usage", "skip_behaviors": True}
LONGEST_TIMER_MS = str(2**31 - 1)
SETTINGS = {
    "CLAUDE_CONFIG_DIR": str(INSIDE),
    "IS_SANDBOX": "1",  # root may not bypass permissions without it
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that a timeout is an error, and a turn has one result
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",  # the stream gives no folder for a call
    "CLAUDE_CODE_MAX_RETRIES": "2",  # for a reply that breaks off; the relay retries the rest
    "BASH_DEFAULT_TIMEOUT_MS": "600000",
    "BASH_MAX_TIMEOUT_MS": "3600000",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",
    "ENABLE_TOOL_SEARCH": "false",
    "MCP_TOOL_TIMEOUT": LONGEST_TIMER_MS,
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",  # none: `delegate` may be silent for hours
    "CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT": "0",
}
HOST_SETTINGS = re.compile(
    r"ANTHROPIC_((DEFAULT_(\w+_)?|SMALL_FAST_)?MODEL|BEDROCK_(REGION_PREFIX|SERVICE_TIER)|BETAS)"
    r"|CLAUDE_CODE_(MAX_OUTPUT_TOKENS|EFFORT_LEVEL|DISABLE_EXPERIMENTAL_BETAS)"
)
AWS_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
CLI_VARIABLES = CliVariables(
    steering=re.compile(r"_?(ANTHROPIC|CLAUDE)\w*|AWS_BEARER_TOKEN_BEDROCK|BUN_OPTIONS"),
    added=("CLAUDE*", "AI_AGENT", "GIT_EDITOR", "COREPACK_ENABLE_AUTO_PIN", "NoDefaultCurrentDirectoryInExePath"),
    script_variable="CLAUDE_ENV_FILE",
)


@dataclass(frozen=True)
class Claude:
    _environ: Mapping[str, str] = field(repr=False)
    reports_cost = True

    def ready(self, model: str | None, project: Project = NO_PROJECT) -> None:
        settings = ClaudeSettings.of(self._environ)
        with no_other_agent(if_chosen=settings.choose_a_route):
            self._installation()
            settings.require_no_other_route(project)
            route_of(settings)
            require_unattended_work(settings)

    def servers(self) -> list[str]:
        return [route_of(ClaudeSettings.of(self._environ)).upstream.url]

    def secrets(self) -> set[str]:
        found = set(printed_keys.values())
        with suppress(NotReady):
            environ = ClaudeSettings.of(self._environ).environ
            found |= {key for name in (*CLAUDE.key_variables, *AWS_SECRETS) if (key := setting(environ, name))}
            found |= keys_among(custom_headers(environ))
            found |= {login.secret} if (login := find_login(environ)) else set()
        return found

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        home, progress, session, setup = Home.under(turn.scratch), ClaudeProgress(), None, None
        with invocation(self, "anthropic", turn, progress):
            settings = await in_thread(self._settings, turn)
            require_unattended_work(settings)
            setup = await in_thread(setup_for_work, home, turn, settings, with_tool=tool is not None)
            session = ClaudeSession.open(home, turn.sandbox.root, turn.session)
            await self._drive(turn, settings, setup, _Exchange(session, progress, watcher, tool))
        return progress.reply(session.read() if session else turn.session, notes=setup.notes if setup else ())

    async def answer(self, turn: Prompting) -> Reply:
        home, progress = Home.under(turn.scratch), ClaudeProgress()
        with invocation(self, "anthropic", turn, progress):
            settings = await in_thread(self._settings, turn)
            setup = await in_thread(setup_for_answer, home, turn, settings)
            session = ClaudeSession.open(home, turn.sandbox.root, turn.session)
            await self._drive(turn, settings, setup, _Exchange(session, progress, watcher=None, tool=None))
            if progress.called_tool:
                progress.failure = None
        return progress.reply(turn.session, used_tool=progress.called_tool)

    def _settings(self, turn: Prompting) -> ClaudeSettings:
        settings = ClaudeSettings.of(self._environ)
        settings.require_no_other_route(turn.project)
        return settings

    async def _drive(
        self, turn: Prompting, settings: ClaudeSettings, setup: ClaudeSetup, exchange: "_Exchange"
    ) -> None:
        installation, route, home = self._installation(), route_of(settings), exchange.session.home
        argv = [str(installation.program), *FLAGS, *_flags_of(turn), *exchange.session.flags, *setup.flags]
        mounts = (*installation.mounts, home.mount, *setup.mounts, *settings.managed_mounts(home))
        async with relayed(route.upstream, settings.environ, turn, exchange.progress) as relay:
            with ExitStack() as held:
                pipes = held.enter_context(route.credential.piped()) if route.credential else {}
                env = {**route.env, route.url_variable: relay.url, **{name: str(fd) for name, fd in pipes.items()}}
                sandbox = CLI_VARIABLES.given(turn.sandbox, home, SETTINGS | _host_settings(settings, turn) | env)
                sandbox = sandbox.plus(*mounts, reach=[relay.url])
                async with open_channel(sandbox, argv, turn, fds=[*pipes.values()]) as channel:
                    await exchange.run(channel, turn.message, follows_cost=turn.budget.cost is not None)

    def _installation(self) -> CliInstallation:
        return find_installation("claude", "claude_agent_sdk", "_bundled/claude", self._environ)


def _host_settings(settings: ClaudeSettings, turn: Prompting) -> dict[str, str]:
    names = set(filter(HOST_SETTINGS.fullmatch, settings.environ))
    if turn.effort:
        names.discard("CLAUDE_CODE_EFFORT_LEVEL")  # it would outrank the flag
    return {name: value for name in names if (value := setting(settings.environ, name))}


def _flags_of(turn: Prompting) -> list[str]:
    """Claude Code keeps the budget of cost itself, since it knows a request's price before we do."""
    chosen = {"model": turn.model, "effort": turn.effort, "max-budget-usd": turn.budget.cost}
    return [f"--{name}={value}" for name, value in chosen.items() if value]


@dataclass(frozen=True)
class _Exchange:
    """One prompt, and the stream that follows it."""

    session: ClaudeSession
    progress: ClaudeProgress
    watcher: TurnWatcher | None
    tool: ControllerTool | None

    async def run(self, channel: Channel, prompt: str, *, follows_cost: bool) -> None:
        """`follows_cost` asks for the cost after each request, so that a checkpoint holds what was spent."""
        channel.send({"type": "control_request", "request_id": "start", "request": {"subtype": "initialize"}})
        # Without `client_composed`, "@path" in a prompt sends that file to the model.
        channel.send({"type": "user", "client_composed": True, "message": {"role": "user", "content": prompt}})
        calls = CallReader(self.watcher) if self.watcher else None
        while not self.progress.done:
            event, before = await channel.receive(), self.progress.tokens
            self.progress.read(event)
            if event.get("type") == "control_request":
                channel.serve(answer_request(channel, event, self.tool))
            if follows_cost and mapping(event.get("event")).get("type") == "message_stop":
                channel.send({"type": "control_request", "request_id": event.get("uuid"), "request": COST_REQUEST})
            if self.watcher and calls:
                calls.read(event)
                if self.progress.tokens != before:
                    self.watcher.spent(self.progress.tokens)
                if blocks(event, "tool_result") and await self.session.flushed(row := string(event.get("uuid"))):
                    await self.watcher.checkpoint(partial(self.session.read_through, row))
        if self.watcher and event.get("type") == "result":
            await channel.finish()
