"""What one runner invocation reported.

A failure is never overwritten, within a report or across several, and a test that began and did not end has failed.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from borneout.acceptance.records.runs import Case, CaseStatus, LoadError
from borneout.languages.projects.trees import Tree
from borneout.repository.files import Files

MESSAGE_LIMIT = 500
MOST_UNHANDLED = 20
DIED = "The process ended or was stopped while this test was running."
PRECEDENCE: tuple[CaseStatus, ...] = ("unrun", "skipped", "passed", "failed")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")

Progress = CaseStatus | Literal["running"]


class ViewedTree(Tree):
    """The files under test, and where the sandbox shows them."""

    def __init__(self, root: Path, files: Files) -> None:
        super().__init__(files)
        self.root = root

    def relative(self, *parts: str) -> str:
        return os.path.relpath(os.path.join(self.root, *parts), self.root)


@dataclass
class RunnerReport:
    cases: dict[str, Case] = field(default_factory=dict)
    load_errors: dict[str, LoadError] = field(default_factory=dict)
    unhandled: list[str] = field(default_factory=list)
    finished: bool = False
    no_tests: bool = False
    _open: dict[str, Case] = field(default_factory=dict)
    _seen: Counter[str] = field(default_factory=Counter)

    def record(
        self,
        key: str,
        file: str,
        name: str,
        status: Progress,
        message: str = "",
        *,
        assertion: bool = False,
        final: bool = True,
    ) -> None:
        key, file, name = map(_printable, (key, file, name))
        assertion = assertion and status == "failed"
        if status == "running":
            status, message, final = "failed", DIED, False
        case = Case(id=key, file=file, name=name, status=status, message=_brief(message), assertion=assertion)
        if final:
            self._open.pop(key, None)
            _keep_worst(self.cases, case)
        else:
            self._open[key] = case

    def forget(self, key: str) -> None:
        self._open.pop(_printable(key), None)

    def load_error(self, scope: str, message: str, *, whole_package: bool = False) -> None:
        scope = _printable(scope) or "."
        self.load_errors.setdefault(scope, LoadError(scope=scope, message=_brief(message), whole_package=whole_package))

    def unhandled_error(self, message: str) -> None:
        if len(self.unhandled) < MOST_UNHANDLED and _brief(message) not in self.unhandled:
            self.unhandled.append(_brief(message))

    def numbered(self, key: str) -> str:
        """Return `key`, with an ordinal if this report has used it before."""
        self._seen[key] += 1
        return key if self._seen[key] == 1 else f"{key} #{self._seen[key]}"

    @property
    def complete(self) -> bool:
        return self.finished and not self._open

    def outcomes(self) -> list[Case]:
        return [*self.cases.values(), *self._open.values()]


def merged(reports: Iterable[RunnerReport]) -> tuple[Case, ...]:
    cases: dict[str, Case] = {}
    for report in reports:
        for case in report.outcomes():
            _keep_worst(cases, case)
    return tuple(cases.values())


def _keep_worst(cases: dict[str, Case], case: Case) -> None:
    known = cases.get(case.id)
    if known is None or _badness(case) > _badness(known):
        cases[case.id] = case


def _badness(case: Case) -> tuple[int, bool]:
    """Of two failures of one test, the one that is no assertion stands."""
    return PRECEDENCE.index(case.status), not case.assertion


def _brief(message: str) -> str:
    return _printable(COLOUR.sub("", message[: 4 * MESSAGE_LIMIT]).strip()[:MESSAGE_LIMIT])


def _printable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no record can hold."""
    return text.encode(errors="backslashreplace").decode()
