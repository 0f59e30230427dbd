"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from votebound.errors import InputError
from votebound.reading.formats.grid import HEAD, Row, read_grid
from votebound.reading.formats.text import text_lines
from votebound.reading.options import ReadOptions
from votebound.reading.table import Table

# On a tie the comma loses, since it also turns up in decimals and in text.
_SEPARATORS = "\t;|,"
_LONGEST_CELL = 1 << 24


def read(path: Path, options: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with text_lines(path, options.encoding) as lines:
        head = list(islice(lines, 2 * HEAD))
        if declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', head[0], re.IGNORECASE):
            separator, head[0] = declared[1], "\n"
        else:
            separator = max(_SEPARATORS, key=lambda separator: _evenness(head, separator))
            if not _evenness(head, separator)[0]:
                separator = ","
        return read_grid(_rows(chain(head, lines), separator), "line", options)


def _evenness(head: list[str], separator: str) -> tuple[float, int]:
    """The share of rows that this separator cuts into one same number of cells, and that number."""
    if not any(separator in line for line in head):
        return 0, 0
    rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
    widths = Counter(len(cells) for cells in rows if cells)
    count, width = max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))
    return count / max(widths.total(), 1), width


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    # Without `strict`, a stray quote would swallow the rows after it in silence.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {start} has a quote that is not closed at the end of its cell ({error})"
        ) from error
