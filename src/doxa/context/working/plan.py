"""The plan: the open items of the to-do list, the latest written plan, and work that is still running."""

from dataclasses import dataclass, field

from msgspec import structs

from doxa import tokens
from doxa.clients import habits, plans
from doxa.clients.habits import group, pattern
from doxa.clients.plans import ToDo
from doxa.context import wording
from doxa.context.items import Item
from doxa.context.working.records import Frame, Outcome, Quote
from doxa.text import clip, quote

# A client says at the start of an output what became of a job.
_STATUS_CHARS = 1000
_MOST_JOBS = 8
_ITEM_CHARS = 600


@dataclass
class Plan:
    # By the id that the client gave each, or else by its place in the list.
    items: dict[str, ToDo] = field(default_factory=dict)
    listed_in: str = ""
    written: Quote | None = None
    is_approved: bool = False
    # The call that started each job, by the job's id.
    jobs: dict[str, Outcome] = field(default_factory=dict)

    def note_reply(self, reply: Quote) -> None:
        if proposed := list(map(group, pattern("proposed plan").finditer(reply.text))):
            self.written, self.is_approved = Quote(source=reply.source, text=proposed[-1]), False

    def note_notice(self, text: str) -> None:
        for job in list(map(group, pattern("job notice").finditer(text))) if pattern("job over").search(text) else ():
            self.jobs.pop(job, None)

    def note(self, outcome: Outcome) -> Outcome | None:
        """Gives the outcome of a command that has ended: this one, or that of the job which it polled."""
        call, status = outcome.call, outcome.output[:_STATUS_CHARS]
        if call.purpose in ("poll", "stop"):
            job = str(call.argument(habits.JOB))
            started = self.jobs.pop(job, None) if call.purpose == "stop" or pattern("job over").search(status) else None
            return structs.replace(outcome, call=started.call) if started and call.purpose == "poll" else None
        if call.purpose in ("run", "") and (job_id := pattern("job started").search(status)):
            self.jobs = dict([*self.jobs.items(), (group(job_id), outcome)][-_MOST_JOBS:])
            return None
        if not outcome.failed:
            self._note_items(outcome)
            self._note_submission(outcome)
        return outcome

    def _note_items(self, outcome: Outcome) -> None:
        if (items := plans.after(self.items, outcome.call, outcome.output)) is not None:
            self.items, self.listed_in = items, outcome.called.block
            if items and not any(item.is_open for item in items.values()):
                self.written = None

    def _note_submission(self, outcome: Outcome) -> None:
        if outcome.call.purpose != "submit plan":
            return
        given = outcome.call.arguments.get("plan")
        source, text = (outcome.called, given) if isinstance(given, str) else (outcome.answered, outcome.output)
        self.written = Quote(source=source, text=text)
        self.is_approved = bool(pattern("plan approved").search(outcome.output))

    def item(self, frame: Frame, budget: int) -> Item:
        """The to-do list and the jobs. These are short, so they stand here even while their calls are in the prompt."""
        open_items = [
            f"- [{item.status}] {'' if name.startswith('item ') else f'task {name}: '}{clip(item.text, _ITEM_CHARS)}"
            for name, item in self.items.items()
            if item.is_open
        ]
        lines = tokens.within(open_items, budget - 60)
        if open_items:
            lines = [wording.to_do(self.listed_in, len(self.items) - len(open_items)), *lines]
            lines += [wording.more(len(open_items) + 1 - len(lines))] if len(lines) <= len(open_items) else []
        jobs = [
            f"- id {job}: {quote(_describe(started), 160)} {started.answered.block}"
            for job, started in self.jobs.items()
        ]
        jobs = tokens.within(jobs, budget - tokens.estimate("\n".join(lines)) - 20)
        return Item.for_window("plan", frame.redact("\n".join([*lines, *([wording.RUNNING, *jobs] if jobs else [])])))

    def written_item(self, frame: Frame, budget: int) -> Item:
        plan = self.written
        if plan is None or plan.source.place >= frame.start or budget < 60:
            return Item.for_window("written plan", "")
        text, block = frame.redact(plan.text), plan.source.block
        end = tokens.head(text, budget - 60)
        rest = "" if end == len(text) else "\n" + wording.rest_is_absent(block, frame.recall)
        return Item.for_window("written plan", f"{wording.written_plan(block, self.is_approved)}\n{text[:end]}{rest}")


def _describe(started: Outcome) -> str:
    return started.call.subject or str(started.call.arguments.get("description") or started.called.piece.tool)
