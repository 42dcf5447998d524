"""The verbs and the forms in which an English clause names a slot and gives its value. Each form offers one reading."""

import re
from collections.abc import Iterator

from msgspec import Struct

from doxa.language.words import FUNCTION_WORDS, either, listed, pattern

# Relation -> the verbs that state it.
_ONE_VALUE = {
    "lives_in": "lives? (?:in|at|on), living in, resides? in, based in, settled in, (?:moved|relocated) to",
    "works_at": "works? (?:at|for), working (?:at|for), employed (?:at|by), joined(?! (?:an?|the) ), started at, "
    "(?:got|took|started) a (?:new )?job (?:at|with)",
    "works_as": "works? as, working as",
    "works_in": "works? in",
    "reports_to": "reports? to, reporting to",
    "studies_at": "stud(?:y|ies) at, studying at",
    "comes_from": "comes? from",
    "born_in": "born in",
    "birthday": "born on",
    "married_to": "married to",
    "name": "called, named, goes by, go by",
    "runs_on": "runs? (?:on|in|at), running (?:on|in|at), hosted (?:on|in|at), deployed "
    "(?:on|in|to|at), listens? on, listening on, sits? (?:on|in|at)",
    "points_to": "points? (?:to|at), pointing (?:to|at), resolves? to, redirects? to",
    "location": "located (?:in|at), stored (?:in|at|on), kept in, parked (?:in|at|on), "
    "takes? place (?:in|at), held (?:in|at)",
    "date": "scheduled (?:for|on), planned for, happens? on, takes? place on, falls? on",
    "due": "due(?: on| by| at)?",
    "starts": "starts?(?: on| at)?, begins?(?: on| at)?",
    "ends": "ends?(?: on| at| after)?, expires?(?: on| at| after)?, closes? (?:on|at)",
    "leaves": "leaves (?:on|at), departs?(?: on| at)?",
    "arrives": "arrives?(?: on| at)?",
    "costs": "costs?",
    "weighs": "weighs?",
    "owner": "owned by, belongs? to",
    "assignee": "assigned to",
    "manager": "managed by, led by, run by",
    "maintainer": "maintained by",
    "language": "written in",
    "default": "defaults? to",
    "cause": "caused by",
}
_MANY_VALUES = {
    "owns": "owns?",
    "prefers": "prefers?",
    "studies": "stud(?:y|ies), studying",
    "drives": "drives?",
    "likes": "likes?, loves?, enjoys?",
    "dislikes": "dislikes?, hates?",
    "uses": "uses?, using",
    "has": "has got, have got, has, have",
    "speaks": "speaks?",
    "plays": "plays?",
    "knows": "knows",
    "teaches": "teach(?:es)?",
    "manages": "manages?, managing, leads?, leading, runs(?! (?:on|in|at|every|from|until|after)\\b)",
    "maintains": "maintains?, maintaining",
    "works_on": "works? on, working on",
    "depends_on": "depends? on, requires?, relies on",
    "calls": "calls",
    "supports": "supports",
    "contains": "contains?, includes",
    "allergic_to": "allergic to",
}
_RELATIONS = {relation: pattern(either(verbs)) for relation, verbs in (_ONE_VALUE | _MANY_VALUES).items()}
ANY_VERB = either(", ".join((_ONE_VALUE | _MANY_VALUES).values()))

# These tell how things are or are usually done, and give their own name to the relation: `ships_from`.
_HABITS = listed(
    """accept allow answer attend authenticate bank bill bind board build buy charge close collect commute compile
    connect cook cover deliver deploy dock drink earn eat emit employ encrypt expect expire export feed finish fire
    fly go handle hold host import keep land last launch listen live log measure meet offer open output park pay
    practice practise print produce publish read refresh release renew rent report require reset restart retry return
    ride rotate run save seat sell send serve ship shop sit sleep stay store stream swim sync take target track
    train travel trigger wake wear write"""
)
_PREPOSITION = "on|at|in|to|from|with|by|after|every|via|under|through|until"
_HABIT = pattern(
    rf"(?:(?:the |my |our |its |their )?(?P<object>[a-z]+(?: [a-z]+)??) )??(?P<link>{_PREPOSITION}) (?P<value>.+)"
)
# A verb's object may be any of many, but what it counts or puts out is one thing.
_ONE_OBJECT = listed("charge earn expect last measure output return seat target")
LISTED, MANY_VALUED = frozenset(_RELATIONS), frozenset(_MANY_VALUES)
# One subject at a time does these to a thing, so a correction may replace the subject.
HANDED_OVER = listed("owns manages maintains")


def relation_of(verb: str) -> str:
    return next(relation for relation, verbs in _RELATIONS.items() if verbs.fullmatch(verb))


