"""The way from an agent's CLI to its model: an HTTP server on the worker's loopback, for one turn.

A CLI says little of why a request failed, and sets no limit on a reply. So its requests pass through the worker, which
applies the masking, limits and retries of `model_client`, keeps the cause of a failure, and may add credentials.
What cannot be searched for secrets, such as a WebSocket, is not passed on.
"""

import asyncio
import json
import re
import secrets
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from urllib.parse import unquote

import h11
import httpx

from borneout.agents.fields import parsed, string
from borneout.agents.model_client import ModelClient, Upstream, body_of, chunks_of, model_client, retried
from borneout.agents.model_errors import (
    ModelError,
    NotPermitted,
    RequestRefused,
    ServerUnavailable,
    error_for_status,
    error_in,
    last_event,
)
from borneout.agents.model_replies import is_complete
from borneout.agents.protocol import Prompting
from borneout.system.threads import alongside, in_thread

REQUEST_BYTES = 64 * 2**20
MODEL_CALL = re.compile(
    r"(/messages|/responses|/chat/completions|/invoke(-with-response-stream)?|(?<!tokens):\w*(redict|enerateContent))"
    r"(\?|$)"
)
"""Other requests, such as for a list of models, are passed on once, and their failure means nothing for the turn."""
HOP_HEADERS = ("host", "connection", "keep-alive", "content-length", "transfer-encoding", "content-encoding", "expect")
INFLATED = ("gzip", "deflate")
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS

BuildRequest = Callable[[], Awaitable[httpx.Request]]


class Relay:
    def __init__(self, client: ModelClient) -> None:
        self._client = client
        self._prefix = f"/{secrets.token_hex(16)}"  # other users of the machine can reach the port
        self._connections: set[asyncio.Task[None]] = set()
        self._given_up_on: dict[str, ModelError] = {}
        """These models are not called again in this turn. A CLI may go on with another, as it would alone."""
        self._last_caller: _Caller | None = None
        self._has_had_a_reply = False
        self.url = ""
        self.failure: ModelError | None = None
        """Why the last call to the model failed, if it did."""
        self.reply_failed = False
        """The last reply that the CLI was shown holds that failure. The CLI's own hanging up does not count."""
        self.on_call: Callable[[], None] = lambda: None
        self.on_reply: Callable[[bytes], None] = lambda body: None
        """This hears each of the model's replies, whole or not."""

    @property
    def given_up(self) -> bool:
        """The turn has failed, whatever the CLI says. A CLI may well finish without a model that it may not use."""
        may_do_without = isinstance(self.failure, NotPermitted) and self._has_had_a_reply
        return self.failure in self._given_up_on.values() and not may_do_without

    @asynccontextmanager
    async def listening(self) -> AsyncIterator["Relay"]:
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{self._prefix}"
        try:
            yield self
        finally:
            server.close()
            for task in self._connections:
                task.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(_Caller(reader, writer)))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, caller: "_Caller") -> None:
        with suppress(OSError, ValueError, httpx.InvalidURL, h11.ProtocolError, zlib.error):  # a hang-up, or no request
            method, target, headers = await caller.head()
            if not target.startswith(f"{self._prefix}/"):
                await caller.refuse(404, "There is nothing here.")
                return
            if headers.get("upgrade", "").lower() == "websocket":
                await caller.refuse(426, "The relay carries no WebSocket. Use HTTP.")  # Codex then does
                return
            path, body = target.removeprefix(self._prefix), await caller.body(headers.get("content-encoding", ""))
            build = partial(self._client.request, method, path, _end_to_end(headers), body)
            if method == "POST" and MODEL_CALL.search(path):
                await caller.while_connected(self._call_model(caller, build, await in_thread(_model_of, path, body)))
            else:
                await caller.while_connected(self._pass_on(caller, build))

    async def _pass_on(self, caller: "_Caller", build: BuildRequest) -> None:
        try:
            async with self._client.sent(await build()) as reply:
                await caller.answer(reply.status_code, reply.headers, await body_of(reply))
        except ModelError as error:
            await caller.refuse(403 if isinstance(error, NotPermitted) else 502, str(error))

    async def _call_model(self, caller: "_Caller", build: BuildRequest, model: str) -> None:
        self.on_call()
        self._last_caller = caller
        failure, shown = self._given_up_on.get(model), False
        try:
            if failure is None:
                failure, shown = await retried(partial(self._attempt, caller, build)), True
        except (asyncio.CancelledError, OSError):  # the CLI hung up, perhaps because it had the last event
            failure = _fault_in(caller.streamed)
            raise
        except NotPermitted as error:
            failure = self._given_up_on[model] = NotPermitted(f"{error} The model was {model}.")
        except ModelError as error:
            failure = self._given_up_on[model] = error
        finally:
            self._has_had_a_reply |= failure is None
            if caller is self._last_caller:  # a CLI's checks of its models may end after its real call
                self.failure, self.reply_failed = failure, shown and failure is not None
            self.on_reply(bytes(caller.streamed))
        if isinstance(failure, NotPermitted):
            await caller.refuse(403, "The key or login may not use this model.")
        elif not caller.answered:
            # A CLI does not wait and retry after this status, and it ends its turn with its session whole.
            await caller.refuse(400, "The model cannot be reached.")

    async def _attempt(self, caller: "_Caller", build: BuildRequest) -> ModelError | None:
        """Return a failure that the CLI has been shown, and may mend. Raise one that it has not been shown."""
        try:
            async with self._client.sent(await build()) as reply:
                if reply.is_success:
                    await caller.stream(reply)
                    return _fault_in(caller.streamed)
                body = await body_of(reply)
        except ServerUnavailable as error:
            if caller.answered:
                return error
            raise
        failure = error_for_status(reply.status_code, reply.headers, body)
        if not isinstance(failure, RequestRefused):
            raise failure
        status = 400 if reply.status_code == 429 else reply.status_code  # waiting does not make a request smaller
        await caller.answer(status, reply.headers, body)  # it compacts a session that is too long
        return failure


