import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@pytest.mark.parametrize(("name", "count"), [("openai", 2), ("claude", 1), ("codex", 1)])
async def test_spans_hold_the_usage_and_none_of_the_text(rig, name, count, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer", provider.get_tracer)

    await rig(name, {"steps": ["echo private-command", {"error": 401}]}).work("private-prompt")

    spans = exporter.get_finished_spans()
    assert len(spans) == count and spans[0].attributes["gen_ai.usage.input_tokens"] == 100
    assert {"gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model"} <= set(spans[0].attributes)
    assert spans[-1].status.status_code is trace.StatusCode.ERROR
    assert not any(text in span.to_json() for span in spans for text in ("private-", "mock error"))
