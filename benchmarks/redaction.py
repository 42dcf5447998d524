"""Redaction both ways, and its speed: the forms that it catches, and the marks that it sets in real transcripts.

python -m benchmarks.redaction [--marks] FOLDER_OF_TRANSCRIPTS
"""

import re
import sys
import time
from collections import Counter
from pathlib import Path

from doxa import DoxaError
from doxa.archive.redaction import Redactor, _joined, _known_spans
from doxa.memory.imports import read_file
from tests.archive.secret_forms import NO_SECRETS, SECRETS, as_arguments, is_caught_whole


def texts_of(folder: Path) -> list[str]:
    """Each distinct text that an import would archive."""
    texts: dict[str, None] = {}
    for path in sorted(folder.rglob("*.jsonl")):
        try:
            branches = read_file(path)[0].branches
        except DoxaError:
            continue
        parts = (part for branch in branches for saved in branch for part in saved.message.parts)
        texts |= dict.fromkeys(part.text for part in parts if part.kind != "image")
    return list(texts)


def main() -> None:
    redact = Redactor()
    for name, wrap in (("plain", str), ("in a call's arguments", as_arguments)):
        caught = sum(is_caught_whole(form, secret, redact, wrap) for form, secret in SECRETS)
        marked = sum(redact(wrap(text)) != wrap(text) for text in NO_SECRETS)
        print(f"{name}: {caught} of {len(SECRETS)} caught whole; {marked} of {len(NO_SECRETS)} others marked")
    texts, seconds = texts_of(Path(sys.argv[-1])), []
    for _ in range(3):
        start = time.process_time()
        for text in texts:
            redact(text)
        seconds.append(time.process_time() - start)
    millions = sum(map(len, texts)) / 1e6
    print(f"{len(texts):,} texts, {millions:.1f}M characters: {millions / min(seconds):.0f}M a second")
    marks = Counter(
        re.split(r"\n|\\n", text[max(start - 40, 0) : start])[-1].lstrip("0123456789\t ") + f"«{text[start:end][:60]}»"
        for text in texts
        for start, end, _ in _joined(list(_known_spans(text)))
    )
    print(f"{marks.total()} marks, {len(marks)} of them distinct")
    for mark, count in marks.most_common() if "--marks" in sys.argv else ():
        print(f"{count:5} {mark!r}")


if __name__ == "__main__":
    main()
