"""How a window's tokens are shared out."""

from msgspec import Struct

from doxa.errors import WindowError

# Until the upstream has counted a prompt, and for text that it has not counted yet, estimates get this margin.
_BLIND_MARGIN = 1.15
_CALIBRATED_MARGIN = 1.03
_CAP_MARGIN = 1.25
_MOST_FOR_FIXED = 1.5
# The share of the room that stays free, against an estimate that is too low.
_SLACK = 0.01
# The least that the history and the reply need together.
_LEAST_ROOM = 400


class Budget(Struct, frozen=True):
    """`window`, `fixed` and `reserve` are the upstream's tokens. `room` is estimated tokens, as pieces have them."""

    window: int
    # The system prompt and tools.
    fixed: int
    # Kept free for the reply.
    reserve: int
    # The upstream's tokens for one estimated token.
    scale: float
    # What the newest messages weigh, against older ones.
    fresh_weight: float

    @classmethod
    def of(cls, window: int, fixed: int, ratio: float | None, cap: int | None, least_reply: int) -> "Budget":
        """`fixed` is an estimate. `ratio` is the upstream's count over the estimate, where that is known."""
        scale = ratio * _CALIBRATED_MARGIN if ratio else _BLIND_MARGIN
        # A ratio far above 1 comes from some odd output, and says little of the system prompt.
        sure = min(ratio, _MOST_FOR_FIXED) if ratio else None
        # A close call goes to the upstream, which has the real tokenizer.
        if fixed * (sure or 1 / _BLIND_MARGIN) > window - _LEAST_ROOM * 0.75:
            needed = round(fixed * (sure or 1))
            raise WindowError(
                f"The system prompt and tools take about {needed} tokens, and the window is {window}. Give the engine "
                f"and --window at least {needed + max(2048, needed // 2)}, or use fewer tools."
            )
        taken = round(min(fixed * scale, max(fixed * _MOST_FOR_FIXED, window / 4), window - _LEAST_ROOM))
        free = window - taken
        reserve = max(min(window // 11, free // 5, 16_384, cap or window), min(least_reply, free // 2))
        return cls(window, taken, reserve, scale, max(ratio or 1, 1) * _BLIND_MARGIN / scale)

    @property
    def room(self) -> int:
        """The high-water mark for the history."""
        return int((self.window - self.fixed - self.reserve) * (1 - _SLACK) / self.scale)

    def reply_room(self, size: float) -> int:
        """Some engines refuse a prompt whose size and cap pass the window together, so a large cap keeps well clear."""
        return max(self.reserve, self.window - round((self.fixed + size * self.scale) * _CAP_MARGIN) - 64)
