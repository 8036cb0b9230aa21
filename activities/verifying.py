"""The steps that run verifiers: one of the policy's, or all that the project states."""

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.records.outcomes import Passed
from borneout.acceptance.records.verifiers import ProjectChecks, Verified
from borneout.activities.contracts import VERIFIER_FAILURES, TurnResultInput, VerifierInput
from borneout.activities.execution import Execution
from borneout.checks import verifiers
from borneout.checks.project_checks import project_checks
from borneout.checks.result_under_test import result_under_test


async def verify(execution: Execution, order: VerifierInput) -> Verified:
    execution.doing(order.name)
    tested = await result_under_test(await execution.context(order.sealed), order.turn)
    return unless_passed(order.name, await verifiers.verify(tested, order.name))


async def run_project_checks(execution: Execution, of: TurnResultInput) -> ProjectChecks:
    return await project_checks(await result_under_test(await execution.context(of.sealed), of.turn))


def unless_passed(name: str, verified: Verified) -> Verified:
    """Any other outcome travels as a failure of its own type, which the UI shows in red and Temporal never retries."""
    if isinstance(outcome := verified.result.outcome, Passed):
        return verified
    kind, words = VERIFIER_FAILURES[outcome.kind]
    # Failing is a verifier's job. Only a crash or a timeout is worth a warning in the worker's log.
    category = ApplicationErrorCategory.BENIGN if outcome.kind == "failed" else ApplicationErrorCategory.UNSPECIFIED
    raise ApplicationError(f"Verifier {name} {words}", verified, type=kind, non_retryable=True, category=category)
