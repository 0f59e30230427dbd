"""A wide table or a long one, arranged as items and their votes.

A table for each labeler, joined by id into one long table.
"""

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
from votebound_io.exports import find_export
from votebound_io.formats import read_table
from votebound_io.matching import is_key
from votebound_io.options import Input, ReadOptions
from votebound_io.roles import layout
from votebound_io.roles.layout import LongColumns
from votebound_io.samples import LabelLines
from votebound_io.side_tables import gather
from votebound_io.table import Column, Places, Table, VoteCells, one_of, tidy_column


@dataclass(frozen=True, eq=False)
class Items:
    """The parts of a table. Each `Column` here has a row for each item."""

    layout: str
    count: int
    columns: Sequence[Column]  # those with no role yet; in a wide table, the labelers are here
    votes: VoteCells | None = None  # None while the labelers of a wide table are still unknown
    key: Column | None = None
    gold: Column | None = None
    control: Column | None = None  # the answers to a labeling tool's control questions
    group: Column | None = None
    gold_sources: Sequence[str] = ()
    label_lines: Sequence[LabelLines] = ()  # where the true labels came from
    asked: Mask | None = None  # the items of a sample that a person got as far as
    left_out: Sequence[str] = ()
    notes: Sequence[Note] = ()
    classes: tuple[str, ...] | None = None  # where the format lists them
    counts_from_zero: bool = False  # as in `Table`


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
    wide = bool(labelers) and None not in names.positions(labelers, table.names)
    if not wide and (export := find_export(table, options, labelers)):
        long = LongColumns(export.item, export.labeler, export.vote)
        items = long_items(export.table, long, options, with_gold, export.control)
        items = replace(items, layout=export.tool)
    elif not table.matrix and (found := layout.find_long(table, options, labelers)):
        items = long_items(table, found, options, with_gold)
    else:
        items = wide_items(table, options, labelers, with_gold)
    gone = [column.name for column in ignored.values() if column is not None]
    return replace(items, left_out=[*items.left_out, *gone])


def wide_items(
    table: Table, options: ReadOptions, labelers: Sequence[str], with_gold: bool
) -> Items:
    empty = table.empty_rows()
    stated = [table.find(name) for name in labelers]
    key = layout.find_id(table, options)
    if key is None or (key in stated and options.id is None):
        key = None
        if empty.any() and not table.matrix:
            where = table.columns[0].places.name(int(empty.argmax()))
            table = table.noting(note("empty_rows", count=int(empty.sum()), first=where))
    else:
        table, (key, *stated) = _without_rows(table, empty, [key, *stated])
        _check_ids(key, table)
    if not table.matrix and not labelers and key is None:
        layout.refuse_if_long(table)
    gold, rivals, group = None, list[Column](), None
    if with_gold:
        group = _group_column(table, options)
        gold, rivals = layout.find_gold(table.without([key, group, *stated]), options)
    columns = table.without([key, gold, group, *rivals]).columns
    return Items(
        "a row for each item",
        table.rows,
        columns,
        votes=VoteCells.wide(columns, table.rows) if table.matrix else None,
        key=key,
        gold=gold,
        gold_sources=[] if gold is None else [f"column {gold.name}"],
        group=group,
        left_out=[column.name for column in rivals],
        notes=[*table.notes, *_rivals_note(rivals)],
        classes=table.classes,
        counts_from_zero=table.counts_from_zero,
    )


