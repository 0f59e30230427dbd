import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from votebound_core.errors import InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

PLAIN = ReadOptions()
WIDE = pd.DataFrame(
    {
        "id": ["007", "NA", "z"],
        "label": [1, 0, None],
        "a": pd.array([1, None, 0], dtype="Int64"),
        "b": [True, False, True],
        "c": [1, 0, 0],
        "when": pd.to_datetime(["2024-03-01", "2024-03-01", "2024-03-02"]),
    }
)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "jsonl": lambda f, path: f.to_json(path, orient="records", lines=True, date_format="iso"),
}
WRITERS["jsonl.gz"] = WRITERS["jsonl"]


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("long", [False, True])
def test_what_pandas_writes(tmp_path, extension, long):
    frame = WIDE
    if long:
        frame = WIDE.astype({"b": int}).melt(["id", "label"], list("abc"), "worker", "answer")
    path = tmp_path / f"votes.{extension}"
    WRITERS[extension](frame, path)
    task = read_task(path, PLAIN)
    assert (task.labelers, task.ids) == (("a", "b", "c"), ("007", "NA", "z"))
    assert task.votes.tolist() == [[1, 1, 1], [-1, 0, 0], [0, 1, 0]]
    assert task.gold.tolist() == [1, 0, -1]


@pytest.mark.parametrize("extension", ["parquet", "xlsx", "jsonl", "npy", "docx"])
@pytest.mark.parametrize("content", [b"", b"a,b\n1,0\n", bytes(range(256))])
def test_junk(refusal, extension, content):
    refusal(content, f"votes.{extension}")


def test_json_keys_may_come_and_go(read):
    lines = '{}\n{"label": 1, "by": {"a": 1}}\n\n{"b": 0, "label": NaN, "tags": ["x"]}\n'
    task = read(lines, "votes.jsonl")
    assert (task.labelers, task.votes.tolist()) == (("by.a", "b"), [[-1, -1], [1, -1], [-1, 0]])


@pytest.mark.parametrize("line", ['{"a": 1', "[1, 0]", '{"a": 1, "a": 0}'])
def test_a_bad_json_line(refusal, line):
    assert "line 3" in refusal('{"a": 1}\n\n' + line, "votes.jsonl")


def test_sheets(tmp_path):
    path, book = tmp_path / "votes.xlsx", openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("March")
    for row in (["Votes"], [], [None, "label", "a", "b"], [None, 1, 1, 0.5], [None, 0, 0]):
        sheet.append(row)
    sheet["C20"].number_format = "0.00"
    book.save(path)
    with pytest.raises(InputError, match="row 4, column 'b'"):
        read_task(path, PLAIN)
    book.copy_worksheet(sheet)
    book.save(path)
    for name in (None, "April"):
        with pytest.raises(InputError, match="--sheet"):
            read_task(path, ReadOptions(sheet=name))
    task = read_task(path, ReadOptions(sheet="march", threshold=0.5))
    assert task.votes.tolist() == [[1, 1], [0, -1]]


@pytest.mark.parametrize("array", [np.array([[{}]]), np.zeros((2, 2, 2)), np.zeros((0, 3))])
def test_an_npy_that_is_no_matrix(tmp_path, array):
    np.save(tmp_path / "votes.npy", array)
    with pytest.raises(InputError, match=r"votes\.npy"):
        read_task(tmp_path / "votes.npy", PLAIN)


def test_wrench_shows_only_the_validation_labels(save, tmp_path, facts):
    save('{"0": "spam", "1": "NA"}', "label.json")
    for split in ("train", "valid", "test"):
        save(json.dumps({"0": {"label": 0, "weak_labels": [1, -1]}}), f"{split}.json")
    ids = ("train/0", "valid/0", "test/0")
    right = (("0", "1"), ("NA", "spam"), [[0, -1]] * 3, [-1, 1, -1], ids)
    assert facts(read_task(tmp_path, PLAIN)) == right
    for votes, cause in (([1], "has 1 weak_labels"), ([1, 5], "holds '5'"), (3, "has no list")):
        save(json.dumps({"9": {"weak_labels": votes}}), "test.json")
        with pytest.raises(InputError, match=f"test.json, item '9' {cause}"):
            read_task(tmp_path, PLAIN)


def test_published_bluebird(data):
    folder = data / "formats"
    options = ReadOptions(gold=folder / "bluebird_truth.csv")
    task = read_task(folder / "bluebird_answers.csv", options)
    assert task.votes.shape == (108, 39)
    for item, worker, vote in list(csv.reader((folder / "bluebird_answers.csv").open()))[1:]:
        assert task.votes[task.ids.index(item), task.labelers.index(worker)] == int(vote)
    for item, label in list(csv.reader((folder / "bluebird_truth.csv").open()))[1:]:
        assert task.gold[task.ids.index(item)] == int(label)


def test_published_rte(data):
    path = data / "formats/rte_long.tsv"
    with pytest.raises(InputError, match="--labeler"):
        read_task(path, PLAIN)
    options = ReadOptions(item="orig_id", labeler="!amt_worker_ids", vote="response", label="gold")
    task = read_task(path, options)
    assert (task.votes.shape, (task.votes >= 0).sum(), task.gold.sum()) == ((800, 164), 8000, 400)


def test_published_npy(data):
    folder = data / "formats"
    task = read_task(folder / "zoo_rte_votes.npy", ReadOptions(gold=folder / "zoo_rte_gold.npy"))
    assert np.array_equal(task.votes, np.load(folder / "zoo_rte_votes.npy"))
    assert np.array_equal(task.gold, np.load(folder / "zoo_rte_gold.npy"))


def test_published_wrench(data):
    task = read_task(data / "formats/wrench_youtube", PLAIN)
    assert (task.votes.shape, task.classes) == ((1956, 10), ("HAM", "SPAM"))
    assert (task.gold >= 0).tolist() == [name.startswith("valid/") for name in task.ids]


@pytest.mark.parametrize("name", ["crowd_music", "crowd_web", "wrench_semeval", "judge_llmbar"])
def test_public_tables_keep_all_their_labelers(data, name):
    path = data / f"votes/{name}.csv"
    task, cells = read_task(path, PLAIN), np.loadtxt(path, int, delimiter=",", skiprows=1)
    assert np.array_equal(np.column_stack([task.gold, task.votes]), cells)
    assert task.notes == ()


@pytest.mark.parametrize("include_key", [True, False])
def test_a_folder_that_polars_partitioned(tmp_path, include_key):
    frame = pl.DataFrame({"item": [1, 1, 2, 2], "worker": list("abab"), "vote": list("xyyy")})
    folder = tmp_path / "votes.parquet"
    frame.lazy().sink_parquet(
        pl.PartitionBy(folder, key="worker", include_key=include_key), mkdir=True
    )
    task = read_task(folder, PLAIN)
    assert (task.labelers, task.votes.tolist()) == (("a", "b"), [[0, 1], [1, 1]])
