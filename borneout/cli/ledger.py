"""`borneout ledger`: the shell calls in a session file."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

COLOURS = {"passed": "green", "failed": "red", "unknown": "yellow"}


@click.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print a list of {number, command, result}.")
def ledger(file: Path, as_json: bool) -> None:
    """List the shell calls in a Claude Code or Codex session file."""
    from borneout.agents.transcripts import read_transcript
    from borneout.redaction import redact

    rows = [(call.number, redact(call.command, command=True), call.result) for call in read_transcript(file).calls]
    if as_json:
        click.echo(json.dumps([{"number": n, "command": command, "result": result} for n, command, result in rows]))
    elif rows:
        _print_table(rows)
    else:
        click.echo("The session made no shell calls.")


def _print_table(rows: Sequence[tuple[int, str, str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(Column("#", justify="right"), "Result", Column("Command", overflow="fold"), box=None)
    for number, command, result in rows:
        # A command may hold escape sequences, which must not reach the terminal.
        printable = "".join(char if char.isprintable() or char in "\n\t" else "\ufffd" for char in command)
        table.add_row(str(number), Text(result, COLOURS[result]), Text(printable))
    Console().print(table)
