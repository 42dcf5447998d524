"""The parts of migrations that SQL alone cannot do. An export of an older format goes through them too."""

import re

import msgspec

from doxa.clients.messages import authors, brings_a_body
from doxa.records import Message, Part
from doxa.store import pins, threads
from doxa.store.database import Transaction, pack, unpack
from doxa.text import to_text


def upgrade(tx: Transaction, space: str, version: int) -> None:
    """From this format to the latest."""
    if version < 8:
        _list_threads(tx, space)
        _name_authors_by_role(tx, space)
        _convert_views(tx, space)
    if version < 15:
        _check_users_texts(tx, space, has_only_roles=version < 8)
        its_time = "SELECT at FROM blocks b WHERE b.space = file_uses.space AND b.seq = file_uses.seq"
        tx.execute(f"UPDATE file_uses SET at = COALESCE(({its_time}), 0) WHERE space = ?", [space])


def _list_threads(tx: Transaction, space: str) -> None:
    threads.list_all(tx, space)
    # Since format 5 each imported conversation has had a tip, unless it was a subagent's.
    tx.execute(
        "UPDATE threads SET origin = 'parent' WHERE space = ? AND tip IS NULL"
        " AND thread IN (SELECT thread FROM nodes WHERE space = ?)"
        " AND thread NOT IN (SELECT thread FROM requests WHERE space = ?)"
        " AND last > (SELECT MIN(b.seq) FROM blocks b JOIN threads t ON t.space = b.space AND t.thread = b.thread"
        " WHERE b.space = ? AND t.tip IS NOT NULL)",
        [space] * 4,
    )


def _name_authors_by_role(tx: Transaction, space: str) -> None:
    tx.execute(
        "UPDATE blocks SET author = CASE WHEN speaker = 'assistant' THEN 'model' WHEN speaker = 'tool' THEN 'tool'"
        " WHEN speaker IN ('system', 'doxa') THEN 'client' WHEN digest IS NULL THEN 'unknown' ELSE 'user' END"
        " WHERE space = ?",
        [space],
    )


def _check_users_texts(tx: Transaction, space: str, has_only_roles: bool) -> None:
    """Each is judged by its wording. Where only its role was known, its place counts too."""
    in_conversations = tx.all(
        "SELECT b.id, b.thread, b.seq, b.digest, t.origin FROM blocks b JOIN threads t USING (space, thread)"
        " WHERE b.space = ? AND b.author = 'user' AND b.kind = 'text' AND b.digest IS NOT NULL"
        " AND b.thread IN (SELECT thread FROM nodes WHERE space = ?) ORDER BY b.seq",
        [space, space],
    )
    of_skills = tx.all(
        "SELECT thread, seq, data FROM blocks JOIN contents USING (space, digest)"
        " WHERE space = ? AND kind = 'output' AND tool = 'Skill'",
        [space],
    )
    with_a_body = {(thread, seq) for thread, seq, data in of_skills if brings_a_body("output", to_text(unpack(data)))}
    for block, thread, seq, digest, origin in in_conversations:
        text = to_text(unpack(tx.value("SELECT data FROM contents WHERE space = ? AND digest = ?", [space, digest])))
        part = Part("text", text, author=None if has_only_roles else "user")
        is_body = has_only_roles and (thread, seq - 1) in with_a_body
        (author,) = ["client"] if is_body else authors(Message("user", (part,)), origin)
        if brings_a_body("text", text):
            with_a_body.add((thread, seq))
        # Format 7 took a pasted banner for a pin. Three marks may have been meant as one.
        if re.match(r"\s*!![!=*#-]{2}", text):
            pins.remove(tx, space, [block])
        if author != "user":
            tx.execute("UPDATE blocks SET author = ? WHERE space = ? AND seq = ?", [author, space, seq])


def _convert_views(tx: Transaction, space: str) -> None:
    """Format 3 has a handoff as one text. Without its decisions, such a thread takes a step when it goes on."""
    converted = set()
    for (digest,) in tx.all("SELECT digest FROM views WHERE space = ?", [space]):
        key = [space, digest]
        view = msgspec.msgpack.decode(unpack(tx.value("SELECT data FROM views WHERE space = ? AND digest = ?", key)))
        if "handoff" not in view:
            kept = [["kept", [label + "\n", [mark, block]], 0] for mark, block, label in view.pop("kept", ())]
            view["handoff"] = [["handoff", [view.pop("lead", "")], 0], *kept]
            data = pack(msgspec.msgpack.encode(view))
            tx.execute("UPDATE views SET data = ? WHERE space = ? AND digest = ?", [data, *key])
            converted.add(digest)
    tx.many("DELETE FROM decisions WHERE space = ? AND view_digest = ?", [(space, digest) for digest in converted])
