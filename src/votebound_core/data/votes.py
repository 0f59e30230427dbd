"""A table of votes, items by labelers, and ways to count and rearrange it.

A table is an array of class numbers. A large one that is nearly empty, as crowds give, is held as
`SparseVotes`, so that time and memory follow the votes cast. Functions that take `Votes` take both.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int8]  # class numbers, or NONE
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

NONE = -1  # no vote, or no gold label

SPARSE_FROM = 4_000_000  # cells; a smaller table is held whole however empty it is
SPARSE_BELOW = 0.05  # the share of cells with a vote
BLOCK_CELLS = 1 << 22  # handled at once, to bound memory
FEW_CLASSES = 8  # up to so many, a pass for each class is the quickest way to count
TIE = 1e-9  # probabilities or scores that are this close count as equal


@dataclass(frozen=True, eq=False)
class SparseVotes:
    """Only the votes cast, item by item, and within an item in the order of the labelers."""

    starts: Ints  # where each item's votes begin, and last, where they all end
    labelers: Ints
    codes: Codes
    n_labelers: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_labelers

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Ints | Mask) -> "SparseVotes":
        if isinstance(rows, slice) and (span := range(len(self))[rows]) and span.step == 1:
            starts = self.starts[span.start : span.stop + 1]
            cast = slice(starts[0], starts[-1])
            return SparseVotes(
                starts - starts[0], self.labelers[cast], self.codes[cast], self.n_labelers
            )
        first = self.starts[:-1][rows]
        counts = self.starts[1:][rows] - first
        starts = np.concatenate([[0], np.cumsum(counts)])
        taken = np.repeat(first - starts[:-1], counts) + np.arange(starts[-1])
        return SparseVotes(starts, self.labelers[taken], self.codes[taken], self.n_labelers)


Votes: TypeAlias = Codes | SparseVotes
SameKind = TypeVar("SameKind", Codes, SparseVotes, Votes)


def from_cast(items: Ints, labelers: Ints, codes: Codes, shape: tuple[int, int]) -> Votes:
    """Build a table from its votes, in whichever form is the cheaper to work on."""
    cells = shape[0] * shape[1]
    if cells < SPARSE_FROM or np.count_nonzero(codes != NONE) >= SPARSE_BELOW * cells:
        table = np.full(shape, NONE, dtype=np.int8)
        table[items, labelers] = codes
        return table
    return sparse_votes(items, labelers, codes, shape)


def sparse_votes(items: Ints, labelers: Ints, codes: Codes, shape: tuple[int, int]) -> SparseVotes:
    """Build the sparse form from votes in any order. Entries that are no vote are dropped."""
    places = items.astype(np.int64) * shape[1] + labelers
    kept: Ints | slice = slice(None)
    if (codes == NONE).any() or (places[1:] < places[:-1]).any():
        kept = np.flatnonzero(codes != NONE)
        kept = kept[np.argsort(places[kept], kind="stable")]
    starts = np.concatenate([[0], np.cumsum(np.bincount(items[kept], minlength=shape[0]))])
    return SparseVotes(starts, labelers[kept].astype(np.int32), codes[kept], shape[1])


def cast_votes(votes: Votes) -> tuple[Ints, Ints, Codes]:
    """Return the item, the labeler and the class of each vote cast, item by item."""
    if isinstance(votes, SparseVotes):
        return np.repeat(np.arange(len(votes)), np.diff(votes.starts)), votes.labelers, votes.codes
    # This is far quicker than a two-dimensional `nonzero`.
    items, labelers = np.divmod(np.flatnonzero(votes != NONE), max(1, votes.shape[1]))
    return items, labelers, votes[items, labelers]


def dense(votes: Votes) -> Codes:
    """Return the table as an array. Take only the rows or columns that are needed first."""
    if not isinstance(votes, SparseVotes):
        return votes
    table = np.full(votes.shape, NONE, dtype=np.int8)
    items, labelers, codes = cast_votes(votes)
    table[items, labelers] = codes
    return table


def take_columns(votes: Votes, columns: Sequence[int] | Ints) -> Votes:
    """Return the votes of these distinct labelers, in this order."""
    if np.array_equal(columns, np.arange(votes.shape[1])):
        return votes
    if not isinstance(votes, SparseVotes):
        return votes.take(np.asarray(columns, dtype=int), axis=1)
    place = np.full(votes.n_labelers, -1)
    place[np.asarray(columns, dtype=int)] = np.arange(len(columns))
    items, labelers, codes = cast_votes(votes)
    kept = place[labelers] >= 0
    return from_cast(items[kept], place[labelers[kept]], codes[kept], (len(votes), len(columns)))


def held_cells(votes: Votes) -> int:
    """Return how many cells the table holds, which is what a pass over it costs."""
    return len(votes.codes) if isinstance(votes, SparseVotes) else votes.size


def row_blocks(votes: Votes, extra_columns: int = 0) -> Iterator[slice]:
    """Cut the rows into blocks that are small enough to work on at once."""
    width = held_cells(votes) // max(1, len(votes))
    step = max(1, BLOCK_CELLS // (1 + width + extra_columns))
    return (slice(start, start + step) for start in range(0, len(votes), step))


def votes_per_labeler(votes: Votes) -> Ints:
    if isinstance(votes, SparseVotes):
        return np.bincount(votes.labelers, minlength=votes.n_labelers)
    return np.count_nonzero(votes != NONE, axis=0)


def votes_per_row(votes: Votes) -> Ints:
    if isinstance(votes, SparseVotes):
        return np.diff(votes.starts)
    return np.count_nonzero(votes != NONE, axis=1)


def tally(votes: Votes, n_classes: int) -> Ints:
    """Count each row's votes for each class."""
    counts = np.empty((len(votes), n_classes), dtype=np.int16)
    for rows in row_blocks(votes, n_classes):
        block = votes[rows]
        if isinstance(block, SparseVotes) or n_classes > FEW_CLASSES:
            items, _, codes = cast_votes(block)
            cells = np.bincount(items * n_classes + codes, minlength=len(block) * n_classes)
            counts[rows] = cells.reshape(-1, n_classes)
        else:
            for code in range(n_classes):
                counts[rows, code] = (block == code).sum(axis=1, dtype=np.int16)
    return counts


