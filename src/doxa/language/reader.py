"""The built-in reader. A clause changes nothing unless it is a statement, a correction or a wish beyond doubt."""

import re
from collections.abc import Iterable, Iterator
from datetime import date

from msgspec.structs import replace

from doxa.language import dates, values, wishes
from doxa.language.clauses import Clause, Message, Passage
from doxa.language.corrections import Evidence
from doxa.language.slots import (
    IN_FOCUS,
    SPEAKER,
    UNNAMED,
    Act,
    Reading,
    Revert,
    Scope,
    Slot,
    find,
    is_attribute,
    is_telling,
    new_slot,
)
from doxa.language.statements import HANDED_OVER, LISTED, MANY_VALUED, Statement, readings
from doxa.language.words import (
    CONTENT,
    FUNCTION_WORDS,
    Word,
    is_quotation,
    is_talk,
    pattern,
    roles,
    stems,
    tag,
    with_commas,
)

# A longer text is a document, not something told.
MAX_CHARS = 4000
_MOST_LINES = 4
# With more unread words than this around it, a statement is made in passing.
_MOST_ASIDE = 12

_FORGET = pattern(r"(?:forget|retract|disregard|it is (?:not|no longer) true)(?: about| that| what i said about)? (.+)")
_TOPIC = pattern(r"(?:(?:as )?for|(?:.* )?about(?= the | our | my )|about|regarding|re) (.+)")
_SINCE = pattern(
    r"(?P<said>.+ (?!(?:is|was|are|be|to|of|earlier|since|on|due|the|that|it|from|[ap]m|\d\S*[ap]m) )\S+) "
    r"(?:(?:since|as of) (?P<from>.+)|(?:earlier )?"
    r"(?P<day>yesterday|today|this (?:morning|week)|last (?:night|week|weekend|month|year|\w+day)|\w+ \w+ ago))"
)
_PLACED = pattern(r"(?:(on|at|in(?! \w+ (?:day|week|month|year)s?$)) )?(.+)")
_ARTICLE = re.compile(r"^(?:the|an?(?! (?:day|week|month|year) (?:from|ago))) ")
_PRONOUN = pattern(r"(?P<pronoun>it|he|she|they)|(?P<possessive>its|his|her|their) (?P<attribute>.+)")
_DATED = pattern(r"\b(?:date|due|deadline|birthday|starts|ends)$")
_SETTING = pattern(r"(?:in(?! case)|when|whenever|once|back|on|during|at|say|after|until|while) ")
_ADDS = pattern(r"\b(?:also|too$|as well$)")


def read(text: str, slots: Iterable[Slot], today: date) -> Reading:
    """`slots` are those that the text may be about, the one last changed first."""
    if len(text) > MAX_CHARS:
        return Reading()
    reading = _Reader(Message(text), Scope(slots), today).run()
    # In pasted code or prose a few lines have the form of a statement by chance. In a list of facts most do.
    lines = sum(bool(line.strip()) for line in text.splitlines())
    return Reading() if lines > _MOST_LINES and 2 * len(reading.acts) < lines else reading


