"""A wide table, a long one or one of counts, arranged as items and their votes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_io import names, seats
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import class_order, listing
from votebound_io.exports import find_export
from votebound_io.filtering import Unfiltered, chosen_rows, conditions
from votebound_io.matching import merge_spellings
from votebound_io.options import ReadOptions
from votebound_io.roles import layout, soundness
from votebound_io.roles.confidences import possible_confidences
from votebound_io.roles.layout import LongColumns
from votebound_io.samples import LabelLines
from votebound_io.shapes import not_a_row_each
from votebound_io.side_tables import gather, no_label_keys
from votebound_io.slices import slice_column
from votebound_io.table import Column, Table, VoteCells, in_order_met, varies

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
    by: Column | None = None  # its values are the slices
    gold_sources: Sequence[str] = ()
    label_lines: Sequence[LabelLines] = ()  # where the true labels came from
    asked: Mask | None = None  # the items of a sample that a person got as far as
    left_out: Sequence[str] = ()
    notes: Sequence[Note] = ()
    classes: tuple[str, ...] | None = None  # where the format lists them
    counts_from_zero: bool = False  # as in `Table`
    varying: Sequence[Column] = ()  # a long table's other columns that differ within an item
    unfiltered: Unfiltered | None = None  # with `--where`
    has_seats: bool = False  # some labelers are seats, to which anonymous votes were dealt

    def true_labels(self) -> list[Column]:
        """Return the gold and the corrections, as far as there are any."""
        return [column for column in (self.gold, self.corrections) if column is not None]

    def group_numbers(self) -> Ints | None:
        return None if self.group is None else in_order_met(self.group)[1]


def arrange(
    whole: Table, options: ReadOptions, labelers: Sequence[str], with_gold: bool = True
) -> Items:
    """Find a table's layout and parts. Some of its labelers may be known."""
    table, rows = chosen_rows(whole, options.where)
    ignored = {name: table.find(name) for name in options.ignore}
    if with_gold and (absent := [name for name, column in ignored.items() if column is None]):
        table = table.noting(note("nothing_to_ignore", columns=absent))  # a run's files may differ
    table = table.without(ignored.values())
    if not table.columns:
        raise InputError("found no column of votes, as `--ignore` names every column")
    is_wide, has_row_each = layout.has_columns_for(table, labelers), False
    if options.counts is not None:
        items, has_row_each = _counted_items(table, rows, options, with_gold)
    elif not is_wide and (export := find_export(table, options, labelers)):
        long = LongColumns(export.item, export.labeler, export.vote)
        items = long_items(export.table, long, options, with_gold, export.control)
        items = replace(items, layout=export.tool)
    elif not table.matrix and (found := layout.find_long(table, options, labelers)):
        items = long_items(table, found, options, with_gold)
    else:
        items, has_row_each = wide_items(table, options, labelers, with_gold), True
    gone = [column.name for column in ignored.values() if column is not None]
    if options.where:
        unfiltered = Unfiltered(whole, options.where, rows if has_row_each else None)
        items = replace(items, unfiltered=unfiltered)
        if items.votes is None and not labelers:  # `parse_error=False` is no vote for 0
            chosen_by = {column.name for column in conditions(whole, options.where)}
            gone += [column.name for column in items.columns if column.name in chosen_by]
            items = replace(items, columns=[c for c in items.columns if c.name not in chosen_by])
    return replace(items, left_out=[*items.left_out, *gone])


def _counted_items(
    table: Table, rows: Ints, options: ReadOptions, with_gold: bool
) -> tuple[Items, bool]:
    """Arrange a table of `--counts`. Also say whether it has a row for each item."""
    if options.vote is not None:
        raise InputError("`--counts` and `--vote` both name the votes; pass only one of them")
    counts = seats.count_columns(table, options.counts or ())
    classes = tuple(sorted((column.name for column in counts), key=class_order))
    rest = table.without(counts)
    if options.labeler or (
        rest.called(names.LABELER) and (options.item or _repeats(rest, options))
    ):
        source, vote = seats.counted_votes(counts)
        _check_one_vote_a_row(source, counts, options)
        table = replace(table, columns=[*(rest.take(source).columns if rest.columns else ()), vote])
        long = layout.find_long(table, replace(options, vote=vote.name), ())
        assert long is not None
        return replace(long_items(table, long, options, with_gold), classes=classes), False
    headers = [column.name for column in counts]
    items = wide_items(table, replace(options, id=options.id or options.item), headers, with_gold)
    counts = [column for column in items.columns if column.name in headers]
    ids = items.key.cells() if items.key else list(map(str, (rows + 1).tolist()))
    votes = seats.seated_counts(counts, ids)
    counted = replace(
        items,
        layout="a row of counts for each item",
        columns=[column for column in items.columns if column not in counts],
        votes=votes,
        has_seats=True,
        classes=classes,
        notes=[*items.notes, note("anonymous_votes", seats=len(votes.labelers))],
    )
    return counted, True


def _repeats(table: Table, options: ReadOptions) -> bool:
    """Say whether some column that may hold the items has one of them in several rows."""
    usual = table.called(names.ITEM) if options.id is None else [table.require(options.id, "--id")]
    return bool(usual) and not any(map(layout.is_unique, usual))


