"""Printing. Names from users' files are shown as text, never taken as markup or escape codes."""

import json
import logging
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from votebound.views import Block, Section, TextTable

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
NARROWEST, WIDEST = 20, 100  # of a wrapped paragraph


def plain(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "") -> None:
    print(plain(text))


def complain(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields, default=str))


def show(*blocks: Block) -> None:
    """Print what the views have worded, with an empty line between blocks."""
    for at, block in enumerate(blocks):
        if at:
            say()
        if isinstance(block, Section):
            say(block.heading)
            print_fields(block.paragraphs)
            for table in block.tables:
                say()
                _print_captioned(table, indent=2)
        elif isinstance(block, TextTable):
            _print_captioned(block, indent=0)
        else:
            say(block)


def print_fields(fields: Sequence[tuple[str, str]]) -> None:
    """Print labeled paragraphs, with their texts in line."""
    margin = max(len(label) for label, _ in fields) + 2
    for label, text in fields:
        _print_wrapped(f"  {label:<{margin}}", text)


def _print_captioned(table: TextTable, indent: int) -> None:
    print_table(table.header, table.rows, indent)
    if table.caption:
        _print_wrapped(" " * indent, table.caption)


def _print_wrapped(start: str, text: str) -> None:
    """Only a terminal gets wrapped lines, so that a search of piped output finds whole phrases."""
    width = min(shutil.get_terminal_size().columns, WIDEST) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(plain(text), max(NARROWEST, width - len(start)), break_on_hyphens=False)
    print(start + ("\n" + " " * len(start)).join(lines))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 0) -> None:
    cells = [[plain(_cell(value)) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from votebound_io.writing import write_csv

    write_csv(sys.stdout, header, rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else str(value)


class LogHandler(logging.Handler):
    """One line for each record, with the time unless a person is watching."""

    def emit(self, record: logging.LogRecord) -> None:
        stamp = "" if sys.stderr.isatty() else time.strftime("%Y-%m-%d %H:%M:%S ")
        complain(stamp + " ".join(record.getMessage().split()))
