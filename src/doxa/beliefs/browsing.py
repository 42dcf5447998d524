"""Lists claims, facts and rules a page at a time. Only the claims on the page are worked out in full."""

from collections.abc import Collection

from msgspec import Struct

from doxa.beliefs import questions
from doxa.beliefs.inference import Inference
from doxa.beliefs.notation import read_claims
from doxa.beliefs.references import resolve
from doxa.beliefs.results import Rules
from doxa.beliefs.state import State
from doxa.beliefs.stored import StoredClaim
from doxa.datalog.syntax import spell_facts
from doxa.errors import DoxaError
from doxa.records import Belief
from doxa.text import fold

GROUPS = ("recheck", "holds", "pending", "out", "facts", "rules")


class Page(Struct, frozen=True):
    # How many each group has, on all pages.
    counts: dict[str, int]
    # Each with its group. A fact is its text.
    items: list[tuple[str, Belief | str | Rules]]


def page(inference: Inference, recheck: Collection[int], words: str, group: str, stretch: slice) -> Page:
    """The newest claims come first. A claim's words include the reason for which it was retired."""
    state, wanted = inference.state, fold(words).split()

    def has_words(text: str) -> bool:
        folded = fold(text)
        return all(word in folded for word in wanted)

    groups: dict[str, list[StoredClaim | str | Rules]] = {name: [] for name in GROUPS}
    for entry in reversed(state.entries.values()):
        if not wanted or has_words(_searched_text(state, entry)):
            groups[_group_of(entry, recheck)].append(entry)
    groups["facts"] += (fact for fact in facts(inference) if has_words(fact))
    groups["rules"] += (Rules(some.id, some.text) for some in state.live_rules() if has_words(some.text))

    listed = [(name, item) for name in GROUPS if group in ("", name) for item in groups[name]][stretch]
    spans = [(item, item.latest(state.now)) for _, item in listed if isinstance(item, StoredClaim)]
    beliefs = iter(questions.beliefs_of(inference, spans, recheck))
    return Page(
        counts={name: len(items) for name, items in groups.items()},
        items=[(name, next(beliefs) if isinstance(item, StoredClaim) else item) for name, item in listed],
    )


def facts(inference: Inference) -> list[str]:
    predicates = {name for rules in inference.state.live_rules() for name in rules.defines}
    if predicates:
        inference.sync()
    return spell_facts({name: inference.engine.relations[name].ranks for name in predicates})


def named(state: State, name: str) -> StoredClaim | None:
    """The claim with this id or text."""
    try:
        return state.find(state.names.resolve(*resolve(state, read_claims(name, str)[0]).parts))
    except DoxaError:
        return None


def _group_of(entry: StoredClaim, recheck: Collection[int]) -> str:
    if entry.is_ruled_out:
        return "out"
    return "recheck" if entry.id in recheck else entry.standing


def _searched_text(state: State, entry: StoredClaim) -> str:
    reasons = (span.end.reason for span in entry.spans if span.end)
    return " ".join([state.spell(entry.triple), *map(str, entry.triple), *reasons])
