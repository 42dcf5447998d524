"""Plans and writes a prompt that fits the window. No I/O: it takes a path and a view, and gives a view or a prompt."""

from doxa.proxy.window.render import render
from doxa.proxy.window.step import Context, Step, ledger, needs_step
from doxa.proxy.window.view import Budget, Layout, View

__all__ = ["Budget", "Context", "Layout", "Step", "View", "ledger", "needs_step", "render"]
