"""The later word wins, in the answers of `recall`."""

import re

import pytest

from doxa.memory.forget import Target, forget
from tests.rig.projects import Project, edit, run


def test_final_outcome_comes_first_and_the_earlier_one_is_marked(project):
    project.conversation("2026-05-01").turn(
        "Try spooling the upload.", "Spooling the upload to a temp file works. Spooling ends the stalls."
    )
    project.conversation("2026-05-09").turn("Use the new API.", "I removed the spooling, since the API streams.")

    later, earlier = project.recall("Did we try spooling?").split("\n\n")

    assert "I removed the spooling" in later and "before a later change" in earlier


def test_answer_that_was_replaced_or_revised_in_other_words_comes_with_that(project):
    project.conversation("2026-05-01").turn("Which style do the keys have?", "The keys have the `snake_case` style.")
    project.conversation("2026-05-09").turn("Use humps.", "Replaced snake_case with camelCase.")
    hunt = project.conversation("2026-06-01").turn("Why do uploads hang?", "Uploads hang because of their size.")
    hunt.turn("Small ones do too.", "The real cause is an idle timeout, which makes uploads hang.")

    for question, final in (("Which style do keys have?", "camelCase"), ("Why do uploads hang?", "idle timeout")):
        later, earlier = project.recall(question).split("\n\n")
        assert final in later and "before a later change" in earlier


def test_report_that_two_rules_find_is_quoted_once(project):
    write = "Write", "Created.", {"file_path": f"{project.folder}/cache.py", "content": "import redis\n"}
    change = {"file_path": f"{project.folder}/cache.py", "old_string": "import redis", "new_string": "import psycopg"}
    project.conversation("2026-05-01").turn("Which cache for sessions?", "Redis is the session cache.", write)
    project.conversation("2026-05-09").turn(
        "Drop it.", "Removed Redis. Sessions are now stored in Postgres.", ("Edit", "Updated.", change)
    )

    assert project.recall("session cache").count("Sessions are now stored in Postgres.") == 1


OF_THE_QUEUE = "Reminder emails are queued with Sidekiq"


def answers_after(project, *later, said=OF_THE_QUEUE + "."):
    """To a search, a question and a request for work, none of which has a word of what came later."""
    project.conversation("2026-05-01").turn("Send reminder emails in the background.", said, edit("mail.rb"))
    for day, turn in enumerate(later, 2):
        project.conversation(f"2026-05-0{day}").turn(*turn)
    question, request = "How are reminder emails queued?", "Get the receipts queued like the reminder emails."
    return [project.recall(question), *(project.conversation().at_prompt(prompt) for prompt in (question, request))]


@pytest.mark.parametrize(
    "report",
    [
        "I replaced Sidekiq with GoodJob.",
        "Swapped Sidekiq out for GoodJob.",
        "We migrated from Sidekiq to GoodJob.",
        "Switched to GoodJob from Sidekiq.",
        "I moved the jobs from Sidekiq to GoodJob.",
        "Jobs now run on GoodJob instead of Sidekiq.",
        "Removed Redis and Sidekiq. Jobs run on GoodJob.",
        "I dropped Sidekiq in favour of GoodJob.",
        "Sidekiq is gone. Jobs run on GoodJob.",
        "We no longer use Sidekiq: GoodJob does it.",
        "GoodJob replaces Sidekiq.",
        "Jobs run on GoodJob, and the Sidekiq package is gone.",
        "Sidekiq and Redis are no longer needed, as GoodJob has its own queue.",
    ],
)
def test_answer_that_names_what_was_given_up_comes_with_that_report(project, report):
    for answer in answers_after(project, ("It costs too much.", report)):
        assert report in answer and OF_THE_QUEUE in answer


@pytest.mark.parametrize(
    ("said", "later"),
    [
        ("Reminder emails are queued with sidekiq.", ("Cheaper.", "Replaced sidekiq with GoodJob.")),
        ("A worker polls for queued reminder emails.", ("Cheaper.", "The worker no longer polls. GoodJob pushes.")),
        (OF_THE_QUEUE, ("We switched from Sidekiq to GoodJob, can you mend the build?", "It builds.")),
        (OF_THE_QUEUE, ("We no longer use Sidekiq, GoodJob does it.", "Noted.")),
        ("Reminder emails are queued with `--later`.", ("Cheaper.", "`--later` is now `--defer`, for GoodJob.")),
        (OF_THE_QUEUE, ("Cheaper.", "Done.", run('git commit -m "Replace Sidekiq with GoodJob"', "[main 1a2b3c4] x"))),
    ],
    ids=["plain word", "behaviour", "by the user", "as their own act", "a flag", "by a commit"],
)
def test_name_may_be_a_plain_word_and_the_report_the_users_or_a_commits(project, said, later):
    assert all("GoodJob" in answer for answer in answers_after(project, later, said=said))


