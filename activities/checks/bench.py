"""A frozen result, laid out for judging."""

from collections.abc import Sequence
from dataclasses import dataclass

from borneout.acceptance.citations import replayable
from borneout.acceptance.ledger import Check
from borneout.activities.checks.change import Change
from borneout.activities.checks.installs import base_environment, result_environment
from borneout.activities.checks.runs import Job
from borneout.activities.checks.site import Site
from borneout.activities.checks.stored import Transcript
from borneout.activities.contracts import Turn
from borneout.activities.projects.suites import usual_builds
from borneout.activities.shell.programs import leaves_products
from borneout.activities.workspace.extras import Extras
from borneout.activities.workspace.threads import in_thread


@dataclass(frozen=True)
class Bench:
    site: Site
    turn: Turn
    change: Change
    transcript: Transcript
    base_extras: Extras
    extras: Extras
    """For the result's code, and for the result's tests on the base's code."""

    def jobs(self, number: int) -> list[Job]:
        """A call's checks on the result, each after the builds that came before it."""
        call = self.transcript.ledger.get(number)
        checks = replayable(call, self.change.result_files.paths) if call else []
        return [
            Job(check, self.change.result, self.extras, self.builds(check, checks[:place]))
            for place, check in enumerate(checks)
        ]

    def builds(self, check: Check, earlier: Sequence[Check]) -> list[Check]:
        """Those among `earlier` that leave products, else the project's own: a test of a stale build shows nothing."""
        typed = [build for build in earlier if build.kind == "build" and leaves_products(build.argv)]
        return typed or (usual_builds(self.change.base_index, check.cwd) if check.verifies else [])


async def change_of(site: Site, turn: Turn) -> Change:
    async def make() -> Change:
        return await in_thread(Change, site, await site.bring(turn.work))

    return await site.once(("change", turn.work.tree), make)


async def transcript_of(site: Site, turn: Turn) -> Transcript:
    transcript = await site.once(turn.transcript, lambda: site.store.load(turn.transcript, Transcript))
    site.secrets = site.secrets.union(transcript.secrets)
    return transcript


async def bench_of(site: Site, turn: Turn) -> Bench:
    change, transcript = await change_of(site, turn), await transcript_of(site, turn)
    base = await base_environment(site, agent_installed=turn.installed)
    return Bench(site, turn, change, transcript, base, await result_environment(site, change, base))
