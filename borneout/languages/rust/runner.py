"""`cargo test`. `hooks/shims/cargo.sh` writes one report for the command, and `hooks/libtest.sh` one a target.

A target with `harness = false` is one case, and a `#[path]` module's tests count as those of the target's root file.
A thread's panic cannot be told from one that was joined, so no unhandled error is reported.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from borneout.acceptance.records.runs import CaseStatus, Selection
from borneout.languages.projects.documents import TOML, load, string
from borneout.languages.projects.trees import folder_of
from borneout.languages.runners.flags import Flags
from borneout.languages.runners.report import Progress, RunnerReport, ViewedTree

STATUSES: dict[str, CaseStatus] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
RESULT = re.compile(r"^(ok|failed|ignored)\b(.*(?:\n(?!ok |failed|ignored).+)*)", re.MULTILINE)
"""The status, perhaps a message of several lines, and last the test's name."""
DOC_TEST = re.compile(r" (\S+) - (\S.*? )?\(line (\d+)\)[ a-z-]*$")
UNCOMPILED = re.compile(r'^error: could not compile `([^`]+)`(?: \((\w+)(?: "([^"]+)")?( test)?\))?', re.MULTILINE)
EXIT = re.compile(r"\nexit (\d+)\n")
CAUSE = re.compile(r"^(thread '.*'.* panicked at |Error: )", re.MULTILINE)
PANIC = re.compile(r"thread '.*'.* panicked at (\S+):(\d{1,9}):(\d{1,9}):\n(assertion )?")
ASSERT = re.compile(r"(\w+::)*\w*assert\w*!")
NO_PANIC = "note: test did not panic as expected"
DOC = "::doc "


class Cargo:
    name = "cargo"
    flags = Flags(
        cosmetic="-q --quiet -v+ --verbose --color= --no-fail-fast",
        harmless="--offline --locked --frozen --workspace --all --all-features -j= --jobs=",
        implied=("--offline",),
        plain_start="cargo test",
    )

    def split(self, argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]] | None:
        if os.path.basename(argv[0]) != "cargo":
            return None
        at = 1
        while at < len(argv) and argv[at].startswith(("-", "+")):
            at += 2 if argv[at] in ("--color", "--config", "-C", "-Z") else 1
        if list(argv[at : at + 1]) not in (["test"], ["t"]):
            return None
        return (argv[0], *(word for word in argv[1:at] if word.startswith("+")), "test"), argv[at + 1 :]

    def read(self, text: str, tree: ViewedTree) -> RunnerReport:
        kind, _, place = text.partition("\n")[0].partition(" ")
        log, status, output = [*EXIT.split(text, maxsplit=1), "", ""][:3]
        target = CargoTarget(tree, tree.relative(place), log, int(status[:9]) if status else None, output)
        return {"binary": _binary, "docs": _docs}.get(kind, _command)(target)

    def narrowing(self, only: Selection, tree: ViewedTree) -> list[str]:
        """Return which targets run, by the names of their sources, and which tests in them."""
        files = [*only.files, *(case.file for case in only.cases)]
        lines = [f"source\t{os.path.basename(file)}" for file in files]
        lines += ["test\t" + case.id.partition("::")[2] for case in only.cases]
        lines += ["tests\tall"] if only.files else []
        documented = any("```" in tree.text(file) for file in only.files) or any(DOC in case.id for case in only.cases)
        return [*lines, *(["docs\tall"] if documented else [])]


@dataclass(frozen=True)
class CargoTarget:
    tree: ViewedTree
    folder: str
    log: str
    status: int | None
    output: str

    def lines(self, kind: str) -> list[str]:
        return re.findall(rf"^{kind} (.*)$", self.log, re.MULTILINE)

    def source(self, path: str) -> str:
        """Cargo gives paths from the workspace's root, which is the target's folder or one above it."""
        found = (self.tree.relative(str(folder), path) for folder in (self.folder, *PurePath(self.folder).parents))
        return next((path for path in found if self.tree.has(path)), "")

    def message(self, test: str) -> str:
        heading = f"---- {test} stdout ----\n"
        start = self.output.find(heading)
        if start < 0:
            return ""
        said = self.output[start + len(heading) : start + 20_000].partition("\n---- ")[0].partition("\nfailures:\n")[0]
        cause = CAUSE.search(said)
        return said[cause.start() :] if cause else said

    def is_assertion(self, message: str) -> bool:
        """Every failure is a panic. `assert!` may bring its own words, so the source at the panic's place tells."""
        if not (panic := PANIC.match(message)):
            return NO_PANIC in message
        line = "".join(self.tree.text(self.source(panic[1])).split("\n")[int(panic[2]) - 1 : int(panic[2])])
        return bool(panic[4] or ASSERT.match(line, int(panic[3]) - 1))


