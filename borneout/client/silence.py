"""A Temporal server that is slow or absent. That says nothing about a run, so it never becomes a verdict."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from temporalio.service import RPCError, RPCStatusCode

NO_ANSWER_STATUS = 6
"""A command's exit status, which is no verdict's."""
OUTAGE_SECONDS = 300
RETRY_SECONDS = 0.4
_PASSING = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
)

Answer = TypeVar("Answer")


class NoAnswer(Exception):
    """Temporal did not answer. Its runs are as they were, so ask again later."""


def is_silence(error: BaseException) -> bool:
    return isinstance(error, NoAnswer) or (isinstance(error, RPCError) and error.status in _PASSING)


async def patiently(ask: Callable[[], Awaitable[Answer]]) -> Answer:
    """Ask Temporal, and wait out a restart of its server."""
    deadline = asyncio.get_running_loop().time() + OUTAGE_SECONDS
    while True:
        try:
            return await ask()
        except RPCError as error:
            if not is_silence(error):
                raise
            if asyncio.get_running_loop().time() > deadline:
                raise NoAnswer(f"Temporal has not answered for {OUTAGE_SECONDS} s: {error.message}") from None
        await asyncio.sleep(RETRY_SECONDS)


async def unless_missing(ask: Callable[[], Awaitable[Answer]]) -> Answer | None:
    """Ask patiently about a workflow or a schedule. None if Temporal has none with that id, or could have none."""
    try:
        return await patiently(ask)
    except RPCError as error:
        if error.status not in (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT):
            raise
        return None
