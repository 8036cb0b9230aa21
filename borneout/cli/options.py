"""The options that several commands have. A command gets a policy read, and `--follow` as its options."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from borneout.acceptance import Policy

Result = TypeVar("Result")

FILE = click.Path(path_type=Path, dir_okay=False)
KINDS = click.Choice(["change", "refactor", "chore", "manual"])


def _read_policy(context: click.Context, parameter: click.Parameter, file: Path | None) -> "Policy | None":
    if file is None or context.resilient_parsing:  # the shell is only completing a word
        return None
    from borneout.client.files import load_policy

    return load_policy(file)


host_policy = partial(click.option, "--policy", type=FILE, callback=_read_policy, help="The host's policy file.")
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object; progress goes to standard error."
)
checkout = click.option(
    "--repo", type=click.Path(path_type=Path), default=".", help="The checkout, if not the current folder's."
)
checkout_or_url = click.option("--repo", metavar="DIR|URL", help="The repository, if not the current folder's.")


def wants_json() -> bool:
    return bool(click.get_current_context().params.get("as_json"))


def followable(command: Callable[..., Result]) -> Callable[..., Result]:
    """Give a command `--follow` and `--rounds`. It gets both as `follow`, which is `FollowOptions` or None."""

    @click.option("--follow", is_flag=True, help="Open a pull request, and carry it until it is merged or closed.")
    @click.option("--rounds", type=int, metavar="N", help="How often --follow sends the agent back. By default, 5.")
    @wraps(command)
    def with_follow(follow: bool, rounds: int | None, **arguments: Any) -> Result:
        if not follow:
            if rounds is not None:
                raise click.UsageError("--rounds limits what --follow does, so it needs --follow.")
            return command(follow=None, **arguments)
        from borneout.client.followers import options_for

        return command(follow=options_for(rounds=rounds), **arguments)

    return with_follow


def with_command(command: str, agent: str | None, policy: "Policy | None") -> "tuple[str, Policy]":
    """Return the agent and the policy for `--command`. It goes into the policy, so that only a host can name it."""
    from borneout.acceptance import Policy
    from borneout.acceptance.rules.parsing import validated

    if agent not in (None, "command"):
        raise click.UsageError("--command goes with --agent command.")
    stated = policy.model_dump() if policy else {}
    return "command", validated(Policy, stated | {"agent_command": command}, "--command")
