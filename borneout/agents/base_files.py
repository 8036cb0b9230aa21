"""The files of a run's base, from which an agent's set-up is read. So an agent cannot change its own set-up."""

import posixpath
from collections.abc import Callable, Collection
from dataclasses import dataclass

LINKS_FOLLOWED = 8


@dataclass(frozen=True)
class BaseFiles:
    paths: Collection[str] = ()
    links: Collection[str] = ()
    read: Callable[[str], bytes | None] = lambda path: None
    """Gives a file's content or a link's text, and None for a file that the agent may not see."""

    def text(self, path: str) -> str | None:
        """Return a file's text. A link is followed, but never out of the repository."""
        real = self.resolved(path)
        content = self.read(real) if real in self.paths else None
        return None if content is None else content.decode("utf-8-sig", errors="replace")

    def under(self, folder: str) -> list[str]:
        """Return the paths under a folder, relative to it."""
        prefix = f"{self.resolved(folder)}/"
        return sorted(path.removeprefix(prefix) for path in self.paths if path.startswith(prefix))

    def resolved(self, path: str) -> str:
        """Return a path with its links followed. It is empty if they go round in a circle."""
        for _ in range(LINKS_FOLLOWED):
            parts = posixpath.normpath(path).split("/")
            depth = next((n for n in range(1, len(parts) + 1) if "/".join(parts[:n]) in self.links), None)
            if depth is None:
                return "/".join(parts)
            target = (self.read("/".join(parts[:depth])) or b"/").decode(errors="replace")
            path = posixpath.join(*parts[: depth - 1], target, *parts[depth:])
        return ""
