"""`recall`, as a model and the command line get it."""

import json
import re
from datetime import date, datetime, timedelta

import pytest
from msgspec import structs

from doxa import DoxaError, tokens
from doxa.context.recall import PAGE_TOKENS, hits_for
from doxa.memory.forget import Target, forget
from doxa.memory.imports import import_transcript
from doxa.space import Space
from doxa.store import blocks, turns
from doxa.tools import table
from doxa.tools.actions import Actions
from tests.context.conftest import CAUSE, CURE, REASON, with_a_past
from tests.rig.projects import Project, edit, run
from tests.rig.sessions import Rollout
from tests.rig.stories import prose


def first_id(text):
    return re.search(r"#[0-9a-z]{6}", text)[0]


def test_question_gives_its_turn_with_the_answer(tmp_path, location):
    found = with_a_past(Project(tmp_path, location)).recall("Why were the invoices short?")

    assert all(text in found for text in ("2026-05-04", "Why are the invoices short", CAUSE))
    assert "weakly" not in found and "mailer" not in found


def test_topic_that_never_came_up_is_not_found_and_a_weak_match_says_so(shop):
    assert shop.recall("Where is the terraform state of the export kept?").startswith("Nothing matches")
    assert re.match(r"These match only weakly.*Nobody has said: tokyo", shop.recall("mailer retries in tokyo"))


def test_what_was_said_comes_before_what_was_printed_and_copies_fold(project):
    read = ("Read", "     1\tretryPolicy = backoff(3)", {"file_path": "/shop/net.py"})
    for day in range(1, 6):
        project.conversation(f"2026-05-0{day}").turn("Look at it.", "Seen.", read)
    project.conversation("2026-04-01").turn("How often?", "The retry policy allows three attempts.")

    found = project.recall("retry policy")

    assert found.count("backoff(3)") == 1 and found.index("three attempts") < found.index("backoff(3)")


def test_keywords_get_a_short_answer_and_a_question_a_longer_one(project):
    for day in range(1, 10):
        reply = f"The ledger export of region {day} is split by month, and each part is signed before it is sent."
        project.conversation(f"2026-05-0{day}").turn(f"Look at the ledger export, part {day}.", reply)

    assert 0 < project.recall("ledger export").count("region") < 6
    assert project.recall("how is the ledger export split").count("region") == 8
    assert project.recall("how is the ledger export split for auditors").count("region") == 9


def test_start_of_a_reply_is_quoted_before_its_asides(project):
    result = "Nothing is wrong with the code: the disk of the build machine was full."
    asides = " ".join(
        f"Step {number} of the pipeline took {number} minutes, as on any other day." for number in range(40)
    )
    project.conversation("2026-05-01").turn("Why did the release pipeline fail?", f"{result} {asides}")

    assert result in project.recall("release pipeline")


def test_words_that_end_in_a_path_are_searched_for(project):
    moved = ("Bash", "", {"command": "git mv lib/ledger ledger"})
    project.conversation("2026-05-01").turn("Move it.", "Moved.", moved)
    project.conversation("2026-05-02").turn("Where do temp refs go?", "Temp refs are kept under refs/ledger for a day.")

    assert "for a day" in project.recall("temp refs refs/ledger")


def test_lead_in_comes_with_its_short_items(project):
    reply = "The transport stats now have three phases:\n- discover\n- fetch\n- push"
    project.conversation("2026-05-01").turn("Split the stats.", reply)

    assert "three phases: - discover - fetch - push" in project.recall("transport stats phases")


def test_id_without_its_hash_mark_can_be_searched_in(shop):
    block = re.search(r"You #(\w+)", shop.recall("invoices short"))[1]

    assert shop.recall(f"{block} export") == shop.recall(f"#{block} export")


def test_error_matches_without_its_numbers_and_comes_with_its_cure(shop):
    found = shop.recall("listen tcp 10.0.0.7:8080: bind: operation not permitted")

    assert CURE in found and found.count("bind: operation not permitted") == 1


@pytest.mark.parametrize(
    "query",
    [
        "What did we do in June 2026?",
        "since:2026-06",
        "--since 2026-06-01 --until=2026-06-02",
        "Where did I leave branch feature/mail?",
        "branch:feature/mail",
    ],
)
def test_time_or_branch_gives_dated_conversations_with_their_outcomes(shop, query):
    found = shop.recall(query)

    assert all(text in found for text in ("2026-06-02", "Add a retry", "lookups take 2 ms")) and "2026-05" not in found


@pytest.mark.parametrize(
    ("when", "months"),
    [
        ("from 2025-04-01 to 2025-06-30", [4, 5, 6]),
        ("between April and May 2025", [4, 5]),
        ("in May and June 2025", [5, 6]),
        ("from November to March 2025", [3]),
        ("from 2025-05-10 to June 2025", [5, 6]),
        ("since May 2025", [5, 6, 7]),
        ("after May 2025", [6, 7]),
        ("before 2025-06-01", [3, 4, 5]),
        ("until April 2025", [3, 4]),
        ("after April 2025 and before July 2025", [5, 6]),
        ("in 2025", [3, 4, 5, 6, 7]),
        ("in 2024", []),
        ("before 2026", [3, 4, 5, 6, 7]),
        ("on 15.04.2025", [4]),
        ("in mid-April 2025", [4]),
        ("in the first half of May 2025", [5]),
        ("in early April 2025", []),
        ("at the end of April 2025", [4]),
        ("in the last week of April 2025", []),
        ("from late April to early June 2025", [5]),
        ("until:2025/4/15", [3, 4]),
        ("SINCE:2025-06-16", [7]),
        ("since:2025-06-2 Until:2025", [6, 7]),
    ],
)
def test_question_about_a_span_of_time_gives_all_of_it(project, when, months):
    for month in range(3, 8):
        project.conversation(f"2025-0{month}-15").turn("Go on.", f"Step {month} is through.")

    assert sorted(map(int, re.findall(r"Step (\d)", project.recall(f"What did we do {when}?")))) == months


def test_filter_finds_old_matches_behind_any_number_of_newer_ones(tmp_path, location, monkeypatch):
    monkeypatch.setattr("doxa.search.lexical._POSTINGS", 5)
    project = Project(tmp_path, location)
    old = project.conversation("2026-03-05", branch="old")
    old.turn("Ship it.", "The push went to the mirror.", run("make", "ERROR in the old parser"))
    for number in range(8):
        project.conversation("2026-04-05").turn(
            "Ship it.", f"Push {number} is through.", run(f"make {number}", "ERROR")
        )

    for narrowed in (f"thread:{old.thread}", "until:2026-03", "branch:old"):
        assert "to the mirror" in project.recall(f"push {narrowed}")
        assert "old parser" in project.recall(f"ERROR by:tool {narrowed}")
        assert ["mirror" in hit.text for hit in hits_for(project.space, f"push {narrowed}", 3)] == [True]


def test_author_that_a_transcript_has_corrected_is_found(tmp_path, location):
    project = Project(tmp_path, location)
    block = project.space.archive.record("The wombat is asleep.", "tool")
    project.space.catch_up()
    with project.space.db.write(project.space.name) as tx:
        blocks.correct_authors(tx, project.space.name, {block: "user"})

    assert [hit.id for hit in hits_for(project.space, "wombat by:user", 5)] == [block]


def test_doxas_own_answers_crowd_out_nothing_however_many(project, monkeypatch):
    monkeypatch.setattr("doxa.search.lexical._POSTINGS", 5)
    project.conversation("2026-03-05").turn("Look.", "Seen.", run("file wombat.csv", "wombat.csv: UTF-8 text"))
    echoes = [run(f"doxa recall wombat --limit {number}", f"Echo {number}: wombat") for number in range(9)]
    project.conversation("2026-04-05").turn("Recall it.", "Done.", *echoes)

    assert "UTF-8 text" in (found := project.recall("wombat")) and "Echo" not in found
    assert {hit.source for hit in hits_for(project.space, "wombat", 10)} == {
        f"{kind} of Bash: file wombat.csv" for kind in ("call", "output")
    }


def test_command_is_found_behind_many_that_start_like_it_or_end_in_a_path(tmp_path, location):
    project = Project(tmp_path, location)
    longer = [run(f"go test 100%_{number}", f"part {number}") for number in range(70)]
    project.conversation("2026-03-05").turn("Test.", "Done.", run("cd shop && go test 100% | tail", "all"), *longer)
    project.conversation("2026-03-06").turn("Look.", "Done.", edit("/shop/a.go"), run("wc /shop/a.go", "7 lines"))

    assert "\nall\n" in project.recall("go test 100%") and "part 69" in project.recall("go test")
    assert "7 lines" in project.recall("wc /shop/a.go")


def read_on(project, query, **options):
    pages = [project.recall(query, **options)]
    while following := re.search(r'Next: recall\("(.*)"\)', pages[-1]):
        pages.append(project.recall(following[1], **options))
    return pages


@pytest.mark.parametrize("query", ["conf.py", "conf.py since:2026-03", "by:model", "by:user", "by:user branch:main"])
def test_list_reads_on_to_its_end(project, query):
    for number in range(5):
        project.conversation(f"2026-03-0{number + 1}").turn(f"Take step {number}.", "Done.", edit("/shop/conf.py"))

    pages = read_on(project, query, limit=2)

    assert len(pages) == 3 and re.findall(r"(?m)^2026-03-0(\d)", "".join(pages)) == [*"54321"]


