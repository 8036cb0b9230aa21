from unittest.mock import Mock

from borneout.acceptance.records.policy import Policy
from borneout.client.settings import Settings
from borneout.worker.local import standing
from borneout.worker.local.queues import file_of


async def test_a_queue_that_is_freed_while_it_is_taken_up_leaves_no_file(tmp_path, monkeypatch):
    policy = file_of(tmp_path, "run-1", "json")
    policy.parent.mkdir()
    policy.write_text(Policy().model_dump_json())

    async def freed_meanwhile(store):
        policy.unlink()

    serving = Mock()
    monkeypatch.setattr(standing, "check_store", freed_meanwhile)
    monkeypatch.setattr(standing, "workers_with_keyless_queue", serving)
    monkeypatch.setattr(standing, "RETRY_SECONDS", 0)
    await standing.StandingWorker(Settings(home=tmp_path), Mock())._serve("run-1")
    assert list(policy.parent.iterdir()) == []
    serving.assert_not_called()


async def test_a_queue_that_was_freed_before_is_passed_over_without_an_error(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(standing, "RETRY_SECONDS", 0)
    await standing.StandingWorker(Settings(home=tmp_path), Mock())._serve("run-1")
    assert (caplog.records, list(tmp_path.iterdir())) == ([], [])
