"""Plans and writes a prompt that fits the window. No I/O: it takes a path and a view, and gives a view or a prompt."""

from doxa.proxy.window.layout import Budget, Layout
from doxa.proxy.window.render import render
from doxa.proxy.window.step import Context, needs_step, step
from doxa.proxy.window.view import View

__all__ = ["Budget", "Context", "Layout", "View", "needs_step", "render", "step"]
