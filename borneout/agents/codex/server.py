"""JSON-RPC with Codex's app-server."""

import itertools
from collections import deque

from borneout.agents.channel import Channel, CliFailure
from borneout.agents.fields import Json, mapping
from borneout.agents.protocol import ControllerTool


def declared(tool: ControllerTool | None) -> list[Json]:
    if tool is None:
        return []
    return [{"type": "function", "name": tool.name, "description": tool.description, "inputSchema": dict(tool.schema)}]


class AppServer:
    def __init__(self, channel: Channel, tool: ControllerTool | None) -> None:
        self._channel, self._tool, self._ids = channel, tool, itertools.count(1)
        self._unread: deque[Json] = deque()

    async def initialize(self) -> None:
        client = {"name": "borneout", "version": "1"}
        await self.call("initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}})
        self._channel.send({"method": "initialized"})

    async def call(self, method: str, params: Json) -> Json:
        number = next(self._ids)
        self._channel.send({"id": number, "method": method, "params": params})
        while "method" in (message := await self._receive()) or message.get("id") != number:
            self._unread.append(message)
        if "error" in message:
            raise CliFailure(f"Codex refused {method}: {mapping(message['error']).get('message')}")
        return mapping(message.get("result"))

    async def notification(self) -> Json:
        return self._unread.popleft() if self._unread else await self._receive()

    async def finish(self) -> None:
        await self._channel.finish()

    async def _receive(self) -> Json:
        while "id" in (message := await self._channel.receive()) and "method" in message:
            self._channel.serve(self._answer(message))
        return message

    async def _answer(self, request: Json) -> None:
        params = mapping(request.get("params"))
        outcome: Json = {"error": {"code": -32601, "message": "Nobody is here to answer."}}
        if self._tool and request["method"] == "item/tool/call" and params.get("tool") == self._tool.name:
            text = await self._tool.call(params.get("arguments"))
            outcome = {"result": {"success": True, "contentItems": [{"type": "inputText", "text": text}]}}
        self._channel.send({"id": request["id"], **outcome})
