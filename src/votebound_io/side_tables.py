"""Tables of true labels that come beside the votes, and the columns of labels made from them."""

from collections.abc import Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError, naming
from votebound_io.cells import NULLS, blank_keys, fold
from votebound_io.formats import read_table
from votebound_io.options import Input, ReadOptions
from votebound_io.table import Column, Places, Table, tidy_column


class ConflictError(InputError):
    """Two tables give one item different true labels."""


@dataclass(frozen=True)
class SideTable:
    """A table that comes beside the votes, and what to call it in a message."""

    name: str
    table: Table


def read_side(source: Input, what: str, options: ReadOptions) -> SideTable:
    """Read a table to which the options about the votes' own file do not apply."""
    name = f"the table of {what}"
    if isinstance(source, Path | str):
        name = str(source)
        source = Path(source)
    with naming(name):
        return SideTable(name, read_table(source, replace(options, sheet=None, threshold=None)))


def no_label_keys(options: ReadOptions) -> frozenset[str]:
    """Return the keys that stand for no label by default, or because the user says so."""
    return blank_keys(options.abstain) - set(map(fold, options.classes or ()))


def gather(labels: Column, items: Ints, count: int, options: ReadOptions) -> Column:
    """Return one label for each of `count` items, where row `i` is about item `items[i]`."""
    source = np.full(count, -1)  # the row from which each item takes its label
    firm = np.flatnonzero(_is_firm(labels, options))
    for rows in (np.flatnonzero(~labels.empty()), firm):  # a label outranks a mark for none
        source[items[rows[::-1]]] = rows[::-1]  # backwards, so that an item's first row stays
    classes = np.unique(labels.keys, return_inverse=True)[1]
    clashing = classes[labels.index[firm]] != classes[labels.index[source[items[firm]]]]
    if clashing.any():
        row = int(firm[clashing.argmax()])
        earlier = int(source[items[row]])
        raise InputError(
            f"{labels.place(row)} gives the gold label {labels[row]!r} to an item that has "
            f"{labels[earlier]!r} on {labels.places.name(earlier)}"
        )
    index = np.append(labels.index.astype(np.int64), len(labels.values))[source]
    places = labels.places.take(source) if len(labels) else Places("item")
    return tidy_column(labels.name, [*labels.values, ""], index, places)


def merge(first: Column | None, second: Column, options: ReadOptions) -> Column:
    """Return the labels of both columns. Two different labels for one item are an error."""
    if first is None:
        return second
    is_firm = _is_firm(first, options)
    for row in np.flatnonzero(is_firm & _is_firm(second, options)).tolist():
        if fold(first[row]) != fold(second[row]):
            raise ConflictError(
                f"{second.place(row)} holds {second[row]!r}, but that item already has the label "
                f"{first[row]!r} from another table ({first.place(row)})"
            )
    later = ~is_firm & ~second.empty()
    index = np.where(later, second.index.astype(np.int64) + len(first.values), first.index)
    return tidy_column(first.name, [*first.values, *second.values], index, Places("item"))


def _is_firm(labels: Column, options: ReadOptions) -> Mask:
    """Say which cells hold a label, and not something that may be a mark for none."""
    return ~labels.holds(no_label_keys(options) | NULLS)


def without_keys(labels: Column, gone: Set[str]) -> Column:
    """Empty the cells that hold one of these keys."""
    pairs = zip(labels.values, labels.keys, strict=True)
    return labels.with_values(["" if key in gone else value for value, key in pairs])


def only_rows(labels: Column, rows: Mask) -> Column:
    """Empty the cells of all other rows."""
    index = np.where(rows, labels.index.astype(np.int64), len(labels.values))
    return tidy_column(labels.name, [*labels.values, ""], index, labels.places)
