"""Finding the row and the batch that each line of a filled file is about.

Each row has a `ref`, which names its batch, its row and the review. It survives what becomes of
ids, which a spreadsheet may turn into numbers or dates, and Label Studio replaces by its own.
"""

import re

import numpy as np

from votebound_core.data.votes import NONE, Ints, Mask
from votebound_core.errors import InputError
from votebound_io.cells import listing
from votebound_io.matching import match_ids, spreadsheet_key
from votebound_io.review.items import ReviewItems
from votebound_io.review.state import ReviewState
from votebound_io.table import Column

_MARK_LENGTH = 5  # so many characters of the votes' checksum tell one review's refs from another's
# Release 0.2.0 wrote the second form, and only beside ids that were at risk.
_REF = re.compile(r"b([0-9]{1,9})-([0-9]{1,9})-(\w+)|r([0-9]{1,9})")
# The ids that no spreadsheet takes for a date, a formula or a truth value, or rounds.
_STURDY_ID = re.compile(
    r"0|[1-9][0-9]{0,10}"
    r"|(?!jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|true|false)[a-z_][ -~]*",
    re.IGNORECASE | re.ASCII,
)
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")  # how a workbook spells a character by its number


def refs_of(batch: int, rows: Ints, state: ReviewState) -> list[str]:
    mark = state.votes_checksum[:_MARK_LENGTH]
    return [f"b{batch}-{row}-{mark}" for row in rows.tolist()]


def of_other_reviews(refs: Column, state: ReviewState) -> Mask:
    foreign: Mask = _parsed(refs, len(refs), state)[1] == NONE
    return foreign


def find_rows(
    ids: Column | None,
    refs: Column | None,
    labels: Column,
    state: ReviewState,
    items: ReviewItems,
    named: int | None,
) -> tuple[Ints, Ints]:
    """Return each line's batch and row, by its `ref` or else by its id."""
    drawn = [batch.rows for batch in state.progress.batches]
    is_labeled = ~labels.empty()
    by_ref, own = _parsed(refs, len(labels), state)
    for number, rows in enumerate(drawn, 1):
        by_ref[(own == number) & ~np.isin(by_ref, rows)] = NONE
    by_ref[own > len(drawn)] = NONE
    if ids is not None and refs is not None:
        _require_same_rows(ids, by_ref, items)
    is_placed = (own > 0) & (by_ref != NONE)
    # A ref that is another review's must not fall back on an id that happens to be here too.
    is_open = ~is_placed & (own == 0)
    wanted = is_open & (is_labeled | (False if ids is None else ~ids.empty()))
    batches, found = np.where(is_placed, own, NONE), np.where(is_placed, by_ref, NONE)
    for number in ([named] if named else range(len(drawn), 0, -1)) if wanted.any() else ():
        rows = drawn[number - 1]
        by_id = np.where(np.isin(by_ref, rows), by_ref, _rows_by_id(ids, items, rows))
        if named or (by_id[wanted] != NONE).all():
            batches[is_open], found[is_open] = number, by_id[is_open]
            break
    if (lost := (found == NONE) & is_labeled).any():
        raise InputError(_lost(lost, ids, refs if own[lost.argmax()] else None, named))
    return batches, found


def _parsed(refs: Column | None, n_lines: int, state: ReviewState) -> tuple[Ints, Ints]:
    """Return the row that each ref names or NONE, and its batch.

    The batch is 0 if the ref names none, and NONE if it is another review's.
    """
    if refs is None:
        return np.full(n_lines, NONE), np.zeros(n_lines, dtype=int)
    found, mark = np.full((len(refs.values), 2), (NONE, 0)), state.votes_checksum[:_MARK_LENGTH]
    for at, match in enumerate(map(_REF.fullmatch, refs.keys)):
        if match and match[4]:
            found[at] = int(match[4]), 0
        elif match:
            found[at] = (int(match[2]), int(match[1])) if match[3] == mark else (NONE, NONE)
    return found[refs.index, 0], found[refs.index, 1]


def _require_same_rows(ids: Column, by_ref: Ints, items: ReviewItems) -> None:
    """An id may be missing or mangled, but not changed, nor that of another item than its ref's."""
    lines = np.flatnonzero((by_ref != NONE) & (by_ref < len(items.file_rows)))
    pairs = zip(lines.tolist(), items.ids(by_ref[lines]), strict=True)
    differ = {
        line: own
        for line, own in pairs
        if ids[line] not in ("", own) and spreadsheet_key(ids[line]) != spreadsheet_key(own)
    }
    every_id = set(items.file_ids) if differ else set()
    for line, own in differ.items():
        if ids[line] in every_id:
            raise InputError(
                f"{ids.place(line)} holds the id of another row than its 'ref' does; "
                "were some columns sorted without the others?"
            )
        if _STURDY_ID.fullmatch(own) and not _ESCAPE.search(own):
            raise InputError(
                f"{ids.place(line)} holds {listing([ids[line]])}, which is not an id of this "
                f"batch; by its 'ref' the row is {listing([own])}. Put the id back"
            )


def _rows_by_id(ids: Column | None, items: ReviewItems, rows: Ints) -> Ints | int:
    if ids is None:
        return NONE
    own_ids = items.ids(rows)
    found = match_ids(ids.values, own_ids, spreadsheet_key)
    # Release 0.2.0 wrote an id such as `a_x0039_b` to a workbook as it is, where it is `a9b`.
    decoded = match_ids(ids.values, own_ids, _as_in_workbook)
    row_at: Ints = np.append(rows, NONE)  # an id with no match has the position -1
    return row_at[np.where(found == NONE, decoded, found)[ids.index]]


def _as_in_workbook(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text).strip()


def _lost(lost: Mask, ids: Column | None, refs: Column | None, named: int | None) -> str:
    """Say why some labels belong to no row."""
    line, alike = int(lost.argmax()), f"(rows like it: {lost.sum():,})"
    if refs is not None:
        return (
            f"{refs.place(line)} holds {listing([refs[line]])}, which is in no batch of this "
            f"review {alike}. Leave out the rows of other reviews"
        )
    if ids is None:
        return (
            "Label Studio numbers the tasks itself, and some here lack the 'ref' of their batch "
            f"{alike}. Export them as JSON, which keeps the items' own ids"
        )
    if named is None:
        return "its ids are not those of one batch"
    return (
        f"{ids.place(line)} holds {listing([ids[line]])}, which is not an id of this batch "
        f"{alike}. Put the id back, or pass labels of other rows with `--gold FILE`"
    )
