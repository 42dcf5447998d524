"""A thread reads as a conversation, stays live, and keeps the reader's place."""

import json
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest
from aiohttp import web
from msgspec import structs
from playwright.sync_api import expect

from doxa.context.instructions import add_pin
from doxa.context.render import render
from doxa.context.select import records
from doxa.store import decisions
from tests.context.conftest import BLOCKED, CURE
from tests.rig.agent import Agent
from tests.rig.proxies import doxa, in_process
from tests.rig.replies import Reply, call
from tests.rig.sessions import Rollout, Session
from tests.rig.stories import finish, prose, use, work
from tests.rig.viewing import MARKUP, ask, press, region, text_of


def test_empty_page_says_how_to_connect_and_then_shows_the_first_thread(page, proxy, provider):
    page.goto(proxy.url + "/#threads")
    expect(page.get_by_text(f"export OPENAI_BASE_URL={proxy.url}/v1")).to_be_visible()
    agent = Agent(proxy.url, "messages").user(f"Study {MARKUP}")
    use(agent, provider, "read", f"{prose(6000)}\nMIDDLE {MARKUP}\n{prose(6000)}", path="page.html")
    finish(agent, provider, "It is a plain page.")

    expect(page.get_by_role("heading", name="Study <img src=x")).to_be_visible()
    last = region(page, "Conversation").get_by_role("article").last
    expect(last).to_contain_text("It is a plain page.")
    expect(last.locator("time")).to_be_visible()
    expect(region(page, "Conversation")).to_contain_text("cut in the prompt")

    page.get_by_role("tab", name="What the model saw").click()
    expect(region(page, "What the model saw")).to_contain_text("is absent")
    expect(page.locator("main")).not_to_contain_text("MIDDLE")
    region(page, "What the model saw").locator("pre a").first.click()
    page.get_by_role("button", name="Read on").dblclick()
    expect(page.get_by_text(f"MIDDLE {MARKUP}")).to_have_count(1)
    assert page.evaluate("performance.getEntriesByName(new URL('_doxa/lines', location).href).length") == 1


def test_slow_streamed_replies_bring_their_counts_and_keep_the_readers_place(page, proxy, provider):
    agent = Agent(proxy.url, "messages").user("Go.")
    work(agent, provider, 8, words=100)
    page.goto(proxy.url + "/#threads")
    conversation, caption = region(page, "Conversation"), page.locator(".caption")
    conversation.get_by_role("button", name="Read on").first.click()
    opened = conversation.get_by_role("article").filter(has_text=prose(100, 0).splitlines()[-1])
    opened.evaluate("card => card.scrollIntoView()")
    place, has_looked = opened.bounding_box(), threading.Event()

    provider.will(Reply("The queue is full.", pace=0.1, held_until=has_looked))
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(agent.post, stream=True)
            expect(caption).to_contain_text("Request 9")
            expect(caption).to_contain_text("about")
            expect(conversation).to_contain_text("No reply so far.")
        finally:
            has_looked.set()
    expect(caption).to_contain_text(f"· {provider.seen[-1].tokens:,} tokens")
    expect(conversation.get_by_role("article").last).to_contain_text("The queue is full.")
    assert opened.bounding_box() == place

    conversation.get_by_role("article").last.evaluate("card => card.scrollIntoView()")
    agent.take({"content": [{"type": "text", "text": "The queue is full."}]})
    provider.will(Reply("It drains at night.", pace=0.05))
    agent.user("And then?").post(stream=True)
    expect(page.get_by_text("It drains at night.")).to_be_in_viewport()


