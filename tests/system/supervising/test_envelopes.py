import pytest

from borneout import Policy
from tests.support.shop import write
from tests.system.supervising.parts import faults

SOURCE = b"The bridge was opened in 1932, and is 1,149 metres long."
QUOTES = """\
import json, pathlib
envelope = json.load(open("envelope.json"))
sources = {e["id"]: pathlib.Path("sources", e["ref"]["sha256"]).read_text() for e in envelope["evidence"]}
for claim in envelope["claims"]:
    assert any(claim["text"] in sources[name] for name in claim["evidence"]), "no such quotation"
"""


def answer(ref, quote="opened in 1932", provenance="observed", **more):
    return {
        "task": "When was the bridge opened?",
        "status": "completed",
        "value": "In 1932.",
        "claims": [{"id": "year", "text": quote, "provenance": provenance, "evidence": ["history"]}],
        "evidence": [{"id": "history", "ref": ref, "provenance": provenance}],
        "provenance": provenance,
        "usage": {"input_tokens": 900, "output_tokens": 40},
        "trace_ref": "research:17",
        **more,
    }


@pytest.fixture
def policy(tmp_path):
    write(tmp_path, {"checks/quotes.py": QUOTES})
    return Policy(verifiers=[{"name": "quotes", "run": "python quotes.py", "files": str(tmp_path / "checks")}])


async def test_a_research_answer_is_held_to_its_stored_sources(gate, policy):
    async with gate.api({}) as (borneout, _):

        async def judged(name, policy=policy, sha256=None, **changes):
            ref = (await borneout.put_source(f"answer-{name}", SOURCE)).model_dump()
            envelope = answer(ref | ({"sha256": sha256} if sha256 else {}), **changes)
            assert bool(faults("envelope", envelope)) == (name == "malformed")
            report = await (await borneout.judge(envelope, id=f"answer-{name}", policy=policy))
            return report.verdict, *report.codes

        assert await judged("true") == await judged("true") == ("accepted",)
        assert await judged("misquoted", quote="opened in 1923") == ("rejected", "verifier_failed")
        assert await judged("boastful", provenance="trusted") == ("rejected", "provenance_unsupported")
        assert await judged("unchecked", policy=None) == ("rejected", "provenance_unsupported")
        assert "reference_missing" in await judged("invented", sha256="0" * 64)
        self_made = [{"name": "my own review", "outcome": "passed"}]
        assert await judged("self-verified", verification=self_made) == ("error", "verifier_error")
        assert await judged("malformed", status="done") == ("refused", "bad_input")


async def test_a_verifier_that_exits_0_in_mid_run_has_not_passed(gate, tmp_path):
    tests = "import os\n\ndef test_a():\n    os._exit(0)\n\ndef test_b():\n    assert False\n"
    write(tmp_path, {"checks/test_answer.py": tests})
    policy = Policy(verifiers=[{"name": "tests", "run": "python -m pytest -q", "files": str(tmp_path / "checks")}])
    async with gate.api({}) as (borneout, _):
        ref = (await borneout.put_source("cut-short", SOURCE)).model_dump()
        report = await (await borneout.judge(answer(ref), id="cut-short", policy=policy))
    assert (report.verdict, report.codes) == ("rejected", ("verifier_failed",))


async def test_an_envelope_whose_verifier_crashed_is_judged_again(gate, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    path = {"PATH": f"{programs}:{gate.environ['PATH']}"}
    async with gate.api({}, path) as (borneout, _):
        ref = (await borneout.put_source("crashed", SOURCE)).model_dump()
        policy = Policy(verifiers=[{"name": "quotes", "run": "check-quotes"}])
        first = await (await borneout.judge(answer(ref), id="crashed", policy=policy))
        write(programs, {"check-quotes": "#!/bin/sh\ngrep -rq 1932 sources\n"})
        (programs / "check-quotes").chmod(0o755)
        again = await (await borneout.recheck("crashed"))
    assert (first.codes, again.verdict) == (("verifier_error",), "accepted")


async def test_a_verifier_gets_the_policys_services(gate):
    connect = "bash -c ': </dev/tcp/127.0.0.1/8123'"
    service = {"name": "web", "run": "python -m http.server 8123 --bind 127.0.0.1", "ready": connect}
    policy = Policy(require=[], services=[service], verifiers=[{"name": "uses", "run": connect}])
    envelope = {"task": "any", "status": "completed", "usage": {}, "trace_ref": "none"}
    async with gate.api({}) as (borneout, _):
        report = await (await borneout.judge(envelope, id="with-a-service", policy=policy))
    assert report.verdict == "accepted", report.reasons
