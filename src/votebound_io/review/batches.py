"""One batch file: writing it for a person, and reading it back from their spreadsheet or tool."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from votebound_core.data.votes import NONE, Codes, Ints
from votebound_core.errors import InputError, naming
from votebound_core.review.audit import UNDECIDABLE
from votebound_io.cells import fold, fold_name, listing
from votebound_io.formats import read_table
from votebound_io.formats.text import SAVE_AS_UTF8, EncodingError
from votebound_io.guard import write_text
from votebound_io.options import ReadOptions
from votebound_io.review.items import ReviewItems
from votebound_io.review.label_studio import Annotations, annotations_in, tasks_text
from votebound_io.review.refs import find_rows, of_other_reviews, refs_of
from votebound_io.review.reviewers import as_known, named_in
from votebound_io.review.state import ReviewState
from votebound_io.table import Column, Table
from votebound_io.writing import write_table

_OWN_COLUMNS = ("id", "ref", "choices", "label")
_LONGEST_CHOICES = 200  # characters; a longer list of classes is written in the first row only


class Filled(NamedTuple):
    """What one reviewer says of one batch in one file: each line's row, and the answer there."""

    path: Path
    batch: int  # counted from 1
    rows: Ints
    answers: Codes
    reviewer: str = ""


class Lines(NamedTuple):
    """What each line of a file says. A line with no row has no answer either."""

    path: Path
    batches: Ints
    rows: Ints
    answers: Codes
    reviewers: list[str]
    export: Annotations | None = None


def shown_columns(items: ReviewItems) -> dict[str, list[str]]:
    """Return the items' own columns, in the order of the file, under their headers in a batch."""
    columns = items.task.item_columns.items()
    return {f"item {n}" if fold_name(n) in _OWN_COLUMNS else n: cells for n, cells in columns}


def write_batch(file: Filled, state: ReviewState, items: ReviewItems) -> None:
    """Write these rows with the answers that they have. No vote or machine label goes in."""
    order = np.argsort(items.file_rows[file.rows])
    rows = file.rows[order]
    places = items.file_rows[rows].tolist()
    columns = {"id": items.ids(rows), "ref": refs_of(file.batch, rows, state)}
    shown = shown_columns(items)
    columns |= {header: [cells[place] for place in places] for header, cells in shown.items()}
    choices = [*items.classes, items.undecidable_mark]
    listed = f"{' / '.join(items.classes)} ({items.undecidable_mark} if undecidable)"
    repeated = listed if len(listed) <= _LONGEST_CHOICES else ""
    columns["choices"] = [listed, *[repeated] * (len(rows) - 1)]
    columns["label"] = items.names(file.answers[order].tolist())
    if file.path.suffix == ".json":
        write_text(file.path, tasks_text(columns, shown), owner="user")
    else:
        write_table(file.path, columns, choices={"label": choices}, owner="user")


def read_lines(path: Path, state: ReviewState, items: ReviewItems, batch: int | None) -> Lines:
    """Read a file that holds rows of the batches, in any order. Its name may tell their batch."""
    with naming(path):
        table = _read(path, items)
        if export := annotations_in(table, items):
            ids, refs, labels = export.ids, export.refs, export.labels
            reviewers = export.annotators.cells()
            if refs is not None and not (foreign := of_other_reviews(refs, state)).all():
                labels = labels.only(~foreign)  # one project may serve review after review
        else:
            ids, refs, labels = _columns(table)
            reviewers = _reviewers(table, named_in(path, state.all_reviewers), items)
        batches, rows = find_rows(ids, refs, labels, state, items, batch)
        answers = _answers(labels, items)
        if not export:
            _require_one_class(labels, batches, rows, answers, reviewers)
    spellings = {name: as_known(name, state.all_reviewers) for name in set(reviewers)}
    return Lines(path, batches, rows, answers, [spellings[name] for name in reviewers], export)


