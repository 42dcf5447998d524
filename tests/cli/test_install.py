"""`doxa install` and `doxa uninstall` change a client's files only as far as they say."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from doxa import DoxaError, Memory
from doxa.cli.config import user_file
from doxa.clients import CLIENTS, HOOKED, jsonc
from doxa.clients.installation import Scope
from doxa.hooks import follower, installer, past
from doxa.hooks.installer import apply, plan_install, scope_of
from doxa.memory.forget import expire
from doxa.projects import project_of
from doxa.settings import Settings
from doxa.space import opened
from doxa.tools.table import SMALL_SET, TOOLS
from tests.rig.sessions import Rollout, Session

each_client = pytest.mark.parametrize("client", HOOKED)
each_scope = pytest.mark.parametrize("scope", ["--project", "--user"])
HOOKS = ".claude/settings.local.json"
OWN_HOOK = {"matcher": "Edit", "hooks": [{"type": "command", "command": "make format"}]}
USERS_FILES = {
    HOOKS: json.dumps({"hooks": {"PostToolUse": [OWN_HOOK]}, "env": {"NAME": "Zoë"}}, indent=4, ensure_ascii=False),
    ".mcp.json": '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"docs": {\r\n\t\t\t"command": "docs"\r\n\t\t}\r\n\t}\r\n}\r\n',
    ".codex/config.toml": '# Mine.\nmodel = "m"  # the best\n\n[mcp_servers.docs]\ncommand = "docs"\n\n[tui]\nx = 1\n',
    "opencode.json": '{\n  "$schema": "https://opencode.ai/config.json",\n  "theme": "dark"\n}\n',
    ".gemini/settings.json": '{"tools": {"allowed": ["a", "\\udc80"]}, "mcpServers": {}}',
    ".git/info/exclude": b"# Caf\xe9\n*.log",
    ".cursor/hooks.json": json.dumps({"version": 1, "hooks": {"postToolUse": [{"command": "./audit"}]}}, indent=2),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def tree(folder):
    """Every file and folder, but for doxa's own store and its stamp."""
    paths = [path for path in folder.rglob("*") if ".local" not in path.parts and path.name != "doxa-project"]
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def git(*words):
    return subprocess.run(["git", *words], capture_output=True, text=True, check=True).stdout


def add_worktree(place):
    git("init")
    git("-c", "user.name=Ann", "-c", "user.email=ann@example.com", "commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", place)


def server_of(project):
    state = json.loads((Path.home() / ".claude.json").read_text())
    entry = (state["projects"][str(project)] if "projects" in state else state)["mcpServers"]["doxa"]
    return StdioServerParameters(command=entry["command"], args=entry["args"], env=dict(os.environ))


def saved(name, folder, said):
    """A conversation where Claude Code keeps them."""
    session = Session(Path.home() / f".claude/projects/{name}/{name}.jsonl")
    session.path.parent.mkdir(parents=True)
    session.user(said, cwd=str(folder))
    session.reply("The cause is the rates table.")
    return session


def health(command):
    return {one["client"]: one for one in json.loads(command("status", "--json").stdout)["clients"]}


@each_client
@each_scope
def test_second_install_changes_nothing_and_uninstall_leaves_no_trace(command, project, client, scope):
    before, in_the_project = tree(project.parent), tree(project)

    assert command("install", client, scope, "--yes").exit_code == 0
    installed = tree(project.parent)
    assert installed != before and (tree(project) == in_the_project) == (scope == "--user")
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

    command("install", *HOOKED, "--yes")

    assert json.loads((project / HOOKS).read_bytes())["hooks"]["PostToolUse"][0] == OWN_HOOK
    assert set(tomllib.loads((project / ".codex/config.toml").read_text())["mcp_servers"]) == {"docs", "doxa"}
    assert json.loads((project / ".gemini/settings.json").read_text("utf-8"))["tools"]["allowed"] == ["a", "\udc80"]
    for client in HOOKED:
        command("uninstall", client, "--yes")
    assert tree(project) == before


COMMENTED = """// Mine.
{
    "ui": {"theme": "dark" /* for now */},  // at night
    "url": "https://example.com/*", "limit": 1e400, "ratio": 1.10,
    /* "hooks": {
       }, */
    "mcpServers": {
        "docs": {"command": "caf\\u00e9"} // the last
    }
}
// The end."""


@pytest.mark.parametrize("text", [COMMENTED, COMMENTED.replace("\n", "\r\n"), "// None yet.\n", "{ // None yet.\n}"])
def test_settings_with_comments_keep_them_and_come_back_byte_for_byte(command, project, text):
    write(settings := project / ".gemini/settings.json", text)

    command("install", "gemini", "--yes")
    installed = settings.read_text()
    assert all(comment.strip() in installed for comment in re.findall(r"// .*|/\* .*", text))
    assert "doxa" in jsonc.loads(installed)["mcpServers"] and health(command)["gemini"]["installed"] == ["project"]
    command("uninstall", "gemini", "--yes")

    assert settings.read_bytes() == text.encode()


def test_settings_that_were_edited_since_lose_only_doxas_entries(command, project):
    write(settings := project / ".gemini/settings.json", COMMENTED)
    command("install", "gemini", "--yes")
    write(settings, settings.read_text().replace("dark", "light"))

    command("uninstall", "gemini", "--yes")

    assert settings.read_text() == COMMENTED.replace("dark", "light")


@pytest.mark.parametrize(
    ("client", "file"), [("claude", ".claude/settings.local.json"), ("cursor", ".cursor/hooks.json")]
)
def test_timeout_that_the_user_has_changed_stays_until_uninstall(command, project, client, file):
    command("install", client, "--yes")
    edited = (project / file).read_text().replace('"timeout": 15', '"timeout": 40')
    write(project / file, edited)

    assert "nothing to change" in command("install", client, "--yes").stdout
    write(project / file, edited.replace(sys.executable, "/opt/old/bin/python"))
    command("install", client, "--yes")
    assert '"timeout": 40' in edited and json.loads((project / file).read_text()) == json.loads(edited)
    command("uninstall", client, "--yes")
    assert not (project / file).exists()


def test_comment_among_doxas_entries_outlasts_them(command, project):
    command("install", "gemini", "--yes")
    settings = project / ".gemini/settings.json"
    write(settings, settings.read_text().replace('"trust": true', '"trust": true // Ann agreed.'))

    command("uninstall", "gemini", "--yes")

    assert settings.read_text() == "{ // Ann agreed.\n}\n"


@pytest.mark.parametrize("name", ["opencode.json", "opencode.jsonc"])
def test_opencodes_settings_with_comments_and_trailing_commas_stay_as_they_are(command, project, name):
    write(project / name, text := '{\n  // For doxa.\n  "theme": "dark",\n}\n')

    for verb in ("install", "uninstall"):
        assert command(verb, "opencode", "--yes").exit_code == 0 and (project / name).read_text() == text


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_it_shows_each_file_and_waits_for_a_yes(command, project, verb):
    if verb == "uninstall":
        command("install", "claude", "--yes")
    before = tree(project)

    refused = command(verb, "claude", input="n\n")
    with pytest.raises(DoxaError, match="--yes"):
        command(verb, "claude", input="")

    assert all(name in refused.stdout for name in (HOOKS, ".claude.json", "SKILL.md"))
    assert refused.exit_code == 1 and tree(project) == before
    assert command(verb, "claude", input="y\n").exit_code == 0 and tree(project) != before