def test_general_question_beside_a_filter_lists_what_the_filter_leaves(project):
    old = project.conversation("2026-03-05", branch="user-agent").turn("Name the client.", "The header is set.")
    old.turn("Never log the header.", "Noted.").turn("Go on.", "All is through.")
    project.conversation("2026-04-05").turn("Never mind what happened.", "What we did is done.")

    for narrowed in ("branch:user-agent", f"thread:{old.thread}", "until:2026-03"):
        for question in ("what happened?", "What did we do?"):
            found = project.recall(f"{question} {narrowed}")
            assert "All is through." in found and "2026-04" not in found
        asked = "".join(read_on(project, f"what did I ask? {narrowed}", limit=2))
        assert re.findall(r"#\w+: (\w+)", asked) == ["Go", "Never", "Name"]
        assert "Go on" not in project.recall(f"What did I tell you never to do? {narrowed}")
    with pytest.raises(DoxaError, match="The nearest: user-agent"):
        project.recall("what did we do on branch user-agnet?")


def test_question_beside_a_filter_keeps_its_subject_and_its_author(project):
    work = project.conversation("2026-03-05").turn("Add tests for the cart.", "Three tests are added.")
    work.turn("Paint it.", "It is green.").turn("Always sign the release notes.", "Noted.")

    for question in ("what did I say about tests since:2026-03", f"what tests did we add thread:{work.thread}"):
        assert "tests" in project.recall(question) and "Paint" not in project.recall(question)
    assert "Always sign" in project.recall("what are my instructions since:2026-03").split("\n")[1]
    assert "green" not in (said := project.recall("what did I say on branch main?")) and "Paint it." in said
    with pytest.raises(DoxaError, match="The nearest: main"):
        project.recall("what did we do on branch master?")
    assert project.recall("what changed in branch protection?").startswith("Nothing matches")
    assert project.recall("what did we commit in January 2026?").startswith("No conversation")
    assert "nothing of the kind" in project.recall("what have I told you never to do? branch:main")


@pytest.mark.parametrize(
    "query",
    [
        "what did we do last time?",
        "what did we do last?",
        "what happened last?",
        "What's the latest?",
        "recent work",
        "what was the last task?",
        "Where did I leave off in March 2026?",
        "summary of March 2026",
        "what happened with branch main?",
        "what did we do on main?",
    ],
)
def test_question_with_no_topic_lists_conversations(project, query):
    project.conversation("2026-03-05").turn("Paint the cart.", "The cart is green.")

    assert re.search(r"2026-03-05, \w+, claude, branch main", project.recall(query))


@pytest.mark.parametrize(
    "query",
    [
        "what did the user ask for last?",
        "what did I ask most recently?",
        "what did I just say?",
        "what was the last thing I said?",
        "my last message",
        "What was the user's most recent request?",
    ],
)
def test_question_on_the_users_last_words_gives_them_newest_first(project, query):
    work = project.conversation("2026-03-05").turn("Always sign the last message.", "Noted.")
    work.turn("Paint the cart.", "The cart is green.")

    assert re.findall(r"User #\w+: (\w+)", project.recall(query)) == ["Paint", "Always"]


@pytest.mark.parametrize("query", ["continue by:user", "tests in March 2026", '"go on" since:2026-03'])
def test_keyword_or_quotation_beside_a_filter_is_searched_for(project, query):
    project.conversation("2026-03-05").turn("Go on, continue with the tests.", "They pass.")
    project.conversation("2026-03-06").turn("Paint the cart.", "The cart is green.")

    assert "continue with" in (found := project.recall(query)) and "cart" not in found


def test_question_about_nothing_but_a_file_gives_its_changes(shop):
    for question in ("what changed in export.py?", "Who edited `src/export.py`, and why?"):
        assert shop.recall(question) == shop.recall("export.py")
    assert "last changed by" not in shop.recall("why is export.py paged?")


def test_long_list_is_counted_only_so_far_and_reads_on_to_its_end(project, monkeypatch):
    monkeypatch.setattr("doxa.context.pages._MOST_COUNTED", 3)
    monkeypatch.setattr("doxa.store.database._FIRST_BATCH", 1)
    for day in range(1, 8):
        project.conversation(f"2026-03-0{day}").turn("Go on.", "Done.", edit("/shop/conf.py"))

    pages = "".join(read_on(project, "conf.py", limit=2))

    assert re.findall(r"left out: ([\w ]+)", pages) == ["3 or more", "3 or more", "1"]
    assert re.findall(r"(?m)^2026-03-0(\d)", pages) == [*"7654321"]


def test_filters_narrow_a_files_changes(tmp_path, location):
    project = Project(tmp_path, location)
    works = [project.conversation(f"2026-03-0{day}", branch=f"b{day}") for day in (1, 2, 3)]
    for work in works:
        work.turn("Go on.", "Done.", edit("/shop/conf.py"))

    for narrowed in ("branch:b2", f"thread:{works[1].thread}", "since:2026-03-02 until:2026-03-02"):
        assert set(re.findall(r"2026-03-0(\d)", project.recall(f"conf.py {narrowed}"))) == {"2"}


@pytest.mark.parametrize("most_runs", [1, 2, 3])
def test_filter_finds_all_of_a_scattered_branch_also_after_a_forget(tmp_path, location, monkeypatch, most_runs):
    monkeypatch.setattr("doxa.store.index._MOST_RUNS", most_runs)
    monkeypatch.setattr("doxa.store.index._FIRST_BATCH", 1)
    project = Project(tmp_path, location)
    for day in range(1, 7):
        work = project.conversation(f"2026-03-0{day}", branch="odd" if day % 2 else "even")
        work.turn(f"Ship it with key{day}.", f"Push {day} is through.")

    def days():
        return sorted(hit.text[5] for hit in hits_for(project.space, "push branch:odd", 10))

    assert days() == [*"135"]
    forget(project.space, Target.of("key1"), False)
    assert days() == [*"135"]


def test_turn_that_forks_have_copied_comes_once_and_crowds_out_no_other(project):
    project.conversation("2026-03-01").turn("Which queue had the mailer?", "The mailer's queue was Redis.")
    work = project.conversation("2026-03-05").turn("Pick a queue.", "The mailer queue is Kafka.", edit("/shop/q.py"))
    for number in range(12):
        import_transcript(project.space, work.fork(f"fork-{number}").path)

    for query in ("q.py", "by:user", "What is the mailer queue?"):
        assert project.recall(query).count("Pick a queue.") == 1
    assert "Redis" in project.recall("What is the mailer queue?")


@pytest.mark.parametrize("is_rewound_in_the_fork", [False, True])
def test_copy_that_stands_is_shown_and_not_the_rewound_one(project, is_rewound_in_the_fork):
    work = project.conversation("2026-03-05").turn("Look around.", "It is a shop.")
    before = work.last
    work.turn("Pick a queue.", "The mailer queue is Kafka.", edit("/shop/q.py"))
    fork = work.fork("fork")
    import_transcript(project.space, fork.path)
    rewound = fork if is_rewound_in_the_fork else work
    rewound.last = before
    rewound.user("Paint it.")
    import_transcript(project.space, rewound.path)

    for query in ("q.py", "by:user", "What is the mailer queue?"):
        assert (found := project.recall(query)).count("Pick a queue.") == 1 and "rewind" not in found
    assert re.search(r"taken back by a rewind: User #\w+: Pick", project.recall(rewound.path.stem))


def test_after_and_before_leave_their_own_day_out_and_are_text_with_no_date(project):
    for day in (1, 2, 3):
        project.conversation(f"2026-03-0{day}").turn("Style it.", f"Card {day} has before:hidden now.")

    for query, days in {
        "after:2026-03-02": "3",
        "before:2026-03-02": "1",
        "after:2026-02 before:2026-04": "321",
    }.items():
        assert re.findall(r"Card (\d)", project.recall(query)) == [*days]
    assert "has before:hidden" in project.recall("before:hidden")


@pytest.mark.parametrize(
    ("branch", "query"),
    [("v1.2", "where did I leave v1.2"), ("fix/#42-ümlaut", "where did I leave fix/#42-ümlaut?"), ("dev", "on dev")],
)
def test_known_branch_of_any_spelling_is_a_place(project, branch, query):
    project.conversation("2026-03-01", branch=branch).turn("Paint it.", "It is green.")
    project.conversation("2026-03-02").turn("Paint it anew.", "It is red.")

    assert "green" in (found := project.recall(query)) and "red" not in found


def test_paragraph_in_chinese_is_quoted_by_its_sentences(project):
    others = "".join(f"第{number}个模块的单元测试全部通过，覆盖率也提高了。" for number in range(20))
    project.conversation("2026-03-05").turn(
        "为什么结账很慢？", f"{others}问题出在 Redis 的连接池上，它的大小只有五个。"
    )

    assert all("它的大小只有五个" in project.recall(query) for query in ("Redis", "连接池"))


