"""Coding cells as positions among the classes."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import cycle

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
    is_number,
    listing,
    number,
    undecorated,
)
from votebound_io.options import REPEATS, ReadOptions
from votebound_io.roles import scores
from votebound_io.roles.case import check_case
from votebound_io.roles.classes import check_strays, find_classes
from votebound_io.table import Column, VoteCells

_SHOWN_STRAYS = 5
_SHOWN_CHARACTERS = 80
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
            low, high = (1, 0) if self.high_class == self.classes[0] else (0, 1)
            for at, key in enumerate(column.keys):
                if key not in blank and (score := number(key)) is not None:
                    codes[at] = high if score >= self.options.threshold else low
        return np.array(codes, dtype=np.int8)

    def code(self, column: Column) -> Codes:
        return self.value_codes(column).take(column.index)

    def has_votes(self, column: Column) -> bool:
        return bool((self.value_codes(column) != NONE).any())

    def strays(self, columns: Sequence[Column]) -> Counter[str]:
        """Count the cells of each value that is neither a vote nor a stated way to give none."""
        blank = blank_keys(self.options.abstain)
        found = Counter[str]()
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
        if cells.item_of is None:
            return self._wide_votes(cells), notes
        votes, on_repeats = _pivot(cells, self.code(cells.columns[0]), ids, self.options.repeats)
        return votes, notes + on_repeats

    def _wide_votes(self, cells: VoteCells) -> Codes:
        check_shape(cells.n_items, len(cells.columns))
        table = np.empty((cells.n_items, len(cells.columns)), dtype=np.int8)
        codes = [(self.value_codes(column), column.index) for column in cells.columns]
        for start in range(0, cells.n_items, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            table[rows] = np.array([of.take(index[rows]) for of, index in codes]).T
        return table

    def reading(self, cells: VoteCells) -> VoteReading:
        # In a long table, all the labelers share one column.
        pairs = zip(cells.labelers, cycle(cells.columns))
        return VoteReading(
            threshold=self.options.threshold,
            scored=tuple(name for name, column in pairs if column in self.scored),
            abstain=self.options.abstain,
            high_class=self.high_class,
            classes_stated=self.options.classes is not None,
        )


def strays_note(code: str, strays: Counter[str]) -> list[Note]:
    """Return a note on the cells whose values were not taken, if there are any."""
    if not strays:
        return []
    ranked = [value for value, _ in strays.most_common()]
    values = [value[:_SHOWN_CHARACTERS] for value in ranked[:_SHOWN_STRAYS]]
    shown = listing(ranked, _SHOWN_STRAYS)
    return [note(code, count=int(strays.total()), values=values, shown=shown)]


def find_coding(
    cells: VoteCells, labels: Column | None, rows: Mask, options: ReadOptions
) -> Coding:
    """Work out the classes from the votes and true labels in these rows, unless they are stated."""
    if options.classes is None:
        coding = _found_classes(cells, labels, rows, options)
    else:
        coding = Coding(_stated_classes(options.classes), options)
    if (threshold := options.threshold) is None:
        return coding
    scored = scores.scored_columns(cells, coding.classes, options)
    low, high = coding.classes
    if not scored:
        return replace(coding, high_class=high)
    if options.classes is None:
        low, high = scores.low_and_high(cells, labels, rows, (low, high), threshold)
    columns = [column.name for column in cells.columns if column in scored]
    how = note("scores", columns=columns, threshold=threshold, high=high, low=low)
    return replace(coding, scored=scored, high_class=high, notes=(*coding.notes, how))


def _stated_classes(stated: Sequence[str]) -> tuple[str, ...]:
    classes = tuple(map(str.strip, stated))
    if len(set(map(fold, classes)) - {""}) < max(2, len(classes)):
        raise InputError(f"`--classes` must name two or more different classes: {listing(classes)}")
    check_shape(0, 0, len(classes))
    return classes


def _found_classes(
    cells: VoteCells, labels: Column | None, rows: Mask, options: ReadOptions
) -> Coding:
    blank = blank_keys(options.abstain)
    if options.threshold is None:
        scores.check_no_scores(cells, blank.union(labels.keys if labels else ()))
        keys = find_classes(cells, labels, rows, options)
        plain = cells.columns
    else:
        keys = scores.score_classes(cells, labels, options)
        plain = [column for column in cells.columns if not scores.has_scores(column, keys | blank)]
    check_shape(0, 0, len(keys))
    classes, notes = spell_classes(keys, plain, labels)
    check_case(cells, labels, classes)
    return Coding(classes, options, notes=tuple(notes))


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
    for column in (*columns, *filter(None, [labels])):
        for value, key, count in zip(column.values, column.keys, column.counts, strict=True):
            if key in spellings:
                spellings[key][value] += count
    typed = set(labels.values if labels else ())
    classes, merged = [], []
    for key, seen in spellings.items():
        best = min(seen, key=lambda v: (undecorated(v) != v, -seen[v], len(v), v), default=key)
        name = best if best in typed else undecorated(best)  # a true label `U.S.` stays whole
        classes.append(name)
        merged += [f"{value!r} as {name!r}" for value in seen if _marks_differ(value, name)]
    notes = [note("spellings", merged=sorted(merged))] if merged else []
    if once := sorted(name for name in classes if spellings[fold(name)].total() == 1):
        notes.append(note("class_in_one_cell", classes=once))
    if doubtful := sorted(name for name in classes if fold(name) in MARKERS):
        notes.append(note("marker_as_class", classes=doubtful))
    return tuple(sorted(classes, key=class_order)), notes


def _marks_differ(value: str, name: str) -> bool:
    """Say whether two spellings of a class differ by marks, as `**Yes**` and `yes` do.

    The marks might have meant something. Another letter case, `1.0` or `True` for `1` cannot.
    """
    spellings = {fold_name(value), fold_name(name)}
    has_marks = any(undecorated(each) != each and not is_number(each) for each in spellings)
    return has_marks and len(spellings) > 1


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
    rows = rows[order]
    repeated = np.diff(place[order], prepend=-1) == 0
    del place, order  # they are large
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
        vote = cells.columns[0]
        row = int(rows[clashing].min())
        item = int(cells.item_of[row])
        both = (int(kept[run[np.argmax(rows == row)]]), row)
        said = " and ".join(f"{vote[at]!r} on {vote.places.name(at)}" for at in both)
        raise InputError(
            f"labeler {cells.labelers[cells.labeler_of[row]]!r} gives item "
            f"{ids[item] if ids else item + 1!r} both {said}; settle such repeats with "
            "`--repeats first`, `--repeats last` or `--repeats drop`"
        )
    contested = np.unique(run[clashing])
    notes = []
    if same := int(repeated.sum() - clashing.sum()):
        notes.append(note("repeats_counted_once", count=same))
    if len(contested):
        notes.append(note("repeats_settled", count=len(contested), repeats=repeats))
    if repeats == "drop":
        kept = np.delete(kept, contested)
    return kept, notes
