"""OpenAI's Responses API, translated to and from the Chat Completions form in which a session is kept."""

import json
from collections.abc import Iterator

from borneout.agents.fields import Json, mapping, mappings, parsed, prose, string
from borneout.agents.model_errors import ServerUnavailable, error_for_shape, error_in, last_event
from borneout.agents.model_replies import tokens_of
from borneout.agents.openai.completion import Completion, ToolCall
from borneout.agents.openai.shell import BASH

REASONING_ITEMS = "reasoning_items"
"""The key under which a message keeps its encrypted reasoning."""
SHELL = {
    "name": "exec_command",
    "description": BASH["description"],
    "parameters": {"type": "object", "properties": {"cmd": {"type": "string"}}, "required": ["cmd"]},
}
"""The shell has the name under which Codex offers it to the same models."""


def responses_request(
    messages: list[Json], functions: list[Json], effort: str | None, cap: int | None, *, include_reasoning: bool
) -> Json:
    """The server stores nothing, so the reasoning travels with the conversation."""
    tools = [{"type": "function", "strict": False, **(SHELL if tool is BASH else tool)} for tool in functions]
    optional = {
        "tools": tools,
        "include": include_reasoning and ["reasoning.encrypted_content"],
        "reasoning": effort and {"effort": effort},
        "max_output_tokens": cap,
    }
    return {
        "input": [item for message in messages for item in _items(message)],
        "stream": True,
        "store": False,
        **{name: value for name, value in optional.items() if value},
    }


def read_response(body: bytes) -> Completion:
    event = last_event(body)
    if error := error_in(event):
        raise error
    response = mapping(event.get("response")) or event
    if response.get("status") not in ("completed", "incomplete"):
        if string(event.get("type")).startswith("response."):
            raise ServerUnavailable("The model's reply ended before it was complete.")
        raise error_for_shape(body, "response")
    output = mappings(response.get("output"))
    thoughts = [item for item in output if item.get("type") == "reasoning" and item.get("encrypted_content")]
    texts = [prose(item.get("content")) for item in output if item.get("type") == "message"]
    return Completion(
        text="".join(texts[-1:]).strip(),
        calls=tuple(_tool_call(item) for item in output if item.get("type") == "function_call"),
        tokens=tokens_of(response.get("usage")),
        cut_short=response["status"] == "incomplete",
        reasoning={REASONING_ITEMS: thoughts} if thoughts else {},
    )


def _items(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        return
    for thought in message.get(REASONING_ITEMS, []):
        yield {"type": "reasoning", "summary": [], "encrypted_content": thought["encrypted_content"]}
    if message["content"] or not message.get("tool_calls"):
        yield {"role": message["role"], "content": message["content"]}
    for call in message.get("tool_calls", []):
        function = call["function"]
        if function["name"] == BASH["name"]:
            command = json.loads(function["arguments"]).get("command")
            function = {"name": SHELL["name"], "arguments": json.dumps({"cmd": command})}
        yield {"type": "function_call", "call_id": call["id"], **function}


def _tool_call(item: Json) -> ToolCall:
    name = string(item.get("name")) or "unnamed"
    arguments = parsed(string(item.get("arguments")))
    if name == SHELL["name"]:
        name = BASH["name"]
        arguments = arguments and {"command": arguments.get("cmd")}
    return ToolCall(string(item.get("call_id")), name, arguments, extra={})
