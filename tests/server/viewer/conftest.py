"""The viewer is tested in real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from doxa import Memory
from tests.context.conftest import with_a_past
from tests.rig.projects import Project

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def tab():
    """Tests share it, since a new one costs more than most of them do."""
    if (program := shutil.which("chromium")) is None:
        assert not os.environ.get("CI"), "tests/install-services.sh did not install Chromium"
        pytest.skip("Chromium is not installed: run tests/install-services.sh")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_context().new_page()


@pytest.fixture
def page(tab):
    """No test may cause an error in a script or the server, a request to another host, or a run of archived markup."""
    context, errors, hosts = tab.context, [], set()
    listeners = {
        "weberror": lambda error: errors.append(error.error),
        "request": lambda request: hosts.add(request.url.split("/")[2].partition(":")[0]),
        "response": lambda response: response.status >= 500 and errors.append(response.url),
    }
    for event, listener in listeners.items():
        context.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 720})
    yield tab
    for event, listener in listeners.items():
        context.remove_listener(event, listener)
    has_run = tab.evaluate("sessionStorage.clear(), window.ran")
    for other in context.pages[1:]:
        other.close()
    tab.goto("about:blank")
    context.clear_cookies()
    assert (errors, hosts, has_run) == ([], {"127.0.0.1"}, None)


@pytest.fixture
def shop(tmp_path):
    """A project with a past, on the store that `start` and `proxy` serve."""
    return with_a_past(Project(tmp_path, str(tmp_path / "data")))


@pytest.fixture
def memory(tmp_path):
    """On the store that `start` and `proxy` serve."""
    with Memory(tmp_path / "data", embeddings="off") as memory:
        yield memory
