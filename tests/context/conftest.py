import pytest

from tests.rig.projects import Project, edit, run

CAUSE = "The invoices were short because the exporter drops the last page when the count is a multiple of 50."
REASON = "I kept the page size at 50 on purpose, because the billing API rejects larger pages."
BLOCKED = "Exit code 1\npanic: listen tcp 127.0.0.1:{}: bind: operation not permitted"
CURE = "The sandbox blocks listening on a port, so the tests need the offline flag."


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, str(tmp_path / "data"))


@pytest.fixture
def shop(project):
    return with_a_past(project)


def with_a_past(project):
    project.conversation("2026-05-04").turn(
        "Why are the invoices short in the monthly export?",
        f"{CAUSE} {REASON}",
        run("cat export.log", "wrote 50 rows of 100"),
        edit(f"{project.folder}/src/export.py"),
    ).turn("Thanks. Commit that, and make meaningful commits.", "Committed.")
    project.conversation("2026-05-20").turn(
        "Run the test suite, and make meaningful commits.",
        "All tests pass now.",
        run("go test ./...", BLOCKED.format(4100)),
    )
    tests = project.conversation("2026-06-02", "feature/mail")
    tests.user("Add a retry to the mailer. Make meaningful commits.")
    tests.call("Bash", BLOCKED.format(5222), command="go test ./...")
    tests.reply(CURE)
    tests.call("Bash", "ok  shop/mail", command="OFFLINE=1 go test ./...")
    tests.reply("The mailer now retries three times.")
    tests.turn("Is the DNS resolver why the mailer is slow?", "The DNS resolver is not the cause: lookups take 2 ms.")
    return project
