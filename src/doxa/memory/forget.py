"""Removes a text, a block, a claim, a thread or a space from everything that holds it, and from nothing else."""

import re
import time
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec import Struct, structs

from doxa.archive.ids import forgotten_anchor
from doxa.archive.tombstones import Tombstones, make_tombstones, spellings
from doxa.archive.trails import rewrite_strings
from doxa.beliefs import Loss
from doxa.clients.calls import MAX_SUBJECT_CHARS
from doxa.context.instructions import list_instructions, list_pins, pinned_blocks
from doxa.errors import DoxaError, StoreError
from doxa.memory import backlog, derived
from doxa.memory.derived import Traces
from doxa.memory.inventory import spaces_beside
from doxa.records import BLOCK_ID, FORGOTTEN, PINS_THREAD, Block
from doxa.settings import Settings
from doxa.space import Space, opened
from doxa.store import Database, Transaction, blocks, erasure, inventory, nodes, spaces
from doxa.store import threads as stored
from doxa.text import clip, one_line, through_colours, uncoloured

UNFINISHED = (
    "Nothing can recall what was forgotten, but the store's files hold it until a later command or hook can clear them."
)
_CONTEXT_CHARS = 40

LEAST_CHARS = 3
_BATCH = 200
_MARKER = re.compile(r"\[redacted [^\]]*\]")
_CLAIM_CHARS = 80
_OTHER_CASES = "A copy in another letter case stays."
_LEAST_TRACED_CHARS = 10
# A client may write to a transcript for this long after its last message.
_CLOSING_SECONDS = 600
_TEXTS_OF_A_BLOCK = ("text", "thread", "speaker", "tool", "subject", "branch", "folder")
_THREAD_TABLES = ("nodes", "threads", "turns", "excerpts", "told", "bookmarks", "requests", "responses")


class Passage(Struct, frozen=True):
    """The words around the first place where a block holds the text, or the start of a block that goes whole."""

    block: str
    text: str

    @classmethod
    def of(cls, block: Block, redact: Callable[[str], str], forms: Collection[str] = ()) -> "Passage":
        """An older block may hold other secrets than the one that is looked for."""
        plain = uncoloured(block.text)
        places = (redact(plain), plain, f"{block.thread} {block.subject} {block.branch} {block.folder}")
        text = next((place for place in places if any(form in place for form in forms)), places[0])
        start, form = min(((text.find(form), form) for form in forms if form in text), default=(0, ""))
        around = text[max(0, start - _CONTEXT_CHARS) : start + len(form) + _CONTEXT_CHARS]
        return cls(block.id, clip(one_line(around)))


class Forgotten(Struct, frozen=True):
    """The ids of the blocks that lose text, and the number of claims and rules that go or change."""

    blocks: list[str]
    claims: int
    dry_run: bool
    # Says what is left of the text: in another letter case, in a fork, or in the store's files.
    warning: str = ""
    # The threads whose stored prompts and handoffs go.
    threads: list[str] = []
    # Only a preview has the rest, since it repeats what is to be forgotten.
    passages: list[Passage] = []
    losses: list[Loss] = []
    # The pins and instructions that end, or lose words.
    instructions: list[str] = []
    # The text as it is stored in other letter cases, which stay.
    other_cases: list[str] = []

    def __str__(self) -> str:
        """The gravest comes first, and the blocks, which may be many, last."""
        shown = " ".join(self.blocks[:10]) + (" …" if self.blocks[10:] else "")
        verb = "Would forget" if self.dry_run else "Forgot"
        done = f"{verb} it in blocks: {len(self.blocks)}{f' ({shown})' if shown else ''}; in claims: {self.claims}."
        lines = [f"{done} {self.warning}".rstrip()]
        lines += (f"  No longer carries over as it is: {clip(one_line(text))}" for text in self.instructions)
        for loss in self.losses:
            fate = "Goes" if loss.is_erased else "Falls" if loss.falls else "Loses a premise or a reason"
            lines.append(f"  {fate}: {clip(loss.text)}")
        lines += (f"  Stays, unless you forget it too: {clip(text)}" for text in self.other_cases)
        if self.threads:
            lines.append(f"Stored prompts go too, in the threads: {', '.join(self.threads)}.")
        return "\n".join([*lines, *(f"  {passage.block}  {passage.text}" for passage in self.passages)])


