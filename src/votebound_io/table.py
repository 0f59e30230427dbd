"""A table as text, with each column held as its distinct values, and its cells of votes."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from votebound_core.data.votes import Floats, Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_core.notes import Note
from votebound_io.cells import fold, listing, number, option
from votebound_io.names import bare, is_unnamed, positions

SAMPLE_CELLS = 2_000_000  # a guess looks at no more cells than about this,
_SAMPLE_ITEMS = 200  # unless that would be fewer items than this


@dataclass(frozen=True, eq=False)
class Places:
    """The number of each row as the user's editor or spreadsheet shows it, for messages."""

    unit: str = "row"
    numbers: Ints | None = None  # None counts from 1

    def name(self, row: int) -> str:
        return f"{self.unit} {row + 1 if self.numbers is None else self.numbers[row]}"

    def take(self, rows: Ints) -> "Places":
        return Places(self.unit, rows + 1 if self.numbers is None else self.numbers[rows])


@dataclass(frozen=True, eq=False)
class Column:
    """Row `i` holds `values[index[i]]`. The values are distinct, stripped and all in use."""

    name: str
    values: Sequence[str]
    index: Ints
    places: Places = field(default_factory=Places)
    # False for a column of very many scores, which keeps only each one's side of the threshold.
    exact: bool = True
    scores: Floats | None = None  # if these are needed: each row's that `values` lacks, or else NaN

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.index[row])]

    @cached_property
    def keys(self) -> list[str]:
        return [fold(value) for value in self.values]

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.index, minlength=len(self.values)).tolist())

    @property
    def filled_values(self) -> int:
        return len(self.values) - ("" in self.values)

    @property
    def filled_cells(self) -> int:
        return int(np.count_nonzero(~self.empty()))

    def holds(self, keys: Container[str]) -> Mask:
        """The rows that hold one of these keys."""
        return np.array([key in keys for key in self.keys], dtype=bool)[self.index]

    def numbers(self, blank: Container[str]) -> Floats:
        """Each row's number, with NaN for a word or for one of these keys."""
        found = np.array([None if key in blank else number(key) for key in self.keys], float)
        found = found[self.index]
        if self.scores is not None:
            np.copyto(found, self.scores, where=~np.isnan(self.scores + found))
        return found

    def empty(self) -> Mask:
        """The rows with nothing typed. Unlike `holds`, this is quick on a column of ids."""
        if "" not in self.values:
            return np.zeros(len(self), dtype=bool)
        return np.equal(self.index, self.values.index(""))

    def cells(self) -> list[str]:
        return list(map(self.values.__getitem__, self.index.tolist()))

    def place(self, row: int) -> str:
        return f"{self.places.name(row)}, column {self.name!r}"

    def first(self, keys: Container[str]) -> str:
        """The place and text of the first cell that holds one of these keys, for a message."""
        row = int(self.holds(keys).argmax())
        return f"{self.place(row)} holds {listing([self[row]])}"

    def take(self, rows: Ints, places: Places) -> "Column":
        taken = tidy_column(self.name, self.values, self.index[rows], places)
        scores = None if self.scores is None else self.scores[rows]
        return replace(taken, exact=self.exact, scores=scores)

    def with_values(self, values: Sequence[str]) -> "Column":
        """Return this column with each of its distinct values replaced."""
        tidy = tidy_column(self.name, values, self.index, self.places)
        return replace(self, values=tidy.values, index=tidy.index)

    def with_index(self, index: Ints) -> "Column":
        """Return this column with each row's position among its values replaced."""
        return replace(self, index=index).with_values(self.values)

    def only(self, rows: Mask) -> "Column":
        """Return this column with all other rows emptied."""
        index = np.where(rows, self.index.astype(np.int64), len(self.values))
        return replace(self, index=index).with_values([*self.values, ""])


def one_of(name: str, columns: Sequence[Column]) -> str:
    """Spell out an option once for each column that it could name, for a message."""
    return " or ".join(option(name, column.name) for column in columns[:12])


