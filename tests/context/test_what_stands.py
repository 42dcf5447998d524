"""What is told must stand as it is told: the later rule, the same error, a commit that is there, a whole statement."""

import pytest

from doxa.context.items import Occasion
from doxa.context.select import select
from doxa.records import Thread
from doxa.store import pins
from tests.context.conftest import CAUSE, REASON
from tests.context.test_moments import QUESTION, at_edit, noticed_after
from tests.rig.projects import edit, run


@pytest.mark.parametrize("times", [1, 3])
def test_instructions_come_in_their_order_and_say_that_the_later_one_wins(project, times):
    noticed_after(project, *["Always use tabs."] * times, "Always use spaces.")

    told = project.conversation().at_start().partition("## Earlier work")[0]

    assert told.index("later one wins") < told.index("use tabs") < told.index("use spaces")


@pytest.mark.parametrize(
    "messages",
    [
        ["Always use tabs.", "Always spaces, never tabs."],
        ["Always tabs, never spaces.", "Always spaces, never tabs."],
        ["Always use tabs, not spaces.", "From now on, always use spaces, not tabs."],
    ],
)
def test_choice_that_is_turned_round_stands_alone(project, messages):
    assert noticed_after(project, *messages) == messages[-1:]
    assert "in 2 conversations" not in project.conversation().at_start()


def test_rule_that_an_earlier_release_has_dismissed_stays_dismissed(project):
    with project.space.db.write(project.space.name) as tx:
        pins.dismiss(tx, project.space.name, ["84a3d54c1a denial"])

    assert noticed_after(project, "Always use tabs, not spaces.") == []


@pytest.mark.parametrize(
    "rule",
    [
        "Always tabs, never spaces",
        "Never emojis in commit messages",
        "never secrets in logs",
        "Always docstrings for public functions.",
        "Always fixtures over mocks.",
        "Never semicolons.",
        "Never jokes in commit messages.",
    ],
)
def test_rule_needs_no_verb(project, rule):
    assert noticed_after(project, rule) == [rule]


@pytest.mark.parametrize(
    "report",
    [
        "it always crashes on start",
        "Always crashes on start",
        "Always fails in CI, never passes.",
        "Never finishes.",
        "Always times out.",
        "Always deadlocks in tests.",
        "Always comments out my imports.",
        "Always truncates the last line.",
        "The modal is broken. Always flickers in Safari.",
        "the spinner is off, always wobbles",
    ],
)
def test_report_needs_no_subject(project, report):
    assert noticed_after(project, report) == []


@pytest.mark.parametrize(
    ("form", "status", "other"),
    [
        ("error: the registry refused the upload with HTTP {}", 401, 403),
        ("fatal: unable to access 'https://host/a.git/': The requested URL returned error: {}", 401, 403),
        ("error: http {}: the server would not take the pack", 413, 500),
        ("AxiosError: the request to the registry failed with status code {}", 404, 429),
        ("HTTPError: {} Client Error: refused by the gateway for url: https://host/a", 401, 403),
        ("error: the bundler plugin died: exit status {}", 1, 137),
        ("error: the bundler plugin exited with code {}", 2, 127),
        ("OSError: [Errno {}] could not open the spool", 13, 28),
        ("error: could not open the spool (os error {})", 13, 28),
    ],
)
def test_cure_is_for_the_same_status_whatever_the_port_path_or_id(project, form, status, other):
    def error(status, number):
        return f"Exit code 1\n{form.format(status)} /run/{number}/a.sock localhost:{number} job {number}"

    explanation = "The command fails because the setup step is missing."
    project.conversation("2026-05-04").turn("Run it.", explanation, run("make", error(status, 443)))

    assert project.conversation().at_failure("make", error(other, 443)) == ""
    assert explanation in project.conversation().at_failure("make", error(status, 500))


def is_told(project):
    return CAUSE in project.conversation().at_prompt(QUESTION)


def test_work_stands_when_its_session_is_resumed_from_before_it(project):
    work = project.conversation("2026-05-04").turn("Look around.", "It is a shop.")
    earlier = work.last
    work.turn(f"Never use Redux. {QUESTION}", CAUSE)

    work.told("SessionStart", source="resume")
    work.last = earlier
    work.turn("Tidy the imports.", "Tidied.")

    assert is_told(project) and noticed_after(project) == ["Never use Redux."]
    assert "rewind" not in project.recall("short invoices")