def habits(text: str) -> Iterator[tuple[str, str, str]]:
    """The subject, relation and value of "the club meets on Mondays" or "we store logs in S3"."""
    words = text.split()
    for place, word in enumerate(words[1:-1], 1):
        subject = " ".join(w for w in words[:place] if w not in ("now", "usually", "always", "actually", "still"))
        verb = word if word in _HABITS else _SINGULAR.get(word)
        if not verb or not agrees(subject, word):
            continue
        rest = " ".join(words[place + 1 :])
        if found := _HABIT.fullmatch(rest):
            thing = (found["object"] or "").split()
            if FUNCTION_WORDS.isdisjoint(thing) or (verb, thing) == ("go", ["out"]):
                yield subject, "_".join([_singular(verb), *thing, found["link"]]).lower(), found["value"]
        elif verb in _ONE_OBJECT or re.match(r"[$€£]?\d", rest):
            yield subject, _singular(verb), rest


def agrees(subject: str, verb: str) -> bool:
    """Where it does not agree with what precedes it, as in "the build log" or "always use", a word is no verb of it."""
    is_plural = re.fullmatch(r"i|we|they|(?:the|my|our) .*[^s']s", subject, re.IGNORECASE)
    return bool(is_plural) != verb.endswith("s") or verb.endswith(("ss", "ed", "got", "took"))


def _singular(verb: str) -> str:
    return re.sub(r"(?<![aeiou])y$", "ie", re.sub(r"(?:s|sh|ch|x|o)$", r"\g<0>e", verb)) + "s"


_SINGULAR = {_singular(verb): verb for verb in _HABITS}


class Statement(Struct, frozen=True, kw_only=True):
    """With no `relation`, the name holds both subject and relation."""

    name: str
    value: str
    relation: str = ""
    denied: bool = False


# Nouns that are known to name an attribute, and so show where a name ends and its value begins.
ATTRIBUTE = either(
    """port, version, branch, floor, gate, region, host, hostname, owner, timeout, deadline, budget, email, url,
    address, theme, name, size, limit, colou?r, status, id, number, price, date, time, location, room, path, level,
    priority, language, code, title, lead, manager, maintainer, assignee, reviewer, contact, vendor, provider, user,
    supplier, zone, timezone, city, country, currency, cost, rate, quota, count, capacity, threshold, interval,
    duration, frequency, schedule, format, font, mode, type, tier, model, engine, driver, framework, runtime, protocol,
    domain, endpoint, ip, channel, folder, directory, bucket, repo, username, password, label, tag, licen[cs]e,
    venue, phone, birthday, age, weight, height, width, length, ttl, retention, target, nickname, codename"""
)
_ADVERBS = (
    "(?:(?:now|actually|really|currently|still|also|just|definitely|in fact|recently|officially|once again|again"
    "|presently|always|usually|finally) ){0,3}"
)
_NOT = rf"{_ADVERBS}(?P<no>not |no longer |never )?{_ADVERBS}"
_WE = rf"(?:(?:i|we|they) {_ADVERBS}(?:have |are |am |will )?{_ADVERBS}|let's )?"
_CHANGE = either(
    """chang(?:e|ed), switch(?:ed)?, moved?, updated?, set, bump(?:ed)?, renamed?, rescheduled?, raised?, lower(?:ed)?,
    increased?, decreased?, reduced?, upgraded?, downgraded?, reverted, returned"""
)
_NAME, _VALUE, _RELATION = "(?P<name>.+?)", "(?P<value>.+?)", "(?P<relation>.+?)"
_DEFINITE = r"(?P<name>(?:the|my|our|its|their|his|her|\S+'s) .+?)"
_TO = r"(?:back )?(?:from \S+ )?to"

_ATTRIBUTE_LAST = rf"(?P<name>(?:the|my|our) .*\b{ATTRIBUTE})"
_PARTICIPLE = rf"(?P<verb>(?=\w+(?:ed|ing|n|ue|ic|pt|ld|ot)\b){ANY_VERB})"
_CHOOSES = (
    rf"{_WE}(?:use|using|(?:go|going|went|running) with|picked|chosen?|got|"
    r"(?:put|note|write|jot|mark) down|store|save|record|note|log|(?:settled|decided|agreed|landed) on|locked in)"
)

