"""From each kind of source to a table, before any column has a role."""

import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.tables import codes
from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io.formats import is_table, read_table
from votebound_io.formats.arrays import array_table
from votebound_io.options import ReadOptions

DATA = {"id": ["007", "NA", "z"], "a": [1, None, 0], "b": ["y", "x", None], "c": [0.5, 0.25, 2]}
CELLS = {"id": DATA["id"], "a": ["1", "", "0"], "b": ["y", "x", ""], "c": ["0.5", "0.25", "2"]}
CSV = "id,a,b,c\n007,1,y,0.5\nNA,,x,0.25\nz,0,,2\n"
RECORDS = [dict(zip(DATA, row, strict=True)) for row in zip(*DATA.values(), strict=True)]


def cells(table):
    return {column.name: [column[row] for row in range(table.rows)] for column in table.columns}


@pytest.fixture
def table(tmp_path):
    def table(source, name="votes.csv", **options):
        if isinstance(source, str):
            (tmp_path / name).write_text(source)
            source = tmp_path / name
        return read_table(source, ReadOptions(**options))

    return table


FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "objects": lambda data: pd.DataFrame(data, dtype=object),
    "categories": lambda data: pd.DataFrame(data).astype("category"),
    "index": lambda data: pd.DataFrame(data).set_index("id"),
    "index and column": lambda data: pd.DataFrame(data).set_index("id", drop=False),
    "two-level index": lambda data: pd.DataFrame(data).set_index(["id", "a"]),
    "polars": lambda data: pl.DataFrame(data, strict=False),
    "lazy": lambda data: pl.LazyFrame(data, strict=False),
    "arrow": pa.table,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_the_table_that_its_file_is(table, kind):
    framed, saved = table(FRAMES[kind](DATA)), table(CSV)
    assert cells(framed) == cells(saved) == CELLS
    assert [c.values for c in framed.columns] == [c.values for c in saved.columns]


def test_frames_of_mixed_and_nested_values(table):
    frame = pd.DataFrame({0: [1, "a", pd.NA], "by": [{"x": 1}, {"x": 0}, None], "n": [2**63, 1, 2]})
    right = {"0": ["1", "a", ""], "by.x": ["1", "0", ""], "n": [str(2**63), "1", "2"]}
    assert cells(table(frame)) == right
    with pytest.raises(InputError, match="repeats 'a'"):
        table(pd.DataFrame([[1, 0]], columns=["a", "a"]))


def test_nested_lists_keep_each_values_type():
    found = array_table([[1, "a"], [None, True]], ReadOptions())
    assert (cells(found), found.matrix) == ({"0": ["1", ""], "1": ["a", "True"]}, True)


@pytest.mark.parametrize("saved", [False, True])
def test_many_scores_keep_their_side_and_long_text_stays_whole(table, saved):
    scores = np.random.default_rng(0).random(70_000).astype(np.float32)
    scores[-1] = 0.7
    frame = pd.DataFrame({"s": scores, "url": [f"{'x' * 70}/{at}" for at in range(len(scores))]})
    score, url = table(frame.to_csv(index=False) if saved else frame, threshold=0.7).columns
    high = np.array([float(value) >= 0.7 for value in score.values])[score.index]
    assert np.array_equal(high, scores >= np.float32(0.7))
    assert (score.exact, len(score.values)) == (False, 1002)
    assert (url.exact, list(url.values)) == (True, frame["url"].tolist())


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (pd.RangeIndex(3, name="id"), {"id": ["0", "1", "2"]}),
        (pd.Index([0, 1, 2], name="id"), {"id": ["0", "1", "2"]}),
        (pd.RangeIndex(10, 16, 2), {"": ["10", "12", "14"]}),
        (pd.Index(["x", "y", "z"]), {"": ["x", "y", "z"]}),
        (pd.RangeIndex(3), {}),
        (pd.Index([0, 1, 2]), {}),
    ],
)
def test_the_index_of_pandas_comes_first(table, tmp_path, index, ids):
    frame = pd.DataFrame({"a": [1, 0, 1]}, index=index)
    frame.to_parquet(path := tmp_path / "votes.parquet")
    for found in (table(frame), table(path)):
        assert list(cells(found).items()) == [*ids.items(), ("a", ["1", "0", "1"])]
        assert found.counts_from_zero == (not ids)


def test_a_folder_of_parquet_parts_is_one_table(table, tmp_path):
    (folder := tmp_path / "x.parquet").mkdir()
    for at, part in enumerate((2, 10, 11)):
        pd.DataFrame(RECORDS[at : at + 1]).to_parquet(folder / f"part.{part}.parquet")
    (folder / "_SUCCESS").touch()
    assert (is_table(folder), cells(table(folder))) == (True, CELLS)
    pd.DataFrame({"other": [1]}).to_parquet(folder / "part.12.parquet")
    with pytest.raises(InputError, match="same columns"):
        table(folder)


def test_a_parquet_column_may_have_a_dot_in_its_name(table, tmp_path):
    pd.DataFrame({"a": ["x"], "a.b": ["y"]}).to_parquet(path := tmp_path / "votes.parquet")
    assert cells(table(path)) == {"a": ["x"], "a.b": ["y"]}


