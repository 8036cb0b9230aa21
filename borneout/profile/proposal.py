"""All that a tree says about how it is checked: its pull-request jobs, its pre-commit hooks and its tasks."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from pathspec import GitIgnoreSpec

from borneout.acceptance.records.ledger import Check
from borneout.languages.make.ecosystem import make_blocks
from borneout.languages.projects.trees import Tree, above, join, name_of, per_tree, within
from borneout.languages.runners.variables import neutral_variables
from borneout.profile.commands import Command, as_text, commands_in
from borneout.profile.github import github_jobs
from borneout.profile.gitlab import gitlab_jobs
from borneout.profile.hooks import hook_steps
from borneout.profile.sorting import is_unknown, only_runs_linters, preparation, purposes, steps_of
from borneout.profile.steps import DEPLOYS, NEEDS_A_SECRET, UNKNOWN, CiJob, CiStep, LeftOut, Step
from borneout.profile.tasks import tasks_in
from borneout.shell.kinds import classify, task_kind
from borneout.shell.secrets import is_secret_name


@dataclass(frozen=True)
class Proposal:
    suites: tuple[Step, ...]
    verifiers: tuple[Step, ...]
    left_out: tuple[LeftOut, ...]


@per_tree
def ci_jobs(tree: Tree) -> list[CiJob]:
    return [*github_jobs(tree), *gitlab_jobs(tree)]


@per_tree
def proposal_of(tree: Tree, stated_variables: tuple[str, ...] = ()) -> Proposal:
    """Read the tree's CI and hooks. Where the policy sets a variable, CI's value for it is dropped."""
    installations = count(1)
    found = [one for job in ci_jobs(tree) for one in _of_job(tree, job, stated_variables, installations)]
    steps = each_once([*(one for one in found if isinstance(one, Step)), *hook_steps(tree)])
    suites = [step for step in steps if step.check.kind == "test"]
    verifiers = [step for step in steps if step.check.kind != "test"]
    # The copies that a matrix makes differ only in their numbers.
    left_out = {re.sub(r"\d+", "", one.what): one for one in reversed(found) if isinstance(one, LeftOut)}
    return Proposal(tuple(suites), tuple(verifiers), tuple(reversed(left_out.values())))


def lint_tasks(tree: Tree, folder: str) -> list[Step]:
    """Return a folder's tasks that lint, without those that another of them runs."""
    steps = [
        step
        for name, line, source in tasks_in(tree, folder)
        if task_kind(name) == "lint"
        for step in steps_of(tree, commands_in(line, folder), source)
        if step.check.kind == "lint"
    ]
    return each_once(steps)


def build_tasks(tree: Tree, folder: str) -> list[Check]:
    """Return a folder's `build` task, and its make targets that git ignores. Its tests may read what they make."""
    lines = [line for name, line, _ in tasks_in(tree, folder) if name == "build"][:1]
    made = (
        target for rule in make_blocks(tree, folder) if rule.recipe and rule.prerequisites for target in rule.targets
    )
    files = [target for target in made if "." in target[1:] and not re.search(r"[%$]", target)]
    if ignored := [file for file in files if _is_ignored(tree, join(folder, file))]:
        lines.append(shlex.join(["make", "--always-make", *ignored]))
    commands = [command for line in lines for command in commands_in(line, folder)]
    safe = (command for command in commands if not purposes(tree, command) & {"install", "publish"})
    return [command.check.model_copy(update={"kind": "build"}) for command in safe]


def each_once(steps: Iterable[Step]) -> list[Step]:
    """Drop a step that repeats an earlier one, or that is a part of another."""
    unique: dict[str, Step] = {}
    for step in steps:
        first = unique.setdefault(key_of(step.check), step)
        if first.paths != step.paths:
            unique[key_of(step.check)] = replace(first, paths=())
    inner = {key_of(one.check) for step in unique.values() for part in step.parts for one in part.family()}
    return [step for key, step in unique.items() if key not in inner] or list(unique.values())


def key_of(check: Check) -> str:
    return f"{check.cwd}\0{as_text(check)}"