@pytest.mark.parametrize(
    ("reply", "query", "wanted"),
    [
        ("Done. Use pnpm. All green.", "pnpm", "Use pnpm."),
        ("Done. Port is 8443. I changed the config of the staging cart as well.", "8443", "Port is 8443."),
        ("原因是数据库连接池太小。我把连接池改成了50。", "连接池", "改成了50"),
        ("原因是数据库连接池太小。我把连接池改成了50。", "我们之前为什么把连接池改大了？", "连接池太小"),
        ("Причина в таймауте шлюза. Я увеличил таймаут до 30 секунд.", "Что мы решили про таймаут шлюза?", "30 секунд"),
    ],
)
def test_short_sentence_and_question_in_another_script_are_answered(project, reply, query, wanted):
    project.conversation("2026-03-05").turn("Go on.", reply)

    assert wanted in project.recall(query) and "Nothing matches" in project.recall("Что мы решили про дирижабль?")


@pytest.mark.parametrize(
    ("said", "on_it", "on_something_else", "verdict"),
    [
        ("Wie ist das mit dem Cache?", "Wo ist der Cache?", "Wie ist das mit dem Zeppelin?", "Nothing matches"),
        ("Où est le cache pour nous ?", "Où est le cache ?", "Où est le zeppelin pour nous ?", "Nothing matches"),
        ("¿Qué hay con el caché?", "¿Dónde está el caché?", "¿Qué hay con el zepelín?", "Nothing matches"),
        ("Co jest z tym cache?", "Co jest z cache?", "Co jest z tym sterowcem?", "These match only weakly"),
    ],
)
def test_grammar_of_another_language_is_no_topic(project, said, on_it, on_something_else, verdict):
    project.conversation("2026-03-05").turn(said, "OK.")

    assert project.recall(on_it).startswith("<recalled") and project.recall(on_something_else).startswith(verdict)


def test_one_word_of_another_language_is_a_term(project):
    project.conversation("2026-03-05").turn("Which format?", "The key is in DER format, under the MIT licence.")

    assert all(
        "weakly" not in project.recall(query) and "licence" in project.recall(query) for query in ("der", "MIT DER")
    )


def test_last_session_is_a_list_unless_it_has_a_topic(project):
    project.conversation("2026-03-01").turn("Why the logout?", "The last session expired too soon.")
    project.conversation("2026-03-05").turn("Paint it.", "It is green.")

    assert all("green" in project.recall(query) for query in ("previous session", "list conversations"))
    assert "green" not in (found := project.recall("last session expired")) and "too soon" in found


def test_sentence_that_is_too_long_for_the_answer_is_cut_and_not_missed(project):
    project.conversation("2026-03-05").turn("Explain.", "needle " + "漢字の" * 150)

    assert "needle 漢字の" in project.recall("needle")


def test_changes_of_a_name_that_several_files_have_say_which(project):
    work = project.conversation("2026-03-05")
    for part in ("cart", "mail"):
        work.turn("Go on.", "Done.", edit(f"{project.folder}/src/{part}/index.ts"))

    assert re.findall(r"src/(\w+)/index.ts last changed", project.recall("index.ts")) == ["mail", "cart"]
    assert ", last changed" in project.recall("cart/index.ts")


def test_offset_and_limit_may_be_of_any_size(project):
    project.conversation("2026-03-05").turn("Paint it.", "It is green.")

    assert "only 1" in project.recall("by:user", start=10**30) and "Paint" in project.recall("by:user", limit=10**30)


def test_paging_is_text_to_a_search_and_an_offset_is_said_not_to_count(project):
    work = project.conversation("2026-03-05").turn("Upgrade from 16.", "Done.").turn("Next.", "It rolls.")

    assert "Upgrade from 16" in project.recall("from 16") and "offset" not in project.recall("upgrade from 16")
    assert "offset does not count" in Actions(project.space).recall("upgrade", offset=1)
    assert "Next." in (found := project.recall(f"{work.thread} from 0 by:user")) and "It rolls" not in found


def test_id_counts_wherever_it_stands(project):
    work = project.conversation("2026-03-05").turn("Paint the cart.", "The cart is green.").turn("Next.", "It rolls.")
    project.conversation("2026-03-06").turn("Paint the cart anew.", "The cart is red.")
    outline = project.recall(work.thread)

    assert project.recall(f"thread {work.thread}") == project.recall(f"what happened in {work.thread}?") == outline
    assert "red" not in (found := project.recall(f"cart in thread {work.thread}")) and "is green" in found
    assert project.recall(f"show thread `{work.thread}`") == outline
    assert f"The nearest thread: {work.thread}" in project.recall(f"{work.thread[1:]} cart")
    for form in ("show {}", "read block `{}`", "{}?"):
        assert project.recall(form.format(first_id(outline))) == project.recall(first_id(outline))


def test_blocks_are_found_for_ones_own_words_and_for_a_date_alone(project):
    project.conversation("2026-03-05").turn("Never touch the ledgers.", "Noted.").turn("Pin it.", "It is 2024-06-20.")

    assert [hit.text for hit in hits_for(project.space, "What have I told you never to do?", 3)] == [
        "Never touch the ledgers."
    ]
    assert hits_for(project.space, "2024-06-20", 3)[0].text == "It is 2024-06-20."


def test_latest_version_is_the_latest_within_a_filter(project):
    for month in (3, 4, 5):
        write = ("Write", "Written.", {"file_path": "/shop/conf.py", "content": f"MONTH = {month}"})
        project.conversation(f"2026-0{month}-05").turn("Set it.", "Done.", write)

    assert "MONTH = 4" in project.recall("latest conf.py until:2026-04")
    assert "first seen there" in project.recall("conf.py since:2026-05")


def test_date_in_quotes_is_text(project):
    project.conversation("2026-05-04").turn("Pin it.", "We pin the payment API to 2024-06-20.")

    assert "put it in quotes" in project.recall("2024-06-20")
    assert "We pin" in project.recall('"2024-06-20"') and "We pin" in project.recall("`2024-06-20`")


def test_list_of_conversations_reads_on_to_its_end_within_one_day_and_keeps_to_a_limit(project):
    for number in range(7):
        project.conversation("2026-03-05", branch="dev").turn(f"Go on with {number}.", f"Step {number} is through.")
    project.conversation("2026-03-05").turn("Go on.", "Step 9 is through.")

    pages = read_on(project, "What did we do in March 2026? branch:dev", limit=3)

    assert len(pages) == 3 and sorted(re.findall(r"Step (\d)", "".join(pages))) == list("0123456")


def test_filters_narrow_a_threads_outline(project):
    work = project.conversation("2026-03-05").turn("Begin.", "It is begun.")
    work.fields["gitBranch"] = "dev"
    work.turn("Finish.", "It is finished.")

    found = project.recall(f"{work.thread} branch:dev")

    assert "is finished" in found and "is begun" not in found
    assert "The filters leave 0." in project.recall(f"{work.thread} since:2026-04")


@pytest.mark.parametrize(
    "later", ["<command-name>/exit</command-name>", "<local-command-stdout>Set model to opus</local-command-stdout>"]
)
def test_turn_stays_on_its_branch_when_the_client_later_writes_from_another(tmp_path, location, later):
    project = Project(tmp_path, location)
    work = project.conversation("2026-03-02", "main")
    work.user("Mend the mail queue on a branch.")
    work.call("Bash", "Switched to a new branch 'fix/mail'", command="git checkout -b fix/mail")
    work.fields["gitBranch"] = "fix/mail"
    work.reply("The mail queue now drains.")
    work.fields["gitBranch"] = "main"
    work.user(later)
    work.turn("Write the changelog.", "The changelog is written.")
    assert "now drains" in project.recall("mail queue branch:fix/mail")
    assert "now drains" not in project.recall("mail queue branch:main")
    assert "is written" in project.recall("changelog branch:main")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cd ../mail && git commit -am 'Drain the queue'", ""),
        ("git checkout -b fix/mail && git commit -am 'Drain the queue' && git checkout -", "Switched to branch 'main'"),
    ],
)
def test_turn_is_also_on_a_branch_that_it_committed_to(tmp_path, location, command, output):
    project = Project(tmp_path, location)
    commit = run(command, f"[fix/mail 4f3a9c1] Drain the queue\n{output}")
    work = project.conversation("2026-03-02").turn("Mend the mail queue.", "The mail queue now drains.", commit)
    work.turn("Describe the mail queue.", "The mail queue is described.")

    for query in ("mail queue branch:fix/mail", "where did I leave fix/mail?", f"{work.thread} branch:fix/mail"):
        assert "now drains" in project.recall(query) and "is described" not in project.recall(query)
    assert "on branch main, with a commit to branch fix/mail" in project.recall("mail queue drains branch:main")


SWITCHED_AND_BACK = "Switched to a new branch 'fix/all'\nSwitched to branch 'main'"


def test_turn_is_on_each_branch_that_it_committed_to_quietly(tmp_path, location):
    project = Project(tmp_path, location)
    work = project.conversation("2026-03-02")
    work.user("Mend each on its own branch.")
    for branch, command, output in [
        ("fix/loud", "git commit -am 'Mend the bell'", "[fix/loud 4f3a9c1] Mend the bell"),
        ("fix/seen", "git log -1", "Start"),
        ("fix/quiet", "git add -A && git commit -q -m 'Mend the door'", ""),
        ("fix/quiet", "git commit -qam More && git switch fix/seen", "Switched to branch 'fix/seen'"),
        ("main", "git switch -c fix/all && git commit -qam All && git switch -", SWITCHED_AND_BACK),
    ]:
        work.fields["gitBranch"] = branch
        work.call("Bash", output, command=command)
    work.reply("Both are mended.")
    work.turn("Thanks.", "You are welcome.")

    assert sorted(project.space.read(turns.branches)) == ["fix/all", "fix/loud", "fix/quiet", "main"]
    loud, quiet = (project.recall(f"where did I leave fix/{name}?") for name in ("loud", "quiet"))
    assert "Both are mended" in quiet and "Mend the bell" not in quiet and "Mend the bell" in loud


