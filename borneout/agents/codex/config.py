"""Codex's settings. They go on the command line, which outranks any file that the agent could write."""

import json
from collections.abc import Mapping
from pathlib import Path

from borneout.agents.channel import CliFailure
from borneout.agents.fields import Json, mappings, parsed
from borneout.agents.installation import CliInstallation
from borneout.sandbox.sandbox import Bind, Sandbox

PROVIDER = "borneout"
ALWAYS: Json = {
    "model_provider": PROVIDER,
    "features.unbounded_connection_retries": False,
    "allow_login_shell": False,  # a login shell resets PATH
    "shell_environment_policy": {"inherit": "all", "ignore_default_excludes": True},  # as checks have them
    "project_doc_max_bytes": 0,  # the controller passes the repository's instructions itself
    "analytics.enabled": False,
    "feedback.enabled": False,
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "agents.enabled": False,  # a subagent's history is a file of its own, which a session would lack
    "tools.experimental_request_user_input.enabled": False,
    # Otherwise the primary turn's tool declarations become history, which the evidence turn would resend.
    "features.incremental_tools": False,
    **{f"features.{name}": False for name in ("plugins", "apps", "hooks", "goals", "image_generation")},
    **{f"features.{name}": False for name in ("shell_snapshot", "skill_mcp_dependency_install")},
    "features.api_key_model_discovery": False,
    "features.enable_request_compression": False,
}
NO_TOOLS: Json = {f"features.{name}": False for name in ("shell_tool", "view_image", "sleep_tool")}
NO_MODEL_TOOLS: Json = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "tool_mode": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}

_catalogs: dict[tuple[Bind, ...], bytes] = {}


def settings_for(root: Path, relay_url: str, *, hosts_server: bool) -> Json:
    provider = {"name": PROVIDER, "base_url": relay_url, "wire_api": "responses", "requires_openai_auth": True}
    retries = {"request_max_retries": 0, "stream_max_retries": 2}  # the relay retries a request that fails outright
    return ALWAYS | {
        f"model_providers.{PROVIDER}": provider | retries,
        # Codex would mark the repository as trusted, and then obey its .codex folder.
        "projects": {str(root): {"trust_level": "untrusted"}},
        # With a server of the host's choosing, a login's account requests go there too.
        **({"chatgpt_base_url": relay_url} if hosts_server else {}),
    }


def flags(settings: Json) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


async def catalog_without_tools(installation: CliInstallation, sandbox: Sandbox) -> bytes:
    """The model catalog grants tools that no setting withdraws."""
    if installation.mounts not in _catalogs:
        listed = await sandbox.run([str(installation.program), "debug", "models", "--bundled"], limit=60, keep=2**25)
        models = [model for line in listed.output.split("\n") for model in mappings((parsed(line) or {}).get("models"))]
        if not models:
            raise CliFailure("This Codex cannot list its models, so its tools cannot be withdrawn. Upgrade it.")
        _catalogs[installation.mounts] = json.dumps({"models": [model | NO_MODEL_TOOLS for model in models]}).encode()
    return _catalogs[installation.mounts]


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
