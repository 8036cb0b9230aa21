"""`worker`: serving runs for other commands and programs."""

from pathlib import Path

import click

from borneout.cli.session import FILE


@click.command()
@click.option("--policy", "policy_file", type=FILE, help="The host's policy, which no caller can loosen.")
def worker(policy_file: Path | None) -> None:
    """Serve runs until stopped. SIGTERM lets running steps finish."""
    import asyncio

    from borneout.acceptance import Policy
    from borneout.client.files import load_policy
    from borneout.client.settings import Settings
    from borneout.worker.fleet import serve
    from borneout.worker.logs import log_as_json

    settings, policy = Settings.load(), load_policy(policy_file) if policy_file else Policy()
    log_as_json()
    asyncio.run(serve(settings, policy))


COMMANDS = (worker,)
