"""Writing a table in the format that its name asks for, with text that stays text.

Writing an Excel workbook in which text is never a formula.

openpyxl makes the workbook around an empty sheet. The rows are put in here, many times as fast.
"""

import csv
import gzip
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from votebound_core.errors import InputError
from votebound_core.limits import MAX_SHEET_ROWS
from votebound_io.formats import extension
from votebound_io.formats.text import escaped, may_need_mark
from votebound_io.guard import Owner, write_file

Cell = str | int | float | None
Columns = Mapping[str, Sequence[Cell]]

_BLOCK_ROWS = 1 << 15
_WRITTEN = ".csv, .tsv, .jsonl (each also as .gz), .parquet or .xlsx"


def write_table(
    path: Path,
    columns: Columns,
    inputs: Iterable[Path | None] = (),
    choices: Mapping[str, Sequence[str]] | None = None,
    owner: Owner = "any",
) -> None:
    """Write the whole table or, if anything goes wrong, leave the path as it was.

    In a workbook, a column named in `choices` offers those values in a drop-down list.
    """
    end = check_format(path)
    if len({len(cells) for cells in columns.values()}) > 1:
        raise ValueError("the columns differ in length")
    if end == ".xlsx":
        write = partial(write_workbook, columns=columns, choices=choices or {})
    elif end == ".parquet":
        write = partial(_write_parquet, columns=columns)
    else:
        write = partial(_write_lines, columns=columns, end=end)
    try:
        write_file(path, write, inputs, owner)
    except UnicodeError as error:
        raise InputError(f"{path}: a value is not valid text: {error}") from error


def check_format(path: Path) -> str:
    """Return the extension of a table to write, or refuse a name that has none."""
    end = extension(path)
    if end.removesuffix(".gz") in ("", ".json", ".npy"):
        raise InputError(f"{path}: the name must end in {_WRITTEN}")
    return end


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV to an open file, such as standard output."""
    for row in chain([header], rows):
        file.write(_csv_text([[escaped(c) if isinstance(c, str) else c for c in row]], ","))


def _csv_text(rows: Iterable[Iterable[object]], separator: str) -> str:
    rows, text = list(rows), io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    if "\r" not in text.getvalue():
        return text.getvalue()
    # Before Python 3.13, a lone CR is quoted only if it is part of the line end.
    lines = [io.StringIO() for _ in rows]
    for line, row in zip(lines, rows, strict=True):
        csv.writer(line, delimiter=separator, lineterminator="\r\n").writerow(row)
    return "".join(line.getvalue()[:-2] + "\n" for line in lines)


def _blocks(columns: Columns) -> Iterator[list[Sequence[Any]]]:
    """Yield some rows of every column at a time, so that the text is never all in memory."""
    for start in range(0, max(map(len, columns.values()), default=0), _BLOCK_ROWS):
        yield [cells[start : start + _BLOCK_ROWS] for cells in columns.values()]


def _write_lines(file: IO[bytes], columns: Columns, end: str) -> None:
    if "json" in end:
        texts = _json_lines(columns)
    else:
        texts = _delimited_lines(columns, "\t" if ".tsv" in end else ",")
    # Without a name and a time in it, the same table always packs to the same bytes.
    with gzip.GzipFile("", "wb", 3, file, 0) if ".gz" in end else nullcontext(file) as out:
        for text in texts:
            out.write(text.encode())


def _delimited_lines(columns: Columns, separator: str) -> Iterator[str]:
    yield _csv_text([[escaped(name) for name in columns]], separator)
    for block in _blocks(columns):
        yield _csv_text(zip(*map(_escaped_cells, block), strict=True), separator)


def _escaped_cells(cells: Sequence[Cell]) -> Sequence[Cell]:
    if not may_need_mark([cell for cell in cells if isinstance(cell, str)]):
        return cells
    return [escaped(cell) if isinstance(cell, str) else cell for cell in cells]


def _json_lines(columns: Columns) -> Iterator[str]:
    line = "{" + ", ".join(_json(name).replace("%", "%%") + ": %s" for name in columns) + "}\n"
    for block in _blocks(columns):
        rows = zip(*(map(_json, cells) for cells in block), strict=True)
        yield "".join(line % row for row in rows)


def _json(cell: Cell) -> str:
    if isinstance(cell, str):
        return json.encoder.encode_basestring(cell)
    if isinstance(cell, float):
        return str(cell) if math.isfinite(cell) else "null"
    return json.dumps(cell)


def _write_parquet(file: IO[bytes], columns: Columns) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_array(cells: Sequence[Cell]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # numbers beside words
            return pa.array([None if cell is None else str(cell) for cell in cells])

    pq.write_table(pa.table({name: as_array(cells) for name, cells in columns.items()}), file)


_CELL_LENGTH = 32_767
_LIST_LENGTH = 255  # of a drop-down list that is spelled out in its rule
_NARROWEST, _WIDEST = 10, 80
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SPECIAL = re.compile("[\0-\x1f\ufffe\uffff&<>]")

Rows = Iterable[Sequence[Any]]


def write_workbook(
    file: IO[bytes], columns: Mapping[str, Sequence[Any]], choices: Mapping[str, Sequence[str]]
) -> None:
    count = max(map(len, columns.values()), default=0)
    if count >= MAX_SHEET_ROWS:
        raise InputError(f"a sheet holds at most {MAX_SHEET_ROWS:,} rows; write .csv or .parquet")
    book = Workbook()
    book.active.freeze_panes = "A2"
    sheets: list[Rows] = [chain([tuple(columns)], zip(*columns.values(), strict=True))]
    for at, (name, cells) in enumerate(columns.items(), 1):
        letter, offered = get_column_letter(at), choices.get(name, ())
        longest = max(len(str(cell)) for cell in chain([name], islice(cells, 1000), offered))
        book.active.column_dimensions[letter].width = min(max(longest + 2, _NARROWEST), _WIDEST)
        if offered and count:
            source = _list_source(book, sheets, offered)
            # Without an error message, any other value can still be typed.
            rule = DataValidation("list", source, allow_blank=True, showErrorMessage=False)
            rule.add(f"{letter}2:{letter}{count + 1}")
            book.active.add_data_validation(rule)
    _save(book, sheets, file)


def _list_source(book: Any, sheets: list[Rows], values: Sequence[str]) -> str:
    """Spell out a drop-down's values, or put them on a hidden sheet if they cannot be."""
    spelled = '"' + ",".join(values) + '"'
    if len(spelled) <= _LIST_LENGTH and all(re.fullmatch(r"\w[\w .-]*", v) for v in values):
        return spelled
    hidden = book.create_sheet("choices")
    hidden.sheet_state = "hidden"
    sheets.append([(value,) for value in values])
    return f"{hidden.title}!$A$1:$A${len(values)}"


