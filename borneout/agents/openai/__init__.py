"""The built-in agent, for any server that speaks one of OpenAI's APIs."""

from borneout.agents.declaration import AgentDeclaration

OPENAI = AgentDeclaration(
    agent="borneout.agents.openai.agent:ShellAgent",
    key_variables=("OPENAI_API_KEY",),
    message_reader="borneout.agents.openai.conversation:messages_in",
)