@pytest.mark.parametrize(
    "later",
    [
        ("Use GoodJob instead of sidekiq.", "Done."),
        ("Stop using sidekiq, we have GoodJob.", "Understood."),
        ("don't use `sidekiq` any more, take GoodJob", "OK, I will."),
        ("It costs too much. Replace sidekiq with GoodJob", "All tests pass.", edit("Gemfile")),
        ("Please migrate the jobs from sidekiq to GoodJob.", "All tests pass.", edit("Gemfile")),
        ("can you replace Sidekiq with GoodJob?", "Done."),
        ("rip out sidekiq, GoodJob is fine", "All tests pass.", edit("Gemfile")),
        ("Cheaper.", "We no longer use sidekiq; GoodJob does it."),
    ],
    ids=lambda later: later[0],
)
def test_order_to_give_a_name_up_counts_once_it_is_carried_out(project, later):
    for answer in answers_after(project, later, said="Reminder emails are queued with Sidekiq, or sidekiq."):
        assert "GoodJob" in answer and "perhaps changed later" in answer


@pytest.mark.parametrize(
    "request_",
    [
        "sidekiq -> GoodJob pls",
        "Sidekiq was a mistake. GoodJob will do",
        "Dan wants to ditch Sidekiq for GoodJob, but we keep it",
        "Whatever you do, don't just drop Sidekiq.",
        "Should you replace Sidekiq with GoodJob? Write it up",
        "don't use Sidekiq for the GoodJob comparison",
    ],
)
def test_users_last_word_on_a_choice_follows_it_unjudged(project, request_):
    earlier = ("Raise sidekiq's limit.", "It is raised.", edit("jobs.yml"))
    for answer in answers_after(project, earlier, (request_, "All tests pass.", edit("Gemfile"))):
        assert OF_THE_QUEUE in answer and f"a later word on Sidekiq:\nUser: {request_}" in answer
        assert "changed later" not in answer and "limit" not in answer


@pytest.mark.parametrize("later", ["the README still has a typo in the Sidekiq section", "make the background blue"])
def test_order_stands_whatever_is_mentioned_after_it(project, later):
    order = "Replace Sidekiq with GoodJob.", "All tests pass.", edit("Gemfile")
    for answer in answers_after(project, order, (later, "It is mended.", edit("README.md"))):
        assert "GoodJob" in answer and "perhaps changed later" in answer and "blue" not in answer


def test_last_word_on_a_common_name_comes_only_where_a_choice_is_asked_for(project):
    project.conversation("2026-05-01").turn("Send reminder emails in the background.", OF_THE_QUEUE + ".")
    work = project.conversation("2026-05-02")
    for number in range(25):
        work.turn(f"Look at job {number}.", f"Sidekiq ran job {number}.")
    project.conversation("2026-05-09").turn("sidekiq -> GoodJob pls", "All tests pass.", edit("Gemfile"))

    assert "GoodJob" in project.recall("How do we queue reminder emails?")
    assert "GoodJob" not in project.recall("reminder emails queued")


@pytest.mark.parametrize(
    "later",
    [
        ("Replace Sidekiq with GoodJob.", "OK, I looked into it. It needs a newer database, so I left all as it is."),
        ("Replace Sidekiq with GoodJob.", "OK, but that would break the mail."),
        ("Replace Sidekiq with GoodJob.", "OK. That breaks the mail. Do you still want it?"),
        ("Cheaper?", "If we replaced Sidekiq with GoodJob, it would cost less."),
        ("Cheaper?", "I have not replaced Sidekiq with GoodJob."),
        ("Cheaper?", "Replace Sidekiq with GoodJob."),
        ("Cheaper?", "Have you migrated from Sidekiq to GoodJob?"),
        ("Replace Sidekiq with GoodJob.", "That cannot be done."),
        ("Tidy up.", "Removed a Sidekiq log line about GoodJob."),
        ("Tidy up.", "Removed Sidekiq from the README, beside GoodJob."),
        ("Upgrade.", "Migrated Sidekiq to version 8, which GoodJob needs."),
        ("Upgrade.", "Replaced Sidekiq Pro with GoodJob."),
        ("I read that Acme migrated from Sidekiq to GoodJob.", "I would keep it."),
        ("Any news?", "According to their blog, Acme replaced Sidekiq with GoodJob."),
        ("Try it.", "I replaced Sidekiq with GoodJob, but it was slower, so I reverted that."),
    ],
    ids=lambda later: later[1],
)
def test_name_that_stays_is_not_taken_for_given_up(project, later):
    for answer in answers_after(project, later):
        assert OF_THE_QUEUE in answer and "GoodJob" not in answer and "later" not in answer


