"""Agents that speak the Agent Client Protocol. OpenCode and Gemini CLI build on this folder."""
