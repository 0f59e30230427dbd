"""What `estimate` says of the slices' shares and their differences, and its page."""

from collections.abc import Callable, Sequence
from math import ceil, floor
from statistics import median
from typing import NamedTuple

from msgspec import structs

from votebound.views import Paragraphs, Section, TextTable
from votebound.views.charts import (
    BLUE,
    CIRCLE,
    DIAMOND,
    FAINT,
    GREY,
    INK,
    ORANGE,
    Axis,
    RowChart,
    Style,
    share_text,
)
from votebound.views.result import UNDER_READ, sizes, what_was_read
from votebound_core.estimates import Estimates, Figure
from votebound_core.version import __version__
from votebound_core.wording import at_least, at_most, counted, level, percent, slice_name

MOST_SHOWN = 45  # differences of one class, which are all those of ten slices
LEAST_RANGE = 0.02  # of a chart's axis
ABOUT = (
    "The figures are about this file's rows, and say nothing of other items. They take a person's "
    "labels as right. The intervals are checked by simulation, and have no proof."
)


class ClassView(NamedTuple):
    """One class's figures, as they are shown."""

    name: str
    shares: list[Figure]
    differences: list[Figure]  # each with its leading slice first, and the clearest first
    left_out: int  # further differences


def estimate_section(found: Estimates) -> Section:
    tables = [table for view in _class_views(found) for table in _tables(found, view)]
    return Section(f"{found.task.name}: {_sizes(found)}", _paragraphs(found), tables)


def estimate_page(found: Estimates) -> str:
    from votebound.views.pages import render  # it loads the database's code, which is slow

    classes = []
    for view in _class_views(found):
        charts = [_share_chart(found, view)]
        if view.differences:
            charts.append(_difference_chart(found, view))
        classes.append(list(zip(charts, _tables(found, view), strict=True)))
    content = {"found": found, "sizes": _sizes(found), "paragraphs": _paragraphs(found)}
    return render("estimate.html", content | {"classes": classes, "version": __version__})


def _sizes(found: Estimates) -> str:
    task, slices = found.task, len({each.slice for each in found.shares})
    gold = sum(each.gold_rows for each in found.shares[:slices])
    return f"{sizes(len(task.gold), len(task.labelers), gold)}, {counted(slices, 'slice')}"


def _class_views(found: Estimates) -> list[ClassView]:
    """Of two classes only the higher is shown, since the other is the rest."""
    names = list(dict.fromkeys(each.name for each in found.shares))
    views = []
    for name in names[-1:] if len(found.task.classes) == 2 else names:
        shares = [each for each in found.shares if each.name == name]
        # A difference with no gold behind it says nothing, unless the known labels settle it.
        known = (each for each in found.differences if each.estimate is not None or each.settled)
        differences = [_leader_first(each) for each in known if each.name == name]
        differences.sort(key=lambda each: (-_simultaneous(each)[0], each.slice, each.versus))
        left_out = max(0, len(differences) - MOST_SHOWN)
        views.append(ClassView(name, shares, differences[:MOST_SHOWN], left_out))
    return views


def _simultaneous(difference: Figure) -> tuple[float, float]:
    assert difference.simultaneous_low is not None and difference.simultaneous_high is not None
    return difference.simultaneous_low, difference.simultaneous_high


def _leader_first(difference: Figure) -> Figure:
    lead, (low, high) = difference.estimate, _simultaneous(difference)
    if (high if lead is None else lead) >= 0:
        return difference
    return structs.replace(
        difference,
        slice=difference.versus,
        versus=difference.slice,
        estimate=lead and -lead,
        low=-difference.high,
        high=-difference.low,
        simultaneous_low=-high,
        simultaneous_high=-low,
        voted=-difference.voted,
    )


def _paragraphs(found: Estimates) -> Paragraphs:
    task = found.task
    read = what_was_read(task.roles, task.classes, task.labelers)
    paragraphs = [
        ("Read", f"{read} Slices: column {found.by}."),
        ("Scope", ABOUT),
        ("Differences", _settled(found)),
        ("More labels", _more_labels(found)),
        *(("Note", note.text()) for note in found.notes if note.code not in UNDER_READ),
    ]
    return [(label, text) for label, text in paragraphs if text]


def _settled(found: Estimates) -> str:
    if not found.comparisons:
        return ""
    # Of two classes, each difference is listed for both.
    settled = sum(bool(each.settled) for each in found.differences[: found.comparisons])
    if found.comparisons == 1:
        return f"The difference is {'' if settled else 'not '}settled at {level(found.confidence)}."
    return (
        f"Settled: {settled:,} of {found.comparisons:,}. With {level(found.confidence)} "
        "confidence, all that are settled have the right sign."
    )


def _more_labels(found: Estimates) -> str:
    needed = [each.more_labels for each in found.shares if each.more_labels]
    if not needed:
        return ""
    return (
        f"About {_rough(median(needed))} more in each slice would halve a typical interval. Choose "
        "the number beforehand, since labeling until a difference is settled makes a false one "
        "likelier."
    )


def _rough(count: float) -> str:
    return f"{float(f'{ceil(count):.2g}'):,.0f}"