def by_reviewer(lines: Lines) -> Iterator[Filled]:
    """Part a file's lines by batch and reviewer. Of a repeated row, a class counts before a `?`."""
    groups: dict[tuple[int, str], dict[int, int]] = {}
    columns = lines.batches.tolist(), lines.reviewers, lines.rows.tolist(), lines.answers.tolist()
    for batch, reviewer, row, answer in zip(*columns, strict=True):
        if row != NONE:
            said = groups.setdefault((batch, reviewer), {})
            if answer >= 0 or said.get(row, NONE) == NONE:
                said[row] = answer
    for (batch, reviewer), said in groups.items():
        yield _filled(lines.path, batch, reviewer, said)


def merged_exports(exports: Sequence[Lines]) -> Iterator[Filled]:
    """Take each annotation once, as it was last changed, however many exports repeat it.

    It keeps the annotator of the first export, since the formats may name people differently.
    """
    annotators: dict[tuple[int, int, str], str] = {}
    looks = []
    for at, lines in enumerate(exports):
        assert lines.export is not None
        for line, (batch, row) in enumerate(zip(lines.batches, lines.rows, strict=True)):
            if row == NONE:
                continue
            number, time = lines.export.numbers[line], lines.export.times[line]
            who = lines.reviewers[line]
            who = annotators.setdefault((batch, row, number), who) if number else who
            looks.append((time, at, int(batch), who, int(row), int(lines.answers[line])))
    groups: dict[tuple[int, str], dict[int, int]] = {}
    for _, _, batch, who, row, answer in sorted(looks):
        groups.setdefault((batch, who), {})[row] = answer
    last = {(batch, who): exports[at].path for _, at, batch, who, _, _ in looks}
    for (batch, who), said in groups.items():
        yield _filled(last[batch, who], batch, who, said)


def without_copies(files: Sequence[Filled]) -> list[Filled]:
    """Drop an answer with no name that a named one repeats, as in a file that gathers a team's."""
    kept = []
    for file in files:
        is_copy = np.zeros(len(file.rows), dtype=bool)
        for other in files if not file.reviewer else ():
            if other.reviewer and other.batch == file.batch:
                _, own, theirs = np.intersect1d(file.rows, other.rows, return_indices=True)
                is_copy[own] |= file.answers[own] == other.answers[theirs]
        kept.append(file._replace(answers=np.where(is_copy, np.int8(NONE), file.answers)))
    return kept


def _filled(path: Path, batch: int, reviewer: str, said: Mapping[int, int]) -> Filled:
    answers = np.array(list(said.values()), dtype=np.int8)
    return Filled(path, batch, np.array(list(said)), answers, reviewer)


def _columns(table: Table) -> tuple[Column, Column | None, Column]:
    ids, refs, labels = map(table.find, ("id", "ref", "label"))
    if labels is None or ids is None:
        raise InputError(f"a batch needs the columns 'id' and 'label'; {table.headers}")
    return ids, refs, labels


def _reviewers(table: Table, owner: str, items: ReviewItems) -> list[str]:
    """Return who labeled each line. The items may have a `reviewer` too, as reviews of goods do."""
    column, task = table.find("reviewer"), items.task
    if column is None or "reviewer" in map(fold_name, (*task.item_columns, *task.roles.left_out)):
        return [owner] * table.rows
    spellings = {fold(name): name for name in reversed(column.values)}
    names = [spellings[key] or owner for key in column.keys]
    return [names[at] for at in column.index.tolist()]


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


def _require_one_class(
    labels: Column, batches: Ints, rows: Ints, answers: Codes, reviewers: Sequence[str]
) -> None:
    first: dict[tuple[int, int, str], int] = {}
    for line in np.flatnonzero((answers != NONE) & (answers != UNDECIDABLE)).tolist():
        other = first.setdefault((batches[line], rows[line], reviewers[line]), line)
        if answers[other] != answers[line]:
            raise InputError(
                f"{labels.place(line)} holds {listing([labels[line]])}, and the same item has "
                f"{listing([labels[other]])} on {labels.places.name(other)}; correct one of them, "
                "or say in a column 'reviewer' that they are two people's"
            )