@pytest.mark.parametrize("time", ["in June 2026", "since May 2026", "between 1 June 2026 and 30 June 2026"])
def test_question_about_a_file_is_narrowed_to_the_time_that_it_names(project, time):
    project.conversation("2026-04-05").turn("Note the first release.", "It is noted.", edit("NEWS.md"))
    project.conversation("2026-06-05").turn("Add the summer's.", "It is added.", edit("NEWS.md"))

    found = project.recall(f"Who changed NEWS.md {time}?")

    assert "Add the summer's" in found and "first release" not in found
    project.conversation("2026-07-05").turn("Is NEWS.md too long?", "NEWS.md may stay as it is.")
    assert "may stay" in project.recall("What did we say about NEWS.md in July 2026?")


def test_nested_path_is_not_the_file_of_its_name_at_the_top(project):
    project.conversation("2026-04-05").turn("Mend the export.", "It is mended.", edit(f"{project.folder}/index.ts"))
    project.conversation("2026-04-06").turn("Add a route.", "It is added.", edit(f"{project.folder}/api/index.ts"))
    inside = project.conversation("2026-04-07", cwd=f"{project.folder}/api")
    inside.turn("Sort the routes.", "They are sorted.", edit(f"{project.folder}/api/index.ts"))

    project.conversation("2026-04-08").turn("Rename one.", "It is renamed.", run("sed -i s/a/b/ index.ts", ""))

    found = project.recall("api/index.ts")

    assert re.findall(r"User: (\w+)", found) == ["Sort", "Add"]


def test_commit_whose_line_comes_with_a_later_poll_is_on_the_branch_that_it_names(project, tmp_path):
    rollout = Rollout(tmp_path, "slow", git={"branch": "main"})
    rollout.user("Commit it.")
    for tool, arguments, output in [
        ("exec_command", {"cmd": "git commit -am Mend"}, "Process running with session ID 7\nOutput:\n"),
        ("write_stdin", {"session_id": 7, "chars": ""}, "Process exited with code 0\nOutput:\n[fix/a 4b63c50] Mend"),
    ]:
        rollout.add("response_item", type="function_call", name=tool, call_id=tool, arguments=json.dumps(arguments))
        rollout.add(
            "response_item", type="function_call_output", call_id=tool, output=f"Wall time: 1 seconds\n{output}"
        )
    rollout.reply("It is in.")
    import_transcript(project.space, rollout.path)

    assert "Commit 4b63c50: Mend" in project.recall("branch:fix/a")


@pytest.mark.parametrize(("question", "is_weak"), [("the login page", True), ("the video page", False)])
def test_turn_that_has_only_one_word_of_the_topic_is_a_weak_match(project, question, is_weak):
    project.conversation("2026-04-05").turn("Shorten the video page.", "I changed the video page to one clip.")
    for day in range(1, 4):
        project.conversation(f"2026-05-0{day}").turn("Is the token good?", f"The login of day {day} went through.")

    assert ("only weakly" in project.recall(f"What did we change in {question}?")) == is_weak


def test_every_branch_is_known_once_whether_checked_out_or_committed_to(tmp_path, location):
    project = Project(tmp_path, location)
    for checked_out, committed_to in [("main", "Fix/a"), ("main", "main"), ("", "zürich"), ("fix-b", "fix_b")]:
        commit = run("cd ../other && git commit -am Go", f"[{committed_to} 4f3a9c1] Go")
        project.conversation("2026-03-02", branch=checked_out).turn("Go on.", "It went on.", commit)

    assert sorted(project.space.read(turns.branches)) == ["Fix/a", "fix-b", "fix_b", "main", "zürich"]


def test_time_lists_each_conversation_with_its_last_outcome_in_that_time(tmp_path, location):
    project = Project(tmp_path, location)
    long = project.conversation("2026-03-30").turn("Plan the move.", "The move is planned.")
    long.turn("Pack the boxes.", "The boxes are packed.")
    long.start += timedelta(days=5)
    long.turn("Unpack the boxes.", "The shelves are full.")
    project.conversation("2026-03-31").turn("Paint the hall.", "The hall is green.")

    march = project.recall("What did we do in March 2026?")

    assert re.findall(r"hall is green|move is planned|are packed|are full", march) == ["hall is green", "are packed"]


@pytest.mark.parametrize(("query", "is_weak"), [("lfs checkout", False), ("lfs checkout invoices", True)])
def test_log_that_has_only_a_part_of_the_query_is_a_weak_match(shop, query, is_weak):
    log = run("gh run view 7 --log", "Run actions/checkout\n  lfs: false\n  submodules: false")
    shop.conversation("2026-06-20").turn("Why is the build red?", "A blank line was left over.", log)

    answer = shop.recall(query)

    assert "lfs: false" in answer and ("only weakly" in answer) == is_weak


def test_kind_of_branch_is_a_topic_and_a_slip_in_a_branchs_name_gets_the_nearest(project):
    answer = "A remote-tracking branch is only a local copy."
    project.conversation("2026-03-05", branch="fix/login-form").turn("Explain.", answer)

    assert answer in project.recall("remote-tracking branch")
    with pytest.raises(DoxaError, match="The nearest: fix/login-form"):
        project.recall("Where did I leave fix/login-frm?")
    project.conversation("2026-03-06", branch="SHOP-12").turn("Go on.", "The fix/login-fort idea is dropped.")
    assert "is dropped" in project.recall("what about fix/login-fort?")
    assert "is dropped" in project.recall("Where did I leave SHOP-12?")


def test_filters_narrow_a_search(shop):
    def days(query):
        return sorted(set(re.findall(r"2026-\d\d-\d\d", shop.recall(f"meaningful commits {query}"))))

    thread = re.search(r", in (\w+)", shop.recall("invoices short"))[1]

    assert days("") == ["2026-05-04", "2026-05-20", "2026-06-02"]
    assert days("until:2026-05-20") == days("branch:main") == ["2026-05-04", "2026-05-20"]
    assert days("since:2026-05-21 by:user") == ["2026-06-02"]
    assert days(f"thread:{thread}") == ["2026-05-04"] and days("by:agent") == []


def test_own_words_are_the_users_and_no_agents(shop):
    today = shop.conversation().turn("Never touch the ledgers folder.", "I will not.")
    today.turn("<task-notification>Never mind the tests, you told me.</task-notification>", "Right.")

    found = shop.recall("What have I told you never to do?")

    assert "Never touch the ledgers folder." in found and "Never mind" not in found and "commits" not in found


def test_path_gives_who_changed_it_when_and_why(shop):
    shop.conversation("2026-06-09").turn("Speed it up.", "It streams now.", edit(f"{shop.folder}/src/export.py"))

    found = shop.recall("export.py")

    assert found.index("2026-06-09") < found.index("Speed it up.") < found.index("2026-05-04") < found.index(REASON)


@pytest.mark.parametrize(
    ("path", "changing", "leaving"),
    [
        ("package.json", "npm install --save-dev zod 2>&1 | tail -3", "npm install --omit dev && npm i -g zod"),
        ("package.json", "cd web && pnpm remove moment", "pnpm install --frozen-lockfile"),
        ("go.mod", "go get example.com/cobra@latest", "go install example.com/lint@latest"),
        ("pyproject.toml", "uv add httpx", "uv pip install httpx"),
        ("Cargo.toml", "cargo add serde", "cargo add --dry-run serde"),
    ],
)
def test_list_of_dependencies_is_changed_by_its_package_manager(project, path, changing, leaving):
    project.conversation("2026-03-01").turn("Swap the library.", "It is swapped.", run(changing, ""))
    project.conversation("2026-03-02").turn("Set it up.", "It is set up.", run(leaving, ""))

    found = project.recall(path)

    assert re.findall(r"User: (\w+)", found) == ["Swap"] and "changed by #" in found


def test_path_says_that_its_file_was_deleted_and_gives_the_text_that_it_had(project):
    old = project.conversation("2026-05-04")
    old.turn("Show the notes.", "Seen.", run("cat notes.md", "Ship on Fridays."))
    old.turn("Tidy up.", "Tidied.", run("rm notes.md", ""))

    found = project.recall("notes.md")

    assert "deleted by #" in found and "Ship on Fridays." in found


def test_path_that_a_file_was_moved_to_gives_the_move_and_the_changes_under_its_former_name(project):
    project.conversation("2026-03-01").turn("Add a cart.", "It is added.", edit(f"{project.folder}/src/cart.py"))
    project.conversation("2026-03-02").turn("Rename it.", "Renamed.", run("git mv src/cart.py src/basket.py", ""))
    project.conversation("2026-03-03").turn("Start anew.", "Started.", edit(f"{project.folder}/src/cart.py"))

    found = project.recall("basket.py")

    assert re.findall(r"User: (\w+)", found) == ["Rename", "Add"] and "src/cart.py moved to src/basket.py by" in found
    assert "moved to src/basket.py" in project.recall("cart.py")


