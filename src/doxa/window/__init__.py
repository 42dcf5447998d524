"""Plans and writes a prompt that fits the window. No I/O: it takes a path and a view, and gives a view or a prompt."""

from doxa.window.budget import Budget
from doxa.window.layout import Layout
from doxa.window.render import render
from doxa.window.step import Context, needs_step, step
from doxa.window.view import Mask, Section, View
from doxa.window.working import WorkingMemory

__all__ = [
    "Budget",
    "Context",
    "Layout",
    "Mask",
    "Section",
    "View",
    "WorkingMemory",
    "needs_step",
    "render",
    "step",
]
