"""Where spans and metrics go: to the program's own providers if it has any, else to the OTLP endpoint.

Ours are never made the global ones. The program may still set its own, and no library's spans, which may quote
anything, get out through them.
"""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

from opentelemetry import metrics, trace

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

FLUSH_SECONDS = 2.0
"""The longest that a collector can hold up the end of the process."""

Provider = TypeVar("Provider")

log = logging.getLogger(__name__)


def providers() -> tuple[trace.TracerProvider, metrics.MeterProvider] | None:
    """None when neither signal has anywhere to go."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    tracing: trace.TracerProvider | None = trace.get_tracer_provider()
    if isinstance(tracing, trace.ProxyTracerProvider):
        tracing = _ours("TRACES", _tracer_provider)
    metering: metrics.MeterProvider | None = metrics.get_meter_provider()
    if isinstance(metering, metrics._internal._ProxyMeterProvider):  # the API has no public name for "not set"
        metering = _ours("METRICS", _meter_provider)
    if tracing is None and metering is None:
        return None
    return tracing or trace.NoOpTracerProvider(), metering or metrics.NoOpMeterProvider()


def _ours(signal: str, make: Callable[[], Provider]) -> Provider | None:
    if not _setting(signal, "ENDPOINT") or os.environ.get(f"OTEL_{signal}_EXPORTER") == "none":
        return None
    if _setting(signal, "PROTOCOL") == "grpc":
        log.warning("No %s are exported: borneout speaks OTLP over http/protobuf, not grpc.", signal.lower())
        return None
    try:
        return make()
    except Exception as error:  # the SDK raises all kinds over a bad setting, and none is worth a run
        log.warning("No %s are exported (%s). Check the OTEL_* variables.", signal.lower(), type(error).__name__)
        return None


def _setting(signal: str, name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


@cache
def _tracer_provider() -> trace.TracerProvider:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _farewell().include(provider.shutdown)
    return provider


@cache
def _meter_provider() -> metrics.MeterProvider:
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    provider = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())], _resource(), shutdown_on_exit=False)
    _farewell().include(provider.shutdown)
    return provider


@cache
def _resource() -> "Resource":
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    defaults = Resource.create({"service.name": "borneout", "service.version": version("borneout")})
    return defaults.merge(OTELResourceDetector().detect())


class _Farewell:
    """Flushes at exit, side by side and for a bounded time. The SDK's own hooks wait out every retry in turn."""

    def __init__(self) -> None:
        self._exiting, self._threads = threading.Event(), list[threading.Thread]()
        atexit.register(self._flush)

    def include(self, shutdown: Callable[[], object]) -> None:
        def at_exit() -> None:
            self._exiting.wait()
            shutdown()

        # Started now, since some versions of Python start no thread during exit.
        self._threads.append(threading.Thread(target=at_exit, daemon=True))
        self._threads[-1].start()

    def _flush(self) -> None:
        self._exiting.set()
        deadline = time.monotonic() + FLUSH_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._threads):
            log.warning("The OTLP collector did not answer in %g s, so some telemetry was dropped.", FLUSH_SECONDS)


_farewell = cache(_Farewell)
