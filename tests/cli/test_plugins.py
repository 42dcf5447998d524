"""The installed plugins of opencode and pi run in Node.js, before a stand-in for their client, and call doxa."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
PLUGINS = {"opencode": ".opencode/plugins/doxa.js", "pi": ".pi/extensions/doxa.js"}
CHECK, FAILURE = "python3 -m unittest rounding", "KeyError: 'no exchange rate for zloty'"
CAUSE = "The KeyError on zloty comes because the rates table needs a refresh first."


@pytest.mark.parametrize("host", ["opencode1", "opencode2", "pi"])
def test_plugin_archives_and_passes_on_what_a_start_and_a_failure_are_told(hooked, project, host):
    earlier = hooked.session("monday")
    earlier.user("!! Use tabs.")
    earlier.call("Bash", f"Exit code 1\n{FAILURE}", command=CHECK)
    earlier.reply(CAUSE)
    hooked.hook(earlier.event("Stop"))
    client = host.rstrip("12")
    hooked.run("install", client, "--yes")
    plugin = shutil.copy(project / PLUGINS[client], project / "plugin.mjs")

    command = ["node", Path(__file__).with_name("plugin_hosts.mjs"), host, plugin, CHECK, FAILURE]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout)

    assert "mcp" in seen["server"] and "Use tabs." in seen["start"]
    assert seen["result"].startswith(FAILURE) and CAUSE in seen["result"]
    assert hooked.texts("user")[-1] == "Go on." and hooked.texts("tool")[-1] == FAILURE


def test_behind_the_proxy_pi_only_names_its_session(hooked, project, monkeypatch):
    hooked.run("install", "pi", "--yes")
    shutil.copy(project / PLUGINS["pi"], project / "plugin.mjs")
    monkeypatch.setenv("DOXA_BEHIND_PROXY", "1")
    host = """
        const hooks = {}, headers = {};
        (await import("./plugin.mjs")).default({ on: (name, hook) => (hooks[name] = hook) });
        hooks.before_provider_headers({ headers }, { sessionManager: { getSessionId: () => "s1" } });
        console.log(JSON.stringify([Object.keys(hooks).length, headers]));
    """

    printed = subprocess.check_output(["node", "--input-type=module", "-e", host], timeout=60)

    assert json.loads(printed) == [1, {"x-session-affinity": "s1"}]