def _instructions_lost(space: Space, gone: Container[int], scrub: Callable[[str], str] = str) -> list[str]:
    """The pins and instructions that need the blocks with these seqs, or that `scrub` changes."""
    pins = {pin.text for pin in list_pins(space, gone)}
    anchors = {anchor for one in list_instructions(space, gone) for anchor in one.anchors}
    stays = {pin.text: pin.text in pins for pin in list_pins(space)}
    stays |= {one.text: not anchors.isdisjoint(one.anchors) for one in list_instructions(space)}
    return [space.archive.redact(text) for text in stays if not stays[text] or scrub(text) != text]


class Target(Struct, frozen=True):
    """`expired` threads are not barred from coming back: a client that resumes one still needs its history."""

    kind: Literal["text", "claim", "threads", "expired", "space"]
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> "Target":
        """A text, or a block's id."""
        if not isinstance(text, str) or len(text.strip()) < LEAST_CHARS or text in FORGOTTEN:
            raise DoxaError(
                f"{text!r:.40} cannot be forgotten. Give the exact text, of {LEAST_CHARS} characters or more."
            )
        return cls("text", (text,))


def forget(space: Space, target: Target, dry_run: bool = False) -> Forgotten:
    # A preview needs no lock, and shows the more the further the archive is.
    with suppress(StoreError):
        backlog.archive_messages(space)
        if dry_run:
            space.draw()
    result = _remove(space, target, dry_run)
    if not dry_run and (obstacle := space.db.clear_erased()):
        return structs.replace(result, warning=f"{result.warning} {UNFINISHED} {obstacle}".lstrip())
    return result


def held_elsewhere(space: Space, text: str) -> str:
    """A sentence that names the store's other spaces with this text, if there are any. It is for the store's owner."""
    forms = [form for one in _as_stored(space, text) for form in spellings(one)]
    others = (other for other in spaces_beside(space) if other.name != space.name)
    holders = [one.name for one in others if any(form in held for held in _texts(one) for form in forms)]
    return f"Other spaces hold it too: {', '.join(holders)}. Forget it there with --space." if holders else ""


def hand_on_forgets(former: Settings, space: Space) -> None:
    """To a project's new space, which its transcripts would otherwise bring back what it forgot in the former one."""
    with opened(former) as old:
        stones, anchors = old.read(erasure.tombstones_of), old.read(erasure.forgotten_anchors)
    if stones or anchors:
        with space.db.write(space.name) as tx:
            for stone in stones:
                erasure.put_tombstone(tx, space.name, stone)
            nodes.put_anchors(tx, space.name, "", anchors)
            spaces.bump_epoch(tx, space.name)


def _remove(space: Space, target: Target, dry_run: bool) -> Forgotten:
    with space.db.read() if dry_run else space.db.write(space.name) as tx:
        tx.redactors = {}
        text = target.names[0] if target.kind == "text" else None
        named = blocks.get(tx, space.name, [text]) if text and BLOCK_ID.fullmatch(text) else {}
        if target.kind == "claim":
            result = _forget_claim(tx, space, target.names[0], dry_run)
        elif text and not named:
            result = _forget_text(tx, space, text, dry_run)
        else:
            result = _forget_blocks(tx, space, target, list(named.values()), dry_run)
        if dry_run:
            return result
        dropped = derived.drop(tx, space.name, result.threads)
        space.index.forget(tx, dropped)
        erasure.delete(tx, space.name, dropped)
        erasure.relist_threads(tx, space.name)
        if result.blocks or result.claims:
            # A cached answer is kept under a digest, which does not tell what message it came from.
            erasure.drop_all(tx, space.name, ["extractions"])
        erasure.drop_unused_contents(tx, space.name)
        spaces.bump_epoch(tx, space.name)
        space.db.note_erasure(tx)
    return Forgotten(result.blocks, result.claims, dry_run, result.warning, result.threads)


def expire_all(db: Database, space_of: Callable[[str], Space]) -> dict[str, Forgotten]:
    """What has expired in each space. The store's files are cleared once, for all of them."""
    with db.read() as tx:
        names = inventory.space_names(tx)
    expired = {name: gone for name in names if (gone := expire(space_of(name)))}
    if expired and (obstacle := db.clear_erased()):
        raise StoreError(f"{UNFINISHED} {obstacle}")
    return expired


def expire(space: Space, most: int | None = None) -> Forgotten | None:
    """Forget the threads that are past the settings' age or size, but for their pins. The newest is never too large."""
    days, megabytes = space.settings.keep_days, space.settings.keep_mb
    newest_first = [size for size in space.read(inventory.thread_sizes) if size.thread != PINS_THREAD]
    excess = sum(size.chars for size in newest_first) - megabytes * 2**20 if megabytes else 0
    expired, until = [], time.time() - days * 86_400 if days else 0
    for size in newest_first[::-1][:most]:
        if (days and size.last_at < until) or (excess > 0 and size is not newest_first[0]):
            expired.append(size)
            excess -= size.chars
    if not expired:
        return None
    names = tuple(size.thread for size in expired)
    with space.db.write(space.name) as tx:
        kept = {block.seq: block for block in pinned_blocks(space) if block.thread in names}
        for block in kept.values():
            erasure.rewrite(tx, space.name, structs.replace(block, thread=PINS_THREAD))
        space.index.reindex(tx, kept)
        stored.note_expiry(tx, space.name, min(max(until, expired[-1].last_at + _CLOSING_SECONDS), time.time()))
        return _remove(space, Target("expired", names), False)


