"""The changes that the page can make. Each is previewed, and is made only while its preview still holds."""

import json
import threading
from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct, structs

from doxa.beliefs import Belief, Change
from doxa.beliefs.notation import ARROW
from doxa.beliefs.results import ON_YOUR_WORD
from doxa.context.instructions import Instruction, Pin, add_pin, list_instructions, list_pins, remove
from doxa.errors import DoxaError
from doxa.memory import forget as forgetting
from doxa.server.viewer import beliefs, memory
from doxa.server.viewer.given import Given
from doxa.server.viewer.threads import row_of
from doxa.store import decisions
from doxa.text import clip, hashed, label

_LISTED = 200
# A second click must see what the first one did.
_ONE_AT_A_TIME = threading.Lock()


# Each kind of thing that an act changes, and which ones. A warning has no lines.
Effects = dict[str, list[str]]


class Outcome(Struct, frozen=True):
    effects: Effects
    report: str
    # The id of the claim that takes the place of the one that was acted on.
    successor: str = ""


# An act takes whether it is a dry run.
Act = Callable[[Given, bool], Outcome]


def preview(given: Given) -> object:
    return _shown(_act_of(given)(given, True).effects)


def confirm(given: Given) -> object:
    """Gives a report, or else the new preview where the one that was `seen` no longer holds."""
    act = _act_of(given)
    with _ONE_AT_A_TIME:
        effects = act(given, True).effects
        if _digest(effects) != given.needed("seen"):
            return _shown(effects)
        done = act(given, False)
    return {"report": label(done.report), "successor": done.successor}


def _act_of(given: Given) -> Act:
    if (name := given.needed("act")) not in _ACTS:
        raise DoxaError(f"There is no act {name[:40]!r}. Reload the page.")
    return _ACTS[name]


def _shown(effects: Effects) -> object:
    listed = [{"title": title, "count": len(lines), "lines": lines[:_LISTED]} for title, lines in effects.items()]
    return {"effects": listed, "seen": _digest(effects)}


def _digest(effects: Effects) -> str:
    return hashed(msgspec.json.encode(effects), 8).hex()


def _effects(lists: dict[str, Iterable[str]], *warnings: str) -> Effects:
    effects = {title: [label(clip(line)) for line in lines] for title, lines in lists.items()}
    return {warning: [] for warning in warnings} | {title: lines for title, lines in effects.items() if lines}


def _changed(change: Change, *warnings: str) -> Outcome:
    lists: dict[str, Iterable[str]] = {
        "Will hold": (claim.text for claim in change.added),
        "Will be retired": (claim.text for claim in change.removed if claim.standing != "fallen"),
        "Will fall, with no support left": (claim.text for claim in change.removed if claim.standing == "fallen"),
        "Will be derived": change.derived,
        "Will no longer be derived": change.dropped,
    }
    return Outcome(_effects(lists, *warnings), str(change))


def _replaced(claim: Belief, change: Change) -> Outcome:
    successors = (new.id for new in change.added if (new.subject, new.relation) == (claim.subject, claim.relation))
    return structs.replace(_changed(change), successor=next(successors, ""))


def _retract(given: Given, dry_run: bool) -> Outcome:
    claim = beliefs.claim_named(given.space, given.needed("claim"))
    if claim.standing in ("retired", "fallen"):
        raise DoxaError(f"Nothing was done. Since the page showed it, this claim has been ruled out ({claim.reason}).")
    return _changed(given.space.beliefs.retract(claim.id, given.text("reason"), dry_run=dry_run))


def _correct(given: Given, dry_run: bool) -> Outcome:
    """The slot's other values stay, unless `others` says that they go."""
    claim = beliefs.claim_named(given.space, given.needed("claim"))
    subject, relation = beliefs.slot_of(claim)
    if not (value := " ".join(given.needed("value").splitlines()).strip()):
        raise DoxaError("The value is empty. Give the right one, or retract the claim.")
    kept = [] if given.text("others") == "go" else beliefs.other_values(given.space, claim)
    lines = [
        f"{subject} --{relation}--> {json.dumps(value) if ARROW in value else value}",
        *(other.id for other in kept),
    ]
    return _replaced(claim, given.space.beliefs.correct("\n".join(lines), dry_run=dry_run))


def _revert(given: Given, dry_run: bool) -> Outcome:
    claim = beliefs.claim_named(given.space, given.needed("claim"))
    return _replaced(claim, given.space.beliefs.revert(claim.text, dry_run=dry_run))


