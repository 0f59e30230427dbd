"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io.columns import ArrowCells, Coded
from votebound_io.formats import PLAIN_TEXT, extension, text
from votebound_io.formats.grid import HEAD, Block, Row, read_grid
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Table

# On a tie the comma loses, since it also turns up in decimals and in text.
_SEPARATORS = "\t;|,"
_EVEN, _FEWEST_LINES = 0.8, 4  # the share and number of lines that show a table
_BULK_CELLS = 1 << 20
_BULK_LINES = 256  # the fewest that are parsed at once
_JOINED_TEXTS = 4096  # searched at once
_LINE_CELLS = 20  # a line takes as much memory as this many further cells

# A `'` keeps a spreadsheet from running a cell as a formula. Numbers and identifiers need none.
_NUMBER = r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
_IDENTIFIER = r"[+@-](\w*|[^\W\d][\w.-]*)"
# A value that already has `'` before such text gets one more, so that reading gives it back.
_NEEDS_MARK = re.compile(rf"'*(?!({_NUMBER}|{_IDENTIFIER})\Z)[=+@\t\r-]")
_RISKY_START = re.compile(r"\0['=+@\t\r-]")


def read(path: Path, options: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    text.check_lines(path, quoted=True)
    with text.open_text(path, options.encoding) as lines:
        head = [text.first_text(lines.readline()), *islice(lines, 2 * HEAD - 1)]
        if declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', head[0], re.IGNORECASE):
            separator = declared[1]
            head[0] = "\n"
        else:
            separator = find_separator(head, path)
        source = _Source(chain(head, lines), separator)
        table = read_grid(source.rows(), "line", options, bulk=source.blocks)
    return replace(table, columns=[_unescaped(column) for column in table.columns])


def has_even_rows(path: Path, encoding: str) -> bool:
    """Tell whether a separator cuts nearly all the first lines alike, as it does not with prose."""
    with suppress(text.EncodingError), text.open_text(path, encoding) as lines:
        head = [lines.readline(limits.MB) for _ in range(2 * HEAD)]
        share, _ = _evenness(head, find_separator(head, path))
        return share >= _EVEN and bool(head[_FEWEST_LINES - 1])
    return False


def escaped(text: str) -> str:
    return "'" + text if _NEEDS_MARK.match(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _NEEDS_MARK.match(text) else text


def may_need_mark(texts: Iterable[str]) -> bool:
    """Tell quickly whether `escaped` or `unescaped` could change any of many texts."""
    texts = iter(texts)
    while some := list(islice(texts, _JOINED_TEXTS)):
        if _RISKY_START.search("\0" + "\0".join(some)):
            return True
    return False


def _unescaped(column: Column) -> Column:
    if may_need_mark(column.values):
        column = column.with_values([unescaped(value) for value in column.values])
    return replace(column, name=unescaped(column.name).strip())


def find_separator(head: list[str], path: Path) -> str:
    best = max(_SEPARATORS, key=lambda separator: _evenness(head, separator))
    share, _ = _evenness(head, best)
    # R and NumPy separate by spaces. Text has them too, so every line must have as many.
    if share < _EVEN and extension(path, PLAIN_TEXT) and _evenness(head, " ")[0] == 1:
        return " "
    return best if share else ","


def _evenness(head: list[str], separator: str) -> tuple[float, int]:
    """Return the share of rows that a separator cuts into the usual width, and that width."""
    if not any(separator in line for line in head):
        return 0, 0
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # reading the rows reports it, with the line
        for cells in filter(None, csv.reader(head, delimiter=separator, skipinitialspace=True)):
            widths[len(cells)] += 1
    count, width = max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))
    return count / max(widths.total(), 1), width


class _Source:
    """The lines of a file, taken a row at a time or in bulk."""

    def __init__(self, lines: Iterator[str], separator: str) -> None:
        self.lines = lines
        self.separator = separator
        self.returned: deque[str] = deque()  # lines that were not plain enough for bulk
        self.start = 1  # the number of the next line

    def rows(self) -> Iterator[Row]:
        # Without `strict`, a stray quote would swallow the rows after it in silence.
        reader = csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        read = 0
        try:
            for cells in reader:
                start = self.start
                self.start += reader.line_num - read
                read = reader.line_num
                yield start, cells
        except csv.Error as error:
            if "field limit" in str(error):
                cell = f"the cell that starts on line {self.start}, whose quote may not be closed,"
                raise limits.too_long(cell) from error
            raise InputError(
                f"line {self.start} has a quote that is not closed at the end of its cell ({error})"
            ) from error

    def _lines(self) -> Iterator[str]:
        while line := self.returned.popleft() if self.returned else next(self.lines, ""):
            yield line

    def blocks(self, header: list[str]) -> Iterator[Block]:
        """Yield the next rows for as long as they are plain, and are not the header again."""
        count = max(_BULK_CELLS // (len(header) + _LINE_CELLS), _BULK_LINES)
        while not self.returned and (lines := list(islice(self.lines, count))):
            columns = _parse_plain(lines, self.separator, len(header))
            if columns is None or all(map(_holds, columns, header)):
                self.returned.extend(lines)
            else:
                self.start += len(lines)
                yield range(self.start - len(lines), self.start), columns


def _holds(column: Coded, name: str) -> bool:
    values, _ = column
    return name.strip() in map(str.strip, values)


def _parse_plain(lines: list[str], separator: str, width: int) -> list[Coded] | None:
    """Return the columns in these lines, or None if any line needs a closer look.

    Arrow is several times as fast as the csv module, but it knows no line numbers and forgives
    stray quotes. So it gets only lines that are one full row each, which both read alike.
    """
    import pyarrow as pa
    from pyarrow import csv

    joined = "".join(lines)
    if not _is_plain(joined, separator):
        return None
    names = [str(at) for at in range(width)]
    coded = pa.dictionary(pa.int32(), pa.string())
    try:
        data = joined.encode()
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=dict.fromkeys(names, coded)),
        )
    except (pa.ArrowException, ValueError, OverflowError):
        return None
    if table.num_rows != len(lines):
        return None
    chunks = [column.combine_chunks() for column in table.columns]
    return [(ArrowCells(c.dictionary), np.asarray(np.from_dlpack(c.indices))) for c in chunks]


def _is_plain(lines: str, separator: str) -> bool:
    """Tell whether each quote belongs to a cell that is quoted whole and stays on its line."""
    edge = rf"[^{re.escape(separator)}\r\n]"
    quoted = rf'"(?<!{edge}")[^"\r\n]*+(?:""[^"\r\n]*+)*+"(?!{edge})'
    return separator != " " and ('"' not in lines or '"' not in re.sub(quoted, "", lines))
