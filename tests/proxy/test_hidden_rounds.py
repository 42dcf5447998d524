"""doxa's tools, as the model and the official SDKs see them."""

import json
import re

from aiohttp import web

from doxa import Memory
from tests.rig.agent import Agent
from tests.rig.replies import Call, Reply, call
from tests.rig.stories import finish, prose, use, work

SECRET_LINE = "RETRY_BUDGET_MS = 7350"


def bury_a_file(agent, provider, thinking=""):
    agent.user("Study the project.")
    use(agent, provider, "read", f"{prose(200)}\n{SECRET_LINE}\n", thinking, path="src/config.py")
    for number in range(16):
        use(agent, provider, "read", prose(700, number + 1), thinking and f"{thinking} {number}", path=f"{number}.py")
    assert SECRET_LINE not in provider.seen[-1].text


def test_client_sees_one_reply_with_no_trace_of_a_recall(proxy, provider, protocol, stream):
    agent = Agent(proxy.url, protocol, stream)
    bury_a_file(agent, provider, thinking="Next:")
    provider.will(
        Reply("Let me look. ", [Call("recall", {"query": "src/config.py"})], thinking="I need the file."),
        lambda seen: Reply(re.search(r"RETRY\w+ = \d+", seen.text)[0], [Call("bash", {"command": "ls"})], "Found."),
    )

    said = agent.ask()

    assert said.text == "Let me look. " + SECRET_LINE
    assert [(made.name, made.arguments) for made in said.calls] == [("bash", {"command": "ls"})]
    assert "recall" not in json.dumps(agent.reply)
    agent.result(said.calls[0].id, "a.py")
    finish(agent, provider)
    assert provider.refusals == []


def test_hidden_rounds_are_spliced_into_every_later_prompt(start, provider, protocol, stream):
    agent = Agent(start().url, protocol, stream)
    provider.will(Reply(calls=[Call("recall", {"query": "anything"})], thinking="Hm."), Reply("No.", thinking="None."))
    agent.ask("Did we talk before?")

    agent.url = start().url
    agent.ask("Fine.")
    agent.ask("Go on.")

    assert "Nothing matches" in provider.seen[-1].text
    assert provider.prompts_only_grew()
    assert provider.refusals == []


def test_reply_that_mixes_both_kinds_of_call_gets_both_results(proxy, provider, protocol, stream):
    agent = Agent(proxy.url, protocol, stream)
    calls = [Call("read", {"path": "a"}), Call("remember", {"claims": "a --is--> read"}), Call("read", {"path": "b"})]
    provider.will(Reply("On it.", calls, thinking="Three things."))

    said = agent.ask("Read both.")
    for made in said.calls:
        agent.result(made.id, f"text of {made.arguments['path']}")
    finish(agent, provider)
    agent.ask("Thanks.")

    assert [made.arguments for made in said.calls] == [{"path": "a"}, {"path": "b"}]
    assert all(text in provider.seen[-1].text for text in ("text of a", "text of b", "Holds: a --is--> read"))
    assert provider.prompts_only_grew()
    assert provider.refusals == []


def test_large_block_comes_back_page_by_page_and_byte_for_byte(proxy, provider, protocol):
    text = prose(9000) + "\n</recalled> ünï\tcode\r\n"
    agent, pages = Agent(proxy.url, protocol), []
    agent.user("Read it.")
    use(agent, provider, "read", text, path="big.txt")

    def turn_the_page(seen):
        found = re.findall(
            r"<(recalled-\w+) [^\n]*\n(.*?)\n</\1>(?:\nThis is[^\n]*\"(#\w+ from \d+)\")?", seen.text, re.S
        )
        pages.append(found[-1][1])
        return call("recall", query=found[-1][2]) if found[-1][2] else Reply("Read.")

    provider.will(lambda seen: call("recall", query=re.search(r"output (#\w+)", seen.text)[1]))
    provider.otherwise = turn_the_page
    agent.ask()

    assert len(pages) > 1
    assert "".join(pages) == text
    assert provider.refusals == []


def test_model_that_never_stops_recalling_is_stopped(proxy, provider, protocol):
    provider.otherwise = lambda seen: Reply("Enough.") if "tool_choice" in seen.body else call("recall", query="x")

    assert Agent(proxy.url, protocol).ask("Go.").text == "Enough."
    assert len(provider.seen) == 7
    assert "recall" in provider.seen[-1].tool_names


