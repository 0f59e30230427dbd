"""Votes and labels as the scikit-learn estimator takes them: side by side, row for row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votebound_core.data.task import Task
from votebound_core.data.votes import Codes, dense
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.advice import with_advice
from votebound_io.building import build_task, known_task
from votebound_io.cells import telling_apart
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import array_table, as_array, vector_column
from votebound_io.formats.lists import with_lists_opened
from votebound_io.items import Items, filled, wide_items, with_labelers
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Table, VoteCells
from votebound_io.true_labels import with_true_labels


def task_from_arrays(
    votes: Any,
    gold: Any,
    options: ReadOptions,
    settings: Settings | None = None,
    groups: Any = None,
    corrections: Any = None,
) -> Task:
    """Return the task of some votes. The other arrays have a value for each item, or are None."""
    return with_advice(
        lambda tried, _: _task(votes, gold, tried, settings, groups, corrections), options
    )


def _task(
    votes: Any,
    gold: Any,
    options: ReadOptions,
    settings: Settings | None,
    groups: Any,
    corrections: Any,
) -> Task:
    table = _table(votes, options)
    stated = [table.find(name) for name in options.labelers or ()]
    ignored = [table.require(name, "--ignore") for name in options.ignore]
    # Rows go by position here, so ids are of no use, and may repeat.
    ids = [column for column in table.called(("id",)) if column not in stated]
    items = wide_items(table.without([*ids, *ignored]), options, options.labelers or (), True)
    items = replace(items, left_out=[*items.left_out, *(column.name for column in ignored)])

    def column_of(values: Any, what: str) -> Column:
        return vector_column("label", _vector(values, what, votes, table.rows), options)

    if gold is not None:
        items = replace(items, gold=column_of(gold, "gold"), gold_sources=["the labels given"])
    if groups is not None:
        items = replace(items, group=filled(replace(column_of(groups, "groups"), name="groups")))
    if corrections is not None:
        items = replace(items, corrections=column_of(corrections, "corrections"))
    with telling_apart(options.classes):
        task = build_task(with_true_labels(items, [], options), options, settings)
    return replace(task, name="votes")


def votes_from_arrays(
    votes: Any, options: ReadOptions, labelers: Sequence[str], classes: Sequence[str]
) -> Codes:
    """Return the votes of these labelers: by name from a frame, and by position from an array."""
    return dense(known_task_from_arrays(votes, options, labelers, classes).votes)


def known_task_from_arrays(
    votes: Any, options: ReadOptions, labelers: Sequence[str], classes: Sequence[str]
) -> Task:
    """As `votes_from_arrays`, with the confidences and the text that a saved rule needs."""
    table = _table(votes, options)
    items = Items("", table.rows, table.columns)
    if not table.matrix:
        items = with_labelers(items, labelers)
    elif len(table.columns) == len(labelers):
        columns = [replace(c, name=name) for c, name in zip(table.columns, labelers, strict=True)]
        items = replace(items, votes=VoteCells.wide(columns, table.rows))
    else:
        raise InputError(
            f"the votes have {len(table.columns)} columns for {len(labelers)} labelers"
        )
    with telling_apart(classes):
        return with_advice(lambda tried, _: known_task(items, classes, tried), options)


def gold_from_array(gold: Any, options: ReadOptions, classes: Sequence[str], items: int) -> Codes:
    """Code gold labels by a rule's classes. Any other class is coded as `len(classes)`."""
    column = vector_column("label", _vector(gold, "gold", None, items), options)
    parts = Items("", items, (), VoteCells.wide((), items), gold=column)
    with telling_apart(classes):
        task = known_task(parts, classes, replace(options, threshold=None, cuts=None))
    return np.minimum(task.gold, np.int8(len(classes)))


def _table(votes: Any, options: ReadOptions) -> Table:
    if not is_frame(votes):
        return array_table(votes, options)
    from votebound_io.formats.frames import frame_table

    table = frame_table(votes.reset_index(drop=True) if hasattr(votes, "iloc") else votes, options)
    if not table.rows:
        raise InputError("the votes must be a table of items by labelers, but it is empty")
    return with_lists_opened(table, options)


def _vector(values: Any, what: str, votes: Any, items: int) -> NDArray[Any]:
    vector = as_array(values)
    if vector.shape not in ((items,), (items, 1)):
        each = "value" if what == "groups" else "label"
        raise InputError(
            f"the {what} must have one {each} for each of the {items:,} items"
            + ("" if what == "groups" else ", with -1 for unknown")
            + f"; its shape is {vector.shape}"
        )
    indexed = hasattr(values, "iloc") and hasattr(votes, "iloc")
    if indexed and not values.index.equals(votes.index) and set(values.index) == set(votes.index):
        raise InputError(
            f"the votes and the {what} have the same index in different orders; pass "
            f"{what}.loc[votes.index] to match by index, or {what}.to_numpy() by position"
        )
    return vector.reshape(items)
