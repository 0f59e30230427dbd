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
from votebound_io import names
from votebound_io.building import build_task, known_task
from votebound_io.cells import fold, is_number, number, telling_apart
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import array_table, as_array, plain_value, vector_column
from votebound_io.formats.lists import with_lists_opened
from votebound_io.items import Items, filled, wide_items, with_labelers
from votebound_io.options import ReadOptions
from votebound_io.table import Table, VoteCells
from votebound_io.true_labels import with_true_labels


def task_from_arrays(
    votes: Any,
    gold: Any,
    options: ReadOptions,
    settings: Settings | None = None,
    groups: Any = None,
    corrections: Any = None,
) -> tuple[Task, list[object]]:
    """Return the task, and each of its classes as the caller's own value."""
    table = _table(votes, options)
    stated = [table.find(name) for name in options.labelers or ()]
    ignored = [table.require(name, "--ignore") for name in options.ignore]
    # Rows go by position here, so ids are of no use, and may repeat.
    ids = [column for column in table.called(("id",)) if column not in stated]
    items = wide_items(table.without([*ids, *ignored]), options, options.labelers or (), True)
    given = {"gold": gold, "groups": groups, "corrections": corrections}
    vectors = {k: _vector(v, k, votes, table.rows) for k, v in given.items() if v is not None}
    columns = {what: vector_column("label", vector, options) for what, vector in vectors.items()}
    items = replace(
        items,
        gold=columns.get("gold", items.gold),
        gold_sources=["the labels given"] if "gold" in columns else items.gold_sources,
        control=columns.get("corrections"),
        group=filled(replace(columns["groups"], name="groups"))
        if "groups" in columns
        else items.group,
        left_out=[*items.left_out, *(column.name for column in ignored)],
    )
    with telling_apart(options.classes):
        task = build_task(with_true_labels(items, [], options), options, settings)
    task = replace(task, name="votes")
    return task, [_own_value(task, code, vectors, votes) for code in range(len(task.classes))]


def votes_from_arrays(
    votes: Any, options: ReadOptions, labelers: Sequence[str], classes: Sequence[str]
) -> Codes:
    """Return the votes of these labelers: by name from a frame, and by position from an array."""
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
        return dense(known_task(items, classes, options).votes)


def gold_from_array(gold: Any, options: ReadOptions, classes: Sequence[str], items: int) -> Codes:
    """Code gold labels by a rule's classes. Any other class is coded as `len(classes)`."""
    column = vector_column("label", _vector(gold, "gold", None, items), options)
    parts = Items("", items, (), VoteCells.wide((), items), gold=column)
    with telling_apart(classes):
        task = known_task(parts, classes, replace(options, threshold=None))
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


def _own_value(task: Task, code: int, vectors: dict[str, NDArray[Any]], votes: Any) -> object:
    """Return a class as a number or a boolean, if the caller gave it as one."""
    name, value = task.classes[code], None
    if not is_number(fold(name)):
        return name
    for what, codes in (("gold", task.gold), ("corrections", task.corrections)):
        if value is None and what in vectors and codes is not None and code in codes:
            value = vectors[what][np.argmax(codes == code)]
    table = dense(task.votes)
    for at, labeler in enumerate(task.labelers):
        if value is None and labeler not in task.reading.scored and code in table[:, at]:
            value = _cell(votes, int(np.argmax(table[:, at] == code)), labeler)
    if value is None:  # no cell names the class, as with the 0 and 1 of a threshold
        value = number(fold(name))
    return name if isinstance(value, str) else plain_value(value)


def _cell(votes: Any, row: int, labeler: str) -> object:
    if not is_frame(votes):
        return as_array(votes)[row, int(labeler)]
    import narwhals as nw

    from votebound_io.formats.frames import header_text

    frame = votes if hasattr(votes, "iloc") else nw.from_native(votes).lazy().collect()
    [at] = names.positions([labeler], list(map(header_text, frame.columns)))
    if at is None:  # it came from a column of lists or of objects
        return None
    cell = frame.iloc[row, at] if hasattr(frame, "iloc") else frame.item(row, at)
    return None if isinstance(cell, list | np.ndarray) else cell