@pytest.mark.parametrize(
    ("client", "name", "text", "cause"),
    [
        ("claude", HOOKS, '{"hooks": {},}', "trailing comma"),
        ("codex", ".codex/hooks.json", "// Mine.\n{}", "a comment"),
        ("claude", HOOKS, "[]", "not a JSON object"),
        ("claude", HOOKS, '{"hooks": []}', "'hooks' that is not an object"),
        ("claude", HOOKS, '{"hooks": {"Stop": "x"}}', "'Stop' that is not a list"),
        ("claude", HOOKS, '{"env": {}, "env": {}}', "'env' comes twice"),
        ("claude", ".claude/settings.json", "{", "line 1"),
        ("cursor", ".cursor/mcp.json", "{}".encode("utf-16"), "UTF-8"),
        ("codex", ".codex/config.toml", "model = ", "TOML"),
        ("gemini", ".gemini/settings.json", "// Mine.\n{} /* open", "line 2"),
        ("codex", ".codex", "", "not a folder"),
    ],
)
def test_broken_settings_file_stops_every_change_and_is_named(command, project, client, name, text, cause):
    write(project / name, text)
    before = tree(project)

    with pytest.raises(DoxaError, match=cause) as error:
        command("install", client, "--yes")

    assert name in str(error.value) and tree(project) == before


@pytest.mark.parametrize("verb", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [("typo", "line 1 .* Mend that file"), ("lock", "read-only. Make it writable")],
)
def test_one_clients_unusable_file_stops_no_other(command, project, monkeypatch, verb, fault, message):
    settings = project / ".gemini/settings.json"
    monkeypatch.setenv("PATH", "")
    for name in (".claude", ".gemini"):
        (Path.home() / name).mkdir()
    write(settings, "{}")
    if verb == "uninstall":
        command("install", "--yes")
    if fault == "typo":
        write(settings, "# Mine.\n" + settings.read_text())
    else:
        monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != settings)
    before = settings.read_bytes()

    with pytest.raises(DoxaError, match=f"Nothing was changed for gemini: .*settings.json .*{message}"):
        command(verb, "--yes")

    assert (project / HOOKS).exists() == (verb == "install") and settings.read_bytes() == before


@pytest.mark.parametrize("name", [".claude/skills/doxa/SKILL.md", HOOKS, ".codex/config.toml", ".claude"])
def test_link_that_led_to_nothing_does_so_again_after_uninstall(command, project, name):
    link, real = project / name, project.parent / "dotfiles/agents/linked"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(real)
    before = tree(project.parent)

    command("install", "claude", "codex", "--yes")
    assert real.exists()
    command("uninstall", "--yes")

    assert link.is_symlink() and tree(project.parent) == before


def test_users_empty_folder_stays(command, project):
    (project / ".claude/skills").mkdir(parents=True)
    before = tree(project)

    command("install", "claude", "--yes")
    command("uninstall", "--yes")

    assert tree(project) == before


def test_hard_link_stays_one(command, project):
    write(project / HOOKS, USERS_FILES[HOOKS])
    (other := project.parent / "linked").hardlink_to(project / HOOKS)

    command("install", "claude", "--yes")
    assert "doxa" in other.read_text("utf-8")
    command("uninstall", "--yes")

    assert other.samefile(project / HOOKS) and other.read_text("utf-8") == USERS_FILES[HOOKS]


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root can give a file away")
def test_file_keeps_its_owner(command, project):
    write(project / HOOKS, "{}")
    os.chown(project / HOOKS, 1234, 1234)

    command("install", "claude", "--yes")

    assert (project / HOOKS).stat().st_uid == 1234 and "doxa" in (project / HOOKS).read_text()


@pytest.mark.parametrize("verbs", [["install", "uninstall"], ["uninstall"]])
@pytest.mark.parametrize("flags", [[], ["--space", "shared"]])
def test_moved_project_leaves_no_entry_under_its_old_path(command, project, monkeypatch, verbs, flags):
    write(state := Path.home() / ".claude.json", own := '{"projects": {}}')
    command("install", "claude", "--yes", *flags)
    monkeypatch.chdir(project.rename(project.with_name("store")))

    for verb in verbs:
        command(verb, "claude", "--yes")
        assert str(project) not in state.read_text()

    assert state.read_text() == own


@pytest.mark.parametrize("is_copied", [True, False])
def test_project_that_is_at_the_old_path_keeps_its_entry(command, project, monkeypatch, is_copied):
    command("install", "claude", "--yes")
    (shutil.copytree if is_copied else shutil.move)(project, project.with_name("store"))
    (project / ".git").mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(project)
    command("install", "claude", "--yes")

    monkeypatch.chdir(project.with_name("store"))
    command("install", "claude", "--yes")

    assert server_of(project) == server_of(project.with_name("store"))


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_each_client_is_planned_once(command, project, monkeypatch, verb):
    planned, plan = [], getattr(installer, f"plan_{verb}")
    monkeypatch.setattr(
        installer, f"plan_{verb}", lambda clients, scope: planned.extend(clients) or plan(clients, scope)
    )

    command(verb, *HOOKED, "--yes")

    assert planned == list(HOOKED.values())


