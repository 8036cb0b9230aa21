"""The console behind `terminal.console`. It has a module of its own, since rich is slow to import."""

from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from borneout.display import printable


class PlainConsole(Console):
    """A console on which only rich's own styles and cursor moves are escape codes."""

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(printable(segment.text), segment.style)
