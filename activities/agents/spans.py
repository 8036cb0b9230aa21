"""OpenTelemetry spans in the GenAI conventions. They hold no prompt, command or exception text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry import trace

from borneout.acceptance.usage import Tokens


@dataclass(frozen=True)
class ModelSpan:
    _span: trace.Span

    def spent(self, tokens: Tokens) -> None:
        self._span.set_attribute("gen_ai.usage.input_tokens", tokens.input_tokens)
        self._span.set_attribute("gen_ai.usage.output_tokens", tokens.output_tokens)

    def failed(self, kind: str) -> None:
        self._span.set_attribute("error.type", kind)
        self._span.set_status(trace.StatusCode.ERROR)


@contextmanager
def model_span(operation: str, provider: str, model: str | None) -> Iterator[ModelSpan]:
    attributes = {"gen_ai.operation.name": operation, "gen_ai.provider.name": provider}
    with trace.get_tracer("borneout").start_as_current_span(
        f"{operation} {model or provider}",
        kind=trace.SpanKind.CLIENT,
        attributes=attributes | ({"gen_ai.request.model": model} if model else {}),
        record_exception=False,
        set_status_on_exception=False,
    ) as opened:
        span = ModelSpan(opened)
        try:
            yield span
        except Exception as error:
            span.failed(type(error).__name__)
            raise
