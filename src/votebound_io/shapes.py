"""Options that may give a table its right shape. Each is tried before a message suggests it."""

from collections.abc import Sequence

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.limits import MAX_CLASSES
from votebound_io.advice import MOST_TRIED, DoubtError, Suggestion
from votebound_io.options import ReadOptions
from votebound_io.roles import layout, soundness
from votebound_io.table import Column, Table, count_distinct, varies

_SLACK = 0.1  # of the rows that `--where` drops, so many may be the only ones of their kind


def one_row_each(things: Ints, columns: Sequence[Column], rows: Mask) -> dict[str, Column]:
    """Find the conditions that leave one of these rows for each thing, and lose hardly a thing.

    The things are items, or pairs of an item and a labeler. Each condition comes with its column.
    """
    total, needed = int(rows.sum()), count_distinct(things[rows])
    found = {}
    for column in (column for column in columns if len(column.values) <= MAX_CLASSES):
        for at in np.argsort(np.negative(column.counts), kind="stable")[:MOST_TRIED].tolist():
            kept = things[rows & (column.index == at)]
            slack = _SLACK * (total - len(kept))
            is_near = abs(len(kept) - needed) <= slack  # which spares most of the counting
            if is_near and max(needed, len(kept)) - count_distinct(kept) <= slack:
                found[f"{column.name}={column.values[at]}"] = column
    return found


def not_a_row_each(cause: str, item: Column, table: Table, options: ReadOptions) -> DoubtError:
    """Return the error for a table that has several rows for an item, with its likely shapes."""
    others = table.without([item, *table.called(layout.ONLY_GOLD)]).columns
    varying = [column for column in others if varies(column, item.index)]
    who = [c for c in varying if layout.identify_rows(item, c) and 2 * len(c.values) <= len(c)]
    votes = layout.possible_votes(Table([column for column in varying if column not in who]))
    conditions = one_row_each(item.index, varying, np.ones(table.rows, dtype=bool))
    if options.counts is None:
        soundness.check_not_counts(votes)
    if options.counts is not None:
        found = [Suggestion(item=item.name, labeler=column.name) for column in who]
    elif conditions and layout.hold_like_votes(votes):  # with one column of votes it is long
        found = [Suggestion(where=(condition,)) for condition in conditions]
    else:
        found = [
            Suggestion(item=item.name, labeler=c.name, vote=v.name) for c in who for v in votes
        ]
    otherwise = "If the table is long, name its columns with `--item`, `--labeler` and `--vote`"
    return DoubtError(cause, *found, otherwise=f"{otherwise}; {table.headers}")


def for_repeated_votes(pairs: Ints, rows: Mask, varying: Sequence[Column]) -> list[Suggestion]:
    """Suggest what to do where labelers vote twice on an item. `rows` are those with a vote."""
    conditions = one_row_each(pairs, varying, rows)
    found = [Suggestion(where=(condition,)) for condition in conditions]
    if any(column.values[0][:1].isalpha() for column in conditions.values()):
        return found  # a word tells the rows apart, so they are not one question asked again
    every = Suggestion("if they are votes of their own, as from a shared login", repeats="all")
    if 2 * count_distinct(pairs[rows]) < rows.sum():  # to keep one of each would lose most votes
        return [every, *found]
    return [*(Suggestion(repeats=how) for how in ("first", "last", "drop")), every, *found]
