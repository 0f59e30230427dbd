"""A table of vectors, with a column for each dimension or with one column of lists.

Arrow reads it as numbers. As text, which other tables are read as, it would be far too large.
"""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.formats import extension, text
from votebound_io.formats.arrays import cell_texts
from votebound_io.formats.delimited import find_separator
from votebound_io.formats.frames import header_text, is_counting

_READING = {"use_threads": False, "block_size": limits.MAX_LINE_BYTES}
_FIRST_LINES = 5  # they show the separator


def read_vectors(
    source: Any, id_headers: Sequence[str], encoding: str
) -> tuple[NDArray[Any], list[str] | None, str]:
    """Return the vectors, their ids if they have any, and the header of those."""
    try:
        table = _file(source, id_headers, encoding) if isinstance(source, Path) else _frame(source)
        if not table.num_rows:
            raise InputError("the table of embeddings has no rows")
        columns = dict(zip(map(str.strip, table.column_names), table.columns, strict=True))
        header = _id_header(list(columns), id_headers)
        ids = None if header is None else columns.pop(header)
        matrix = _matrix({name: c for name, c in columns.items() if not names.is_unnamed(name)})
    except (pa.ArrowException, UnicodeError, TypeError) as error:
        raise InputError(f"cannot read the embeddings: {str(error)[:200]}") from error
    if header is None or ids is None:
        return matrix, None, ""
    cells = [cell.strip() for cell in cell_texts(ids.to_pylist())]
    if names.is_unnamed(header):
        return matrix, None if cells == list(map(str, range(len(cells)))) else cells, ""
    return matrix, cells, header


def _id_header(headers: Sequence[str], usual: Sequence[str]) -> str | None:
    by_bare = {names.bare(header): header for header in headers}
    named = [by_bare[name] for name in map(names.bare, usual) if name in by_bare]
    return next(iter([*named, *filter(names.is_unnamed, headers)]), None)


def _file(path: Path, id_headers: Sequence[str], encoding: str) -> Any:
    from pyarrow import csv, json, parquet

    size, kind = path.stat().st_size, extension(path).removesuffix(".gz")
    limits.check_limit(size, limits.MAX_UNPACKED_BYTES, "bytes")
    if kind == ".parquet":
        return parquet.read_table(os.fspath(path), use_threads=False)
    if kind not in (".csv", ".tsv", ".jsonl", ".ndjson"):
        raise InputError("embeddings must be a .npy array, or a .csv, .tsv, .jsonl or .parquet")
    text.check_lines(path, quoted=False)
    if kind in (".jsonl", ".ndjson"):
        return json.read_json(path, json.ReadOptions(**_READING))
    with text.open_text(path, encoding) as lines:
        head = list(islice(lines, _FIRST_LINES))
    separator = find_separator(head, path)
    headers = [cell.strip('"') for cell in "".join(head[:1]).rstrip("\r\n").split(separator)]
    key = _id_header(headers, id_headers)
    return csv.read_csv(
        path,
        csv.ReadOptions(**_READING, encoding=encoding.removesuffix("-sig")),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        csv.ConvertOptions(column_types={} if key is None else {key: pa.string()}),  # keeps 007
    )


def _frame(frame: Any) -> Any:
    import narwhals as nw

    if not nw.dependencies.is_pandas_like_dataframe(frame):
        return nw.from_native(frame).lazy().collect().to_arrow()
    columns = list(frame.items())
    if frame.index.name or not is_counting(frame.index):
        columns.insert(0, (frame.index.name, frame.index))
    return pa.table({header_text(name): pa.array(c, from_pandas=True) for name, c in columns})


def _matrix(columns: dict[str, Any]) -> NDArray[Any]:
    """Take the one column of lists, whatever stands beside it, or else all the columns."""
    if lists := [name for name, cells in columns.items() if _holds_lists(cells)]:
        if len(lists) > 1:
            raise InputError(f"both {lists[0]!r} and {lists[1]!r} hold vectors; keep only one")
        return _opened(lists[0], columns[lists[0]].combine_chunks())
    if not columns:
        raise InputError("the table of embeddings has no column of numbers")
    return np.column_stack([_numbers(name, cells) for name, cells in columns.items()])


def _is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _holds_lists(cells: Any) -> bool:
    if _is_text(cells):
        return bool(pc.all(pc.match_substring_regex(cells[:1], r"^\[[-+.,\deE\s]+\]$")).as_py())
    return pa.types.is_nested(cells.type) and not pa.types.is_struct(cells.type)


def _opened(name: str, cells: Any) -> NDArray[Any]:
    if _is_text(cells):  # as JSON or NumPy writes a list
        cells = pc.split_pattern_regex(pc.utf8_trim(cells, "[] \n"), r"[,\s]+")
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if (differs := lengths != lengths[0]).any():
        row = int(differs.argmax())
        raise InputError(
            f"row {row + 1:,} of {name!r} has {lengths[row]:,} numbers, but the first has "
            f"{lengths[0]:,}"
        )
    return _numbers(name, cells.flatten()).reshape(len(cells), lengths[0])


def _numbers(name: str, cells: Any) -> NDArray[Any]:
    try:
        if _is_text(cells):
            cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), ",", ".")
        return np.asarray(cells.cast(pa.float64(), safe=False).cast(pa.float32()))
    except pa.ArrowException as error:
        raise InputError(
            f"the column {name!r} of the embeddings does not hold numbers; if it holds the ids, "
            "call it `id`"
        ) from error
