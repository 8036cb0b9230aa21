"""`borneout mcp`. Its options are the person's: no tool can change them."""

from typing import Any

import click

from borneout.cli.options import checkout_or_url, host_policy
from borneout.cli.session import repository_named


@click.command()
@host_policy()
@checkout_or_url
@click.option("--agent", metavar="NAME", help="By default, the first that is ready.")
@click.option("--model", metavar="NAME")
@click.option("--pull-requests", is_flag=True, help="Let the supervisor push branches and open pull requests as you.")
def mcp(repo: str | None, **options: Any) -> None:
    """Let another agent hand over tasks, through MCP. It is served on standard input and output."""
    import asyncio
    import logging

    from borneout.cli.mcp.server import serve
    from borneout.cli.mcp.tools import Options

    logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # what matters of it is in the verdict
    asyncio.run(serve(Options(repository_named(repo or "."), **options)))
