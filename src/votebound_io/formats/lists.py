"""Cells that hold a list. `["cat"]` is `cat`, and a list of annotators' labels is many votes."""

import ast
import json
import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES, check_shape
from votebound_core.notes import note
from votebound_io.cells import is_fraction, number, spell
from votebound_io.columns import MANY_VALUES
from votebound_io.names import LABELER, VOTE, bare
from votebound_io.options import ReadOptions
from votebound_io.table import Column, Table, tidy_column

_LONGEST_PYTHON_LIST = 10_000  # characters; Python's parser is slow, and no list of votes is longer


def with_lists_opened(table: Table, options: ReadOptions) -> Table:
    """Replace each list of one value by that value, and each list of votes by several columns."""
    whole = ("id", options.id, options.item, *options.ignore, *options.text, *options.rule_text)
    kept_whole = set(map(bare, filter(None, whole)))
    never_votes = set(map(bare, filter(None, (options.label, options.labeler, options.vote))))
    columns = []
    notes = []
    for column in table.columns:
        has_lists = any(value.startswith("[") for value in islice(column.values, MANY_VALUES))
        if not has_lists or bare(column.name) in kept_whole:
            columns.append(column)
            continue
        lists = list(map(list_in, column.values))
        if bare(column.name) in never_votes or not _are_votes(lists, options):
            columns.append(column.with_values(list(map(_opened, column.values, lists))))
            continue
        width = max(map(len, lists))
        check_shape(table.rows, width)
        notes.append(note("list_of_votes", column=column.name, count=width))
        for place, votes in enumerate(zip_longest(*lists, fillvalue=""), 1):
            columns.append(replace(column.with_values(votes), name=f"{column.name}.{place}"))
    return _with_named_votes(replace(table, columns=columns).noting(*notes), options)


def _with_named_votes(table: Table, options: ReadOptions) -> Table:
    """Give each name a column, where `annotations` holds `1,0` and `annotators` holds `ann,bob`."""
    names, votes = (_joined(table, usual, options) for usual in (LABELER, VOTE))
    if names is None or votes is None:
        return table
    pairs = names.index.astype(np.int64) * len(votes.values) + votes.index
    _, firsts, index = np.unique(pairs, return_index=True, return_inverse=True)
    records = []
    for row in firsts.tolist():
        who, cast = _split(names[row]), _split(votes[row])
        if len(set(who)) != len(cast) or len(who) != len(cast):
            raise InputError(
                f"{votes.place(row)} does not hold one vote for each name in {names.name!r}"
            )
        records.append(dict(zip(who, cast, strict=True)))
    labelers = dict.fromkeys(chain.from_iterable(records))
    check_shape(table.rows, len(labelers))
    columns = [
        tidy_column(name, [each.get(name, "") for each in records], index, votes.places)
        for name in labelers
    ]
    said = note("named_votes", votes=votes.name, names=names.name)
    return replace(table, columns=[*table.without([names, votes]).columns, *columns]).noting(said)


def _joined(table: Table, usual: Iterable[str], options: ReadOptions) -> Column | None:
    """Find a column whose header is the plural of a usual one, and whose values commas join."""
    for column in table.without(map(table.find, options.ignore)).called([f"{n}s" for n in usual]):
        if any("," in value and not value.startswith("[") for value in column.values):
            return column
    return None


def _split(cell: str) -> list[str]:
    return [part.strip() for part in cell.split(",")] if cell else []


def _opened(cell: str, values: list[str]) -> str:
    return cell if len(values) > 1 else "".join(values)


def list_in(cell: str) -> list[str]:
    """Return the values of a flat list in JSON's or Python's spelling, or else the cell alone."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return [cell] if cell else []
    try:
        values = json.loads(cell)
    except (ValueError, RecursionError):
        values = _python_list(cell)
    if not isinstance(values, list) or any(isinstance(each, list | dict) for each in values):
        return [cell]
    return list(map(spell, values))


def _python_list(cell: str) -> object:
    """Parse a list as pandas writes it to a CSV file. NumPy leaves out the commas."""
    if len(cell) >= _LONGEST_PYTHON_LIST:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(cell.replace("' '", "', '"))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def _are_votes(lists: list[list[str]], options: ReadOptions) -> bool:
    """Tell annotators' labels from tags, answer options, words, counts and probabilities."""
    filled = list(filter(None, lists))
    values = set(chain.from_iterable(filled)) - {""}
    numbers = {value: number(value) for value in values}
    if None not in numbers.values():
        # Counts of votes, probabilities and one-hot labels have the same sum in every row.
        sums = {round(sum(numbers.get(value) or 0 for value in each), 2) for each in filled}
        if len(sums) == 1:
            return False
        if any(map(is_fraction, values)):
            return options.threshold is not None and max(map(len, filled)) > 1
    # Annotators often agree, whereas a list of tags or options names nothing twice.
    repeats = any(len(set(each)) < len(each) for each in filled)
    return repeats and len(filled) > 1 and len(values) <= MAX_CLASSES