def test_file_is_followed_through_each_move_that_took_place(project):
    project.conversation("2026-03-01").turn("Add a cart.", "Added.", edit("cart.py"))
    project.conversation("2026-03-02").turn("Tax it.", "Taxed.", edit("tax.py"))
    project.conversation("2026-03-03").turn("Rename it.", "Renamed.", run("git mv cart.py basket.py", ""))
    work = project.conversation("2026-03-04").turn("Shorten it.", "Done.", run("git mv basket.py bag.py", ""))
    work.user("Merge them.")
    work.reply({"type": "tool_use", "id": "refused", "name": "Bash", "input": {"command": "git mv tax.py bag.py"}})
    work.user([{"type": "tool_result", "tool_use_id": "refused", "content": "Exit code 128", "is_error": True}])
    work.turn("Leave it.", "Left.")

    assert re.findall(r"User: (\w+)", project.recall("bag.py")) == ["Shorten", "Rename", "Add"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("TaskOutput", {"task_id": "b71x"}), ("Read", {"file_path": "/tmp/tasks/b71x.output"}), ("", {})],
)
def test_command_that_ran_in_the_background_gives_what_it_printed_later(project, tool, arguments):
    start = run("make soak", "Command running in background with ID: b71x. Output is written to /tmp/tasks/b71x.output")
    later = [
        ("TaskOutput", "another job", {"task_id": "b71x2"}),
        *[(tool, "412 rounds passed", arguments)] * bool(tool),
    ]
    project.conversation("2026-03-01").turn("Soak it.", "Started.", start, *later)

    found = project.recall("make soak")

    assert ("412 rounds passed" if tool else "this is not how it ended") in found and "another job" not in found


def test_command_whose_output_nobody_read_gives_the_notice_of_its_end(project):
    work = project.conversation("2026-03-01")
    work.turn("Soak it.", "Started.", run("make soak", "Command running in background with ID: b71x."))
    work.turn("<task-notification><task-id>b71x</task-id><status>failed</status></task-notification>", "It failed.")

    assert "<status>failed" in project.recall("make soak")


def test_branch_or_month_alone_gives_its_conversations(project):
    project.conversation("2026-05-04").turn("Review fix/login.", "That is not merged yet.")
    project.conversation("2026-06-02", branch="fix/login").turn("Mend the form.", "The form keeps its token.")

    for query in ("fix/login", "What did we do on fix/login?", "token on fix/login"):
        assert "keeps its token" in project.recall(query) and "not merged" not in project.recall(query)
    assert "not merged" in project.recall("Is fix/login merged?")
    project.conversation(f"{date.today():%Y-%m-%d}").turn("Paint it.", "The form is green.")
    assert "is green" in project.recall(f"{date.today():%B}")


def test_search_by_tool_gives_only_what_a_tool_printed(project):
    answered = ("AskUserQuestion", 'User has answered: "Which cache?"="The warm one"', {"questions": []})
    project.conversation("2026-05-04").turn("Pick a cache.", "The warm cache it is.", answered)

    found = project.recall("by:tool warm cache")

    assert "The warm one" in found and "cache it is" not in found


def test_tools_word_that_an_edit_was_made_is_no_hit_and_its_refusal_is(project):
    day = project.conversation("2026-05-04").turn("Raise the limit.", "It is three.", edit("limits.py"))
    day.reply({"type": "tool_use", "id": "refused", "name": "Edit", "input": edit("rates.py")[2]})
    day.user([{"type": "tool_result", "tool_use_id": "refused", "content": "The file is locked.", "is_error": True}])
    day.turn("Leave it.", "Left.")

    assert "has been updated" not in project.recall("by:tool file updated")
    assert "The file is locked." in project.recall("by:tool file locked")


def test_linters_finding_after_an_edit_is_a_hit(project):
    output = "The file has been updated.\n\nERROR [3:1] Cannot find name 'frobnicateAll'."
    project.conversation("2026-05-04").turn("Raise the limit.", "It is three.", ("Edit", output, edit("limits.ts")[2]))

    assert "Cannot find name" in project.recall("frobnicateAll")


@pytest.mark.parametrize(
    "query", ["what did we decide about the weekend?", "what did we decide for Sunday?", "list request", "list tasks"]
)
def test_topic_that_is_spelled_like_a_time_or_a_list_is_searched_for(project, query):
    said = "At the weekend, and most of all on Sunday, a list request gives no tasks."
    project.conversation("2026-05-04").turn("Decide it.", said)
    project.conversation().turn("Paint the cart.", "The cart is green.")

    assert said in (found := project.recall(query)) and "cart" not in found


@pytest.mark.parametrize("query", ["your last message", "what did you say in your last message?"])
def test_question_for_the_models_last_message_gets_a_reply(project, query):
    project.conversation("2026-05-04").turn("Paint the cart.", "The cart is green.")

    assert "The cart is green." in project.recall(query)


def test_threads_id_gives_its_outline_in_pages(project):
    long = project.conversation("2026-05-04")
    for number in range(12):
        long.turn(f"Take step {number} of the migration.", f"Step {number} is through, with no rows lost.")

    pages = read_on(project, long.thread, budget=400)

    assert len(pages) > 1 and re.findall(r"Step (\d+) is through", "".join(pages)) == list(map(str, range(12)))


def test_blocks_id_gives_readable_pages_and_its_neighbours(project):
    log = "".join(f"line {number} of the log\n" for number in range(3000))
    project.conversation().turn("Go.", "Done.", run("cat big.log", log), edit("/shop/a.py"))
    block = first_id(project.recall("cat big.log"))

    pages = [project.recall(block)]
    while following := re.search(r'Next: recall\("(.*)"\)', pages[-1]):
        pages.append(project.recall(following[1]))

    assert re.findall(r"line (\d+) of", "".join(pages)) == list(map(str, range(3000)))
    assert "a = 1\nb = 2" in project.recall(re.search(r"After it: (#\w+)", pages[-1])[1])


@pytest.mark.parametrize("budget", [200, 400, 1000])
@pytest.mark.costly
def test_no_answer_passes_its_budget(shop, budget):
    wordy = shop.conversation("2026-06-03")
    for number in range(20):
        said = f"The export of invoices 注意 has the fault number {number}, because of a page. " * 30
        wordy.turn(said, said, run("make", f"error: the export failed on page {number}\n" * 90), edit("src/export.py"))

    for query in ("export", "export.py", "make", "since:2026-05", wordy.thread, "error: the export failed", "by:user"):
        assert 0 < tokens.estimate(shop.recall(query, budget=budget)) <= budget


@pytest.mark.parametrize(
    ("query", "nearest"),
    [
        ("branch:feature/mial", "feature/mail"),
        ("where did I leave branch feature/mial", "feature/mail"),
        ("mailer by:usr", "user"),
        ("mailer since:03/04/2026", "2026-04-03"),
        ("mailer since:3/4", "March 4 or April 3"),
        ("what did we do on 3/4?", "March 4 or April 3"),
        ("mailer since:2/30", "no day '2/30'"),
        ("mailer since:3mİn", "not an ISO time"),
        ("mailer since:3m", "3min or 3mo"),
        ("mailer until:someday", "2026-03-31"),
        ("mailer since:2026-06-170", "not an ISO time"),
        ("mailer until:2026-02-30", "2026-02-28"),
        ("what did we do on 31 June 2026?", "2026-06-30"),
        ("what did we do on 03/04/2026?", "2026-03-04 or 2026-04-03"),
        ("mailer since:2026-07 until:2026-05", "ends before it starts"),
    ],
)
def test_unknown_filter_names_what_would_do(shop, query, nearest):
    with pytest.raises(DoxaError, match=nearest):
        shop.recall(query)


def test_threads_id_narrows_the_words_after_it_and_the_users_own_words(shop):
    other = shop.conversation("2026-06-10").turn("Are the invoices short in the yearly report?", "They are whole.")
    for day in range(11, 28):
        later = shop.conversation(f"2026-06-{day}")
        for number in range(7):
            later.turn(f"Step {day}.{number}.", "Done.")

    assert CAUSE not in (found := shop.recall(f"{other.thread} invoices short")) and "They are whole." in found
    for query in (f"{other.thread} by:user", "by:user since:2026-06-10 until:2026-06-10"):
        assert "yearly report" in (own := shop.recall(query)) and "They are whole." not in own and "Step" not in own


def test_line_of_an_output_that_has_the_whole_query_comes_beside_what_was_said(project):
    log = f"{prose(120)}\na1b2c3d Rename --batch-size to --chunk-size\n{prose(120, 1)}"
    project.conversation("2026-05-04").turn("Which flag is it?", "We renamed nothing: the flag is --batch-size.")
    project.conversation("2026-05-09").turn(f"Look at the log. {prose(60, 2)}", prose(60, 3), run("git log", log))

    found = project.recall("batch-size renamed")

    assert found.index("the flag is --batch-size") < found.index("Rename --batch-size to --chunk-size")
    assert len(found) < 500


def test_word_that_a_shown_output_has_is_not_called_unsaid(project):
    project.conversation("2026-05-04").turn("What is the limit?", "See above.", run("cat conf", "upload limit 65536"))

    assert "65536" in (found := project.recall("upload limit 65536")) and "Nobody has said" not in found


