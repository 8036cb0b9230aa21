"""Whom the host has borneout tell about a run."""

from borneout.acceptance.inputs import Input, Text


class Notify(Input):
    webhook: Text | None = None
    """A URL that gets a JSON object by POST."""
    command: Text | None = None
    """A shell command that gets the same object on its standard input."""
