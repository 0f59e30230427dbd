"""Coding cells as positions among the classes."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from votebound_core.data.task import VoteReading
from votebound_core.data.votes import NONE, Codes, Ints, Mask, Votes, from_cast
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_io.cells import (
    MARKERS,
    blank_keys,
    class_order,
    fold,
    fold_name,
    listing,
    number,
    undecorated,
)
from votebound_io.options import REPEATS, ReadOptions
from votebound_io.roles import scores
from votebound_io.roles.case import check_case
from votebound_io.roles.classes import check_strays, find_classes
from votebound_io.table import Column, VoteCells

_BLOCK_ROWS = 4096  # few enough to be transposed in the processor's cache


@dataclass(frozen=True)
class Coding:
    """How the cells of one table become codes. A value that is no class is no vote."""

    classes: tuple[str, ...]
    options: ReadOptions
    scored: frozenset[Column] = frozenset()  # the columns whose numbers are scores
    high_class: str | None = None
    notes: tuple[Note, ...] = ()

    def value_codes(self, column: Column) -> Codes:
        """Return the code of each of the column's distinct values."""
        # An older rule may hold both `yes` and `**yes**`, so the exact spelling comes first.
        exact = {fold_name(name): at for at, name in enumerate(self.classes)}
        by_key = {fold(name): at for at, name in reversed(list(enumerate(self.classes)))}
        codes = [by_key.get(key, NONE) for key in column.keys]
        if len(by_key) < len(exact):
            codes = [exact.get(fold_name(v), c) for v, c in zip(column.values, codes, strict=True)]
        if self.options.threshold is not None and column in self.scored:
            blank = blank_keys(self.options.abstain) - by_key.keys()
            high = int(self.high_class != self.classes[0])
            for at, key in enumerate(column.keys):
                if key not in blank and (score := number(key)) is not None:
                    codes[at] = high if score >= self.options.threshold else 1 - high
        return np.array(codes, dtype=np.int8)

    def code(self, column: Column) -> Codes:
        return self.value_codes(column).take(column.index)

    def strays(self, columns: Sequence[Column]) -> Counter[str]:
        """Count the cells of each value that is neither a vote nor a stated way to give none."""
        blank, found = blank_keys(self.options.abstain), Counter[str]()
        for column in columns:
            for at in np.flatnonzero(self.value_codes(column) == NONE).tolist():
                if column.keys[at] not in blank:
                    found[column.values[at]] += column.counts[at]
        return found

    def votes(self, cells: VoteCells, ids: Column | None) -> tuple[Votes, list[Note]]:
        """Return the table of votes, with notes on the strays and repeats."""
        strays = self.strays(cells.columns)
        if self.options.classes is None and not self.options.classes_stated:
            plain = [column for column in cells.columns if column not in self.scored]
            check_strays(cells, plain, self.classes, set(map(fold, strays)))
        notes = strays_note("strays", strays)
        if cells.item_of is not None:
            votes, on_repeats = _pivot(
                cells, self.code(cells.columns[0]), ids, self.options.repeats
            )
            return votes, notes + on_repeats
        check_shape(cells.n_items, len(cells.columns))
        table = np.empty((cells.n_items, len(cells.columns)), dtype=np.int8)
        codes = [(self.value_codes(column), column.index) for column in cells.columns]
        for start in range(0, cells.n_items, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            table[rows] = np.array([of.take(index[rows]) for of, index in codes]).T
        return table, notes

    def reading(self, cells: VoteCells) -> VoteReading:
        scored = cells.labelers if self.scored else ()  # in a long table, all share one column
        if cells.item_of is None:
            pairs = zip(cells.labelers, cells.columns, strict=True)
            scored = tuple(name for name, column in pairs if column in self.scored)
        return VoteReading(
            threshold=self.options.threshold,
            scored=scored,
            abstain=self.options.abstain,
            high_class=self.high_class,
            classes_stated=self.options.classes is not None,
        )


def strays_note(code: str, strays: Counter[str]) -> list[Note]:
    values = [value[:80] for value, _ in strays.most_common(5)]
    found = {"values": values, "shown": listing((v for v, _ in strays.most_common()), 5)}
    return [note(code, count=int(strays.total()), **found)] if strays else []


def find_coding(
    cells: VoteCells, labels: Column | None, rows: Mask, options: ReadOptions
) -> Coding:
    """Work out the classes from the votes and true labels in these rows, unless they are stated."""
    threshold, blank = options.threshold, blank_keys(options.abstain)
    if options.classes is not None:
        classes, notes = tuple(name.strip() for name in options.classes), list[Note]()
        if len(set(map(fold, classes)) - {""}) < max(2, len(classes)):
            raise InputError(
                f"`--classes` must name two or more different classes: {listing(classes)}"
            )
        check_shape(0, 0, len(classes))
    else:
        if threshold is None:
            scores.check_no_scores(cells, blank.union(labels.keys if labels else ()))
            keys = find_classes(cells, labels, rows, options)
        else:
            keys = scores.score_classes(cells, labels, options)
        check_shape(0, 0, len(keys))
        plain = [
            c for c in cells.columns if threshold is None or not scores.has_scores(c, keys | blank)
        ]
        classes, notes = spell_classes(keys, plain, labels)
        check_case(cells, labels, classes)
    if threshold is None:
        return Coding(classes, options, notes=tuple(notes))
    scored, high = scores.scored_columns(cells, classes, options), classes[-1]
    if scored and options.classes is None:
        high = scores.high_class(cells, labels, rows, classes, threshold)
    if scored:
        low, columns = classes[high == classes[0]], [c.name for c in cells.columns if c in scored]
        notes.append(note("scores", columns=columns, threshold=threshold, high=high, low=low))
    return Coding(classes, options, scored, high, tuple(notes))


def known_coding(cells: VoteCells, classes: Sequence[str], options: ReadOptions) -> Coding:
    """Return the coding by classes that are given, as those of a saved rule are."""
    if (stated := options.classes) is not None:
        if set(map(fold, stated)) != set(map(fold, classes)):
            raise InputError(f"`--classes` must name the rule's own classes: {listing(classes)}")
        if options.high_class and fold(stated[0]) == fold(options.high_class):
            raise InputError(
                f"the rule reads high scores as {options.high_class!r}, so put it last in "
                "`--classes`"
            )
    if options.threshold is None:
        if options.classes is None and not options.classes_stated:
            scores.check_no_scores(cells, blank_keys(options.abstain).union(map(fold, classes)))
        return Coding(tuple(classes), options)
    # The two classes of the scores come first. Any others were only among the audit labels.
    scored = scores.scored_columns(cells, classes[:2] if options.high_class else classes, options)
    return Coding(tuple(classes), options, scored, options.high_class)


def spell_classes(
    keys: Set[str], columns: Sequence[Column], labels: Column | None
) -> tuple[tuple[str, ...], list[Note]]:
    """Name each class by its commonest plain spelling, and sort them."""
    spellings: dict[str, Counter[str]] = {key: Counter() for key in keys}
    for column in (*columns, *([] if labels is None else [labels])):
        for value, key, count in zip(column.values, column.keys, column.counts, strict=True):
            if key in spellings:
                spellings[key][value] += count
    typed, classes, merged = set(labels.values if labels else ()), [], []
    for key, seen in spellings.items():
        ranked = sorted(seen, key=lambda v: (undecorated(v) != v, -seen[v], len(v), v)) or [key]
        name = ranked[0] if ranked[0] in typed else undecorated(ranked[0])  # `U.S.` stays whole
        classes.append(name)
        merged += [f"{value!r} as {name!r}" for value in ranked if value != name]
    notes = [note("spellings", merged=sorted(merged))] if merged else []
    if once := sorted(name for name in classes if spellings[fold(name)].total() == 1):
        notes.append(note("class_in_one_cell", classes=once))
    if doubtful := sorted(name for name in classes if fold(name) in MARKERS):
        notes.append(note("marker_as_class", classes=doubtful))
    return tuple(sorted(classes, key=class_order)), notes


def _pivot(
    cells: VoteCells, codes: Codes, ids: Column | None, repeats: str
) -> tuple[Votes, list[Note]]:
    """Build the table from a vote in each row, and settle the votes that are given twice.

    A row without a vote conflicts with nothing, since it is often a failure that was tried again.
    """
    assert cells.item_of is not None and cells.labeler_of is not None
    if repeats not in REPEATS:
        raise InputError(f"`--repeats` must be one of {', '.join(REPEATS)}, not {repeats!r}")
    shape = (cells.n_items, len(cells.labelers))
    rows: Ints = np.flatnonzero(codes != NONE)
    place = cells.item_of[rows].astype(np.int64) * shape[1] + cells.labeler_of[rows]
    order = place.argsort(kind="stable")
    rows, repeated = rows[order], np.diff(place[order], prepend=-1) == 0
    del place, order
    notes: list[Note] = []
    if repeated.any():
        rows, notes = _settle(cells, codes, rows, repeated, ids, repeats)
    return from_cast(cells.item_of[rows], cells.labeler_of[rows], codes[rows], shape), notes


def _settle(
    cells: VoteCells, codes: Codes, rows: Ints, repeated: Mask, ids: Column | None, repeats: str
) -> tuple[Ints, list[Note]]:
    """Keep one of each run of rows that are about one item and labeler."""
    assert cells.item_of is not None and cells.labeler_of is not None
    run = np.cumsum(~repeated) - 1
    kept = rows[np.append(~repeated[1:], True) if repeats == "last" else ~repeated]
    clashing = codes[rows] != codes[kept[run]]
    if repeats == "error" and clashing.any():
        vote, row = cells.columns[0], int(rows[clashing].min())
        item = int(cells.item_of[row])
        both = (int(kept[run[np.argmax(rows == row)]]), row)
        said = " and ".join(f"{vote[at]!r} on {vote.places.name(at)}" for at in both)
        raise InputError(
            f"labeler {cells.labelers[cells.labeler_of[row]]!r} gives item "
            f"{ids[item] if ids else item + 1!r} both {said}; settle such repeats with "
            "`--repeats first`, `--repeats last` or `--repeats drop`"
        )
    contested, notes = np.unique(run[clashing]), []
    if same := int(repeated.sum() - clashing.sum()):
        notes.append(note("repeats_counted_once", count=same))
    if len(contested):
        notes.append(note("repeats_settled", count=len(contested), repeats=repeats))
    return np.delete(kept, contested) if repeats == "drop" else kept, notes