def test_phone_that_follows_a_run_shows_an_error_that_comes_with_no_new_message(page, proxy, provider):
    page.set_viewport_size({"width": 390, "height": 800})
    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 6)
    provider.will(*(web.json_response({"error": {"message": text}}, status=401) for text in ("No key.", "Bad key.")))
    agent.post()
    page.goto(proxy.url + "/#threads")
    page.get_by_text("No key.").scroll_into_view_if_needed()

    agent.post()

    expect(page.get_by_text("Bad key.")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_refused_request_and_broken_stream_show_their_errors(page, proxy, provider):
    agent = Agent(proxy.url, "messages").user("Go.")
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    provider.will(Reply("Half of a reply", cut_after=3, error=overloaded))
    agent.post(stream=True)
    provider.will(web.json_response({"error": {"message": f"Invalid key {MARKUP}"}}, status=401))
    assert agent.post().status == 401

    page.goto(proxy.url + "/#threads")

    expect(page.locator(".failure")).to_have_text(
        ["The reply broke off. Overloaded", f"Failed with 401. Invalid key {MARKUP}"]
    )
    expect(page.get_by_role("complementary")).to_contain_text("failed")


def test_imported_and_recorded_threads_are_listed_with_readable_calls(page, proxy, memory, tmp_path):
    memory.record("We ship on Friday.", at="2025-03-01", thread="notes")
    calls = {
        "write": {"path": "a.c", "content": '#include <a.h>\nchar *c = "#ff8800";\n'},
        "edit": {"path": "a.c", "old_string": "int a;\nint b;", "new_string": "int a;\nlong b;"},
        "bash": {"command": "make all"},
    }
    messages = [{"role": "user", "content": "Colour the header."}]
    for name, arguments in calls.items():
        function = {"name": name, "arguments": json.dumps(arguments)}
        messages.append({"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": name, "content": ""})
    (tmp_path / "run.json").write_text(json.dumps([*messages, {"role": "assistant", "content": "It is orange."}]))
    assert doxa("import", tmp_path / "run.json", "--data", tmp_path / "data", "--space", "default").returncode == 0

    page.goto(proxy.url + "/#threads")

    expect(page.get_by_role("complementary").get_by_role("link")).to_contain_text(["Colour the", "We ship"])
    written, edited, run = (page.locator(".card.call").nth(place).locator("pre > *") for place in range(3))
    expect(written).to_have_text(["path: a.c", "content:", "#include <a.h>", 'char *c = "#ff8800";'])
    expect(written.locator("a, button")).to_have_count(0)
    expect(edited).to_have_text(["path: a.c", "int a;", "-int b;", "+long b;"])
    expect(run).to_have_text(["$ make all"])
    expect(page.locator(".card.output").last).to_contain_text("No output.")
    expect(region(page, "Conversation").get_by_role("article").last).to_contain_text("It is orange.")
    expect(region(page, "Working memory")).to_contain_text("Colour the header.")


def test_thread_that_a_hook_archived_reads_as_a_conversation(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    turns = [("user", "Fix the build.", "09:00"), ("assistant", "It builds now.", "09:05")]
    records = [
        {"type": role, "uuid": role, "timestamp": f"2025-03-01T{at}:00Z", "message": {"role": role, "content": text}}
        | {"parentUuid": "user" if role == "assistant" else None}
        for role, text, at in turns
    ]
    (transcript := tmp_path / "session.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    event = {"hook_event_name": "Stop", "transcript_path": str(transcript), "cwd": str(tmp_path)}

    doxa("hook", "claude", "--data", tmp_path / "data", "--space", "default", input=json.dumps(event))

    (entry,) = ask(proxy, "threads")["entries"]
    cards = [card for message in ask(proxy, "thread", thread=entry["thread"])["messages"] for card in message["cards"]]
    assert [(card["heading"], text_of(card), card["at"][11:16]) for card in cards] == turns


def test_conversations_that_open_alike_are_two_entries_and_the_open_one_stays(page, proxy, provider):
    def talk(question, answer):
        agent = Agent(proxy.url, "chat")
        agent.ask("Hello.")
        finish(agent.user(question), provider, answer)

    talk("Name a fruit.", "A pear.")
    page.goto(proxy.url + "/#threads")
    expect(region(page, "Conversation")).to_contain_text("A pear.")
    talk("Name a metal.", "Tin.")

    entries = page.get_by_role("complementary").get_by_role("link")
    expect(entries).to_contain_text(["Name a metal.", "Name a fruit."])
    page.reload()
    expect(region(page, "Conversation")).to_contain_text("A pear.")
    entries.first.click()
    expect(region(page, "Conversation")).to_contain_text("Tin.")
    expect(region(page, "Conversation")).not_to_contain_text("A pear.")


def test_rewind_is_a_branch_of_its_conversation(page, proxy, provider):
    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 2, words=20)
    finish(agent, provider, "The first try.")
    agent.history.pop()
    finish(agent, provider, "The second try.")

    page.goto(proxy.url + "/#threads")
    expect(region(page, "Conversation")).to_contain_text("The second try.")
    page.get_by_role("combobox", name="Branch", exact=True).select_option(index=1)

    expect(region(page, "Conversation")).to_contain_text("The first try.")
    expect(page.get_by_role("complementary").get_by_role("link")).to_have_count(1)


def test_long_thread_is_walked_by_keyboard_and_its_address_holds_the_request(page, proxy, provider):
    work(Agent(proxy.url, "chat").user("Go."), provider, 3)
    (entry,) = ask(proxy, "threads")["entries"]
    with proxy.space("default").db.write("default") as tx:
        (last,) = decisions.latest(tx, "default", entry["thread"], 1)
        for number in range(4, 5001):
            decisions.log(tx, "default", structs.replace(last, history=number * 900, step=int(number % 20 == 0)))
    caption = page.locator(".caption")

    page.goto(proxy.url + "/#threads")
    expect(caption).to_contain_text("Request 5000 ·")
    page.get_by_role("slider").press("ArrowLeft")
    expect(caption).to_contain_text("Request 4999 ·")
    page.get_by_role("button", name="‹ Step").press("Enter")
    expect(caption).to_contain_text("Request 4980 ·")
    page.reload()
    expect(caption).to_contain_text("Request 4980 ·")
    page.go_back()
    expect(caption).to_contain_text("Request 4999 ·")

    assert page.locator("*").count() < 500


def test_working_memory_has_its_parts_and_shares_and_a_finding_leads_to_its_line(page, proxy, provider):
    agent = Agent(proxy.url, "chat", tools=("bash", "write", "todowrite"))
    agent.user("Find the stray character.")
    use(agent, provider, "todowrite", "ok", todos=[{"content": "Check the encoder", "status": "pending"}])
    use(agent, provider, "write", "Written.", path="probe.py", content="print(1)\n")
    provider.will(
        Reply("The runs:\n```\nok\n```\n\nThat rules out the generator.", call("bash", command="probe").calls)
    )
    agent.result(agent.ask().calls[0].id, "ok")
    work(agent, provider, 16)

    page.goto(proxy.url + "/#threads")
    panel = region(page, "Working memory")
    parts = {"The user's words": "stray character", "Plan": "Check the encoder", "Files": "probe.py"}
    for title, words in parts.items():
        expect(panel.locator("details", has=page.locator("summary", has_text=title)).first).to_contain_text(words)
    tokens = provider.seen[-1].tokens
    expect(panel).to_contain_text(f"{tokens:,} tokens of a window of 8,192")
    expect(panel.locator(".legend li")).to_contain_text(["Conversation", "Plan", "Files", "The rest"])
    shares = [float(text.split()[-1].strip("<%")) for text in panel.locator(".size").all_inner_texts()]
    assert abs(sum(shares) - 100 * tokens / 8192) < 0.1 * len(shares)

    panel.get_by_text("That rules out the generator.").get_by_role("link").click()
    expect(page.locator("mark")).to_have_text("That rules out the generator.")
    expect(page.locator("mark")).to_be_in_viewport()
    expect(page.locator(".caption")).to_contain_text("Request 3 ·")


def test_thread_is_forgotten_after_a_preview_and_its_old_address_says_so(page, proxy, provider):
    Agent(proxy.url, "chat").ask("Keep this one.")
    Agent(proxy.url, "chat").ask("Plan the surprise party.")
    page.goto(proxy.url + "/#threads")

    press(page, "Forget…")
    address = page.url
    expect(region(page, "Blocks that go")).to_contain_text("Plan the surprise party.")
    expect(page.get_by_role("dialog")).not_to_contain_text("Keep this one.")
    press(page, "Forget for good")

    expect(page.get_by_role("heading", name="Keep this one.")).to_be_visible()
    page.goto(address)
    expect(page.get_by_text("It may have been forgotten.")).to_be_visible()
    assert "surprise" not in page.content()


def imported(tmp_path, *transcripts):
    done = doxa("import", *(one.path for one in transcripts), "--data", tmp_path / "data", "--space", "default")
    assert done.returncode == 0, done.stderr


def test_imported_history_is_listed_by_day_with_filters_and_subagents_under_parents(page, proxy, shop, tmp_path):
    branch = "fix/<b>bold</b>\x1b[31m"
    parent = Rollout(tmp_path, "main", at="2026-03-02T12:00:00Z", git={"branch": branch})
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "main"}}}
    child = Rollout(tmp_path, "helper", at="2026-07-01T12:00:00Z", source=spawned)
    for rollout, request in ((parent, f"Tidy\x07 up {MARKUP}"), (child, "List the unused files.")):
        rollout.user(request)
        rollout.reply("Done.")
    imported(tmp_path, parent, child)
    page.goto(proxy.url + "/#threads")
    aside = page.get_by_role("complementary")
    rows = aside.get_by_role("link")

    expect(rows).to_contain_text(["Add a retry", "Run the test", "Why are the", "Tidy up <img", "List the unused"])
    expect(aside.get_by_role("heading")).to_have_text(["Jun 2, 2026", "May 20, 2026", "May 4, 2026", "Mar 2, 2026"])
    expect(rows.first).to_contain_text("claude · feature/mail")
    expect(rows.nth(3)).to_contain_text("codex · fix/<b>bold</b>")
    expect(aside.locator(".nested")).to_contain_text("subagent")

    page.get_by_label("Client").select_option("claude")
    expect(rows).to_have_count(3)
    page.get_by_label("Git branch").select_option("main")
    expect(rows).to_have_count(2)
    page.get_by_label("Day").fill("2026-05-04")
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Why are the invoices")
    page.get_by_label("Filter by title").fill("mailer")
    expect(aside).to_contain_text("No conversation fits")


