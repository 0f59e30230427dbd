"""A table as one JSON object of objects, keyed by item and then by column, or the reverse."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_core.wording import counted
from votebound_io.cells import listing
from votebound_io.names import bare, role_names
from votebound_io.options import ReadOptions

_KINDS: dict[type, str] = {dict: "objects", list: "lists"}
_RESHAPE = (
    "save it as an array of objects, one for each item or vote, as pandas does with "
    "orient='records'"
)


def keyed_rows(whole: dict[str, Any], options: ReadOptions) -> tuple[list[dict[str, Any]], Note]:
    """Return an object for each item, or else say what shape the file has."""
    outer = list(whole)
    shape = f"holds one JSON object with {counted(len(outer), 'key')} ({listing(outer, 4)})"
    kinds = sorted({_KINDS.get(type(value), "single values") for value in whole.values()})
    if kinds != ["objects"]:
        raise InputError(f"{shape}, whose values are {' and '.join(kinds) or 'none'}; {_RESHAPE}")
    inner = list(dict.fromkeys(chain.from_iterable(whole.values())))
    by_item, by_column = _are_columns(inner, outer, options), _are_columns(outer, inner, options)
    if by_item == by_column or not inner:
        raise InputError(
            f"{shape}, whose values are objects with {counted(len(inner), 'key')} "
            f"({listing(inner, 4)}), and either kind of key could be the items. If one kind is the "
            f"labelers, name them with `--labelers`; or else {_RESHAPE}"
        )
    items, columns = (outer, inner) if by_item else (inner, outer)
    check_shape(len(items), len(columns))
    rows = whole
    if by_column:
        rows = {item: {} for item in items}
        for name, cells in whole.items():
            for item, cell in cells.items():
                rows[item][name] = cell
    # Where the table has ids of its own, the keys are only an index, as pandas writes it.
    key = "" if "id" in map(bare, columns) else "id"
    said = note("keyed_json", item=items[0], column=columns[0])
    return [{key: item} | row for item, row in rows.items()], said


def _are_columns(keys: Sequence[str], others: Sequence[str], options: ReadOptions) -> bool:
    """Tell headers by a known name among them, or as words beside a longer run of numbers."""
    known = role_names(options) | {"text", *map(bare, options.labelers or ())}
    if not known.isdisjoint(map(bare, keys)):
        return True
    if not known.isdisjoint(map(bare, others)):
        return False
    are_numbered = all(map(str.isdecimal, others)) and not any(map(str.isdecimal, keys))
    return are_numbered and len(others) > len(keys)