def test_words_after_a_messages_id_give_their_part_of_a_long_paragraph(project):
    paragraph = " ".join([*prose(150).split(), "The nonce rotates hourly.", *prose(150, 1).split()])
    project.conversation("2026-05-04").turn("Describe the webhook.", paragraph)
    block = re.findall(r"#[0-9a-z]{6}", project.recall("nonce rotates"))[-1]

    for words in ("nonce", "otates hour"):
        assert "The nonce rotates hourly." in (found := project.recall(f"{block} {words}"))
        assert len(found) < len(paragraph) / 2


def test_branch_that_is_part_of_the_topic_does_not_narrow_the_search(shop):
    answer = "The mailer takes its templates from the main branch."
    shop.conversation("2026-06-10", "feature/mail").turn("Where are the templates from?", answer)

    assert answer in shop.recall("mailer templates main branch") and answer in shop.recall("mailer templates on main")
    for query in ("mailer templates on branch main", "From the main branch, which mailer templates?"):
        assert answer not in shop.recall(query)


def test_run_of_parts_finds_each_name_that_has_it_and_no_other(project):
    for day, name in enumerate(("get_user_by_email", "target_user_id", "get_user_by_phone"), 10):
        project.conversation(f"2026-05-{day}").turn("Which one is it?", f"The lookup goes through `{name}` there.")

    found = project.recall("get_user")

    assert "by_email" in found and "by_phone" in found and "target_user_id" not in found.split("by_")[0]


def test_words_that_no_line_of_a_message_has_together_give_its_nearest_part(project):
    reply = f"{prose(200)}\n\nThe nonce is random.\nIt rotates hourly.\n\n{prose(200, 1)}"
    project.conversation("2026-05-04").turn("Describe the webhook.", reply)
    block = re.findall(r"#[0-9a-z]{6}", project.recall("nonce random"))[-1]

    found = project.recall(f"{block} nonce rotation hourly")

    assert "occurs nowhere" in found and "random.\nIt rotates hourly." in found and len(found) < len(reply) / 2


def test_request_that_is_cut_comes_with_the_id_that_gives_all_of_it(project):
    project.conversation("2026-05-04").turn(f"{prose(40)} Mind the quota.", "The webhook signs with a nonce.")

    assert "Mind the quota." in project.recall(first_id(project.recall("webhook nonce")))


def test_search_that_a_filter_left_empty_says_so(shop):
    assert "A filter" in shop.recall("invoices short since:2026-06-01")


def test_name_is_found_by_a_run_of_its_parts(project):
    answer = "Set `APP_DB_POOL_SIZE=4` to run it."
    for day in range(10, 14):
        project.conversation(f"2026-05-{day}").turn("And the pool?", f"The db pool was drained on day {day}.")
    project.conversation("2026-05-04").turn("How do I run the load test?", answer)

    found = project.recall("DB_POOL")

    assert found.index(answer) < (found + "drained").index("drained") and "weakly" not in found


def test_old_text_of_a_file_points_to_its_edit_and_not_to_a_later_formatter(project):
    path = f"{project.folder}/depth.go"
    work = project.conversation("2026-05-04").turn(
        "Look.", "Seen.", ("Read", "     1\tmaxDepth = 100", {"file_path": path})
    )
    work.turn("Raise it.", "Raised.", edit(path)).turn("Format all.", "Formatted.", run("gofmt -w .", ""))

    later = re.search(r"changed later, in (#\w+)", project.recall("maxDepth"))[1]

    assert "gofmt" not in project.recall(later) and "depth.go" in project.recall(later)


def test_projects_own_flag_that_is_named_like_a_filter_can_be_searched_for(project):
    answer = "With --prune, the --branch option keeps the other heads."
    project.conversation("2026-05-04").turn("How do the options interact?", answer)

    with pytest.raises(DoxaError, match="write `--branch` with its backticks"):
        project.recall("prune --branch option")
    with pytest.raises(DoxaError, match="The nearest: main"):
        project.recall("--branch mian prune")
    assert answer in project.recall("prune `--branch` option")
    assert answer in project.recall("Can I combine --branch with --prune?")
    assert answer in project.recall("Does --since matter beside --prune and --branch?")
    assert answer in project.recall("--prune keeps the other heads --since 2026-06")
    assert answer in project.recall("--branch main prune") and answer not in project.recall("--since 2026-06 prune")


def test_answer_to_keywords_leaves_room_empty_rather_than_fill_it_with_asides(project):
    answer, aside = "The courier webhook signs its payload with a nonce.", "I also tidied the imports of the mailer."
    project.conversation("2026-05-04").turn("Describe it.", f"{answer}\n\n{prose(60)}.\n\n{aside}")

    found = project.recall("courier webhook nonce")

    assert answer in found and aside not in found


def test_unknown_id_or_empty_time_names_the_nearest(shop):
    found = shop.recall("invoices short")
    block, thread = first_id(found), re.search(r", in (\w+)", found)[1]

    with pytest.raises(DoxaError, match=f"The nearest: {block}"):
        shop.recall(block + "0")
    assert thread in shop.recall(thread[:-1])
    assert "The nearest: 2026-05-04 and 2026-05-20." in shop.recall("since:2026-05-10 until:2026-05-12")


@pytest.mark.parametrize(
    "query", ['"invoices', "invoices AND NOT (short*", "invoices' OR 1=1 --", "invoices\0\ud83d", "{} invoices"]
)
def test_search_syntax_is_text(shop, query):
    assert "invoices" in Actions(shop.space).recall(query)


def test_line_that_was_printed_in_colour_is_found(project):
    project.conversation().turn("Go.", "Done.", run("make", "\x1b[31mFAIL\x1b[0m wombat_\x1b[1mburrow\x1b[0m"))

    assert "FAIL wombat_burrow" in project.recall("FAIL wombat_burrow")


@pytest.mark.parametrize(("said", "asked"), [("v0.4.3", "0.4.3"), ("0.4.3", "v0.4.3")])
def test_version_is_found_with_and_without_its_v(project, said, asked):
    project.conversation("2026-05-01").turn("Cut a release.", f"The release {said} is out, with the new exporter.")
    project.conversation("2026-05-02").turn("Count them.", "There are 4 jobs, of which 3 passed and 0 failed.")

    found = project.recall(asked)

    assert "the new exporter" in found.split("\n\n")[0] and "Nobody has said" not in found


def test_value_comes_with_its_change_though_only_the_old_turn_has_the_querys_wording(project):
    project.conversation("2026-03-06").turn("Set the upload limit.", "The upload limit is 10 MB.")
    project.conversation("2026-06-06").turn("Limit uploads to 200 MB.", "Uploads are limited to 200 MB.")

    assert "limited to 200 MB" in project.recall("upload limit")


def test_value_comes_with_its_change_in_the_next_turn(project):
    work = project.conversation("2026-04-03").turn("Set the cache timeout.", "The cache timeout is 60 seconds.")
    work.turn("Too long, make it 5.", "Changed it: cache entries now time out after 5 seconds.")

    assert "after 5 seconds" in project.recall("cache timeout")


def test_short_opening_of_a_reply_comes_with_the_next_sentence(project):
    cause = "The totals were rounded for each line, which lost up to a cent an item."
    project.conversation("2026-04-01").turn("Look.", f"I found why the invoices were short.\n\n{cause}")
    for day in range(1, 8):
        reply = f"The invoices of week {day} were short by {day} cents in all, as the auditors had feared all along."
        project.conversation(f"2026-03-0{day}").turn("Count.", reply)

    assert cause in project.recall("invoices short")


def test_question_that_is_being_asked_does_not_crowd_out_its_answer(shop):
    question, today = "Why did the export give the auditors short invoices, and which page?", shop.conversation()
    today.user(question)
    today.at_prompt(question)

    assert CAUSE in shop.recall(question) and CAUSE in shop.recall("give the auditors short invoices")


@pytest.mark.parametrize("room", [0, 5, 20, 60, 100, 140])
def test_models_tool_never_passes_its_room(shop, room):
    answered = ("invoices short", "src/export.py", "go test ./...", first_id(shop.recall("invoices short")), "Deploy")
    refused = ("", "#zzzzzz", f"branch:{'数' * 90}", f"--since {'数' * 90}", "what did we do on 03/04/2026?")
    for query in (*answered, *refused):
        result = table.recall(shop.space, json.dumps({"query": query}), room, "doxa_recall", {"Deploy": prose(300)}, ())

        assert tokens.estimate(result) <= room
        assert room < 20 or result.startswith("Error: ") == (query in refused)


def test_manual_that_is_cut_stays_inside_its_fence(shop):
    result = table.recall(shop.space, '{"query": "Deploy"}', 60, "recall", {"Deploy": prose(300)}, ())

    assert re.fullmatch(r"<(manual-\w+)>\n.+…\n</\1>", result, re.DOTALL)


def test_long_query_does_not_carry_an_answer_or_an_error_past_a_page(shop):
    assert tokens.estimate(Actions(shop.space).recall("what did I say? " * 2000, limit=1)) <= PAGE_TOKENS
    for name in ("since", "branch", "by", "thread"):
        with pytest.raises(DoxaError) as refusal:
            Actions(shop.space).recall(f"{name}:{'数' * 9000}")
        assert tokens.estimate(str(refusal.value)) <= PAGE_TOKENS


