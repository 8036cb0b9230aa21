"""Which of a project's own steps a result is held to. Only a run on the base decides that, and never the work.

A lint or a build is held to if it is green on the base. A suite is if it runs tests there, since its old failures are
told apart test by test. Whatever is not held to is named, with the reason.
"""

import re
from collections.abc import Collection, Sequence

from borneout.acceptance.records.outcomes import Errored, Failed, Passed, TimedOut
from borneout.acceptance.records.runs import CheckRun


def works(on_base: CheckRun, *, is_suite: bool) -> bool:
    """Say whether a step can judge a result. A suite that hangs on the base may be showing the bug."""
    if not is_suite:
        return isinstance(on_base.outcome, Passed)
    ran_tests = any(case.status == "passed" or case.assertion for case in on_base.cases)
    return ran_tests or isinstance(on_base.outcome, TimedOut) or (on_base.is_green and not on_base.no_tests)


def gives_way_to_its_parts(on_base: CheckRun, parts: int, *, is_suite: bool) -> bool:
    """A red step of several may hide the later ones. A single part is worth a try only where the whole cannot run."""
    if on_base.is_green or isinstance(on_base.outcome, TimedOut):
        return False
    cannot_run = not works(on_base, is_suite=True) if is_suite else isinstance(on_base.outcome, Errored)
    return parts > 1 or (parts == 1 and cannot_run)


def needs_its_builds(without: CheckRun, with_builds: CheckRun) -> bool:
    """Compare the base's suite with no build products and with fresh ones. In doubt it is built, so none is stale."""
    is_no_better = len(with_builds.passed()) <= len(without.passed()) and not with_builds.is_green
    return not (without.passed() and is_no_better)


def leaves_nothing_to_run(reported: Collection[str], test_files: Collection[str]) -> bool:
    """Say whether a suite that reported these files makes another one for `test_files` a repetition."""
    return bool(reported) and all(file in reported for file in test_files)


def why_it_does_not_work(on_base: CheckRun) -> str:
    match on_base.outcome:
        case Errored(cause=cause):
            return f"it cannot run here: {cause}"
        case TimedOut(seconds=seconds):
            return f"it was stopped on the base after {seconds:.0f} s"
        case Failed(exit_code=code) if not on_base.no_tests:
            return f"it fails on the base (exit {code})"
    return "it runs no test on the base"


def obstacle_in(on_base: CheckRun, errors: str) -> str | None:
    """Return what in the base's run of a suite keeps work from being judged. `errors` names the tests that broke."""
    if isinstance(on_base.outcome, TimedOut) or not (works(on_base, is_suite=True) or on_base.no_tests or errors):
        return why_it_does_not_work(on_base)
    return f"an error, and no assertion, fails {errors}. Mend that, or list it in `known_failures`" if errors else None


def is_another_version(found: str, wanted: Sequence[str]) -> bool:
    """Compare the first two numbers at most. A wish with no number, such as `stable`, fits any version."""
    numbers = [re.match(r"v?(\d+(\.\d+)?)?", one) for one in wanted]
    return bool(wanted) and all(one and one[1] and not f"{found}.".startswith(f"{one[1]}.") for one in numbers)
