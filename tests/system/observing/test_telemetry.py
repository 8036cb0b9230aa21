import base64
import json
import socket
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from borneout.agents.scripted.server import KEY, scripted_model
from borneout.client.tally import MEASURES
from tests.support.gate import decoded, task_for
from tests.support.shop import BEND_THE_TEST, FIX, GOAL, TEST, citing, script

TRACE, SUPERVISOR = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
INHERITED = {"TRACEPARENT": f"00-{TRACE}-{SUPERVISOR}-01"}
RUN = ("run", "--agent", "openai", "--model", "mock")


def named(spans, name):
    return [span for span in spans if span["name"] == name]


def assert_stats_agree(observed, collector, since):
    stats = observed.json("stats", "--since", since.isoformat())
    assert stats["counts"] == {name: collector.points(f"borneout.{name}") for name in MEASURES}
    return stats


def test_a_run_and_its_child_are_one_trace_that_holds_no_text(observed, shop, collector, tmp_path):
    began, task = datetime.now(UTC), tmp_path / "task.toml"
    task.write_text(f'goal = "private-goal"\nattempts = 1\n[[subtasks]]\nname = "fix"\ngoal = "{GOAL}"\n')
    played = script(f"{FIX} # private-command", "true", TEST, replies=[citing(2, 3)], judge={"error": 400})
    with scripted_model(played) as model:
        report = observed.json(*RUN, "--task", task, cwd=shop, env=model.environ | collector.environ | INHERITED)

    spans = collector.spans
    assert report["verdict"] == "accepted"
    assert {span["trace"] for span in spans} == {TRACE}
    by_id = {span["id"]: span for span in spans}
    chat, lineage = named(spans, "chat mock")[1], []  # the first is the plan's
    assert (chat["gen_ai.operation.name"], chat["gen_ai.provider.name"]) == ("chat", "openai")
    assert (chat["gen_ai.request.model"], chat["gen_ai.usage.input_tokens"]) == ("mock", 100)
    while (chat := by_id.get(chat["parent"])) is not None:
        lineage.append((chat["name"], chat["borneout.run_id"].removeprefix(report["run_id"])))
    assert lineage == [("primary_turn", ".fix"), ("Borneout", ".fix"), ("Borneout", "")]
    assert {span["parent"] for span in spans} - by_id.keys() == {SUPERVISOR}
    assert {(span["name"], span["error.type"]) for span in spans if span["failed"]} == {("chat mock", "RequestRefused")}
    for text in ("private-", "discount", "unittest", "mock error", KEY, str(shop)):
        assert text not in collector.everything

    stats = assert_stats_agree(observed, collector, began)
    assert stats["counts"]["verdicts"] == {"accepted": 2}
    assert stats["counts"]["citations.withheld"]["not_a_verification_invocation"] >= 1
    assert sum(stats["counts"]["tokens"].values()) == report["usage"]["input_tokens"] + report["usage"]["output_tokens"]
    assert stats["steps"]["seal"]["count"] == collector.points("borneout.step.duration")["seal"] == 2


@pytest.mark.parametrize(("answer", "verdict"), [("approve", "accepted"), ("cancel", "error")])
def test_a_run_that_changes_workers_has_one_span_and_counts_once(observed, shop, collector, answer, verdict):
    began = datetime.now(UTC)
    with scripted_model(script(FIX.replace("100", "50"), BEND_THE_TEST, TEST)) as model:
        waiting = observed.json(*RUN, GOAL, cwd=shop, env=model.environ | collector.environ)
    assert waiting["verdict"] == "needs_approval"
    assert observed.json("stats", "--since", began.isoformat())["waiting"] == 1

    observed(answer, waiting["run_id"], env=collector.environ)

    (run,) = named(collector.spans, "Borneout")
    assert (run["borneout.verdict"], run["failed"], run["parent"]) == (verdict, verdict == "error", "")
    steps = [span for span in collector.spans if "borneout.try" in span]
    assert {(span["trace"], span["parent"]) for span in steps} == {(run["trace"], run["id"])}
    assert assert_stats_agree(observed, collector, began)["counts"]["verdicts"] == {verdict: 1}


