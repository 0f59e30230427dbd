"""A sample's record of how it was drawn, and which items a person was asked to label.

`votebound sample` writes a column whose cells read "17 of 200 at random (sample 3fa9c1)". It
survives sorting, splitting and deleting rows, so a reader can tell a sample that is unfinished
from one in which rows were skipped. docs/certificates.md says why that matters.

A sample of only some items ends each cell with their conditions, as in "where week=1". The lines
of one file may differ in these, and are then a sample of each slice, with its own size and order.
"""

import re
import shlex
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from votebound_core.data.task import SourceKind
from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_io.advice import Suggestion
from votebound_io.cells import NULLS, UNDECIDABLE_MARKS, listing
from votebound_io.columns import MANY_VALUES
from votebound_io.filtering import lacking, meeting
from votebound_io.table import Column, Table

HEADER = "drawn"
_CELL = re.compile(
    r"([0-9]{1,9}) of ([0-9]{1,9}) (?:at random|by group (.+)) \(sample (\w+)(?: rows ([\w ]+))?\)"
    r"(?: where (.+))?",
    re.IGNORECASE | re.DOTALL,
)
_DIGESTED_COLUMNS = 3  # so many stand for the order of the rows, in case some are edited later
_FEWEST_SORTED = 12  # fewer labels may well come class by class by chance


@dataclass(frozen=True)
class SampleDesign:
    """How a sample was drawn."""

    name: str  # tells it from other samples
    size: int
    group: str | None  # the column over whose groups it was spread; None for a uniform sample
    row_order: str  # of a table without ids, whose row numbers hold only while that is unchanged
    where: tuple[str, ...] = ()  # it was drawn from the items that have a row which meets these

    def cells(self) -> list[str]:
        """Return the column that goes into the sample, in the order of the draw."""
        how = "at random" if self.group is None else f"by group {self.group}"
        rows = f" rows {self.row_order}" if self.row_order else ""
        where = f" where {shlex.join(self.where)}" if self.where else ""
        record = f"of {self.size} {how} (sample {self.name}{rows}){where}"
        return [f"{place} {record}" for place in range(1, self.size + 1)]


class SampleLine(NamedTuple):
    """What one line of a sample says of itself."""

    design: SampleDesign
    place: int  # in the order of the draw, from 1


@dataclass(frozen=True, eq=False)
class LabelLines:
    """The lines of one source of true labels."""

    kind: SourceKind
    name: str
    labels: Column
    items: Ints  # each line's item, or -1 for a line that has no label and names no item
    record: Sequence[SampleLine | None] = ()  # of a sample; None for a line that a person added


def short_digest(data: bytes) -> str:
    return f"{zlib.crc32(data) >> 8:06x}"


def find_record(columns: Sequence[Column]) -> tuple[Column | None, list[SampleLine | None]]:
    """Find and read the column in which a sample says how it was drawn, whatever its header."""
    for column in columns:
        if any(map(_CELL.fullmatch, column.values[:3])):
            lines = list(map(_read_cell, column.values))
            return column, [lines[at] for at in column.index.tolist()]
    return None, []


def _read_cell(cell: str) -> SampleLine | None:
    if (match := _CELL.fullmatch(cell)) is None:
        return None
    place, size, group, name, order, where = match.groups(default="")
    try:
        conditions = tuple(shlex.split(where))
    except ValueError:
        raise InputError(f"a sample's record of its draw is damaged: {listing([cell])}") from None
    design = SampleDesign(name.lower(), int(size), group or None, order.lower(), conditions)
    return SampleLine(design, int(place))


def designs_in(record: Iterable[SampleLine | None]) -> set[SampleDesign]:
    return {line.design for line in record if line}


def check_drawn_from(
    sources: Sequence[LabelLines], tables: Sequence[Table], where: Sequence[str]
) -> None:
    """Refuse a sample as the gold of rows that it could not have drawn.

    The rows are those of these tables that meet `where`. A sample of them all serves any part.
    """
    gold = [source for source in sources if source.kind in ("column", "gold") and source.record]
    lines = [pair for each in gold for pair in zip(each.record, each.items, strict=True)]
    used = designs_in(line for line, item in lines if item >= 0)
    designs = used or designs_in(line for line, _ in lines)
    for own in sorted({design.where for design in designs if design.where}):
        cause = f"a sample was drawn only from the rows with {listing(own)}"
        otherwise = "pass the sample as `--corrections FILE`, beside a new one"
        if lacking(tables, own):
            raise InputError(f"{cause}, and the votes lack such a column; keep it, or {otherwise}")
        if any((meeting(table, where) & ~meeting(table, own)).any() for table in tables):
            raise InputError(
                f"{cause}, so it can certify nothing about the others. Read just those rows, with "
                f"{Suggestion(where=own)}; or to label others too, {otherwise}"
            )


