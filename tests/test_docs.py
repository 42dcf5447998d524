"""The manual's examples run, its links lead somewhere, and its generated parts match the code.

`python -m tests.test_docs` rewrites the generated parts.
"""

import inspect
import re
import shlex
from pathlib import Path

import click
import pytest

from doxa import Memory
from doxa.cli.commands import doxa
from doxa.settings import DEFAULTS, MEANINGS, flag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def settings_table():
    def default(value):
        return "on" if value is True else f"{value:g}" if value and isinstance(value, int | float) else value or ""

    shown = [name for name in DEFAULTS if name != "model_key"]
    rows = [f"| `{flag(name)}` | {default(DEFAULTS[name])} | {MEANINGS[name]} |" for name in shown]
    return "\n".join(["| Flag | Default | Meaning |", "|---|---|---|", *rows])


def regenerated(text):
    usage = doxa.get_help(click.Context(doxa, info_name="doxa", terminal_width=100, help_option_names=["-h", "--help"]))
    for name, part in {"settings": settings_table(), "help": f"```text\n{usage}\n```"}.items():
        before, opening, rest = text.partition(f"<!-- {name} -->\n")
        if opening:
            text = before + opening + part + "\n" + rest[rest.index(f"<!-- /{name} -->") :]
    return text


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")

    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@each_page
def test_commands_in_examples_exist_with_their_flags(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    typed = re.findall(r"^\$ doxa (.*)", "".join(blocks(page, "console")), re.M)
    for line in re.findall(r"(?:^|[|&] )doxa ([^|>\n]*)", script, re.M) + typed:
        words, command = shlex.split(line.partition(" -- ")[0], comments=True), doxa
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each_page
def test_generated_parts_are_current(page):
    assert page.read_text() == regenerated(page.read_text()), "run: python -m tests.test_docs"


def test_api_page_lists_exactly_the_public_methods_with_their_arguments():
    listed = re.findall(r"^\| `(\w+)\((.*?)\)` \| (?!\[)", (ROOT / "docs/api.md").read_text(), re.M)
    public = {name: method for name, method in vars(Memory).items() if not name.startswith("_")}

    assert {name: re.findall(r"(?:^|, )(\w+)", arguments) for name, arguments in listed} == {
        name: list(inspect.signature(method).parameters)[1:] for name, method in public.items()
    }


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(regenerated(each.read_text()))