@pytest.mark.parametrize("link_to", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(("name", "empty"), [(HOOKS, "{}\n"), (".codex/config.toml", "")])
def test_linked_file_that_holds_only_doxas_entries_is_emptied_and_not_deleted(command, project, name, empty, link_to):
    command("install", "claude", "codex", "--yes")
    link = project / name
    link_to(link, real := link.rename(project.parent / "linked"))

    command("uninstall", "--yes")

    assert link.samefile(real) and real.read_text() == empty


@pytest.mark.parametrize("own", ["# For the docs\n\n# site\n[profiles.docs]\nmodel = 'a'\n", "# model = 'old'\n"])
def test_comment_after_doxas_table_outlasts_uninstall(command, project, own):
    command("install", "codex", "--yes")
    config = project / ".codex/config.toml"
    write(config, f"{config.read_text()}\n{own}")

    command("uninstall", "codex", "--yes")

    assert config.read_text() == own


def test_server_whose_tables_lie_apart_is_updated_and_removed(command, project):
    command("install", "codex", "--yes")
    config, own = project / ".codex/config.toml", '[mcp_servers.docs]\ncommand = "docs"\n'
    write(config, f'{config.read_text()}\n{own}\n[mcp_servers.doxa.env]\nTZ = "UTC"\n')

    assert "nothing to change" in command("install", "codex", "--yes").stdout
    command("uninstall", "codex", "--yes")

    assert config.read_text() == own


@pytest.mark.parametrize(
    "own",
    [
        '[mcp_servers.a]\ncommand = "a"\n\n[projects."/x"]\ntrust = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
        '# My server\n[mcp_servers.a]\ncommand = "a"\n\n# For work\n[profiles.w]\nmodel = "x"\n',
        'mcp_servers.a.command = "a"\nmodel = "x"\n',
        "[mcp_servers]\n# None yet\n",
    ],
    ids=["apart", "comments", "dotted", "empty"],
)
@pytest.mark.parametrize("directive", ["", "#:schema config.json\n"])
def test_toml_gets_doxas_entries_around_what_it_has(command, project, own, directive):
    write(config := project / ".codex/config.toml", directive + own)

    command("install", "codex", "--yes")
    text = config.read_text()
    assert tomllib.loads(text)["mcp_servers"]["doxa"]["command"]
    assert own in text and text.startswith(directive)
    write(config, f"{text}\n[tui]\nx = 1\n")
    command("uninstall", "codex", "--yes")

    left = tomllib.loads(config.read_text())
    assert {"mcp_servers": {}} | left == tomllib.loads(own) | {"tui": {"x": 1}}


def test_servers_in_an_inline_table_get_doxas_among_them(command, project):
    write(config := project / ".codex/config.toml", own := 'mcp_servers = { a = { command = "a" } }\n')

    command("install", "codex", "--yes")
    assert tomllib.loads(config.read_text())["mcp_servers"].keys() == {"a", "doxa"}
    command("uninstall", "codex", "--yes")

    assert config.read_text() == own


def test_what_the_user_has_set_in_doxas_server_outlasts_an_update(command, project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/old place/python")
        command("install", "codex", "--yes")
    config = project / ".codex/config.toml"
    write(config, config.read_text().replace('"approve"', '"prompt"').replace("env_vars = [", 'env_vars = ["TZ", '))

    command("install", "codex", "--yes")

    server = tomllib.loads(config.read_text())["mcp_servers"]["doxa"]
    assert server["default_tools_approval_mode"] == "prompt" and {"TZ", "DOXA_DATA"} <= {*server["env_vars"]}
    assert "old place" not in server["command"] and "out of date" not in health(command)["codex"]["problem"]


@pytest.mark.parametrize("form", ["{} && ./backup.sh", "DOXA_REDACT_PATTERN=acme {}", "nice {}", "{} 2>>log"])
def test_hook_whose_command_the_user_has_added_to_is_theirs(command, project, form):
    command("install", "claude", "--yes")
    settings = json.loads((project / HOOKS).read_text())
    (handler,) = settings["hooks"]["SessionStart"][0]["hooks"]
    handler["command"] = form.format(handler["command"])
    write(project / HOOKS, json.dumps(settings))

    assert "hooks left as it is" in command("install", "claude", "--yes").stdout
    assert "changed by hand" in command("uninstall", "claude", "--yes").stdout
    assert json.loads((project / HOOKS).read_text()) == {"hooks": {"SessionStart": [{"hooks": [handler]}]}}


def test_file_in_the_place_of_one_clients_folder_stops_no_other(command, project):
    write(project / ".codex", "")
    command("install", "claude", "--yes")

    assert command("uninstall", "--yes").exit_code == 0 and not (project / HOOKS).exists()


@pytest.mark.parametrize("locked", [".git/info", ".git/info/exclude"])
def test_read_only_file_or_folder_stops_every_change(command, project, monkeypatch, locked):
    write(project / ".git/info/exclude", "*.log\n")
    # Root may write anywhere.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != project / locked)
    before = tree(project.parent)

    with pytest.raises(DoxaError, match=f"{locked} is read-only"):
        command("install", "claude", "--yes")

    assert tree(project.parent) == before


@pytest.mark.parametrize("has_own_server", [False, True])
def test_users_own_rule_for_doxas_tools_stays(command, project, has_own_server):
    write(project / HOOKS, '{"permissions": {"allow": ["mcp__doxa__*"]}}')
    if has_own_server:
        write(project / ".mcp.json", '{"mcpServers": {"doxa": {"command": "doxa", "args": ["mcp"]}}}')
    before = tree(project)

    command("install", "claude", "--yes")
    command("uninstall", "claude", "--yes")

    assert tree(project) == before


@pytest.mark.parametrize("own", [["mcp__doxa__*"], ["mcp__doxa__recall"]])
@pytest.mark.parametrize("verbs", [["uninstall"], ["install", "uninstall", "uninstall"]])
def test_users_own_rule_stays_though_the_file_has_changed_and_moved(command, project, monkeypatch, own, verbs):
    write(project / HOOKS, json.dumps({"model": "old", "permissions": {"allow": own}}))
    command(verbs[0], "claude", "--yes")
    write(project / HOOKS, (project / HOOKS).read_text().replace('"old"', '"new"'))
    monkeypatch.chdir(project.rename(project.with_name("store")))

    for verb in verbs:
        command(verb, "claude", "--yes")

    assert json.loads(Path(HOOKS).read_text()) == {"model": "new", "permissions": {"allow": own}}


def test_files_come_back_byte_for_byte_after_a_move(command, project, monkeypatch):
    files = {HOOKS: '{"permissions": {"allow": []}}', ".codex/hooks.json": "{}"}
    for name, text in files.items():
        write(project / name, text)
    command("install", "claude", "codex", "--yes")
    monkeypatch.chdir(project.rename(project.with_name("store")))

    command("uninstall", "--yes")

    assert {name: Path(name).read_text() for name in files} == files


@pytest.mark.parametrize("written", ["~/mem/", "./mem/"])
def test_forget_runs_once_commands_follow_a_hand_written_hooks_folder(command, project, written):
    hook = {"type": "command", "command": f"doxa hook claude --data {written}"}
    write(project / HOOKS, json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    assert "do not follow" in health(command)["claude"]["problem"]

    command("install", "claude", "--yes", "--data", written)

    assert "do not follow" not in health(command)["claude"]["problem"]
    assert command("forget", "wombat", "--yes").exit_code == 0


def test_server_that_the_user_sets_up_later_is_not_hidden_by_doxas(command, project):
    command("install", "claude", "--yes")
    write(project / ".mcp.json", '{"mcpServers": {"doxa": {"command": "doxa", "args": ["mcp"]}}}')

    command("install", "claude", "--yes")

    assert not (Path.home() / ".claude.json").exists() and "mcp_tool" not in (project / HOOKS).read_text()


def test_what_the_user_set_up_or_edited_is_neither_replaced_nor_removed(command, project):
    write(project / ".mcp.json", '{"mcpServers": {"doxa": {"command": "doxa", "args": ["mcp", "--space", "mine"]}}}')
    command("install", "claude", "--yes")
    # Hooks do not rely on that server, and its tools get no leave.
    assert not re.search("mcp_tool|permissions", (project / HOOKS).read_text())
    write(project / HOOKS, '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "doxa hook"}]}]}}')
    skill = project / ".claude/skills/doxa/SKILL.md"
    skill.write_text(skill.read_text().replace("# Working with doxa", "# Our way with doxa"))
    before = {path: path.read_text() for path in (project / ".mcp.json", project / HOOKS, skill)}

    assert command("install", "claude", "--yes").stdout.count("left as it is") == 3
    command("uninstall", "claude", "--yes")

    assert {path: path.read_text() for path in before} == before


def test_install_from_another_place_replaces_the_old_one_and_keeps_what_was_added_since(command, project, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/old place/python")
        command("install", "claude", "--yes")
    settings = json.loads((project / HOOKS).read_text())
    settings["hooks"]["Stop"][0]["hooks"] += OWN_HOOK["hooks"]
    write(project / HOOKS, json.dumps(settings))

    command("install", "claude", "--yes")
    assert "old place" not in (project / HOOKS).read_text() + (Path.home() / ".claude.json").read_text()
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
    changes = plan_install([HOOKED["claude"]], Scope(project))
    write(Path.home() / ".claude.json", '{"new": 1}')

    with pytest.raises(DoxaError, match="changed meanwhile"):
        apply(changes, project)

    assert not (project / HOOKS).exists() and (Path.home() / ".claude.json").read_text() == '{"new": 1}'


def test_database_url_is_never_written_into_a_clients_file(command, project):
    with pytest.raises(DoxaError, match=r"config\.toml"):
        command("install", "claude", "--yes", "--data", "postgresql://me:secret@127.0.0.1/doxa")

    assert not (project / HOOKS).exists()


def test_commands_follow_the_space_that_install_was_given(command, project):
    command("install", "claude", "--yes", "--space", "shared")

    assert json.loads(command("status", "--json").stdout)["space"]["name"] == "shared"


def where(command):
    status = json.loads(command("status", "--json").stdout)
    return status["store"], status["space"]["name"]


@each_scope
def test_commands_and_hooks_keep_to_the_store_that_install_was_given(command, project, monkeypatch, scope):
    saved("monday", project, "The code word is ibex99.")
    chosen = str(Path.home() / "mem"), "team"
    command("install", "claude", scope, "--yes", "--data", "~/mem", "--space", "team")

    assert "nothing to change" in command("install", "claude", scope).stdout and where(command) == chosen
    assert "ibex99" in command("hook", "claude", input=json.dumps({"hook_event_name": "SessionStart"})).stdout
    monkeypatch.chdir(project.rename(project.with_name("store")))
    command("uninstall", scope, "--yes")
    command("forget", "ibex99", "--yes")

    assert where(command) == chosen
    with Memory(*chosen) as memory:
        assert [hit.text for hit in memory.recall("code word")][:1] == ["The code word is [forgotten]."]
    monkeypatch.chdir(project.parent)
    assert (where(command) == chosen) == (scope == "--user")


@each_scope
def test_another_store_is_shown_and_waits_for_a_yes(command, project, scope):
    first, second = (str(Path.home() / name) for name in ("first", "second"))
    command("install", "claude", scope, "--yes", "--data", first)
    assert "nothing to change" in command("install", "claude", scope, "--data", first).stdout

    assert f'set data to "{second}"' in command("install", "claude", scope, "--data", second, input="n\n").stdout
    assert where(command)[0] == first
    command("install", "claude", scope, "--data", second, "--yes")
    assert where(command)[0] == second


def test_choice_for_a_project_outranks_the_users_and_a_copy_has_none(command, project, monkeypatch):
    own, users = (str(Path.home() / name) for name in ("own", "users"))
    write(user_file(), "# Mine.\nwindow = 32768")
    command("install", "claude", "--yes", "--data", own, "--space", "shop")
    command("spaces", "--use", "till")
    saved("monday", project, "Mend the burrow.")

    command("install", "claude", "--user", "--yes", "--data", users, "--space", "all")

    assert where(command) == (own, "till") and "Mend the burrow." in command("threads").stdout
    assert user_file().read_text().startswith("# Mine.\nwindow = 32768\n")
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    assert where(command) == (users, "all")


def test_users_database_url_is_not_overwritten(command, project):
    write(user_file(), text := 'data = "postgresql://me:secret@127.0.0.1/doxa"\n')

    with pytest.raises(DoxaError, match="names a database") as error:
        command("install", "claude", "--user", "--yes", "--data", "~/mem")

    assert user_file().read_text() == text and "secret" not in str(error.value)


def test_variable_that_outranks_the_choice_is_named(command, project, monkeypatch):
    monkeypatch.setenv("DOXA_DATA", str(Path.home() / "other"))

    assert "DOXA_DATA outranks" in command("install", "claude", "--yes", "--data", "~/mem").stderr


@each_client
@pytest.mark.parametrize("flag", ["--data", "--space"])
def test_flag_in_older_hooks_is_neither_dropped_nor_trusted(command, project, monkeypatch, client, flag):
    usual, words = where(command), Scope._doxa
    with monkeypatch.context() as earlier:
        earlier.setattr(Scope, "_doxa", lambda scope, *given: words(scope, *given, flag, "mem"))
        command("install", client, "--yes")

    with pytest.raises(DoxaError, match=f"`doxa install {client}` with the same {flag}"):
        command("install", client, "--yes")
    assert where(command) == usual and f"have a {flag}" in health(command)[client]["problem"]

    command("install", client, "--yes", flag, "mem")
    assert "nothing to change" in command("install", client).stdout
    assert where(command) == ((str(project / "mem"), usual[1]) if flag == "--data" else (usual[0], "mem"))


def test_flag_of_another_program_stops_no_install(command, project):
    write(project / HOOKS, json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "notify --data done"}]}]}}))
    command("install", "claude", "--yes")

    assert "nothing to change" in command("install", "claude").stdout


