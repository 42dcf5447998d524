import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from doxa.clients import CLIENTS, GENERIC, transcripts
from doxa.clients.launch import Target
from doxa.errors import DoxaError
from doxa.projects import project_of
from doxa.server import launch
from doxa.server.launch import _look
from doxa.settings import KEY_OWNERS, Settings
from doxa.upstream.diagnosis import Survey
from doxa.upstream.windows import Window
from tests.rig.provider import Provider

ASKS = """
import json, os, sys, urllib.request
body = {"model": os.environ["ANTHROPIC_MODEL"], "max_tokens": 9, "messages": [{"role": "user", "content": "Hi."}]}
request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
print(json.load(urllib.request.urlopen(request))["content"][0]["text"], sys.argv[-1])
sys.exit(7)
"""
IS_STUBBORN = """
import os, signal, subprocess, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
print(os.getpid(), subprocess.Popen(["sleep", "60"]).pid, flush=True)
time.sleep(60)
"""
# A blocking read would miss a signal that comes just before it.
GOES_ON = """
import time
try:
    print("ready", flush=True)
    while True:
        time.sleep(0.05)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture
def provider():
    with Provider() as provider:
        provider.routes["/v1/models"] = {"data": [{"id": "local", "max_model_len": 32_768}]}
        yield provider


@pytest.fixture
def run(provider, tmp_path):
    """Starts `doxa run`, with a script in the place of Claude Code."""

    def run(*arguments, script="", through=(), **options):
        (tmp_path / "claude").write_text(f"#!{sys.executable}\n{script}")
        (tmp_path / "claude").chmod(0o755)
        environment = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:/usr/bin:/bin", "DOXA_EMBEDDINGS": "off"}
        command = [*through, sys.executable, "-m", "doxa", "run", "--upstream", provider.url, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes | options)

    return run


def set_up(client, folder, arguments=(), provider="", models=("local",), key="", environment=None):
    found = Survey(list(models), models[0] if len(models) == 1 else "", Window(32_768, "a test"))
    target = Target("http://127.0.0.1:1", provider, found, key, 900, environment or {}, folder)
    setup = CLIENTS.get(client, GENERIC).launch(target, arguments)
    for path, text in setup.files.items():
        path.write_text(text)
    return setup


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_client_works_through_the_proxy_and_keeps_its_terminal_and_status(run, provider, tmp_path):
    process = run("--", "claude", "--its-own-flag", script=ASKS)
    output, errors = process.communicate()

    assert (process.returncode, output) == (7, "ok --its-own-flag\n")
    assert (provider.seen[0].protocol, provider.seen[0].body["model"]) == ("chat", "local")
    opening, closing = errors.splitlines()
    assert "32768 tokens, from vLLM" in opening
    assert closing.startswith("doxa: 1 request ") and project_of(tmp_path).space in closing


@pytest.mark.parametrize("fault", ["client", "port", "url", "key", "model"])
def test_bad_input_gives_one_line_with_the_cure(run, provider, fault):
    async def refuse(http):
        return web.json_response({"error": "Invalid API Key"}, status=401)

    arguments, routes, cure = {
        "client": (["--", "./absent/codex"], {}, "npm install -g @openai/codex"),
        "port": (["--port", provider.url.rpartition(":")[2], "claude"], {}, "--port"),
        "url": (["--upstream", provider.url + "/nowhere", "claude"], {}, "--upstream"),
        "key": (["claude"], {"*": refuse}, "DOXA_MODEL_KEY"),
        "model": (["claude"], {"/v1/models": {"data": [{"id": "a"}, {"id": "b"}]}}, "--model"),
    }[fault]
    provider.routes |= routes

    process = run(*arguments)
    errors = process.communicate()[1]

    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert cure in errors


def test_interrupt_leaves_no_process_behind(run):
    process = run("claude", script=IS_STUBBORN)
    pids = process.stdout.readline().split()

    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)

    assert len(pids) == 2 and not any(map(is_running, pids))


def test_on_a_terminal_the_client_decides_what_ctrl_c_means(run):
    keyboard, terminal = pty.openpty()
    take = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
    process = run("claude", script=GOES_ON + ASKS, through=[sys.executable, "-c", take], stdin=terminal)
    process.stdout.readline()

    os.write(keyboard, b"\x03")
    output = process.communicate(timeout=30)[0]
    os.close(keyboard)
    os.close(terminal)

    assert (process.returncode, output[:2]) == (7, "ok")


def test_space_is_the_repositorys_wherever_in_it_the_client_starts(tmp_path):
    for folder in ("a/app/.git", "a/app/src", "b/app"):
        (tmp_path / folder).mkdir(parents=True)

    assert (
        project_of(tmp_path / "a/app/src").space
        == project_of(tmp_path / "a/app").space
        != project_of(tmp_path / "b/app").space
    )


def test_claude_keeps_tool_search_and_its_login_with_anthropic_only(tmp_path):
    hosted = {"provider": "anthropic", "models": ()}
    home, local = set_up("claude", tmp_path, **hosted).environment, set_up("claude", tmp_path).environment

    assert home["ENABLE_TOOL_SEARCH"] == "true"
    assert not {"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_MODEL"} & set(home)
    assert local["ANTHROPIC_AUTH_TOKEN"] and "ENABLE_TOOL_SEARCH" not in local
    chosen = set_up("claude", tmp_path, environment={"ENABLE_TOOL_SEARCH": "false"}, **hosted)
    assert "ENABLE_TOOL_SEARCH" not in chosen.environment


@pytest.mark.parametrize(("usage", "flags"), [("--standalone  Use no service", ["--standalone"]), ("--port", [])])
def test_opencode_2_does_not_use_its_background_service(tmp_path, usage, flags):
    found = Survey(["local"], "local", Window(32_768, "a test"))
    target = Target("http://127.0.0.1:1", "", found, "", 900, {}, tmp_path, help=lambda: usage)

    assert CLIENTS["opencode"].launch(target, ["run", "Hi."]).arguments == ["run", *flags, "Hi."]


def test_users_own_inline_settings_are_kept(tmp_path):
    claude = set_up("claude", tmp_path, ["--settings", '{"env": {"A": "1", "ANTHROPIC_BASE_URL": "x"}}', "-p"])
    opencode = set_up("opencode", tmp_path, environment={"OPENCODE_CONFIG_CONTENT": '{"theme": "dark"}'})

    variables = json.loads(Path(claude.arguments[1]).read_text())["env"]
    assert (variables["A"], variables["ANTHROPIC_BASE_URL"], claude.arguments[2:]) == (
        "1",
        "http://127.0.0.1:1",
        ["-p"],
    )
    assert json.loads(opencode.environment["OPENCODE_CONFIG_CONTENT"])["theme"] == "dark"
    with pytest.raises(DoxaError, match="not a JSON object"):
        set_up("claude", tmp_path, ["--settings", "{broken"])


@pytest.mark.parametrize("client", [name for name, client in CLIENTS.items() if client.package])
def test_key_is_in_no_command_line(client, tmp_path):
    setup = set_up(client, tmp_path, key="sk-secret")

    assert "sk-secret" in setup.environment.values()
    assert "sk-secret" not in " ".join(setup.arguments)


async def test_providers_key_is_chosen_only_for_an_upstream_that_the_user_gave_it_for(provider, monkeypatch):
    for name in KEY_OWNERS:
        monkeypatch.setenv(name, name.lower())
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, provider.url[:-1])
    keys = [(await _look(Settings(upstream=provider.url), ""))[2]]
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "DOXA_MODEL_KEY"):
        monkeypatch.setenv(name, f"{provider.url}/v1" if "URL" in name else "given")
        keys.append((await _look(Settings(upstream=provider.url), ""))[2])

    assert keys == ["", "openai_api_key", "anthropic_auth_token", "given"]


@pytest.mark.parametrize("upstream", ["", "openai", "anthropic"])
def test_program_keeps_no_key_of_another_provider(upstream, tmp_path):
    users = dict(KEY_OWNERS)

    given = users | set_up("any", tmp_path, provider=upstream, key=upstream, environment=users).environment

    assert {given[name] for name in users} == {upstream or "none"}


def test_records_that_current_clients_save_are_all_known():
    records = [
        {"type": "api-request-blob", "sessionId": "s", "message": {"role": "user", "content": "A copy."}},
        {"type": "token_usage_record", "payload": {}},
        {"type": "message", "message": {"role": "system", "content": "", "sections": {"preamble": "Be exact."}}},
        {"type": "message", "message": {"role": "user", "content": "Hi."}},
    ]

    transcript = transcripts.read(list(enumerate(records)))

    assert not transcript.unknown
    assert [entry.message.parts[0].text for entry in transcript.branches[0]] == ["Be exact.", "Hi."]


def test_config_file_makes_the_bare_command_enough(provider, tmp_path):
    (tmp_path / ".config/doxa").mkdir(parents=True)
    (tmp_path / ".config/doxa/config.toml").write_text(f'upstream = "{provider.url}"\nspace = "shop"')
    child = [sys.executable, "-c", "import os; print(os.environ['DOXA_SPACE'], os.environ['DOXA_BEHIND_PROXY'])"]
    options = {"cwd": tmp_path, "env": {"HOME": str(tmp_path), "DOXA_EMBEDDINGS": "off"}, "text": True}

    assert subprocess.check_output([sys.executable, "-m", "doxa", "run", "--", *child], **options) == "shop 1\n"


def test_opencode_2_is_known_by_its_other_name(tmp_path):
    (program := tmp_path / "opencode2").touch(0o755)

    assert launch._find([str(program)])[1] is CLIENTS["opencode"]


@pytest.mark.parametrize("resume", [["--continue"], ["-c", "--fork"], ["--session=ses_1"], ["-s", "ses_1"]])
def test_resumed_opencode_does_not_go_back_to_its_former_provider(tmp_path, resume):
    in_a_script, on_a_screen = (set_up("opencode", tmp_path, [*verb, *resume]) for verb in (["run"], []))

    assert in_a_script.arguments == ["run", "--model", "doxa/local", *resume]
    # Its usage names no --model here, as in opencode 2.
    assert on_a_screen.arguments == resume
    assert json.loads(on_a_screen.environment["OPENCODE_CONFIG_CONTENT"])["enabled_providers"] == ["doxa"]
