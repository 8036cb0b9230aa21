"""`up`, `down` and `doctor`: the local server, and whether this machine can do the work."""

import os

import click

from borneout.cli.contained import container_meant, exit_from_inside, needs_a_container
from borneout.cli.terminal import say
from borneout.engine import choice
from borneout.system.container import is_inside


@click.command()
def up() -> None:
    """Start the local Temporal server, its UI and its standing worker."""
    if choice.is_wanted():
        exit_from_inside()
    from borneout.client.settings import Settings
    from borneout.worker.local.server import start

    server = start(Settings.load())
    where = ", inside the container" if is_inside(os.environ) else ""
    say(f"Temporal  {server.address}{where}\nUI        {server.ui_url}")
    say("Stop them with `borneout down`.")


@click.command()
@click.option("--force", is_flag=True, help="Interrupt detached runs and batches too.")
def down(force: bool) -> None:
    """Stop what `up` starts. The runs are kept."""
    from borneout.acceptance.records.base import Refusal
    from borneout.client.settings import Settings
    from borneout.worker.local.detached import detached_work, stop_detached_work
    from borneout.worker.local.open_work import open_runs
    from borneout.worker.local.server import stop

    settings = Settings.load()
    detached = ", ".join(sorted(set(detached_work(settings.home).values())))
    if detached and not force:
        raise Refusal(
            f"Stopping would interrupt detached work: {detached}. Let it end, or use `borneout down --force`. "
            "`borneout wait ID` then takes it up from its last checkpoint."
        )
    stop_detached_work(settings.home)
    had_containers = choice.is_wanted() and _stop_containers()
    still_open = open_runs(settings)
    if stop(settings):
        say("Stopped the local server. Its runs are kept.")
    elif not had_containers:
        say("No local server runs.")
    if detached:
        say(f"Interrupted, until `borneout wait ID`: {detached}.")
    for fate, ids in still_open.items():
        say(f"{fate}: {', '.join(ids)}.")


def _stop_containers() -> bool:
    """Stop each checkout's server. Its container goes too, unless a command is at work there. Say whether any ran."""
    from borneout.engine.containers import Container
    from borneout.engine.whole_commands import run_inside

    running = [container for container in Container.known() if container.is_running()]
    for container in running:
        say(f"In the container for {container.root or 'commands outside a checkout'}:")
        run_inside(container, ["down"])
        container.remove_unless_in_use()
    return bool(running)


@click.command()
def doctor() -> None:
    """Fetch and check all that a run needs. It says what to do about anything missing."""
    if needs_a_container():
        container = container_meant()
        container.start()
        _print_finding("ok", "engine", f"{container.program}, with the container and the volume {container.name}")
        exit_from_inside()
    from borneout.acceptance.records.base import NotReady
    from borneout.cli.needs import findings

    lacking = []
    for mark, name, text in findings():
        _print_finding(mark, name, text)
        lacking += [name] if mark == "FAIL" else []
    if lacking:
        raise NotReady(f"Not ready: {', '.join(lacking)}. Do as the lines above say, then run `borneout doctor` again.")


def _print_finding(mark: str, name: str, text: str) -> None:
    say(f"{mark:6}", nl=False, fg={"ok": "green", "note": "yellow", "FAIL": "red"}[mark])
    say(f"{name:16}" + text.replace("\n", "\n" + " " * 22))
