"""What every agent is told besides the controller's prompt."""

import os
from dataclasses import replace

from borneout.agents.protocol import Prompting
from borneout.sandbox.sandbox import Bind, Sandbox

CARRY_ON = (
    "You were interrupted, and your last command may not have finished. "
    "Look at the state of the repository, then carry on with the task."
)
FILE_LIMIT = 48 * 1024
# A link or a copy of the first file is left out.
_READ = f"""
for name; do
    [ -f "$name" ] && ! {{ [ "$name" != "$1" ] && cmp -s "$name" "$1"; }} || continue
    printf 'Instructions from the repository, in %s:\\n\\n' "$name"; head -c {FILE_LIMIT} "$name"; echo
done 2>/dev/null
"""


def prompt_of(turn: Prompting) -> str:
    return turn.prompt or CARRY_ON


async def repository_instructions(sandbox: Sandbox) -> str:
    """AGENTS.md and CLAUDE.md, read inside the sandbox so that a link leads nowhere that the agent could not go."""
    names = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
    folders = [mount.source for mount in sandbox.mounts if isinstance(mount, Bind) and mount.target == sandbox.root]
    if folders and not any(os.path.lexists(folders[-1] / name) for name in names):
        return ""
    return (await replace(sandbox, network="none").run(["/bin/sh", "-c", _READ, "sh", *names], limit=30)).output.strip()
