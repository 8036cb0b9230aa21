"""One task, from its seal to its verdict."""

import asyncio
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.attempts import Attempt
    from borneout.acceptance.reasons import Reason, repairable
    from borneout.acceptance.report import Report
    from borneout.acceptance.sealed_task import left_of
    from borneout.acceptance.usage import Spend, Usage
    from borneout.activities import contracts
    from borneout.activities.contracts import (
        Delegated,
        Delegation,
        Ruling,
        RunInput,
        Seal,
        SealInput,
        TurnInput,
        VerdictRecord,
    )
    from borneout.routing import Routing
    from borneout.workflows import page
    from borneout.workflows.approval import Approvals
    from borneout.workflows.checks import Checks
    from borneout.workflows.children import Children
    from borneout.workflows.steps import StepFailed, Steps
    from borneout.workflows.verdict import assemble, decided, record, resolved


@workflow.defn(name=contracts.RUN_WORKFLOW)
class BorneoutRun:
    """Takes a `Request`, or a bare task, as JSON."""

    seal: Seal
    steps: Steps
    children: Children

    def __init__(self) -> None:
        self.spent: list[Spend] = []
        self.order: TurnInput | None = None
        """Of the turn that is under way."""
        self.checks: Checks | None = None
        self.approvals = Approvals()

    @workflow.run
    async def run(self, request: Any = None, *surplus: Any) -> Report:
        # Arguments that did not fit this signature would leave the workflow stuck. The seal refuses them in words.
        if refused := await self._seal(request if isinstance(request, dict) and not surplus else None):
            return refused
        try:
            dossier, report = await self._attempts()
            if report.verdict == "needs_approval" and not self.seal.is_child:
                report = await self._await_approval(dossier, report)
        except StepFailed as lost:
            report = self._failed(lost.reason)
        except asyncio.CancelledError:
            report = await self._cancelled()
            if not self.seal.is_child:  # a child returns its report, since its parent has to count what it spent
                self._show(report, whole=True)
                raise
        self._show(report)
        return report

    async def _attempts(self) -> tuple[VerdictRecord, Report]:
        """Every attempt is judged against the first base and the sealed policy."""
        attempt, last = await self._first_attempt(), None
        while True:
            # Freeze first: an agent may ignore "no tools" in its evidence turn.
            checks = await self._freeze(attempt)
            await self._check(checks)
            dossier = await self._decide(checks)
            repair = self._repair(checks.attempt, last, dossier.report)
            report = await self._record(dossier.model_copy(update={"final": repair is None}))
            if repair is None or not repairable(report.reasons):
                return dossier, report
            attempt, last = await self._turn(repair), checks.attempt

    async def _seal(self, request: object) -> Report | None:
        page.show_status("Sealing the base and the policy")
        try:
            sealing = await Steps(Routing(heartbeat_seconds=15)).do(
                contracts.SEAL, SealInput(request=request), "Seal the base and the policy"
            )
        except StepFailed as lost:
            return Report.failed(lost.reason, workflow.info().workflow_id)
        if sealing.seal:
            self.seal, self.steps = sealing.seal, Steps(sealing.seal.routing, delegated=sealing.seal.delegated)
            self.children = Children(self.seal, self.steps, self.spent)
            page.show_start(self.seal)
        elif sealing.refused:
            page.show_verdict(sealing.refused, searchable=sealing.searchable)
        return sealing.refused

    async def _first_attempt(self) -> Attempt:
        seal = self.seal
        if seal.earlier and seal.earlier_usage:
            self.spent += seal.earlier_usage.turns
            self.children.reports += seal.earlier.subtasks
            return seal.earlier
        if seal.existing_work:
            turn = await self.steps.do(
                contracts.TAKE_EXISTING_WORK, RunInput(sealed=seal.ref), "Take the checkout's changes as the result"
            )
            return Attempt(number=1, turn=turn)
        if seal.waves:
            page.show_status("Waiting for the subtasks")
            return await self.children.run_listed(self._usage)
        limit = seal.terms.policy.check_timeout * 4
        self.steps.ahead(contracts.BASELINE, RunInput(sealed=seal.ref), "Run the suite on the base", limit)
        return await self._turn(TurnInput(sealed=seal.ref, attempt=1, budget=seal.terms.policy.budget))

    async def _turn(self, order: TurnInput) -> Attempt:
        self.order, policy, faults = order, self.seal.terms.policy, tuple[Reason, ...]()
        what = f"attempt {order.attempt} of {self.seal.terms.attempts}"
        page.show_status(f"The agent is at work, {what}")
        try:
            seconds = policy.turn_timeout + policy.check_timeout
            turn = await self.steps.do(contracts.PRIMARY_TURN, order, f"Agent {self.seal.agent} works, {what}", seconds)
        except StepFailed as lost:
            turn, faults = await self.steps.do(contracts.SALVAGE, order, "Keep the work so far"), (lost.reason,)
            turn = turn.model_copy(update={"status": "failed", "note": f"{lost.why}."})
        finally:
            await self.children.end_delegations()
        self.order = None
        self.spent.append(Spend(**dict(turn.tokens), step="primary", attempt=order.attempt))
        return Attempt(number=order.attempt, turn=turn, faults=faults)

    async def _freeze(self, attempt: Attempt) -> Checks:
        attempt = attempt.model_copy(update={"subtasks": tuple(self.children.reports)})
        self.checks = Checks(self.seal, self.steps, attempt, self.spent)
        page.show_status(f"Checking attempt {attempt.number}")
        await self.checks.freeze()
        return self.checks

    async def _check(self, checks: Checks) -> None:
        """The evidence turn, then the replays, the base's tests, the veto and the verifiers."""
        if checks.attempt.turn.status == "completed" and checks.frozen:
            seconds = self.seal.terms.policy.budget.seconds
            try:
                await asyncio.wait_for(checks.hold(), seconds and max(0.01, seconds - self._usage().seconds))
            except TimeoutError:
                checks.cut_short = "budget_exceeded", f"the checks ran past the run's {seconds:g} seconds."

    async def _decide(self, checks: Checks) -> VerdictRecord:
        return await self._ask_gate(assemble(self.seal, checks, self._usage()))

    async def _ask_gate(self, dossier: VerdictRecord) -> VerdictRecord:
        return decided(await resolved(self.steps, dossier), self.seal.terms.policy)

    async def _record(self, dossier: VerdictRecord) -> Report:
        return await record(self.steps, dossier, self.seal.terms.policy)

    def _repair(self, attempt: Attempt, last: Attempt | None, report: Report) -> TurnInput | None:
        """The order for another turn, if one may help."""
        seal, reasons = self.seal, repairable(report.reasons)
        has_own_agent = not (seal.existing_work or seal.waves or seal.earlier)
        moved = attempt.turn.status == "completed" and not (last and attempt.repeats(last))
        budget = left_of(seal.terms.policy.budget, self._usage())
        if not (reasons and has_own_agent and moved and budget and attempt.number < seal.terms.attempts):
            return None
        return TurnInput(
            sealed=seal.ref, attempt=attempt.number + 1, budget=budget, previous=attempt.turn, reasons=reasons
        )

    async def _await_approval(self, dossier: VerdictRecord, report: Report) -> Report:
        self._show(report, whole=True)
        context = await self.approvals.ask(dossier.context, timedelta(seconds=self.seal.terms.policy.approval_timeout))
        workflow.upsert_memo({"report": None})
        return await self._record(await self._ask_gate(dossier.model_copy(update={"context": context})))

    async def _cancelled(self) -> Report:
        """Keep the work so far under the run's ref."""
        try:
            if self.order:
                turn = await self.steps.do(contracts.SALVAGE, self.order, "Keep the work so far")
                self.spent.append(Spend(**dict(turn.tokens), step="primary", attempt=self.order.attempt))
                await self._freeze(Attempt(number=self.order.attempt, turn=turn))
            elif self.checks is None and self.children.merged:
                await self._freeze(self.children.merged)
            elif self.checks and self.checks.frozen is None:
                await self.checks.freeze()
        except StepFailed:
            self.checks = None
        if self.checks is None:
            return self._failed(Reason.of("cancelled", "The run was cancelled."))
        self.checks.cut_short = "cancelled", ""
        return await self._record(await self._decide(self.checks))

    @workflow.update
    async def approve(self, ruling: Ruling) -> None:
        self.approvals.answer(ruling, approved=True)

    @approve.validator
    def _may_approve(self, ruling: Ruling) -> None:
        self.approvals.check(ruling)

    @workflow.update
    async def deny(self, ruling: Ruling) -> None:
        self.approvals.answer(ruling, approved=False)

    @deny.validator
    def _may_deny(self, ruling: Ruling) -> None:
        self.approvals.check(ruling)

    @workflow.update
    async def delegate(self, asked: Delegation) -> Delegated:
        """For the run's own primary turn."""
        return await self.children.delegate(asked, self._usage())

    @delegate.validator
    def _may_delegate(self, asked: Delegation) -> None:
        if self.order is None or not self.seal.terms.policy.depth:
            raise ApplicationError("This run has no agent at work that may delegate.")

    def _failed(self, reason: Reason) -> Report:
        report = Report.failed(reason, workflow.info().workflow_id, self.seal.trace_url)
        return report.model_copy(update={"usage": self._usage(), "subtasks": tuple(self.children.reports)})

    def _usage(self) -> Usage:
        return Usage.of(self.spent, (workflow.now() - workflow.info().start_time).total_seconds())

    def _show(self, report: Report, *, whole: bool = False) -> None:
        page.show_verdict(report, searchable=self.seal.routing.searchable, whole=whole)