def row_order(columns: Sequence[Column], count: int) -> str:
    """Describe the order of a table's rows by their number, and digests of a few varied columns."""
    varied = sorted(_digestible(columns), key=lambda c: -np.count_nonzero(np.diff(c.index)))
    digests = [_column_digest(column, count) for column in varied[:_DIGESTED_COLUMNS]]
    return " ".join([str(count), *digests])


def keeps_row_order(order: str, columns: Sequence[Column], count: int) -> bool:
    """Say whether a table still begins with the rows that `row_order` described, if any."""
    if not order:
        return True
    rows, *digests = order.split()
    if not digests or not rows.isdecimal():
        return rows == str(count)
    return any(_column_digest(column, int(rows)) in digests for column in _digestible(columns))


def _digestible(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if c.name and c.exact and 1 < len(c.values) <= MANY_VALUES]


def _column_digest(column: Column, rows: int) -> str:
    codes = [zlib.crc32(key.encode(errors="replace")) for key in column.keys]
    return short_digest(np.array(codes, dtype="<u4")[column.index[:rows]].tobytes())


def asked_items(
    sources: Sequence[LabelLines], count: int, no_label: frozenset[str]
) -> tuple[Mask, list[Note]]:
    """Return the items that were drawn for a person and that the person got as far as.

    Those of them that have no label were skipped. `no_label` are the keys of an empty cell. A line
    about an item that `--where` left out has the item `count`.
    """
    unfilled = no_label | (NULLS - UNDECIDABLE_MARKS)  # R and pandas write these for empty cells
    asked = np.zeros(count + 1, dtype=bool)
    notes = []
    # A sample may come in several parts. Each line has its place, item, and whether it is filled.
    samples: dict[SampleDesign, list[tuple[int, int, bool]]] = defaultdict(list)
    for source in sources:
        if source.kind not in ("column", "gold"):
            continue
        filled = ~source.labels.holds(unfilled)
        if source.record:
            for line, item, is_filled in zip(source.record, source.items, filled, strict=True):
                if line and item >= 0:
                    samples[line.design].append((line.place, item, is_filled))
        elif _lists_every_item(source, count):
            asked[source.items[_marked_undecidable(source.labels, filled)]] = True
        else:
            reached = _lines_reached(source.labels, filled)
            before, after = np.split(source.items, [reached])
            asked[before[before >= 0]] = True
            notes += _unfinished(int(np.sum(after >= 0)), reached)
    for design, lines in samples.items():
        places, items, filled = map(np.array, zip(*lines, strict=True))
        reached = min(int(places[filled].max(initial=0)), design.size)
        asked[items[places <= reached]] = True
        notes += _unfinished(design.size - reached, reached)
        if deleted := reached - len(np.unique(places[places <= reached])):
            asked[_stand_ins(design, deleted, sources, asked)] = True
            notes.append(note("sample_rows_deleted", count=deleted))
    return asked[:count], notes


def _lists_every_item(source: LabelLines, count: int) -> bool:
    return bool(np.bincount(source.items[source.items >= 0], minlength=count)[:count].all())


def _marked_undecidable(labels: Column, filled: Mask) -> Mask:
    """Return the lines marked `?`, unless that is how this table says that there is no label."""
    marked = labels.holds(UNDECIDABLE_MARKS) & filled
    if filled.all() and marked.sum() > len(labels) / 2:
        return np.zeros_like(marked)
    return marked


def _lines_reached(labels: Column, filled: Mask) -> int:
    """Count the lines up to the last answer, in a file that does not say how it was drawn.

    If it has been sorted by label, its empty lines have come last, wherever they were before.
    """
    lines = np.flatnonzero(filled)
    if not len(lines):
        return 0
    answers = np.array(labels.keys)[labels.index[lines]]
    runs = 1 + np.count_nonzero(answers[1:] != answers[:-1])
    is_sorted = len(lines) >= _FEWEST_SORTED and 1 < runs == len(np.unique(answers))
    return len(labels) if is_sorted else int(lines[-1]) + 1


def _unfinished(left: int, reached: int) -> list[Note]:
    return [note("sample_unfinished", count=left)] if left and reached else []


def _stand_ins(
    design: SampleDesign, deleted: int, sources: Sequence[LabelLines], asked: Mask
) -> Ints:
    """Choose unlabeled items to count as skipped, in place of the rows that a sample has lost.

    A skipped row counts as wrong whatever its votes are, so any item serves. Its group would not.
    """
    if design.group is not None:
        raise InputError(
            f"the sample that was drawn by groups of {design.group!r} lacks {deleted:,} of the "
            "rows before its last answer, so it can certify nothing. Pass all its parts, with ? "
            "where a row has no answer, or else pass it as `--corrections FILE`"
        )
    free = ~asked
    free[-1] = False  # it stands for the items that are not read
    for source in sources:
        free[source.items[(source.items >= 0) & ~source.labels.empty()]] = False
    random = np.random.default_rng(zlib.crc32(design.name.encode(errors="replace")))
    return random.permutation(np.flatnonzero(free))[:deleted]
