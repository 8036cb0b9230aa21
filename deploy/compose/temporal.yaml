# Temporal's dynamic configuration.
frontend.enableServerVersionCheck:
  - value: false
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 1000
# Nothing here uses the HTTP API, so it answers only to a Host header that no request can have.
frontend.httpAllowedHosts:
  - value: ["no such host"]