def test_rewind_in_a_resumed_session_is_still_one(project):
    work = project.conversation("2026-05-04").turn("Look around.", "It is a shop.")
    work.told("SessionStart", source="resume")
    earlier = work.last
    work.turn(QUESTION, CAUSE)

    work.last = earlier
    work.turn("Tidy the imports.", "Tidied.")

    assert not is_told(project)


def test_work_stands_in_both_tabs_that_go_on_with_one_session(project):
    work = project.conversation("2026-05-04").turn("Look around.", "It is a shop.")
    fork = work.last
    first_tab = work.turn("Tidy the imports.", "Tidied.").last

    work.last = fork
    work.turn(QUESTION, CAUSE)
    work.last = first_tab
    work.turn("Sort them too.", "Sorted.")

    assert is_told(project)


def commits_after_a_compaction(conversation):
    conversation.compact("Some work was done.")
    told = conversation.told("SessionStart", source="compact")
    return next((line for line in told.split("\n") if line.startswith("Commits")), "")


@pytest.mark.parametrize(
    ("command", "output", "standing"),
    [
        ("git reset --hard HEAD~1", "HEAD is now at 1234567 Start", "cccccc3"),
        ("git reset HEAD~ && git commit -am Again", "[main bbbbbb2] Again", "bbbbbb2 cccccc3"),
        ("git commit --amend -m 'Add a mutex'", "[main bbbbbb2] Add a mutex", "bbbbbb2 cccccc3"),
        ("git commit -q --amend --no-edit", "", "cccccc3"),
        ("git revert --no-edit HEAD", '[main bbbbbb2] Revert "Add a lock"', "bbbbbb2 cccccc3"),
        ("git status", "nothing to commit", "aaaaaa1 cccccc3"),
    ],
)
def test_commit_that_a_command_undid_is_not_listed_where_git_cannot_be_asked(project, command, output, standing):
    work = project.conversation().turn("Lock it.", "Done.", run("git commit -am x", "[main aaaaaa1] Add a lock"))
    work.turn("Hm.", "Done.", run(command, output))
    work.turn("Page it.", "Done.", run("git commit -am y", "[main cccccc3] Add paging"))

    listed = commits_after_a_compaction(work)

    assert [name for name in ("aaaaaa1", "bbbbbb2", "cccccc3") if name in listed] == standing.split()


def test_commit_that_git_does_not_know_is_listed(project):
    project.git("init", "-b", "main")
    project.git("commit", "--allow-empty", "-m", "Start")
    work = project.conversation().turn("Lock it.", "Done.", run("git -C ../lib commit", "[main aaaaaa1] Add a lock"))

    assert "aaaaaa1 Add a lock" in commits_after_a_compaction(work)


@pytest.mark.parametrize(
    "undoing", [("reset", "--hard", "HEAD~"), ("commit", "--amend", "-m", "Other"), ("revert", "--no-edit", "HEAD")]
)
def test_compaction_lists_only_the_commits_that_stand_by_gits_account(project, undoing):
    project.git("init", "-b", "main")
    work = project.conversation()
    for subject in ("Add paging", "Add a lock"):
        (project.folder / "feed.py").write_text(subject)
        project.git("add", ".")
        work.turn("Commit.", "Done.", run("git commit", project.git("commit", "-m", subject)))

    work.turn("Unstage it.", "Done.", run("git reset feed.py", ""))
    project.git(*undoing)

    listed = commits_after_a_compaction(work)
    assert "Add paging" in listed and "Add a lock" not in listed


@pytest.mark.parametrize(
    ("order", "reply"),
    [
        ("Don't commit yet.", "Done."),
        ("Don't commit export.py yet.", "Done."),
        ("Do not push, because I want to look first.", "Done."),
        ("Don't explain, just do it.", "Done."),
        ("Never mind the other files.", "Done."),
        ("Go ahead.", "I did not run the tests because the sandbox blocks them."),
    ],
)
def test_word_on_how_to_go_about_the_work_is_no_reason_for_a_file(project, order, reply):
    project.conversation("2026-05-04").turn(f"Change the page size of the export. {order}", reply, edit("export.py"))

    assert at_edit(project.conversation(), "export.py") == ""


