"""The one chart kit. A `Chart` turns values into SVG paths, and templates/chart.html writes them.

    chart = Chart("Error against rows", Axis("rows", 0, 500), Axis("error", 0, 0.2, share_text))
    chart.draw([(0, 0.18), (500, 0.02)], Style(BLUE, line=2), "estimate")

Names from users' files enter only as text, which the template escapes.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, floor, log1p, log10
from typing import NamedTuple

# Okabe and Ito's colours, which stay distinct under colour blindness, and three neutral ones.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY = "#cc79a7", "#56b4e9"
INK, GREY, FAINT = "#222222", "#8a929c", "#d5d9de"

# A marker is a path that starts at its point.
CIRCLE = "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"
RING = "m-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0"
DOT = "m-1.7 0a1.7 1.7 0 1 0 3.4 0a1.7 1.7 0 1 0-3.4 0"
SQUARE = "m-3.5-3.5h7v7h-7z"
DIAMOND = "m0-5 5 5-5 5-5-5z"
TRIANGLE = "m0-4.5 4.5 8h-9z"
WEDGE = "m0 4.5 4.5-8h-9z"
CROSS = "m-1.2-4.5h2.4v3.3h3.3v2.4h-3.3v3.3h-2.4v-3.3h-3.3v-2.4h3.3z"

LETTER_WIDTH, LINE_HEIGHT = 7, 13  # of the text, roughly, in the picture's units
TICK_GAP = 22  # the least space between the texts of two ticks
MOST_TICKS = 6  # on a linear axis
ROUND = (1, 5, 2, 3, 4, 6, 8, 1.5, 2.5, 3.5, 4.5, 7, 9, 1.2)  # on a log axis, the roundest first
DECADES = 5  # that have ticks on a log axis
LONGEST_LABEL = 24
ROW_HEIGHT, ROW_LETTERS = 22, 36  # of a chart with named rows; the letters of one row's names

XY = tuple[float, float]


def count_text(value: float) -> str:
    return f"{value:,.0f}"


def share_text(share: float) -> str:
    return f"{100 * share:z.4g}%"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    text: Callable[[float], str] = count_text
    # With this the scale is logarithmic above it and linear below, so that it has room for 0.
    log_above: float | None = None
    ticks: Sequence[float] = ()  # in place of round values

    def fraction(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        values = [self.low, self.high, value]
        if self.log_above:
            values = [log1p(each / self.log_above) for each in values]
        low, high, at = values
        return (at - low) / (high - low)

    def round_values(self) -> Sequence[float]:
        """Return the values that could have a tick, the most wanted first."""
        if self.ticks:
            return self.ticks
        if self.log_above:
            powers = [10.0 ** (floor(log10(self.high)) - down) for down in range(DECADES)]
            values = [0, *(factor * power for factor in ROUND for power in powers)]
            return [value for value in values if self.low <= value <= self.high]
        least = (self.high - self.low) / MOST_TICKS
        power = 10.0 ** floor(log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power > least)
        if self.text is count_text:
            step = max(step, 1)
        return [at * step for at in range(ceil(self.low / step), floor(self.high / step) + 1)]


@dataclass(frozen=True)
class Style:
    colour: str
    line: float = 0  # the width of the line that joins the points
    dashed: bool = False
    marker: str = ""
    hollow: bool = False
    opacity: float = 1


class Shape(NamedTuple):
    style: Style
    line: str = ""  # a path to stroke
    fill: str = ""  # a path to fill
    tooltip: str = ""


class Box(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass
class Chart:
    """What is drawn later lies on top. A style that is given a name enters the legend."""

    title: str  # for those who cannot see the picture
    x: Axis
    y: Axis
    width: int = 560
    height: int = 300
    shapes: list[Shape] = field(default_factory=list)
    labels: list[tuple[float, float, str, str]] = field(default_factory=list)  # x, y, anchor, text
    legend: dict[str, Style] = field(default_factory=dict)
    _taken: list[Box] = field(default_factory=list)  # by markers and labels

    @property
    def frame(self) -> Box:
        """The plotting area. The ticks' texts and the axes' titles lie outside it."""
        return Box(62, self.width - 22, 14, self.height - 42)

    def place(self, point: XY) -> XY:
        left, right, top, bottom = self.frame
        x = left + (right - left) * self.x.fraction(float(point[0]))
        y = bottom - (bottom - top) * self.y.fraction(float(point[1]))
        return round(x, 1), round(y, 1)

    def draw(self, points: Iterable[XY], style: Style, name: str = "", tooltip: str = "") -> None:
        """Draw a line through the points, a marker at each, or both, as the style says."""
        places = [self.place(point) for point in points]
        line = _path(places) if style.line and places else ""
        marked = dict.fromkeys(places if style.marker else ())
        markers = "".join(f"M{x:g} {y:g}{style.marker}" for x, y in marked)
        self._taken += [Box(x - 4, x + 4, y - 2, y + 2) for x, y in marked]
        self.shapes.append(Shape(style, line, markers, tooltip))
        if name:
            self.legend[name] = style

    def shade(self, corners: Iterable[XY], colour: str) -> None:
        area = _path([self.place(corner) for corner in corners]) + "z"
        self.shapes.append(Shape(Style(colour, opacity=0.09), fill=area))

    def label(self, point: XY, text: str) -> None:
        """Write beside a point, unless the text would cover a marker or a label on both sides."""
        text = _shortened(text, LONGEST_LABEL)
        x, y = self.place(point)
        width = LETTER_WIDTH * len(text)
        for anchor, at, left in (("start", x + 9, x + 9), ("end", x - 9, x - 9 - width)):
            box = Box(left, left + width, y - LINE_HEIGHT / 2, y + LINE_HEIGHT / 2)
            inside = self.frame.left <= box.left and box.right <= self.width
            if inside and not any(map(box.overlaps, self._taken)):
                self._taken.append(box)
                self.labels.append((round(at, 1), y, anchor, text))
                return

    def x_ticks(self) -> list[tuple[float, str]]:
        ticks = [(self.place((at, self.y.low))[0], self.x.text(at)) for at in self.x.round_values()]
        gap = TICK_GAP if self.x.log_above else 0  # evenly spaced ticks may stand closer
        return _with_room(ticks, lambda text: gap + LETTER_WIDTH * len(text))

    def y_ticks(self) -> list[tuple[float, str]]:
        ticks = [(self.place((self.x.low, at))[1], self.y.text(at)) for at in self.y.round_values()]
        return _with_room(ticks, lambda _: 2 * LINE_HEIGHT)


@dataclass
class RowChart(Chart):
    """A chart with a named row for each whole number of y, from 0 at the top."""

    names: Sequence[str] = ()

    @classmethod
    def of(cls, title: str, x: Axis, *columns: Sequence[str]) -> "RowChart":
        """With two columns of names, each row is about the one less the other."""
        rows = list(zip(*columns, strict=True))
        room = ROW_LETTERS // len(columns)
        names = [" \u2212 ".join(_shortened(name, room) for name in row) for row in rows]
        y = Axis("", len(rows) - 0.5, -0.5)
        return cls(title, x, y, height=56 + ROW_HEIGHT * len(rows), names=names)

    @cached_property
    def frame(self) -> Box:
        return super().frame._replace(left=20 + LETTER_WIDTH * max(map(len, self.names)))

    def y_ticks(self) -> list[tuple[float, str]]:
        return [(self.place((self.x.low, row))[1], name) for row, name in enumerate(self.names)]


def _shortened(text: str, letters: int) -> str:
    """Leave out the middle, since names often differ only at one end."""
    kept = letters // 2
    return text if len(text) <= letters else f"{text[: letters - kept - 1]}…{text[-kept:]}"


def _path(places: Sequence[XY]) -> str:
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in places)


def _with_room(
    ticks: list[tuple[float, str]], size: Callable[[str], float]
) -> list[tuple[float, str]]:
    """Keep each tick whose text is clear of those that were kept before it."""
    kept: list[tuple[float, str]] = []
    for at, text in ticks:
        if all(abs(at - other) >= (size(text) + size(its)) / 2 for other, its in kept):
            kept.append((at, text))
    return kept
