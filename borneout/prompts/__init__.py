"""What the controller says to a model. Commands, logs and code come here redacted, and go in as data."""