@pytest.mark.parametrize(
    ("report", "is_sure"),
    [
        ("I replaced `Sidekiq` with GoodJob.", True),
        ("Option B replaces Sidekiq.", False),
        ("Switched the imports from Sidekiq to GoodJob.", False),
        ("I replaced Sidekiq with a fake in the unit tests.", False),
        ("I temporarily replaced Sidekiq with a loop.", False),
        ("After a purge, `Sidekiq` is deleted.", False),
        ("I converted `Sidekiq` to async.", False),
        ("I replaced the docstring of `Sidekiq` with a link.", False),
    ],
)
def test_name_is_surely_gone_only_if_work_gave_up_all_of_it_for_good(project, report, is_sure):
    for answer in answers_after(project, ("Cheaper.", report, edit("jobs.rb"))):
        assert ("before a later change" if is_sure else "perhaps changed later") in answer


def test_replacement_that_was_reverted_overrules_nothing(project):
    project.conversation("2026-05-01").turn("Send reminder emails.", f"{OF_THE_QUEUE}.", edit("mail.rb"))
    trial = project.conversation("2026-05-02").turn("Cheaper.", "I replaced Sidekiq with GoodJob.", edit("jobs.rb"))
    trial.turn("Revert that.", "Reverted.", edit("jobs.rb"))

    found = project.recall("How are reminder emails queued?")

    assert OF_THE_QUEUE in found and "GoodJob" not in found


def test_replacement_on_a_branch_is_sure_only_once_that_is_merged(project):
    project.git("init", "-b", "trial")
    project.git("commit", "--allow-empty", "-m", "Start")
    project.git("branch", "main")
    project.git("commit", "--allow-empty", "-m", "Try")
    project.git("switch", "main")
    project.conversation("2026-05-01").turn("Send reminder emails.", f"{OF_THE_QUEUE}.", edit("mail.rb"))
    project.conversation("2026-05-02", "trial").turn("Cheaper.", "I replaced Sidekiq with GoodJob.", edit("jobs.rb"))
    assert "perhaps changed later" in project.recall("How are reminder emails queued?")

    project.git("merge", "trial")

    assert "before a later change" in project.recall("How are reminder emails queued?")


def test_filter_that_leaves_a_replacement_out_leaves_out_what_replaced_that(project):
    answers_after(
        project,
        ("Cheaper.", "Switched from Sidekiq to GoodJob."),
        ("Simpler.", "I replaced GoodJob with SolidQueue.", edit("jobs.rb")),
    )

    found = project.recall("How are reminder emails queued? until:2026-05-01")

    assert OF_THE_QUEUE in found and "GoodJob" not in found


def retuned(path, old, new):
    return "Edit", "The file has been updated.", {"file_path": path, "old_string": old, "new_string": new}


@pytest.mark.parametrize(
    ("change", "is_told"),
    [
        (retuned("mail.rb", "wait: 90", "wait: 30"), True),
        (retuned("slot.rb", "wait: 90", "wait: 30"), False),
        (retuned("mail.rb", "wait: 900", "wait: 30"), False),
        (retuned("mail.rb", "wait: 90", "size: 30"), False),
    ],
    ids=["same file", "other file", "other number", "other line"],
)
def test_answer_whose_number_an_edit_replaced_comes_with_that_edits_report(project, change, is_told):
    later, said = ("Too long.", "Changed it to 30.", change), "Reminder emails are queued for 90 minutes."

    for answer in answers_after(project, later, said=said):
        assert said in answer and ("Changed it to 30." in answer) == is_told


@pytest.mark.parametrize(
    ("later", "is_told"), [("We migrated from Sidekiq to GoodJob.", False), ("I replaced Redis with Valkey.", True)]
)
def test_start_lists_a_conversation_without_an_outcome_that_was_replaced(project, later, is_told):
    project.conversation("2026-05-01").turn("Send reminder emails in the background.", OF_THE_QUEUE, edit("mail.rb"))
    project.conversation("2026-05-02").turn("Cheaper.", later, edit("Gemfile")).turn("Fix the logo.", "It is centred.")
    project.conversation("2026-05-03").turn("Add a footer.", "The footer is there.", edit("page.html"))

    told = project.conversation().at_start()

    assert "Send reminder emails" in told and ("Sidekiq" in told) == is_told


def test_rejected_approach_is_still_told_where_the_start_gave_its_new_number(project):
    later = "I have lowered it to 1000."
    said = "I tried COPY for the load, but it cannot upsert, so batches stay at 5000 rows."
    project.conversation("2026-05-01").turn("Speed up the load with COPY.", said, edit("load.py")).turn("Ok.", "Fine.")
    project.conversation("2026-05-02").turn("It times out.", later, retuned("load.py", "5000", "1000"))
    today = project.conversation()

    assert later in today.at_start()
    assert "perhaps changed later" in (told := today.at_prompt("The load is slow, so use COPY.")) and said in told


