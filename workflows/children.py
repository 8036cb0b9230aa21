"""Subtasks. A child's completion and its parent's acceptance are separate events in the parent's history."""

import asyncio
from collections.abc import Callable

from temporalio import workflow
from temporalio.exceptions import ChildWorkflowError, WorkflowAlreadyStartedError, is_cancelled_exception

from borneout.acceptance.policy import Budget
from borneout.acceptance.reasons import Reason, verdict_of
from borneout.acceptance.records import Ref
from borneout.acceptance.report import Report, SubtaskReport
from borneout.acceptance.request import Parent, Request, Snapshot
from borneout.acceptance.task import Task
from borneout.acceptance.terms import left_of
from borneout.acceptance.usage import Spend, Usage
from borneout.activities import contracts
from borneout.activities.contracts import Attempt, Brief, Child, Delegated, MergeOrder, Seal
from borneout.workflows.page import escaped
from borneout.workflows.steps import Lost, Steps


class Children:
    def __init__(self, seal: Seal, steps: Steps, spent: list[Spend]) -> None:
        self._seal, self._steps, self._spent = seal, steps, spent
        self.reports: list[SubtaskReport] = []
        self.merged: Attempt | None = None

    async def run_listed(self, usage: Callable[[], Usage]) -> Attempt:
        """Each wave starts from the merge of all that was accepted before it."""
        accepted, faults, done = list[Delegated](), list[Reason](), tuple[str, ...]()
        for wave in self._seal.waves:
            ready = [brief for brief in wave if set(brief.after) <= set(done)]
            base = self.merged.turn.work if self.merged else self._seal.base
            budget = left_of(self._seal.terms.policy.budget, usage(), shares=len(ready) or 1)
            children = await asyncio.gather(*(self.run(brief, base, budget) for brief in ready))
            accepted += [child for child in children if child.work]
            faults += [_not_accepted(child) for child in children if not child.work]
            for brief in (brief for brief in wave if brief not in ready):
                message = f"Subtask {brief.name!r} was not run, since one that it comes after was not merged."
                faults.append(Reason.of("subtask_not_accepted", message))
            order = MergeOrder(sealed=self._seal.ref, criteria=self._seal.terms.criteria, children=tuple(accepted))
            names = ", ".join(child.subtask.name for child in accepted)
            merged = await self._steps.do(contracts.MERGE, order, f"Merge {names or 'nothing'}")
            self.merged, done = merged.attempt, merged.names
        assert self.merged
        return self.merged.model_copy(update={"faults": (*faults, *self.merged.faults)})

    async def run(
        self, brief: Brief, base: Snapshot, budget: Budget | None, submission: Ref | None = None
    ) -> Delegated:
        run_id = f"{workflow.info().workflow_id}.{brief.name}"
        if budget is None:
            return self.refuse(brief.name, Reason.of("budget_exceeded", "No budget was left for it."))
        parent = Parent(sealed=self._seal.ref, base=base, budget=budget, subtask=None if submission else brief.name)
        try:
            report: Report = await workflow.execute_child_workflow(
                contracts.RUN_WORKFLOW,
                Request(task=Task(goal=brief.goal), submission=submission, parent=parent),
                id=run_id,
                result_type=Report,
                parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
                static_summary=escaped(f"Subtask {brief.name}: {brief.goal}", 120),
            )
            child = Child(sealed=self._seal.ref, name=brief.name, report=report)
            judged = await self._steps.do(contracts.JUDGE_CHILD, child, f"Judge subtask {brief.name}")
        except (ChildWorkflowError, WorkflowAlreadyStartedError, Lost) as error:
            if is_cancelled_exception(error) and (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            return self.refuse(brief.name, Reason.of("controller_error", f"{run_id} gave no verdict: {error}"), run_id)
        self._spent.append(Spend(**dict(judged.tokens), step="subtask"))
        self.reports.append(judged.subtask)
        return judged

    def refuse(self, name: str, reason: Reason, run_id: str = "") -> Delegated:
        self.reports.append(SubtaskReport(name=name, run_id=run_id, verdict=verdict_of([reason]), codes=(reason.code,)))
        return Delegated(subtask=self.reports[-1], reasons=(reason,))


def _not_accepted(child: Delegated) -> Reason:
    first, subtask = child.reasons[0], child.subtask
    message = f"Subtask {subtask.name!r} is {subtask.verdict} ({', '.join(subtask.codes)}): {first.message}"
    return first.model_copy(update={"code": "subtask_not_accepted", "message": message})
