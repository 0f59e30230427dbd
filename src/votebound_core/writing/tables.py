"""Writing a table in the format that its name asks for, with text that stays text."""

import csv
import gzip
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from votebound_core.errors import InputError
from votebound_core.reading.files import extension
from votebound_core.reading.formats.escaping import escaped, may_need_mark
from votebound_core.writing.files import write_file
from votebound_core.writing.guard import Owner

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
        from votebound_core.writing.xlsx import write_workbook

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