def test_names_and_numbers_that_were_given_up_are_stored_in_either_database(tmp_path, location):
    swapped = "Cheaper.", "I replaced Sidekiq with GoodJob."
    lowered = "Too long.", "Changed it to 30.", retuned("mail.rb", "wait: 90", "wait: 30")

    answers = answers_after(Project(tmp_path, location), swapped, lowered, said=f"{OF_THE_QUEUE} for 90 minutes.")

    assert all(swapped[1] in answer and lowered[1] in answer for answer in answers)


def test_number_that_changed_often_comes_with_its_last_value_alone(project):
    later = [
        ("Longer.", f"Made it {n + 1}.", retuned("mail.rb", f"wait: {n}", f"wait: {n + 1}")) for n in range(90, 97)
    ]

    for answer in answers_after(project, *later, said="Reminder emails are queued for 90 minutes."):
        assert "Made it 97." in answer and answer.count("Made it") == 1 and "90 minutes" in answer


UPLOADS = "Product photos are written to `/data/media`."
ON_DISK = "storage = LocalStorage('/data/media')\nstorage.serve()"
IN_A_BUCKET = "Uploads now go to a bucket."


def written(path, text):
    return "Write", "File created.", {"file_path": path, "content": text}


def answers_on_photos(project, *later):
    """None of the later turns has a word of the question."""
    project.conversation("2026-05-01").turn("Let staff add photos.", UPLOADS, written("shop/media.py", ON_DISK))
    conversation = project.conversation("2026-06-01")
    for turn in later:
        conversation.turn(*turn)
    question = "Where are product photos written?"
    return [project.recall(question), project.recall("product photos"), project.conversation().at_prompt(question)]


@pytest.mark.parametrize(
    ("changes", "is_told"),
    [
        ([retuned("shop/media.py", ON_DISK, "storage = Bucket('shop')")], True),
        ([retuned("shop/media.py", "LocalStorage('/data/media')", "Bucket('shop')")], True),
        ([retuned("/home/work/tree/shop/media.py", f"  {ON_DISK}", "")], True),
        ([written("shop/media.py", "storage = Bucket('shop')")], True),
        ([run("git rm shop/media.py", "rm 'shop/media.py'")], True),
        ([retuned("shop/media.py", "'/data/media')", "'/data/media', mode=0o600)")], False),
        ([retuned("shop/media.py", ON_DISK, ON_DISK.replace("'", '"'))], False),
        ([retuned("shop/media.py", "import data", "import os")], False),
        ([retuned("shop/media.py", ON_DISK, ""), written("shop/files.py", ON_DISK)], False),
        ([written("admin/shop/media.py", "storage = Bucket('shop')")], False),
        ([retuned("shop/media.py", "    data\n", "    payload\n")], False),
        ([retuned("shop/media.py", ON_DISK, "storage = None"), run("git checkout -- shop/media.py", "")], False),
        ([run("git mv shop/media.py shop/files.py", ""), written("shop/media.py", "from files import *")], False),
    ],
    ids=[
        *("lines", "part", "worktree", "file", "deleted"),
        *("added to", "formatted", "other line", "moved", "other file", "shorter line", "restored", "renamed"),
    ],
)
def test_answer_whose_work_was_overwritten_comes_with_the_report_of_that(project, changes, is_told):
    for answer in answers_on_photos(project, ("Half of them are missing.", IN_A_BUCKET, *changes)):
        assert UPLOADS in answer and (IN_A_BUCKET in answer) == ("perhaps changed later" in answer) == is_told


def test_work_that_was_overwritten_twice_comes_with_the_last_report(tmp_path, location):
    moved = "Half of them are missing.", IN_A_BUCKET, retuned("shop/media.py", ON_DISK, "storage = Bucket('aws')")
    again = "The bill is too high.", "Copied it all to R2.", retuned("shop/media.py", "'aws'", "'r2'")

    for answer in answers_on_photos(Project(tmp_path, location), moved, again):
        assert answer.index("Copied it all to R2.") < answer.index(UPLOADS) and IN_A_BUCKET not in answer


def test_later_word_that_was_overwritten_itself_comes_with_the_last(project):
    project.conversation("2026-05-01").turn("Send reminder emails in the background.", OF_THE_QUEUE + ".")
    swapped = "Cheaper.", "Switched from Sidekiq to GoodJob.", written("jobs.rb", "adapter = :good_job")
    again = "Too slow.", "It runs on the built-in one.", retuned("jobs.rb", ":good_job", ":solid")
    project.conversation("2026-05-02").turn(*swapped)
    project.conversation("2026-05-03").turn(*again)

    answer = project.recall("How are reminder emails queued?")

    assert answer.index(again[1]) < answer.index(swapped[1]) < answer.index(OF_THE_QUEUE)


