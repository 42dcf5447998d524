import json

import pytest
from click.testing import CliRunner

from doxa import DoxaError
from doxa.cli.commands import doxa


def run(*arguments):
    result = CliRunner().invoke(doxa, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_lookup_reads_files_as_windows_saves_them(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_bytes("a;Zoë\r\nb;-5\r\nb;6\r\n".encode(encoding))
    assert run("lookup", path, "a") == (0, "Zoë\n")
    assert run("lookup", path, "b") == (0, "line 2: -5\nline 3: 6\n")
    assert run("lookup", path, "c") == (1, "")


def test_utf_16_without_its_mark_is_read_unless_it_is_too_short_to_tell(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("name;city\r\nZoë;Köln\r\nAnn;Oslo\r\n".encode("utf-16-le"))
    assert run("lookup", path, "Zoë") == (0, "Köln\n")
    path.write_bytes("1;2\r\n3;4\r\n5;6\r\n".encode("utf-16-le"))
    assert run("lookup", path, "3") == (0, "4\n")
    path.write_bytes("a=1".encode("utf-16-le"))
    with pytest.raises(DoxaError, match="UTF-8"):
        run("lookup", path, "a")


@pytest.mark.parametrize("value", ["½", "Mevo 👩‍💻 ✅", "€5", "ｗｉｄｅ"])
def test_short_utf_8_file_is_never_taken_for_another_encoding(tmp_path, value):
    (path := tmp_path / "t.yaml").write_text(f"encoding: latin-1\nname: {value}\n", "utf-8")
    assert run("lookup", path, "name") == (0, f"{value}\n")


def test_verify_exits_zero_only_for_ok(tmp_path):
    (path := tmp_path / "t.env").write_text("A=-5\nB=6\n")
    assert run("verify", path, "A", "-5") == (0, "ok\n")
    status, output = run("verify", path, "A", "6", "--json")
    assert (status, json.loads(output)["status"], json.loads(output)["owner"]) == (1, "other_key", "B")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_colour_codes_are_no_part_of_a_table(tmp_path, encoding):
    text = "\x1b[1msku,state\x1b[0m\n\x1b[32mA-17\x1b[0m,\x1b[1;31mGrüße\x1b[m\nB-2,ok\n"
    (path := tmp_path / "t.csv").write_text(text, encoding)
    assert run("lookup", path, "A-17") == (0, "Grüße\n")
