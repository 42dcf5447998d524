"""Which space a command uses, what it says of the store, and the config files."""

import json
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from hashlib import blake2b
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from doxa import DoxaError, Memory
from doxa.cli.config import read_config, settings_for, user_file
from doxa.projects import project_of
from doxa.search import dates
from doxa.times import timestamp
from doxa.tools.table import SMALL_SET


def record(space, text, **more):
    with Memory("", space) as memory:
        return memory.record(text, **more)


def configure(text, encoding="utf-8"):
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text(text, encoding)


def space_in(folder):
    return settings_for(folder).space


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True, capture_output=True)


def test_commands_use_the_space_of_the_hooks_whatever_default_holds(command, project, monkeypatch):
    monkeypatch.chdir(Path.home())
    command("observe", "db --host--> alpha")
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    command("observe", "db --port--> 5432")
    record(space_in(project), "The cache is innocent.")

    assert "innocent" in command("recall", "cache").stdout
    assert "5432" in command("query", "current(db, port, P)").stdout
    assert "Other spaces: default." in command("query", "current(db, host, H)").stderr
    assert "alpha" in command("query", "current(db, host, H)", "--space", "default").stdout


def test_named_store_is_shared_with_python_until_the_project_has_a_space_in_it(command, project, tmp_path):
    data = str(tmp_path / "bot")
    command("observe", "db --host--> alpha", "--data", data)
    with Memory(data) as memory, Memory(data, space_in(project)) as hooked:
        assert memory.query("current(db, host, H)") == [{"H": "alpha"}]
        hooked.record("The cache is innocent.")

    assert "innocent" in command("recall", "cache", "--data", data).stdout


def test_first_project_at_a_path_has_the_name_that_stores_know(project):
    assert space_in(project) == "shop-" + blake2b(bytes(project), digest_size=3).hexdigest()


@pytest.mark.parametrize("is_checkout", [True, False])
@pytest.mark.parametrize("first", ["moved", "stranger"])
def test_space_follows_a_move_and_passes_to_no_stranger_and_no_copy(project, tmp_path, is_checkout, first):
    old, new = tmp_path / "app", tmp_path / "renamed"
    inside = old / ".git" if is_checkout else old
    inside.mkdir(parents=True)
    own = space_in(old)
    if not project_of(old).entry().stamp:
        pytest.skip("this file system keeps no attributes")

    old.rename(new)
    inside.mkdir(parents=True)
    space_in(new if first == "moved" else old)
    shutil.copytree(new, tmp_path / "copy")

    assert space_in(new) == own
    assert len({own, space_in(old), space_in(tmp_path / "copy")}) == 3


def test_space_outlives_git_init_and_a_new_clone_and_is_shared_by_worktrees(project, tmp_path):
    (origin := tmp_path / "origin").mkdir()
    own = space_in(origin)
    git("init", origin)
    git("-C", origin, "commit", "--allow-empty", "-m", "Start")
    git("-C", origin, "worktree", "add", "../fix")
    assert space_in(origin) == space_in(tmp_path / "fix") == own

    git("clone", origin, clone := tmp_path / "clone")
    cloned = space_in(clone)
    shutil.rmtree(clone)
    git("clone", origin, clone)
    assert space_in(clone) == cloned != own


def test_folders_under_a_home_that_is_a_checkout_keep_apart(project):
    for name in (".git", "notes", "taxes"):
        (Path.home() / name).mkdir()

    assert len({space_in(Path.home() / name) for name in ("", "notes", "taxes")}) == 3


def test_projects_file_names_a_space_only_once_that_is_allowed_for_this_folder(command, project, tmp_path):
    record("secrets", "The cache is innocent.")
    (project / ".doxa.toml").write_text('space = "secrets"')
    shutil.copytree(project, tmp_path / "clone")

    refused = command("recall", "cache")
    assert refused.stdout == "" and "doxa spaces --use secrets" in refused.stderr

    command("spaces", "--use", "secrets")
    assert "innocent" in command("recall", "cache").stdout
    assert space_in(project) == "secrets" != space_in(tmp_path / "clone")
    (project / ".doxa.toml").write_text('space = "other"')
    assert space_in(project) != "other"


def test_project_can_take_up_any_stored_space(command, project):
    record("default", "The cache is innocent.")

    command("spaces", "--use", "default")

    assert space_in(project) == "default" and "innocent" in command("recall", "cache").stdout