# These state a relation by their form alone.
_IMPLIED = {
    r"(?:you can )?call (?P<name>me) (?P<value>(?-i:[A-Z]).*)": "name",
    rf"{_NAME} (?:is|am|(?:just )?turned) {_ADVERBS}(?P<value>\d+) years old": "age",
    r"(?P<name>i) (?:am|(?:just )?turned) (?P<value>\d\d)": "age",
    rf"(?P<name>i) am {_NOT}(?P<value>an? .+|vegetarian|vegan|pescatarian|diabetic|retired|married|\w+.handed)": "is",
}
_FORMS = [
    *_IMPLIED,
    rf"there (?:are|is) {_ADVERBS}(?P<value>\d\S*) (?P<relation>[a-z]+) (?:on|in|at) {_DEFINITE}",
    # Set the db host to alpha.
    rf"{_WE}{_CHANGE} (?P<name>.*\b{ATTRIBUTE}(?: (?:for|of) .+?)?) {_TO} {_VALUE}",
    rf"{_WE}(?:set|(?:changed?|updated?)(?= .* to \S+$)) {_DEFINITE} {_TO} {_VALUE}",
    rf"{_NAME} (?:(?:has|was|is|got|been) ){{0,2}}{_ADVERBS}(?:set|changed|updated) {_TO} {_VALUE}",
    rf"{_DEFINITE} (?:is|has been) {_ADVERBS}(?:configured|confirmed|listed|recorded|down|set|known) as {_VALUE}",
    rf"(?:i|we) {_ADVERBS}(?:have|have got|keep|(?:have )?(?:configured|put)) {_DEFINITE} "
    rf"(?:(?:set|configured|down) (?:to|as|at)|as) {_VALUE}",
    rf"(?:record|save|store|note|log|remember|put|write)(?: down)? {_ATTRIBUTE_LAST} (?:down )?as {_VALUE}",
    rf"{_WE}(?:make|made) {_ATTRIBUTE_LAST} {_VALUE}",
    # We use alpha as the db host.
    rf"(?:{_CHOOSES}|we have(?! \w+ed )(?= .* as the )) {_VALUE} "
    rf"(?:(?:set )?as|for(?= .*\b{ATTRIBUTE}(?:$| of ))) {_DEFINITE}",
    rf"(?:(?:we are going|we went|let's go) with|we (?:(?:settled|decided|agreed|landed) on|picked|chose)) {_VALUE} "
    rf"for {_DEFINITE}",
    # The db has a port of 5432.
    rf"{_NAME} {_ADVERBS}(?:has|uses|is using) {_VALUE} (?:as|for) (?:its|their|her|his) {_RELATION}",
    rf"{_DEFINITE} is (?:configured|set up) with {_VALUE} as (?:its|the) {_RELATION}",
    rf"{_NAME} {_ADVERBS}has its {_RELATION} set to {_VALUE}",
    rf"{_NAME} {_ADVERBS}(?:has|have) an? (?:new )?{_RELATION} (?:of(?= \S*\d)|called|named) {_VALUE}",
    rf"{_NAME} {_ADVERBS}has an? (?P<relation>(?:[a-z]+ )?{ATTRIBUTE}) of {_VALUE}",
    rf"{_NAME} {_ADVERBS}(?:has|is having|uses|(?:is|runs|listens|is running) {_ADVERBS}on) "
    rf"(?P<relation>{ATTRIBUTE}) {_VALUE}",
    # Ann is based in Porto. Ann works at Acme.
    rf"{_NAME} (?:is|are|am|was(?= born)|have|has) {_NOT}{_PARTICIPLE} {_VALUE}",
    rf"{_NAME} (?:(?P<helper>do|does) )?{_NOT}(?P<verb>(?!\w+ing\b){ANY_VERB}) {_VALUE}",
    rf"{_NAME} (?:is|are|am) {_ADVERBS}(?P<relation>(?:fly|stay|travell?|deploy)ing (?:at|in|on|to)) {_VALUE}",
    rf"{_NAME} (?:is|are) {_ADVERBS}(?P<relation>(?:[a-z]{{3,}}ed|built|made|sent|paid) (?:by|with|via)) "
    r"(?P<value>(?-i:[A-Z]).*)",
    # Ann is the owner of billing. The db host is alpha.
    rf"(?P<value>(?!(?:the|my|our|its) )[^']+?) is {_NOT}{_DEFINITE}",
    rf"{_NAME} {_ADVERBS}(?:(?:happens|is going) to be|(?-i:is|are)|will be|stays|stands at|has always been"
    rf"|equals|remains) {_NOT}{_VALUE}",
    rf"{_DEFINITE} was (?P<value>yesterday|last \w+|\w+ \w+ ago)",
    rf"{_NAME} ?:?= ?(?P<value>[^=(]+)",
    rf"(?P<name>.+ {ATTRIBUTE}) (?:->|→) {_VALUE}",
    rf"(?P<name>(?:the|our) \S+ (?:.* )?(?-i:[a-z]+)|my .*\b{ATTRIBUTE})'s {_NOT}{_VALUE}",
]
_COMPILED = [(pattern(form), _IMPLIED.get(form, "")) for form in _FORMS]
_AFTER_A_NAME = pattern(
    r" (?:(?:that )?(?:we|i) (?:use|have|are using|picked|chose|agreed on)|in use|right now|today)(?= is | for the )"
)


def readings(text: str) -> Iterator[Statement]:
    """The likeliest first."""
    text = _AFTER_A_NAME.sub("", text)
    for form, implied in _COMPILED:
        if found := form.fullmatch(text):
            parts = found.groupdict()
            verb = parts.get("verb")
            if verb and "helper" in parts and not (parts["helper"] or agrees(parts["name"], verb.split()[0])):
                continue
            stated = parts.get("relation") or (relation_of(verb) if verb else implied)
            yield Statement(
                name=parts["name"],
                value=parts["value"],
                relation=re.sub(r" (?=(?:at|in|on|to|by|with|via)$)", "_", stated),
                denied=bool(parts.get("no")),
            )
    for name, relation, value in habits(text):
        yield Statement(name=name, relation=relation, value=value)
