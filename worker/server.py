"""The local Temporal server: one for each BORNEOUT_HOME, on loopback, outliving the command that started it.

It is set up over its HTTP API, so that no SDK runtime or event loop comes into being behind the caller's back.
"""

import json
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from borneout.acceptance.records import NotReady
from borneout.activities.contracts import SEARCH_ATTRIBUTES
from borneout.client.settings import Settings
from borneout.worker.programs import temporal_cli

LOOPBACK = "127.0.0.1"
PORTS = range(20_000, 32_000)
"""Below the ports of outgoing connections, which could take ours while the server is down."""
API_HOST = "borneout.invalid"
"""The only Host that the HTTP API answers to. The name never resolves, so no web page can send it."""
RETENTION_DAYS = 90
START_SECONDS, STOP_SECONDS = 90, 5

DYNAMIC_CONFIG = {
    "frontend.enableServerVersionCheck": False,
    "frontend.httpAllowedHosts": [API_HOST],
    "system.enableActivityEagerExecution": True,
    "system.enableEagerWorkflowStart": True,
    "history.transferProcessorMaxPollRPS": 1000,
    # Each run has task queues of its own, and every partition of them stays in the server's memory.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    # A run that closes before the server has noticed the longer retention would be kept for a day only.
    "system.namespaceCacheRefreshInterval": "500ms",
}
PRAGMAS = ("journal_mode=wal", "synchronous=normal")
"""These halve a short run's time in the server. A kill loses nothing; a power cut may lose the last moments."""


@dataclass(frozen=True)
class LocalServer:
    address: str
    ui_url: str


