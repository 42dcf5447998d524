"""Puts doxa's hooks, MCP server and skill into a client's own files, and takes them out again."""

from doxa.clients.installing.changes import FileChange, apply, plan
from doxa.clients.installing.layouts import LAYOUTS, Scope, has_project_hooks

__all__ = ["LAYOUTS", "FileChange", "Scope", "apply", "has_project_hooks", "plan"]
