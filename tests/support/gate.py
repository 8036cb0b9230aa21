"""The product as its users run it: the command line in a process of its own, or the Python API in this one."""

import base64
import json
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from borneout.agents.scripted.server import scripted_model
from borneout.worker.local import open_borneout
from tests.support.shop import GOAL

COMMAND = str(Path(sys.executable).with_name("borneout"))
MODELS = {
    "openai": "mock",
    "claude": "claude-sonnet-4-6",
    "codex": "gpt-5.5",
    "opencode": "mock",
    "gemini": "gemini-2.5-flash",
}


def task_for(repo, agent="openai", **keys):
    return {"goal": GOAL, "repository": str(repo), "agent": agent, "model": MODELS[agent], "attempts": 1, **keys}


def decoded(history):
    """A history's JSON, with its payloads as text."""
    payloads = re.findall(r'"data":\s*"([A-Za-z0-9+/=]+)"', history)
    return history + "".join(base64.b64decode(data).decode(errors="replace") for data in payloads)


@dataclass(frozen=True)
class Gate:
    environ: dict
    """With BORNEOUT_HOME, fresh folders for the agents' CLIs, and no key."""

    def __call__(self, *args, cwd=None, env=None, stdin=""):
        env = self.environ | (env or {})
        return subprocess.run([COMMAND, *map(str, args)], cwd=cwd, env=env, input=stdin, capture_output=True, text=True)

    def json(self, *args, **options):
        done = self(*args, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def start(self, *args, cwd=None, env=None):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([COMMAND, *map(str, args)], cwd=cwd, env=self.environ | (env or {}), text=True, **pipes)

    @asynccontextmanager
    async def api(self, script, env=None):
        """The Python API on the local server, and the scripted model that its agents talk to."""
        with scripted_model(script) as model:
            environ = self.environ | model.environ | (env or {})
            with mock.patch.dict("os.environ", environ, clear=True):
                async with open_borneout() as borneout:
                    yield borneout, model

    async def judge(self, repo, script, policy=None, **task):
        """One run's report. It is much quicker than the command line, which imports everything anew."""
        async with self.api(script) as (borneout, _):
            return await (await borneout.submit(task_for(repo, **task), policy=policy))
