"""Asks about decisions that were changed later, and about some that stood, in a made-up project's history.

    python -m benchmarks.decisions FILE [--embeddings] [--show]

FILE is one of the model-written histories in `benchmarks/histories`. Each decision is put to `recall` as a question and
as keywords, and to the hooks as a first prompt. A state has come if the last reply of its turn is quoted with the
labelled phrase. An earlier state also counts where anything else of that reply is quoted.
"""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from doxa.context import wording
from doxa.excerpts.findings import plain
from doxa.settings import DEFAULTS
from doxa.space import Space
from doxa.store import blocks
from tests.rig.projects import Project, run

MARKS = (wording.BEFORE_A_CHANGE, wording.PERHAPS_CHANGED)
HEADING = re.compile(r"(?m)^(?=\d{4}-\d\d-\d\d)")


def calls_of(turn, folder, files):
    for edit in turn.get("edits", ()):
        path = f"{folder}/{edit['path']}"
        if edit["old"]:
            yield "Edit", "Updated.", {"file_path": path, "old_string": edit["old"], "new_string": edit["new"]}
        elif path in files:
            yield run(f"cat >> {path} <<'EOF'\n{edit['new']}\nEOF", "")
        else:
            yield "Write", "Created.", {"file_path": path, "content": edit["new"]}
        files.add(path)
    if subject := turn.get("commit"):
        yield run(f"git commit -am {json.dumps(subject)}", f"[main {int(turn['id'][1:]):07x}] {subject}")


def play(project, history):
    """Gives the id of each turn's last reply."""
    replies, files = {}, set()
    for saved in history["conversations"]:
        conversation = project.conversation(saved["day"])
        for turn in saved["turns"]:
            conversation.turn(turn["request"], turn["outcome"], *calls_of(turn, project.folder, files))
            conversation.start += timedelta(minutes=10)
            replies[turn["id"]] = project.space.read(blocks.latest, "", 1)[0].id
    return replies


def verdict(answer, decision, replies):
    final = next((entry for entry in HEADING.split(answer) if replies[decision["final"]] in entry), "")
    has_come = plain(decision["final_phrase"]).replace("`", "") in final.replace("`", "")
    if not decision["earlier"]:
        is_marked = any(mark in final.partition("\n")[0] for mark in MARKS)
        return "stood: " + ("marked as changed" if is_marked else "comes" if has_come else "does not come")
    has_earlier = any(replies[turn] in answer for turn in decision["earlier"])
    return "changed: " + ("the final state" if has_come else "an earlier state alone" if has_earlier else "neither")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--embeddings", action="store_true", help="Let `recall` search by meaning too.")
    parser.add_argument("--show", action="store_true", help="Print each answer that misleads.")
    arguments = parser.parse_args()
    history, counts = json.loads(arguments.file.read_bytes()), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as home:
        project = Project(Path(home), f"{home}/data")
        replies, space = play(project, history), project.space
        if arguments.embeddings:
            project.space = Space(space.db, space.name, replace(space.settings, embeddings=DEFAULTS["embeddings"]))
            project.space.index.embed_pending()
        for decision in history["decisions"]:
            answers = {way: project.recall(decision[way]) for way in ("question", "keywords")}
            answers["prompt"] = project.conversation().at_prompt(decision["question"])
            for way, answer in answers.items():
                counts[result := verdict(answer, decision, replies)][way] += 1
                if arguments.show and result.endswith(("alone", "as changed")):
                    print(f"{result}, by {way}: {json.dumps(decision)}\n{answer}\n")
    for result, ways in sorted(counts.items()):
        print(f"| {result} | {ways['question']} | {ways['keywords']} | {ways['prompt']} |")


if __name__ == "__main__":
    main()
