"""What a process may do. A copy of the resident must be able to do no more than its caller, and no less."""

import os
import resource
from pathlib import Path

RIGHTS = ("Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp")
"""Lines of a process's status. Landlock shows in none, but takes `NoNewPrivs`."""
LIMITS = range(16)


def confinement(pid: int) -> list[object]:
    """What a copy cannot take over. A caller in a sandbox or a container differs from the resident in it."""
    process = Path(f"/proc/{pid}")
    rights = [line for line in (process / "status").read_text(errors="replace").splitlines() if line.startswith(RIGHTS)]
    places = [os.stat(place) for place in (process / "root", *sorted((process / "ns").iterdir()))]
    return [
        rights,
        [(place.st_dev, place.st_ino) for place in places],
        (process / "cgroup").read_text(),
        _label(process),
    ]


def take_on(pid: int) -> None:
    """Raises OSError or ValueError where that would take a privilege."""
    os.chdir(f"/proc/{pid}/cwd")
    os.umask(int(Path(f"/proc/{pid}/status").read_text(errors="replace").partition("\nUmask:")[2].split()[0], 8))
    os.sched_setaffinity(0, os.sched_getaffinity(pid))
    os.setpriority(os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, pid))
    for limit in LIMITS:
        resource.setrlimit(limit, resource.prlimit(pid, limit))


def _label(process: Path) -> bytes | None:
    """AppArmor's or SELinux's."""
    try:
        return (process / "attr/current").read_bytes()
    except OSError:
        return None