def _check_one_vote_a_row(rows: Ints, counts: Sequence[Column], options: ReadOptions) -> None:
    """The votes of one row have no order, so there is no first or last among them."""
    again = rows[1:][np.diff(rows) == 0]
    if len(again) and options.repeats not in ("all", "drop"):
        raise DoubtError(
            f"{counts[0].places.name(int(again[0]))} counts several votes by one labeler on one "
            f"item (rows like it: {len(np.unique(again)):,}), but a vote is for one class",
            Suggestion("to count each of them", repeats="all"),
            *([Suggestion(repeats="drop")] if 2 * len(again) < len(counts[0]) else []),
        )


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
        _check_ids(key, table, options)
    elif not table.matrix:
        if not labelers and (item := layout.repeated_item(table.without([table.find(options.by)]))):
            cause = f"looks like a long table, with several rows for each {item.name!r}"
            raise not_a_row_each(
                f"{cause} (if it is wide, pass `--labelers`)", item, table, options
            )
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


def long_items(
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
    by_row = Items("a row for each vote", table.rows, table.without(roles).columns)  # for now
    if with_gold:
        by_row = _with_gold_and_group(by_row, table, roles, options)

    labeler, on_labelers = merge_spellings(filled(labeler), filled(item), density=0)
    item, on_items = merge_spellings(item, labeler, _DENSE)
    item_rows, item_of = in_order_met(item)
    labeler_rows, labeler_of = in_order_met(labeler)
    count = len(item_rows)
    check_shape(count, 0)
    check_shape(0, len(labeler_rows))
    labelers = tuple(labeler[row] for row in labeler_rows.tolist())

    group = by_row.group
    if group is not None and varies(group, item_of, as_typed=True):
        raise InputError(f"the column {group.name!r} puts an item in more than one group")
    if (by := by_row.by) is not None and varies(by, item_of):
        raise InputError(
            f"the column {by.name!r} puts an item in more than one slice. If each slice has its "
            f"own answer to the same {item.name!r}, add a column of ids that tells those apart, "
            "and name it with `--item`"
        )
    places = item.places.take(item_rows)
    varying = [column for column in by_row.columns if varies(column, item_of)]
    beside = possible_confidences(by_row.columns, options)
    votes, on_votes = VoteCells(labelers, [vote], count, item_of, labeler_of, beside), []
    key = Column(item.name, item.values, item.index[item_rows], places)
    if varying:
        soundness.check_flags(vote, item_of, varying, voting_rows(votes, options))
    if options.repeats == "all":
        votes = seats.seated_repeats(votes, key.cells(), voting_rows(votes, options))
        if added := len(votes.labelers) - len(labelers):
            on_votes.append(note("repeats_seated", count=added))
    return replace(
        by_row,
        count=count,
        columns=[_by_item(c, item_of, item_rows) for c in by_row.columns if c not in varying],
        votes=votes,
        key=key,
        gold=by_row.gold and gather(by_row.gold, item_of, count, options),
        corrections=gather(answers[0], item_of, count, options) if answers else None,
        group=group and group.take(item_rows, places),
        by=by and _by_item(by, item_of, item_rows),
        left_out=[*(column.name for column in varying), *by_row.left_out],
        notes=[*table.notes, *on_labelers, *on_items, *by_row.notes, *on_votes],
        varying=varying,
        has_seats=len(votes.labelers) > len(labelers),
    )


def _by_item(column: Column, item_of: Ints, first_rows: Ints) -> Column:
    """Take each item's cell from a row that has it, since only some of its rows may."""
    rows, filled = first_rows.copy(), np.flatnonzero(~column.empty())[::-1]
    rows[item_of[filled]] = filled
    return column.take(rows, column.places.take(rows))


def voting_rows(votes: VoteCells, options: ReadOptions) -> Mask:
    """Return the rows of a long table whose cell is not empty or a stated way to give no vote."""
    column = votes.columns[0]
    return ~(column.holds(no_label_keys(options)) if column.exact else column.empty())


def _with_gold_and_group(
    items: Items, table: Table, taken: Sequence[Column | None], options: ReadOptions
) -> Items:
    """Find these two columns and that of slices. The gold is none of those that are `taken`."""
    group = None if options.group is None else filled(table.require(options.group, "--group"))
    by = slice_column(table, [*taken, group], options)
    gold, rivals = layout.find_gold(table.without([*taken, group, by]), options)
    left_out = [column.name for column in rivals]
    return replace(
        items,
        columns=[column for column in items.columns if column not in (gold, group, by, *rivals)],
        gold=gold,
        gold_sources=[] if gold is None else [f"column {gold.name}"],
        group=group,
        by=by,
        left_out=left_out,
        notes=[note("named_like_gold", columns=left_out)] if left_out else [],
    )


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


def _check_ids(key: Column, table: Table, options: ReadOptions) -> None:
    if len(filled(key).values) < len(key):
        first, numbers = in_order_met(key)
        row = int((first[numbers] != np.arange(len(key))).argmax())
        earlier = key.places.name(int(first[numbers[row]]))
        cause = f"{key.place(row)} repeats the id {listing([key[row]])} of {earlier}"
        raise not_a_row_each(cause, key, table, options)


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
    places = long.columns[0].places.take(rows)
    vote, *beside = (column.take(rows, places) for column in (long.columns[0], *long.beside))
    labeler_of = renumbered[long.labeler_of[rows]]
    votes = VoteCells(kept, [vote], items.count, long.item_of[rows], labeler_of, beside)
    return replace(items, votes=votes)
