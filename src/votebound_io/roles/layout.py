"""Whether a table is wide or long, and which columns are its item, labeler, vote and gold."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_io import names
from votebound_io.advice import DoubtError, each_as
from votebound_io.cells import is_fraction, is_number, listing, name_key
from votebound_io.options import ReadOptions
from votebound_io.roles.soundness import check_not_counts
from votebound_io.table import Column, Table, count_pairs, varies

FIRST_VALUES = 20  # so many of a column's values show whether it holds words, numbers or scores
FEW_ITEMS = 20  # fewer items than this say too little about what is rare or goes together
_DISTINCT_PAIRS = 0.9  # at least this share of a long table's rows has its own item and labeler
_REPEATING = 0.75  # a column of items or labelers has at most so many values for each row
_COMPARED_COLUMNS = 12
ONLY_GOLD = names.GOLD[1:]  # without `label`, which may also be the header of a vote


class LongColumns(NamedTuple):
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
    if not stated and has_columns_for(table, labelers):
        return None
    # With a gold file, `--label` may name a column of that file which this one has too.
    gold = None if options.gold else table.find(options.label)
    free = table.without([*stated.values(), gold, table.find(options.by)])
    stated_item = stated.get("--item") or table.find(options.id)
    item = stated_item or _item_column(free)
    labeler = stated.get("--labeler") or next(iter(free.called(names.LABELER)), None)
    free = free.without([item, labeler, table.find(options.group)])
    usual_votes = free.called(names.VOTE + names.MAYBE_VOTE)
    vote = stated.get("--vote") or next(iter(usual_votes), None)
    if item is None or labeler is None or vote is None:
        if not stated:
            return None
        found = zip(given, (item, labeler, vote), strict=True)
        absent = " and ".join(f"`{flag}`" for flag, column in found if column is None)
        if vote is None:
            check_not_counts(free.columns)
        votes = each_as("vote", possible_votes(free)) if item and labeler else []
        raise DoubtError(f"a long table needs {absent} too; {table.headers}", *votes)
    if not stated and not _is_long(LongColumns(item, labeler, vote), free, labelers):
        return None
    if stated_item is None:
        _refuse_two_items(item, labeler, free)
    if "--vote" not in stated:
        vote = _vote_column(usual_votes, free, item, labeler)
    return LongColumns(item, labeler, vote)


def has_columns_for(table: Table, labelers: Sequence[str]) -> bool:
    """Say whether some labelers are known and each has a column, so that the table is wide."""
    return bool(labelers) and None not in names.positions(labelers, table.names)


def _item_column(table: Table) -> Column | None:
    """Of the usual headers, take the one that repeats and tells the most items apart."""

    def rank(column: Column) -> tuple[int, bool]:
        items = len(set(map(name_key, column.values)) - {""})  # spellings of one name count once
        repeats = 1 < items < column.filled_cells
        return (items if repeats else 0), is_id(column)

    usual = table.called(names.ITEM)
    if len(usual) == 1:  # ranking is slow on a column of many ids
        return usual[0]
    return max(usual, key=rank, default=None)


def _refuse_two_items(item: Column, labeler: Column, rest: Table) -> None:
    """Refuse where a text tells more items apart than an id that could also be the item.

    The text may differ only by a typo, or the id may be that of a batch of items.
    """
    if is_id(item):
        return
    for other in filter(is_id, rest.called(names.ITEM)):
        is_coarser = 1 < other.filled_values < item.filled_values
        if is_coarser and count_pairs(other, labeler) >= count_pairs(item, labeler):
            raise DoubtError(
                f"{item.name!r} differs between rows that have the same {other.name!r}, so either "
                "could be the `--item`",
                *each_as("item", [other, item]),
            )


def _is_long(long: LongColumns, rest: Table, labelers: Sequence[str]) -> bool:
    """Tell a column `judge` of judges' names from the same header over one judge's votes."""
    if set(names.positions(labelers, long.labeler.values)) - {None}:
        return True
    who = set(long.labeler.keys) - {"", "-1"}
    rows = long.item.filled_cells
    items = long.item.filled_values
    if items == rows:  # no item repeats, so the table must have nothing but the three columns
        others = rest.without([long.vote, *rest.called(names.GOLD)]).columns
        return who.isdisjoint(long.vote.keys) and not others
    if not any(who <= _few_keys(column) for column in rest.columns):
        return True  # the labelers' names are not among any other column's values
    return count_pairs(long.item, long.labeler) >= _DISTINCT_PAIRS * rows > items


def _vote_column(usual: list[Column], rest: Table, item: Column, labeler: Column) -> Column:
    """Choose among the columns with a usual header. Votes differ between an item's labelers."""
    usual = list(filter(could_be_votes, usual)) or usual
    varying = [column for column in usual if varies(column, item.index)]
    if not varying and item.filled_values < len(item):
        others = [
            column
            for column in possible_votes(rest.without([*usual, *rest.called(names.GOLD)]))
            if varies(column, item.index) and varies(column, labeler.index)
        ]
        if others:
            doubt = f"{usual[0].name!r} never differs between an item's labelers"
            raise DoubtError(f"{doubt}, so it may not be their `--vote`", *each_as("vote", others))
    found = varying or usual
    found = [column for column in found if names.bare(column.name) in names.VOTE] or found
    if len(found) > 1 and not varying:  # beside other votes, a `label` for each item is the gold
        found = [column for column in found if names.bare(column.name) != "label"]
    if len(found) > 1:
        raise _which(found, "vote", "the vote")
    return found[0]