def long_items(
    table: Table,
    long: LongColumns,
    options: ReadOptions,
    with_gold: bool,
    control: Column | None = None,
) -> Items:
    roles = [long.item, long.labeler, long.vote, control]
    table, (item, labeler, vote, control) = _without_rows(table, table.empty_rows(), roles)
    assert item is not None and labeler is not None and vote is not None
    group = _group_column(table, options) if with_gold else None
    rest = table.without([item, labeler, vote, control, group])
    gold, rivals = layout.find_gold(rest, options) if with_gold else (None, [])
    labeler, on_labelers = layout.merge_spellings(filled(labeler), filled(item), filled=0)
    # Joining two real items would lose one, and in a sparse table they need share no labeler.
    item, on_items = layout.merge_spellings(item, labeler, filled=0.75)
    (first, item_of), (leading, labeler_of) = in_order_met(item), in_order_met(labeler)
    check_shape(len(first), 0)
    check_shape(0, len(leading))
    if group is not None and layout.varies(group, item_of, as_typed=True):
        raise InputError(f"the column {group.name!r} puts an item in more than one group")
    places = item.places.take(first)
    others = rest.without([gold, *rivals]).columns if with_gold else []
    own = [column for column in others if not layout.varies(column, item_of)]
    labelers = tuple(labeler[row] for row in leading.tolist())
    return Items(
        "a row for each vote",
        len(first),
        [column.take(first, places) for column in own],
        votes=VoteCells(labelers, [vote], len(first), item_of, labeler_of),
        key=Column(item.name, item.values, item.index[first], places),
        gold=gold and gather(gold, item_of, len(first), options),
        gold_sources=[] if gold is None else [f"column {gold.name}"],
        control=control and gather(control, item_of, len(first), options),
        group=group and group.take(first, places),
        left_out=[column.name for column in (*others, *rivals) if column not in own],
        notes=[*table.notes, *on_labelers, *on_items, *_rivals_note(rivals)],
    )


def in_order_met(column: Column) -> tuple[Ints, Ints]:
    """Number the values by first appearance. Return each one's first row, and each row's number."""
    first = np.full(len(column.values), len(column))
    np.minimum.at(first, column.index, np.arange(len(column)))
    order = first.argsort()
    return first[order], order.argsort().astype(np.int32)[column.index]


def _without_rows(
    table: Table, gone: Mask, roles: Sequence[Column | None]
) -> tuple[Table, list[Column | None]]:
    """Drop some rows, and return the table with the columns that now have these roles."""
    kept = table.keep(~gone)
    now = dict(zip(table.columns, kept.columns, strict=True))
    return kept, [None if column is None else now[column] for column in roles]


def _group_column(table: Table, options: ReadOptions) -> Column | None:
    return None if options.group is None else filled(table.require(options.group, "--group"))


def filled(column: Column) -> Column:
    if (empty := column.empty()).any():
        raise InputError(f"{column.place(int(empty.argmax()))} is empty")
    return column


def _check_ids(key: Column | None, table: Table) -> None:
    if key is not None and len(filled(key).values) < len(key):
        first, numbers = in_order_met(key)
        row = int((first[numbers] != np.arange(len(key))).argmax())
        raise InputError(
            f"{key.place(row)} repeats the id {listing([key[row]])} of "
            f"{key.places.name(int(first[numbers[row]]))}; if the table is long, "
            f"{layout.NAME_THEM}; {table.headers}"
        )


def _rivals_note(rivals: Sequence[Column]) -> list[Note]:
    return [note("named_like_gold", columns=[c.name for c in rivals])] if rivals else []


def with_labelers(items: Items, wanted: Sequence[str], may_be_absent: bool = False) -> Items:
    """Keep just these labelers' votes, under these names and in this order."""
    long = items.votes if items.votes is not None and items.votes.item_of is not None else None
    present = long.labelers if long else [column.name for column in items.columns]
    found = dict(zip(wanted, names.positions(wanted, present), strict=True))
    absent = [name for name, at in found.items() if at is None]
    if absent and not may_be_absent and (long is None or len(absent) == len(found)):
        raise InputError(
            f"there is no {'vote by' if long else 'column for'} {listing(absent, 40)}; "
            f"the {'labelers' if long else 'columns'} are {listing(present, 40)}"
        )
    kept = tuple(name for name in found if not may_be_absent or name not in absent)
    if long is None:
        columns = [items.columns[at] for at in found.values() if at is not None]
        return replace(items, votes=VoteCells(kept, columns, items.count))
    assert long.item_of is not None and long.labeler_of is not None
    position = np.full(len(present), -1, dtype=np.int32)
    for at, name in enumerate(kept):
        if found[name] is not None:
            position[found[name]] = at
    rows, vote = np.flatnonzero(position[long.labeler_of] >= 0), long.columns[0]
    cells = [vote.take(rows, vote.places.take(rows))]
    votes = VoteCells(kept, cells, items.count, long.item_of[rows], position[long.labeler_of[rows]])
    silent = [note("no_rows_by", labelers=absent)] if absent and not may_be_absent else []
    return replace(items, votes=votes, notes=[*items.notes, *silent])