def test_work_stands_where_what_overwrote_it_was_reverted(project):
    moved = "Half of them are missing.", IN_A_BUCKET, retuned("shop/media.py", ON_DISK, "storage = Bucket('aws')")
    undone = "Revert that.", "Reverted.", run("git checkout -- shop/media.py", "")

    for answer in answers_on_photos(project, moved, undone):
        assert UPLOADS in answer and IN_A_BUCKET not in answer and "changed later" not in answer


def test_small_part_of_a_turns_work_does_not_overwrite_it(project):
    lines = [f"step_{number}()" for number in range(10)]
    project.conversation("2026-05-01").turn("Let staff add photos.", UPLOADS, written("media.py", "\n".join(lines)))
    project.conversation("2026-06-01").turn("Tidy up.", "Done that.", retuned("media.py", "\n".join(lines[:4]), ""))

    assert "Done that." not in project.recall("product photos")


def test_value_that_another_file_overrides_comes_first(project):
    said, later = "The upload limit is 10 MB.", "The upload limit is now 200 MB."
    project.conversation("2026-05-01").turn("Limit uploads.", said, edit("app.py"))
    project.conversation("2026-06-01").turn("Raise it.", later, edit("settings.toml"))

    assert (answer := project.recall("What is the upload limit?")).index(later) < answer.index(said)


def test_scratch_file_that_is_written_anew_overwrites_no_work(project):
    project.conversation("2026-05-01").turn("Let staff add photos.", UPLOADS, written("/tmp/check.py", ON_DISK))
    project.conversation("2026-06-01").turn("Which rate?", "It is 19 percent.", written("/tmp/check.py", "print(rate)"))

    assert "19 percent" not in project.recall("product photos")


def test_forgotten_reply_is_no_report(project):
    answer, *_ = answers_on_photos(project, ("Half are missing.", IN_A_BUCKET, written("shop/media.py", "Bucket()")))

    forget(project.space, Target.of(re.search(rf"(#\w+): {IN_A_BUCKET}", answer)[1]))

    answer = project.recall("product photos")
    assert UPLOADS in answer and "forgotten" not in answer


@pytest.mark.parametrize(
    ("options", "query"), [("-am 'Drain the queue'", "4f3a9c1"), ("-F message.txt", "drain queue")]
)
def test_gits_echo_of_a_commit_is_found_for_what_nobody_said(project, options, query):
    project.conversation("2026-05-01").turn(
        "Go.", "Done.", run(f"git commit {options}", "[main 4f3a9c1] Drain the queue")
    )

    assert "[main 4f3a9c1]" in project.recall(query)


def test_gits_echo_of_a_commit_does_not_stand_in_for_its_overwritten_turn(project):
    commit = run("git commit -am 'Reserve stock at checkout'", "[main 4f3a9c1] Reserve stock at checkout")
    said, later = "Checkout reserves the stock for ten minutes.", "Items are held for half an hour."
    project.conversation("2026-05-01").turn("Two may buy one.", said, written("hold.py", "HOLD = TEN"), commit)
    project.conversation("2026-06-01").turn("Too short.", later, retuned("hold.py", "TEN", "THIRTY"))

    assert later in project.recall("stock reservation duration")


def test_name_that_came_back_is_told_as_that(project):
    there, back = "Switched from Sidekiq to GoodJob.", "Switched from GoodJob back to Sidekiq."

    search, *prompts = answers_after(project, ("Cheaper.", there), ("Too slow.", back))

    assert search.index(back) < search.index(there) and all(back in told for told in prompts)


@pytest.mark.parametrize(
    ("question", "earlier", "later", "edits"),
    [
        ("What is the upload limit?", "The upload limit is 10 MB.", "Uploads are limited to 200 MB.", 1),
        ("pool size", "The pool size is 5.", "I set `POOL_SIZE` to 50.", 1),
        ("Which is the default branch?", "The default branch is master.", "The branch main is the default.", 0),
        ("Is the report spooled?", "The report is spooled to a file.", "Reports stream instead of being spooled.", 1),
    ],
)
def test_later_report_on_the_same_subject_comes_first_though_it_undoes_nothing(
    project, question, earlier, later, edits
):
    project.conversation("2026-03-02").turn(question, earlier, *[edit("/shop/settings.py")] * edits)
    project.conversation("2026-06-02").turn("Do as we agreed.", later, *[edit("/shop/settings.py")] * edits)

    first, second = project.recall(question).split("\n\n")

    assert later in first and "changed later" not in first
    assert earlier in second and "perhaps changed later" in second
    assert later not in project.recall(f"{question} until:2026-05")