def _save(book: Any, sheets: list[Rows], file: IO[bytes]) -> None:
    book.save(empty := io.BytesIO())
    rows = {sheet.path[1:]: each for sheet, each in zip(book.worksheets, sheets, strict=True)}
    with ZipFile(empty) as parts, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=3) as archive:
        for name in parts.namelist():
            if name not in rows:
                archive.writestr(name, parts.read(name))
                continue
            xml = re.sub(r"<dimension [^>]*>", "", parts.read(name).decode())
            before, after = re.split(r"<sheetData ?/>|<sheetData></sheetData>", xml)
            with io.TextIOWrapper(archive.open(name, "w"), "utf-8", newline="") as part:
                part.write(f"{before}<sheetData>")
                part.writelines(_rows_xml(rows[name]))
                part.write(f"</sheetData>{after}")


def _rows_xml(rows: Rows) -> Iterator[str]:
    letters: list[str] = []
    for number, row in enumerate(rows, 1):
        letters = letters or [get_column_letter(at + 1) for at in range(len(row))]
        cells = [
            f'<c r="{letter}{number}"{_cell_xml(cell)}</c>'
            for letter, cell in zip(letters, row, strict=True)
            if cell is not None and cell != ""
        ]
        yield f'<row r="{number}">{"".join(cells)}</row>'


def _cell_xml(cell: Any) -> str:
    """Return the end of a cell's opening tag, and its content."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"><v>{cell}</v>" if math.isfinite(cell) else ">"
    text = str(cell)
    if len(text) > _CELL_LENGTH or _SPECIAL.search(text):
        if len(text) > _CELL_LENGTH or _NOT_IN_XML.search(text):
            raise InputError(f"a sheet cannot hold the value {text[:40]!r}; write .csv instead")
        text = escape(text, {"\r": "&#13;"})
    return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'
