"""The raw records that a run keeps in the artifact store. None of them may enter the history."""

from typing import Annotated

from borneout.acceptance.ledger import Ledger, ShellCall
from borneout.acceptance.policy import Provenance, Verifier
from borneout.acceptance.records import Record, Ref, renamed
from borneout.acceptance.request import Snapshot
from borneout.acceptance.runs import Case
from borneout.acceptance.sealed_task import SealedTask
from borneout.acceptance.task import Task
from borneout.repository.origin import Origin


class Sealed(Record):
    """All that a run is held to."""

    run_id: str
    owner: str
    """Of its artifacts: the topmost run."""
    started: int
    task: Task
    terms: SealedTask
    by_model: bool
    delegated: bool = False
    """A running agent, at some level above, waits for it."""
    agent: str | None
    model: str | None
    origin: Origin
    base: Snapshot
    held_out: dict[str, Ref] = {}
    """Packed, by the text of `files`."""
    hidden_inside: tuple[str, ...] = ()
    hidden_outside: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """Those in the policy's commands and the checkout's `.env` files. Never the model's key."""
    existing_work: Annotated[Snapshot | None, renamed("existing_work", "given")] = None
    existing_transcript: Annotated[Ref | None, renamed("existing_transcript", "given_transcript")] = None


class Transcript(Record):
    ledger: Ledger = Ledger()
    final: str = ""
    session: Ref | None = None
    secrets: tuple[str, ...] = ()
    """Those in its commands."""
    verifiers: tuple[Verifier, ...] = ()
    """Those that merged subtasks bring."""


class ForeignTranscript(Record):
    """From a session that borneout did not run."""

    calls: tuple[ShellCall, ...]
    final: str = ""


class Attestation(Record):
    """One piece of evidence: what the controller saw pass, and on which tree."""

    tree: str | None
    provenance: Provenance
    command: str
    cases: tuple[Case, ...] = ()
    log: Ref | None = None
