import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from doxa.archive.growth import keep
from doxa.context.recall import recall as recall_turns
from doxa.records import Message, Part, Thread
from doxa.search import index, models
from doxa.settings import Settings
from doxa.space import Space
from doxa.store import blocks, open_database, spaces
from doxa.store import index as stored

LEXICAL = Settings(embeddings="off")


@pytest.fixture
def space(db):
    return Space(db, "default", LEXICAL)


@pytest.fixture
def hybrid(db):
    space = Space(db, "default", Settings())
    space.archive.record("The invoice is due on Friday.")
    if not space.index.embed_pending():
        pytest.skip("needs the embeddings extra and its model")
    return space


def found(space, query, limit=10):
    return [hit.text for hit in space.index.search(query, limit)]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She owns two parrots", "own parrot"),
        ("He bought a kayak", "buy"),
        ("call getUserById first", "getUserById"),
        ("call getUserById first", "get_user_by_id"),
        ("see src/app/retry_policy.py:12", "retry_policy.py"),
        ("我们明天去北京开会", "北京"),
        ("我的猫很可爱", "猫"),
        ("ภาษาไทยไม่มีช่องว่าง", "ช่องว่าง"),
        ("Das Café in Köln", "cafe koln"),
        ("to be or not to be", "not to be"),
        ("nul \0 and half \ud800 a pair", "pair"),
    ],
)
def test_a_block_is_found_by_its_words(space, text, query):
    for recorded in ("Unrelated remark", text, "另一句话"):
        space.archive.record(recorded)
    assert found(space, query) == [text]


@pytest.mark.parametrize("query", ['"kayak', "kayak AND (", "NOT kayak*", "terms:kayak ^", "kayak' & !x\\", "kayak\0"])
def test_operators_in_a_query_are_text(space, query):
    space.archive.record("a red kayak")
    assert found(space, query) == ["a red kayak"]


def test_an_exact_identifier_beats_its_parts(space):
    for text in ("max retry count, retry count, max", "set MAX_RETRY_COUNT in one of the many files here", "retry"):
        space.archive.record(text)
    assert "MAX_RETRY_COUNT" in found(space, "MAX_RETRY_COUNT")[0]


def test_a_hit_in_a_long_output_shows_the_matching_lines(space):
    lines = [f"step {n} went well" for n in range(3000)]
    lines[2222] = "FATAL: checksum mismatch in shard"
    space.archive.record(text := "\n".join(lines))
    ((block, passage),) = space.index.search("checksum mismatch").items()
    assert block.text == text
    assert lines[2222] in passage.splitlines()
    assert len(passage) <= 600


def test_an_old_block_of_common_words_is_found_behind_many_new_ones(space):
    with space.db.write(space.name):
        space.archive.record("amber birch")
        for n in range(1200):
            space.archive.record(f"{('amber', 'birch')[n % 2]} {n}")
    assert found(space, "birch amber", 1) == ["amber birch"]


def test_a_named_date_or_speaker_decides_between_equals(space):
    space.archive.record("went sailing with friends", "Ann", "2025-03-04")
    space.archive.record("went sailing with family", "Bo", "2025-08-09")
    assert "friends" in found(space, "sailing in March 2025")[0]
    assert "friends" in found(space, "Who was Ann sailing with?")[0]
    assert "family" in found(space, "sailing on 9 August, 2025")[0]


def test_a_handoff_comes_after_the_original(space):
    space.archive.record("the old build broke, since the linker ran out of memory")
    space.archive.keep(b"h", "handoff", "linker memory", "doxa", "default", time.time())
    assert [hit.kind for hit in space.index.search("linker memory")] == ["text", "handoff"]


def test_spaces_share_nothing(space):
    other = Space(space.db, "other", LEXICAL)
    space.archive.record("walnut here")
    other.archive.record("walnut there")
    assert (found(space, "walnut"), found(other, "walnut")) == (["walnut here"], ["walnut there"])


def test_concurrent_writers_index_each_block_once(space):
    def work(n):
        own = Space(space.db, space.name, LEXICAL)
        own.archive.record(f"note{n}")
        return found(own, f"note{n}")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(40))) == [[f"note{n}"] for n in range(40)]
    with space.db.read() as tx:
        assert stored.progress(tx, space.name).passages == 40


