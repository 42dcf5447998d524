"""Finds the thread that messages belong to, adds them to a path of its tree, and archives their blocks."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, compress, count, dropwhile, islice, takewhile

from msgspec import Struct
from msgspec.structs import replace

from doxa.archive import ids
from doxa.archive.archive import Archive
from doxa.archive.tombstones import Tombstones
from doxa.clients.calls import MAX_SUBJECT_CHARS, is_doxas_own, read_call
from doxa.clients.messages import authors, is_pin, sent_together, typed, with_seams, without_reminders
from doxa.clients.outputs import has_failed, is_unchanged_stub
from doxa.records import Action, Author, Block, Message, Part, Role, Thread
from doxa.store import Transaction, blocks, erasure, nodes, pins, spaces, threads
from doxa.store.nodes import StoredNode

_CALLS_SEARCHED = 800
# A conversation is known by this many of its first messages.
_MESSAGES_COMPARED = 32
# A fork's source is looked for among this many of the latest threads.
_THREADS_COMPARED = 200
# Looking a run's start up costs as much as it is long. So a longer start is tried only at a size that an anchor notes.
_SHORT_RUN = 128
_ID_CHARS = 10
# The user may well type a scheduled prompt of up to so many characters, such as "continue".
_SHORT_PROMPT = 20


class OpenCall(Struct, frozen=True, kw_only=True):
    """What a call shares with its outputs, and the files that it reads and changes beside its subject."""

    call_id: str = ""
    block: str = ""
    tool: str = ""
    action: Action = ""
    subject: str = ""
    reads: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()


class NewPart(Struct, frozen=True):
    # As the client has it, but for what was forgotten.
    part: Part
    entry: blocks.NewBlock
    call: OpenCall
    was_scrubbed: bool

    @property
    def is_pin(self) -> bool:
        block = self.entry.block
        return (block.author, block.kind) == ("user", "text") and is_pin(typed(block.text))


class NewNode(Struct, frozen=True):
    key: bytes
    mark: bytes
    role: Role
    parts: list[NewPart]


class Growth:
    """Messages to hang under the node `parent`, whose path has the `marks`.

    `add` does the slow reading with no lock held. `commit` then writes, and gives the blocks their ids.
    """

    def __init__(
        self,
        archive: Archive,
        thread: Thread,
        tombstones: Tombstones,
        parent: bytes,
        marks: Collection[bytes],
        earlier_calls: Callable[[], Iterable[OpenCall]] = tuple,
        own_tools: Container[str] = (),
    ) -> None:
        self.added: list[NewNode] = []
        self.parts: list[NewPart] = []
        self._archive, self._thread, self._tombstones, self._parent = archive, thread, tombstones, parent
        self._old_marks, self._marks = marks, set[bytes]()
        self._earlier_calls, self._calls, self._own_tools = earlier_calls, list[OpenCall](), own_tools
        # By its anchors a thread is still known once it is forgotten.
        self._anchors = [ids.digest("thread", thread.id)] if thread.session and not parent else []

    def add(self, *run: Message) -> NewNode:
        """A run of several is sent as one message. Each part keeps the time and the author that it was saved with."""
        whole, now = _joined(run), time.time()
        meant = ids.meaning(whole)
        mark, parts = self._mark(meant), []
        repeats: dict[Part, int] = {}
        for message in run:
            for part, author in zip(message.parts, authors(message, self._thread.origin), strict=True):
                # An origin does not tell authors apart, so equal texts are counted together.
                alike = replace(part, author=None)
                repeats[alike] = repeat = repeats.get(alike, -1) + 1
                parts.append(self._part(message, part, author, ids.origin(mark, part, whole.role, repeat), now))
        self.added.append(NewNode(self._key(meant), mark, whole.role, parts))
        self.parts += parts
        self._marks.add(mark)
        self._anchors += filter(None, [ids.call_anchor(whole)])
        if len(parts) > _SHORT_RUN:
            self._anchors.append(self._size_anchor(_size(whole)))
        return self.added[-1]

    def runs_in(self, together: Sequence[Message], is_new_thread: bool) -> Iterator[list[Message]]:
        """Messages that are sent as one make one node, unless some are archived otherwise. Add each run as it comes.

        A hook or a request may have seen only the first few, and an import only the first parts of a reply. They then
        stay as they are, and keep their ids.
        """
        if is_reply := together[0].role == "assistant":
            together = [replace(reply, parts=(part,)) for reply in together for part in reply.parts]
        if is_new_thread or len(together) == 1:
            yield with_seams(together)
            return
        sizes = [0, *accumulate(map(_size, together))]
        stop_at, noted = {size: stop for stop, size in enumerate(sizes)}, self._noted_sizes(together, sizes[-1])
        start = apart = 0
        while start < len(together):
            stops = {*range(start, min(start + _SHORT_RUN, len(together)) + 1)}
            stops.update(stop_at.get(sizes[start] + size, start) for size in (*noted, sizes[-1]))
            starts = [with_seams(together[start:stop]) for stop in sorted(stops, reverse=True) if stop > start]
            known = [starts[number] for number in self._archived(starts)]
            if not known and not is_reply and apart <= start:
                # Earlier releases archived each message alone, but for a slash command with its body.
                later = [with_seams(together[at : at + n]) for at in range(start + 1, len(together)) for n in (1, 2)]
                apart = start + 1 + max(self._archived(later), default=-2) // 2
            # Where a later one is archived apart, the first stands alone too.
            run = known[0] if known else with_seams(together[start : start + 1 if start < apart else None])
            yield run
            start += len(run)

    def _noted_sizes(self, together: Sequence[Message], most: int) -> list[int]:
        """Those of the thread's long messages. Their anchors outlast a forget, as their blocks' ids do."""
        if len(together) <= _SHORT_RUN:
            return []
        wanted = {self._size_anchor(size): size for size in range(most)}
        with self._archive.db.read() as tx:
            return [wanted[anchor] for anchor in nodes.anchored(tx, self._archive.space, wanted)]

    def _size_anchor(self, size: int) -> bytes:
        return ids.digest("size", self._thread.id, str(size))

    def _archived(self, runs: Sequence[Sequence[Message]]) -> list[int]:
        """The places of those that are. Where a thread has several, one whose node would come next here is first."""
        wholes = list(map(_joined, runs))
        meanings = list(map(ids.meaning, wholes))
        origins = [
            ids.origin(self._mark(m), one.parts[0], one.role, 0) for m, one in zip(meanings, wholes, strict=True)
        ]
        with self._archive.db.read() as tx:
            archived = ids.assign(tx, self._archive.space, origins)[1]
            known = (number for number, origin in enumerate(origins) if origin in archived)
            return sorted(known, key=lambda n: not nodes.blocks_of(tx, self._archive.space, [self._key(meanings[n])]))

    def commit(self, tx: Transaction, knows_authors: bool = False) -> tuple[dict[bytes, str], dict[bytes, bool]]:
        """Each part's block id by its origin, and for those that were archived before, whether they are forgotten.

        A transcript `knows_authors`, and so corrects what the proxy has guessed.
        """
        space, thread, parts = self._archive.space, self._thread.id, self.parts
        entries = [new.entry for new in parts]
        assigned, archived = ids.assign(tx, space, [entry.origin for entry in entries])
        final = {"#" + origin.hex(): block_id for origin, block_id in assigned.items()}
        forgotten = {assigned[origin] for origin in archived if archived[origin]}
        blocks.insert(tx, space, [_with_ids(one, final, forgotten) for one in entries if one.origin not in archived])
        if pinned := [assigned[new.entry.origin] for new in parts if new.is_pin]:
            pins.add(tx, space, pinned)
        old = {assigned[entry.origin]: entry.block.author for entry in entries if archived.get(entry.origin) is False}
        if knows_authors and (corrected := blocks.correct_authors(tx, space, old)):
            threads.draw_again(tx, space, [thread])
            # A client's text is indexed apart from what was said.
            if said := [seq for seq, author in corrected.items() if author in ("user", "agent")]:
                self._archive.reindex(tx, said)
        run = (
            StoredNode(node.key, parent, node.mark, node.role, tuple(assigned[new.entry.origin] for new in node.parts))
            for node, parent in zip(self.added, [self._parent, *(node.key for node in self.added)], strict=False)
        )
        nodes.put_nodes(tx, space, thread, run)
        nodes.put_anchors(tx, space, thread, self._anchors)
        return assigned, archived

    def _key(self, meant: bytes) -> bytes:
        return ids.digest(self.added[-1].key if self.added else self._parent or self._thread.id, meant)

    def _mark(self, meant: bytes) -> bytes:
        """Equal messages on a path are numbered from 0, so the first free number is found by bisection."""
        numbered, repeats = partial(_numbered, self._thread.id, meant), range(len(self._marks) + len(self._old_marks))
        if self._is_free(first := numbered(0)):
            return first
        return numbered(bisect_left(repeats, True, key=lambda repeat: self._is_free(numbered(repeat))))

    def _is_free(self, mark: bytes) -> bool:
        return mark not in self._marks and mark not in self._old_marks

    def _part(self, message: Message, given: Part, author: Author, origin: bytes, now: float) -> NewPart:
        part = replace(given, text=self._tombstones.scrub(given.text))
        text = part.text if part.kind == "image" else self._archive.redact(part.text)
        if author == "user" and not part.author and self._was_scheduled(text):
            author = "client"
        # Until `commit`, a block goes by its whole origin.
        block_id = "#" + origin.hex()
        answered = None
        if part.kind == "call":
            self._calls.append(call := self._read_call(part, text, block_id))
        else:
            is_result = message.role == "tool" and part.kind != "text"
            answered = next((c for c in self._recent_calls() if c.call_id == part.call_id), None) if is_result else None
            call = answered or OpenCall()
        # A stub is no version of the file.
        action = "" if (call.action, part.kind) == ("read", "output") and is_unchanged_stub(text) else call.action
        failed = part.failed or (part.kind == "output" and has_failed(action, text))
        is_message = part.kind == "text" and message.role in ("user", "tool")
        has_moved = part.kind == "call" and message.folder not in ("", self._thread.folder)
        block = Block(
            id=block_id,
            seq=0,
            thread=self._thread.id,
            kind=part.kind,
            speaker=message.role if not is_message else "tool" if author == "tool" else "user",
            at=now if message.at is None else message.at,
            text=text,
            tool=call.tool,
            action=action,
            subject=call.subject,
            call=call.block if answered else "",
            failed=failed,
            author=author,
            branch=self._tombstones.scrub(message.branch),
            folder=self._archive.redact(self._tombstones.scrub(message.folder)) if has_moved else "",
        )
        files = call.changes if part.kind == "call" else () if failed else call.reads
        return NewPart(part, blocks.NewBlock(block, origin, files), call, part.text != given.text)

    def _read_call(self, part: Part, arguments: str, block_id: str) -> OpenCall:
        if part.tool in self._own_tools or is_doxas_own(part.tool):
            return OpenCall(call_id=part.call_id, block=block_id, tool=part.tool, action="memory")
        call = read_call(part.tool, arguments)
        subject = call.subject
        if call.action == "edit" and not subject:
            # Some editors work on the file that was last opened.
            subject = next((c.subject for c in self._recent_calls() if c.action in ("read", "write", "edit")), "")
        changed = (path for change in call.changes for path in (change.path, change.text * (change.how == "move")))
        return OpenCall(
            call_id=part.call_id,
            block=block_id,
            tool=part.tool,
            action=call.action,
            subject=subject[:MAX_SUBJECT_CHARS],
            reads=tuple(read.path for read in call.reads if read.path != subject),
            changes=tuple(path for path in dict.fromkeys(changed) if path not in ("", subject)),
        )

    def _was_scheduled(self, text: str) -> bool:
        """By the model. In a request, nothing else tells such a prompt from a typed one."""
        prompts = [call.subject for call in self._recent_calls() if not call.action and call.subject[_SHORT_PROMPT:]]
        return bool(prompts) and typed(text)[:MAX_SUBJECT_CHARS] in prompts

    def _recent_calls(self) -> Iterator[OpenCall]:
        return islice(chain(reversed(self._calls), self._earlier_calls()), _CALLS_SEARCHED)


def keep(
    archive: Archive,
    thread: Thread,
    messages: Sequence[Message],
    after: bytes = b"",
    asides: int = 0,
    local: Collection[int] = (),
) -> list[bytes]:
    """Archive a run of a transcript's messages, from its start or `after` an archived node. Gives their nodes' keys.

    So many `asides` at the end are sent with nothing, so each is a node. `local` has the places of local commands.
    """
    with archive.db.read() as tx:
        path = archive.path(tx, after)
        epoch, tombstones = spaces.epoch(tx, archive.space), Tombstones(erasure.tombstones_of(tx, archive.space))
        # A forget may leave blocks that are of no thread, and it raises the epoch.
        is_new = not (after or epoch or blocks.of_thread(tx, archive.space, thread.id, 0, 1))
    growth = Growth(archive, thread, tombstones, after, {node.mark for node in path})
    keys: list[bytes] = []
    sent = len(messages) - asides
    for together in (*sent_together(thread.client, messages[:sent]), *([aside] for aside in messages[sent:])):
        made = [key for run in growth.runs_in(together, is_new) for key in [growth.add(*run).key] * len(run)]
        # A reply that is archived in pieces ends at the last of them.
        keys += made[-len(together) :]
    with archive.db.write(archive.space) as tx:
        if spaces.epoch(tx, archive.space) != epoch:
            return keep(archive, thread, messages, after, asides, local)
        if epoch:
            is_local = [place in local for place, message in enumerate(messages) for _ in message.parts]
            _bar_what_a_forget_missed(tx, archive.space, [new.entry for new in growth.parts], is_local)
        archived = growth.commit(tx, knows_authors=True)[1]
        # A client makes its title from the first messages, in words of its own, so it goes where they were forgotten.
        opening = blocks.owners(tx, archive.space, (name for node in path[:_MESSAGES_COMPARED] for name in node.blocks))
        title = "" if any(archived.values()) or any(is_gone for _, is_gone in opening.values()) else thread.title
        note_thread(tx, archive, replace(thread, tip=keys[-1] if keys else b"", title=title), tombstones)
    return keys


def _bar_what_a_forget_missed(
    tx: Transaction, space: str, entries: Sequence[blocks.NewBlock], is_local: Sequence[bool]
) -> None:
    """A later fork's copies of what it took, and local commands that were yet to be archived, up to the next reply."""
    anchors = {entry.origin: ids.forgotten_anchor(entry.block) for entry in entries}
    forgotten = nodes.anchored(tx, space, anchors.values())
    barred = [origin for origin, anchor in anchors.items() if anchor in forgotten]
    if not (barred or any(is_local)):
        return
    archived = ids.assign(tx, space, origins := [entry.origin for entry in entries])[1]
    if lost := [place for place, origin in enumerate(origins) if archived.get(origin, anchors[origin] in forgotten)]:
        end = next((p for p in range(lost[-1] + 1, len(entries)) if entries[p].block.author == "model"), None)
        barred += compress(origins[:end], is_local)
    bar(tx, space, barred)


