import json
import subprocess

import pytest

from tests.support.gate import MODELS
from tests.system.supervising.parts import program_of


class Cli:
    """An agent's own CLI as a person runs it, with fresh settings, against a scripted model."""

    def __init__(self, environ, folder):
        self.folders = {"CLAUDE_CONFIG_DIR": folder / "claude", "CODEX_HOME": folder / "codex"}
        for made in self.folders.values():
            made.mkdir()
        self.environ = environ | {name: str(path) for name, path in self.folders.items()}

    def __call__(self, agent, model, cwd, *flags):
        # The scripted model is the proxy too, and refuses every tunnel: nothing that a CLI tries leaves the machine.
        env = self.environ | model.environ | {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
        env |= {"IS_SANDBOX": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ENABLE_TOOL_SEARCH": "false"}
        own = self._claude() if agent == "claude" else self._codex(model)
        argv = [program_of(agent), *own, "--model", MODELS[agent], *flags]
        done = subprocess.run(argv, cwd=cwd, env=env, input="Do the task.", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def session_file(self, agent):
        pattern = {"claude": "projects/*/*.jsonl", "codex": "sessions/**/*.jsonl"}[agent]
        return next(self.folders["CLAUDE_CONFIG_DIR" if agent == "claude" else "CODEX_HOME"].glob(pattern))

    def _claude(self):
        return ["-p", "--permission-mode", "bypassPermissions", "--verbose", "--output-format", "stream-json"]

    def _codex(self, model):
        settings = {
            "model_provider": "scripted",
            "model_providers.scripted.name": "scripted",
            "model_providers.scripted.base_url": f"{model.url}/v1",
            "model_providers.scripted.env_key": "OPENAI_API_KEY",
            "allow_login_shell": False,
            "analytics.enabled": False,
            "features.plugins": False,
            "features.apps": False,
            "features.enable_request_compression": False,
        }
        flags = [word for key, value in settings.items() for word in ("-c", f"{key}={json.dumps(value)}")]
        return ["exec", "--sandbox", "danger-full-access", *flags]


@pytest.fixture
def cli(gate, tmp_path):
    return Cli(gate.environ, tmp_path)
