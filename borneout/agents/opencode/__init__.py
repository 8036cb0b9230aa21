"""OpenCode."""

from borneout.agents.declaration import AgentDeclaration

OPENCODE = AgentDeclaration(
    agent="borneout.agents.opencode.agent:OpenCode",
    key_variables=("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"),
    credential_paths=(".local/share/opencode", ".config/opencode"),
    credential_path_variables=("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"),
    message_reader="borneout.agents.acp.session:messages_in",
    may_be_default=False,
)
