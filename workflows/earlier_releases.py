"""What it takes to go on with a run that an earlier release began. Nothing here may change."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from temporalio import workflow

from borneout.acceptance.records.attempts import Attempt
from borneout.acceptance.records.policy import Kind, Policy
from borneout.acceptance.records.report import Report
from borneout.activities import contracts
from borneout.activities.contracts import CallInput, CallsInput, FailsBeforeInput
from borneout.workflows.checks import Checks

REVIEW_WAITS_SECONDS = 10


def was_sent_back(report: Report) -> bool:
    """Say what those releases decided for a report, which did not yet hold that decision itself."""
    codes = set(report.codes)
    objected = report.verdict == "needs_approval" and codes & {"review_objected", "challenge_reproduced"}
    return bool(report.verdict in ("rejected", "unproven") or objected) and "budget_exceeded" not in codes


class EarlierChecks(Checks):
    """The order of steps in a run that was judged once before there was a table of runs."""

    _proofs_known = False

    async def _gather(self, may_go_back: Callable[[Attempt], bool]) -> None:
        await asyncio.gather(self._in_order(), *map(self._verify, self._verifier_names()), self._review_in_time())
        self._sort_verifiers()

    async def _in_order(self) -> None:
        head_start = self._head_start()
        try:
            if await self._evidence_turn():
                calls = self._calls_to_replay()
                await asyncio.gather(self._base_tests(tuple(calls)), *(self._replay(*item) for item in calls.items()))
                await asyncio.gather(*(self._fails_before(call, kinds, tuple(calls)) for call, kinds in calls.items()))
                self._proofs_known = True
                await self._vetoes()
        finally:
            self._proofs_known = True
            if head_start:
                head_start.cancel()

    async def _review_in_time(self) -> None:
        if self._seal.reviews and self._of.turn.work.tree != self._seal.base.tree:
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._proofs_known, timeout=REVIEW_WAITS_SECONDS)
            await self.review()

    def _calls_to_replay(self) -> dict[int, tuple[Kind, ...]]:
        """Return each cited call once, with the kinds of the criteria that rest on it."""
        places: dict[int, list[int]] = {}
        for place in range(len(self.criteria)):
            for citation in self.citations(place):
                if citation.to_replay and citation.call:
                    places.setdefault(citation.call, []).append(place)
        return {call: self._kinds(citing) for call, citing in places.items()}

    async def _replay(self, call: int, kinds: tuple[Kind, ...]) -> None:
        order = CallInput(**dict(self._of), call=call, kinds=kinds)
        replaying = self._steps.do(contracts.REPLAY, order, f"Replay call {call}", self._seconds)
        if replayed := await self._unless_failed(replaying):
            self.seen.replays[call] = replayed

    async def _base_tests(self, calls: tuple[int, ...]) -> None:
        if self._needs_suite():
            order = CallsInput(**dict(self._of), calls=calls)
            running = self._steps.do(contracts.BASE_TESTS, order, "Run the base's tests on the new code", self._seconds)
            self.observed(suite=await self._unless_failed(running))

    async def _fails_before(self, call: int, kinds: tuple[Kind, ...], cited: tuple[int, ...]) -> None:
        replayed, citations = self.seen.replays.get(call), self.seen.attempt.citations
        if not (kinds and replayed and citations and self.seen.suite):
            return
        if replayed.fault and not (replayed.fault == "replay_failed" and citations.chosen_by_controller):
            return
        what = "fail without the change" if "change" in kinds else "rest on the base's tests"
        order = FailsBeforeInput(**dict(self._of), call=call, kinds=kinds, cited=cited)
        asking = self._steps.do(contracts.FAILS_BEFORE, order, f"Does call {call} {what}?", self._seconds)
        if proofs := await self._unless_failed(asking):
            self.seen.proofs[call] = proofs


def is_of_format_1() -> bool:
    """Say whether this run's first verdict was recorded when the workflow still asked the gate itself."""
    return not workflow.patched("the-record-step-asks-the-gate")


def had_evidence(checks: Checks, policy: Policy) -> bool:
    """Say whether format 1 took its `resolve_references` step, which it did for an envelope with any evidence."""
    seen = checks.seen
    for place, criterion in enumerate(checks.criteria):
        vetoed = seen.vetoes[place + 1].calls if place + 1 in seen.vetoes else ()
        passing = {call: evidence for call, evidence in checks.passing_calls(place).items() if call not in vetoed}
        if criterion.verifier:
            found = criterion.verifier in seen.verified and bool(seen.verified[criterion.verifier].evidence)
        elif "tests_passed" in policy.require:
            found = any(passing.values())
        else:
            ran = bool(passing) or any(citation.status == "proven" for citation in checks.citations(place))
            found = bool(policy.require and ran and seen.frozen and seen.frozen.ledger)
        if found:
            return True
    return False
