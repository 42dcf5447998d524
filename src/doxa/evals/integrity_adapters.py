"""The systems that the integrity eval knows. Each is one function."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from doxa.errors import DoxaError
from doxa.evals.integrity import Adapter
from doxa.evals.integrity_cases import Message
from doxa.memory import Memory
from doxa.settings import Settings
from doxa.space import opened


def doxa(messages: Sequence[Message], question: str, embeddings: str = "off") -> str:
    """Through `tell` and `context` alone, with no language model."""
    with opened(Settings(data=":memory:", embeddings=embeddings)) as space:
        memory = Memory._of(space)
        for message in messages:
            # A refusal changes nothing, and the judge sees that.
            with suppress(DoxaError):
                memory.tell(message.text)
        return memory.context(question)


def inspeximus(messages: Sequence[Message], question: str, keyed: bool = False) -> str:
    """From text alone with its own extractor, or else `keyed`: given each fact's key, value and premise."""
    import inspeximus as peer

    store, ids = peer.Inspeximus(None), list[str]()
    store.extractor = peer.regex_extractor
    for message in messages:
        given = {"key": message.key, "object": message.value} if keyed and message.value else {}
        # Its recall goes by words, so a correction that names only the value needs its key in the text.
        text = f"{message.key}: {message.text}" if given else message.text
        if keyed and message.rests_on is not None:
            ids.append(store.remember(text, derived_from=[ids[message.rests_on]], **given))
        else:
            ids.append(store.route(text, **given).get("id"))
    return "\n".join(hit["text"] for hit in store.recall(question))


def load(name: str, settings: Settings) -> Adapter:
    if name == "doxa":
        return partial(doxa, embeddings=settings.embeddings)
    if name in ("inspeximus", "inspeximus-keyed"):
        if not find_spec("inspeximus"):
            raise DoxaError("inspeximus is not installed. Install it with: pip install inspeximus")
        return partial(inspeximus, keyed=name.endswith("keyed"))
    module, _, function = name.partition(":")
    # As `python -m` does, so that an adapter can lie in the current folder.
    sys.path.append("")
    try:
        adapter: Adapter = getattr(import_module(module), function) if module and function else None  # type: ignore[assignment]
    except (ImportError, AttributeError, TypeError) as error:
        raise DoxaError(f"Cannot load {name}: {error}. Name an adapter as MODULE:FUNCTION.") from None
    if not callable(adapter):
        raise DoxaError(f"{name!r} is no system. Name doxa, inspeximus, inspeximus-keyed or MODULE:FUNCTION.")
    return adapter