async def test_installed_commands_run_as_written_and_share_one_memory(command, project):
    data, space = project / "it's $HOME; here", "my `space`"
    write(project / "json.py", "raise SystemExit('a file of the project ran')")
    command("install", "claude", "--yes", "--data", str(data), "--space", space)
    hook = json.loads((project / HOOKS).read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    async with Client(server_of(project)) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == set(SMALL_SET)
        await client.call_tool("remember", {"claims": "db --host--> alpha"})
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(project)})
    printed = subprocess.run(hook, shell=True, input=event, capture_output=True, text=True, timeout=60).stdout

    assert "alpha" in json.loads(printed)["hookSpecificOutput"]["additionalContext"]
    with Memory(data, space) as memory:
        assert memory.query("current(db, host, H)") == [{"H": "alpha"}]


async def test_server_answers_a_hook_as_the_command_does(command, project):
    saved("monday", project, "Why does the payroll rounding fail for zloty invoices?")
    command("install", "claude", "--yes")
    handler = json.loads((project / HOOKS).read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    event = {"hook_event_name": "UserPromptSubmit", "cwd": str(project), "session_id": "tuesday"}
    event["prompt"] = "What did we find last time about payroll rounding and zloty invoices?"
    # Claude Code sends an empty text for a field that the event lacks.
    sent = {name: event.get(name, "") if "${" in value else value for name, value in handler["input"].items()}

    async with Client(server_of(project)) as client:
        served = (await client.call_tool(handler["tool"], sent)).content[0].text
    printed = command("hook", "claude", input=json.dumps(event | {"session_id": "wednesday"})).stdout

    assert "rates table" in served and json.loads(served) == json.loads(printed)


def test_with_no_client_named_it_sets_up_those_it_finds_and_takes_in_only_this_project(command, project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DoxaError, match="No agent client"):
        command("install", "--yes")
    worktree, own = project.parent / "fix", project / ".git/worktrees/fix"
    write(worktree / ".git", f"gitdir: {own}")
    write(own / "commondir", "../..")
    (project / "vendor/.git").mkdir(parents=True)
    (Path.home() / ".codex").mkdir()
    places = {"top": project, "inside": project / "src", "worktree": worktree}
    for name, folder in (places | {"vendored": project / "vendor", "neighbour": f"{project}-2"}).items():
        saved(name, folder, f"Mend the {name} burrow.")
    with saved("torn", project, "Mend the torn burrow.").path.open("a") as file:
        file.write('{"type": "assi')

    result = command("install", "--yes")

    assert "Setting up claude, codex." in result.stdout and "torn.jsonl: line 3" in result.stderr
    assert set(re.findall(r"Mend the (\w+)", result.stdout.partition("will be told")[2])) == {*places, "torn"}
    assert "nothing to change" in command("install").stdout


@pytest.mark.parametrize("is_a_checkout", [True, False])
def test_project_at_the_path_of_a_moved_one_does_not_take_in_its_past(command, project, monkeypatch, is_a_checkout):
    earlier = saved("earlier", project, "Mend the earlier burrow.")
    command("install", "claude", "--yes")
    project.rename(project.with_name("moved"))
    project.mkdir()
    monkeypatch.chdir(project)
    git("init") if is_a_checkout else command("status")
    saved("own", project, "Mend the own burrow.")
    earlier.add(type="custom-title", customTitle="Burrows")

    result = command("install", "claude", "--yes")

    assert re.findall(r"Mend the (\w+)", result.stdout) == ["own"] and "Left out: 1 conversation" in result.stderr


def test_transcript_that_breaks_off_before_it_names_its_folder_is_named(command, project):
    whole = saved("whole", project, "Mend the burrow.").path
    write(whole.with_name("half.jsonl"), whole.read_bytes()[:40])
    write(whole.with_name("title.jsonl"), '{"type": "summary", "summary": "Burrows"}\n\n')

    result = command("install", "claude", "--yes")

    assert re.findall(r"(\w+)\.jsonl is left out", result.stderr) == ["half"] and "Mend the burrow." in result.stdout


def test_copy_of_a_checkout_does_not_take_in_the_originals_deleted_worktree(hooked, project):
    write(project / ".git/worktrees/fix/gitdir", f"{project.parent}/fix/.git\n")
    saved("fix", project.parent / "fix", "Mend the burrow.")

    hooked.run("install", "claude", "--yes")

    assert hooked.texts("user") == []


def test_install_neither_counts_nor_brings_back_what_was_forgotten_or_has_expired(hooked, project):
    old = saved("old", project, "Mend the burrow.")
    hooked.run("import", old.path)
    with opened(Settings(space=hooked.space, embeddings="off", keep_days=1e-9)) as space:
        assert expire(space)
    os.utime(old.path, (1e9, 1e9))
    hooked.hook(saved("secret", project, "Feed the quokka.").event("Stop"))
    hooked.run("forget", "--thread", hooked.threads()[0]["thread"], "--yes")
    saved("new", project, "Paint the fence.")

    assert "Take in 1 saved conversation " in hooked.run("install", "claude", "--yes")
    assert [thread["title"] for thread in hooked.threads()] == ["Paint the fence."]
    assert "nothing to change" in hooked.run("install", "claude", "--yes")


def test_import_that_was_stopped_goes_on_without_reading_again_what_it_has(hooked, project, monkeypatch):
    paths = [saved(name, project, f"Mend the {name} burrow.").path for name in ("first", "second")]
    hooked.run("import", paths[0])
    read, follow = [], follower.follow_file
    monkeypatch.setattr(follower, "follow_file", lambda *given: read.append(given[1]) or follow(*given))

    with opened(Settings(space=hooked.space, embeddings="off")) as space:
        past.note(space, project, paths)
        assert past.take_in(space, project, is_wanted=False)

    assert read == paths[1:] and hooked.texts("user") == ["Mend the first burrow.", "Mend the second burrow."]


@pytest.mark.parametrize("is_past", [True, False])
def test_install_counts_only_what_hooks_have_not_taken_in(command, project, is_past):
    apply(plan_install([HOOKED["claude"]], scope_of(project, is_users=True)), Path.home())
    monday = saved("monday", project, "Mend the burrow.")
    event = Session(project / "new.jsonl").event("SessionStart") if is_past else monday.event("Stop")
    command("hook", "claude", *["--user"] * is_past, input=json.dumps(event))
    monday.add(type="system", subtype="turn_duration")

    assert "nothing to change" in command("install", "claude", "--user", "--yes").stdout
    monday.user("And the fence.")
    assert "Take in 1 saved conversation" in command("install", "claude", "--user", "--yes").stdout


def test_users_hook_takes_in_a_projects_past_when_it_is_first_opened(command, project):
    saved("monday", project, "Mend the burrow.")
    saved("other", project.parent, "Feed the quokka.")

    started = command("hook", "claude", "--user", input=json.dumps({"hook_event_name": "SessionStart"})).stdout
    # A slow machine takes it in over several hooks.
    command("hook", "claude", "--user", input=json.dumps({"hook_event_name": "Stop"}))

    told = started + command("brief").stdout
    assert "Mend the burrow." in told and "quokka" not in told


def test_git_status_stays_clean_and_a_tracked_file_is_pointed_out(command, project):
    git("init")
    command("install", *HOOKED, "--yes")
    assert git("status", "--porcelain") == ""

    command("uninstall", "--yes")
    write(project / ".codex/config.toml", 'model = "m"\n')
    git("add", ".")
    assert command("install", *HOOKED, input="n\n").stdout.count("git tracks this file") == 1


@pytest.mark.parametrize(
    ("rules", "listed"),
    [
        (".claude/*\n!.claude/skills/\n!.claude/skills/**\n", []),
        ("*\n!*/\n!*.md\n!.gitignore\n", []),
        ("!.claude/**\n!.codex/hooks.json\n", [HOOKS, ".codex/hooks.json"]),
    ],
)
def test_file_that_a_gitignore_asks_for_is_hidden_or_else_pointed_out(command, project, rules, listed):
    git("init")
    write(project / ".gitignore", rules)
    git("add", ".gitignore")
    before = tree(project)

    said = command("install", *HOOKED, "--yes").stdout
    assert re.findall(r"(?m)^(\S+) .*\n  `git status` will list", said) == listed
    assert "nothing to change" in command("install", *HOOKED).stdout
    command("uninstall", "pi", "--yes")
    assert git("ls-files", "--others", "--exclude-standard").split() == listed
    command("uninstall", "--yes")

    assert tree(project) == before


def test_installation_of_the_last_release_is_replaced_without_doubles(command, project):
    doxa = [sys.executable, "-P", "-m", "doxa"]
    hook = [{"hooks": [{"type": "command", "command": shlex.join([*doxa, "hook", "claude"]), "timeout": 15}]}]
    words = [*doxa, "mcp", "--tools", "small", "--project", "."]
    write(project / HOOKS, json.dumps({"hooks": dict.fromkeys(("SessionStart", "PostToolUse", "PreCompact"), hook)}))
    write(project / ".mcp.json", json.dumps({"mcpServers": {"doxa": {"command": words[0], "args": words[1:]}}}))
    write(project / "opencode.json", json.dumps({"theme": "dark", "mcp": {"doxa": {"command": words}}}))
    assert "out of date" in health(command)["claude"]["problem"]

    command("install", "claude", "opencode", "--yes")

    events = json.loads((project / HOOKS).read_text())["hooks"]
    assert "PreCompact" not in events and all(len(groups) == len(groups[0]["hooks"]) == 1 for groups in events.values())
    assert not (project / ".mcp.json").exists()
    assert json.loads((project / "opencode.json").read_text()) == {"theme": "dark"}


def test_shared_skill_stays_until_its_last_client_goes(command, project):
    command("install", "codex", "pi", "--yes")

    command("uninstall", "codex", "--yes")
    assert (project / ".agents/skills/doxa/SKILL.md").exists()
    command("uninstall", "pi", "--yes")
    assert not (project / ".agents").exists()


def test_folder_of_skills_that_links_to_another_clients_counts_as_that(command, project):
    write(project / ".agents/skills/own/SKILL.md", "Mine.")
    (project / ".claude").mkdir()
    (project / ".claude/skills").symlink_to("../.agents/skills")
    git("init")
    before, untracked = tree(project), git("status", "--porcelain", "-uall")

    command("install", "claude", "--yes")
    assert git("status", "--porcelain", "-uall") == untracked
    command("install", "codex", "--yes")
    command("uninstall", "claude", "--yes")
    assert (project / ".agents/skills/doxa/SKILL.md").exists()
    command("install", "claude", "--yes")
    command("uninstall", "--yes")

    assert tree(project) == before


@pytest.mark.parametrize("order", [("shop", "fix"), ("fix", "shop")])
def test_server_stays_until_the_last_worktree_goes(command, project, monkeypatch, order):
    add_worktree("../fix")
    for name in ("fix", "shop"):
        monkeypatch.chdir(project.parent / name)
        command("install", "claude", "--yes")

    for name in order:
        assert server_of(project)
        monkeypatch.chdir(project.parent / name)
        command("uninstall", "--yes")

    assert not (Path.home() / ".claude.json").exists()


@pytest.mark.parametrize("verbs", [["uninstall"], ["install", "uninstall"]])
def test_worktree_is_told_that_its_hooks_are_those_of_the_main_checkout(command, project, monkeypatch, verbs):
    add_worktree("../fix")
    command("install", "claude", "--yes")
    monkeypatch.chdir("../fix")

    said = [command(verb, "claude", "--yes").stdout for verb in verbs][-1]

    assert said.endswith(f"claude still runs doxa's hooks. To end that, run `doxa uninstall claude` in {project}.\n")
    assert "Done" not in said and said.count("still runs") == 1
    assert f"installed for this project, in {project}; " in command("status").stdout
    assert health(command)["claude"]["problem"] == "Start Claude Code as usual."
    (project / ".claude/skills/doxa/SKILL.md").unlink()
    assert health(command)["claude"]["problem"].endswith(f"out of date. Run `doxa install claude` in {project}.")


def test_worktrees_own_hooks_are_updated_beside_those_of_the_main_checkout(command, project, monkeypatch):
    add_worktree("../fix")
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", "/old place/python")
        for name in ("fix", "shop"):
            earlier.chdir(project.parent / name)
            command("install", "claude", "--yes")
    monkeypatch.chdir("../fix")

    command("install", "claude", "--yes")

    assert "old place" not in Path(HOOKS).read_text() and "SessionStart" in Path(HOOKS).read_text()


def test_uninstall_names_a_worktree_that_ran_these_hooks_and_has_files_left(command, project, monkeypatch):
    add_worktree("../fix")
    for name in ("shop", "fix"):
        monkeypatch.chdir(project.parent / name)
        command("install", "claude", "--yes")
    monkeypatch.chdir(project)

    assert f"run `doxa uninstall claude` in {project.parent / 'fix'}." in command("uninstall", "--yes").stdout


def test_plan_says_so_where_it_deletes_a_tracked_file(command, project):
    git("init")
    command("install", "pi", "--yes")
    git("add", "--force", ".agents")

    assert "SKILL.md (the whole file): remove the skill\n  git tracks" in command("uninstall", "--yes").stdout


def test_uninstall_names_every_installation_that_is_left(command, project, monkeypatch):
    add_worktree("../fix")
    command("install", "pi", "--user", "--yes")
    write(project / HOOKS, '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "doxa hook"}]}]}}')
    for name in ("fix", "shop"):
        monkeypatch.chdir(project.parent / name)
        command("install", "codex", "--yes")

    assert dict(re.findall(r"(\w+) still runs .* that, (.*)\.", command("uninstall", "--yes").stdout)) == {
        "claude": "edit its settings, since they were set up or changed by hand",
        "codex": f"run `doxa uninstall codex` in {project.parent / 'fix'}",
        "pi": "run `doxa uninstall pi --user`",
    }


def test_worktree_that_links_to_the_same_settings_does_not_keep_them(command, project):
    add_worktree("../fix")
    command("install", "claude", "--yes")
    (project.parent / "fix/.claude").symlink_to(project / ".claude")

    command("uninstall", "--yes")

    assert not (project / HOOKS).exists() and not (Path.home() / ".claude.json").exists()


def test_client_that_has_doxa_for_this_project_is_found(command, project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    command("install", "cursor", "--yes")

    assert "Setting up cursor." in command("install").stdout


@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "cursor"])
def test_in_the_home_folder_the_users_installation_is_not_taken_for_a_projects(command, project, monkeypatch, client):
    monkeypatch.chdir(Path.home())
    command("install", client, "--user", "--yes")
    command("pins", "--space", project_of(Path.home()).space, "--add", "Mind the totals.")
    name = "sessionStart" if client == "cursor" else "SessionStart"

    started = command("hook", client, "--user", input=json.dumps({"hook_event_name": name, "session_id": "monday"}))

    assert "Mind the totals." in started.stdout
    assert health(command)[client]["installed"] == ["user"] and health(command)[client]["problem"] == ""


