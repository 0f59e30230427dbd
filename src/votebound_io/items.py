"""A wide table, a long one, or a table for each labeler, arranged as items and their votes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError, naming
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_io import names
from votebound_io.cells import listing
from votebound_io.exports import CONTROL, find_export
from votebound_io.formats import read_table
from votebound_io.matching import look_up
from votebound_io.options import Input, ReadOptions
from votebound_io.roles import layout
from votebound_io.roles.layout import LongColumns, is_key
from votebound_io.samples import LabelLines
from votebound_io.side_tables import gather
from votebound_io.table import Column, Places, Table, VoteCells, one_of, tidy_column

_ROW_NUMBER = "row number"  # the name of the ids that `--join` gives to tables without any
_COMPARED_ROWS = 2000
# Two spellings are taken for one item only in a table that has so many of all possible votes. In
# a sparse one, two real items need share no labeler, and joining them would lose one.
_DENSE = 0.75


@dataclass(frozen=True, eq=False)
class Items:
    """The parts of a table. Each `Column` here has a row for each item."""

    layout: str
    count: int
    columns: Sequence[Column]  # those with no role yet; in a wide table, the labelers are here
    votes: VoteCells | None = None  # None while the labelers of a wide table are still unknown
    key: Column | None = None
    gold: Column | None = None
    corrections: Column | None = None  # true labels that were not drawn at random
    group: Column | None = None
    gold_sources: Sequence[str] = ()
    label_lines: Sequence[LabelLines] = ()  # where the true labels came from
    asked: Mask | None = None  # the items of a sample that a person got as far as
    left_out: Sequence[str] = ()
    notes: Sequence[Note] = ()
    classes: tuple[str, ...] | None = None  # where the format lists them
    counts_from_zero: bool = False  # as in `Table`

    def true_labels(self) -> list[Column]:
        """Return the gold and the corrections, as far as there are any."""
        return [column for column in (self.gold, self.corrections) if column is not None]

    def group_numbers(self) -> Ints | None:
        return None if self.group is None else in_order_met(self.group)[1]


def arrange(
    table: Table, options: ReadOptions, labelers: Sequence[str], with_gold: bool = True
) -> Items:
    """Find a table's layout and parts. Some of its labelers may be known."""
    ignored = {name: table.find(name) for name in options.ignore}
    if with_gold and (absent := [name for name, column in ignored.items() if column is None]):
        table = table.noting(note("nothing_to_ignore", columns=absent))  # a run's files may differ
    table = table.without(ignored.values())
    if not table.columns:
        raise InputError("found no column of votes, as `--ignore` names every column")
    is_wide = layout.has_columns_for(table, labelers)
    if not is_wide and (export := find_export(table, options, labelers)):
        long = LongColumns(export.item, export.labeler, export.vote)
        items = _long_items(export.table, long, options, with_gold, export.control)
        items = replace(items, layout=export.tool)
    elif not table.matrix and (found := layout.find_long(table, options, labelers)):
        items = _long_items(table, found, options, with_gold)
    else:
        items = wide_items(table, options, labelers, with_gold)
    gone = [column.name for column in ignored.values() if column is not None]
    return replace(items, left_out=[*items.left_out, *gone])


def wide_items(
    table: Table, options: ReadOptions, labelers: Sequence[str], with_gold: bool
) -> Items:
    """Arrange a table that has a row for each item."""
    empty = table.empty_rows()
    key = layout.find_id(table, options)
    stated = list(filter(None, map(table.find, labelers)))
    if options.id is None and key in stated:
        key = None  # a labeler is called `id`
    if key is not None:
        table, (key, *stated) = _without_rows(table, empty, [key, *stated])
        _check_ids(key, table)
    elif not table.matrix:
        if not labelers:
            layout.refuse_if_long(table)
        if empty.any():  # they stay, since the ids are row numbers
            where = table.columns[0].places.name(int(empty.argmax()))
            table = table.noting(note("empty_rows", count=int(empty.sum()), first=where))
    items = Items("a row for each item", table.rows, table.without([key]).columns, key=key)
    if with_gold:
        items = _with_gold_and_group(items, table, [key, *stated], options)
    return replace(
        items,
        votes=VoteCells.wide(items.columns, table.rows) if table.matrix else None,
        notes=[*table.notes, *items.notes],
        classes=table.classes,
        counts_from_zero=table.counts_from_zero,
    )


