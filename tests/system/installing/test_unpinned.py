"""What a Python project's install gives where nothing pins a version. These tests ask the package index."""

import os
import shutil
import subprocess
import sys

import pytest

from borneout.installs.dependencies import projects_of
from borneout.languages.projects.trees import Tree
from borneout.languages.python.installs import with_cis_tools
from tests.unit.projects.memory import Memory

DAY = "2025-06-01"


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH.")
@pytest.mark.parametrize(("requirement", "version"), [("iniconfig", "2.1.0"), ("iniconfig>2.1,<2.3.1", "2.3.0")])
def test_packages_are_those_of_the_bases_day_unless_it_had_none_that_fits(requirement, version, tmp_path):
    if sys.version_info >= (3, 14):
        pytest.skip(f"This Python is younger than {DAY}.")
    files = Memory({"requirements.txt": requirement})
    files.write(tmp_path)
    [project] = projects_of(Tree(files))
    fetching = ["pip", "install", "iniconfig==1.0", "six==0.0.0", "mccabe"]
    script = with_cis_tools(project.install.script, [fetching], {"iniconfig", "six", "mccabe"})
    environ = os.environ | {"BASE_DATE": DAY, "declares_its_runner": "yes"}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environ, check=True)
    installed = {path.stem for path in tmp_path.glob(".venv/lib/*/site-packages/*.dist-info")}
    assert installed == {f"iniconfig-{version}", "mccabe-0.7.0"}
