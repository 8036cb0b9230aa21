"""The known runners, and what can be said of a check that names one."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from borneout.acceptance.records.ledger import Check
from borneout.languages.registry import LANGUAGES
from borneout.languages.runners.flags import Flags
from borneout.languages.runners.protocol import Runner
from borneout.languages.runners.variables import neutral_variables
from borneout.shell.programs import unwrap

RUNNERS = tuple(runner for language in LANGUAGES for runner in language.runners)

LAUNCHERS = re.compile(r"(uv|poetry|pdm|pipenv|hatch|rye|pixi) run|(npm|pnpm|yarn) exec|bun x|npx|bunx|uvx|pnpm|yarn")
"""The wrappers without which the runner would not be found."""
LAUNCHER_FLAGS = Flags(
    harmless="--extra= --group= --all-extras --all-groups --all-packages --dev --package= --project= --directory= "
    r"--frozen --no-sync --no-project --offline --with=\w[\w-]*([=<>~]=?[\d.]+)? --bun"
)
PLAIN_WRAPPERS = re.compile(r"(timeout \d+[smh]? ?)?(uv run|npx( --no-install)?|pnpm( exec)?|yarn|bunx)?")


@dataclass(frozen=True)
class RunnerInvocation:
    runner: Runner
    wrappers: Sequence[str]
    start: Sequence[str]
    arguments: Sequence[str]


def runner_named(check: Check) -> str | None:
    found = _invocation(check)
    return found.runner.name if found else None


def without_selectors(check: Check) -> Check | None:
    """Return the whole suite of the runner that `check` names, with nothing left that could narrow or steer it."""
    if (found := _invocation(check)) is None:
        return None
    assigned = dict(word.split("=", 1) for word in found.wrappers if re.match(r"[A-Za-z_]\w*=", word))
    return Check(
        kind="test",
        argv=(*_launcher(found.wrappers), *found.start, *found.runner.flags.whole_suite(found.arguments)),
        cwd=check.cwd,
        env=neutral_variables(check.env | assigned),
        exported=neutral_variables(check.exported),
        unset=tuple(neutral_variables(dict.fromkeys(check.unset, ""))),
    )


def canonical(check: Check) -> Check:
    """Return a key that is equal for checks that differ only in what they print."""
    if (found := _invocation(check)) is None or check.globs:
        return check
    kept = len(check.argv) - len(found.arguments)
    if check.argv[kept:] != tuple(found.arguments):
        return check
    return check.model_copy(update={"argv": (*check.argv[:kept], *found.runner.flags.essential(found.arguments))})


def essence(check: Check) -> tuple[str, ...] | None:
    """Return the runner and the arguments that matter, where the check starts it in the project's own plain way."""
    found = _invocation(check)
    if found is None or check.globs or not PLAIN_WRAPPERS.fullmatch(" ".join(found.wrappers)):
        return None
    command = (*found.wrappers, *found.start, *found.arguments)
    if command != check.argv or not re.fullmatch(found.runner.flags.plain_start, " ".join(found.start)):
        return None
    arguments = found.runner.flags.essential(found.arguments)
    return found.runner.name, *(word for word in arguments if word not in found.runner.flags.implied)


def _invocation(check: Check) -> RunnerInvocation | None:
    argv = tuple(unwrap(check.argv))
    for runner in RUNNERS if argv else ():
        if parts := runner.split(argv):
            return RunnerInvocation(runner, check.argv[: max(len(check.argv) - len(argv), 0)], *parts)
    return None


def _launcher(wrappers: Sequence[str]) -> list[str]:
    for index, word in enumerate(wrappers):
        for end in (index + 2, index + 1):
            if LAUNCHERS.fullmatch(" ".join([os.path.basename(word), *wrappers[index + 1 : end]])):
                return [*wrappers[index:end], *LAUNCHER_FLAGS.whole_suite(wrappers[end:])]
    return []
