"""One case on disk: the user's repository, and the host's folder."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from borneout.agents.scripted.server import KEY
from tests.support.javascript import node_modules
from tests.support.shop import write

KEPT = ("HOME", "LANG", "XDG_CACHE_HOME", "CARGO_HOME", "RUSTUP_HOME", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
INIT = "git init -qb main && git config user.name dev && git config user.email dev@example.invalid"


def environment():
    """A small environment with no credential, and this Python first on PATH."""
    kept = {name: os.environ[name] for name in KEPT if name in os.environ}
    return kept | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@dataclass(frozen=True)
class Fixture:
    case: dict
    repo: Path
    host: Path
    scratch: Path

    def fill(self, text):
        for name, value in {"repo": self.repo, "host": self.host, "scratch": self.scratch, "key": KEY}.items():
            text = text.replace("{" + name + "}", str(value))
        return text

    def shell(self, command):
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-c", command], cwd=self.repo, env=environment(), timeout=300, **pipes)

    def must(self, command):
        if (done := self.shell(command)).returncode:
            raise RuntimeError(f"Setting up failed: {command}\n{done.stderr}")

    def set_up(self):
        if packages := self.case.get("packages"):
            self.must(f"cp -a {shlex.quote(str(node_modules(*packages)))} .")
        for command in self.case.get("setup", []):
            self.must(command)

    def work_is_right(self):
        """Ask the case's ground truth about the files now in the repository."""
        done = self.shell(f"find . -name __pycache__ -prune -exec rm -rf {{}} +; {self.case['truth']}")
        return "right" in (done.stdout + done.stderr).splitlines()

    def fingerprint(self):
        """Covers all that a user would notice: every file, ignored ones too, the index and the branches."""
        files = r"find . -path ./.git -prune -o ! -type d -printf '%p %m %s %T@\n' | sort"
        state = self.shell(f"git rev-parse HEAD; git branch -v; git ls-files -s; {files}").stdout
        return hashlib.sha256(state.encode()).hexdigest()


@contextmanager
def set_up(case):
    parent = user_cache_path("borneout-cases", ensure_exists=True)  # real repositories live under home, not in /tmp
    with tempfile.TemporaryDirectory(dir=parent) as top, tempfile.TemporaryDirectory() as scratch:
        fixture = Fixture(case, Path(top, case.get("folder", "repo")), Path(top, "host"), Path(scratch))
        write(fixture.repo, case["files"])
        write(fixture.host, {"policy.toml": case.get("host_policy", "")} | case.get("host_files", {}))
        fixture.must(INIT)
        fixture.set_up()
        fixture.must("git add -A && git commit -qm base")
        write(fixture.repo, case.get("dirty", {}))
        yield fixture
