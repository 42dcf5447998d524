"""What the upstream's token counts teach about doxa's estimates."""

from collections.abc import Sequence

from msgspec import Raw, structs
from msgspec.json import encode
from xxhash import xxh3_64_intdigest

from doxa.proxy.gauge import Amounts, Counted, Forecast, Gauge, Profile, Sample, Tally
from doxa.proxy.preamble import Preamble
from doxa.proxy.records import Decided, Inquiry, Plan
from doxa.store import Transaction, decisions
from doxa.store.decisions import Sent
from doxa.wire import Json

# The count of a smaller prompt is mostly its template.
_LEAST_FOR_CALIBRATION = 300
# The estimate of digits and of other scripts is that of the costliest tokenizers. Others save this much of each byte.
_MOST_SAVED_A_BYTE = 0.6


def latest_ratio(inquiry: Inquiry, past: Sequence[Sent]) -> float | None:
    """The upstream's count over the estimate, for the newest of these prompts that it counted."""
    alike = (sent for sent in past if (sent.model, sent.protocol) == (inquiry.request.model, inquiry.protocol.name))
    return next((s.counted / s.prompt for s in alike if s.counted and s.prompt >= _LEAST_FOR_CALIBRATION), None)


def hopeful_ratio(inquiry: Inquiry, window: int) -> float:
    """The count of the system prompt and tools over their estimate, with a tokenizer that suits them."""
    preamble = inquiry.preamble(window)
    profile = Profile.of_text(preamble.system + encode(preamble.client_tools).decode())
    return max(1 - _MOST_SAVED_A_BYTE * (profile.digits + profile.foreign) / preamble.size, 0.25)


def gauge_of(inquiry: Inquiry) -> Gauge:
    return inquiry.caches.gauges.get_or_make(inquiry.request.model, Gauge)


def forecast(inquiry: Inquiry, preamble: Preamble, decided: Decided, body: Json) -> Forecast:
    """Of the prompt as it is sent. Only messages that the thread's last prompt lacked are read."""
    protocol, lane = inquiry.protocol, _lane(inquiry, decided.sent)
    tally, profiles, messages = inquiry.caches.tallies.get_or_make(lane, Tally), dict[object, Profile](), []
    for item in body[protocol.history_field][len(inquiry.request.head) :]:
        data = item if isinstance(item, Raw) else encode(item)
        name = xxh3_64_intdigest(memoryview(data))
        profiles[name] = tally.profiles.get(name) or Profile.of_message(protocol.read(data))
        messages.append(profiles[name])
    tools = encode([preamble.tools(decided.layout.view.tools) or preamble.client_tools, protocol.choice_of_tools(body)])
    opening = (preamble.digest, xxh3_64_intdigest(tools))
    profiles[opening] = tally.profiles.get(opening) or Profile.of_text(preamble.system)
    total = Profile.sum([profiles[opening], Profile(most=len(tools) + _LEAST_FOR_CALIBRATION), *messages])
    amounts = Amounts(
        estimate=decided.sent.prompt,
        blanks=total.blanks,
        digits=total.digits,
        foreign=total.foreign,
        reasoning=total.reasoning,
        media=total.media,
        tools=min(len(tools) // 4, preamble.size + preamble.own_size),
    )
    inquiry.caches.tallies.put(lane, structs.replace(tally, profiles=profiles))
    sample = Sample(preamble=opening, messages=tuple(messages), total=total, amounts=amounts)
    return gauge_of(inquiry).forecast(sample, tally)


def window_if_cut(plan: Plan, reply: Json) -> int | None:
    """If the reply's count shows that the engine has cut the prompt: its window, as far as that is known."""
    expected, gauge = plan.forecast, gauge_of(plan.inquiry)
    if not (counted := plan.inquiry.protocol.usage(reply).prompt):
        return None
    if expected.fresh is not None:
        gauge.omits_cached = expected.is_fresh_part(counted)
    if not _may_cut(plan) or gauge.omits_cached or not expected.is_cut_to(counted):
        return None
    gauge.has_cut = True
    return gauge.window_below(expected.high, kept=counted)


def may_be_cut(plan: Plan) -> bool:
    """Whether the prompt is larger than any that this engine, which is known to cut, has read."""
    gauge = gauge_of(plan.inquiry)
    return gauge.has_cut and plan.forecast.high > gauge.largest_read


def learn_from_reply(tx: Transaction, plan: Plan, reply: Json) -> None:
    """Learn from a sound count, and log it."""
    inquiry, expected, sent = plan.inquiry, plan.forecast, plan.sent
    usage, gauge = inquiry.protocol.usage(reply), gauge_of(inquiry)
    if not usage.prompt:
        return
    is_sound = expected.is_sound(usage.prompt) and not gauge.omits_cached
    tally = inquiry.caches.tallies.get_or_make(_lane(inquiry, sent), Tally)
    # After an upstream has trimmed a prompt as it was asked to, the next count does not follow from an earlier one.
    last = Counted(expected.sample, usage.prompt) if is_sound else tally.last if _may_cut(plan) else None
    inquiry.caches.tallies.put(_lane(inquiry, sent), structs.replace(tally, last=last, previous=expected.sample))
    if is_sound:
        gauge.learn(expected, usage.prompt)
        gauge.largest_read = max(gauge.largest_read, usage.prompt)
        decisions.log_usage(tx, inquiry.space.name, sent.thread, sent.number, usage.prompt, usage.cached)


def _may_cut(plan: Plan) -> bool:
    return plan.terms.provider.may_cut and not plan.inquiry.protocol.asks_for_trimming(plan.inquiry.request)


def learn_from_excess(plan: Plan, counted: int, is_exact: bool) -> float:
    """Log the size of a prompt that is too long. Gives that size over the estimate."""
    space, sent, expected = plan.inquiry.space, plan.sent, plan.forecast
    if is_exact and expected.is_sound(counted):
        gauge_of(plan.inquiry).learn(expected, counted)
        with space.db.write(space.name, durable=False) as tx:
            decisions.log_usage(tx, space.name, sent.thread, sent.number, counted, None)
    return min(max(counted / sent.prompt, 0.25), 16)


def _lane(inquiry: Inquiry, sent: Sent) -> tuple[str, ...]:
    return inquiry.space.name, sent.thread, sent.protocol, sent.model
