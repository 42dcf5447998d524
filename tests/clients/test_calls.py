import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa.clients import messages, outputs, shell
from doxa.clients.calls import read_call
from doxa.clients.outputs import has_failed

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Update File: b.py\n@@\n-x\n+y\n*** End Patch"


def run(command):
    return read_call("bash", json.dumps({"command": command}))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("apply_patch", PATCH),
        ("apply_patch", json.dumps({"patchText": PATCH})),
        ("shell", json.dumps({"command": ["apply_patch", PATCH]})),
        ("exec_command", json.dumps({"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF"})),
        ("exec", f"await tools.apply_patch({json.dumps(PATCH)})"),
    ],
)
def test_patch_of_two_files_is_an_edit_of_both(tool, arguments):
    call = read_call(tool, arguments)

    assert (call.action, [change.path for change in call.changes]) == ("edit", ["a.py", "b.py"])


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("cat 'my file.py'", [("my file.py", 1, None)]),
        ("cd src && head -n 20 a.py", [("src/a.py", 1, 20)]),
        ("sed -n '5,9p' a.py; sed -n 1,3p b.py", [("a.py", 5, 5), ("b.py", 1, 3)]),
        ("tail -30 a.py 2>&1", [("a.py", None, None)]),
        ("cat a.py | grep x", []),
        ("cat a.py && make", []),
        ("cat *.py", []),
        ("head -c 99 a.py", []),
    ],
)
def test_command_is_a_read_only_where_its_output_is_a_run_of_lines(command, reads):
    assert [(read.path, read.first, read.count) for read in run(command).reads] == reads


@pytest.mark.parametrize(
    "command",
    [
        "grep -i 'a > b' x.py 2>/dev/null",
        "make test 2>&1 | tail",
        "git checkout -b topic",
        "git stash list",
        "git commit -m 'rm a.py'",
        "ruff format --check .",
        "python -c 'print(open(\"a.py\").read())'",
        "cat <<'E' | wc -l\nrm a.py\nE",
    ],
)
def test_command_that_only_looks_like_a_change_is_none(command):
    assert run(command).changes == ()


@pytest.mark.parametrize(
    ("action", "output", "is_failure"),
    [
        ("edit", "apply_patch verification failed: Failed to find expected lines", True),
        ("edit", "Found 2 occurrences of the text in a.py.", True),
        ("edit", '{"output":"","metadata":{"exit_code":1}}', True),
        ("run", '{"output":"","metadata":{"exit_code":1}}', True),
        ("run", "<returncode>2</returncode>\n<output>\n</output>", True),
        ("run", "Exit code: 0\nOutput:\nprint('exit code 1')", False),
        ("run", "Error handling is described below.", False),
        ("read", "exit code 1", False),
    ],
)
def test_failure_is_told_from_the_output(action, output, is_failure):
    assert has_failed(action, output) is is_failure


PIECES = [
    *"'\"\\<>|&;()$`\n *#",
    "<<",
    "cat",
    "sed",
    "-i",
    "-n",
    "s/a/b/",
    "git",
    "mv",
    "cd",
    "a.py",
    "tail",
    "-C",
    "--",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["", " "]))
def test_any_text_is_read_as_a_command_an_output_and_a_message(pieces, separator):
    text = separator.join(pieces)
    call = run(text)

    assert not (call.reads and call.changes)
    assert all(isinstance(word, str) for check in shell.checks_of(text) for word in check)
    assert all(shown.lines for shown in outputs.files_shown(call.reads, text, by_shell=True))
    assert all(0 <= span.start < span.stop <= len(text) for span in messages.spans(text, is_system=False))


@pytest.mark.parametrize(
    ("later", "earlier", "is_sure"),
    [
        ("go test -v ./...", "go test ./auth -run TestX", True),
        ("pytest -q", "python -m pytest tests/a.py::test_x", True),
        ("pytest tests/", "pytest tests/a.py -k login", True),
        ("go test .", "go test ./auth", False),
        ("go test ./... -run TestY", "go test ./auth", False),
        ("pytest tests/a.py", "pytest", False),
        ("make test", "pytest", False),
    ],
)
def test_passing_run_stands_for_an_earlier_one_only_if_it_did_all_of_that(later, earlier, is_sure):
    assert shell.stands_for(*shell.checks_of(later), *shell.checks_of(earlier)) is is_sure


@pytest.mark.parametrize(
    ("script", "output", "is_marked", "ending"),
    [
        ("make test", "Exit code 2\nno rule", True, "failed"),
        ("make test | tail", "--- FAIL: TestX", False, "failed"),
        ("make test | tail", "Found 2 errors.", False, "failed"),
        ("make test", "ok", False, "passed"),
        ("make; ls -l", "-rw-r--r-- 1450 Jun 16 12:31 errors.go", False, "passed"),
        ("make; ./changes", "#71 errors: give each a type", False, "passed"),
        ("make test | grep FAIL", "Exit code 1", True, "unknown"),
        ("make test", "Exit code 137\n[Request interrupted by user for tool use]", True, "unknown"),
        ("make test", "The user doesn't want to proceed with this tool use.", True, "unknown"),
        ("make test", "Process running with session ID 7\nOutput:\n", False, "unknown"),
    ],
)
def test_run_that_was_stopped_has_neither_passed_nor_failed(script, output, is_marked, ending):
    assert outputs.ending_of(script, output, is_marked) == ending


@pytest.mark.parametrize(
    ("script", "is_a_check"),
    [
        ("gh issue view 70 --json body | jq -r .body", False),
        ("glab mr list; git remote -v", False),
        ("gh pr create --fill", True),
        ("gh run view 12 --log-failed", True),
    ],
)
def test_command_that_only_shows_a_text_cannot_fail_by_what_that_text_quotes(script, is_a_check):
    assert bool(shell.checks_of(script)) is is_a_check
