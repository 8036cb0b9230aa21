"""A CLI has variables of its own, and its commands must have those that checks get."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from borneout.agents.home import INSIDE, Home
from borneout.sandbox.sandbox import Sandbox

SCRIPT = "variables.sh"


@dataclass(frozen=True)
class CliVariables:
    steering: re.Pattern[str]
    """These would redirect the CLI. A project may set them for its tests, and then only its commands get them."""
    added: Collection[str]
    """The CLI gives these to its commands, and tests may act on them. Each is a name, or a prefix and `*`."""
    script_variable: str
    """This names a script that the CLI's shell reads before each command."""

    def given(self, sandbox: Sandbox, home: Home, own: Mapping[str, str]) -> Sandbox:
        """Return a sandbox in which the CLI has its `own` variables, and its commands have the sandbox's."""
        wanted = sandbox.env
        env = {name: value for name, value in wanted.items() if not self.steering.fullmatch(name)}
        env |= {**own, **_loopback_exempted(sandbox), self.script_variable: str(INSIDE / SCRIPT)}
        removed = [f'"${{!{name[:-1]}@}}"' if name.endswith("*") else name for name in self.added]
        removed += sorted(env.keys() - wanted.keys())
        changed = (name for name in wanted if env.get(name) != wanted[name] or name in self.added)
        lines = [f"unset {' '.join(removed)}", *(f"export {name}={shlex.quote(wanted[name])}" for name in changed), ""]
        home.write(SCRIPT, "\n".join(lines).encode(errors="surrogateescape"))
        return replace(sandbox, env=env)


def _loopback_exempted(sandbox: Sandbox) -> dict[str, str]:
    """The CLI must reach the relay directly. An isolated network's own proxy variables already say so."""
    env = sandbox.env
    if sandbox.network != "host" or not any(name.lower().endswith("_proxy") for name in env):
        return {}
    direct = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
    return {"NO_PROXY": direct, "no_proxy": direct}