@pytest.mark.parametrize("order", ["Can you revert this change?", "undo that, it is too strict", "Please roll back."])
def test_request_to_undo_that_names_nothing_takes_back_the_latest_change(project, order):
    work = project.conversation("2026-06-01")
    work.turn("Trim the codes.", "Voucher codes are trimmed.", edit("/shop/codes.py"))
    work.turn("Refuse short ones.", "A voucher needs eight letters.", edit("/shop/codes.py"))
    work.turn("Is that wise?", "It has a cost.")
    work.turn(order, "Reverted cleanly. The tests pass.", run("git checkout -- /shop/codes.py", ""))

    later, earlier = project.recall("voucher needs eight letters").split("before a later change")

    assert "Reverted cleanly." in later and "eight letters" in earlier
    assert "later change" not in project.recall("codes trimmed")


@pytest.mark.parametrize(
    "later",
    [
        [("Should we revert it?", "No. Nothing needs to be reverted.")],
        [("Drop it, it's time for lunch.", "Fine. I won't bring up the linter any more.")],
        [("Migrate staging.", "It is migrated."), ("Revert that.", "Rolled back the migration.")],
    ],
)
def test_request_to_undo_that_is_refused_or_means_something_else_takes_nothing_back(project, later):
    work = project.conversation("2026-06-01").turn("Retry.", "The checkout retries three times.", edit("/shop/pay.py"))
    for turn in later:
        work.turn(*turn)

    found = project.recall("checkout retries")

    assert "three times" in found and "later change" not in found


@pytest.mark.parametrize(
    ("report", "is_undone"),
    [
        ("I removed Redis, since sessions fit in a cookie.", True),
        ("Redis has been dropped for sessions.", True),
        ("Sessions no longer use Redis.", True),
        ("Redis was not removed, since sessions still use it.", False),
        ("I have not removed Redis: sessions need it.", False),
        ("Removed a noisy Redis log line from the sessions module.", False),
        ("Redis dropped the sessions connection under load.", False),
        ("Redis is removed, and sessions live in a cookie.", True),
        ("Redis is now removed from the sessions module.", True),
        ("If Redis is removed, sessions would lose all logins, so I left it.", False),
        ("Sessions would break if we removed Redis.", False),
        ("Expired sessions in Redis are deleted by the cache every hour.", False),
        ("Old sessions in Redis were deleted.", False),
    ],
)
def test_answer_is_surely_overruled_only_if_its_subject_itself_was_undone(project, report, is_undone):
    project.conversation("2026-02-01").turn("Sign them.", "Sessions are signed.")
    project.conversation("2026-03-01").turn("Pick a store.", "We keep sessions in Redis.", edit("/shop/a.py"))
    project.conversation("2026-03-02").turn("How long?", "Redis sessions last 14 days.", edit("/shop/a.py"))
    project.conversation("2026-04-01").turn("Tidy up.", report, edit("/shop/a.py"))

    found = project.recall("Are sessions in Redis?")

    assert ("before a later change" in found) == is_undone
    assert is_undone or ("14 days" in found and "We keep sessions" in found)


@pytest.mark.parametrize(
    ("order", "files", "is_a_change"),
    [
        ("sorry, I meant 25", ("up.py", "up.py"), True),
        ("make it 25", ("up.py", "up.py"), True),
        ("Never mind, we don't need one.", ("up.py", "up.py"), True),
        ("Actually, take 25 instead.", ("", ""), True),
        ("Now add a logo.", ("up.py", "up.py"), False),
        ("Sorry, continue.", ("up.py", "logo.py"), False),
        ("Sorry, continue.", ("", ""), False),
        ("Should it be 25 instead?", ("", ""), False),
    ],
)
def test_second_thought_that_names_no_subject_comes_before_the_answer(project, order, files, is_a_change):
    first, second = ([edit(f"/shop/{name}")] * bool(name) for name in files)
    work = project.conversation("2026-03-02").turn("Set the upload limit.", "The upload limit is 10 MB.", *first)
    work.turn(order, "Done.", *second)

    found = project.recall("What is the upload limit?")

    assert (order in found.partition("perhaps changed later")[0]) == is_a_change and "10 MB" in found


def test_last_of_several_changes_comes_first_though_another_reads_more_like_one(project):
    replies = (
        "The retry limit is 3.",
        "I replaced the retry limit: the retry limit is now 5.",
        "The retry limit is 8.",
    )
    for day, reply in enumerate(replies, 1):
        project.conversation(f"2026-03-0{day}").turn("Go on.", reply, edit("/shop/pay.py"))

    first, *others = project.recall("What is the retry limit?").split("\n\n")

    assert "is 8" in first and all("later" in entry for entry in others)


