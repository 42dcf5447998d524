"""Short exchanges through `Memory.tell`, and the claims that hold after them. The wording is model-written."""

import pytest

from doxa import DoxaError, Memory

WEDNESDAY = "2026-03-04"
CORRECTED = "the db host is alpha | actually it's beta"


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")


def held_after(dialogue):
    with Memory(":memory:") as memory:
        for message in dialogue.split(" | "):
            memory.tell(message, at=WEDNESDAY)
        return sorted(f"{row['S']} {row['R']} {row['O']}" for row in memory.query("current(S, R, O)"))


@pytest.mark.parametrize(
    ("dialogue", "claim"),
    [
        ("We deploy on Thursdays | we deploy on Tuesdays now", "user deploys_on Tuesdays"),
        ("We deploy on Thursdays | we don't deploy on Fridays", "user deploys_on Thursdays"),
        ("We store logs in S3 | we store logs in GCS now", "user stores_logs_in GCS"),
        ("The club meets on Mondays | make that Fridays | undo that", "club meets_on Mondays"),
        ("The club meets on Mondays | it meets on Fridays now | the club meets on Mondays", "club meets_on Fridays"),
        ("My favourite coffee is a flat white. No sugar.", "user favourite coffee flat white"),
        ("The app is really slow | we moved to Porto last weekend!", "user lives_in Porto"),
        ("I'm pescatarian | I downgraded to Basic yesterday.", "user is pescatarian"),
        ("the db host is alpha | she works at Acme", "db host alpha"),
        ("the db host is alpha, no wait, beta", "db host beta"),
        ("the port is 8080 | Book a table for 4, actually make that 6", "port is 8080"),
        ("Ann leads the team | no, Tom leads it", "Tom manages team"),
        ("Ann leads the team | no, Tom leads it | undo that", "Ann manages team"),
        ("Ann leads the team | no, Tom leads it | the first one was right", "Ann manages team"),
        ("the api port is 80 | the api port is 81 | the cache size is 5 | undo that", "api port 81"),
        ("the api port is 80 | the db host is alpha and the port is 5432 | go back", "api port 80"),
        ("The API returns JSON | sorry, it returns XML", "API returns XML"),
        ("The api runs on alpha", "api runs_on alpha"),
        ("The report goes out on Fridays | make that Mondays", "report goes_out_on Mondays"),
        ("The token expires after 15 minutes | make that 30 minutes", "token ends 30 minutes"),
        ("Payments are handled by Stripe | actually Adyen", "Payments handled_by Adyen"),
        ("I'm flying to Oslo | no wait, Bergen", "user flying_to Bergen"),
        ("I'm a nurse | I'm a doctor now", "user is doctor"),
        ("I am 34 years old | sorry, 35", "user age 35"),
        ("Call me Sam | actually call me Samuel", "user name Samuel"),
        ("There are 12 people on the team | actually there are 14", "team people 14"),
        ("I work at Acme | I got a new job at Globex", "user works_at Globex"),
        ("Priya is leading the migration | Actually Tom is leading the migration", "Tom manages migration"),
        ("The deadline is March 3 | it got pushed back to March 10", "deadline date March 10"),
        ("The standup is at 9:30 | we pushed it back to 10:00", "standup time 10:00"),
        ("the discount is 10% | let's bring it down to 5%", "discount is 5%"),
        ("my sister's name is Anna | ugh autocorrect, Hanna", "sister name Hanna"),
        ("My phone number is 555-0134 | I have a new number: 555-0199", "user phone number 555-0199"),
        ("the db host is alpha | the database host is now beta", "db host beta"),
        ("the db host is alpha | the db now lives on beta", "db host beta"),
        ("the db host is alpha | alpha is replaced by beta", "db host beta"),
        (f"{CORRECTED} | that broke everything, switch it back", "db host alpha"),
        (f"{CORRECTED} | ignore the above", "db host alpha"),
        (f"{CORRECTED} | would you mind undoing that?", "db host alpha"),
        (f"{CORRECTED} | the change got cancelled", "db host alpha"),
        (f"{CORRECTED} | we aren't changing it after all", "db host alpha"),
        (f"{CORRECTED} | use the one we started with", "db host alpha"),
        ("the db owner is Ann | Wait, I was looking at the wrong tab. It's Olga.", "db owner Olga"),
        ("the db port is 5432 | I just checked the config and it's 5433", "db port 5433"),
        ("the db owner is Ann | Per the latest email it's Olga now", "db owner Olga"),
        ("the db owner is Ann | It's Olga. Sorry, long day.", "db owner Olga"),
        ("the db owner is Ann | the owner is Olga, I mixed it up with another project", "db owner Olga"),
        ("the db owner is Ann | Ann has been promoted", "db owner Ann"),
        ("the api port is 8080 | the port was updated to 9090 earlier today", "api port 9090"),
        ("the tax deadline is June 3 | the deadline is June 9 now, they changed it on Monday", "tax deadline June 9"),
        ("the tax deadline is Friday | Standup moved, it's Tuesday now", "tax deadline Friday"),
        ("my db owner is Olga | I meant Ann | according to my notes the db owner is Olga", "user db owner Ann"),
        ("the dog name is Buddy", "dog name Buddy"),
        ("the dog name is Dude", "dog name Dude"),
        ("the plan name is Acme Plus", "plan name Acme Plus"),
        ("the shop budget is 75 k", "shop budget 75 k"),
        ("the db owner is Ann | I meant Chuck", "db owner Chuck"),
        ("the page type is list | I meant form", "page type form"),
        ("the event type is photo shoot", "event type photo shoot"),
        ("the email type is payment reminder", "email type payment reminder"),
        ("the club mascot's otter", "club mascot otter"),
        ("The grand opening night is tomorrow", "grand opening night date 2026-03-05"),
        ("We talked for a long while about all of the things that went on. Ann works at Acme.", "Ann works_at Acme"),
    ],
)
def test_everyday_wording_leaves_one_claim(dialogue, claim):
    assert held_after(dialogue) == [claim]


