"""What the controller asks of an agent."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pydantic import JsonValue

from borneout.acceptance.records.agent_policy import Effort
from borneout.acceptance.records.ledger import CallResult
from borneout.acceptance.records.policy import Budget, Policy
from borneout.acceptance.records.usage import Tokens
from borneout.agents.base_files import BaseFiles
from borneout.agents.settings_files import NO_PROJECT, Project
from borneout.sandbox.sandbox import Sandbox

CARRY_ON = (
    "You were interrupted, and your last command may not have finished. "
    "Look at the state of the repository, then carry on with the task."
)


class CallListener(Protocol):
    """Hears of an agent's calls, from its stream or its session file."""

    def began(self, call_id: str, command: str, cwd: str | None) -> None:
        """A shell call started. It stays `unknown` until `ended` says otherwise."""

    def ended(self, call_id: str, result: CallResult) -> None: ...

    def edited(self) -> None:
        """One of the agent's own editing tools changed a file."""


class TurnWatcher(CallListener, Protocol):
    """Hears of a primary turn as it happens. Any method may raise to end the turn: let that through."""

    def spent(self, tokens: Tokens) -> None:
        """What this turn has used so far, in all."""

    async def checkpoint(self, session: Callable[[], bytes]) -> None:
        """A point to resume from, after a tool's result. `session` is called only if the watcher wants it."""


@dataclass(frozen=True)
class ControllerTool:
    """A tool that the controller itself serves to the agent."""

    name: str
    description: str
    schema: Mapping[str, JsonValue]
    call: Callable[[JsonValue], Awaitable[str]]
    """Takes the arguments as the model wrote them, and may run for hours."""


@dataclass(frozen=True)
class Prompting:
    """Everything that an agent is given for one turn."""

    prompt: str
    model: str | None
    """None is the agent's own default."""
    sandbox: Sandbox
    scratch: Path
    """An empty folder for this turn alone. The sandbox sees only what the agent mounts of it."""
    session: bytes | None = None
    """The session of an earlier reply or checkpoint, perhaps on another machine. None starts a new session."""
    effort: Effort | None = None
    """None is the model's own default."""
    budget: Budget = field(default_factory=Budget)
    """What is left for this turn to spend."""
    policy: Policy = field(default_factory=Policy)
    """The run's policy, which says what prices apply and which parts of the project's set-up may run."""
    base: BaseFiles = field(default_factory=BaseFiles)
    """The project's instructions and settings are read from these files."""
    secrets: Collection[str] = field(kw_only=True, repr=False)
    """These values are masked in every request to the model. There is no default, so no caller can forget them."""

    @property
    def message(self) -> str:
        """What the agent is told. A turn that is resumed has no new prompt."""
        return self.prompt or CARRY_ON

    @property
    def project(self) -> Project:
        """A sandbox has the repository at the checkout's own path."""
        return Project(self.sandbox.root, self.base)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    """The final message, raw, with no reasoning."""
    session: bytes | None = None
    tokens: Tokens = field(default_factory=Tokens)
    """The tokens of this turn alone."""
    failure: str | None = None
    """Why the turn did not complete: an API error, a step limit, a crash."""
    used_tool: bool = False
    """The model called a tool, or tried to, in a turn that offered none."""
    transient: bool = False
    """The failure is an outage, an overload or a rate limit, which waiting may cure. The session can be resumed."""
    retry_after: float | None = None
    """The seconds that the server asked us to wait, if it said."""
    notes: tuple[str, ...] = ()
    """Sentences for the report, such as which parts of the project's set-up were left out."""
    context_tokens: int = 0
    """The input tokens of the turn's last request, which is the size of the session as the model sees it."""


class SessionMessage(NamedTuple):
    """One entry of a saved session. A `call` is a tool's call, and a `result` is what the tool gave back."""

    role: Literal["system", "user", "assistant", "call", "result"]
    text: str


class Agent(Protocol):
    """An agent is made from the worker's environment. The model's key never reaches a shell command.

    A failure of the model or the CLI is a `Reply`, not an exception. Cancelling kills every process.
    """

    @property
    def reports_cost(self) -> bool: ...

    def ready(self, model: str | None, project: Project = NO_PROJECT) -> None:
        """Raise `NotReady` if a key, a program or a model's name is missing. Costs nothing and is quick.

        It is `RouteRefused` if the agent's program would go to a server alone that it cannot be taken to here.
        """

    def servers(self) -> list[str]:
        """The addresses that the requests of a ready agent may go to."""

    def secrets(self) -> set[str]:
        """The keys and tokens that it holds, so that they can be redacted."""

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        """Work on the repository at `turn.sandbox.root`."""

    async def answer(self, turn: Prompting) -> Reply:
        """Reply once with no tools to a prompt that asks for a JSON object, leaving the session as it was.

        The sandbox holds an empty folder at its root.
        """
