import json

from click.testing import CliRunner

from doxa import Memory
from doxa.cli.commands import doxa


def test_recall_and_context_print_what_was_recorded(tmp_path):
    text = "push with --force\r\n\tand \x1b[1mcare"
    with Memory(tmp_path) as memory:
        block = memory.record(text)

    def run(*arguments):
        options = ["--data", str(tmp_path), "--embeddings", "off"]
        return CliRunner().invoke(doxa, [*arguments, *options], catch_exceptions=False)

    assert run("recall", block).stdout_bytes == run("recall", "show", block).stdout_bytes == text.encode()
    assert run("recall", block, "from  5").stdout_bytes == text[5:].encode()
    assert [hit["id"] for hit in json.loads(run("recall", "--force", "--json").stdout)] == [block]
    assert run("recall", "show", block, "--full").stdout_bytes == text.encode()
    for query in ([f"show {block} from 10"], ["--by", "user"]):
        assert [hit["text"] for hit in json.loads(run("recall", *query, "--json").stdout)] == [text]
    assert "Nothing matches 'zeppelin'" in run("recall", "zeppelin").stderr
    assert "user: push with --force" in run("context", "how", "to", "push?").stdout
