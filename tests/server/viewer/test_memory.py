"""The viewer opens on what the next conversation will be told, and the user can change that there."""

from pathlib import Path

from playwright.sync_api import expect

from doxa.context.instructions import list_instructions, list_pins
from doxa.context.select import brief, records
from tests.context.conftest import BLOCKED, CURE
from tests.rig.agent import fetch
from tests.rig.viewing import MARKUP, press, region

NEXT = "The next conversation will be told"
THEORY = "The DNS resolver is not the cause"
CAUSE = "The root cause is the rounding of each line."


def test_opening_page_has_the_brief_and_each_thing_behind_it_leads_to_its_moment(page, proxy, shop):
    shop.conversation("2026-04-01").turn("Why is the total off?", f"I have read it.\n\n{CAUSE}")
    page.goto(proxy.url)

    expect(page.locator(".exact pre")).to_have_text(brief(shop.space, folder=str(Path.cwd())))
    for title, words in {"Instructions": "meaningful commits", "Ruled out": THEORY, "Remarks on causes": CAUSE}.items():
        region(page, title).get_by_role("link", name=words).click()
        expect(page.locator("mark")).to_contain_text(words)
        page.go_back()


def test_pinning_removing_and_dismissing_change_the_text(page, proxy, shop):
    shop.conversation("2026-04-01").turn("Never edit generated files.", "Understood.")
    page.goto(proxy.url)
    told = region(page, NEXT).locator(".said")
    instructions = region(page, "Instructions").get_by_role("listitem")

    instructions.filter(has_text="meaningful").get_by_role("button", name="Pin…").click()
    press(page, "Pin")
    expect(told.filter(has_text="Pinned by the user")).to_contain_text("meaningful commits")
    expect(told.filter(has_text="How the user has asked")).to_contain_text("Never edit generated files.")

    press(page, "Dismiss…")
    press(page, "Dismiss")
    expect(told.filter(has_text="How the user has asked")).to_have_count(0)
    press(page, "Remove…")
    assert len(list_pins(shop.space)) == 1
    press(page, "Remove")
    expect(told.filter(has_text="Pinned by the user")).to_have_count(0)

    page.get_by_label("A new pin").fill(MARKUP)
    press(page, "Add…")
    press(page, "Pin")
    expect(told.filter(has_text="Pinned by the user")).to_contain_text(MARKUP)
    assert ([pin.text for pin in list_pins(shop.space)], list_instructions(shop.space)) == ([MARKUP], [])


def test_retracted_finding_and_claim_are_told_as_ruled_out(page, proxy, shop):
    shop.conversation("2026-04-01").turn("Why is the total off?", CAUSE)
    shop.space.beliefs.observe("db --host--> alpha")
    page.goto(proxy.url)

    for title, reason in {"Remarks on causes": "a tax was missing", "Beliefs that hold": "it has moved"}.items():
        region(page, title).get_by_role("button", name="Retract…").click()
        page.get_by_label("Reason").fill(reason)
        press(page, "Retract")
        expect(region(page, NEXT)).to_contain_text(f"(retracted: {reason})")
        expect(region(page, "Ruled out")).to_contain_text(reason)
        expect(region(page, title)).to_have_count(0)


def test_box_shows_what_a_prompt_or_an_error_would_be_told_and_records_nothing(page, proxy, shop):
    page.goto(proxy.url)
    box, field = region(page, "Try a prompt or an error"), page.get_by_role("textbox", name="Try a prompt")

    for prompt, answer in {"Maybe the DNS resolver is the cause?": THEORY, "Rename a/b.": "would say nothing"}.items():
        field.fill(prompt)
        field.press("Enter")
        expect(box).to_contain_text(answer)
    field.fill(BLOCKED.format(9000))
    page.get_by_label("Try it as").select_option("failure")
    press(page, "Try")

    expect(box).to_contain_text(CURE)
    assert records(shop.space, "") == []


def test_act_on_what_has_changed_since_the_page_showed_it_is_refused_with_the_reason(page, proxy, shop):
    page.goto(proxy.url)
    press(page, "Pin…")

    for day in ("2026-06-10", "2026-06-11", "2026-06-12"):
        shop.conversation(day).turn("Don't make meaningful commits.", "Understood.")
    press(page, "Pin")

    expect(page.get_by_role("alert")).to_contain_text("this has changed to: Don't make meaningful commits")
    assert list_pins(shop.space) == []
    shop.space.beliefs.retract("db --host--> alpha", "it has moved")
    late = fetch(proxy.url + "/_doxa/preview", {"act": "retract", "claim": "c1"})
    assert "has been ruled out (retracted: it has moved)" in late.json["error"]["message"]
