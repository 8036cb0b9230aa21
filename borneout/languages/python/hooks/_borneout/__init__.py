"""Imported as `_borneout` by the project's Python, 3.8 or later.

These modules import only what the interpreter or the runner has already loaded, so that a project's module with a
standard library's name is neither hidden nor imported early.
"""
