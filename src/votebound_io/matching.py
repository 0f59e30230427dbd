"""Matching ids, and finding the item that each line of a table of true labels is about."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES, MAX_ITEMS
from votebound_core.notes import Note, note
from votebound_io import names
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import fold, fold_name, have_shared_keys, listing, name_key, number
from votebound_io.roles.layout import FIRST_VALUES, has_fractions, is_key, is_unique
from votebound_io.table import Column, Table, count_pairs, spread, tidy_column

_BEYOND_CHANCE = 2.5  # standard errors
_COMPARED_COLUMNS = 30
_COMPARED_LINES = 1000
_COMPARED_CHARACTERS = 16_000  # a sheet keeps at least so many of a text
_ROW_NUMBER = re.compile(r"(?!0$)\d{0,9}")  # counted from 1, or an empty cell
_EXPORT_PREFIX = re.compile(r"^(Input\.|INPUT:|data\.)")  # before the name of an uploaded column

Pair = tuple[Column, Column]  # a column of the table of labels, and one of the votes


def id_key(text: str) -> str:
    """Return what the spellings of one id share: `Q1` is `q1`, and `7.0` is `7`, but not `007`."""
    return name_key(fold_name(text))


def _text_key(text: str) -> str:
    return id_key(text[:_COMPARED_CHARACTERS])


def spreadsheet_key(text: str) -> str | float:
    """Return what is left of an id that a spreadsheet took for a number, where `007` is `7`."""
    key = fold(text)
    value = number(key)
    return key if value is None else value


def match_ids(
    typed: Sequence[str], known: Sequence[str], key: Callable[[str], Hashable] = id_key
) -> Ints:
    """Return the position of each typed id among the known ones, or -1.

    An id matches the one that is spelled alike, or else the only one that has the same key.
    """
    wanted = set(typed)
    exact = {name: at for at, name in enumerate(known) if name in wanted}
    found = [exact.get(name, -1) for name in typed]
    unmatched = [line for line, at in enumerate(found) if at < 0 and typed[line]]
    if unmatched:  # the keys are slow to make, and seldom needed
        by_key: dict[Hashable, int] = {}
        for at, shared in enumerate(map(key, known)):
            by_key[shared] = -1 if shared in by_key else at
        for line in unmatched:
            found[line] = by_key.get(key(typed[line]), -1)
    return np.array(found, dtype=np.int64)


def look_up(own: Column, column: Column) -> Ints:
    """Return the row of `column` that holds each cell of `own`, or -1."""
    rows = np.full(len(column.values) + 1, -1)
    rows[column.index] = np.arange(len(column))
    return np.where(own.empty(), -1, rows[match_ids(own.values, column.values)[own.index]])


def merge_spellings(column: Column, other: Column, density: float) -> tuple[Column, list[Note]]:
    """Take `Ann` for `ann` in a long table, unless both meet the same value of the other column.

    They also stay apart if less than the share `density` of all possible pairs has a row.
    """
    if not have_shared_keys(column.values):
        return column, []
    spellings = defaultdict(list)
    for at in np.argsort(np.negative(column.counts), kind="stable").tolist():
        spellings[name_key(column.values[at])].append(column.values[at])
    commonest = [spellings[name_key(name)][0] for name in column.values]
    merged = tidy_column(column.name, commonest, column.index, column.places)
    shown = listing(" / ".join(alike) for alike in spellings.values() if len(alike) > 1)
    least = max(count_pairs(column, other), density * len(merged.values) * len(other.values))
    if count_pairs(merged, other) < least:
        return column, [note("case_kept_apart", column=column.name, names=shown)]
    return merged, [note("case_merged", column=column.name, names=shown)]


class Match(NamedTuple):
    items: Ints  # each line's item, or -1 for a line that has no label and names no item
    key: Column | None = None  # the column of the votes that told the items, if one did


def match_rows(
    rest: Table,
    labels: Column,
    key: Column | None,
    columns: Sequence[Column],
    n_items: int,
    reordered: bool,
) -> Match:
    """Find the item of each line of a table of labels, which is `rest` and `labels` together.

    `key` and `columns` are the votes' id column and their other columns. `reordered` says that
    the table is a sample whose row numbers are those of the votes in another order.
    """
    matcher = _RowMatcher(rest, labels, columns, n_items)
    texts = _SharedTexts(matcher.namesakes, matcher.labeled)
    numbers = _row_numbers(matcher.ids) if key is None else None
    if numbers is not None and texts.pairs:
        return Match(texts.find_items(numbers))
    if reordered and not texts.pairs:
        raise InputError(
            "its ids are row numbers, and the votes no longer have the rows that it was drawn "
            "from in the same order. Put the votes back as they were, and give them a column "
            "`id` before you change them"
        )
    if key is not None:
        match = matcher.by_id(key)
    elif numbers is not None and (numbers < n_items).all():
        match = matcher.by_row_number(numbers)
    else:
        match = matcher.by_shared_key() or matcher.by_position()
    texts.confirm(match.items)
    return match


def _row_numbers(ids: Column | None) -> Ints | None:
    """Return the rows that these ids stand for, if every filled one is a number from 1 up."""
    if ids is None or not all(map(_ROW_NUMBER.fullmatch, ids.keys)):
        return None
    numbers = np.array([int(key or 0) for key in ids.keys])
    return numbers[ids.index] - 1 if numbers.max() <= MAX_ITEMS else None


class _RowMatcher:
    """The ways to match the lines of a table of labels with the rows of the votes."""

    def __init__(self, rest: Table, labels: Column, columns: Sequence[Column], n_items: int):
        self.rest = rest
        self.labels = labels
        self.columns = columns
        self.n_items = n_items
        self.labeled = ~labels.empty()
        self.ids = next(iter(rest.called(("id", *names.ITEM, "row"))), None)
        self.namesakes = [(own, column) for column in columns if (own := self._namesake(column))]
        shared = [
            (own, column)
            for own, column in self.namesakes
            if is_unique(column) and not own.empty()[self.labeled].any()
        ]
        self.shared_keys = sorted(shared, key=lambda pair: names.is_unnamed(pair[1].name))

    def by_id(self, key: Column) -> Match:
        """Match with the votes' id column, or else with another key that both tables have."""
        if own := self._namesake(key) or self.ids:
            return self._first_that_fits([(own, key), *self.shared_keys])
        others = self.rest.columns
        guesses = [(own, key) for own in others if len(others) == 1 or is_unique(own)]
        if pairs := self.shared_keys + guesses:
            return self._first_that_fits(pairs)
        raise InputError(f"has no column {key.name!r} to match the ids; {self.rest.headers}")

    def by_row_number(self, rows: Ints) -> Match:
        """Take the ids for row numbers, unless there is a sign that they are something else."""
        assert self.ids is not None
        for pair in self.shared_keys:  # a column that both tables have settles it
            found = look_up(*pair)
            if (found < 0).all():
                continue
            if np.sum(found == rows) > np.sum(found >= 0) / 2:
                return self._complete(self.ids, Match(rows))
            return self._first_that_fits(self.shared_keys)
        if index := self._index_named_by(self.ids, rows):
            return self._first_that_fits([(self.ids, index)])
        if self._lead(rows + 1, rows) > _BEYOND_CHANCE:
            raise InputError(
                f"the votes have no ids, so {self.ids.name!r} is read as row numbers from 1, but "
                "the labels fit the votes far better if it counts from 0; give the votes a column "
                "`id`"
            )
        return self._complete(self.ids, Match(rows))

    def by_shared_key(self) -> Match | None:
        """Match by a key that both tables have, under one name or else under two."""
        guesses = [
            (own, column) for own in self._own_keys() for column in filter(is_key, self.columns)
        ]
        pairs = self.shared_keys + guesses
        return self._first_that_fits(pairs) if pairs else None

    def by_position(self) -> Match:
        """Match line with row, which is safe only if they plainly line up or neither has a key."""
        in_order = Match(np.arange(self.n_items))
        same_length = len(self.labels) == self.n_items
        if same_length and self.namesakes and all(map(_same_cells, self.namesakes)):
            return in_order
        if unmatched := self._own_keys() + [own for own, _ in self.namesakes]:
            raise InputError(
                f"{_cell(unmatched[0], 0)}, which identifies no item: the votes have no id "
                "column, so their ids are row numbers from 1; give both tables a column `id`, or "
                "name one with `--id`"
            )
        for column in filter(is_key, self.columns):
            is_text = " " in "".join(column.values[:FIRST_VALUES])
            if not is_text and not names.is_unnamed(column.name):
                raise DoubtError(
                    f"has no column {column.name!r} to match the votes by; add it",
                    Suggestion(
                        "if both tables have their rows in one order", ignore=(column.name,)
                    ),
                )
        if not same_length:
            raise InputError(
                f"has {len(self.labels):,} labels for {self.n_items:,} items; without ids it needs "
                "a row for each item, with -1 where the label is unknown"
            )
        return in_order

    def _namesake(self, column: Column) -> Column | None:
        """Return the column of the table of labels that is named like this one of the votes."""
        if names.is_unnamed(column.name):
            return next((own for own in self.rest.columns[:1] if names.is_unnamed(own.name)), None)
        return self.rest.find(column.name) or self.rest.find(_EXPORT_PREFIX.sub("", column.name))

    def _own_keys(self) -> list[Column]:
        return [own for own in self.rest.columns if own is self.ids or is_key(own)]

    def _first_that_fits(self, pairs: Sequence[Pair]) -> Match:
        """Match by the first pair of columns that finds an item for every label."""
        for own, column in pairs:
            items = look_up(own, column)
            if (items[self.labeled] >= 0).all():
                self._check_no_rival(own, column, items)
                return Match(items, column)
        own, column = pairs[0]
        raise self._not_found(own, look_up(own, column))

    def _complete(self, own: Column, match: Match) -> Match:
        if (match.items[self.labeled] < 0).any():
            raise self._not_found(own, match.items)
        return match

    def _not_found(self, own: Column, items: Ints) -> InputError:
        lost = self.labeled & (items < 0)
        return InputError(
            f"{_cell(own, int(lost.argmax()))}, which is not an id of the votes "
            f"(rows like it: {lost.sum():,})"
        )

    def _check_no_rival(self, own: Column, key: Column, items: Ints) -> None:
        """Refuse ids that also fit another column of their name, where they mean other items."""
        for twin, rival in self.shared_keys:
            if twin is not own or rival is key:
                continue
            found = look_up(own, rival)[self.labeled]
            if (found >= 0).all() and (found != items[self.labeled]).any():
                raise DoubtError(
                    f"{own.name!r} fits two columns of the votes, {key.name!r} and {rival.name!r}",
                    Suggestion(f"if it means {rival.name!r}", id=rival.name),
                    Suggestion(f"if it means {key.name!r}", ignore=(rival.name,)),
                )

    def _index_named_by(self, ids: Column, rows: Ints) -> Column | None:
        """Return the votes' unnamed index, if these ids plainly are its values and not `rows`."""
        for column in filter(is_key, self.columns):
            found = look_up(ids, column)
            if (found[rows >= 0] < 0).any() or (found == rows).all():
                continue
            doubt = f"{ids.name!r} could hold row numbers or the votes'"
            if not names.is_unnamed(column.name):
                raise DoubtError(
                    f"{doubt} {column.name!r}",
                    Suggestion("if it holds that column", id=column.name),
                    Suggestion("if it holds row numbers", ignore=(column.name,)),
                )
            lead = self._lead(found, rows)
            if lead > _BEYOND_CHANCE:
                return column
            if lead > 0:
                raise InputError(f"{doubt} index; give the votes a column `id`")
        return None

    def _lead(self, other: Ints, items: Ints) -> float:
        """Say by how many standard errors the votes fit the labels better on the `other` items."""
        voting = [column for column in self.columns if len(column.values) <= MAX_CLASSES]
        lines = spread(self.labeled & (items >= 0) & (other < self.n_items), _COMPARED_LINES)
        labels = np.array(self.labels.keys)[self.labels.index[lines]]
        gains = np.zeros(len(lines))
        for column in voting[:_COMPARED_COLUMNS]:
            keys = np.array(column.keys)
            gains += keys[column.index[other[lines]]] == labels
            gains -= keys[column.index[items[lines]]] == labels
        return float(gains.sum() / max(1, np.sqrt(np.sum(gains**2))))


