"""The files that the work is in stay in the prompt in their present form, or are marked."""

import json
import random
import re

import pytest

from doxa.clients.actions import Replacement
from doxa.context.working.records import Source
from doxa.context.working.texts import Text
from doxa.records import Piece
from tests.rig.offline import Offline, new_space
from tests.rig.stories import prose
from tests.rig.traces import everything_in

LINES = [line for n in range(8) for line in (f"def rate_{n}(amount):", f"    return amount * FACTOR_{n}", "")][:-1]
SOURCE = "\n".join(LINES) + "\n"
OLD, NEW = "amount * FACTOR_3", "amount * FACTOR_3 + FEE"
HUNK = f"@@ def rate_3(amount):\n-    return {OLD}\n+    return {NEW}"
PATCH = f"*** Begin Patch\n*** Update File: tax.py\n{HUNK}\n*** End Patch"


def numbered(form):
    return "\n".join(form.format(number, line) for number, line in enumerate(LINES, 1))


READS = {
    "pi": ("read", SOURCE, {"path": "tax.py"}),
    "claude": ("Read", numbered("{}\t{}"), {"file_path": "/srv/tax.py"}),
    "older claude": (
        "Read",
        numbered("{:6}→{}") + "\n\n<system-reminder>\nWhenever you read a file\n</system-reminder>\n",
        {"file_path": "tax.py"},
    ),
    "opencode": (
        "read",
        "<path>/srv/tax.py</path>\n<type>file</type>\n<content>\n"
        + numbered("{}: {}")
        + "\n\n(End of file - total 23 lines)\n</content>",
        {"filePath": "/srv/tax.py"},
    ),
    "codex": (
        "exec_command",
        f"Wall time: 0 seconds\nProcess exited with code 0\nOutput:\n{SOURCE}",
        {"cmd": "sed -n '1,200p' tax.py", "workdir": "/srv"},
    ),
    "nl": ("bash", numbered("{:6}\t{}"), {"command": "cd /srv && nl -ba tax.py | sed -n '1,99p'"}),
}
CHANGES = {
    "edit": ("Edit", "Updated.", {"file_path": "/srv/tax.py", "old_string": OLD, "new_string": NEW}),
    "edits": ("edit", "Replaced.", {"path": "tax.py", "edits": [{"oldText": OLD, "newText": NEW}]}),
    "patch": ("apply_patch", json.dumps({"output": "Success.", "metadata": {"exit_code": 0}}), {"input": PATCH}),
    "sed": ("bash", "", {"command": "sed -i 's/FACTOR_3/FACTOR_3 + FEE/' tax.py"}),
    "here-document": ("bash", "", {"command": f"cat > tax.py <<'EOF'\n{SOURCE.replace(OLD, NEW)}EOF"}),
}


def after_searches(agent, turns=14):
    for number in range(turns):
        agent.use("grep", prose(700, number), pattern=f"word {number}")
    agent.say()
    assert agent.steps
    return agent.prompt


def having(*uses, **options):
    agent = Offline(**options).user("Mend the tax.")
    for tool, output, arguments in uses:
        agent.use(tool, output, **arguments)
    return agent


@pytest.mark.parametrize(
    ("read", "change"), [*((r, "edit") for r in READS), *(("claude", c) for c in list(CHANGES)[1:])]
)
def test_file_stays_once_with_its_edit_applied(read, change):
    prompt = after_searches(having(READS[read], CHANGES[change]))

    assert re.search(r'tax.py" \(whole\)>\n' + re.escape(SOURCE.replace(OLD, NEW)) + "</file-", prompt)
    assert prompt.count("def rate_0") == 1


@pytest.mark.parametrize(
    "output", ["apply_patch verification failed: no such lines", '{"output":"No.","metadata":{"exit_code":1}}']
)
def test_edit_that_failed_changes_nothing(output):
    assert SOURCE in after_searches(having(READS["pi"], ("apply_patch", output, {"input": PATCH})))


