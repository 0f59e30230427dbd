"""Parquet: one file, or a folder of parts."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io.columns import array_column
from votebound_io.formats.frames import arrow_columns, header_text, is_default_index
from votebound_io.names import is_unnamed
from votebound_io.options import ReadOptions
from votebound_io.table import Places, Table, tidy_column


def read(path: Path, options: ReadOptions) -> Table:
    try:
        with ExitStack() as stack:
            files = []
            for part in _parts(path):
                # Arrow's threads can abort a process that exits while they hold a Python file.
                stream = stack.enter_context(pa.OSFile(os.fsencode(part)))
                metadata = pq.read_metadata(stream)
                # Read as dictionaries, a text that many rows repeat is held only once.
                texts = [each.path for each in metadata.schema if each.path == each.name]
                files.append(pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts))
            _check_size([file.metadata for file in files])
            return _parquet_table(files, _folder_columns(path), options)
    except (pa.ArrowException, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"is not a readable Parquet file: {error}") from error


def _parts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    parts = [
        part
        for part in path.rglob("*")
        if part.is_file()
        and not any(n.startswith((".", "_")) for n in part.relative_to(path).parts)
    ]
    if not parts:
        raise InputError("is a folder without Parquet files")
    # part.10 comes after part.9.
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))


def _folder_columns(path: Path) -> list[dict[str, str]]:
    """Return each part's values of the columns that folders such as `worker=ann` stand for."""
    found = []
    for part in _parts(path):
        pairs = (unquote(name).partition("=") for name in part.relative_to(path).parts[:-1])
        found.append({k: v.replace("__HIVE_DEFAULT_PARTITION__", "") for k, eq, v in pairs if eq})
    return found


def _check_size(footers: list[Any]) -> None:
    """Refuse from the sizes in the files' footers, before any cell is unpacked."""
    rows, columns = sum(each.num_rows for each in footers), footers[0].num_columns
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
    sizes = [(chunk.total_uncompressed_size, chunk.total_compressed_size) for chunk in chunks]
    limits.check_unpacked(sum(size for size, _ in sizes), sum(packed for _, packed in sizes))
    in_lists = sum(chunk.num_values for chunk in chunks) - rows * columns
    limits.check_limit(in_lists, limits.MAX_ITEMS, "further values in lists")


def _parquet_table(files: list[Any], folders: list[dict[str, str]], options: ReadOptions) -> Table:
    schema = files[0].schema_arrow
    if any(set(file.schema_arrow.names) != set(schema.names) for file in files):
        raise InputError("its parts do not all have the same columns")
    indexes = [(f.schema_arrow.pandas_metadata or {}).get("index_columns", []) for f in files]
    columns, counts_from_zero = [], False
    if all(index and isinstance(index[0], dict) for index in indexes):
        # pandas keeps an index of evenly spaced numbers only as a note of its start and step.
        spans = [range(each["start"], each["stop"], each["step"]) for [each] in indexes]
        name = indexes[0][0]["name"]
        if [len(span) for span in spans] == [file.metadata.num_rows for file in files]:
            ids = np.concatenate([np.arange(span.start, span.stop, span.step) for span in spans])
            counts_from_zero = name is None and (
                is_default_index(name, ids) or all(span == range(len(span)) for span in spans)
            )
            if not counts_from_zero and name not in schema.names:
                columns.append(array_column(header_text(name), ids, options, Places()))
    for name in sorted(schema.names, key=lambda name: name not in indexes[0]):
        parts = [file.read([name], use_threads=False).select([name]) for file in files]
        cells = pa.concat_tables(parts, promote_options="permissive").column(0)
        if is_unnamed(name) and name in indexes[0] and is_default_index(None, cells):
            counts_from_zero = True
        else:
            columns += arrow_columns("" if is_unnamed(name) else name, cells, options)
    for name in folders[0]:
        part = np.repeat(np.arange(len(files)), [file.metadata.num_rows for file in files])
        columns.append(tidy_column(name, [f.get(name, "") for f in folders], part, Places()))
    return Table(columns, counts_from_zero=counts_from_zero)