def bar(tx: Transaction, space: str, origins: Sequence[bytes]) -> None:
    """Forget the blocks that are yet to be archived under these origins."""
    assigned, archived = ids.assign(tx, space, origins)
    erasure.put_blanks(tx, space, {origin: assigned[origin] for origin in origins if origin not in archived})


def _with_ids(entry: blocks.NewBlock, final: dict[str, str], forgotten: Container[str]) -> blocks.NewBlock:
    """An output repeats its call's paths or command, which go with a forgotten call."""
    block = replace(entry.block, id=final[entry.block.id], call=final.get(entry.block.call, entry.block.call))
    if block.call in forgotten:
        return blocks.NewBlock(replace(block, subject=""), entry.origin)
    return replace(entry, block=block)


def _joined(run: Sequence[Message]) -> Message:
    return Message(run[0].role, tuple(part for message in run for part in message.parts))


def _size(message: Message) -> int:
    """The number of its parts, but for reminders, which a request may have and its transcript lack."""
    return sum(part.kind != "text" or bool(without_reminders(part.text)) for part in message.parts)


def find_thread(
    tx: Transaction, space: str, said: Thread, messages: Sequence[Message] = (), protocol: str = ""
) -> Thread:
    """The thread of a conversation that starts with these messages, with all that is known of it.

    A client's session id names it. Without one it is found by its opening, or else by a call that it holds. A
    conversation that came without its id, and now comes with it, is known by its replies, and keeps its thread.
    A request names its `protocol`. A transcript has none.
    """
    if said.session and (known := threads.of_session(tx, space, said.session)):
        return known.updated(said)
    first = messages[:_MESSAGES_COMPARED]
    most_alike = partial(_most_alike, tx, space, first, protocol)
    *opened, unused = _threads_by_opening(tx, space, messages, said.parent)
    # It may have come before with no word of its parent.
    orphans = _threads_by_opening(tx, space, messages, "") if said.parent else []
    by_calls = list(nodes.anchored(tx, space, filter(None, map(ids.call_anchor, first))).values())
    stored = threads.get(tx, space, [*orphans, *opened, unused, *by_calls])
    named = {one.id for one in stored.values() if one.session}
    if said.session:
        if said.origin == "parent":
            # A subagent's calls may lie in its parent's thread too, which it must not take over.
            by_calls = [one for one in by_calls if one in stored and stored[one].origin == "parent"]
        nameless = [one for one in (*orphans, *opened, unused, *by_calls) if one not in named]
        found = most_alike(nameless) or ids.short(ids.digest(said.client, said.session), _ID_CHARS)
        return stored.get(found, Thread(id=found)).updated(said)
    # A request's opening cannot tell one conversation from another, so they share a thread. A new one is begun where
    # that thread has a session, or has lost its opening to a forget, or where a transcript shows other replies.
    latest = opened[-1] if opened and opened[-1] not in named else ""
    is_lost = any(ids.assign(tx, space, _origins(latest, first[:2], "user"))[1].values())
    shared = "" if is_lost or (not protocol and any(m.role == "assistant" for m in first)) else latest
    found = most_alike([*orphans, *opened]) or shared or next(iter(by_calls), unused)
    return stored.get(found, Thread(id=found)).updated(said)