@pytest.mark.parametrize("order", ["Don't import pandas in export.py.", "Do not raise the timeout above 30."])
def test_prohibition_that_names_the_file_or_what_is_edited_is_a_reason(project, order):
    project.conversation("2026-05-04").turn(f"{order} Don't commit anything yet.", "Done.", edit("export.py"))

    told = at_edit(project.conversation(), "export.py", new_string="timeout = 60")

    assert order in told and "commit" not in told


CLAIM = "The invoice exporter drops the last ledger page when the monthly count is a multiple of fifty."
ASIDE = "I looked at the scheduler, the mailer and the settings as well, and read a week of their logs. " * 4


@pytest.mark.parametrize(
    ("reply", "setting"),
    [
        (f"We have ruled these out:\n- {ASIDE}\n- {CLAIM}", "We have ruled these out:"),
        (f"## Rejected theories\n\n{ASIDE}\n\n{CLAIM}", "Rejected theories"),
        (f"- On Windows only:\n  - {ASIDE}\n  - {CLAIM}", "On Windows only:"),
        (f"### 2. Rejected theories\n| Theory |\n|---|\n| {CLAIM} |", "2. Rejected theories"),
        (f"If you turn on the legacy flag, things differ. {ASIDE}{CLAIM}", "If you turn on the legacy flag"),
        (f"- A plain push fails too. {ASIDE}{CLAIM}", "A plain push fails too."),
        (f"1. {CLAIM} But that holds for the old driver alone.", "for the old driver alone"),
        (f"{CLAIM} That was my first idea, and it is wrong.", "it is wrong"),
        (f"{CLAIM}\n\n{ASIDE}\n\nMy trial rules out the count.", "rules out the count"),
    ],
    ids=["list", "heading", "nested", "table", "condition", "item", "but", "wrong", "ruled out"],
)
def test_sentence_comes_with_what_its_reply_made_it_depend_on(project, reply, setting):
    opening = "The invoice exporter writes a ledger page an hour. Each ledger page of the invoice exporter is signed."
    project.conversation("2026-05-04").turn("Look into it.", f"{opening}\n\n{reply}")

    told = project.conversation().at_prompt("The invoice exporter drops a ledger page again.")

    assert CLAIM in told and setting in told


def test_explanation_of_a_failure_comes_with_its_lead_in(project):
    error = "Exit code 1\nerror: the spool daemon refused the handshake"
    reply = "I have ruled these out:\n- The spool daemon refuses the handshake because its certificate is missing."
    project.conversation("2026-05-04").turn("Run it.", reply, run("make", error))

    assert "I have ruled these out:" in project.conversation().at_failure("make", error)


def test_reason_comes_with_its_lead_in(project):
    project.conversation("2026-05-04").turn("Page it.", f"For the old API only:\n- {REASON}", edit("export.py"))

    assert "For the old API only:" in at_edit(project.conversation(), "export.py")


@pytest.mark.parametrize(("outcome", "is_told"), [("I'm going to mend the short invoices.", False), ("Done.", True)])
def test_old_order_is_not_told_without_what_came_of_it(project, outcome, is_told):
    project.conversation("2026-05-04").turn("Mend the monthly export's short invoices.", outcome, edit("/shop/a.py"))

    told = project.conversation().turn("Hello.", "Hello.").at_prompt("The monthly export has short invoices.")

    assert bool(told) is is_told


def test_prompt_gets_a_commits_message_without_the_command_around_it(project):
    commit = run(f"git add monthly_export.py && git commit -m 'Mend short invoices\n\n{CAUSE}'", "[main abc1234] Mend")
    project.conversation("2026-05-04").turn("Commit.", "Committed.", commit)

    told = project.conversation().at_prompt("The monthly export's invoices are short: it drops the last page.")

    assert "multiple of 50" in told and "git add" not in told


def test_pasted_log_asks_for_no_row(project):
    prices = "name,price\nwriting,5\n" + "".join(f"sku-{number:04},{number * 7}\n" for number in range(400))
    today = project.conversation().turn("Look at the prices.", "Seen.", ("Read", prices, {"file_path": "/shop/p.csv"}))

    assert '"writing"' not in today.at_prompt("Make this quieter:\nwriting: 100% of sku-0311")