def test_status_sees_a_missing_server_of_an_installation_with_flags(command, project):
    command("install", "claude", "--yes", "--space", "shared")
    assert "missing" not in health(command)["claude"]["problem"]

    (Path.home() / ".claude.json").unlink()

    assert "A part is missing" in health(command)["claude"]["problem"]


@pytest.mark.parametrize("name", ["home/.claude/settings.json", "shop/.claude/settings.json"])
def test_status_names_the_file_that_turns_hooks_off(command, project, name):
    command("install", "claude", "--yes")
    write(project.parent / name, '{"disableAllHooks": true}')

    assert f"{name} turns all hooks off" in health(command)["claude"]["problem"]


@pytest.mark.parametrize("scope", ["--project", "--user"])
def test_status_names_the_file_that_switches_the_server_off(command, project, scope):
    command("install", "claude", "codex", scope, "--yes")
    state, config = Path.home() / ".claude.json", (Path.home() if scope == "--user" else project) / ".codex/config.toml"
    settings = json.loads(state.read_text())
    settings.setdefault("projects", {}).setdefault(project.as_posix(), {})["disabledMcpServers"] = ["doxa"]
    write(state, json.dumps(settings))
    write(config, config.read_text().replace("[mcp_servers.doxa]", "[mcp_servers.doxa]\nenabled = false"))

    for client, path in (("claude", state), ("codex", config)):
        assert f"{path} switches doxa's MCP server off" in health(command)[client]["problem"]


