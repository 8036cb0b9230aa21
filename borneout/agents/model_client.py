"""Requests from the worker to a model's server. Every agent's requests pass here, so these limits hold for all,
and a known secret is masked here once.

Retries are few and short, since they hold a worker's slot. The workflow waits out a longer outage on a timer.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from borneout.agents.credentials import setting
from borneout.agents.masking import RequestMask
from borneout.agents.model_errors import ModelError, ServerUnavailable
from borneout.agents.protocol import Prompting
from borneout.system.threads import in_thread

Result = TypeVar("Result")

REPLY_BYTES = 64 * 2**20
"""A stream takes a few hundred bytes for each token, and the longest replies have 128,000 tokens."""
REPLY_SECONDS = 1800
TIMEOUT = httpx.Timeout(900, connect=15)
"""A local model may be silent for minutes over a reply that is not streamed."""
ATTEMPTS = 4
LONGEST_WAIT = 10.0
BACKOFF = wait_exponential(multiplier=0.5, max=LONGEST_WAIT) + wait_random(0, 0.25)

_servers_heard_from: set[bytes] = set()


@dataclass(frozen=True)
class Upstream:
    """A model's server, and how a request to it gets its credentials."""

    url: str
    authorize: Callable[[httpx.Request], Awaitable[None]] | None = None
    """Changes a request's credentials, or raises `ModelError`. Without it, the CLI's own are passed on."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The user's own headers for this server, which outrank any other."""


@dataclass(frozen=True)
class ModelClient:
    base: httpx.URL
    _upstream: Upstream
    _http: httpx.AsyncClient
    _resuming: bool
    """The server has answered before, so a refused connection is no wrong address."""
    _mask: RequestMask

    async def request(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> httpx.Request:
        """Return a masked and authorized request. `path` lies under the server's base, and may have its own query."""
        body = await in_thread(self._mask.applied, body)
        base_path, _, base_query = self.base.raw_path.partition(b"?")
        own_path, _, own_query = path.encode().partition(b"?")
        query = b"&".join(filter(None, (base_query, own_query)))
        url = self.base.copy_with(raw_path=base_path.rstrip(b"/") + own_path + (b"?" + query if query else b""))
        built = self._http.build_request(method, url, headers={**headers, "accept-encoding": "identity"}, content=body)
        if self._upstream.authorize:
            await self._upstream.authorize(built)
        built.headers.update(self._upstream.headers)
        return built

    @asynccontextmanager
    async def sent(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """Send a request, and give its reply to be read with `chunks_of` within the time that a reply may take."""
        try:
            async with asyncio.timeout(REPLY_SECONDS), aclosing(await self._http.send(request, stream=True)) as reply:
                _servers_heard_from.add(self.base.netloc)
                yield reply
        except TimeoutError:
            raise ModelError(
                f"The model's reply passed the limit of {REPLY_SECONDS:g} seconds for one reply."
            ) from None
        except httpx.RequestError as error:
            message = f"The model's server at {self.base.host} did not answer: {type(error).__name__} {error}".strip()
            never_reached = not self._resuming and self.base.netloc not in _servers_heard_from
            if never_reached and isinstance(error, httpx.ConnectError):
                raise ModelError(f"{message}. Check its address, and that it is running.") from None
            raise ServerUnavailable(message) from None


async def chunks_of(reply: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in reply.aiter_bytes():
        size += len(chunk)
        if size > REPLY_BYTES:
            raise ModelError(f"The model's reply passed the limit of {REPLY_BYTES / 2**20:g} MiB for one reply.")
        yield chunk


async def body_of(reply: httpx.Response) -> bytes:
    return b"".join([chunk async for chunk in chunks_of(reply)])


async def retried(attempt: Callable[[], Awaitable[Result]]) -> Result:
    retrying = AsyncRetrying(
        retry=retry_if_exception(_may_pass_soon), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
    )
    return await retrying(attempt)


@asynccontextmanager
async def model_client(upstream: Upstream, environ: Mapping[str, str], turn: Prompting) -> AsyncIterator[ModelClient]:
    base = httpx.URL(upstream.url)
    try:
        http = httpx.AsyncClient(
            timeout=TIMEOUT, verify=_trust(base, environ), proxy=_proxy(base, environ), trust_env=False
        )
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        raise ModelError(
            f"A certificate file or the proxy's address cannot be used ({type(error).__name__})."
        ) from None
    async with http:
        yield ModelClient(base, upstream, http, turn.session is not None, RequestMask(turn.secrets))


def _may_pass_soon(error: BaseException) -> bool:
    return isinstance(error, ServerUnavailable) and (error.retry_after or 0) <= LONGEST_WAIT


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ServerUnavailable) else None
    return BACKOFF(state) if asked is None else asked


def _proxy(url: httpx.URL, environ: Mapping[str, str]) -> str | None:
    proxies = {
        name.lower().removesuffix("_proxy"): environ[name] for name in environ if name.lower().endswith("_proxy")
    }
    if url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass_environment(url.netloc.decode(), proxies):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None


def _trust(url: httpx.URL, environ: Mapping[str, str]) -> ssl.SSLContext:
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, so it needs no certificates
    return _context(*(setting(environ, name) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")))


@cache
def _context(file: str | None, folder: str | None, extra: str | None) -> ssl.SSLContext:
    """The context is shared, because loading the certificates takes tens of milliseconds."""
    if file or folder:
        context = ssl.create_default_context(cafile=file, capath=folder)
    else:
        context = httpx.create_ssl_context(trust_env=False)
        context.load_default_certs()
    if extra:
        context.load_verify_locations(extra)
    return context
