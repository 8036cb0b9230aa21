"""An OTLP receiver on loopback, and a product whose server holds only these tests' runs."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.gate import Gate


def attributes(holder):
    return {pair.key: _plain(pair.value) for pair in holder.attributes}


def _plain(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [_plain(item) for item in inner.values] if value.HasField("array_value") else inner


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.bodies = {"/v1/traces": [], "/v1/metrics": []}
        self.environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}

    @property
    def everything(self):
        return b"".join(body for bodies in self.bodies.values() for body in bodies).decode(errors="replace")

    @property
    def spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies["/v1/traces"])
        return [
            {
                "name": span.name,
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "failed": span.status.code == span.status.STATUS_CODE_ERROR,
                "prose": [span.status.message, *span.events],
                **attributes(span),
            }
            for request in requests
            for resource in request.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def points(self, name):
        """Each label set's total over all processes: a counter's sum, or a histogram's count."""
        latest = {}
        for request in map(ExportMetricsServiceRequest.FromString, self.bodies["/v1/metrics"]):
            scopes = (scope for resource in request.resource_metrics for scope in resource.scope_metrics)
            for metric in (metric for scope in scopes for metric in scope.metrics if metric.name == name):
                for point in (*metric.sum.data_points, *metric.histogram.data_points):
                    labels = ".".join(value for _, value in sorted(attributes(point).items()))
                    latest[labels, point.start_time_unix_nano] = point.as_int if metric.HasField("sum") else point.count
        return {labels: sum(n for (its, _), n in latest.items() if its == labels) for labels, _ in latest}


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def observed(environ, bwrap, tmp_path_factory):
    """Apart from `gate`, where other tests leave runs open, and whose queue a `borneout worker` here would serve."""
    gate = Gate(environ | {"BORNEOUT_HOME": str(tmp_path_factory.mktemp("state")), "TEMPORAL_CONFIG_FILE": os.devnull})
    yield gate
    gate("down")