def _texts(space: Space) -> Iterator[str]:
    yield from (some.text for some in space.beliefs.claims())
    yield from (some.text for some in space.beliefs.rules())
    with space.db.read() as tx:
        yield from (uncoloured(block.text) for block in remaining_blocks(tx, space.name))


def _as_stored(space: Space, text: str) -> list[str]:
    """The text, and what redaction makes of it. One that is a secret becomes a mere marker, which others share."""
    redacted = space.archive.redact(text)
    return [text] if _MARKER.fullmatch(redacted) else [text, redacted]


def _forget_text(tx: Transaction, space: Space, text: str, dry_run: bool) -> Forgotten:
    texts, redacted = _as_stored(space, text), space.archive.redact(text)
    forms = [form for one in texts for form in spellings(one)]

    def replace(old: str) -> str:
        for form in forms:
            old = old.replace(form, FORGOTTEN)
        return old

    scrub = partial(through_colours, replace)
    changed: dict[int, Block] = {}
    passages, traces = [], Traces()
    other_cases = {one for claim in space.beliefs.claims() for one in _in_any_case(text, scrub(claim.text))}
    for block in remaining_blocks(tx, space.name):
        if (new := _scrubbed(block, scrub, text)) != block:
            changed[new.seq] = new
            passages += [Passage.of(block, space.archive.redact, forms)] if block.kind != "handoff" else []
        elif redacted not in texts and redacted in block.text:
            # The store never held the secret, but this thread's prompts may have.
            traces.block_ids.add(block.id)
        other_cases.update(_in_any_case(text, uncoloured(new.readable)))
    renamed = [clean for old in stored.latest(tx, space.name) if (clean := old.renamed(scrub)) != old]
    ids = [passage.block for passage in passages]
    losses = space.beliefs.forget(tx, set(texts), set(ids), dry_run)
    traces.block_ids.update(ids)
    for form in forms:
        traces.add_whole(form)
        # Only a text that is stored somewhere can have been quoted in part.
        if ids or losses or renamed:
            traces.add_start(form)
            traces.add_parts(form)
    threads = derived.threads_with(tx, space.name, traces) | {thread.id for thread in renamed}
    warning = _OTHER_CASES if other_cases else ""
    result = Forgotten(ids, _count(losses), dry_run, warning, sorted(threads), passages, losses)
    if dry_run:
        return structs.replace(
            result, instructions=_instructions_lost(space, (), scrub), other_cases=sorted(other_cases)
        )
    for block in changed.values():
        erasure.rewrite(tx, space.name, block)
    space.index.reindex(tx, changed)
    for thread in renamed:
        stored.describe(tx, space.name, thread)
        stored.draw_again(tx, space.name, [thread.id])
    derived.rewrite_exchanges(tx, space.name, threads, scrub=scrub)
    erasure.rewrite_responses(tx, space.name, lambda data: rewrite_strings(data, scrub))
    if Tombstones(erasure.tombstones_of(tx, space.name)).scrub(text) != FORGOTTEN:
        for stone in make_tombstones(text):
            erasure.put_tombstone(tx, space.name, stone)
    backlog.scrub(space, scrub)
    return result


def _in_any_case(text: str, within: str) -> list[str]:
    return re.findall(re.escape(text), within, re.IGNORECASE) if text.lower() in within.lower() else []


def _forget_claim(tx: Transaction, space: Space, claim: str, dry_run: bool) -> Forgotten:
    """The messages that state it stay, and so do other claims with the same words."""
    losses = space.beliefs.forget(tx, set(), (), dry_run, claim=claim)
    if not losses:
        raise DoxaError(f"There is no claim {clip(claim, 80)!r}. Write it as `doxa history` prints it.")
    traces = Traces()
    for loss in (loss for loss in losses if loss.is_erased):
        # A list of claims may shorten a long one.
        for form in spellings(loss.text[:_CLAIM_CHARS]):
            traces.add_whole(form)
    threads = derived.threads_with(tx, space.name, traces)
    if not dry_run:
        derived.rewrite_exchanges(tx, space.name, threads)
    return Forgotten(blocks=[], claims=_count(losses), dry_run=dry_run, threads=sorted(threads), losses=losses)


