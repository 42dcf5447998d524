"""Memory with no proxy: a client's hooks archive its conversation, and give the model the working memory."""

from doxa.hooks.events import ANSWERS, folder_of

__all__ = ["ANSWERS", "folder_of"]
