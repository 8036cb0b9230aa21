"""`borneout ledger`: the shell calls in a session file."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from borneout.cli.terminal import console, say
from borneout.display import printable

COLOURS = {"passed": "green", "failed": "red", "unknown": "yellow", "unreported": "yellow"}


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print a list of {number, command, result}.")
def ledger(file: Path, as_json: bool) -> None:
    """List the shell calls in a Claude Code or Codex session file."""
    from borneout.agents.transcripts import read_transcript
    from borneout.redaction import redact

    rows = [(call.number, redact(call.command, command=True), call.result) for call in read_transcript(file).calls]
    if as_json:
        say(json.dumps([{"number": n, "command": command, "result": result} for n, command, result in rows]))
    elif rows:
        _print_table(rows)
    else:
        say("The session made no shell calls.")


def _print_table(rows: Sequence[tuple[int, str, str]]) -> None:
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(Column("#", justify="right"), "Result", Column("Command", overflow="fold"), box=None)
    for number, command, result in rows:
        table.add_row(str(number), Text(result, COLOURS[result]), Text(printable(command)))
    console().print(table)
