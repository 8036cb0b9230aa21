"""One command under its many spellings: through a launcher, through a task, or by its path in an environment."""

import os
import shutil
from dataclasses import replace
from typing import TYPE_CHECKING

from borneout.acceptance.records.ledger import Check
from borneout.context.run import RunContext
from borneout.languages.projects.trees import Tree, above, join
from borneout.languages.registry import program_on
from borneout.languages.runners.registry import LAUNCHERS, essence
from borneout.profile.commands import Call, commands_in
from borneout.profile.tasks import PACKAGE_MANAGERS, script_of
from borneout.sandbox.extras import Extras
from borneout.shell.reader import runs_elsewhere
from borneout.shell.wrappers import layers

if TYPE_CHECKING:
    from borneout.checks.result_under_test import ResultUnderTest


def without_launcher(check: Check) -> Check:
    """Drop what only finds the program among the project's dependencies, as `uv run` and `npx` do."""
    launcher = next(iter(layers(check.argv)[0]), ())
    is_a_launcher = any(LAUNCHERS.fullmatch(" ".join(launcher[:words])) for words in (1, 2))
    if not is_a_launcher or runs_elsewhere(launcher) or (launcher[0] in PACKAGE_MANAGERS and launcher[2:]):
        return check
    globs = {at - len(launcher): pattern for at, pattern in check.globs.items() if at >= len(launcher)}
    return check.model_copy(update={"argv": check.argv[len(launcher) :], "globs": globs})


def in_environment(context: RunContext, extras: Extras, check: Check) -> Check:
    """Name a check's program by its path in the nearest environment that has it. It then needs no launcher."""
    bare = without_launcher(check)
    if folder := _installed_in(context, extras, bare):
        program = os.path.relpath(f"{folder}/{bare.argv[0]}", context.root / check.cwd)
        return bare.model_copy(update={"argv": (program, *bare.argv[1:])})
    program = program_on(context.views.machine.env["PATH"], check.argv[0])
    return check.model_copy(update={"argv": (program, *check.argv[1:])})


def spelt_alike(tree: Tree, one: Check, other: Check) -> bool:
    """Say whether two checks come to the same command, but for what it prints and how its program is found."""
    is_alike = one.cwd == other.cwd and one.variables == other.variables
    return is_alike and _words(_followed(tree, one)) == _words(_followed(tree, other))


def same_run(tested: "ResultUnderTest", check: Check, suite: Check) -> bool:
    """Say whether a cited check only spells a suite another way, so that one run can stand for both."""
    if check == suite:
        return True
    if check.kind != "test" or check.cwd != suite.cwd or check.unset or check.stdin or check.helpers:
        return False
    if _own_variables(tested, check.variables, suite) != suite.variables:
        return False
    base, is_redefined = tested.change.base_index, _tasks_changed(tested, suite)
    cited, own = _followed(base, check), _followed(base, suite)
    if is_redefined and (cited is check) != (own is suite):
        return False
    if essence(cited) is None:
        names_its_script = (script := _script(base, check)) is not None and script == _script(base, suite)
        return (cited.argv, cited.globs) == (own.argv, own.globs) or names_its_script
    return essence(cited) == essence(own) and _home_of(tested, cited) == _home_of(tested, own)


def _words(check: Check) -> tuple[str, ...]:
    bare = without_launcher(check)
    return essence(bare) or bare.argv


def _script(tree: Tree, check: Check) -> str | None:
    """Return the package script that a check names. Other tasks may set more than their text shows."""
    return script_of(tree, Call(check.argv, check.cwd)) if check.argv[0] in PACKAGE_MANAGERS else None


def _followed(tree: Tree, check: Check) -> Check:
    """Return the one plain command that a package script comes to, or else the check itself."""
    script = (_script(tree, check) or "").strip()
    commands = [] if set(script) & set("\n;&|") else commands_in(script, check.cwd)
    is_plain = len(commands) == 1 and commands[0].is_plain and not commands[0].check.variables
    return commands[0].check if is_plain else check


def _tasks_changed(tested: "ResultUnderTest", suite: Check) -> bool:
    return any(os.path.dirname(path) == os.path.dirname(join(suite.cwd, "_")) for path in tested.change.split.support)


def _own_variables(tested: "ResultUnderTest", variables: dict[str, str], suite: Check) -> dict[str, str]:
    """Return the variables without those that only activate the environment in which the suite runs anyway."""
    context, programs = tested.context, _home_of(tested, suite)
    paths = {
        context.activated(context.views.machine, extras).env["PATH"] for extras in (context.views.extras, tested.extras)
    }
    activation = {("VIRTUAL_ENV", os.path.dirname(programs)), *(("PATH", f"{programs}:{path}") for path in paths)}
    return {name: value for name, value in variables.items() if (name, value) not in activation}


def _home_of(tested: "ResultUnderTest", check: Check) -> str:
    """Return the folder in which a check finds its program."""
    context = tested.context
    argv = layers(check.argv)[1]
    if "/" in argv[0]:
        return os.path.dirname(os.path.normpath(context.root / check.cwd / argv[0]))
    if "VIRTUAL_ENV" in check.variables:
        return f"{check.variables['VIRTUAL_ENV']}/bin"
    installed = _installed_in(context, tested.extras, check.model_copy(update={"argv": argv}))
    return installed or os.path.dirname(shutil.which(argv[0], path=context.views.machine.env["PATH"]) or "")


def _installed_in(context: RunContext, extras: Extras, check: Check) -> str | None:
    program = check.argv[0]
    for project in above(join(check.cwd, "_")) if "/" not in program and not check.outside else ():
        root = context.root / project
        # A link that stands for an environment is known only at the root.
        for folder in (extras if project == "." else replace(extras, files={})).program_folders(root):
            stack = extras.folders.get(folder.parent, (folder.parent,))
            if any(os.path.lexists(layer / folder.name / program) for layer in stack):
                return str(folder)
    return None