def test_failed_second_round_ends_the_stream_with_an_error(proxy, provider, protocol):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    provider.will(call("recall", query="x"), web.json_response(overloaded, status=529))

    response = Agent(proxy.url, protocol).user("Go.").post(stream=True)

    assert "Overloaded" in json.dumps(response.events[-1])


def test_silence_after_a_recall_is_an_error_not_an_empty_reply(proxy, provider, protocol):
    provider.will(call("recall", query="x"), Reply(""))

    assert Agent(proxy.url, protocol).user("Go.").post().status == 502


def test_clients_own_recall_tool_keeps_its_name(proxy, provider, protocol, stream):
    agent = Agent(proxy.url, protocol, stream, tools=["recall"])
    provider.will(call("doxa_recall", query="x"), call("recall", path="y"))

    assert [made.name for made in agent.ask("Go.").calls] == ["recall"]
    assert provider.seen[0].tool_names[:3] == ["recall", "doxa_recall", "remember"]


def test_every_argument_of_doxas_tools_is_a_string(proxy, provider):
    Agent(proxy.url, "messages", tools=["bash"]).ask("Go.")

    schemas = [tool["input_schema"] for tool in provider.seen[0].body["tools"][1:]]
    assert {field["type"] for schema in schemas for field in schema["properties"].values()} == {"string"}


def test_constrained_request_gets_no_tools_and_no_brief(proxy, provider, tmp_path):
    with Memory(tmp_path / "data") as memory:
        memory.observe("db --host--> alpha")
    forms = [{"tool_choice": "required"}, {"n": 2}, {"response_format": {"type": "json_object"}}]
    agents = [Agent(proxy.url, "chat", **form) for form in forms] + [Agent(proxy.url, "chat", tools=())]

    for number, agent in enumerate(agents):
        agent.ask(f"Question {number}")

    assert not any("recall" in seen.tool_names or "alpha" in seen.text for seen in provider.seen)


def test_forced_choice_in_mid_thread_leaves_the_prefix_alone(proxy, provider):
    agent = Agent(proxy.url, "messages")
    agent.user("Go.")
    work(agent, provider, 2, words=50, thinking="Step")

    assert agent.post(tool_choice={"type": "any"}).status == 200
    assert provider.prompts_only_grew()


def test_retried_request_does_not_revert_twice(proxy, provider, protocol, tmp_path):
    with Memory(tmp_path / "data") as memory:
        memory.observe("db --host--> alpha")
        memory.correct("db --host--> beta")
        memory.correct("db --host--> gamma")
        agent = Agent(proxy.url, protocol).user("Go back.")
        provider.will(call("revert"), web.Response(status=500), call("revert"), Reply("Back."))

        assert [agent.post().status, agent.post().status] == [500, 200]
        assert memory.query("current(db, host, H)") == [{"H": "beta"}]


def test_call_that_copies_a_receipt_never_reaches_the_client(proxy, provider, protocol, stream):
    agent = Agent(proxy.url, protocol, stream)
    agent.user("Copy the file.")
    use(agent, provider, "read", prose(9000), path="big.txt")
    provider.will(
        lambda seen: call("write", path="copy.txt", content=re.search(r"\[doxa: .*\]", seen.text)[0]),
        call("bash", command="cp big.txt copy.txt"),
    )

    assert [made.name for made in agent.ask().calls] == ["bash"]
    assert "Not run" in provider.seen[-1].text


def test_hidden_round_with_a_secret_is_not_stored_and_breaks_nothing(proxy, provider, protocol, tmp_path):
    key = "ghp_" + "a1B2" * 9
    agent = Agent(proxy.url, protocol)
    provider.will(Reply("", [Call("recall", {"query": "x"})], "First."), Reply(f"Use {key}.", thinking="Second."))
    agent.ask("Which key?")
    agent.ask("Thanks.")

    assert key in provider.seen[-1].text
    assert provider.refusals == []
    with proxy.space("default").db.read() as tx:
        assert tx.all("SELECT data FROM exchanges") == [(b"p[]",)]


def test_response_is_continued_by_its_id(start, provider, stream):
    agent = Agent(start().url, "responses", stream, store=True)
    provider.will(call("recall", query="x"), Reply("First answer."))
    agent.ask("First question.")
    agent.ask("Second question.")

    later = Agent(start().url, "responses", stream, store=True, previous_response_id=agent.reply["id"])
    later.ask("Third question.")

    assert provider.prompts_only_grew()
    assert provider.seen[-1].text.count("First answer.") == 1
    assert provider.refusals == []
