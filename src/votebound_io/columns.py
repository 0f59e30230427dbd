"""Turning cells into columns, a block at a time and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count, filterfalse, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votebound_core.data.votes import Floats, Ints
from votebound_core.limits import check_shape
from votebound_io.cells import blank_keys, is_number, number, spell
from votebound_io.names import bare, may_hold_confidences, role_names
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Places, tidy_column

# A column with more distinct values than this does not hold classes. Of any further score in it,
# only the side of the threshold is kept, so that a table of scores takes no more room than votes.
# Where a score's own value is needed, it is kept as a number and not as text.
MANY_VALUES = 1000
_LONG_TEXT = 100  # characters; many values that are so long on average are kept as UTF-8
_BLOCK = 1 << 16  # cells; few enough to stay in the processor's cache
_BLOCK_ROWS = 128  # the fewest rows in a block

Coded = tuple[Sequence[str], Ints]  # distinct cells, and the position of each row's among them


class ArrowCells(Sequence[str]):
    """Strings that stay in Arrow, so that scores need not become Python objects."""

    def __init__(self, strings: Any) -> None:
        self._strings = strings

    def __len__(self) -> int:
        return len(self._strings)

    def __getitem__(self, at: Any) -> Any:
        found = self._strings[at]
        return found.to_pylist() if isinstance(at, slice) else found.as_py()

    def __iter__(self) -> Iterator[str]:
        return iter(self._strings.to_pylist())

    def numbers(self) -> Floats:
        """Return each cell's number, with a decimal point or comma, or else NaN."""
        import pyarrow.compute as pc  # slow to import

        cells = pc.replace_substring(pc.utf8_trim_whitespace(self._strings), ",", ".")
        is_plain = pc.match_substring_regex(cells, r"^-?\d*\.?\d+([eE][+-]?\d\d?)?$")
        plain = np.from_dlpack(is_plain.cast("uint8")).astype(bool)
        numbers = np.empty(len(cells))
        numbers[plain] = np.from_dlpack(pc.filter(cells, is_plain).cast("float64"))
        numbers[~plain] = list(map(_number_in, pc.filter(cells, pc.invert(is_plain)).to_pylist()))
        return numbers


class _LongTexts(Sequence[str]):
    """Distinct texts as UTF-8, where as strings they could take up to four times the room."""

    def __init__(self) -> None:
        self._codes: dict[bytes, int] = {}

    def add(self, cells: Iterable[str]) -> Ints:
        """Take in any new cells, and return the position of each cell."""
        encoded = (cell.strip().encode(errors="surrogatepass") for cell in cells)
        codes = (self._codes.setdefault(each, len(self._codes)) for each in encoded)
        return np.fromiter(codes, dtype=np.uint32)

    @cached_property
    def _texts(self) -> list[bytes]:
        return list(self._codes)  # nothing is read before all has been added

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        return self._texts[at].decode(errors="surrogatepass")

    def __contains__(self, text: Any) -> bool:
        return text.encode(errors="surrogatepass") in self._codes

    def index(self, text: Any, *_: Any) -> int:
        return self._codes[text.encode(errors="surrogatepass")]


def _numbers_in(cells: Sequence[str]) -> Floats:
    """Return each cell's number, or NaN."""
    if isinstance(cells, ArrowCells):
        return cells.numbers()
    try:
        return np.array([cell.replace(",", ".") or "nan" for cell in cells], dtype=float)
    except ValueError:  # there is a word among the scores
        return np.array([_number_in(cell) for cell in cells])


