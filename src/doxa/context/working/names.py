"""The identifiers and paths that the work has lately been about."""

import re
from dataclasses import dataclass, field
from itertools import islice

from doxa.clients import outputs
from doxa.clients.actions import Call
from doxa.context.working.records import Outcome, Quote, Source

_WORD = re.compile(r"[A-Za-z_]\w{5,59}", re.ASCII)
_IS_NAME = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z]")
_READ_CHARS = 4000
_MOST_NAMES = 200
_MOST_SPOTS = 40


@dataclass
class Names:
    # Each name with the turn in which it last came up, the newest last.
    named: dict[str, int] = field(default_factory=dict)
    # The same for the files and lines that errors and searches have pointed to.
    spots: dict[tuple[str, int], int] = field(default_factory=dict)

    def note_prose(self, quote: Quote) -> None:
        self._note(quote.text, quote.source)
        self._note_spots(quote.text, quote.source)

    def note_call(self, call: Call, source: Source) -> None:
        if call.purpose == "run" and not call.changes:
            self._note(call.subject, source)
        elif call.purpose not in ("read", "write", "edit"):
            self._note(" ".join(map(str, call.arguments.values())), source)

    def note_output(self, outcome: Outcome) -> None:
        if outcome.call.purpose in ("run", "poll", "") and not outcome.call.reads:
            self._note_spots(outputs.body(outcome.output), outcome.answered)

    def _note(self, text: str, source: Source) -> None:
        for name in names_in(text):
            self.named.pop(name, None)
            self.named[name] = source.turn
        for name in list(islice(self.named, max(len(self.named) - _MOST_NAMES, 0))):
            del self.named[name]

    def _note_spots(self, text: str, source: Source) -> None:
        for spot in outputs.locations(text[:_READ_CHARS])[: _MOST_SPOTS // 2]:
            self.spots.pop(spot, None)
            self.spots[spot] = source.turn
        for spot in list(islice(self.spots, max(len(self.spots) - _MOST_SPOTS, 0))):
            del self.spots[spot]


def names_in(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text[:_READ_CHARS])) if _IS_NAME.search(word)]