def _binary(target: CargoTarget) -> RunnerReport:
    report = RunnerReport()
    root = target.source("".join(target.lines("sources:")).partition(" ")[0])
    if not (threads := "".join(target.lines("threads"))).isdecimal():  # its own harness, so one test
        status: CaseStatus = "passed" if target.status == 0 else "failed"
        report.record(root or target.folder, root, "", status, "" if target.status == 0 else target.output[-500:])
        report.finished = target.status is not None
        return report

    results = {match[2].rpartition(" ")[2]: STATUSES[match[1]] for match in RESULT.finditer(target.log)}
    ignored = (
        match[2].removeprefix(":").rpartition(" ") for match in RESULT.finditer(target.log) if match[1] == "ignored"
    )
    reasons = {test: reason for reason, _, test in ignored}
    listed = target.lines("listed")
    # libtest starts tests in order, so many at a time: the first that have no result were running.
    running = [test for test in listed if test not in results][: int(threads[:9])]
    for test in listed:
        file = _module_file(root, test, target.tree)
        progress: Progress = results.get(test, "running" if test in running else "unrun")
        message = target.message(test) if progress == "failed" else reasons.get(test, "")
        key, name = f"{file or target.folder}::{test}", test.rpartition("::")[2]
        report.record(key, file, name, progress, message, assertion=target.is_assertion(message))
    report.finished = target.status is not None and "test result: " in target.output
    report.no_tests = not listed
    return report


def _module_file(root: str, test: str, tree: ViewedTree) -> str:
    """Return the deepest module on the test's path that has a file of its own. `#[path]` is not followed."""
    modules = test.split("::")[:-1]
    for depth in range(min(len(modules), 32), 0, -1):
        stem = os.path.join(os.path.dirname(root), *modules[:depth])
        for path in (f"{stem}.rs", f"{stem}/mod.rs"):
            if tree.has(path) and re.search(rf"\bmod {re.escape(modules[0])}\s*;", tree.text(root)):
                return path
    return root


def _docs(target: CargoTarget) -> RunnerReport:
    report = RunnerReport(finished=target.status is not None)
    results = [(match[1], test) for match in RESULT.finditer(target.log) if (test := DOC_TEST.search(match[2][-2000:]))]
    for word, test in sorted(results, key=lambda result: (len(result[1][3]), result[1][3])):
        file, item = target.source(test[1]), (test[2] or "").strip()
        key = report.numbered(f"{file or test[1]}{DOC}{item or 'crate'}")
        message = target.message(test[0][1:].rpartition(")")[0] + ")") if word == "failed" else ""
        name = item.rpartition("::")[2] or "crate"
        report.record(key, file, name, STATUSES[word], message, assertion=target.is_assertion(message))
    if target.status and not results:
        report.load_error(target.tree.relative(target.folder, "src"), target.output, whole_package=True)
    report.no_tests = not results
    return report


def _command(target: CargoTarget) -> RunnerReport:
    report = RunnerReport(finished=target.status is not None, no_tests=target.status == 0)
    for package, kind, name, test in dict.fromkeys(UNCOMPILED.findall(target.log)[:1000]):
        folder = _package_folder(package, target.tree)
        if kind == "test":
            paths = (target.tree.relative(folder, f"tests/{name}{ending}") for ending in (".rs", "/main.rs"))
            scope = next((path.removesuffix("/main.rs") for path in paths if target.tree.has(path)), folder)
        else:
            scope = target.tree.relative(folder, "examples" if kind == "example" else "src" if test else ".")
        report.load_error(scope, target.log.partition("\n")[2], whole_package=True)
    return report


def _package_folder(package: str, tree: ViewedTree) -> str:
    for path in tree.named(("Cargo.toml",)):
        if string(load(tree, path, TOML), "package", "name") == package:
            return folder_of(path)
    return "."
