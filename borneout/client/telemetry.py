"""OpenTelemetry, which is off until an OTLP endpoint is set."""

from temporalio.client import Plugin


def telemetry_plugins() -> list[Plugin]:
    return []
