"""A scripted model on loopback, for running the real agents with no vendor account.

It serves Anthropic's Messages and OpenAI's Responses and Chat Completions. `steps.py` describes the script.
"""

import json
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from borneout.agents.scripted.steps import conversation, next_step, offered_tools
from borneout.agents.scripted.wire import Json, anthropic_events, anthropic_message, chat_completion, responses_events

KEY = "scripted-model-key-0000"


class ScriptedModel(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, script: Json) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Json] = []
        """Each with `path`, `tools` (the names offered), `body` and `time` (since the epoch). No headers."""
        self.times_asked: Counter[str] = Counter()
        self.closing = threading.Event()

    @property
    def environ(self) -> dict[str, str]:
        """What points every agent at this server."""
        urls = {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url}
        return urls | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}

    def record(self, path: str, tools: list[str], body: Json) -> None:
        """Messages that the previous request also held are kept once, or memory would grow as the square of a turn."""
        items, earlier = conversation(body), conversation(self.requests[-1]["body"]) if self.requests else []
        for at, (item, kept) in enumerate(zip(items, earlier, strict=False)):
            if item == kept:
                items[at] = kept
        self.requests.append({"path": path, "tools": tools, "body": body, "time": time.time()})

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # else the agent was cancelled while it waited
            super().handle_error(request, client_address)


@contextmanager
def scripted_model(script: Json) -> Iterator[ScriptedModel]:
    with ScriptedModel(script) as model:
        threading.Thread(target=model.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield model
        finally:
            model.closing.set()
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            tools = offered_tools(body)
        except (ValueError, AttributeError):
            return self.fail(400)
        self.server.record(path, tools, body)
        if not path.endswith(("/messages", "/responses", "/chat/completions")):
            return self.fail(404)
        step = next_step(self.server.script, body, self.server.times_asked)
        self.server.closing.wait(step.get("delay", 0))
        return self.play(step, path, body, tools)

    def play(self, step: Json, path: str, body: Json, tools: list[str]) -> None:
        model = body.get("model", "mock")
        if "error" in step:
            self.fail(step["error"])
        elif path.endswith("/responses"):
            self.stream(responses_events(step, tools))
        elif path.endswith("/chat/completions"):
            self.send(200, json.dumps(chat_completion(step, model)))
        elif body.get("stream"):
            self.stream(anthropic_events(anthropic_message(step, model)))
        else:
            self.send(200, json.dumps(anthropic_message(step, model)))

    def fail(self, status: int) -> None:
        kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit"}
        error = {"type": kinds.get(status, "api") + "_error", "message": f"mock error {status}"}
        self.send(status, json.dumps({"type": "error", "error": error}))

    def stream(self, events: Iterator[Json]) -> None:
        self.send(200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), "text/event-stream")

    def send(self, status: int, text: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keep stderr quiet."""
