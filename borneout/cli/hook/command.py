"""`borneout hook` and its installer."""

import json
import os
import sys
from pathlib import Path

import click

from borneout.cli.options import FILE, KINDS
from borneout.cli.terminal import say

_policy = click.option("--policy", "policy_file", type=FILE, help="The host's policy file.")
_kind = click.option("--kind", type=KINDS, help="By default, the kind is taken from the diff.")


class _NeverBlocking(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Both CLIs take exit status 2 as an order to go on, which a mistyped option would give for ever."""
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(1)


@click.group(cls=_NeverBlocking, invoke_without_command=True)
@_policy
@_kind
@click.pass_context
def hook(context: click.Context, policy_file: Path | None, kind: str | None) -> None:
    """Check the work of Claude Code or Codex when it stops. Work that is not borne out is sent back.

    The agent's CLI calls this, with an event on standard input. `borneout hook install` sets that up.
    """
    if context.invoked_subcommand:
        return
    if sys.stdin.isatty():
        say(context.get_help())
        return
    from borneout.cli.hook.events import answer

    if said := answer(sys.stdin.buffer.read(), policy_file, kind):
        say(json.dumps(said))


@hook.command()
@click.argument("agent", type=click.Choice(["claude", "codex"]))
@click.option("--user", is_flag=True, help="For all of your repositories, and not for this one alone.")
@_policy
@_kind
def install(agent: str, user: bool, policy_file: Path | None, kind: str | None) -> None:
    """Add the hook to an agent's settings. Running it again replaces the hook, and keeps all else."""
    from borneout.cli.hook.installer import install_hook, keep_out_of_git, settings_file
    from borneout.client.files import load_policy

    command = [os.path.abspath(sys.argv[0]), "hook", *(["--kind", kind] if kind else [])]
    if policy_file:
        load_policy(policy_file)  # refuse now, and not at each stop
        command += ["--policy", os.path.abspath(policy_file)]
    file = settings_file(agent, user=user)
    changed = install_hook(file, command)
    if not user:
        keep_out_of_git(file)
    say(f"The hook is {'now' if changed else 'already'} in {file}. It applies to sessions that start from now.")
    if agent == "codex":
        say("Codex silently skips a hook that it does not trust: start `codex`, and trust the folder and hook.")
