"""The MCP server. It is built on the SDK's low-level one, since the high-level one ignores unknown arguments."""

import asyncio
from importlib.metadata import version
from typing import Any, get_type_hints

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.inputs import Input
from borneout.acceptance.records.report import Report
from borneout.acceptance.rules.parsing import validated
from borneout.cli.mcp.results import Answer, calling, encoded, finished
from borneout.cli.mcp.tools import Options, Tools
from borneout.cli.opening import open_borneout
from borneout.client.silence import is_silence
from borneout.display import one_line
from borneout.redaction import redact

CALL_SECONDS = 44
INSTRUCTIONS = (
    "Hand a coding task to another agent, whose work is accepted only if its tests pass again on a fresh copy. "
    "Call start_task, then wait_task until there is a verdict, then take a step that `next` lists. "
    "Only the verdict `accepted` means that the work is done."
)

READING = ("wait_task", "get_result", "get_log", "get_diff", "get_transcript", "list_tasks", "wait_batch")
ACTING = ("start_task", "continue_task", "cancel_task", "recheck_task", "start_batch", "make_branch")
"""No other method of `Tools` can be called, but for `open_pull_request` where the host allows it."""


async def serve(options: Options) -> None:
    async with open_borneout(options.repository) as borneout, stdio_server() as (reading, writing):
        tools = Tools(borneout, options)
        try:
            server = server_of(tools)
            await server.run(reading, writing, server.create_initialization_options())
        finally:
            await tools.close()


def server_of(tools: Tools) -> Server[Any]:
    offered = [*ACTING, *(["open_pull_request"] if tools.options.pull_requests else []), *READING]

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name) for name in offered])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if params.name not in offered:
                raise Refusal(f"There is no tool {params.name[:60]!r}. The tools are {', '.join(offered)}.")
            asked = validated(_arguments_of(params.name), params.arguments or {}, "The arguments")
            async with asyncio.timeout(CALL_SECONDS):  # a run's handle would wait out a server's restart
                answer: Answer = await getattr(tools, params.name)(asked)
        except Refusal as refusal:
            answer = finished(Report.refused(type(refusal)(redact(str(refusal)))))
        except Exception as error:
            return _result(_unanswered(params.name, error), failed=True)
        return _result(answer, failed=answer.get("verdict") == "refused")

    return Server(
        "borneout",
        version=version("borneout"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(tool: str) -> types.Tool:
    return types.Tool(
        name=tool,
        description=one_line(getattr(Tools, tool).__doc__ or ""),
        input_schema=_arguments_of(tool).model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=tool in READING),
    )


def _arguments_of(tool: str) -> type[Input]:
    takes: type[Input] = get_type_hints(getattr(Tools, tool))["asked"]
    return takes


def _unanswered(tool: str, error: Exception) -> Answer:
    """A call that fails says nothing about the work, so its answer has no verdict."""
    is_slow = isinstance(error, TimeoutError) or is_silence(error)
    cause = "Temporal did not answer in time." if is_slow else one_line(redact(repr(error)), 1000)
    if tool in READING:
        advice = f"Call {tool} again."
    else:
        advice = f"It may have been carried out all the same, so see list_tasks before you call {tool} again."
    step = calling(tool if tool in READING else "list_tasks")
    advice = f"This is no verdict. {advice} If it lasts, tell the person."
    return {"verdict": None, "next": [step], "advice": advice, "error": cause}


def _result(answer: Answer, *, failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=encoded(answer))], is_error=failed)
