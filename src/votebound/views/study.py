"""A study in words, tables and charts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from votebound.stored import STUDY_PAGE, STUDY_RESULTS, StoredRun
from votebound.views import Block, TextTable, charts
from votebound.views.cascade import money
from votebound.views.charts import Axis, Chart, Style
from votebound_core.settings import Settings
from votebound_core.study.summary import (
    CERTIFIED,
    WORST_CASE,
    Arm,
    BoundCheck,
    Group,
    Mean,
    Table,
    accuracy_table,
    all_tasks,
    bound_checks,
    gold_amounts,
    mean_costs,
    ranked_groups,
    reasons,
)
from votebound_core.wording import counted, level, percent
from votebound_models.results import study_scores

# Our methods and the baselines are drawn in separate charts, so they can share colours.
STYLES = {
    "triple": (charts.ORANGE, charts.TRIANGLE),
    "pairwise": (charts.GREEN, charts.SQUARE),
    "joint": (charts.BLUE, charts.CIRCLE),
    "weighted": (charts.PINK, charts.DIAMOND),
    "cascade": (charts.RED, charts.WEDGE),
    "default": (charts.INK, charts.CROSS),
    "adversarial": (charts.RED, charts.WEDGE),
    "best-single": (charts.SKY, charts.CIRCLE),
    "dawid-skene": (charts.GREEN, charts.CROSS),
    "logistic": (charts.BLUE, charts.DIAMOND),
    "majority": (charts.INK, charts.SQUARE),
    "majority-flip": (charts.ORANGE, charts.TRIANGLE),
}
SHIFT = 0.03  # of the space between two amounts, so that error bars do not hide each other
MANY_TRIALS = 200  # from here on, each gets a smaller marker
AMOUNTS_IN_A_TABLE = 6  # on the terminal
INCOMPLETE = "A mean that lacks some trials, which gave no answer, cannot be compared with others."


@dataclass(frozen=True)
class StudyColumn:
    """Every method's mean for one group and amount of gold."""

    title: str
    subtitle: str
    means: dict[Arm, Mean]
    cost: str | None  # the cascade's, for an item

    @property
    def best(self) -> float | None:
        """Among the means that cover every trial, as the others cannot be compared."""
        values = (mean.value for mean in self.means.values() if mean.complete)
        return max((value for value in values if value is not None), default=None)


def study_blocks(run: StoredRun, task: str | None, out: Path | None) -> list[Block]:
    """Give the mean accuracies over all the tasks or one, and how often each bound was too low."""
    lines = [line for line in study_scores(run.database, run.id) if task in (None, line[0])]
    if not lines:
        return []
    group, amounts = all_tasks(lines), gold_amounts(lines)
    table = accuracy_table(lines, group)
    tasks = counted(len(group.tasks), "task")
    over = "tasks" if len(group.tasks) > 1 else "seeds"
    blocks: list[Block] = [f"Mean accuracy in % on {tasks}, ± its standard error over {over}"]
    for start in range(0, len(amounts), AMOUNTS_IN_A_TABLE):
        columns: dict[str, Sequence[object]] = {"method": [arm.name for arm in table]}
        for gold in amounts[start : start + AMOUNTS_IN_A_TABLE]:
            cells = (mean_words(row[gold]) for row in table.values())
            columns[f"gold {gold}"] = [" ".join(filter(None, words)) for words in cells]
        blocks.append(TextTable.of_columns("Mean accuracy", columns, ""))
    if any(m.answered and not m.complete for row in table.values() for m in row.values()):
        blocks.append(INCOMPLETE)
    if costs := mean_costs(lines, group):
        each = "; ".join(f"{money(cost)} with gold {gold}" for gold, cost in costs.items())
        blocks.append(
            f"The cascade's mean cost for an item (in calls, without `--prices`): {each}."
        )
    if checks := bound_checks(lines):
        blocks.append(_bounds_table(checks))
    where = f"`votebound results {run.id} --out DIR` writes the scores and the page."
    if out:
        where = f"Scores: {out / STUDY_RESULTS}. Page: {out / STUDY_PAGE}."
    return [*blocks, f"Stored as run {run.id} in {run.database.name}. {where}"]


def mean_words(mean: Mean) -> tuple[str, str, str]:
    """Return a mean accuracy, its standard error and the trials that it lacks, each as text."""
    if mean.value is None:
        return "no answer" if mean.applies else "does not apply", "", ""
    error = "" if mean.standard_error is None else f"± {100 * mean.standard_error:.1f}"
    lacks = "" if mean.complete else f"lacks {mean.trials - mean.answered:,} of {mean.trials:,}"
    return f"{100 * mean.value:.1f}", error, lacks


def _bounds_table(checks: Sequence[BoundCheck]) -> TextTable:
    rows = []
    for check in checks:
        too_low = excess = "-"
        if check.excess is not None:
            too_low = f"{check.below:,} of {len(check.bounds):,} ({percent(check.share_below)})"
            excess = f"{100 * check.excess:+z.1f} points"
        means = percent(check.mean_bound), percent(check.mean_error)
        rows.append((check.field, check.arm.name, too_low, *means, excess, f"{check.absent:,}"))
    confidence = Settings().confidence
    caption = (
        f"`{CERTIFIED}` is the guarantee: at {level(confidence)} confidence, it may be too low in "
        f"{level(1 - confidence)} of trials. `{WORST_CASE}` holds only if the estimated error "
        "rates are right, and is not a guarantee. The true error is that on the test rows, and the "
        "excess is the bound minus it."
    )
    header = ("bound", "method", "too low", "mean bound", "true error", "excess", "not given")
    return TextTable("Bounds against true errors", header, rows, caption)


