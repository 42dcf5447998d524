from datetime import date

import pytest

from doxa import DoxaError
from doxa.language.reader import read
from doxa.language.slots import Revert, Slot
from tests.language import phrasings

WEDNESDAY = date(2026, 3, 4)
FACTS = [
    ("db", "host", "alpha", "beta"),
    ("billing service", "port", "8080", "9090"),
    ("web shop", "owner", "Ann Lee", "Tomás"),
]


def misread(templates, slot_of, expected_of, facts=FACTS):
    """The phrasings whose acts are not among those expected."""
    wrong = []
    for s, r, old, new in facts:
        for template in templates:
            text = template.format(s=s, r=r, v=old, old=old, new=new)
            acts = read(text, slot_of(s, r, old, new), WEDNESDAY).acts
            found = ["revert" if isinstance(a, Revert) else (a.kind, a.slot.name.lower(), a.value) for a in acts]
            if found not in expected_of(f"{s} {r}", old, new):
                wrong.append((text, found))
    return wrong


def stated(s, r, old, new):
    return [Slot(s, r, (old,))]


def corrected(s, r, old, new):
    return [Slot(s, r, (new,), (old,))]


def test_statement_gives_its_slot_and_value():
    def expected(name, old, new):
        return [[("observe", name, old)], [("observe", f"user {name}", old)]]

    assert misread(phrasings.STATEMENTS, lambda *_: [], expected) == []


def test_correction_replaces_the_value_even_where_it_names_nothing_else():
    assert misread(phrasings.CORRECTIONS, stated, lambda name, old, new: [[("correct", name, new)]]) == []


def test_order_corrects_only_where_the_value_leaves_no_doubt():
    assert misread(phrasings.ORDERS, stated, lambda name, old, new: [[("correct", name, new)]], FACTS[:2]) == []
    assert misread(phrasings.ORDERS, stated, lambda *_: [[]], [("db", "host", "alpha", "yarn"), FACTS[2]]) == []


def test_second_thought_corrects_a_name_or_a_figure_and_no_plain_word():
    assert misread(phrasings.SECOND_THOUGHTS, stated, lambda name, old, new: [[("correct", name, new)]]) == []
    assert misread(phrasings.SECOND_THOUGHTS, stated, lambda *_: [[]], [("db", "host", "alpha", "formal")]) == []


def test_wish_to_go_back_is_read_in_many_languages():
    assert misread(phrasings.REVERTS, corrected, lambda *_: [["revert"]], FACTS[:1]) == []


def test_echo_is_at_most_observed():
    assert misread(phrasings.ECHOES, corrected, lambda name, old, new: [[], [("observe", name, old)]]) == []


def test_marked_return_corrects_to_the_old_value():
    assert misread(phrasings.RETURNS, corrected, lambda name, old, new: [[("correct", name, old)]]) == []


def test_questions_negations_quotations_and_other_senses_change_nothing():
    assert misread(phrasings.NO_CHANGES, corrected, lambda *_: [[]]) == []


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("Alice lives in New York", "Alice|lives_in|New York"),
        ("I work for Acme Corp.", "user|works_at|Acme Corp"),
        ("my favourite colour is dark green", "user|favourite colour|dark green"),
        ("Maria is the owner of the billing service", "billing service|owner|Maria"),
        ("the team meeting is on Tuesday", "team meeting|date|Tuesday"),
        ("the API url is https://example.com/a?b=1.", "API|url|https://example.com/a?b=1"),
        ('the greeting is "hello, go back"', "greeting|is|hello, go back"),
        ("the release date is March 3, 2027", "release|date|March 3, 2027"),
        ("the launch date is 25/12/2026", "launch|date|2026-12-25"),
        ("the report is due tomorrow", "report|due|2026-03-05"),
        ("the audit date is next Wednesday", "audit|date|2026-03-11"),
        ("the trial ends in two months", "trial|ends|2026-05-04"),
    ],
)
def test_many_kinds_of_subject_and_value_are_read(text, claim):
    (act,) = read(text, [], WEDNESDAY).acts
    assert "|".join((act.slot.subject, act.slot.relation, act.value)) == claim


def test_date_with_two_readings_is_refused_with_both():
    with pytest.raises(DoxaError, match="2026-03-04 or 2026-04-03"):
        read("the launch is on 03/04/2026", [], WEDNESDAY)


def test_value_with_no_name_goes_to_the_recent_slot_that_it_looks_like():
    slots = [Slot("db", "owner", ("Ann",)), Slot("db", "port", ("8080",))]
    assert [act.slot.relation for act in read("oh, make that 8081", slots, WEDNESDAY).acts] == ["port"]


def test_short_correction_is_about_the_latest_slot_unless_it_goes_back():
    slots = [Slot("cache", "port", ("6379",)), Slot("db", "port", ("8081",), ("8080",))]
    acts = [read(text, slots, WEDNESDAY).acts[0] for text in ("make that 8080", "go back to 8080")]
    assert [act.slot.subject for act in acts] == ["cache", "db"]


def test_going_back_to_a_place_is_no_wish_even_if_a_slot_has_its_name():
    assert read("go back to the office", [Slot("team", "office", ("Porto",), ("Lisbon",))], WEDNESDAY).acts == []
