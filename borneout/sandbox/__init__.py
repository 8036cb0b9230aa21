"""A view of a tree, in which a command can run.

`views.Views.disposable` shows a tree to a check, and `agent_workspace.agent_workspace` gives the agent a folder.
Each hands out a `sandbox.Sandbox`, whose `run` takes a command. The other modules stand behind those three.
"""