def _of_job(tree: Tree, job: CiJob, stated: Collection[str], installations: Iterator[int]) -> Iterator[Step | LeftOut]:
    """A preparation that fails also fails the checks after it. One with no check after it is named."""
    before: list[Check] = []
    installation, has_a_check = next(installations), False
    trailing: list[LeftOut] = []
    unknown: list[LeftOut] = []
    for step, commands in _commands_of(tree, job, stated):
        command, as_typed = commands[0], as_text(commands[-1].check)
        barred = step.barred or (NEEDS_A_SECRET if _needs_a_secret(tree, command, step) else "")
        if steps := [] if barred else _respelled(tree, commands, job.source, before):
            yield from (replace(one, installation=installation, paths=job.paths) for one in steps)
            has_a_check, trailing = True, []
        elif why := _why_left_out(tree, command, barred):
            yield LeftOut(as_typed, why, job.source)
        elif not barred and is_unknown(tree, command):
            unknown.append(LeftOut(as_typed, UNKNOWN, job.source))
        if "install" in purposes(tree, command):
            installation, unknown = next(installations), unknown if has_a_check else []  # those were its set-up
        if not barred and (prepared := preparation(tree, command)):
            trailing += [] if steps else [LeftOut(as_typed, UNKNOWN, job.source)]
            before.append(prepared)
    yield from (*(trailing if has_a_check else ()), *unknown)
    if job.workflow:
        yield LeftOut(job.workflow, "it is a workflow of another repository", job.source)
    for name, _ in job.actions:
        is_a_check = (
            task_kind(name_of(name)) in ("lint", "test") or classify([name_of(name).removesuffix("-action")]).kind
        )
        if is_a_check and "setup" not in name:
            yield LeftOut(name, "it is an action, which only GitHub runs", job.source)


def _commands_of(tree: Tree, job: CiJob, stated: Collection[str]) -> Iterator[tuple[CiStep, list[Command]]]:
    """Give each command in three spellings: with its step's own variables, with all, and with none."""
    for step in job.steps:
        if step.folder in tree.folders:  # else it is another checkout, or a folder that the job makes
            given = (step.shared_variables | step.variables).items()
            every = {name: value for name, value in given if name.isidentifier() and name not in stated}
            own = neutral_variables({name: value for name, value in every.items() if name in step.variables})
            for bare in commands_in(step.run, step.folder):
                yield step, [_with_variables(bare, variables) for variables in (own, every, {})]


def _with_variables(command: Command, variables: dict[str, str]) -> Command:
    return replace(command, check=command.check.model_copy(update={"env": variables | command.check.env}))


def _respelled(tree: Tree, spellings: Sequence[Command], source: str, before: Sequence[Check]) -> list[Step]:
    """Return the steps of the first spelling of a command, each with those of the others to fall back on."""
    distinct = {key_of(command.check): command for command in spellings}.values()
    forms = zip(*(steps_of(tree, [command], source, before) for command in distinct), strict=True)
    return [_chained(steps) for steps in forms]


def _chained(steps: Sequence[Step]) -> Step:
    first, *rest = steps
    rest = [first.respelled, *rest] if first.respelled else rest
    return replace(first, respelled=_chained(rest)) if rest else first


def _needs_a_secret(tree: Tree, command: Command, step: CiStep) -> bool:
    """GitLab keeps secrets as variables that no file sets."""
    named = (
        set(re.findall(r"\$\{?(\w+)", as_text(command.check))) - step.variables.keys() - step.shared_variables.keys()
    )
    return any(map(is_secret_name, named)) or (step.inherits_a_secret and not only_runs_linters(tree, command))


def _why_left_out(tree: Tree, command: Command, barred: str) -> str:
    """Return why a command that checks something gave no step. Any other command needs no word."""
    found = purposes(tree, command)
    if not found.isdisjoint(("test", "lint")):
        return barred or (DEPLOYS if "publish" in found else "it installs as it checks, and checks have no network")
    contained = (call.argv for call in command.calls if call.argv[0] in ("docker", "docker-compose", "podman"))
    tests = any(
        classify(argv[at:]).kind in ("test", "lint") for argv in contained for at in range(2, min(len(argv), 30))
    )
    return "it runs in a container" if tests else ""


def _is_ignored(tree: Tree, path: str) -> bool:
    return not tree.has(path) and any(_ignore_rules(tree, at).match_file(within(path, at)) for at in above(path))


@per_tree
def _ignore_rules(tree: Tree, folder: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(tree.text(join(folder, ".gitignore")).splitlines())
    except ValueError:
        return GitIgnoreSpec.from_lines([])
