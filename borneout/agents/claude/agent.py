"""Claude Code, driven over stream-json inside the sandbox."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from borneout.agents.briefing import prompt_of
from borneout.agents.channel import Channel, open_channel
from borneout.agents.claude.control import answer_request
from borneout.agents.claude.login import find_credential
from borneout.agents.claude.messages import CallReader, blocks
from borneout.agents.claude.routes import route_of
from borneout.agents.claude.session import ClaudeSession
from borneout.agents.claude.setup import ClaudeSetup, setup_for_answer, setup_for_work
from borneout.agents.claude.stream import ClaudeProgress
from borneout.agents.credentials import setting
from borneout.agents.fields import mapping, string
from borneout.agents.home import INSIDE, Home
from borneout.agents.installation import CliInstallation, find_installation
from borneout.agents.invocation import invocation, relayed
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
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
    r"ANTHROPIC_(DEFAULT_(\w+_)?)?MODEL|CLAUDE_CODE_(MAX_OUTPUT_TOKENS|EFFORT_LEVEL|DISABLE_EXPERIMENTAL_BETAS)"
)
CLI_VARIABLES = CliVariables(
    steering=re.compile(r"_?(ANTHROPIC|CLAUDE)\w*|AWS_BEARER_TOKEN_BEDROCK|BUN_OPTIONS"),
    added=("CLAUDE*", "AI_AGENT", "GIT_EDITOR", "COREPACK_ENABLE_AUTO_PIN", "NoDefaultCurrentDirectoryInExePath"),
    script_variable="CLAUDE_ENV_FILE",
)


@dataclass(frozen=True)
class Claude:
    _environ: Mapping[str, str] = field(repr=False)
    reports_cost = True

    def ready(self, model: str | None) -> None:
        self._installation()
        route_of(self._environ)

    def secrets(self) -> set[str]:
        return {credential.secret} if (credential := find_credential(self._environ)) else set()

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        home, progress, session = Home.under(turn.scratch), ClaudeProgress(), None
        setup = await in_thread(partial(setup_for_work, home, turn, self._environ, with_tool=tool is not None))
        with invocation(self, "anthropic", turn, progress):
            session = ClaudeSession.open(home, turn.sandbox.root, turn.session)
            await self._drive(turn, setup, _Exchange(session, progress, watcher, tool))
        return progress.reply(session.read() if session else None, notes=setup.notes)

    async def answer(self, turn: Prompting) -> Reply:
        home, progress = Home.under(turn.scratch), ClaudeProgress()
        setup = await in_thread(setup_for_answer, home, turn, self._environ)
        with invocation(self, "anthropic", turn, progress):
            session = ClaudeSession.open(home, turn.sandbox.root, turn.session)
            await self._drive(turn, setup, _Exchange(session, progress, watcher=None, tool=None))
            if progress.called_tool:
                progress.failure = None
        return progress.reply(turn.session, used_tool=progress.called_tool)

    async def _drive(self, turn: Prompting, setup: ClaudeSetup, exchange: "_Exchange") -> None:
        installation, route, home = self._installation(), route_of(self._environ), exchange.session.home
        argv = [str(installation.program), *FLAGS, *_flags_of(turn), *exchange.session.flags, *setup.flags]
        async with relayed(route.upstream, self._environ, turn, exchange.progress) as relay:
            with route.credential.piped() as pipe:
                env = {**route.env, route.url_variable: relay.url, route.credential.variable: str(pipe)}
                sandbox = CLI_VARIABLES.given(turn.sandbox, home, SETTINGS | self._host_settings(turn) | env)
                sandbox = sandbox.plus(*installation.mounts, home.mount, *setup.mounts, reach=[relay.url])
                async with open_channel(sandbox, argv, turn, fds=[pipe]) as channel:
                    await exchange.run(channel, prompt_of(turn), follows_cost=turn.budget.cost is not None)

    def _host_settings(self, turn: Prompting) -> dict[str, str]:
        names = set(filter(HOST_SETTINGS.fullmatch, self._environ))
        if turn.effort:
            names.discard("CLAUDE_CODE_EFFORT_LEVEL")  # it would outrank the flag
        return {name: value for name in names if (value := setting(self._environ, name))}

    def _installation(self) -> CliInstallation:
        return find_installation("claude", "claude_agent_sdk", "_bundled/claude", self._environ)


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
