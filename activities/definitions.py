"""Each step of the contract, with the function that carries it out."""

from borneout.activities import (
    contracts,
    envelopes,
    evidence,
    existing_work,
    freeze,
    judging,
    planning,
    primary_turn,
    record,
    review,
    seal,
    subtasks,
    verifying,
)
from borneout.activities.contracts import Activity
from borneout.activities.execution import RunContexts, Work, as_activity
from borneout.context.worker import WorkerContext


def activities_of(worker: WorkerContext) -> dict[str, list[Activity]]:
    """By the kind of task queue that serves them."""
    contexts, queues = RunContexts(), dict[str, list[Activity]](own=[], agents=[], checks=[])

    def serve(step: contracts.Step[contracts.In, contracts.Out], work: Work[contracts.In, contracts.Out]) -> None:
        queues[step.queue].append(as_activity(step, work, worker, contexts))

    serve(contracts.SEAL, seal.seal)
    serve(contracts.PLAN, planning.plan)
    serve(contracts.BASELINE, judging.baseline)
    serve(contracts.PRIMARY_TURN, primary_turn.primary_turn)
    serve(contracts.SALVAGE, primary_turn.salvage)
    serve(contracts.TAKE_EXISTING_WORK, existing_work.take_existing_work)
    serve(contracts.FREEZE, freeze.freeze)
    serve(contracts.INSTALL, judging.install)
    serve(contracts.HEAD_START, judging.head_start)
    serve(contracts.EVIDENCE_TURN, evidence.evidence_turn)
    serve(contracts.CHOOSE_EVIDENCE, existing_work.choose_evidence)
    serve(contracts.FIRST_LOOK, judging.first_look)
    serve(contracts.ALL_CHECKS, judging.all_checks)
    serve(contracts.REPLAY, judging.replay_call)
    serve(contracts.BASE_TESTS, judging.run_base_tests)
    serve(contracts.FAILS_BEFORE, judging.fails_before)
    serve(contracts.VETO, evidence.relevance_veto)
    serve(contracts.REVIEW, review.review)
    serve(contracts.CHALLENGE, review.challenge)
    serve(contracts.OFFER, freeze.offer)
    serve(contracts.VERIFY, verifying.verify)
    serve(contracts.PROJECT_CHECKS, verifying.run_project_checks)
    serve(contracts.MARK, record.mark)
    serve(contracts.RESOLVE, record.resolve_nothing)
    serve(contracts.RECORD, record.record)
    serve(contracts.ANNOUNCE, record.announce)
    serve(contracts.JUDGE_CHILD, subtasks.judge_subtask)
    serve(contracts.MERGE, subtasks.merge)
    serve(contracts.SEAL_ENVELOPE, envelopes.seal_envelope)
    serve(contracts.VERIFY_ENVELOPE, envelopes.verify_envelope)
    return queues
