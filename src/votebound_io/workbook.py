"""Writing a workbook, which for a person to fill in has wrapped text and drop-down lists."""

import io
import math
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from tempfile import TemporaryDirectory
from typing import IO, Any

from votebound_core.errors import InputError
from votebound_core.limits import MAX_SHEET_ROWS

Cell = str | int | float | None
Columns = Mapping[str, Sequence[Cell]]

_SHEET_DIGITS = 15  # of a number that a spreadsheet keeps exactly
CELL_LENGTH = 32_767  # in a sheet, counted in units of UTF-16
_LIST_LENGTH = 255  # of a drop-down list that is spelled out in its rule
_NARROWEST, _WIDEST = 10, 80  # a column, in characters
_SCREEN, _NARROWEST_WRAPPED = 150, 24  # wrapped columns are narrowed until all fit on a screen
_LINE_HEIGHT, _ROW_PADDING, _TALLEST = 15, 4, 409  # points; no row can be taller
_RAGGED = 1.1  # a line that is wrapped between words is not full
_WIDE = re.compile("[\u1100-\u115f\u2e80-\ud7ff\uf900-\U0010ffff]")
_MEASURED_ROWS = 1000  # the rows that decide a column's width


def write_workbook(
    file: IO[bytes], columns: Columns, choices: Mapping[str, Sequence[str]], wraps: bool
) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    rows = max(map(len, columns.values()), default=0)
    if rows >= MAX_SHEET_ROWS:
        raise InputError(f"a sheet holds at most {MAX_SHEET_ROWS:,} rows; write .csv or .parquet")
    packed = io.BytesIO()
    try:
        # XlsxWriter keeps the rows in scratch files, which it leaves behind after an error.
        with (
            TemporaryDirectory() as scratch,
            Workbook(packed, {"constant_memory": True, "tmpdir": scratch}) as book,
        ):
            book.set_properties({"created": datetime(2000, 1, 1)})  # for the same bytes each time
            sheet = book.add_worksheet("Sheet")
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, book.add_format({"bold": True, "bottom": 1}))
            widths = _widths(columns, choices, wraps)
            for at, name in enumerate(columns):
                offered = choices.get(name, ())
                style = {"text_wrap": True, "valign": "top"} if wraps else {}
                style |= (
                    {"bg_color": "#FFF8DC", "border": 1, "border_color": "#D9D9D9"}
                    if offered
                    else {}
                )
                sheet.set_column(at, at, widths[at], book.add_format(style))
                if offered and rows:
                    sheet.data_validation(1, at, rows, at, _drop_down(book, offered))
            lines = chain([tuple(columns)], zip(*columns.values(), strict=True))
            _fill(sheet, lines, widths if wraps else ())
    except FileCreateError as error:
        [cause] = error.args  # the OSError, which says what went wrong
        traceback.clear_frames(cause.__traceback__)  # closes the archive that was left open
        raise cause from None
    file.write(packed.getbuffer())


def _widths(columns: Columns, choices: Mapping[str, Sequence[str]], wraps: bool) -> list[int]:
    """Fit each column to its longest cell. Where cells wrap, the longest keep the most room."""
    needed = [
        max(map(_breadth, chain([name], islice(cells, _MEASURED_ROWS), choices.get(name, ())))) + 2
        for name, cells in columns.items()
    ]
    widths = [min(max(math.ceil(each * _RAGGED), _NARROWEST), _WIDEST) for each in needed]
    while wraps and sum(widths) > _SCREEN and max(widths) > _NARROWEST_WRAPPED:
        wide = (at for at, width in enumerate(widths) if width > _NARROWEST_WRAPPED)
        widths[max(wide, key=lambda at: widths[at] ** 2 / needed[at])] -= 1
    return widths


def _breadth(cell: Cell) -> int:
    """Count a text's characters, and those of Chinese and the like twice, as they are so wide."""
    text = str(cell or "")
    return len(text) if text.isascii() else len(text) + len(_WIDE.findall(text))


def _height(cells: Sequence[Cell], widths: Sequence[int]) -> int:
    """Estimate a row's height, which not every spreadsheet works out when it opens a file."""
    lines = (
        sum(math.ceil(_RAGGED * _breadth(part) / width) or 1 for part in str(cell).split("\n"))
        for cell, width in zip(cells, widths, strict=True)
    )
    return min(_LINE_HEIGHT * max(lines) + _ROW_PADDING, _TALLEST)


def _drop_down(book: Any, values: Sequence[str]) -> dict[str, object]:
    """Return the rule for a list of values. Without an error message, others can still be typed."""
    source = '"' + ",".join(values) + '"'
    is_plain = all(re.fullmatch(r"\w[\w .-]*", value) for value in values)
    if len(source) > _LIST_LENGTH or not is_plain:
        hidden = book.add_worksheet(f"choices{len(book.worksheets())}")
        hidden.hide()
        _fill(hidden, zip(values))
        source = f"={hidden.name}!$A$1:$A${len(values)}"
    return {"validate": "list", "source": source, "show_error": False}


def _fill(sheet: Any, rows: Iterable[Sequence[Cell]], widths: Sequence[int] = ()) -> None:
    """Write each cell by its type, as XlsxWriter's own `write` would make formulas and links.

    With the columns' widths, each row below the header is made as tall as its text.
    """
    for row, cells in enumerate(rows):
        if row and widths:
            sheet.set_row(row, _height(cells, widths))
        for column, cell in enumerate(cells):
            if isinstance(cell, float):
                if math.isfinite(cell):
                    sheet.write_number(row, column, cell)
            elif type(cell) is int and abs(cell) < 10**_SHEET_DIGITS:
                sheet.write_number(row, column, cell)
            elif cell not in (None, ""):
                was_cut = sheet.write_string(row, column, text := str(cell))
                if was_cut:
                    raise InputError(
                        f"a sheet cannot hold the value {text[:40]!r}; write .csv instead"
                    )
