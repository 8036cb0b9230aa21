"""Whether the tests that carry a proof run the change.

They are run once more, on a tree in which each changed function fails on entry.
A test loses its standing only when it is seen to pass there. A tree that does not build shows nothing against it.
"""

from collections.abc import Sequence

from borneout.acceptance.outcomes import Passed
from borneout.acceptance.proof import ProvingTest
from borneout.acceptance.reasons import Reason
from borneout.acceptance.runs import CheckRun

ENTERED = "borneout: a changed function was entered"
"""The last line of a run's log, when a trapped function was entered, even if its error was caught."""
MAX_NAMED = 5


def exercising(proving: Sequence[ProvingTest], trapped: CheckRun) -> list[ProvingTest]:
    """The proving tests that may run a changed function, by their run on the trapped tree."""
    entered = ENTERED in trapped.log
    if any(test.before == "exit_status" for test in proving):
        return list(proving) if entered or not isinstance(trapped.outcome, Passed) else []
    passed = {case.id for case in trapped.passed()}
    stopped = [test for test in proving if test.case.id not in passed]
    # With no test failing, one of them expects an error or catches all. Another test's failure explains the entry.
    return stopped or (list(proving) if entered and not trapped.failed() else [])


def not_exercised(tests: Sequence[str], functions: Sequence[str]) -> Reason:
    """The reason for tests that pass without entering any changed function. The names are already redacted."""
    message = f"{_some(tests)} passed without running any changed function ({_some(functions)})."
    return Reason(code="change_not_exercised", message=message)


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + rest
