"""Between steps, parts of files are paged in at the prompt's end, where the newest messages name them."""

import re
from collections.abc import Callable

from doxa.clients import habits
from doxa.context.working import files_in_use
from doxa.context.working.memory import Reader, WorkingMemory
from doxa.context.working.records import Frame
from doxa.proxy.window.budget import Budget
from doxa.proxy.window.layout import Layout

_SHARE, _MOST_TOKENS = 0.12, 4000
_LEAST_TOKENS = 150
_LINE_NUMBER = re.compile(f"^{habits.LINE_NUMBER}", re.MULTILINE)


def page_in(layout: Layout, budget: Budget, memory: WorkingMemory, read: Reader, redact: Callable[[str], str]) -> str:
    """Only into room that is free: it is never worth a step."""
    free = (budget.room - layout.weighted_size(budget.fresh_weight)) / budget.fresh_weight
    size = int(min(budget.room * _SHARE, _MOST_TOKENS, free - _LEAST_TOKENS))
    if size < _LEAST_TOKENS:
        return ""
    frame = Frame(start=layout.start, masked=layout.view.masks, recall="", redact=redact)
    wanted = files_in_use.wanted_now(memory)
    return files_in_use.paged_in(wanted, frame, _shown_lines(layout, read), size) if wanted else ""


def _shown_lines(layout: Layout, read: Reader) -> set[str]:
    """What the prompt shows beside its whole messages: the handoff, the notes, and what is left of cuts."""
    view = layout.view
    texts = list(view.notes.values())
    for place in range(layout.start, len(layout.nodes)):
        for number, piece in enumerate(layout.nodes[place].pieces):
            if (mask := view.masks.get(piece.block)) and mask.head:
                texts.append(_LINE_NUMBER.sub("", mask.apply(read(place)[number])))
    return set("\n".join(texts).split("\n")).union(*(section.lines for section in view.handoff))