def test_a_forgotten_block_leaves_no_trace_in_the_index(tmp_path):
    space = Space(open_database(tmp_path), "default", LEXICAL)
    for n in range(60):
        space.archive.record("zqxjkvwp" if n == 20 else f"filler {n}")
        space.index.catch_up()

    def copies():
        with space.db.write(space.name) as tx:
            space.db.note_erasure(tx)
        space.db.clear_erased()
        return sum(file.read_bytes().count(b"qxjkvwp") for file in tmp_path.iterdir())

    assert copies() > 1
    with space.db.write(space.name) as tx:
        space.index.forget(tx, [21])
    assert copies() == 1  # the block itself
    assert found(space, "zqxjkvwp") == []
    with space.db.write(space.name) as tx:
        space.index.reindex(tx, [21])
    assert found(space, "zqxjkvwp") == ["zqxjkvwp"]
    space.db.close()


def test_meaning_finds_what_shares_no_word_until_it_is_forgotten(hybrid):
    dog = hybrid.archive.record("My dog has been ill all week.")
    assert found(hybrid, "sick puppy") == []
    assert hybrid.index.embed_pending() == 1
    assert found(hybrid, "sick puppy") == ["My dog has been ill all week."]
    assert found(hybrid, "quantum chromodynamics") == []
    with hybrid.db.write(hybrid.name) as tx:
        Space(hybrid.db, hybrid.name, LEXICAL).index.forget(tx, [blocks.get(tx, hybrid.name, [dog])[dog].seq])
        spaces.bump_epoch(tx, hybrid.name)
    assert found(hybrid, "sick puppy") == []


def test_match_by_meaning_alone_says_that_nobody_has_used_the_name(hybrid):
    hybrid.archive.record("Git runs in a pod.")
    hybrid.index.embed_pending()

    answer = recall_turns(hybrid, "Gitpod")

    assert answer.entries and "Nobody has said: Gitpod" in answer.before


def test_search_behind_a_large_backlog_first_embeds_some_of_it(hybrid, monkeypatch):
    monkeypatch.setattr(index, "BACKLOG_WORTH_WAITING_FOR", 0)
    monkeypatch.setattr(index, "_SECONDS_A_PASSAGE", 60)
    hybrid.index.patience = 600
    for text in ("My dog has been ill all week.", *(f"Parcel {number} has left." for number in range(40))):
        hybrid.archive.record(text)

    hybrid.index.prepare()

    assert found(hybrid, "sick puppy") == ["My dog has been ill all week."]


def test_newest_words_of_a_person_are_embedded_first_and_a_pause_comes_before_each_batch(hybrid):
    older, newer = (hybrid.archive.record(f"I have {n} cats.") for n in (2, 3))
    replies = [hybrid.archive.record(f"Reply number {n}.", "assistant") for n in range(20)]
    before_each_batch = []

    def pause():
        sql = "SELECT b.id FROM vectors JOIN passages p USING (space, number) JOIN blocks b USING (space, seq)"
        with hybrid.db.read() as tx:
            before_each_batch.append({block_id for (block_id,) in tx.all(sql + " WHERE p.number > 1")})

    assert hybrid.index.embed_pending(pause) == 22

    assert before_each_batch == [set(), {older, newer, *replies[-6:]}, {older, newer, *replies[-14:]}]


def test_output_that_comes_as_a_users_message_is_not_embedded_sentence_by_sentence(hybrid):
    lines = "".join(f"The worker number {n} has finished its job in time.\n" for n in range(5))
    hybrid.archive.record(lines)
    output = Part("text", f"<returncode>0</returncode>\n<output>\n{lines}</output>")
    keep(hybrid.archive, Thread(id="t"), [Message("user", (output,))])
    hybrid.index.embed_pending()

    with hybrid.db.read() as tx:
        _, (typed,), (output,) = tx.all("SELECT LENGTH(data) FROM vectors ORDER BY number")
    assert typed == 6 * output


@pytest.mark.costly
def test_of_a_huge_log_only_the_ends_are_embedded_and_all_is_found_by_its_words(hybrid):
    log = "".join(f"worker {n} finished the job_{n} in time\n" for n in range(50_000))
    hybrid.archive.keep(b"log", "output", log, "tool", "t", 0)

    assert 2 <= hybrid.index.embed_pending() <= 6
    assert "job_25000 " in next(iter(hybrid.index.search("job_25000").values()))


def test_a_model_that_cannot_load_leaves_search_by_words_and_says_so_once(db, tmp_path, caplog):
    index._start.cache_clear()
    space = Space(db, "default", Settings(embeddings=str(tmp_path)))
    space.archive.record("a red kayak")
    for _ in range(2):
        space.index.prepare()
        assert found(space, "kayak") == ["a red kayak"]
    assert caplog.text.count("by words only") == 1


def test_a_stalled_download_holds_up_no_search(monkeypatch):
    monkeypatch.setattr(models, "PATIENCE", 0.01)
    arrived = threading.Event()
    assert models.Loading(arrived.wait, "Waiting").get() is None
    arrived.set()
