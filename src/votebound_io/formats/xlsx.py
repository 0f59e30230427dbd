"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import range_boundaries

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_io.cells import listing, spell
from votebound_io.formats.grid import HEAD, Row, read_grid
from votebound_io.names import bare, positions, role_names
from votebound_io.options import ReadOptions
from votebound_io.table import Table

Range = tuple[int, int, int, int]  # the first column and row, then the last, counted from 1

_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")


def read(path: Path, options: ReadOptions) -> Table:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        try:
            merged = _scan(file)
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheet, notes = _choose(book.worksheets, options)
                rows = _unmerged(_rows(sheet), merged.get(sheet._worksheet_path, set()))
                return read_grid(rows, "row", options, ragged=True).noting(*notes)
        except InputError:
            raise
        except Exception as error:  # openpyxl has no one error for a damaged workbook
            raise InputError(f"is not a readable xlsx workbook: {error}") from error


def _scan(file: IO[bytes]) -> dict[str, set[Range]]:
    """Check the limits, and find each sheet's merged cells, which openpyxl's quick reader skips."""
    merged: dict[str, set[Range]] = {}
    with ZipFile(file) as archive:
        size, packed = 0, sum(part.compress_size for part in archive.infolist())
        for name in (name for name in archive.namelist() if name.endswith((".xml", ".rels"))):
            length, tail, found = 0, b"", merged.setdefault(name, set())
            with archive.open(name) as part:
                while chunk := part.read(limits.MB):
                    limits.check_unpacked(size := size + len(chunk), packed)
                    length = 0 if b"<" in chunk else length + len(chunk)  # of text between tags
                    if length >= limits.MAX_LINE_BYTES:
                        raise limits.too_long("a cell")
                    found.update(
                        range_boundaries(r.decode()) for r in _MERGED.findall(tail + chunk)
                    )
                    tail = chunk[-100:]
    return merged


def _choose(sheets: list[Any], options: ReadOptions) -> tuple[Any, list[Note]]:
    """Choose the sheet named, or the only one with cells, or the only one with known headers."""
    titles = [sheet.title for sheet in sheets]
    if options.sheet is not None:
        at = positions([options.sheet], titles)[0]
        if at is None:
            raise InputError(f"`--sheet {options.sheet}` is not among {listing(titles)}")
        return sheets[at], []
    heads = {
        sheet: {bare(cell) for _, cells in islice(_rows(sheet), HEAD) for cell in cells}
        for sheet in sheets
        if sheet.sheet_state == "visible"
    }
    filled = [sheet for sheet, head in heads.items() if any(head)]
    if len(filled) <= 1:
        return (filled or sheets)[0], []
    known = [sheet for sheet in filled if heads[sheet] & role_names(options)]
    if len(known) != 1:
        raise InputError(f"has the sheets {listing(titles)}; name one with `--sheet`")
    return known[0], [note("sheet_chosen", sheet=known[0].title)]


def _rows(sheet: Any) -> Iterator[Row]:
    """Yield the rows up to the last with a value; formatting often reaches far below it."""
    sheet.reset_dimensions()  # some programs record a wrong size
    last = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > limits.MAX_SHEET_ROWS:
            raise InputError(f"has a cell below a sheet's limit of {limits.MAX_SHEET_ROWS:,} rows")
        cells = [spell(value) for value in values]
        if any(cells):
            yield from ((skipped, []) for skipped in range(last + 1, number) if last)
            yield number, cells
            last = number


def _unmerged(rows: Iterator[Row], ranges: set[Range]) -> Iterator[Row]:
    """Give every cell of a merged range its value, unless it is a title, alone in its row."""
    waiting = sorted(ranges, key=lambda span: -span[1])
    active: list[tuple[Range, str]] = []
    for number, cells in rows:
        while waiting and waiting[-1][1] <= number:
            left, top, right, _ = span = waiting.pop()
            value = "".join(cells[left - 1 : left])
            if value and top == number and (left == right or sum(map(bool, cells)) > 1):
                active.append((span, value))
        active = [(span, value) for span, value in active if span[3] >= number]
        for (left, _, right, _), value in active:
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [value] * (right - left + 1)
        yield number, cells
