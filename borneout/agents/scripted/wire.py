"""A scripted step, as each vendor's API would send it. Its "usage" says what tokens to report."""

import base64
import json
import shlex
import struct
import uuid
import zlib
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def anthropic_message(step: Json, model: str) -> Json:
    if "command" in step:
        step = {**step, "tool": "Bash", "input": {"command": step["command"], **step.get("args", {})}}
    elif "write" in step:
        step = {**step, "tool": "Write", "input": {"file_path": step["write"], "content": step["content"]}}
    content: list[Json] = []
    if "reasoning" in step:
        content.append({"type": "thinking", "thinking": step["reasoning"], "signature": "mock"})
    if "tool" in step:
        content.append({"type": "tool_use", "id": new_id("toolu"), "name": step["tool"], "input": step["input"]})
    else:
        content.append({"type": "text", "text": step["text"]})
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if "tool" in step else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": step["usage"]["input"] - step["usage"]["cached"],
            "cache_read_input_tokens": step["usage"]["cached"],
            "output_tokens": step["usage"]["output"],
        },
    }


def anthropic_events(message: Json) -> Iterator[Json]:
    usage = {**message["usage"], "output_tokens": 0}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = {**block, kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        if kind == "thinking":
            delta = {"type": "signature_delta", "signature": block["signature"]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def bedrock_frame(event: Json) -> bytes:
    """Return one of Anthropic's events in AWS's binary event stream."""
    named = {b":event-type": b"chunk", b":message-type": b"event", b":content-type": b"application/json"}
    headers = b"".join(bytes([len(key)]) + key + struct.pack(">BH", 7, len(text)) + text for key, text in named.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def responses_item(step: Json, tools: list[str]) -> Json:
    if "text" in step:
        content = [{"type": "output_text", "text": step["text"], "annotations": []}]
        return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    value: Json | str
    if "command" in step:
        name, value = "exec_command", {"cmd": step["command"], **step.get("args", {})}
    elif "write" in step:
        added = "".join(f"+{line}\n" for line in step["content"].splitlines())
        name, value = "apply_patch", f"*** Begin Patch\n*** Add File: {step['write']}\n{added}*** End Patch\n"
    else:
        name, value = step["tool"], step["input"]
    if "namespace" not in step and name not in tools and "exec" in tools:  # code mode: call it from JavaScript
        name, value = "exec", f"text(await tools.{name}({json.dumps(value)}));"
    call = {"call_id": new_id("call"), "name": name}
    if "namespace" in step:
        call["namespace"] = step["namespace"]
    if isinstance(value, str):
        return {"type": "custom_tool_call", "id": new_id("ctc"), **call, "input": value}
    return {"type": "function_call", "id": new_id("fc"), **call, "arguments": json.dumps(value)}


def responses_events(step: Json, tools: list[str]) -> Iterator[Json]:
    output = [responses_item(step, tools)]
    if "reasoning" in step:
        summary = [{"type": "summary_text", "text": step["reasoning"]}]
        output.insert(0, {"type": "reasoning", "id": new_id("rs"), "summary": summary, "encrypted_content": "mock"})
    response = {"id": new_id("resp"), "object": "response"}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(output):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = _openai_usage(step["usage"], "input_tokens", "output_tokens")
    done = {**response, "status": "completed", "output": output, "usage": usage}
    yield {"type": "response.completed", "response": done}


def chat_completion(step: Json, model: str) -> Json:
    if "write" in step:
        step = {**step, "command": f"printf %s {shlex.quote(step['content'])} > {shlex.quote(step['write'])}"}
    if "command" in step:
        step = {**step, "tool": "bash", "input": {"command": step["command"], **step.get("args", {})}}
    message: Json = {"role": "assistant", "content": step.get("text")}
    if "reasoning" in step:
        details = [{"type": "reasoning.encrypted", "data": "mock"}]
        message |= {"reasoning_content": step["reasoning"], "reasoning": step["reasoning"]}
        message["reasoning_details"] = details
    if "tool" in step:
        arguments = step["input"] if isinstance(step["input"], str) else json.dumps(step["input"])
        function = {"name": step["tool"], "arguments": arguments}
        message["tool_calls"] = [{"id": new_id("call"), "type": "function", "function": function}]
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if "tool" in step else "stop"}],
        "usage": _openai_usage(step["usage"], "prompt_tokens", "completion_tokens"),
    }


def chat_chunks(completion: Json) -> Iterator[Json]:
    """Return a chat completion as the chunks of a stream."""
    choice = completion["choices"][0]
    calls = [{"index": at, **call} for at, call in enumerate(choice["message"].get("tool_calls", []))]
    chunk = {"id": completion["id"], "object": "chat.completion.chunk", "created": 0, "model": completion["model"]}
    yield {**chunk, "choices": [{"index": 0, "delta": {**choice["message"], "tool_calls": calls or None}}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**chunk, "choices": [], "usage": completion["usage"]}


def gemini_response(step: Json) -> Json:
    if "command" in step:
        step = {**step, "tool": "run_shell_command", "input": {"command": step["command"], **step.get("args", {})}}
    elif "write" in step:
        step = {**step, "tool": "write_file", "input": {"file_path": step["write"], "content": step["content"]}}
    parts = [{"text": step["reasoning"], "thought": True}] if "reasoning" in step else []
    parts.append(
        {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    )
    usage = step["usage"]
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": usage["input"],
            "cachedContentTokenCount": usage["cached"],
            "candidatesTokenCount": usage["output"],
            "totalTokenCount": usage["input"] + usage["output"],
        },
    }


def error_of(step: Json) -> Json:
    kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
    error = {"type": kinds.get(step["error"], "api") + "_error"}
    error["message"] = step.get("message", f"mock error {step['error']}")
    return error | ({"code": step["code"]} if "code" in step else {})


def _openai_usage(usage: Json, input_name: str, output_name: str) -> Json:
    return {
        input_name: usage["input"],
        f"{input_name}_details": {"cached_tokens": usage["cached"]},
        output_name: usage["output"],
        "total_tokens": usage["input"] + usage["output"],
    }
