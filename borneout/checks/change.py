"""A result beside its base, and the trees that are made of the two."""

import shlex
from functools import cached_property

from borneout.acceptance.records.ledger import Check
from borneout.acceptance.rules.chores import ChangedFile, reaches_a_suite
from borneout.context.run import RunContext
from borneout.installs.dependencies import changed_dependencies
from borneout.languages.projects import trees
from borneout.languages.projects.conventions import is_documentation
from borneout.languages.projects.scripts import is_under_test, run_by
from borneout.languages.projects.sides import Edits, split
from borneout.languages.registry import installer_of, language_of
from borneout.profile.chores import changed_files
from borneout.profile.judges import judge_files, tasks
from borneout.repository.repository import Entry, TreeFiles
from borneout.shell.programs import asserts
from borneout.shell.reader import named_scripts


class Change:
    """The difference between a base and a result, as sandboxes see both. Making one blocks on git."""

    def __init__(self, context: RunContext, result: str) -> None:
        self._context = context
        self._repository = context.repository
        self.base = context.views.base_tree
        self.result = result
        self.base_files = self._repository.files(self.base)
        self.result_files = self._repository.files(result)
        self.base_index = trees.Tree(self.base_files)
        self._result_index = trees.Tree(self.result_files)
        self.paths = self.result_files.differing_from(self.base_files)
        for files in (self.base_files, self.result_files):
            files.preload(path for path in self.paths if language_of(path) or installer_of(path))
        stated = "\n".join(f"(cd {shlex.quote(one.folder)}\n{one.run}\n)" for one in context.policy.stated_suites)
        self.split = split(self.base_files, self.result_files, self.paths, self._scripts_of(stated))
        self.dependencies = changed_dependencies(self.base_files, self.result_files, self.paths)
        self.with_base_tests = self._edited(result, self.split.base_tests, self.base_files)
        """The result's code with the base's test side."""
        self.without_change = self._edited(self.base, self.split.result_tests, self.result_files)
        """The base's code with the result's test side."""

    @cached_property
    def renamed(self) -> dict[str, str]:
        return self._repository.renames(self.base, self.result)

    @cached_property
    def files(self) -> list[ChangedFile]:
        return changed_files(self.base_files, self.result_files, self.paths)

    @cached_property
    def reaching(self) -> list[str]:
        """The changed paths that can bear on a test."""
        if not reaches_a_suite(self.files):
            return []
        return [path for path in self.paths if not is_documentation(path)] or list(self.paths)

    def gains_a_test(self, path: str) -> bool:
        """Say whether a file of tests has a new one. Where its tests cannot be listed, only a new file counts."""
        now, before = self.result_files.read(path), self.base_files.read(self.renamed.get(path, path))
        language = language_of(path)
        if not (language and now and (listed := list(language.definitions(now)))):
            return now is not None and before is None
        known = {(one.scopes, one.name) for one in language.definitions(before or b"")}
        return any((one.scopes, one.name) not in known for one in filter(language.is_run_by_the_suite, listed))

    def before(self, check: Check) -> str:
        """Return the tree on which a check must fail. A program that it runs is its test, whatever that is called."""
        lines, programs = self.new_task(check)
        programs = [] if any(map(asserts, lines)) else programs  # then the lines are the test, and these its subject
        own = [path for path in (check.script, *programs, *self._new_subjects(check)) if path and path in self.paths]
        entries = {path: self.result_files.entries.get(path) for path in own}
        return self._repository.edited(self.without_change, entries) if entries else self.without_change

    def _new_subjects(self, check: Check) -> list[str]:
        """Return the new files outside the product that the shell tests. One that only prints "ok" is no proof."""
        names = set(map(trees.name_of, check.subjects))
        new = (path for path in self.paths if trees.name_of(path) in names and path not in self.base_files.paths)
        return [path for path in new if not is_under_test(self._result_index, path)]

    def new_task(self, check: Check) -> tuple[list[str], list[str]]:
        """Return the lines that the agent wrote into a task that the check names, and the new programs they run."""
        if not self.split.support:
            return [], []
        command, result = " ".join(check.argv), self._result_index
        known = tasks(self.base_index, check.cwd, command)
        lines = [line for line in tasks(result, check.cwd, command) if line not in known]
        added = (path for path in run_by(result, check.cwd, lines) if path not in self.base_files.paths)
        return lines, sorted(path for path in added if not is_under_test(result, path))

    def for_verifier(self, command: str) -> tuple[str, list[str]]:
        """Return the result with the base's harness, and the changed scripts that are part of the verifier."""
        indexed = trees.TreeDiff(self.base_index, self._result_index, frozenset(self.paths))
        scripts = judge_files(indexed, command, self._scripts_of(command))
        tree = self._edited(self.result, self.split.base_harness, self.base_files)
        return self._repository.edited(tree, {path: self.base_files.entries.get(path) for path in scripts}), scripts

    def _scripts_of(self, command: str | None) -> tuple[str, ...]:
        return named_scripts(command, root=str(self._context.root)) if command else ()

    def _edited(self, tree: str, edits: Edits, modes: TreeFiles) -> str:
        entries: dict[str, Entry | None] = {}
        modes.preload(edits)
        for path, content in edits.items():
            entry = modes.entries.get(path)
            if content is not None and content != modes.read(path):
                entry = Entry(entry.mode if entry else "100644", self._repository.blob(content))
            entries[path] = None if content is None else entry
        return self._repository.edited(tree, entries)
