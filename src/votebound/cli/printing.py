"""Printing. Names from users' files are shown as text, never taken as markup or escape codes.

What the commands print.
"""

import json
import logging
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
WIDEST = 100


def plain(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "") -> None:
    print(plain(text))


def complain(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields, default=str))


def print_fields(fields: Sequence[tuple[str, str]]) -> None:
    """Print labeled paragraphs, wrapped on a terminal."""
    margin = max(len(label) + 2 if label else 0 for label, _ in fields)
    width = min(shutil.get_terminal_size().columns, WIDEST) if sys.stdout.isatty() else sys.maxsize
    for label, text in fields:
        lines = textwrap.wrap(plain(text), max(20, width - margin - 2), break_on_hyphens=False)
        print(f"  {label:<{margin}}" + f"\n  {'':<{margin}}".join(lines))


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