def test_fault_that_a_turn_concedes_and_mends_is_told_only_to_who_asks_and_with_the_files(project):
    earlier = project.conversation("2026-05-04").turn("The mirror upload stalls.", "The fix: the mirror retries.")
    earlier.user("It does not.")
    earlier.reply("You're right, the mirror never retries an upload.")
    tool, output, arguments = edit("/shop/mirror.py")
    earlier.call(tool, output, **arguments)
    earlier.turn("Thanks.", "Welcome.")

    assert "retries" not in project.conversation().at_prompt("The mirror upload stalls again.")
    asked = project.conversation().at_prompt("Why did the mirror upload stall?")
    assert "never retries an upload. (mirror.py has changed since)" in asked


@pytest.mark.parametrize(("between", "is_told"), [(0, False), (2, False), (3, True)])
def test_plan_gives_way_to_the_work_that_soon_followed_it(project, between, is_told):
    plan = "The ledger importer cannot resume a zeppelin batch. A checkpoint table is the way to resume it."
    earlier = project.conversation("2026-05-04").turn("Look at the ledger importer's zeppelin batch.", plan)
    for number in range(between):
        earlier.turn(f"And part {number}?", f"Part {number} is fine.")
    done = "The ledger importer resumes a zeppelin batch from its journal."
    earlier.turn("Make the ledger importer resume a zeppelin batch.", done, edit("/shop/importer.py"))

    told = project.conversation().at_prompt("The ledger importer should resume a zeppelin batch faster.")

    assert done in told and ("cannot resume" in told) is is_told
    assert "cannot resume" in project.conversation().at_prompt("Why did the ledger importer not resume a batch?")


@pytest.mark.parametrize(("error", "is_told"), [("403: the token has expired", True), ("401: no credentials", False)])
def test_pasted_run_gets_no_diagnosis_of_another_error_of_that_command(project, error, is_told):
    pasted = "$ ledger upload --all-shelves --target zeppelin\nerror: upload: list shelves: http {} on the gateway"
    cause = "The ledger upload to zeppelin fails because the keychain holds a stale token for those shelves."
    project.conversation("2026-05-04").turn(pasted.format("403: the token has expired"), cause)

    assert ("stale token" in project.conversation().at_prompt(pasted.format(error))) is is_told


def test_request_that_only_speaks_of_an_error_is_no_error_that_came_up_before(project):
    request = "can you fix the linting error"
    project.conversation("2026-05-04").turn(request, "The linting error was an unused import.", edit("/shop/a.py"))

    assert "error has come up before" not in project.conversation().at_prompt(request)


def test_old_guess_is_told_only_to_who_asks(project):
    guess = "The short monthly invoices suggest that the export may be rounding."
    project.conversation("2026-05-04").turn("Look at the short invoices.", f"The export has 50 rows a page. {guess}")

    assert "rounding" not in project.conversation().at_prompt("The monthly export has short invoices again.")
    assert "rounding" in project.recall("monthly export short invoices")


@pytest.mark.parametrize(("opening", "is_told"), [("", True), ("No wait, ", False), ("no, ", False)])
def test_objection_to_the_last_reply_is_about_this_conversation(shop, opening, is_told):
    today = shop.conversation().turn("Hello.", "Hello.")

    assert bool(today.at_prompt(f"{opening}the invoices are short in the monthly export")) is is_told


@pytest.mark.parametrize(
    "form",
    [
        "git commit -qm '{}\n\n{}'",
        'git commit -m "{}" -m "{}"',
        'git -C shop commit -m "{}" -m "{}"',
        "git add -A\ngit commit -q -F - <<'EOF'\n{}\n\n{}\nEOF",
        "git commit -m \"$(cat <<'EOF'\n{}\n\n{}\nEOF\n)\"",
    ],
)
def test_fault_that_a_commits_message_describes_comes_with_its_subject(project, form):
    body = "It went on for a year. " + CAUSE
    project.conversation("2026-05-04").turn("Commit.", "Done.", run(form.format("Keep that tail", body), ""))

    told = project.conversation().at_prompt("The exporter drops the last page, so invoices were short.")

    assert told.index('commit "Keep that tail"') < told.index("multiple of 50")


