"""Holding a sandbox to the policy's `limits`.

The worker measures what a sandbox uses several times a second, and ends it once that is too much. This needs no
privilege and no cgroup. It counts memory that is used, not address space, of which the JVM, Node and Go reserve much.
"""

import os
import re
import shutil
import signal
import stat
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from borneout.acceptance.records.reasons import CannotJudge
from borneout.acceptance.records.sandbox_policy import Limits
from borneout.system.threads import in_thread

MB = 2**20
TICK_SECONDS = 0.2
RECOUNT_BYTES = 64 * MB
"""A sandbox's files are counted anew only once their disk has lost this much room."""
SPARED_BYTES, SPARED_SHARE = 1024 * MB, 0.02
"""The smaller of these is left free on the disk, for the worker and the local server."""


class LimitExceeded(CannotJudge):
    """A sandbox was ended for using more than the policy allows."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__("limit_exceeded", message, log)


def kernel_limits(limits: Limits) -> str:
    """Shell commands by which the kernel covers the time between two measurements.

    If memory runs out, it ends the sandbox's processes before any other. It also stops a burst of forks, though not
    root's. bash and dash name that limit differently.
    """
    tasks = max(2 * limits.processes, 8192)
    return f"{{ echo 1000 > /proc/self/oom_score_adj; ulimit -u {tasks} || ulimit -p {tasks}; }} 2>/dev/null; "


@asynccontextmanager
async def held_to(
    limits: Limits, first_process: Callable[[], int | None], folders: Sequence[Path], in_memory: Sequence[Path]
) -> AsyncIterator[None]:
    """Watch a sandbox. If it passed a limit, raise LimitExceeded in place of any other error.

    It writes to `folders` on the worker's disk, and to the file systems that it sees at the paths `in_memory`.
    """
    meter = _Meter(limits, first_process, folders, in_memory, shutil.disk_usage(folders[0]).free)
    over = threading.Event()
    excesses: list[str] = []

    def watch(measure: Callable[[], str | None]) -> None:
        while not over.wait(TICK_SECONDS):
            with suppress(OSError):  # the sandbox is starting or ending
                excess = measure()
                if excess and not over.is_set():
                    excesses.append(excess)
                    meter.end_sandbox()
                    return

    # Threads of their own, so that neither a busy event loop nor a long count of files delays a measurement.
    for measure in (meter.excess_of_processes_or_memory, meter.excess_of_disk):
        threading.Thread(target=watch, args=(measure,), daemon=True).start()
    try:
        yield
    except Exception:
        if not excesses:
            raise
    finally:
        over.set()
    if excess := excesses[0] if excesses else await in_thread(meter.excess_of_disk, final=True):
        raise LimitExceeded(excess)


@dataclass
class _Meter:
    _limits: Limits
    _first_process: Callable[[], int | None]
    _folders: Sequence[Path]
    _in_memory: Sequence[Path]
    _free: int
    _lost: int = 0
    _next_count: float = 0.0

    def end_sandbox(self) -> None:
        if pid := self._first_process():
            os.kill(pid, signal.SIGKILL)

    def excess_of_processes_or_memory(self) -> str | None:
        limits, processes = self._limits, self._processes()
        # In a burst of forks the worker gets little time, so it then reads nothing more.
        too_many = len(processes) > limits.processes
        statuses = [] if too_many else [_numbers(f"{process}/status") for process in processes]
        if too_many or sum(status.get("Threads", 0) for status in statuses) > limits.processes:
            return f"A command ran over {limits.processes} processes and threads, which is `limits.processes`."
        if not processes:
            return None
        in_files = sum(shutil.disk_usage(f"/proc/{self._first_process()}/root{path}").used for path in self._in_memory)
        if _memory(statuses, "RssAnon", "VmSwap", "RssShmem", in_files) <= limits.memory_mb * MB:
            return None
        # Forks share pages, which the quick count takes once for each. This slower one divides them.
        shares = [_numbers(f"{process}/smaps_rollup") for process in processes]
        if _memory(shares, "Pss_Anon", "SwapPss", "Pss_Shmem", in_files) <= limits.memory_mb * MB:
            return None
        return f"A command used over {limits.memory_mb} MB of memory, which is `limits.memory_mb`."

    def excess_of_disk(self, *, final: bool = False) -> str | None:
        allowed = self._limits.disk_mb * MB
        disk = shutil.disk_usage(self._folders[0])
        self._lost += max(0, self._free - disk.free)
        self._free = disk.free
        began = time.monotonic()
        if self._lost < min(RECOUNT_BYTES, allowed / 8) or (began < self._next_count and not final):
            return None
        files = [*self._unlinked_files(), *(file for folder in self._folders for file in _files_under(folder))]
        used = sum({file.st_ino: file.st_blocks * 512 for file in files}.values())
        self._lost = 0
        self._next_count = began + 5 * (time.monotonic() - began)
        if used > allowed:
            return f"A command's files took over {self._limits.disk_mb} MB, which is `limits.disk_mb`."
        if disk.free < min(SPARED_BYTES, disk.total * SPARED_SHARE) < used:
            return f"A command's files nearly filled the disk at {used // MB} MB, before `limits.disk_mb`."
        return None

    def _processes(self) -> list[str]:
        """Their folders in the sandbox's own /proc. Until that is mounted, the path leads to the worker's."""
        proc = f"/proc/{self._first_process()}/root/proc"
        with suppress(OSError):
            if os.stat(proc).st_dev != os.stat("/proc").st_dev:
                return [f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit()]
        return []

    def _unlinked_files(self) -> Iterator[os.stat_result]:
        for process in self._processes():
            with suppress(OSError):
                for name in os.listdir(f"{process}/fd"):
                    file = os.stat(f"{process}/fd/{name}")
                    if stat.S_ISREG(file.st_mode) and file.st_nlink == 0:
                        yield file


def _memory(processes: Sequence[dict[str, int]], private: str, swapped: str, shared: str, in_files: int) -> int:
    """Add up the memory, in bytes. A file in /dev/shm counts once, whether or not a process has mapped it."""
    totals = {name: 1024 * sum(one.get(name, 0) for one in processes) for name in (private, swapped, shared)}
    return totals[private] + totals[swapped] + max(totals[shared], in_files)


def _numbers(path: str) -> dict[str, int]:
    """The numbers in a file of /proc. A process that has ended has none."""
    try:
        text = Path(path).read_text(errors="replace")
    except OSError:
        return {}
    return {name: int(number) for name, number in re.findall(r"^(\w+):\s+(\d+)", text, re.MULTILINE)}


def _files_under(folder: Path) -> Iterator[os.stat_result]:
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
