"""`--where`: reading only some rows of a table, while true labels may be about any of its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.notes import note
from votebound_io.cells import fold, listing
from votebound_io.table import Column, Table, end_to_end, in_order_met


def conditions(table: Table, where: Sequence[str]) -> dict[Column, set[str]]:
    """Return each column that `--where` names, with the keys of the values that it may hold."""
    allowed = defaultdict(set)
    for condition in where:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"`--where` takes COLUMN=VALUE, not {condition!r}; {table.headers}")
        if (column := table.find(name.strip())) is None:
            raise InputError(f"`--where` names no column {name.strip()!r}; {table.headers}")
        if not column.exact:
            raise InputError(f"`--where` cannot choose rows by the scores in {column.name!r}")
        allowed[column].add(fold(value.strip()))
    return allowed


def chosen_rows(table: Table, where: Sequence[str]) -> tuple[Table, Ints]:
    """Return the table of the rows that meet every condition, and their positions."""
    if not where:
        return table, np.arange(table.rows)
    wanted = ~table.empty_rows()
    total = int(wanted.sum())
    for column, keys in conditions(table, where).items():
        meets = column.holds(keys)
        if not (wanted & meets).any():
            held = listing(column.values[at] for at in np.unique(column.index[wanted]))
            others = "" if wanted.sum() == total else " in the rows that meet the other conditions"
            raise InputError(f"`--where` leaves no row; {column.name!r} holds {held}{others}")
        wanted &= meets
    told = note("rows_chosen", count=int(wanted.sum()), total=total, conditions=list(where))
    return table.keep(wanted).noting(told), np.flatnonzero(wanted)


@dataclass(frozen=True, eq=False)
class Unfiltered:
    """The table as it was before `--where`."""

    table: Table
    where: Sequence[str]
    rows: Ints | None = None  # each item's row in it, if it has a row for each item

    def every_item(
        self, key: Column | None, columns: Sequence[Column], count: int
    ) -> tuple[Column | None, list[Column], Ints]:
        """Return the ids and columns of all items, and the number of each among the `count` read.

        Every item that was left out has the number `count`.
        """
        if key is None:
            numbers = np.full(self.table.rows, count)
            numbers[self.rows] = np.arange(count)
            return None, list(self.table.columns), numbers
        if (ids := self.table.find(key.name)) is None:  # the reader of an export made the ids
            return key, list(columns), np.arange(count)
        read = {"", *key.values}
        firsts = [row for row in in_order_met(ids)[0].tolist() if ids[row] not in read]
        others = self.table.take(np.array(firsts, dtype=int))
        every_id, *others_too = (
            end_to_end([column, others.find(column.name)], [count, len(firsts)])
            for column in (key, *columns)
        )
        return every_id, others_too, np.minimum(np.arange(len(every_id)), count)

    def lines_left_out(self, labels: Table, count: int) -> Mask:
        """Return the lines of a table of true labels that a condition rules out by their own cells.

        So gold that has a line for each item and question serves `--where question=...`.
        """
        found = np.zeros(count, dtype=bool)
        for column, keys in conditions(self.table, self.where).items():
            if (own := labels.find(column.name)) is not None:
                found |= own.holds(set(column.keys) - keys - {""})
        return found