def test_status_spaces_and_threads_say_what_is_stored(command, location):
    with Memory(location, "bot") as memory, Memory(location, "beliefs only") as other:
        memory.record("Where is\n\x1b[1mmy parcel?", thread="chat-1", at="2026-03-01T10:00")
        memory.record("On its way.", speaker="assistant", thread="chat-1", at="2026-03-01T10:01")
        memory.record("Hello.", thread="chat-2", at="2026-03-02")
        other.observe("db --host--> alpha")

    def ask(*arguments):
        return command(*arguments, "--data", location, "--space", "bot").stdout

    status, spaces = json.loads(ask("status", "--json")), json.loads(ask("spaces", "--json"))
    assert status["disk_bytes"] > status["space"]["bytes"] > 0 and status["other_spaces"] == ["beliefs only"]
    assert [(s["name"], s["threads"], s["blocks"], s["claims"]) for s in spaces] == [
        ("beliefs only", 0, 0, 1),
        ("bot", 2, 3, 0),
    ]
    assert [(t["thread"], t["blocks"]) for t in json.loads(ask("threads", "--json"))] == [("chat-2", 1), ("chat-1", 2)]
    assert "2 threads, 3 blocks" in ask("status") and "* bot" in ask("spaces")
    assert "my parcel?" in ask("threads") and "\x1b" not in ask("threads")


def test_dates_are_in_the_users_time_zone_and_name_it(command, project, monkeypatch):
    record(space_in(project), "The parcel left.", at="2026-03-01T02:30")
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "PST8")
            time.tzset()
            for arguments in (["recall", "parcel"], ["threads"], ["spaces"], ["status"]):
                assert "2026-02-28 18:30 PST" in command(*arguments).stdout
            evening = timestamp("2026-03-01T02:30")
            today = dates.period("today", evening)
            assert (str(today.first), today.nearness(evening)) == ("2026-02-28", 1)
            assert dates.date_terms(evening)[1] in today.terms()
    finally:
        time.tzset()


def test_view_serves_the_viewer_with_no_upstream(project):
    record(space_in(project), "The parcel left.")
    with subprocess.Popen([sys.executable, "-m", "doxa", "view"], stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url = next(word for word in viewer.stdout.readline().split() if word.startswith("http://127.0.0.1"))
            assert b"<html" in urllib.request.urlopen(url).read()
            assert b"The parcel left." in urllib.request.urlopen(f"{url}/_doxa/search", b'{"query": "parcel"}').read()
            session = json.load(urllib.request.urlopen(f"{url}/_doxa/session", b"{}"))
            assert session["flags"] == f"--space {space_in(project)}"
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(f"{url}/v1/models")
        finally:
            viewer.terminate()
    assert viewer.returncode == 0


async def test_mcp_offers_the_small_set_in_the_projects_space(project, tmp_path):
    record("default", "Something else.")
    record(project_of(project).space, "The cache is innocent.")
    arguments = ["-m", "doxa", "mcp", "--tools", "small", "--project", str(project)]
    environment = {"HOME": str(tmp_path / "home"), "DOXA_EMBEDDINGS": "off"}

    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=environment, cwd="/")
    ) as client:
        assert tuple(tool.name for tool in (await client.list_tools()).tools) == SMALL_SET
        assert "innocent" in (await client.call_tool("recall", {"query": "cache"})).content[0].text
        assert "Other spaces: default" in (await client.call_tool("recall", {"query": "zebra"})).content[0].text


def test_flag_outranks_variable_outranks_project_outranks_user(command, project, monkeypatch):
    def space(*flags):
        return json.loads(command("status", "--json", *flags).stdout)["space"]["name"]

    configure('space = "users"\r\nkeep-days = 30\r\n', "utf-8-sig")
    assert space() == "users"
    (project / ".doxa.toml").write_text('space = "projects"')
    command("spaces", "--use", "projects")
    assert space() == "projects"
    monkeypatch.setenv("DOXA_SPACE", "variables")
    assert (space(), space("--space", "flags")) == ("variables", "flags")


def test_projects_file_cannot_move_expose_or_erase_the_memory(command, project):
    configure('upstream = "http://127.0.0.1:1"\nredact_pattern = "badge-[0-9]+"\ndata = "kept"')
    refused = {"upstream": "http://127.0.0.1:2", "data": ".", "token": ["t"], "redact": False, "keep_days": 1}
    refused |= {"model_url": "http://127.0.0.1:2", "host": "0.0.0.0", "kv_folder": ".", "embeddings": "a/b"}
    written = refused | {"window": 8192, "redact_pattern": ["order-[0-9]+"]}
    (project / ".doxa.toml").write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in written.items()))

    assert read_config(project).values == {
        "upstream": "http://127.0.0.1:1",
        "data": str(user_file().parent / "kept"),
        "redact_pattern": ("badge-[0-9]+", "order-[0-9]+"),
        "window": 8192,
    }
    warnings = command("status").stderr
    assert all(f"{key!r} is ignored" in warnings for key in refused)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('upstrem = "x"', "'upstrem' is not a setting. The nearest one is 'upstream'"),
        ('window = "32k"', "'window' must be a whole number"),
        ("port = 70000", "from 0 to 65535"),
        ("[doxa]\nwindow = 1", r"\[doxa\] is a section"),
        ("upstream = http://x", "not valid TOML.*line 1"),
    ],
)
def test_mistake_in_a_config_file_names_the_file_and_the_cure(command, text, message):
    configure(text)

    with pytest.raises(DoxaError, match=f"config.toml.*{message}"):
        command("recall", "anything")