def leading(scores: Floats | Ints, tolerance: float = 0) -> tuple[Codes, Mask]:
    """Return each row's class of highest score, and whether it was tied. The lower code wins."""
    top = scores >= scores.max(axis=1, keepdims=True) - tolerance
    return top.argmax(axis=1).astype(np.int8), np.count_nonzero(top, axis=1) > 1


def plurality(votes: Votes, n_classes: int) -> tuple[Codes, Mask]:
    """Return each row's answer, and whether it had a tie or no votes. The lower code wins ties."""
    return leading(tally(votes, max(2, n_classes)))  # with no votes, the classes are tied


def flip(votes: Codes, flipped: Mask) -> Codes:
    """Swap classes 0 and 1 in the flipped labelers' columns."""
    return votes ^ (flipped & (votes != NONE))


def recode(codes: SameKind, order: tuple[int, ...]) -> SameKind:
    """Renumber classes by their place in `order`. A class that it lacks becomes no vote."""
    table = np.full(256, NONE, dtype=np.int8)
    table[list(order)] = np.arange(len(order))
    if not isinstance(codes, SparseVotes):
        return table[codes.view(np.uint8)]
    renumbered = replace(codes, codes=table[codes.codes.view(np.uint8)])
    if (renumbered.codes != NONE).all():
        return renumbered
    return sparse_votes(*cast_votes(renumbered), codes.shape)


def distinct_rows(votes: Codes) -> tuple[Codes, Ints, Ints]:
    """Return the distinct rows, each item's position among them, and how often each occurs."""
    table = np.ascontiguousarray(votes)
    # One opaque value for each row sorts many times faster than np.unique(axis=0).
    keys = table.view(f"V{table.shape[1]}").ravel()
    _, first, inverse, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    return table[first], inverse, counts


def originals(votes: Votes) -> Ints:
    """For each labeler, the first labeler that casts exactly the same votes (often itself)."""
    if isinstance(votes, SparseVotes):
        items, labelers, codes = cast_votes(votes)
        labelers = labelers.astype(np.min_scalar_type(votes.n_labelers))  # 16 bits sort by radix
        by_labeler = (items * 128 + codes)[np.argsort(labelers, kind="stable")]
        columns = np.split(by_labeler, np.cumsum(votes_per_labeler(votes))[:-1])
    else:
        columns = list(votes.T)
    seen: dict[bytes, int] = {}
    digests = (hashlib.blake2b(column.tobytes()).digest() for column in columns)
    return np.array([seen.setdefault(digest, at) for at, digest in enumerate(digests)], dtype=int)


def places_in_groups(groups: Ints) -> Ints:
    """Number the rows of each group from 0, in the order given."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), dtype=int)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places
