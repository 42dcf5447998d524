"""What callers get back. Each record converts to JSON, and prints as text for a person or a model."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from doxa.datalog.syntax import spell
from doxa.records import Belief, Claim
from doxa.text import clip

HOW_TO_REAFFIRM = "If it is true again, state it because of newer evidence, or reaffirm it."
ON_YOUR_WORD = "Its premises no longer stand, so it holds on your word alone."
_LISTED = 12
_DEEPEST_INDENT = 24


class Change(Struct, frozen=True):
    """The claims whose standing changed or was refused, and the facts that rules gained and lost."""

    added: list[Claim] = []
    removed: list[Claim] = []
    held: list[Claim] = []
    derived: list[str] = []
    dropped: list[str] = []
    notes: list[str] = []
    # The id of the rules that this change added.
    rules: str = ""

    def __str__(self) -> str:
        lines = [
            *_listing("Holds", [claim.line for claim in self.added]),
            *_listing("Retired", [claim.line for claim in self.removed if claim.standing != "fallen"]),
            *_listing("Fell", [claim.line for claim in self.removed if claim.standing == "fallen"]),
            *_listing("Held back, since it was ruled out", [claim.line for claim in self.held]),
            *_listing("Derived", self.derived),
            *_listing("No longer derived", self.dropped),
            *self.notes,
        ]
        return "\n".join(lines) or "Nothing changed."


class Loss(Struct, frozen=True):
    """What a forget does to a claim or a rule set: it is erased, it falls, or else it loses a premise or a reason."""

    text: str
    is_erased: bool = False
    falls: bool = False
    # A fact of the rules, which falls when they no longer derive it.
    is_fact: bool = False


class Rules(Struct, frozen=True):
    id: str
    text: str


class ProofLine(Struct, frozen=True):
    """One node of a proof. `premises` are places in the proof's `lines`."""

    text: str
    kind: Literal["claim", "fact", "block", "absent", "missing"]
    note: str
    confidence: float = 0.0
    premises: tuple[int, ...] = ()


class Proof(Struct, frozen=True):
    """The best proof of `lines[0]`, or else what is missing for it. The list is flat, so depth is no danger."""

    holds: bool
    confidence: float
    lines: list[ProofLine] = field(name="steps")

    def __str__(self) -> str:
        drawing, drawn, stack = [], set(), [(0, 0, "", "")]
        while stack:
            place, depth, branch, indent = stack.pop()
            line = self.lines[place]
            if place in drawn and line.premises:
                drawing.append(f"{branch}{clip(line.text)}  (see above)")
                continue
            drawn.add(place)
            confidence = f"  [{line.confidence:.3g}]" if line.kind in ("claim", "fact") else ""
            drawing.append(f"{branch}{clip(line.text)}{confidence}  {line.note}".rstrip())
            for number, premise in enumerate(reversed(line.premises)):
                fork, trunk = ("├─ ", "│  ") if number else ("└─ ", "   ")
                if depth >= _DEEPEST_INDENT:
                    fork, trunk = f"{fork}(depth {depth + 1}) ", ""
                stack.append((premise, depth + 1, indent + fork, indent + trunk))
        return "\n".join(drawing)


def describe(result: object) -> str:
    """Any result as text: a query's rows, a list of beliefs or rules, or a record that prints itself."""
    if isinstance(result, list):
        return "\n".join(map(describe, result)) or "None."
    if isinstance(result, dict):
        return ", ".join(f"{name} = {spell(value)}" for name, value in result.items()) or "Yes."
    if isinstance(result, Rules):
        return f"% {result.id}\n{result.text.strip()}"
    if isinstance(result, Belief):
        standing = "holds, to recheck" if result.recheck else result.standing
        times = f"from {result.since}" + (f" to {result.until}" if result.until else "")
        return f"{result.line}  [{standing}, {times}]"
    return str(result)


def _listing(label: str, items: list[str]) -> Iterable[str]:
    yield from (f"{label}: {item}" for item in items[:_LISTED])
    if len(items) > _LISTED:
        yield f"{label}: {len(items) - _LISTED:,} more"
