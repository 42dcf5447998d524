import contextlib
import random

import pytest

from benchmarks import table_cases
from doxa import DoxaError, lookup, tables, verify

SAMPLES = {
    "json": '{"other": 1, "deep": [{"k1": 007, "k10": "x"}]}',
    "json with comments": '// top\n{\n  k1: "007", // why\n  "k10": "x",\n}',
    "json after words": 'Data: {"k1": "007", "k10": "x"}\nWhich one?',
    "json lines": '{"k10": "x"}\n\n{"k1": "007"}\n',
    "json records": '[{"v": "007", "id": "k1"}, {"v": "x", "id": "k10"}]',
    "json page": '  "k10": "x",\n  "k1": "007",\n',
    "csv": "key,value\nk10,x\nk1,007\n",
    "csv without header": "k1,007\nk10,x",
    "csv with spaces": "k10, x\nk1, 007\n",
    "csv of a spreadsheet": "\ufeffMarch report;;\r\n;;\r\nid;value;\r\nk10;1,5;\r\n;;\r\nk1;007;\r\n",
    "csv with declared separator": "sep=;\nk10;a,b\nk1;007\n",
    "tsv": "key\tvalue\nk10\tx\nk1\t007\n",
    "yaml": "top:\n  é: 東京\n  k10: x\n  k1: 007  # why\n",
    "yaml by tabs": "top:\n\tk10: x\n\tk1: 007\n",
    "yaml merge": "a: &a {k10: x}\nb:\n  <<: *a\n  k1: 007\n",
    "toml": '[a.b]\nk10 = [\n  1,\n]\nc = { k1 = "007" }\n',
    "env": "# secrets\nexport k10='x'\n#k1=old\nk1=007 # why\n",
    "markdown": "Prices, today:\n\n| key | value |\n|---|--:|\n| k10 | x |\n| `k1` | 007 |\n\nThat is all.",
    "bullets": "- k10: x\n- k1: 007\n",
    "numbered": "1\tkey,value\n2\tk10,x\n3\tk1,007\n",
    "grep -n": '7:{\n8:  "k10": "x",\n9:  "k1": "007"\n10:}',
}


@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_a_key_gives_its_value_as_written_and_never_matches_a_longer_key(text):
    assert lookup(text, "k1") == ["007"]
    assert lookup(text, "k") == []


def test_verify_is_right_on_generated_cases():
    cases = list(table_cases.cases(2500, seed=1))
    assert len({(case.format, case.status) for case in cases}) == 4 * len(table_cases.FORMATS)
    assert [problem for case in cases if (problem := table_cases.mistake(case))] == []


def test_duplicates_give_every_value_with_the_line_that_the_tool_showed():
    rows = tables.read("    40\ta: 1\n    41\tb: no\n    42\ta: 1e5\n").rows("a")
    assert [(row.value, row.line, row.text) for row in rows] == [("1", 40, "a: 1"), ("1e5", 42, "a: 1e5")]


@pytest.mark.parametrize("text", ["1\tann\n2\tbob\n", "1: ann\n2: bob\n", "id\tname\n1\tann\n2\tbob\n"])
def test_rising_ids_are_not_taken_for_line_numbers(text):
    assert lookup(text, "2") == ["bob"]


@pytest.mark.parametrize(
    "text",
    [
        '{"db": {"host": "a"}, "pool": [{"host": "b"}, {"host": "c"}]}',
        "db:\n  host: a\npool:\n- host: b\n- host: c\n",
        'db.host = "a"\n[[pool]]\nhost = "b"\n[[pool]]\nhost = "c"\n',
    ],
)
def test_a_dotted_path_picks_among_keys_of_one_name(text):
    assert lookup(text, "host") == ["a", "b", "c"]
    assert lookup(text, "db.host") == lookup(text, "db", column="host") == ["a"]
    assert lookup(text, "pool.host") == ["b", "c"]
    assert lookup(text, "pool[1].host") == lookup(text, "pool.1.host") == ["c"]
    assert verify(text, "db.host", "c").owner == "pool.1.host"


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("1\tAnn,Lee\n2\tBob,Ray\n3\tCy,Fox\n", "2", "Bob,Ray"),
        ("[db]\nhost: alpha\n", "db.host", "alpha"),
        ('[db]\nHost: "alpha"\nport = 80\n', "db.host", "alpha"),
        ("[options]\ninstall_requires =\n    click\n    rich>=13\n", "install_requires", "click\nrich>=13"),
        ("[[item]]\nprice = 1\n[[item]]\nprice = 2\n", "item[1].price", "2"),
        (",sku,price\n0,A-17,5\n1,A-18,6\n", "A-18", "1,A-18,6"),
        ("help: |\n  ```\n  run\n  ```\nname: x\n", "help", "```\nrun\n```\n"),
    ],
)
def test_a_valid_file_is_read_as_its_format_says(text, key, value):
    assert lookup(text, key) == [value]


