"""Laying out the plot of cost against estimated error, which templates/frontier.html draws.

A study's figures. No name from a user's file enters one, so none can be taken for markup.
"""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import floor, log1p, log10
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from votebound.views.cascade import money
from votebound_core.cascade.frontier import Costs, Point
from votebound_core.data.votes import Floats
from votebound_core.study.summary import (
    Arm,
    BoundCheck,
    Group,
    Line,
    Mean,
    Table,
    accuracy_table,
    ranked_groups,
)
from votebound_core.wording import counted, listed

WIDTH, HEIGHT = 560, 330
LEFT, RIGHT, TOP, BOTTOM = 52, 548, 30, 290  # the edges of the plotting area
INSET = 12  # between those edges and the outermost points
MOST_SINGLES, MOST_NAMES, LONGEST_NAME = 200, 12, 24
ROUND = (1, 5, 2, 3, 4, 6, 8, 1.5, 2.5, 3.5, 4.5, 7, 9, 1.2)  # times a power of ten, for ticks
LETTER, LINE = 6.6, 12  # about the width and the height of a letter

Box = tuple[float, float, float, float]  # left, right, top, bottom


@dataclass(frozen=True)
class Mark:
    x: int
    y: int
    text: str
    ends_here: bool = False  # the text runs up to this position, rather than from it


@dataclass(frozen=True)
class Plot:
    """Positions are in the picture's own units. The text of a point is its tooltip."""

    x_title: str
    x_ticks: list[Mark]
    y_ticks: list[Mark]
    frontier: list[Mark]
    chosen: Mark
    singles: list[Mark]
    committee: Mark
    ask_all: Mark
    names: list[Mark]
    singles_left_out: int
    size: tuple[int, int] = (WIDTH, HEIGHT)
    edges: Box = (LEFT, RIGHT, TOP, BOTTOM)


@dataclass(frozen=True)
class _Axis:
    """A scale that is linear below `unit` and logarithmic above it, so that it has room for 0."""

    low: float
    high: float
    unit: float
    start: int
    end: int

    def place(self, value: float) -> int:
        first, last, at = (log1p(each / self.unit) for each in (self.low, self.high, value))
        return round(self.start + (self.end - self.start) * (at - first) / (last - first))

    def ticks(self, room: Callable[[float], float]) -> list[float]:
        """Return round values, the roundest first, each with room for its text."""
        powers = [10.0 ** (floor(log10(self.high)) - down) for down in range(5)]
        found: list[float] = []
        for value in [0, *(m * power for m in ROUND for power in powers)]:
            gaps = (abs(self.place(value) - self.place(v)) - room(v) / 2 for v in found)
            if self.low <= value <= self.high and all(gap >= room(value) / 2 for gap in gaps):
                found.append(value)
        return found


def frontier_plot(costs: Costs) -> Plot:
    singles = sorted(costs.singles, key=lambda single: single.estimated_error)[:MOST_SINGLES]
    points = [*costs.frontier, *singles, costs.committee, costs.ask_all]
    errors, dearest = [point.estimated_error for point in points], costs.ask_all.cost or 1
    unit = max(costs.chosen.cost / 2, dearest / 1000)
    x = _Axis(0, dearest, unit, LEFT + INSET, RIGHT - INSET)
    least = floor(min(errors) * 100) / 100
    y = _Axis(least, max(*errors, least + 0.02), 0.02, BOTTOM - INSET, TOP + INSET)

    def mark(point: Point, name: str) -> Mark:
        text = f"{name}: {money(point.cost)}, {point.estimated_error:.1%}"
        return Mark(x.place(point.cost), y.place(point.estimated_error), text)

    marks = [mark(point, "") for point in points]
    named = zip(marks[len(costs.frontier) :], singles, strict=False)
    return Plot(
        x_title="mean cost for an item" if costs.priced else "mean calls for an item",
        x_ticks=[
            Mark(x.place(value), BOTTOM + 15, money(value))
            for value in x.ticks(lambda value: 30 + LETTER * len(money(value)))
        ],
        y_ticks=[
            Mark(LEFT - 6, y.place(value), f"{100 * value:.3g}%") for value in y.ticks(lambda _: 26)
        ],
        frontier=marks[: len(costs.frontier)],
        chosen=mark(costs.chosen, f"Chosen ({listed(costs.chosen.labelers, 4)})"),
        singles=[mark(single, single.labelers[0]) for single in singles],
        committee=mark(costs.committee, f"Committee ({listed(costs.committee.labelers, 13)})"),
        ask_all=mark(costs.ask_all, "Weighted vote of all"),
        names=_names([Mark(at.x, at.y, single.labelers[0]) for at, single in named], marks),
        singles_left_out=len(costs.singles) - len(singles),
    )


def _names(wanted: Sequence[Mark], points: Sequence[Mark]) -> list[Mark]:
    """Put each name to the right or left of its point, where it covers no other name or point."""
    taken: list[Box] = [(at.x - 4, at.x + 4, at.y - 2, at.y + 2) for at in points]
    found = []
    for at in wanted[:MOST_NAMES]:
        text = at.text if len(at.text) <= LONGEST_NAME else at.text[: LONGEST_NAME - 1] + "…"
        width = LETTER * len(text)
        for left in (at.x + 9, at.x - 9 - width):
            box = (left, left + width, at.y - LINE / 2, at.y + LINE / 2)
            if LEFT <= left <= WIDTH - width and not any(_overlap(box, b) for b in taken):
                taken.append(box)
                found.append(Mark(round(left + width * (left < at.x)), at.y, text, left < at.x))
                break
    return found


def _overlap(one: Box, other: Box) -> bool:
    return one[0] < other[1] and other[0] < one[1] and one[2] < other[3] and other[2] < one[3]


