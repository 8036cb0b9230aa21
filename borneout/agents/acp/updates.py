"""What an ACP agent's updates say of a turn.

Version 1 of the protocol has no field for a command or its exit code. An exit code is taken only from a number in the
call's structured output, never from its text. A call that ends without one is `unreported`.
"""

import posixpath
import re
from dataclasses import dataclass, field

from borneout.acceptance.records.ledger import CallResult
from borneout.agents.codex.items import command_of
from borneout.agents.fields import Json, mapping, mappings, string
from borneout.agents.invocation import TurnProgress
from borneout.agents.protocol import CallListener, SessionMessage

EDITS = ("edit", "delete", "move")
EXIT_FIELDS = ("exit", "exit_code", "exitCode")
KEPT_CHARACTERS = 4000
_GEMINI_FOLDER = re.compile(r"\[in ([^\]\n]+)\]")
"""Gemini CLI names a call's folder only in the description that comes before its output."""


@dataclass
class AcpProgress(TurnProgress):
    listener: CallListener
    messages: list[SessionMessage]
    root: str
    called_tool: bool = False
    called_model: bool = False
    """A request has passed the relay."""
    _calls: dict[str, Json] = field(default_factory=dict)
    """All that has been said of each call that has yet to end."""
    _begun: set[str] = field(default_factory=set)

    def read(self, update: Json) -> bool:
        """Take in an update, and return whether it ended a call."""
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}:
                self.text += string(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call_id)}:
                self.called_tool = True
                self.keep_text()
                self.text = ""
                return self._call(call_id, update)
        return False

    def keep_text(self) -> None:
        if self.text:
            self.messages.append(SessionMessage("assistant", self.text))

    def _call(self, call_id: str, update: Json) -> bool:
        call = self._calls[call_id] = self._calls.get(call_id, {}) | update
        ended = call.get("status") in ("completed", "failed")
        is_shell = call.get("kind") == "execute"
        arguments = mapping(call.get("rawInput"))
        command = command_of(arguments) or string(call.get("title"))
        output = "".join(string(mapping(part.get("content")).get("text")) for part in mappings(call.get("content")))
        if call_id not in self._begun and (ended or call.get("status") == "in_progress"):
            self._begun.add(call_id)
            self.messages.append(SessionMessage("call", command))
            if is_shell:
                self.listener.began(call_id, command, self._folder(arguments, "" if ended else output))
        if not ended:
            return False
        del self._calls[call_id]
        self._begun.discard(call_id)
        whole_lines = output if len(output) <= KEPT_CHARACTERS else output[:KEPT_CHARACTERS].rpartition("\n")[0]
        self.messages.append(SessionMessage("result", whole_lines))
        if is_shell:
            self.listener.ended(call_id, _result(call))
        elif call.get("kind") in EDITS and call["status"] == "completed":
            self.listener.edited()
        return True

    def _folder(self, arguments: Json, description: str) -> str | None:
        described = _GEMINI_FOLDER.match(description)
        named = string(arguments.get("workdir") or arguments.get("cwd") or (described and described[1]))
        return posixpath.normpath(posixpath.join(self.root, named)) if named else None


def _result(call: Json) -> CallResult:
    output = mapping(call.get("rawOutput"))
    fields = output | mapping(output.get("metadata"))
    codes = [fields[name] for name in EXIT_FIELDS if name in fields]
    if any(type(code) is int and code != 0 for code in codes):
        return "failed"
    if call["status"] != "completed" or any(type(code) is not int for code in codes):
        return "unknown"
    return "passed" if codes else "unreported"
