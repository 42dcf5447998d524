"""An edit is told a reason, and a failure a cure, only where it is about that edit or that failure."""

import pytest

from tests.context.conftest import BLOCKED, CURE
from tests.context.test_moments import at_edit
from tests.rig.projects import edit, run

FILES = [edit(f"/shop/{name}.py") for name in ("tokens", "login", "mail", "feed")]
WHY = "An expired token raises an error instead of reusing the\nstale token, because the gateway bans clients that do."
REUSE = "except Expired: return reuse(stale_token)"


def test_commits_message_gives_its_reason_to_an_edit_of_the_lines_that_it_speaks_of(project):
    commit = run(f"git commit -am 'Harden the login\n\n{WHY}'", "[main abc1234] Harden the login")
    project.conversation("2026-05-04").turn("Harden it.", "Done.", *FILES, commit)

    told = at_edit(project.conversation(), "/shop/tokens.py", new_string=REUSE)

    assert " ".join(WHY.split()) in told and "git commit" not in told
    assert not at_edit(project.conversation(), "/shop/tokens.py", new_string="timeout = 30")


def test_words_that_an_edit_leaves_alone_or_that_are_lost_in_a_large_one_bring_no_reason(project):
    project.conversation("2026-05-04").turn("Harden it.", " ".join(WHY.split()), *FILES)
    large = "\n".join([REUSE, *(f"field_{number} = column_{number}" for number in range(200))])

    def told(**changed):
        return at_edit(project.conversation(), "/shop/tokens.py", **changed)

    assert told(new_string=REUSE)
    assert not told(old_string=f"{REUSE}\nx = 1", new_string=f"{REUSE}\nx = 2")
    assert not told(new_string=large)


def test_order_to_a_subagent_is_no_reason_for_a_files_change(project):
    order = "Look into tokens.py. Do not edit tokens.py any further, because I work on it."
    project.conversation("2026-05-04", isSidechain=True, agentId="a1").turn(order, "Done.", FILES[0])

    assert not at_edit(project.conversation(), "/shop/tokens.py")


def test_reason_that_names_another_file_is_not_this_ones(project):
    reply = "The structs in auth/oauth.py are intentionally left unchanged."
    project.conversation("2026-05-04").turn("Rename them.", reply, FILES[0])

    assert not at_edit(project.conversation(), "/shop/tokens.py")


def test_item_of_a_list_is_quoted_once_though_it_is_a_condition(project):
    item = "If the token has expired, I log out on purpose."
    project.conversation("2026-05-04").turn("Harden it.", f"What changed:\n- {item}\n- More.", FILES[0])

    assert at_edit(project.conversation(), "/shop/tokens.py").count(item) == 1


def told_again(project, error, reply, *calls, command="go test ./...", now=None):
    project.conversation("2026-05-04").turn("Go on.", reply, run(command, f"Exit code 1\n{error}"), *calls)
    return project.conversation().at_failure(command, f"Exit code 1\n{now or error}")


@pytest.mark.parametrize(("looks", "passes", "is_told"), [(0, False, True), (5, False, False), (5, True, True)])
def test_doubtful_explanation_must_follow_its_failure_closely_unless_the_command_then_passed(
    project, looks, passes, is_told
):
    calls = [run(f"cat {number}.go", "package shop") for number in range(looks)]
    calls += [run("go test ./...", "ok")] * passes

    assert (
        "offline flag" in told_again(project, BLOCKED.format(1), "The tests need the offline flag.", *calls)
    ) is is_told


def test_clear_explanation_counts_however_late_it_comes(project):
    calls = [run(f"cat {number}.go", "package shop") for number in range(5)]
    reply = "The sandbox blocks every bind to a TCP port."

    assert reply in told_again(project, BLOCKED.format(1), reply, *calls)


@pytest.mark.parametrize(
    "reply",
    [
        f"Low: the mailer has a flaw. {CURE}",
        "The design is sound, and so are its parts. " * 8 + "The tests use a fake instead of the mailer.",
    ],
)
def test_review_that_follows_a_failure_does_not_explain_it(project, reply):
    assert not told_again(project, BLOCKED.format(1), reply)


def test_reply_that_shares_only_the_errors_path_does_not_explain_it(project):
    error = "internal/billing/export.go:12:3: assignment mismatch in a declaration"

    assert not told_again(project, error, "The billing export has a new column for internal use.")


@pytest.mark.parametrize(
    ("earlier", "now"),
    [
        ("mail/send.go:91:2: too many errors", "feed/page.go:7:1: too many errors"),
        (
            "fatal: ambiguous argument 'release': unknown revision or path not in the working tree.",
            "fatal: ambiguous argument 'staging': unknown revision or path not in the working tree.",
        ),
    ],
)
def test_wording_that_fits_any_cause_is_no_known_error(project, earlier, now):
    reply = "It fails because too many arguments name an unknown revision."

    assert not told_again(project, earlier, reply, now=now)


@pytest.mark.parametrize(
    ("calls", "is_told"),
    [
        ([edit("/shop/mail.go"), run("go vet ./...", "")], False),
        ([run("go vet ./... | grep -c mail", "1")], False),
        ([run("go mod tidy", ""), run("go vet ./...", "")], True),
    ],
)
def test_compilers_complaint_has_a_cure_only_where_more_was_done_than_to_edit_the_code(project, calls, is_told):
    error = "mail.go:12:3: the return value is never checked"

    assert bool(told_again(project, error, "Done.", *calls, command="go vet ./...")) is is_told


def test_run_that_passes_only_through_another_filter_is_no_cure(project):
    assert not told_again(project, BLOCKED.format(1), "Done.", run("go test ./... | wc -l", "14"))


def test_second_line_of_an_error_that_was_answered_brings_no_other_cure(project):
    error = "Exit code 1\nfatal: Unable to create 'state.lock': File exists.\nerror: another deploy holds the lock"
    earlier = project.conversation("2026-05-04")
    earlier.turn("Deploy.", "A stale lock blocked the deploy, so I removed the file.", run("make deploy", error))
    earlier.turn("Why does that lock file exist each time?", "I ran two deploys at once, and the fix is to queue them.")
    now = project.conversation()

    assert "queue them" in now.at_failure("make deploy", error)
    assert not now.at_failure("make deploy", error)


def test_way_round_an_error_comes_before_later_reports_of_it(project):
    cause = "The sandbox blocks every bind to a TCP port."
    for day, reply in enumerate([f"{cause} I'm rerunning them outside of it.", cause, f"Again: {cause}"], 1):
        project.conversation(f"2026-05-0{day}").turn(f"Test part {day}.", reply, run("go test", BLOCKED.format(day)))

    assert "outside of it" in project.conversation().at_failure("go test", BLOCKED.format(9))


@pytest.mark.parametrize(("ending", "is_told"), [("so I can mend it", False), ("because a sandbox forbids it", True)])
def test_word_that_the_model_will_look_into_an_error_does_not_explain_it(project, ending, is_told):
    reply = f"I'm inspecting the bind of the TCP listener, {ending}."

    assert bool(told_again(project, BLOCKED.format(1), reply)) is is_told


@pytest.mark.parametrize(("changed", "is_told"), [("import json", False), ("timeout = 60", True)])
def test_reason_from_a_turn_that_changed_two_files_must_share_a_word_with_the_edit(project, changed, is_told):
    project.conversation("2026-05-04").turn("Harden it.", "The timeout is short on purpose.", *FILES[:2])

    assert bool(at_edit(project.conversation(), "/shop/tokens.py", new_string=changed)) is is_told
