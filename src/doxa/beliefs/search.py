"""Finds claims by words: for a question, a message, the target of a revert or a near match, and in a model's reply."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from heapq import nlargest
from itertools import islice, product
from math import log

from msgspec import Struct

from doxa.beliefs.notation import ALIAS_OF, ARROW, is_alias, is_sentence, name_key, read_claims, visible
from doxa.beliefs.state import State, StoredClaim, Swap
from doxa.datalog.values import Row, Value
from doxa.errors import DoxaError
from doxa.text import clip, stem

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[0-9]+(?:\.[0-9]+)+|[^\W_{_UNSPACED}]+")
_FILLERS = frozenset(
    "a an and are as at be by can did do does for from has have how in is it its now of on or s that the this to was "  # noqa: SIM905
    "we were what when where which who whom whose why with you".split()
)

_ABOUT_UNDOING = (
    "about back before change correction earlier edit go last latest my new old one original our please previous put "
    "recent restore revert roll scrap set switch thing undo update value"
)
# Claims that score below this share of the best are about something else.
_SHARE_OF_BEST = 0.45
_INDEXED_CHARS = 2000
_LONGEST_NAME = 80
_COMPARED, _SENTENCES_COMPARED = 200, 2000
# A message is read against the slots of so many matching and recent claims, each with so many values.
_MATCHED, _RECENT, _VALUES = 40, 12, 200

_CLAUSE = re.compile(r"(?<=[.!?;。])\s+|\n|,? (?:but|so|however)\b", re.IGNORECASE)
_DISMISSAL = re.compile(
    r"\b(?:not|no|never|neither|nor|cannot|wrong(?:ly)?|false|incorrect\w*|mistake\w*|unlikely|rul(?:ed?|es|ing) "
    r"(?:\w+ ){0,4}out|refut\w+|dispro\w+|retract\w*|retired|revert\w*|supersed\w+|eliminat\w+|exclud\w+|reject\w*|"
    r"abandon\w*|discard\w*|dead end|red herring|instead of|rather than|used to|previously|formerly|earlier|"
    r"originally|old|outdated|obsolete|(?:moved|changed|switched|corrected) from|fine|innocent)\b|n['’]t\b",
    re.IGNORECASE,
)
_PROPOSAL = re.compile(
    r"\b(?:maybe|perhaps|probably|likely|suspect|think|bet|guess|might|could|must be|should|try|let me|let['’]s|"
    r"i['’]ll|culprit|caused by|because of|due to|points? to)\b",
    re.IGNORECASE,
)
_NOTS = ("n't", "n’t", "cannot", "never", "no")
_SHARE_OF_A_SENTENCE = 0.7
_READ_CHARS = 20_000


def words_of(text: str) -> frozenset[str]:
    return frozenset(stem(word) for word in split(text) if word not in _FILLERS)


def some_words_of(text: str) -> frozenset[str]:
    """Its fillers, if it has no other words."""
    return words_of(text) or frozenset(split(text))


def content_words(triple: Row) -> frozenset[str]:
    return words_of(" ".join(str(part)[:500] for part in visible(triple)))


def split(text: str) -> Iterable[str]:
    for match in _WORD.finditer(name_key(text)):
        run = match[1]
        # Scripts without spaces are matched by pairs of characters.
        yield from (run[start : start + 2] for start in range(max(1, len(run) - 1))) if run else (match[0],)


class SlotValues(Struct, frozen=True):
    """Values are oldest first. `since` is when the newest current one began, in microseconds."""

    subject: Value
    relation: Value
    current: tuple[Value, ...]
    retired: tuple[Value, ...]
    since: int
    was_retracted: bool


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

    def slots_about(self, text: str) -> list[SlotValues]:
        """The slots that match a text and the latest ones, under each alias of their subject."""
        state, scores = self._state, self._scores(text)
        matched = state.get(nlargest(_MATCHED, scores, key=lambda n: (scores[n], n)))

        def recency(entry: StoredClaim) -> tuple[int, int]:
            # A conclusion moves when its premise does, without anyone having spoken of it.
            return entry.moved if any(span.outright or not span.supports for span in entry.spans) else 0, entry.id

        latest = nlargest(_RECENT, state.entries.values(), key=recency)
        keys = dict.fromkeys(state.slot_key(entry.triple) for entry in (*latest, *matched))
        groups = [(key, state.get(state.slot_ids(key)[-_VALUES:])) for key in keys]
        found = []
        for (subject, relation), entries in sorted(groups, key=lambda group: max(map(recency, group[1])), reverse=True):
            if is_alias(relation) or is_sentence(entries[0].triple) or relation == "cardinality":
                continue
            entries.sort(key=lambda entry: (entry.moved, entry.id))
            holding = [entry for entry in entries if entry.standing == "holds"]
            last = entries[-1].latest(state.now)
            found += [
                SlotValues(
                    subject=name,
                    relation=relation,
                    current=tuple(entry.triple[2] for entry in holding),
                    retired=tuple(entry.triple[2] for entry in entries if entry.is_ruled_out),
                    since=max((entry.latest(state.now).since for entry in holding), default=0),
                    was_retracted=bool(last.supports and last.end and last.end.how == "retracted"),
                )
                for name in state.aliases.members(subject)
            ]
        return found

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
                return [self._state.slot_key(self._state.triple(stated))]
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
            for word in frozenset[str]().union(*map(self.stems, visible(entry.triple))):
                self._postings[word].append(entry.id)
        self._indexed = last

    def stems(self, name: Value) -> frozenset[str]:
        if name not in self._stems:
            self._stems[name] = some_words_of(str(name)[:_INDEXED_CHARS])
        return self._stems[name]


def near_matches(state: State, triple: Row) -> str:
    """A sentence that names the claims most like this one, or nothing."""
    found = _like_a_sentence(state, triple) if is_sentence(triple) else _like_a_triple(state, triple)
    texts = [
        clip(state.spell(e.triple), 120)
        + f" [c{e.id}]" * is_sentence(e.triple)
        + f" ({e.standing})" * (e.standing != "holds")
        for e in found[:3]
    ]
    return f" Near matches: {'; '.join(texts)}." if texts else ""


def _like_a_sentence(state: State, triple: Row) -> list[StoredClaim]:
    """The latest claims that share most of its words, or most of whose words it has."""
    wanted = content_words(triple)
    shares = {}
    for entry in islice(reversed(state.entries.values()), _SENTENCES_COMPARED):
        shared = len(wanted & (own := content_words(entry.triple)))
        if entry.triple != triple and shared >= min(2, len(wanted)) and shared > 0.6 * min(len(wanted), len(own)):
            shares[entry.id] = shared / len(wanted | own)
    return state.get(nlargest(3, shares, key=shares.__getitem__))


def _like_a_triple(state: State, triple: Row) -> list[StoredClaim]:
    def key(row: Row) -> str:
        return name_key(" ".join(str(value)[:80] for value in visible(row)))

    subject, relation, value = triple
    # Comparing texts is slow, so only the claims that share the most parts get that far.
    likely = nlargest(
        _COMPARED,
        (entry for entry in state.entries.values() if entry.triple != triple),
        key=lambda e: (2 * (e.triple[0] == subject) + (e.triple[1] == relation) + 2 * (e.triple[2] == value), e.id),
    )
    by_key = {key(entry.triple): entry for entry in likely}
    found = [by_key[text] for text in get_close_matches(key(triple), by_key, 3, 0.65)]
    return found + [entry for entry in likely[:3] if entry.triple[:2] == triple[:2] and entry not in found]


# Any theory may be put with these words, so they do not tell which one is meant.
_OF_BLAME = words_of("cause caused problem issue bug culprit reason blame fault root responsible")


class Comebacks:
    """Notices a ruled-out claim that a reply puts forward again. That only ever causes a warning."""

    def __init__(self, state: State, matcher: Matcher) -> None:
        self._state, self._matcher, self._version = state, matcher, 0
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)

    def _index(self) -> None:
        """Only the ruled-out claims are indexed, so those that hold cost a reply nothing."""
        self._version, self._by_word = self._state.version, defaultdict(list)
        ruled_out = [entry for entry in self._state.entries.values() if entry.is_ruled_out]
        needed = {entry.id: self._needed_words(entry) for entry in ruled_out}
        counts = Counter(word for words in needed.values() for word in words)
        for number, words in needed.items():
            # A clause that has most of these words has one of the three rarest.
            for word in sorted(words, key=lambda word: (counts[word], word))[:3]:
                self._by_word[word].append(number)

    def in_reply(self, reply: str) -> list[StoredClaim]:
        if self._version != self._state.version:
            self._index()
        found: dict[int, StoredClaim] = {}
        for clause in _CLAUSE.split(reply[-_READ_CHARS:]) if self._by_word else ():
            words = words_of(clause)
            numbers = {number for word in words for number in self._by_word.get(word, [])[-_COMPARED:]}
            dismissals = _dismissals(clause) if numbers else set()
            for entry in self._state.get(sorted(numbers - found.keys())):
                if is_sentence(entry.triple):
                    is_back = self._repeats(clause, words, dismissals, entry)
                else:
                    is_back = not dismissals and self._proposes(clause, words, entry)
                if is_back:
                    found[entry.id] = entry
        return list(found.values())

    def _needed_words(self, entry: StoredClaim) -> frozenset[str]:
        if is_sentence(entry.triple):
            return content_words(entry.triple) - _OF_BLAME
        return frozenset[str]().union(*map(self._matcher.stems, self._state.aliases.members(entry.triple[2])))

    def _repeats(self, clause: str, words: frozenset[str], dismissals: set[str], entry: StoredClaim) -> bool:
        """A theory may hold a "not" of its own. Any other dismisses it, and so does leaving that one out."""
        own, needed = content_words(entry.triple), self._needed_words(entry)
        if dismissals != _dismissals(str(entry.triple[0])) or len(needed & words) < _SHARE_OF_A_SENTENCE * len(needed):
            return False
        return len(needed) > 2 or own <= words or bool(words & _OF_BLAME or _PROPOSAL.search(clause))

    def _proposes(self, clause: str, words: frozenset[str], entry: StoredClaim) -> bool:
        subject, relation, value = (self._matcher.mentions(words, part) for part in entry.triple)
        if not value:
            return False
        siblings = self._state.get(self._state.slot_ids(entry.triple)[-_COMPARED:])
        holding = [other for other in siblings if other.standing == "holds"]
        if any(self._said(words, other) for other in holding):
            return False
        if subject and relation:
            return True
        # With part of the claim left unsaid, the clause may just as well be stating something that holds.
        sharing = self._state.get(self._matcher.with_rarest_word_of(entry.triple[2])[-_COMPARED:])
        if any(other.standing == "holds" and self._said(words, other) for other in sharing):
            return False
        return subject or relation or (len(str(entry.triple[2])) > 2 and bool(_PROPOSAL.search(clause)))

    def _said(self, words: frozenset[str], entry: StoredClaim) -> bool:
        subject, relation, value = (self._matcher.mentions(words, part) for part in entry.triple)
        return value and (subject or relation)


def _dismissals(text: str) -> set[str]:
    return {"not" if word in _NOTS else word for word in map(str.lower, _DISMISSAL.findall(text))}
