"""One batch file: writing it for a person, and reading it back from their spreadsheet."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from votebound_core.data.votes import NONE, Codes, Ints
from votebound_core.errors import InputError, naming
from votebound_io.cells import fold_name, listing
from votebound_io.formats import read_table
from votebound_io.formats.text import SAVE_AS_UTF8, EncodingError
from votebound_io.matching import match_ids, spreadsheet_key
from votebound_io.options import ReadOptions
from votebound_io.review.items import ReviewItems
from votebound_io.table import Column, Table
from votebound_io.writing import write_table

_OWN_COLUMNS = ("id", "ref", "choices", "label")
_LONGEST_CHOICES = 200  # characters; a longer list of classes is written in the first row only
# The ids that no spreadsheet takes for a date, a formula or a truth value, or rounds.
_STURDY_ID = re.compile(
    r"0|[1-9][0-9]{0,10}"
    r"|(?!jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|true|false)[a-z_][ -~]*",
    re.IGNORECASE | re.ASCII,
)
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")  # how a workbook spells a character by its number


class Filled(NamedTuple):
    """What one file holds: each of its lines' row, and the answer there."""

    path: Path
    batch: int  # counted from 1
    rows: Ints
    answers: Codes
    reviewer: str = ""


def write_batch(path: Path, items: ReviewItems, rows: Ints, answers: Codes) -> None:
    """Write these rows with the answers that they have. No vote or machine label goes in."""
    rows = items.in_file_order(rows)
    ids = items.ids(rows)
    places = items.file_rows[rows].tolist()
    columns: dict[str, Sequence[str]] = {"id": ids}
    if not all(map(_STURDY_ID.fullmatch, ids)) or any(map(_ESCAPE.search, ids)):
        columns["ref"] = _refs(rows)
    for name, cells in items.task.item_columns.items():
        header = f"item {name}" if fold_name(name) in _OWN_COLUMNS else name
        columns[header] = [cells[place] for place in places]
    choices = [*items.classes, items.undecidable_mark]
    listed = f"{' / '.join(items.classes)} ({items.undecidable_mark} if undecidable)"
    repeated = listed if len(listed) <= _LONGEST_CHOICES else ""
    columns["choices"] = [listed, *[repeated] * (len(rows) - 1)]
    columns["label"] = items.names(answers[rows].tolist())
    write_table(path, columns, choices={"label": choices}, owner="user")


def read_batch(path: Path, items: ReviewItems, batch: int, rows: Ints) -> Filled:
    """Read a file that holds some or all of a batch's rows, in any order."""
    with naming(path):
        ids, refs, labels = _columns(_read(path, items))
        found = _rows(ids, refs, items, rows)
        answers = _answers(labels, items)
        if (lost := (found == NONE) & (answers != NONE)).any():
            line = int(lost.argmax())
            raise InputError(
                f"{ids.place(line)} holds {listing([ids[line]])}, which is not an id of this "
                f"batch (rows like it: {lost.sum():,}). Put the id back, or pass labels of other "
                "rows with `--gold FILE`"
            )
    return Filled(path, batch, found[found != NONE], answers[found != NONE])


def find_batch(path: Path, items: ReviewItems, batches: Sequence[Ints]) -> Filled | None:
    """Read a file whose name does not tell its batch.

    Return None if it has no labels, and refuse it unless all its rows are of one batch.
    """
    with naming(path):
        ids, refs, labels = _columns(_read(path, items))
        if labels.empty().all():
            return None
        used = ~ids.empty() | ~labels.empty()
        for at in reversed(range(len(batches))):
            found = _rows(ids, refs, items, batches[at])[used]
            if (found != NONE).all():
                return Filled(path, at + 1, found, _answers(labels, items)[used])
        raise InputError("its ids are not those of one batch")


def _columns(table: Table) -> tuple[Column, Column | None, Column]:
    ids, refs, labels = map(table.find, ("id", "ref", "label"))
    if labels is None or ids is None:
        raise InputError(f"a batch needs the columns 'id' and 'label'; {table.headers}")
    return ids, refs, labels


def _read(path: Path, items: ReviewItems) -> Table:
    """Read a batch, which is UTF-8 whatever the votes are, unless Excel saved it as plain CSV."""
    try:
        table = read_table(path, ReadOptions())
    except EncodingError:
        table = _read_as_windows_text(path, items)
    # Plain CSV has a ? for each letter that its encoding lacks, and ? is an answer too.
    choices = table.find("choices")
    for listed in choices.values if choices else ():
        if "?" in set(listed.rpartition(" (")[0].split(" / ")) - set(items.classes):
            raise InputError(
                "was saved in an encoding that turned the names of classes into '?'; type them "
                f"again under 'label', delete the column 'choices', and {SAVE_AS_UTF8}"
            )
    return table


def _read_as_windows_text(path: Path, items: ReviewItems) -> Table:
    """Take Windows-1252 only if every label then is an answer, which bears that encoding out."""
    with suppress(EncodingError):
        table = read_table(path, ReadOptions(encoding="cp1252"))
        *_, labels = _columns(table)
        if all(label.isascii() or items.code(label) is not None for label in labels.values):
            return table
    raise InputError(f"is no longer UTF-8 text; check its labels, and {SAVE_AS_UTF8}")


def _answers(labels: Column, items: ReviewItems) -> Codes:
    codes = list(map(items.code, labels.values))
    if None in codes:
        unknown = np.array([code is None for code in codes])[labels.index]
        line = int(unknown.argmax())
        others = f" ({unknown.sum():,} rows hold no class)" if unknown.sum() > 1 else ""
        raise InputError(
            f"{labels.place(line)} holds {listing([labels[line]])}, "
            f"{items.not_a_class(labels[line])}{others}"
        )
    return np.array(codes, dtype=np.int8)[labels.index]


def _rows(ids: Column, refs: Column | None, items: ReviewItems, rows: Ints) -> Ints:
    """Return each line's row, or NONE. A `ref` tells it even where the id has been mangled."""
    own_ids = items.ids(rows)
    row_at = np.append(rows, NONE)  # an id with no match has the position -1
    if refs is None:
        found = match_ids(ids.values, own_ids, spreadsheet_key)
        # Release 0.2.0 wrote an id such as `a_x0039_b` to a workbook as it is, where it is `a9b`.
        decoded = match_ids(ids.values, own_ids, _as_in_workbook)
        return row_at[np.where(found == NONE, decoded, found)[ids.index]]
    by_id = match_ids(ids.values, own_ids, key=str)[ids.index]
    by_ref = match_ids(refs.keys, _refs(rows), key=str)[refs.index]
    for line in np.flatnonzero((by_id != by_ref) & (by_id != NONE) & (by_ref != NONE)).tolist():
        if spreadsheet_key(ids[line]) != spreadsheet_key(own_ids[by_ref[line]]):
            raise InputError(
                f"{ids.place(line)} holds the id of another row than its 'ref' does; "
                "were some columns sorted without the others?"
            )
    return row_at[np.where(by_ref == NONE, by_id, by_ref)]


def _as_in_workbook(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text).strip()


def _refs(rows: Ints) -> list[str]:
    return [f"r{row}" for row in rows.tolist()]
