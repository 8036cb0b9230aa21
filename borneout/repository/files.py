"""A tree of files, for the rules that read one."""

from collections.abc import Collection, Iterable
from typing import Protocol


class Files(Protocol):
    @property
    def paths(self) -> Collection[str]:
        """Every file, relative to the repository's root."""
        ...

    def read(self, path: str) -> bytes | None:
        """None where there is no such file. A link gives its text, and is not followed."""
        ...

    def preload(self, paths: Iterable[str]) -> None:
        """A hint that these are about to be read."""
