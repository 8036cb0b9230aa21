"""The suites' findings as the gate and the report take them. Texts and logs are still raw."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from borneout.acceptance.records.reasons import Detail, some
from borneout.acceptance.records.runs import Case
from borneout.acceptance.records.suites import Named, SuiteFindings, UnjudgedTests
from borneout.acceptance.rules.all_suites import AllSuites, changed_tests_not_run, holds
from borneout.acceptance.rules.base_tests import Found, WhyUnjudged
from borneout.acceptance.rules.reading import Reading

MAX_NAMED = 5
MOST_KNOWN_FAILURES = 20
"""Beyond this many tests, the suggested `known_failures` names their files."""
NO_SUITE_NEEDED = "No suite was run, since no changed file can affect a test."

_SERVICES = 'services = [{ name = "db", run = "...", ready = "..." }]  # or ports, or network = true'
_VARIABLES = 'env = { NAME = "..." }  # or readable, for a file in your home folder'
_SETUP = 'setup = "..."  # installs what is missing'
_CAUSES: dict[WhyUnjudged, tuple[str, tuple[str, ...]]] = {
    "error": ("an error, and no assertion, fails it on both trees", (_SERVICES, _VARIABLES, _SETUP)),
    "sandbox": ("it behaves differently with your variables and your home folder", (_VARIABLES,)),
    "load": ("the tests do not load or do not finish", (_VARIABLES, _SETUP)),
    "report": (
        "the suite fails on the base too, and gives no result for each test",
        ('junit = ["..."]  # where the runner writes its JUnit XML',),
    ),
    "steps": (
        "the suite has several steps and fails on the base too, so the later ones may not have run",
        ('suite = "...; ..."  # runs every step, whichever fails',),
    ),
}


def suite_findings(reading: Reading, suites: AllSuites) -> SuiteFindings:
    if not reading.table.needs_suites:
        return SuiteFindings(notes=(NO_SUITE_NEEDED,))
    ran = [one for one in suites.judged if one.state == "ran"]
    passed = {case.id for one in ran for case in one.runs.new_code.passed()}
    by_kind = defaultdict[str, dict[str, Found]](dict)
    for found in (found for one in ran for found in one.found):
        kind: str = found.kind
        if kind == "unjudged" and not _can_reach(reading, found.case):
            kind = "skipped" if found.case.status == "skipped" else "inherited"
        elif kind == "unjudged" and is_known_failure(found.case, reading.policy.known_failures):
            kind = "known"
        by_kind[kind].setdefault(found.case.id, found)

    fields: dict[str, Any] = {"skipped": len(by_kind.pop("skipped", {}))}
    fields |= {kind: _named(kind, list(tests.values())) for kind, tests in by_kind.items()}
    for one in reversed(suites.judged):
        if one.state in ("timed_out", "unloadable"):
            run = one.runs.new_code if one.runs.new_code.outcome.kind == "timeout" else one.runs.delivered
            fields["timed_out" if one.state == "timed_out" else "broken"] = Detail(log=run.log)
    return SuiteFindings(
        commands=tuple(dict.fromkeys(reading.commands[one.suite.command].shown for one in ran)),
        passed=len(passed),
        tests_not_run=tuple(changed_tests_not_run(reading, suites.judged)[:MAX_NAMED]),
        notes=tuple(dict.fromkeys(_notes(reading, suites, fields["skipped"]))),
        **fields,
    )


def is_known_failure(case: Case, patterns: Iterable[str]) -> bool:
    """Say whether `known_failures` lists the test, by its id or by its file."""
    # Only `*` is special, since the ids of tests are full of brackets.
    globs = (pattern.replace("[", "[[]").replace("?", "[?]") for pattern in patterns)
    return any(fnmatchcase(name, glob) for glob in globs for name in (case.id, case.file) if name)


def _can_reach(reading: Reading, case: Case) -> bool:
    """Any change to code can bear on a test, since a test may start a server or a program."""
    change = reading.change
    return case.file in change.reaching or any(path in change.reaching for path in (*change.code, *change.support))


def _named(kind: str, found: Sequence[Found]) -> Named:
    tests = tuple(one.case.id for one in found[:MAX_NAMED])
    if kind != "unjudged":
        return Named(tests=tests, count=len(found), log=found[0].log)
    examples = {one.why: one.case for one in reversed(found) if one.why}
    whys = list(reversed(examples))
    causes = [_CAUSES[why][0] + (f" ({words})" if (words := examples[why].message.strip()) else "") for why in whys]
    listed = [one.case.id for one in found]
    if len(listed) > MOST_KNOWN_FAILURES:
        listed = list(dict.fromkeys(one.case.file or one.case.id for one in found))[:MOST_KNOWN_FAILURES]
    lines = [
        "# To run them:",
        *dict.fromkeys(line for why in whys for line in _CAUSES[why][1]),
        "# To accept work without them:",
        f"known_failures = {json.dumps(listed, ensure_ascii=False)}",
    ]
    log = "\n".join([found[0].log, *(one.case.message for one in found[:100])])
    return UnjudgedTests(tests=tests, count=len(found), log=log, causes=tuple(causes), policy_lines=tuple(lines))


def _notes(reading: Reading, suites: AllSuites, skipped: int) -> Iterator[str]:
    for one in suites.judged:
        command = reading.commands[one.suite.command].shown
        if one.state == "empty":
            yield f"The suite `{command}` runs no test here, on the base either."
        elif one.state == "ran" and one.runs.new_code.runner is None:
            yield f"`{command}` gives no per-test report, so its exit status decided."
    for one in suites.left_out:
        command = reading.commands[one.suite.command].shown
        yield f"The suite `{command}` was left out: it fails on the base, and is not touched."
    if reading.change.paths and not suites.left_out and all(one.state == "empty" for one in suites.judged):
        yield "No suite was found, so the base's tests were not run. Name one with `suite` in borneout.toml."
    if files := _files_not_run(reading, suites):
        yield f"No suite ran these test files: {some(files)}. To judge them, add their command to `suites`."
    if skipped and not reading.table.can_run_as_caller:
        yield "This worker has no caller's variables or home, so nobody tried whether the skipped tests need them."


def _files_not_run(reading: Reading, suites: AllSuites) -> list[str]:
    """A suite that names no files may have run any in its folder, and one that broke off is reported as that."""
    files = list(reading.change.test_files) if suites.judged else []
    for one in suites.judged:
        run, folder = one.runs.delivered, reading.commands[one.suite.command].folder
        named = {case.file for case in run.cases} | {error.scope for error in run.load_errors}
        may_have_run_any = run.runner is None or "" in named or run.broke_off
        files = [file for file in files if file not in named and not (may_have_run_any and holds(folder, file))]
    return files
