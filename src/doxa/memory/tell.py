"""Applies a message in plain language to the beliefs. The message is archived first, so no failure loses it."""

import json
from datetime import date

from doxa import times
from doxa.beliefs import Change
from doxa.beliefs.notation import Stated, read_time
from doxa.beliefs.operations import Operation
from doxa.beliefs.search import Matcher, SlotValues
from doxa.datalog.syntax import Constant
from doxa.datalog.values import typed
from doxa.errors import DoxaError, UpstreamError
from doxa.language.extraction import INSTRUCTIONS, SCHEMA, claims_in, read_extraction
from doxa.language.reader import MAX_CHARS, read
from doxa.language.slots import Act, Reading, Revert, Slot
from doxa.space import Space
from doxa.store import log
from doxa.text import clip
from doxa.times import Time

_MODEL_SECONDS = 60
_REPLY_TOKENS = 1024


def tell(space: Space, text: str, at: Time = None) -> Change:
    if not isinstance(text, str) or not text.strip():
        raise DoxaError("The message is empty or no text. Say it in words, as in: the db host is alpha")
    # The speaker's own day: "tomorrow" at 23:00 in their zone is not the day after in UTC.
    today = times.read(at).date()
    block_id = space.archive.record(text, "user", at)
    # As archived, so that no secret reaches a model or a claim.
    text = space.archive.redact(text)
    notes: list[str] = []
    answer = None
    if space.settings.model_url and len(text) <= MAX_CHARS:
        try:
            answer = _ask_model(space, text)
        except UpstreamError as error:
            notes.append(f"The built-in reader was used, since the model failed: {error}")

    def apply(operation: Operation, matcher: Matcher) -> None:
        slots = {_slot(values): values for values in matcher.slots_about(text[:MAX_CHARS])}
        reading = _reading(text, answer, list(slots), today, notes)
        for act in reading.acts:
            _undo(operation, matcher, act) if isinstance(act, Revert) else _apply(operation, act, slots)
            operation.settlement.settle()
        if not reading.acts:
            why = f", since it is longer than {MAX_CHARS:,} characters" if len(text) > MAX_CHARS else ""
            notes.append(f"No claim was made{why}. The message is archived as {block_id}.")
        if reading.doubt:
            notes.append(_suggestion(reading.doubt))
        operation.notes += notes

    try:
        return space.beliefs.apply(apply, block_id, at)
    except DoxaError as error:
        raise type(error)(f"{str(error).rstrip('.')}. The message is archived as {block_id}.") from None


def _ask_model(space: Space, text: str) -> str:
    """It runs before the transaction, so no other writer waits for the model."""
    from doxa.upstream.client import complete

    settings = space.settings
    question = json.dumps([settings.model_url, settings.model, INSTRUCTIONS, text])
    if cached := space.read(log.extraction, question):
        return cached
    answer = complete(settings, text, INSTRUCTIONS, SCHEMA, _REPLY_TOKENS, _MODEL_SECONDS)
    if claims_in(answer) is None:
        raise UpstreamError("its answer is not the JSON that was asked for. Check --model-url and --model.")
    with space.db.write(space.name) as tx:
        log.put_extraction(tx, space.name, question, answer)
    return answer


def _reading(text: str, answer: str | None, slots: list[Slot], today: date, notes: list[str]) -> Reading:
    if answer:
        reading = read_extraction(answer, text, slots, today)
        if reading.unfounded:
            notes.append(f"Left out {reading.unfounded} of the model's claims, which the text does not bear out.")
        if reading.acts or not reading.unfounded:
            return reading
    return read(text, slots, today)


def _suggestion(doubt: Act) -> str:
    name = doubt.slot.subject if doubt.slot.relation == "is" else doubt.slot.name
    return f'If {clip(doubt.value, 80)} is the new value of {clip(name, 80)}, say: I meant "{clip(doubt.value, 80)}"'


def _undo(operation: Operation, matcher: Matcher, wish: Revert) -> None:
    latest = matcher.swap_for(wish.target, only_corrections=wish.only_corrections)
    operation.undo(
        latest, whole_message=not wish.target, whole_slot=wish.wholly, only_corrections=wish.only_corrections
    )


def _apply(operation: Operation, act: Act, slots: dict[Slot, SlotValues]) -> None:
    claim, since = _stated(slots, act.slot, act.value), read_time(act.since)
    held, said = slots.get(act.slot), operation.said_at
    if act.kind == "retract":
        operation.retract([claim], "the user said so")
    elif act.kind == "observe" and act.value in act.slot.values:
        # A reason or a date that is given for an old claim must not turn an echo into evidence.
        operation.add(claim, None, None)
    elif act.kind == "observe":
        operation.add(claim, _stated(slots, *act.because) if act.because else None, since)
    elif held and said is not None and said < held.since and not act.marked:
        # An old message tells what was so then, and the newer value stays.
        operation.add_past(claim, said, held.since)
    else:
        operation.supplant(claim, [_stated(slots, *old) for old in act.replaces], since)


def _slot(values: SlotValues) -> Slot:
    current, retired = tuple(map(str, values.current)), tuple(map(str, values.retired))
    return Slot(str(values.subject), str(values.relation), current, retired, values.was_retracted)


def _stated(slots: dict[Slot, SlotValues], slot: Slot, value: str) -> Stated:
    """What memory has already is given exactly as it has it, so that "007" does not become another value."""
    held = next((values for known, values in slots.items() if known.is_same(slot)), None)
    if held is None:
        return Stated((Constant(typed(slot.subject)), Constant(slot.relation), Constant(typed(value))))
    own = (Constant(old, quoted=True) for old in (*held.current, *held.retired) if str(old) == value)
    return Stated((Constant(held.subject), Constant(held.relation), next(own, Constant(typed(value)))))
