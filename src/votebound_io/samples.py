"""A sample's record of how it was drawn, and which items a person was asked to label.

`votebound sample` writes a column whose cells read "17 of 200 at random (sample 3fa9c1)". It
survives sorting, splitting and deleting rows, so a reader can tell a sample that is unfinished
from one in which rows were skipped. docs/certificates.md says why that matters.

A sample of only some items ends each cell with their conditions, as in "where week=1". The lines
of one file may differ in these, and are then a sample of each slice, with its own size and order.
That is what `sample --by` writes.
"""

import re
import shlex
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from votebound_core.data.task import Slices, SourceKind
from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_io.advice import Suggestion
from votebound_io.cells import NULLS, UNDECIDABLE_MARKS, fold_name, listing
from votebound_io.columns import MANY_VALUES
from votebound_io.filtering import column_of, conditions, lacking, meeting
from votebound_io.slices import slices_of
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

    def cells_by_slice(self, slices: Slices, rows: Sequence[int]) -> list[str]:
        """Return that column for these rows, which are a sample of each slice."""
        if "=" in slices.column:
            raise InputError(f"a sample cannot record the column {slices.column!r}; drop its `=`")
        # Two conditions on one column would mean either of them.
        others = [each for each in self.where if not _is_on(each, slices.column)]
        numbers = slices.numbers[list(rows)]
        cells = [
            iter(replace(self, size=size, where=(*others, f"{slices.column}={name}")).cells())
            for name, size in zip(slices.names, np.bincount(numbers).tolist(), strict=False)
        ]
        return [next(cells[number]) for number in numbers.tolist()]

    def conditions_on(self, column: Column | None) -> list[str]:
        return [each for each in self.where if column is not None and _is_on(each, column.name)]


def _is_on(condition: str, column: str) -> bool:
    return fold_name(column_of(condition)) == fold_name(column)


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
        chosen_by = tuple(shlex.split(where))
    except ValueError:
        raise InputError(f"a sample's record of its draw is damaged: {listing([cell])}") from None
    design = SampleDesign(name.lower(), int(size), group or None, order.lower(), chosen_by)
    return SampleLine(design, int(place))


def designs_in(record: Iterable[SampleLine | None]) -> set[SampleDesign]:
    return {line.design for line in record if line}


def sliced_by(designs: Iterable[SampleDesign]) -> str | None:
    """Return the column by whose slices one of these samples was drawn, if one was."""
    endings = sorted({(design.name, design.where[-1]) for design in designs if design.where})
    again = (last for (name, _), (other, last) in pairwise(endings) if name == other)
    return next(map(column_of, again), None)


def check_drawn_from(
    sources: Sequence[LabelLines],
    tables: Sequence[Table],
    where: Sequence[str],
    by: Column | None = None,
) -> None:
    """Refuse a sample as the gold of rows that it could not have drawn.

    The rows are those of these tables that meet `where`. A sample of them all serves any part.
    With the column `by`, each of its slices is such a part, and needs no sample.
    """
    gold = [source for source in sources if source.kind in ("column", "gold") and source.record]
    lines = [pair for each in gold for pair in zip(each.record, each.items, strict=True)]
    used = designs_in(line for line, item in lines if item >= 0)
    designs = used or designs_in(line for line, _ in lines)
    if by is not None:
        _check_same_slices(lines, by)
    # One design for each set of conditions, without those on the slices.
    by_conditions = {
        tuple(each for each in design.where if each not in design.conditions_on(by)): design
        for design in designs
    }
    for own, design in sorted(by_conditions.items()):
        if not own:
            continue
        cause = f"a sample was drawn only from the rows with {listing(own)}"
        otherwise = "pass the sample as `--corrections FILE`, beside a new one"
        if lacking(tables, own):
            raise InputError(f"{cause}, and the votes lack such a column; keep it, or {otherwise}")
        if any((meeting(table, where) & ~meeting(table, own)).any() for table in tables):
            column = sliced_by(each for each in designs if each.name == design.name)
            if column is not None and column_of(own[-1]) == column:
                raise InputError(
                    f"a sample was drawn from each slice of {column!r} by itself, so it is no "
                    f"uniform sample. It serves `votebound estimate` with {Suggestion(by=column)}, "
                    f"or one slice, as with {Suggestion(where=own)}. Otherwise {otherwise}"
                )
            raise InputError(
                f"{cause}, so it can certify nothing about the others. Read just those rows, with "
                f"{Suggestion(where=own)}; or to label others too, {otherwise}"
            )


