"""Writing a table in the format that its name asks for, with text that stays text."""

import codecs
import csv
import gzip
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from types import NoneType, SimpleNamespace
from typing import IO, Any

import msgspec

from votebound_core.errors import InputError
from votebound_io.formats import extension
from votebound_io.formats.delimited import escaped, may_need_mark
from votebound_io.guard import Owner, write_file
from votebound_io.workbook import CELL_LENGTH, Cell, Columns, write_workbook

_WRITTEN = ".csv, .tsv, .jsonl (each also as .gz), .parquet or .xlsx"
_BLOCK_ROWS = 1 << 15
_READ_BACK = ("id", "label")  # of a table that a person fills in; the other columns are only shown


def write_table(
    path: Path,
    columns: Columns,
    inputs: Iterable[Path | None] = (),
    choices: Mapping[str, Sequence[str]] | None = None,
    owner: Owner = "any",
) -> None:
    """Write the whole table or, if anything goes wrong, leave the path as it was.

    The same table always gives the same bytes, by which the guard knows an unchanged output.
    In a workbook, a column named in `choices` offers those values in a drop-down list.
    A table that the user owns is one that a person will open in a spreadsheet and fill in.
    """
    end = extension(path)
    if end.removesuffix(".gz") in ("", ".json", ".npy"):
        raise InputError(f"{path}: the name must end in {_WRITTEN}")
    if len({len(cells) for cells in columns.values()}) > 1:
        raise ValueError("the columns differ in length")
    if owner == "user":
        columns = {
            name: cells if name in _READ_BACK else [_shown(cell, end) for cell in cells]
            for name, cells in columns.items()
        }
    if end == ".xlsx":
        write = partial(
            write_workbook, columns=columns, choices=choices or {}, wraps=owner == "user"
        )
    elif end == ".parquet":
        write = partial(_write_parquet, columns=columns)
    else:
        marked = owner == "user" and end in (".csv", ".tsv") and not _is_ascii(columns, choices)
        write = partial(_write_lines, columns=columns, end=end, marked=marked)
    try:
        write_file(path, write, inputs, owner)
    except UnicodeError as error:
        raise InputError(f"{path}: a value is not valid text: {error}") from error


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV to an open file, such as standard output."""
    for row in chain([header], rows):
        file.write(_csv_text([_escaped_cells(row)], ","))


def _shown(cell: Cell, end: str) -> Cell:
    """Make a text fit the file: half an emoji becomes a mark, and a sheet gets only its start."""
    if not isinstance(cell, str):
        return cell
    units = cell.encode("utf-16-le", "replace")
    if end == ".xlsx" and len(units) > 2 * CELL_LENGTH:
        return units[: 2 * (CELL_LENGTH - 1)].decode("utf-16-le", "ignore") + "…"
    return units.decode("utf-16-le")


def _is_ascii(columns: Columns, choices: Mapping[str, Sequence[str]] | None) -> bool:
    """Say whether a table, and what a person may type into it, is the same in any encoding."""
    cells = chain(columns, *columns.values(), *(choices or {}).values())
    return all(str(cell).isascii() for cell in cells)


def _row_count(columns: Columns) -> int:
    return max(map(len, columns.values()), default=0)


def _blocks(columns: Columns) -> Iterator[list[Sequence[Cell]]]:
    """Yield some rows of every column at a time, so that the text is never all in memory."""
    for start in range(0, _row_count(columns), _BLOCK_ROWS):
        yield [cells[start : start + _BLOCK_ROWS] for cells in columns.values()]


def _write_lines(file: IO[bytes], columns: Columns, end: str, marked: bool) -> None:
    # Without the mark, Excel on Windows opens and saves a file in the system's own encoding.
    # With it, a program that expects none misreads the first header, so plain ASCII gets none.
    if marked:
        file.write(codecs.BOM_UTF8)
    if "json" in end:
        lines = _json_lines(columns)
    else:
        lines = _delimited_lines(columns, "\t" if ".tsv" in end else ",")
    pack = partial(gzip.GzipFile, filename="", mode="wb", compresslevel=3, mtime=0)
    with pack(fileobj=file) if ".gz" in end else nullcontext(file) as out:
        out.writelines(lines)


def _delimited_lines(columns: Columns, separator: str) -> Iterator[bytes]:
    yield _csv_text([_escaped_cells(list(columns))], separator).encode()
    for block in _blocks(columns):
        plain = [_plain_texts(cells, separator) for cells in block]
        if len(block) > 1 and all(plain):  # this is several times as quick as the csv module
            yield ("\n".join(map(separator.join, zip(*plain, strict=True))) + "\n").encode()
        else:
            yield _csv_text(zip(*map(_escaped_cells, block), strict=True), separator).encode()


def _plain_texts(cells: Sequence[Any], separator: str) -> Sequence[str]:
    """Return the cells as they are written, or none of them if any may need quotes or a mark."""
    kinds = set(map(type, cells))
    if kinds != {str}:
        cells = ["" if cell is None else str(cell) for cell in cells]
    if kinds <= {int, float, NoneType}:
        return cells
    text = "".join(cells)
    needs_quotes = any(character in text for character in (separator, '"', "\r", "\n"))
    return () if needs_quotes or may_need_mark(cells) else cells


def _escaped_cells(cells: Sequence[Cell]) -> Sequence[Cell]:
    if not may_need_mark([cell for cell in cells if isinstance(cell, str)]):
        return cells
    return [escaped(cell) if isinstance(cell, str) else cell for cell in cells]


def _csv_text(rows: Iterable[Sequence[Cell]], separator: str) -> str:
    # Before Python 3.13, a cell with a lone CR is quoted only if the lines end in CRLF.
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), delimiter=separator).writerows(rows)
    return "\n".join([line.removesuffix("\r\n") for line in lines]) + "\n"


def _json_lines(columns: Columns) -> Iterator[bytes]:
    encoder = msgspec.json.Encoder(enc_hook=lambda numpy_value: numpy_value.item())
    for block in _blocks(columns):
        records = (dict(zip(columns, row, strict=True)) for row in zip(*block, strict=True))
        lines = [msgspec.json.format(encoder.encode(record), indent=0) for record in records]
        yield b"\n".join(lines) + b"\n"


def _write_parquet(file: IO[bytes], columns: Columns) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_array(cells: Sequence[Cell]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # numbers beside words
            return pa.array([None if cell is None else str(cell) for cell in cells])

    pq.write_table(pa.table({name: as_array(cells) for name, cells in columns.items()}), file)