def test_long_correction_in_the_next_turn_comes_with_what_it_takes_back(project):
    claim = "The exporter signs only ledger pages that have invoices."
    earlier = project.conversation("2026-05-04").turn("What does the exporter sign?", claim)
    correction = (
        "I was sloppy there. Signing is a policy of the bank's gateway, whatever the month or the customer, "
        "so the exporter treats blank ledger pages alike."
    )
    earlier.turn("Even so?", correction)

    told = project.conversation().at_prompt("The exporter signs only ledger pages with invoices, right?")

    assert claim in told and "I was sloppy there." in told


@pytest.mark.parametrize(("page", "is_told"), [("pull/65", True), ("issues/46", False)])
def test_link_matches_as_a_whole_and_not_by_its_site_or_owner(project, page, is_told):
    link = "https://forge.example/acmecorp/ledgerd/{}"
    project.conversation("2026-05-04").turn("Ship it.", f"The rounding is up for review at {link.format('pull/65')}")

    assert bool(project.conversation().at_prompt(f"can you look at {link.format(page)}")) is is_told


@pytest.mark.parametrize(("subject", "is_told"), [("shop", False), ("webhook", True)])
def test_word_in_constant_use_is_no_subject(project, subject, is_told):
    earlier = project.conversation("2026-05-04")
    for number in range(30):
        earlier.turn(f"Step {number}.", f"Part {number} of the shop is in order.")
    earlier.turn("Go on.", f"I rebased the {subject} branch, merged it into main, and opened a PR.")

    told = project.conversation().at_prompt(f"rebase the {subject} branch, merge it into main and open a PR")

    assert bool(told) is is_told


@pytest.mark.parametrize(("opening", "is_told"), [("Can I", False), ("Why did we", True)])
def test_only_a_question_about_the_past_gets_a_turn_that_has_none_of_its_subject(project, opening, is_told):
    project.conversation("2026-05-04").turn("Go on.", "I rebased the branch, merged it into main, and opened a PR.")

    told = project.conversation().at_prompt(f"{opening} rebase the branch, merge it into main and open a PR?")

    assert bool(told) is is_told


def test_sentence_that_a_prompt_pastes_is_not_told_back(project):
    project.conversation("2026-05-04").turn("Why are the invoices short?", f"{CAUSE} {REASON}")

    told = project.conversation().at_prompt(f"Another agent found this:\n\n{CAUSE}")

    assert REASON in told and CAUSE not in told


def test_finding_is_not_told_once_another_conversation_has_changed_a_file_of_its_review(project):
    review = f"I read it all.\n\nMain findings:\n1. {CAUSE} See src/export.py."
    project.conversation("2026-05-04").turn("Get an overview.", review)
    prompt = "The exporter drops the last page, so invoices were short."
    assert CAUSE in project.conversation().at_prompt(prompt)

    project.conversation("2026-05-05").turn("Rewrite it.", "Done.", edit(f"{project.folder}/src/export.py"))

    assert CAUSE not in project.conversation().at_prompt(prompt)


def test_first_thought_on_a_pasted_error_comes_with_the_work_that_followed(project):
    error, thought = "error: upload: the gateway closed the connection", "The gateway closed it, so this is its fault."
    earlier = project.conversation("2026-05-04").turn(error, thought)
    earlier.turn("I want a proper fix.", "The uploader now streams its pages.", edit("/shop/upload.py"))

    told = project.conversation().at_prompt(error)

    assert told.index(thought) < told.index("the work that came next") < told.index("now streams its pages")
    today = project.conversation()
    both = today.at_prompt("Why did the uploader get to stream its pages?") + today.at_prompt(error)
    assert thought in both and both.count("now streams its pages") == 1


def test_prompt_gets_no_turn_while_much_waits_for_the_index(shop):
    shop.space.catch_up()
    occasion = Occasion(kind="prompt", thread=Thread(id="today"), text=QUESTION)
    for number in range(1001):
        shop.space.archive.record(f"Note {number}.", thread="notes")

    assert not select(shop.space, occasion, 600)
    shop.space.catch_up()
    assert select(shop.space, occasion, 600)
