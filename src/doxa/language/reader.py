"""The built-in reader. It goes through a message clause by clause, and keeps in mind what was last spoken of."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date

from doxa.language import deciding, leftovers, values, wishes
from doxa.language.acts import Act, Revert, Slot
from doxa.language.clauses import Clause, Message, Sentence, Tone, clause_of, is_quotation
from doxa.language.grammar import ATTRIBUTE, Said, readings
from doxa.language.naming import Scope, find, is_pronoun, is_same
from doxa.language.plausibility import Lead, is_likely, without_label
from doxa.language.wishes import Wish
from doxa.language.words import pattern, stems

# A longer text is a document, not something told.
MAX_CHARS = 4000
_LONGEST_WISH = 120

_UNSURE = pattern(
    r"\b(?:if|unless|whether|maybe|perhaps|might|possibly|someday|not sure|hope|or)\b(?! rather| i "
    r"(?:recall|remember)| you (?:need|want|are|were|could|would|can))"
)
_ADMITS_A_CHANGE = pattern(
    r"\b(?:wrong|confusion|mistake|mistaken|typo|mistyped|misspoke|misread|misremembered|mixed|messed|screwed|goofed"
    r"|incorrect"
    r"|correction|correcting"
    r"|corrected|changed?|changes|update|updated|moved|switched|reverted|reverting|rolled|undid|swapped|migrated"
    r"|migration|fix|outdated|stale"
    r"|autocorrect|delayed|postponed|rescheduled|(?:have|has|got) a new"
    r"|amendment|revised|slip|brain fart|fat.finger\w*|not (?:right|correct|quite|it)|out of date"
    r"|(?:went|gone|going|are|is|it) back(?! (?:through|over|in|at|on))"
    r"|^(?:the )?new|correct (?:that|this|it|myself)|undone|restored)\b"
)
_DENIES_A_CHANGE = pattern(
    r"\b(?:no|nothing|not|never|before|until|prior to)\b(?! (?:right|correct|quite|it\b))"
    r"|\b(?:status|old|last|previous)\b"
    r"|^(?:from|per|in|copied|quoting|reading) "
)
_REPEATS = pattern(
    r"\b(?:to (?:repeat|reiterate|recap)|repeating|reminder|(?:as|like) (?:i|we) (?:said|mentioned|told you))\b"
)
_TOPIC = pattern(r"(?:(?:as )?for|(?:.* )?about|regarding|re|on|in(?! case)|concerning|with) (?!the new )(.+)")
_TOPIC_FIRST = pattern(r"(?:for|on|in) (.+?) ((?:the|its|our|my) .+)")
_ONE_ATTRIBUTE = pattern(rf"(?:the )?(?:{ATTRIBUTE} )?\w+ (?:is|=)")
_ENDS_IN_ATTRIBUTE = pattern(rf"\b{ATTRIBUTE}$")
_LABEL_MARKS = (":", "-", "–", "—")
_FORGET = pattern(
    r"(?:forget|scratch|scrap|strike|retract|disregard|ignore|delete|remove|drop|it is "
    r"(?:not true|false|no longer true))"
    r"(?: about| that| what i said about)? (.+)"
)
_WHEN = pattern(
    r"(.+?) (?:(?:since|as of|starting(?: from)?|effective) (.+)|(yesterday|today|this (?:morning|week|afternoon)|"
    r"last (?:night|week|month|year|\w+day)|\w+ \w+ ago|recently|earlier(?: today)?|just now|overnight|a while ago))"
)
_PREPOSITION = pattern(r"(on|at|in)(?! (?:\w+) (?:day|week|month|year)s?\b) (.+)")
_DATED = pattern(r"\b(?:date|due|deadline|birthday|starts|ends)$")
_ARTICLE = re.compile(r"^(?:the|an?) (?=\S)")


def read(
    text: str, slots: Iterable[Slot], today: date, resembles_a_wish: Callable[[str], bool] | None = None
) -> list[Act | Revert]:
    """`slots` are those that the text may be about, the one last changed first."""
    if len(text) > MAX_CHARS:
        return []
    reader = _Reader(Message(text), Scope(slots), today)
    acts = reader.run()
    if (
        not acts
        and resembles_a_wish
        and len(text) <= _LONGEST_WISH
        and reader.may_be_a_wish()
        and resembles_a_wish(text)
    ):
        slot = reader.scope.mentioned(text)
        return [Revert(slot.name if slot else "")]
    return acts


def may_be_a_wish(text: str) -> bool:
    """False for a question, a quotation or a negated wish, whatever a model makes of it."""
    sentences = list(Message(text).sentences())
    clauses = [clause.whole for sentence in sentences if not sentence.is_idle for clause in sentence.clauses]
    return any(re.search(r"[^\W\d]", clause) for clause in clauses) and not any(map(wishes.forbids, clauses))


class _Reader:
    def __init__(self, message: Message, scope: Scope, today: date) -> None:
        self.scope = scope
        self._message, self._today = message, today
        self._sentences = list(message.sentences())
        self._acts: list[Act | Revert] = []
        # What earlier clauses leave for the next value: their tone, the slot that they name, and the value they deny.
        self._tone = Tone.NONE
        self._slot: Slot | None = None
        self._topic = self._old = ""
        self._wish: Wish | None = None
        self._just_stated = False

    def run(self) -> list[Act | Revert]:
        for sentence in self._sentences:
            if not sentence.is_idle and not any(
                _UNSURE.search(c.text) and not self._wish_in(c) for c in sentence.clauses
            ):
                self._read(sentence)
        if self._wish and self._is_meant(self._wish):
            self._grant()
        return self._acts

    def may_be_a_wish(self) -> bool:
        clauses = [clause for sentence in self._sentences for clause in sentence.clauses]
        return (
            any(slot.retired for slot in self.scope.slots)
            # The rules know English better than an encoder does.
            and not wishes.is_english(" ".join(clause.whole for clause in clauses))
            and not any(sentence.is_idle for sentence in self._sentences)
            and not any(
                wishes.forbids(c.whole) or wishes.negates(c.text) or re.search("[\ue000-\uf8ff]", c.whole)
                for c in clauses
            )
        )

    def _read(self, sentence: Sentence) -> None:
        previous = ""
        for place, clause in enumerate(sentence.clauses):
            count, rest = len(self._acts), sentence.clauses[place + 1 :]
            if (clause.tone and not self._just_stated) or not clause.text:
                self._tone = max(self._tone, clause.tone)
            # In "sorry, to repeat: ...", the apology is for saying it again.
            if _REPEATS.search(clause.whole) and not (self._old or self._wish):
                self._tone = min(self._tone, Tone.HINT)
            # "Beta, not alpha" and "beta, sorry" show only afterwards that they correct.
            is_followed = 0 < len(rest) <= 2 and _corrects_what_precedes(rest[-1])
            # What comes before "switch it back" is the reason for that, unless it says "scratch that" of the old value.
            if is_followed and (then := self._wish_in(rest[-1])):
                is_followed = then.dismissal
            later = Tone.FIRM if is_followed else Tone.NONE
            if (wish := self._wish_in(clause)) and (self._tone or not wish.is_bare):
                # Several ways of saying it make one wish, and the most exact of them counts.
                says_more = not self._wish or wish.named or self._wish.dismissal or self._wish.vague
                if says_more and not any(wishes.hedges(other.whole) for other in sentence.clauses):
                    self._wish = wish
                self._tone = Tone.FIRM if wish.dismissal else self._tone
                self._just_stated = False
            elif not clause.text:
                self._just_stated &= not clause.tone
            elif not self._take(clause, max(self._tone, clause.tone, later), previous):
                self._note(clause)
            if len(self._acts) > count and count and clause.link in ("because", "since", "so"):
                self._join(clause.link)
            previous = clause.text
        self._just_stated = False

    def _wish_in(self, clause: Clause) -> Wish | None:
        return wishes.wish_in(clause.whole, self.scope.names)

    def _is_meant(self, wish: Wish) -> bool:
        clauses = [clause for sentence in self._sentences for clause in sentence.clauses]
        if any(wishes.forbids(clause.whole) and not self._wish_in(clause) for clause in clauses):
            return False
        return not wish.vague or all(
            not c.text or wishes.is_on_topic(c.text, self.scope.names) or _ADMITS_A_CHANGE.search(c.text)
            for c in clauses
        )

    def _grant(self) -> None:
        assert self._wish
        wish, self._wish = self._wish, None
        last = self._acts[-1] if self._acts else None
        # In "beta is wrong, go back", the wish says what to do about the denial.
        if isinstance(last, Act) and last.kind == "retract" and last.slot.retired:
            self._acts[-1] = Revert(last.slot.name, wish.wholly)
            return
        if not wish.named and self._slot and self._slot.retired:
            wish = replace(wish, named=(self._slot.subject, self._slot.relation))
        self._acts.append(deciding.granting(wish, self.scope))

    def _note(self, clause: Clause) -> None:
        """A clause that gives no value may still say what the next one is about, and that it has changed."""
        if _ADMITS_A_CHANGE.search(clause.text) and not _DENIES_A_CHANGE.search(clause.text):
            self._tone, self._just_stated = Tone.FIRM, False
        elif not (self._old or self._wish):
            # In "sorry, just catching up", the apology was for something else.
            self._tone = min(self._tone, Tone.HINT)
        self._slot = self.scope.mentioned(clause.text) or self._slot
        if topic := _TOPIC.fullmatch(clause.text):
            self._topic = (
                ""
                if values.kind_of(topic[1]) == "date" or not values.is_value(_ARTICLE.sub("", topic[1]))
                else topic[1]
            )

    def _take(self, clause: Clause, tone: Tone, previous: str) -> bool:
        text, since = self._without_time(clause.text)
        if text != clause.text:
            rest = clause_of(text, clause.link)
            text, tone = rest.text, max(tone, rest.tone)
        for said in self._readings(text, clause, previous):
            said = replace(said, tone=max(said.tone, tone))
            if found := self._resolve(said):
                self._apply(*found, since)
                return True
        return False

    def _without_time(self, text: str) -> tuple[str, date | None]:
        found = _WHEN.fullmatch(text)
        if not found or re.search(
            r"\b(?:is|are|be|has|have|to|for|on|due|that|it|was|meant|not|starts|ends|expires|actually|now|from"
            r"|\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d|noon)$",
            found[1],
        ):
            return text, None
        day = values.day_of(found[2] or found[3], self._today)
        return found[1], day if day != self._today else None

    def _readings(self, text: str, clause: Clause, previous: str) -> Iterator[Said]:
        if forgotten := _FORGET.fullmatch(text):
            yield from (replace(said, denied=True, needs_slot=True) for said in readings(forgotten[1]))
            yield Said(value=forgotten[1], denied=True, needs_slot=True)
            slot = self.scope.mentioned(forgotten[1])
            if slot and len(slot.current) == 1 and stems(forgotten[1]) == stems(slot.name):
                yield Said(forgotten[1], slot.current[0], denied=True, needs_slot=True)
            return
        topic = self._topic
        if fronted := _TOPIC_FIRST.fullmatch(text):
            topic, text = fronted.groups()
        elif clause.link == ":" and not self._tone and values.is_value(previous) and _ONE_ATTRIBUTE.match(text):
            topic = previous
        found = list(readings(text))
        for said in found:
            if topic and len(stems(said.name)) > 1 and not said.name.startswith("its "):
                yield replace(said, needs_slot=True)
            if topic and not said.relation and not is_pronoun(said.name) and not stems(topic) & stems(said.name):
                yield replace(said, name=f"{re.sub('^its ', '', said.name)} for {topic}")
            # "Make that db host beta" and "I meant the port is 81" hold a statement of their own.
            yield from (
                replace(inner, tone=said.tone)
                for inner in readings(said.value)
                if said.needs_slot and not said.denied and inner.name
            )
            yield said
        if clause.link in _LABEL_MARKS and previous and not found:
            label = re.sub(
                r"(?i)^(?:correction|update|fix)s? (?:to|on|for|about) | "
                r"(?:correction|update|change|changed|is|is now)$",
                "",
                previous,
            )
            is_slot = (
                len(label.split()) > 1
                and (clause.link == ":" or _ENDS_IN_ATTRIBUTE.search(label))
                and not values.is_remark(_ARTICLE.sub("", re.sub("^new ", "", label)))
            )
            yield Said(label, text, needs_slot=not is_slot or bool(_ADMITS_A_CHANGE.search(label.removeprefix("new "))))
        if not any(said.denied for said in found) and not wishes.forbids(clause.whole):
            slot = self.scope.mentioned(text) or self._slot or next(iter(self.scope.slots), None)
            if slot and not self._just_stated:
                yield from leftovers.for_a_known_slot(text, slot)
            yield from leftovers.for_a_new_slot(f"{text} for the {topic}" if topic else text)
        if not (self._just_stated or wishes.forbids(clause.whole) or (clause.tone and re.match("an? ", text))):
            now = re.match(r"(?i)(?:now|to) (.+)", text)
            yield Said(
                value=now[1] if now else text,
                needs_slot=True,
                bare=True,
                tone=Tone.FIRM if now and self._slot else Tone.NONE,
            )

    def _resolve(self, said: Said) -> tuple[Slot, Said] | None:
        """The slot that a reading is about, and the reading with its value as memory should hold it."""
        placed = _PREPOSITION.fullmatch(said.value)
        written = (placed[2] if placed else said.value).replace("\uf8ff", ",")
        # In "a week from today", the article is the count.
        if not re.match(r"an? (?:day|week|month|year) (?:from|ago)", written):
            written = _ARTICLE.sub("", written)
        is_exact = is_quotation(written)
        said = replace(said, value=self._message.restore(written), old=self._message.restore(said.old))
        said = replace(said, name=self._message.restore(said.name))
        if not said.value.strip():
            return None
        # "The retro was yesterday" dates an event, where "the deadline was Friday" gives a value that is over.
        if said.past and said.name and values.lies_behind(said.value):
            said = replace(said, past=False)
        is_unnamed = not said.relation and is_pronoun(said.name)
        if is_unnamed:
            slot = self.scope.holder(said.old or (said.value if said.denied or said.past else "")) or self._slot
            slot = slot or self.scope.unnamed(said.value, said.returns)
        else:
            # In "alpha changed to beta", the old value stands for its slot.
            holder = self.scope.holder(said.name) if said.changes else None
            slot = self.scope.slot_for(replace(said, needs_slot=True), placed[1].lower() if placed else "") or holder
            slot = slot or self.scope.slot_for(said, placed[1].lower() if placed else "")
        if slot is None:
            return None
        value = without_label(said.value, slot)
        if not find(value, slot.current + slot.retired):
            if not (is_exact or values.is_value(without_label(written, slot))) or said.past:
                return None
            lead = Lead(bool(self._slot), bool(self._wish and not self._wish.dismissal))
            if not is_likely(value, slot, said, self.scope, lead):
                return None
        elif is_unnamed and said.bare and not said.tone and not self._wish:
            return None
        if not is_exact and (_DATED.search(slot.relation) or (placed and placed[1].lower() == "on")):
            values.refuse_two_days(value)
        return slot, replace(said, value=value if is_exact else values.dated(value, self._today))

    def _apply(self, slot: Slot, said: Said, since: date | None) -> None:
        if said.past or said.denied:
            self._slot, self._old = slot, said.value
            self._tone = Tone.FIRM if said.denied or find(said.value, slot.current) else self._tone
            if said.denied and not self._just_stated:
                self._add(Act("retract", slot, find(said.value, slot.current + slot.retired) or said.value), said=False)
            return
        last = self._acts[-1] if self._acts else None
        # "It is not alpha, it is beta" is one correction, which one revert undoes.
        if isinstance(last, Act) and last.kind == "retract" and is_same(last.slot, slot):
            self._acts.pop()
            slot = last.slot
        marked = said.tone == Tone.FIRM
        if self._wish:
            # Before a value for the same slot, "scratch that" only announces the correction.
            if (
                self._wish.dismissal
                or is_same(slot, self._slot or self.scope.slots[0] if self.scope.slots else slot)
                or find(said.value, slot.retired)
            ):
                self._wish, marked = None, True
            elif self._is_meant(self._wish):
                self._grant()
        if marked and not said.adds and (former := deciding.handed_over(slot, said.value, self.scope)):
            self._add(former, said=False)
        act = deciding.stating(slot, said.value, marked=marked, old=said.old or self._old, adds=said.adds)
        self._add(replace(act, since=since), said=True)
        self._tone, self._slot, self._old = Tone.NONE, None, ""

    def _add(self, act: Act, said: bool) -> None:
        self._acts.append(act)
        self.scope.raise_up(deciding.after(act))
        self._just_stated = said

    def _join(self, link: str) -> None:
        """Both "A because B" and "B, so A" rest A on B."""
        first, second = self._acts[-2:]
        if isinstance(first, Act) and isinstance(second, Act) and "retract" not in (first.kind, second.kind):
            premise, conclusion = (first, second) if link == "so" else (second, first)
            if conclusion.kind == "observe" and not is_same(premise.slot, conclusion.slot):
                self._acts[-2:] = [premise, replace(conclusion, because=(premise.slot, premise.value))]


def _corrects_what_precedes(clause: Clause) -> bool:
    if not clause.text:
        return clause.tone == Tone.FIRM
    denies = re.match(r"(?i)(?:not|instead of|rather than) (?!sure|that|to\b)", clause.text)
    return bool(denies or (_ADMITS_A_CHANGE.search(clause.text) and not _DENIES_A_CHANGE.search(clause.text)))