def test_a_failed_step_tells_only_its_type_and_a_recheck_counts_no_turn_again(observed, shop, collector, tmp_path):
    began, policy = datetime.now(UTC), tmp_path / "policy.toml"
    policy.write_text('[[verifiers]]\nname = "types"\nrun = "private-program"\n')
    with scripted_model(script(FIX, TEST)) as model:
        env = model.environ | collector.environ
        first = observed.json(*RUN, GOAL, "--policy", policy, cwd=shop, env=env)
        observed("recheck", first["run_id"], env=env)

    failures = [(span["name"], span["error.type"], span["prose"]) for span in collector.spans if span["failed"]]
    assert failures == [("verifier", "VerifierCrashed", [""]), ("Borneout", "verifier_error", [""])] * 2
    assert "private-" not in collector.everything
    counts = assert_stats_agree(observed, collector, began)["counts"]
    assert (counts["verifier.outcomes"], counts["reasons"]) == ({"error": 2}, {"verifier_error": 2})
    assert sum(n for label, n in counts["tokens"].items() if label.endswith("input")) == 100 * len(model.requests)


SUPERVISOR_PROGRAM = """
import asyncio, json, sys
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from borneout.worker.local import open_borneout

provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)

async def main():
    context.attach(baggage.set_baggage("user", "private-baggage"))
    async with open_borneout() as borneout:
        with trace.get_tracer("mine").start_as_current_span("supervisor"):
            run = await borneout.submit(json.loads(sys.argv[1]))
            await run
        return await run.history()

history = asyncio.run(main())
print(json.dumps([history, [json.loads(span.to_json()) for span in exporter.get_finished_spans()]]))
"""


def test_a_program_keeps_its_own_provider_and_its_current_span_is_the_parent(observed, shop, collector):
    with scripted_model(script(FIX, TEST)) as model:
        env = observed.environ | model.environ | collector.environ | INHERITED
        command = [sys.executable, "-c", SUPERVISOR_PROGRAM, json.dumps(task_for(shop))]
        history, spans = json.loads(subprocess.check_output(command, env=env))

    (supervisor,), (run,) = named(spans, "supervisor"), named(spans, "Borneout")
    assert run["parent_id"] == supervisor["context"]["span_id"]
    assert {span["context"]["trace_id"] for span in spans} == {supervisor["context"]["trace_id"]}
    assert named(spans, "chat mock") and "private-baggage" not in decoded(history)
    assert not collector.spans
    assert collector.points("borneout.verdicts") == {"accepted": 1}  # it has no provider for these


def test_with_no_endpoint_nothing_is_imported_and_the_workers_still_learn_the_parent(observed, shop):
    with scripted_model(script(FIX, TEST)) as model:
        env = model.environ | INHERITED | {"PYTHONPROFILEIMPORTTIME": "1"}
        done = observed(*RUN, GOAL, "--id", "untraced", cwd=shop, env=env)

    assert done.returncode == 0 and "temporalio" in done.stderr
    assert "opentelemetry" not in done.stderr
    started = json.loads(observed("history", "untraced").stdout)["events"][0]["workflowExecutionStartedEventAttributes"]
    assert TRACE.encode() in base64.b64decode(started["header"]["fields"]["_tracer-data"]["data"])


def test_a_collector_that_never_answers_does_not_hold_up_a_run(observed, shop):
    with socket.create_server(("127.0.0.1", 0)) as silent, scripted_model(script(FIX, TEST)) as model:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = model.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_TIMEOUT": "86400"}
        done = observed(*RUN, GOAL, "--json", cwd=shop, env=env | {"TRACEPARENT": "not a span"})

    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "accepted")
    assert "some telemetry was dropped" in done.stderr and "Traceback" not in done.stderr


SETTINGS = {
    "disabled": ({"OTEL_SDK_DISABLED": "true"}, ""),
    "no exporters": ({"OTEL_TRACES_EXPORTER": "none", "OTEL_METRICS_EXPORTER": "none"}, ""),
    "grpc": ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
    "malformed": ({"OTEL_BSP_MAX_QUEUE_SIZE": "-1", "OTEL_METRIC_EXPORT_INTERVAL": "-1"}, "Check the OTEL_*"),
}


@pytest.mark.parametrize(("settings", "warning"), SETTINGS.values(), ids=SETTINGS.keys())
def test_settings_that_leave_telemetry_off(environ, collector, settings, warning):
    program = "from borneout.client.providers import providers; print(providers())"
    env = environ | collector.environ | settings
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout == "None\n"
    assert warning in done.stderr if warning else not done.stderr
