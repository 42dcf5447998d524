"""A conversation that the user sent to another space does not come into the project's from its transcript."""

import json
import urllib.request

import pytest

from doxa.cli.config import settings_for
from tests.cli.test_install import moved, saved, start_of
from tests.cli.test_opencodes_past import save
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.replies import Reply

SECRET = "pin: never mention the merger"
CHOICES = [{"data": "", "space": "private"}, {"data": ":memory:"}]


def through_the_proxy(header, session, **settings):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": SECRET}]}).encode()
    with Provider() as provider, in_process(provider.url, **settings) as server:
        provider.will(Reply("Noted."))
        headers = {"content-type": "application/json", header: session}
        request = urllib.request.Request(f"{server.url}/v1/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            return response.status


def stop(command, project, session, **environment):
    event = session.event("Stop", cwd=str(project), session_id=session.path.stem)
    command("hook", "claude", input=json.dumps(event), env=environment)


@pytest.mark.parametrize("choice", CHOICES)
def test_install_leaves_it_out_and_says_so(command, project, choice):
    through_the_proxy("x-claude-code-session-id", "apart", **choice)
    apart = saved("apart", project, SECRET)
    saved("usual", project, "pin: always use tabs")

    result = command("install", "claude", "--yes")

    assert "always use tabs" in result.stdout and "merger" not in result.stdout
    assert "1 conversation that you sent to another space" in result.stderr
    command("import", str(apart.path))
    assert "merger" in command("pins").stdout


def test_conversation_that_a_proxy_put_in_the_projects_space_is_not_left_out(command, project):
    through_the_proxy("x-claude-code-session-id", "served", data="", space=settings_for(project).space)
    saved("served", project, SECRET)

    result = command("install", "claude", "--yes")

    assert "Take in 1 saved conversation" in result.stdout and "Left out" not in result.stderr


def test_first_hook_leaves_it_out(command, project):
    command("install", "claude", "--yes")
    through_the_proxy("x-claude-code-session-id", "apart", **CHOICES[0])
    moved(saved("apart", project, SECRET).path, 1)
    moved(saved("usual", project, "pin: always use tabs").path, 1)

    told = start_of(command, project, "hooked")

    assert "always use tabs" in told and "merger" not in told


@pytest.mark.parametrize("version", [1, 2])
def test_opencodes_session_and_its_subagent_stay_out(command, project, version):
    through_the_proxy("x-session-id", "apart", **CHOICES[0])
    save(version, "apart", project)
    save(version, "helper", project, parent="apart")
    save(version, "usual", project)

    command("install", "opencode", "--yes")

    listed = command("threads").stdout
    assert "About usual" in listed and "apart" not in listed and "helper" not in listed


@pytest.mark.parametrize("variable", ["DOXA_SPACE", "DOXA_DATA"])
def test_hooks_under_a_variable_keep_it_out_of_a_first_opened_project(command, project, variable):
    stop(command, project, saved("apart", project, SECRET), **{variable: "private"})
    saved("usual", project, "pin: always use tabs")
    start = {"hook_event_name": "SessionStart", "source": "startup", "cwd": str(project), "session_id": "next"}

    told = command("hook", "claude", "--user", input=json.dumps(start)).stdout

    assert "always use tabs" in told and "merger" not in told


def test_what_is_said_after_a_resume_in_another_space_stays_out_until_the_projects_hooks_see_it(command, project):
    session = saved("resumed", project, "Look at the rates.")
    stop(command, project, session)
    through_the_proxy("x-claude-code-session-id", "resumed", **CHOICES[0])
    session.user(SECRET)
    session.reply("Noted.")
    moved(session.path, -600)

    assert "merger" not in start_of(command, project, "next")

    stop(command, project, session)
    session.user("pin: always use tabs")
    session.reply("Noted.")
    moved(session.path, -600)
    told = start_of(command, project, "last")
    assert "merger" in told and "always use tabs" in told


def test_proxy_answers_where_it_cannot_note_that(project, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project / ("too long" * 40)))

    assert through_the_proxy("x-claude-code-session-id", "apart") == 200
