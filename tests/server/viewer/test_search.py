"""A hit leads to its moment, and a text that is forgotten is gone from the store and from the browser."""

import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from doxa import Memory
from doxa.context.recall import recall
from tests.rig.agent import Agent
from tests.rig.llama import Llama
from tests.rig.proxies import in_process
from tests.rig.stories import finish, prose, use, work
from tests.rig.traces import everything_in
from tests.rig.viewing import MARKUP, ask, effects, perform, press, region, search, text_of

LOSE_PROMPTS = "Threads that lose their stored prompts, working memory and saved KV state"


def test_hit_names_its_moment_and_opens_it_with_the_line_marked(page, proxy, provider):
    agent, line = Agent(proxy.url, "chat").user("Read the logs."), f"the wombat wrote {MARKUP}"
    work(agent, provider, 2, words=20)
    use(agent, provider, "bash", f"{prose(900)}\n{line}\n{prose(900, 1)}", command="cat log")
    work(agent, provider, 25, words=20)
    page.goto(proxy.url + "/#threads")
    expect(page.locator(".caption")).to_contain_text("Request 28 ·")

    page.keyboard.type("/wombat\n")
    expect(page.locator("mark")).to_have_text(line)
    page.get_by_role("link", name="Read the logs.").click()

    for _ in range(2):
        expect(page.locator(".caption")).to_contain_text("Request 4 ·")
        expect(page.locator("mark")).to_have_text(line)
        expect(page.locator("mark")).to_be_in_viewport()
        page.reload()
    page.go_back()
    expect(page.get_by_role("heading", name="What the model would recall")).to_be_visible()


def test_search_has_the_hits_and_the_filters_of_recall(page, proxy, shop):
    page.goto(proxy.url)
    expect(region(page, "Instructions")).to_be_visible()

    for query, titles in {
        "invoices short": ["Why are the"],
        "commits branch:feature/mail by:user": ["Add a retry"],
    }.items():
        search(page, query)
        expect(page.locator(".moment")).to_contain_text(titles)
        recalled = [entry.text for entry in recall(shop.space, query, folder=str(Path.cwd())).entries]
        assert [text.strip() for text in page.locator(".hit pre").all_text_contents()] == recalled

    search(page, "commits branch:mail")
    expect(page.get_by_text("There is no branch 'mail'. The nearest: feature/mail")).to_be_visible()


def test_line_that_is_stored_with_colour_codes_is_found_as_it_is_shown(proxy, provider):
    agent = Agent(proxy.url, "chat").user("Go.")
    use(agent, provider, "bash", "\x1b[31mFAIL\x1b[0m wombat \x1b[1mburrow\x1b[0m", command="make")
    finish(agent, provider)

    for exact in ("", "1"):
        (hit,) = ask(proxy, "search", query="FAIL wombat burrow", exact=exact)["hits"]
        assert "FAIL wombat burrow" in text_of(hit["card"])


def test_forgotten_text_is_gone_from_every_hit_and_tab_and_from_the_history(page, proxy, memory):
    for text in ("unlock -pswordfish", "Use swordfish here.", "It is swordfish."):
        memory.record(text)
    memory.observe("door --code--> swordfish")
    other_tab = page.context.new_page()
    for tab in (other_tab, page):
        tab.goto(proxy.url + "/#beliefs")
        tab.get_by_role("searchbox", name="Filter").fill("swordfish")
        tab.wait_for_url("**filter=*")
        search(tab, "swordfish ")
        press(tab, "Find the exact text")
        expect(tab.get_by_role("heading", name="3 blocks with this text")).to_be_visible()
        expect(tab.get_by_role("article")).to_have_count(3)

    press(page, "Forget this text…")
    expect(region(page, "Blocks that lose the text").get_by_role("listitem")).to_have_count(3)
    expect(region(page, "Claims and rules that go")).to_contain_text("door --code--> swordfish")
    assert memory.recall("swordfish")
    press(page, "Forget for good")

    for tab in (page, other_tab):
        expect(tab.get_by_text("Type a search above.")).to_be_visible()
        expect(tab.get_by_role("searchbox", name="Search")).to_have_value("")
        tab.evaluate("history.go(-2)")
        expect(tab.get_by_role("searchbox", name="Filter")).to_have_value("")
        history = tab.context.new_cdp_session(tab).send("Page.getNavigationHistory")
        assert "swordfish" not in f"{history} {tab.content()} {tab.evaluate('JSON.stringify(sessionStorage)')}"
    assert ask(proxy, "search", query="swordfish")["hits"] == []


def test_each_letter_case_is_forgotten_by_itself_and_the_preview_says_so(page, proxy, memory):
    memory.record("It is swordfish.")
    kept = memory.record("SWORDFISH is a film.")
    page.goto(proxy.url)
    search(page, "swordfish")

    press(page, "Forget this text…")
    expect(region(page, "Copies in another letter case")).to_contain_text("SWORDFISH")
    press(page, "Forget for good")

    expect(page.get_by_role("status")).to_contain_text("Forgotten. Blocks: 1.")
    assert [hit.id for hit in memory.recall("swordfish")] == [kept]


