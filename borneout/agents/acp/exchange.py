"""One prompt to an ACP agent, through the protocol's own library."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import acp
from acp.schema import AllowedOutcome, DeniedOutcome, PermissionOption, RequestPermissionResponse, TextContentBlock
from pydantic import BaseModel, ValidationError

from borneout.acceptance.records.usage import total_of
from borneout.agents.acp.session import AcpSession
from borneout.agents.acp.updates import AcpProgress
from borneout.agents.channel import Channel, CliFailure
from borneout.agents.fields import Json
from borneout.agents.model_replies import tokens_in
from borneout.agents.protocol import SessionMessage, TurnWatcher
from borneout.system.threads import alongside

AUTH_REQUIRED = acp.RequestError.auth_required().code
UNCOUNTED = (
    "The agent calls its model past borneout's relay, so its spending cannot be counted. "
    "Have it use a relayed vendor's variables, or give its `budget` only `seconds`."
)


@dataclass
class AcpExchange:
    """The library calls back from tasks of its own, so what it hears waits in a queue for `run` to take in order."""

    session: AcpSession
    progress: AcpProgress
    watcher: TurnWatcher | None
    """Without one, the turn is a question, and may use no tool."""
    save: Callable[[], bytes]
    has_a_budget: bool = False
    auth_method: str | None = None
    _heard: "asyncio.Queue[Json | bytes | None]" = field(default_factory=asyncio.Queue)
    _offered_methods: list[str] = field(default_factory=list)
    _replaying: bool = False
    """An agent replays a session that it loads, and may still be at it when it takes the prompt."""

    async def run(self, channel: Channel, instructions: str, prompt: str) -> None:
        connection = acp.connect_to_agent(cast(acp.Client, self), *channel.streams)
        async with connection as agent, alongside(self._ask(agent, instructions, prompt)) as asking:
            asking.add_done_callback(lambda _: self._heard.put_nowait(None))
            try:
                while (heard := await self._heard.get()) is not None:
                    await self._take(heard)
                    if self.watcher is None and self.progress.called_tool:
                        return
                    if self.has_a_budget and self.progress.called_tool and not self.progress.called_model:
                        raise CliFailure(UNCOUNTED)
                asking.result()
            except (acp.RequestError, ValidationError) as error:
                self.progress.failure = f"The agent failed: {error} {getattr(error, 'data', None) or ''}"[:2000].strip()
                if getattr(error, "code", None) == AUTH_REQUIRED and not self.progress.called_model:
                    self.progress.failure += f". {self._how_to_sign_in()}"
            except ConnectionError:
                raise CliFailure(await channel.last_words()) from None
        self.progress.keep_text()

    def hear_call(self) -> None:
        self._replaying = False
        self.progress.called_model = True

    def hear_reply(self, body: bytes) -> None:
        self._heard.put_nowait(body)

    async def session_update(self, session_id: str, update: BaseModel, **_: object) -> None:
        if not self._replaying:
            self._heard.put_nowait(update.model_dump(by_alias=True, exclude_none=True, mode="json"))

    async def request_permission(
        self, options: list[PermissionOption], tool_call: BaseModel, **_: object
    ) -> RequestPermissionResponse:
        """The sandbox is the limit on a primary turn, so every call in one is allowed."""
        call = tool_call.model_dump(by_alias=True, exclude_none=True, mode="json")
        self._heard.put_nowait({**call, "sessionUpdate": "tool_call", "status": "in_progress"})
        allowing = sorted((option for option in options if option.kind.startswith("allow")), key=lambda o: o.kind)
        if self.watcher is None or not allowing:
            return RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=allowing[-1].option_id))

    async def _greet(self, agent: Any) -> None:
        greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            raise CliFailure(
                f"The agent speaks version {greeting.protocol_version} of the Agent Client Protocol, and borneout "
                f"speaks {acp.PROTOCOL_VERSION}. Use a release of it that does too."
            )
        self._offered_methods = [method.id for method in greeting.auth_methods or ()]
        if self.auth_method and self.auth_method not in self._offered_methods:
            raise CliFailure(f"The agent has no way to sign in named {self.auth_method!r}. {self._how_to_sign_in()}")
        if self.auth_method:
            await agent.authenticate(method_id=self.auth_method)

    def _how_to_sign_in(self) -> str:
        offered = ", ".join(self._offered_methods)[:500] or "none"
        return f"Set its `auth_method` in the policy's `acp_agents` to one that takes a key. It offers: {offered}."

    async def _ask(self, agent: Any, instructions: str, prompt: str) -> None:
        await self._greet(agent)
        session, opening = self.session, []
        if session.files:
            self._replaying = True
            await agent.load_session(cwd=self.progress.root, session_id=session.id, mcp_servers=[])
        else:
            session.id = (await agent.new_session(cwd=self.progress.root, mcp_servers=[])).session_id
            opening = [instructions, session.recap()]
        session.messages.append(SessionMessage("user", prompt))
        text = "\n\n".join(filter(None, (*opening, prompt)))
        # An agent takes a prompt that begins with a slash for one of its own commands.
        ended = await agent.prompt(
            session_id=session.id, prompt=[TextContentBlock(type="text", text=f"Message:\n{text}")]
        )
        if ended.stop_reason != "end_turn":
            self.progress.failure = f"The agent stopped before it was done: {ended.stop_reason}."

    async def _take(self, heard: Json | bytes) -> None:
        if isinstance(heard, bytes):
            request = tokens_in(heard)
            self.progress.tokens = total_of([self.progress.tokens, request])
            self.progress.context_tokens = request.input_tokens or self.progress.context_tokens
            if self.watcher:
                self.watcher.spent(self.progress.tokens)
        elif self.progress.read(heard) and self.watcher:
            await self.watcher.checkpoint(self.save)