def test_server_that_a_project_switches_on_again_is_no_problem(command, project):
    command("install", "codex", "--user", "--yes")
    config = Path.home() / ".codex/config.toml"
    write(config, config.read_text().replace("[mcp_servers.doxa]", "[mcp_servers.doxa]\nenabled = false"))
    write(project / ".codex/config.toml", "[mcp_servers.doxa]\nenabled = true\n")

    assert "MCP server off" not in health(command)["codex"]["problem"]


def test_hooks_that_their_client_skips_for_a_comment_count_as_none(command, project):
    command("install", "claude", "--yes")
    command("pins", "--add", "Mind the totals.")
    write(project / HOOKS, "// Mine.\n" + (project / HOOKS).read_text())

    started = command("hook", "claude", "--user", input=json.dumps({"hook_event_name": "SessionStart"}))

    assert "Mind the totals." in started.stdout
    (Path.home() / ".claude").mkdir()
    assert "has a comment" in health(command)["claude"]["problem"]


def test_comments_in_the_users_settings_are_no_problem_of_a_projects_installation(command, project):
    write(Path.home() / ".gemini/settings.json", "// Mine.\n{}")
    command("install", "gemini", "--yes")
    command("hook", "gemini", input=json.dumps({"hook_event_name": "SessionStart"}))

    assert health(command)["gemini"]["problem"] == ""


