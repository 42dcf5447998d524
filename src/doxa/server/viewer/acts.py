"""The changes that the page can make. Each is previewed, and is made only while its preview still holds."""

import json
import threading
from collections.abc import Callable, Iterable
from hashlib import blake2b

import msgspec
from msgspec import Struct, structs

from doxa.beliefs import Belief, Change
from doxa.beliefs.notation import ARROW
from doxa.beliefs.results import ON_YOUR_WORD
from doxa.context import instructions
from doxa.errors import DoxaError
from doxa.memory import forget as forgetting
from doxa.server.viewer import beliefs
from doxa.server.viewer.given import Given
from doxa.server.viewer.threads import title_of
from doxa.store.blobs import label
from doxa.text import clip

_LISTED = 200
# A second click must see what the first one did.
_ONE_AT_A_TIME = threading.Lock()


class Effect(Struct, frozen=True, kw_only=True):
    """One kind of thing that an act changes, and which ones. A warning has no lines."""

    title: str
    lines: list[str] = []


class Outcome(Struct, frozen=True, kw_only=True):
    effects: list[Effect]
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


def _shown(effects: list[Effect]) -> object:
    listed = [{"title": one.title, "count": len(one.lines), "lines": one.lines[:_LISTED]} for one in effects]
    return {"effects": listed, "seen": _digest(effects)}


def _digest(effects: list[Effect]) -> str:
    return blake2b(msgspec.json.encode(effects), digest_size=8).hexdigest()


def _effects(lists: dict[str, Iterable[str]]) -> list[Effect]:
    effects = (Effect(title=title, lines=[label(clip(line)) for line in lines]) for title, lines in lists.items())
    return [effect for effect in effects if effect.lines]


def _changed(change: Change, *warnings: str) -> Outcome:
    effects = _effects(
        {
            "Will hold": (claim.text for claim in change.added),
            "Will be retired": (claim.text for claim in change.removed if claim.standing != "fallen"),
            "Will fall, with no support left": (claim.text for claim in change.removed if claim.standing == "fallen"),
            "Will be derived": change.derived,
            "Will no longer be derived": change.dropped,
        }
    )
    return Outcome(effects=[*effects, *(Effect(title=text) for text in warnings)], report=str(change))


def _replaced(claim: Belief, change: Change) -> Outcome:
    successors = (new.id for new in change.added if (new.subject, new.relation) == (claim.subject, claim.relation))
    return structs.replace(_changed(change), successor=next(successors, ""))


def _retract(given: Given, dry_run: bool) -> Outcome:
    claim = beliefs.claim_named(given.space, given.needed("claim"))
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


def _unpin(given: Given, dry_run: bool) -> Outcome:
    pin = next((pin for pin in instructions.list_pins(given.space) if pin.id == given.needed("pin")), None)
    if pin is None:
        raise DoxaError("This pin is no longer there. Reload the page.")
    if not dry_run:
        instructions.remove(given.space, pin.id)
    stays = Effect(title="The message stays in the archive, and in its own thread.")
    return Outcome(effects=[*_effects({"Will no longer carry over": [pin.text]}), stays], report="The pin is removed.")


def _forget(given: Given, dry_run: bool) -> Outcome:
    space, warnings = given.space, []
    if claim := given.text("claim"):
        target = forgetting.Target("claim", (beliefs.claim_named(space, claim).id,))
        warnings.append("Messages that state it stay. To erase its words everywhere, search for them.")
    elif "thread" in given.fields:
        target = forgetting.Target("threads", (given.text("thread"),))
        with space.db.read() as tx:
            count = len(given.tree(tx, given.text("thread")).conversations)
        if count > 1:
            warnings.append(f"{count} conversations open with the same words, and so are one thread. All of them go.")
    else:
        target = forgetting.Target.of(given.needed("text"))
        if dry_run and not given.is_limited and (elsewhere := forgetting.held_elsewhere(space, given.text("text"))):
            warnings.append(elsewhere)
    result = forgetting.forget(space, target, dry_run)
    is_text = target.kind == "text" and result.blocks != list(target.names)
    with space.db.read() as tx:
        trees = [given.tree(tx, thread) for thread in result.threads] if dry_run else []
        titles = [title_of(tx, space.name, tree, one) for tree in trees for one in tree.conversations if one.requests]
    effects = _effects(
        {
            "Pins and instructions that end or lose words": result.instructions,
            "Claims and rules that go": (loss.text for loss in result.losses if loss.is_erased),
            "Claims and facts that fall": (loss.text for loss in result.losses if loss.falls),
            "Claims that lose a premise or a reason": (x.text for x in result.losses if not (x.is_erased or x.falls)),
            "Threads that lose their stored prompts, working memory and saved KV state": titles,
            "Copies in another letter case, which stay unless you forget them too": result.other_cases,
            "Blocks that lose the text" if is_text else "Blocks that go": (
                f"{p.block}  {p.text}" for p in result.passages
            ),
        }
    )
    counts = f"Forgotten. Blocks: {len(result.blocks):,}. Claims and rules: {result.claims:,}."
    return Outcome(effects=[*(Effect(title=text) for text in warnings), *effects], report=f"{counts} {result.warning}")


_ACTS: dict[str, Act] = {
    "retract": _retract,
    "correct": _correct,
    "revert": _revert,
    "restore": _restore,
    "unpin": _unpin,
    "forget": _forget,
}
