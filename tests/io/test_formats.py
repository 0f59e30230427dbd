import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from votebound_core.errors import InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import find_sources, read_task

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


KEYED = pd.DataFrame({"a": list("xyx"), "b": ["x", None, "y"]}, index=["7", "8", "9"])


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["index", "columns"])
def test_json_keyed_by_item_or_by_labeler(read, refusal, facts, orient, indent):
    def content(frame):
        return frame.to_json(orient=orient, indent=indent)

    right = (("a", "b"), ("x", "y"), [[0, 0], [1, -1], [0, 1]], [-1] * 3)
    assert facts(read(content(KEYED), "a.json")) == (*right, ("7", "8", "9"))
    named = KEYED.set_axis(pd.Index(list("pqr"), name="id"))
    assert facts(read(content(named.reset_index()), "a.json")) == (*right, ("p", "q", "r"))
    assert "either kind of key could be the items" in refusal(content(named), "a.json")
    assert facts(read(content(named), "a.json", labelers=("a", "b"))) == (*right, ("p", "q", "r"))


@pytest.mark.parametrize(
    ("whole", "shape"),
    [
        ({"q1": "cat", "q2": "dog"}, "2 keys ('q1', 'q2'), whose values are single values"),
        ({"rows": [{"a": 1}], "version": 2}, "lists and single values"),
        ({"label": {}}, "objects with 0 keys"),
    ],
)
def test_other_json_is_told_by_its_shape(refusal, whole, shape):
    assert shape in refusal(json.dumps(whole, indent=1), "a.json")


def test_an_object_that_is_not_closed_is_a_syntax_error(refusal):
    assert "line 3 is not" in refusal('{\n "1": {"a": 1},\n "2": {"a" 1}\n}', "a.json")
    assert "line 2 is not" in refusal('{"a": 1\n{"a": 0}\n', "a.jsonl")


def test_joined_votes_go_to_the_names_beside_them(read, refusal):
    content = 'id,annotators,annotations\n1,"ann,bob","x,y"\n2,"cy, ann","y, y"\n3,bob,x\n4,,\n'
    task = read(content)
    assert task.labelers == ("ann", "bob", "cy")
    assert task.votes.tolist() == [[0, 1, -1], [1, -1, 1], [-1, 0, -1], [-1] * 3]
    for wrong in ("cy", "cy, cy", "cy, ann, bob"):
        assert "line 3" in refusal(content.replace("cy, ann", wrong))


@pytest.mark.parametrize("separator", "\t ")
def test_a_table_called_txt(save, tmp_path, facts, separator):
    save("Votes, as of May\n\nThree people, paid by the hour.\nAsk Ann.\nOr Bob.\n", "README.txt")
    save(b"caf\xe9", "notes.txt")
    text = save(KEYED.to_csv(sep=separator, index_label="id", na_rep="-1"), "pets.txt")
    [source] = find_sources([tmp_path], PLAIN)
    assert (source.name, source.paths) == ("pets", (text,))
    table = save(KEYED.to_csv(index_label="id"), "votes.csv")
    assert facts(source.read()) == facts(read_task(table, PLAIN))
    assert [each.name for each in find_sources([tmp_path], PLAIN)] == ["votes"]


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
