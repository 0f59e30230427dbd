"""Confidences, in every layout and spelling."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.formats import grid
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

NAN = np.nan


def sure_of(task):
    return task.evidence.confidence_table()


def assert_read(task, wanted):
    np.testing.assert_allclose(sure_of(task), wanted, rtol=1e-12)


@pytest.fixture
def sure():
    return np.random.default_rng(1).random((300, 3)).round(3)


def long_of(frame, sure, header="confidence"):
    long = frame.melt(["id", "label"], list("abc"), "judge", "vote")
    return long.assign(**{header: sure.T.ravel()})


@pytest.mark.parametrize(
    "header",
    ["B_Confidence", "b confidence", "b.conf", "bConfidence", "confidence_b", "b_score", "b-prob"],
)
def test_a_confidence_is_found_by_its_header(judged, read_frame, sure, header):
    task = read_frame(judged()[0].assign(**{header: sure[:, 1]}), item_columns=True)
    assert_read(task, sure * [NAN, 1, NAN])
    assert (task.labelers, task.roles.confidences) == (("a", "b", "c"), (header,))
    assert (task.roles.left_out, task.item_columns, task.notes) == ((), {}, ())


def test_a_plain_confidence_is_only_a_lone_labelers(judged, read_frame, sure):
    frame = judged()[0].assign(confidence=sure[:, 0])
    assert read_frame(frame).confidences is None
    assert_read(read_frame(frame.drop(columns=["b", "c"])), sure[:, :1])


def test_a_stated_column_is_no_labeler_and_is_never_shown(judged, read_frame):
    frame = judged(("0", "1"))[0].assign(sureness=[0, 1, 1] * 100, a_confidence=[0.2, 0.4] * 150)
    task = read_frame(frame, item_columns=True, confidences=("A=Sureness",))
    assert (task.labelers, task.item_columns) == (("a", "b", "c"), {})
    assert sure_of(task)[:, 0].tolist() == frame["sureness"].tolist()
    assert read_frame(frame, ignore=("sureness", "a_confidence")).confidences is None


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("d=mood", "no labeler is called 'd'"),
        ("mood", "takes NAME=COLUMN"),
        ("a=nothing", "'nothing', which is no column"),
        ("a=mood", "needs numbers, or low, medium and high, in 'mood'; line 2"),
    ],
)
def test_a_bad_pair_is_refused(judged, read_frame, pair, message):
    with pytest.raises(InputError, match=message):
        read_frame(judged()[0].assign(mood="fine"), confidences=(pair,))


def test_cells_as_people_type_them(read):
    cells = ["85%", "0,5", " 0.25", "70", "", "n/a", "inf", "1e999", "High", "very low", "dunno"]
    task = read("a;a_confidence\n" + "".join(f"yes;{cell}\n" for cell in cells) + "no;0\n;0.9\n")
    wanted = [0.85, 0.5, 0.25, 0.7, NAN, NAN, NAN, NAN, 0.7, 0.1, NAN, 0, NAN]
    assert_read(task, np.array(wanted)[:, None])
    assert [n.values["values"] for n in task.notes if n.code == "not_confidences"] == [["dunno"]]


@pytest.mark.parametrize(
    ("header", "stated"), [("confidence", ()), ("p", ("p",)), ("p", ("vote=p",))]
)
def test_a_long_table(judged, read_frame, sure, header, stated):
    long = long_of(judged()[0], sure, header)
    task = read_frame(long, confidences=stated)
    assert_read(task, sure)
    assert task.roles.left_out == ()
    assert_read(read_frame(long, confidences=stated, labelers=("c", "a")), sure[:, [2, 0]])
    assert_read(read_frame(long, confidences=stated, where=("judge=b",)), sure[:, [1]])


def test_a_repeated_vote_keeps_its_own_confidence(read):
    rows = "item,judge,vote,confidence\n1,a,x,0.1\n1,a,y,0.2\n1,a,,0.3\n2,a,y,0.4\n2,b,x,0.5\n"
    for repeats, first in (("first", 0.1), ("last", 0.2), ("drop", NAN)):
        assert_read(read(rows, repeats=repeats), [[first, NAN], [0.4, 0.5]])
    task = read(rows, repeats="all")
    pairs = zip(task.votes[0].tolist(), sure_of(task)[0].tolist(), strict=True)
    assert {pair for pair in pairs if pair[0] >= 0} == {(0, 0.1), (1, 0.2)}


def test_joined_files_each_name_their_own(judged, sure):
    frame = judged()[0]
    headers = {"a": "confidence", "b": "b_confidence", "c": "p"}
    files = {
        name: pd.DataFrame({"id": frame["id"], "said": frame[name], header: sure[:, at]})
        for at, (name, header) in enumerate(headers.items())
    }
    files["b"] = files["b"][::-1]
    assert_read(read_task(files, ReadOptions(join=True, confidences=("c=p",))), sure)


def test_a_lone_score_gives_its_distance_from_the_cut(judged, read_frame, sure):
    frame = judged(("0", "1"))[0][["id", "label"]].assign(m_score=sure[:, 0])
    assert_read(read_frame(frame), abs(sure[:, :1] - 0.5).round(3))
    assert read_frame(frame, threshold=0.5).confidences is None


def test_a_score_for_one_class_beside_its_votes_is_folded_at_their_cut(judged, read_frame, sure):
    frame = judged()[0]
    score = np.where(frame["a"] == "yes", 0.7 + 0.3 * sure[:, 0], 0.7 * sure[:, 0])
    task = read_frame(frame.assign(a_score=score))
    assert task.reading.confidence_cuts == {"a": pytest.approx(0.7, abs=0.01)}
    np.testing.assert_allclose(sure_of(task)[:, 0], abs(score - 0.7), atol=0.01)
    moved = read_frame(frame.assign(a_score=np.where(task.audit, 1 - score, score)))
    assert moved.reading == task.reading


def test_a_mark_for_a_right_answer_is_no_confidence(judged, read_frame):
    frame, truth = judged()
    task = read_frame(frame.assign(a_score=(frame["a"] == truth).astype(int)))
    assert (task.confidences, task.roles.left_out) == (None, ("a_score",))


@pytest.mark.parametrize("form", ["rows", "bulk", "arrow", "threshold"])
def test_many_distinct_confidences_are_all_kept(judged, save, monkeypatch, form):
    frame, values = judged(rows=30_000)[0], np.random.default_rng(2).normal(size=30_000).round(9)
    values[::7] = NAN
    frame["a_confidence"] = values
    source = pa.Table.from_pandas(frame)
    if form != "arrow":
        spellings = ["{:.9f}", " {:.9f}", "{:+.9f}", "{:.9e}"]
        cells = [spellings[at % 4].format(v).replace("nan", "n/a") for at, v in enumerate(values)]
        source = save(frame.assign(a_confidence=cells).to_csv(index=False))
    if form == "bulk":
        monkeypatch.setattr(grid, "_BULK_AFTER", 0)
    options = ReadOptions(threshold=0.5 if form == "threshold" else None)
    np.testing.assert_allclose(sure_of(read_task(source, options, Settings()))[:, 0], values)