def test_later_offer_or_guess_changes_no_answer(project):
    project.conversation("2026-03-02").turn("Set the upload limit.", "The upload limit is 10 MB.", edit("/shop/up.py"))
    project.conversation("2026-06-02").turn("Any ideas?", "If you want, I can raise the upload limit to 200 MB.")

    found = project.recall("What is the upload limit?")

    assert "10 MB" in found and "later" not in found


def test_last_word_on_a_cause_comes_with_the_theories_that_it_ended(project):
    hunt = project.conversation("2026-06-01")
    hunt.turn(
        "Why do the nightly uploads hang at the gateway?", "The nightly uploads hang at the gateway by their size."
    )
    hunt.turn("Try it.", "I made them smaller.")
    hunt.turn("No change.", "Then I will trace the nightly uploads. The real cause is the gateway's idle timeout.")

    later, earlier = project.recall("Why do nightly uploads hang at the gateway?").split("before a later change")

    assert "idle timeout" in later and "by their size" in earlier


def test_only_the_turn_that_a_later_word_overrules_is_marked(project):
    project.conversation("2026-05-01").turn("How are reports paged?", "Reports are paged by `page_token`.")
    project.conversation("2026-05-02").turn("Are reports paged lazily?", "Reports are paged lazily, on scrolling.")
    project.conversation("2026-05-09").turn("Shorter names.", "Renamed `page_token` to `cursor` everywhere.")

    entries = project.recall("How are reports paged?").split("\n\n")

    assert ["`page_token`." in entry for entry in entries if "before a later change" in entry] == [True]
    assert any("on scrolling" in entry for entry in entries) and any("`cursor`" in entry for entry in entries)


def test_removal_of_something_else_overrules_nothing(project):
    project.conversation("2026-05-01").turn("Add a coupon banner.", "The coupon banner shows above the basket.")
    project.conversation("2026-05-09").turn("Tidy up.", "I removed `coupon_banner_test.tmp` and two stale logs.")

    assert "before a later change" not in project.recall("Where is the coupon banner?")


def test_turn_that_was_rewound_is_found_and_marked(project):
    work = project.conversation("2026-06-01").turn("Look at the board.", "The board has three columns.")
    kept = work.last
    work.turn("Use slices.", "The state lives in slices.")
    work.last = kept
    work.turn("Tidy the imports.", "Tidied.")

    assert "taken back by a rewind" in project.recall("state slices")
    assert "rewind" not in project.recall("board columns")


RELAPSES = [
    (
        "Why do the nightly backups time out?",
        ("the nightly backups time out", "The cause is the gzip level of 9. I lowered it to 3."),
        ("backups still time out", "I was wrong about gzip. The NFS mount stalls while the scrub runs."),
        "NFS mount",
    ),
    (
        "What made the checkout tests flaky?",
        ("checkout tests are flaky on CI, why", "The root cause is a shared fixture that leaks a cart."),
        ("flaky checkout tests again", "The real cause is the clock: coupons expire at midnight UTC."),
        "the clock",
    ),
    (
        "Why were customers getting duplicate emails?",
        ("customers get duplicate emails", "This is caused by a retry in the SMTP wrapper, which I took out."),
        ("the duplicate emails are back", "My earlier explanation was wrong. Two workers poll the same queue."),
        "Two workers",
    ),
    (
        "What caused the memory leak in the importer?",
        ("the importer has a memory leak", "The culprit is the row cache, which is never cleared."),
        ("importer memory keeps growing", "The root cause is the XML parser, which keeps each element it has read."),
        "XML parser",
    ),
]


@pytest.mark.parametrize(("question", "first", "later", "cause"), RELAPSES)
def test_cause_comes_with_a_later_one_for_the_same_fault(project, question, first, later, cause):
    project.conversation("2026-03-02").turn(*first)
    project.conversation("2026-04-06").turn(*later)

    for told in (project.recall(question), project.conversation().at_prompt(question)):
        assert cause in told.partition("2026-03-02")[0]
        assert "2026-03-02" not in told or "changed later" in told


def test_cause_of_another_fault_in_the_same_part_overrules_nothing(project):
    project.conversation("2026-03-02").turn("the importer has a memory leak", "The culprit is the row cache.")
    project.conversation("2026-04-06").turn("the importer drops accents", "The root cause is the Latin-1 default.")

    told = project.recall("What caused the memory leak in the importer?")

    assert "row cache" in told and "changed later" not in told


COMMITTED = run("git commit -am 'Raise the page size'", "[main 4be71c0] Raise the page size")


