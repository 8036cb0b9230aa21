"""Showing a run's progress while waiting for its verdict."""

import asyncio
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from borneout.acceptance import Report
from borneout.cli.terminal import console, say
from borneout.client.handle import Run, Status

REFRESH_SECONDS = 0.5

_WORDS = {
    "seal": "Sealing the base",
    "primary_turn": "The agent works",
    "freeze": "Freezing the result",
    "install": "Installing dependencies",
    "evidence_turn": "Asking for evidence",
    "replay": "Replaying",
    "base_tests": "Running the base's tests",
    "fails_before": "Running without the change",
    "relevance_veto": "Judging relevance",
    "verifier": "Verifier",
    "subtask": "Subtask",
}


async def follow(run: Run, *, owned: bool = False) -> Report:
    """Ctrl-C cancels a run that this command started, and only stops watching another's. SIGTERM leaves it be."""
    loop, signals = asyncio.get_running_loop(), asyncio.Queue[int]()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, signals.put_nowait, number)
    with _display(run.id) as show:
        watching, waiting = asyncio.create_task(_watch(run, show)), asyncio.create_task(run.result())
        try:
            while True:
                signalled = asyncio.create_task(signals.get())
                await asyncio.wait([waiting, signalled], return_when=asyncio.FIRST_COMPLETED)
                if waiting.done():
                    return waiting.result()
                if not (owned and signalled.result() == signal.SIGINT):
                    say(f"\nThe run is not over. Pick it up with `borneout wait {run.id}`.", err=True)
                    raise click.exceptions.Exit(128 + signalled.result())
                say("\nCancelling. The work so far is kept.", err=True)
                waiting.cancel()
                waiting, owned = asyncio.create_task(run.cancel()), False
        finally:
            for task in (watching, waiting, signalled):
                task.cancel()


async def _watch(run: Run, show: Callable[[str], None]) -> None:
    while True:
        await asyncio.sleep(REFRESH_SECONDS)
        if line := _line(await run.status()):
            show(line)


def _line(status: Status) -> str:
    parts = [(_WORDS[one.step], " ".join(one.doing.split())[:80]) for one in status.steps if one.step in _WORDS]
    return " | ".join(sorted({f"{words}: {doing}" if doing else words for words, doing in parts}))


@contextmanager
def _display(run_id: str) -> Iterator[Callable[[str], None]]:
    """One live line on a terminal, and elsewhere a line for each change."""
    say(f"Run {run_id}", err=True)
    if sys.stderr.isatty():
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=console(err=True), transient=True) as progress:
            task = progress.add_task("Starting")
            yield lambda line: progress.update(task, description=line)
        return
    began, last = time.monotonic(), ""

    def show(line: str) -> None:
        nonlocal last
        if line != last:
            say(f"{time.monotonic() - began:5.0f} s  {line}", err=True)
        last = line

    yield show
