"""Requests to a Chat Completions server, with bounded retries."""

import json
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt, wait_exponential_jitter

from borneout.agents.credentials import setting
from borneout.agents.fields import Json
from borneout.agents.openai.completion import Completion, ModelError, excerpt, read_completion
from borneout.agents.spans import model_span

DEFAULT_URL = "https://api.openai.com/v1"
ATTEMPTS = 6
LONGEST_WAIT = 60.0
TIMEOUT = httpx.Timeout(900, connect=15)
"""A reply is not streamed, and a local model may take minutes over one."""
BACKOFF = wait_exponential_jitter(multiplier=0.5, max=LONGEST_WAIT, jitter=0.25)


class Refused(ModelError):
    """The server will not take this request as it is."""


class Unavailable(ModelError):
    """Worth another try."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Server:
    _client: httpx.AsyncClient
    _url: httpx.URL
    _model: str

    async def complete(self, messages: list[Json], **options: object) -> Completion:
        body = json.dumps({"model": self._model, "messages": messages, **options}).encode()
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
        )
        with model_span("chat", "openai", self._model) as span:
            completion: Completion = await retrying(self._post, body)
            span.spent(completion.tokens)
        return completion

    async def complete_within(self, messages: list[Json], tokens: int) -> Completion:
        """OpenAI wants the cap under its new name, most others know only the old one, and some take neither."""
        name = "max_completion_tokens" if self._url.host == httpx.URL(DEFAULT_URL).host else "max_tokens"
        try:
            return await self.complete(messages, **{name: tokens})
        except Refused as refusal:
            if "token" not in str(refusal).lower():
                raise
        return await self.complete(messages)

    async def _post(self, body: bytes) -> Completion:
        try:
            response = await self._client.post(self._url, content=body)
        except httpx.RequestError as error:
            cause = f"{type(error).__name__} {error}".strip()
            raise Unavailable(f"The model's server at {self._url.host} did not answer: {cause}") from None
        if response.is_success:
            return read_completion(response.content)
        status = response.status_code
        message = f"The model's server answered HTTP {status}: {excerpt(response.content)}"
        if status == 429 or status >= 500:
            raise Unavailable(message, _seconds(response.headers.get("retry-after", "")))
        raise Refused(message) if status in (400, 422) else ModelError(message)


@asynccontextmanager
async def connect(environ: Mapping[str, str], model: str) -> AsyncIterator[Server]:
    base = httpx.URL(setting(environ, "OPENAI_BASE_URL") or DEFAULT_URL)
    url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
    key = setting(environ, "OPENAI_API_KEY")
    headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {key}"} if key else {})
    try:
        client = httpx.AsyncClient(
            headers=headers, timeout=TIMEOUT, verify=_trust(url, environ), proxy=_proxy(url, environ), trust_env=False
        )
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        raise ModelError(f"SSL_CERT_FILE or the proxy's address cannot be used ({type(error).__name__}).") from None
    async with client:
        yield Server(client, url, model)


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
    return _context(setting(environ, "SSL_CERT_FILE"), setting(environ, "SSL_CERT_DIR"))


@cache
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Shared, because loading the certificates takes tens of milliseconds."""
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    return httpx.create_ssl_context(trust_env=False)


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, Unavailable) else None
    return BACKOFF(state) if asked is None else min(max(0.0, asked), LONGEST_WAIT)


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
