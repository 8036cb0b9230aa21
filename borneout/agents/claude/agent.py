"""Claude Code, driven over stream-json inside the sandbox."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from borneout.acceptance.records import NotReady
from borneout.agents.briefing import prompt_of, repository_instructions
from borneout.agents.channel import Channel, open_channel
from borneout.agents.claude.control import MCP_CONFIG, answer_request
from borneout.agents.claude.login import VARIABLES, Credential, find_credential
from borneout.agents.claude.messages import CallReader, blocks
from borneout.agents.claude.session import ClaudeSession
from borneout.agents.claude.stream import ClaudeProgress
from borneout.agents.credentials import check_key, check_url, setting
from borneout.agents.fields import string
from borneout.agents.home import INSIDE, Home
from borneout.agents.installation import Installation, find_installation
from borneout.agents.invocation import invocation
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.sandbox.sandbox import Sandbox

FLAGS = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    "--include-partial-messages",  # the only place where a request's output tokens are final
    # The repository's settings could run hooks, start servers or send the key elsewhere.
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
)
WORK_FLAGS = ("--permission-mode", "bypassPermissions", "--tools", "Bash,Read,Edit,Write")
ANSWER_FLAGS = ("--tools", "", "--max-turns", "1")
LONGEST_TIMER_MS = str(2**31 - 1)
SETTINGS = {
    "CLAUDE_CONFIG_DIR": str(INSIDE),
    "IS_SANDBOX": "1",  # root may not bypass permissions without it
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that a timeout is an error, and a turn has one result
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",  # the stream gives no folder for a call
    "CLAUDE_CODE_MAX_RETRIES": "5",
    "BASH_DEFAULT_TIMEOUT_MS": "600000",
    "BASH_MAX_TIMEOUT_MS": "3600000",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",
    "ENABLE_TOOL_SEARCH": "false",
    "MCP_TOOL_TIMEOUT": LONGEST_TIMER_MS,
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",  # none: `delegate` may be silent for hours
    "CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT": "0",
}
HOST_SETTINGS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "CLAUDE_CODE_MAX_RETRIES", "CLAUDE_CODE_MAX_OUTPUT_TOKENS")


@dataclass(frozen=True)
class Claude:
    _environ: Mapping[str, str] = field(repr=False)
    reports_cost = True

    def ready(self, model: str | None) -> None:
        self._installation()
        check_url(self._environ, "ANTHROPIC_BASE_URL")
        for name in VARIABLES:
            check_key(self._environ, name)
        self._credential()

    def secrets(self) -> set[str]:
        return {credential.secret} if (credential := find_credential(self._environ)) else set()

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        home, flags = Home.under(turn.scratch), list(WORK_FLAGS)
        if instructions := await repository_instructions(turn.sandbox):
            flags += ["--append-system-prompt-file", str(home.write("instructions.md", instructions.encode()))]
        if tool:
            flags += ["--mcp-config", json.dumps(MCP_CONFIG)]
        progress, session = await self._turn(turn, home, flags, watcher, tool)
        return Reply(progress.text, (session and session.read()) or None, progress.tokens, progress.failure)

    async def answer(self, turn: Prompting) -> Reply:
        progress, _ = await self._turn(turn, Home.under(turn.scratch), list(ANSWER_FLAGS))
        failure = None if progress.called_tool else progress.failure
        return Reply(progress.text, turn.session, progress.tokens, failure, used_tool=progress.called_tool)

    async def _turn(
        self,
        turn: Prompting,
        home: Home,
        flags: list[str],
        watcher: TurnWatcher | None = None,
        tool: ControllerTool | None = None,
    ) -> tuple[ClaudeProgress, ClaudeSession | None]:
        progress, session = ClaudeProgress(), None
        with invocation(self, "anthropic", turn, progress):
            session = ClaudeSession.open(home, turn.sandbox.root, turn.session)
            await self._drive(turn, flags, _Exchange(session, progress, watcher, tool))
        return progress, session

    async def _drive(self, turn: Prompting, flags: list[str], exchange: "_Exchange") -> None:
        installation, credential = self._installation(), self._credential()
        model = [f"--model={turn.model}"] if turn.model else []
        argv = [str(installation.program), *FLAGS, *model, *exchange.session.flags, *flags]
        with credential.piped() as pipe:
            sandbox = self._furnished(turn.sandbox).plus(
                *installation.mounts, exchange.session.home.mount, env={credential.variable: str(pipe)}
            )
            async with open_channel(sandbox, argv, turn, fds=[pipe]) as channel:
                await exchange.run(channel, prompt_of(turn))

    def _furnished(self, sandbox: Sandbox) -> Sandbox:
        chosen = {name: value for name in HOST_SETTINGS if (value := setting(self._environ, name))}
        return sandbox.plus(
            env=SETTINGS | chosen, reach=[chosen.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")]
        )

    def _installation(self) -> Installation:
        return find_installation("claude", "claude_agent_sdk", "_bundled/claude", self._environ)

    def _credential(self) -> Credential:
        credential = find_credential(self._environ)
        if credential is None:
            raise NotReady("Set ANTHROPIC_API_KEY, or log in with `claude`.")
        if credential.expired:
            raise NotReady(
                "Claude Code's login has expired. Start `claude` once to renew it, "
                "or set CLAUDE_CODE_OAUTH_TOKEN to a lasting token from `claude setup-token`."
            )
        return credential


@dataclass(frozen=True)
class _Exchange:
    """One prompt, and the stream that follows it."""

    session: ClaudeSession
    progress: ClaudeProgress
    watcher: TurnWatcher | None
    tool: ControllerTool | None

    async def run(self, channel: Channel, prompt: str) -> None:
        channel.send({"type": "control_request", "request_id": "start", "request": {"subtype": "initialize"}})
        # Without `client_composed`, "@path" in a prompt sends that file to the model.
        channel.send({"type": "user", "client_composed": True, "message": {"role": "user", "content": prompt}})
        calls = CallReader(self.watcher) if self.watcher else None
        while not self.progress.done:
            event, before = await channel.receive(), self.progress.tokens
            self.progress.read(event)
            if event.get("type") == "control_request":
                channel.serve(answer_request(channel, event, self.tool))
            if self.watcher and calls:
                calls.read(event)
                if self.progress.tokens != before:
                    self.watcher.spent(self.progress.tokens)
                if blocks(event, "tool_result") and await self.session.flushed(row := string(event.get("uuid"))):
                    await self.watcher.checkpoint(partial(self.session.read_through, row))
        if self.watcher and event.get("type") == "result":
            await channel.finish()
