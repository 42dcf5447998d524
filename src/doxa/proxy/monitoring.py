"""Metrics and logs. Neither holds a message's content or a key."""

import json
import logging
import traceback

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from doxa.records import iso
from doxa.store.decisions import Sent

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        self.requests = Counter("doxa_requests", "Requests answered.", ["protocol", "status"], registry=registry)
        self.open = Gauge("doxa_open_requests", "Requests under way.", registry=registry)
        self.planning = Histogram(
            "doxa_planning_seconds", "Time to archive and fit.", buckets=_BUCKETS, registry=registry
        )
        self._steps = Counter("doxa_steps", "Steps taken.", registry=registry)
        self._tokens = Counter("doxa_tokens", "Estimated tokens: history, prompt, reused.", ["kind"], registry=registry)
        self.totals = {"requests": 0, "history": 0, "prompt": 0, "reused": 0, "again": 0}

    def count(self, sent: Sent) -> None:
        self._steps.inc(sent.step)
        self.totals["requests"] += 1
        for kind in ("history", "prompt", "reused"):
            self.totals[kind] += getattr(sent, kind)
            self._tokens.labels(kind).inc(getattr(sent, kind))

    def count_again(self, sent: Sent) -> None:
        """A request's further prompt, which a client without doxa would not have sent."""
        self._steps.inc(sent.step)
        self.totals["again"] += sent.prompt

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