@pytest.mark.parametrize("text", ["swordfish", "#ff8800", 'a "quoted" \\ word', "50%_x", "straße", "密码是这个"])
def test_text_inside_a_word_a_call_or_a_claim_is_found_and_forgotten(proxy, provider, memory, text):
    memory.observe(f"door --code--> x{text}x")
    use(Agent(proxy.url, "chat").user("Go."), provider, "bash", "ok", command=f"unlock -p{text}")

    found = ask(proxy, "search", query=text, exact=1)
    assert len(found["beliefs"]["items"]) == 1
    assert [text_of(hit["card"]) for hit in found["hits"]] == [f"$ unlock -p{text}"]
    perform(proxy, "forget", text=text)

    found = ask(proxy, "search", query=text, exact=1)
    assert (found["hits"], found["beliefs"]["items"]) == ([], [])


def test_only_the_threads_that_the_preview_names_lose_what_the_model_saw(start, provider, location):
    proxy = start(data=location)
    for opening in ("Sort the invoices.", "The code is hunter-two."):
        work(Agent(proxy.url, "chat").user(opening), provider, 14)
    threads = {entry["title"]: entry["thread"] for entry in ask(proxy, "threads")["entries"]}
    before = ask(proxy, "prompt", thread=threads["Sort the invoices."])

    preview = effects(proxy, "forget", text="hunter-two")
    assert preview[LOSE_PROMPTS] == ["The code is hunter-two."]
    assert len(preview["Blocks that lose the text"]) == len(ask(proxy, "search", query="hunter-two", exact=1)["hits"])
    perform(proxy, "forget", text="hunter-two")

    assert ask(proxy, "prompt", thread=threads["Sort the invoices."]) == before
    assert "working memory" in [card["heading"] for card in before]
    assert ask(proxy, "prompt", thread=threads["The code is hunter-two."]) is None
    assert b"hunter-two" not in everything_in(location)


@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_thread_that_is_forgotten_on_the_page_is_gone_from_the_store_and_the_brief(page, start, location, protocol):
    proxy = start(data=location)
    for opening in ("Sort the invoices.", "Plan the surprise party."):
        Agent(proxy.url, protocol).ask(opening)
    page.goto(proxy.url + "/#threads")

    press(page, "Forget…")
    press(page, "Forget for good")
    expect(page.get_by_role("heading", name="Sort the invoices.")).to_be_visible()
    page.get_by_role("link", name="Memory").click()

    expect(region(page, "The next conversation will be told")).to_contain_text("Sort the invoices.")
    assert b"surprise" not in page.content().encode() + everything_in(location)


def test_what_was_archived_elsewhere_is_found_by_its_meaning_until_it_is_forgotten(start, location):
    with Memory(":memory:") as probe:
        probe.record("My puppy chews shoes.")
        if not probe.recall("dog"):
            pytest.skip("needs the embeddings extra and its model")
    with Memory(location, embeddings="off") as memory:
        kept, secret = memory.record("Our puppy barks at night."), memory.record("My puppy Zanzibar chews shoes.")
    proxy = start(data=location, embeddings="")

    def found():
        queries = ("dog eats sneakers", "noisy dog in the evening")
        return {hit["card"]["id"] for query in queries for hit in ask(proxy, "search", query=query)["hits"]}

    ask(proxy, "session")
    assert any(found() == {kept, secret} or time.sleep(0.1) for _ in range(300))
    perform(proxy, "forget", text=secret)

    assert found() == {kept}
    assert b"zanzibar" not in everything_in(location).lower()


def test_forget_deletes_the_saved_kv_state_that_holds_the_text_and_no_other(location, tmp_path):
    (folder := tmp_path / "kv").mkdir()
    with Llama(folder) as llama, in_process(llama.url, location, kv_folder=str(folder)) as proxy:
        for opening in ("Sort the invoices.", "The code is hunter-two.", "Say hello."):
            Agent(proxy.url, "chat", tools=()).ask(f"{opening}\n{prose(600, opening)}")
        (holder,) = (path for path in folder.iterdir() if "hunter-two" in path.read_text())
        (other,) = (path for path in folder.iterdir() if "Sort the invoices." in path.read_text())

        titles = effects(proxy, "forget", text="hunter-two")[LOSE_PROMPTS]
        assert {title.partition(".")[0] for title in titles} - {"Say hello"} == {"The code is hunter-two"}
        assert holder.exists()
        perform(proxy, "forget", text="hunter-two")

        assert (holder.exists(), other.exists()) == (False, True)
    assert not any("hunter-two" in path.read_text() for path in folder.iterdir())


def test_forget_does_nothing_once_its_preview_is_out_of_date(page, proxy, provider, memory):
    finish(Agent(proxy.url, "chat").user("The code is hunter-two."), provider)
    page.goto(proxy.url)
    search(page, "hunter-two")
    press(page, "Forget this text…")
    expect(page.get_by_role("dialog")).to_contain_text("The code is hunter-two.")

    memory.record("The band hunter-two plays tonight.")
    press(page, "Forget for good")

    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    expect(page.get_by_role("dialog")).to_contain_text("The band hunter-two")
    assert len(memory.recall("hunter-two")) == 2
