"""Batches as a spreadsheet gives them back."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from votebound_core.errors import InputError
from votebound_core.review.goal import Goal
from votebound_core.review.log import AnswerLog
from votebound_core.review.rounds import Batch, ReviewProgress
from votebound_io.options import ReadOptions
from votebound_io.review.batches import Filled, read_lines, write_batch
from votebound_io.review.items import ReviewItems
from votebound_io.review.state import ReviewState
from votebound_io.tasks import read_task

IDS = ["tile_x0039_y1.png", "tile_x0007_y1.png", "tile_x0139_y1.png"]


def filled_batch(path, ids, classes):
    """Write a batch with the first class, the second and the first. Return how to read it back."""
    first, second = classes
    votes = pd.DataFrame({"id": ids, "text": "café", **dict.fromkeys("ab", (first, second, first))})
    items = ReviewItems(read_task(votes, ReadOptions(), item_columns=True), classes, ())
    progress = ReviewProgress(Goal(0.1), (Batch("learn", np.arange(3)),))
    state = ReviewState(
        classes=classes, log=AnswerLog(3), progress=progress, votes_checksum="abc12", labelers=()
    )
    write_batch(Filled(path, 1, np.arange(3), np.array([0, 1, 0])[items.file_rows]), state, items)

    def read():
        found = read_lines(path, state, items, 1)
        return items.ids(found.rows), items.names(found.answers)

    return read


@pytest.mark.parametrize(
    ("classes", "encoding", "cause"),
    [
        (("négatif", "oui"), "utf-8", None),
        (("négatif", "oui"), "cp1252", None),
        (("non", "oui"), "cp850", None),
        (("négatif", "oui"), "mac_roman", "no longer UTF-8"),
        (("да", "нет"), "cp1251", "no longer UTF-8"),
        (("non", "oui"), "utf-16", "no longer UTF-8"),
        (("是", "否"), "cp1252", "names of classes into '[?]'"),
    ],
)
def test_a_batch_in_another_encoding_is_right_or_refused(tmp_path, classes, encoding, cause):
    read = filled_batch(path := tmp_path / "batch-1.csv", ["é1", "è1", "e1"], classes)
    assert path.read_text("utf-8").startswith("\ufeff")
    path.write_text(path.read_text("utf-8-sig"), encoding, errors="replace")
    if cause is None:
        assert read() == (["é1", "è1", "e1"], [*classes, classes[0]])
    else:
        with pytest.raises(InputError, match=f"{cause}.*CSV UTF-8"):
            read()


def test_ids_that_look_like_a_workbooks_escapes(tmp_path):
    read = filled_batch(path := tmp_path / "batch-1.xlsx", IDS, ("cat", "dog"))
    right = (IDS, ["cat", "dog", "cat"])
    assert read() == right
    book = openpyxl.Workbook()  # it leaves them as they are, as release 0.2.0 did
    for row in [("id", "label"), *zip(*right, strict=True)]:
        book.active.append(row)
    book.save(path)
    assert read() == right
    book.active["A2"], book.active["A4"] = "tile9y1.png", "tile\u0139y1.png"  # as Excel saves them
    book.save(path)
    assert read() == right
