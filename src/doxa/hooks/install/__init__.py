"""Puts doxa's hooks, MCP server and skill into a client's own files, and takes them out again."""

from doxa.hooks.install.changes import FileChange, apply, plan
from doxa.hooks.install.layouts import LAYOUTS, Scope, has_project_hooks

__all__ = ["LAYOUTS", "FileChange", "Scope", "apply", "has_project_hooks", "plan"]
