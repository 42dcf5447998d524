"""Transcripts in the forms in which the tools save them. The samples are made up."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa import DoxaError, Memory
from doxa.clients import transcripts
from doxa.evals.replay import as_sent
from doxa.memory.imports import read_file
from tests.rig.fuzzing import EXAMPLES, mutations
from tests.rig.proxies import doxa

AT = {"timestamp": "2026-03-01T10:00:00.000Z"}


def claude(uuid, parent, role, content):
    return {"type": role, "uuid": uuid, "parentUuid": parent, "message": {"role": role, "content": content}} | AT


def pi(name, parent, role, content, **fields):
    return {
        "type": "message",
        "id": name,
        "parentId": parent,
        "message": {"role": role, "content": content} | fields,
    } | AT


def codex(**payload):
    return {"type": "response_item", "payload": payload} | AT


def gemini(name, kind, content, **fields):
    return {"id": name, "type": kind, "content": content} | fields | AT


def copilot(kind, **data):
    return {"type": kind, "data": data, "id": kind, "parentId": "never saved"} | AT


ADDED = "<hook_context>[doxa: this is your memory of this project.]\n\nOld news.</hook_context>"
GREP = {"id": "t1", "name": "run_shell_command", "args": {"command": "grep -r w"}}
GREPPED = [{"functionResponse": {"response": {"output": f"burrow.txt\n\n{ADDED}"}}}]
THOUGHTS = [{"subject": "Search", "description": "Try grep."}]
SAMPLES = {
    "gemini": [
        {"sessionId": "s", "projectHash": "p"},
        gemini("1", "user", [{"text": f"{ADDED}\n\nFind the wombat."}, {"text": ADDED}]),
        gemini("2", "gemini", "", thoughts=THOUGHTS, toolCalls=[GREP | {"status": "scheduled"}]),
        {"$set": {"lastUpdated": "now"}},
        gemini("2", "gemini", "", thoughts=THOUGHTS, toolCalls=[GREP | {"status": "success", "result": GREPPED}]),
        gemini("3", "user", GREPPED),
        gemini("4", "gemini", "It is in the burrow."),
    ],
    "copilot": [
        copilot("session.start", sessionId="s", context={"cwd": "/shop"}),
        copilot("user.message", content="Find the wombat."),
        copilot(
            "assistant.message",
            content="",
            reasoningText="Try grep.",
            toolRequests=[{"toolCallId": "t1", "name": "bash", "arguments": {"command": "grep -r w"}}],
        ),
        copilot("assistant.message", content="A subagent's step.", parentToolCallId="t1"),
        copilot("tool.execution_complete", toolCallId="t1", success=True, result={"content": "burrow.txt"}),
        copilot("assistant.message", content="It is in the burrow."),
    ],
    "claude": [
        {"type": "file-history-snapshot"},
        claude("1", None, "user", "Find the wombat."),
        claude("2", "1", "assistant", [{"type": "thinking", "thinking": "Try grep.", "signature": "s"}]),
        claude(
            "3", "2", "assistant", [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "grep -r w"}}]
        ),
        claude("4", "3", "user", [{"type": "tool_result", "tool_use_id": "t1", "content": "burrow.txt"}]),
        claude("5", "4", "assistant", [{"type": "text", "text": "It is in the burrow."}]),
    ],
    "codex": [
        {"type": "session_meta", "payload": {}},
        codex(type="message", role="user", content=[{"type": "input_text", "text": "Find the wombat."}]),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Find the wombat."}},
        codex(type="reasoning", summary=[{"type": "summary_text", "text": "Try grep."}], content=None),
        codex(type="function_call", name="shell", call_id="t1", arguments='{"command": ["bash", "-lc", "grep -r w"]}'),
        codex(type="function_call_output", call_id="t1", output="burrow.txt"),
        codex(type="message", role="assistant", content=[{"type": "output_text", "text": "It is in the burrow."}]),
    ],
    "pi": [
        {"type": "session", "id": "s"},
        pi("1", None, "user", [{"type": "text", "text": "Find the wombat."}]),
        pi(
            "2",
            "1",
            "assistant",
            [
                {"type": "thinking", "thinking": "Try grep."},
                {"type": "toolCall", "id": "t1", "name": "bash", "arguments": {"command": "grep -r w"}},
            ],
        ),
        pi("3", "2", "toolResult", [{"type": "text", "text": "burrow.txt"}], toolCallId="t1"),
        pi("4", "3", "assistant", [{"type": "text", "text": "It is in the burrow."}]),
    ],
    "list": [
        {"role": "user", "content": "Find the wombat."},
        {
            "role": "assistant",
            "reasoning_content": "Try grep.",
            "tool_calls": [{"id": "t1", "function": {"name": "bash", "arguments": '{"command": "grep -r w"}'}}],
        },
        {"role": "tool", "tool_call_id": "t1", "content": "burrow.txt"},
        {"role": "assistant", "content": "It is in the burrow."},
    ],
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(data):
    return transcripts.read(transcripts.split(data)[0])


def texts(branch):
    return [part.text for entry in branch for part in entry.message.parts]


@pytest.mark.parametrize("tool", SAMPLES)
def test_import_makes_a_transcript_recallable_and_twice_adds_nothing(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")
    file = tmp_path / "run.jsonl"
    file.write_text(json.dumps(SAMPLES[tool], indent=1) if tool == "list" else lines(SAMPLES[tool]))

    reports = [json.loads(doxa("import", file, "--data", tmp_path / "data", "--json").stdout)[0] for _ in range(2)]

    assert [(report["added"], report["skipped"]) for report in reports] == [(5, []), (0, [])]
    with Memory(tmp_path / "data") as memory:
        assert memory.recall("grep -r w")[0].text == "burrow.txt"
        assert memory.recall("Try grep")[0].kind == "reasoning"
        assert tool == "list" or memory.recall("wombat")[0].at.startswith("2026-03-01T10:00")


def test_torn_line_and_unknown_record_are_reported_and_skipped(tmp_path):
    records = [*SAMPLES["pi"][:2], {"type": "hologram"}, *SAMPLES["pi"][2:]]

    (tmp_path / "run.jsonl").write_text(lines(records) + '{"type": "mess')
    transcript, problems = read_file(tmp_path / "run.jsonl")
    assert problems == ["line 3: skipped an unknown record ('hologram')", "line 7: skipped a torn last line"]
    assert len(transcript.branches[-1]) == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_file_saved_on_windows_reads_the_same(encoding):
    text = lines(SAMPLES["claude"])

    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text.encode())


def test_file_whose_start_a_power_loss_has_zeroed_loses_only_that(tmp_path):
    text = lines(SAMPLES["claude"]).encode()
    (tmp_path / "run.jsonl").write_bytes(bytes(9) + text[9:])

    transcript, problems = read_file(tmp_path / "run.jsonl")

    assert problems == ["line 1: skipped broken JSON"] and transcript.branches


def test_utf_16_file_that_ends_within_a_character_is_read():
    text = lines(SAMPLES["claude"])

    assert read(text.encode("utf-16")[:-1]).branches[0][0] == read(text.encode()).branches[0][0]


def test_records_that_only_resemble_a_clients_are_of_an_unknown_one(tmp_path):
    record = {"uuid": "1", "sessionId": "s", "type": "user", "message": {"role": "user", "parts": [{"text": "Hi."}]}}
    (tmp_path / "run.jsonl").write_text(lines([record]))

    with pytest.raises(DoxaError, match="unknown client"):
        read_file(tmp_path / "run.jsonl")


def test_broken_message_list_is_refused_with_its_place_and_not_read_in_part():
    text = "[\n" + ",\n".join(map(json.dumps, SAMPLES["list"]))

    with pytest.raises(DoxaError, match=r"not valid.*line 5"):
        read(text.encode())


def test_rewind_is_a_branch_and_the_last_one_is_current():
    records = [*SAMPLES["pi"], pi("5", "1", "assistant", [{"type": "text", "text": "No idea."}])]

    old, current = read(lines(records).encode()).branches

    assert (texts(old)[-1], texts(current)) == ("It is in the burrow.", ["Find the wombat.", "No idea."])


def test_rewind_is_seen_behind_many_records_of_an_unknown_kind():
    replies = [claude(name, "1", "assistant", name) for name in ("Here.", "There.")]
    records = [*[{"kind": "new"}] * 30, claude("1", None, "user", "Where?"), *replies]

    assert [texts(branch)[1:] for branch in read(lines(records).encode()).branches] == [["Here."], ["There."]]


def test_results_of_parallel_calls_stay_on_one_branch():
    records = [
        *SAMPLES["claude"][:4],
        claude("3b", "3", "assistant", [{"type": "tool_use", "id": "t2", "name": "Bash", "input": {"command": "ls"}}]),
        claude("4b", "3b", "user", [{"type": "tool_result", "tool_use_id": "t2", "content": "a.txt"}]),
        *SAMPLES["claude"][4:],
    ]

    (branch,) = read(lines(records).encode()).branches

    assert texts(branch)[-3:] == ["a.txt", "burrow.txt", "It is in the burrow."]


def test_aborted_replies_and_unanswered_calls_are_not_sent():
    unanswered = {"type": "toolCall", "id": "t9", "name": "bash", "arguments": {}}
    records = [
        *SAMPLES["pi"][:2],
        pi("2", "1", "assistant", [{"type": "text", "text": "Half"}], stopReason="aborted"),
        pi("3", "2", "assistant", [{"type": "text", "text": "Whole."}, unanswered]),
    ]

    sent = as_sent(read(lines(records).encode()).branches[-1])

    assert [part.text for message in sent for part in message.parts] == ["Find the wombat.", "Whole."]


def test_replay_shows_each_request_with_and_without_doxa(tmp_path):
    turns = [{"role": role, "content": f"{n} " + "word " * 300} for n in range(20) for role in ("user", "assistant")]
    (tmp_path / "run.json").write_text(json.dumps(turns))

    rows = json.loads(doxa("replay", tmp_path / "run.json", "--window", 4096, "--json").stdout)["requests"]

    assert len(rows) == 20
    assert max(row["prompt"] for row in rows) < 4096 < rows[-1]["history"]
    assert all(row["prompt_reuse"] > 0.3 for row in rows[1:] if not row["step"])


def test_file_with_no_messages_gets_one_line(tmp_path):
    (tmp_path / "notes.txt").write_text("Just notes.")

    result = doxa("import", tmp_path / "notes.txt", "--data", tmp_path / "data")

    assert (result.returncode, result.stderr.count("\n"), "no messages" in result.stderr) == (2, 1, True)


def test_files_that_cannot_be_read_are_named_with_their_cause_and_the_others_are_taken_in(tmp_path):
    files = {"foreign": lines([{"speaker": "me", "words": "Hello."}]), "broken": "[{", "good": lines(SAMPLES["pi"])}
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    result = doxa("import", *(tmp_path / name for name in files), "--data", tmp_path / "data")

    assert result.returncode == 2 and "good: 5 new blocks" in result.stdout
    assert "foreign: it is in the form of an unknown client" in result.stderr and "broken: the" in result.stderr


@pytest.mark.parametrize("tool", SAMPLES)
@settings(derandomize=True, max_examples=EXAMPLES, deadline=None)
@given(data=st.data())
def test_damaged_transcript_is_read_or_refused_clearly(tool, data):
    with suppress(DoxaError):
        for branch in read(lines(data.draw(mutations(SAMPLES[tool]))).encode()).branches:
            assert all(isinstance(text, str) for text in texts(branch))
            assert len(as_sent(branch)) <= len(branch)


def sent_texts(records):
    transcript = read(lines(records).encode())
    assert transcript.unknown == []
    return [part.text for message in as_sent(transcript.branches[-1]) for part in message.parts]


def queue(operation, **fields):
    return {"type": "queue-operation", "operation": operation, "sessionId": "s"} | fields


def test_message_typed_in_mid_turn_goes_with_the_next_request_and_only_once():
    first, rest = SAMPLES["claude"][:4], SAMPLES["claude"][4:]
    later = [queue("enqueue", content="Thanks."), queue("dequeue"), claude("6", "5", "user", "Thanks.")]

    texts = sent_texts([*first, queue("enqueue", content="It is brown."), queue("remove"), *rest, *later])

    assert texts[-4:] == ["burrow.txt", "It is brown.", "It is in the burrow.", "Thanks."]


def test_result_that_was_saved_before_its_call_follows_it():
    snapshot, asked, thought, call, result, answer = SAMPLES["claude"]
    opening, question, _, codex_call, codex_result, codex_answer = SAMPLES["codex"][1:]

    assert sent_texts([snapshot, asked, result, thought, call, answer]) == sent_texts(SAMPLES["claude"])
    assert sent_texts([opening, question, codex_result, codex_call, codex_answer])[-1] == "burrow.txt"


def test_call_whose_result_is_only_a_reference_to_a_tool_is_kept():
    reference = [
        {"type": "tool_result", "tool_use_id": "t1", "content": [{"type": "tool_reference", "tool_name": "x"}]}
    ]

    texts = sent_texts([*SAMPLES["claude"][:4], claude("4", "3", "user", reference)])

    assert "grep -r w" in texts[-2] and "tool_reference" in texts[-1]


def test_pis_bookkeeping_and_a_clients_own_summary_are_not_sent():
    summary = claude("6", "5", "user", "This is a summary.") | {"isCompactSummary": True}

    assert sent_texts([*SAMPLES["pi"], {"type": "usage"}, {"type": "context_edit"}]) == sent_texts(SAMPLES["pi"])
    assert sent_texts([*SAMPLES["claude"], summary]) == sent_texts(SAMPLES["claude"])


def test_geminis_summary_is_not_the_users_and_the_history_that_it_keeps_is_not_read_twice():
    compaction = [
        gemini("5", "user", [{"text": "Delete the burrow."}]),
        gemini("6", "gemini", [{"text": "Got it."}]),
        gemini("7", "user", [{"text": "Find the wombat."}]),
        {"$patch": {"removeIds": ["1", "2", "3", "4"]}},
        gemini("8", "user", [{"text": "Go on."}]),
    ]

    assert sent_texts(SAMPLES["gemini"] + compaction) == [*sent_texts(SAMPLES["gemini"]), "Go on."]


def test_opencodes_export_is_read():
    def message(role, *parts):
        return {"info": {"role": role, "time": {"created": 1772359200000}}, "parts": parts}

    state = {"status": "completed", "input": {"command": "grep -r w"}, "output": "burrow.txt"}
    messages = [
        message("user", {"type": "text", "text": "Find the wombat."}),
        message("assistant", {"type": "step-start"}, {"type": "tool", "tool": "bash", "callID": "t1", "state": state}),
    ]

    assert sent_texts([{"info": {}, "messages": messages}]) == [
        "Find the wombat.",
        '{"command":"grep -r w"}',
        "burrow.txt",
    ]