def tidy_column(
    name: str, values: Sequence[str], index: Ints, places: Places, are_distinct: bool = False
) -> Column:
    """Make a column from values that may be padded, repeated or unused."""
    given, values = values, list(map(str.strip, values))
    used = np.zeros(len(values), dtype=bool)
    used[index] = True
    if used.all() and ((are_distinct and values == given) or len(set(values)) == len(values)):
        index = index.astype(np.min_scalar_type(len(values)), copy=False)
        return Column(name, values, index, places)
    codes: dict[str, int] = {}
    recode = [
        codes.setdefault(value, len(codes)) if is_used else 0
        for value, is_used in zip(values, used.tolist(), strict=True)
    ]
    index = np.array(recode, np.min_scalar_type(len(codes)))[index]
    return Column(name, list(codes), index, places)


def text_column(name: str, cells: Sequence[str], places: Places) -> Column:
    """Make a column from one cell for each row."""
    codes = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    index = np.fromiter(map(codes.__getitem__, cells), dtype=np.uint32, count=len(cells))
    return tidy_column(name, list(codes), index, places)


def end_to_end(
    columns: Sequence[Column | None], lengths: Sequence[int], places: Places | None = None
) -> Column:
    """Put columns end to end. One that a table lacks is empty in that table's rows."""
    values, index, scores = [""], [], []
    present = [column for column in columns if column is not None]
    has_scores = any(column.scores is not None for column in present)
    for column, length in zip(columns, lengths, strict=True):
        if column is None:
            index.append(np.zeros(length, dtype=np.int64))
        else:
            index.append(column.index.astype(np.int64) + len(values))
            values += column.values
        if has_scores:
            own = None if column is None else column.scores
            scores.append(np.full(length, np.nan) if own is None else own)
    joined = tidy_column(present[0].name, values, np.concatenate(index), places or Places())
    is_exact = all(column.exact for column in present)
    return replace(joined, exact=is_exact, scores=np.concatenate(scores) if scores else None)


def in_order_met(column: Column) -> tuple[Ints, Ints]:
    """Number the values by first appearance. Return each one's first row, and each row's number."""
    first = np.full(len(column.values), len(column))
    np.minimum.at(first, column.index, np.arange(len(column)))
    order = first.argsort()
    return first[order], order.argsort().astype(np.int32)[column.index]


def count_distinct(numbers: Ints) -> int:
    """Count the different numbers, which a sort does far quicker than `np.unique`."""
    return int(np.count_nonzero(np.diff(np.sort(numbers)))) + (len(numbers) > 0)


def count_pairs(first: Column, second: Column) -> int:
    """Count the different pairs of values that two columns hold."""
    return count_distinct(first.index.astype(np.int64) * len(second.values) + second.index)


