"""Plays every call of a project's history, and prints what its failures and edits were told, for a reader to judge.

    python -m benchmarks.results HISTORY > told.jsonl

HISTORY is a folder of one project's transcripts. At each call, the store holds those that had ended by then.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from doxa.archive.growth import find_thread
from doxa.context.render import text_of
from doxa.context.select import tell
from doxa.context.turns import occasion_of_result
from doxa.memory import imports
from doxa.settings import Settings
from doxa.space import opened
from doxa.times import iso

SHOWN_CHARS = 2000


def results_in(history):
    """Each call with its output, oldest first, and when each file ends. A copy in a fork is left out."""
    results, ends = {}, {}
    for path in sorted(history.rglob("*.jsonl")):
        transcript, calls = imports.read_file(path)[0], {}
        for message in (saved.message for saved in transcript.branches[-1]):
            ends[path] = message.at or ends.get(path, 0)
            for part in message.parts:
                if part.kind == "call":
                    calls[part.call_id] = part
                elif part.kind == "output" and part.call_id in calls:
                    results.setdefault(part.call_id, (ends[path], path, transcript.thread, calls[part.call_id], part))
    return sorted(results.values(), key=lambda result: result[0]), ends


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=Path)
    (results, ends), met, told = results_in(parser.parse_args().history), Counter(), Counter()
    with opened(Settings(data=":memory:", embeddings="off")) as space:
        for at, path, thread, call, output in results:
            for ended in sorted((one for one in ends if ends[one] < at), key=ends.get):
                imports.import_file(space, ended)
                del ends[ended]
            occasion = occasion_of_result(space.read(find_thread, thread), call, output)
            met[occasion.kind] += 1
            if text := text_of(tell(space, occasion)):
                told[occasion.kind] += 1
                moment = {"at": iso(at), "file": path.name, "kind": occasion.kind, "subjects": occasion.subjects}
                print(json.dumps(moment | {"text": occasion.text[:SHOWN_CHARS], "told": text}))
    for kind in ("failure", "edit"):
        print(f"{told[kind]} of {met[kind]:,} {kind}s were told something.", file=sys.stderr)


if __name__ == "__main__":
    main()
