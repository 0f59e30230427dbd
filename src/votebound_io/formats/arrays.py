"""Arrays, nested lists and NumPy's .npy files. The caller's values are never changed."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_io.cells import spell
from votebound_io.columns import Collector, array_column
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Places, Table


def read(path: Path, options: ReadOptions) -> Table:
    """Read a matrix of items by labelers, or a vector of gold labels."""
    array = mapped_array(path)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUS":
        raise InputError(
            f"holds {array.dtype} of shape {array.shape}, not a matrix of items by labelers"
        )
    return array_table(array[:, None] if array.ndim == 1 else array, options)


def mapped_array(path: Path) -> NDArray[Any]:
    """Open a .npy file. Mapping never unpickles, and tells the shape before anything is read."""
    try:
        return open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"is not a .npy array of numbers or strings: {error}") from error


def array_table(votes: Any, options: ReadOptions) -> Table:
    """Make a table of a matrix or of nested lists. Its columns are called 0, 1 and so on."""
    matrix = as_array(votes)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            "the votes must be a table of items by labelers, with rows of one length; "
            f"their shape is {matrix.shape}"
        )
    check_shape(*matrix.shape)
    columns = [vector_column(str(at), cells, options) for at, cells in enumerate(matrix.T)]
    return Table(columns, matrix=True)


def as_array(values: Any) -> NDArray[Any]:
    """Return an array, a series or nested lists as an array that holds the same values."""
    if hasattr(values, "toarray"):
        raise InputError("a sparse matrix cannot tell class 0 from no vote; pass a dense array")
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), dtype=object)
    if hasattr(values, "__array__"):
        return np.asarray(values)
    # As objects, or NumPy would turn 1 into "1" beside a word, and True into 1 beside -1.
    try:
        return np.array(values, dtype=object)
    except ValueError as error:
        raise InputError("the rows must be of one length") from error


def vector_column(name: str, vector: NDArray[Any], options: ReadOptions) -> Column:
    """Make a column of a one-dimensional array."""
    if vector.dtype.kind in "biufUS":
        return array_column(name, vector, options, Places())
    if vector.dtype.kind != "O":
        raise InputError(f"column {name!r} holds {vector.dtype}, which cannot be classes")
    return object_column(name, vector.tolist(), options)


def object_column(name: str, cells: Sequence[object], options: ReadOptions) -> Column:
    """Make a column of any Python values."""
    collector = Collector(options)
    collector.add_column(name)
    collector.add_rows(cell_texts(cells))
    return collector.finish(Places())[0]


def cell_texts(cells: Sequence[object]) -> list[str]:
    return [cell if type(cell) is str else cell_text(cell) for cell in cells]


def cell_text(cell: object) -> str:
    """Spell a value as a file would hold it. A list or a dict becomes JSON."""
    if type(cell) is int:
        return str(cell)
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, skipkeys=True, default=_for_json)
    return spell(plain_value(cell))


def _for_json(value: Any) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else cell_text(value)


def plain_value(cell: object) -> object:
    """Return a cell as a Python value, with None for what pandas calls missing."""
    pandas = sys.modules.get("pandas")  # none of its values can be here unless it is loaded
    if pandas is not None and (cell is pandas.NA or cell is pandas.NaT):
        return None
    cell = cell.item() if isinstance(cell, np.generic) else cell
    # A column of integers turns to floats as soon as it holds a NaN.
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
