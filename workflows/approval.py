"""Waiting for a person's answer. It becomes a fact in the host's context, and the gate says what follows from it."""

from datetime import datetime, timedelta

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from borneout.acceptance.context import Approval, HostContext
from borneout.acceptance.reasons import Reason
from borneout.activities.contracts import Ruling


class Approvals:
    def __init__(self) -> None:
        self._tree = ""
        self._until: datetime | None = None
        self._answer: Approval | None = None

    async def ask(self, context: HostContext, limit: timedelta) -> HostContext:
        """`context` with the answer in it, or with the fault that none came."""
        self._tree, self._until = context.tree or "", workflow.now() + limit
        try:
            await workflow.wait_condition(
                lambda: self._answer is not None, timeout=limit, timeout_summary="Wait for approval"
            )
        except TimeoutError:
            expired = Reason.of("approval_expired", f"Nobody answered within {limit}.")
            return context.model_copy(update={"faults": (*context.faults, expired)})
        finally:
            self._until = None
        return context.model_copy(update={"approval": self._answer})

    def check(self, ruling: Ruling) -> None:
        if self._until is None or self._answer or workflow.now() > self._until:
            raise ApplicationError("The run is not waiting for approval.")
        if ruling.tree not in (None, self._tree):
            raise ApplicationError(f"The run's tree is {self._tree}, not {ruling.tree}. Look at it again.")

    def answer(self, ruling: Ruling, *, approved: bool) -> None:
        self._answer = Approval(approved=approved, by=ruling.by, why=ruling.why, tree=self._tree)
