"""Excel workbooks, which calamine reads once they are known to be within the limits."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import python_calamine as calamine

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_io.cells import listing, spell
from votebound_io.formats.grid import HEAD, Row, read_grid
from votebound_io.names import bare, positions, role_names
from votebound_io.options import ReadOptions
from votebound_io.table import Table

# Calamine takes 32 bytes for each cell up to a sheet's last row and column, filled or not. So a
# sheet may span more cells than this only if one in `_MAX_SPARSITY` of them is filled.
MAX_SPARSE_CELLS = 20_000_000
_MAX_SPARSITY = 10

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,4})(\d{1,20})["'][^>]*+(?<!/)>(?!</)""")
_SHARED_TEXT = re.compile(rb""" t=["']s["'][^>]*+>\s*<[\w:]+>(\d+)<""")
_LONG_INTEGER = re.compile(rb"v>(-?\d{16,})<")
_TAG_BYTES = 200  # chunks overlap by this much, so that each cell's tags are whole in one


def read(path: Path, options: ReadOptions) -> Table:
    try:
        with ZipFile(path) as archive:
            integers = _scan(archive)
        with calamine.load_workbook(path) as book:
            name, notes = _choose_sheet(book, options)
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    # RuntimeError is how zipfile refuses a password or an unknown compression.
    except (BadZipFile, RuntimeError, UnicodeError, calamine.CalamineError) as error:
        raise InputError(f"is not a readable xlsx workbook: {error}") from error
    rows = _unmerged(_rows(sheet, integers), sheet)
    return read_grid(rows, "row", options, ragged=True).noting(*notes)


def _scan(archive: ZipFile) -> dict[float, str]:
    """Refuse a workbook that is past the limits, before calamine takes memory for it.

    Return the digits of each integer that calamine may round, by the float that it gives for it.
    """
    unpacked = sum(part.file_size for part in archive.infolist())
    packed = sum(part.compress_size for part in archive.infolist())
    limits.check_unpacked(unpacked, packed)
    uses: Counter[bytes] = Counter()  # of each shared text, by its position
    integers: dict[float, str] = {}
    for name in archive.namelist():
        filled = last_row = 0
        columns: set[bytes] = set()
        for xml in _xml_chunks(archive, name):
            cells = _FILLED_CELL.findall(xml)
            filled += len(cells)
            last_row = max([last_row, *map(int, {row for _, row in cells})])
            columns.update(column for column, _ in cells)
            uses.update(_SHARED_TEXT.findall(xml))
            for digits in map(bytes.decode, _LONG_INTEGER.findall(xml)):
                if integers.setdefault(float(digits), digits) != digits:
                    raise InputError(f"the number {digits} has too many digits; store it as text")
        _check_span(last_row, columns, filled)
    # A workbook stores a repeated text once, but calamine copies it into every cell.
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            texts = re.split(rb"</(?:\w+:)?si>", archive.read(name))
            unpacked += sum(len(text) * uses[b"%d" % at] for at, text in enumerate(texts))
    limits.check_unpacked(unpacked, packed)
    return integers


def _xml_chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    if not name.endswith((".xml", ".rels")):
        return
    chunk = b""
    text_length = 0  # since the last tag
    with archive.open(name) as part:
        while more := part.read(limits.MB):
            text_length = 0 if b"<" in more else text_length + len(more)
            if text_length >= limits.MAX_LINE_BYTES:
                raise limits.too_long("a cell")
            chunk = chunk[-_TAG_BYTES:] + more
            yield chunk


def _check_span(last_row: int, columns: set[bytes], filled: int) -> None:
    """Refuse a sheet whose filled cells reach too far."""
    if last_row > limits.MAX_SHEET_ROWS:
        raise InputError(f"has a cell below a sheet's limit of {limits.MAX_SHEET_ROWS:,} rows")
    last_column = max(columns, key=_column_number, default=b"")
    if last_row * _column_number(last_column) > max(MAX_SPARSE_CELLS, _MAX_SPARSITY * filled):
        raise InputError(
            f"a sheet reaches row {last_row} and column {last_column.decode()}, which is past "
            f"the limit of {MAX_SPARSE_CELLS:,} cells for one that is mostly empty; delete any "
            "stray cell, or save the table as CSV"
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(letters[::-1]))


def _choose_sheet(book: calamine.CalamineWorkbook, options: ReadOptions) -> tuple[str, list[Note]]:
    """Choose the sheet named, or the only one with cells, or the only one with known headers."""
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not names:
        raise InputError("has no sheet of cells")
    if options.sheet is not None:
        [at] = positions([options.sheet], names)
        if at is None:
            raise InputError(f"`--sheet {options.sheet}` is not among {listing(names)}")
        return names[at], []
    if len(names) == 1:  # looking at its first rows would load it twice
        return names[0], []
    visible = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    heads = {name: _head(book.get_sheet_by_name(name, load_merged_cells=False)) for name in visible}
    filled = [name for name in visible if any(heads[name])]
    if len(filled) <= 1:
        return (filled or names)[0], []
    known = [name for name in filled if heads[name] & role_names(options)]
    if len(known) != 1:
        raise InputError(f"has the sheets {listing(names)}; name one with `--sheet`")
    return known[0], [note("sheet_chosen", sheet=known[0])]


def _head(sheet: calamine.CalamineSheet) -> set[str]:
    return {bare(cell) for _, cells in islice(_rows(sheet, {}), HEAD) for cell in cells}


def _rows(sheet: calamine.CalamineSheet, integers: dict[float, str]) -> Iterator[Row]:
    """Yield the rows from the first to the last with a value, each from column A."""
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    last = 0
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, values in enumerate(rows, 1):
        cells = [value if type(value) is str else _text(value, integers) for value in values]
        if any(cells):
            if last:
                yield from ((empty, []) for empty in range(last + 1, number))
            yield number, margin + cells
            last = number


def _text(value: object, integers: dict[float, str]) -> str:
    if type(value) is float:
        return integers.get(value) or spell(value)
    if type(value) is date:  # midnight is spelled like any other time in its column
        return str(datetime.combine(value, time()))
    return value.value if isinstance(value, calamine.CellError) else str(value)


def _unmerged(rows: Iterator[Row], sheet: calamine.CalamineSheet) -> Iterator[Row]:
    """Give every cell of a merged range its value, unless it is a title, alone in its row."""
    starting: dict[int, list[tuple[range, int]]] = {}  # columns and last row, by the first row
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        limits.check_columns(right)
        starting.setdefault(top + 1, []).append((range(left, right + 1), bottom + 1))
    active: list[tuple[range, int, str]] = []
    for number, cells in rows:
        for columns, last_row in starting.get(number, ()):
            value = cells[columns.start] if columns.start < len(cells) else ""
            is_title = len(columns) > 1 and sum(map(bool, cells)) == 1
            if value and not is_title:
                active.append((columns, last_row, value))
        for columns, _, value in active:
            cells += [""] * (columns.stop - len(cells))
            cells[columns.start : columns.stop] = [value] * len(columns)
        active = [
            (columns, last_row, value) for columns, last_row, value in active if last_row > number
        ]
        yield number, cells