def match_to_source(
    tx: Transaction, space: str, fork: str, messages: Sequence[Message], protocol: str
) -> tuple[list[Message], list[bytes]]:
    """A fork's first request with its originals' times, and the origins of its copies of what was forgotten."""
    answered = _answered(messages)
    recent = [one.id for one in reversed(threads.latest(tx, space, _THREADS_COMPARED))] if answered else []
    if not (source := answered and _most_alike(tx, space, answered, protocol, [*threads.gone(tx, space), *recent])):
        return list(messages), []
    of_the_source = list(_of_each(source, answered))
    names = ids.assign(tx, space, list(chain.from_iterable(of_the_source)))[0]
    stored, timed, barred = blocks.get(tx, space, names.values()), [], list[bytes]()
    # A reply of hidden rounds has no original. It goes if any of the source's other blocks has gone.
    in_source = {name for node in nodes.of_thread(tx, space, source) for name in node.blocks}
    others = blocks.owners(tx, space, in_source - stored.keys()).values()
    may_be_gone = not in_source or any(is_gone for _, is_gone in others)
    for message, old, new in zip(answered, of_the_source, _of_each(fork, answered), strict=True):
        originals = [stored.get(names[origin]) for origin in old]
        if message.role == "user" and not any(originals):
            break
        timed.append(replace(message, at=max((one.at for one in originals if one), default=0) or None))
        is_lost = may_be_gone and message.role == "assistant"
        barred += compress(new, (one.forgotten if one else is_lost for one in originals))
    return [*timed, *messages[len(timed) :]], barred


