"""`bun test`. `hooks/shims/bun.sh` reports its folder, its exit status, its JUnit XML and its messages."""

import os
import re
from collections.abc import Sequence

from borneout.acceptance.records.runs import Selection
from borneout.languages.javascript.titles import by_title, full_pattern, wanted_files
from borneout.languages.runners import junit
from borneout.languages.runners.flags import Flags
from borneout.languages.runners.report import RunnerReport, ViewedTree

TEST_FILE = re.compile(r"[._](test|spec)\.[cm]?[jt]sx?$")
HEADING = re.compile(r"^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$", re.MULTILINE)
UNHANDLED = "# Unhandled error between tests"
ASSERTIONS = ("error: expect(", "AssertionError: ")
"""How bun prints one. Its XML calls every error but a timeout an AssertionError."""
NONE_FOUND = re.compile(
    r"No tests found|did not match any test files|0 test files matching|matched 0 tests|Ran 0 tests"
)


class Bun:
    name = "bun"
    flags = Flags(cosmetic="--dots --only-failures", harmless="--smol", plain_start="bun test")

    def split(self, argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]] | None:
        return (argv[:2], argv[2:]) if os.path.basename(argv[0]) == "bun" and list(argv[1:2]) == ["test"] else None

    def read(self, text: str, tree: ViewedTree) -> RunnerReport:
        folder, status, xml, output = [*text.split("\0", 3), "", "", ""][:4]
        report, root = RunnerReport(), junit.parse(xml)
        parts = HEADING.split(output)
        said = {tree.relative(folder, file): part for file, part in zip(parts[1::2], parts[2::2], strict=True)}
        for suites, case in junit.cases(root) if root is not None else ():
            file, title = tree.relative(folder, case.get("file", "")), case.get("name", "")
            path = [*(suite.get("name", "") for suite in suites[1:]), title]
            outcome, message = junit.outcome(case)
            if assertion := junit.is_assertion(case):
                message = _error(said.get(file, "").partition(f"(fail) {' > '.join(path)}")[0])
                assertion = message.startswith(ASSERTIONS)
            key = report.numbered("::".join([file, *path]))
            report.record(key, file, title, outcome, message, assertion=assertion)
        for file, part in said.items():
            if UNHANDLED in part:
                message = _error(part.partition(UNHANDLED)[2].partition("\n---")[2].partition("\n---")[0])
                report.load_error(file, message)
                if any(case.file == file for case in report.outcomes()):
                    report.unhandled_error(message.partition("\n")[0])
        ran = any(case.status != "skipped" for case in report.outcomes())
        report.no_tests = not ran and NONE_FOUND.search(output) is not None
        # With no case to list, bun writes no XML.
        report.finished = root is not None or report.no_tests or bool(report.load_errors and status not in ("", "0"))
        return report

    def narrowing(self, only: Selection, tree: ViewedTree) -> list[str]:
        """Return the arguments to add."""
        files = [str(tree.root / file) for file in wanted_files(only) if TEST_FILE.search(file) and tree.has(file)]
        return [*files, *([f"--test-name-pattern={full_pattern(only)}"] if by_title(only) else [])]


def _error(text: str) -> str:
    """Return the last error in `text`, without the source that bun quotes before it."""
    starts = [match.start() for match in re.finditer(r"^(error|\w*Error): ", text, re.MULTILINE)]
    return text[starts[-1] :] if starts else ""