@dataclass(frozen=True)
class _Launch:
    """The latest server of a home. The record stays when it ends, so that the next one takes its ports."""

    pid: int
    birth: str | None
    grpc_port: int
    ui_port: int
    http_port: int
    prepared: bool = False

    @property
    def alive(self) -> bool:
        return self.birth is not None and _birth(self.pid) == self.birth

    @property
    def server(self) -> LocalServer:
        return LocalServer(f"{LOOPBACK}:{self.grpc_port}", f"http://{LOOPBACK}:{self.ui_port}")

    @classmethod
    def read(cls, folder: Path) -> "_Launch | None":
        try:
            return cls(**json.loads((folder / "launch.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        (folder / "launch.partial").write_text(json.dumps(asdict(self)))
        (folder / "launch.partial").replace(folder / "launch.json")


def running(settings: Settings) -> LocalServer | None:
    launch = _Launch.read(_folder(settings))
    return launch.server if launch and launch.prepared and launch.alive and _answers(launch, "") else None


def start(settings: Settings) -> LocalServer:
    """Return the server once it serves the `default` namespace, starting it unless it runs."""
    if server := running(settings):
        return server
    temporal, folder = temporal_cli(settings), _folder(settings)
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock", poll_interval=0.02):
            return _start(temporal, folder)
    except OSError as error:
        raise NotReady(f"Cannot keep a server in {folder}: {error}. Set BORNEOUT_HOME to a writable folder.") from None


def stop(settings: Settings) -> bool:
    """Stop the server, keeping its data. Return whether there was one."""
    folder = _folder(settings)
    if not folder.is_dir():
        return False
    with FileLock(folder / "lock"):
        launch = _Launch.read(folder)
        if not (launch and launch.alive):
            return False
        for ending in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + STOP_SECONDS
            with suppress(ProcessLookupError):
                if launch.alive:
                    os.kill(launch.pid, ending)
            while launch.alive and time.monotonic() < deadline:
                time.sleep(0.01)
        return True


def _folder(settings: Settings) -> Path:
    return settings.home / "server"


def _start(temporal: Path, folder: Path) -> LocalServer:
    launch = _Launch.read(folder)
    for _ in range(3):  # another program may take a port between our look and the server's bind
        if not (launch and launch.alive):
            launch = _launch(temporal, folder, launch)
        if _prepare(launch, folder):
            (folder / "unfinished").unlink(missing_ok=True)
            replace(launch, prepared=True).write(folder)
            return launch.server
    said = (folder / "log").read_text(errors="replace").strip()[-400:]
    raise NotReady(
        f"The local Temporal server ended as it started: {said}\n"
        f"If its database is damaged, move {folder} away; the history of past runs goes with it."
    )


def _launch(temporal: Path, folder: Path, last: _Launch | None) -> _Launch:
    # Temporal makes its tables only in a file that does not exist, so it never recovers from a kill halfway.
    if (folder / "unfinished").exists() or not (folder / "temporal.db").exists():
        (folder / "unfinished").touch()
        for file in folder.glob("temporal.db*"):
            file.unlink()
    ports: list[int] = []
    for wanted in [[last.grpc_port], [last.ui_port], [last.http_port]] if last else [[], [], []]:
        ports.append(next(port for port in [*wanted, *random.sample(PORTS, 200)] if port not in ports and _free(port)))
    # Through a shell that ends at once, so that the server is no child of the caller's.
    shell = subprocess.run(
        ["/bin/sh", "-c", '"$@" >log 2>&1 & echo $!', "sh", temporal, *_arguments(folder, *ports)],
        cwd=folder,
        env={"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,
        umask=0o077,
        check=True,
    )
    pid, (grpc_port, ui_port, http_port) = int(shell.stdout), ports
    launch = _Launch(pid, _birth(pid), grpc_port, ui_port, http_port)
    try:
        launch.write(folder)
    except OSError:  # on a full disk. Nothing could find it again, and the next one would share its database.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        raise
    return launch


def _arguments(folder: Path, *ports: int) -> list[str]:
    return [
        *("server", "start-dev", f"--ip={LOOPBACK}", f"--db-filename={folder / 'temporal.db'}", "--log-level=error"),
        *(f"--{flag}={port}" for flag, port in zip(("port", "ui-port", "http-port"), ports, strict=True)),
        *(f"--sqlite-pragma={pragma}" for pragma in PRAGMAS),
        *(f"--search-attribute={name}=Keyword" for name in SEARCH_ATTRIBUTES),
        *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in DYNAMIC_CONFIG.items()),
    ]


def _prepare(launch: _Launch, folder: Path) -> bool:
    """Wait until the search attributes work, and set a new database's retention. False if the server ends first."""
    query = quote(" AND ".join(f"{name}='none'" for name in SEARCH_ATTRIBUTES))
    retention = {"config": {"workflowExecutionRetentionTtl": f"{RETENTION_DAYS * 86_400}s"}}
    new, deadline = (folder / "unfinished").exists(), time.monotonic() + START_SECONDS
    while launch.alive:
        if _answers(launch, f"/workflow-count?query={query}") and (not new or _answers(launch, "/update", retention)):
            return True
        if time.monotonic() > deadline:
            raise NotReady(
                f"The local Temporal server has not answered for {START_SECONDS} s. "
                f"Read {folder / 'log'}, then run `borneout down` and try again."
            )
        time.sleep(0.02)
    return False


def _answers(launch: _Launch, path: str, body: object = None) -> bool:
    method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
    try:
        with closing(HTTPConnection(LOOPBACK, launch.http_port, timeout=10)) as api:
            api.request(method, f"/api/v1/namespaces/default{path}", content, {"Host": API_HOST})
            return api.getresponse().status == 200
    except (OSError, HTTPException):
        return False


def _free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the server does: closed connections linger
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def _birth(pid: int) -> str | None:
    """What tells a live process from any other with its pid. Unlike a time of day, it survives a change of clock."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return None
    state, threads, ticks = fields[0], fields[17], fields[19]
    # A killed process shows as a zombie while its other threads still hold the ports.
    return None if state in "ZX" and int(threads) <= 1 else f"{boot}/{ticks}"