def _long_items(
    table: Table,
    long: LongColumns,
    options: ReadOptions,
    with_gold: bool,
    control: Column | None = None,
) -> Items:
    """Arrange a table that has a row for each vote. `control` answers a tool's test questions."""
    roles = [*long] if control is None else [*long, control]
    table, roles = _without_rows(table, table.empty_rows(), roles)
    item, labeler, vote, *answers = roles
    by_row = Items("a row for each vote", table.rows, ())  # until the items are known
    if with_gold:
        by_row = replace(by_row, columns=table.without(roles).columns)
        by_row = _with_gold_and_group(by_row, table, roles, options)

    labeler, on_labelers = layout.merge_spellings(filled(labeler), filled(item), density=0)
    item, on_items = layout.merge_spellings(item, labeler, _DENSE)
    item_rows, item_of = in_order_met(item)
    labeler_rows, labeler_of = in_order_met(labeler)
    count = len(item_rows)
    check_shape(count, 0)
    check_shape(0, len(labeler_rows))
    labelers = tuple(labeler[row] for row in labeler_rows.tolist())

    group = by_row.group
    if group is not None and layout.varies(group, item_of, as_typed=True):
        raise InputError(f"the column {group.name!r} puts an item in more than one group")
    places = item.places.take(item_rows)
    varying = [column for column in by_row.columns if layout.varies(column, item_of)]
    return replace(
        by_row,
        count=count,
        columns=[c.take(item_rows, places) for c in by_row.columns if c not in varying],
        votes=VoteCells(labelers, [vote], count, item_of, labeler_of),
        key=Column(item.name, item.values, item.index[item_rows], places),
        gold=by_row.gold and gather(by_row.gold, item_of, count, options),
        corrections=gather(answers[0], item_of, count, options) if answers else None,
        group=group and group.take(item_rows, places),
        left_out=[*(column.name for column in varying), *by_row.left_out],
        notes=[*table.notes, *on_labelers, *on_items, *by_row.notes],
    )


def _with_gold_and_group(
    items: Items, table: Table, taken: Sequence[Column | None], options: ReadOptions
) -> Items:
    """Find these two columns of the table. The gold is none of those that are `taken`."""
    group = None if options.group is None else filled(table.require(options.group, "--group"))
    gold, rivals = layout.find_gold(table.without([*taken, group]), options)
    left_out = [column.name for column in rivals]
    return replace(
        items,
        columns=[column for column in items.columns if column not in (gold, group, *rivals)],
        gold=gold,
        gold_sources=[] if gold is None else [f"column {gold.name}"],
        group=group,
        left_out=left_out,
        notes=[note("named_like_gold", columns=left_out)] if left_out else [],
    )


def in_order_met(column: Column) -> tuple[Ints, Ints]:
    """Number the values by first appearance. Return each one's first row, and each row's number."""
    first = np.full(len(column.values), len(column))
    np.minimum.at(first, column.index, np.arange(len(column)))
    order = first.argsort()
    return first[order], order.argsort().astype(np.int32)[column.index]


def _without_rows(table: Table, gone: Mask, roles: Sequence[Column]) -> tuple[Table, list[Column]]:
    """Drop some rows, and return the table with the columns that now have these roles."""
    kept = table.keep(~gone)
    now = dict(zip(table.columns, kept.columns, strict=True))
    return kept, [now[column] for column in roles]


def filled(column: Column) -> Column:
    """Return the column, which must have no empty cell."""
    if (empty := column.empty()).any():
        raise InputError(f"{column.place(int(empty.argmax()))} is empty")
    return column


def _check_ids(key: Column, table: Table) -> None:
    if len(filled(key).values) < len(key):
        first, numbers = in_order_met(key)
        row = int((first[numbers] != np.arange(len(key))).argmax())
        raise InputError(
            f"{key.place(row)} repeats the id {listing([key[row]])} of "
            f"{key.places.name(int(first[numbers[row]]))}; if the table is long, "
            f"{layout.NAME_THEM}; {table.headers}"
        )


def with_labelers(items: Items, wanted: Sequence[str], may_be_absent: bool = False) -> Items:
    """Keep just these labelers' votes, under these names and in this order."""
    long = items.votes if items.votes and items.votes.item_of is not None else None
    present = long.labelers if long else [column.name for column in items.columns]
    positions = zip(wanted, names.positions(wanted, present), strict=True)
    found = {name: at for name, at in positions if at is not None}
    absent = [] if may_be_absent else [name for name in wanted if name not in found]
    shown = listing(absent, 40)
    if long is None:
        if absent:
            raise InputError(
                f"there is no column for {shown}; the columns are {listing(present, 40)}"
            )
        columns = [items.columns[at] for at in found.values()]
        return replace(items, votes=VoteCells(tuple(found), columns, items.count))

    # In a long table, a labeler that cast no vote has no row, which is no error.
    if absent:
        if not found:
            raise InputError(
                f"there is no vote by {shown}; the labelers are {listing(present, 40)}"
            )
        items = replace(items, notes=[*items.notes, note("no_rows_by", labelers=absent)])
    assert long.item_of is not None and long.labeler_of is not None
    kept = tuple(found if may_be_absent else dict.fromkeys(wanted))
    renumbered = np.full(len(present), -1, dtype=np.int32)
    renumbered[list(found.values())] = [at for at, name in enumerate(kept) if name in found]
    rows = np.flatnonzero(renumbered[long.labeler_of] >= 0)
    vote = long.columns[0].take(rows, long.columns[0].places.take(rows))
    labeler_of = renumbered[long.labeler_of[rows]]
    votes = VoteCells(kept, [vote], items.count, long.item_of[rows], labeler_of)
    return replace(items, votes=votes)