def after_git(project, command, *between, committed=(), branch="main"):
    """The answers on a change of `pages.py`, whose undoing is reported in none of its words."""
    work = project.conversation("2026-05-01").turn("Raise the page size.", "The page size is 500.", edit("pages.py"))
    if committed:
        work.turn("Commit it.", "Done.", COMMITTED)
    for calls in between:
        project.conversation("2026-05-02").turn("Tidy up.", "Tidied.", calls)
    project.conversation("2026-05-09", branch).turn("Too slow!", "It is as it was before.", run(command, ""))
    asked = "What is the page size?"
    return project.recall(asked), project.conversation().at_prompt(asked), project.recall("pages.py")


@pytest.mark.parametrize(
    ("command", "committed"),
    [
        ("git revert --no-edit 4be71c09a1", True),
        ("git -C /srv/shop revert -n 4be71c0", True),
        ("git revert HEAD", True),
        ("git reset --hard HEAD~1", True),
        ("git checkout HEAD^ -- pages.py", True),
        ("git checkout 4be71c0~1 -- pages.py", True),
        ("git restore --source=4be71c0^ pages.py", True),
        ("git reset --hard", False),
        ("git stash -u && git stash drop", False),
        ("git restore --staged --worktree pages.py", False),
        ("git restore pages.py", False),
        ("git checkout .", False),
    ],
)
def test_work_that_git_took_back_comes_after_that(project, command, committed):
    *answers, changes = after_git(project, command, committed=committed)

    for answer in answers:
        assert "as it was before" in answer.partition("perhaps changed later")[0].partition("2026-05-01")[0]
    assert "perhaps undone by #" in changes


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("git revert 77a0c3d", {"committed": True}),
        ("git restore pages.py", {"committed": True}),
        ("git reset --hard", {"committed": True}),
        ("git reset --hard origin/main", {}),
        ("git reset HEAD~1", {}),
        ("git stash && git pull && git stash pop", {}),
        ("git stash list", {}),
        ("git revert -n 4be71c0; git revert --abort", {"committed": True}),
        ("git restore --staged pages.py", {}),
        ("git restore other.py", {}),
        ("git reset --hard HEAD~1", {"branch": "spike"}),
    ],
)
def test_git_command_that_leaves_the_work_overrules_nothing(project, command, options):
    question, _, changes = after_git(project, command, **options)

    assert "500" in question and "changed later" not in question and "undone" not in changes


def test_reset_takes_back_the_latest_work_and_no_older(project):
    question, _, _ = after_git(project, "git reset --hard HEAD~1", edit("other.py"))

    assert "500" in question and "changed later" not in question


def test_commit_of_a_turns_work_is_no_change_to_it(project):
    work = project.conversation("2026-05-01").turn("Raise the page size.", "The page size is 500.", edit("pages.py"))
    work.turn("Commit it.", "Done.", COMMITTED)

    assert "changed later" not in project.recall("What is the page size?")


def test_restoring_one_of_several_files_takes_no_work_back(project):
    files = edit("pages.py"), edit("NOTES.md")
    project.conversation("2026-05-01").turn("Raise the page size.", "The page size is 500.", *files)
    project.conversation("2026-05-02").turn("No notes.", "They are as they were.", run("git restore NOTES.md", ""))

    assert "changed later" not in project.recall("What is the page size?")


def test_requests_that_share_only_a_links_words_are_not_about_one_fault(project):
    link = "https://example.com/acme/shop/issues"
    project.conversation("2026-03-02").turn(f"see {link}/4", "Checkout hangs because the lock is never released.")
    project.conversation("2026-04-06").turn(f"see {link}/9", "The root cause of the checkout typo is the template.")

    assert "changed later" not in project.recall("Why does checkout hang?")


def test_revert_that_restores_another_file_takes_nothing_back(project):
    work = project.conversation("2026-05-01").turn("Raise the page size.", "The page size is 500.", edit("pages.py"))
    work.turn("The lock file changed too, revert that.", "Reverted it.", run("git checkout -- uv.lock", ""))

    assert "later" not in project.recall("What is the page size?")


@pytest.mark.parametrize(("later_mentions", "is_given_up"), [(3, True), (25, False)])
def test_name_that_is_still_said_all_the_time_was_not_given_up(project, later_mentions, is_given_up):
    project.conversation("2026-05-01").turn("Why did the upload hang?", "The upload hung on a `stale` socket.")
    project.conversation("2026-05-02").turn("Try pruning.", "After the sync, `stale` is gone and `main` survives.")
    later = project.conversation("2026-05-09")
    for number in range(later_mentions):
        later.turn(f"Check report {number}.", f"Report {number} had a stale total.")

    assert ("later change" in project.recall("Why did the upload hang?")) == is_given_up