@pytest.mark.parametrize(
    "command",
    [
        "sed -i -E 's/_([0-9])/\\1/' tax.py",
        "black tax.py",
        "git stash",
        "git checkout main",
        "patch -p1 < fix.diff",
        "echo '# more' >> tax.py",
        "python - <<'E'\nopen('tax.py', 'w').write('')\nE",
        "for f in *.py; do perl -pi -e 's/a/b/' $f; done",
        "[ -f tax.py ] || cat > tax.py <<'E'\nnew = 1\nE",
        "grep -q X tax.py && sed -i 's/amount/sum/' tax.py || echo absent",
        "grep -q X tax.py &&\n  sed -i 's/amount/sum/' tax.py; echo done",
        "if [ ! -f tax.py ]; then\n  echo making\n  cat > tax.py <<'E'\nnew = 1\nE\nfi",
        "test -f tax.py || { echo making; cat > tax.py <<'E'\nnew = 1\nE\n}",
        "test -f tax.py && exit 0\ncat > tax.py <<'E'\nnew = 1\nE",
        "mend() { sed -i 's/amount/sum/' tax.py; }",
        "cat > $DIR/tax.py <<'E'\nnew = 1\nE",
        "bash -c \"sed -i -E 's/a+/b/' tax.py\"",
        "sh fix.sh",
        "./fix",
        "python3 tools/fix.py",
        "npm run codemod",
        "sd amount sum tax.py",
        "true; " * 300 + "rm tax.py",
    ],
)
def test_change_that_doxa_cannot_follow_marks_the_text_for_a_recheck(command):
    prompt = after_searches(having(READS["pi"], ("bash", "", {"command": command})))

    assert re.search(r'"tax.py" \(in part; recheck it.*\n\[older lines: recheck\]\ndef rate_0', prompt)


@pytest.mark.parametrize(
    "command",
    [
        "bash -lc \"sed -i 's/FACTOR_3/FACTOR_3 + FEE/' tax.py\"",
        "(cd sub && ls); sed -i 's/FACTOR_3/FACTOR_3 + FEE/' tax.py && python -m pytest -q tax.py",
        "mkdir -p out && sed -i 's/FACTOR_3/FACTOR_3 + FEE/' tax.py || echo failed",
    ],
)
def test_change_that_is_sure_to_have_run_is_followed(command):
    prompt = after_searches(having(READS["pi"], ("bash", "", {"command": command})))

    assert re.search(r'tax.py" \(whole\)>\n' + re.escape(SOURCE.replace(OLD, NEW)), prompt)


@pytest.mark.parametrize(
    "uses",
    [
        [("cd sub", ""), ("cat > tax.py <<'E'\nnew = 1\nE", "")],
        [("cd sub && ls", "tax.py"), ("ls", "tax.py"), ("cat tax.py", "new = 1")],
        [("cd gone && cat > tax.py <<'E'\nnew = 1\nE\necho done", "bash: line 1: cd: gone: No such file\ndone")],
        [("cat tax.py || true", "new = 1")],
    ],
)
def test_text_that_may_be_another_files_is_not_shown_as_this_ones(uses):
    prompt = after_searches(having(READS["pi"], *(("bash", said, {"command": command}) for command, said in uses)))

    assert not re.search(r'tax.py" \(whole\)>\nnew = 1', prompt)


@pytest.mark.parametrize(
    ("later", "output", "is_listed"),
    [
        ("go test ./...", "ok", False),
        ("go build ./... && go test -count 1 ./auth/... 2>&1 | tail && git commit -m x", "ok", False),
        ("make test", "ok", False),
        ("go test ./billing", "ok", True),
        ("go test ./auth -run TestOther", "ok", True),
        ("go vet ./...", "", True),
        ("go test ./...", "[Request interrupted by user for tool use]", True),
    ],
)
def test_failure_is_listed_until_a_run_may_have_passed_it(later, output, is_listed):
    failing = ("bash", "Exit code 1\n--- FAIL: TestLogin", {"command": "go test ./auth -run TestLogin"})

    assert ("--- FAIL" in after_searches(having(failing, ("bash", output, {"command": later})))) is is_listed


@pytest.mark.parametrize("command", ["git checkout -- tax.py", "make_it > tax.py", "rm tax.py", "cp other.py tax.py"])
def test_text_that_was_replaced_unseen_is_left_out(command):
    assert "rate_0" not in after_searches(having(READS["pi"], ("bash", "", {"command": command})))


def test_parts_that_were_read_apart_keep_their_lines_after_an_edit_between_them():
    parts = [("read", "\n".join(LINES[a : a + 5]), {"path": "tax.py", "offset": a + 1, "limit": 5}) for a in (0, 15)]
    grow = ("edit", "ok", {"path": "tax.py", "old": "def rate_1(amount):", "new": "@cached\ndef rate_1(amount):"})

    assert re.findall(r"\[lines (.*)\]", after_searches(having(*parts, grow))) == ["1-6", "17-21"]


