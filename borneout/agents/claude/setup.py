"""Claude Code's configuration folder for a turn.

Claude Code never loads the repository's own `.claude`, whose settings could run programs or send the key elsewhere.
What is safe in it is copied from the base to the configuration folder, where Claude Code takes it for the user's.
"""

import json
import re
from dataclasses import dataclass

from borneout.agents.claude.control import SERVER
from borneout.agents.claude.settings import ClaudeSettings
from borneout.agents.fields import Json, mapping, picked
from borneout.agents.home import Home
from borneout.agents.project_setup import SetupFilter, project_setup
from borneout.agents.protocol import Prompting
from borneout.sandbox.sandbox import Bind

TOOLS = "Bash,Read,Edit,Write"
SETTINGS_FILE = ".claude/settings.json"
IGNORED = (".claude/agents", ".claude/commands", ".claude/output-styles", ".claude/settings.local.json")
MODEL_SETTINGS = ("model", "effortLevel", "alwaysThinkingEnabled")
USERS_SETTINGS = (*MODEL_SETTINGS, "modelOverrides")
"""`modelOverrides` names a cloud account's own models, so a project cannot set it."""
HARMLESS = (
    *MODEL_SETTINGS,
    *("permissions", "language", "attribution", "includeCoAuthoredBy", "includeGitInstructions", "respectGitignore"),
)


@dataclass(frozen=True)
class ClaudeSetup:
    flags: tuple[str, ...]
    mounts: tuple[Bind, ...]
    notes: tuple[str, ...] = ()


def setup_for_answer(home: Home, turn: Prompting, own: ClaudeSettings) -> ClaudeSetup:
    project = SetupFilter(turn.base, turn.policy.project_setup).read(SETTINGS_FILE)
    settings = picked(own.users, USERS_SETTINGS) | picked(project, MODEL_SETTINGS)
    flags = ("--tools", "", "--max-turns", "1", "--disable-slash-commands")
    return ClaudeSetup(flags, (home.fixed("settings.json", json.dumps(settings).encode()),))


def setup_for_work(home: Home, turn: Prompting, own: ClaudeSettings, *, with_tool: bool) -> ClaudeSetup:
    instructions, chosen = project_setup(turn, *IGNORED)
    settings = picked(own.users, USERS_SETTINGS) | _project_settings(chosen)
    servers = chosen.mcp_servers(chosen.read(".mcp.json").get("mcpServers"), ".mcp.json")
    if with_tool:
        servers[SERVER] = {"type": "sdk", "name": SERVER}

    flags = ["--permission-mode", "bypassPermissions", "--tools"]
    flags += [f"{TOOLS},Skill"] if instructions.skills else [TOOLS, "--disable-slash-commands"]
    if instructions.text:
        flags += ["--append-system-prompt-file", str(home.write("instructions.md", instructions.text.encode()))]
    if servers:
        flags += ["--mcp-config", json.dumps({"mcpServers": servers})]
    for number, rule in enumerate(instructions.scoped):
        home.write(f"rules/{number}.md", f"---\n{rule.header}\n---\n{rule.text}\n".encode(errors="replace"))
    (home.path / "skills").mkdir()
    for skill in instructions.skills:
        (home.path / "skills" / skill.name).symlink_to(turn.sandbox.root / skill.folder)
    return ClaudeSetup(tuple(flags), (home.fixed("settings.json", json.dumps(settings).encode()),), chosen.notes)


def _project_settings(chosen: SetupFilter) -> Json:
    found = chosen.read(SETTINGS_FILE)
    hooks = chosen.hooks(found.pop("hooks", None), SETTINGS_FILE)
    settings = chosen.settings(found, HARMLESS, SETTINGS_FILE)
    permissions = mapping(settings.get("permissions"))
    if permissions.get("ask"):
        chosen.left_out.append(f"`permissions.ask` in {SETTINGS_FILE}, since nobody is there to be asked")
    denied = permissions.get("deny")
    denied = denied if isinstance(denied, list) else []
    # A rule's leading slash stands for the folder of its settings file, which is now another.
    rules = [re.sub(r"^(Read|Edit|Write)\(/(?!/)", r"\1(./", str(rule)) for rule in denied]
    own = {"permissions": {"deny": rules}, "disableBundledSkills": True}
    return settings | own | {"hooks": hooks, "disableAllHooks": not chosen.allowed.hooks}
