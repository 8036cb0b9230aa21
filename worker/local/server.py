"""The local Temporal server: one for each BORNEOUT_HOME, open to its owner alone, outliving the command that starts it.

This module starts, finds and stops the server's keeper, which is the process that holds all of it.
"""

import json
import os
import random
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from borneout.acceptance.records.base import NotReady
from borneout.activities.contracts import SEARCH_ATTRIBUTES
from borneout.client.settings import Settings
from borneout.system.container import MARK, is_inside
from borneout.worker.local.http_api import API_HOST, LOOPBACK, ask
from borneout.worker.local.installation import Installation
from borneout.worker.programs import bubblewrap, check_sandbox, note_maker, temporal_cli_for

KEEPER = "borneout.worker.local.keeper"
KEPT_VARIABLES = re.compile(
    rf"PATH|HOME|USER|LANG|TZ|LD_LIBRARY_PATH|SSL_CERT_\w+|(?i:(HTTPS?|NO)_PROXY)|OTEL_\w+|{MARK}"
)
"""The keeper and the standing worker get these variables of the command's, and so no model's key."""
STORE_VARIABLES = re.compile(r"AWS_(?!BEARER_TOKEN)\w+")
PORTS = range(20_000, 32_000)
"""Below the ports of outgoing connections, which could take ours while the server is down."""
RETENTION_DAYS = 90
START_SECONDS = 90
STOP_SECONDS = 5
WANTED = "wanted"
"""This file is in the server's folder from `start` until `stop`."""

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
    """The latest server of a home. The record stays when it ends, so that the next one takes its ports.

    Release 0.1 would take a record with another field for none, and start a second server on the same database.
    """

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
    def guarded(self) -> bool:
        """An earlier release ran Temporal with no keeper, or with one that cannot start this code's worker."""
        try:
            return self.alive and KEEPER.encode() in Path(f"/proc/{self.pid}/cmdline").read_bytes().split(b"\0")
        except OSError:
            return False

    @property
    def server(self) -> LocalServer:
        """In a container, the UI is reached by a link that the command has brought."""
        brought = Settings.load().ui_url if is_inside(os.environ) else None
        return LocalServer(f"{LOOPBACK}:{self.grpc_port}", brought or f"http://{LOOPBACK}:{self.ui_port}")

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
    launch = _Launch.read(folder_of(settings))
    return launch.server if launch and launch.prepared and launch.guarded and _can_search(launch) else None


def start(settings: Settings) -> LocalServer:
    """Return the server once it serves the `default` namespace, starting it unless it runs."""
    server = running(settings) or _start(settings)
    Installation.this().note_use(folder_of(settings))
    with suppress(OSError):  # on a full disk, the commands that free space must still work
        (folder_of(settings) / WANTED).touch()
    return server


def has_died(settings: Settings) -> bool:
    """Say whether the server has ended, other than by `stop`."""
    launch = _Launch.read(folder_of(settings))
    return launch is not None and not launch.alive and (folder_of(settings) / WANTED).exists()


def revive(settings: Settings) -> None:
    """Start the server again if it has died. This is cheap enough for a worker to call every second."""
    launch = _Launch.read(folder_of(settings))
    if not (launch and launch.prepared and launch.alive):
        with suppress(NotReady):
            _start(settings)


def stop(settings: Settings) -> bool:
    """Stop the server, keeping its data. Return whether there was one."""
    folder = folder_of(settings)
    if not folder.is_dir():
        return False
    with FileLock(folder / "lock"):
        (folder / WANTED).unlink(missing_ok=True)
        launch = _Launch.read(folder)
        if not (launch and launch.alive):
            return False
        _end(launch)
        return True


def ask_api(settings: Settings, path: str) -> bytes | None:
    """Ask the server's HTTP API, without starting the server."""
    launch = _Launch.read(folder_of(settings))
    return ask(launch.http_port, path) if launch and launch.alive else None


def addresses(settings: Settings) -> list[str]:
    """List each `host:port` that the server has, or will have again, on this machine's network."""
    launch = _Launch.read(folder_of(settings))
    return [f"{LOOPBACK}:{port}" for port in (launch.grpc_port, launch.ui_port, launch.http_port)] if launch else []


def folder_of(settings: Settings) -> Path:
    return settings.home / "server"


def database_of(settings: Settings) -> Path:
    return folder_of(settings) / "temporal.db"


def _end(launch: _Launch) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + STOP_SECONDS
        with suppress(ProcessLookupError):
            if launch.alive:
                os.kill(launch.pid, ending)
        while launch.alive and time.monotonic() < deadline:
            time.sleep(0.01)


def _start(settings: Settings) -> LocalServer:
    folder = folder_of(settings)
    temporal = temporal_cli_for(database_of(settings), settings)
    bwrap = bubblewrap(settings)
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock", poll_interval=0.02):
            launch = _Launch.read(folder)
            if launch and launch.prepared and not launch.guarded:
                _end(launch)
            for _ in range(2):  # the server that was there may have been on its way out
                if not (launch and launch.alive):
                    launch = _launch(settings, temporal, bwrap, launch)
                if _prepare(launch, folder, temporal):
                    note_maker(database_of(settings), temporal, settings)
                    (folder / "unfinished").unlink(missing_ok=True)
                    replace(launch, prepared=True).write(folder)
                    return launch.server
            said = (folder / "log").read_text(errors="replace").strip()[-400:]
    except OSError as error:
        raise NotReady(f"Cannot keep a server in {folder}: {error}. Set BORNEOUT_HOME to a writable folder.") from None
    check_sandbox(bwrap)
    raise NotReady(
        f"The local Temporal server ended as it started: {said}\n"
        f"If its database is damaged, move {folder} away; the history of past runs goes with it."
    )


