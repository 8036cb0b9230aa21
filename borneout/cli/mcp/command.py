"""`borneout mcp`. Its options are the person's: no tool can change them."""

import os
from pathlib import Path

import click

from borneout.cli.session import FILE


@click.command()
@click.option("--policy", "policy_file", type=FILE, help="The host's policy file.")
@click.option("--repo", metavar="DIR|URL", help="The repository, if not the current folder's.")
@click.option("--agent", type=click.Choice(["claude", "codex", "openai"]), help="By default, the first that is ready.")
@click.option("--model", metavar="NAME")
def mcp(policy_file: Path | None, repo: str | None, agent: str | None, model: str | None) -> None:
    """Serve the Model Context Protocol on standard input and output, so that an agent can hand tasks over."""
    import asyncio
    import logging

    from borneout.cli.mcp.server import serve
    from borneout.cli.mcp.tools import Options
    from borneout.client.files import load_policy

    logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # what matters of it is in the verdict
    policy = load_policy(policy_file) if policy_file else None
    asyncio.run(serve(Options(_location(repo or "."), policy, agent, model)))


def _location(repo: str) -> str:
    """As the seal will name it, so that the repository's runs can be told from others."""
    from borneout.acceptance.allowed import is_url

    if is_url(repo):
        return repo
    folder = Path(os.path.realpath(os.path.expanduser(repo)))
    return str(
        next((root for root in (folder, *folder.parents) if folder.is_dir() and (root / ".git").exists()), folder)
    )
