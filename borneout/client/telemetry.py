"""OpenTelemetry, which is neither on nor imported until an OTLP endpoint is set or the program has its own provider."""

import os
import sys
from typing import Any

from temporalio.client import Interceptor, OutboundInterceptor, Plugin, StartWorkflowInput, WorkflowHandle
from temporalio.plugin import SimplePlugin

from borneout.client.carrier import Carrier, with_carrier

_ENDPOINTS = [f"OTEL_EXPORTER_OTLP_{signal}ENDPOINT" for signal in ("", "TRACES_", "METRICS_")]


def telemetry_plugins() -> list[Plugin]:
    """For `Client.connect`. Workers inherit them from their client."""
    interceptors: list[Any] = [_Supervised()]
    if any(map(os.environ.get, _ENDPOINTS)) or {"opentelemetry.trace", "opentelemetry.metrics"} & sys.modules.keys():
        from borneout.client.providers import providers

        if found := providers():
            from borneout.client.tracing import Observer

            interceptors.append(Observer(*found))
    return [SimplePlugin("borneout.telemetry", interceptors=interceptors)]


class _Supervised(Interceptor):
    """Names the supervisor's span even where this process exports nothing, since the workers may."""

    def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
        return _Starting(next)


class _Starting(OutboundInterceptor):
    async def start_workflow(self, input: StartWorkflowInput) -> WorkflowHandle[Any, Any]:
        input.headers = with_carrier(input.headers, _current_span() or _inherited_span())
        return await super().start_workflow(input)


def _current_span() -> Carrier:
    carrier: Carrier = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(carrier)
    return carrier


def _inherited_span() -> Carrier:
    return {key: value[:512] for key in ("traceparent", "tracestate") if (value := os.environ.get(key.upper()))}
