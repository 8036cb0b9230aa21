"""`wait`, `show`, `log`, `transcript` and `history`: looking at one run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from borneout.cli.batch import exit_unless_a_run
from borneout.cli.options import as_json
from borneout.cli.session import connected, reporting, run_id
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.acceptance import Report
    from borneout.client import Borneout


@click.command()
@reporting
@run_id
def wait(run_id: str) -> "Report":
    """Wait for a run's verdict, a batch's summary or followed work. What a killed command left goes on here."""
    from borneout.cli.following import follow

    async def work(borneout: "Borneout") -> "Report":
        await exit_unless_a_run(borneout, run_id)
        run = borneout.run(run_id)
        return await run.report() or await follow(run)

    return connected(work)


@click.command()
@reporting
@run_id
def show(run_id: str) -> "Report":
    """Print a run's verdict."""
    return connected(lambda borneout: borneout.run(run_id).judged())


@click.command()
@run_id
@click.option("--output", "with_output", is_flag=True, help="Also print what each call wrote.")
@as_json
def transcript(run_id: str, with_output: bool, as_json: bool) -> None:
    """Print the agent's messages and numbered calls. Secrets are redacted."""
    entries = connected(lambda borneout: borneout.run(run_id).transcript())
    entries = [entry for entry in entries if with_output or entry.role != "result"]
    if as_json:
        say(json.dumps({"entries": [entry.model_dump(exclude_none=True) for entry in entries]}))
    else:
        from borneout.cli.rendering import print_transcript

        print_transcript(entries)


@click.command()
@run_id
@click.argument("name", required=False)
@click.option(
    "--files",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write the browser tests' screenshots and traces there instead.",
)
def log(run_id: str, name: str | None, files: Path | None) -> None:
    """Print the logs behind a verdict. NAME picks that of a reason code or a verifier."""
    from borneout.acceptance import Refusal

    if files:
        saved = connected(lambda borneout: borneout.run(run_id).save_attachments(files))
        say("\n".join(map(str, saved)) or f"The tests of run {run_id} left no screenshot or trace.")
        return

    async def read(borneout: "Borneout") -> tuple[dict[str, str], int]:
        run = borneout.run(run_id)
        return await run.logs(held_out=True), len(await run.attachments())

    logs, attached = connected(read)
    if not logs or (name and name not in logs):
        raise Refusal(f"Run {run_id} has no such log. It has: {', '.join(logs) or 'none'}.")
    say(logs[name] if name else "\n".join(f"==> {title} <==\n{text}" for title, text in logs.items()))
    if attached:
        say(f"The tests left {attached} files, such as screenshots: borneout log {run_id} --files FOLDER")


@click.command()
@run_id
def history(run_id: str) -> None:
    """Print a run's Temporal history as JSON."""
    say(connected(lambda borneout: borneout.run(run_id).history()))
