"""Notices a ruled-out claim that a reply puts forward again. That only ever causes a warning."""

import re
from collections import Counter, defaultdict

from doxa.beliefs.matching import Matcher
from doxa.beliefs.sentences import is_sentence
from doxa.beliefs.state import State
from doxa.beliefs.stored import StoredClaim
from doxa.beliefs.words import content_words, words_of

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
# Any theory may be put with these words, so they do not tell which one is meant.
_OF_BLAME = words_of("cause caused problem issue bug culprit reason blame fault root responsible")
_NOTS = ("n't", "n’t", "cannot", "never", "no")
_SHARE_OF_A_SENTENCE = 0.7
_READ_CHARS = 20_000
_MOST_COMPARED = 200


class Comebacks:
    """For one version of a state. Only the ruled-out claims are indexed, so those that hold cost a reply nothing."""

    def __init__(self, state: State, matcher: Matcher) -> None:
        self.version, self._state, self._matcher = state.version, state, matcher
        ruled_out = [entry for entry in state.entries.values() if entry.is_ruled_out]
        needed = {entry.id: self._needed_words(entry) for entry in ruled_out}
        counts = Counter(word for words in needed.values() for word in words)
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        for number, words in needed.items():
            # A clause that has most of these words has one of the three rarest.
            for word in sorted(words, key=lambda word: (counts[word], word))[:3]:
                self._by_word[word].append(number)

    def in_reply(self, reply: str) -> list[StoredClaim]:
        found: dict[int, StoredClaim] = {}
        for clause in _CLAUSE.split(reply[-_READ_CHARS:]) if self._by_word else ():
            words = words_of(clause)
            numbers = {number for word in words for number in self._by_word.get(word, [])[-_MOST_COMPARED:]}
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
        siblings = self._state.get(self._state.slot_ids(entry.triple)[-_MOST_COMPARED:])
        holding = [other for other in siblings if other.standing == "holds"]
        if any(self._said(words, other) for other in holding):
            return False
        if subject and relation:
            return True
        # With part of the claim left unsaid, the clause may just as well be stating something that holds.
        sharing = self._state.get(self._matcher.with_rarest_word_of(entry.triple[2])[-_MOST_COMPARED:])
        if any(other.standing == "holds" and self._said(words, other) for other in sharing):
            return False
        return subject or relation or (len(str(entry.triple[2])) > 2 and bool(_PROPOSAL.search(clause)))

    def _said(self, words: frozenset[str], entry: StoredClaim) -> bool:
        subject, relation, value = (self._matcher.mentions(words, part) for part in entry.triple)
        return value and (subject or relation)


def _dismissals(text: str) -> set[str]:
    return {"not" if word in _NOTS else word for word in map(str.lower, _DISMISSAL.findall(text))}
