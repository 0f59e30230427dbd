"""CSV and TSV, with any of the usual separators."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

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
_JOINED_TEXTS = 4096  # searched at once
_PIECE = 1 << 22  # characters that are parsed at once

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
        source = _Source(head, lines, separator)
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

    def __init__(self, head: list[str], file: IO[str], separator: str) -> None:
        self.file = file
        self.separator = separator
        self.returned = deque(head)  # lines that have been read, and are to be taken as rows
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
        while line := self.returned.popleft() if self.returned else self.file.readline():
            yield line

    def blocks(self, header: list[str]) -> Iterator[Block]:
        """Yield the next rows for as long as they are plain, and are not the header again."""
        while not self.returned and (lines := self.file.read(_PIECE) + self.file.readline()):
            columns = _parse_plain(lines, self.separator, len(header))
            if columns is None or _may_repeat(header, lines, columns):
                self.returned.extend(io.StringIO(lines, newline=""))
            else:
                first, self.start = self.start, self.start + len(columns[0][1])
                yield range(first, self.start), columns


def _may_repeat(header: list[str], lines: str, columns: list[Coded]) -> bool:
    """Tell whether each column holds its own name. Most often the text alone shows that not."""
    names = [name.strip() for name in header]
    return all(name.replace('"', '""') in lines for name in names) and all(
        name in map(str.strip, values) for name, (values, _) in zip(names, columns, strict=True)
    )


def _parse_plain(lines: str, separator: str, width: int) -> list[Coded] | None:
    """Return the columns in these lines, or None if any line needs a closer look.

    Arrow is several times as fast as the csv module, but it knows no line numbers and forgives
    stray quotes. So it gets only lines that are one full row each, which both read alike.
    """
    import pyarrow as pa
    from pyarrow import csv

    names = [str(at) for at in range(width)]
    coded = pa.dictionary(pa.int32(), pa.string())
    try:
        data = lines.encode()
        if separator == " " or not separator.isascii() or not _has_whole_quotes(data, separator):
            return None
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=dict.fromkeys(names, coded)),
            memory_pool=pa.system_memory_pool(),  # Arrow's own would keep what it no longer needs
        )
        chunks = [column.chunk(0) for column in table.columns]  # one block gives one chunk
    except (pa.ArrowException, ValueError, OverflowError, IndexError):
        return None
    # A blank line or a line break in quotes leaves fewer rows than lines.
    if len(chunks[0]) != _count_lines(data):
        return None
    return [(ArrowCells(c.dictionary), np.asarray(np.from_dlpack(c.indices))) for c in chunks]


def _count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        ends[:-1] |= (codes[:-1] == ord("\r")) & ~ends[1:]
    return int(np.count_nonzero(ends[:-1])) + 1


def _has_whole_quotes(data: bytes, separator: str) -> bool:
    """Tell whether each quote belongs to a cell that is quoted whole."""
    if b'"' not in data:
        return True
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # Quotes open and close by turns. A doubled one closes, and opens again at once.
    outside = codes[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    edges = f'{separator}\r\n"'.encode()
    return len(quotes) % 2 == 0 and not outside.tobytes().translate(None, delete=edges)
