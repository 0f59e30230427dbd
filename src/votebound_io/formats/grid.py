"""Finding the table in rows of cells as people lay them out, under titles and above footers."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, dropwhile, islice

import numpy as np

from votebound_core.errors import InputError
from votebound_core.limits import check_columns
from votebound_core.notes import note
from votebound_io.cells import MARKERS, fold, listing
from votebound_io.columns import Coded, Collector
from votebound_io.names import bare, role_names
from votebound_io.options import ReadOptions
from votebound_io.table import Places, Table

Row = tuple[int, list[str]]  # the number that the user sees, and the cells
Block = tuple[range, list[Coded]]  # the same for many full rows, by column
Bulk = Callable[[list[str]], Iterator[Block]]  # given the header, takes the next rows in blocks

HEAD = 30  # the rows in which the header is looked for
_FOOT = 10  # the most rows in a footer
_ROWS_ABOVE_FOOTER = 100  # the rows that show what the first column usually holds
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_LEFT_OFF = {"approve", "reject"}  # MTurk's last two headers, under which it writes no cells
_ROW_COST = 10  # parsing a row takes as long as this many further cells
# In cells. Fewer are read a row at a time before Arrow has loaded.
_BULK_AFTER = 250_000


def read_grid(
    rows: Iterator[Row],
    unit: str,
    options: ReadOptions,
    ragged: bool = False,
    bulk: Bulk | None = None,
) -> Table:
    """Read the table in these rows. With `ragged`, a row may stop at its last filled cell."""
    rows = dropwhile(lambda row: not _filled(row[1]), rows)
    head = []
    for number, cells in islice(rows, HEAD + 1):
        check_columns(len(cells))
        head.append((number, cells))
    if not head:
        raise InputError("the file is empty")
    at = _find_header([cells for _, cells in head], options)
    number, header = head[at]
    below = [cells for _, cells in head[at + 1 :]]
    if _is_data(_trimmed(header), below, options):
        raise InputError(
            f"has no header: {unit} {number} holds {listing(header, 4)}, like the "
            "rows below it; add a first row that names each column"
        )
    body = _Body(head[at], _width(header, below), unit, ragged, options)
    if at:
        body.left_out["title_left_out"].append(number)
    body.read(chain(head[at + 1 :], rows), bulk)
    return _without_footer(body.table())


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - list(map(str.strip, cells)).count("")


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _find_header(head: list[list[str]], options: ReadOptions) -> int:
    """Find the first row that is half full, unless it is a title over a row of known names."""
    filled = [_filled(cells) for cells in head]
    first = next(at for at, count in enumerate(filled) if 2 * count >= max(filled))
    roles = role_names(options)
    if filled[first] < max(filled):
        for at in range(first, len(head)):
            known = not roles.isdisjoint(map(bare, head[at]))
            if known and (at == first or filled[at] > max(filled[first:at])):
                return at
    return first


def _is_data(header: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """Tell whether the row taken for a header holds only votes, perhaps after an id."""
    names = list(filter(None, map(str.strip, header)))
    if set(names) & set(options.labelers or ()) or role_names(options) & set(map(bare, names)):
        return False
    if len(names) > 1:
        counting = list(map(str, range(len(names) + 1)))
        if names in (counting[:-1], counting[1:]):
            return False  # pandas calls columns 0, 1, 2, which may be the classes too
        below = [cells for cells in below if cells != header]
        starts_with_id = any(map(str.isdigit, names[0]))
        names = names[1:] if starts_with_id else names
    return set(names) <= set(map(str.strip, chain.from_iterable(below)))


def _width(header: list[str], below: list[list[str]]) -> int:
    """Count the header's cells, without a remark that stands beyond an empty column."""
    rows = [header, *below]
    width = len(_trimmed(header))
    for gap in range(1, width):
        if header[gap].strip() or not _filled(header[:gap]):
            continue
        beyond = [cells[gap:] for cells in rows if _filled(cells[gap:])]
        is_empty_column = not any(cells[0].strip() for cells in beyond)
        if is_empty_column and 2 * len(beyond) <= len(rows) and any(map(_is_remark, header[gap:])):
            return gap
    return width


