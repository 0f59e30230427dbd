"""Anonymous votes, from `--counts` or `--repeats all`, dealt to seats that serve as labelers.

If the votes kept the order of the columns or rows, a seat would lean to a class, and a rule would
learn that. So each item's votes are shuffled. The shuffle is a function of the item's id and its
votes alone: sorting the file, or reading the item again in a new file, gives the same seats.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from votebound_core.data.votes import Ints, Mask, places_in_groups
from votebound_core.errors import InputError
from votebound_core.limits import MAX_ITEMS, MAX_LABELERS, check_limit, check_shape
from votebound_io.cells import NULLS, listing, number
from votebound_io.table import Column, Table, VoteCells, tidy_column

_SEAT = " #"  # between a labeler's name and the number of its seat, from the second on
_FURTHER_SEAT = re.compile(rf"(.+){_SEAT}[0-9]+", re.DOTALL)
_COUNTED_SEAT = re.compile("vote_[0-9]+")


def count_columns(table: Table, counts: Sequence[str]) -> list[Column]:
    """Return the columns that `--counts` names."""
    columns = [table.require(name, "--counts") for name in counts]
    if len(set(columns)) < max(2, len(columns)):
        raise InputError("`--counts` must name two or more columns, and each only once")
    check_shape(0, 0, len(columns))
    return columns


def counted_votes(columns: Sequence[Column]) -> tuple[Ints, Column]:
    """Spell out counts as one vote in each row, and return the row that each came from.

    A row that counts nothing gives an empty cell, so that its item stays.
    """
    counts = np.column_stack([_whole_numbers(column) for column in columns])
    counts = np.column_stack([counts, ~counts.any(axis=1)])
    check_limit(int(counts.sum()), MAX_ITEMS, "votes")
    rows, classes = np.nonzero(counts)
    rows, classes = (np.repeat(each, counts[rows, classes]) for each in (rows, classes))
    names = [column.name for column in columns]
    return rows, tidy_column("/".join(names), [*names, ""], classes, columns[0].places.take(rows))


def _whole_numbers(column: Column) -> Ints:
    """An empty cell or a mark such as `NA` counts none, as a pivot table means it."""
    counts = []
    for key in column.keys:
        count = 0.0 if not key or key in NULLS else number(key)
        if count is None or count % 1 or not 0 <= count <= MAX_LABELERS:
            raise InputError(
                f"{column.first({key})}, but `--counts` needs whole numbers of votes, from 0 to "
                f"{MAX_LABELERS:,}"
            )
        counts.append(int(count))
    return np.array(counts, dtype=np.int16)[column.index]


def seated_counts(columns: Sequence[Column], ids: Sequence[str]) -> VoteCells:
    """Return the votes that a wide table counts, with as many seats as an item has votes."""
    items, votes = counted_votes(columns)
    seats = _deal(items, votes, _digests(ids)[items])
    labelers = tuple(f"vote_{seat}" for seat in range(1, seats.max() + 2))
    check_shape(0, len(labelers))
    return VoteCells(labelers, [votes], len(ids), items, seats)


def seated_repeats(cells: VoteCells, ids: Sequence[str], is_vote: Mask) -> VoteCells:
    """Give each labeler of a long table as many seats as it casts votes on one item."""
    assert cells.item_of is not None and cells.labeler_of is not None
    rows = np.flatnonzero(is_vote)
    items, labelers = cells.item_of[rows], cells.labeler_of[rows]
    seeds = _digests(ids)[items] ^ (_digests(cells.labelers)[labelers] >> np.uint64(1))
    pairs = items.astype(np.int64) * len(cells.labelers) + labelers
    seats = np.zeros(len(is_vote), dtype=np.int32)
    seats[rows] = _deal(pairs, cells.columns[0].take(rows, cells.columns[0].places), seeds)
    needed = np.ones(len(cells.labelers), dtype=np.int32)
    np.maximum.at(needed, cells.labeler_of, seats + 1)
    check_shape(0, int(needed.sum()))
    names = [
        f"{name}{_SEAT}{seat}" if seat > 1 else name
        for name, most in zip(cells.labelers, needed.tolist(), strict=True)
        for seat in range(1, most + 1)
    ]
    if len(set(names)) < len(names):
        taken = listing(name for name in cells.labelers if names.count(name) > 1)
        raise InputError(f"`--repeats all` needs the names {taken} for repeats; rename them")
    first_seat = np.cumsum(needed) - needed
    return replace(cells, labelers=tuple(names), labeler_of=first_seat[cells.labeler_of] + seats)


def with_their_seats(stated: Sequence[str], labelers: Sequence[str]) -> tuple[str, ...]:
    """Return the labelers that the user names, and after them the seats of their repeats."""
    known = {name.casefold() for name in stated}
    wanted = set(map(owner, stated))
    return (*stated, *(n for n in labelers if owner(n) in wanted and n.casefold() not in known))


def owner(labeler: str) -> str:
    """Return what a seat has in common with the others among which the same votes were dealt."""
    if _COUNTED_SEAT.fullmatch(labeler):
        return ""
    further = _FURTHER_SEAT.fullmatch(labeler)
    return (further[1] if further else labeler).casefold()


def owners(labelers: Sequence[str]) -> Ints | None:
    """Number the labelers by their owners, unless each has an owner of its own."""
    distinct, numbers = np.unique(list(map(owner, labelers)), return_inverse=True)
    return numbers if len(distinct) < len(labelers) else None


def _deal(groups: Ints, votes: Column, seeds: NDArray[np.uint64]) -> Ints:
    """Number the votes of each group from 0, in a random order that the group's seed fixes."""
    classes = np.unique(votes.keys, return_inverse=True)[1][votes.index]
    order = np.argsort(groups * np.int64(len(votes.keys)) + classes, kind="stable")
    places = places_in_groups(groups[order])
    draws = _mixed(seeds[order] + places.astype(np.uint64))
    seats = np.empty(len(groups), dtype=np.int32)
    seats[order[np.lexsort((draws, groups[order]))]] = places
    return seats


def _digests(texts: Sequence[str]) -> NDArray[np.uint64]:
    sums = [zlib.crc32(text.encode(errors="replace")) for text in texts]
    return _mixed(np.array(sums, dtype=np.uint64))


def _mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hash numbers with the last step of SplitMix64 (Steele, Lea and Flood, 2014)."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))
