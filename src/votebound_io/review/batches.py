"""One batch file: writing it for a person, and reading it back from their spreadsheet."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from votebound_core.data.votes import NONE, Codes, Ints
from votebound_core.errors import InputError, naming
from votebound_core.review.audit import UNDECIDABLE
from votebound_io.cells import fold, fold_name, listing, number
from votebound_io.formats import read_table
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


class Filled(NamedTuple):
    """What one file holds: each of its lines' row, and the answer there."""

    path: Path
    rows: Ints
    answers: Codes


def write_batch(path: Path, items: ReviewItems, rows: Ints, answers: Codes) -> None:
    """Write these rows with the answers that they have. No vote or machine label goes in."""
    rows = items.in_file_order(rows)
    ids, places = items.ids(rows), items.file_rows[rows].tolist()
    columns: dict[str, Sequence[str]] = {"id": ids}
    if not all(map(_STURDY_ID.fullmatch, ids)):
        columns["ref"] = [f"r{row}" for row in rows.tolist()]
    for name, cells in items.task.item_columns.items():
        header = f"item {name}" if fold_name(name) in _OWN_COLUMNS else name
        columns[header] = [cells[place] for place in places]
    choices = [*items.classes, items.undecidable_mark]
    listed = f"{' / '.join(items.classes)} ({items.undecidable_mark} if undecidable)"
    repeated = listed if len(listed) <= _LONGEST_CHOICES else ""
    columns["choices"] = [listed, *[repeated] * (len(rows) - 1)]
    columns["label"] = items.names(answers[rows].tolist())
    write_table(path, columns, choices={"label": choices}, owner="user")


def read_batch(path: Path, items: ReviewItems, rows: Ints, encoding: str) -> Filled:
    """Read a file that holds some or all of a batch's rows, in any order."""
    with naming(path):
        ids, refs, labels = _columns(_read(path, encoding))
        found, answers = _rows(ids, refs, items, rows), _answers(labels, items)
        if (lost := (found == NONE) & (answers != NONE)).any():
            line = int(lost.argmax())
            raise InputError(
                f"{ids.place(line)} holds {listing([ids[line]])}, which is not an id of this "
                f"batch (rows like it: {lost.sum():,}). Put the id back, or pass labels of other "
                "rows with `--gold FILE`"
            )
    return Filled(path, found[found != NONE], answers[found != NONE])


def find_batch(
    path: Path, items: ReviewItems, batches: Sequence[Ints], encoding: str
) -> tuple[int, Filled] | None:
    """Read a file whose name does not tell its batch, and return that batch's number too.

    Return None if it has no labels, and refuse it unless all its rows are of one batch.
    """
    with naming(path):
        ids, refs, labels = _columns(_read(path, encoding))
        if labels.empty().all():
            return None
        used = ~ids.empty() | ~labels.empty()
        for at in reversed(range(len(batches))):
            found = _rows(ids, refs, items, batches[at])[used]
            if (found != NONE).all():
                return at + 1, Filled(path, found, _answers(labels, items)[used])
        raise InputError("its ids are not those of one batch")


def merge_answers(files: list[Filled], items: ReviewItems) -> Codes:
    """Return every row's answer in these files. A class counts for more than a `?`."""
    answers = np.full(len(items.file_rows), NONE, dtype=np.int8)
    for file in files:
        answers[file.rows[file.answers == UNDECIDABLE]] = UNDECIDABLE
    for file in files:
        answers[file.rows[file.answers >= 0]] = file.answers[file.answers >= 0]
    for file in files:
        differ = np.flatnonzero((file.answers >= 0) & (file.answers != answers[file.rows]))
        if len(differ):
            row, first = file.rows[differ[:1]], file.answers[differ[0]]
            other = next(f for f in files if (f.answers[f.rows == row] == answers[row]).any())
            here, there = items.names([first, *answers[row]])
            raise InputError(
                f"the id {items.ids(row)[0]!r} has the label {here!r} in {file.path} and "
                f"{there!r} in {other.path}; correct or clear one of them"
            )
    return answers


def _columns(table: Table) -> tuple[Column, Column | None, Column]:
    ids, refs, labels = map(table.find, ("id", "ref", "label"))
    if labels is None or ids is None:
        raise InputError(f"a batch needs the columns 'id' and 'label'; {table.headers}")
    return ids, refs, labels


def _read(path: Path, encoding: str) -> Table:
    try:
        return read_table(path, ReadOptions())
    except InputError:  # it was written as UTF-8 whatever `--encoding` says, but may not be now
        return read_table(path, ReadOptions(encoding=encoding))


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
    own = dict(zip(items.ids(rows), rows.tolist(), strict=True))
    by_id = [own.get(name, NONE) for name in ids.values]
    if refs is None:
        return np.array(_loosely(ids.values, by_id, own), dtype=np.int64)[ids.index]
    known = {f"r{row}": row for row in rows.tolist()}
    by_ref = np.array([known.get(key, NONE) for key in refs.keys], dtype=np.int64)[refs.index]
    named = np.array(by_id, dtype=np.int64)[ids.index]
    for line in np.flatnonzero((named != by_ref) & (named != NONE) & (by_ref != NONE)).tolist():
        if _loose(ids[line]) != _loose(items.ids(by_ref[line : line + 1])[0]):
            raise InputError(
                f"{ids.place(line)} holds the id of another row than its 'ref' does; "
                "were some columns sorted without the others?"
            )
    return np.where(by_ref == NONE, named, by_ref)


def _loosely(names: Sequence[str], found: list[int], own: dict[str, int]) -> list[int]:
    """Match the ids not yet found, such as 7.0 for 7, where only one of the batch fits."""
    if NONE not in found:
        return found
    loose: dict[str | float, int] = {}
    for name, row in own.items():
        key = _loose(name)
        loose[key] = NONE if key in loose else row
    pairs = zip(names, found, strict=True)
    return [loose.get(_loose(name), NONE) if row == NONE else row for name, row in pairs]


def _loose(name: str) -> str | float:
    value = number(key := fold(name))
    return key if value is None else value