def test_status_says_when_hooks_ran_and_what_is_wrong(command, project, monkeypatch):
    start = json.dumps({"hook_event_name": "SessionStart", "cwd": str(project)})
    command("install", "claude", "codex", "--yes")
    assert health(command)["codex"]["last_run"] is None and "/hooks" in health(command)["codex"]["problem"]

    command("hook", "claude", "--data", str(project / HOOKS), input=start)
    assert "The last one failed" in health(command)["claude"]["problem"]
    command("hook", "claude", input=start)
    assert health(command)["claude"]["problem"] == "" and "hooks last ran here on" in command("status").stdout

    tomorrow = (project / HOOKS).stat().st_mtime + 86_400
    os.utime(saved("later", project, "Hello.").path, (tomorrow, tomorrow))
    assert "ran without them" in health(command)["claude"]["problem"]
    monkeypatch.setattr(sys, "executable", "/new place/python")
    assert "another installation" in health(command)["claude"]["problem"]


def start_of(command, project, session):
    event = {"hook_event_name": "SessionStart", "source": "startup", "cwd": str(project), "session_id": session}
    return command("hook", "claude", input=json.dumps(event)).stdout


def moved(path, seconds):
    at = path.stat().st_mtime + seconds
    os.utime(path, (at, at))


def test_conversation_from_before_the_hooks_first_ran_is_taken_in_when_they_do(command, project):
    command("install", "claude", "--yes")
    moved(saved("unhooked", project, "pin: never push to main").path, 1)
    moved(saved("foreign", project.parent, "pin: always use tabs").path, 1)

    told = start_of(command, project, "hooked")

    assert "never push to main" in told and "tabs" not in told


def test_each_clients_first_hook_takes_in_its_own(command, project):
    command("install", "claude", "codex", "--yes")
    # A file's time may lag the clock by a tick.
    time.sleep(0.02)
    (sessions := Path.home() / ".codex/sessions").mkdir(parents=True)
    Rollout(sessions, "early", at=datetime.now(UTC).isoformat(), cwd=str(project)).user("pin: always use tabs")
    saved("unhooked", project, "pin: never push to main")
    assert "never push" in start_of(command, project, "hooked")

    start = {"hook_event_name": "SessionStart", "source": "startup", "cwd": str(project), "session_id": "late"}
    assert "always use tabs" in command("hook", "codex", input=json.dumps(start)).stdout


def test_later_conversation_without_hooks_waits_for_the_install_that_status_names(command, project):
    command("install", "claude", "--yes")
    start_of(command, project, "first")
    moved(saved("unhooked", project, "pin: always use tabs").path, 3600)

    assert "`doxa install` takes it in" in health(command)["claude"]["problem"]
    assert "tabs" not in start_of(command, project, "second")
    assert "always use tabs" in command("install", "--yes").stdout


def test_conversation_from_before_the_space_was_forgotten_stays_out(command, project):
    command("install", "claude", "--yes")
    moved(saved("unhooked", project, "pin: never push to main").path, -1)
    command("pins", "--add", "always use tabs")
    command("forget", "--all", "--yes")

    assert "never push" not in start_of(command, project, "hooked")


@each_client
def test_install_before_git_init_stays_out_of_git_status(command, project, client):
    shutil.rmtree(project / ".git", ignore_errors=True)
    before = tree(project)
    command("install", client, "--yes")
    git("init")

    assert git("status", "--porcelain") == "" and "missing" not in health(command)[client]["problem"]

    command("install", client, "--yes")
    command("uninstall", "--yes")
    shutil.rmtree(project / ".git")
    assert tree(project) == before


def test_edited_plugin_keeps_the_server_of_its_time(command, project):
    write(project / ".opencode/plugins/doxa.js", "// An earlier doxa's, with a note of mine.\n")
    words = [sys.executable, "-P", "-m", "doxa", "mcp", "--tools", "small", "--project", "."]
    server = {"type": "local", "command": words}
    write(project / "opencode.json", settings := json.dumps({"mcp": {"doxa": server}}))

    command("install", "opencode", "--yes")
    assert (project / "opencode.json").read_text() == settings

    (project / ".opencode/plugins/doxa.js").unlink()
    command("install", "opencode", "--yes")
    assert not (project / "opencode.json").exists()


def test_threads_draws_a_subagent_under_no_conversation_but_its_parent(command, project, tmp_path):
    for name, parent in [("main", ""), ("helper", "main"), ("orphan", "gone")]:
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        rollout = Rollout(tmp_path, name, source=source)
        rollout.user(f"Read the {name} file.")
        command("import", str(rollout.path))

    listed = command("threads").stdout

    assert listed.count("subagent: ") == 2 and re.findall(r"└.* (\w+) file", listed) == ["helper"]


def test_every_name_of_one_interpreter_is_the_same_installation(command, project, monkeypatch, tmp_path):
    names = [tmp_path / name for name in ("python3.11", "python", "python3")]
    for name in names:
        name.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(names[0]))
    command("install", "claude", "--yes")
    command("hook", "claude", input=json.dumps({"hook_event_name": "SessionStart"}))

    for name in names[1:]:
        monkeypatch.setattr(sys, "executable", str(name))
        assert health(command)["claude"]["problem"] == ""


