"""Reading the votes together with the batches of earlier reviews, whose folders are the gold."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from votebound_core.data.task import LabelSource, Task
from votebound_core.data.votes import NONE
from votebound_io.cells import fold
from votebound_io.options import ReadOptions
from votebound_io.review.batches import merge_answers
from votebound_io.review.folder import STATE, Folder
from votebound_io.review.items import ReviewItems


def read_with_old_reviews(read: Callable[[ReadOptions], Task], reading: ReadOptions) -> Task:
    """Return the task that `read` gives, with a source of labels for each old review's folder.

    An old review of the same votes knows its batches' rows, even where a spreadsheet has mangled
    the ids. If the votes have changed, its batches are matched as any table of corrections is.
    """
    gold, corrections = (
        tuple(each for each in tables if not _is_review(each))
        for tables in (reading.gold, reading.corrections)
    )
    task = read(replace(reading, gold=gold, corrections=corrections))
    for path in filter(_is_review, (*reading.gold, *reading.corrections)):
        folder = Folder(path)
        old = folder.load()
        assert old is not None
        items = ReviewItems(task, old.classes, ())
        if items.checksum() != old.votes_checksum:
            return read(reading)
        files, notes = folder.read_batches(old, items, reading.encoding)
        typed = merge_answers([file for _, file in files], items)
        corrected = old.log.answers_of("file", "values")
        rows = np.flatnonzero((typed >= 0) & ((corrected == NONE) | (corrected == typed)))
        classes = (*task.classes, *items.classes_outside_task())
        keys = list(map(fold, classes))
        codes = np.array([keys.index(fold(name)) for name in items.classes], dtype=np.int8)
        source = LabelSource("corrections", str(path), items.file_rows[rows], codes[typed[rows]])
        task = replace(
            task,
            classes=classes,
            label_sources=(source, *task.label_sources),  # first, so that the others overrule it
            notes=(*task.notes, *notes),
        )
    return task


def _is_review(table: Any) -> bool:
    return isinstance(table, Path) and (table / STATE).is_file()
