"""`go test`. `hooks/shims/go.sh` writes one report for the command, and `hooks/package.sh` one for each package.

From Go 1.20 on, the testing package marks its own lines with a control character, and no other line is a result.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from borneout.acceptance.records.runs import Selection
from borneout.languages.go.functions import functions_in, main_in
from borneout.languages.projects.trees import folder_of
from borneout.languages.runners.flags import Flags
from borneout.languages.runners.report import MESSAGE_LIMIT, Progress, RunnerReport, ViewedTree

PANIC = ("panic: ", "fatal error: ")
MARK = "\x16"
STATUSES: dict[str, Progress] = {"RUN": "running", "PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
EVENT = re.compile(r"\s*(?:=== (RUN|NAME|CONT|PAUSE)|--- (PASS|FAIL|SKIP):) +(\S*)")
UNBUILT = re.compile(r"FAIL(?:\t|\\t)(\S+) \[(?:build|setup) failed\]")
MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
LEAVES = re.compile(r"\bos\.Exit\(0\)|\breturn\b")
EXIT = re.compile(r"\nexit (\d+)\n\Z")


class GoTest:
    name = "go"
    flags = Flags(
        cosmetic="--?v --?failfast --?count=1",
        harmless="--?race --?p= --?parallel= -C=",
        everything=("./...",),
        plain_start="go test",
    )

    def split(self, argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]] | None:
        at = 3 if argv[1:2] == ("-C",) else 1
        named = os.path.basename(argv[0]) == "go" and list(argv[at : at + 1]) == ["test"]
        return (argv[: at + 1], argv[at + 1 :]) if named else None

    def read(self, text: str, tree: ViewedTree) -> RunnerReport:
        header, _, body = text.partition("\n")
        if package := re.fullmatch(r"package (\w+) (.*)", header):
            return _package(body, tree.relative(package[2]), tree, marked=package[1] == "test2json")
        return _command(text, tree)

    def narrowing(self, only: Selection, tree: ViewedTree) -> list[str]:
        """Return each package's folder, with a pattern for its wanted tests."""
        wanted: dict[str, set[str]] = defaultdict(set)
        for file in only.files:
            wanted[os.path.dirname(file)].update(_tests_in(tree.text(file)))
        for case in only.cases:
            place = case.id.partition("::")[0]
            wanted[os.path.dirname(place) if case.file else place].add(re.escape(case.name))
        return [f"{tree.root / folder}\t^({'|'.join(sorted(names))})$" for folder, names in wanted.items()]


def _command(text: str, tree: ViewedTree) -> RunnerReport:
    ended = EXIT.search(text)
    report = RunnerReport(finished=ended is not None)
    packages = list(dict.fromkeys(UNBUILT.findall(text)))[:1000]
    manifests = tree.named(("go.mod",))
    modules = {match[1]: folder_of(path) for path in manifests if (match := MODULE.search(tree.text(path)))}
    for package in packages:
        said = text[max(text.find(f"# {package}"), len("command\n")) :]
        report.load_error(_folder(package, modules), said, whole_package=True)
    report.no_tests = bool(ended and (ended[1] == "0" or "no Go files" in text or "matched no packages" in text))
    return report


def _folder(package: str, modules: dict[str, str]) -> str:
    for module in sorted(modules, key=len, reverse=True):
        if f"{package}/".startswith(f"{module}/"):
            return os.path.normpath(os.path.join(modules[module], package[len(module) + 1 :]))
    return "."


def _package(text: str, folder: str, tree: ViewedTree, *, marked: bool) -> RunnerReport:
    report, files, ended = RunnerReport(), _declared(folder, tree), EXIT.search(text)
    tests, said, verdict = _follow(text[: ended.start()] if ended else text, marked=marked)
    if not verdict and not tests and ended and ended[1] != "0":
        report.load_error(folder, said[""], whole_package=True)
    elif not verdict and not tests and ended and _may_skip(tree.text(files.get("TestMain", ""))):
        tests, verdict = {name: "skipped" for name in files if name != "TestMain"}, "PASS"
        said |= dict.fromkeys(tests, said[""])
    elif not verdict:
        tests |= {name: "unrun" for name in files if name not in tests and name != "TestMain"}
    panicked = {test.partition("/")[0] for test in tests if said[test].startswith(PANIC)}
    for test, status in tests.items():
        name = test.partition("/")[0]
        file, message = files.get(name, ""), "" if status == "passed" else said[test]
        report.record(f"{file or folder}::{test}", file, name, status, message, assertion=name not in panicked)
    report.finished, report.no_tests = bool(ended and verdict), not tests and verdict == "PASS"
    return report


def _follow(text: str, *, marked: bool) -> tuple[dict[str, Progress], dict[str, str], str]:
    """Return each test's status, what each printed, and the package's closing PASS or FAIL."""
    tests: dict[str, Progress] = {}
    said: dict[str, str] = defaultdict(str)
    current = verdict = ""
    for line in text.replace(MARK, f"\n{MARK}").split("\n"):
        own = line.removeprefix(MARK) if line.startswith(MARK) or not marked else ""
        if event := EVENT.match(own):
            current = event[3]
            if (status := STATUSES.get(event[1] or event[2])) and tests.get(current) != "failed":
                tests[current] = status
        elif own in ("PASS", "FAIL"):
            verdict = own
        elif line:
            said[current] = _with_line(said[current], re.sub("[\x0e\x0f]", "", line.strip()))
    return tests, said, verdict


def _with_line(said: str, line: str) -> str:
    """Keep what tells why a test ended: the start of a panic, or else the last lines that it printed."""
    if said.startswith(PANIC):
        return f"{said}{line}\n"[:MESSAGE_LIMIT]
    if line.startswith(PANIC):
        return f"{line}\n"[:MESSAGE_LIMIT]
    return f"{said}{line[: MESSAGE_LIMIT - 1]}\n"[-MESSAGE_LIMIT:]


def _declared(folder: str, tree: ViewedTree) -> dict[str, str]:
    """Return the file of each test function in a package."""
    sources = tree.texts(tree.find(folder, ("*_test.go",)))
    return {name: file for file, source in sources.items() for name in _tests_in(source)}


def _tests_in(source: str) -> list[str]:
    names = (function.name for function in functions_in(source) if not function.scopes)
    return [name for name in names if name.startswith(("Test", "Fuzz", "Example"))]


def _may_skip(source: str) -> bool:
    """A TestMain that may leave before its tests run is how a whole package skips itself."""
    return bool(LEAVES.search(main_in(source)))
