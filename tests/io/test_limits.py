"""Input past a limit is refused before it is parsed. The limits are lowered to keep files small."""

import gzip
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io.formats import read_table
from votebound_io.options import ReadOptions

LONG = "x" * (3 * limits.MB)


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", limits.MB)
    monkeypatch.setattr(limits, "MAX_ITEMS", 1000)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 8 * limits.MB)
    monkeypatch.setattr(limits, "MAX_SHEET_ROWS", 1000)


def cause(path):
    with pytest.raises(InputError, match="limit") as caught:
        read_table(path, ReadOptions())
    return caught.value.message


def packed(tmp_path, name, text):
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode(), 1))
    return tmp_path / f"{name}.gz"


# Each file begins with a fault that parsing would report first.
TEXTS = {
    "a long cell.csv": ("a,b\n1,1,1\n" + "1,0\n" * 499 + f"{LONG},1\n", "line 502 is longer"),
    "a long line.jsonl": (f"?\n{LONG}", "line 2 is longer"),
    "a long object.json": (f'[{{"a": "{LONG}"}}]', "object 1 is longer"),
    "many rows.csv": ("a,b\n1,1,1\n" + '"1",0\n' * 2000, "more rows"),
    "many rows.jsonl": ("?\n" + '{"a": 1}\n' * 2000, "more rows"),
    "many rows.json": ("[?" + '{"a": {}},' * 2000, "more rows"),
    "much text.csv": ("a,b\n1,1,1\n" + f"{LONG[:99_999]},1\n" * 100, "unpacks to more than 8 MB"),
    "many columns.csv": ("a,b\n" + "1," * 30_000, "30,001 columns"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text(tmp_path, name):
    text, right = TEXTS[name]
    assert right in cause(packed(tmp_path, name, text))


def test_line_breaks_and_braces_inside_cells_are_not_rows(tmp_path):
    csv = packed(tmp_path, "a.csv", "a,b\n" + '"x\ny\nz",1\n' * 1000)
    json = packed(tmp_path, "a.json", "[" + ",".join([r'{"a": {"b": "\"}{\\"}}'] * 1000) + "]")
    assert [read_table(path, ReadOptions()).rows for path in (csv, json)] == [1000, 1000]


@pytest.mark.parametrize(
    ("old", "new", "right"),
    [("77", LONG, "a cell is longer"), ('2"', '2000000000"', "limit of 1,000 rows")],
    ids=["cell", "row"],
)
def test_a_workbook(tmp_path, old, new, right):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "a", 77
    book.save(tmp_path / "good.xlsx")
    with zipfile.ZipFile(tmp_path / "good.xlsx") as good:
        parts = {name: good.read(name).decode() for name in good.namelist()}
    with zipfile.ZipFile(path := tmp_path / "bad.xlsx", "w") as bad:
        for name, xml in parts.items():
            bad.writestr(name, xml.replace(old, new) if "sheet1" in name else xml)
    assert right in cause(path)


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (lambda: [0] * 2000, "2,000 items"),
        (lambda: [LONG], "a cell in the column 'a'"),
        (lambda: [f"{at}{LONG[:99_999]}" for at in range(100)], "unpacks"),
        (lambda: [[0] * 2000], "values in lists"),
    ],
)
def test_parquet(tmp_path, cells, right):
    pq.write_table(pa.table({"a": cells()}), path := tmp_path / "a.parquet")
    assert right in cause(path)
