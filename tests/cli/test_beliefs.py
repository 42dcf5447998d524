import json
import subprocess
import sys

import pytest


@pytest.fixture
def doxa(tmp_path):
    def run(*arguments, stdin=""):
        command = [sys.executable, "-m", "doxa", *arguments, "--data", str(tmp_path)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)

    return run


def test_commands_carry_a_correction_from_process_to_process(doxa):
    doxa("observe", "-", stdin="db --host--> alpha\n")
    doxa("observe", "app --uses--> alpha", "--because", "db --host--> alpha")
    assert "r1" in doxa("rules", "add", "used(H) :- current(_, uses, H).").stdout
    assert json.loads(doxa("correct", "db --host--> beta", "--json").stdout)["dropped"] == ["used(alpha)"]
    assert "corrected to beta" in doxa("why", "used(alpha)").stdout
    assert doxa("what-if", "used(H)", "--assume", "db --host--> alpha").stdout == "H = alpha\n"
    doxa("revert", "db", "host")
    assert "Fell: app --uses--> alpha" in doxa("retract", "db --host--> alpha", "--dry-run").stdout
    assert json.loads(doxa("query", "used(H)", "--json").stdout) == [{"H": "alpha"}]
    assert len(doxa("history", "db", "host").stdout.splitlines()) == 3


def test_bad_claim_exits_2_with_one_line(doxa):
    result = doxa("observe", "db -host-> a")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_repl_runs_each_line_and_goes_on_after_a_mistake(doxa):
    script = """
        a --calls--> b
        reach(X,Y) :- current(X, calls, Y).
        observe a --needs--> "b because c" because reach(a, b)
        nonsense
        what-if reach(a, Y) assume a --calls--> c without a --calls--> b
        retract a --calls--> b because it is dead code
        help
    """
    result = doxa("repl", stdin=script)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    for expected in ("Y = c\n", "(retracted: it is dead code)", "Fell: a --needs--> b because c", "unrule ID"):
        assert expected in result.stdout
