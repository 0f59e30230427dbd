"""Parquet: one file, or a folder of parts."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io.columns import array_column
from votebound_io.formats.frames import arrow_columns, header_text, is_counting
from votebound_io.names import is_unnamed
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Places, Table, tidy_column


def read(path: Path, options: ReadOptions) -> Table:
    parts = _parts(path)
    try:
        with ExitStack() as stack:
            files = []
            for part in parts:
                # Arrow's threads can abort a process that exits while they hold a Python file.
                stream = stack.enter_context(pa.OSFile(os.fsencode(part)))
                metadata = pq.read_metadata(stream)
                # Read as dictionaries, a text that many rows repeat is held only once.
                texts = [each.path for each in metadata.schema if each.path == each.name]
                files.append(pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts))
            _check_size([file.metadata for file in files])
            table = _parquet_table(files, options)
            folders = [_folder_values(part.relative_to(path)) for part in parts]
            return replace(table, columns=[*table.columns, *_folder_columns(folders, files)])
    except (pa.ArrowException, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"is not a readable Parquet file: {error}") from error


def _parts(path: Path) -> list[Path]:
    """Return the files in order, without those that hold no rows, such as Spark's `_SUCCESS`."""
    if not path.is_dir():
        return [path]
    parts = []
    for part in filter(Path.is_file, path.rglob("*")):
        if not any(name.startswith((".", "_")) for name in part.relative_to(path).parts):
            parts.append(part)
    if not parts:
        raise InputError("is a folder without Parquet files")
    # Numbers are padded, so that part.10 comes after part.9.
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def _folder_values(part: Path) -> dict[str, str]:
    """Return what the names of a part's folders, such as `worker=ann`, say of all its rows."""
    pairs = (name.split("=", 1) for name in map(unquote, part.parts[:-1]) if "=" in name)
    return {name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}


def _folder_columns(folders: list[dict[str, str]], files: list[Any]) -> Iterator[Column]:
    for name in folders[0]:
        if name in files[0].schema_arrow.names:  # Polars keeps the column in the parts as well
            continue
        part_of = np.repeat(np.arange(len(files)), [file.metadata.num_rows for file in files])
        yield tidy_column(name, [values.get(name, "") for values in folders], part_of, Places())


def _check_size(footers: list[Any]) -> None:
    """Refuse from the sizes in the files' footers, before any cell is unpacked."""
    rows = sum(footer.num_rows for footer in footers)
    columns = footers[0].num_columns
    limits.check_shape(rows, max(columns - 2, 0))  # the id and the gold are no labelers
    chunks = [
        group.column(at)
        for each in footers
        for group in map(each.row_group, range(each.num_row_groups))
        for at in range(group.num_columns)
    ]
    for chunk in chunks:
        # A Parquet file does not record its longest cell, so this goes by the mean.
        if chunk.total_uncompressed_size > limits.MAX_LINE_BYTES * max(chunk.num_values, 1):
            raise limits.too_long(f"a cell in the column {chunk.path_in_schema!r}")
    unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
    limits.check_unpacked(unpacked, sum(chunk.total_compressed_size for chunk in chunks))
    in_lists = sum(chunk.num_values for chunk in chunks) - rows * columns
    limits.check_limit(in_lists, limits.MAX_ITEMS, "further values in lists")


def _parquet_table(files: list[Any], options: ReadOptions) -> Table:
    """Read the columns, with those of a pandas index first."""
    names = files[0].schema_arrow.names
    if any(set(file.schema_arrow.names) != set(names) for file in files):
        raise InputError("its parts do not all have the same columns")
    index = _index_columns(files[0])
    columns = []
    counts_from_zero = False
    spans = list(map(_range_index, files))
    if all(span is not None for span in spans):
        name = index[0]["name"]
        ids = np.concatenate(spans)
        counts_from_zero = name is None and (is_counting(ids) or all(map(is_counting, spans)))
        if not counts_from_zero and name not in names:
            columns.append(array_column(header_text(name), ids, options, Places()))
    for name in sorted(names, key=lambda name: name not in index):
        parts = [file.read([name], use_threads=False).select([name]) for file in files]
        cells = pa.concat_tables(parts, promote_options="permissive").column(0)
        if is_unnamed(name) and name in index and is_counting(cells):
            counts_from_zero = True
        else:
            columns += arrow_columns("" if is_unnamed(name) else name, cells, options)
    return Table(columns, counts_from_zero=counts_from_zero)


def _index_columns(file: Any) -> list[Any]:
    return (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])


def _range_index(file: Any) -> Any:
    """Return an index of evenly spaced numbers, which pandas keeps only as a note, or None."""
    match _index_columns(file):
        case [{"start": start, "stop": stop, "step": step}]:
            # The note is stale if another program has since dropped rows.
            if len(range(start, stop, step)) == file.metadata.num_rows:
                return np.arange(start, stop, step)
    return None
