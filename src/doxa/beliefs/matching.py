"""Finds claims by words: for a question, for the target of a revert, and in a model's reply."""

from collections import Counter, defaultdict
from contextlib import suppress
from heapq import nlargest
from itertools import product
from math import log

from doxa.beliefs.names import ALIAS_OF, name_key
from doxa.beliefs.notation import ARROW, read_claims
from doxa.beliefs.sentences import is_sentence
from doxa.beliefs.state import State
from doxa.beliefs.stored import StoredClaim, Swap
from doxa.beliefs.words import split, words_of
from doxa.datalog.values import Row, Value
from doxa.errors import DoxaError
from doxa.text import clip

_ABOUT_UNDOING = (
    "about back before change correction earlier edit go last latest my new old one original our please previous put "
    "recent restore revert roll scrap set switch thing undo update value"
)
# Claims that score below this share of the best are about something else.
_SHARE_OF_BEST = 0.45
_INDEXED_CHARS = 2000
_LONGEST_NAME = 80


class Matcher:
    """An index from stems to claims. Claims never change their words, so it only ever grows."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._stems: dict[Value, frozenset[str]] = {}
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._indexed = 0

    def matching(self, question: str, limit: int) -> list[StoredClaim]:
        """The best claims with the rest of their slots: all that hold, best first, and then those that do not."""
        state, scores = self._state, self._scores(question)
        floor = _SHARE_OF_BEST * max(scores.values(), default=0)
        best = state.get(n for n in nlargest(limit, scores, key=lambda n: (scores[n], n)) if scores[n] >= floor)
        slots: dict[Row, float] = {}
        for entry in best:
            slots.setdefault(state.slot_key(entry.triple), scores[entry.id])
        found = {entry.id: entry for entry in best}
        found |= {entry.id: entry for slot in slots for entry in state.get(state.slot_ids(slot)[-limit:])}

        def rank(entry: StoredClaim) -> tuple[bool, float, float, int, int]:
            since = entry.latest(state.now).since
            own = scores.get(entry.id, 0) if entry.standing == "holds" else 0
            return entry.standing == "holds", slots[state.slot_key(entry.triple)], own, since, entry.id

        return nlargest(limit, found.values(), key=rank)

    def best(self, text: str, limit: int) -> list[StoredClaim]:
        scores = self._scores(text)
        return self._state.get(nlargest(limit, scores, key=lambda n: (scores[n], n)))

    def retired_in(self, text: str) -> list[StoredClaim]:
        self._catch_up()
        words = words_of(text) | frozenset(split(text))
        sharing = self._state.get(sorted({n for word in words for n in self._postings.get(word, ())}))
        ruled_out = (entry for entry in sharing if entry.is_ruled_out)
        return [e for e in ruled_out if self.stems(e.triple[0 if is_sentence(e.triple) else 2]) <= words]

    def with_rarest_word_of(self, name: Value) -> list[int]:
        """A list of claims that has all those which mention a name."""
        self._catch_up()
        return min((self._postings.get(word, []) for word in self.stems(name)), key=len, default=[])

    def swap_for(self, target: str | None, *, only_corrections: bool = True) -> Swap:
        """The latest swap of the slot that `target` names, or the latest of all."""
        state = self._state
        latest: dict[Row, Swap] = {}
        for swap in reversed(state.swaps.values()):
            is_wanted = swap.is_correction or (not only_corrections and self._still_stands(swap))
            if is_wanted and not swap.reverted and (entries := state.entries_of(swap)):
                if not target:
                    return swap
                latest.setdefault(state.slot_key(entries[0].triple), swap)
        if not latest or not target:
            raise DoxaError(
                "there is nothing to revert: no correction or supersession is left. Use retract or correct."
            )
        named = self._named_slots(target)
        # A slot that is named in full but has no swap must not lead to a slot that merely shares a word with it.
        best = [slot for slot in named if slot in latest] if named else self._closest(target, latest)
        best = [slot for slot in best if latest[slot].is_correction] or best
        if len(best) == 1:
            return latest[best[0]]
        names = "; ".join(clip(self._name_of(slot), 80) for slot in (best or list(latest))[:10])
        problem = "could mean several changes" if best else "matches no change that can be reverted"
        raise DoxaError(f"{clip(target, 80)!r} {problem}, so nothing was changed. Name one of: {names}")

    def likely_aliases(self, limit: int) -> list[tuple[Value, Value]]:
        """Names that differ only in punctuation, inflection, word order or a last word, the longer one first."""
        state, canonical = self._state, self._state.aliases.canonical
        triples = (entry.triple for entry in state.entries.values() if entry.standing == "holds")
        names = dict.fromkeys(name for subject, _, value in triples for name in (subject, value))
        words = {name: list(split(name)) for name in names if isinstance(name, str) and len(name) <= _LONGEST_NAME}
        seen: dict[object, str] = {}
        pairs: dict[tuple[Value, Value], None] = {}
        for name in sorted(words, key=len):
            keys = ("".join(words[name]), self.stems(name))
            # A last word with digits tells things apart, as in `server 1`.
            shortened = ["".join(words[name][:-1])] if len(words[name]) > 1 and words[name][-1].isalpha() else []
            for other in (seen[key] for key in (*keys, *shortened) if key and key in seen):
                if canonical.get(name, name) != canonical.get(other, other) and not state.find((name, ALIAS_OF, other)):
                    pairs[name, other] = None
            seen |= {key: name for key in keys if key not in seen}
        return list(pairs)[:limit]

    def _scores(self, question: str) -> dict[int, float]:
        self._catch_up()
        state, scores = self._state, defaultdict[int, float](float)
        asked = words_of(question)
        for name in {*state.aliases.canonical, *state.aliases.canonical.values()}:
            if self.mentions(asked, name):
                asked = asked.union(*map(self.stems, state.aliases.members(name)))
        for word in sorted(asked & self._postings.keys()):
            weight = log(1 + len(state.entries) / len(self._postings[word]))
            for number in self._postings[word]:
                scores[number] += weight
        return scores

    def _named_slots(self, target: str) -> list[Row]:
        """The slots that `target` spells out: a subject, then a relation. They need not have a value.

        Words may be cut in several ways, as `api server port` can. An arrow leaves one: `api --server port-->`.
        """
        if ARROW in target:
            with suppress(DoxaError):
                (stated,) = read_claims(f"{target} _" if target.endswith(ARROW) else target, str)
                return [self._state.slot_key(self._state.names.resolve(*stated.parts))]
        wanted, slots = name_key(target.partition(ARROW)[0].replace("--", " ")), self._state.catalog.slots
        subjects = [name for name in dict.fromkeys(slot[0] for slot in slots) if wanted.startswith(name_key(str(name)))]
        named = product(subjects, dict.fromkeys(slot[1] for slot in slots))
        return list(dict.fromkeys(self._state.slot_key(s) for s in named if name_key(f"{s[0]} {s[1]}") == wanted))

    def _name_of(self, slot: Row) -> str:
        """A target that means this slot alone."""
        words = f"{slot[0]} {slot[1]}"
        return words if self._named_slots(words) == [slot] else self._state.spell((*slot, "_")).removesuffix(" _")

    def _closest(self, target: str, latest: dict[Row, Swap]) -> list[Row]:
        first, *rest = target.split()
        # In `a calls`, the first word is a subject, though it looks like a filler.
        words = (words_of(target) | (self.stems(first) if len(rest) == 1 else frozenset())) - self.stems(_ABOUT_UNDOING)
        words -= {"the", "that", "this"}
        scores: Counter[Row] = Counter()
        for slot, swap in latest.items():
            names = [
                *map(self._state.aliases.members, slot),
                [entry.triple[2] for entry in self._state.entries_of(swap)],
            ]
            subject, relation, values = (words & frozenset[str]().union(*map(self.stems, part)) for part in names)
            matched = subject | relation | values
            # `queue host` is not about `db host`: with words left over, half a slot is too little.
            if matched and (matched == words or (subject and relation) or values - subject - relation):
                scores[slot] = len(matched)
        return [slot for slot, score in scores.items() if score == max(scores.values())]

    def _still_stands(self, swap: Swap) -> bool:
        """Whether a statement has not been retracted since, or a retraction lifted, by other means than an undo."""
        state = self._state
        ends = (entry.latest(state.now).end for entry in state.get(swap.installed))
        retracted = state.get(number for number, _ in swap.displaced)
        is_stated = any(end is None or end.how == "superseded" for end in ends)
        return is_stated or any(entry.standing == "retired" for entry in retracted)

    def mentions(self, words: frozenset[str], name: Value) -> bool:
        return any(frozenset() < self.stems(member) <= words for member in self._state.aliases.members(name))

    def _catch_up(self) -> None:
        last = next(reversed(self._state.entries), 0)
        for entry in self._state.get(range(self._indexed + 1, last + 1)):
            parts = entry.triple[:1] if is_sentence(entry.triple) else entry.triple
            for word in frozenset[str]().union(*map(self.stems, parts)):
                self._postings[word].append(entry.id)
        self._indexed = last

    def stems(self, name: Value) -> frozenset[str]:
        if name not in self._stems:
            text = str(name)[:_INDEXED_CHARS]
            self._stems[name] = words_of(text) or frozenset(split(text))
        return self._stems[name]