def _restore(given: Given, dry_run: bool) -> Outcome:
    claim = beliefs.claim_named(given.space, given.needed("claim"))
    change = given.space.beliefs.observe(claim.id, reaffirm=True, dry_run=dry_run)
    return _changed(change, *(note for note in change.notes if note == ON_YOUR_WORD))


def _retract_finding(given: Given, dry_run: bool) -> Outcome:
    quoter = given.quoter()
    text = _as_shown(given, [*memory.findings(quoter, "finding"), *memory.findings(quoter, "refutation")])
    given.space.beliefs.retract(text, given.text("reason"), dry_run=dry_run)
    return Outcome(_effects({"Will be marked as ruled out wherever it is quoted": [text]}), "It is retracted.")


def _pin(given: Given, dry_run: bool) -> Outcome:
    """An instruction by its `id`, or else a new `text`."""
    text = _as_shown(given, list_instructions(given.space)) if given.text("id") else given.needed("text")
    if not dry_run:
        add_pin(given.space, given.text("id") or text)
    return Outcome(_effects({"Will be in every later conversation": [text]}), "It is pinned.")


def _dismiss(given: Given, dry_run: bool) -> Outcome:
    text = _as_shown(given, [*list_pins(given.space), *list_instructions(given.space)])
    if not dry_run:
        remove(given.space, given.text("id"))
    return Outcome(_effects({"Will no longer carry over, but stays in the archive": [text]}), "It is removed.")


def _as_shown(given: Given, standing: Iterable[Pin | Instruction | memory.Finding]) -> str:
    """The `text` that the page has shown, if the one with this `id` still has it."""
    texts = [label(one.text) for one in standing if one.id == given.needed("id")]
    if given.needed("text") not in texts:
        since = f"has changed to: {clip(texts[0])}" if texts else "has been pinned, removed or taken back."
        raise DoxaError(f"Nothing was done. Since the page showed it, this {since}")
    return given.text("text")


def _forget(given: Given, dry_run: bool) -> Outcome:
    space, quoter, warnings = given.space, given.quoter(), []
    if claim := given.text("claim"):
        target = forgetting.Target("claim", (beliefs.claim_named(space, claim).id,))
        warnings.append("Messages that state it stay. To erase its words everywhere, search for them.")
    elif "thread" in given.fields:
        target = forgetting.Target("threads", (given.text("thread"),))
        with space.db.read() as tx:
            count = len(given.tree(tx, quoter.thread(given.text("thread"))).conversations)
        if count > 1:
            warnings.append(f"{count} conversations open with the same words, and so are one thread. All of them go.")
    else:
        target = forgetting.Target.of(given.needed("text"))
        if dry_run and not given.is_limited and (elsewhere := forgetting.held_elsewhere(space, given.text("text"))):
            warnings.append(elsewhere)
    result = forgetting.forget(space, target, dry_run)
    is_text = target.kind == "text" and result.blocks != list(target.names)
    proxied = [quoter.thread(name) for name in result.threads if dry_run and space.read(decisions.latest, name, 1)]
    titles = [row_of(quoter, thread).title for thread in proxied]
    passages = (f"{passage.block}  {passage.text}" for passage in result.passages)
    lists: dict[str, Iterable[str]] = {
        "Pins and instructions that end or lose words": result.instructions,
        "Claims and rules that go": (loss.text for loss in result.losses if loss.is_erased),
        "Claims and facts that fall": (loss.text for loss in result.losses if loss.falls),
        "Claims that lose a premise or a reason": (x.text for x in result.losses if not (x.is_erased or x.falls)),
        "Threads that lose their stored prompts, working memory and saved KV state": titles,
        "Copies in another letter case, which stay unless you forget them too": result.other_cases,
        "Blocks that lose the text" if is_text else "Blocks that go": passages,
    }
    counts = f"Forgotten. Blocks: {len(result.blocks):,}. Claims and rules: {result.claims:,}."
    return Outcome(_effects(lists, *warnings), f"{counts} {result.warning}")


_ACTS: dict[str, Act] = {
    "retract": _retract,
    "correct": _correct,
    "revert": _revert,
    "restore": _restore,
    "retract-finding": _retract_finding,
    "pin": _pin,
    "dismiss": _dismiss,
    "forget": _forget,
}
