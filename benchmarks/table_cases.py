"""Checks `verify` on generated tables of every format, wrapping and verdict.

    python -m benchmarks.table_cases [--cases 100000]

The expected verdict comes from the pairs that a table is written from, never from a reader.
"""

import argparse
import csv
import io
import json
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import yaml

from doxa import DoxaError, verify

Pairs = list[tuple[str, str]]

AWKWARD = ["007", "1e5", "no", "null", "1.10", "-3", "0x1F", "2024-01-02", "12:30", "a b", "x,y", "p;q", "k=v", "a: b"]
AWKWARD += ["é", "東京", 'say "hi"', "it's", "a|b", "#7", "C:\\dir", "http://h/p?q=1#f", "[x", "{y}", "TRUE", "~"]


def delimited(mark: str, header: bool, wide: bool = False) -> Callable[[Pairs], str]:
    def write(pairs: Pairs) -> str:
        out = io.StringIO()
        rows = [("key", "value"), *pairs] if header else pairs
        rows = [(*row, f"n{n}" if n else "note") for n, row in enumerate(rows)] if wide else rows
        csv.writer(out, delimiter=mark, lineterminator="\n").writerows(rows)
        return out.getvalue()

    return write


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def markdown(pairs: Pairs) -> str:
    return "| key | value |\n|---|:-:|\n" + "".join("| {} | {} |\n".format(k, v.replace("|", "\\|")) for k, v in pairs)


FORMATS: dict[str, Callable[[Pairs], str]] = {
    "json": lambda pairs: "{" + ", ".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in pairs) + "}\n",
    "nested json": lambda pairs: json.dumps({"top": [{"inner": {k: v}} for k, v in pairs]}, indent=2) + "\n",
    "json lines": lambda pairs: "".join(json.dumps({k: v}) + "\n" for k, v in pairs),
    "json records": lambda pairs: "".join(json.dumps({"id": k, "v": v}) + "\n" for k, v in pairs),
    "csv": delimited(",", header=True),
    "bare csv": delimited(",", header=False),
    "wide csv": delimited(";", header=True, wide=True),
    "tsv": delimited("\t", header=True),
    "yaml": lambda pairs: yaml.safe_dump({"top": [{k: v} for k, v in pairs]}, allow_unicode=True),
    "toml": lambda pairs: "".join(f"[part{n}]\n{quote(k)} = {quote(v)}\n" for n, (k, v) in enumerate(pairs)),
    "env": lambda pairs: "".join(f"{k}={v if v.isalnum() else quote(v)}\n" for k, v in pairs),
    "markdown": markdown,
    "pairs": lambda pairs: "".join(f"{k}: {v}\n" for k, v in pairs),
}


def numbered(layout: str) -> Callable[[str], str]:
    return lambda text: "".join(layout.format(n, line) for n, line in enumerate(text.splitlines(True), 1))


WRAPPINGS: dict[str, Callable[[str], str]] = {
    "bare": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "prose": lambda text: f"Hello, here is what I exported today:\n\n{text}\nThanks, and tell me what you find.\n",
    "fence": lambda text: f"The file, as promised.\n```\n{text}```\nIs it right?",
    "cat -n": numbered("{:6}\t{}"),
    "arrows": numbered("{:>4}→{}"),
}


@dataclass(frozen=True)
class Case:
    format: str
    text: str
    key: str
    value: str
    status: str
    owners: frozenset[str]


def cases(count: int, seed: int = 0) -> Iterator[Case]:
    rng = random.Random(seed)

    def token() -> str:
        return f"{rng.getrandbits(32):08x}"

    for _ in range(count):
        # Keys that are prefixes of each other, and now and then a duplicate.
        name = rng.choice([token, lambda: f"user_{rng.randrange(130)}", lambda: f"clé-{rng.randrange(130)}"])
        pairs = [(name(), rng.choice(AWKWARD) if rng.random() < 0.4 else token()) for _ in range(rng.randint(4, 20))]
        key, value = rng.choice(pairs)
        key = rng.choice([key, key, key, key, key[:-1], key + "0", name()])
        value = rng.choice([value, value, rng.choice(pairs)[1], rng.choice(pairs)[1], token(), value + "0"])
        owners = frozenset(k for k, v in pairs if v == value)
        if all(k != key for k, _ in pairs):
            status = "absent_key"
        else:
            status = "ok" if key in owners else "other_key" if owners else "wrong_value"
        form = rng.choice(list(FORMATS))
        yield Case(form, rng.choice(list(WRAPPINGS.values()))(FORMATS[form](pairs)), key, value, status, owners)


def mistake(case: Case) -> str | None:
    try:
        verdict = verify(case.text, case.key, case.value)
    except DoxaError as error:
        return f"refused ({error}): {case}"
    owner = (verdict.owner or "").rpartition(".")[2]
    right = verdict.status == case.status and (case.status != "other_key" or owner in case.owners)
    return None if right else f"{verdict}: {case}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    verdicts, wrong = Counter(), 0
    for case in cases(options.cases, options.seed):
        verdicts[case.status] += 1
        if problem := mistake(case):
            wrong += 1
            print(problem)
    print(f"{options.cases - wrong} of {options.cases} right; {dict(verdicts)}")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
