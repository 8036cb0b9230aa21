"""Folders, processes and threads on the worker's own machine."""