class _Reader:
    def __init__(self, message: Message, scope: Scope, today: date) -> None:
        self._message, self._scope, self._today = message, scope, today
        self._acts: list[Act] = []
        self._doubt: Act | None = None

    def run(self) -> Reading:
        clauses, names = self._message.clauses, self._scope.names
        # The clauses since the last one that gave a value, and each wish with the number of acts before it.
        unread, wished = list[Clause](), dict[str, tuple[list[Word], int]]()
        for place, clause in enumerate(clauses):
            passage, act = Passage(clause=clause, before=tuple(unread), after=clauses[place + 1 :]), None
            if not clause.is_idle and (wish := wishes.wish_in(clause.text, names)):
                wished[clause.text] = wish, len(self._acts)
            elif not clause.is_idle and (act := self._read(passage)):
                self._add(act, passage)
            unread = [] if act and act.kind != "retract" else [*unread, clause]
        others = [clause.text for clause in clauses if clause.text not in wished]
        if not (self._acts or wished or any(clause.is_idle for clause in clauses) or is_talk(tag(" ".join(others)))):
            # Many languages put a comma inside a wish: "leave it, as it was".
            wished[""], others = (wishes.wish_in(" ".join(others), names), 0), []
        # Several ways of saying it make one wish, and the most exact of them counts.
        chosen = max(wished, key=lambda text: wishes.exactness(wished[text][0]), default="")
        wish, place = wished.pop(chosen, ([], 0))
        acts: list[Act | Revert] = self._with_wish(wish, place, [*others, *wished]) if wish else [*self._acts]
        return Reading(acts=acts, doubt=None if acts else self._doubt)

    def _with_wish(self, wish: list[Word], place: int, others: list[str]) -> list[Act | Revert]:
        # In "scratch that, it is beta" and "undo that, it is beta", the wish only announces the value.
        is_dismissal = not roles(wish) & {"undo", "back", "earlier"}
        # "It is beta, ignore my last message" dismisses what came before the whole message.
        place = 0 if is_dismissal and "new" in roles(wish) else place
        before, after = self._acts[:place], self._acts[place:]
        announces = any(
            act.kind == "correct" or (is_dismissal and act.kind == "observe" and act.value not in act.slot.retired)
            for act in after
        )
        # In "back to alpha, I was right the first time", it has been granted already.
        is_granted = any(act.kind == "correct" and act.value in act.slot.retired for act in before)
        if announces or is_granted or not (revert := wishes.revert(wish, others, self._scope.names)):
            return [*self._acts]
        if any(slot.was_retracted for slot in self._scope.slots[:1]):
            revert = replace(revert, only_corrections=False)
        # In "the host is not beta, go back", the wish says what to do about the denial.
        if denial := next((act for act in self._acts if act.kind == "retract"), None):
            revert = replace(revert, target=denial.slot.name)
        acts: list[Act | Revert] = [*before, revert, *after]
        return [act for act in acts if act is not denial]

    def _add(self, act: Act, passage: Passage) -> None:
        # "It is not alpha, it is beta" is one correction, so a denial leaves its slot as it is until the end.
        for denial in [
            other for other in self._acts if other.kind == "retract" != act.kind and other.slot.is_same(act.slot)
        ]:
            self._acts.remove(denial)
            if act.value not in act.slot.current:
                act = replace(act, kind="correct", replaces=((act.slot, denial.value),), marked=True)
        self._scope.take_effect(act)
        self._acts.append(act)
        link = passage.clause.link
        if link in ("because", "since", "given that", "so") and not passage.before and len(self._acts) > 1:
            reason, conclusion = self._acts[-2:] if link == "so" else self._acts[:-3:-1]
            if conclusion.kind == "observe" and reason.kind != "retract" and not reason.slot.is_same(conclusion.slot):
                self._acts[-2:] = [reason, replace(conclusion, because=(reason.slot, reason.value))]

    def _read(self, passage: Passage) -> Act | None:
        since = None
        if (dated := _SINCE.fullmatch(passage.clause.core)) and dates.is_date(dated["from"] or "today"):
            since = dates.day_of(dated["from"] or dated["day"], self._today)
            text = passage.clause.text.replace(dated[0], f"{dated['said']} now" if dated["from"] else dated["said"])
            passage = replace(passage, clause=replace(passage.clause, text=text))
        act = self._stated(passage, is_known=True) or self._corrected(passage) or self._stated(passage, is_known=False)
        # What is told on another's word may fill an empty slot, and takes nothing away.
        near = (*passage.before[-1:], passage.clause, *passage.after[:1])
        if act and act.kind != "observe" and any("according to" in clause.text.lower() for clause in near):
            return None
        return replace(act, since=since if since != self._today else None) if act and act.value.strip() else None

    def _stated(self, passage: Passage, *, is_known: bool) -> Act | None:
        """A statement about a slot that memory has, or about a new one."""
        for statement in self._statements(passage):
            preposition, written = _PLACED.findall(statement.value)[0]
            preposition, written = preposition.lower(), with_commas(_ARTICLE.sub("", written))
            unnamed = _unnamed_relation(written, preposition)
            slot = (self._known_slot if is_known else self._new_slot)(statement, written, unnamed, passage)
            if slot and statement.denied:
                held = find(self._message.restore(written), slot.current)
                return Act(kind="retract", slot=slot, value=held) if held else None
            if slot and _is_value_of(slot, written, preposition):
                evidence, value = Evidence(passage, slot), self._value(written, slot, preposition)
                adds = bool(_ADDS.search(passage.clause.text))
                return self._scope.stating(slot, value, marked=evidence.is_marked(value), old=evidence.old, adds=adds)
        return None

    def _statements(self, passage: Passage) -> Iterator[Statement]:
        core, previous = passage.clause.core, passage.before[-1].core if passage.before else ""
        if forgotten := _FORGET.fullmatch(core):
            yield from (replace(statement, denied=True) for statement in readings(forgotten[1]))
            if (slot := self._scope.named(forgotten[1])) and len(slot.current) == 1:
                yield Statement(name=forgotten[1], value=slot.current[0], denied=True)
            return
        label = previous if passage.clause.link in (":", "-", "–", "—") and not is_talk(tag(previous)) else ""
        for beginning in passage.clause.beginnings():
            yield from filter(None, (self._with_context(found, passage, label) for found in readings(beginning)))
        is_whole_message = len(self._message.clauses) == 2 and passage.clause.link == ":" and not label.istitle()
        if core and (self._scope.named(label) or (" " in label and (is_attribute(label) or is_whole_message))):
            yield Statement(name=label, value=core)

    def _with_context(self, statement: Statement, passage: Passage, label: str) -> Statement | None:
        """Fills in what a statement leaves to the words before it. None where they do not settle that."""
        latest = self._scope.slots[0] if self._scope.slots else Slot("", "is")
        follows_it = bool(self._acts) and not passage.before
        about = _TOPIC.fullmatch(passage.before[-1].core) if passage.before and passage.clause.link else None
        topic = about[1] if about and not is_talk(tag(about[1])) else ""
        if statement.value == "it" and latest.current and latest.relation == statement.relation in HANDED_OVER:
            statement = replace(statement, value=latest.current[-1])
        if pronoun := _PRONOUN.fullmatch(statement.name):
            if topic and pronoun["attribute"]:  # regarding the db, its port is 5432
                return replace(statement, name=topic, relation=pronoun["attribute"])
            subject = self._scope.antecedent((pronoun["pronoun"] or pronoun["possessive"]).lower())
            relation = pronoun["attribute"] or statement.relation
            is_settled = subject and relation and (follows_it or Evidence(passage, latest).has_no_rival)
            return replace(statement, name=subject or "", relation=relation) if is_settled else None
        attribute = _ARTICLE.sub("", statement.name.lower())
        if statement.relation or attribute.count(" ") > 1 or attribute.partition(" ")[0] in FUNCTION_WORDS:
            return statement
        owner, is_one_attribute = "", " " not in attribute and is_attribute(attribute)
        if about:
            owner = topic  # for the db, the port is 5432
        elif is_one_attribute and follows_it and passage.clause.link in ("and", ",") and latest.relation not in UNNAMED:
            owner = "I" if latest.subject == SPEAKER else latest.subject  # the db host is alpha and the port is 5432
        elif is_one_attribute:
            owner = label
        is_owned = owner and not stems(owner) & stems(attribute)
        return replace(statement, name=owner, relation=attribute) if is_owned else statement

    def _known_slot(self, statement: Statement, value: str, unnamed: str, passage: Passage) -> Slot | None:
        scope, name = self._scope, self._message.restore(statement.name)
        if statement.relation:
            is_placed = statement.relation in ("lives_in", "runs_on", "location")
            return scope.named(name, statement.relation) or (scope.place_of(name, value) if is_placed else None)
        if slot := scope.named(name) or scope.named(name, unnamed):
            return slot
        slot = scope.by_attribute(name)
        return (
            slot if slot and values.may_replace(value, slot.values) and Evidence(passage, slot).has_no_rival else None
        )

    def _new_slot(self, statement: Statement, value: str, unnamed: str, passage: Passage) -> Slot | None:
        names_nothing = not (
            statement.relation or is_attribute(statement.name) or roles(tag(statement.name)) & {*CONTENT, "source"}
        )
        if statement.denied or names_nothing or _is_fragment(passage, value):
            return None
        if not (slot := new_slot(statement.name, statement.relation, unnamed, values.kind_of(value))):
            return None
        slot = Slot(self._message.restore(slot.subject), self._message.restore(slot.relation))
        # A slot that memory has was tried before, and the value did not suit it.
        if any(map(slot.is_same, self._scope.slots)) or _is_in_passing(statement, slot, passage):
            return None
        return (
            slot
            if is_telling(statement, slot, value) and not (slot.relation in ("has", "is") and is_talk(tag(value)))
            else None
        )

    def _corrected(self, passage: Passage) -> Act | None:
        """A value goes to the slot that the message speaks of, to a recent one that it looks like, or to the latest."""
        words = stems(" ".join(clause.text for clause in (*passage.before[-3:], passage.clause, *passage.after[:3])))
        found: dict[tuple[bool, bool], Act] = {}
        for place, slot in enumerate(self._scope.slots):
            is_mentioned = any(
                frozenset() < stems(part) <= words for part in (slot.relation, slot.subject, *slot.values)
            )
            if not (slot.values and (is_mentioned or place < IN_FOCUS)):
                continue
            evidence = Evidence(passage, slot)
            written, is_sure = evidence.offer()
            is_return = find(written, slot.retired) and words & stems("back again revert return restore")
            is_named = bool(evidence.is_named or stems(slot.subject) & words or is_return)
            is_alike = place < IN_FOCUS and values.look_alike(written, slot.values)
            if is_sure and (is_named or is_alike or not place):
                act = self._scope.stating(slot, self._value(written, slot, ""), marked=True, old=evidence.old)
                found.setdefault((is_named, is_alike), act)
            elif written and (is_named or not place):
                self._doubt = self._doubt or Act(kind="correct", slot=slot, value=self._message.restore(written))
        return found[max(found)] if found else None

    def _value(self, written: str, slot: Slot, preposition: str) -> str:
        if is_quotation(written):
            return self._message.restore(written)
        if _DATED.search(slot.relation) or preposition == "on":
            dates.refuse_two_days(written)
        return dates.dated(self._message.restore(written), self._today)


