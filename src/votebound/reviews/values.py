"""Between a Python caller's own ids and labels, and the text that a task holds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from votebound.frames import python_values
from votebound.reviews.folder import STATE
from votebound.reviews.old_reviews import read_with_old_reviews
from votebound_core.data.arrays import NONE
from votebound_core.data.task import LabelSource, Task
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.reading.cells import MARKERS, blank_keys, fold, telling_apart
from votebound_core.reading.files import is_frame
from votebound_core.reading.formats.arrays import as_array, cell_text
from votebound_core.reading.options import ReadOptions
from votebound_core.reading.tasks import read_task


def is_table(given: Any) -> bool:
    """Tell a path or a data frame, or a list of them, from an array or from labels."""
    if isinstance(given, list | tuple):
        return bool(given) and all(_is_listed_table(each) for each in given)
    return isinstance(given, str | os.PathLike) or is_frame(given)


def _is_listed_table(given: Any) -> bool:
    if isinstance(given, str):  # it may be a label, so long that `Path.is_file` would raise
        return os.path.isfile(given) or os.path.isfile(f"{given}/{STATE}")  # noqa: PTH113
    return isinstance(given, os.PathLike) or (hasattr(given, "columns") and is_frame(given))


def read_with_ids(
    source: Any, reading: ReadOptions, gold: Any, item_columns: bool
) -> tuple[Task, Sequence[Any]]:
    """Return the task of a table or an array, and the caller's own id for each row.

    `gold` is a dict, a Series or a sequence of labels, or None.
    """
    table = source
    if not is_table(source):
        import pandas as pd

        if (matrix := as_array(source)).ndim != 2:
            raise InputError(f"the votes must be items by labelers, not of shape {matrix.shape}")
        table = pd.DataFrame(matrix).rename(columns=str)
        reading = replace(reading, labelers=reading.labelers or tuple(table.columns))
    ids: Sequence[Any] = ()

    def read(options: ReadOptions) -> Task:
        nonlocal ids
        task = read_task(table, options, item_columns=item_columns)
        ids = _own_ids(source, task)
        if len(set(ids)) < len(ids):
            raise InputError("the frame's index repeats, so it cannot name the items; reset it")
        # A batch must not count from 1 where the caller counts from 0.
        return task if task.ids else replace(task, ids=tuple(map(cell_text, ids)))

    task = read_with_old_reviews(read, reading)
    if gold is not None:
        task = _with_gold(task, _gold_by_row(gold, source, ids), reading)
    return task, ids


def _own_ids(source: Any, task: Task) -> Sequence[Any]:
    """Return each row's id as the caller knows it: a value of their frame, or a position."""
    texts = task.item_ids()
    if not is_frame(source):
        return python_values(texts) if is_table(source) else range(len(texts))
    import narwhals as nw

    frame = nw.from_native(source)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    index = nw.maybe_get_index(frame)
    named = [name for name in frame.columns if str(name).strip() == task.roles.id]
    if named and task.ids:
        values = frame.get_column(named[0]).to_list()
    elif len(frame) == len(texts):
        return range(len(texts)) if index is None else index.tolist()
    else:
        values = [] if index is None else index.tolist()
    by_text = {cell_text(value).strip(): value for value in values}
    return [by_text.get(text, text) for text in texts]


def _gold_by_row(gold: Any, source: Any, ids: Sequence[Any]) -> Sequence[Any]:
    import pandas as pd

    if isinstance(gold, pd.Series):
        aligned = isinstance(source, pd.DataFrame) and gold.index.equals(source.index)
        gold = gold.tolist() if aligned and len(gold) == len(ids) else gold.to_dict()
    if isinstance(gold, Mapping):
        if unknown := gold.keys() - set(ids):
            raise InputError(f"`gold` has a label for {unknown.pop()!r}, which is not an id")
        return [gold.get(name) for name in ids]
    if (labels := as_array(gold)).shape != (len(ids),):
        raise InputError(
            f"`gold` must be a table, a dict from ids to labels, or {len(ids):,} labels with None "
            "for those that are not known"
        )
    return labels.tolist()


def _with_gold(task: Task, labels: Sequence[Any], reading: ReadOptions) -> Task:
    """Add these true labels, which overrule any that the table itself holds."""
    texts, blank = [cell_text(label).strip() for label in labels], blank_keys(reading.abstain)
    blank |= MARKERS
    with telling_apart(task.classes):
        classes = {fold(name): name for name in task.classes}
        for text in sorted(set(texts)):
            if fold(text) not in blank:
                classes.setdefault(fold(text), text)
        check_shape(0, 0, len(classes))
        keys = list(classes)
        codes = {
            text: keys.index(fold(text)) if fold(text) in keys else NONE for text in set(texts)
        }
    given = np.array([codes[text] for text in texts], dtype=np.int8)
    rows = np.flatnonzero(given != NONE)
    sources = (*task.label_sources, LabelSource("gold", "", rows, given[rows]))
    return replace(task, classes=tuple(classes.values()), label_sources=sources)
