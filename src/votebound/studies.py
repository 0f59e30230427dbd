"""A stored study's scores, as rows and as files."""

from pathlib import Path
from typing import Any

from votebound.runs import Run, check_outputs
from votebound_core.study.design import Score
from votebound_core.study.summary import ranked_groups
from votebound_io.writing import write_table
from votebound_models.results import study_scores

RESULTS, PAGE = "results.csv", "report.html"
_FIRST = ("task", "method", "gold", "seed", "accuracy", "estimator")
_LAST = ("potential", "group", "cost", "applies")  # a new column must not move a released one
_BETWEEN = [name for name in Score.__annotations__ if name not in _FIRST + _LAST]
COLUMNS = (*_FIRST, *_BETWEEN, *_LAST)


def score_rows(run: Run) -> list[dict[str, Any]]:
    lines = study_scores(run.database, run.id)
    groups = ranked_groups(lines, run.record.settings["study"]["paper"])
    numbers = {task: group.number for group in groups for task in group.tasks}
    return [
        {"run": run.id}
        | dict.fromkeys(COLUMNS)
        | vars(score)
        | {"task": task, "potential": potential, "group": numbers[task]}
        for task, potential, score in lines
    ]


def export_study(run: Run, folder: Path) -> None:
    rows = score_rows(run)
    check_outputs(folder, (RESULTS, PAGE))
    write_table(folder / RESULTS, {key: [row[key] for row in rows] for key in COLUMNS})
    run.report(folder / PAGE)
