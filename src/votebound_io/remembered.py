"""Giving a new table the shape that a saved rule's own table was given.

A condition of `--where` that drops single votes, such as failed calls, holds for a new table too.
One that chooses items, such as `week=1`, is neither applied nor dropped in silence.
"""

from collections.abc import Sequence
from dataclasses import replace

from votebound_core.data.votes import Mask
from votebound_core.notes import Note, note
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import listing
from votebound_io.filtering import MOSTLY, column_of, lacking, meeting
from votebound_io.items import Items
from votebound_io.names import bare
from votebound_io.options import ReadOptions
from votebound_io.seats import with_their_seats
from votebound_io.table import Table


def as_the_rule_read(tables: Sequence[Table], given: ReadOptions) -> ReadOptions:
    """Add the rule's `--counts` and `--where`, as far as they fit and the user has not spoken."""
    counts = given.counts
    if not (counts or given.vote or given.join) and any(
        map(tables[0].find, given.rule_counts or ())
    ):
        counts = given.rule_counts
    settled = {bare(name) for name in (*given.ignore, *map(column_of, given.where))}
    left = [each for each in given.rule_where if bare(column_of(each)) not in settled]
    where = given.where
    for column in dict.fromkeys(map(column_of, left)):
        own = [each for each in left if column_of(each) == column]
        if lacking(tables, own):
            continue
        before, after = ([meeting(t, w) for t in tables] for w in (where, (*where, *own)))
        if all(rows.any() for rows in after) and _count(after) < _count(before):
            where = (*where, *own)
    return replace(given, counts=counts, where=where)


def _count(masks: Sequence[Mask]) -> int:
    return sum(int(rows.sum()) for rows in masks)


def check_no_item_dropped(items: Items, given: ReadOptions) -> None:
    """Ask which items are meant, where only some of them are like the rule's own."""
    choosing = items.unfiltered.choosing_items(items.key, MOSTLY) if items.unfiltered else ()
    if own := tuple(each for each in choosing if each not in given.where):
        raise DoubtError(
            f"the rule was chosen and certified on rows with {listing(own)}, and this table has "
            "other items too",
            Suggestion("to read only such rows", where=own),
            Suggestion("to read all", ignore=tuple(dict.fromkeys(map(column_of, own)))),
        )


def notes_on_other_rows(tables: Sequence[Table], options: ReadOptions) -> list[Note]:
    """Say if the rows that are read may be unlike those of the rule's certificate."""
    if not options.rule_where:
        return []
    unknown = lacking(tables, options.rule_where)
    known = [each for each in options.rule_where if each not in unknown]
    has_others = any((meeting(t, options.where) & ~meeting(t, known)).any() for t in tables)
    if not (has_others or unknown):
        return []
    does = "does" if has_others else "may"
    return [note("other_rows_than_rule", conditions=list(options.rule_where), does=does)]


def members_with_seats(
    items: Items, members: Sequence[str], all_seats: bool
) -> tuple[Sequence[str], list[Note]]:
    """Add the further seats that the table's anonymous votes need, or else tell of them."""
    if not items.has_seats or items.votes is None:
        return members, []
    seated = with_their_seats(members, items.votes.labelers)
    if all_seats or len(seated) == len(members):
        return seated, []
    return members, [note("seats_unused", labelers=list(seated[len(members) :]))]