class _Body:
    """The rows under a header."""

    def __init__(
        self, header: Row, width: int, unit: str, ragged: bool, options: ReadOptions
    ) -> None:
        self.start, cells = header
        self.header = cells[:width]
        self.padded_width = len(cells)  # a spreadsheet pads the header out to any remark
        is_mturk = set(map(bare, self.header[-2:])) == _LEFT_OFF
        self.shortest = width - len(_LEFT_OFF) if is_mturk else width
        self.unit = unit
        self.ragged = ragged
        self.numbers = array("I")
        self.left_out: dict[str, list[int]] = defaultdict(list)  # rows, by the code of their note
        if _filled(cells[width:]):
            self.left_out["remarks_left_out"].append(self.start)
        self.footer: list[Row] = []  # short rows of text, which no full row may follow
        self.collector = Collector(options)
        for name in self.header:
            self.collector.add_column(name)

    def read(self, rows: Iterator[Row], bulk: Bulk | None) -> None:
        header = self.header
        width = len(header)
        may_repeat = not any(map(str.isdigit, header))  # a row of votes may equal `0,1,2`
        block_cells = self.collector.block_cells
        block: list[str] = []
        for number, cells in rows:
            if len(cells) != width or self.footer:
                cells = self._fit(number, cells)
            if cells == header and may_repeat:
                self.left_out["repeated_headers_left_out"].append(number)
            elif cells:
                block += cells
                self.numbers.append(number)
            if len(block) >= block_cells:
                self.collector.add_rows(block)
                block = []
                self._read_in_bulk(bulk)
        self.collector.add_rows(block)

    def _read_in_bulk(self, bulk: Bulk | None) -> None:
        width = len(self.header)
        is_large = self.collector.rows * (width + _ROW_COST) >= _BULK_AFTER
        if bulk is None or width == 1 or not is_large:
            return
        for numbers, columns in bulk(self.header):
            self.collector.add_coded(columns)
            self.numbers.frombytes(np.arange(numbers.start, numbers.stop, dtype="I").tobytes())

    def table(self) -> Table:
        if self.footer:
            self.left_out["footer_left_out"].append(self.footer[0][0])
        notes = [
            note(code, count=len(numbers), place=f"{self.unit} {numbers[0]}")
            for code, numbers in self.left_out.items()
        ]
        places = Places(self.unit, np.array(self.numbers, dtype=np.uint32))
        table = Table(self.collector.finish(places), tuple(notes))
        if "remarks_left_out" in self.left_out:  # they may go on below the table
            return _rows_before(table, table.rows)
        return table

    def _fit(self, number: int, cells: list[str]) -> list[str]:
        """Return the row at the header's width, or no cells if it is not a row of the table."""
        width = len(self.header)
        kept = _trimmed(cells)
        is_blank_line = len(cells) <= 1 and not self.ragged
        if not kept and (self.footer or is_blank_line):
            return []
        if len(kept) > width:
            from_sheet = self.ragged or len(cells) == self.padded_width
            stands_apart = not kept[width].strip() or _is_remark(kept[width])
            if not (from_sheet and stands_apart):
                raise self._uneven(number, kept)
            self.left_out["remarks_left_out"].append(number)
            kept = _trimmed(kept[:width])
        if len(cells) >= self.shortest or self.ragged or not kept:
            if self.footer:
                raise self._uneven(*self.footer[0])
            return kept + [""] * (width - len(kept))
        if len(kept) == 1 and kept[0].startswith("# "):
            self.left_out["comments_left_out"].append(number)
        elif len(self.footer) < _FOOT and _is_short_footer(kept):
            self.footer.append((number, cells))
        else:
            raise self._uneven(number, cells)
        return []

    def _uneven(self, number: int, cells: list[str]) -> InputError:
        noun = "cell" if len(cells) == 1 else "cells"
        return InputError(
            f"{self.unit} {number} has {len(cells)} {noun}, but the header "
            f"on {self.unit} {self.start} has {len(self.header)}; it starts {listing(cells[:3])}"
        )


def _is_short_footer(cells: list[str]) -> bool:
    """Tell whether a row with too few cells is a footer, and not a row that was cut short."""
    text = cells[0].strip()
    return bool(_TOTAL.fullmatch(text)) or (len(cells) == 1 and _is_remark(text))


def _is_remark(text: str) -> bool:
    return text.startswith(("#", "```")) or (" " in text and any(map(str.isalpha, text)))


def _without_footer(table: Table) -> Table:
    """Drop last rows of full width that hold a total or a remark instead of an item."""
    start = table.rows
    for row in range(table.rows - 1, max(table.rows - _FOOT, 0), -1):
        if _is_footer(table, row):
            start = row
        elif any(column[row] for column in table.columns):
            break
    if start == table.rows:
        return table
    first = table.columns[0]
    # Where ids or classes are phrases too, a phrase on the last row is one of them.
    above = {first[row] for row in range(max(start - _ROWS_ABOVE_FOOTER, 0), start)}
    if not _TOTAL.fullmatch(first[start]) and any(map(_is_remark, above)):
        return table
    left_out = note("footer_left_out", count=table.rows - start, place=first.places.name(start))
    return _rows_before(table, start).noting(left_out)


def _rows_before(table: Table, end: int) -> Table:
    """Keep the rows before this one, up to the last that is not empty."""
    last = np.flatnonzero(~table.empty_rows()[:end]).max(initial=-1)
    return table.keep(np.arange(table.rows) <= last)


def _is_footer(table: Table, row: int) -> bool:
    first, *rest = table.columns
    text = first[row]
    if np.count_nonzero(first.index == first.index[row]) > 1 or fold(text) in MARKERS:
        return False
    filled = [column for column in rest if column[row]]
    if not _TOTAL.fullmatch(text):
        return bool(rest) and not filled and _is_remark(text)
    # An item may be called "mean"; a total has a figure that no other row holds.
    unique = "".join(column[row] for column in filled if column.counts[column.index[row]] == 1)
    return not filled or any(map(str.isdigit, unique))
