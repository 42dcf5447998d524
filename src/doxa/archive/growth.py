"""Adds messages to a path, and archives their blocks."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from msgspec import Struct, structs

from doxa import tables, tokens
from doxa.archive import ids
from doxa.archive.archive import Archive
from doxa.archive.tombstones import Tombstones
from doxa.clients.calls import MAX_SUBJECT_CHARS, read_call
from doxa.clients.messages import typed, voice
from doxa.clients.outputs import has_failed, is_unchanged_stub
from doxa.records import FORGOTTEN, Action, Block, Message, Node, Part, Piece
from doxa.store import Transaction, blocks, pins, spaces, threads

_GIST_CHARS = 400
_LEAST_TABLE_CHARS = 60
# What a chat template spends around a call or its result, beside the id and the name.
_CALL_TOKENS = 14
_CALL_REACH = 400


class Stale(Exception):
    """Something was forgotten since a trail was begun, so it must be traced again."""


class Trail(Struct):
    """A path through a thread, as one request has it. Once built it is shared, and never changes."""

    thread: str
    epoch: int
    tombstones: Tombstones
    nodes: list[Node] = []
    # For each node: its place in the client's history, or its own bytes where doxa put it there.
    sources: list[int | bytes] = []
    # For each node: the estimated tokens of the path up to and including it.
    totals: list[int] = []
    places: dict[bytes, int] = {}
    # The places of the nodes that hold a table.
    tables: list[int] = []

    def check_epoch(self, tx: Transaction, space: str) -> None:
        if spaces.epoch(tx, space) != self.epoch:
            raise Stale

    def first(self, count: int) -> "Trail":
        """A copy of the first nodes."""
        places = self.places.copy()
        for node in self.nodes[count:]:
            del places[node.mark]
        lists = {name: getattr(self, name)[:count] for name in ("nodes", "sources", "totals")}
        return structs.replace(self, places=places, tables=[p for p in self.tables if p < count], **lists)


class _About(Struct, frozen=True):
    """What a call and its outputs share, and the files that it reads and changes beside its subject."""

    tool: str = ""
    action: Action = ""
    subject: str = ""
    reads: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()


class Growth:
    """`add` does the slow reading with no lock held. `commit` then writes, and gives the blocks their ids."""

    def __init__(self, archive: Archive, trail: Trail, own_tools: Collection[str]) -> None:
        self.trail = trail
        self._archive = archive
        self._own_tools = own_tools
        self._old = len(trail.nodes)
        self._entries: dict[bytes, blocks.NewBlock] = {}
        self._origins: list[list[bytes]] = []
        self._anchors: list[bytes] = []

    def add(self, message: Message, source: int | bytes) -> None:
        trail, meant = self.trail, ids.meaning(message)
        mark = self._mark(meant)
        key = ids.digest(trail.nodes[-1].key if trail.nodes else trail.thread, meant)
        pieces, origins, scrubbed, repeats = [], [], False, Counter[Part]()
        for part in message.parts:
            origin = ids.origin(mark, part, message.role, repeats[part])
            repeats[part] += 1
            text = trail.tombstones.scrub(part.text)
            scrubbed = scrubbed or text != part.text
            pieces.append(self._piece(message, structs.replace(part, text=text), origin))
            origins.append(origin)
        trail.places[mark] = len(trail.nodes)
        if any(piece.shape for piece in pieces):
            trail.tables.append(len(trail.nodes))
        said = trail.nodes[-1].said if trail.nodes else b""
        if any(piece.voice in ("request", "pin") for piece in pieces):
            said = ids.digest(said, mark)
        trail.nodes.append(Node(key, mark, message.role, tuple(pieces), said, scrubbed))
        trail.sources.append(source)
        trail.totals.append((trail.totals[-1] if trail.totals else 0) + sum(piece.tokens for piece in pieces))
        self._origins.append(origins)
        if anchor := ids.call_anchor(message):
            self._anchors.append(anchor)

    def commit(self, tx: Transaction) -> Trail:
        trail, space = self.trail, self._archive.space
        assigned, archived = ids.assign(tx, space, list(self._entries))
        final = {"#" + origin.hex(): block_id for origin, block_id in assigned.items()}
        fresh = []
        for origin, entry in self._entries.items():
            if origin not in archived:
                call = final.get(entry.block.call, entry.block.call)
                fresh.append(structs.replace(entry, block=structs.replace(entry.block, id=assigned[origin], call=call)))
        blocks.insert(tx, space, fresh)
        for place, origins in enumerate(self._origins, self._old):
            node = trail.nodes[place]
            pieces = tuple(
                _forgotten(piece, assigned[o]) if archived.get(o) else structs.replace(piece, block=assigned[o])
                for piece, o in zip(node.pieces, origins, strict=True)
            )
            scrubbed = node.scrubbed or any(piece.forgotten for piece in pieces)
            trail.nodes[place] = structs.replace(node, pieces=pieces, scrubbed=scrubbed)
        added = (piece for node in trail.nodes[self._old :] for piece in node.pieces)
        if pinned := [piece.block for piece in added if piece.voice == "pin"]:
            pins.add(tx, space, pinned)
        parent = trail.nodes[self._old - 1].key if self._old else b""
        threads.put_nodes(tx, space, trail.thread, parent, trail.nodes[self._old :])
        threads.put_anchors(tx, space, trail.thread, self._anchors)
        return trail

    def _mark(self, meant: bytes) -> bytes:
        """Equal messages on a path are numbered from 0, so the first free number is found by bisection."""

        def numbered(repeat: int) -> bytes:
            return ids.digest(self.trail.thread, meant, str(repeat))

        taken = self.trail.places
        if (first := numbered(0)) not in taken:
            return first
        return numbered(bisect_left(range(len(taken)), True, key=lambda repeat: numbered(repeat) not in taken))

    def _piece(self, message: Message, part: Part, origin: bytes) -> Piece:
        text = part.text if part.kind == "image" else self._archive.redact(part.text)
        call = self._find_call(part.call_id) if message.role == "tool" and part.kind != "text" else None
        about = _About(call.tool, call.action, call.subject, call.reads) if call else self._describe(part, text)
        tool, action, subject = about.tool, about.action, about.subject
        if action == "read" and part.kind == "output" and is_unchanged_stub(text):
            # A stub is no version of the file.
            action = ""
        failed = part.failed or (part.kind == "output" and has_failed(action, text))
        is_users = part.kind == "text" and message.role in ("user", "tool")
        said = voice(text) if is_users else ""
        block = Block(
            # Until `commit`, a block goes by its whole origin.
            id="#" + origin.hex(),
            seq=0,
            thread=self.trail.thread,
            kind=part.kind,
            speaker="tool" if said == "output" else "user" if is_users else message.role,
            at=time.time() if message.at is None else message.at,
            text=text,
            tool=tool,
            action=action,
            subject=subject,
            call=call.block if call else "",
            failed=failed,
        )
        files = about.reads if call and not failed else about.changes
        self._entries[origin] = blocks.NewBlock(block, origin, files)

        size = part.weight + (0 if part.kind == "image" else tokens.estimate(part.text))
        if part.kind in ("call", "output"):
            size += _CALL_TOKENS + (len(part.call_id) + len(part.tool)) // 2
        gist = "" if part.kind == "image" else typed(text) if is_users else text
        # What answers a change of a file shows a few of its lines at most, which are not the table.
        may_be_table = (is_users or part.kind == "output") and action not in ("memory", "edit", "write")
        table = tables.parse(text) if may_be_table and len(text) >= _LEAST_TABLE_CHARS else None
        return Piece(
            block=block.id,
            kind=part.kind,
            tokens=size,
            chars=len(part.text),
            gist=gist[:_GIST_CHARS],
            call_id=part.call_id,
            tool=tool,
            action=action,
            subject=subject,
            reads=about.reads,
            failed=failed,
            fixed=part.fixed,
            lasts=part.lasts,
            voice=said,
            has_secret=text != part.text,
            shape=table.shape if table else "",
        )

    def _describe(self, part: Part, arguments: str) -> _About:
        if part.kind != "call":
            return _About()
        if part.tool in self._own_tools:
            return _About(part.tool, "memory")
        call = read_call(part.tool, arguments)
        subject = call.subject
        if call.action == "edit" and not subject:
            # Some editors work on the file that was last opened.
            subject = next((p.subject for p in self._recent_calls() if p.action in ("read", "write", "edit")), "")
        reads = tuple(read.path for read in call.reads if read.path != subject)
        changed = (path for change in call.changes for path in (change.path, change.text * (change.how == "move")))
        changes = tuple(path for path in dict.fromkeys(changed) if path not in ("", subject))
        return _About(part.tool, call.action, subject[:MAX_SUBJECT_CHARS], reads, changes)

    def _find_call(self, call_id: str) -> Piece | None:
        return next((piece for piece in self._recent_calls() if piece.call_id == call_id), None)

    def _recent_calls(self) -> Iterator[Piece]:
        recent = islice(reversed(self.trail.nodes), _CALL_REACH)
        return (piece for node in recent for piece in node.pieces if piece.kind == "call")


def _forgotten(piece: Piece, block_id: str) -> Piece:
    size = min(piece.tokens, 4 * _CALL_TOKENS)
    return structs.replace(
        piece, block=block_id, tokens=size, gist=FORGOTTEN, subject="", reads=(), shape="", forgotten=True
    )