def _model_of(path: str, body: bytes) -> str:
    in_path = re.search(r"/models?/([^/?]+?)(:[A-Za-z]+)?([/?]|$)", path)
    return (unquote(in_path[1]) if in_path else string((parsed(body) or {}).get("model")))[:200]


def _fault_in(body: bytearray) -> ModelError | None:
    if body.startswith(b"\0"):  # Bedrock's frames are binary, and after an error in one the CLI asks again unstreamed
        return None
    event = last_event(bytes(body))
    cut_off = ServerUnavailable("The model's reply ended before it was complete.")
    return error_in(event) or (None if is_complete(event) else cut_off)


class _Caller:
    """One connection from the CLI, good for one request."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._http = h11.Connection(h11.SERVER)
        self.answered = False
        self.streamed = bytearray()

    async def head(self) -> tuple[str, str, dict[str, str]]:
        """Return the request's method, target and headers."""
        request = await self._next_event()
        if not isinstance(request, h11.Request):
            raise ConnectionResetError
        headers = {name.decode(): value.decode() for name, value in request.headers}
        return request.method.decode(), request.target.decode(), headers

    async def body(self, encoding: str) -> bytes:
        """Return the request's body, uncompressed."""
        if encoding.lower() not in ("", "identity", *INFLATED):
            await self.refuse(415, "The relay takes a request that is plain, or compressed with gzip or deflate.")
            raise ConnectionAbortedError
        inflater = zlib.decompressobj(GZIP_OR_ZLIB) if encoding.lower() in INFLATED else None
        body = bytearray()
        while isinstance(event := await self._next_event(), h11.Data):
            body += inflater.decompress(event.data, REQUEST_BYTES + 1 - len(body)) if inflater else event.data
            if len(body) > REQUEST_BYTES:
                await self.refuse(413, f"A request to the model may hold {REQUEST_BYTES // 2**20} MiB.")
                raise ConnectionAbortedError
        return bytes(body)

    async def while_connected(self, work: Coroutine[object, object, None]) -> None:
        """Do `work`, but stop if the CLI hangs up, so that nobody pays for a reply that is not read."""
        async with alongside(self._reader.read(1)) as hanging_up, alongside(work) as working:
            done, _ = await asyncio.wait([working, hanging_up], return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()

    async def stream(self, reply: httpx.Response) -> None:
        """Pass a reply on as it comes."""
        await self._begin(reply.status_code, reply.headers)
        async for chunk in chunks_of(reply):
            self.streamed += chunk
            await self._send(h11.Data(chunk))
        await self._send(h11.EndOfMessage())

    async def answer(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        await self._begin(status, headers)
        await self._send(h11.Data(body))
        await self._send(h11.EndOfMessage())

    async def refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        await self.answer(status, {"content-type": "application/json"}, json.dumps(error).encode())

    async def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.answered = True
        kept = _end_to_end(headers) | {"connection": "close"}
        await self._send(h11.Response(status_code=status, headers=httpx.Headers(kept, "utf-8").raw))

    async def _send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()

    async def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._reader.read(2**18))
        return event


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in HOP_HEADERS}


@asynccontextmanager
async def open_relay(upstream: Upstream, environ: Mapping[str, str], turn: Prompting) -> AsyncIterator[Relay]:
    async with model_client(upstream, environ, turn) as client, Relay(client).listening() as relay:
        yield relay
