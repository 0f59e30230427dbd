"""Votes and labels as the scikit-learn estimator takes them: side by side, row for row."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votebound_core.data.task import Task
from votebound_core.data.votes import Codes
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.advice import with_advice
from votebound_io.building import build_task, known_task
from votebound_io.cells import telling_apart
from votebound_io.embeddings import with_embeddings
from votebound_io.formats import extension, is_frame
from votebound_io.formats.arrays import array_table, as_array, vector_column
from votebound_io.formats.lists import with_lists_opened
from votebound_io.items import Items, filled, wide_items, with_labelers
from votebound_io.options import ReadOptions
from votebound_io.samples import check_drawn_from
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
    if table.matrix:  # all the columns of an array are votes, unless an option says otherwise
        others = set(map(table.find, (*options.stated_confidences().values(), *options.text)))
        voting = [column for column in items.columns if column not in others]
        items = replace(items, votes=VoteCells.wide(voting, table.rows))

    def column_of(values: Any, what: str) -> Column:
        return vector_column("label", _vector(values, what, votes, table.rows), options)

    if gold is not None:
        items = replace(items, gold=column_of(gold, "gold"), gold_sources=["the labels given"])
    if groups is not None:
        items = replace(items, group=filled(replace(column_of(groups, "groups"), name="groups")))
    if corrections is not None:
        items = replace(items, corrections=column_of(corrections, "corrections"))
    with telling_apart(options.classes):
        items = with_true_labels(items, [], options)
        check_drawn_from(items.label_lines, [table], where=())
        task = build_task(items, options, settings)
    return with_row_embeddings(replace(task, name="votes"), options.embeddings, votes)


def known_task_from_arrays(
    votes: Any,
    options: ReadOptions,
    labelers: Sequence[str],
    classes: Sequence[str],
    headers: Sequence[str] | None = None,
) -> Task:
    """Return these labelers' votes, with the confidences and the text that a saved rule needs.

    A frame is read by name. An array's columns have the `headers`, or else are the labelers'.
    """
    table = _table(votes, options)
    columns = table.columns
    if table.matrix:
        headers = labelers if headers is None else headers
        if len(columns) != len(headers):
            raise InputError(f"the votes have {len(columns)} columns for {len(headers)} labelers")
        columns = [replace(c, name=name) for c, name in zip(columns, headers, strict=True)]
    items = with_labelers(Items("", table.rows, columns), labelers)
    with telling_apart(classes):
        return with_advice(lambda tried, _: known_task(items, classes, tried), options)


def with_row_embeddings(task: Task, embeddings: Any, votes: Any) -> Task:
    """Add embeddings that go by position, as everything does here. They may be None."""
    _check_order(embeddings, "embeddings", votes)
    has_ids = isinstance(embeddings, Path) and extension(embeddings) != ".npy"
    if is_frame(embeddings):
        has_ids = "id" in getattr(embeddings, "column_names", embeddings.columns)
        embeddings = as_array(embeddings)
        if embeddings.shape[1] == 1 and embeddings.dtype == object:  # a column of lists
            embeddings = embeddings[:, 0]
    if has_ids:
        raise InputError(
            "the estimator matches rows by position, so its embeddings must be an array, a .npy "
            "file or a frame without ids, with a row for each item in order"
        )
    return with_embeddings(task, Items("", len(task.gold), ()), ReadOptions(embeddings=embeddings))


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
    _check_order(values, what, votes)
    return vector.reshape(items)


def _check_order(values: Any, what: str, votes: Any) -> None:
    indexed = hasattr(values, "iloc") and hasattr(votes, "iloc")
    if indexed and not values.index.equals(votes.index) and set(values.index) == set(votes.index):
        raise InputError(
            f"the votes and the {what} have the same index in different orders; pass "
            f"{what}.loc[votes.index] to match by index, or {what}.to_numpy() by position"
        )
