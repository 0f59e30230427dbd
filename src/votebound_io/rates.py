"""Stated error rates and prices, with a number for each labeler."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from votebound_core.errors import InputError, naming
from votebound_core.notes import Note, note
from votebound_io import names
from votebound_io.cells import fold_name, listing, number, spell
from votebound_io.options import Input, ReadOptions
from votebound_io.side_tables import read_side
from votebound_io.table import Column, Table

_CURRENCY = re.compile(r"us\$|[$\u20ac\u00a3\u00a5\u20b9]|usd|eur|gbp")
_UNIT = re.compile(rf"(in)?({_CURRENCY.pattern})|[][(),]")  # in a header
_Entry = tuple[str, str, str]  # a labeler, its number as typed, and where that stands


def read_stated_errors(
    source: Input, labelers: Sequence[str], options: ReadOptions
) -> tuple[tuple[float | None, ...], list[Note]]:
    """Return each labeler's stated error rate or None, and a note of the rates for other names."""
    name, _, entries = _entries(source, "error rates", ("error", "errorrate"), options)
    with naming(name):
        stated_errors, unknown = _by_labeler(entries, labelers, _rate, "rate", "0.1 or 10%")
        if all(rate is None for rate in stated_errors):
            raise InputError(f"quotes a rate for none of the labelers {listing(labelers)}")
    notes = [note("quotes_left_out", labelers=unknown)] if unknown else []
    return tuple(stated_errors), notes


def read_prices(
    source: Input, labelers: Sequence[str], unused: Sequence[str], options: ReadOptions
) -> tuple[float, ...]:
    """Return each labeler's price. The list may also price the `unused` names of the table."""
    name, header, entries = _entries(source, "prices", ("price", "cost"), options)
    with naming(name):
        prices, unknown = _by_labeler(entries, labelers, _price, "price", "0.002, of 0 or more")
        found = names.positions(unknown, unused)
        if unknown := [each for each, at in zip(unknown, found, strict=True) if at is None]:
            raise InputError(
                f"gives a price for {listing(unknown)}, but the labelers are {listing(labelers)}"
            )
        if absent := [each for each, price in zip(labelers, prices, strict=True) if price is None]:
            raise InputError(f"has no price for {listing(absent)}; a free labeler's price is 0")
        if len(_currencies(header).union(*(_currencies(cell) for _, cell, _ in entries))) > 1:
            raise InputError("mixes currencies; give every price in the same one")
    return tuple(price for price in prices if price is not None)


def _entries(
    source: Input, what: str, headers: Sequence[str], options: ReadOptions
) -> tuple[str, str, list[_Entry]]:
    """Return what to call the source, the header over its numbers, and its entries."""
    is_series = hasattr(source, "items") and getattr(source, "ndim", 0) == 1
    if isinstance(source, Mapping) or is_series:
        pairs = cast(Mapping[object, object], source).items()
        return f"the {what}", "", [(str(k).strip(), spell(v), f"the entry {k!r}") for k, v in pairs]
    side = read_side(source, what, options)
    who = side.table.called((*names.LABELER, "model", "name"))
    cells = side.table.called(headers) or _with_currency(side.table, headers)
    if not who or not cells:
        raise InputError(
            f"{side.name}: needs the columns labeler and {headers[0]}; {side.table.headers}"
        )
    entries = [(who[0][row], cells[0][row], cells[0].place(row)) for row in range(side.table.rows)]
    return side.name, cells[0].name, entries


def _with_currency(table: Table, headers: Sequence[str]) -> list[Column]:
    """The column with a header such as `Price ($)` or `cost_usd`, if there is just one."""
    found = [each for each in table.columns if _UNIT.sub("", names.bare(each.name)) in headers]
    return found if len(found) == 1 else []


def _by_labeler(
    entries: Sequence[_Entry],
    labelers: Sequence[str],
    parse: Callable[[str], float | None],
    noun: str,
    example: str,
) -> tuple[list[float | None], list[str]]:
    """Return each labeler's number or None, and the names that are no labeler's."""
    numbers: dict[int, float] = {}
    unknown = []
    found = names.positions([name for name, _, _ in entries], labelers)
    for (name, cell, place), at in zip(entries, found, strict=True):
        if not cell:
            continue
        if (value := parse(fold_name(cell))) is None:
            raise InputError(f"{place} holds {listing([cell])}, not a {noun} like {example}")
        if at is None:
            unknown.append(name)
        elif numbers.setdefault(at, value) != value:
            raise InputError(f"{place} gives {labelers[at]!r} a second {noun}")
    return [numbers.get(at) for at in range(len(labelers))], unknown


def _rate(text: str) -> float | None:
    rate = number(text)
    return rate if rate is not None and 0 <= rate <= 1 else None


def _price(text: str) -> float | None:
    text = "0" if text == "free" else _CURRENCY.sub("", text).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"the comma in {text!r} could mark decimals or thousands; use a point")
    price = None if text.endswith("%") else number(text)
    return price if price is not None and 0 <= price < math.inf else None


def _currencies(cell: str) -> set[str]:
    same = {"usd": "$", "us$": "$", "eur": "\u20ac", "gbp": "\u00a3"}
    return {same.get(sign, sign) for sign in _CURRENCY.findall(fold_name(cell))}
