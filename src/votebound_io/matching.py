"""Which item each row of a table of true labels is about.

Making sure that a true label is about its item, by the texts that both tables hold.
"""

import re
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES, MAX_ITEMS
from votebound_io import names
from votebound_io.cells import (
    fold,
    fold_name,
    is_fraction,
    is_number,
    listing,
    name_key,
    number,
    option,
)
from votebound_io.table import Column, Table, spread

_BEYOND_CHANCE = 2.5  # standard errors


def id_key(text: str) -> str:
    """Return what the spellings of one id share: `Q1` is `q1`, and `7.0` is `7`, but not `007`."""
    return name_key(fold_name(text))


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
    exact = {name: at for at, name in enumerate(known)}
    found = [exact.get(name, -1) for name in typed]
    unmatched = [line for line, at in enumerate(found) if at < 0 and typed[line]]
    if unmatched:  # the keys are slow to make, and seldom needed
        by_key: dict[Hashable, int] = {}
        for at, shared in enumerate(map(key, known)):
            by_key[shared] = -1 if shared in by_key else at
        for line in unmatched:
            found[line] = by_key.get(key(typed[line]), -1)
    return np.array(found, dtype=np.int64)


def label_column(table: Table, named: str | None, key: Column | None) -> Column:
    """Return the column of labels in a gold file, whose votes have this id column."""
    if (column := table.find(named)) is not None:
        return column
    own = table.find(key.name if key else None) or next(iter(table.called(names.ITEM)), None)
    rest = table.without([own])
    if usual := rest.called((*names.GOLD, *names.MAYBE_GOLD, *names.VOTE)):
        return usual[0]
    if len(rest.columns) == 1:
        return rest.columns[0]
    raise InputError(f"name the column of labels with `--label`; {table.headers}")


def match_rows(
    rest: Table,
    labels: Column,
    key: Column | None,
    columns: Sequence[Column],
    n_items: int,
    reordered: bool = False,
) -> tuple[Ints, Column | None]:
    """Return each row's item or -1, and the column of the votes that told it, if one did.

    `rest` is the table without its labels. `key` and `columns` are the votes' id column and their
    other columns, with a row for each item. `reordered` says that the table is a sample whose row
    numbers are those of votes in another order.
    """
    texts = SharedTexts(_namesakes(rest, columns), ~labels.empty())
    called_id = next(iter(rest.called(("id", *names.ITEM, "row"))), None)
    if key is None and called_id is not None and texts.pairs:
        numbers = _row_numbers(called_id, MAX_ITEMS)
        if numbers is not None:
            return texts.find_items(numbers), None
    if reordered and not texts.pairs:
        raise InputError(
            "its ids are row numbers, and the votes no longer have the rows that it was drawn "
            "from in the same order. Put the votes back as they were, and give them a column "
            "`id` before you change them"
        )
    items, matched_by = _match_keys(rest, labels, key, called_id, columns, n_items)
    texts.check_items(items)
    return items, matched_by