def test_conversation_shows_what_doxa_added_at_its_moment_with_reason_and_cost(page, proxy, shop):
    today = shop.conversation()
    today.at_start()
    today.user("Run the tests.", timestamp=datetime.now(UTC).isoformat())
    today.start = datetime.now(UTC) - timedelta(milliseconds=5)
    today.call("Bash", BLOCKED.format(9000), command="go test ./...")
    today.at_failure("go test ./...", BLOCKED.format(9000))
    today.start = datetime.now(UTC)
    today.reply("I will use the offline flag.")
    today.told("Stop")

    page.goto(proxy.url + "/#threads")

    order = ["At the start", "Run the tests.", "$ go test", "operation not permitted", CURE, "I will use"]
    expect(region(page, "Conversation").locator(".card")).to_contain_text(order)
    cost = sum(section.tokens for section in render(records(shop.space, today.thread)[-1].items))
    expect(page.locator(".added summary.head").last).to_contain_text(f"At a failure · the same error{cost} tokens")
    expect(region(page, "What doxa added")).to_contain_text("on 2 occasions")


@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_live_run_shows_its_calls_its_prompt_and_what_the_proxy_added(page, proxy, provider, shop, protocol):
    agent = Agent(proxy.url, protocol).user("Run the tests.")
    use(agent, provider, "bash", BLOCKED.format(9000), command="go test ./...")
    finish(agent, provider, "I will use the offline flag.")

    page.goto(proxy.url + "/#threads")

    order = ["Run the tests.", "At the start", "$ go test", "operation not permitted", CURE, "I will use"]
    expect(region(page, "Conversation").locator(".card")).to_contain_text(order)
    page.get_by_role("tab", name="What the model saw").click()
    expect(region(page, "What the model saw")).to_contain_text(CURE)


