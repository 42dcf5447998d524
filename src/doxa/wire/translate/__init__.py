"""Messages and Responses as Chat Completions: a request on its way in, and its reply or error on the way out."""

from doxa.wire.translate.chat import Translation, chat_headers
from doxa.wire.translate.messages import MessagesTranslation
from doxa.wire.translate.responses import ResponsesTranslation

# A protocol's name -> what translates one of its requests.
TRANSLATIONS: dict[str, type[Translation]] = {"messages": MessagesTranslation, "responses": ResponsesTranslation}

__all__ = ["TRANSLATIONS", "Translation", "chat_headers"]
