"""Learns how a model's tokenizer differs from the estimate, forecasts a prompt's count, and tells a silent cut.

Tokenizers differ most on a few kinds of text: runs of blanks, digits, and other scripts than Latin. One ratio cannot
follow that, so a count is taken as a weighted sum of the estimate and the amounts of those kinds. A Kalman filter
corrects the weights by each count, and knows how sure it is of each: text of a kind not seen yet gets a wide margin.
"""

import math
import string
import threading
from collections.abc import Sequence
from operator import mul, sub
from typing import NamedTuple

from msgspec import Struct

from doxa.records import Message
from doxa.tokens import byte_classes

_CLASSES = byte_classes(
    {
        "w": string.ascii_letters.encode() + bytes(range(0xC0, 0xE3)) + bytes(range(0xEE, 0x100)),
        "0": string.digits.encode(),
        " ": b" ",
        # UTF-8: a byte that continues a character, and the first byte of a Chinese, Japanese or Korean one.
        "u": bytes(range(0x80, 0xC0)),
        "c": bytes(range(0xE3, 0xEE)),
    },
    rest=".",
)
_WORDS = byte_classes({"w": b"w0uc"}, rest=" ")
# No tokenizer needs fewer tokens than this for a word, or for a Chinese character.
_LEAST_A_WORD, _LEAST_A_CHARACTER = 0.8, 0.3
_BYTES_A_TOKEN = 4
# How far a count strays from the best weights: as a share of the text that is new, of a whole prompt, and at least.
_NOISE_OF_NEW, _NOISE_OF_WHOLE, _LEAST_NOISE = 0.08, 0.04, 20
# How far the estimate's weight may drift between two counts, as the work moves from one kind of text to another.
_DRIFT = 0.01
_DEVIATIONS = 2
# Counts of one prompt differ by this share behind a gateway that has several providers.
_JITTER = 0.02
# A smaller count is no engine's window, but a made-up number or one that leaves out what was cached.
_LEAST_CUT_SIZE = 1500
# Caches hold whole blocks of up to this many tokens.
_CACHE_BLOCK = 256


class Amounts(NamedTuple):
    """What a count is a weighted sum of."""

    estimate: float = 0
    # Bytes.
    blanks: float = 0
    digits: float = 0
    foreign: float = 0
    # Estimated tokens that an engine may leave out, or count in a way of its own.
    reasoning: float = 0
    media: float = 0
    tools: float = 0

    def less(self, other: "Amounts") -> "Amounts":
        return Amounts(*map(sub, self, other))


_FIRST_WEIGHTS = Amounts(estimate=1)
_FIRST_DEVIATIONS = Amounts(estimate=0.1, blanks=0.1, digits=0.2, foreign=0.2, reasoning=0.4, media=0.4, tools=0.3)


