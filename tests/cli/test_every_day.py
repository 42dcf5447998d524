"""Which space a command uses, what it says of the store, and the config files."""

import json
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request

import pytest
from mcp import Client, StdioServerParameters

from doxa import DoxaError, Memory
from doxa.cli.config import read_config, user_file
from doxa.projects import project_of
from doxa.tools import SMALL_SET


def record(space, text, **more):
    with Memory("", space) as memory:
        return memory.record(text, **more)


def configure(text, encoding="utf-8"):
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text(text, encoding)


def test_commands_use_the_projects_space_and_say_so(command, project, monkeypatch):
    own = project_of(project).space
    record(own, "The cache is innocent.")
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")

    found = command("recall", "cache")

    assert "innocent" in found.stdout and f"Using space {own}" in found.stderr


def test_project_with_no_space_uses_default_in_silence(command):
    assert command("observe", "db --host--> alpha").stderr == ""

    with Memory("") as memory:
        assert memory.query("current(db, host, H)") == [{"H": "alpha"}]


def test_default_stays_while_it_holds_something_until_a_flag_or_a_file_says_otherwise(command, project):
    own = project_of(project).space
    command("observe", "db --host--> alpha")
    record(own, "The cache is innocent.")

    missed = command("recall", "cache")
    assert missed.stdout == "" and "space 'default'" in missed.stderr and f"Other spaces: {own}." in missed.stderr
    assert "alpha" in command("query", "current(db, host, H)").stdout
    assert "innocent" in command("recall", "cache", "--space", own).stdout

    (project / ".doxa.toml").write_text(f'space = "{own}"')
    assert "innocent" in command("recall", "cache").stdout
    assert "Other spaces: default." in command("query", "current(db, host, H)").stderr


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_worktree_shares_the_projects_space_and_its_own_stays_reachable(command, project, monkeypatch):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for arguments in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", "../fix"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    monkeypatch.chdir(project.parent / "fix")
    earlier = project_of(project.parent / "fix").checkout_space
    record(earlier, "The worktree has a zebra.")
    assert "zebra" in command("recall", "zebra").stdout

    record(project_of(project).space, "The checkout has a giraffe.")

    assert "giraffe" in command("recall", "giraffe").stdout
    assert earlier in command("recall", "zebra").stderr
    assert "zebra" in command("recall", "zebra", "--space", earlier).stdout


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


def test_dates_are_in_the_users_time_zone_and_name_it(command, monkeypatch):
    record("default", "The parcel left.", at="2026-03-01T02:30")
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "PST8")
            time.tzset()
            for arguments in (["recall", "parcel"], ["threads"], ["spaces"], ["status"]):
                assert "2026-02-28 18:30 PST" in command(*arguments).stdout
    finally:
        time.tzset()


def test_view_serves_the_viewer_with_no_upstream(project):
    record("default", "The parcel left.")
    with subprocess.Popen([sys.executable, "-m", "doxa", "view"], stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url = next(word for word in viewer.stdout.readline().split() if word.startswith("http://127.0.0.1"))
            assert b"<html" in urllib.request.urlopen(url).read()
            assert b"The parcel left." in urllib.request.urlopen(f"{url}/_doxa/search", b'{"query": "parcel"}').read()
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
