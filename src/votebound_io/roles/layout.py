"""Whether a table is wide or long, and which columns are its item, labeler, vote and gold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from votebound_core.data.votes import Ints
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_core.notes import Note, note
from votebound_io import names
from votebound_io.cells import is_fraction, is_number, listing, name_key
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Table, one_of, tidy_column

NAME_THEM = "name its columns with `--item`, `--labeler` and `--vote`"


@dataclass(frozen=True)
class LongColumns:
    """The columns of a table with one vote in each row."""

    item: Column
    labeler: Column
    vote: Column


def find_long(table: Table, options: ReadOptions, labelers: Sequence[str]) -> LongColumns | None:
    """Return the columns of a long table, or None for a wide one. Some labelers may be known."""
    given = {"--item": options.item, "--labeler": options.labeler, "--vote": options.vote}
    stated = {flag: table.require(name, flag) for flag, name in given.items() if name is not None}
    if len(set(stated.values())) < len(stated):
        raise InputError("`--item`, `--labeler` and `--vote` must name three different columns")
    if not stated and labelers and None not in names.positions(labelers, table.names):
        return None
    # With a gold file, `--label` may name a column of that file which this one has too.
    free = table.without([*stated.values(), None if options.gold else table.find(options.label)])
    item = stated.get("--item") or table.find(options.id) or _item_column(free)
    labeler = stated.get("--labeler") or next(iter(free.called(names.LABELER)), None)
    free = free.without([item, labeler, table.find(options.group)])
    votes = [stated["--vote"]] if "--vote" in stated else free.called(names.VOTE + names.MAYBE_VOTE)
    if item is None or labeler is None or not votes:
        if stated:
            found = zip(given, (item, labeler, votes or None), strict=True)
            absent = " and ".join(f"`{flag}`" for flag, column in found if column is None)
            raise InputError(f"a long table needs {absent} too; {table.headers}")
        return None
    if not stated and not _is_long(LongColumns(item, labeler, votes[0]), free, labelers):
        return None
    if "--item" not in stated and table.find(options.id) is None:
        _refuse_two_items(item, labeler, free)
    vote = stated.get("--vote") or _vote_column(votes, free, item, labeler)
    return LongColumns(item, labeler, vote)


def _item_column(table: Table) -> Column | None:
    """Of the usual headers, take the one that repeats and tells the most items apart."""

    def rank(column: Column) -> tuple[int, bool]:
        items = len(set(map(name_key, column.values)) - {""})  # spellings of one name count once
        repeats = items < np.count_nonzero(~column.empty())
        return items * int(repeats and items > 1), _is_id(column)

    usual = table.called(names.ITEM)
    return usual[0] if len(usual) == 1 else max(usual, key=rank, default=None)


def _refuse_two_items(item: Column, labeler: Column, rest: Table) -> None:
    """Refuse where a text tells more items apart than an id that could also be the item.

    The text may differ only by a typo, or the id may be that of a batch of items.
    """
    if _is_id(item):
        return
    for other in filter(_is_id, rest.called(names.ITEM)):
        coarser = 1 < _filled_values(other) < _filled_values(item)
        if coarser and count_pairs(other, labeler) >= count_pairs(item, labeler):
            raise InputError(
                f"{item.name!r} differs between rows that have the same {other.name!r}, so either "
                f"could be the item; pass {one_of('item', [other, item])}"
            )


def _is_id(column: Column) -> bool:
    return names.bare(column.name).endswith("id")


def _filled_values(column: Column) -> int:
    return len(column.values) - ("" in column.values)


def _is_long(long: LongColumns, rest: Table, labelers: Sequence[str]) -> bool:
    """Tell a column `judge` of judges' names from the same header over one judge's votes."""
    if any(at is not None for at in names.positions(labelers, long.labeler.values)):
        return True
    who, votes = (set(column.keys) - {"", "-1"} for column in (long.labeler, long.vote))
    rows, items = int(np.sum(~long.item.empty())), _filled_values(long.item)
    if items < rows:
        few = (column for column in rest.columns if len(column.values) <= MAX_CLASSES)
        holds_votes = any(who.issubset(column.keys) for column in few)
        return not holds_votes or count_pairs(long.item, long.labeler) >= 0.9 * rows > items
    others = rest.without([long.vote, *rest.called(names.GOLD)]).columns
    return who.isdisjoint(votes) and not others


def _vote_column(usual: list[Column], rest: Table, item: Column, labeler: Column) -> Column:
    """Choose among the columns with a usual header. Votes differ between an item's labelers."""
    usual = [column for column in usual if could_be_votes(column)] or usual
    found = [column for column in usual if varies(column, item.index)]
    if not found and _filled_values(item) < len(item):
        others = rest.without([*usual, *rest.called(names.GOLD)]).columns
        others = [c for c in others if could_be_votes(c) and not names.is_bookkeeping_name(c.name)]
        others = [c for c in others if varies(c, item.index) and varies(c, labeler.index)]
        if others:
            raise InputError(
                f"{usual[0].name!r} never differs between an item's labelers, so it may not be "
                f"their vote; pass {one_of('vote', [*others, usual[0]])}"
            )
    found = [c for c in found or usual if names.bare(c.name) in names.VOTE] or found or usual
    if len(found) > 1:  # beside another column of votes, a `label` for each item is the gold
        found = [c for c in found if names.bare(c.name) != "label" or varies(c, item.index)]
    if len(found) > 1:
        raise InputError(f"more than one column could be the vote; pass {one_of('vote', found)}")
    return found[0]


