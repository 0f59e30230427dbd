"""What can be done with one table of votes and no database: inspect, sample and bound.

Each function takes a path or a data frame, and the options of its command as keywords.
"""

from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np

from votebound.options import (
    NOT_FOR_BOUND,
    RATES,
    as_names,
    as_source,
    from_keywords,
    split_keywords,
)
from votebound.values import data_frame, labels_frame, with_index_of
from votebound_core.certificates.binomial import error_interval
from votebound_core.certificates.randomness import draw_unlabeled, group_advice, why_not_random
from votebound_core.committee.rates import RatesAlone
from votebound_core.data.profiles import profiles
from votebound_core.data.task import Task
from votebound_core.data.votes import Ints
from votebound_core.errors import InputError, worded_for_python
from votebound_core.notes import Note, note
from votebound_core.records import to_json
from votebound_core.result import Result, summary
from votebound_core.settings import Settings
from votebound_core.wording import in_python
from votebound_io import samples
from votebound_io.options import ReadOptions
from votebound_io.tasks import match_labelers, read_task

CONFIDENCE = 0.95  # of the intervals that `inspect` gives


@worded_for_python()
def inspect(table: Any, **options: Any) -> Any:
    """Return a data frame with a row for each labeler: its coverage, conflict, error and more.

    The frame's `attrs` say what was read: `id`, `gold`, `classes`, `left_out` and `notes`.
    """
    task = read_task(as_source(table), *split_keywords(options, ReadOptions, without=RATES))
    frame = data_frame(labeler_rows(task), task.notes)
    frame.attrs.update(to_json(task.roles), classes=list(task.classes))
    return frame


def labeler_rows(task: Task) -> list[dict[str, Any]]:
    rows = []
    for each in profiles(task):
        error, low, high = error_interval(each.gold_errors, each.gold_votes, CONFIDENCE)
        rows.append(to_json(each) | {"error": error, "error_low": low, "error_high": high})
    return rows


@worded_for_python()
def sample(
    table: Any, n: int = 100, *, seed: int = 0, random_gold: bool = False, **options: Any
) -> Any:
    """Draw `n` rows with no gold label at random, as a data frame with an empty `label` column.

    Once it is filled in, pass it to `select` as `gold`.
    """
    [reading] = split_keywords(options, ReadOptions, without=RATES)
    settings = from_keywords(Settings, {"seed": seed, "random_gold": random_gold})
    columns, notes, (items, rows) = draw_sample(as_source(table), n, settings, reading)
    return with_index_of(table, labels_frame(columns, (), notes), items, rows)


def draw_sample(
    source: Any, count: int, settings: Settings, reading: ReadOptions
) -> tuple[dict[str, Sequence[Any]], list[Note], tuple[int, Ints]]:
    """Return the table to fill in, the notes, and the number of items with the rows drawn."""
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of rows to draw must be 1 or more, not {count!r}")
    task = read_task(source, reading, item_columns=True)
    rows = draw_unlabeled(task, count, settings.seed)
    ids, name = task.item_ids(), samples.short_digest(np.array(rows, dtype="<i8").tobytes())
    design = samples.SampleDesign(name, len(rows), task.roles.group, task.row_order)
    columns: dict[str, Sequence[Any]] = {"id": [ids[row] for row in rows]}
    columns[samples.HEADER] = design.cells()
    for header, cells in task.item_columns.items():
        own = f"item {header}" if header in columns else header
        columns[own] = [cells[row] for row in rows]
    notes = [*task.notes, *filter(None, [group_advice(task, rows)])]
    if len(rows) < count:
        notes.append(note("few_unlabeled", count=len(rows)))
    if why_not_random(task, settings):
        notes.append(note("old_gold_not_random"))
    if task.ids is None:
        notes.append(note("numbered_rows"))
    return columns | {"label": [None] * len(rows)}, notes, (len(task.gold), rows)


@worded_for_python()
def bound(table: Any, committee: str | Sequence[str], **options: Any) -> dict[str, Any]:
    """Return the worst-case and certified error of a given committee, as `bound --json` does."""
    settings, reading = split_keywords(options, Settings, ReadOptions, without=NOT_FOR_BOUND)
    fields = bound_fields(*bound_committee(as_source(table), committee, settings, reading))
    return fields | {"notes": list(map(in_python, fields["notes"]))}


def bound_committee(
    source: Any, committee: str | Sequence[str], settings: Settings, reading: ReadOptions
) -> tuple[str, Result, RatesAlone | None]:
    """Return the task's name, the committee's result, and what its error rates alone prove."""
    from votebound_core import selection  # OR-Tools is slow to import

    task = read_task(source, reading, settings)
    members = tuple(match_labelers(as_names(committee), task.labelers))
    return task.name, *selection.bound(task, settings, members)


def bound_fields(task: str, result: Result, alone: RatesAlone | None) -> dict[str, Any]:
    return {"task": task, **summary(result), "rates_alone": alone and asdict(alone)}
