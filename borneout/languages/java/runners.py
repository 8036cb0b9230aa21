"""Maven and Gradle. `hooks/build_tools.sh` reports a command's output and the JUnit files that it wrote."""

import os
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from borneout.acceptance.records.runs import Selection
from borneout.languages.projects.trees import above
from borneout.languages.runners import junit
from borneout.languages.runners.flags import Flags
from borneout.languages.runners.report import COLOUR, RunnerReport, ViewedTree

BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts")
SOURCES = (".java", ".kt", ".groovy", ".scala")
UNCOMPILED = re.compile(r"^(?:\[ERROR\] |e: (?:file://)?)?(/\S+?\.(?:java|kt)):(?:\[| \(|\d+: error|\d+:\d).*", re.M)
FAILURE = re.compile(r"^(?:\[ERROR\] |\* What went wrong:\n)(.{1,500})", re.MULTILINE | re.DOTALL)
UNCAUGHT = re.compile(r'Exception in thread "[^"\n]{0,200}" (.*)')
DIED = re.compile(r"The forked VM terminated|Process 'Gradle Test Executor \d+' finished")


class BuildTool:
    """The part that Maven and Gradle share."""

    programs: tuple[str, ...]
    goals = frozenset({"test", "verify", "check"})

    def split(self, argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]] | None:
        named = os.path.basename(argv[0]) in self.programs and not self.goals.isdisjoint(argv)
        return (argv[:1], argv[1:]) if named else None

    def read(self, text: str, tree: ViewedTree) -> RunnerReport:
        report = RunnerReport()
        if not text.endswith("\0end") or text.count("\0") < 3:
            return report
        folder, status, output, *files, _ = text.split("\0")
        output = COLOUR.sub("", output)
        roots = {path: junit.parse(xml) for path, xml in zip(files[::2], files[1::2], strict=False)}
        sources = _sources_by_class(tree)
        for path, root in roots.items():
            if root is not None:
                _record(report, root, sources, _module(tree.relative(path), tree))
        for error in UNCOMPILED.finditer(output):
            said = output[error.start() : error.end() + 300]
            report.load_error(_module(tree.relative(error[1]), tree), said, whole_package=True)
        if status != "0" and not report.cases and not report.load_errors:
            failure = FAILURE.search(output)
            report.load_error(tree.relative(folder), failure[1] if failure else output[-500:], whole_package=True)
        for message in UNCAUGHT.findall(output):
            report.unhandled_error(message)
        report.finished = None not in roots.values() and not DIED.search(output)
        report.no_tests = not report.cases
        return report


class Maven(BuildTool):
    name = "maven"
    programs = ("mvn", "mvnw")
    flags = Flags(
        cosmetic="-[qBeV] --quiet --batch-mode --errors -ntp --no-transfer-progress -fae --fail-at-end",
        harmless="-o --offline -T= --threads=",
        everything=("test",),
    )

    def narrowing(self, only: Selection, tree: ViewedTree) -> list[str]:
        """Return the classes of the wanted files, with their nested classes, as the value of `-Dtest`."""
        files = {*only.files, *(case.file for case in only.cases)}
        if not all(file.endswith(".java") for file in files):
            return []
        names = sorted(os.path.basename(file).removesuffix(".java") for file in files)
        return [",".join(f"{name},{name}$*" for name in names)] if names else []


class Gradle(BuildTool):
    name = "gradle"
    programs = ("gradle", "gradlew")
    goals = frozenset({"test", "check"})
    flags = Flags(
        cosmetic="-[qis] --quiet --info --stacktrace --console= --continue --no-daemon --rerun-tasks",
        harmless="--offline --parallel",
        everything=("test",),
    )

    def narrowing(self, only: Selection, tree: ViewedTree) -> list[str]:
        return []


def _record(report: RunnerReport, root: Element, sources: dict[str, list[str]], module: str) -> None:
    for _, case in junit.cases(root):
        owner, title = case.get("classname", ""), case.get("name", "")
        file = _file_of(owner, sources, module)
        key = f"{file}::{owner.rpartition('.')[2]}::{title}" if file else f"{module}::{owner}::{title}"
        name = "" if title == owner else re.split(r"[(\[{]", title)[0] or title
        report.record(report.numbered(key), file, name, *junit.outcome(case), assertion=junit.is_assertion(case))
    for stream in root.iter("system-err"):
        for message in UNCAUGHT.findall(stream.text or ""):
            report.unhandled_error(message)


def _sources_by_class(tree: ViewedTree) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for path in tree.named(tuple(f"*{ending}" for ending in SOURCES)):
        sources.setdefault(os.path.basename(path).partition(".")[0], []).append(path)
    return sources


def _file_of(owner: str, sources: dict[str, list[str]], module: str) -> str:
    """Return the file that is named for a class: by preference in its module, and then in its package's folder."""
    stem = owner.partition("$")[0].replace(".", "/")
    named = sources.get(os.path.basename(stem), [])
    return max(named, key=lambda path: (path.startswith(f"{module}/"), f"/{stem}." in path), default="")


def _module(path: str, tree: ViewedTree) -> str:
    """Return the nearest folder above `path` that has a build file."""
    return next((folder for folder in above(path) if tree.find(folder, BUILD_FILES)), ".")