def _unnamed_relation(value: str, preposition: str) -> str:
    if (kind := values.kind_of(value)) in ("date", "time"):
        return kind
    return "location" if preposition in ("in", "at") and kind != "number" else "is"


def _is_value_of(slot: Slot, value: str, preposition: str) -> bool:
    if is_quotation(value) or find(value, slot.values):
        return True
    if not values.is_value(value):
        return False
    kind = values.kind_of(value)
    # "The db host is down" and "the db host is in Frankfurt" do not say which host it is.
    if slot.values and slot.relation not in MANY_VALUED and (kind == "description" or preposition):
        suits = values.look_alike if preposition and slot.relation not in UNNAMED else values.may_replace
        return suits(value, slot.values) or (slot.relation == "is" and not preposition)
    return not preposition or kind not in ("word", "description") or slot.relation == "location"


def _is_in_passing(statement: Statement, slot: Slot, passage: Passage) -> bool:
    """Amid other talk the relation must be a known one, since "the tune is cute" and "the codec is opus" look alike."""
    later = (clause for clause in passage.after if clause.core.count(" ") > 5 or not any(readings(clause.core)))
    aside = sum(len(clause.text.split()) for clause in (*passage.before, *later))
    is_own = slot.subject == SPEAKER or statement.name.lower().startswith(("my ", "our "))
    return aside > _MOST_ASIDE and not (is_own or slot.relation in LISTED or is_attribute(slot.relation))


def _is_fragment(passage: Passage, value: str) -> bool:
    """Whether a clause says something else without the unread words around it."""
    clause = passage.clause
    if "=" in clause.text:
        # Among other words, this is code or a formula.
        return not all("=" in other.text or is_talk(tag(other.text)) for other in (*passage.before, *passage.after))
    for following in (other for other in passage.after[:1] if other.link == "," and " is " not in other.text):
        first, role = tag(following.text)[0]
        # "A small, quiet town", "3, or 4" and "the names are Jo, Al and Cy" go on after the comma.
        is_like = role == "other" and (first[0].islower(), first[0].isdigit()) == (
            value[0].islower(),
            value[0].isdigit(),
        )
        if first == "or" or (is_like and not values.is_remark(first)) or (first == "the" and " are " in clause.text):
            return True
    for previous in (other for other in passage.before[-1:] if not is_talk(tag(other.text))):
        # "In the film, the hero is Bob" holds only there, and "the cards and love letters are" has one subject.
        shares_a_subject = clause.link == "and" and not re.match(r"(?i)(?:i|we|my|our|the) ", clause.core)
        return shares_a_subject or (clause.link in ("and", ",") and bool(_SETTING.match(previous.core)))
    return False
