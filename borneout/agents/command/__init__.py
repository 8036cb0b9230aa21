"""Any shell command as the agent."""

from borneout.agents.declaration import AgentDeclaration

COMMAND = AgentDeclaration(agent="borneout.agents.command.agent:CommandAgent", may_be_default=False, is_opaque=True)
