"""A wide table or a long one, arranged as items and their votes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from votebound_core.data.arrays import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_core.reading import names
from votebound_core.reading.cells import listing
from votebound_core.reading.exports import find_export
from votebound_core.reading.options import ReadOptions
from votebound_core.reading.roles import layout
from votebound_core.reading.roles.layout import LongColumns
from votebound_core.reading.samples import LabelLines
from votebound_core.reading.side_tables import gather
from votebound_core.reading.table import Column, Table
from votebound_core.reading.votes import VoteCells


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
