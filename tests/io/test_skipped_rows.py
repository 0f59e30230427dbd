"""Exactly which items count as drawn and left without an answer."""

import numpy as np
import pandas as pd
import pytest

from tests.tables import codes
from votebound_core.errors import InputError
from votebound_io.options import ReadOptions
from votebound_io.samples import SampleDesign, keeps_row_order
from votebound_io.tasks import read_task

IDS = [f"q{row}" for row in range(40)]
VOTES = pd.DataFrame({"id": IDS, "a": ["x", "y"] * 20, "b": ["x", "x", "y", "y"] * 10})


def lines(labels, start=0, record=False):
    """Label the items from `start` on, with one character for each, and a dot for a blank."""
    cells = [None if each == "." else each for each in labels]
    table = pd.DataFrame({"id": IDS[start : start + len(labels)], "label": cells})
    design = SampleDesign("3fa9c1", len(labels), None, "")
    return table.assign(drawn=design.cells()) if record else table


def read(gold, corrections=None):
    others = () if corrections is None else (corrections,)
    return read_task(VOTES, ReadOptions(gold=(gold,), corrections=others))


def skipped(task):
    return np.flatnonzero(task.drawn() & (task.gold < 0)).tolist()


@pytest.mark.parametrize("record", [False, True])
def test_blanks_before_the_last_answer_are_skipped_and_those_after_it_are_unfinished(record):
    task = read(lines(".xy.x..", record=record))
    assert (skipped(task), codes(task)["sample_unfinished"]) == ([0, 3], {"count": 2})
    assert "sample_unfinished" not in codes(read(lines(".xy.x", record=record)))


@pytest.mark.parametrize("record", [False, True])
def test_a_file_that_nobody_has_begun_has_no_skipped_row(record):
    task = read_task(VOTES, ReadOptions(gold=(lines("xy"), lines("....", start=10, record=record))))
    assert (skipped(task), "sample_unfinished" in codes(task)) == ([], False)


def test_a_record_is_read_in_any_letter_case():
    sample = lines("x.y.", record=True).iloc[[0, 2, 1, 3]]
    assert skipped(read(sample.assign(drawn=sample["drawn"].str.upper()))) == [1]


def test_a_blank_among_corrections_is_no_skipped_row():
    assert skipped(read(lines("xy"), lines("x.?y", start=10))) == []


@pytest.mark.parametrize(
    ("marks", "blanks", "counted"), [(5, 0, True), (20, 0, True), (21, 0, False), (30, 1, True)]
)
def test_in_a_file_of_every_item_a_mark_is_skipped_unless_it_is_the_blank(marks, blanks, counted):
    task = read(lines(("?" * marks + "." * blanks + "xy" * 20)[:40]))
    assert skipped(task) == list(range(marks * counted))


@pytest.mark.parametrize(
    ("answers", "is_sorted"),
    [("x" * 6 + "y" * 6, True), ("x" * 6 + "y" * 5, False), ("x" * 12, False), ("xy" * 6, False)],
)
def test_twelve_answers_that_come_class_by_class_have_been_sorted(answers, is_sorted):
    assert skipped(read(lines(answers + ".."))) == [12, 13] * is_sorted


def test_each_deleted_row_is_made_up_for_by_an_item_that_has_no_label():
    sample = lines("xyxyxy", start=34, record=True).drop(index=[1, 2])
    task = read(sample, lines("xy" * 17))
    assert (skipped(task), codes(task)["sample_rows_deleted"]) == ([35, 36], {"count": 2})


def test_with_no_column_to_tell_the_order_of_the_rows_their_number_must_stay():
    assert keeps_row_order("40", [], 40)
    assert not keeps_row_order("40", [], 39)


@pytest.mark.parametrize(
    "others", [{"c": "x"}, {"c": ["x"] * 20 + ["y"] * 20, "d": ["x", "y", "y", "y"] * 10}]
)
def test_a_column_that_hardly_varies_does_not_hide_that_rows_have_moved(others):
    votes = VOTES.drop(columns="id").assign(**others)
    design = SampleDesign(
        "3fa9c1", 2, None, read_task(votes, ReadOptions(), item_columns=True).row_order
    )
    gold = pd.DataFrame({"id": [1, 2], "label": ["x", "y"], "drawn": design.cells()})
    assert read_task(votes, ReadOptions(gold=(gold,))).gold[:3].tolist() == [0, 1, -1]
    with pytest.raises(InputError, match="order"):
        read_task(votes.iloc[[3, 1, 2, 0, *range(4, 40)]], ReadOptions(gold=(gold,)))
