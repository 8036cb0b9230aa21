"""`apply`: bringing a result into the checkout."""

from pathlib import Path

import click

from borneout.cli.session import connected, run_id


@click.command()
@run_id
@click.option("--repo", type=click.Path(path_type=Path), default=".", help="The checkout, if not the current folder's.")
@click.option("--force", is_flag=True, help="Apply work that was not accepted. Your own changes are never overwritten.")
def apply(run_id: str, repo: Path, force: bool) -> None:
    """Bring a run's result into the checkout, as uncommitted changes."""
    from borneout.client.applying import apply_result

    click.echo(connected(lambda borneout: apply_result(borneout, run_id, repo.absolute(), force=force)))


COMMANDS = (apply,)
