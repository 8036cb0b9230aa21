"""What a policy says about sandboxes."""

from typing import Annotated

from pydantic import Field, StringConstraints

from borneout.acceptance.inputs import Input, Name, Seconds, Text

Port = Annotated[int, Field(ge=1, le=65_535)]
Variables = dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str]


class Service(Input):
    """A server that each sandbox gets afresh, on its own loopback."""

    name: Name
    run: Text
    """A shell command that starts it in the foreground."""
    ready: Text
    """A shell command that exits 0 once it serves."""
    timeout: Seconds = 60
    """How long it may take to get ready."""


class Limits(Input):
    """What one sandbox may use. Every field is a number, which a later layer may only lower."""

    memory_mb: Annotated[int, Field(gt=0)] = 8192
    disk_mb: Annotated[int, Field(gt=0)] = 32_768
    processes: Annotated[int, Field(gt=0)] = 4096
