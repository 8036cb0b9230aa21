"""What every record shares, and the one exception for a request that cannot be carried out."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    """Closed and immutable. Schemas are built on first use, which keeps imports quick."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Ref(Record):
    """A content-addressed artifact. It lives as long as Temporal retains the run that owns it."""

    owner: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Refusal(Exception):
    """Bad input. The message names the cause and the remedy, and holds no unredacted command."""

    code = "bad_input"


class PolicyWeakened(Refusal):
    code = "policy_weakened"


class NotReady(Refusal):
    """The machine lacks something that the run needs: a key, a program, a server or a worker."""

    code = "not_ready"
