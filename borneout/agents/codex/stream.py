"""What the notifications of Codex's app-server say of a turn."""

from dataclasses import dataclass, field

from borneout.acceptance.records.usage import Tokens
from borneout.agents.codex.items import command_of, folder_of, is_call, result_of
from borneout.agents.fields import Json, count, mapping, string
from borneout.agents.invocation import TurnProgress
from borneout.agents.protocol import CallListener

USAGE = "thread/tokenUsage/updated"


@dataclass
class CodexProgress(TurnProgress):
    listener: CallListener
    thread: str = ""
    earlier: Tokens = field(default_factory=Tokens)
    """A thread's totals run on across resumes."""
    _begun: set[str] = field(default_factory=set)

    def read(self, message: Json) -> None:
        method, params = message.get("method"), mapping(message.get("params"))
        if method in ("item/started", "item/completed"):
            self._call(mapping(params.get("item")), completed=method == "item/completed")
        if params.get("threadId") != self.thread:
            return
        match method, params:
            case "item/completed", {"item": {"type": "agentMessage", "text": text}}:
                self.text = string(text)
            case "thread/tokenUsage/updated", {"tokenUsage": {"total": dict(total)} as usage}:
                self.tokens = Tokens(
                    input_tokens=count(count(total.get("inputTokens")) - self.earlier.input_tokens),
                    cached_input_tokens=count(count(total.get("cachedInputTokens")) - self.earlier.cached_input_tokens),
                    output_tokens=count(count(total.get("outputTokens")) - self.earlier.output_tokens),
                )
                self.context_tokens = count(mapping(usage.get("last")).get("inputTokens"))
            case "turn/completed", {"turn": {"status": "completed"}}:
                self.done = True
            case "turn/completed", {"turn": dict(turn)}:
                self._fail(mapping(turn.get("error")) or {"message": f"the turn was {turn.get('status')}"})

    def _call(self, item: Json, *, completed: bool) -> None:
        if item.get("type") == "fileChange" and completed and item.get("status") == "completed":
            self.listener.edited()
        if item.get("type") != "commandExecution" or not is_call(item):
            return
        if (call_id := string(item.get("id"))) not in self._begun:
            self._begun.add(call_id)
            self.listener.began(call_id, command_of(item), folder_of(item))
        if completed:
            self.listener.ended(call_id, result_of(item))

    def _fail(self, error: Json) -> None:
        self.done = True
        self.text = ""
        self.failure = f"Codex failed: {string(error.get('message'))} {string(error.get('additionalDetails'))}".strip()