@pytest.mark.parametrize(
    "message",
    [
        "Again the db host is alpha",
        "Sorry, to repeat: the db host is alpha",
        "the database host is alpha",
        "the db is hosted on alpha",
        "Since the db host is alpha, the backup target is s3",
        "the db host is set by the installer",
        "back to square one on the host",
        "no, seriously",
        "We need to talk",
        "I keep on forgetting",
        "I'm a bit confused",
        "We never deploy on Fridays",
        "Tom returns to the office",
        "send reports to Tom",
        "Could you turn this into a short poem",
        "change this to bullet points",
        "Let's get started!",
        "you always have my back",
        "No, it's my first time",
        "no, it's Dave, from sales",
        "I checked the forecast, it's snow",
        "drop it off",
        "it got cancelled",
        "sorry, I was cooking, it's pasta",
        "I just checked and the db host is alpha",
        "Sorry for the delay, the db host is alpha",
    ],
)
def test_echo_or_remark_changes_nothing(message):
    assert held_after(f"{CORRECTED} | {message}") == ["db host beta"]


@pytest.mark.parametrize(
    "message",
    [
        "Always use tabs.",
        "Here is my resume",
        "I want to make sure the tank is full-sized",
        "I'll check the lists on the maker's website",
        "I remember that my photo got 27 likes on Instagram",
        "After the form is signed and the fee is paid, you get a letter",
        "I've been using my phone's Notes app",
        "My degree is in data science",
        "The names are Jo, Al and Cy",
        "In the film, the hero's name is Bob",
        "I have a small, quiet flat",
        "I have seen House Sparrows",
        "the cards and love letters are gifts",
        "We saw the show on its last night in town, with a few friends from work. The lighting design is moody.",
        "Patience is key",
        "Here is the user's guide",
        "I joined a choir",
        "I like slow and moody films, the pace is what counts",
        "The town has a long and odd history and is worth a visit",
        "The parts of the kit are the lamp, the stand and a cable",
        "the United Nations's Charter Review",
        'Old Sailor: "Who goes there"',
        "Why does this fail?\nimport plots\nfig = plots.new()\nsize = 13\nfig.show()",
    ],
)
def test_what_only_has_the_form_of_a_statement_makes_no_claim(message):
    assert held_after(message) == []


def test_attribute_belongs_to_the_subject_of_its_sentence():
    assert held_after("The db host is alpha and the port is 5432") == ["db host alpha", "db port 5432"]


def test_second_trait_or_preference_retires_no_other():
    dialogue = "I'm a nurse | I'm a runner | I prefer tea | I prefer trains"
    assert held_after(dialogue) == ["user is nurse", "user is runner", "user prefers tea", "user prefers trains"]


@pytest.mark.parametrize("aside", ["sorry, I'm 5 minutes late", "oh, it's 5pm already", "wait 5 minutes"])
def test_figure_in_an_aside_is_no_correction(aside):
    assert held_after(f"the discount is 10% | {aside}") == ["discount is 10%"]


@pytest.mark.parametrize(
    "form",
    [
        "Since {}, {}",
        "Because {}, {}",
        "Given that {}, {}",
        "{}, therefore {}",
        "{}. Therefore {}",
        "{}, which means {}",
    ],
)
def test_conclusion_falls_and_returns_with_its_reason(form):
    corrected = form.format("the db host is alpha", "the backup target is s3") + " | the db host is beta now"
    assert held_after(corrected) == ["db host beta"]
    assert held_after(f"{corrected} | undo that") == ["backup target s3", "db host alpha"]


@pytest.mark.parametrize(
    ("message", "claim"),
    [
        ("The call is at 3pm tomorrow", "call date 2026-03-05 at 3pm"),
        ("The trip is a week from tomorrow", "trip date 2026-03-12"),
        ("The review is next week", "review date week of 2026-03-09"),
        ("The party is this weekend", "party date weekend of 2026-03-07"),
        ("The launch is next month", "launch date 2026-04"),
        ("The retro was yesterday", "retro date 2026-03-03"),
        ("The ratio is 3/4", "ratio is 3/4"),
    ],
)
def test_relative_date_counts_from_the_message(message, claim):
    assert held_after(message) == [claim]


@pytest.mark.parametrize("message", ["The exam is on 3/4", "The invoice is due 3/4"])
def test_day_and_month_that_could_swap_are_refused(message):
    with pytest.raises(DoxaError, match="March 4 or April 3"):
        held_after(message)
