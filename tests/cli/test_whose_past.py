"""A project gets its own memory and saved conversations, wherever it has lain, and no other project's."""

import json
import os
import re
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from doxa.cli.config import settings_for
from doxa.hooks import past
from doxa.projects import project_of
from doxa.text import hashed
from tests.rig.sessions import Rollout, Session

SHOP, TILL = "https://example.com/acme/shop.git", "https://example.com/acme/till.git"


def git(folder, *words):
    command = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.com", "-C", folder, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def repository(folder, url="", remote="origin"):
    """A new one, in the place of whatever was there. Gives its commit."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # A file's time may lag the clock by a tick.
    time.sleep(0.02)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", f"Start at {time.time()}")
    if url:
        git(folder, "remote", "add", remote, url)
    return git(folder, "rev-parse", "HEAD")


def in_claude(name, folder):
    session = Session(Path.home() / f".claude/projects/any/{name}.jsonl")
    session.path.parent.mkdir(parents=True, exist_ok=True)
    session.user(f"Mend the {name} burrow.", cwd=str(folder))
    session.reply("The cause is the rates table.")


def in_codex(name, folder, url, commit):
    (sessions := Path.home() / ".codex/sessions").mkdir(parents=True, exist_ok=True)
    said = {"commit_hash": commit, "branch": "main"} | ({"repository_url": url} if url else {})
    rollout = Rollout(sessions, name, at=datetime.now(UTC).isoformat(), cwd=str(folder), git=said)
    rollout.user(f"Mend the {name} burrow.")
    rollout.reply("The cause is the rates table.")


@pytest.fixture
def past_of(command, monkeypatch):
    """What an install in a folder leaves in its space, and how many conversations it says that it leaves out."""

    def past_of(folder):
        monkeypatch.chdir(folder)
        left_out = re.findall(r"Left out: (\d+)", command("install", "claude", "--yes").stderr)
        titles = [thread["title"] for thread in json.loads(command("threads", "--json").stdout)]
        monkeypatch.chdir(Path.home())
        return {title.split()[2] for title in titles}, sum(map(int, left_out))

    monkeypatch.chdir(Path.home())
    return past_of


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        (SHOP, "git@example.com:acme/shop.git", True),
        (SHOP, "https://ann:token@example.com/Acme/shop/", True),
        (SHOP, "ssh://git@ssh.example.com:443/acme/shop", True),
        ("https://acme@dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop", True),
        ("/srv/shop/.git", "file:///srv/shop", True),
        (SHOP, TILL, False),
        (SHOP, "https://example.com/other/shop.git", False),
        (SHOP, "https://example.org/acme/shop.git", False),
        ("git@example.com:1/shop", "git@example.com:2/shop", False),
        ("/srv/my repos/shop", "/srv/my repos/till", False),
        ("", "", False),
    ],
)
def test_new_clone_is_the_same_project_by_any_url_of_its_remote(project, past_of, first, second, is_same):
    repository(project, first)
    space = settings_for(project).space
    in_claude("first", project)
    repository(project, second)
    in_claude("second", project)

    assert (settings_for(project).space == space) == is_same
    assert past_of(project) == (({"first", "second"}, 0) if is_same else ({"second"}, 1))


@pytest.mark.parametrize("first", ["", TILL])
def test_remote_that_was_added_or_renamed_later_counts_under_any_name(project, past_of, first):
    repository(project, first)
    space = settings_for(project).space
    git(project, "config", "remote.origin.url", SHOP)
    settings_for(project)

    repository(project, SHOP, remote="upstream")

    assert settings_for(project).space == space


def test_project_that_is_cloned_again_does_not_get_the_past_of_the_one_in_between(project, past_of):
    for name, url in (("first", SHOP), ("between", TILL), ("again", SHOP)):
        repository(project, url)
        settings_for(project)
        in_claude(name, project)

    assert past_of(project) == ({"first", "again"}, 1)


def test_projects_that_share_a_spaces_name_at_one_path_are_still_two(command, project, past_of, monkeypatch):
    for name, url in (("first", SHOP), ("second", TILL)):
        repository(project, url)
        monkeypatch.chdir(project)
        command("spaces", "--use", "work")
        in_claude(name, project)

    assert past_of(project) == ({"second"}, 1)


def test_codex_tells_of_another_repository_that_doxa_never_saw_but_a_renamed_remote_is_none(project, past_of):
    in_codex("stranger", project, TILL, repository(project, TILL))
    in_codex("renamed", project, "git@example.com:acme/store.git", repository(project, SHOP))
    in_codex("rebased", project, "git@example.com:acme/shop.git", "1" * 40)
    in_codex("early", project, "", "2" * 40)

    assert past_of(project) == ({"renamed", "rebased", "early"}, 1)


@pytest.mark.parametrize("url", [SHOP, ""])
def test_deleted_repository_inside_the_checkout_stays_another_project(project, past_of, url):
    own = repository(project, url)
    in_codex("cloned", project / "vendor/till", TILL, repository(project / "vendor/till", TILL))
    in_codex("local", project / "vendor/try", "", repository(project / "vendor/try"))
    repository(project / "vendor/seen")
    settings_for(project / "vendor/seen")
    in_claude("seen", project / "vendor/seen/src")
    repository(library := project.with_name("library"))
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/library")
    in_claude("submodule", project / "vendor/library/src")
    git(project, "rm", "--force", "vendor/library")
    in_claude("folder", project / "vendor")
    in_codex("worktree", project / ".worktrees/fix", url, own)
    shutil.rmtree(project / "vendor")

    assert past_of(project)[0] == {"folder", "worktree"}


def test_moved_project_takes_in_what_was_saved_under_its_former_paths(project, past_of):
    repository(project, SHOP)
    repository(project / "vendor")
    for name, folder in {"top": project, "inside": project / "src", "vendored": project / "vendor"}.items():
        in_claude(name, folder)
    in_claude("neighbour", f"{project}-2")
    settings_for(project)
    settings_for(between := project.rename(project.with_name("between")))
    in_claude("between", between)

    assert past_of(between.rename(project.with_name("store"))) == ({"top", "inside", "between"}, 0)


@pytest.mark.parametrize("newcomer", ["unseen", "seen and deleted", "a plain folder"])
def test_moved_project_does_not_take_in_the_past_of_the_one_in_its_place(project, past_of, newcomer):
    repository(project, SHOP)
    in_claude("own", project)
    settings_for(project)
    moved = project.rename(project.with_name("store"))
    project.mkdir() if newcomer == "a plain folder" else repository(project, TILL)
    in_claude("newcomer", project)
    if newcomer == "seen and deleted":
        settings_for(project)
        shutil.rmtree(project)

    assert past_of(moved)[0] == {"own"}


def test_copy_does_not_take_in_the_past_of_an_original_that_is_gone(project, past_of):
    in_claude("original", project)
    settings_for(project)
    settings_for(copy := shutil.copytree(project, project.with_name("copy")))
    shutil.rmtree(project)

    assert past_of(copy) == (set(), 0)


@pytest.mark.parametrize("remote", [SHOP, TILL])
def test_original_and_copy_keep_their_own_spaces_when_both_are_moved(project, remote):
    repository(project / "code/shop", SHOP)
    settings_for(project / "code/shop")
    shutil.copytree(project / "code/shop", project / "code/till")
    git(project / "code/till", "remote", "set-url", "origin", remote)
    spaces = [settings_for(project / "code" / name).space for name in ("shop", "till")]

    (project / "code").rename(project / "src")

    assert [settings_for(project / "src" / name).space for name in ("shop", "till")] == spaces


def test_new_copy_does_not_take_the_space_of_an_earlier_one_that_has_moved(project):
    repository(project, SHOP)
    settings_for(project)
    git(till := shutil.copytree(project, project.with_name("till")), "remote", "set-url", "origin", TILL)
    space, moved = settings_for(till).space, till.rename(project.with_name("moved"))

    assert settings_for(shutil.copytree(project, project.with_name("copy"))).space != space
    assert settings_for(moved).space == space


@pytest.mark.parametrize(("remote", "is_same"), [(SHOP, True), (TILL, False)])
def test_new_clone_is_not_the_project_that_has_moved_on_to_another_remote(project, remote, is_same):
    repository(project, SHOP)
    space = settings_for(project).space
    git(moved := project.rename(project.with_name("moved")), "remote", "set-url", "origin", remote)
    settings_for(moved)

    repository(project, SHOP)

    assert (settings_for(project).space == space) == is_same


@pytest.mark.parametrize(("folders", "past"), [(["api"], {"api", "later"}), (["api", "web"], {"later"})])
def test_git_init_above_known_folders_brings_back_nothing_that_was_forgotten(
    command, project, past_of, monkeypatch, folders, past
):
    for folder in (project.with_name("app") / name for name in folders):
        folder.mkdir(parents=True)
        in_claude(folder.name, folder)
        past_of(folder)
        monkeypatch.chdir(folder)
        command("forget", "rates table", "--yes")
    if not project_of(folder).entry().stamp:
        pytest.skip("this file system keeps no attributes")
    git(folder.parent, "init")
    in_claude("later", folder)

    assert past_of(folder)[0] == past
    monkeypatch.chdir(folder)
    assert len(json.loads(command("recall", "rates table", "--json").stdout)) <= 1


@pytest.mark.parametrize(
    "way", ["spaces --use team", "install claude --yes --space team", "install claude --yes --data db"]
)
@pytest.mark.parametrize("what", ["text", "block", "thread", "space"])
def test_change_of_space_brings_back_nothing_that_was_forgotten(command, project, past_of, monkeypatch, what, way):
    in_claude("secret", project)
    in_claude("plain", project)
    past_of(project)
    monkeypatch.chdir(project)
    thread = next(one["thread"] for one in json.loads(command("threads", "--json").stdout) if "secret" in one["title"])
    block = re.search(r"#\w+", command("recall", thread).stdout)[0]
    target = {"text": ["secret"], "block": [block], "thread": ["--thread", thread], "space": ["--all"]}[what]
    command("forget", *target, "--yes")

    printed = command(*way.split()).stdout + command("install", "claude", "--yes").stdout

    printed += command("recall", "burrow").stdout + command("threads").stdout
    assert "secret burrow" not in printed and ("plain burrow" in printed) == (what != "space")


def test_latest_choice_follows_a_project_through_moves_and_back(command, project, monkeypatch):
    place = project
    for name in ("a", "b", "c", "d", "shop"):
        command("spaces", "--use", f"before-{name}")
        monkeypatch.chdir(place := place.rename(project.with_name(name)))

        assert settings_for(place).space == f"before-{name}"


def test_former_path_is_not_the_projects_once_it_was_seen_elsewhere(project, past_of):
    repository(project, SHOP)
    settings_for(project)
    in_claude("own", project)
    settings_for(moved := project.rename(project.with_name("moved")))
    repository(project, TILL)
    in_claude("stranger", project)
    shutil.rmtree(project)

    assert past_of(moved) == ({"own"}, 1)


def as_an_older_entry(folder, **fields):
    entry = project_of(folder).entry()
    entry._replace(**fields).save()
    return fields.get("space", entry.space)


def test_entry_with_the_digest_of_a_written_url_still_knows_a_new_clone(project):
    repository(project, SHOP)
    space = as_an_older_entry(project, origin=hashed(SHOP.encode(), 8).hex())
    repository(project, SHOP)

    assert settings_for(project).space == space


def test_older_entries_that_hold_one_chosen_space_are_still_two_projects(project, past_of):
    for folder, url in ((project, SHOP), (other := project.with_name("till"), TILL)):
        repository(folder, url)
        as_an_older_entry(folder, space="team", chosen={"space": "team"})
        in_claude(folder.name, folder)
    shutil.rmtree(other)

    assert past_of(project)[0] == {project.name}


def test_geminis_conversations_come_in_as_lines_and_as_one_document(project, command):
    def save(place, name, suffix):
        said = [("user", f"Mend the {name} burrow."), ("gemini", "The cause is the rates table.")]
        at, header = datetime.now(UTC).isoformat(), {"sessionId": name, "projectHash": "p"}
        messages = [{"id": kind, "timestamp": at, "type": kind, "content": text} for kind, text in said]
        lines, document = "\n".join(map(json.dumps, [header, *messages])), header | {"messages": messages}
        (chats := Path.home() / ".gemini/tmp" / place / "chats").mkdir(parents=True, exist_ok=True)
        (chats / f"session-{name}{suffix}").write_text(json.dumps(document, indent=2) if suffix == ".json" else lines)

    save("shop", "early", ".json")
    save("shop", "late", ".jsonl")
    # Gemini CLI writes a resumed one anew, as lines.
    save("shop", "resumed", ".json")
    save("shop", "resumed", ".jsonl")
    save("0f3a", "unplaced", ".json")
    (Path.home() / ".gemini/tmp/shop/.project_root").write_text(str(project))

    assert "left out" not in command("install", "gemini", "--yes").stderr
    threads = json.loads(command("threads", "--json").stdout)
    assert {one["session"]: one["blocks"] for one in threads} == {"early": 2, "late": 2, "resumed": 2}


@pytest.mark.parametrize(("limit", "at_first", "in_all"), [(10**6, "abcde", "abcde"), (0, "edc", "edcab")])
def test_past_comes_oldest_first_but_a_first_start_gets_the_end_of_a_long_one(
    hooked, project, monkeypatch, limit, at_first, in_all
):
    monkeypatch.setattr(past, "_SHORT_PAST", limit)
    monkeypatch.setattr("doxa.hooks.answer._SECONDS_FOR_THE_PAST", 3)
    for age, name in enumerate("edcba"):
        in_claude(name, project)
        os.utime(Path.home() / f".claude/projects/any/{name}.jsonl", (time.time() - age - 1,) * 2)

    for expected in (at_first, in_all):
        hooked.run("hook", "claude", "--user", input=json.dumps(hooked.session("new").event("SessionStart")))

        assert "".join(text.split()[2] for text in hooked.texts("user")) == expected
