"""A file or a command is known by its folder, and its history by time, in whichever order that was archived."""

import json
import re

import pytest

from doxa.memory.forget import Target, forget
from doxa.memory.imports import import_transcript
from doxa.projects import project_of
from doxa.store import blocks
from tests.context.conftest import REASON
from tests.rig.projects import Project, edit, run
from tests.rig.sessions import Rollout

MISSING = "Error: Cannot find module 'sharp-linux-x64'"


def write(path, text):
    return "Write", "File created.", {"file_path": str(path), "content": text}


def in_codex(project, folder, day, request, outcome, *calls):
    """Each call is a patch, or a command with its folder and its exit status and output."""
    rollout = Rollout(project.home, day, at=f"{day}T10:00:00Z", cwd=str(project.folder / folder))
    rollout.user(request)
    for number, call in enumerate(calls):
        if isinstance(call, str):
            patch, output = f"*** Begin Patch\n{call}\n*** End Patch", "Success."
            rollout.add("response_item", type="custom_tool_call", name="apply_patch", call_id=f"c{number}", input=patch)
        else:
            arguments = json.dumps({"cmd": call[0], "workdir": str(project.folder / call[1])})
            output = f"Process exited with code {call[2]}\nOutput:\n{call[3]}"
            rollout.add(
                "response_item", type="function_call", name="exec_command", call_id=f"c{number}", arguments=arguments
            )
        rollout.add("response_item", type="function_call_output", call_id=f"c{number}", output=output)
    rollout.reply(outcome)
    import_transcript(project.space, rollout.path)


def requests(found):
    return re.findall(r"User(?: #\w+)?: (\w+)", found)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_latest_version_and_latest_run_go_by_time(tmp_path, location, order):
    project = Project(tmp_path, location)
    for day, value, result in [("2026-09-01", 5, "3 failed"), ("2026-10-01", 20, "13 passed")][::order]:
        calls = write(project.folder / "queue.yml", f"workers: {value}"), run("pnpm test", result)
        project.conversation(day).turn("Set it.", "It is set.", *calls, run(f"echo {value} > limit.txt", ""))

    latest, first, output = map(project.recall, ("latest queue.yml", "first version of queue.yml", "pnpm test"))

    assert "workers: 20" in latest and "Recheck" not in latest
    assert "workers: 5" in first and "Recheck" in first
    assert "13 passed" in output and "Recheck" not in output
    assert "echo 20" in project.recall("latest limit.txt")


def test_command_that_passes_in_another_folder_is_no_cure_and_no_later_run(project):
    failing = run("cd apps/api && pnpm build", f"Exit code 1\n{MISSING}")
    passing = run("cd ../web && pnpm build", "Compiled.")
    project.conversation("2026-10-17").turn("Build both.", "One fails.", failing, edit("web.ts"), passing)

    assert "passed" not in project.recall(MISSING) and "ran again" not in project.recall(MISSING)
    assert MISSING in project.recall("cd apps/api && pnpm build")


@pytest.mark.parametrize(("folder", "is_cured"), [("apps/api", True), ("apps/web", False)])
def test_codex_names_a_commands_folder_beside_it(project, folder, is_cured):
    calls = ("pnpm build", "apps/api", 1, MISSING), ("pnpm rebuild", folder, 0, ""), ("pnpm build", folder, 0, "Done")
    in_codex(project, "", "2026-10-16", "Build it.", "That is all.", *calls)

    found = project.recall(MISSING)

    assert ("`pnpm build` passed" in found) == ("ran again" in found) == is_cured


def test_patch_at_the_top_is_not_to_a_file_of_that_name_in_a_package(project):
    project.conversation("2026-10-17").turn("Add it.", "Added.", write(project.folder / "api/package.json", "api"))
    in_codex(project, "", "2026-10-19", "Wrap it.", "Wrapped.", "*** Add File: package.json\n+root")

    for name in ("api/package.json", f"{project.folder}/api/package.json"):
        assert requests(project.recall(name)) == ["Add"] and "+root" not in project.recall(name)
        assert "content: api" in project.recall(f"latest {name}") and "Recheck" not in project.recall(f"latest {name}")


def test_conversations_in_two_packages_change_two_files(project):
    project.git("init", "-q")
    added = '*** Add File: src/index.ts\n+app.get("/health", ok);\n+app.listen(port);'
    in_codex(project, "apps/api", "2026-09-20", "Add a health endpoint.", "The health endpoint is /health.", added)
    in_codex(project, "apps/worker", "2026-10-20", "Delete the entry.", "Deleted.", "*** Delete File: src/index.ts")

    assert requests(project.recall("health endpoint")) == ["Add"]
    assert requests(project.recall(f"{project.folder}/apps/api/src/index.ts")) == ["Add"]
    assert requests(project.recall("apps/worker/")) == ["Delete"]


@pytest.mark.parametrize(
    ("path", "is_told"), [("shop/export.py", True), ("tree/export.py", True), ("shop/tools/export.py", False)]
)
def test_edit_is_told_of_its_own_file_in_any_checkout(project, path, is_told):
    project.git("init", "-q")
    project.git("commit", "--allow-empty", "-m", "Start")
    project.git("worktree", "add", "-q", str(project.home / "tree"))
    project.conversation("2026-05-04").turn("Page it.", REASON, edit(f"{project.folder}/export.py"))
    tool, _, arguments = edit(str(project.home / path))

    told = project.conversation().told("PostToolUse", tool_name=tool, tool_input=arguments, tool_response="Done.")

    assert (REASON in told) == is_told


