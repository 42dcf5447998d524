"""The probe's outcomes as cells with intervals, and as a plot."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median

from msgspec import Struct

from doxa.evals.probe import ARMS, Arm, Outcome
from doxa.evals.probe_cases import Series
from doxa.evals.stats import wilson

_TITLES: dict[Series, str] = {"present": "Keys in the table", "absent": "Absent keys", "prose": "Prose control"}
_LOOKS = {"bare": ("bare", "#c2571a"), "doxa": ("through doxa", "#1f6fb2")}


class Cell(Struct, frozen=True):
    """`depth` is None where the cell spans all depths. `distance` is the median of rows to the value that was given."""

    arm: Arm
    series: Series
    size: int
    depth: int | None
    asked: int
    skipped: int
    right: int
    accuracy: float | None
    interval: tuple[float, float]
    in_prompt: int
    misses: dict[str, int]
    distance: float | None
    prompt_tokens: int | None
    cached_tokens: int | None


class Report(Struct, frozen=True):
    run: str
    by_size: list[Cell]
    by_depth: list[Cell]


def summarise(outcomes: Sequence[Outcome]) -> Report:
    with_depth = [outcome for outcome in outcomes if outcome.depth is not None]
    return Report(outcomes[0].run, _cells(outcomes, lambda _: None), _cells(with_depth, lambda outcome: outcome.depth))


def _cells(outcomes: Sequence[Outcome], depth_of: Callable[[Outcome], int | None]) -> list[Cell]:
    groups: dict[tuple[Arm, Series, int, int | None], list[Outcome]] = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda o: (list(_TITLES).index(o.series), o.size, o.arm)):
        groups[outcome.arm, outcome.series, outcome.size, depth_of(outcome)].append(outcome)
    cells = []
    for place, group in groups.items():
        asked = [outcome for outcome in group if outcome.mark]
        misses = Counter(str(outcome.mark) for outcome in asked)
        right = misses.pop("right", 0)
        distances = [abs(outcome.distance) for outcome in asked if outcome.distance is not None]
        cells.append(
            Cell(
                *place,
                asked=len(asked),
                skipped=len(group) - len(asked),
                right=right,
                accuracy=right / len(asked) if asked else None,
                interval=wilson(right, len(asked)),
                in_prompt=sum(outcome.in_prompt for outcome in asked),
                misses=dict(misses.most_common()),
                distance=median(distances) if distances else None,
                prompt_tokens=_mean([outcome.prompt_tokens for outcome in asked]),
                cached_tokens=_mean([outcome.cached_tokens for outcome in asked]),
            )
        )
    return cells


def _mean(counts: Sequence[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return round(mean(known)) if known else None


def plot(report: Report, path: Path) -> None:
    """Accuracy by size for each series, and by depth over the sizes that both arms could be asked."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6.4), layout="constrained")
    axes = list(figure.subplots(2, 2, sharey=True).flat)
    by_size = dict(zip(_TITLES, (axes[0], axes[2], axes[3]), strict=True))
    sizes = sorted({cell.size for cell in report.by_size})
    fitting = {c.size for c in report.by_size if c.arm == "bare" and c.series == "present" and c.asked} or set(sizes)

    def draw(number: int, arm: Arm, points: dict[float, tuple[int, int]]) -> None:
        label, colour = _LOOKS[arm]
        shares = {x: (right / asked, *wilson(right, asked)) for x, (right, asked) in points.items() if asked}
        middle, low, high = ([100 * share[n] for share in shares.values()] for n in range(3))
        axes[number].plot(list(shares), middle, "o-" if arm == "doxa" else "s--", color=colour, label=label)
        axes[number].fill_between(list(shares), low, high, color=colour, alpha=0.13, linewidth=0)

    for arm in ARMS:
        for series, panel in by_size.items():
            cells = [cell for cell in report.by_size if (cell.arm, cell.series) == (arm, series)]
            draw(axes.index(panel), arm, {sizes.index(cell.size): (cell.right, cell.asked) for cell in cells})
            for cell in cells:
                if not cell.asked:
                    panel.text(sizes.index(cell.size), 2, "does\nnot fit", ha="center", size=8, color=_LOOKS[arm][1])
            panel.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes])
            panel.set(title=_TITLES[series], xlabel="Length, in pairs" if series == "prose" else "Pairs")
            panel.set_xlim(-0.4, len(sizes) - 0.6)
        depths: dict[float, tuple[int, int]] = {}
        for cell in report.by_depth:
            if (cell.arm, cell.series) == (arm, "present") and cell.size in fitting:
                right, asked = depths.get(cell.depth or 0, (0, 0))
                depths[cell.depth or 0] = right + cell.right, asked + cell.asked
        draw(1, arm, depths)
    axes[1].set(title=f"By depth, at {', '.join(map(str, sorted(fitting)))} pairs", xlabel="Depth of the key, %")
    for panel in axes:
        panel.set_ylim(-4, 104)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supylabel("Right answers, % (with 95% Wilson intervals)", size=10)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