def _namesakes(rest: Table, columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    return [(own, c) for c in columns if (own := _namesake(rest, c)) is not None]


def _match_keys(
    rest: Table,
    labels: Column,
    key: Column | None,
    called_id: Column | None,
    columns: Sequence[Column],
    n_items: int,
) -> tuple[Ints, Column | None]:
    labeled = ~labels.empty()
    unique = [column for column in columns if _is_unique(column)]
    shared = [(own, c) for own, c in _namesakes(rest, unique) if not own.empty()[labeled].any()]
    shared.sort(key=lambda pair: names.is_unnamed(pair[1].name))
    if key is not None:
        own = _namesake(rest, key) or called_id
        only = [(c, key) for c in rest.columns if len(rest.columns) == 1 or _is_unique(c)]
        pairs = [(own, key), *shared] if own else [*shared, *only]
        if not pairs:
            raise InputError(f"has no column {key.name!r} to match the ids; {rest.headers}")
    elif called_id is not None and (items := _row_numbers(called_id, n_items)) is not None:
        pairs = _instead_of_row_numbers(items, called_id, labels, shared, columns)
        if not pairs:
            return _all_found(items, called_id, labeled), None
    else:
        likely = [c for c in rest.columns if c is called_id or is_key(c)]
        pairs = shared + [(own, c) for own in likely for c in unique if is_key(c)]
        if not pairs:
            return _by_position(rest, labels, likely, columns, n_items), None
    for own, column in pairs:
        if (items := _look_up(own, column))[labeled].min(initial=0) >= 0:
            _check_one_key(
                own, items, labeled, [c for o, c in shared if o is own and c is not column]
            )
            return items, column
    own, column = pairs[0]
    return _all_found(_look_up(own, column), own, labeled), column


def _check_one_key(own: Column, items: Ints, labeled: Mask, rivals: Sequence[Column]) -> None:
    """Refuse ids that also fit another column of their name, where they mean other items."""
    for rival in rivals:
        found = _look_up(own, rival)[labeled]
        if (found >= 0).all() and (found != items[labeled]).any():
            raise InputError(
                f"{own.name!r} fits two columns of the votes; pass {option('id', rival.name)} if "
                f"it means that one, or else {option('ignore', rival.name)}"
            )


def _namesake(table: Table, column: Column) -> Column | None:
    if names.is_unnamed(column.name):
        return next((c for c in table.columns[:1] if names.is_unnamed(c.name)), None)
    # An export puts a prefix before the names of the columns that were uploaded.
    return table.find(column.name) or table.find(
        re.sub(r"^(Input\.|INPUT:|data\.)", "", column.name)
    )


def _is_unique(column: Column) -> bool:
    """Say whether most cells are filled, and no filled cell repeats."""
    filled = len(column.values) - ("" in column.values)
    return column.exact and 2 * filled > len(column) and filled == np.count_nonzero(~column.empty())


def is_key(column: Column) -> bool:
    """Say whether a column could identify rows: it has no repeats, and no scores."""
    enough = len(column) > MAX_CLASSES or names.is_bookkeeping_name(column.name)
    words = not any(map(is_number, column.values[:20])) and len(column) > 3
    return (
        (enough or words) and _is_unique(column) and not any(map(is_fraction, column.values[:20]))
    )


def _look_up(own: Column, column: Column) -> Ints:
    """Find the row of `column` that holds each cell of `own`, or -1."""
    rows = np.full(len(column.values) + 1, -1)
    rows[column.index] = np.arange(len(column))
    return np.where(own.empty(), -1, rows[value_positions(own, column)])


def _all_found(items: Ints, own: Column, labeled: Mask) -> Ints:
    if (lost := labeled & (items < 0)).any():
        row = int(lost.argmax())
        raise InputError(
            f"{own.place(row)} holds {listing([own[row]])}, which is not an id of the votes "
            f"(rows like it: {lost.sum():,})"
        )
    return items


def _row_numbers(own: Column, n_items: int) -> Ints | None:
    """Read the cells as row numbers counted from 1, if every filled one is such a number."""
    keys = [key or "0" for key in own.keys]
    if "0" in own.keys or not all(key.isdecimal() and len(key) < 10 for key in keys):
        return None
    numbers = np.array(list(map(int, keys)))
    return numbers[own.index] - 1 if numbers.max() <= n_items else None


def _instead_of_row_numbers(
    items: Ints,
    own: Column,
    labels: Column,
    shared: list[tuple[Column, Column]],
    columns: Sequence[Column],
) -> list[tuple[Column, Column]]:
    """Return the keys to match by if ids that could be row numbers are not, and else nothing."""
    for pair in shared:  # a column that both tables have settles it
        if (found := _look_up(*pair)).max() >= 0:
            return [] if 2 * np.sum(found == items) > np.sum(found >= 0) else shared
    advice = "give the votes a column `id`"
    for column in filter(is_key, columns):
        found = _look_up(own, column)
        if (found[items >= 0] < 0).any() or (found == items).all():
            continue
        if not names.is_unnamed(column.name):
            raise InputError(
                f"{own.name!r} could hold row numbers or the votes' {column.name!r}; pass "
                f"{option('id', column.name)}, or {option('ignore', column.name)} for row numbers"
            )
        if (lead := _lead(found, items, labels, columns)) > _BEYOND_CHANCE:
            return [(own, column)]
        if lead > 0:
            raise InputError(f"{own.name!r} could hold row numbers or the votes' index; {advice}")
    if _lead(items + 1, items, labels, columns) > _BEYOND_CHANCE:
        raise InputError(
            f"the votes have no ids, so {own.name!r} is read as row numbers from 1, but the labels "
            f"fit the votes far better if it counts from 0; {advice}"
        )
    return []


def _lead(other: Ints, items: Ints, labels: Column, columns: Sequence[Column]) -> float:
    """Say by how many standard errors the votes fit the labels better on the `other` items."""
    voting = [column for column in columns if len(column.values) <= MAX_CLASSES][:30]
    if not voting:
        return 0.0
    rows = spread(~labels.empty() & (items >= 0) & (other < len(voting[0])), 1000)
    said, gains = np.array(labels.keys)[labels.index[rows]], np.zeros(len(rows))
    for column in voting:
        keys = np.array(column.keys)
        gains += keys[column.index[other[rows]]] == said
        gains -= keys[column.index[items[rows]]] == said
    return float(gains.sum() / max(1, np.sqrt(np.sum(gains**2))))


def _by_position(
    rest: Table, labels: Column, keys: Sequence[Column], columns: Sequence[Column], n_items: int
) -> Ints:
    """Match row with row, which is safe only if neither table has a key or they plainly line up."""
    both = _namesakes(rest, columns)
    if both and len(labels) == n_items and all(_same_cells(*pair) for pair in both):
        return np.arange(n_items)
    if stranded := [*keys, *(own for own, _ in both)]:
        raise InputError(
            f"{stranded[0].place(0)} holds {listing([stranded[0][0]])}, which identifies no item: "
            "the votes have no id column, so their ids are row numbers from 1; give both tables "
            "a column `id`, or name one with `--id`"
        )
    for column in filter(is_key, columns):
        if not names.is_unnamed(column.name) and not any(" " in v for v in column.values[:20]):
            raise InputError(
                f"has no column {column.name!r} to match the votes by; add it, or pass "
                f"{option('ignore', column.name)} if both tables have their rows in one order"
            )
    if len(labels) != n_items:
        raise InputError(
            f"has {len(labels):,} labels for {n_items:,} items; without ids it needs a row for "
            "each item, with -1 where the label is unknown"
        )
    return np.arange(n_items)


def _same_cells(first: Column, second: Column) -> bool:
    return bool(
        (
            np.array(first.keys, object)[first.index] == np.array(second.keys, object)[second.index]
        ).all()
    )


Pair = tuple[Column, Column]  # a column of the table of labels, and its namesake in the votes


def value_positions(own: Column, column: Column) -> Ints:
    """Return the position of each cell of `own` among the values of `column`, or -1."""
    return match_ids(own.values, column.values)[own.index]


class SharedTexts:
    """The columns of both tables that tell items apart, such as a text or a link."""

    def __init__(self, namesakes: Sequence[Pair], labeled: Mask) -> None:
        self._labeled = labeled
        self.pairs: list[Pair] = []
        positions = []
        for own, column in namesakes:
            if not labeled.any() or not _tells_items_apart(column):
                continue
            found = value_positions(own, column)
            # A spreadsheet rewrites dates and long numbers, and a person may empty a column.
            is_rewritten = all(value[:1] in "0123456789" for value in own.values[:20])
            if not is_rewritten or 2 * np.sum(found[labeled] >= 0) > labeled.sum():
                self.pairs.append((own, column))
                positions.append(found)
        self._lines = np.array(positions).T  # lines by pairs

    def check_items(self, items: Ints) -> None:
        """Refuse a line whose id is one item's, and whose text is another's."""
        if not self.pairs or not (differs := self._differs(items) & self._labeled).any():
            return
        if (moved := differs & (self._search()[1] > 0)).any():
            raise InputError(
                f"{self._shown(moved)}, which the votes have under another id (lines like it: "
                f"{moved.sum():,}). The two tables number their items differently; give them the "
                "same ids, or match by this column with `--id COLUMN`"
            )

    def find_items(self, numbers: Ints) -> Ints:
        """Return each line's item, where row numbers hold only until a row is deleted or moved."""
        differs = self._differs(numbers) & (self._labeled | (numbers >= 0))
        if not differs.any():
            return numbers
        items, matches = self._search()
        # A text that was edited since is still the same item, if the rows after it are in place.
        is_edited = (matches == 0) & (numbers >= 0) & (numbers < numbers[~differs].max(initial=0))
        if is_edited[differs].all():
            return numbers
        if (lost := self._labeled & (matches != 1)).any():
            how_many = "several rows of the votes have" if matches[lost][0] else "no row has"
            raise InputError(
                f"{self._shown(lost)}, which {how_many} (lines like it: {lost.sum():,}), and the "
                "row numbers no longer fit the votes. Put the votes back as they were, and give "
                "them a column `id` before you change them, or delete those lines"
            )
        return np.where(matches == 1, items, -1)

    def _differs(self, items: Ints) -> Mask:
        """Say which lines hold other texts than these items do."""
        exists = (items >= 0) & (items < len(self.pairs[0][1]))
        theirs = np.array([column.index[items * exists] for _, column in self.pairs]).T
        return ~exists | (theirs != self._lines).any(axis=1)

    def _search(self) -> tuple[Ints, Ints]:
        """Return, for each line, an item that has its texts, and how many items have them."""
        theirs = np.array([column.index for _, column in self.pairs], dtype=int).T
        _, kinds = np.unique(np.concatenate([theirs, self._lines]), axis=0, return_inverse=True)
        of_items, of_lines = np.split(kinds.ravel(), [len(theirs)])
        item = np.full(len(kinds), -1)
        item[of_items] = np.arange(len(theirs))
        return item[of_lines], np.bincount(of_items, minlength=len(kinds))[of_lines]

    def _shown(self, lines: Mask) -> str:
        own, line = self.pairs[0][0], int(lines.argmax())
        return f"{own.place(line)} holds {listing([own[line]])}"


def _tells_items_apart(column: Column) -> bool:
    """Say whether a column has too many values to be votes, and is no measurement or index."""
    if not column.exact or names.is_unnamed(column.name) or names.is_opinion_name(column.name):
        return False
    is_varied = len(column.values) > min(MAX_CLASSES, max(3, len(column) / 2))
    return is_varied and not any(map(is_fraction, column.values[:20]))
