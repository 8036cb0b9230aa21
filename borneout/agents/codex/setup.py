"""What Codex gets of the user's and the project's set-up.

Codex never loads the repository's own `.codex`, whose settings could run programs or send the key elsewhere. What is
safe in it is read from the base, and given to Codex as settings of ours.
"""

import json
from dataclasses import dataclass, field

from borneout.agents.fields import Json, mappings, picked, string
from borneout.agents.home import Home
from borneout.agents.project_setup import SetupFilter, project_setup
from borneout.agents.protocol import Prompting
from borneout.sandbox.sandbox import Bind

CONFIG_FILE = ".codex/config.toml"
HOOKS_FILE = ".codex/hooks.json"
MODEL_SETTINGS = ("model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity", "personality")
HARMLESS = (
    *MODEL_SETTINGS,
    *("model_context_window", "model_auto_compact_token_limit", "compact_prompt", "tool_output_token_limit"),
    "developer_instructions",
)


@dataclass(frozen=True)
class CodexSetup:
    settings: Json
    thread_options: Json = field(default_factory=dict)
    mounts: tuple[Bind, ...] = ()
    notes: tuple[str, ...] = ()


def setup_for_answer(turn: Prompting, users: Json) -> CodexSetup:
    project = SetupFilter(turn.base, turn.policy.project_setup).read(CONFIG_FILE)
    return CodexSetup(picked(users | project, MODEL_SETTINGS) | _effort(turn))


def setup_for_work(home: Home, turn: Prompting, users: Json) -> CodexSetup:
    instructions, chosen = project_setup(turn, ".codex/agents", ".codex/rules")
    found = chosen.read(CONFIG_FILE)
    servers = chosen.mcp_servers(found.pop("mcp_servers", None), CONFIG_FILE)
    hook_tables = [
        chosen.hooks(found.pop("hooks", None), CONFIG_FILE),
        chosen.hooks(chosen.read(HOOKS_FILE).get("hooks"), HOOKS_FILE),
    ]
    settings = picked(users, MODEL_SETTINGS) | chosen.settings(found, HARMLESS, CONFIG_FILE) | _effort(turn)

    unseen_skills = tuple(skill for skill in instructions.skills if skill.folder.startswith(".claude/"))
    text = f"{instructions.with_index(unseen_skills)}\n\n{string(settings.pop('developer_instructions', ''))}".strip()
    options: Json = {"developerInstructions": text or None}
    settings["mcp_servers"] = servers
    if not any(hook_tables):
        return CodexSetup(settings, options, notes=chosen.notes)
    events = {event for table in hook_tables for event in table}
    hooks = {event: [group for table in hook_tables for group in mappings(table.get(event))] for event in events}
    mount = home.fixed("hooks.json", json.dumps({"hooks": hooks}, default=str).encode())
    # Codex skips a hook that no person has approved in its own interface. Here the host's policy has approved them.
    options["config"] = {"bypass_hook_trust": True}
    return CodexSetup(settings | {"features.hooks": True}, options, (mount,), chosen.notes)


def _effort(turn: Prompting) -> Json:
    return {"model_reasoning_effort": turn.effort} if turn.effort else {}
