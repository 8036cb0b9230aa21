"""`image`: building the project's own image, in which this checkout's commands run from then on."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from borneout.cli.options import checkout, host_policy
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.acceptance import Policy


@click.command()
@click.argument("source", required=False)
@checkout
@click.option("--revision", default="HEAD", show_default=True, help="The base, whose files it is built from.")
@host_policy()
@click.option("--forget", is_flag=True, help="Go back to borneout's own image.")
def image(source: str | None, repo: Path, revision: str, policy: "Policy | None", forget: bool) -> None:
    """Build the project's own image, for this checkout's runs.

    SOURCE is an image's name, ./Dockerfile or ./.devcontainer/devcontainer.json. It defaults to the policy's `image`.
    Whoever wrote the image can see your model's key, so build only what you trust. It prints the image's tag.
    """
    from borneout.engine.choice import VARIABLE, is_wanted, program
    from borneout.engine.project_building import build_project
    from borneout.engine.project_images import note_of, with_own_layer
    from borneout.repository.origin import checkout_root

    root = checkout_root(repo.absolute(), os.environ)
    if forget:
        note_of(root).unlink(missing_ok=True)
        say(f"Commands in {root} now run in borneout's own image.", err=True)
        return
    hosts_choice = policy.image if policy else None
    source = _checked(source) if source else hosts_choice or _named_by_the_base(root, revision)
    project = build_project(program(), root, source, revision)
    layered = with_own_layer(note := project.model_dump_json())
    layered.ensure(program())
    note_of(root).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    note_of(root).write_text(note)
    condition = "" if is_wanted() else f", once you set {VARIABLE}={program()}"
    say(f"Commands in {root} now run in {project.description}{condition}.", err=True)
    say(layered.tag)


def _checked(source: str) -> str:
    from borneout.acceptance.records.images import checked_source

    try:
        return checked_source(source)
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None


def _named_by_the_base(root: Path, revision: str) -> str:
    from borneout.acceptance.records.base import Refusal
    from borneout.acceptance.records.policy import POLICY_FILE, Policy
    from borneout.acceptance.rules.parsing import parse_toml, validated
    from borneout.repository.git import Git

    committed = Git.of_user(root, os.environ)("cat-file", "blob", "--", f"{revision}:{POLICY_FILE}", ok=(0, 128))
    if source := validated(Policy, parse_toml(committed, POLICY_FILE), POLICY_FILE).image:
        return source
    raise Refusal(f"No policy at {revision} has an `image`. Name one, as in `borneout image ./Dockerfile`.")
