"""What the cells of a workbook are read as, and what survives being written to one."""

import datetime as dt
import os
import tempfile
import zipfile

import openpyxl
import pytest
import xlsxwriter

from votebound_core.errors import InputError
from votebound_io.formats import read_table
from votebound_io.options import ReadOptions
from votebound_io.writing import write_table


def cells(path, **options):
    table = read_table(path, ReadOptions(**options))
    return {column.name: [column[row] for row in range(table.rows)] for column in table.columns}


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def edited(path, replacements):
    """Change the XML of a workbook, to get what other programs write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            for old, new in replacements.items():
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
    return path


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (dt.date(2024, 1, 2), "2024-01-02 00:00:00"),
        (dt.datetime(2024, 1, 2, 3, 4, 5), "2024-01-02 03:04:05"),
        (dt.time(3, 4), "03:04:00"),
        (dt.timedelta(hours=30), "1 day, 6:00:00"),
        (7.0, "7"),
        (0.1, "0.1"),
        (True, "True"),
        ("007", "007"),
        ("#N/A", "#N/A"),
        ("=1+1", ""),  # openpyxl saves no value for a formula
        ("cat_x000D_", "cat"),  # this is how Excel stores a carriage return
    ],
)
def test_a_cell_is_spelled_as_text(tmp_path, value, text):
    path = workbook(tmp_path / "a.xlsx", [["id", "a"], ["x", value]])
    assert cells(path) == {"id": ["x"], "a": [text]}


def test_a_formula_is_its_saved_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["id", "a"])
        sheet.write_formula("A2", '="x"&1', value="x1")
        sheet.write_formula("B2", "=1+1", value=2)
    assert cells(path) == {"id": ["x1"], "a": ["2"]}


def test_a_long_integer_is_never_rounded(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["id", "a"], [771, 1], [772, 0]])
    long = 2**60 + 1
    assert cells(edited(path, {">771<": f">{long}<"}))["id"] == [str(long), "772"]
    with pytest.raises(InputError, match="store it as text"):
        cells(edited(path, {">772<": f">{long + 1}<"}))


def test_a_table_away_from_the_corner_keeps_its_rows_and_merged_cells(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("C4", ["id", "a", "b"])
        sheet.write_column("C5", ["x", "y", "z"])
        sheet.merge_range("D5:E6", "cat")
    table = read_table(path, ReadOptions())
    assert list(table.find("b")) == ["cat", "cat", ""]
    assert table.find("b").place(1) == "row 6, column 'b'"


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for name in ("old", "new"):
            book.add_worksheet(name).write_column("A1", ["label", name])
        book.get_worksheet_by_name("new").activate()
        book.get_worksheet_by_name("old").hide()
    assert (cells(path), cells(path, sheet="old")) == ({"label": ["new"]}, {"label": ["old"]})


@pytest.mark.parametrize("name", ["VOTES.XLSX", os.fsdecode(b"caf\xe9.xlsx")])
def test_any_file_name(tmp_path, name):
    assert cells(workbook(tmp_path / name, [["label"], ["cat"]])) == {"label": ["cat"]}


@pytest.mark.parametrize("place", ["XFD1048576", "XFD5000", "CA1000000"])
def test_a_value_far_out_is_refused_but_formatting_is_not(tmp_path, place):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "label", "cat"
    book.active[place].number_format = "0.00"
    book.save(path := tmp_path / "a.xlsx")
    assert cells(path) == {"label": ["cat"]}
    book.active[place] = 1
    book.save(path)
    with pytest.raises(InputError, match="limit of 20,000,000 cells"):
        cells(path)


def test_a_long_text_in_very_many_cells_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", *["x" * 30_000] * 10_000])
    with pytest.raises(InputError, match="unpacks to more than 256 MB"):
        cells(path)


def test_text_that_looks_like_markup_reads_back(tmp_path):
    ids = [
        "tile_x0039_y0001.png",
        "a\fb",
        "a\rb",
        "<r>a</r>",
        "{=1}",
        "http://a.example",
        "_x005F_",
    ]
    write_table(path := tmp_path / "a.xlsx", {"id": [*ids, 2**60 + 1]})
    assert cells(path) == {"id": [*ids, str(2**60 + 1)]}


def test_a_workbook_does_not_say_when_it_was_written(tmp_path):
    write_table(path := tmp_path / "a.xlsx", {"id": ["a"]})
    with zipfile.ZipFile(path) as archive:
        assert {part.date_time[0] for part in archive.infolist()} == {1980}
    properties = openpyxl.load_workbook(path).properties
    assert properties.created == properties.modified == dt.datetime(2000, 1, 1)


def test_a_failure_leaves_no_scratch_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError, match="not valid text"):
        write_table(tmp_path / "a.xlsx", {"id": ["a", "\ud800", "b"]})
    assert not list(tmp_path.iterdir())