def joined_items(sources: Mapping[str, Input], options: ReadOptions, with_gold: bool) -> Items:
    """Read each labeler's table, and stack them as one long table whose items go by id."""
    called = [str(each) if isinstance(each, Path) else name for name, each in sources.items()]
    tables, stated = [], []
    for name, source in zip(called, sources.values(), strict=True):
        with naming(name):
            table = read_table(source, options)
            table = table.without(map(table.find, options.ignore))
            export = find_export(table, options)
            tables.append(export.as_one_labelers_table() if export else table)
            stated.append(replace(options, vote=export.vote.name) if export else options)
    tables, keys = _with_keys(tables, called, options)
    votes = []
    for at, name in enumerate(called):
        with naming(name):
            votes.append(
                _vote_column(tables[at], keys[at], tables[at - 1], keys[at - 1], stated[at])
            )

    lengths = [table.rows for table in tables]
    # A row is called by its line in its own file.
    lines = [np.asarray(vote.places.take(np.arange(len(vote))).numbers) for vote in votes]
    places = Places(votes[0].places.unit, np.concatenate(lines))
    item = _stack(keys, lengths, places)
    # The labeler and the vote have no header here, so that theirs cannot clash with another.
    labeler = Column("", list(sources), np.repeat(np.arange(len(tables)), lengths), places)
    long = LongColumns(item, labeler, replace(_stack(votes, lengths, places), name=""))
    rests = [table.without([*keys, *votes]) for table in tables]
    headers = {names.bare(name): name for rest in rests for name in rest.names if name != item.name}
    others = [_stack([t.find(name) for t in rests], lengths, places) for name in headers.values()]
    notes = tuple(note for table in tables for note in table.notes)

    table = Table([*long, *others], notes)
    items = _long_items(table, long, options, with_gold, table.find(CONTROL))
    assert items.votes is not None
    named = replace(items.votes, columns=[replace(items.votes.columns[0], name=votes[0].name)])
    key = None if item.name == _ROW_NUMBER else items.key
    return replace(items, layout="a file for each labeler", votes=named, key=key)


def _with_keys(
    tables: Sequence[Table], called: Sequence[str], options: ReadOptions
) -> tuple[list[Table], list[Column]]:
    """Find each table's ids. Rows are numbered only if no table has any, and the lengths agree."""
    trimmed = [table.keep(~table.empty_rows()) for table in tables]
    keys, keyless = [], []
    for name, table in zip(called, trimmed, strict=True):
        with naming(name):
            if (key := _key_column(table, trimmed, options)) is None:
                keyless.append(name)
            else:
                keys.append(filled(key))
    if not keyless:
        return trimmed, keys
    rows = tables[0].rows
    if keys or any(table.rows != rows or any(map(is_key, table.columns)) for table in tables):
        raise InputError(
            f"`--join` cannot match the rows, as {listing(keyless)} has no id column that the "
            "other files share; give each file a column `id`"
        )
    numbers = Column(_ROW_NUMBER, list(map(str, range(1, rows + 1))), np.arange(rows))
    return list(tables), [numbers] * len(tables)


def _key_column(table: Table, tables: Sequence[Table], options: ReadOptions) -> Column | None:
    """Return the id column of one labeler's table: a usual one, or a key that all of them have."""
    if (stated := options.id or options.item) is not None:
        return table.require(stated, "--id")
    if usual := table.called(("id", *names.ITEM)):
        return usual[0]
    shared = [c for c in table.columns if is_key(c) and all(t.find(c.name) for t in tables)]
    shared.sort(key=lambda c: (names.is_unnamed(c.name), not names.is_key_name(c.name)))
    return next(iter(shared), None)


def _vote_column(
    table: Table, key: Column, other: Table, other_key: Column, options: ReadOptions
) -> Column:
    """Return the column of one labeler's votes. What another's table repeats is the item's own."""
    if options.vote is not None:
        return table.require(options.vote, "--vote")
    taken = [key, table.find(options.label), table.find(options.group)]
    taken += table.called(layout.ONLY_GOLD + names.LABELER)
    found = layout.possible_votes(table.without(taken))
    other_rows = look_up(key, other_key)
    rows = np.flatnonzero(other_rows >= 0)[:_COMPARED_ROWS].tolist()

    def is_repeated(column: Column) -> bool:
        twin = other.find(column.name)
        if twin is None or not rows:
            return False
        return all(column[row] == twin[other_rows[row]] for row in rows)

    found = [column for column in found if not is_repeated(column)] or found
    usual = [column for column in found if names.bare(column.name) in names.VOTE]
    for candidates in (usual, found):
        if len(candidates) == 1:
            return candidates[0]
    advice = one_of("vote", found) or "`--vote`"
    raise InputError(f"cannot tell which column holds the votes; pass {advice}; {table.headers}")


def _stack(columns: Sequence[Column | None], lengths: Sequence[int], places: Places) -> Column:
    """Put columns end to end. One that a table lacks is empty in that table's rows."""
    values, index = [""], []
    for column, length in zip(columns, lengths, strict=True):
        if column is None:
            index.append(np.zeros(length, dtype=np.int64))
        else:
            index.append(column.index.astype(np.int64) + len(values))
            values += column.values
    name = next(column.name for column in columns if column is not None)
    return tidy_column(name, values, np.concatenate(index), places)