def _count(losses: list[Loss]) -> int:
    return sum(not loss.is_fact for loss in losses)


def _scrubbed(block: Block, scrub: Callable[[str], str], text: str) -> Block:
    names = {name: scrub(getattr(block, name)) for name in _TEXTS_OF_A_BLOCK}
    if len(block.subject) == MAX_SUBJECT_CHARS:
        # A subject is cut short, perhaps in the middle of the text.
        cut = next((n for n in range(len(text), LEAST_CHARS, -1) if names["subject"].endswith(text[:n])), 0)
        names["subject"] = names["subject"][: len(names["subject"]) - cut]
    return structs.replace(block, **names)


def remaining_blocks(tx: Transaction, space: str) -> Iterator[Block]:
    """All that are not forgotten, in the order of archiving."""
    seq = 0
    while batch := blocks.after(tx, space, seq, _BATCH):
        yield from (block for block in batch if not block.forgotten)
        seq = batch[-1].seq


def _forget_blocks(tx: Transaction, space: Space, target: Target, named: list[Block], dry_run: bool) -> Forgotten:
    name, is_all = space.name, target.kind == "space"
    if target.kind == "threads":
        target = Target("threads", stored.with_subagents(tx, name, target.names))
    ids = {b.seq: b.id for b in named} or erasure.of_threads(tx, name, None if is_all else target.names)
    if target.kind == "threads" and not ids:
        raise DoxaError(f"There is no thread {target.names[0]!r} in space {name!r}. `doxa threads` lists them.")
    if is_all:
        losses = [Loss(text=some.text, is_erased=True) for some in space.beliefs.claims()]
        losses += (Loss(text=some.text.strip(), is_erased=True) for some in space.beliefs.rules())
    else:
        losses = space.beliefs.forget(tx, set(), set(ids.values()), dry_run)
    passages, anchors, traces = [], [], Traces()
    traces.block_ids.update(ids.values())
    for block in _by_seq(tx, space, list(ids)):
        anchors.append(forgotten_anchor(block))
        passages += [Passage.of(block, space.archive.redact)] if dry_run else []
        traces.add_parts(block.readable)
        # A pin or a request may be too short to be known by a run of its words.
        if named or (block.kind == "text" and block.speaker == "user" and len(block.text) >= _LEAST_TRACED_CHARS):
            traces.add_start(block.readable)
    whole = () if named else target.names
    # Other threads are told of a thread by its id.
    for trace in [""] if is_all else whole:
        traces.add_whole(trace)
    threads = derived.threads_with(tx, name, traces) | set(whole)
    forks = ", ".join(erasure.threads_with_copies(tx, name, () if is_all or target.kind == "expired" else ids))
    warning = forks and f"A copy of some of it stays in a fork: {forks}. Forget it there too."
    result = Forgotten(list(ids.values()), _count(losses), dry_run, warning, sorted(threads), passages, losses)
    if dry_run:
        return structs.replace(result, instructions=_instructions_lost(space, ids))
    backlog.drop(space, None if is_all else {one.session for one in stored.get(tx, name, whole).values()})
    if target.kind == "expired":
        erasure.drop_threads(tx, name, target.names, ["exchanges", "anchors"])
    else:
        nodes.put_anchors(tx, name, "", anchors)
    texts = {(block.thread, block.text.strip()) for block in named}
    derived.rewrite_exchanges(
        tx, name, threads, lambda thread, text: is_all or thread in whole or (thread, text.strip()) in texts
    )
    space.index.forget(tx, ids)
    (erasure.delete if target.kind == "expired" else erasure.blank)(tx, name, ids)
    if is_all:
        erasure.drop_all(tx, name, (*_THREAD_TABLES, "dismissals", "belief_log", "belief_checkpoints"))
    elif named:
        # An output repeats its call's path or command.
        outputs = erasure.outputs_of(tx, name, ids.values())
        for output in blocks.by_seq(tx, name, outputs).values():
            erasure.rewrite(tx, name, structs.replace(output, subject=""))
        space.index.reindex(tx, outputs)
        erasure.drop_threads(tx, name, [block.thread for block in named], ["responses"])
    else:
        erasure.drop_threads(tx, name, target.names, _THREAD_TABLES)
    return result


def _by_seq(tx: Transaction, space: Space, seqs: list[int]) -> Iterator[Block]:
    for start in range(0, len(seqs), _BATCH):
        yield from blocks.by_seq(tx, space.name, seqs[start : start + _BATCH]).values()
