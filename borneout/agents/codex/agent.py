"""Codex, driven as an app-server inside the sandbox."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from borneout.acceptance.records import NotReady
from borneout.agents.briefing import CARRY_ON, prompt_of, repository_instructions
from borneout.agents.calls import CallLog
from borneout.agents.channel import open_channel
from borneout.agents.codex.config import NO_TOOLS, PROVIDER, catalog_without_tools, flags, settings_for
from borneout.agents.codex.login import VARIABLES, ApiKey, ChatGptLogin, find_credential
from borneout.agents.codex.server import AppServer, declared
from borneout.agents.codex.session import CodexSession
from borneout.agents.codex.stream import USAGE, CodexProgress
from borneout.agents.credentials import check_key, check_url, setting
from borneout.agents.fields import Json, mapping, string
from borneout.agents.home import INSIDE, Home
from borneout.agents.installation import Installation, find_installation
from borneout.agents.invocation import invocation
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.sandbox.sandbox import Bind, Sandbox

RATE_LIMIT_WAITS = (2.0, 8.0, 20.0)
"""Codex retries a 5xx by itself, but gives up at the first 429."""


@dataclass(frozen=True)
class Codex:
    _environ: Mapping[str, str] = field(repr=False)
    reports_cost = False

    def ready(self, model: str | None) -> None:
        self._installation()
        check_url(self._environ, "OPENAI_BASE_URL")
        for name in VARIABLES:
            check_key(self._environ, name)
        self._credential()

    def secrets(self) -> set[str]:
        return {credential.secret} if (credential := find_credential(self._environ)) else set()

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        home, progress, saved = Home.under(turn.scratch), CodexProgress(watcher), None
        with invocation(self, "openai", turn, progress):
            session = CodexSession.open(home, turn.session, declared(tool))
            options = {"developerInstructions": await repository_instructions(turn.sandbox) or None}
            try:
                async with self._server(turn, home, {}, tool) as server:
                    await _open_thread(server, turn, session, progress, options | {"dynamicTools": declared(tool)})
                    async for _ in _requests(server, progress, prompt_of(turn), again=CARRY_ON):
                        watcher.spent(progress.tokens)
                        await watcher.checkpoint(lambda: session.read(progress.thread))
                    await server.finish()
            finally:
                saved = session.read(progress.thread)
        return Reply(progress.text, saved or None, progress.tokens, progress.failure)

    async def answer(self, turn: Prompting) -> Reply:
        home, progress, used_tool = Home.under(turn.scratch), CodexProgress(CallLog()), False
        with invocation(self, "openai", turn, progress):
            session = CodexSession.open(home, turn.session, tools=[])
            catalog = await catalog_without_tools(self._installation(), self._furnished(turn.sandbox, home))
            settings = NO_TOOLS | {"model_catalog_json": str(home.write("catalog.json", catalog))}
            async with self._server(turn, home, settings) as server:
                await _open_thread(server, turn, session, progress, {})
                async for _ in _requests(server, progress, prompt_of(turn), again=prompt_of(turn)):
                    if used_tool := session.called_tool(progress.thread):
                        break  # Codex would refuse the call and ask again, without end
        return Reply(progress.text, turn.session, progress.tokens, progress.failure, used_tool)

    @asynccontextmanager
    async def _server(
        self, turn: Prompting, home: Home, settings: Json, tool: ControllerTool | None = None
    ) -> AsyncIterator[AppServer]:
        """A logged-in server, whose credential is in its memory and nowhere else."""
        credential = self._credential()
        settings = settings_for(turn.sandbox.root, setting(self._environ, "OPENAI_BASE_URL")) | settings
        settings["cli_auth_credentials_store"] = "ephemeral" if isinstance(credential, ApiKey) else "file"
        argv = [str(self._installation().program), "app-server", *flags(settings)]
        home.write("config.toml", b"")
        sandbox = self._furnished(turn.sandbox, home).plus(Bind(home.path / "config.toml", INSIDE / "config.toml"))
        async with AsyncExitStack() as running:
            with _login_file(home, credential):
                server = AppServer(await running.enter_async_context(open_channel(sandbox, argv, turn)), tool)
                await server.initialize()
            if isinstance(credential, ApiKey):
                await server.call("account/login/start", {"type": "apiKey", "apiKey": credential.secret})
            yield server

    def _furnished(self, sandbox: Sandbox, home: Home) -> Sandbox:
        url = setting(self._environ, "OPENAI_BASE_URL") or "https://api.openai.com/v1"
        return sandbox.plus(*self._installation().mounts, home.mount, env={"CODEX_HOME": str(INSIDE)}, reach=[url])

    def _installation(self) -> Installation:
        return find_installation("codex", "codex_cli_bin", "bin/codex", self._environ)

    def _credential(self) -> ApiKey | ChatGptLogin:
        credential = find_credential(self._environ)
        if credential is None:
            raise NotReady("Set OPENAI_API_KEY, or log in with `codex login`.")
        if isinstance(credential, ChatGptLogin) and credential.expired:
            raise NotReady("Codex's login has expired. Start `codex` once to renew it, or set OPENAI_API_KEY.")
        return credential


@contextmanager
def _login_file(home: Home, credential: ApiKey | ChatGptLogin) -> Iterator[None]:
    """Codex takes a login only from a file, which it reads at its start. It is gone before any command runs."""
    try:
        if isinstance(credential, ChatGptLogin):
            home.write("auth.json", credential.auth_file())
        yield
    finally:
        (home.path / "auth.json").unlink(missing_ok=True)


async def _open_thread(
    server: AppServer, turn: Prompting, session: CodexSession, progress: CodexProgress, options: Json
) -> None:
    # Under a sandbox of its own, Codex leaves some failed calls out of the stream.
    params = {"cwd": str(turn.sandbox.root), "sandbox": "danger-full-access", "approvalPolicy": "never"} | options
    params |= {"model": turn.model, "modelProvider": PROVIDER}
    if session.resumes:
        opened = await server.call("thread/resume", params | {"threadId": session.resumes, "excludeTurns": True})
    else:
        opened = await server.call("thread/start", params)
    progress.thread, progress.earlier = string(mapping(opened.get("thread")).get("id")), session.earlier


async def _requests(server: AppServer, progress: CodexProgress, prompt: str, again: str) -> AsyncIterator[None]:
    """Run the turn, and yield whenever a request to the model and its tool calls have come to an end."""
    waits = iter(RATE_LIMIT_WAITS)
    while True:
        await server.call("turn/start", {"threadId": progress.thread, "input": [{"type": "text", "text": prompt}]})
        while not progress.done:
            message = await server.notification()
            progress.read(message)
            if message.get("method") == USAGE:
                yield
        if progress.status != 429 or (wait := next(waits, None)) is None:
            return
        await asyncio.sleep(wait)
        progress.done, progress.failure, progress.status, prompt = False, None, None, again