def _tables(found: Estimates, view: ClassView) -> list[TextTable]:
    differences = [_difference_table(found, view)] if view.differences else []
    return [_share_table(found, view), *differences]


def _share_table(found: Estimates, view: ClassView) -> TextTable:
    shares, title = view.shares, f"share of class {view.name}"
    columns: dict[str, Sequence[object]] = {
        "slice": [slice_name(each.slice) for each in shares],
        title: [percent(each.estimate) for each in shares],
        f"{level(found.confidence)} interval": [
            f"{at_least(each.low)} to {at_most(each.high)}" for each in shares
        ],
        "by the votes": [percent(each.voted) for each in shares],
        "items": [f"{each.items:,}" for each in shares],
        "gold": [f"{each.gold_rows:,}" for each in shares],
    }
    caption = (
        "Each interval holds by itself, not jointly with the others. The share by the votes takes "
        "them as right, and so has their bias."
    )
    others = [name for name in found.task.classes if name != view.name]
    if len(others) == 1:
        caption += f" The rest of each slice has the class {others[0]}."
    return TextTable.of_columns(f"The {title}", columns, caption)


def _difference_table(found: Estimates, view: ClassView) -> TextTable:
    shown, title = view.differences, f"lead in class {view.name}"
    columns: dict[str, Sequence[object]] = {
        "slice": [slice_name(each.slice) for each in shown],
        "versus": [slice_name(each.versus or "") for each in shown],
        title: ["-" if each.estimate is None else f"{100 * each.estimate:+z.1f}" for each in shown],
        f"{level(found.confidence)} interval": [_points(each.low, each.high) for each in shown],
    }
    caption = "Differences are in percentage points. One is settled if its interval leaves out 0."
    if found.comparisons > 1:
        columns["simultaneous"] = [_points(*_simultaneous(each)) for each in shown]
        caption = (
            "Differences are in percentage points. The first interval holds by itself. The "
            f"simultaneous ones hold for all {found.comparisons:,} differences at once, and a "
            "difference is settled if that one leaves out 0."
        )
    columns["settled"] = ["yes" if each.settled else "no" for each in shown]
    if any(each.more_labels for each in shown):
        columns["more labels"] = [each.more_labels and _rough(each.more_labels) for each in shown]
        caption += (
            " The last column says roughly how many more labels, in the two slices together, would "
            "settle it if the lead is as estimated."
        )
    if view.left_out:
        caption += f" These are the clearest; `--json` also lists the other {view.left_out:,}."
    return TextTable.of_columns(f"Differences in class {view.name}", columns, caption)


def _points(low: float, high: float) -> str:
    """Round an interval outward, so that the printed one still holds."""
    return f"{floor(low * 1000 + 1e-6) / 10:+.1f} to {ceil(high * 1000 - 1e-6) / 10:+.1f}"


def _axis(title: str, values: Sequence[float], text: Callable[[float], str], least: int) -> Axis:
    """Return an axis with room for these values, which lie from `least` to 1."""
    room = max(LEAST_RANGE / 2, (max(values) - min(values)) / 20)
    return Axis(title, max(least, min(values) - room), min(1, max(values) + room), text)


def _share_chart(found: Estimates, view: ClassView) -> RowChart:
    values = [value for each in view.shares for value in (each.low, each.high, each.voted)]
    chart = RowChart.of(
        f"The share of {view.name} in each slice",
        _axis("share of the slice", values, share_text, least=0),
        [slice_name(each.slice) for each in view.shares],
    )
    interval = f"{level(found.confidence)} interval"
    for row, each in enumerate(view.shares):
        chart.draw([(each.low, row), (each.high, row)], Style(BLUE, line=2.5), interval)
        chart.draw([(each.voted, row)], Style(ORANGE, marker=DIAMOND, hollow=True), "by the votes")
        if each.estimate is not None:
            chart.draw([(each.estimate, row)], Style(BLUE, marker=CIRCLE), "estimate")
    return chart


def _difference_chart(found: Estimates, view: ClassView) -> RowChart:
    values = [0, *(end for each in view.differences for end in _simultaneous(each))]
    chart = RowChart.of(
        f"The differences between slices in the share of {view.name}",
        _axis("lead in percentage points", values, lambda lead: f"{100 * lead:z.4g}", least=-1),
        [slice_name(each.slice) for each in view.differences],
        [slice_name(each.versus or "") for each in view.differences],
    )
    chart.draw([(0, chart.y.low), (0, chart.y.high)], Style(INK, line=1, dashed=True))
    for row, each in enumerate(view.differences):
        colour, name = (BLUE, "settled") if each.settled else (GREY, "not settled")
        if found.comparisons > 1:
            ends = [(end, row) for end in _simultaneous(each)]
            chart.draw(ends, Style(FAINT, line=8), "simultaneous interval")
        pair = f"{slice_name(each.slice)} versus {slice_name(each.versus or '')}"  # in full
        chart.draw([(each.low, row), (each.high, row)], Style(colour, line=2.5), tooltip=pair)
        if each.estimate is not None:
            chart.draw([(each.estimate, row)], Style(colour, marker=CIRCLE), name, pair)
    return chart
