"""How sure each vote is: from a column of confidences, or from a score's distance to its cut."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from msgspec import structs

from votebound_core.data.evidence import confidences_of_labelers
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.cells import MARKERS, is_number
from votebound_io.coding import CodedVotes, Coding, strays_note
from votebound_io.roles.confidences import confidence_columns, stated_columns
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.table import Column, VoteCells

# Only the order of a labeler's confidences counts. These also keep it among probabilities.
LEVELS = {"verylow": 0.1, "low": 0.3, "medium": 0.5, "moderate": 0.5, "high": 0.7, "veryhigh": 0.9}
_LARGEST = 1e100  # anything further out, such as an infinity, is no confidence
_DIGITS = 12  # of a distance, so that 0.3 and 0.7 are equally far from 0.5
_NONE = MARKERS | {"", "inf", "-inf", "infinity", "-infinity"}


@dataclass(frozen=True, eq=False)
class _Cast:
    """The votes of one labeler that count: their rows in its column, their items and classes."""

    labeler: int
    rows: Ints
    items: Ints
    codes: Codes


def with_confidences(
    task: Task, cells: VoteCells, coding: Coding, coded: CodedVotes, training: Mask
) -> Task:
    """Add the confidences to a task. Only the `training` items settle how they are read."""
    options = coding.options
    own_scales = coding.cuts if options.threshold is None else {}  # a threshold is a hard cut
    columns = confidence_columns(cells, options)
    if not columns and not own_scales:
        return task
    is_new = options.rule_confidences is None
    stated = stated_columns(cells, options) if is_new else {}
    rows = training if cells.item_of is None else training[cells.item_of]
    # The labelers of a long table share a column.
    numbers = lru_cache(1)(partial(_numbers, training=rows))
    for column in dict.fromkeys(stated.values()):
        _require_numbers(column, numbers(column))
    headers, cuts, found = {}, dict(options.confidence_cuts or {}), {}
    for cast in _votes_of(cells, coded, {*columns, *own_scales}):
        name = cells.labelers[cast.labeler]
        if name in own_scales:
            scores = numbers(cells.column_of(cast.labeler))[cast.rows]
            found[cast.labeler] = cast.items, _distance(scores, own_scales[name])
            continue
        values = numbers(columns[name])[cast.rows]
        if is_new:
            seen = training[cast.items] & ~np.isnan(values)
            if name not in stated and not _may_be_confidences(columns[name], values[seen]):
                continue
            if (cut := _cut_between_classes(values[seen], cast.codes[seen])) is not None:
                cuts[name] = cut
        headers[name] = columns[name].name
        found[cast.labeler] = cast.items, _distance(values, cuts[name]) if name in cuts else values
    words = sum(map(_words, dict.fromkeys(columns.values())), Counter[str]())
    return replace(
        task,
        confidences=confidences_of_labelers(found, task.votes.shape),
        reading=structs.replace(task.reading, confidence_columns=headers, confidence_cuts=cuts),
        notes=(*task.notes, *strays_note("not_confidences", words)),
    )


def _votes_of(cells: VoteCells, coded: CodedVotes, wanted: set[str]) -> Iterator[_Cast]:
    positions = [at for at, name in enumerate(cells.labelers) if name in wanted]
    if cells.item_of is None or cells.labeler_of is None:
        for at in positions:
            rows: Ints = np.flatnonzero(coded.by_row[:, at] != NONE).astype(np.int32)
            yield _Cast(at, rows, rows, coded.by_row[rows, at])
        return
    kept = np.flatnonzero(coded.by_row[:, 0] != NONE)
    kept = kept[np.argsort(cells.labeler_of[kept], kind="stable")]
    starts = np.searchsorted(cells.labeler_of[kept], np.arange(len(cells.labelers) + 1))
    for at in positions:
        rows = kept[starts[at] : starts[at + 1]]
        yield _Cast(at, rows, cells.item_of[rows], coded.by_row[rows, 0])


def _distance(scores: Floats, cut: float) -> Floats:
    return np.abs(scores - cut).round(_DIGITS)


def _numbers(column: Column, training: Mask) -> Floats:
    """Return each row's confidence, or NaN. Only the `training` rows say that all are percents."""
    found = column.numbers(())
    found[np.abs(found) > _LARGEST] = np.nan
    levels = np.array([_level(key) for key in column.keys])
    is_percent = np.array([key.endswith("%") for key in column.keys])[column.index]
    if is_percent[training].any():  # then a bare 85 has only lost its sign
        found[(found > 1) & ~is_percent] /= 100
    return np.where(np.isnan(found), levels[column.index], found)


def _level(key: str) -> float:
    return LEVELS.get(names.bare(key), np.nan) if key[:1].isalpha() else np.nan


def _words(column: Column) -> Counter[str]:
    """Count the cells that hold neither a confidence nor a usual mark for none."""
    cells = zip(column.values, column.keys, column.counts, strict=True)
    return Counter(
        {
            value: count
            for value, key, count in cells
            if not (is_number(key) or key in _NONE or _level(key) > 0)
        }
    )


def _may_be_confidences(column: Column, values: Floats) -> bool:
    """A `NAME_score` of two values is more often a mark for a right answer, taken from the gold."""
    least = 3 if names.score_of(column.name, ["score"]) else 1
    return len(np.unique(values)) >= least


def _cut_between_classes(values: Floats, codes: Codes) -> float | None:
    """Return the cut from which the votes were made, if the values are scores for one class."""
    sides = [values[codes == code] for code in np.unique(codes)]
    if len(sides) != 2 or len(values) < FEW_ITEMS or min(map(len, sides)) < FEW_ITEMS // 4:
        return None
    low, high = sorted(sides, key=np.mean)
    if low.max() > high.min() or low.min() == high.max():
        return None
    # Confidences that are mostly at their highest may leave one class no lower value by chance.
    if low.max() == high.min() and max(np.mean(s == low.max()) for s in sides) > 1 / 2:
        return None
    return float(low.max() + high.min()) / 2


def _require_numbers(column: Column, numbers: Floats) -> None:
    if np.isnan(numbers).all():
        held = column.first(set(column.keys) - {""}) if any(column.keys) else "it is empty"
        raise InputError(
            f"`--confidences` needs numbers, or low, medium and high, in {column.name!r}; {held}"
        )
