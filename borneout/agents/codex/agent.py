"""Codex, driven as an app-server inside the sandbox."""

import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from borneout.acceptance.records.base import NotReady
from borneout.agents.calls import CallLog
from borneout.agents.channel import CliFailure, open_channel
from borneout.agents.codex.config import NO_TOOLS, PROVIDER, catalog_without_tools, flags, settings_for
from borneout.agents.codex.login import ApiKey, ChatGptLogin, find_credential
from borneout.agents.codex.routes import CodexSettings, require_unattended_work, route_of
from borneout.agents.codex.server import AppServer, declared
from borneout.agents.codex.session import CodexSession
from borneout.agents.codex.setup import CodexSetup, setup_for_answer, setup_for_work
from borneout.agents.codex.stream import USAGE, CodexProgress
from borneout.agents.credentials import keys_among
from borneout.agents.fields import Json, mapping, picked, string
from borneout.agents.home import INSIDE, Home
from borneout.agents.installation import CliInstallation, find_installation
from borneout.agents.invocation import invocation, relayed
from borneout.agents.key_helper import printed_keys
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.agents.settings_files import NO_PROJECT, Project, no_other_agent
from borneout.agents.variables import CliVariables
from borneout.sandbox.sandbox import Sandbox
from borneout.system.threads import in_thread

ACCOUNT_SETTINGS = ("chatgpt_base_url", "forced_chatgpt_workspace_id")
CLI_VARIABLES = CliVariables(
    steering=re.compile(r"(OPENAI|CODEX)\w*"),
    added=("CODEX_CI", "CODEX_THREAD_ID", "NO_COLOR", "COLORTERM", "TERM", "PAGER", "LANG", "LC_ALL", "LC_CTYPE"),
    script_variable="BASH_ENV",
)


@dataclass(frozen=True)
class Codex:
    _environ: Mapping[str, str] = field(repr=False)
    reports_cost = False

    def ready(self, model: str | None, project: Project = NO_PROJECT) -> None:
        """Codex takes no route from a project's settings."""
        settings = CodexSettings.of(self._environ)
        with no_other_agent(if_chosen=settings.choose_a_route):
            self._installation()
            route_of(settings)
            require_unattended_work(settings)

    def servers(self) -> list[str]:
        return [route_of(CodexSettings.of(self._environ)).upstream.url]

    def secrets(self) -> set[str]:
        found = set(printed_keys.values())
        with suppress(NotReady):
            settings = CodexSettings.of(self._environ)
            found |= keys_among(settings.headers) | ({key} if (key := settings.providers_key) else set())
            for only in ("api", "chatgpt"):
                found |= {credential.secret} if (credential := find_credential(settings.environ, only)) else set()
        return found

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        home, progress, saved, setup = Home.under(turn.scratch), CodexProgress(watcher), turn.session, CodexSetup({})
        with invocation(self, "openai", turn, progress):
            own = await in_thread(CodexSettings.of, self._environ)
            setup = await in_thread(setup_for_work, home, turn, own.users)
            session = CodexSession.open(home, turn.session, declared(tool))
            options = setup.thread_options | {"dynamicTools": declared(tool)}
            try:
                async with self._server(turn, home, own, setup, progress, tool) as server:
                    await _open_thread(server, turn, session, progress, options)
                    async for _ in _requests(server, progress, turn.message):
                        watcher.spent(progress.tokens)
                        await watcher.checkpoint(lambda: session.read(progress.thread))
                    await server.finish()
            finally:
                saved = session.read(progress.thread)
        return progress.reply(saved, notes=setup.notes)

    async def answer(self, turn: Prompting) -> Reply:
        home, progress, used_tool = Home.under(turn.scratch), CodexProgress(CallLog()), False
        with invocation(self, "openai", turn, progress):
            own = await in_thread(CodexSettings.of, self._environ)
            setup = await in_thread(setup_for_answer, turn, own.users)
            session = CodexSession.open(home, turn.session, tools=[])
            catalog = await catalog_without_tools(self._installation(), self._furnished(turn.sandbox, home))
            no_tools = NO_TOOLS | {"model_catalog_json": str(home.write("catalog.json", catalog))}
            async with self._server(turn, home, own, CodexSetup(setup.settings | no_tools), progress) as server:
                await _open_thread(server, turn, session, progress, {})
                async for _ in _requests(server, progress, turn.message):
                    if used_tool := session.called_tool(progress.thread):
                        break  # Codex would refuse the call and ask again, without end
        return progress.reply(turn.session, used_tool=used_tool)

    @asynccontextmanager
    async def _server(
        self,
        turn: Prompting,
        home: Home,
        own: CodexSettings,
        setup: CodexSetup,
        progress: CodexProgress,
        tool: ControllerTool | None = None,
    ) -> AsyncIterator[AppServer]:
        """Run a logged-in server, whose credential is in its memory and nowhere else."""
        route = route_of(own)
        credential = route.credential
        async with AsyncExitStack() as running:
            relay = await running.enter_async_context(relayed(route.upstream, own.environ, turn, progress))
            settings = settings_for(turn.sandbox.root, relay.url, hosts_server=not route.leads_to_openai)
            settings |= setup.settings | picked(own.files, ACCOUNT_SETTINGS)
            settings["cli_auth_credentials_store"] = "ephemeral" if isinstance(credential, ApiKey) else "file"
            argv = [str(self._installation().program), "app-server", *flags(settings)]
            mounts = (home.fixed("config.toml", b""), *setup.mounts, *own.managed_mounts(home))
            sandbox = self._furnished(turn.sandbox, home).plus(*mounts, reach=[relay.url])
            with _login_file(home, credential):
                server = AppServer(await running.enter_async_context(open_channel(sandbox, argv, turn)), tool)
                await server.initialize()
            if isinstance(credential, ApiKey):
                await server.call("account/login/start", {"type": "apiKey", "apiKey": credential.secret})
            yield server

    def _furnished(self, sandbox: Sandbox, home: Home) -> Sandbox:
        sandbox = CLI_VARIABLES.given(sandbox, home, {"CODEX_HOME": str(INSIDE)})
        return sandbox.plus(*self._installation().mounts, home.mount)

    def _installation(self) -> CliInstallation:
        return find_installation("codex", "codex_cli_bin", "bin/codex", self._environ)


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
    _require_as_asked(opened)


def _require_as_asked(opened: Json) -> None:
    """A company's requirements, which Codex may fetch for itself, overrule what was asked with no error."""
    granted = {
        "provider": (opened.get("modelProvider"), PROVIDER),
        "sandbox": (mapping(opened.get("sandbox")).get("type"), "dangerFullAccess"),
        "approval policy": (opened.get("approvalPolicy"), "never"),
    }
    for what, (got, asked) in granted.items():
        if got != asked:
            raise CliFailure(
                f"Codex took the {what} `{got}` in place of `{asked}`, as your company's requirements may demand. "
                "No request was made. Ask your administrator, or name another --agent."
            )


async def _requests(server: AppServer, progress: CodexProgress, prompt: str) -> AsyncIterator[None]:
    """Run the turn, and yield whenever a request to the model and its tool calls have come to an end."""
    await server.call("turn/start", {"threadId": progress.thread, "input": [{"type": "text", "text": prompt}]})
    while not progress.done:
        message = await server.notification()
        progress.read(message)
        if message.get("method") == USAGE:
            yield
