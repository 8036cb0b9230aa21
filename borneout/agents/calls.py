"""Shell calls, collected from a stream or a session file."""

import json
from dataclasses import dataclass, field

from borneout.acceptance.records.ledger import CallResult, ShellCall
from borneout.agents.fields import mapping, parsed, string


@dataclass
class CallLog:
    """Numbers calls as they begin. Where two records of one call conflict, failure wins."""

    _calls: dict[str, ShellCall] = field(default_factory=dict)
    _edited: bool = False

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._calls

    @property
    def calls(self) -> tuple[ShellCall, ...]:
        return tuple(self._calls.values())

    def began(self, call_id: str, command: str, cwd: str | None) -> None:
        """A second record of the same call corrects its command and folder."""
        if known := self._calls.get(call_id):
            self._calls[call_id] = known.model_copy(update={"command": command, "cwd": cwd or known.cwd})
            return
        self._calls[call_id] = ShellCall(number=len(self._calls) + 1, command=command, cwd=cwd, after_edit=self._edited)
        self._edited = False

    def ended(self, call_id: str, result: CallResult) -> None:
        if (call := self._calls.get(call_id)) and call.result != "failed" and result != "unknown":
            self._calls[call_id] = call.model_copy(update={"result": result})

    def edited(self) -> None:
        self._edited = True


def call_text(tool: object, arguments: object) -> str:
    """Return a tool call as a person would read it: a shell call's command, or else the tool and its arguments."""
    fields = mapping(arguments) or parsed(string(arguments)) or {}
    command = string(fields.get("command")) or string(fields.get("cmd"))
    return command or string(f"{string(tool)} {string(arguments) or json.dumps(arguments, ensure_ascii=False)}")
