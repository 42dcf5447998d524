"""The same promises on SQLite and on PostgreSQL."""

import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from doxa import DoxaError, Memory
from doxa.archive import ids
from doxa.store import open_database, spaces
from tests.rig.proxies import doxa

AWKWARD = [
    "",
    " ",
    "nul\0byte",
    "half \ud83d pair",
    "'; DROP TABLE blocks; -- %s ?",
    "中文\r\n\ttab",
    "long " * 100_000,
]


@pytest.fixture(autouse=True)
def lexical(monkeypatch, no_settings_from_outside):
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")


def test_any_text_comes_back_exactly_after_reopening(location):
    with Memory(location) as memory:
        recorded = {memory.record(text, speaker=text[:9], thread=text[:9]): text for text in AWKWARD}

    with Memory(location) as memory:
        assert {block_id: memory.recall(block_id)[0].text for block_id in recorded} == recorded
        assert memory.recall("DROP TABLE")[0].text == AWKWARD[4]


def test_spaces_share_nothing(location):
    with Memory(location, "one") as one, Memory(location, "two") as two:
        block_id = one.record("The wombat sleeps.")
        one.observe("wombat --state--> asleep")

        assert two.recall("wombat") == []
        assert two.query("current(S, R, O)") == []
        with pytest.raises(DoxaError, match="no block"):
            two.recall(block_id)
        with pytest.raises(DoxaError):
            two.observe("a --b--> c", because=[block_id])


def test_failed_write_leaves_nothing(location):
    with closing(open_database(location)) as db:
        with pytest.raises(KeyError), db.write("a") as tx:
            spaces.take_seqs(tx, "a", 5)
            raise KeyError
        with db.read() as tx:
            assert spaces.last_seq(tx, "a") == 0


def test_large_block_is_compressed_and_stored_once(location):
    with Memory(location) as memory:
        for thread in "abc":
            memory.record(AWKWARD[-1], thread=thread)

    with closing(open_database(location)) as db, db.read() as tx:
        ((count, size),) = tx.all("SELECT COUNT(*), MAX(LENGTH(data)) FROM contents")
    assert count == 1
    assert size < 5000


def test_colliding_ids_are_told_apart_for_good(location):
    first, second = (number.to_bytes(12) for number in (5, 5 + 36**6))
    with Memory(location) as memory:
        keep = memory._space.archive.keep
        given = [keep(origin, "text", origin.hex(), "user", "t", 0) for origin in (first, second, second, first)]

    assert ids.short(first) == ids.short(second)
    assert given == ["#500000", "#5000001", "#5000001", "#500000"]


def test_eight_processes_write_at_once_and_lose_nothing(location):
    writer = (
        "import sys; from doxa import Memory\n"
        "with Memory(sys.argv[1]) as m:\n"
        "    for n in range(25): print(m.record(f'{sys.argv[2]} {n}')); m.observe(f'w{sys.argv[2]} --wrote--> {n}')"
    )
    command = [sys.executable, "-c", writer, location]
    processes = [subprocess.Popen([*command, str(n)], stdout=subprocess.PIPE, text=True) for n in range(8)]
    printed = [process.communicate()[0].split() for process in processes]

    with Memory(location) as memory:
        for number, block_ids in enumerate(printed):
            assert [memory.recall(i)[0].text for i in block_ids] == [f"{number} {n}" for n in range(25)]
        assert len(memory.query("current(W, wrote, N)")) == 200


def test_newer_format_is_refused_untouched(tmp_path):
    Memory(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "doxa.sqlite3")) as connection, connection:
        connection.execute("UPDATE format SET version = 999")
    before = (tmp_path / "doxa.sqlite3").read_bytes()

    with pytest.raises(DoxaError, match=r"format 999.*Upgrade"):
        Memory(tmp_path)
    assert (tmp_path / "doxa.sqlite3").read_bytes() == before


def test_data_files_are_private_to_their_owner(tmp_path):
    with Memory(tmp_path / "data") as memory:
        memory.record("Private.")
        paths = [tmp_path / "data", *(tmp_path / "data").iterdir()]

        assert len(paths) == 4
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_location_of_the_wrong_type_is_explained():
    with pytest.raises(DoxaError, match="no location"):
        Memory(None)


@pytest.mark.parametrize("place", ["mysql://host/db", "a-file", "not-a-store"])
def test_unusable_location_gets_one_line(place, tmp_path):
    (tmp_path / "a-file").write_text("x")
    (tmp_path / "not-a-store").mkdir()
    (tmp_path / "not-a-store" / "doxa.sqlite3").write_text("x" * 5000)

    result = doxa("recall", "x", "--data", place, cwd=tmp_path)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "formats").glob("format-*")), ids=lambda p: p.name)
def test_store_of_a_released_format_opens_whole(folder, tmp_path, location):
    """`formats/make.py` wrote each of these folders, with the code of its day."""
    shutil.copytree(folder, tmp_path / "old")
    assert doxa("import", folder / "export.jsonl", "--data", location).returncode == 0

    for place in (tmp_path / "old", location):
        with Memory(place) as memory:
            assert memory.recall("wombat")[0].text == "The wombat is called Vráťa."
            assert memory.recall("limits.py")[0].text.startswith("LIMIT = 7350\n")
            assert memory.query("reach(web, Y)") == [{"Y": "db"}]
            assert [belief.object for belief in memory.history("db", "host")] == ["alpha", "beta"]
            assert [str(claim) for claim in memory.revert().added] == ["db --host--> alpha", "backup --from--> alpha"]