def is_forgotten(tx: Transaction, space: str, said: Thread, messages: Sequence[Message]) -> bool:
    """Whether the conversation that starts with these messages was archived, and nothing is left of it."""
    thread = find_thread(tx, space, said, messages).id
    was_archived = ids.assign(tx, space, _origins(thread, messages[:_MESSAGES_COMPARED]))[1]
    return bool(was_archived) and not threads.get(tx, space, [thread])


def note_thread(tx: Transaction, archive: Archive, thread: Thread, tombstones: Tombstones) -> None:
    """Store what is known of a thread, without secrets and forgotten texts."""
    threads.describe(tx, archive.space, thread.renamed(lambda name: archive.redact(tombstones.scrub(name))))


def _threads_by_opening(tx: Transaction, space: str, messages: Sequence[Message], parent: str) -> list[str]:
    """The ids that conversations with this opening, this parent and no session have had, and then the next such id."""
    first = list(takewhile(lambda message: message.role != "assistant", messages)) or messages[:1]
    said = [message for message in first if message.role != "system" and _size(message)]
    opening, found = ids.digest(*map(ids.meaning, said or first), *filter(None, [parent])), list[str]()
    while True:
        anchor = ids.digest(opening, str(len(found))) if found else opening
        found.append(nodes.anchored(tx, space, [anchor]).get(anchor) or ids.short(anchor, _ID_CHARS))
        if not ids.assign(tx, space, _origins(found[-1], said or first))[1]:
            return found