def _number_in(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


class _Codes(dict[str, int]):
    """Numbers the distinct cells of a column in the order in which they come."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        has_scales = options.threshold is None and bool(options.scores or options.cuts)
        # Joined tables are stacked by their text.
        self.exact = bare(name) in role_names(options) or (has_scales and options.join)
        self.exact |= bare(name) in map(bare, options.text + options.rule_text)
        # A text that is put to use would only have to be turned back into strings.
        self.may_be_unused = not (self.exact or options.finds_text)
        self.long_texts: _LongTexts | None = None
        self.keeps_scores = has_scales or may_hold_confidences(name, options)
        self.blocks: list[Ints] = [np.empty(0, dtype=np.uint8)]
        self.scores: list[Floats] = []  # of the last blocks, from the first shared code on
        self.threshold = options.threshold or 0.0
        self.abstentions = [number(key) or 0.0 for key in blank_keys(options.abstain)]
        self.sides: dict[bool, int] = {}  # the code shared by further high scores, and by low ones

    def __missing__(self, cell: str) -> int:
        code = len(self)
        if code == MANY_VALUES:  # a text may happen to be a number, and must not be lost for that
            self.exact |= 2 * sum(is_number(each.strip().lower()) for each in self) < code
        if code >= MANY_VALUES and not self.exact and (high := self._is_high(cell)) is not None:
            if high in self.sides:
                return self.sides[high]
            self.sides[high] = code
        self[cell] = code
        return code

    def _is_high(self, cell: str) -> bool | None:
        """Tell whether a score reaches the threshold. Any other cell gives None."""
        if "." not in cell and "," not in cell and "e-" not in cell:
            return None
        score = _number_in(cell)
        return score >= self.threshold if score % 1 > 0 and score not in self.abstentions else None

    def of_cells(self, cells: Sequence[str]) -> Ints:
        if len(self) < 256:
            with suppress(ValueError):  # the block brought a code that does not fit in a byte
                return np.frombuffer(bytes(map(self.__getitem__, cells)), dtype=np.uint8)
        if self.exact:  # ids are mostly new, and it is quicker to add them all at once
            start = len(self)
            self.update(zip(filterfalse(self.__contains__, cells), count(start)))
            if len(self) == start + len(cells):
                return np.arange(start, len(self), dtype=np.uint32)
        index = np.fromiter(map(self.__getitem__, cells), dtype=np.uint32, count=len(cells))
        return index.astype(np.min_scalar_type(len(self)))

    def of_scores(self, scores: NDArray[Any], cell: Callable[[int], str]) -> Ints:
        """Code numbers, looking only at the text of those that no shared code stands for."""
        high = scores >= self.threshold
        index = np.where(high, self.sides.get(True, -1), self.sides.get(False, -1))
        index[~(scores > np.floor(scores)) | np.isin(scores, self.abstentions)] = -1
        rest = np.flatnonzero(index < 0)
        index[rest] = [self[cell(row)] for row in rest.tolist()]
        return index.astype(np.min_scalar_type(len(self)))

    def add_cells(self, cells: Sequence[str], rows: Ints | slice = slice(None)) -> None:
        """Add a block, given some cells and which of them each row holds."""
        if self.long_texts is not None:
            self.blocks.append(self.long_texts.add(cells)[rows])
            return
        # The first cells show whether the others are scores, which need not be looked at singly.
        first = self.of_cells([] if self.sides or self.exact else cells[: 2 * MANY_VALUES])
        if self.sides:
            scores = _numbers_in(cells)
            index = self.of_scores(scores, cells.__getitem__)
            index[: len(first)] = first
            self.add(index, scores, rows)
        else:
            cells = cells if isinstance(cells, list) else list(cells)
            self.add(first if len(first) == len(cells) else self.of_cells(cells), cells, rows)
            self._pack_long_texts()

    def _pack_long_texts(self) -> None:
        if not self.may_be_unused or self.sides or len(self) < MANY_VALUES:
            return
        if sum(map(len, islice(self, MANY_VALUES))) >= _LONG_TEXT * MANY_VALUES:
            self.long_texts = _LongTexts()
            self.blocks = [self.long_texts.add(self)[np.concatenate(self.blocks)]]
            self.clear()

    def add(self, index: Ints, cells: Any, rows: Ints | slice = slice(None)) -> None:
        """As `add_cells`, given the codes of the cells too."""
        self.blocks.append(index[rows])
        if self.keeps_scores and self.sides:
            shared = np.flatnonzero(np.isin(index, list(self.sides.values())))
            scores = np.full(len(index), np.nan)
            if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
                scores[shared] = cells[shared]
            else:
                scores[shared] = [_number_in(spell(cells[at])) for at in shared]
            self.scores.append(scores[rows])

    def column(self, name: str, places: Places) -> Column:
        """Make the column. This empties the codes and the blocks, to free their memory first."""
        values, index, scores = list(self), np.concatenate(self.blocks), None
        if self.long_texts is not None:
            return Column(name, self.long_texts, index, places)
        if self.scores:
            earlier = np.full(len(index) - sum(map(len, self.scores)), np.nan)
            scores = np.concatenate([earlier, *self.scores])
        for held in (self, self.blocks, self.scores):
            held.clear()
        column = tidy_column(name, values, index, places, are_distinct=True)
        return replace(column, exact=not self.sides, scores=scores)


class Collector:
    """Gathers the columns of a table from blocks of cells, and refuses one past the limits."""

    def __init__(self, options: ReadOptions) -> None:
        self.names: list[str] = []
        self.rows = 0
        self._options = options
        self._labelers = 0
        self._codes: list[_Codes] = []

    def add_column(self, name: str) -> None:
        """Add a column, which is empty in the rows so far."""
        codes = _Codes(name, self._options)
        if not codes.exact:
            self._labelers += 1
        check_shape(self.rows, self._labelers)
        self.names.append(name.strip())
        self._codes.append(codes)
        codes.blocks.append(np.full(self.rows, codes[""] if self.rows else 0, dtype=np.uint8))

    def add_rows(self, cells: Sequence[str]) -> None:
        """Add whole rows, laid end to end."""
        width = len(self.names)
        self.rows += len(cells) // width
        check_shape(self.rows, self._labelers)
        for at, codes in enumerate(self._codes):
            codes.add_cells(cells[at::width])

    def add_coded(self, columns: Sequence[Coded]) -> None:
        """Add whole rows, given as columns."""
        self.rows += len(columns[0][1])
        check_shape(self.rows, self._labelers)
        for codes, (cells, index) in zip(self._codes, columns, strict=True):
            codes.add_cells(cells, index)

    @property
    def block_cells(self) -> int:
        """How many cells to add at once. A wide table needs more, to repay the step per column."""
        return max(_BLOCK, _BLOCK_ROWS * len(self.names))

    def finish(self, places: Places) -> list[Column]:
        parts = zip(self.names, self._codes, strict=True)
        return [codes.column(name, places) for name, codes in parts]


def array_column(name: str, cells: NDArray[Any], options: ReadOptions, places: Places) -> Column:
    """Make a column from a vector of numbers, booleans or strings. NaN is an empty cell."""
    codes = _Codes(name, options)
    for start in range(0, len(cells), _BLOCK):
        block = np.ascontiguousarray(cells[start : start + _BLOCK])
        codes.add(_code_vector(block, codes), block)
    return codes.column(name, places)


def _code_vector(cells: NDArray[Any], codes: _Codes) -> Ints:
    if codes.sides and cells.dtype.kind == "f":
        # The threshold is compared in the cells' own precision, so a float32 0.7 reaches 0.7.
        return codes.of_scores(cells, lambda row: spell(float(str(cells[row]))))
    distinct, index = _small_integers(cells) or np.unique(cells, return_inverse=True)
    if cells.dtype.kind == "f" and cells.itemsize != 8:  # by way of text, for the same reason
        distinct = distinct.astype(str).astype(float)
    # The values are coded in the order in which the rows first hold them.
    first = np.full(len(distinct), len(cells))
    first[index[::-1]] = np.arange(len(cells))[::-1]
    met = first.argsort()[: np.count_nonzero(first < len(cells))]
    found = codes.of_cells([spell(value) for value in distinct[met].tolist()])
    recode = np.zeros(len(distinct), dtype=found.dtype)
    recode[met] = found
    return recode[index]


def _small_integers(cells: NDArray[Any]) -> tuple[NDArray[Any], Ints] | None:
    """Code the usual column of class numbers without sorting it."""
    if cells.dtype.kind not in "iuf":
        return None
    low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
    if not -1 <= low <= high < 127:
        return None
    filled = np.nan_to_num(cells, nan=-2) if cells.dtype.kind == "f" else cells
    whole = filled.astype(np.int8)
    if cells.dtype.kind == "f" and not np.array_equal(whole, filled):
        return None
    # NaN has become -2, so adding 2 gives each cell's position among NaN, -1, 0, 1 and so on.
    return np.array([np.nan, *range(-1, int(high) + 1)]), whole.view(np.uint8) + np.uint8(2)
