"""What each tool does. A method's signature and docstring are what a model reads over MCP."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from doxa import tables
from doxa.beliefs import describe
from doxa.context.recall import recall
from doxa.context.select import brief
from doxa.errors import DoxaError
from doxa.excerpts.findings import refutes
from doxa.memory.forget import Target, forget, held_elsewhere
from doxa.memory.inventory import other_spaces
from doxa.memory.tell import tell
from doxa.records import BLOCK_ID
from doxa.search.context import context
from doxa.search.recall import named
from doxa.space import Space
from doxa.store import blocks
from doxa.store.index import EVERYWHERE
from doxa.text import label

MAX_ROWS = 200

_LEAST_QUOTE, _BLOCKS_SEARCHED, _RUNS_SEARCHED = 20, 100, 50
_SHORT_ID = re.compile(r"c[0-9]+")


class Actions:
    """A write with a `key` is applied once, however often it is tried.

    With `names_spaces`, an empty result names the store's other spaces. That is only for the store's owner,
    who has started it in the project's folder. With the caller's `thread`, only what that has seen is cited.
    """

    def __init__(self, space: Space, key: str | None = None, names_spaces: bool = False, thread: str = "") -> None:
        self._space, self._key, self._names_spaces, self._thread = space, key, names_spaces, thread
        self._folder = str(Path.cwd()) if names_spaces else ""
        self._beliefs = space.beliefs

    def remember(
        self, claims: str, because: list[str] | str = "", since: str | None = None, reaffirm: bool = False
    ) -> str:
        """Use this when you have established something. Claims are one a line: a plain sentence, or `subject
        --relation--> object` for a value. List in `because` all that a conclusion needs (claims, their ids, derived
        facts, files, commands or block ids): it falls when one of them does. `since` is an ISO time.
        A claim that was ruled out is held back, unless you give newer evidence or set `reaffirm`."""
        premises = self._premises(because, claims)
        source = self._only_holder(claims.strip().rstrip("."), "output", "text")
        # Models give their reasons in new words, so a new sentence among the premises becomes a claim too.
        observe = partial(self._beliefs.observe, key=self._key, source=source, adds_reasons=True)
        return str(observe(claims, premises, since or None, reaffirm))

    def correct(self, claims: str) -> str:
        """Replace a value: `db --host--> beta` retires every other host of db, and what was concluded from it."""
        return str(self._beliefs.correct(claims, key=self._key))

    def retract(self, claim: str, reason: str = "") -> str:
        """Use this when a theory has failed: give it as a sentence, a claim or an id (c12), and say why. Whatever
        rested on it falls. It need not have been remembered before."""
        # Small models retract their own finding, "the cache is not the cause", which would rule out what is true.
        if refutes(claim) and "-->" not in claim and not self._beliefs.find([claim]):
            raise DoxaError(
                'That sentence rules something out itself. Give the theory as it was proposed, without the "not". '
                "Or keep the sentence with remember."
            )
        return str(self._beliefs.retract(claim, reason, key=self._key))

    def revert(self, target: str | None = None) -> str:
        """Undo the latest correction, with its conclusions. `target` narrows it to a slot, such as `db host`."""
        return str(self._beliefs.revert(target or None, key=self._key))

    def tell(self, text: str, at: str | None = None) -> str:
        """Pass on the user's own words: a statement, a correction, or a wish to go back. They are archived, and the
        reply says which claims changed. `at` is when they were said."""
        return str(tell(self._space, text, at or None))

    def alias(self, name: str, same_as: str) -> str:
        """Treat two names as one, until `name --alias_of--> same_as` is retracted."""
        return str(self._beliefs.observe(f"{name} --alias_of--> {same_as}", reaffirm=True))

    def propose_aliases(self) -> str:
        """List pairs of names that may mean the same thing. Nothing is merged until you call alias."""
        return "\n".join(self._beliefs.likely_aliases()) or "No two names look alike."

    def add_rules(self, rules: str) -> str:
        """Add Datalog rules over `current(Subject, relation, Object)`, such as `reach(X,Y) :- current(X, calls, Y).`
        Or name a ready set: hypotheses, dead_ends or contradictions."""
        return str(self._beliefs.add_rules(rules))

    def remove_rules(self, rules: str) -> str:
        """Remove the rules with this id, such as r1."""
        return str(self._beliefs.remove_rules(rules))

    def list_rules(self) -> str:
        """List the installed rules, with their ids."""
        return describe(self._beliefs.rules())

    def query(self, goal: str, at: str | None = None, known_at: str | None = None) -> str:
        """Ask what holds, as in `current(db, host, H)`. Capitalised words are variables, so put a name such as
        "Alice" in double quotes. `at` asks about an earlier time, and `known_at` uses only what was known then."""
        return _rows(self._beliefs.query(goal, at or None, known_at or None))

    def why(self, claim: str) -> str:
        """Show the proof of a claim or a derived fact, or what is missing for it."""
        return str(self._beliefs.why(claim))

    def what_if(self, goal: str, assume: str = "", without: str = "") -> str:
        """Ask a query as if the claims in `assume` held, and those in `without` did not. Nothing changes."""
        return _rows(self._beliefs.what_if(goal, assume, without))

    def history(self, subject: str, relation: str) -> str:
        """List every value that a subject has had for a relation, with times and reasons."""
        return describe(self._beliefs.history(subject, relation))

    def brief(self, budget: int = 1500) -> str:
        """Use this when you start: the pins, where the last thread stopped, what holds, and what is ruled out."""
        return brief(self._space, max(budget, 0)) or "No beliefs to show."

    def changes(self, since: int = 0, budget: int = 1500) -> str:
        """What came to hold or was ruled out after a version. The reply ends with the version to pass next time."""
        version = self._beliefs.version()
        return f"{self._beliefs.news(since, budget) or 'No changes.'}\nVersion: {version}"

    def dump(self, offset: int = 0) -> str:
        """List every claim with its standing, a page at a time. For one question, context is shorter."""
        claims, start = self._beliefs.claims(), max(offset, 0)
        more = f"\nFor more, pass offset {start + MAX_ROWS}." if len(claims) > start + MAX_ROWS else ""
        return describe(claims[start : start + MAX_ROWS]) + more

    def record(self, text: str, speaker: str = "user", at: str | None = None, thread: str = "default") -> str:
        """Archive a text verbatim. Returns its block id, which a claim can rest on."""
        return self._space.archive.record(text, speaker, at or None, thread)

    def recall(self, query: str, limit: int | None = None, offset: int = 0) -> str:
        """Use this for anything from earlier conversations. query: keywords (a short answer), a question (a longer
        one), an error, a path (who changed it, and why), a command, a block id, or a thread's id. Narrow it with
        since:DATE, until:DATE, branch:NAME, thread:ID, by:user, or by:tool for what files and commands showed. Words
        after a block id give its lines that have them all. offset reads on in a block or a list, never in a search."""
        found = recall(self._space, query, limit=limit, folder=self._folder, start=max(offset, 0))
        others = other_spaces(self._space) if self._names_spaces and not found.entries else ""
        return label(" ".join([found.text('recall("{}")'), others]).rstrip())

    def context(self, question: str, budget: int = 2700, at: str | None = None) -> str:
        """The claims and archived evidence that bear on a question, within `budget` tokens."""
        return context(self._space.index, self._beliefs, question, budget, at or None)

    def forget(self, text: str, confirm: bool = False, dry_run: bool = False) -> str:
        """Erase an exact text, or a block by id, for good. It only previews unless `confirm` is set: show the
        preview to the user first. For a claim that is merely wrong, use retract."""
        is_preview = dry_run or not confirm
        result = forget(self._space, Target.of(text), is_preview)
        elsewhere = held_elsewhere(self._space, text) if self._names_spaces else ""
        way_on = "This is a preview. To erase it, call again with confirm." * is_preview
        return "\n".join(filter(None, [str(result), elsewhere, way_on]))

    def lookup(self, table: str, key: str, column: str | None = None) -> str:
        """Find a key's values in a table, exactly. `table` is a block id, or the table's text (JSON, CSV and more)."""
        values = tables.lookup(self._table(table), key, column or None)
        return _json(values) if values else f"absent_key: {key} is no key of this table."

    def verify(self, table: str, key: str, value: str) -> str:
        """Check a value against its key in a table: ok, absent_key, other_key (with the owner) or wrong_value."""
        verdict = tables.verify(self._table(table), key, value)
        return _json({"status": verdict.status, "owner": verdict.owner, "values": [row.value for row in verdict.rows]})

    def _table(self, table: str) -> str:
        if not BLOCK_ID.fullmatch(table.strip()):
            return table
        block = self._space.archive.get(table.strip())
        if block is None or block.forgotten:
            raise DoxaError(f"{table.strip()} is not a block of this space. Use an id that recall gives.")
        return block.text

    def _premises(self, because: list[str] | str, claims: str) -> list[str]:
        """As `observe` takes them: a file, a command or a quotation is its block. One named in passing counts too."""
        given = _split(because) if isinstance(because, str) else because
        cited = [block for block in BLOCK_ID.findall(" ".join([claims, *given])) if self._space.archive.get(block)]
        return [*(self._evidence_for(premise) or premise for premise in given), *cited]

    def _evidence_for(self, premise: str) -> str:
        """The latest output of the file or the command that a premise is, or the one output that it quotes."""
        name = premise.strip().strip("`\"'")
        found = self._space.read(named, name, _RUNS_SEARCHED, EVERYWHERE)
        seen = [block for block in found if block.kind == "output" and self._thread in ("", block.thread)]
        return max(seen, key=lambda block: block.seq).id if seen else self._only_holder(name, "output")

    def _only_holder(self, quote: str, *kinds: str) -> str:
        """The one block that holds a quotation word for word, of the first kind that has just one."""
        recent = self._space.read(blocks.latest, self._thread, _BLOCKS_SEARCHED) if len(quote) >= _LEAST_QUOTE else []
        holding = [block for block in recent if block.action != "memory" and quote in block.text]
        by_kind = ([block.id for block in holding if block.kind == kind] for kind in kinds)
        return next((ids[0] for ids in by_kind if len(ids) == 1), "")


def _rows(rows: list[dict[str, Any]]) -> str:
    more = f"\n{len(rows) - MAX_ROWS:,} more rows. Narrow the query." if len(rows) > MAX_ROWS else ""
    return _json(rows[:MAX_ROWS]) + more


def _json(value: object) -> str:
    return label(json.dumps(value, ensure_ascii=False))


def _split(text: str) -> list[str]:
    """Models part premises by lines, semicolons or commas, and a value may hold a comma too."""
    premises: list[str] = []
    for line in filter(None, map(str.strip, re.split(r"[\n;]", text))):
        parts = [part.strip() for part in re.split(r",\s*|\s+(?=#[0-9a-z]{6})(?<!-->\s)", line)]
        is_list = all("-->" in part or BLOCK_ID.match(part) or _SHORT_ID.fullmatch(part) for part in parts)
        premises += parts if is_list else [line]
    return premises
