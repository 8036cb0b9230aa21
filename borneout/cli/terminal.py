"""The two ways in which a command prints. Neither lets a control or direction character through."""

import io
import sys
from typing import TYPE_CHECKING, Any

import click

from borneout.display import printable

if TYPE_CHECKING:
    from rich.console import Console

PIPED_WIDTH = 120


def say(text: str = "", *, err: bool = False, nl: bool = True, **style: Any) -> None:
    """Print text or JSON. `style` takes the keywords of `click.style`."""
    text = printable(text)
    click.echo(click.style(text, **style) if style else text, err=err, nl=nl)


def console(*, err: bool = False) -> "Console":
    """Return a console for tables and colours, which reads no string as markup."""
    from borneout.cli.plain_console import PlainConsole

    stream = sys.stderr if err else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="replace")  # a terminal that is not UTF-8 still gets its verdict
    width = None if stream.isatty() else PIPED_WIDTH
    return PlainConsole(stderr=err, width=width, markup=False, emoji=False, highlight=False)
