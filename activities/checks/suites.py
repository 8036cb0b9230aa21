"""Which commands make up the base's suite. Nothing that the agent typed or wrote can narrow them."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from borneout.acceptance.ledger import Check
from borneout.activities.checks.bench import Bench
from borneout.activities.checks.site import Site
from borneout.activities.projects.suites import usual_suites
from borneout.activities.runners.registry import neutral_variables, without_selectors
from borneout.activities.workspace.extras import Extras
from borneout.activities.workspace.files import Files

SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Suite:
    check: Check
    builds: Sequence[Check] = ()
    guards_only: bool = False
    """It runs beside the same command with the agent's variables, and holds only the tests that passed on the base."""


def defined_suites(
    site: Site, extras: Extras, changed: Sequence[str] | None, result: Files | None = None
) -> list[Check]:
    """The policy's suite, else the usual one of each project that `changed` touches, or of the root project.

    With `result`, a project whose first tests come with the change has a suite too.
    """
    if site.policy.suite:
        return [host_command(site, extras, site.policy.suite)]
    usual = usual_suites(site.repository.files(site.views.base_tree), changed)
    usual = usual or (usual_suites(result, changed) if result else [])
    return [_with_interpreter(site, extras, check) for check in usual]


def host_command(site: Site, extras: Extras, command: str) -> Check:
    """As the host's own shell would run it, and with the project's tools where PATH has none of that name."""
    folders = [
        path / (".bin" if path.name == "node_modules" else "bin") for path in extras.dependency_folders(site.root)
    ]
    tools = [str(folder) for folder in folders if folder.parents[1] == site.root]
    script = f'PATH="$PATH:$0"\n{command}' if tools else command
    return Check(kind="test", argv=("bash", "-c", script, *([os.pathsep.join(tools)] if tools else [])))


def suites_for(bench: Bench, cited: Sequence[int]) -> list[Suite]:
    """Each defined suite, with the variables and builds of the first cited check in its project."""
    jobs = [job for number in cited for job in bench.jobs(number) if job.check.verifies]
    suites = []
    for check in defined_suites(bench.site, bench.base_extras, bench.change.paths):
        near = [job for job in jobs if job.check.cwd == check.cwd] or jobs
        variables = _vetted(bench, _variables(near[0].check), near[0].check.cwd) if near else {}
        variables = {name: value for name, value in variables.items() if name not in check.variables}
        plain = Suite(check, [build for build in near[0].builds if _in_base(bench, build.cwd)] if near else ())
        if variables:
            suites.append(replace(plain, check=check.model_copy(update={"exported": variables | check.exported})))
        suites.append(replace(plain, guards_only=bool(variables)))
    return suites


def cited_suites(bench: Bench, cited: Sequence[int]) -> list[Suite]:
    """For a project that defines none that runs: each cited runner without its selectors."""
    suites = {}
    for job in (job for number in cited for job in bench.jobs(number) if job.check.kind == "test"):
        if (check := without_selectors(job.check)) and _in_base(bench, check.cwd):
            check = check.model_copy(update={"env": {}, "exported": _vetted(bench, check.variables, check.cwd)})
            suites[check.model_dump_json()] = Suite(check, job.builds)
    return list(suites.values())


def _variables(check: Check) -> dict[str, str]:
    whole = without_selectors(check)  # it also finds those behind `env`
    return whole.variables if whole else neutral_variables(check.variables)


def _vetted(bench: Bench, variables: dict[str, str], cwd: str) -> dict[str, str]:
    """A search path keeps only folders that the base or its environment has, and names them from the root."""
    root, vetted = bench.site.root, dict(variables)
    for name in (name for name in SEARCH_PATHS if name in variables):
        folders = [Path(os.path.normpath(root / cwd / entry)) for entry in variables[name].split(os.pathsep) if entry]
        kept = [
            str(folder)
            for folder in folders
            if not folder.is_relative_to(root)
            or _in_base(bench, str(folder.relative_to(root)))
            or any(folder.is_relative_to(known) for known in bench.extras.folders if known.is_relative_to(root))
        ]
        vetted[name] = os.pathsep.join(kept)
    return {name: value for name, value in vetted.items() if value or name not in SEARCH_PATHS}


def _in_base(bench: Bench, folder: str) -> bool:
    return folder == "." or any(path.startswith(f"{folder}/") for path in bench.change.base_files.paths)


def _with_interpreter(site: Site, extras: Extras, check: Check) -> Check:
    if check.argv[0] != "python":
        return check
    folder = site.root / check.cwd
    venvs = (parent / name for parent in (folder, *folder.parents) for name in (".venv", "venv"))
    if venv := next((venv for venv in venvs if venv in extras.folders), None):
        python = os.path.relpath(venv / "bin" / "python", folder)
    else:
        python = "python" if shutil.which("python", path=site.views.machine.env["PATH"]) else "python3"
    return check.model_copy(update={"argv": (python, *check.argv[1:])})
