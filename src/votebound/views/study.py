"""What the page of a study shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from votebound.views.cascade import money
from votebound.views.charts import accuracy_figure, bound_figure, data_url
from votebound_core.settings import Settings
from votebound_core.study.summary import (
    Arm,
    Group,
    Mean,
    accuracy_table,
    all_tasks,
    bound_checks,
    gold_amounts,
    mean_costs,
    ranked_groups,
    reasons,
)
from votebound_models.database import Database
from votebound_models.results import study_scores
from votebound_models.values import RunRecord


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


def study_content(db: Database, run: RunRecord) -> dict[str, Any]:
    lines, paper = study_scores(db, run.id), run.settings["study"]["paper"]
    if not lines:
        return {"paper": paper, "groups": []}
    groups, amounts, checks = ranked_groups(lines, paper), gold_amounts(lines), bound_checks(lines)
    whole = all_tasks(lines)
    shown = [*groups, whole] if len(groups) > 1 else [whole]
    tables = {group: accuracy_table(lines, group) for group in shown}
    costs = {group: mean_costs(lines, group) for group in shown}

    def column(title: str, subtitle: str, group: Group, gold: str) -> StudyColumn:
        means, cost = {arm: row[gold] for arm, row in tables[group].items()}, costs[group].get(gold)
        return StudyColumn(title, subtitle, means, None if cost is None else money(cost))

    return {
        "paper": paper,
        "confidence": Settings().confidence,
        "whole": whole,
        "groups": groups,
        "amounts": amounts,
        "overall": [column(f"Gold {gold}", "", whole, gold) for gold in amounts],
        "by_group": {
            gold: [column(group.name, _members(group.tasks), group, gold) for group in shown]
            for gold in amounts
        },
        "curves": [(group, data_url(accuracy_figure(lines, [group]))) for group in shown],
        "checks": checks,
        "checks_by_gold": [bound_checks(lines, gold) for gold in amounts],
        "scatters": [(check, data_url(bound_figure(check))) for check in checks if check.bounds],
        "reasons": reasons(lines),
    }


def _members(tasks: Sequence[str]) -> str:
    return tasks[0] if len(tasks) == 1 else f"{len(tasks):,} tasks"