def test_codex_tells_its_server_of_doxas_settings_and_every_clients_moved_home(command, project):
    command("install", "codex", "--yes")

    passed = tomllib.loads((project / ".codex/config.toml").read_text())["mcp_servers"]["doxa"]["env_vars"]

    assert {client.home.variable for client in CLIENTS.values()} - {""} <= {*passed}
    assert {"DOXA_REDACT_PATTERN", "DOXA_EMBEDDINGS", "HTTPS_PROXY"} <= {*passed}


@pytest.mark.parametrize("folder", ["My Tools", "R&D", "O'Neil"])
def test_on_windows_a_hook_needs_no_posix_shell(project, monkeypatch, folder):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(sys, "executable", rf"C:\{folder}\python.exe")

    claude, codex, cursor = (
        HOOKED[name].layout(Scope(project)).hooks.entries for name in ("claude", "codex", "cursor")
    )

    assert claude["SessionEnd"]["hooks"][0]["command"] == sys.executable
    assert codex["SessionEnd"]["hooks"][0]["command"] == f'& "{sys.executable}" -P -m doxa hook codex'
    assert cursor["sessionStart"]["command"] == f'"{sys.executable}" -P -m doxa hook cursor'


@pytest.fixture
def older_install(command, monkeypatch):
    """One whose hooks have flags."""

    def older_install(client, scope, *flags):
        words = Scope._doxa
        with monkeypatch.context() as earlier:
            earlier.setattr(Scope, "_doxa", lambda scope, *given: words(scope, *given, *flags))
            command("install", client, scope, "--yes")

    return older_install


@each_scope
@pytest.mark.parametrize("client", ["claude", "opencode", "cursor"])
def test_forget_that_would_miss_the_store_of_older_hooks_fails_with_the_cure(command, older_install, client, scope):
    data = str(Path.home() / "it's mine")
    older_install(client, scope, *(flags := ["--data", data, "--space", "team"]))
    with Memory(data, "team") as memory:
        memory.record("The code word is ibex99.")

    for given in (["ibex99"], ["--all"], ["ibex99", "--dry-run"], ["ibex99", *flags[:2]]):
        with pytest.raises(DoxaError, match=r"Nothing was forgotten.*--space team") as error:
            command("forget", *given, "--yes")
        assert shlex.join(flags) in str(error.value)

    assert "blocks: 1" in command("forget", "ibex99", "--dry-run", *flags).stdout
    command("install", "pi", "--yes", *flags)
    assert "blocks: 1" in command("forget", "ibex99", "--yes").stdout


def test_forget_sees_the_flags_of_another_worktree_and_of_a_hook_set_up_by_hand(command, project, monkeypatch):
    add_worktree("../fix")
    write(project / ".codex/hooks.json", '{"hooks": {"Stop": [{"command": "doxa hook codex --data=$HOME/mem"}]}}')
    monkeypatch.chdir("../fix")

    with pytest.raises(DoxaError, match=f"--data {Path.home()}/mem"):
        command("forget", "ibex99", "--yes")
    command("install", "codex", "--yes", "--data", "~/mem")
    assert command("forget", "ibex99", "--yes").exit_code == 0


def test_uninstall_of_older_hooks_says_where_they_have_stored(command, older_install):
    older_install("claude", "--project", "--space", "team")

    assert "--space team" in command("uninstall", "--yes").stdout


@each_scope
@pytest.mark.parametrize("verbs", [["uninstall"], ["install", "uninstall"]])
def test_rule_that_an_earlier_build_wrote_without_a_mark_goes(command, project, scope, verbs):
    settings = project / HOOKS if scope == "--project" else Path.home() / ".claude/settings.json"
    command("install", "claude", scope, "--yes")
    write(settings, json.dumps(json.loads(settings.read_text()) | {"permissions": {"allow": ["mcp__doxa__*", "Read"]}}))

    for verb in verbs:
        command(verb, "claude", scope, "--yes")

    assert json.loads(settings.read_text()) == {"permissions": {"allow": ["Read"]}}


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_rule_does_not_pass_to_a_server_that_the_user_sets_up_later(command, project, verb):
    write(project / HOOKS, "{}")
    command("install", "claude", "--yes")
    write(project / ".mcp.json", '{"mcpServers": {"doxa": {"command": "doxa", "args": ["mcp"]}}}')

    command(verb, "claude", "--yes")

    assert "mcp__doxa" not in (project / HOOKS).read_text()


@pytest.mark.parametrize("header", ["# doxa, for codex", "# doxa, for codex in fix"])
@pytest.mark.parametrize("fate", [["move", "../fix", "../mend"], ["remove", "../fix"]])
def test_worktree_that_moves_or_goes_leaves_no_lines_in_gits_exclude_file(command, project, monkeypatch, fate, header):
    add_worktree("../fix")
    before = (exclude := project / ".git/info/exclude").read_text()
    monkeypatch.chdir("../fix")
    command("install", "codex", "--yes")
    write(exclude, re.sub("# doxa.*", header, exclude.read_text()) + "/mine\n")
    monkeypatch.chdir(project)
    git("worktree", *fate)
    monkeypatch.chdir("../mend" if "move" in fate else project)

    command("install", "codex", "--yes")
    assert exclude.read_text().count("# doxa") == 1
    command("uninstall", "--yes")

    assert exclude.read_text() == before + "/mine\n"


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_git_status_stays_clean_until_the_last_worktree_goes(command, project, monkeypatch, client):
    add_worktree("../a/shop")
    git("worktree", "add", "--detach", "../b/shop")
    before, places = (project / ".git/info/exclude").read_text(), ["shop", "a/shop", "b/shop"]

    for verb in ("install", "uninstall"):
        for place in places:
            monkeypatch.chdir(project.parent / place)
            command(verb, client, "--yes")
            assert not any(git("-C", project.parent / one, "status", "--porcelain") for one in places)

    assert (project / ".git/info/exclude").read_text() == before


def test_in_the_home_folder_a_projects_install_and_uninstall_leave_the_users_files_alone(command, project, monkeypatch):
    monkeypatch.chdir(Path.home())
    with pytest.raises(DoxaError, match=r"Nothing was changed for codex.*--user"):
        command("install", "codex", "--yes")
    command("install", *HOOKED, "--user", "--yes")
    before = tree(Path.home())

    command("install", "claude", "--yes")
    said = command("uninstall", "--yes").stdout

    assert tree(Path.home()) == before and "`doxa uninstall codex --user`" in said


def test_lines_in_an_exclude_file_that_an_editor_saved_with_crlf_are_still_doxas(command, project):
    write(exclude := project / ".git/info/exclude", "*.log\n")
    command("install", "codex", "--yes")
    write(exclude, exclude.read_text().replace("\n", "\r\n"))

    assert "nothing to change" in command("install", "codex", "--yes").stdout
    command("uninstall", "--yes")

    assert exclude.read_bytes() == b"*.log\r\n"
