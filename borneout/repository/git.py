"""Running git, with no hook and no file monitor, whatever the configuration says."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

LIMIT_SECONDS = 1800

_SAFE = (
    f"core.hooksPath={os.devnull}",
    *("core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false", "index.sparse=false"),
    *("gc.auto=0", "maintenance.auto=false", "core.quotePath=false"),
)
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str]

    @classmethod
    def of_user(cls, cwd: Path, environ: Mapping[str, str]) -> "Git":
        """With the user's own configuration and credentials, for the user's own checkout or remote."""
        env = {name: value for name, value in environ.items() if name not in _LOCATING}
        return cls(cwd, env | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"})

    def with_env(self, **env: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    def at(self, folder: Path, index: Path) -> "Git":
        return replace(self.with_env(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index), cwd=folder)

    def __call__(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        argv = ["git", *(word for setting in _SAFE for word in ("-c", setting)), *args]
        done = subprocess.run(
            argv, cwd=self.cwd, env=self.env, input=stdin, capture_output=True, timeout=LIMIT_SECONDS, check=False
        )
        if done.returncode not in ok:
            raise GitError(done.stderr.decode(errors="replace").strip()[-1000:] or f"git exited {done.returncode}")
        return done.stdout

    def text(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).rstrip("\n")

    def has(self, commit: str) -> bool:
        return bool(self("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", ok=(0, 1)))

    def fields(self, *args: str | Path, ok: tuple[int, ...] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self(*args, ok=ok)).split("\0")[:-1]


def zero_ended(lines: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\0" for line in lines)