def _same_cells(pair: Pair) -> bool:
    own, theirs = (np.array(column.keys, object)[column.index] for column in pair)
    return np.array_equal(own, theirs)


def _cell(column: Column, line: int) -> str:
    return f"{column.place(line)} holds {listing([column[line]])}"


class _SharedTexts:
    """The columns of both tables that tell items apart, such as a text or a link."""

    def __init__(self, namesakes: Sequence[Pair], labeled: Mask) -> None:
        self._labeled = labeled
        self.pairs: list[Pair] = []
        positions = []
        for own, column in namesakes:
            if not labeled.any() or not _tells_items_apart(column):
                continue
            found = match_ids(own.values, column.values, _text_key)[own.index]
            # A spreadsheet rewrites dates and long numbers, and a person may empty a column.
            at_risk = all(value[:1] in "0123456789" for value in own.values[:FIRST_VALUES])
            if not at_risk or np.mean(found[labeled] >= 0) > 1 / 2:
                self.pairs.append((own, column))
                positions.append(found)
        self._lines = np.array(positions).T  # each line's texts, as positions among the votes'

    def confirm(self, items: Ints) -> None:
        """Refuse a line whose id is one item's, and whose text is another's."""
        if not self.pairs or not (differs := self._differs(items) & self._labeled).any():
            return
        _, matches = self._search()
        if (moved := differs & (matches > 0)).any():
            raise DoubtError(
                f"{self._first(moved)}, which the votes have under another id (lines like it: "
                f"{moved.sum():,}). The two tables number their items differently",
                Suggestion(id=self.pairs[0][1].name),
            )

    def find_items(self, rows: Ints) -> Ints:
        """Return each line's item, where row numbers hold only until a row is deleted or moved."""
        differs = self._differs(rows) & (self._labeled | (rows >= 0))
        if not differs.any():
            return rows
        items, matches = self._search()
        # A text that was edited since is still the same item, if the rows after it are in place.
        is_edited = (matches == 0) & (rows >= 0) & (rows < rows[~differs].max(initial=0))
        if is_edited[differs].all():
            return rows
        if (lost := self._labeled & (matches != 1)).any():
            how_many = "several rows of the votes have" if matches[lost][0] else "no row has"
            raise InputError(
                f"{self._first(lost)}, which {how_many} (lines like it: {lost.sum():,}), and the "
                "row numbers no longer fit the votes. Put the votes back as they were, and give "
                "them a column `id` before you change them, or delete those lines"
            )
        return np.where(matches == 1, items, -1)

    def _differs(self, items: Ints) -> Mask:
        """Say which lines hold other texts than these items do."""
        exists = (items >= 0) & (items < len(self.pairs[0][1]))
        rows = np.where(exists, items, 0)
        theirs = np.array([column.index[rows] for _, column in self.pairs]).T
        return ~exists | (theirs != self._lines).any(axis=1)

    def _search(self) -> tuple[Ints, Ints]:
        """Return, for each line, an item that has its texts, and how many items have them."""
        theirs = np.array([column.index for _, column in self.pairs], dtype=int).T
        _, kinds = np.unique(np.concatenate([theirs, self._lines]), axis=0, return_inverse=True)
        of_items, of_lines = np.split(kinds.ravel(), [len(theirs)])
        item = np.full(len(kinds), -1)
        item[of_items] = np.arange(len(theirs))
        return item[of_lines], np.bincount(of_items, minlength=len(kinds))[of_lines]

    def _first(self, lines: Mask) -> str:
        return _cell(self.pairs[0][0], int(lines.argmax()))


def _tells_items_apart(column: Column) -> bool:
    """Say whether a column has too many values to be votes, and is no measurement or index."""
    if not column.exact or names.is_unnamed(column.name) or names.is_opinion_name(column.name):
        return False
    is_varied = len(column.values) > min(MAX_CLASSES, max(3, len(column) / 2))
    return is_varied and not has_fractions(column)
