"""`doxa install` and `doxa uninstall` change a client's files only as far as they say."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from doxa import DoxaError, Memory
from doxa.clients import CLIENTS
from doxa.clients.installation import Scope
from doxa.hooks.installer import apply, plan
from doxa.tools import SMALL_SET, TOOLS

each_client = pytest.mark.parametrize("client", [name for name, client in CLIENTS.items() if client.has_hooks])
each_scope = pytest.mark.parametrize("scope", ["--project", "--user"])
HOOKS = ".claude/settings.local.json"
OWN_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "make format"}]}
USERS_FILES = {
    HOOKS: json.dumps({"hooks": {"PostToolUse": [OWN_HOOK]}, "env": {"NAME": "Zoë"}}, indent=4, ensure_ascii=False),
    ".mcp.json": '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"docs": {\r\n\t\t\t"command": "docs"\r\n\t\t}\r\n\t}\r\n}\r\n',
    ".codex/config.toml": '# Mine.\nmodel = "m"  # the best\n\n[mcp_servers.docs]\ncommand = "docs"\n\n[tui]\nx = 1\n',
    "opencode.json": '{\n  "$schema": "https://opencode.ai/config.json",\n  "theme": "dark"\n}\n',
    ".cursor/hooks.json": json.dumps({"version": 1, "hooks": {"postToolUse": [{"command": "./audit"}]}}, indent=2),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def tree(folder):
    """Every file and folder, but for doxa's own store and its stamp."""
    paths = [path for path in folder.rglob("*") if ".local" not in path.parts and path.name != "doxa-project"]
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


@each_client
@each_scope
def test_second_install_changes_nothing_and_uninstall_leaves_no_trace(command, project, client, scope):
    before, untouched = tree(project.parent), project if scope == "--user" else Path.home()
    other_scope = tree(untouched)

    assert command("install", client, scope, "--yes").exit_code == 0
    installed = tree(project.parent)
    assert sum(text is not None for text in installed.values()) == 3 and tree(untouched) == other_scope
    assert "nothing to change" in command("install", client, scope).stdout and tree(project.parent) == installed

    assert command("uninstall", client, scope, "--yes").exit_code == 0
    assert tree(project.parent) == before
    assert "nothing to remove" in command("uninstall", client, scope).stdout


@each_scope
def test_claim_made_before_the_first_conversation_goes_to_the_space_of_the_hooks(command, project, scope):
    command("install", "claude", scope, "--yes")
    command("observe", "db --host--> alpha")

    started = command("hook", "claude", input=json.dumps({"hook_event_name": "SessionStart", "cwd": str(project)}))
    assert "db --host--> alpha" in started.stdout


def test_skill_teaches_the_installed_tools_and_sets_the_others_apart(command, project):
    command("install", "claude", "--yes")

    taught = (project / ".claude/skills/doxa/SKILL.md").read_text().partition("## Further tools")[0]
    assert set(re.findall(r"(?:^|`)(\w+)[` ]", taught, re.M)) & set(TOOLS) == set(SMALL_SET)


def test_users_own_settings_are_kept_and_come_back_byte_for_byte(command, project):
    for name, text in USERS_FILES.items():
        write(project / name, text)
    before = tree(project)

    for client in CLIENTS:
        command("install", client, "--yes")

    assert json.loads((project / HOOKS).read_bytes())["hooks"]["PostToolUse"][0] == OWN_HOOK
    assert list(json.loads((project / ".mcp.json").read_bytes())["mcpServers"]) == ["docs", "doxa"]
    assert set(tomllib.loads((project / ".codex/config.toml").read_text())["mcp_servers"]) == {"docs", "doxa"}
    for client in CLIENTS:
        command("uninstall", client, "--yes")
    assert tree(project) == before


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_it_shows_each_file_and_waits_for_a_yes(command, project, verb):
    if verb == "uninstall":
        command("install", "claude", "--yes")
    before = tree(project)

    refused = command(verb, "claude", input="n\n")
    with pytest.raises(DoxaError, match="--yes"):
        command(verb, "claude", input="")

    assert all(name in refused.stdout for name in (HOOKS, ".mcp.json", "SKILL.md"))
    assert refused.exit_code == 1 and tree(project) == before
    assert command(verb, "claude", input="y\n").exit_code == 0 and tree(project) != before