def _launch(settings: Settings, temporal: Path, bwrap: Path, last: _Launch | None) -> _Launch:
    folder = folder_of(settings)
    # Temporal makes its tables only in a file that does not exist, so it never recovers from a kill halfway.
    if (folder / "unfinished").exists() or not (folder / "temporal.db").exists():
        (folder / "unfinished").touch()
        for file in folder.glob("temporal.db*"):
            file.unlink()
    installation = Installation.this()
    with ExitStack() as held:
        wanted = (last.grpc_port, last.ui_port, last.http_port) if last else (None, None, None)
        listeners = [held.enter_context(_listener(port)) for port in wanted]
        descriptors = [listener.fileno() for listener in listeners]
        ports = [listener.getsockname()[1] for listener in listeners]
        keeper = installation.command(KEEPER, str(bwrap), *map(str, descriptors), str(temporal))
        # Through a shell that ends at once, so that the keeper is no child of the caller's.
        shell = subprocess.run(
            ["/bin/sh", "-c", '"$@" >log 2>&1 & echo $!', "sh", *keeper, *_arguments(folder, *ports)],
            cwd=folder,
            env=_keepers_variables(settings) | {"PYTHONPATH": installation.path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=descriptors,
            start_new_session=True,
            umask=0o077,
            check=True,
        )
    pid = int(shell.stdout)
    launch = _Launch(pid, _birth(pid), *ports)
    try:
        launch.write(folder)
    except OSError:  # on a full disk. Nothing could find it again, and it would keep the next one from the database.
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        raise
    return launch


def _listener(wanted: int | None) -> socket.socket:
    for port in filter(None, [wanted, *random.sample(PORTS, 200)]):
        with suppress(OSError):
            return socket.create_server((LOOPBACK, port), backlog=socket.SOMAXCONN)
    raise NotReady(f"No port of {LOOPBACK} from {PORTS.start} to {PORTS.stop} is free. See what holds them.")


def _keepers_variables(settings: Settings) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if KEPT_VARIABLES.fullmatch(name)}
    if (settings.store or "").startswith("s3:"):
        kept |= {name: value for name, value in os.environ.items() if STORE_VARIABLES.fullmatch(name)}
    return kept | {"BORNEOUT_HOME": str(settings.home), "BORNEOUT_CACHE": str(settings.cache)}


def _arguments(folder: Path, *ports: int) -> list[str]:
    return [
        *("server", "start-dev", f"--ip={LOOPBACK}", f"--db-filename={folder / 'temporal.db'}", "--log-level=error"),
        *(f"--{flag}={port}" for flag, port in zip(("port", "ui-port", "http-port"), ports, strict=True)),
        *(f"--sqlite-pragma={pragma}" for pragma in PRAGMAS),
        *(f"--search-attribute={name}=Keyword" for name in SEARCH_ATTRIBUTES),
        *(f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in DYNAMIC_CONFIG.items()),
    ]


def _prepare(launch: _Launch, folder: Path, temporal: Path) -> bool:
    """Wait until the search attributes work, and set a new database's retention. False if the server ends first."""
    retention = {"config": {"workflowExecutionRetentionTtl": f"{RETENTION_DAYS * 86_400}s"}}
    new = (folder / "unfinished").exists()
    deadline = time.monotonic() + START_SECONDS
    while launch.alive:
        if _can_search(launch) and (not new or ask(launch.http_port, "/update", retention)):
            return True
        if not new and ask(launch.http_port, "/workflow-count"):
            _add_search_attributes(launch, folder, temporal)
        if time.monotonic() > deadline:
            raise NotReady(
                f"The local Temporal server has not answered for {START_SECONDS} s. "
                f"Read {folder / 'log'}, then run `borneout down` and try again."
            )
        time.sleep(0.1)
    return False


def _can_search(launch: _Launch, *names: str) -> bool:
    """Say whether the server knows these attributes, or all of ours. A run that sets an unknown one is stuck."""
    query = quote(" AND ".join(f"{name}='none'" for name in names or SEARCH_ATTRIBUTES))
    return ask(launch.http_port, f"/workflow-count?query={query}") is not None


def _add_search_attributes(launch: _Launch, folder: Path, temporal: Path) -> None:
    """Add those that an earlier release's database lacks. The server's own option fills only a new one."""
    for name in (name for name in SEARCH_ATTRIBUTES if not _can_search(launch, name)):
        options = [f"--address={launch.server.address}", f"--name={name}", "--type=Keyword", "--command-timeout=20s"]
        command = [str(temporal), "operator", "search-attribute", "create", *options]
        subprocess.run(command, env={"HOME": str(folder)}, stdin=subprocess.DEVNULL, capture_output=True)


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