def test_fact_that_only_a_file_holds_comes_beside_talk_that_has_most_of_the_query(project):
    comment = "// Hosts pick the default branch from the first push,\n// so a fresh mirror gets its trunk first."
    project.conversation("2026-05-01").turn("Look.", "Seen.", run("cat bootstrap.go", comment))
    project.conversation("2026-05-02").turn("Is it slow?", "The first push of a fresh mirror is slow on any branch.")

    assert "pick the default branch" in project.recall("fresh mirror default branch first push")


def test_filter_does_not_keep_a_later_removal_out(project):
    project.conversation("2026-05-01").turn("Try spooling the upload.", "Spooling the upload to a temp file works.")
    project.conversation("2026-05-09").turn("Use the new API.", "I removed the spooling, since the API streams.")

    assert "I removed the spooling" in project.recall("spooling until:2026-05-02")


@pytest.mark.parametrize("query", ["invoices short", "src/export.py", "数据库" * 500], ids=["words", "path", "absent"])
def test_small_budget_holds_and_cuts_a_hit_rather_than_deny_it(shop, query):
    found = shop.recall(query, budget=150)

    assert tokens.estimate(found) <= 150 and ("2026-05-04" in found) == query.isascii()


def test_time_in_a_question_is_no_word_that_must_have_been_said(project):
    project.conversation("2026-04-06").turn("Set the mailer's timeout.", "The mailer's timeout is 10 seconds.")
    project.conversation("2026-06-09").turn("Set the mailer's timeout.", "The mailer's timeout is 30 seconds.")

    assert re.match(r"<recalled.*\n2026-04-06", project.recall("mailer timeout in April 2026"))
    assert "Nobody has said: notes-2026-04-06" in project.recall("mailer timeout in the notes-2026-04-06")


def test_question_on_what_the_user_said_at_a_time_gives_their_messages_of_then(shop):
    found = shop.recall("What did I ask in June 2026?")

    assert "Add a retry to the mailer" in found and "invoices" not in found


def test_phrase_in_quotes_gives_the_sentence_that_has_it_and_its_later_change(project):
    filler = " ".join(f"Review point {number} on the label of the progress line is done." for number in range(20))
    project.conversation("2026-05-01").turn("Label the progress.", 'The progress label is "pushing tags and refs".')
    project.conversation("2026-05-02").turn(
        "Go through the review.", f'{filler}\n\nI reworded "pushing tags and refs" as "pushing the tail".'
    )

    assert "pushing the tail" in project.recall('progress label "pushing tags and refs"')


def test_asterisks_in_code_are_quoted_as_they_stand(project):
    project.conversation("2026-05-01").turn("Why no match?", "**The target** of errors.As was `**StatusErr`, no value.")

    assert "The target of errors.As was `**StatusErr`" in project.recall("errors.As target")


def test_hit_shows_what_matched_though_its_last_reply_says_nothing_of_it(project):
    work = project.conversation("2026-05-01")
    work.user("Tidy up the repository.")
    work.reply(f"{prose(60, 1)}.\n\nI moved the courier manifests into one folder.")
    work.call("Bash", "ok", command="make")
    work.reply("Five reviewers are running now, and their results are still to come in, one after the other.")
    work.told("Stop")

    assert "courier manifests into one folder" in project.recall("manifests courier")


def test_id_may_have_punctuation_around_it_and_the_first_of_two_is_searched(project):
    project.conversation("2026-03-05").turn("Paint the cart.", "The cart is green.")
    request, reply = re.findall(r"#[0-9a-z]{6}", project.recall("by:model"))

    for form in ("{},", "[{}]", "({}).", "see ({})"):
        assert project.recall(form.format(reply)) == project.recall(reply)
        assert [hit.id for hit in hits_for(project.space, form.format(reply), 3)] == [reply]
    assert f"occurs nowhere in {request}" in project.recall(f"{request} {reply}")


def test_list_of_the_users_rules_keeps_to_a_limit_and_reads_on(project):
    for day, thing in enumerate(("ledgers", "vendor folder", "lock file"), 1):
        project.conversation(f"2026-03-0{day}").turn(f"Never touch the {thing}.", "Noted.")

    pages = read_on(project, "What have I told you never to do?", limit=2)

    assert [page.count("Never touch") for page in pages] == [2, 1] and "".join(pages).count("ledgers") == 1


def test_filter_finds_the_users_old_rules_behind_any_number_of_messages(project, monkeypatch):
    monkeypatch.setattr("doxa.search.recall._MESSAGES_SEARCHED", 2)
    project.conversation("2026-03-05").turn("Do not touch the ledgers.", "Noted.")
    project.conversation("2026-04-05").turn("Paint it.", "Green.").turn("Ship it.", "Shipped.")

    assert "ledgers" in hits_for(project.space, "What have I told you never to do? until:2026-03", 3)[0].text


def test_neighbour_of_a_match_does_not_pass_a_filter(project):
    project.conversation("2026-03-05").turn("Paint the cart.", "It is green.")

    assert [hit.text for hit in hits_for(project.space, "cart in March 2026 by:user", 5)] == ["Paint the cart."]


def test_filter_may_have_capitals_and_punctuation_but_a_log_line_stays_text(shop):
    shop.conversation("2026-06-10").turn("Why?", "The crash in Thread:12 of the pool is a race.")

    for form in ("BY:USER", "By:user?", "--BY user", "by:user,"):
        assert shop.recall(f"meaningful commits {form}") == shop.recall("meaningful commits by:user")
    assert "is a race" in shop.recall("crash in Thread:12 of the pool")


def test_number_that_is_no_date_is_text(project):
    project.conversation("2026-05-04").turn("Pin it.", "The season 2024-25 needs pip 2024.1.2 from 31 June.")

    assert all("The season" in project.recall(query) for query in ("2024-25", "2024.1.2", "pip from 31 June"))


def test_filter_may_count_back_from_now(project):
    for days in (3, 10):
        project.conversation(str(date.today() - timedelta(days))).turn("Ship it.", f"Shipped {days} parcels.")

    assert re.findall(r"(\d+) parcels", project.recall("parcels since:7d") + project.recall("until:1w")) == ["3", "10"]


@pytest.mark.parametrize("word", ["Q2", "6/17", "17.6.2026", "2026.06.17"])
def test_word_that_may_be_a_time_is_one_unless_somebody_has_said_it(project, word, monkeypatch):
    project.conversation("2026-06-17").turn("Paint the cart.", "It is green, after 6 or 17 coats.")
    project.conversation("2026-08-01").turn("Ship it.", "Shipped.")
    monkeypatch.setattr("time.time", datetime(2026, 9, 1).timestamp)

    assert project.recall(word) == project.recall("on 2026-06-17")
    project.conversation("2026-08-02").turn("Which one?", f"The label says {word}, in red.")
    assert "in red" in project.recall(word)


def test_speaker_who_is_called_like_a_month_is_searched_for(project):
    project.space.archive.record("The kayak is in the shed.", "June", "2026-03-02")

    assert "kayak" in project.recall("June")


def test_version_that_looks_like_a_date_is_searched_for(project):
    project.conversation("2026-05-04").turn("Pin the driver to 1.2.2024.", "Pinned.").turn("Ship it.", "Shipped.")

    for query in ("1.2.2024", "1.2.2024?", "1.2.2024 by:user", '"1.2.2024" by:user', "1.2.2024 since:2026"):
        assert "Pin the driver" in (found := project.recall(query)) and "Ship it" not in found
    assert re.match(r"(?s)Nothing matches.*2019-03-04 or 2019-04-03", project.recall("3.4.2019"))


def test_blocks_of_a_filter_alone_are_its_newest_messages(tmp_path, location):
    project = Project(tmp_path, location)
    first = project.conversation("2026-03-05", "paint").turn("Paint the cart.", "It is green.", run("make", "built"))
    project.conversation("2026-04-05").turn("Ship it.", "Shipped.")

    def texts(query, limit=10):
        return [hit.text for hit in hits_for(project.space, query, limit)]

    for query in ("until:2026-03", "branch:paint", f"thread:{first.thread}", first.thread):
        assert texts(query) == ["It is green.", "Paint the cart."]
    assert texts("by:user", 1) == ["Ship it."] and texts("by:tool") == ["built"] and texts("since:2026-05") == []


def test_path_may_come_with_a_line(shop):
    for form in ("export.py:12", "`src/export.py:12:5`", "export.py#L3-L9", "export.py?", "who changed export.py:12?"):
        assert shop.recall(form) == shop.recall("export.py")
    assert hits_for(shop.space, "export.py:12", 5) == hits_for(shop.space, "export.py", 5)
    assert "last changed by" not in shop.recall('"export.py:12"')


def test_question_may_be_about_a_file_with_no_suffix(project):
    project.conversation("2026-05-04").turn("Add a target.", "It is added.", edit("/shop/Makefile"))

    for question in ("Who changed Makefile?", "history of Makefile", "Makefile:7"):
        assert project.recall(question) == project.recall("Makefile")


