"""One task, from its request to its verdict.

The task is sealed, which fixes its base and its policy. Then the agent works, its files are frozen as a commit, and the
checks run on that commit. The gate gives the verdict. docs/architecture.md has a glossary.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.records.attempts import Attempt
    from borneout.acceptance.records.reasons import Reason
    from borneout.acceptance.records.report import Report
    from borneout.acceptance.records.usage import Spend, Usage
    from borneout.activities import contracts
    from borneout.activities.contracts import Delegated, Delegation, PlanInput, Seal, SealInput
    from borneout.routing import Routing
    from borneout.workflows import page
    from borneout.workflows.approval import Approvals
    from borneout.workflows.checks import Checks
    from borneout.workflows.earlier_releases import EarlierChecks
    from borneout.workflows.notices import notify, tell_batch
    from borneout.workflows.offers import Judged, Offered, earlier_attempt
    from borneout.workflows.steps import StepFailed, Steps
    from borneout.workflows.turns import Turns
    from borneout.workflows.verdict import announce, verdict_on

SEAL_HEARTBEAT_SECONDS = 15
"""The first step is taken before the worker's own setting is known."""


@workflow.defn(name=contracts.RUN_WORKFLOW)
class BorneoutRun:
    """Takes a `Request`, or a bare task, as JSON."""

    seal: Seal
    steps: Steps
    report: Report

    def __init__(self) -> None:
        self.spent: list[Spend] = []
        self.notes: list[str] = []
        self.turns: Turns | None = None
        self.checks: Checks | None = None
        self.approvals = Approvals()
        self.judged: list[Judged] = []
        self.offered: Offered | None = None
        self.sending: list[asyncio.Task[None]] = []

    @workflow.run
    async def run(self, request: Any = None, *surplus: Any) -> Report:
        if refused := await self._seal(request, surplus):
            return refused
        async with self._ending_in_a_verdict():
            await self._plan()
            self.turns = Turns(self.seal, self.steps, self.spent, self._usage)
            sent_back = True
            while sent_back:
                attempt = await self.turns.primary_turn()
                # Freeze first: an agent may ignore "no tools" in its evidence turn.
                checks = await self._freeze(attempt)
                await checks.run(self.turns.may_go_back, self._seconds_left())
                await self._ask_the_gate(checks)
                if "challenge_pending" in self.report.codes:
                    await self._challenge(checks)
                self.judged.append(Judged(checks, self.report))
                sent_back = self.turns.send_back(checks.seen.attempt, self.report)
                await announce(self.steps, self.report, final=not sent_back)
            if offered := await earlier_attempt(self.judged, self.seal, self.steps):
                checks = await self._go_back_to(offered)
            if self.report.verdict == "needs_approval" and not self.seal.is_child:
                await self._await_approval(checks)
        return self.report

    @workflow.update(description="Accept this run's work. No input is needed.")
    async def approve(self, said: Any = None) -> None:
        self.approvals.answer(said, approved=True)

    @approve.validator
    def _may_approve(self, said: Any = None) -> None:
        self.approvals.check(said)

    @workflow.update(description="Reject this run's work. No input is needed.")
    async def deny(self, said: Any = None) -> None:
        self.approvals.answer(said, approved=False)

    @deny.validator
    def _may_deny(self, said: Any = None) -> None:
        self.approvals.check(said)

    @workflow.update(description="Only the run's own agent sends this.")
    async def delegate(self, asked: Delegation) -> Delegated:
        assert self.turns
        return await self.turns.children.delegate(asked, self._usage())

    @delegate.validator
    def _may_delegate(self, asked: Delegation) -> None:
        if not (self.turns and self.turns.under_way and self.seal.terms.policy.depth > 0):
            raise ApplicationError("This run has no agent at work that may delegate.")

    async def _seal(self, request: object, surplus: tuple[object, ...]) -> Report | None:
        """Return the refusal, if there is one.

        Temporal retries for ever when arguments do not fit a signature. So `run` takes any, and the seal refuses them.
        """
        page.show_status("Sealing the base and the policy")
        order = SealInput(request=request if isinstance(request, dict) and not surplus else None)
        try:
            sealing = await Steps(Routing(heartbeat_seconds=SEAL_HEARTBEAT_SECONDS)).do(
                contracts.SEAL, order, "Seal the base and the policy"
            )
        except StepFailed as failed:
            return Report.failed(failed.reason, workflow.info().workflow_id)
        if sealing.seal:
            self.seal = sealing.seal
            self.steps = Steps(self.seal.routing, delegated=self.seal.delegated)
            page.show_start(self.seal)
        elif sealing.refused:
            page.show_verdict(sealing.refused, searchable=sealing.searchable)
        return sealing.refused

    async def _plan(self) -> None:
        """With no usable plan, the goal stays one change."""
        if not self.seal.kinds_to_plan:
            return
        page.show_status("Planning the criteria")
        order = PlanInput(sealed=self.seal.ref, kinds=self.seal.kinds_to_plan)
        policy = self.seal.terms.policy
        try:
            planned = await self.steps.through_outages(
                contracts.PLAN, order, "Turn the goal into criteria", policy.outage_timeout, policy.review_timeout
            )
        except StepFailed as failed:
            self.notes.append(f"The goal was judged as one change. {failed}")
            return
        self.seal = self.seal.model_copy(update={"ref": planned.ref, "terms": planned.terms})
        self.notes += filter(None, [planned.note])
        if planned.tokens:
            self.spent.append(Spend(**dict(planned.tokens), step="plan"))
        if planned.terms.planned:
            page.show_start(self.seal)

    async def _freeze(self, attempt: Attempt) -> Checks:
        order_of_steps = Checks if workflow.patched("one-table-of-runs") else EarlierChecks
        self.checks = order_of_steps(self.seal, self.steps, attempt, self.spent)
        page.show_status(f"Checking attempt {attempt.number}")
        await self.checks.freeze()
        return self.checks

    async def _ask_the_gate(self, checks: Checks, usage: Usage | None = None) -> None:
        self.report = await verdict_on(checks, self.seal, self.steps, usage or self._usage(), self.notes, self.offered)

    async def _challenge(self, checks: Checks) -> None:
        """Only a run that an earlier release began can have been reviewed without the tools that it is owed."""
        page.show_status("The reviewer tries the result")
        before = self.judged[-1].checks.seen.challenge if self.judged else None
        await checks.challenge(before.finding.stored if before and before.finding else None)
        await self._ask_the_gate(checks)

    async def _go_back_to(self, offered: Offered) -> Checks:
        self.offered, self.checks = offered, offered.checks
        self.notes.insert(0, offered.note)
        await self.checks.freeze()  # that puts it under the run's ref again
        await self._ask_the_gate(self.checks)
        await announce(self.steps, self.report)
        return self.checks

    async def _await_approval(self, checks: Checks) -> None:
        self._show(whole=True)
        # These go out in the background, so that the run is ready for an answer by the time that they arrive.
        if self.seal.notifies:
            self.sending.append(asyncio.create_task(notify(self.report, waits=True)))
        if self.seal.batch:
            self.sending.append(asyncio.create_task(tell_batch(self.seal.batch, self.seal.task_id, waits=True)))
        limit = timedelta(seconds=self.seal.terms.policy.approval_timeout)
        approval = await self.approvals.ask(checks.seen.attempt.turn.work.tree, limit)
        workflow.upsert_memo({"report": None})  # `_show` put it there, for clients to read during the wait
        checks.observed(approval=approval)
        if approval is None:
            checks.fault(Reason.of("approval_expired", f"Nobody answered within {limit}."))
        await self._ask_the_gate(checks, self.report.usage)  # the wait is not the work's time
        await announce(self.steps, self.report)

    @asynccontextmanager
    async def _ending_in_a_verdict(self) -> AsyncIterator[None]:
        """A step that gives no answer, and a cancellation, also end in a report."""
        try:
            yield
        except StepFailed as failed:
            self._fail(failed.reason)
        except asyncio.CancelledError:
            await self._keep_the_work_so_far()
            if not self.seal.is_child:  # a child returns its report, since its parent has to count what it spent
                await self._end(whole=True)
                raise
        await self._end()

    async def _end(self, *, whole: bool = False) -> None:
        self._show(whole=whole)
        if self.seal.notifies:
            await notify(self.report, waits=False)
        if self.seal.batch:
            await tell_batch(self.seal.batch, self.seal.task_id, waits=False)

    async def _keep_the_work_so_far(self) -> None:
        try:
            if self.turns and (self.turns.under_way or self.checks is None):
                # The cancellation came while the agent or the subtasks were at work.
                if attempt := await self.turns.interrupted():
                    await self._freeze(attempt)
            elif self.checks and self.checks.seen.frozen is None:
                # It came while the result was being frozen.
                await self.checks.freeze()
        except StepFailed:
            self.checks = None
        if self.checks is None:
            self._fail(Reason.of("cancelled", "The run was cancelled."))
            return
        self.checks.observed(cut_short=("cancelled", ""))
        await self._ask_the_gate(self.checks)
        await announce(self.steps, self.report)

    def _fail(self, reason: Reason) -> None:
        report = Report.failed(reason, workflow.info().workflow_id, self.seal.trace_url)
        subtasks = tuple(self.turns.children.reports) if self.turns else ()
        self.report = report.model_copy(
            update={"goal": self.seal.terms.goal, "usage": self._usage(), "subtasks": subtasks}
        )

    def _seconds_left(self) -> float | None:
        seconds = self.seal.terms.policy.budget.seconds
        return seconds and max(0.01, seconds - self._usage().seconds)

    def _usage(self) -> Usage:
        return Usage.of(self.spent, (workflow.now() - workflow.info().start_time).total_seconds())

    def _show(self, *, whole: bool = False) -> None:
        """Show the verdict on the run's page. A run that returns nothing yet keeps its `whole` report in its memo."""
        frozen = self.checks and self.checks.seen.frozen
        diff = frozen.excerpt if frozen else None
        page.show_verdict(self.report, searchable=self.seal.routing.searchable, whole=whole, diff=diff)