def varies(column: Column, within: Ints, as_typed: bool = False) -> bool:
    """Say whether two filled cells differ in rows that have the same number in `within`."""
    cells = column.index
    if len(column.values) <= MAX_CLASSES and not as_typed:
        cells = np.unique(column.keys, return_inverse=True)[1].astype(np.uint8)[cells]
    if (empty := column.empty()).any():
        cells, within = cells[~empty], within[~empty]
    one = np.zeros(int(within.max(initial=0)) + 1, dtype=cells.dtype)
    one[within] = cells
    return bool((one[within] != cells).any())


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length, and what the file's reader has to say about them."""

    columns: Sequence[Column]
    notes: tuple[Note, ...] = ()
    matrix: bool = False  # the format itself says that the columns are labelers
    classes: tuple[str, ...] | None = None  # where the format lists them
    counts_from_zero: bool = False  # pandas' default index numbered the rows, and is no column

    def __post_init__(self) -> None:
        named = Counter(name for name in self.names if not is_unnamed(name))
        if repeated := [name for name, count in named.items() if count > 1]:
            raise InputError(
                f"the first row repeats {listing(repeated)}, so the table has no header that "
                "gives each column a name of its own"
            )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def headers(self) -> str:
        return f"the headers are {listing(self.names, 40)}"

    def find(self, name: str | None) -> Column | None:
        at = None if name is None else positions([name], self.names)[0]
        return None if at is None else self.columns[at]

    def require(self, name: str, option: str) -> Column:
        column = self.find(name)
        if column is None:
            raise InputError(f"`{option} {name}` names no column; {self.headers}")
        return column

    def called(self, usual: Sequence[str]) -> list[Column]:
        """The columns with one of these usual headers, the likeliest first."""
        found = [column for column in self.columns if bare(column.name) in usual]
        return sorted(found, key=lambda c: (usual.index(bare(c.name)), c.name not in usual))

    def without(self, columns: Iterable[Column | None]) -> "Table":
        gone = set(columns)
        return replace(self, columns=[column for column in self.columns if column not in gone])

    def noting(self, *notes: Note) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def empty_rows(self) -> Mask:
        empty = np.ones(self.rows, dtype=bool)
        for column in self.columns:
            empty &= column.empty()
            if not empty.any():
                break
        return empty

    def keep(self, wanted: Mask) -> "Table":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def take(self, rows: Ints) -> "Table":
        places = self.columns[0].places.take(rows)
        return replace(self, columns=[column.take(rows, places) for column in self.columns])


@dataclass(frozen=True, eq=False)
class VoteCells:
    """A column for each labeler, or else one column with each row's item and labeler."""

    labelers: tuple[str, ...]
    columns: Sequence[Column]
    n_items: int
    item_of: Ints | None = None
    labeler_of: Ints | None = None
    beside: Sequence[Column] = ()  # columns with the same rows that may hold the confidences

    @classmethod
    def wide(cls, columns: Sequence[Column], n_items: int) -> "VoteCells":
        return cls(tuple(column.name for column in columns), columns, n_items)

    def column_of(self, labeler: int) -> Column:
        return self.columns[labeler if self.labeler_of is None else 0]

    def rows_of(self, labeler: int, items: Mask) -> Mask:
        """Say which rows of a labeler's column hold its votes on these items."""
        if self.item_of is None or self.labeler_of is None:
            return items
        return items[self.item_of] & np.equal(self.labeler_of, labeler)

    def sample(self, items: Mask, most_cells: int = SAMPLE_CELLS) -> "SampledCells":
        """Return the cells of these items, or of an even spread of them if they are many."""
        cells = sum(map(len, self.columns))
        chosen = spread(items, max(_SAMPLE_ITEMS, most_cells * self.n_items // max(1, cells)))
        if self.item_of is None or self.labeler_of is None:
            rows = chosen
            owners = np.tile(chosen, len(self.columns))
            labelers: Ints = np.repeat(np.arange(len(self.columns)), len(chosen))
        else:
            rows = np.flatnonzero(np.isin(self.item_of, chosen))
            owners, labelers = self.item_of[rows], self.labeler_of[rows]
        keys: dict[str, int] = {}
        found = [np.empty(0, dtype=np.int32)]
        for column in self.columns:
            codes = [keys.setdefault(key, len(keys)) for key in column.keys]
            found.append(np.array(codes, dtype=np.int32)[column.index[rows]])
        return SampledCells(owners.astype(np.int64), labelers, np.concatenate(found), list(keys))


@dataclass(frozen=True, eq=False)
class SampledCells:
    """Some cells, each with its item, its labeler and the position of its value in `keys`."""

    items: Ints
    labelers: Ints
    codes: Ints
    keys: list[str]

    def holds(self, keys: Container[str]) -> Mask:
        return np.array([key in keys for key in self.keys], dtype=bool)[self.codes]


def spread(rows: Mask, most: int) -> Ints:
    """Return the rows of a mask, thinned evenly to at most this many."""
    found = np.flatnonzero(rows)
    return found if len(found) <= most else found[np.arange(most) * len(found) // most]