def _which(columns: Sequence[Column], option: str, role: str) -> DoubtError:
    doubt = f"any of {listing(c.name for c in columns)} could be {role}, which `--{option}` names"
    return DoubtError(doubt, *each_as(option, columns))


def repeated_item(table: Table) -> Column | None:
    """Return the items of a table in which two columns of names identify the row of one vote."""
    columns = table.without(table.called(ONLY_GOLD)).columns
    repeating = [c for c in columns if 1 < len(c.values) <= _REPEATING * table.rows]
    repeating = [c for c in repeating if {"", "-1"}.isdisjoint(c.values)]
    repeating.sort(key=lambda column: -len(column.values))
    for item, labeler in combinations(repeating[:_COMPARED_COLUMNS], 2):
        if not identify_rows(item, labeler) or hold_like_votes([item, labeler]):
            continue
        rest = [c for c in columns if c not in (item, labeler) and varies(c, item.index)]
        votes = [c for c in rest if has_fractions(c) or 0 < 2 * len(_few_keys(c)) <= len(c)]
        pair = list(filter(None, map(_few_keys, (item, labeler))))  # votes would hold these too
        if votes and not hold_like_votes(votes) and all(_few_keys(c) not in pair for c in votes):
            return item
    return None


def identify_rows(item: Column, labeler: Column) -> bool:
    """Say whether nearly every row has its own pair of values."""
    least = _DISTINCT_PAIRS * len(item)
    return len(item.values) * len(labeler.values) >= least and count_pairs(item, labeler) >= least


def hold_like_votes(columns: Sequence[Column]) -> bool:
    """Say whether two of these columns hold scores, or mostly the same few values."""
    pairs = combinations([_few_keys(column) - {""} for column in columns[:_COMPARED_COLUMNS]], 2)
    are_alike = any(2 * len(one & other) > max(len(one), len(other)) for one, other in pairs)
    return are_alike or sum(map(has_fractions, columns)) > 1


def find_id(table: Table, options: ReadOptions) -> Column | None:
    """Return the id column of a wide table: `id`, or an unnamed first column of names."""
    if options.id is not None:
        return table.require(options.id, "--id")
    if usual := table.called(("id",)):
        return usual[0]
    # pandas and R write row names so. Numbers there may be no more than row numbers.
    first = table.columns[0]
    if names.is_unnamed(first.name) and first.filled_values == len(first) > 1:
        return None if _has_numbers(first) else first
    return None


def find_gold(table: Table, options: ReadOptions) -> tuple[Column | None, list[Column]]:
    """Return the gold column, and the others that are named like one and so are no labelers."""
    usual = table.called(names.GOLD)
    if options.label is None:
        gold = next(iter(usual), None)
        if len(usual) > 1 and names.bare(usual[0].name) != "label":
            raise _which(usual, "label", "the gold")
    elif options.gold:  # the column may be in the gold file
        gold = table.find(options.label)
    else:
        gold = table.require(options.label, "--label")
    return gold, [column for column in usual + table.called(names.MAYBE_GOLD) if column is not gold]


def possible_votes(table: Table) -> list[Column]:
    """Return the columns that could hold votes, to judge by their values and their headers."""
    return [c for c in table.columns if could_be_votes(c) and not names.is_bookkeeping_name(c.name)]


def could_be_votes(column: Column) -> bool:
    """Say whether most cells hold a number or one of a few values, as opposed to free text."""
    commonest = np.sort(column.counts)[-MAX_CLASSES:]
    mostly_repeats = commonest[commonest > 1].sum() > len(column) / 2
    mostly_numbers = sum(map(is_number, column.values[:10])) > 5
    return mostly_repeats or mostly_numbers or len(column) < FEW_ITEMS


def is_key(column: Column) -> bool:
    """Say whether a column could identify rows: it has no repeats, and no scores."""
    # In a short table, votes too may happen not to repeat.
    unlike_votes = (
        len(column) > MAX_CLASSES
        or names.is_bookkeeping_name(column.name)
        or (len(column) > 3 and not _has_numbers(column))
    )
    return unlike_votes and is_unique(column) and not has_fractions(column)


def is_unique(column: Column) -> bool:
    """Say whether most cells are filled, and no filled cell repeats."""
    return column.exact and len(column) / 2 < column.filled_values == column.filled_cells


def has_fractions(column: Column) -> bool:
    return any(map(is_fraction, column.values[:FIRST_VALUES]))


def _has_numbers(column: Column) -> bool:
    return any(map(is_number, column.values[:FIRST_VALUES]))


def is_id(column: Column) -> bool:
    return names.bare(column.name).endswith("id")


def _few_keys(column: Column) -> set[str]:
    """Return a column's keys if they are few enough to be classes, and else none."""
    return set(column.keys) if len(column.values) <= MAX_CLASSES else set()
