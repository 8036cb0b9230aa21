"""A W3C trace context in a Temporal header. Baggage is left behind: it is free text, and the history would keep it."""

from collections.abc import Mapping

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

HEADER = "_tracer-data"
"""The one that Temporal's own tracing uses, so that a supervisor which has that needs nothing of ours."""

Carrier = dict[str, str]


def with_carrier(headers: Mapping[str, Payload], carrier: Carrier) -> Mapping[str, Payload]:
    return {**headers, HEADER: PayloadConverter.default.to_payload(carrier)} if carrier else headers


def carrier_in(headers: Mapping[str, Payload]) -> Carrier:
    """Empty if the header is malformed, which must not fail the run."""
    try:
        carrier: Carrier = PayloadConverter.default.from_payload(headers[HEADER], Carrier)
    except (KeyError, TypeError, ValueError, RuntimeError):
        return {}
    return carrier
