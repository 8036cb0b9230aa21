"""The raw records that a run keeps in the artifact store. None of them may enter the history."""

from borneout.acceptance.ledger import Ledger, ShellCall
from borneout.acceptance.policy import Provenance, Verifier
from borneout.acceptance.records import Record, Ref
from borneout.acceptance.request import Snapshot
from borneout.acceptance.runs import Case
from borneout.acceptance.task import Task
from borneout.acceptance.terms import Terms
from borneout.activities.workspace.origin import Origin


class Sealed(Record):
    """All that a run is held to."""

    run_id: str
    owner: str
    """Of its artifacts: the topmost run."""
    started: int
    task: Task
    terms: Terms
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
    given: Snapshot | None = None
    given_transcript: Ref | None = None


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
