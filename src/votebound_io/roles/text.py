"""Which columns hold the items' text."""

import re
from collections.abc import Sequence

import numpy as np

from votebound_core.data.votes import Mask
from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.cells import listing
from votebound_io.items import Items
from votebound_io.options import ReadOptions
from votebound_io.roles.contents import describes_item, is_named_after
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.table import Column, Table

_SAMPLE, _START = 200, 300  # so many values, and so many characters of each, show what they are
_FEWEST_TEXTS = 50  # a large table's column with fewer values holds categories
_LEAST_FILLED = 0.1
_FAR_RARER = 4  # times as rare on the rows without a true label as on those with one
# Two words in a row, or two characters of a script that puts no spaces between words.
_WORDS = re.compile(r"[^\W\d_]\S{0,2}\s+\S?[^\W\d_]|[\u0e00-\u109f\u3040-\u9fff]{2}")
_LINK_OR_PATH = re.compile(r"(\w+://|[A-Za-z]:\\|[.~]*/)\S*|[^.!?]*\.[A-Za-z]\w{1,3}")
_DATE = re.compile(
    r"(?=.*\d)(?:[\W\d年月日时時分秒]|(?:(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul"
    r"|aug|sep|oct|nov|dec)[a-z]*|[ap]m|utc|gmt|[a-z]{1,2}[sd]t|at|st|nd|rd|th|t|z)(?![a-z]))++",
    re.IGNORECASE,
)


def stated_text(items: Items, options: ReadOptions) -> list[Column]:
    """Return the columns that `--text` names, or that a saved rule does."""
    table, found = Table(_own_columns(items)), []
    for name in options.text or options.rule_text:
        who = f"`--text` names {name!r}" if options.text else f"the rule needs the text in {name!r}"
        if (column := table.find(name)) is None:
            if Table(items.varying).find(name):
                raise InputError(f"{who}, which differs between the rows of one item")
            other = "" if options.text else ". `--text` names another"
            raise InputError(
                f"{who}, which is no column of the items; those are "
                f"{listing(table.names, 40) or 'none'}{other}"
            )
        if column.empty().all():
            raise InputError(f"{who}, which is empty")
        if _is_only_beside_labels(column, items):
            raise InputError(
                f"{who}, which is filled in mostly on the rows that have a true label. What is "
                "learned from it would not hold for the other rows"
            )
        found.append(column)
    return list(dict.fromkeys(found))


def find_text(items: Items, labelers: Sequence[str]) -> list[Column]:
    """Return the columns that hold the items' own words, as opposed to a labeler's about them."""
    worded = [c for c in _own_columns(items) if c.name not in labelers and _holds_text(c)]
    worded = [column for column in worded if not _is_only_beside_labels(column, items)]
    own = [column for column in worded if describes_item(column, labelers, set())]
    # Beside another text, a `comment` is most likely about that text.
    return own or [column for column in worded if may_be_the_item(column, labelers)]


def may_be_the_item(column: Column, labelers: Sequence[str]) -> bool:
    """Say whether a header such as `comment` or `feedback` could also be that of the items."""
    return names.is_comment_name(column.name) and not is_named_after(column.name, labelers)


def _own_columns(items: Items) -> list[Column]:
    columns = (*filter(None, [items.key, items.group]), *items.columns)
    return list({column.name: column for column in columns}.values())  # the key may be among them


def _holds_text(column: Column) -> bool:
    if not column.exact or len(column.values) < min(_FEWEST_TEXTS, len(column) / 2):
        return False
    some = [value[:_START] for value in column.values[:: 1 + len(column.values) // _SAMPLE]]
    some = list(filter(None, some))
    is_text = 2 * sum(map(_is_text, some)) > len(some) or names.bare(column.name) == "text"
    return is_text and column.filled_cells >= _LEAST_FILLED * len(column)


def _is_text(value: str) -> bool:
    is_other = _LINK_OR_PATH.fullmatch(value) or _DATE.fullmatch(value)
    return _WORDS.search(value) is not None and not is_other


def _is_only_beside_labels(column: Column, items: Items) -> bool:
    """Say whether a column came with the true labels, as the remarks of who gave them do."""
    labeled: Mask = np.zeros(items.count, dtype=bool)
    for labels in items.true_labels():
        labeled |= ~labels.empty()
    if not labeled.any() or np.sum(~labeled) < FEW_ITEMS:
        return False
    filled = ~column.empty()
    return bool(_FAR_RARER * filled[~labeled].mean() < filled[labeled].mean())
