"""The pure core: records and rules, with no I/O and no server. `accept_result` is the one place that decides."""

from borneout.acceptance.gate import Decision, accept_result
from borneout.acceptance.records.base import PolicyWeakened, Ref, Refusal
from borneout.acceptance.records.context import HostContext, Resolved
from borneout.acceptance.records.envelope import Claim, Envelope, Evidence
from borneout.acceptance.records.outcomes import Errored, Failed, Passed, TimedOut
from borneout.acceptance.records.policy import Policy, Verifier
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.task import Criterion, Subtask, Task
from borneout.acceptance.records.usage import Usage
from borneout.acceptance.records.verifiers import VerifierResult
from borneout.acceptance.rules.narrowing import narrow

__all__ = [
    "Claim",
    "Criterion",
    "Decision",
    "Envelope",
    "Errored",
    "Evidence",
    "Failed",
    "HostContext",
    "Passed",
    "Policy",
    "PolicyWeakened",
    "Ref",
    "Refusal",
    "Report",
    "Resolved",
    "Subtask",
    "Task",
    "TimedOut",
    "Usage",
    "Verifier",
    "VerifierResult",
    "accept_result",
    "narrow",
]
