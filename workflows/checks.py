"""Gathering what the gate needs to know about one frozen result. Nothing is decided here."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from borneout.acceptance.attempts import Attempt, Citations
from borneout.acceptance.citations import Citation, Why, after_replay
from borneout.acceptance.context import CriterionFacts
from borneout.acceptance.envelope import Evidence, Status
from borneout.acceptance.policy import Kind
from borneout.acceptance.reasons import Reason
from borneout.acceptance.replays import CallProofs, Replayed
from borneout.acceptance.suite import SuiteFindings
from borneout.acceptance.usage import Spend
from borneout.acceptance.verifiers import Verified
from borneout.activities import contracts
from borneout.activities.contracts import (
    CallInput,
    CallsInput,
    FailsBeforeInput,
    Frozen,
    Seal,
    TurnResultInput,
    VerifierInput,
    VetoInput,
)
from borneout.workflows.steps import StepFailed, Steps

RUNS_PER_STEP = 100
"""A step may run many checks, each up to `check_timeout`."""

Answer = TypeVar("Answer")


class Checks:
    def __init__(self, seal: Seal, steps: Steps, attempt: Attempt, spent: list[Spend]) -> None:
        self._seal, self._steps, self._spent, self.attempt = seal, steps, spent, attempt
        self._of = TurnResultInput(sealed=seal.ref, attempt=attempt.number, turn=attempt.turn.briefly())
        self._seconds = min(seal.terms.policy.check_timeout * RUNS_PER_STEP, 366 * 86_400)
        self.terms = attempt.criteria or seal.terms.criteria
        self.frozen: Frozen | None = None
        self.faults: list[Reason] = list(attempt.faults)
        self.notes: list[str] = []
        self.replays: dict[int, Replayed] = {}
        self.weights: dict[int, CallProofs] = {}
        self.suite: SuiteFindings | None = None
        self.verified: dict[str, Verified] = {}
        self.cut_short: tuple[Status, str] | None = None
        """How and why the checks were stopped. The turn keeps its own status, so that a recheck can go on."""
        self._vetoed: dict[int, tuple[int, ...]] = {}

    async def freeze(self) -> None:
        self.frozen = await self._unless_lost(
            self._steps.do(contracts.FREEZE, self._of, "Freeze the agent's files as a commit")
        )

    async def hold(self) -> None:
        """Run all that bears on the result, side by side where the steps do not depend on each other."""
        if self.frozen and self.frozen.needs_install:
            installing = self._steps.do(contracts.INSTALL, self._of, "Install the dependencies", self._seconds)
            if (faults := await self._unless_lost(installing)) is None or faults.reasons:
                self.faults += faults.reasons if faults else ()
                return
        names = [*(verifier.name for verifier in self._seal.terms.policy.verifiers), *self.attempt.verifiers]
        await asyncio.gather(self._evidence(), *(self._verify(name) for name in names))
        self.verified = {name: self.verified[name] for name in names}

    def facts(self) -> tuple[CriterionFacts, ...]:
        cited = self.attempt.citations
        return tuple(
            CriterionFacts(
                term=term,
                cited_by=cited.cited_by if cited else "transcript_evidence",
                citations=self._citations(place),
                proofs={
                    call: weighed.proven[term.kind].proof
                    for call, weighed in self.weights.items()
                    if term.kind in weighed.proven and any(c.call == call for c in self._citations(place))
                },
            )
            for place, term in enumerate(self.terms)
        )

    def evidence(self) -> dict[tuple[int, Kind], Evidence]:
        weights = self.weights.items()
        return {(call, kind): one.evidence for call, weighed in weights for kind, one in weighed.proven.items()}

    async def _evidence(self) -> None:
        head_start = self._head_start()
        try:
            if await self._cite():
                calls = self._calls_to_replay()
                await asyncio.gather(self._base_tests(tuple(calls)), *(self._replay(*item) for item in calls.items()))
                await asyncio.gather(*(self._fails_before(call, kinds, tuple(calls)) for call, kinds in calls.items()))
                await asyncio.gather(*(self._veto(place) for place in range(len(self.terms))))
        finally:
            if head_start:
                head_start.cancel()

    def _head_start(self) -> "asyncio.Task[None] | None":
        if self.attempt.citations or self._seal.existing_work or not (self.frozen and (call := self.frozen.likeliest)):
            return None
        order = CallInput(**dict(self._of), call=call, kinds=self._kinds(range(len(self.terms))))
        return self._steps.ahead(
            contracts.HEAD_START, order, f"Start call {call} and the suite early, to save time", self._seconds
        )

    async def _cite(self) -> Citations | None:
        if (cited := self.attempt.citations) is None or cited.failure:
            if self._seal.existing_work:
                asking = self._steps.do(contracts.CHOOSE_EVIDENCE, self._of, "Choose the calls to replay")
            else:
                asking = self._steps.do(contracts.EVIDENCE_TURN, self._of, "Ask the agent which calls prove its work")
            if (cited := await self._unless_lost(asking)) is None:
                return None
            self.attempt = self.attempt.model_copy(update={"citations": cited})
            if cited.tokens:
                self._spent.append(Spend(**dict(cited.tokens), step="evidence", attempt=self.attempt.number))
        if cited.failure and self._seal.terms.policy.require and not all(term.verifier for term in self.terms):
            self.faults.append(Reason.of("agent_failed", f"The evidence turn failed: {cited.failure}"))
        self.notes += filter(None, [cited.note])
        return cited

    def _calls_to_replay(self) -> dict[int, tuple[Kind, ...]]:
        """Each once, with the kinds of the criteria that rest on it."""
        places: dict[int, list[int]] = {}
        for place in range(len(self.terms)):
            for citation in self._cited(place):
                if citation.to_replay and citation.call:
                    places.setdefault(citation.call, []).append(place)
        return {call: self._kinds(citing) for call, citing in places.items()}

    async def _replay(self, call: int, kinds: tuple[Kind, ...]) -> None:
        command = next(c.command for place in range(len(self.terms)) for c in self._cited(place) if c.call == call)
        order = CallInput(**dict(self._of), call=call, kinds=kinds)
        replaying = self._steps.do(contracts.REPLAY, order, f"Replay call {call}: {command}", self._seconds)
        if replayed := await self._unless_lost(replaying):
            self.replays[call] = replayed
            if replayed.by_exit_status:
                self.notes.append(f"Call {call} gives no per-test report, so its exit status decided.")

    async def _base_tests(self, calls: tuple[int, ...]) -> None:
        order = CallsInput(**dict(self._of), calls=calls)
        running = self._steps.do(contracts.BASE_TESTS, order, "Run the base's tests on the new code", self._seconds)
        self.suite = await self._unless_lost(running)

    async def _fails_before(self, call: int, kinds: tuple[Kind, ...], cited: tuple[int, ...]) -> None:
        replayed = self.replays.get(call)
        if not (kinds and replayed and self.suite) or (replayed.fault and not self._excusable(replayed)):
            return
        what = "fail without the change" if "change" in kinds else "rest on the base's tests"
        order = FailsBeforeInput(**dict(self._of), call=call, kinds=kinds, cited=cited)
        weighing = self._steps.do(contracts.FAILS_BEFORE, order, f"Does call {call} {what}?", self._seconds)
        if weighed := await self._unless_lost(weighing):
            self.weights[call] = weighed
            if replayed.fault and weighed.excused:
                self.replays[call] = Replayed()

    async def _veto(self, place: int) -> None:
        term, policy, evidence = self.terms[place], self._seal.terms.policy, self.evidence()
        proven = [
            c.call for c in self._citations(place) if c.field == "tests_passed" and c.status == "proven" and c.call
        ]
        if not (policy.relevance_veto and proven and "tests_passed" in policy.require) or term.verifier:
            return
        order = VetoInput(
            **dict(self._of),
            criterion=place + 1,
            text=term.text,
            calls={call: piece.ref if (piece := evidence.get((call, term.kind))) else None for call in proven},
            still_failing=(*self.suite.inherited.tests, *self.suite.regressions.tests) if self.suite else (),
        )
        try:
            veto = await self._steps.do(contracts.VETO, order, f"Is the evidence relevant to criterion {place + 1}?")
        except StepFailed as lost:
            self.notes.append(f"The relevance veto changed nothing. {lost}")
            return
        self._vetoed[place] = veto.calls
        self.notes += filter(None, [veto.note])
        if veto.tokens:
            self._spent.append(Spend(**dict(veto.tokens), step="veto", attempt=self.attempt.number))

    async def _verify(self, name: str) -> None:
        limits = (verifier.timeout for verifier in self._seal.terms.policy.verifiers if verifier.name == name)
        order = VerifierInput(**dict(self._of), name=name)
        self.verified[name] = await self._steps.verify(contracts.VERIFY, order, name, max(*limits, 0, self._seconds))

    def _cited(self, place: int) -> tuple[Citation, ...]:
        return self.attempt.citations.by_criterion[place] if self.attempt.citations else ()

    def _citations(self, place: int) -> tuple[Citation, ...]:
        faults: dict[int, Why | None] = {call: replayed.fault for call, replayed in self.replays.items()}
        return tuple(after_replay(citation, faults, self._vetoed.get(place, ())) for citation in self._cited(place))

    def _kinds(self, places: "range | list[int]") -> tuple[Kind, ...]:
        if "tests_passed" not in self._seal.terms.policy.require:
            return ()
        return tuple(sorted({self.terms[place].kind for place in places if not self.terms[place].verifier}))

    def _excusable(self, replayed: Replayed) -> bool:
        """Nobody claimed that a call which the controller chose passes whole, so an old failure in it is no fault."""
        cited = self.attempt.citations
        return replayed.fault == "replay_failed" and bool(cited and cited.chosen_by_controller)

    async def _unless_lost(self, step: Awaitable[Answer]) -> Answer | None:
        try:
            return await step
        except StepFailed as lost:
            self.faults.append(lost.reason)
            return None