def test_secret_in_a_file_is_left_out_with_no_mark_in_its_place(tmp_path):
    key, body = "ghp_" + "z9Y8" * 9, "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
    pem = f"-----BEGIN PRIVATE KEY-----\n{body}\n{body[::-1]}\n-----END PRIVATE KEY-----"
    read = ("read", f"{SOURCE}TOKEN = '{key}'\n{pem}\nLAST_SETTING = 1\n", {"path": "tax.py"})
    prompt = after_searches(having(read, space=new_space(tmp_path)))

    assert "def rate_7" in prompt and "LAST_SETTING" in prompt
    assert not any(text in prompt for text in (key, body, "redacted", "(whole)"))
    assert not any(text.lower().encode() in everything_in(str(tmp_path)) for text in (key, body))


def test_part_that_an_error_points_to_is_paged_in_once():
    big = "\n".join(f"def handler_{n}(request):\n    return reply_{n}(request)\n" for n in range(1500))
    agent = having(("read", big, {"path": "app.py"}))
    assert "def handler_900(" not in after_searches(agent, 20)

    for _ in range(2):
        agent.user("Try it.").use(
            "bash", "app.py:2702:5: error: no such name\nExit code: 1", command="make check"
        ).say()

    assert agent.prompt.count("def handler_900(request):\n    return reply_900(request)") == 1


def test_part_is_paged_in_beside_another_note():
    big = "\n".join(f"def handler_{n}(request):\n    return reply_{n}(request)\n" for n in range(1500))
    agent = having(("read", big, {"path": "app.py"}))
    after_searches(agent, 20)
    agent.user("Try it.").use("bash", "app.py:2702:5: error: no such name\nExit code: 1", command="make check")
    agent.space.beliefs.observe("The build host is alpha.")
    agent.say()

    assert "The build host is alpha." in agent.prompt
    assert "def handler_900(request):\n    return reply_900(request)" in agent.prompt


def test_place_of_the_last_edit_stays_where_the_users_words_fill_a_step():
    agent = having(READS["pi"], window=16_384)
    for number in range(70):
        agent.user(prose(60, number) + ".")
        old = "FACTOR_3" + " + FEE" * number
        agent.use("edit", "Replaced.", path="tax.py", oldText=f"{old}\n", newText=f"{old} + FEE\n")
        agent.say(f"The root cause is that rate_{number} rounds {prose(20, 500 + number)}.")
    after_steps = [seen.text for plan, seen in zip(agent.plans, agent.seen, strict=True) if plan.sent.step]

    assert len(after_steps) >= 3
    assert all("def rate_3(amount):\n    return amount * FACTOR_3 + FEE" in prompt for prompt in after_steps)


def test_two_large_reads_in_a_row_take_one_step():
    def module(name):
        return "\n".join(f"def {name}_{n}(request): return reply({n})" for n in range(400))[:13_000]

    for lead in range(20, 26):
        agent = Offline(window=16_384).user("Go.")
        agent.work(lead)
        agent.user("Now these.").use("read", module("first"), path="a.py")
        before = agent.steps
        agent.use("read", module("second"), path="b.py").say()

        assert agent.steps - before <= 1
        assert module("second") in agent.prompt


@pytest.mark.parametrize("seed", range(40))
def test_text_that_is_called_sure_is_in_the_file_at_its_lines(seed):
    """Against a real list of lines, under reads of any part and edits of any part."""
    chance, count = random.Random(seed), iter(range(10**6))
    source = Source(place=0, mark=b"", piece=Piece("#aaaaaa", "output", 0, 0, ""), turn=0)

    def fresh(lines):
        return [chance.choice(["", "}", *[f"    statement_number_{next(count)}();"] * 4]) for _ in range(lines)]

    real, text = fresh(120), Text()
    for _ in range(40):
        start = chance.randrange(len(real))
        stop = min(start + chance.randint(1, 25), len(real))
        old, new = "\n".join(real[start : min(stop, start + 6)]), fresh(chance.randint(1, 8))
        if chance.random() < 0.5:
            text = text.after_read(chance.choice([start + 1] * 4 + [None]), real[start:stop], False, source)
        elif "statement" in old and "\n".join(real).count(old) == 1:
            real[start : min(stop, start + 6)] = new
            as_text = Replacement(old=old, new="\n".join(new))
            as_hunk = Replacement(old=old + "\n", new="\n".join(new) + "\n", match="lines")
            text = text.after_edit([chance.choice([as_text, as_hunk])], source)
        for run in (run for run in text.runs if run.is_sure):
            assert "\n".join(run.lines) in "\n".join(real)
            assert not run.is_numbered or list(run.lines) == real[run.first - 1 : run.stop - 1]
