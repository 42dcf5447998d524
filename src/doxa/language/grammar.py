"""The forms that an English clause takes when it gives something a value. Each form offers one reading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from doxa.language.clauses import Tone
from doxa.language.verbs import ANY_VERB, habits, participles, relation_of
from doxa.language.words import either, pattern


@dataclass(frozen=True)
class Said:
    """One reading of a clause. With no `name` it is about what was last spoken of, and with no `relation` the name
    holds both subject and relation."""

    name: str = ""
    value: str = ""
    relation: str = ""
    old: str = ""
    tone: Tone = Tone.NONE
    denied: bool = False
    past: bool = False
    # The form alone proves little, so the reading counts only if memory has the slot.
    needs_slot: bool = False
    # The clause is a value and no more.
    bare: bool = False
    # The value stands beside the slot's others.
    adds: bool = False
    # Its verb is one of change, or of moving house.
    changes: bool = False
    moved: bool = False
    # It speaks of going back, which people do to offices as well as to values.
    returns: bool = False


# Nouns that are known to name an attribute, and so show where a name ends and its value begins.
ATTRIBUTE = either(
    """port, version, branch, floor, gate, region, host, hostname, owner, timeout, deadline, budget, email, url,
    address, theme, name, size, limit, colou?r, status, id, number, price, date, time, location, room, path, level,
    priority, language, code, title, lead, manager, maintainer, assignee, reviewer, contact, vendor, provider,
    supplier, zone, timezone, city, country, currency, cost, rate, quota, count, capacity, threshold, interval,
    duration, frequency, schedule, format, font, mode, type, tier, model, engine, driver, framework, runtime, protocol,
    domain, endpoint, ip, channel, folder, directory, bucket, repo, username, password, label, tag, license, licence,
    venue, phone, birthday, age, weight, height, width, length, ttl, retention, target, nickname, codename"""
)
_ADVERB = either(
    "now, actually, really, currently, still, also, just, definitely, in fact, recently, already, officially, since, "
    "once again, once more, again, indeed, always, usually, apparently, instead, finally, then, all"
)
# Bounded, or a run of adverbs could be shared out between two of these in very many ways.
_ADVERBS = rf"(?:{_ADVERB} ){{0,3}}"
_AGENT = (
    rf"(?:(?:i|we|they|you|he|she|someone|(?:the )?\w+) (?:{_ADVERB} |have |has |had |are |am |will |should "
    r"|need to |want to "
    r"|would like to |decided to |ended up |going to |had to |can |went and |better )*|let's (?:just )?|need to "
    r"|time to |better )?"
)
_CHANGE = either(
    """chang(?:e|es|ed|ing), switch(?:es|ed|ing)?, mov(?:e|es|ed|ing), updat(?:e|ed|ing), correct(?:ed|ing)?,
    set(?:ting)?, resets?, bump(?:ed|ing)?, push(?:ed|ing)?, shift(?:ed|ing)?, swap(?:ped|ping)?, flip(?:ped)?,
    renam(?:e|ed), reschedul(?:e|ed), postponed?, migrat(?:e|ed|ing), relocated, rais(?:e|ed), lower(?:ed)?,
    increased?, decreased?, reduced?, dropped, upgraded?, downgraded?, revised?, amend(?:ed)?, adjust(?:ed)?,
    fix(?:ed)?, edit(?:ed)?, reassign(?:ed)?, transferred, revert(?:ed|ing|s)?, return(?:ed|ing|s)?,
    restor(?:e|ed|ing), roll(?:ed|ing)?(?= .*back), put(?= .*back),
    (?:go|goes|going|gone|went|come|came)(?= back| from| up| down), brought, slipped, extended, cut,
    upped, delayed, shortened, doubled, halved, capped, jumped, grew, rose, fell,
    (?:turn|bring|knock|take|crank|dial)(?:ed)?(?= .*(?:up|down) to),
    fail(?:ed)?(?= over), repoint(?:ed)?, redirect(?:ed)?, rotated"""
)
_TO = (
    r"(?:(?:back|over|up|down|forward|again) )*(?:from (?P<old>.+?) (?:back |over )?)?(?:to|into|->|→)"
    r"(?: being| using)?"
)
_COPULA = (
    r"(?:(?:should|must|will|would|shall|ought to|needs? to|has to|have to|(?:is|was|are) "
    r"(?:supposed|meant|going) to|turn(?:s|ed) out to"
    rf"|happens to) {_ADVERBS}(?:not )?(?:be|read|say|have been)|(?:has|have) {_ADVERBS}(?:become|been)|becomes"
    r"|became|is|are|am|equals|remains|stays)"
)
_FIRM = pattern(
    r"\b(?:(?<!right )(?<!for )now|actually|in fact|again|once more|instead|(?<=^it )should|(?<=^that )should"
    r"|^should|bec[ao]mes?"
    r"|turn(?:s|ed) out|new|correct|right(?! now)|real|actual|updated|proper|back)\b"
)
_STATE = rf"{_ADVERBS}(?P<no>not |no longer |never )?{_ADVERBS}"

_NAME, _VALUE, _OLD = r"(?P<name>.+?)", r"(?P<value>.+?)", r"(?P<old>.+?)"
_FOR = rf"(?: (?:instead )?(?:for|as) {_NAME})?"
_FOR_TOPIC = r"(?: (?:for|as) (?:its )?(?P<topic>.+))?"
_CHANGED = Said(tone=Tone.FIRM, changes=True)
_KNOWN = Said(tone=Tone.FIRM, needs_slot=True)
_FORMS = [
    (pattern(form), said)
    for form, said in (
        (
            rf"(?:instead of|rather than|not) {_OLD} (?:let's |we )?(?:use|go with|make it|try|put"
            rf"|it is) {_VALUE}{_FOR}",
            _KNOWN,
        ),
        (
            rf"(?:not|instead of|rather than|no longer|no more) {_VALUE}",
            Said(tone=Tone.FIRM, denied=True, needs_slot=True),
        ),
        (rf"\*+ ?{_VALUE}|(?P<old>)(?P<starred>[^*]+)\*", _KNOWN),
        (rf"s/{_OLD}/{_VALUE}/?", _KNOWN),
        (
            rf"(?:what )?(?:i |we )?{_ADVERBS}(?:meant|should have (?:said|written|typed|put))"
            rf"(?: to (?:say|write|type|put))?(?: was| is)? {_VALUE}{_FOR}",
            _KNOWN,
        ),
        (
            rf"(?:i|we) {_ADVERBS}(?:said|wrote|typed|put|told you|gave you|thought|had) "
            rf"(?:that )?(?:{_NAME} (?:was|is|as) )?{_VALUE}(?: earlier| before| by mistake)?{_FOR_TOPIC}",
            Said(past=True),
        ),
        (rf"{_AGENT}(?:replac(?:e|ed|ing)|swap(?:ped)?(?: out)?) {_OLD} (?:with|by|for) {_VALUE}{_FOR}", _KNOWN),
        (
            rf"{_VALUE} (?:has )?{_ADVERBS}(?:replace[sd]|t(?:ook|akes|aken) over(?: from)?)"
            rf"(?: {_OLD})??(?: (?:for|as) {_NAME})?",
            _KNOWN,
        ),
        (rf"(?:you can )?call me (?!back|when|later|tomorrow|at |on ){_VALUE}", Said("I", relation="name")),
        (rf"{_NAME} (?:is|am|(?:just )?turned) {_ADVERBS}(?P<value>\d+) years old", Said(relation="age")),
        (r"(?P<name>i) (?:am|(?:just )?turned) (?P<value>\d\d)", Said(relation="age")),
        (
            rf"there (?:are|is) {_ADVERBS}(?P<value>\d\S*) (?P<relation>[a-z]+) (?:on|in|at) {_NAME}",
            Said(),
        ),
        (rf"there (?:are|is) {_ADVERBS}(?P<value>\d\S*)", Said(needs_slot=True, bare=True)),
        (rf"{_AGENT}point(?:ed)? (?:it|that) (?:at|to) {_VALUE}", _KNOWN),
        (rf"{_NAME} (?:is|are|was|got|has been) {_ADVERBS}(?:replaced|superseded) (?:by|with) {_VALUE}", _CHANGED),
        (rf"{_NAME} (?:is|are) (?:currently |still )?set to {_VALUE}", Said()),
        (rf"{_NAME} (?:has )?{_CHANGE} (?:its|their|his|her) (?P<relation>.+?) {_TO} {_VALUE}", _CHANGED),
        (rf"{_AGENT}{_CHANGE} (?:{_NAME} )??{_TO} {_VALUE}{_FOR_TOPIC}", _CHANGED),
        (
            rf"{_NAME} (?:(?:has|have|had|was|were|is|are|got|gets|been|being|be|should|will|needs to|must"
            rf"|{_ADVERB}) )*{_CHANGE} {_TO} {_VALUE}",
            _CHANGED,
        ),
        (rf"{_AGENT}(?:make|making|made|call) (?:that|it|this)(?: one)? {_VALUE}{_FOR}", _KNOWN),
        (rf"(?:i|we) (?:want|need|would like) {_NAME} (?:to be|set to|changed to|at) {_VALUE}", _CHANGED),
        (
            rf"(?:(?:we|i) {_ADVERBS}(?:are|am) {_ADVERBS})?back (?:to|on|at|with|in)(?: using| being)? {_VALUE}{_FOR}",
            _KNOWN,
        ),
        (
            rf"{_NAME} (?:is |are )?{_ADVERBS}back (?:to|on|at|with|in|as)(?: using| being)? {_VALUE}{_FOR_TOPIC}",
            _CHANGED,
        ),
        (rf"{_AGENT}(?:restor(?:e|ed)|reinstated?) {_VALUE}{_FOR}", _KNOWN),
        (
            rf"{_AGENT}(?:us(?:e|ing)|(?:go|going|went) (?:with|for)|pick(?:ed)?|chose|settled on|agreed on"
            rf"|decided on|have got|have|put(?: down)?) {_VALUE} (?:for|as) {_NAME}",
            Said(),
        ),
        (
            rf"{_AGENT}(?:us(?:e|ing)|(?:go|going|went) (?:with|for)|try|put(?: down)?|say|do|pick"
            rf"|(?<=ended up )\w+ing) {_VALUE}",
            Said(tone=Tone.HINT, needs_slot=True, bare=True),
        ),
        (rf"{_VALUE} (?:it is|is in)", _KNOWN),
        (rf"{_VALUE} (?:makes more sense|works better)", Said(needs_slot=True, bare=True)),
        (rf"it is {_VALUE} for (?P<name>(?:the|our|my) .+)", Said()),
        (rf"{_NAME} -> (?P<relation>.+?) -> {_VALUE}", Said()),
        (
            rf"{_VALUE} (?:is|was) {_ADVERBS}(?:what i meant|(?:the )?(?:right|correct)(?: one| value)?|back|it)"
            rf"(?: all along| the first time)?{_FOR}",
            _KNOWN,
        ),
        (
            rf"{_AGENT}(?:put|bring|brought|bringing) (?:back )?{_VALUE}(?: back)?{_FOR}(?<!\bback )",
            Said(needs_slot=True, bare=True),
        ),
        (rf"{_NAME} (?:was|were|used to be|had been) {_VALUE}", Said(past=True)),
        (
            rf"{_VALUE} (?:is|was) {_ADVERBS}(?:wrong|incorrect|outdated|out|out of date|a typo|a mistake|no longer "
            r"(?:right|correct|valid|true))",
            Said(denied=True, needs_slot=True, tone=Tone.FIRM),
        ),
        (
            rf"{_NAME} {_ADVERBS}(?:has got|has|uses|is using) {_VALUE} (?:as|for) "
            r"(?:its |their |her |his |the |an? )?(?P<relation>.+)",
            Said(),
        ),
        (
            rf"{_NAME} {_ADVERBS}(?:has|have) (?:an?|the|its) (?:new )?(?P<relation>.+?) "
            rf"(?:of|set to|called|named) {_VALUE}",
            Said(),
        ),
        (
            rf"{_NAME} (?:is )?{_ADVERBS}(?:{ANY_VERB}|is (?:on|in|at)|on) "
            rf"(?P<relation>port|version|branch|floor|gate|region|host) {_VALUE}",
            Said(),
        ),
        (rf"{_NAME} {_ADVERBS}(?:has|uses) (?:the )?(?P<relation>(?:[a-z]+ )?{ATTRIBUTE}) {_VALUE}", Said()),
        (
            rf"{_NAME} (?:is|runs|is running|is configured) {_ADVERBS}(?:on|with) "
            rf"(?P<relation>(?:[a-z]+ )?{ATTRIBUTE}) {_VALUE}",
            Said(),
        ),
        (rf"{_NAME} {_ADVERBS}(?:has|uses|is on) (?P<relation>[a-z]+) {_VALUE}", Said(needs_slot=True)),
        (
            rf"{_AGENT}(?:make|made|put|have|keep) (?P<name>(?:the|my|our) .*\b{ATTRIBUTE}(?: (?:for|of) "
            rf"(?:the )?\w+)?) (?:be |as |at )?{_VALUE}",
            Said(),
        ),
        (rf"(?:we|i) {_ADVERBS}(?:are|am) {_ADVERBS}(?:on|at|with) {_VALUE}{_FOR}", Said(needs_slot=True, bare=True)),
    )
]
_VERBAL = pattern(
    rf"{_NAME} {_ADVERBS}(?:(?:is|are|am|was(?= born)|do|does|has|have) "
    rf"(?<!is (?=like )))??{_STATE}(?P<verb>{ANY_VERB}) "
    rf"(?:now )?{_VALUE}"
)
_COPULAR = pattern(
    rf"(?:{_NAME} {_ADVERBS})??(?P<verb>{_COPULA}) {_STATE}(?:(?:set|equal|configured) (?:to|as|at) |like )?{_VALUE}"
)
_CONTRACTED = pattern(rf"(?P<name>.+)'s {_STATE}{_VALUE}")
_SIGNED = pattern(rf"{_NAME} ?(?P<verb>==?>?|:=|(?<!-)->|→) ?{_VALUE}")
_IN_USE = pattern(r"(?<=\w) (?:that )?(?:we|i) (?:use|are using|picked|chose|have|run|set)(?= (?:for|on|in) .+ is )")
_ANNOUNCED = pattern(rf"a new (?:\w+ )?{ATTRIBUTE}")
_OWN_ROLE = pattern(
    rf"i am {_ADVERBS}(?:an? (?!(?:bit|little|tad|lot|big|huge|total|complete|fan|idiot|fool|moron|dummy|few)\b)"
    r"|(?=(?:vegetarian|vegan|pescatarian|diabetic|retired|married|single|(?:left|right).handed)$))"
    rf"{_VALUE}"
)
_RETURNS = pattern(r"\b(?:back|return\w*|restor\w+|revert\w*|reinstat\w+)\b")
_POSTPONES = pattern(r"\b(?:push|bump|scal|dial|cut)\w* (?:\S+ ){0,3}?back\b")
_ADDS = pattern(r"\b(?:also|too$|as well$)")
_ROLE = pattern(r"(?:the|my|our|its|their) |\S+(?: \S+){0,2}'s ")


def readings(text: str) -> Iterator[Said]:
    """The likeliest first."""
    text = _IN_USE.sub("", text)
    for form, said in _FORMS:
        if found := form.fullmatch(text):
            parts = {part: words for part, words in found.groupdict().items() if words}
            name = " for ".join(filter(None, (parts.get("name"), parts.get("topic"))))
            value = parts.get("value") or parts.get("starred", "")
            tone = max(said.tone, _tone(text.replace(value, "")))
            moved = bool(re.search(r"\b(?:mov(?:ed|ing)|relocated)\b", text))
            yield replace(
                said,
                name=name or said.name,
                value=value,
                old=parts.get("old", ""),
                relation=parts.get("relation", said.relation),
                tone=tone,
                moved=moved,
                returns=speaks_of_returning(text.replace(value, "")),
            )
    adds = bool(_ADDS.search(text))
    text = re.sub(r" (?:too|as well)$", "", text)
    verbal, copular = _VERBAL.fullmatch(text), _COPULAR.fullmatch(text)
    if verbal and not (copular and copular.start("verb") < verbal.end("name")):
        relation = relation_of(verbal["verb"])
        # In "the server costs are 5", the word that looks like a verb is a noun.
        is_noun = copular and copular.end("verb") > verbal.end("verb")
        # "I have a new number" announces a value.
        if not (is_noun or _ANNOUNCED.fullmatch(verbal["value"])):
            yield replace(_stated(verbal, adds), relation=relation)
    for name, relation, value in participles(text) if copular else habits(text):
        yield Said(name, value, relation, tone=_tone(text[: -len(value)]), adds=adds)
    if role := _OWN_ROLE.fullmatch(text):
        yield Said("I", role["value"], "is", tone=_tone(text[: role.start("value")]), adds=adds)
    if copular:
        said = _stated(copular, adds)
        turned = replace(said, name=said.value, value=said.name)
        if said.name and not _ROLE.match(said.name):
            # "Ann is the owner of billing" names the slot last.
            yield turned if _ROLE.match(said.value) else replace(turned, needs_slot=True)
        yield said
    if signed := _SIGNED.fullmatch(text):
        yield replace(_CHANGED if signed["verb"][-1] in ">→" else Said(), name=signed["name"], value=signed["value"])
    if not copular and (contracted := _CONTRACTED.fullmatch(text)):
        yield replace(_stated(contracted, adds), needs_slot=" " not in contracted["name"] or not _ROLE.match(text))


def speaks_of_returning(text: str) -> bool:
    """What is pushed back or cut back goes to a new value."""
    return bool(_RETURNS.search(_POSTPONES.sub("", text)))


def _stated(found: re.Match[str], adds: bool) -> Said:
    frame = found.string[: found.start("value")]
    denied = bool(found["no"] or re.search(r" not be $", frame))
    return Said(
        found["name"] or "", found["value"], tone=_tone(frame), denied=denied, adds=adds, changes="should" in frame
    )


def _tone(frame: str) -> Tone:
    # A capital in mid-sentence marks a name, such as New York.
    if _FIRM.search(re.sub(r"(?<= )[A-Z][a-z]+", "", frame)):
        return Tone.FIRM
    return Tone.HINT if re.search(r"\b(?:should|(?:supposed|meant|ought|needs?|has) to)\b", frame) else Tone.NONE
