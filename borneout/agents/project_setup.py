"""Which of a project's settings, hooks and MCP servers an agent gets, and a note on the rest."""

import json
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field

from borneout.acceptance.records.agent_policy import ProjectSetup
from borneout.agents.base_files import BaseFiles
from borneout.agents.fields import Json, mapping, picked
from borneout.agents.instructions import Instructions, instructions_in
from borneout.agents.protocol import Prompting

NAMED_IN_A_NOTE = 20


@dataclass
class SetupFilter:
    base: BaseFiles
    allowed: ProjectSetup
    left_out: list[str] = field(default_factory=list)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.left_out:
            return ()
        named = [part[:200] for part in dict.fromkeys(self.left_out)]
        more = f"; and {len(named) - NAMED_IN_A_NOTE} more" if len(named) > NAMED_IN_A_NOTE else ""
        return (f"Left out of the project's agent set-up: {'; '.join(named[:NAMED_IN_A_NOTE])}{more}.",)

    def read(self, path: str) -> Json:
        """Return a JSON or TOML file of the base, or nothing if it is absent or damaged."""
        text = self.base.text(path)
        try:
            return mapping((tomllib.loads if path.endswith(".toml") else json.loads)(text)) if text else {}
        except (ValueError, RecursionError):
            self.left_out.append(f"{path}, which cannot be parsed")
            return {}

    def settings(self, found: Json, harmless: Collection[str], path: str) -> Json:
        """Return the harmless settings. Any other might run a program, change a variable or move the model's server."""
        if others := sorted(found.keys() - {*harmless, "$schema"}):
            self.left_out.append(f"the settings {', '.join(others)} in {path}")
        return picked(found, harmless)

    def hooks(self, found: object, path: str) -> Json:
        if found and not self.allowed.hooks:
            self.left_out.append(f"the hooks in {path} (the host's `project_setup.hooks` allows them)")
        return mapping(found) if self.allowed.hooks else {}

    def mcp_servers(self, found: object, path: str) -> Json:
        servers = mapping(found)
        if others := sorted(servers.keys() - self.allowed.mcp_servers):
            names = ", ".join(others)
            self.left_out.append(f"the MCP servers {names} in {path} (`project_setup.mcp_servers` allows them)")
        return picked(servers, self.allowed.mcp_servers)


def project_setup(turn: Prompting, *ignored: str) -> tuple[Instructions, SetupFilter]:
    """Return the project's instructions, and a filter for the rest. It notes the `ignored` paths that the base has."""
    instructions = instructions_in(turn.base)
    present = [path for path in ignored if path in turn.base.paths or turn.base.under(path)]
    return instructions, SetupFilter(turn.base, turn.policy.project_setup, [*instructions.left_out, *present])
