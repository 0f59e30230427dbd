"""Coding cells as positions among the classes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from votebound_core.data.task import VoteReading
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask, Votes, from_cast
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_core.wording import listed
from votebound_io.advice import RepeatsError
from votebound_io.cells import (
    MARKERS,
    blank_keys,
    class_order,
    fold,
    fold_name,
    is_number,
    listing,
    undecorated,
)
from votebound_io.options import REPEATS, ReadOptions
from votebound_io.roles import scores
from votebound_io.roles.case import check_case
from votebound_io.roles.classes import check_one_choice, check_strays, find_classes
from votebound_io.table import Column, VoteCells

_SHOWN_STRAYS = 5
_SHOWN_CHARACTERS = 80
_BLOCK_ROWS = 4096  # few enough to be transposed in the processor's cache


class NotTwoClassesError(InputError):
    """Scores can only choose between two classes."""


@dataclass(frozen=True, eq=False)
class CodedVotes:
    votes: Votes
    by_row: Codes  # the rows by the columns of the cells, with only the votes that count
    notes: list[Note]


@dataclass(frozen=True)
class Coding:
    """How the cells of one table become codes. A value that is no class is no vote."""

    classes: tuple[str, ...]
    options: ReadOptions
    cuts: Mapping[str, float] = field(default_factory=dict)  # of the labelers that give scores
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

    def sides(self, cells: VoteCells) -> Iterator[tuple[int, Codes]]:
        """Yield each scored column's position, and its rows as 1 if high, -1 if low, or else 0."""
        cuts = np.array([self.cuts.get(name, np.nan) for name in cells.labelers])
        of_columns = cuts if cells.labeler_of is None else [cuts[cells.labeler_of]]
        for at, cut in enumerate(of_columns if self.cuts else ()):
            if not np.isnan(cut).all():
                found = scores.scores_of(cells.columns[at], self.options, cut)
                yield at, (found >= cut).view(np.int8) - (found < cut)

    def votes(self, cells: VoteCells, ids: Column | None) -> CodedVotes:
        """Return the table of votes, with notes on the strays and repeats."""
        plain = without_labelers(cells, self.cuts)
        strays = self.strays(plain.columns)
        if self.options.classes is None and not self.options.classes_stated:
            check_strays(plain, self.classes, set(map(fold, strays)))
        table, high = self._plain_votes(cells), int(self.high_class not in self.classes[:1])
        for at, sides in self.sides(cells):
            np.copyto(table[:, at], (sides > 0) == high, where=sides != 0)
            found = self.strays([cells.columns[at]])
            strays |= Counter({v: n for v, n in found.items() if not is_number(fold(v))})
        notes = strays_note("strays", strays)
        if cells.item_of is None:
            return CodedVotes(table, table, notes)
        pivoted = _pivot(cells, table[:, 0], ids, self.options.repeats)
        return replace(pivoted, notes=notes + pivoted.notes)

    def _plain_votes(self, cells: VoteCells) -> Codes:
        """Code the columns side by side, by the classes alone."""
        count = len(cells.columns[0]) if cells.columns else cells.n_items
        check_shape(cells.n_items, len(cells.columns))
        table = np.empty((count, len(cells.columns)), dtype=np.int8)
        codes = [(self.value_codes(column), column.index) for column in cells.columns]
        for start in range(0, count if codes else 0, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            table[rows] = np.array([of.take(index[rows]) for of, index in codes]).T
        return table

    def reading(self) -> VoteReading:
        return VoteReading(
            threshold=self.options.threshold,
            scored=tuple(self.cuts),
            cuts=dict(self.cuts) if self.options.threshold is None else {},
            abstain=self.options.abstain,
            high_class=self.high_class,
            classes_stated=self.options.classes is not None,
        )


def without_labelers(cells: VoteCells, gone: Collection[str]) -> VoteCells:
    """Drop these labelers' columns, or in a long table empty their rows."""
    if not gone:
        return cells
    kept = np.array([name not in gone for name in cells.labelers])
    if cells.labeler_of is None:
        return VoteCells.wide(list(compress(cells.columns, kept)), cells.n_items)
    return replace(cells, columns=[cells.columns[0].only(kept[cells.labeler_of])])


def strays_note(code: str, strays: Counter[str]) -> list[Note]:
    """Return a note on the cells whose values were not taken, if there are any."""
    if not strays:
        return []
    ranked = [value for value, _ in strays.most_common()]
    values = [value[:_SHOWN_CHARACTERS] for value in ranked[:_SHOWN_STRAYS]]
    shown = listing(ranked, _SHOWN_STRAYS)
    return [note(code, count=int(strays.total()), values=values, shown=shown)]


def find_coding(
    cells: VoteCells, scored: Sequence[str], labels: Column | None, rows: Mask, options: ReadOptions
) -> Coding:
    """Work out the classes and cuts from the votes and true labels in these rows."""
    plain, threshold = without_labelers(cells, dict.fromkeys(scored)), options.threshold
    if options.classes is None:
        coding = _found_classes(plain, labels, rows, options, bool(scored))
    else:
        coding = Coding(_stated_classes(options.classes), options)
    if not scored and threshold is None:
        return coding
    _check_two(coding.classes)
    if threshold is None:
        cuts = {name: scores.find_cut(cells, name, rows, options) for name in scored}
    else:
        scores.check_threshold(cells, scored, options)
        cuts = dict.fromkeys(scored, threshold)
    coding = replace(coding, cuts=cuts, high_class=coding.classes[1])
    return _with_direction(coding, cells, labels, rows) if scored else coding


def _check_two(classes: Sequence[str]) -> None:
    if len(classes) != 2:
        raise NotTwoClassesError(
            f"scores need two classes, but the classes found are {listing(classes)}; `--classes` "
            "names two, lowest first"
        )


def _with_direction(coding: Coding, cells: VoteCells, labels: Column | None, rows: Mask) -> Coding:
    """Settle which class a high score votes for, and add a note on how scores were read."""

    def by_item(columns: Iterable[Codes]) -> Floats:
        total = np.zeros(len(cells.columns[0]))
        for column in columns:
            total += column
        if cells.item_of is not None:
            total = np.bincount(cells.item_of, total, cells.n_items).astype(float)
        return total * rows

    def leaning(column: Column) -> Codes:
        return np.array([-1, 1, 0], dtype=np.int8)[coding.code(column)]

    low, high = coding.classes
    if coding.options.classes is None and not (is_number(fold(low)) and is_number(fold(high))):
        opinions = [] if labels is None else [leaning(labels) * rows.astype(float)]
        opinions.append(by_item(map(leaning, cells.columns)))
        sides = by_item(sides for _, sides in coding.sides(cells))
        low, high = scores.low_and_high((low, high), sides, opinions)
    if (threshold := coding.options.threshold) is None:
        cuts = [
            f"{listed([name for name, own in coding.cuts.items() if own == cut], 2)} from {cut:.4g}"
            for cut in dict.fromkeys(coding.cuts.values())
        ]
        how = note("own_scales", cuts=cuts, high=high, low=low)
    else:
        columns = [cells.columns[at].name for at, _ in coding.sides(cells)]
        how = note("scores", columns=columns, threshold=threshold, high=high, low=low)
    return replace(coding, high_class=high, notes=(*coding.notes, how))


def _stated_classes(stated: Sequence[str]) -> tuple[str, ...]:
    classes = tuple(map(str.strip, stated))
    if len(set(map(fold, classes)) - {""}) < max(2, len(classes)):
        raise InputError(f"`--classes` must name two or more different classes: {listing(classes)}")
    check_shape(0, 0, len(classes))
    return classes


def _found_classes(
    cells: VoteCells, labels: Column | None, rows: Mask, options: ReadOptions, has_scores: bool
) -> Coding:
    allowed = blank_keys(options.abstain).union(labels.keys if labels else ())
    scores.check_no_scores(cells, allowed)
    keys = find_classes(cells, labels, rows, blank_keys(options.abstain))
    check_one_choice(cells, keys)
    if (has_scores or options.threshold is not None) and keys <= scores.BINARY:
        keys = set(scores.BINARY)
    check_shape(0, 0, len(keys))
    classes, notes = spell_classes(keys, cells.columns, labels)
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
    cuts = {name: cut for name, cut in (options.cuts or {}).items() if name in cells.labelers}
    if options.threshold is not None:
        # The two classes of the scores come first. Any others were only among the audit labels.
        _check_two(classes[:2] if options.high_class else classes)
        scored = scores.scored_labelers(cells, set(map(fold, classes[:2])), options)
        cuts = dict.fromkeys(scored, options.threshold)
    elif options.classes is None and not options.classes_stated:
        allowed = blank_keys(options.abstain).union(map(fold, classes))
        scores.check_no_scores(without_labelers(cells, cuts), allowed)
    return Coding(tuple(classes), options, cuts, options.high_class)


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


def _pivot(cells: VoteCells, codes: Codes, ids: Column | None, repeats: str) -> CodedVotes:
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
    votes = from_cast(cells.item_of[rows], cells.labeler_of[rows], codes[rows], shape)
    counted = np.full((len(codes), 1), NONE, dtype=np.int8)
    counted[rows, 0] = codes[rows]
    return CodedVotes(votes, counted, notes)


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
        raise RepeatsError(
            f"labeler {cells.labelers[cells.labeler_of[row]]!r} gives item "
            f"{ids[item] if ids else item + 1!r} both {said}"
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