def _most_alike(
    tx: Transaction, space: str, messages: Sequence[Message], protocol: str, candidates: Sequence[str]
) -> str:
    """The thread that has archived most of these messages, and a reply among them. Of equal ones the last.

    What follows the last reply is new, also where a forgotten conversation went on with the same words.
    """
    answered = _answered(messages)
    first_replies = [message for message in answered[:_MESSAGES_COMPARED] if message.role == "assistant"]

    def count_archived(thread: str, some: Sequence[Message] = answered) -> int:
        return len(ids.assign(tx, space, _origins(thread, some))[1])

    def has_reply(thread: str) -> bool:
        """A reply of several rounds is archived as those rounds, under the form that the client was shown."""
        asked = [_numbered(thread, ids.meaning(m), 0) for m in opening if m.role == "user"][-1:]
        keys = ids.exchange_keys(protocol, asked, reply)
        return bool(count_archived(thread, first_replies) or nodes.exchange(tx, space, thread, keys))

    opening = list(takewhile(lambda message: message.role != "assistant", messages))
    reply = list(takewhile(lambda message: message.role == "assistant", messages[len(opening) :]))
    return max(filter(has_reply, reversed(candidates)), key=count_archived, default="")


def _answered(messages: Sequence[Message]) -> list[Message]:
    """Up to the last reply."""
    return list(dropwhile(lambda message: message.role != "assistant", reversed(messages)))[::-1]


def _origins(thread: str, messages: Sequence[Message], *roles: Role) -> list[bytes]:
    """Those that the parts of these roles, or of all, would have in a thread."""
    return list(chain.from_iterable(_of_each(thread, [one for one in messages if one.role in roles or not roles])))


def _of_each(thread: str, messages: Sequence[Message]) -> Iterator[list[bytes]]:
    repeats = defaultdict[object, Iterator[int]](count)
    for message in messages:
        mark = _numbered(thread, meant := ids.meaning(message), next(repeats[meant]))
        yield [ids.origin(mark, part, message.role, next(repeats[mark, part])) for part in message.parts]


def _numbered(thread: str, meant: bytes, repeat: int) -> bytes:
    return ids.digest(thread, meant, str(repeat))