# Okabe and Ito's colours, which stay distinct under colour blindness. Markers differ too.
BLUE, ORANGE, GREEN, RED, PINK, SKY, INK = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#222222",
)  # fmt: skip
FAINT = "#d5d9de"
STYLES = {
    "triple": (ORANGE, "^"),
    "pairwise": (GREEN, "s"),
    "joint": (BLUE, "o"),
    "weighted": (PINK, "D"),
    "cascade": (RED, "*"),
    "default": (INK, "X"),
    "adversarial": (RED, "v"),
    "best-single": (SKY, "p"),
    "dawid-skene": (GREEN, "P"),
    "logistic": (BLUE, "d"),
    "majority": (INK, "<"),
    "majority-flip": (ORANGE, ">"),
}


def accuracy_figure(lines: Sequence[Line], groups: Sequence[Group] | None = None) -> Figure:
    """Accuracy against the amount of gold: a row for each group, with ours beside the baselines."""
    groups = ranked_groups(lines) if groups is None else groups
    figure = Figure(figsize=(10.5, 1 + 2.9 * len(groups)), layout="constrained")
    grid = figure.subplots(len(groups), 2, sharey="row", squeeze=False)
    for group, row in zip(groups, grid, strict=True):
        table = accuracy_table(lines, group)
        for axes, ours in zip(row, (True, False), strict=True):
            _panel(axes, table, ours)
            kind = "votebound's methods" if ours else "baselines"
            title = f"{group.name} ({counted(len(group.tasks), 'task')}): {kind}"
            axes.set_title(title, loc="left", fontsize=10)
        row[0].set_ylabel("mean accuracy")
    for axes, ours in zip(grid[-1], (True, False), strict=True):
        axes.set_xlabel("amount of gold")
        _legend(axes, [arm for arm in table if arm.ours == ours])
    return figure


def bound_figure(check: BoundCheck) -> Figure:
    """Each trial's bound against its true error. Points under the diagonal are too low."""
    figure = Figure(figsize=(2.9, 2.8), layout="constrained")
    axes = figure.subplots()
    bounds, errors, low = np.array(check.bounds), np.array(check.errors), np.array(check.too_low)
    top = 1.05 * max(bounds.max(), errors.max(), 0.05)
    axes.fill_between([0, top], [0, top], color=RED, alpha=0.06, linewidth=0)
    axes.plot([0, top], [0, top], color=INK, linewidth=0.7)
    size, alpha = (16, 0.75) if len(low) < 200 else (6, 0.4)
    for chosen, colour in ((~low, BLUE), (low, RED)):
        # As pixels, thousands of points take no more room than a few.
        points = errors[chosen], bounds[chosen]
        axes.scatter(*points, s=size, c=colour, alpha=alpha, linewidths=0, rasterized=True)
    span = (-0.02 * top, top)
    axes.set(xlim=span, ylim=span, xlabel="true error", ylabel="bound")
    _tidy(axes)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def data_url(figure: Figure) -> str:
    """A figure as an SVG image for a page, the same bytes each time."""
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "votebound", "svg.image_inline": True}):
        figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _panel(axes: Axes, table: Table, ours: bool) -> None:
    """Draw one family of methods in colour, over the other in grey."""
    amounts = list(next(iter(table.values())))
    coloured = [arm for arm in table if arm.ours == ours]
    for arm, row in table.items():
        # A count of labels and a share of them are not points on one line.
        for _, part in groupby(enumerate(amounts), key=lambda each: each[1].endswith("%")):
            places, means = zip(*((at, row[gold]) for at, gold in part), strict=True)
            if arm in coloured:  # a little apart, so that error bars do not hide each other
                shift = 0.03 * (coloured.index(arm) - (len(coloured) - 1) / 2)
                _curve(axes, arm, np.array(places) + shift, means)
            else:
                axes.plot(places, _values(means), ".-", color=FAINT, linewidth=1, ms=3, zorder=1)
    axes.set_xticks(range(len(amounts)), amounts)
    axes.set_xlim(-0.4, len(amounts) - 0.6)
    _tidy(axes)


def _curve(axes: Axes, arm: Arm, places: Floats, means: Sequence[Mean]) -> None:
    (colour, marker), values = _style(arm), _values(means)
    errors = [mean.standard_error or 0 for mean in means]
    axes.vlines(places, values - errors, values + errors, colour, linewidth=0.8, alpha=0.5)
    axes.plot(places, values, color=colour, linestyle=_dashes(arm), linewidth=1.4)
    faces = [colour if mean.complete else "white" for mean in means]
    axes.scatter(places, values, 22, faces, marker=marker, edgecolors=colour, zorder=3)


def _legend(axes: Axes, shown: Sequence[Arm]) -> None:
    keys = [
        Line2D([], [], color=colour, marker=marker, ms=5, linestyle=_dashes(arm), label=arm.name)
        for arm, (colour, marker) in zip(shown, map(_style, shown), strict=True)
    ]
    axes.legend(
        handles=keys,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=3,
        frameon=False,
        fontsize=8.5,
        handlelength=3,
        columnspacing=1,
    )


def _values(means: Sequence[Mean]) -> Floats:
    return np.array([mean.value for mean in means], dtype=float)  # NaN leaves a gap


def _style(arm: Arm) -> tuple[str, str]:
    return STYLES.get(arm.method, (INK, "o"))


def _dashes(arm: Arm) -> Literal["-", "--"]:
    return "--" if arm.estimator == "plugin" else "-"


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#8a929c")
    axes.tick_params(labelsize=8.5, color="#8a929c", labelleft=True)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    axes.grid(axis="y", color="#eef0f3")
    axes.set_axisbelow(True)
