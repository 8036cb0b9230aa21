"""What a release stored opens in this one."""

import gzip
import json
import shutil

import pytest
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer

from borneout import Report, accept_result
from borneout.activities.contracts import VerdictRecord
from borneout.context.stored import Attestation, Sealed, Transcript
from borneout.store import ArtifactLost, Store
from borneout.worker.wiring import WORKFLOWS
from tests.workflow.upgrades.record import PATHS, RECORDED


@pytest.mark.parametrize("name", PATHS)
async def test_a_recorded_history_replays(name):
    """In Temporal's workflow sandbox, which also holds the workflows to pure code."""
    history = WorkflowHistory.from_json(name, gzip.decompress((RECORDED / f"{name}.json.gz").read_bytes()).decode())
    replayer = Replayer(workflows=WORKFLOWS, data_converter=pydantic_data_converter)
    assert (await replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure is None


@pytest.fixture
def store(tmp_path):
    return Store(shutil.copytree(RECORDED / "store", tmp_path / "store").as_uri(), "local")


async def test_a_recorded_runs_artifacts_open_and_give_its_verdict(store):
    report = Report.model_validate_json((RECORDED / "report.json").read_bytes())
    dossier = await store.load(report.dossier, VerdictRecord)
    sealed, turn = await store.load(dossier.sealed, Sealed), dossier.attempt.turn
    assert (await store.load(turn.transcript, Transcript)).ledger.calls[1].command == "python -m unittest"
    assert (await store.load(dossier.envelope.evidence[0].ref, Attestation)).tree == report.tree
    assert (await store.get(turn.work.pack)).startswith(b"PACK")
    assert accept_result(dossier.envelope, sealed.terms.policy, dossier.context).verdict == report.verdict


async def test_a_later_format_is_refused_and_not_guessed_at(store):
    ref = await store.put("later", json.dumps({"format": 2, "record": {}}).encode())
    with pytest.raises(ArtifactLost, match="Upgrade borneout"):
        await store.load(ref, Transcript)
