"""One project's public history, in which the transcripts themselves say whose conversation each is, and who typed."""

import json
import re
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest

HISTORY = Path(__file__).parents[3] / "shared/data/history.tar.xz"
pytestmark = pytest.mark.skipif(not HISTORY.exists(), reason="the public history is absent")
CLIENTS_OWN = ("<local-command", "<task-notification", "[Request interrupted", "This session is being continued")


def records_of(path):
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):
            yield json.loads(line)


def session_and_parent(path):
    first = next(record for record in records_of(path) if "payload" in record or "sessionId" in record)
    if "sessionId" in first:
        return [record["sessionId"] for record in records_of(path) if "sessionId" in record][-1], ""
    meta = first["payload"]
    is_subagent = isinstance(meta["source"], dict)
    return meta["id"], (meta.get("parent_thread_id") or meta["forked_from_id"]) if is_subagent else ""


def typed_in(path):
    """Codex has an event for each typed message, and Claude Code marks or tags all others."""
    for record in records_of(path):
        if record.get("payload", {}).get("type") == "user_message":
            yield record["payload"]["message"]
        elif record.get("type") in ("user", "queue-operation") and not record.get("isMeta"):
            content = record.get("message", record).get("content") or ""
            parts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
            yield from (part for part in parts if not part.startswith(CLIENTS_OWN))


def letters(text):
    return re.sub(r"\[redacted.*|\W", "", text, flags=re.DOTALL)[:60]


@pytest.mark.parametrize(
    "files", [slice(2, 7), pytest.param(slice(None), marks=pytest.mark.slow)], ids=["five", "whole"]
)
def test_history_imports_as_its_conversations_and_no_brief_puts_words_in_the_users_mouth(hooked, tmp_path, files):
    with tarfile.open(HISTORY) as archive:
        members = sorted((member for member in archive if member.isfile()), key=lambda member: member.name)[files]
        archive.extractall(tmp_path, members, filter="data")
    paths = [tmp_path / member.name for member in members]
    parents, typed, quoted = dict(map(session_and_parent, paths)), set(), set()

    for path, parent in zip(paths, parents.values(), strict=True):
        typed.update(() if parent else map(letters, typed_in(path)))
        hooked.run("import", path)
        quoted.update(re.findall(r"^User\b[^:#\n]*(#\w+):", hooked.run("brief"), re.MULTILINE))

    threads = hooked.threads()
    ids = {thread["session"]: thread["thread"] for thread in threads}
    assert {one["session"]: (one["origin"] == "parent", one["parent"]) for one in threads} == {
        session: (bool(parent), ids.get(parent, "")) for session, parent in parents.items()
    }
    the_users = {block.id: block.text for block in hooked.blocks() if block.author == "user" and block.kind == "text"}
    assert quoted and quoted <= the_users.keys()
    assert [text for text in the_users.values() if letters(text) not in typed] == []
