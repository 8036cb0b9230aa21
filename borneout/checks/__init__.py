"""The controller's own runs: replays, the base's tests, verifiers and the installs that they need."""
