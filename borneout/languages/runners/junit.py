"""JUnit XML, from a runner that we know nothing else about."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from borneout.acceptance.records.runs import CaseStatus
from borneout.languages.runners.report import RunnerReport, ViewedTree

MARKS: dict[str, CaseStatus] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
STATES: dict[str, CaseStatus] = {"notrun": "skipped", "disabled": "skipped", "fail": "failed", "failed": "failed"}
OTHER_ERROR = re.compile(r"(?!.*(Assert|Expectation|Failure)).*(Error|Exception)")


def read(text: str, tree: ViewedTree) -> RunnerReport:
    report = RunnerReport()
    if (root := parse(text)) is None:
        return report
    for suites, case in cases(root):
        written = next((element.get("file", "") for element in (case, *suites[::-1]) if element.get("file")), "")
        file = tree.relative(written) if written and tree.has(tree.relative(written)) else ""
        owner = case.get("classname") or (suites[-1].get("name", "") if suites else "")
        title = case.get("name", "")
        key = "::".join(filter(None, (file, owner, title)))
        name = title.partition("[")[0].removesuffix("()")
        report.record(report.numbered(key), file, name, *outcome(case), assertion=is_assertion(case))
    report.finished, report.no_tests = True, not report.cases
    return report


def parse(text: str) -> Element | None:
    """Return the root of a whole JUnit document, or None. Entities are refused: they can expand without bound."""
    try:
        root = None if "<!ENTITY" in text else fromstring(text.lstrip("\ufeff \r\n"))
    except (ParseError, ValueError):
        return None
    return root if root is not None and root.tag in ("testsuites", "testsuite") else None


def cases(root: Element) -> Iterator[tuple[tuple[Element, ...], Element]]:
    """Yield each test case in order, with the innermost suites around it."""
    stack: list[tuple[tuple[Element, ...], Element]] = [((), root)]
    while stack:
        suites, element = stack.pop()
        if element.tag == "testcase":
            yield suites, element
        else:
            inner = (*suites[-32:], element) if element.tag == "testsuite" else suites
            stack += [(inner, child) for child in reversed(element)]


def outcome(case: Element) -> tuple[CaseStatus, str]:
    for tag, status in MARKS.items():
        if (mark := case.find(tag)) is not None:
            return status, _message(mark)
    return STATES.get(case.get("status", ""), "passed"), ""


def is_assertion(case: Element) -> bool:
    """JUnit has `failure` for an assertion. Gradle and others use it for any error, and then its `type` tells."""
    kinds = [mark.get("type", "") for mark in case.findall("failure")]
    return bool(kinds) and case.find("error") is None and not any(map(OTHER_ERROR.fullmatch, kinds))


def _message(mark: Element) -> str:
    """Return the mark's message with the class of the error, and with the last cause that its stack trace names."""
    text = mark.text or ""
    kind = mark.get("type", "")
    message = mark.get("message") or text.strip()
    if "." in kind and not message.startswith(kind):
        message = f"{kind}: {message}"
    causes = re.findall(r"^Caused by: (.*)", text, re.MULTILINE)
    return f"{message[:280]}\nCaused by {causes[-1]}" if causes else message or kind