def test_a_key_that_is_both_a_line_number_and_a_cell_is_refused_with_both_readings():
    with pytest.raises(DoxaError, match="line 2 if the numbers at the left are a column, and line 3"):
        lookup("1\tid,name\n2\t1,Ann\n3\t2,Bob\n", "2")


def test_a_hash_in_flat_lines_is_a_value_even_beside_yaml():
    assert lookup("tags: [a, b]\ncolour: #fff\n", "colour") == ["#fff"]


def test_a_container_comes_as_written():
    assert lookup('{"a": {"b": [1, 02]}}', "a") == ['{"b": [1, 02]}']
    assert lookup("é: ü\na:\n  b: 1\n  c: 2\nd: 3", "a") == ["b: 1\nc: 2"]


def test_a_wide_row_comes_whole_or_by_column():
    text = 'id,name,age\nu1,"Lee, ""Al""\nJr",30\nu2,Bo,41\n'
    assert lookup(text, "u2") == ["u2,Bo,41"]
    assert lookup(text, "u1", column="Name") == ['Lee, "Al"\nJr']
    assert lookup(text, "id") == []
    assert verify(text, "u2", "41").status == "ok"
    assert verify(text, "u2", "41", column="name").status == "wrong_value"
    with pytest.raises(DoxaError, match="id, name, age"):
        lookup(text, "u1", column="height")


def test_a_first_row_that_may_be_data_is_kept():
    assert lookup("host,localhost\nport,8080\ntimeout,30\nretries,2\n", "host") == ["localhost"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("Well, it rained today.\nSo, we stayed in.\n", "no table"),
        ("Note: this is only a sentence.", "no table"),
        ('{"a": 1, "b": {"c": 2}', "never closed"),
        ('{"a": 1\n "b": 2}', "line 2"),
        ('a,1\nb,2\nc,"3\nk,4\n', "quote"),
        ("a,b;c\nd,e;f\n", "sep=;"),
        ("a:\n  b: 1\n c: 2\n", "YAML"),
        ("a=1\nb=2\nk;3\n", "line 3"),
        ("[" * 100_000, "nested"),
        ('{"a":' * 100_000, "nested"),
        ("a: " + "[" * 100_000, "nested"),
        ("[ /*\n" * 30_000, "no table"),
        (BOMB, "aliases"),
        ("a\0,\0b\0", "binary"),
        (b"a,b", "str"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_cause_and_is_never_an_absent_key(text, cause):
    with pytest.raises(DoxaError, match=cause):
        verify(text, "k", "v")


@pytest.mark.parametrize("cases", [1500, pytest.param(6000, marks=pytest.mark.slow)])
def test_damaged_tables_raise_nothing_but_doxa_errors(cases):
    rng = random.Random(0)
    samples = list(SAMPLES.values())
    for _ in range(cases):
        text = rng.choice(samples) + rng.choice(["", "\n" + rng.choice(samples)])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", *"\"'[]{}:,;|\t\n#=&*-.` \\\ud800"]) + text[at + rng.randint(0, 2) :]
        with contextlib.suppress(DoxaError):
            verify(text, rng.choice(["k1", "a.b", ""]), "x", rng.choice([None, "value"]))
        if table := tables.parse(text):
            assert table.shape
            table.misquoted(text, table.asked(text))


@pytest.mark.parametrize(
    ("table", "value"),
    [
        ("name,sku,price\nKettle,A-17,7\nToaster,B-2,9\n", "Kettle,A-17,7"),
        ("name,id\nKettle,A-17\nToaster,B-2\n", "Kettle"),
        ("day;Order ID;sum\nMon;A-17;7\nMon;B-2;9\n", "Mon;A-17;7"),
        ("| item | code |\n|---|---|\n| Kettle | A-17 |\n| Toaster | B-2 |\n", "Kettle"),
        ('[{"name": "Kettle", "partId": "A-17"}, {"name": "Toaster", "partId": "B-2"}]', "Kettle"),
    ],
)
def test_key_is_found_in_a_later_column_that_is_headed_as_one(table, value):
    assert lookup(table, "A-17") == [value]
    assert verify(table, "A-17", value).status == "ok"
    assert lookup(table, "A-1") == []


@pytest.mark.parametrize(
    "table",
    [
        "day,part,sum\nMon,A-17,7\nMon,B-2,9\n",
        "1,A-17,Kettle\n2,B-2,Toaster\n",
        "id,sku,sum\n1,A-17,7\n2,B-2,9\n",
    ],
)
def test_cell_that_may_be_a_key_is_not_called_absent(table):
    with pytest.raises(DoxaError, match=r"is in column 2 .* the key column is 1"):
        lookup(table, "A-17")
    with pytest.raises(DoxaError, match="key column"):
        verify(table, "A-17", "7")
