"""Changes a prompt so that an upstream's complaint does not apply, before it is made or after."""

from msgspec import structs

from doxa.errors import WindowError
from doxa.proxy import counts, prompts
from doxa.proxy.planner import Demand
from doxa.proxy.records import Inquiry, Plan, Rounds, Terms
from doxa.upstream import Complaint
from doxa.wire import Remedy

# A refusal that names no size is taken to be of a prompt that passes the window by this much.
_UNNAMED_EXCESS = 1.3


def plan_round(inquiry: Inquiry, terms: Terms, rounds: Rounds | None = None, demand: Demand | None = None) -> Plan:
    """A plan with its forecast. Neither a guessed window nor an uncertain estimate makes doxa refuse a request."""
    while True:
        try:
            plan = prompts.plan(inquiry, terms, rounds, demand)
        except WindowError:
            if terms.window < terms.most:
                terms = structs.replace(terms, window=min(2 * terms.window, terms.most))
            elif demand is None:
                demand = Demand(Remedy.DROP, counts.hopeful_ratio(inquiry, terms.window))
            else:
                raise
        else:
            return structs.replace(plan, forecast=counts.forecast(plan))


def overflows(plan: Plan, size: int) -> bool:
    """Whether a prompt of this size leaves too little for the reply."""
    return size + plan.budget.reserve // 2 > plan.terms.window


def with_room_for_reply(plan: Plan, size: int) -> Plan:
    """Some engines refuse a prompt whose size and cap pass the window together."""
    inquiry, window = plan.inquiry, plan.terms.window
    # An old tokenizer spends a token on each blank, and no count may have shown that yet.
    blanks = plan.forecast.sample.messages[-1].blanks if plan.forecast else 0
    wary = max(plan.reply_room - max(blanks - plan.sent.prompt // 5, 0), plan.budget.reserve)
    room = min(window - size, wary)
    if overflows(plan, size) or room >= plan.reply_room or room < inquiry.protocol.least_reply(inquiry.request):
        return plan
    body = inquiry.protocol.capped(plan.prompt.body, room)
    return structs.replace(plan, prompt=structs.replace(plan.prompt, body=body))


def shorten(plan: Plan, size: int, is_exact: bool) -> Plan | None:
    """For a prompt that is too long at this size. None if nothing would change."""
    demand = Demand(plan.layout.view.remedy, counts.learn_from_excess(plan, size, is_exact))
    return _again(plan, demand, is_sure=is_exact)


def mend(plan: Plan, complaint: Complaint) -> Plan | None:
    """None if nothing would change."""
    view = plan.layout.view
    if complaint.cause == "length":
        size = complaint.counted or (plan.forecast.high if plan.forecast else plan.sent.prompt)
        if not complaint.counted and size < plan.terms.window:
            size = round(plan.terms.window * _UNNAMED_EXCESS)
        demand = Demand(view.remedy, counts.learn_from_excess(plan, size, is_exact=bool(complaint.counted)))
    elif complaint.cause == "signature":
        demand = Demand(Remedy.KEEP_UNBOUND if view.remedy == Remedy.KEEP else Remedy.DROP)
    elif view.reasoning_gone and view.remedy == Remedy.DROP:
        demand = Demand(Remedy.KEEP)
    else:
        return None
    return _again(plan, demand, is_sure=bool(complaint.counted or complaint.limit))


def _again(plan: Plan, demand: Demand, is_sure: bool) -> Plan | None:
    """Only the upstream's own numbers show that the window is too small. Without them, its own answer stands."""
    try:
        mended = plan_round(plan.inquiry, plan.terms, plan.rounds, demand)
    except WindowError:
        if is_sure:
            raise
        return None
    return None if mended.prompt.body == plan.prompt.body else mended