_ROW_NUMBER = "row number"


def joined_items(sources: Mapping[str, Input], options: ReadOptions, with_gold: bool) -> Items:
    """Read each labeler's table, and match their rows by id."""
    called = [str(each) if isinstance(each, Path) else name for name, each in sources.items()]
    tables = []
    for name, source in zip(called, sources.values(), strict=True):
        with naming(name):
            table = read_table(source, options)
            tables.append(table.without(map(table.find, options.ignore)))
    tables, keys = _with_keys(tables, called, options)
    votes = []
    for at, name in enumerate(called):
        with naming(name):
            votes.append(_vote_column(tables[at], keys[at], tables[at - 1], keys[at - 1], options))
    rests = [t.without(pair) for t, *pair in zip(tables, keys, votes, strict=True)]
    lengths = [table.rows for table in tables]
    # A row is called by its line in its own file.
    lines = [np.asarray(vote.places.take(np.arange(len(vote))).numbers) for vote in votes]
    places = Places(votes[0].places.unit, np.concatenate(lines))
    labeler = Column("file", list(sources), np.repeat(np.arange(len(tables)), lengths), places)
    item, vote = _stack(keys, lengths, places), _stack(votes, lengths, places)
    headers = {names.bare(name): name for rest in rests for name in rest.names if name != item.name}
    others = [_stack([t.find(name) for t in rests], lengths, places) for name in headers.values()]
    columns = [item, replace(labeler, name=""), replace(vote, name=""), *others]
    notes = tuple(note for table in tables for note in table.notes)
    long = layout.LongColumns(*columns[:3])
    items = long_items(Table(columns, notes), long, options, with_gold)
    assert items.votes is not None
    named = replace(items.votes, columns=[replace(items.votes.columns[0], name=vote.name)])
    key = None if item.name == _ROW_NUMBER else items.key
    return replace(items, layout="a file for each labeler", votes=named, key=key)


def _with_keys(
    tables: Sequence[Table], called: Sequence[str], options: ReadOptions
) -> tuple[list[Table], list[Column]]:
    """Find each table's ids. Rows are numbered only if no table has any, and the lengths agree."""
    trimmed, found = [table.keep(~table.empty_rows()) for table in tables], []
    for name, table in zip(called, trimmed, strict=True):
        with naming(name):
            key = _key_column(table, trimmed, options)
            found.append(None if key is None else filled(key))
    keys = [key for key in found if key is not None]
    if len(keys) == len(tables):
        return trimmed, keys
    rows = tables[0].rows
    if keys or any(t.rows != rows or any(map(is_key, t.columns)) for t in tables):
        keyless = [name for name, key in zip(called, found, strict=True) if key is None]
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
    shared = (c for c in table.columns if is_key(c) and all(t.find(c.name) for t in tables))
    keys = sorted(shared, key=lambda c: (names.is_unnamed(c.name), not names.is_key_name(c.name)))
    return next(iter(table.called(("id", *names.ITEM)) or keys), None)


def _vote_column(
    table: Table, key: Column, other: Table, other_key: Column, options: ReadOptions
) -> Column:
    """Return the column of one labeler's votes. What another's table repeats is the item's own."""
    if options.vote is not None:
        return table.require(options.vote, "--vote")
    taken = [key, table.find(options.label), table.find(options.group)]
    rest = table.without([*taken, *table.called(names.GOLD[1:] + names.LABELER)])
    found = [
        c
        for c in rest.columns
        if layout.could_be_votes(c) and not names.is_bookkeeping_name(c.name)
    ]
    row_of = {other_key[row]: row for row in range(len(other_key))}
    pairs = [(row, row_of[key[row]]) for row in range(len(key)) if key[row] in row_of][:2000]

    def is_repeated(column: Column) -> bool:
        twin = other.find(column.name)
        return twin is not None and bool(pairs) and all(column[a] == twin[b] for a, b in pairs)

    found = [column for column in found if not is_repeated(column)] or found
    usual = [c for c in found if names.bare(c.name) in names.VOTE]
    if len(found) == 1 or len(usual) == 1:
        return (usual or found)[0]
    advice = one_of("vote", found) if found else "`--vote`"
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
