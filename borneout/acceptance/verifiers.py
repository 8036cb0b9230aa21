"""What a verifier's run comes to."""

from borneout.acceptance.context import VerifierResult
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.records import Record


class Verified(Record):
    result: VerifierResult
    evidence: Evidence | None = None