def test_stated_labelers_show_that_there_is_a_header(table):
    assert table("A,B\nA,A\nB,A\n", labelers=("A", "B")).names == ["A", "B"]


def test_folders_of_parts_may_stand_for_a_column(table, tmp_path):
    frame = pd.DataFrame({"vote": [1, 0], "worker": ["a b", "c"]})
    frame.to_parquet(folder := tmp_path / "x.parquet", partition_cols=["worker"])
    assert cells(table(folder)) == {"vote": ["1", "0"], "worker": ["a b", "c"]}


@pytest.mark.parametrize("name", ["votes.json", "votes.jsonl"])
@pytest.mark.parametrize("indent", [None, 2, "lines"])
def test_json_in_an_array_or_in_lines(table, name, indent):
    lines = "\n".join(map(json.dumps, RECORDS))
    content = lines if indent == "lines" else "\ufeff " + json.dumps(RECORDS, indent=indent)
    assert cells(table(content, name)) == CELLS


def test_an_array_is_read_in_pieces(table, monkeypatch):
    monkeypatch.setattr(limits, "MB", 7)
    records = [{"id": f'é"]{at}', "a": [None, True, -1.5e-9][at % 3]} for at in range(900)]
    found = cells(table(json.dumps(records, indent=1), "votes.json"))
    assert found == {"id": [each["id"] for each in records], "a": ["", "true", "-1.5e-09"] * 300}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[]", "empty"),
        ('[{"a": 1}', "cut short"),
        ('[{"a": 1}, {"a"', "entry 2 is not"),
        ('[{"a": 1} {"a": 0}]', "lacks a comma"),
        ('[{"a": 1}] [{"a": 0}]', "after the end"),
        ("[[1, 0]]", "entry 1 is not a JSON object"),
        ('{\n "a": [1, 0]\n}', "array of objects"),
        ('{"a": {"0": 1, "1": 0}, "b": {"0": 1, "1": 1}}', "orient='records'"),
        ("[" * 100_000, "entry 1 is not"),
    ],
    ids=lambda text: text[:20],
)
def test_json_of_another_shape_is_refused(table, content, cause):
    with pytest.raises(InputError, match=cause):
        table(content, "votes.json")


def test_a_list_of_labels_is_that_many_votes(table, tmp_path):
    frame = pd.DataFrame({"one": [["a"], [], ["b"]], "all": [["a", "a", "b"], ["b", "a"], None]})
    frame.to_parquet(tmp_path / "votes.parquet")
    right = {"one": ["a", "", "b"], "all.1": ["a", "b", ""], "all.2": ["a", "a", ""]}
    for found in (
        table(frame),
        table(frame.to_csv(index=False)),
        table(frame.to_json(orient="records"), "votes.json"),
        table(tmp_path / "votes.parquet"),
    ):
        assert cells(found) == right | {"all.3": ["b", "", ""]}
        assert codes(found) == {"list_of_votes": {"column": "all", "count": 3}}


@pytest.mark.parametrize(
    "lists",
    [
        [["a", "b"], ["b", "a"]],  # the options on offer
        [[3, 0, 0], [1, 1, 1]],  # counts
        [[0.5, 0.5], [0.2, 0.8]],  # probabilities
        [[{"pick": "a"}, {"pick": "a"}], []],
    ],
)
def test_other_lists_stay_one_column(table, lists):
    content = json.dumps([{"x": each} for each in lists])
    assert table(content, "votes.json", threshold=0.5).names == ["x"]


def test_merged_cells_as_pandas_writes_an_index(table, tmp_path):
    long = {"task": ["p", "p", "q", "q"], "worker": ["a", "b", "a", "b"], "vote": list("1001")}
    pd.DataFrame(long).set_index(["task", "worker"]).to_excel(path := tmp_path / "votes.xlsx")
    assert cells(table(path)) == long


@pytest.mark.parametrize("place", ["F2", "F4", "E3", "F9"])
def test_a_remark_beside_the_table_is_left_out(table, tmp_path, place):
    book = openpyxl.Workbook()
    for row in (["Votes"], ["id", "a", "b", "c"], ["x", 1, 0, 1], ["y", 0, 0, 1], ["z", 1, 1, 1]):
        book.active.append(row)
    book.active.merge_cells("A1:D1")
    book.active[place] = "ask about this"
    book.save(path := tmp_path / "votes.xlsx")
    sheet = pd.read_excel(path, header=None, engine="openpyxl")
    saved_as_csv = sheet.to_csv(index=False, header=False)
    for found in (table(path), table(saved_as_csv)):
        assert (found.names, found.rows) == (["id", "a", "b", "c"], 3)
        assert set(codes(found)) == {"title_left_out", "remarks_left_out"}


@pytest.mark.parametrize(
    "content", ["1,1,,\n,,1,0\n", "cat,dog\ndog,dog\ncat,cat\n", "q1,a,b\nq2,b,a\n", "1\n0\n1\n"]
)
def test_a_file_without_a_header_is_refused(table, content):
    with pytest.raises(InputError, match="has no header"):
        table(content)


@pytest.mark.parametrize("header", ["0,1,2", "id,0,1", "name,0,1"])
def test_labelers_may_be_named_like_classes(table, header):
    assert table(header + "\n2,1,0\n1,1,0\n").names == header.split(",")
