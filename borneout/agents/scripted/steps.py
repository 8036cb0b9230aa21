"""Which step of a script answers a request.

The script, every key optional:

    {"steps": ["pytest -q", STEP, ...],    one per request that offers tools
     "final": "Done.",                     said once the steps are used up
     "replies": ["first", "second"],       for a tool-less request after the first, second... turn; the last repeats
     "judge": "verdict",                   instead, where the model has not yet spoken
     "asked": {"MARKER": "answer"},        before "judge", where the request holds MARKER
     "branches": {"MARKER": {...}}}        each with any of the five keys above

An `asked` answer may be a list, which is given in turn with the last repeating. Unless `asked` says otherwise, a review
gets no objections and a request for a plan gets an empty one. A reviewer with tools answers at once too, unless
"branches" has the marker '"objections"'.

A user message that contains a MARKER starts that branch: a second attempt, a subtask. A branch's `replies` and `judge`
win over the script's. A STEP is a shell command or one of these, and a reply may take the same forms:

    {"command": "make", "args": {...}}     args: more fields for the shell tool
    {"write": "/abs/file", "content": "x"} the agent's own editing tool
    {"tool": "delegate", "input": {...}}   any tool, offered or not ("namespace" too); an MCP prefix may be left out
    {"error": 500}                         an HTTP error, on every retry; may add "message", "code" and "headers"
    {"error": 529, "in_body": true}        the same, inside a reply that began with HTTP 200
    {"endless": 1024}                      a reply that never ends, so many bytes at a time
    {"text": "..."}                        a message, which ends the turn

Any of them may add "delay" (seconds), "reasoning" (text) or "usage" ({"input": 9, "cached": 5, "output": 1}). All but
the place in an `asked` list is read off the conversation, so any number of runs, resumes and forks can share one
script. `vendors.py` describes further keys.
"""

from collections import Counter
from dataclasses import dataclass

from borneout.agents.scripted.wire import Json

CALLS = ("tool_use", "function_call", "custom_tool_call")
REVIEW = '"objections"'
ASKED = {REVIEW: '{"objections": []}', '"plan"': '{"plan": []}'}
FILLER = "No response requested."
"""Claude Code closes an interrupted turn with this message of its own."""


@dataclass
class _BranchProgress:
    """The script or a branch, and what the model has done since the conversation entered it."""

    branch: Json
    calls: int = 0
    turns: int = 0


def conversation(body: Json) -> list[Json]:
    if "contents" in body:
        return [_from_gemini(content) for content in body["contents"]]
    items = body.get("messages") or body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _from_gemini(content: Json) -> Json:
    kinds = {"text": "text", "functionCall": "tool_use", "functionResponse": "tool_result"}
    parts = [{"type": kind, **part} for part in content["parts"] for key, kind in kinds.items() if key in part]
    return {"role": "assistant" if content.get("role") == "model" else "user", "content": parts}


def blocks(item: Json) -> list[Json]:
    content = item.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def offered_tools(body: Json) -> list[str]:
    """Name every tool offered, at the top level or inside a conversation item."""
    tools = [tool for holder in (body, *conversation(body)) for tool in holder.get("tools") or [] if tool]
    # A namespace groups several, and so does Gemini.
    groups = (tool.get("functionDeclarations", tool.get("tools") or [tool]) for tool in tools)
    return [leaf.get("function", leaf).get("name") or leaf["type"] for group in groups for leaf in group]


def is_fresh(body: Json) -> bool:
    """A new conversation, such as a judge's, and not a resumed one."""
    return not any(map(_is_the_models, conversation(body)))


def _is_the_models(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in CALLS


def is_a_review(body: Json) -> bool:
    return REVIEW in _user_text(conversation(body))


def _user_text(items: list[Json]) -> str:
    return "\n".join(part.get("text") or "" for item in items if item.get("role") == "user" for part in blocks(item))


def next_step(script: Json, body: Json, times_asked: Counter[str] | None = None) -> Json:
    """Return the step that answers a request. `times_asked` keeps the place in each `asked` list."""
    reviews_at_once = is_a_review(body) and REVIEW not in script.get("branches", {})
    if (tools := offered_tools(body)) and not reviews_at_once:
        return _named_as_offered(_work(_visits(script, conversation(body))[-1]), tools)
    reply = _asked(script, body, Counter() if times_asked is None else times_asked)
    if reply is None:
        reply = _reply(script, body)
    return {"text": reply} if isinstance(reply, str) else reply


def _work(visit: _BranchProgress) -> Json:
    steps = visit.branch.get("steps", [])
    if visit.calls >= len(steps):
        return {"text": visit.branch.get("final", "Done.")}
    step: Json | str = steps[visit.calls]
    return {"command": step} if isinstance(step, str) else step


def _asked(script: Json, body: Json, times_asked: Counter[str]) -> Json | str | None:
    if not is_fresh(body):
        return None
    items = conversation(body)
    text = _user_text(items)
    tables = [visit.branch.get("asked", {}) for visit in reversed(_visits(script, items))]
    for table in (*tables, ASKED):
        for marker, answer in table.items():
            if marker in text:
                answers: list[Json | str] = answer if isinstance(answer, list) else [answer]
                times_asked[marker] += 1
                return answers[min(times_asked[marker], len(answers)) - 1]
    return None


def _reply(script: Json, body: Json) -> Json | str:
    items, fresh = conversation(body), is_fresh(body)
    while not fresh and not _is_the_models(items[-1]):
        items = items[:-1]  # the question may quote the task, marker and all
    visits = _visits(script, items)[::-1]
    judges = [visit.branch["judge"] for visit in visits if fresh and "judge" in visit.branch]
    replies = [
        listed[min(max(visit.turns, 1), len(listed)) - 1] for visit in visits if (listed := visit.branch.get("replies"))
    ]
    found: list[Json | str] = [*judges, *replies, "No reply was scripted."]
    return found[0]


def _visits(script: Json, items: list[Json]) -> list[_BranchProgress]:
    visits = [_BranchProgress(script)]
    for item in items:
        calls = len(item.get("tool_calls") or []) + sum(part.get("type") in CALLS for part in (item, *blocks(item)))
        text = "".join(part.get("text") or part.get("encrypted_content") or "" for part in blocks(item))
        visits[-1].calls += calls
        if item.get("role") == "assistant" and not calls and text != FILLER:
            for visit in visits:
                visit.turns += 1
        elif item.get("role") == "user" or item.get("type") == "agent_message":
            for branch in (branch for marker, branch in script.get("branches", {}).items() if marker in text):
                turns = next((visit.turns for visit in visits if visit.branch is branch), 0)
                visits.append(_BranchProgress(branch, turns=turns))
    return visits


def _named_as_offered(step: Json, tools: list[str]) -> Json:
    """Lets one script call `delegate` in every agent, though Claude Code prefixes the name with its server's."""
    prefixed = [name for name in tools if "tool" in step and name.endswith(f"__{step['tool']}")]
    return {**step, "tool": prefixed[0]} if prefixed else step
