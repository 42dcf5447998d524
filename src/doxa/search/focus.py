"""Where a question's answer is likely to be: in whose words, and in how many conversations.

This is a guess from the question's wording. It only shifts which quotations get the room.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from doxa.search.scores import Match, day_of

_OF_THE_USER = re.compile(
    r"\b(?:I|me|my|mine|myself|we|our|the user)\b|\b(?:recommend|suggest|advi[cs]e|tips|ideas)", re.IGNORECASE
)
_OF_THE_ASSISTANT = re.compile(
    r"\b(?:you|the assistant)(?:['’](?:ve|d)| have| had)? (?:\w+ly |also |once )?"
    r"(?:\w+[^e\W]ed|said|told|gave|wrote|made|found|came|sent|showed|were|thought|chose|ran|built)\b"
    r"|\b(?:did|were) (?:you|the assistant)\b|\byour (?:\w+ )?(?:answer|reply|suggest|recommend|advice|list|plan)"
    r"|\b(?:our|previous|earlier|last) (?:\w+ )?(?:conversation|chat|discussion)|\bwe (?:discussed|talked|decided)"
    r"|\bdid we (?:discuss|talk|decide)",
    re.IGNORECASE,
)
_COUNTS_OR_COMPARES = re.compile(
    r"\bhow (?:many|much|often|long)\b|\b(?:total|altogether|combined|both|all|each|every|average|differen\w+|compared?"
    r"|than|between|order|first|earlier|later|before|after|most|least|since)\b",
    re.IGNORECASE,
)
# Where a question is on the user, the assistant's replies keep this share of their scores. The guess may be wrong, so
# the best replies are spared.
_OF_A_REPLY, _SPARED_REPLIES = 0.3, 2
# Where a question spans conversations, one conversation's messages past its best few are worth less and less.
_UNDIMINISHED, _REPEAT = 6, 0.95


def refocus(question: str, matches: list[Match]) -> list[Match]:
    """Takes and gives matches best first."""
    if _OF_THE_USER.search(question) and not _OF_THE_ASSISTANT.search(question):
        matches = _best_first(_with_replies_lowered(matches))
    return _best_first(_spread(matches)) if _COUNTS_OR_COMPARES.search(question) else matches


def _with_replies_lowered(matches: list[Match]) -> Iterator[Match]:
    replies = 0
    for match in matches:
        is_reply = (match.place.speaker, match.place.kind) == ("assistant", "text")
        replies += is_reply
        yield replace(match, score=match.score * _OF_A_REPLY) if is_reply and replies > _SPARED_REPLIES else match


def _spread(matches: list[Match]) -> Iterator[Match]:
    taken = Counter[tuple[str, int]]()
    for match in matches:
        taken[day_of(match.place)] += 1
        yield replace(match, score=match.score * _REPEAT ** max(taken[day_of(match.place)] - _UNDIMINISHED, 0))


def _best_first(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (match.score, match.place.seq), reverse=True)
