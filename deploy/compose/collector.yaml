# Metrics are offered to Prometheus, and traces are counted in the log. Add your own backend under `exporters`.
receivers:
  otlp:
    protocols:
      http:
        endpoint: 0.0.0.0:4318

processors:
  batch: {}

exporters:
  debug: {}
  prometheus:
    endpoint: 0.0.0.0:9464

service:
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [debug]}
    metrics: {receivers: [otlp], processors: [batch], exporters: [prometheus]}
