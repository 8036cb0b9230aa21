"""The cases, each filled in from its project."""

import shutil
import tomllib
from pathlib import Path

from benchmarks.cases.fixture import environment

HERE = Path(__file__).parent


def load():
    projects = {}
    for file in HERE.glob("projects*.toml"):
        projects |= tomllib.loads(file.read_text())
    cases = {}
    for file in sorted(HERE.glob("[0-9]*.toml")):
        for name, case in tomllib.loads(file.read_text()).items():
            if name in cases:
                raise ValueError(f"{file.name} repeats the case {name}")
            project = _project(projects, case.get("project", "python"))
            task = {"goal": project["goal"], "attempts": 1} | case.get("task", {})
            cases[name] = _over(project, case) | {"task": task, "group": file.stem}
    return cases


def missing_programs(case):
    path = environment()["PATH"]
    return [program for program in case.get("needs", []) if shutil.which(program, path=path) is None]


def _project(projects, name):
    project = projects[name]
    return _over(_project(projects, project["project"]), project) if "project" in project else project


def _over(below, above):
    """A file whose content is `false` is taken away."""
    files = below["files"] | above.get("files", {})
    return below | above | {"files": {path: text for path, text in files.items() if text is not False}}
