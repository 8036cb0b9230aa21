"""Running git, with no hook and no file monitor, whatever the configuration says."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from borneout.acceptance.records.base import NotReady

LIMIT_SECONDS = 1800
MERGES_FROM = (2, 38)
"""The first version of git that merges two trees with no checkout."""
ANYONE = ("-c", "user.name=borneout", "-c", "user.email=borneout@localhost")
"""Options for a commit that is only a means to an end, where the user may have set no identity."""

_SAFE = (
    f"core.hooksPath={os.devnull}",
    *("core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false", "index.sparse=false"),
    *("gc.auto=0", "maintenance.auto=false", "core.quotePath=false"),
)
LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str]

    @classmethod
    def of_user(cls, cwd: Path, environ: Mapping[str, str]) -> "Git":
        """With the user's own configuration and credentials, for the user's own checkout or remote."""
        env = {name: value for name, value in environ.items() if name not in LOCATING}
        return cls(cwd, env | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"})

    def with_env(self, **env: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    def at(self, folder: Path, index: Path) -> "Git":
        return replace(self.with_env(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index), cwd=folder)

    def also_reading(self, objects: Path) -> "Git":
        """Return a git that also finds the objects in another folder."""
        quoted = str(objects).replace("\\", "\\\\").replace('"', '\\"')
        return self.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')

    def __call__(
        self, *args: str | Path, stdin: bytes | BinaryIO = b"", into: BinaryIO | None = None, ok: tuple[int, ...] = (0,)
    ) -> bytes:
        """Run git and return its output, unless that goes `into` a file."""
        argv = ["git", *(word for setting in _SAFE for word in ("-c", setting)), *args]
        content, file = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
        try:
            done = subprocess.run(
                argv,
                cwd=self.cwd,
                env=self.env,
                input=content,
                stdin=file,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=LIMIT_SECONDS,
                check=False,
            )
        except FileNotFoundError as error:
            raise GitError(f"{error.filename} is not there.") from None
        if done.returncode not in ok:
            raise GitError(done.stderr.decode(errors="replace").strip()[-1000:] or f"git exited {done.returncode}")
        return done.stdout or b""

    def text(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).rstrip("\n")

    def has(self, commit: str) -> bool:
        return bool(self("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", ok=(0, 1)))

    def fields(self, *args: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """Return the output of a command that was given `-z`."""
        return os.fsdecode(self(*args, stdin=stdin, ok=ok)).split("\0")[:-1]

    def rows(self, *args: str | Path) -> Iterator[tuple[list[str], str]]:
        """Give the facts and the path of each entry that `ls-tree -z` or `ls-files -z --stage` lists."""
        rows = (row.partition("\t") for row in self.fields(*args))
        return ((facts.split(), path) for facts, _, path in rows)

    def update_index(self, *options: str, lines: Iterable[str]) -> None:
        """Give `update-index` paths or, with `--index-info`, entries. With no lines, git is not started."""
        if stdin := zero_ended(lines):
            self("update-index", "-z", *options, *([] if "--index-info" in options else ["--stdin"]), stdin=stdin)

    def config(self) -> dict[str, str]:
        return {row.partition("\n")[0]: row.partition("\n")[2] for row in self.fields("config", "-z", "--list")}

    def require_merging(self, purpose: str) -> None:
        """Refuse unless this git can merge two trees. `purpose` begins the sentence that says so."""
        version = tuple(int(number) for number in re.findall(r"\d+", self.text("version"))[:2])
        if version < MERGES_FROM:
            needed, found = (".".join(map(str, numbers)) for numbers in (MERGES_FROM, version))
            raise NotReady(f"{purpose} takes git {needed} or later, and this machine has {found}. Upgrade git.")


def zero_ended(lines: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\0" for line in lines)
