import json
import re

import pytest

from doxa.evals.probe import cases
from tests.rig.provider import Provider
from tests.rig.proxies import doxa
from tests.rig.replies import Reply


def scripted(seen):
    """It trusts doxa's note, and with none it gives the table's first value."""
    if note := re.search(r'The value of the key "\w+" is .*', seen.text):
        return Reply(note[0])
    return Reply((re.findall(r'": "(\w+)"', seen.text) or ["I cannot say."])[0])


def test_one_seeded_object_is_asked_at_every_depth():
    present = [case for case in cases(3, 101, 0) if case.series == "present"]
    assert [list(present[0].pairs).index(case.key) for case in present] == list(range(0, 101, 10))
    assert present == list(cases(3, 101, 0))[:11] != list(cases(4, 101, 0))[:11]


def test_misses_are_sorted_by_kind_and_distance():
    asked = list(cases(0, 101, 0))
    middle, absent, held = asked[5], asked[11], list(asked[0].pairs.values())
    assert middle.mark(f'"{middle.key}" is "{held[50]}".') == ("right", None)
    assert middle.mark(f"{held[47]}, or else {held[50]}") == ("other_key", -3)
    assert [middle.mark(reply)[0] for reply in ("12345678", "NOT FOUND", "Hm.")] == ["invented", "not_found", "refused"]
    assert middle.mark(f'The value of "{middle.key}" is "0".') == ("invented", None)
    assert [absent.mark(reply)[0] for reply in ("Not found.", held[0])] == ["right", "other_key"]


@pytest.mark.slow
def test_probe_runs_both_arms_skips_what_does_not_fit_and_resumes(tmp_path):
    pytest.importorskip("matplotlib")
    with Provider(window=4096) as provider:
        provider.otherwise = scripted
        command = ["probe", "--upstream", provider.url, "--window", 4096, "--sizes", "25,600", "--trials", 1]
        report = json.loads(doxa(*command, "--json", cwd=tmp_path).stdout)
        asked, journal = len(provider.seen), tmp_path / "probe-run.jsonl"
        journal.write_bytes(journal.read_bytes()[:-20])
        again = doxa(*command, "--plot", "probe.png", cwd=tmp_path)

    cells = {(cell["series"], cell["size"], cell["arm"]): cell for cell in report["by_size"]}
    assert (cells["present", 25, "bare"]["right"], cells["present", 25, "bare"]["misses"]) == (1, {"other_key": 10})
    assert cells["present", 600, "bare"]["skipped"] == 11
    assert [cells[series, 600, "doxa"]["in_prompt"] for series in ("present", "absent", "prose")] == [11, 5, 11]
    assert cells["present", 600, "doxa"]["right"] == 11
    assert 0 < cells["present", 600, "doxa"]["prompt_tokens"] < 4096
    assert len(provider.seen) == asked + 1
    assert "does not fit" in again.stdout
    assert (tmp_path / "probe.png").read_bytes().startswith(b"\x89PNG")


def test_file_that_is_no_journal_is_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with Provider() as provider:
        result = doxa("probe", "--upstream", provider.url, "--window", 4096, "--journal", notes)
    assert (result.returncode, notes.read_text()) == (2, "mine")
