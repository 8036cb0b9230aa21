"""A small shell agent for any server with one of OpenAI's APIs. It calls the model from outside the sandbox.

A request's `max_tokens` overrides a local server's own cap, so an answer's cap starts low. `response_format` is not
relied on, since llama.cpp's server accepts it and does not enforce it.
"""

from dataclasses import dataclass, field, replace

from borneout.acceptance.records.base import NotReady
from borneout.acceptance.records.usage import total_of
from borneout.agents.credentials import without
from borneout.agents.fields import Json, string
from borneout.agents.invocation import TurnProgress
from borneout.agents.model_client import model_client
from borneout.agents.model_errors import ModelError
from borneout.agents.openai.completion import Completion, ToolCall
from borneout.agents.openai.conversation import Conversation
from borneout.agents.openai.server import ModelServer
from borneout.agents.openai.shell import BASH, run_command
from borneout.agents.project_setup import project_setup
from borneout.agents.protocol import ControllerTool, Prompting, Reply, TurnWatcher
from borneout.agents.relayed_vendors import OPENAI, VendorAgent
from borneout.agents.settings_files import NO_PROJECT, Project
from borneout.system.threads import in_thread

STEP_LIMIT = 1500
"""Model calls in one turn. The policy's budgets are the finer bound."""
TOKENS_PER_LINE = 32
"""An answer has at most an entry for each line of its prompt. A small model rambles up to whatever cap it is given."""
ANSWER_TOKENS = 8192
THINKING_TOKENS = 32_768
"""A reasoning model's thoughts count against the cap."""
OTHER_AGENTS_SETTINGS = (".claude/settings.json", ".mcp.json", ".codex/config.toml", ".codex/hooks.json")
ROLE = (
    "You are a software engineer working alone in the git repository at {root}. Use the shell tool to read, edit and "
    "test. Nobody can answer questions. A message with no tool call ends your turn, so send one only when you are done."
)


class ShellAgent(VendorAgent):
    known_vendors = (OPENAI,)

    def ready(self, model: str | None, project: Project = NO_PROJECT) -> None:
        if not self.vendors_set_up():
            raise NotReady("Set OPENAI_API_KEY, or OPENAI_BASE_URL for a Chat Completions server of your own.")
        if not model:
            raise NotReady("The openai agent has no default model. Name one with --model.")

    async def work(self, turn: Prompting, watcher: TurnWatcher, tool: ControllerTool | None = None) -> Reply:
        self.ready(turn.model)
        instructions, setup = await in_thread(project_setup, turn, *OTHER_AGENTS_SETTINGS)
        work = _Work(turn, watcher, tool)
        try:
            work.open(instructions.with_index(instructions.skills))
            async with model_client(OPENAI.upstream(self._environ), self._environ, turn) as client:
                work.progress.text = await work.run(ModelServer(client, turn))
        except ModelError as error:
            self._fail(work.progress, error)
        return work.progress.reply(work.session(), notes=setup.notes)

    async def answer(self, turn: Prompting) -> Reply:
        self.ready(turn.model)
        try:
            conversation = Conversation() if turn.session is None else Conversation.load(turn.session)
            conversation.say("user", turn.message)
            async with model_client(OPENAI.upstream(self._environ), self._environ, turn) as client:
                completion = await _short_answer(ModelServer(client, turn), conversation, turn.prompt)
        except ModelError as error:
            self._fail(progress := TurnProgress(), error)
            return progress.reply(turn.session)
        return Reply(completion.text, turn.session, completion.tokens, used_tool=bool(completion.calls))

    def _fail(self, progress: TurnProgress, error: ModelError) -> None:
        progress.fail(error)
        progress.failure = without(self.secrets(), str(error))


async def _short_answer(server: ModelServer, conversation: Conversation, prompt: str) -> Completion:
    """Ask with a low cap, and again with a high one if that cut off the model's thoughts or its JSON."""
    cap = min(TOKENS_PER_LINE * max(len(prompt.splitlines()), 8), ANSWER_TOKENS)
    first = await server.complete(conversation, [], cap)
    thought = bool(first.reasoning) or len(first.text) < cap  # a token of text is at least a character
    began_json = first.text.startswith(("{", "```")) and cap < ANSWER_TOKENS
    if not (first.cut_short and (thought or began_json)):
        return first
    second = await server.complete(conversation, [], THINKING_TOKENS if thought else ANSWER_TOKENS)
    return replace(second, tokens=total_of([first.tokens, second.tokens]))


@dataclass
class _Work:
    """One primary turn."""

    turn: Prompting
    watcher: TurnWatcher
    tool: ControllerTool | None
    conversation: Conversation = field(default_factory=Conversation)
    progress: TurnProgress = field(default_factory=TurnProgress)

    def session(self) -> bytes | None:
        return self.conversation.dump() if self.conversation.messages else None

    def open(self, instructions: str) -> None:
        if self.turn.session is None:
            self.conversation.say("system", f"{ROLE.format(root=self.turn.sandbox.root)}\n\n{instructions}".strip())
        else:
            self.conversation = Conversation.load(self.turn.session)

    async def run(self, server: ModelServer) -> str:
        if not self.turn.prompt and (finished := self.conversation.final_message) is not None:
            return finished
        if self.turn.prompt or self.conversation.messages[-1]["role"] != "user":
            self.conversation.say("user", self.turn.message)
        for _ in range(STEP_LIMIT):
            await self._step(server)
            if (final := self.conversation.final_message) is not None:
                return final
        raise ModelError(f"The agent had not finished after {STEP_LIMIT} steps.")

    async def _step(self, server: ModelServer) -> None:
        self.conversation.elide()
        completion = await server.complete(self.conversation, self._offered())
        self.progress.tokens = total_of([self.progress.tokens, completion.tokens])
        self.progress.context_tokens = completion.tokens.input_tokens
        self.watcher.spent(self.progress.tokens)
        if completion.cut_short and not (completion.calls or completion.text):
            raise ModelError("The model reached its limit on output before it said anything.")
        self.conversation.hear(completion)
        for call in completion.calls:
            self.conversation.report(call, await self._serve(call))
            await self.watcher.checkpoint(self.conversation.dump)

    def _offered(self) -> list[Json]:
        if self.tool is None:
            return [BASH]
        own = {"name": self.tool.name, "description": self.tool.description, "parameters": dict(self.tool.schema)}
        return [BASH, own]

    async def _serve(self, call: ToolCall) -> str:
        if call.arguments is None:
            return "Error: the arguments are not a JSON object. Nothing was run."
        if self.tool and call.name == self.tool.name:
            return await self.tool.call(call.arguments)
        if call.name != BASH["name"]:
            return f"Error: there is no tool named {call.name!r}. Use bash."
        command = string(call.arguments.get("command"))
        if not command.strip() or "\0" in command:
            return 'Error: bash takes {"command": "..."}, a string with no NUL in it. Nothing was run.'
        return await run_command(command, self.turn.sandbox, self.watcher)