def _check_same_slices(lines: Sequence[tuple[SampleLine | None, int]], by: Column) -> None:
    """Refuse a sample of a slice whose rows are now in another, as when two have been merged."""
    items = defaultdict(list)
    for line, item in lines:
        if line and item >= 0:
            items[line.design].append(item)
    for design, drawn in items.items():
        own = design.conditions_on(by)
        for keys in conditions(Table([by]), own).values():
            if moved := [by[item] for item in drawn if by.keys[by.index[item]] not in keys]:
                raise InputError(
                    f"a sample was drawn from the rows with {listing(own)}, and one of its rows "
                    f"now has {listing(moved[:1])} there. Put the column back as it was, or pass "
                    "the sample as `--corrections FILE`, beside a new one"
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
    sources: Sequence[LabelLines], count: int, no_label: frozenset[str], by: Column | None = None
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
    left, lost = Counter[str](), Counter[str]()  # by sample, whose slices count together
    begun = set()
    for design, lines in samples.items():
        places, items, filled = map(np.array, zip(*lines, strict=True))
        if design.where and (items == count).all():  # it is of a slice that is not read
            continue
        reached = min(int(places[filled].max(initial=0)), design.size)
        asked[items[places <= reached]] = True
        left[design.name] += design.size - reached
        if reached:
            begun.add(design.name)
        if deleted := reached - len(np.unique(places[places <= reached])):
            free = _could_have_drawn(design, deleted, items[items < count], by, count) & ~asked
            asked[_stand_ins(design, deleted, sources, free)] = True
            lost[design.name] += deleted
    for name, unreached in left.items():
        notes += _unfinished(unreached, name in begun)
        notes += [note("sample_rows_deleted", count=lost[name])] if lost[name] else []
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


def _could_have_drawn(
    design: SampleDesign, deleted: int, items: Ints, by: Column | None, count: int
) -> Mask:
    """Return the items that could stand in for a sample's lost rows, given those that it has.

    A skipped row counts as wrong whatever its votes are, so any item serves. Its group or its slice
    would not. The last item stands for those that are not read.
    """
    lacks = f"lacks {deleted:,} of the rows before its last answer"
    advice = (
        "Pass all its parts, with ? where a row has no answer, or else pass it as "
        "`--corrections FILE`"
    )
    if design.group is not None:
        raise InputError(
            f"the sample that was drawn by groups of {design.group!r} {lacks}, so it can certify "
            f"nothing. {advice}"
        )
    if by is None:
        return np.arange(count + 1) < count
    if len(design.conditions_on(by)) != 1:
        raise InputError(f"a sample {lacks}, and nothing tells their {by.name!r}. {advice}")
    numbers = slices_of(by).numbers
    return np.append(np.isin(numbers, numbers[items]), False)


def _stand_ins(
    design: SampleDesign, deleted: int, sources: Sequence[LabelLines], free: Mask
) -> Ints:
    """Choose unlabeled ones of the `free` items to count as skipped, in place of lost rows."""
    for source in sources:
        free[source.items[(source.items >= 0) & ~source.labels.empty()]] = False
    random = np.random.default_rng(zlib.crc32(design.name.encode(errors="replace")))
    return random.permutation(np.flatnonzero(free))[:deleted]
