"""Everything that users read about a result, worded once, as plain data.

The terminal (cli/printing.py) and the pages (templates/) only lay these types out. In their text,
options and commands stand between backticks.
"""

from collections.abc import Sequence
from typing import NamedTuple

Paragraphs = list[tuple[str, str]]  # each with its label


class TextTable(NamedTuple):
    title: str  # a page's heading for it
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # None is shown as a dash
    caption: str = ""

    @classmethod
    def of_columns(
        cls, title: str, columns: dict[str, Sequence[object]], caption: str
    ) -> "TextTable":
        return cls(title, list(columns), list(zip(*columns.values(), strict=True)), caption)


class Section(NamedTuple):
    heading: str
    paragraphs: Paragraphs
    tables: Sequence[TextTable] = ()


Block = str | Section | TextTable
