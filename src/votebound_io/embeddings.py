"""`--embeddings`: a vector for each item, from an array in row order or from a table with ids."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from votebound_core.data.task import Task
from votebound_core.data.votes import Floats, Ints
from votebound_core.errors import InputError, naming
from votebound_core.limits import MAX_EMBEDDING_NUMBERS, check_limit
from votebound_io import names
from votebound_io.cells import listing
from votebound_io.formats import extension, is_frame
from votebound_io.formats.arrays import as_array, mapped_array
from votebound_io.items import Items
from votebound_io.matching import match_ids
from votebound_io.options import ReadOptions
from votebound_io.table import Table, in_order_met

_LARGEST = 1e15  # its square still fits in 32 bits


@dataclass(frozen=True, eq=False)
class _Vectors:
    matrix: NDArray[Any]
    ids: list[str] | None = None  # None if they go by position
    id_header: str = ""


def with_embeddings(task: Task, items: Items, options: ReadOptions) -> Task:
    """Add the embeddings that the options name, if they name any."""
    source = options.embeddings
    if source is None:
        return task
    with naming(source) if isinstance(source, Path) else nullcontext():
        vectors = _read(source, items, options)
        rows = _by_position(vectors, items) if vectors.ids is None else _by_id(vectors, items)
        embeddings = _numbers(vectors, rows)
    where = str(source) if isinstance(source, Path) else "those given"
    roles = structs.replace(task.roles, embeddings=f"{where}, of size {embeddings.shape[1]:,}")
    return replace(task, embeddings=embeddings, roles=roles)


def _read(source: Any, items: Items, options: ReadOptions) -> _Vectors:
    if isinstance(source, Path) and extension(source) == ".npy":
        vectors = _Vectors(mapped_array(source))
    elif isinstance(source, Path) or is_frame(source):
        from votebound_io.formats.vectors import read_vectors  # pyarrow is slow to import

        own = [items.key.name] if items.key else []
        vectors = _Vectors(*read_vectors(source, [*own, "id", *names.ITEM], options.encoding))
    elif hasattr(source, "toarray"):
        raise InputError("the embeddings must be a dense array, not a sparse matrix")
    else:
        given = as_array(source)
        vectors = _Vectors(as_array(list(given)) if given.ndim == 1 else given)  # as of a Series
    shape = vectors.matrix.shape
    if len(shape) != 2 or 0 in shape or vectors.matrix.dtype.kind not in "biufO":
        raise InputError(
            "the embeddings must be numbers, in a row of one length for each item; found "
            f"{vectors.matrix.dtype} of shape {shape}"
        )
    check_limit(items.count * shape[1], MAX_EMBEDDING_NUMBERS, "numbers in the embeddings")
    return vectors


def _by_position(vectors: _Vectors, items: Items) -> Ints:
    """Match with the items that were read, or with all that the table has before `--where`."""
    count, expected = len(vectors.matrix), f"{items.count:,} items"
    if count == items.count:
        return np.arange(count)
    if whole := items.unfiltered:
        total, rows = whole.table.rows, whole.rows
        if rows is None and items.key and (ids := whole.table.find(items.key.name)):
            every = [ids[row] for row in in_order_met(ids)[0].tolist() if ids[row]]
            total, rows = len(every), match_ids(items.key.cells(), every)
        if count == total and rows is not None and (rows >= 0).all():
            return rows
        expected += f", or {total:,} before `--where`"
    raise InputError(
        f"there are {count:,} embeddings for {expected}; without ids, they need a row for each "
        "item, in the order of the votes"
    )


def _by_id(vectors: _Vectors, items: Items) -> Ints:
    """Find each item's vector. The table may hold those of other items too."""
    assert vectors.ids is not None
    if len(set(vectors.ids)) < len(vectors.ids):
        values, counts = np.unique(vectors.ids, return_counts=True)
        raise InputError(f"the embeddings repeat the id {listing([str(values[counts.argmax()])])}")
    # An index of pandas has no header, and neither has that of the votes.
    unnamed = [column for column in items.columns[:1] if names.is_unnamed(column.name)]
    namesakes = [Table(items.columns).find(vectors.id_header)] if vectors.id_header else unnamed
    key = next(filter(None, [*namesakes, items.key]), None)
    if key is None:
        read = items.unfiltered.rows if items.unfiltered else None
        numbers = (np.arange(items.count) if read is None else read) + bool(vectors.id_header)
        wanted = list(map(str, numbers.tolist()))
    else:
        wanted = key.cells()
    rows = match_ids(wanted, vectors.ids)
    if len(lost := np.flatnonzero(rows < 0)):
        unused = np.setdiff1d(np.arange(len(vectors.ids)), rows)[:3]
        unknown = listing(vectors.ids[at] for at in unused)
        raise InputError(
            f"there is no embedding for the id {listing([wanted[lost[0]]])} (items like it: "
            f"{len(lost):,})"
            + (unknown and f", while ids such as {unknown} name no item")
            + ("" if key else "; the votes have no ids, so theirs are row numbers")
        )
    return rows


def _numbers(vectors: _Vectors, rows: Ints) -> Floats:
    try:
        with np.errstate(over="ignore"):
            found = np.asarray(vectors.matrix[rows], dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"the embeddings must be numbers: {error}") from error
    is_sound = (found.max(axis=1) < _LARGEST) & (found.min(axis=1) > -_LARGEST)
    if len(unsound := rows[~is_sound]):
        row = int(unsound[0])
        which = f"of the id {vectors.ids[row]!r}" if vectors.ids else f"in row {row + 1:,}"
        raise InputError(
            f"the embedding {which} has a value that is missing, NaN, infinite or beyond "
            f"{_LARGEST:g} (items like it: {len(unsound):,})"
        )
    return found