@pytest.mark.parametrize(
    ("client", "name", "text", "cause"),
    [
        ("claude", HOOKS, '{"hooks": {},}', "line 1"),
        ("claude", HOOKS, "[]", "not a JSON object"),
        ("claude", HOOKS, '{"hooks": []}', "'hooks' that is not an object"),
        ("claude", HOOKS, '{"hooks": {"Stop": "x"}}', "'Stop' that is not a list"),
        ("claude", HOOKS, '{"env": {}, "env": {}}', "'env' comes twice"),
        ("claude", ".claude/settings.json", "{", "line 1"),
        ("claude", ".mcp.json", "{}".encode("utf-16"), "UTF-8"),
        ("codex", ".codex/config.toml", "model = ", "TOML"),
        ("opencode", "opencode.json", "// Mine.\n{}", "comments"),
    ],
)
def test_broken_settings_file_stops_every_change_and_is_named(command, project, client, name, text, cause):
    write(project / name, text)
    before = tree(project)

    with pytest.raises(DoxaError, match=cause) as error:
        command("install", client, "--yes")

    assert name in str(error.value) and tree(project) == before


def test_what_the_user_set_up_or_edited_is_neither_replaced_nor_removed(command, project):
    command("install", "claude", "--yes")
    write(project / ".mcp.json", '{"mcpServers": {"doxa": {"command": "doxa", "args": ["mcp", "--space", "mine"]}}}')
    write(project / HOOKS, '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "doxa hook"}]}]}}')
    skill = project / ".claude/skills/doxa/SKILL.md"
    skill.write_text(skill.read_text().replace("# Working with doxa", "# Our way with doxa"))
    before = tree(project)

    assert command("install", "claude", "--yes").stdout.count("left as it is") == 3
    command("uninstall", "claude", "--yes")

    assert tree(project) == before


def test_install_from_another_place_replaces_the_old_one_and_keeps_what_was_added_since(command, project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/old place/python")
        command("install", "claude", "--yes")
    settings = json.loads((project / HOOKS).read_text())
    settings["hooks"]["Stop"][0]["hooks"] += OWN_HOOK["hooks"]
    write(project / HOOKS, json.dumps(settings))

    command("install", "claude", "--yes")
    assert "old place" not in (project / HOOKS).read_text() + (project / ".mcp.json").read_text()
    command("uninstall", "claude", "--yes")

    assert json.loads((project / HOOKS).read_text()) == {"hooks": {"Stop": [{"hooks": OWN_HOOK["hooks"]}]}}


def test_linked_and_private_file_stays_linked_and_private(command, project):
    real, link = Path.home() / "dotfiles/claude.json", Path.home() / ".claude.json"
    write(real, "{}\n")
    real.chmod(0o600)
    link.symlink_to(real)

    command("install", "claude", "--user", "--yes")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and "doxa" in real.read_text()
    command("uninstall", "claude", "--user", "--yes")

    assert link.is_symlink() and real.read_text() == "{}\n"


def test_file_that_changed_while_the_user_read_the_plan_is_not_overwritten(project):
    changes = plan(CLIENTS["claude"].layout(Scope(project)).components, adds=True)
    write(project / ".mcp.json", '{"new": 1}')

    with pytest.raises(DoxaError, match="changed meanwhile"):
        apply(changes, project)

    assert not (project / HOOKS).exists() and (project / ".mcp.json").read_text() == '{"new": 1}'


def test_database_url_is_never_written_into_a_clients_file(command, project):
    with pytest.raises(DoxaError, match=r"config\.toml"):
        command("install", "claude", "--yes", "--data", "postgresql://me:secret@127.0.0.1/doxa")

    assert not (project / HOOKS).exists()


def test_commands_follow_the_space_that_install_was_given(command, project):
    command("install", "claude", "--yes", "--space", "shared")

    assert json.loads(command("status", "--json").stdout)["space"]["name"] == "shared"


async def test_installed_commands_run_as_written_and_share_one_memory(command, project):
    data, space = project / "it's $HOME; here", "my `space`"
    write(project / "json.py", "raise SystemExit('a file of the project ran')")
    command("install", "claude", "--yes", "--data", str(data), "--space", space)
    server = json.loads((project / ".mcp.json").read_text())["mcpServers"]["doxa"]
    hook = json.loads((project / HOOKS).read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    async with Client(StdioServerParameters(command=server["command"], args=server["args"])) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == set(SMALL_SET)
        await client.call_tool("remember", {"claims": "db --host--> alpha"})
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(project)})
    printed = subprocess.run(hook, shell=True, input=event, capture_output=True, text=True, timeout=60).stdout

    assert "alpha" in json.loads(printed)["hookSpecificOutput"]["additionalContext"]
    with Memory(data, space) as memory:
        assert memory.query("current(db, host, H)") == [{"H": "alpha"}]
