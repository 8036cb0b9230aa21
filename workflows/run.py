"""One task, from its seal to its verdict."""

import asyncio
from datetime import datetime, timedelta
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.context import Approval
    from borneout.acceptance.reasons import Reason, repairable
    from borneout.acceptance.report import Report
    from borneout.acceptance.task import MAX_SUBTASKS
    from borneout.acceptance.terms import left_of
    from borneout.acceptance.usage import Spend, Usage
    from borneout.activities import contracts
    from borneout.activities.contracts import (
        Attempt,
        Brief,
        Delegated,
        Delegation,
        Dossier,
        OfRun,
        Opening,
        Routing,
        Ruling,
        Seal,
        TurnOrder,
    )
    from borneout.workflows import page
    from borneout.workflows.children import Children
    from borneout.workflows.steps import Lost, Steps
    from borneout.workflows.trial import Trial
    from borneout.workflows.verdict import assemble, decided, record, resolved


@workflow.defn(name=contracts.RUN_WORKFLOW)
class BorneoutRun:
    """Takes a `Request`, or a bare task, as JSON."""

    seal: Seal
    steps: Steps
    children: Children

    def __init__(self) -> None:
        self.spent: list[Spend] = []
        self.order: TurnOrder | None = None
        """Of the turn that is under way."""
        self.trial: Trial | None = None
        self.delegations: list[asyncio.Task[Delegated]] = []
        self.waiting: tuple[Report, datetime] | None = None
        self.approval: Approval | None = None

    @workflow.run
    async def run(self, request: Any) -> Report:
        if refused := await self._seal(request):
            page.show_verdict(refused, searchable=False)
            return refused
        try:
            dossier, report = await self._attempts()
            if report.verdict == "needs_approval" and not self.seal.is_child:
                report = await self._await_approval(dossier, report)
        except Lost as lost:
            report = Report.failed(lost.reason, workflow.info().workflow_id, self.seal.trace_url)
        except asyncio.CancelledError:
            self._show(await self._cancelled(), whole=True)
            raise
        self._show(report)
        return report

    async def _seal(self, request: object) -> Report | None:
        page.show_status("Sealing the base and the policy")
        try:
            sealing = await Steps(Routing(heartbeat_seconds=15)).do(
                contracts.SEAL, Opening(request=request), "Seal the base and the policy"
            )
        except Lost as lost:
            return Report.failed(lost.reason, workflow.info().workflow_id)
        if sealing.seal:
            self.seal, self.steps = sealing.seal, Steps(sealing.seal.routing, delegated=sealing.seal.delegated)
            self.children = Children(self.seal, self.steps, self.spent)
            page.show_start(self.seal)
        return sealing.refused

    async def _attempts(self) -> tuple[Dossier, Report]:
        """Every attempt is judged against the first base and the sealed policy."""
        attempt, last = await self._first_attempt(), None
        while True:
            trial = await self._try(attempt)
            dossier = await self._decide(trial)
            budget = left_of(self.seal.terms.policy.budget, self._usage())
            again = self._may_repair(trial.attempt, last) and repairable(dossier.report.reasons)
            report = await record(self.steps, dossier.model_copy(update={"final": not again}), self.seal.terms.policy)
            if not (again and budget and (reasons := repairable(report.reasons))):
                return dossier, report
            last = trial.attempt
            order = TurnOrder(
                sealed=self.seal.ref, attempt=last.number + 1, budget=budget, previous=last.turn, reasons=reasons
            )
            attempt = await self._turn(order)

    async def _first_attempt(self) -> Attempt:
        seal = self.seal
        if seal.earlier and seal.earlier_usage:
            self.spent += seal.earlier_usage.turns
            self.children.reports += seal.earlier.subtasks
            return seal.earlier
        if seal.given:
            turn = await self.steps.do(
                contracts.ADOPT, OfRun(sealed=seal.ref), "Take the checkout's changes as the result"
            )
            return Attempt(number=1, turn=turn)
        if seal.waves:
            page.show_status("Waiting for the subtasks")
            return await self.children.run_listed(self._usage)
        limit = seal.terms.policy.check_timeout * 4
        self.steps.ahead(contracts.BASELINE, OfRun(sealed=seal.ref), "Run the suite on the base", limit)
        return await self._turn(TurnOrder(sealed=seal.ref, attempt=1, budget=seal.terms.policy.budget))

    async def _turn(self, order: TurnOrder) -> Attempt:
        self.order, policy, faults = order, self.seal.terms.policy, tuple[Reason, ...]()
        what = f"attempt {order.attempt} of {self.seal.terms.attempts}"
        page.show_status(f"The agent is at work, {what}")
        try:
            seconds = policy.turn_timeout + policy.check_timeout
            turn = await self.steps.do(contracts.PRIMARY_TURN, order, f"Agent {self.seal.agent} works, {what}", seconds)
        except Lost as lost:
            turn, faults = await self.steps.do(contracts.SALVAGE, order, "Keep the work so far"), (lost.reason,)
            turn = turn.model_copy(update={"status": "failed", "note": f"{lost.why}."})
        finally:
            await self._end_delegations()
        self.order = None
        self.spent.append(Spend(**dict(turn.tokens), step="primary", attempt=order.attempt))
        return Attempt(number=order.attempt, turn=turn, faults=faults)

    async def _try(self, attempt: Attempt) -> Trial:
        attempt = attempt.model_copy(update={"subtasks": tuple(self.children.reports)})
        self.trial = trial = Trial(self.seal, self.steps, attempt, self.spent)
        page.show_status(f"Checking attempt {attempt.number}")
        # Freeze first: an agent may ignore "no tools" in its evidence turn.
        await trial.freeze()
        if attempt.turn.status == "completed" and trial.frozen:
            seconds = self.seal.terms.policy.budget.seconds
            try:
                await asyncio.wait_for(trial.hold(), seconds and max(0.01, seconds - self._usage().seconds))
            except TimeoutError:
                trial.cut_short = "budget_exceeded", f"the checks ran past the run's {seconds:g} seconds."
        return trial

    async def _decide(self, trial: Trial) -> Dossier:
        return decided(await resolved(self.steps, assemble(self.seal, trial, self._usage())), self.seal.terms.policy)

    def _may_repair(self, attempt: Attempt, last: Attempt | None) -> bool:
        has_own_agent = not (self.seal.given or self.seal.waves or self.seal.earlier)
        moved = last is None or not attempt.repeats(last)
        return (
            has_own_agent and moved and attempt.turn.status == "completed" and attempt.number < self.seal.terms.attempts
        )

    async def _await_approval(self, dossier: Dossier, report: Report) -> Report:
        limit = timedelta(seconds=self.seal.terms.policy.approval_timeout)
        self.waiting = report, workflow.now() + limit
        self._show(report, whole=True)
        try:
            await workflow.wait_condition(
                lambda: self.approval is not None, timeout=limit, timeout_summary="Wait for approval"
            )
            facts: dict[str, object] = {"approval": self.approval}
        except TimeoutError:
            facts = {
                "faults": (*dossier.context.faults, Reason.of("approval_expired", f"Nobody answered within {limit}."))
            }
        finally:
            self.waiting = None
            workflow.upsert_memo({"report": None})
        answered = dossier.model_copy(update={"context": dossier.context.model_copy(update=facts)})
        policy = self.seal.terms.policy
        return await record(self.steps, decided(await resolved(self.steps, answered), policy), policy)

    async def _cancelled(self) -> Report:
        """Keep the work so far under the run's ref."""
        try:
            if self.order:
                turn = await self.steps.do(contracts.SALVAGE, self.order, "Keep the work so far")
                self.spent.append(Spend(**dict(turn.tokens), step="primary", attempt=self.order.attempt))
                self.trial = Trial(self.seal, self.steps, Attempt(number=self.order.attempt, turn=turn), self.spent)
            elif self.trial is None and self.children.merged:
                self.trial = Trial(self.seal, self.steps, self.children.merged, self.spent)
        except Lost:
            self.trial = None
        if self.trial is None:
            reason = Reason.of("cancelled", "The run was cancelled.")
            return Report.failed(reason, workflow.info().workflow_id, self.seal.trace_url)
        if self.trial.frozen is None:
            await self.trial.freeze()
        self.trial.cut_short = "cancelled", ""
        return await record(self.steps, await self._decide(self.trial), self.seal.terms.policy)

    @workflow.update
    async def approve(self, ruling: Ruling) -> None:
        self._rule(ruling, approved=True)

    @workflow.update
    async def deny(self, ruling: Ruling) -> None:
        self._rule(ruling, approved=False)

    @approve.validator
    def _may_approve(self, ruling: Ruling) -> None:
        if self.waiting is None or self.approval or workflow.now() > self.waiting[1]:
            raise ApplicationError("The run is not waiting for approval.")
        if ruling.tree not in (None, self.waiting[0].tree):
            raise ApplicationError(f"The run's tree is {self.waiting[0].tree}, not {ruling.tree}. Look at it again.")

    @deny.validator
    def _may_deny(self, ruling: Ruling) -> None:
        self._may_approve(ruling)

    @workflow.update
    async def delegate(self, asked: Delegation) -> Delegated:
        """For the run's own primary turn."""
        if len(self.children.reports) >= MAX_SUBTASKS:
            reason = Reason.of("bad_input", f"A run may delegate {MAX_SUBTASKS} times. Do the rest yourself.")
            return self.children.refuse(asked.name, reason)
        so_far = Usage.of([*self.spent, Spend(**dict(asked.spent), step="primary")], self._usage().seconds)
        budget, brief = left_of(self.seal.terms.policy.budget, so_far), Brief(name=asked.name, goal=asked.goal)
        self.delegations.append(asyncio.create_task(self.children.run(brief, asked.base, budget, asked.submission)))
        try:
            return await self.delegations[-1]
        except asyncio.CancelledError:
            return self.children.refuse(asked.name, Reason.of("cancelled", "Its parent's turn ended."))

    @delegate.validator
    def _may_delegate(self, asked: Delegation) -> None:
        if self.order is None or not self.seal.terms.policy.depth:
            raise ApplicationError("This run has no agent at work that may delegate.")

    async def _end_delegations(self) -> None:
        if running := [task for task in self.delegations if not task.done()]:
            for task in running:
                task.cancel()
            await workflow.wait_condition(workflow.all_handlers_finished)

    def _rule(self, ruling: Ruling, *, approved: bool) -> None:
        assert self.waiting
        self.approval = Approval(approved=approved, by=ruling.by, why=ruling.why, tree=self.waiting[0].tree or "")

    def _usage(self) -> Usage:
        return Usage.of(self.spent, (workflow.now() - workflow.info().start_time).total_seconds())

    def _show(self, report: Report, *, whole: bool = False) -> None:
        page.show_verdict(report, searchable=self.seal.routing.searchable, whole=whole)
