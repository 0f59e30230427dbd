"""`--where`: reading only some rows of a table, while true labels may be about any of its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_io.cells import fold, listing
from votebound_io.table import Column, Table, end_to_end, in_order_met

MOSTLY = (
    0.5  # a condition chooses items, not votes, if so many of the rows that it drops lose theirs
)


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


def column_of(condition: str) -> str:
    return condition.partition("=")[0].strip()


def meeting(table: Table, where: Sequence[str]) -> Mask:
    """Return the rows that meet every condition."""
    found = ~table.empty_rows()
    for column, keys in conditions(table, where).items():
        found &= column.holds(keys)
    return found


def lacking(tables: Sequence[Table], where: Sequence[str]) -> list[str]:
    """Return the conditions whose column one of the tables does not have."""
    return [each for each in where if any(t.find(column_of(each)) is None for t in tables)]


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

    def choosing_items(self, key: Column | None, share: float = 0) -> tuple[str, ...]:
        """Return the conditions that choose among the items, and not just among their votes.

        A condition only drops votes if, of the rows that it alone drops, at most this share are
        about items that were not read.
        """
        unread, kept = self._rows_of_unread_items(key), tuple(self.where)
        for column in conditions(self.table, self.where):
            others = tuple(each for each in kept if self.table.find(column_of(each)) is not column)
            dropped = meeting(self.table, others) & ~meeting(self.table, kept)
            if np.sum(unread & dropped) <= share * dropped.sum():
                kept = others
        return kept

    def notes_on_lost_items(self, key: Column | None) -> list[Note]:
        """Tell of items that were lost to a condition which mostly drops single votes."""
        if (ids := key and self.table.find(key.name)) is None:
            return []
        wanted = meeting(self.table, self.choosing_items(key, MOSTLY))
        lost = np.unique(ids.index[wanted & self._rows_of_unread_items(key) & ~ids.empty()])
        shown = listing((ids.values[at] for at in lost), 5)
        return [note("items_without_rows", count=len(lost), shown=shown)] if len(lost) else []

    def _rows_of_unread_items(self, key: Column | None) -> Mask:
        unread = ~meeting(self.table, self.where)
        if key is not None and (ids := self.table.find(key.name)) is not None:
            read = set(key.values)
            unread &= np.array([value not in read for value in ids.values])[ids.index]
        elif self.rows is not None:
            unread[self.rows] = False
        return unread

    def lines_left_out(self, labels: Table, count: int) -> Mask:
        """Return the lines of a table of true labels that a condition rules out by their own cells.

        So gold that has a line for each item and question serves `--where question=...`.
        """
        found = np.zeros(count, dtype=bool)
        for column, keys in conditions(self.table, self.where).items():
            if (own := labels.find(column.name)) is not None:
                found |= own.holds(set(column.keys) - keys - {""})
        return found