def could_be_votes(column: Column) -> bool:
    """Say whether most cells hold a number or one of a few values, as opposed to free text."""
    commonest = np.sort(column.counts)[-MAX_CLASSES:]
    repeated = 2 * commonest[commonest > 1].sum() > len(column)
    return repeated or len(column) < 20 or sum(map(is_number, column.values[:10])) > 5


def varies(column: Column, within: Ints, as_typed: bool = False) -> bool:
    """Say whether two filled cells differ in rows that have the same number in `within`."""
    cells, filled = column.index, ~column.empty()
    if len(column.values) <= MAX_CLASSES and not as_typed:
        cells = np.unique(column.keys, return_inverse=True)[1].astype(np.uint8)[cells]
    if not filled.all():
        cells, within = cells[filled], within[filled]
    one = np.zeros(int(within.max(initial=0)) + 1, dtype=cells.dtype)
    one[within] = cells
    return bool((one[within] != cells).any())


def count_pairs(first: Column, second: Column, rows: int | None = None) -> int:
    """Count the distinct pairs of values that two columns hold, in all rows or the first ones."""
    pairs = np.sort(first.index[:rows].astype(np.int64) * len(second.values) + second.index[:rows])
    return 1 + int(np.count_nonzero(pairs[1:] != pairs[:-1]))


def refuse_if_long(table: Table) -> None:
    """Refuse a table in which two columns of repeated names identify the row of a single vote."""
    columns, rows = table.without(table.called(names.GOLD[1:])).columns, table.rows
    repeating = [c for c in columns if 1 < len(c.values) <= 0.75 * rows]
    repeating = [c for c in repeating if "" not in c.values and "-1" not in c.values]
    head = min(rows, 2000)
    for first, second in combinations(sorted(repeating, key=lambda c: -len(c.values))[:12], 2):
        if (
            len(first.values) * len(second.values) >= 0.9 * rows
            and count_pairs(first, second, head) >= 0.9 * head
            and 3 * sum(first[row] == second[row] for row in range(head)) < head
            and _hold_one_vote(columns, first, second)
        ):
            raise InputError(
                f"looks like a long table, with a row for each {first.name!r} and "
                f"{second.name!r}; {NAME_THEM}, or else pass `--labelers`; {table.headers}"
            )


def _hold_one_vote(columns: Sequence[Column], item: Column, labeler: Column) -> bool:
    """Say whether the other columns hold votes or scores, but only one labeler's."""
    rest = [c for c in columns if c not in (item, labeler) and varies(c, item.index)]
    scores = sum(any(map(is_fraction, column.values[:20])) for column in rest)
    few = [set(c.keys) - {""} for c in rest if len(c.values) <= min(len(c) / 2, MAX_CLASSES)]
    pair = [set(c.keys) if len(c.values) <= MAX_CLASSES else set() for c in (item, labeler)]

    def alike(first: set[str], second: set[str]) -> bool:
        return 2 * len(first & second) > max(len(first), len(second))

    several = scores > 1 or any(alike(*two) for two in combinations(few, 2))
    several = several or any(held in pair or all(alike(held, k) for k in pair) for held in few)
    return bool(few or scores) and not several


def find_id(table: Table, options: ReadOptions) -> Column | None:
    """Return the id column of a wide table: `id`, or an unnamed first column of names."""
    if options.id is not None:
        return table.require(options.id, "--id")
    first = table.columns[0]
    # pandas and R write row names so. Numbers there may be no more than row numbers.
    row_names = names.is_unnamed(first.name) and len(first.values) == len(first) > 1
    row_names = row_names and "" not in first.values and not any(map(is_number, first.values[:20]))
    return next(iter(table.called(("id",))), first if row_names else None)


def find_gold(table: Table, options: ReadOptions) -> tuple[Column | None, list[Column]]:
    """Return the gold column, and the others that are named like one and so are no labelers."""
    usual = table.called(names.GOLD)
    if options.label is None:
        gold = next(iter(usual), None)
        if len(usual) > 1 and names.bare(usual[0].name) != "label":
            raise InputError(
                f"more than one column could be the gold; pass {one_of('label', usual)}"
            )
    elif options.gold:  # the column may be in the gold file
        gold = table.find(options.label)
    else:
        gold = table.require(options.label, "--label")
    return gold, [c for c in usual + table.called(names.MAYBE_GOLD) if c is not gold]


def merge_spellings(column: Column, other: Column, filled: float) -> tuple[Column, list[Note]]:
    """Take `Ann` for `ann` in a long table, unless both meet the same value of the other column.

    They also stay apart if less than the share `filled` of all possible pairs has a row.
    """
    if len(set(map(name_key, column.values))) == len(column.values):
        return column, []
    spellings = defaultdict(list)
    for at in np.argsort(np.negative(column.counts), kind="stable").tolist():
        spellings[name_key(column.values[at])].append(column.values[at])
    commonest = [spellings[name_key(name)][0] for name in column.values]
    merged = tidy_column(column.name, commonest, column.index, column.places)
    shown = listing(" / ".join(alike) for alike in spellings.values() if len(alike) > 1)
    least = max(count_pairs(column, other), filled * len(merged.values) * len(other.values))
    if count_pairs(merged, other) < least:
        return column, [note("case_kept_apart", column=column.name, names=shown)]
    return merged, [note("case_merged", column=column.name, names=shown)]