def test_folder_gives_the_turns_that_changed_something_in_it(tmp_path, location):
    project = Project(tmp_path, location)
    for day, path in enumerate(("docs/api/a.md", "olddocs/api/b.md", "docs/api/v2/c.md", "docs/apis.md"), 1):
        project.conversation(f"2026-03-0{day}").turn("Go on.", "Done.", edit(f"{project.folder}/{path}"))

    def changed(query):
        return re.findall(r"(\S+) last changed", "".join(read_on(project, query, limit=1)))

    for query in ("docs/api", "./docs/api/", f"{project.folder}/docs/api", "what changed in docs/api/?"):
        assert changed(query) == ["docs/api/v2/c.md", "docs/api/a.md"]
    assert changed("docs/ until:2026-03-02") == ["docs/api/a.md"] and changed("d%/") == []


def test_asterisk_names_no_file(project):
    project.conversation("2026-05-04").turn("Format all.", "Formatted.", run("gofmt -w internal/", ""))

    assert project.recall("*").startswith("Nothing matches")


def test_script_that_was_run_is_not_shown_with_its_output_as_its_text(project):
    write = ("Write", "Written.", {"file_path": "/shop/run.sh", "content": "echo $GREETING"})
    project.conversation("2026-05-04").turn("Write it.", "Done.", write, run("./run.sh", "good morning"))

    assert "$GREETING" in (found := project.recall("./run.sh")) and "good morning" not in found
    assert "good morning" in project.recall("output of ./run.sh")


def commit_to(branch):
    return run("git commit -am Fix", f"[{branch} 1c0ffee] Fix")


@pytest.mark.parametrize("names_each_branch", [True, False])
def test_branch_ends_with_what_was_said_of_it_and_not_with_the_turns_later_work(project, names_each_branch):
    work = project.conversation("2026-06-01")
    work.user("Mend both, one branch each.")
    for branch, said in (("fix/tax", "The tax fix is PR 7."), ("fix/dates", "The dates still fail.")):
        work.fields["gitBranch"] = branch if names_each_branch else None
        for tool, output, arguments in (edit(f"{branch}.py"), commit_to(branch)):
            work.call(tool, output, **arguments)
        work.reply(said)
    work.told("Stop")

    tax, dates = (project.recall(f"Where did I leave {branch}?") for branch in ("fix/tax", "fix/dates"))

    assert "PR 7" in tax and "still fail" not in tax and "still fail" in dates


def test_remark_in_the_middle_of_work_is_not_given_as_its_end(project):
    project.conversation("2026-06-01").turn("Mend the tax.", "The tax is mended.")
    work = project.conversation("2026-06-02")
    work.user("Mend the dates.")
    work.reply("Adding a test for leap years:")
    work.call("Bash", "ok", command="pytest")
    work.told("Stop")

    broken_off, ended = project.recall("What did we do in June 2026?").split("2026-06-01")

    assert "with no report" in broken_off and "with no report" not in ended


@pytest.mark.parametrize(
    ("error", "met", "other"),
    [
        ("TypeError: Cannot read properties of null (reading '{}')", "length", "id"),
        ("Error: the upload was refused with status code {}", "413", "502"),
    ],
)
def test_error_that_is_only_worded_alike_is_a_weak_match(project, error, met, other):
    work = project.conversation("2026-06-01")
    work.user("Start it.")
    work.call("Bash", "Exit code 1\n" + error.format(met), command="npm test")
    work.reply("It failed because of the proxy's settings.")
    work.told("Stop")

    assert "only weakly" not in project.recall(error.format(met))
    assert "only weakly" in project.recall(error.format(other))


def test_list_of_edits_is_shown_without_escapes(project):
    edits = [{"old_string": 'a = 1\nb = "x"', "new_string": 'a = 2\nb = "y"'}]
    project.conversation("2026-06-01").turn(
        "Edit.", "Done.", ("MultiEdit", "Ok.", {"file_path": "a.py", "edits": edits})
    )

    assert 'new_string: a = 2\nb = "y"' in project.recall("latest a.py")


def test_secret_that_is_redacted_only_on_reading_does_not_cut_its_sentence(project):
    project.conversation("2026-06-01").turn("Is order A-17 safe to delete?", "Order A-17 is safe to delete: never.")
    space = project.space
    project.space = Space(space.db, space.name, structs.replace(space.settings, redact_pattern=(r"A-\d+",)))

    found = project.recall("safe to delete")

    assert "A-17" not in found and "safe to delete: never." in found and "delete: n\n" not in found


def test_secret_that_is_redacted_only_on_reading_does_not_cut_a_rule_after_it(project):
    said = "The key is ACME-0123456789-0123456789-ABC. Never push to the release branch."
    project.conversation("2026-06-01").turn(said, "Understood.")
    space = project.space
    project.space = Space(space.db, space.name, structs.replace(space.settings, redact_pattern=(r"ACME-[\w-]+",)))

    rules = project.conversation().at_start().partition("Conversation")[0]

    assert "Never push to the release branch." in rules and "ACME" not in rules


@pytest.mark.parametrize(
    "asked", ["What did we accomplish", "What have we achieved", "What did we ship", "What did I focus on"]
)
def test_any_verb_of_doing_asks_for_a_times_conversations(project, asked):
    project.conversation("2025-05-15").turn("Go on.", "We achieved the focus, and can ship it.")
    project.conversation("2025-06-15").turn("Go on.", "The mailer is through.")

    found = project.recall(f"{asked} in June 2025?")

    assert "mailer" in found and "achieved" not in found


def test_edit_that_failed_says_so(project):
    work = project.conversation("2026-06-01")
    work.user("Change the port.")
    arguments = {"file_path": "app/config.py", "old_string": "80", "new_string": "81"}
    work.reply({"type": "tool_use", "id": "edit", "name": "Edit", "input": arguments})
    work.user([{"type": "tool_result", "tool_use_id": "edit", "content": "String not found.", "is_error": True}])
    work.told("Stop")

    found = project.recall("app/config.py")

    assert "This change was not made" in found
    assert "This change was not made" in project.recall(re.search(r"(#\w+), call of Edit", found)[1])


def test_files_of_one_name_that_one_turn_changed_are_both_named(project):
    project.conversation("2026-06-01").turn("Add the pages.", "Added.", edit("shop/page.tsx"), edit("admin/page.tsx"))

    found = project.recall("page.tsx")

    assert "shop/page.tsx last changed" in found and "admin/page.tsx last changed" in found


def test_search_that_finds_nothing_repeats_the_query_as_it_was_typed(project):
    project.conversation("2026-06-01").turn("Look.", "Seen.", run("ls", "/srv/app/reminders.py"))

    assert project.recall("app/reminders.py by:user").startswith("Nothing matches 'app/reminders.py'.")


@pytest.mark.parametrize(("padding", "is_chance"), [(prose(60, 1), True), ("", False)])
def test_words_may_meet_by_chance_in_a_long_message_of_a_large_archive(project, monkeypatch, padding, is_chance):
    monkeypatch.setattr("doxa.search.turns._LARGE_ARCHIVE", 0)
    work = project.conversation("2026-06-01").turn(
        "Speed it up.", f"The hot path is quick. {padding} It replaces refs."
    )
    work.turn("And the rest?", "Each module has its tests.")
    asked = "Did we try hot module replacement?"

    assert project.recall(asked).startswith("These match only weakly") == is_chance
    assert ("hot path" in project.conversation().at_prompt(asked)) != is_chance
    assert "weakly" not in project.recall("hot path replacement")


def test_question_with_no_spaces_is_no_chance_meeting_of_words(project, monkeypatch):
    monkeypatch.setattr("doxa.search.turns._LARGE_ARCHIVE", 0)
    project.conversation("2026-06-01").turn("Tune it.", f"连接池的上限是二十个，超过之后请求会排队。{prose(60, 1)}")

    assert "二十" in (found := project.recall("连接池多大？")) and "weakly" not in found


@pytest.mark.parametrize("query", ["where did I leave feat/pay?", "what did we do in October 2026?"])
def test_list_shows_work_that_was_interrupted_after_the_last_report(tmp_path, location, query):
    project = Project(tmp_path, location)
    work = project.conversation("2026-10-10", "feat/pay").turn("Add PayPal.", "Everything is committed and green.")
    work.user("Now rip out Stripe.")
    work.call("Bash", "", command="git rm src/stripe.ts")
    work.user("[Request interrupted by user]")
    work.told("SessionEnd")

    found = project.recall(query)

    assert "rip out Stripe" in found and "No report followed its changes to src/stripe.ts" in found


def test_question_on_what_is_in_use_needs_no_such_verb_in_its_answer(project):
    project.conversation("2026-09-02").turn("Mend the view.", "The view still used the old field name.")
    project.conversation("2026-11-25").turn("Do it.", "Upgraded from Node 20 to Node 22.")

    found = project.recall("which Node version do we use?")

    assert "Node 22" in found and "old field" not in found


def test_ticket_that_only_a_branch_names_leads_to_that_branch(project):
    project.conversation("2026-10-10", "fix/SHOP-142-totals").turn("Mend the totals.", "They are rounded once now.")

    way_on = re.search(r'Next: recall\("(.*)"\)', project.recall("where did I leave shop-142?"))[1]

    assert "rounded once" in project.recall(way_on) and "Next" not in project.recall("SHOP-14")


def test_author_alone_gives_only_that_authors_words(shop):
    assert shop.recall("by:agent") == "No agent has written anything of the kind."
    assert "wrote 50 rows" in shop.recall("by:tool") and CAUSE not in shop.recall("by:tool")
