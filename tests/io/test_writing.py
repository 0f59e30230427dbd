import io
import resource
import signal

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from votebound_core.errors import InputError
from votebound_io.formats import read_table
from votebound_io.formats.delimited import escaped, unescaped
from votebound_io.guard import CHECKSUMS, write_text
from votebound_io.options import ReadOptions
from votebound_io.writing import write_csv, write_table

COLUMNS = {
    "id": ["007", "<b>&", 'a,"b"\tc\nd', "#N/A", "a\rb"],
    "50%": ["NA", "1.0", "é", " x", "-1"],
}
TEXT = {"dtype": str, "keep_default_na": False}
READERS = {
    "csv": lambda path: pd.read_csv(path, **TEXT),
    "tsv.gz": lambda path: pd.read_csv(path, sep="\t", **TEXT),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, engine="calamine", **TEXT),
}


def files_in(folder):
    return [path for path in folder.iterdir() if not path.name.startswith(CHECKSUMS)]


def cells(path):
    table = read_table(path, ReadOptions())
    return {column.name: [column[row] for row in range(table.rows)] for column in table.columns}


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # as pandas calls calamine
@pytest.mark.parametrize("extension", READERS)
def test_values_are_written_as_given(tmp_path, extension):
    path = tmp_path / "new" / f"out.{extension}"
    write_table(path, COLUMNS)
    assert READERS[extension](path).to_dict("list") == COLUMNS
    assert files_in(path.parent) == [path]


@pytest.mark.parametrize("extension", ["jsonl", "parquet", "xlsx"])
def test_numbers_stay_numbers(tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    write_table(path, {"id": ["a", "b"], "n": [1, -2], "p": [0.25, None]})
    frame = (
        pd.read_excel(path, engine="openpyxl") if extension == "xlsx" else READERS[extension](path)
    )
    assert (frame["n"].tolist(), frame["p"][0], frame["p"].isna()[1]) == ([1, -2], 0.25, True)


@pytest.mark.parametrize("text", ["=A1", "+1+1", "-2+3", "@SUM(1)", "\tx", "\rx", "-a|b", "'=x"])
def test_what_could_be_a_formula_gets_a_mark(text):
    assert escaped(text) == "'" + text


@pytest.mark.parametrize(
    "text", ["-1", "+0.5", "-1e-05", "-", "@ann", "-LRB-", "'tis", "'-1", "a=b"]
)
def test_numbers_and_identifiers_get_none(text):
    assert escaped(text) == unescaped(text) == text


@pytest.mark.parametrize("extension", READERS)
def test_marked_headers_and_cells_read_back(tmp_path, extension):
    columns = {"id": ["=1+1", "'=1+1", "''@a b", "'x"], "=a()": ["+ good", "- bad", "-1", "'"]}
    write_table(path := tmp_path / f"out.{extension}", columns)
    assert cells(path) == columns


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("'=+-@1a,\"\r\n\t ").map(str.strip))
def test_any_text_reads_back_from_csv(tmp_path, text):
    write_table(path := tmp_path / "out.csv", columns := {"id": [text, "b"], "a": ["1", "0"]})
    found = cells(path)
    path.unlink()
    assert found == columns


@pytest.mark.parametrize(
    ("text", "classes", "owner", "is_marked"),
    [
        ("café", ["no"], "user", True),
        ("tea", ["négatif"], "user", True),
        ("tea", ["no"], "user", False),
        ("café", ["no"], "any", False),
    ],
)
def test_excel_is_told_of_utf8_where_it_matters(tmp_path, text, classes, owner, is_marked):
    columns = {"id": ["a"], "text": [text], "label": ["no"]}
    write_table(path := tmp_path / "out.csv", columns, choices={"label": classes}, owner=owner)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf") == is_marked
    assert pd.read_csv(path).to_dict("list") == columns
    if is_marked:  # `--encoding` is then about the other files
        assert read_table(path, ReadOptions(encoding="cp1252")).find("text")[0] == text


def test_no_text_that_is_only_shown_stops_a_sheet(tmp_path):
    texts = ["a\x1b[0m\fb", "half \ud83d", "x" * 40_000, "😀" * 20_000]
    write_table(path := tmp_path / "a.xlsx", {"id": list("abcd"), "text": texts}, owner="user")
    assert cells(path)["text"] == [texts[0], "half ?", "x" * 32_766 + "…", "😀" * 16_383 + "…"]


def test_a_text_that_a_sheet_has_cut_still_finds_its_item(tmp_path, read):
    texts = [f"note {row}" + " word" * 8000 for row in range(6)]
    sample = {"id": ["6"], "text": texts[5:], "label": ["y"]}
    write_table(path := tmp_path / "a.xlsx", sample, owner="user")
    votes = pd.DataFrame({"text": texts, "a": list("xyxyxy"), "b": list("xyxyxy")})
    assert read(votes.to_csv(index=False), gold=path).gold.tolist() == [-1] * 5 + [1]


def test_csv_for_the_terminal():
    write_csv(out := io.StringIO(), ["=h", "n"], [("=1", -1.5), ("a\rb", None)])
    assert out.getvalue() == "'=h,n\n'=1,-1.5\n\"a\rb\",\n"


def test_a_sheet_holds_no_formula(tmp_path):
    write_table(tmp_path / "out.xlsx", {"=h": ["=1+1", "#N/A"]})
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.data_type for [cell] in sheet] == ["s"] * 3


@pytest.mark.parametrize("classes", [["cat", "dog"], ["yes, often", "=no"]])
def test_a_drop_down_offers_values_and_allows_others(tmp_path, classes):
    columns = {"id": ["a", "b"], "text": ["word " * 8, "x"], "label": [None, None]}
    write_table(path := tmp_path / "batch.xlsx", columns, choices={"label": classes})
    book = openpyxl.load_workbook(path)
    [rule] = book.active.data_validations.dataValidation
    hidden = [value for sheet in book.worksheets[1:] for [value] in sheet.values]
    assert (hidden or rule.formula1.strip('"').split(",")) == classes
    assert (str(rule.sqref), rule.showErrorMessage) == ("C2:C3", False)
    assert book.active.column_dimensions["B"].width > 40
    assert cells(path)["label"] == ["", ""]


def test_a_failure_leaves_the_old_file(tmp_path):
    write_table(path := tmp_path / "out.xlsx", {"id": ["old"]})
    with pytest.raises(InputError, match="cannot hold"):
        write_table(path, {"id": ["x" * 40_000]})
    assert (cells(path), files_in(tmp_path)) == ({"id": ["old"]}, [path])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", READERS)
def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path, extension):
    write_table(path := tmp_path / f"out.{extension}", {"id": ["old"]})
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        with pytest.raises(InputError, match=f"{path.name}: File too large"):
            write_table(path, {"id": [str(at**3) for at in range(20_000)]})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
    assert (cells(path), files_in(tmp_path)) == ({"id": ["old"]}, [path])


def test_a_path_that_cannot_be_written(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    write_text(tmp_path / "file", "text")
    for name in ("out.txt", "out.json", "file/out.csv", "folder.csv", "x" * 300 + ".csv"):
        with pytest.raises(InputError, match=name):
            write_table(tmp_path / name, COLUMNS)
