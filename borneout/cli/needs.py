"""What `doctor` checks. Each check says what it found, or raises a Refusal that says what to do."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from temporalio.client import Client
from temporalio.service import RPCError

from borneout.acceptance.records.base import NotReady, Refusal
from borneout.acceptance.records.outcomes import Passed
from borneout.agents.credentials import shown_url
from borneout.agents.registry import AGENTS, DECLARATIONS, agent_named
from borneout.agents.settings_files import Project
from borneout.client.connection import configured
from borneout.client.settings import Settings
from borneout.client.workers import pollers_of
from borneout.worker.programs import bubblewrap, check_sandbox, temporal_cli_for

CONNECT_SECONDS = 5

Finding = tuple[str, str, str]
"""`ok`, `note` or `FAIL`, the need's name, and what there is to say."""


def findings() -> Iterator[Finding]:
    settings, server = Settings.load(), configured()
    yield _finding("git", _git)
    yield _finding("home", _home, settings)
    # A machine that only submits to a configured server runs nothing itself.
    yield _finding("sandbox", _sandbox, settings, required=not server)
    if server:
        yield _finding("Temporal", _workers, server, settings.task_queue)
    else:
        yield _finding("Temporal", _local_server, settings)
    for name in AGENTS:
        yield _finding(f"agent {name}", _agent, name, required=False)


def _finding(name: str, check: Callable[..., str], *arguments: object, required: bool = True) -> Finding:
    try:
        return "ok", name, check(*arguments)
    except Refusal as lack:
        return "FAIL" if required else "note", name, str(lack)


def _git() -> str:
    if not (git := shutil.which("git")):
        raise NotReady("git is not on PATH. Install it with your system's package manager.")
    done = subprocess.run([git, "--version"], capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise NotReady(f"{git} does not run: {done.stderr.strip()[-200:]} Install it again.")
    return done.stdout.strip()


def _home(settings: Settings) -> str:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=settings.home, buffering=0) as file:
            file.write(b"borneout")
    except OSError as error:
        raise NotReady(
            f"Cannot write to {settings.home}: {error.strerror}. Set BORNEOUT_HOME to another folder."
        ) from None
    return f"{settings.home}, {shutil.disk_usage(settings.home).free / 1e9:.1f} GB free"


def _sandbox(settings: Settings) -> str:
    check_sandbox(bwrap := bubblewrap(settings))
    # Only now, since these need Linux.
    from borneout.sandbox.machine import machine
    from borneout.sandbox.sandbox import Blank, SandboxError

    root = Path("/tmp/repository")
    sandbox = replace(machine(bwrap, root, os.environ).plus(Blank(root)), network="internet")
    remedy = "An agent's sandbox does not start, though a bare one does. See docs/deploying.md for what it needs."
    try:
        finished = asyncio.run(sandbox.run(["/bin/sh", "-c", ":"], limit=30))
    except SandboxError as error:
        raise NotReady(f"{error}\n{remedy}") from None
    if not isinstance(finished.outcome, Passed):
        raise NotReady(f"{finished.output}\n{remedy}".strip())
    return f"{bwrap}, with overlays and a network of its own"


def _local_server(settings: Settings) -> str:
    from borneout.worker.local.server import database_of, running

    temporal, server = temporal_cli_for(database_of(settings), settings), running(settings)
    return f"{temporal}, " + (f"running at {server.address}, UI {server.ui_url}" if server else "starts with a run")


def _workers(config: dict[str, Any], queue: str) -> str:
    async def pollers() -> int:
        return await pollers_of(await Client.connect(**config), queue)

    address = config["target_host"]
    try:
        workers = asyncio.run(asyncio.wait_for(pollers(), CONNECT_SECONDS))
    except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
        raise NotReady(
            f"Cannot use the server at {address}: {str(error)[:300] or 'no answer'}\n"
            "Check TEMPORAL_ADDRESS, the namespace, TLS and the key, or unset the address for a local server."
        ) from None
    if not workers:
        raise NotReady(f"No worker polls the queue {queue!r} at {address}. Start one with `borneout worker`.")
    return f"{address}, workers on the queue {queue!r}: {workers}"


def _agent(name: str) -> str:
    """Say whether the agent is ready for the checkout around this folder, and where its requests would go."""
    checkout = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if os.path.exists(folder / ".git")), None)
    agent = agent_named(name, os.environ)
    agent.ready("model", Project(checkout))
    ready = "ready, given --command" if DECLARATIONS[name].is_opaque else "ready"
    return f"{ready}, sends to {servers}" if (servers := ", ".join(map(shown_url, agent.servers()))) else ready
