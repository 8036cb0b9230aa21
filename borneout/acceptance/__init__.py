"""The pure core: records and rules, with no I/O and no server. `accept_result` is the one place that decides."""

from borneout.acceptance.context import HostContext, Resolved, VerifierResult
from borneout.acceptance.envelope import Claim, Envelope, Evidence
from borneout.acceptance.gate import Decision, accept_result
from borneout.acceptance.narrowing import narrow
from borneout.acceptance.outcomes import Errored, Failed, Passed, TimedOut
from borneout.acceptance.policy import Policy, Verifier
from borneout.acceptance.records import PolicyWeakened, Ref, Refusal
from borneout.acceptance.report import Report
from borneout.acceptance.task import Criterion, Subtask, Task
from borneout.acceptance.usage import Usage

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