def study_content(run: StoredRun) -> dict[str, Any]:
    """Return what templates/study.html shows."""
    lines = study_scores(run.database, run.id)
    paper = run.record.settings["study"]["paper"]
    if not lines:
        return {"paper": paper, "groups": []}
    groups, amounts, checks = ranked_groups(lines, paper), gold_amounts(lines), bound_checks(lines)
    whole = all_tasks(lines)
    shown = [*groups, whole] if len(groups) > 1 else [whole]
    tables = {group: accuracy_table(lines, group) for group in shown}
    costs = {group: mean_costs(lines, group) for group in shown}

    def column(title: str, subtitle: str, group: Group, gold: str) -> StudyColumn:
        means = {arm: row[gold] for arm, row in tables[group].items()}
        cost = costs[group].get(gold)
        return StudyColumn(title, subtitle, means, None if cost is None else money(cost))

    return {
        "paper": paper,
        "mean_words": mean_words,
        "incomplete": INCOMPLETE,
        "bounds": _bounds_table(checks),
        "whole": whole,
        "groups": groups,
        "amounts": amounts,
        "overall": [column(f"Gold {gold}", "", whole, gold) for gold in amounts],
        "by_group": {
            gold: [column(group.name, _members(group.tasks), group, gold) for group in shown]
            for gold in amounts
        },
        "curves": [each for group in shown for each in accuracy_charts(group, tables[group])],
        "checks": checks,
        "checks_by_gold": [bound_checks(lines, gold) for gold in amounts],
        "scatters": [(check, bound_chart(check)) for check in checks if check.bounds],
        "reasons": reasons(lines),
    }


def _members(tasks: Sequence[str]) -> str:
    return tasks[0] if len(tasks) == 1 else f"{len(tasks):,} tasks"


def accuracy_charts(group: Group, table: Table) -> list[tuple[str, Chart]]:
    """Chart accuracy against the amount of gold: our methods, then the baselines, with captions."""
    means = [mean for row in table.values() for mean in row.values()]
    ends = [end for mean in means for end in _error_bar(mean)] or [0, 1]
    margin = max(0.05 * (max(ends) - min(ends)), 0.002)
    y = Axis("mean accuracy", min(ends) - margin, max(ends) + margin, charts.share_text)
    amounts = list(next(iter(table.values())))
    places = range(len(amounts))
    x = Axis("amount of gold", -0.4, places[-1] + 0.4, lambda at: amounts[int(at)], ticks=places)
    found = []
    for ours, family in ((True, "votebound's methods"), (False, "baselines")):
        chart = Chart(f"{group.name}: mean accuracy of {family} against gold", x, y, 520, 280)
        coloured = [arm for arm in table if arm.ours == ours]
        for arm, row in table.items():
            if arm not in coloured:
                _draw_curve(chart, row, Style(charts.FAINT, line=1, marker=charts.DOT))
        for at, arm in enumerate(coloured):
            colour, marker = STYLES[arm.method]
            style = Style(colour, line=1.6, dashed=arm.estimator == "plugin", marker=marker)
            _draw_curve(chart, table[arm], style, arm.name, SHIFT * (at - len(coloured) // 2))
        found.append((f"{group.name} ({_members(group.tasks)}): {family}", chart))
    return found


def _draw_curve(
    chart: Chart, row: dict[str, Mean], style: Style, name: str = "", shift: float = 0
) -> None:
    """Draw one method's means. Only a named curve has error bars and enters the legend."""
    points = {
        gold: (at + shift, mean.value)
        for at, (gold, mean) in enumerate(row.items())
        if mean.value is not None
    }
    for one, other in pairwise(row):
        # A count of labels and a share of them are not points on one line.
        if one in points and other in points and one.endswith("%") == other.endswith("%"):
            chart.draw([points[one], points[other]], replace(style, marker=""))
    for gold, (x, y) in points.items():
        if name:
            chart.legend[name] = style
            bar = [(x, end) for end in _error_bar(row[gold])]
            chart.draw(bar, Style(style.colour, line=1, opacity=0.5))
        marker = replace(style, line=0, hollow=not row[gold].complete)
        chart.draw([(x, y)], marker, tooltip=name and f"{name}: {y:.1%}")


def _error_bar(mean: Mean) -> list[float]:
    if mean.value is None:
        return []
    error = mean.standard_error or 0
    return [mean.value - error, mean.value + error]


def bound_chart(check: BoundCheck) -> Chart:
    """Plot each trial's bound against its true error. Points under the diagonal are too low."""
    top = 1.05 * max(*check.bounds, *check.errors, 0.05)
    chart = Chart(
        f"{check.field} of {check.arm.name} against the true error",
        Axis("true error", 0, top, charts.share_text),
        Axis("bound", 0, top, charts.share_text),
        width=280,
        height=252,
    )
    chart.shade([(0, 0), (top, top), (top, 0)], charts.RED)
    chart.draw([(0, 0), (top, top)], Style(charts.INK, line=0.7))
    marker = charts.CIRCLE if len(check.bounds) < MANY_TRIALS else charts.DOT
    trials = list(zip(check.errors, check.bounds, check.too_low, strict=True))
    for too_low, colour in ((False, charts.BLUE), (True, charts.RED)):
        points = [(error, bound) for error, bound, low in trials if low == too_low]
        chart.draw(points, Style(colour, marker=marker, opacity=0.6))
    return chart
