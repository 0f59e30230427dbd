"""Data frames, which become Arrow arrays a column at a time."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from votebound_core import limits
from votebound_io.columns import Collector, array_column
from votebound_io.formats.arrays import cell_text, cell_texts, object_column
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Places, Table


def frame_table(frame: Any, options: ReadOptions) -> Table:
    """Make a table of a data frame of pandas, Polars, pyarrow or the like."""
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(frame):
        return _pandas_table(frame, options)
    frame = nw.from_native(frame)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    limits.check_shape(*frame.shape)
    columns = []
    for cells in frame.iter_columns():
        if cells.dtype in (nw.Object, nw.Int128, nw.UInt128):  # Arrow has no such types
            columns.append(object_column(cells.name, cells.to_list(), options))
        else:
            columns += arrow_columns(cells.name, cells.to_arrow(), options)
    return Table(columns)


def _pandas_table(frame: Any, options: ReadOptions) -> Table:
    """The index comes first, as it would in a saved file."""
    limits.check_shape(*frame.shape)
    index = frame.index
    counts_from_zero = index.name is None and is_counting(index)
    levels = [] if counts_from_zero else map(index.get_level_values, range(index.nlevels))
    # An index that repeats a column, as set_index(drop=False) leaves it, adds nothing.
    named = [(level.name, level) for level in levels if level.name not in frame.columns]
    columns = []
    for name, cells in (*named, *frame.items()):
        columns += _pandas_columns(header_text(name), cells, options)
    return Table(columns, counts_from_zero=counts_from_zero)


def is_counting(index: Any) -> bool:
    """Tell whether an index is only the numbering that pandas gives to any rows."""
    return np.array_equal(index, np.arange(len(index)))


def header_text(name: object) -> str:
    levels = name if isinstance(name, tuple) else (name,)
    return ".".join(filter(None, map(cell_text, levels)))


def _pandas_columns(name: str, cells: Any, options: ReadOptions) -> list[Column]:
    # Values of mixed types fail, and Arrow would turn pandas' periods into bare numbers.
    with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
        converted = pa.array(cells, from_pandas=True)
        if not isinstance(converted.type, pa.BaseExtensionType):
            return arrow_columns(name, converted, options)
    return [object_column(name, list(cells), options)]


def arrow_columns(name: str, cells: Any, options: ReadOptions) -> list[Column]:
    """Make a column of an Arrow array, or one called `outer.inner` for each field of a struct."""
    name = name.strip()
    kind = cells.type
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if pa.types.is_struct(kind):
        columns = []
        for field, inner in zip(kind, cells.flatten(), strict=True):
            columns += arrow_columns(f"{name}.{field.name}", inner, options)
        return columns
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not cells.null_count):
        return [array_column(name, cells.to_numpy(), options, Places())]
    collector = Collector(options)
    collector.add_column(name)
    for chunk in cells.chunks:
        collector.add_coded([_coded(chunk)])
    return collector.finish(Places())


def _coded(cells: Any) -> tuple[list[str], Any]:
    """Return the distinct cells of an Arrow array as text, and each row's position among them."""
    if pa.types.is_dictionary(cells.type):
        # The values are put in the order in which the rows use them, as in any other column.
        texts, text_of = _coded(cells.dictionary)
        positions = cells.indices.cast(pa.int64()).fill_null(-1).dictionary_encode()
        met = [texts[text_of[at]] if at >= 0 else "" for at in positions.dictionary.to_pylist()]
        return met, positions.indices.to_numpy()
    try:
        coded = cells.dictionary_encode(null_encoding="encode")
    except pa.ArrowNotImplementedError:  # lists, for example
        return cell_texts(cells.to_pylist()), np.arange(len(cells))
    return cell_texts(coded.dictionary.to_pylist()), coded.indices.to_numpy()
