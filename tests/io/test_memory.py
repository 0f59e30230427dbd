import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from votebound.values import own_classes
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.memory import known_task_from_arrays, task_from_arrays
from votebound_io.options import ReadOptions

PLAIN = ReadOptions()


def votes_from_arrays(*given):
    return known_task_from_arrays(*given).votes


def read(votes, gold, options, settings=None, groups=None, corrections=None):
    task = task_from_arrays(votes, gold, options, settings, groups, corrections)
    return task, own_classes(task, votes, gold, corrections)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, object, str])
def test_a_read_only_matrix(dtype):
    right = np.random.default_rng(0).integers(-1, 3, (50, 4))
    votes = right.astype(dtype)
    votes.flags.writeable = False
    task, classes = read(votes, votes[:, 0], PLAIN)
    assert np.array_equal(task.votes, right) and np.array_equal(task.gold, right[:, 0])
    assert task.labelers == ("0", "1", "2", "3")
    assert classes == (["0", "1", "2"] if dtype is str else [0, 1, 2])
    assert type(classes[0]) in (int, str)


@pytest.mark.parametrize("none", [-1, None, float("nan"), np.float32("nan"), pd.NA, ""])
@pytest.mark.parametrize("values", [(False, True), (3, 1000), ("ham", "spam")])
def test_classes_come_back_as_given(none, values):
    low, high = values
    task, classes = read([[high, none], [low, low]], [none, low], PLAIN)
    assert (task.votes.tolist(), task.gold.tolist()) == ([[1, -1], [0, 0]], [-1, 0])
    assert [(value, type(value)) for value in classes] == [(v, type(v)) for v in values]


def test_a_frame():
    frame = pd.DataFrame(
        {
            "a": pd.array([1, None], dtype="Int64"),
            "b": pd.Categorical([0, 1]),
            "c": [np.nan, 0.0],
        }
    )
    task, classes = read(frame, pd.Series([1, None]), PLAIN)
    assert (task.labelers, classes) == (("a", "b", "c"), [0, 1])
    assert task.votes.tolist() == [[1, 0, -1], [-1, 1, 0]]
    frame["junk"] = [[], {}]
    assert votes_from_arrays(frame, PLAIN, ["C", "a"], ["0", "1"]).tolist() == [[-1, 1], [0, -1]]
    with pytest.raises(InputError, match="no column for 'd'"):
        votes_from_arrays(frame, PLAIN, ["d"], ["0", "1"])


def test_an_array_is_taken_by_position():
    assert votes_from_arrays([["b", "a"]], PLAIN, ["x", "y"], ["a", "b"]).tolist() == [[1, 0]]
    with pytest.raises(InputError, match="2 columns for 3 labelers"):
        votes_from_arrays([[0, 1]], PLAIN, ["x", "y", "z"], ["0", "1"])


def test_scores():
    scores = np.random.default_rng(0).random((3000, 2), dtype=np.float32)
    scores[[0, 2500], 0] = 0.7
    scores[2600] = np.nan
    with pytest.raises(InputError, match="threshold"):
        read(scores, None, PLAIN)
    task, classes = read(scores, None, ReadOptions(threshold=0.7))
    assert np.array_equal(task.votes, np.where(np.isnan(scores), -1, scores >= 0.7))
    assert classes == [0, 1]


@pytest.mark.parametrize(
    ("votes", "gold", "cause"),
    [
        ([0, 1], None, "items by labelers"),
        ([[0, 1], [0]], None, "one length"),
        (np.zeros((0, 3)), None, "items by labelers"),
        ([[0, 1]], [0, 1], "one label for each"),
        ([[1, -1]], [1], "abstain"),
        ([[-1, -1]], None, "no vote"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), None, "repeats 'a'"),
    ],
)
def test_what_is_no_table(votes, gold, cause):
    with pytest.raises(InputError, match=cause):
        read(votes, gold, PLAIN)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_frame_gives_what_its_file_gives(judged, read_frame, library):
    frame, _ = judged()
    frame = frame.assign(text="Item " + frame["id"], split=["train", "test"] * 150)
    frame.loc[5, "a"] = "I cannot tell"
    right, votes = read_frame(frame), frame.drop(columns="label")
    if library != "pandas":
        votes = pa.Table.from_pandas(votes)
        votes = votes if library == "pyarrow" else pytest.importorskip("polars").from_arrow(votes)
    task, _ = read(votes, frame["label"], PLAIN, Settings())
    assert (task.labelers, task.classes, task.notes) == (right.labelers, right.classes, right.notes)
    for part in ("votes", "gold", "audit"):
        assert np.array_equal(getattr(task, part), getattr(right, part))
    assert np.array_equal(votes_from_arrays(votes, PLAIN, "abc", task.classes), task.votes)


def test_numbered_columns_groups_and_corrections():
    votes = pd.DataFrame([[0, 1], [1, 1], [2, 2]], index=[5, 5, 1])
    task, classes = read(votes, [0, -1, -1], PLAIN, None, list("yxy"), [-1, 1, -1])
    assert (task.labelers, classes, task.groups.tolist()) == (("0", "1"), [0, 1, 2], [0, 1, 0])
    assert task.corrections.tolist() == [-1, 1, -1]


def test_gold_with_its_index_in_another_order_is_refused():
    votes = pd.DataFrame({"a": [0, 1]})
    with pytest.raises(InputError, match="different orders"):
        read(votes, votes["a"][::-1], PLAIN)