def test_folder_that_was_deleted_or_moved_says_so(project):
    files = [write(project.folder / f"packages/{name}/a.ts", "a") for name in ("legacy", "ui")]
    project.conversation("2026-09-03").turn("Add them.", "Added.", *files)
    work = project.conversation("2026-10-03").turn("Drop it.", "Gone.", run("git rm -r packages/legacy", ""))
    work.turn("Rename it.", "Renamed.", run("git mv packages/ui packages/design", ""))

    assert requests(project.recall("packages/legacy/")) == ["Drop", "Add"]
    assert requests(project.recall("packages/design")) == ["Rename", "Add"]


@pytest.mark.parametrize("folder", ["app/(shop)/", "app/(shop)/[id]/"])
def test_folders_name_may_end_in_a_bracket(project, folder):
    for day, request in (("2026-09-08", "Add it."), ("2026-10-20", "Mend it.")):
        project.conversation(day).turn(request, "Done.", edit(f"{project.folder}/app/(shop)/[id]/page.tsx"))

    assert requests(project.recall(folder)) == ["Mend", "Add"]


@pytest.mark.parametrize("has_moved_there", [False, True], ids=["began there", "after a cd"])
def test_shells_path_starts_in_the_folder_that_it_is_in(project, has_moved_there):
    project.git("init", "-q")
    project.conversation("2026-09-01").turn("Add it.", "Added.", write(project.folder / "api/package.json", "api"))
    work = project.conversation("2026-09-02")
    if has_moved_there:
        work.turn("Go there.", "There.", run("cd web", ""))
    work.fields["cwd"] = str(project.folder / "web")
    work.user("Install it.")
    work.call("Bash", "", command="npm install express")
    work.call("Bash", "express 5", command="cat package.json")
    import_transcript(project.space, work.path)

    other, own = project.recall("api/package.json"), project.recall("web/package.json")

    assert requests(other) == ["Add"] and "express" not in other and "Recheck" not in other
    assert requests(own) == ["Install"] and "express 5" in own


def test_command_with_no_cd_runs_where_its_shell_is(project):
    work = project.conversation("2026-10-17", cwd=str(project.folder / "api"))
    work.user("Test it.")
    work.call("Bash", f"Exit code 1\n{MISSING}", command="npm test")
    work.call("Bash", "", command="rm -rf ../web/dist")
    work.call("Bash", "9 passed", command="cd ../web && npm test")
    import_transcript(project.space, work.path)

    assert "passed" not in project.recall(MISSING) and MISSING in project.recall("cd api && npm test")


def test_forget_reaches_the_folder_that_a_call_ran_in(project):
    work = project.conversation("2026-10-17").turn("Look.", "Seen.")
    work.fields["cwd"] = str(project.folder / "quokka-ltd")
    work.turn("Look again.", "Seen again.", run("ls", "a.txt"))
    assert "quokka-ltd" in str(project.space.read(blocks.latest, "", 9))

    forget(project.space, Target.of("quokka-ltd"))

    assert "quokka-ltd" not in str(project.space.read(blocks.latest, "", 9))


def test_quoted_file_has_not_changed_because_its_namesake_has(project):
    said = "The request timeout is 30 seconds now, in src/config.ts."
    project.conversation("2026-09-01").turn(
        "Set the request timeout.", said, edit(f"{project.folder}/api/src/config.ts")
    )
    project.conversation("2026-09-02").turn("Add a theme.", "Added.", edit(f"{project.folder}/web/src/config.ts"))
    assert "changed since" not in project.recall("request timeout")

    project.conversation("2026-09-03").turn("Add a port.", "Added.", write(project.folder / "api/src/config.ts", "a"))

    assert "src/config.ts has changed since" in project.recall("request timeout")


def test_path_that_starts_with_a_dot_is_the_one_in_this_folder(project):
    for day, folder in (("2026-09-01", "."), ("2026-09-02", "web")):
        project.conversation(day).turn("Write it.", "Written.", write(project.folder / folder / "README.md", day))

    assert "content: 2026-09-01" in project.recall("./README.md")


def test_subfolder_of_a_project_that_has_moved_is_still_one(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    project.git("init", "-q")
    project_of(project.folder).entry()
    project.folder.rename(tmp_path / "moved")

    in_codex(project, "apps/api", "2026-09-20", "Add it.", "Added.", "*** Add File: src/index.ts\n+ok")

    assert requests(project.recall("apps/api/")) == ["Add"]


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_pins_and_a_choice_that_was_given_up_go_by_time(project, order):
    talks = [
        ("pin: deploy from staging", "Noted."),
        ("Use Redis for the session cache.", "The session cache uses Redis."),
    ]
    talks += [(f"Is Redis up on host {number}?", "It is.") for number in range(14)]
    talks += [("Replace Redis with Postgres.", "Done."), ("pin: deploy from release", "Noted.")]
    for day, talk in list(enumerate(talks, 1))[::order]:
        project.conversation(f"2026-09-{day:02}").turn(*talk)

    told = project.conversation().at_start()

    assert told.index("from staging") < told.index("from release")
    assert "Postgres" in project.recall("which session cache do we use?")


def test_read_and_run_are_outdated_by_work_in_the_projects_new_place(project):
    read, failed = ("cat conf.py", "old", 0, "limit = 1"), ("pytest", "old", 1, MISSING)
    in_codex(project, "old", "2026-09-01", "Look.", "Seen.", read, failed)
    patch = "*** Update File: conf.py\n@@\n-limit = 1\n+limit = 2"
    in_codex(project, "new", "2026-09-02", "Mend it.", "Mended.", patch, ("pytest", "new", 0, "3 passed"))

    assert "Recheck" in project.recall("first version of conf.py") and "ran again" in project.recall(MISSING)
