"""A browser signs in with a token, and sees only what that token opens."""

from itertools import product

import pytest
from playwright.sync_api import expect

from doxa import Memory
from tests.rig.agent import Agent, fetch
from tests.rig.viewing import ask, press

RED, BLUE = "red+token/1", "blue-token"


@pytest.fixture
def guarded(start, tmp_path):
    for space, claim in {"red": "rose --is--> red", "blue": "sky --is--> blue"}.items():
        with Memory(tmp_path / "data", space, embeddings="off") as memory:
            memory.observe(claim)
    return start(token=(f"red={RED}", f"blue={BLUE}"))


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def test_form_refuses_a_bad_token_and_a_good_one_opens_the_address(page, guarded):
    page.goto(guarded.url + "/#beliefs")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not a token of this server")

    sign_in(page, RED)
    expect(page.get_by_role("heading", level=1)).to_contain_text("rose")
    expect(page.get_by_role("option")).to_have_text(["red"])

    page.goto(guarded.url + "/s/blue/#beliefs")
    expect(page.get_by_role("alert")).to_contain_text("limited to the space 'red'")
    sign_in(page, BLUE)
    expect(page.get_by_role("heading", level=1)).to_contain_text("sky")

    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.context.cookies() == []


def test_new_good_token_in_the_address_beats_the_cookie_and_a_bad_one_leaves_it(page, guarded):
    for token, subject in [(BLUE, "sky"), (RED, "rose"), ("wrong", "rose")]:
        page.goto(f"{guarded.url}/?token={token}#beliefs")

        expect(page.get_by_role("heading", level=1)).to_contain_text(subject)
        assert "token" not in page.url
    expect(page.get_by_role("status")).to_contain_text("not one of this server's")


def test_space_that_holds_only_claims_is_listed(start, tmp_path):
    with Memory(tmp_path / "data", "red", embeddings="off") as memory:
        memory.observe("rose --is--> red")

    assert fetch(start().url + "/_doxa/session", {}).json["spaces"] == ["default", "red"]


def test_two_tabs_stay_in_their_own_spaces(page, guarded):
    page.goto(f"{guarded.url}/?token={BLUE}#beliefs")
    expect(page.get_by_role("heading", level=1)).to_contain_text("sky")
    other_tab = page.context.new_page()
    other_tab.goto(f"{guarded.url}/?token={RED}#beliefs")
    expect(other_tab.get_by_role("heading", level=1)).to_contain_text("rose")

    guarded.space("blue").beliefs.observe("sea --is--> blue")

    expect(page.locator("aside .item")).to_contain_text(["sea", "sky"])
    expect(page.get_by_role("option")).to_have_text(["blue"])
    expect(other_tab.locator("aside .item")).to_have_text(["rose is → red"])


def test_routes_need_a_token_for_their_space_and_refuse_other_sites(guarded):
    block, blue = {"block": guarded.space("red").archive.record("Red secret.")}, {"x-doxa-token": BLUE}
    red = {"x-doxa-token": RED}

    def status(prefix, headers):
        return fetch(f"{guarded.url}{prefix}/_doxa/lines", block, headers).status

    assert [status("/s/red", headers) for headers in (red, {}, blue)] == [200, 401, 403]
    assert status("", blue) == 400
    assert status("/s/red", red | {"origin": "http://other.example"}) == 403


def test_open_page_uses_up_none_of_the_clients_rate(start):
    proxy = start(max_rate=2)
    for _ in range(5):
        ask(proxy, "pulse")

    assert Agent(proxy.url, "chat").ask("Hello.").text == "ok"


def test_odd_address_or_field_gets_an_answer_or_a_clear_error(start, location):
    proxy = start(data=location)
    Agent(proxy.url, "chat").ask("Hello.")
    proxy.space("default").beliefs.observe("db --host--> alpha")
    usual = {"thread": ask(proxy, "threads")["entries"][0]["thread"], "claim": "c1", "value": "b"}
    fields = {
        "thread": "thread conversation branch request block line from to",
        "memory": "thread request",
        "lines": "block",
        "search": "query",
        "trial": "text",
        "threads": "count client git_branch words since until open",
        "beliefs": "filter group start",
        "belief": "item",
    }
    calls = [(route, usual, name) for route, names in fields.items() for name in names.split()]
    calls += [("preview", {"act": "forget"}, name) for name in ("act", "claim", "thread", "text")]
    calls += [("preview", usual | {"act": "correct"}, name) for name in ("claim", "value")]
    calls += [("preview", {"act": act, "id": "i0", "text": "x"}, "id") for act in ("pin", "dismiss", "retract-finding")]

    for (route, given, name), text in product(calls, ["", "\0", "-1", "9" * 30, "é" * 5000, "c999", "#abcdef"]):
        response = fetch(f"{proxy.url}/_doxa/{route}", given | {name: text})
        assert response.status in (200, 400), (route, name, text, response.data)


def test_two_viewers_on_two_ports_stay_signed_in_and_are_told_apart(page, guarded, start):
    other = start(token=("green-token",))
    page.goto(f"{guarded.url}/?token={RED}")
    page.goto(f"{other.url}/?token=green-token")
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(guarded.url + "/#beliefs")

    expect(page.get_by_role("heading", level=1)).to_contain_text("rose")
    expect(page).to_have_title("red · doxa")
