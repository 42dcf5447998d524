"""Errors that a user can cause. Each message names the cause and the cure, on one line."""


class DoxaError(Exception):
    """The base of every error that a user can cause."""


class StoreError(DoxaError):
    """The store cannot be read or written just now. Nothing of the failed operation was kept."""


class WindowError(DoxaError):
    """What must stay in the prompt is larger than the window."""
