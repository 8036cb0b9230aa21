"""What a verifier's run comes to."""

from borneout.acceptance.records.outcomes import Failed, Passed
from borneout.acceptance.records.policy import Verifier
from borneout.acceptance.records.reasons import Detail
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.records.verifiers import VerifierResult


def verifier_result(verifier: Verifier, run: CheckRun, detail: Detail, *, decides: bool) -> VerifierResult:
    """Return how a verifier ended. `decides` says that it stands in for a criterion's evidence.

    Exit 0 is not enough, since code under test can exit 0 in mid-run, or skip the test that decides a criterion.
    """
    hollow = run.runner is not None and (not run.complete or (decides and not run.passed()))
    outcome = Failed(exit_code=0) if isinstance(run.outcome, Passed) and hollow else run.outcome
    if verifier.files or isinstance(outcome, Passed):
        detail = Detail(log_ref=detail.log_ref)
    return VerifierResult(outcome=outcome, detail=detail, held_out=bool(verifier.files))
