"""Metrics and logs. Neither holds a message's content or a key."""

import json
import logging
import time
import traceback
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from doxa.store.decisions import Sent
from doxa.times import iso

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
log = logging.getLogger("doxa")


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        self._requests = Counter("doxa_requests", "Requests answered.", ["protocol", "status"], registry=registry)
        self.open = Gauge("doxa_open_requests", "Requests under way.", registry=registry)
        self._planning = Histogram(
            "doxa_planning_seconds", "Time to archive and fit.", buckets=_BUCKETS, registry=registry
        )
        self._steps = Counter("doxa_steps", "Steps taken.", registry=registry)
        tokens = Counter("doxa_tokens", "Tokens: history, prompt, reused.", ["kind"], registry=registry)
        self._tokens = {kind: tokens.labels(kind) for kind in ("history", "prompt", "reused")}
        self.totals = {"requests": 0, "history": 0, "prompt": 0, "reused": 0, "again": 0}

    def report(self, space: str, prompts: Sequence[Sent], status: int, started: float, asked_at: float) -> None:
        """Count and log a request. Its times are those of `time.perf_counter`."""
        first, steps = prompts[0], sum(sent.step for sent in prompts)
        self._requests.labels(first.protocol, status).inc()
        self._planning.observe(asked_at - started)
        self._steps.inc(steps)
        self.totals["requests"] += 1
        for kind, counter in self._tokens.items():
            self.totals[kind] += getattr(first, kind)
            counter.inc(getattr(first, kind))
        # A client without doxa would not have sent the further prompts.
        self.totals["again"] += sum(sent.prompt for sent in prompts[1:])
        fields = {"space": space, "thread": first.thread, "protocol": first.protocol, "status": status}
        fields |= {"history": first.history, "prompt": first.prompt, "step": steps > 0}
        log.info("request", extra={"fields": fields | {"seconds": round(time.perf_counter() - started, 3)}})

    def text(self) -> bytes:
        return generate_latest(self._registry)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": iso(record.created), "level": record.levelname.lower(), "message": record.getMessage()}
        entry |= getattr(record, "fields", {})
        if record.exc_info and record.exc_info[0]:
            # An exception's own message may quote a user's text, so only its type and its place are logged.
            frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(record.exc_info[2])]
            entry |= {"error": record.exc_info[0].__name__, "at": " < ".join(reversed(frames[-6:]))}
        return json.dumps(entry)


def log_to(handler: logging.Handler) -> None:
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("doxa").setLevel(logging.INFO)
