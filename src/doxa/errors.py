"""Errors that a user can cause. Each message names the cause and the cure, on one line."""


class DoxaError(Exception):
    """The base of every error that a user can cause."""


class StoreError(DoxaError):
    """The store cannot be read or written just now. Nothing of the failed operation was kept."""


class WindowError(DoxaError):
    """What must stay in the prompt is larger than the window."""


class UpstreamError(DoxaError):
    """The upstream is down, silent, or not speaking its protocol. `status` is the HTTP status that says so."""

    def __init__(self, message: str, status: int = 502) -> None:
        super().__init__(message)
        self.status = status
