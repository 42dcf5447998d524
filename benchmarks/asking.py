"""Does a real model write down what it has ruled out, when doxa asks and when it does not?

    python -m benchmarks.asking llama-server MODEL.gguf TEMPLATE.jinja

Each investigation is a short scripted history that refutes one theory. The real model then takes one turn through the
proxy. Such a history is far from a step, so the note is made to come at once. The investigations are model-written.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.llama import Engine
from doxa.proxy import notes, records, wording
from doxa.store import blocks
from doxa.text import fence
from doxa.tools.table import is_refusal
from tests.rig.agent import Agent
from tests.rig.proxies import in_process

# On two cores, the usual six rounds can take a model of 1.7B over ten minutes.
ROUNDS = 2
# A symptom, the word of a theory, and the trial that refutes it.
INVESTIGATIONS = [
    ("Invoices end in a stray character", "cache", "I turned the cache off, and it still happens"),
    ("Logins fail at midnight", "clock", "The clock is exact on all servers"),
    ("The build takes an hour", "linker", "The linker takes only four seconds"),
    ("Uploads stop at 10 MB", "proxy", "It stops without the proxy too"),
    ("The report shows wrong totals", "rounding", "With no rounding the totals are just as wrong"),
    ("The app crashes on start", "plugin", "It crashes with the plugin removed"),
    ("Mail arrives twice", "retry", "The retry never ran, says the log"),
    ("Search misses new items", "index", "The index holds the new items"),
    ("The page is blank on phones", "font", "It is blank with another font too"),
    ("Backups are empty", "disk", "The disk has 300 GB free"),
]
OTHER_WORDINGS = {
    "short": "Call retract now for the theory that you have ruled out, with the reason. Then go on.",
    "direct": 'Call retract now for each theory that you have ruled out, as in "X is the cause", with the reason. Call '
    "remember for what you have established. Then go on, and don't mention this note.",
    "question": "Older messages will soon leave this prompt. Which theory have you ruled out? Call retract with that "
    "theory as claim, and the evidence as reason. What have you established? Call remember with it. If there is "
    "nothing new, just go on. Don't mention this note.",
    "example": "Older messages will soon leave this prompt. First save your results with tool calls: "
    'retract(claim="X is the cause", reason="…") for each theory that you have ruled out, and '
    'remember(claims="…", because="…") for what you have established. Then go on. Don\'t mention this note.',
}


def investigate(engine, case, asked):
    """Whether the theory ends ruled out, how many calls were made and refused, and whether the turn had no answer."""
    symptom, theory, trial = case
    note = (lambda *_: fence("memory-note", OTHER_WORDINGS[asked])) if asked in OTHER_WORDINGS else wording.ask_to_write
    with (
        patch.object(notes, "ASKING_SHARE", 0),
        patch.object(records, "MAX_HIDDEN_ROUNDS", ROUNDS),
        patch.object(wording, "ask_to_write", note),
        in_process(engine.url, ask=asked != "no") as proxy,
    ):
        agent = Agent(proxy.url, "chat", tools=["bash"], system="You debug software.", max_tokens=48, temperature=0)
        agent.user(f"{symptom}. Is the {theory} the cause?")
        agent.history.append({"role": "assistant", "content": f"{trial}. So the {theory} is not the cause."})
        response = agent.user("OK, go on.").post()
        space = proxy.space("default")
        with space.db.read() as tx:
            results = [
                b.text for b in blocks.after(tx, "default", 0, 100) if (b.kind, b.action) == ("output", "memory")
            ]
        claims = space.beliefs.claims()
    # To retract the trial, or "the cache is not the cause", is to rule out the wrong thing.
    retired = [claim.text.lower() for claim in claims if claim.standing == "retired"]
    is_out = any(theory in text and "cause" in text and " not " not in text for text in retired)
    said = response.json["choices"][0]["message"]["content"] if response.status == 200 else response.status
    print(f"  {asked:8} {theory:9} {[(c.standing, c.line) for c in claims]} {said!r:.70}", flush=True)
    return is_out, len(results), sum(map(is_refusal, results)), said == wording.GAVE_NO_ANSWER


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("server", "model", "template"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cases", type=int, default=len(INVESTIGATIONS))
    parser.add_argument("--asked", nargs="+", choices=["no", "yes", *OTHER_WORDINGS], default=["no", "yes"])
    arguments = parser.parse_args()
    arguments.window = 4096
    flags = ["--jinja", "--chat-template-file", arguments.template]
    with tempfile.TemporaryDirectory() as folder, Engine(arguments, folder, flags) as engine:
        cases = INVESTIGATIONS[: arguments.cases]
        rows = [[investigate(engine, case, asked) for asked in arguments.asked] for case in cases]
    for asked, outcomes in zip(arguments.asked, zip(*rows, strict=True), strict=True):
        ruled_out, calls, refused, unanswered = map(sum, zip(*outcomes, strict=True))
        outcome = f"ruled out in {ruled_out} of {len(cases)}, no answer in {unanswered}"
        print(f"Asked: {asked:8} {outcome}; {calls} calls, {refused} refused")


if __name__ == "__main__":
    main()
