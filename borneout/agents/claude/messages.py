"""Shell calls in Claude Code's messages, which are much the same on its stream and on disk.

There is no exit code. A call passed only if nothing marks it as an error, a tolerated non-zero exit or unfinished.
"""

from dataclasses import dataclass, field

from borneout.acceptance.records.ledger import CallResult
from borneout.agents.fields import Json, mapping, mappings, string
from borneout.agents.protocol import CallListener

EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
UNFINISHED = ("backgroundTaskId", "timedOutAfterMs", "interrupted")


def blocks(row: Json, kind: str) -> list[Json]:
    return [block for block in mappings(mapping(row.get("message")).get("content")) if block.get("type") == kind]


@dataclass
class CallReader:
    listener: CallListener
    _shell: dict[str, bool] = field(default_factory=dict)
    """Each open call, and whether it asked for the background."""
    _edits: set[str] = field(default_factory=set)

    def read(self, row: Json) -> None:
        if row.get("type") == "assistant":
            for use in blocks(row, "tool_use"):
                self._use(use, string(row.get("cwd")) or None)
        elif row.get("type") == "user":
            for result in blocks(row, "tool_result"):
                self._result(result, mapping(row.get("tool_use_result") or row.get("toolUseResult")))

    def _use(self, use: Json, cwd: str | None) -> None:
        call_id, arguments = string(use.get("id")), mapping(use.get("input"))
        if use.get("name") in EDITORS:
            self._edits.add(call_id)
        elif use.get("name") == "Bash" and (command := string(arguments.get("command"))):
            self._shell[call_id] = bool(arguments.get("run_in_background"))
            self.listener.began(call_id, command, cwd)

    def _result(self, result: Json, details: Json) -> None:
        call_id = string(result.get("tool_use_id"))
        if call_id in self._shell:
            self.listener.ended(call_id, _judge(result, details, background=self._shell.pop(call_id)))
        elif call_id in self._edits and not result.get("is_error"):
            self.listener.edited()


def _judge(result: Json, details: Json, *, background: bool) -> CallResult:
    if result.get("is_error") or details.get("returnCodeInterpretation"):
        return "failed"
    return "unknown" if background or any(details.get(name) for name in UNFINISHED) else "passed"
