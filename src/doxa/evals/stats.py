"""Intervals for measured shares."""

import math

_Z95 = 1.959964


def wilson(successes: float, trials: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share. With no trials, any share is possible."""
    if not trials:
        return 0.0, 1.0
    share, weight = successes / trials, _Z95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0.0, centre - reach) if successes else 0.0, min(1.0, centre + reach) if successes < trials else 1.0