def test_long_old_thread_has_its_row_in_view_its_start_one_step_away_and_back_keeps_it(page, proxy, memory, tmp_path):
    long = Session(tmp_path / "long.jsonl")
    for number in range(150):
        long.user(f"Question {number}.", timestamp="2020-01-01T00:00:00Z")
    imported(tmp_path, long)
    (entry,) = ask(proxy, "threads")["entries"]
    for number in range(35):
        memory.record("A note.", thread=f"notes {number}")
    page.goto(f"{proxy.url}/#threads?thread={entry['thread']}")
    conversation, rows = region(page, "Conversation"), page.get_by_role("complementary").get_by_role("link")
    expect(rows.filter(has_text="Question 0.")).to_be_in_viewport()

    press(page, "To the start")
    expect(conversation.get_by_text("Question 0.")).to_be_in_viewport()
    rows.first.click()
    expect(conversation).to_contain_text("A note.")
    page.go_back()

    expect(conversation.get_by_text("Question 0.")).to_be_in_viewport()


def test_request_that_its_client_gave_up_is_shown_as_cancelled(page, proxy, provider):
    provider.will(Reply("Too late.", pace=0.1, held_until=(has_left := threading.Event())))
    body = json.dumps(Agent(proxy.url, "chat").user("Go.").body() | {"stream": True})
    page.goto(proxy.url + "/#threads")
    try:
        with closing(HTTPConnection(proxy.url.removeprefix("http://"))) as client:
            client.request("POST", "/v1/chat/completions", body)
            expect(region(page, "Conversation")).to_contain_text("No reply so far.")
        expect(page.locator(".failure")).to_contain_text("Cancelled.")
    finally:
        has_left.set()
    expect(region(page, "Conversation")).not_to_contain_text("No reply so far.")


