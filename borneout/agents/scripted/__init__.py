"""A scripted model on loopback, for the demo and the tests."""
