"""The controller's tool, as an in-process MCP server on Claude Code's control protocol."""

from borneout.agents.channel import Channel
from borneout.agents.fields import Json, mapping
from borneout.agents.protocol import ControllerTool

SERVER = "borneout"


async def answer_request(channel: Channel, event: Json, tool: ControllerTool | None) -> None:
    request = mapping(event.get("request"))
    response: Json = {"subtype": "error", "error": "Nobody is here to answer."}
    if tool and request.get("subtype") == "mcp_message":
        message = mapping(request.get("message"))
        reply = {"jsonrpc": "2.0", "id": message.get("id", 0), **await _outcome(message, tool)}
        response = {"subtype": "success", "response": {"mcp_response": reply}}
    channel.send({"type": "control_response", "response": {"request_id": event.get("request_id"), **response}})


async def _outcome(message: Json, tool: ControllerTool) -> Json:
    params = mapping(message.get("params"))
    match message.get("method"):
        case "initialize":
            server = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": "1"}}
            return {"result": {"protocolVersion": params.get("protocolVersion"), **server}}
        case "tools/list":
            listed = {"name": tool.name, "description": tool.description, "inputSchema": dict(tool.schema)}
            return {"result": {"tools": [listed]}}
        case "tools/call" if params.get("name") == tool.name:
            return {"result": {"content": [{"type": "text", "text": await tool.call(params.get("arguments"))}]}}
        case method if method == "ping" or "id" not in message:
            return {"result": {}}
        case _:
            return {"error": {"code": -32601, "message": "Method not found"}}