class Profile(NamedTuple):
    """Of one message, or the sum over several."""

    blanks: int = 0
    digits: int = 0
    foreign: int = 0
    reasoning: int = 0
    media: int = 0
    # Bounds on its count that hold for every tokenizer.
    least: int = 0
    most: int = 0
    user_texts: int = 0

    @classmethod
    def of_text(cls, text: str) -> "Profile":
        data = text.encode("utf-8", "replace")
        classes = data.translate(_CLASSES)
        words = classes.translate(_WORDS).count(b" w")
        return cls(
            blanks=2 * classes.count(b"  "),
            digits=classes.count(b"0"),
            foreign=len(data) - len(text),
            least=int(max(_LEAST_A_WORD * words, _LEAST_A_CHARACTER * classes.count(b"c"))),
            most=len(data),
        )

    @classmethod
    def of_message(cls, message: Message) -> "Profile":
        parts = message.parts
        texts = cls.of_text("\n".join(part.text for part in parts if part.kind in ("text", "call", "output")))
        thought = sum(part.weight + len(part.text) // _BYTES_A_TOKEN for part in parts if part.kind == "reasoning")
        media = sum(part.weight for part in parts if part.kind == "image")
        other = sum(len(part.text) for part in parts if part.kind == "other")
        return texts._replace(
            reasoning=thought,
            media=media,
            # A template may leave out a late system message.
            least=0 if message.role == "system" else texts.least,
            most=texts.most + other + _BYTES_A_TOKEN * (thought + media) + _LEAST_NOISE * (len(parts) + 1),
            user_texts=int(message.role != "assistant" and any(part.kind == "text" for part in parts)),
        )

    @classmethod
    def sum(cls, profiles: Sequence["Profile"]) -> "Profile":
        return cls(*map(sum, zip(*profiles, strict=True)))


class Sample(Struct, frozen=True, kw_only=True):
    """A prompt, as the gauge sees it."""

    # Names all that stands before the messages.
    preamble: object
    messages: tuple[Profile, ...]
    total: Profile
    amounts: Amounts

    def added_to(self, earlier: "Sample") -> tuple[Profile, ...] | None:
        """The new messages, if this prompt is the earlier one with more at its end."""
        known = len(earlier.messages)
        has_grown = self.preamble == earlier.preamble and self.messages[:known] == earlier.messages
        return self.messages[known:] if has_grown else None


class Counted(Struct, frozen=True):
    sample: Sample
    tokens: int


class Tally(Struct, frozen=True):
    """What one thread's next forecast starts from."""

    # The profiles of its last prompt's parts, by their digests.
    profiles: dict[object, Profile] = {}
    # Its last prompt with a sound count, and its last with any.
    last: Counted | None = None
    previous: Sample | None = None


class Forecast(Struct, frozen=True, kw_only=True):
    sample: Sample
    # The thread's last counted prompt, if this one only adds to it, and what it adds.
    base: Counted | None
    added: Profile
    # The count that is expected, one that is seldom passed, and one that cannot be.
    likely: int
    high: int
    most: int
    # The expected count of what the thread's previous prompt lacked, if this one only adds to it.
    fresh: int | None

    def is_fresh_part(self, counted: int) -> bool:
        """Whether the count is that of the new text alone: some gateways leave out what they have cached."""
        if self.fresh is None or self.is_sound(counted):
            return False
        return self.sample.messages[-1].least <= counted <= self.fresh * (1 + _NOISE_OF_NEW) + _CACHE_BLOCK

    def is_cut_to(self, counted: int) -> bool:
        """Whether only a cut explains the count: no tokenizer gives so few tokens for the prompt, or for its growth."""
        if counted < _LEAST_CUT_SIZE:
            return False
        if self.base is None:
            return counted < self.sample.total.least
        return counted < self._least_after(self.base) - _JITTER * self.base.tokens

    def is_sound(self, counted: int) -> bool:
        """Whether the count may be that of the whole prompt, and of nothing else."""
        least = self._least_after(self.base) if self.base else self.sample.total.least
        return least <= counted <= max(self.sample.total.most, 4 * self.sample.amounts.estimate) + 1000

    def _least_after(self, base: Counted) -> int:
        """Templates drop old reasoning: all of it at the user's next turn, and some do before each reply."""
        thoughts = [message.reasoning for message in base.sample.messages if message.reasoning]
        dropped = sum(thoughts if self.added.user_texts else thoughts[-1:]) * _BYTES_A_TOKEN // 2
        return max(base.tokens - dropped + self.added.least, self.sample.total.least)


class Gauge:
    """For one model. It learns no text, so all spaces share it."""

    def __init__(self) -> None:
        self._weights = list(map(float, _FIRST_WEIGHTS))
        size = len(self._weights)
        self._covariance = [[_FIRST_DEVIATIONS[i] ** 2 * (i == j) for j in range(size)] for i in range(size)]
        # The engine has read a prompt of this size, so its window is no smaller.
        self.largest_read = 0
        self.has_cut = False
        # Whether the last count that could show it left out the cached part of its prompt.
        self.omits_cached = False
        self._lock = threading.Lock()

    def forecast(self, sample: Sample, tally: Tally) -> Forecast:
        last, previous, fresh = tally.last, tally.previous, None
        if previous and sample.added_to(previous):
            fresh = round(self._weigh(sample.amounts.less(previous.amounts)))
        if last and (messages := sample.added_to(last.sample)) is not None:
            base, added, change = last, Profile.sum(messages), sample.amounts.less(last.sample.amounts)
            likely = last.tokens + max(self._weigh(change), added.least)
            margin, most = self._margin(change), last.tokens + added.most
        else:
            # The planner's own margin covers the older messages.
            base, added, newest = None, sample.total, sample.messages[-1]
            likely, most = max(self._weigh(sample.amounts), added.least), added.most
            estimate = min(newest.most / _BYTES_A_TOKEN, sample.amounts.estimate)
            margin = self._margin(Amounts(estimate=estimate, digits=newest.digits, foreign=newest.foreign))
        high = min(round(likely + margin), most)
        return Forecast(
            sample=sample, base=base, added=added, likely=min(round(likely), high), high=high, most=most, fresh=fresh
        )

    def learn(self, forecast: Forecast, counted: int) -> None:
        """From the count of a prompt that was not cut."""
        amounts, noise = forecast.sample.amounts, _NOISE_OF_WHOLE
        if base := forecast.base:
            amounts, counted, noise = amounts.less(base.sample.amounts), counted - base.tokens, _NOISE_OF_NEW
        with self._lock:
            self._covariance[0][0] += _DRIFT**2
            spread = self._spread(amounts)
            variance = sum(map(mul, amounts, spread)) + (noise * abs(amounts.estimate) + _LEAST_NOISE) ** 2
            surprise = (counted - self._weigh(amounts)) / variance
            self._weights = [weight + surprise * each for weight, each in zip(self._weights, spread, strict=True)]
            self._covariance = [
                [cell - across * down / variance for cell, across in zip(row, spread, strict=True)]
                for row, down in zip(self._covariance, spread, strict=True)
            ]

    def window_below(self, failed: int, kept: int) -> int:
        """The window, given that a prompt of about `failed` tokens did not fit, and that one of `kept` does."""
        # A larger prompt that was once read shows only that the engine has been restarted with less.
        self.largest_read = max(kept, self.largest_read if self.largest_read < failed else 0)
        return self.largest_read

    def _weigh(self, amounts: Amounts) -> float:
        return float(sum(map(mul, self._weights, amounts)))

    def _spread(self, amounts: Amounts) -> list[float]:
        return [sum(map(mul, row, amounts)) for row in self._covariance]

    def _margin(self, amounts: Amounts) -> float:
        noise = _NOISE_OF_NEW * abs(self._weigh(amounts)) + _LEAST_NOISE
        return _DEVIATIONS * math.sqrt(max(sum(map(mul, amounts, self._spread(amounts))), 0) + noise**2)
