"""`--by`: the column whose values cut the items into slices."""

from collections.abc import Sequence

import numpy as np

from votebound_core.data.task import Slices
from votebound_core.errors import InputError
from votebound_core.limits import MAX_SLICES, check_limit
from votebound_io import names
from votebound_io.cells import class_order, fold_name, name_key
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Table


def slice_column(
    table: Table, taken: Sequence[Column | None], options: ReadOptions
) -> Column | None:
    """Return the column that `--by` names, which must be none of those that are `taken`."""
    if options.by is None:
        return None
    column = table.require(options.by, "--by")
    is_gold = names.bare(column.name) == names.bare(options.label or "label")
    if column in taken or is_gold:
        raise InputError(
            f"`--by` must name a column that describes the items, such as their language, but "
            f"{column.name!r} holds their ids, labelers, votes, groups or true labels"
        )
    return column


def slices_of(column: Column) -> Slices:
    """Cut the items by a column. As in ids, `En` is `en` and `7.0` is `7`; `3.10` is no `3.1`."""
    keys = [name_key(fold_name(value)) for value in column.values]
    check_limit(len(set(keys)), MAX_SLICES, f"slices in the column {column.name!r}")
    spellings: dict[str, str] = {}  # the commonest of each slice
    for at in np.argsort(np.negative(column.counts), kind="stable").tolist():
        spellings.setdefault(keys[at], column.values[at])
    in_order = sorted(spellings, key=lambda key: (not key, class_order(key)))
    places = {key: at for at, key in enumerate(in_order)}
    numbers = np.array([places[key] for key in keys], dtype=np.int16)[column.index]
    return Slices(column.name, tuple(spellings[key] for key in in_order), numbers)