def test_chosen_request_shows_its_own_size_and_stays_when_a_receipt_is_opened(page, proxy, provider):
    add_pin(proxy.space("default"), "Never restart production.")
    agent = Agent(proxy.url, "chat").user("Go.")
    work(agent, provider, 24)
    page.set_viewport_size({"width": 1280, "height": 600})
    page.goto(proxy.url + "/#threads")
    expect(region(page, "Working memory").get_by_text("tokens of a window")).to_be_in_viewport()

    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".figures")).to_contain_text(f"Prompt, tokens{provider.seen[-2].tokens:,}")
    page.get_by_role("tab", name="What the model saw").click()
    region(page, "What the model saw").locator("pre a").last.click()

    expect(page.locator("mark")).to_have_count(1)
    expect(page.locator(".caption")).to_contain_text("Request 23 ·")


def test_thread_that_was_chosen_while_the_server_was_down_opens_when_it_is_back(page, provider, memory, tmp_path):
    for text in ("The older note.", "The newer note."):
        memory.record(text, thread=text)
    with in_process(provider.url, str(tmp_path / "data")) as first:
        page.goto(first.url + "/#threads")
        expect(region(page, "Conversation")).to_contain_text("The newer note.")

    page.get_by_role("link", name="The older note.").click()
    expect(page.get_by_role("status")).to_contain_text("does not answer")

    with in_process(provider.url, str(tmp_path / "data"), port=int(first.url.rpartition(":")[2])):
        expect(region(page, "Conversation")).to_contain_text("The older note.")


CODEX_HEADER = (
    "Command: ls\nChunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code 0\nOriginal token count: 2\n"
)


@pytest.mark.parametrize("output", [CODEX_HEADER + "Output:\nmain.go\n", '{"output":"main.go\\n","metadata":{}}'])
def test_preview_of_a_codex_output_has_what_was_printed(proxy, tmp_path, output):
    rollout = Rollout(tmp_path, "main")
    rollout.user("List the files.")
    rollout.add("response_item", type="function_call", name="exec_command", arguments='{"cmd": "ls"}', call_id="a")
    rollout.add("response_item", type="function_call_output", call_id="a", output=output)
    imported(tmp_path, rollout)

    (entry,) = ask(proxy, "threads")["entries"]
    assert text_of(ask(proxy, "thread", thread=entry["thread"])["messages"][-1]["cards"][0]) == "main.go"


def test_advice_of_the_empty_page_fills_it_from_any_folder(page, proxy, tmp_path):
    (session := Session(tmp_path / "past.jsonl")).user("Tidy the changelog.")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    page.goto(proxy.url)
    advice = shlex.split(page.get_by_text("doxa import").inner_text())

    assert doxa(*advice[1:-1], session.path, cwd=elsewhere).returncode == 0

    expect(region(page, "The next conversation will be told")).to_contain_text("Tidy the changelog.")
