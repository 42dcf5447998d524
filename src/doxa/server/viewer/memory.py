"""The project's memory: what the next conversation will be told, what stands behind that, and a trial of a text."""

from msgspec import Struct, structs

from doxa.context.instructions import list_instructions, list_pins
from doxa.context.items import OccasionKind
from doxa.context.quotes import Quoter
from doxa.context.select import BUDGETS, select
from doxa.errors import DoxaError
from doxa.records import ExcerptKind
from doxa.server.viewer import beliefs
from doxa.server.viewer.cards import split, told
from doxa.server.viewer.given import Given
from doxa.store import threads, turns
from doxa.text import label
from doxa.times import iso

_LISTED, _LOOKED_AT = 12, 30
_SENTENCE_CHARS = 600


class Finding(Struct, frozen=True):
    # Its block's.
    id: str
    text: str
    at: str
    line: int


def overview(given: Given) -> object:
    space, quoter = given.space, given.quoter()
    return {
        "is_empty": not (space.read(threads.latest, 1) or quoter.beliefs_version),
        "brief": _tried(quoter, "start"),
        "pins": [structs.replace(pin, text=label(pin.text)) for pin in list_pins(space)],
        "instructions": list_instructions(space),
        "theories": findings(quoter, "refutation"),
        "causes": findings(quoter, "finding"),
        "holds": beliefs.page(space, "", "holds", 0, _LISTED),
        "out": beliefs.page(space, "", "out", 0, _LISTED),
    }


def trial(given: Given) -> object:
    """What a new conversation would be told at a prompt, or at a command's failure. Nothing is recorded."""
    if not (text := label(given.needed("text")).strip()):
        raise DoxaError("There is nothing to try. Type a prompt, or paste an error.")
    return _tried(given.quoter(), "failure" if given.text("as") == "failure" else "prompt", text)


def findings(quoter: Quoter, kind: ExcerptKind) -> list[Finding]:
    """The latest that name a theory or a cause, and that nobody has taken back."""
    standing: dict[str, Finding] = {}
    for one in quoter.space.read(turns.latest_findings, kind, _LOOKED_AT):
        block, text = quoter.block(one.seq), quoter.clean(quoter.span(one), _SENTENCE_CHARS)
        if quoter.marked(text) == text and not quoter.correction_of(block, text):
            standing.setdefault(text, Finding(block.id, text, iso(block.at), len(split(block.text[: one.start + 1]))))
    return list(standing.values())[:_LISTED]


def _tried(quoter: Quoter, kind: OccasionKind, text: str = "") -> object:
    occasion = structs.replace(quoter.occasion, kind=kind, text=text)
    return quoter.space.read(told, kind, select(quoter.space, occasion, BUDGETS[kind]))
