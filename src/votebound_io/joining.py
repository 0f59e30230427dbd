"""`--join`: a table for each labeler, stacked as one long table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from pathlib import Path

import numpy as np

from votebound_core.data.votes import Ints, places_in_groups
from votebound_core.errors import InputError, naming
from votebound_core.notes import note
from votebound_io import names
from votebound_io.advice import DoubtError, Suggestion, each_as
from votebound_io.cells import listing
from votebound_io.exports import CONTROL, find_export
from votebound_io.filtering import Unfiltered, chosen_rows
from votebound_io.items import Items, filled, long_items
from votebound_io.matching import look_up
from votebound_io.options import Input, ReadOptions
from votebound_io.roles import layout
from votebound_io.roles.confidences import without_companions
from votebound_io.roles.layout import LongColumns, is_key
from votebound_io.table import Column, Places, Table, end_to_end, spread, text_column

_COMPARED_ROWS = 2000
_NEARLY_ALL = 0.9
_KEY_PARTS, _COMPARED_COLUMNS = 3, 6  # a key has at most three of the six most varied columns


@dataclass(frozen=True, eq=False)
class _File:
    """One labeler's table."""

    name: str  # for messages
    whole: Table  # as it was read
    table: Table  # without the rows and columns that the options leave out
    rows: Ints  # the position of each of its rows before `--where`
    vote: str | None  # the column of votes, if the user or the format has named it


def joined_items(
    sources: Mapping[str, Input], tables: Sequence[Table], options: ReadOptions, with_gold: bool
) -> Items:
    """Arrange the tables that were read from these labelers' sources."""
    if options.counts is not None:
        raise InputError("`--counts` cannot go with `--join`; stack the files as one long table")
    files = []
    for (labeler, source), table in zip(sources.items(), tables, strict=True):
        name = str(source) if isinstance(source, Path) else labeler
        with naming(name):
            files.append(_prepared(name, table, options))
    trimmed = [replace(file, table=file.table.keep(~file.table.empty_rows())) for file in files]
    keys = [_key_column(file, trimmed, options) for file in trimmed]
    is_stated = bool(options.id or options.item)
    parts = [] if is_stated or options.repeats != "error" else _key_parts(trimmed, keys)
    if parts:
        files, ids = trimmed, _compound_keys(trimmed, parts)
    elif all(keys):
        files, ids = trimmed, list(filter(None, keys))
        if not is_stated:
            _check_same_items(files, ids)
    else:
        ids = _row_numbers(files, keys)
    items = _stacked(list(sources), files, ids, options, with_gold)

    rows = None
    if parts:
        items = replace(items, notes=[*items.notes, note("joined_by", columns=parts)])
        if items.count == len(files[0].rows):  # the first file has every item, and numbers them
            items, rows = replace(items, key=None), files[0].rows
    elif not all(keys) and (numbers := items.key):
        items, rows = replace(items, key=None), np.array(numbers.cells(), dtype=int) - 1
    if options.where:
        whole = _end_to_end([file.whole for file in files]) if items.key else files[0].whole
        items = replace(items, unfiltered=Unfiltered(whole, options.where, rows))
    return items


def _prepared(name: str, whole: Table, options: ReadOptions) -> _File:
    table, rows = chosen_rows(whole, options.where)
    table = table.without(map(table.find, options.ignore))
    if export := find_export(table, options):
        return _File(name, whole, export.as_one_labelers_table(), rows, export.vote.name)
    return _File(name, whole, table, rows, options.vote)


def _key_column(file: _File, files: Sequence[_File], options: ReadOptions) -> Column | None:
    """Return the id column of one labeler's table: a usual one, or a key that all of them have."""
    with naming(file.name):
        if (stated := options.id or options.item) is not None:
            return filled(file.table.require(stated, "--id"))
        shared = list(filter(is_key, _shared_columns(file, files)))
        shared.sort(key=lambda c: (names.is_unnamed(c.name), not names.is_key_name(c.name)))
        found = file.table.called(("id", *names.ITEM)) or shared
        return filled(found[0]) if found else None


def _shared_columns(file: _File, files: Sequence[_File]) -> list[Column]:
    columns = file.table.without([file.table.find(file.vote)]).columns
    return [c for c in columns if all(other.table.find(c.name) for other in files)]


def _key_parts(files: Sequence[_File], keys: Sequence[Column | None]) -> list[str]:
    """Find the columns that together tell the items apart, where no id does so alone."""
    lengths = [file.table.rows for file in files]
    has_id = any(key and (layout.is_id(key) or 2 * len(key.values) > len(key)) for key in keys)
    if has_id or min(lengths) < layout.FEW_ITEMS:
        return []
    shared = list(filter(_could_name_items, _shared_columns(files[0], files)))
    shared = sorted(shared, key=lambda column: -len(column.values))[:_COMPARED_COLUMNS]
    stacked = [end_to_end([f.table.find(c.name) for f in files], lengths) for c in shared]
    parts = _lined_up(stacked, lengths) or _unique_together(stacked, lengths)
    if not parts and (key := keys[0]):
        raise InputError(
            f"`--join` cannot match the rows: {files[0].name} has only {len(key.values):,} values "
            f"of {key.name!r} in {len(key):,} rows, and no columns together tell its rows apart; "
            "give each file a column `id`"
        )
    return [name for name in files[0].table.names if name in {part.name for part in parts}]


def _lined_up(columns: Sequence[Column], lengths: Sequence[int]) -> Sequence[Column]:
    """Return the columns that all files have row for row, if they tell nearly all rows apart."""
    if len(set(lengths)) > 1:
        return []
    same = [c for c in columns if not np.ptp(c.index.reshape(len(lengths), -1), axis=0).any()]
    return same if same and _kinds(same).max() + 1 >= _NEARLY_ALL * lengths[0] else []


def _unique_together(columns: Sequence[Column], lengths: Sequence[int]) -> Sequence[Column]:
    """Return the columns that are a key in each file, and give the files the most in common."""
    best: Sequence[Column] = []
    fewest = 1.5 * max(lengths)  # items; with more, the files would have too few in common
    for parts in chain(*(combinations(columns, size) for size in range(1, _KEY_PARTS + 1))):
        items = _kinds(parts)
        of_files = np.split(items, np.cumsum(lengths)[:-1])
        if items.max() + 1 < fewest and all(np.bincount(own).max() == 1 for own in of_files):
            best, fewest = parts, items.max() + 1
    return best


def _kinds(columns: Sequence[Column]) -> Ints:
    """Number the rows from 0, so that two have one number if they agree in all these columns."""
    kinds = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        kinds = np.unique(kinds * len(column.values) + column.index, return_inverse=True)[1]
    return kinds


def _could_name_items(column: Column) -> bool:
    is_opinion = names.is_opinion_name(column.name) or layout.has_fractions(column)
    return column.exact and not is_opinion and not names.is_unnamed(column.name)


def _compound_keys(files: Sequence[_File], parts: Sequence[str]) -> list[Column]:
    """Make ids of these columns. Rows that are alike in all of them go by their order."""
    keys = []
    for file in files:
        columns = [file.table.require(name, "--id") for name in parts]
        again = [f"{n + 1}" if n else "" for n in places_in_groups(_kinds(columns)).tolist()]
        cells = zip(*(column.cells() for column in columns), again, strict=True)
        ids = [" | ".join(row).removesuffix(" | ") for row in cells]
        keys.append(text_column(" | ".join(parts), ids, columns[0].places))
    return keys


def _row_numbers(files: Sequence[_File], keys: Sequence[Column | None]) -> list[Column]:
    """Rows are matched by their numbers only if no table has any ids, and the lengths agree."""
    lengths = {file.whole.rows for file in files}
    if any(keys) or len(lengths) > 1 or any(is_key(c) for f in files for c in f.table.columns):
        keyless = [file.name for file, key in zip(files, keys, strict=True) if key is None]
        raise InputError(
            f"`--join` cannot match the rows, as {listing(keyless)} has no id column that the "
            "other files share; give each file a column `id`"
        )
    numbers = [list(map(str, (file.rows + 1).tolist())) for file in files]
    return [Column("row number", own, np.arange(len(own))) for own in numbers]


def _check_same_items(files: Sequence[_File], keys: Sequence[Column]) -> None:
    """Refuse ids that each file gave by itself, which shows in a text that is under two of them."""
    first = files[0]
    texts = [c for c in _shared_columns(first, files) if is_key(c) and _could_name_items(c)]
    for text in (text for text in texts if not text.values[0][:1].isdigit()):
        for file, key in zip(files[1:], keys[1:], strict=True):
            by_id = look_up(keys[0], key)
            by_text = look_up(text, file.table.require(text.name, "--id"))
            differs = (by_id >= 0) & (by_id != by_text) & ~text.empty()
            if 2 * (moved := differs & (by_text >= 0)).sum() > differs.sum():
                raise DoubtError(
                    f"{first.name}: {text.place(int(moved.argmax()))} holds a text that "
                    f"{file.name} has under another {key.name!r} (rows like it: {moved.sum():,}), "
                    "so the files number their items differently",
                    Suggestion(id=text.name),
                )


def _stacked(
    labelers: Sequence[str],
    files: Sequence[_File],
    keys: Sequence[Column],
    options: ReadOptions,
    with_gold: bool,
) -> Items:
    votes = []
    for at, file in enumerate(files):
        with naming(file.name):
            votes.append(_vote_column(file, keys[at], files[at - 1].table, keys[at - 1], options))
    lengths = [file.table.rows for file in files]
    # A row is called by its line in its own file.
    lines = [np.asarray(vote.places.take(np.arange(len(vote))).numbers) for vote in votes]
    places = Places(votes[0].places.unit, np.concatenate(lines))
    item = end_to_end(keys, lengths, places)
    # The labeler and the vote have no header here, so that theirs cannot clash with another.
    labeler = Column("", labelers, np.repeat(np.arange(len(files)), lengths), places)
    long = LongColumns(item, labeler, replace(end_to_end(votes, lengths, places), name=""))
    rests = [file.table.without([*keys, *votes]) for file in files]
    others = [c for c in _end_to_end(rests, lengths, places).columns if c.name != item.name]
    table = Table([*long, *others], tuple(each for file in files for each in file.table.notes))

    items = long_items(table, long, options, with_gold, table.find(CONTROL))
    assert items.votes is not None
    named = replace(items.votes, columns=[replace(items.votes.columns[0], name=votes[0].name)])
    return replace(items, layout="a file for each labeler", votes=named)


def _end_to_end(
    tables: Sequence[Table], lengths: Sequence[int] = (), places: Places | None = None
) -> Table:
    """Stack the columns that have the same header. A table with no column needs its `lengths`."""
    lengths = lengths or [table.rows for table in tables]
    headers = {names.bare(name): name for table in tables for name in table.names}
    columns = [[table.find(name) for table in tables] for name in headers.values()]
    return Table([end_to_end(each, lengths, places) for each in columns])


def _vote_column(
    file: _File, key: Column, other: Table, other_key: Column, options: ReadOptions
) -> Column:
    """Return the column of one labeler's votes. What another's table repeats is the item's own."""
    table = file.table
    if file.vote is not None:
        return table.require(file.vote, "--vote")
    taken = [key, *map(table.find, (options.label, options.group, options.by))]
    taken += table.called(layout.ONLY_GOLD + names.LABELER)
    taken += map(table.find, options.text)
    taken += set(table.columns) - set(without_companions(table.columns, options))
    found = layout.possible_votes(table.without(taken))
    other_rows = look_up(key, other_key)
    rows = spread(other_rows >= 0, _COMPARED_ROWS).tolist()

    def is_repeated(column: Column) -> bool:
        twin = other.find(column.name)
        if twin is None or not rows:
            return False
        return all(column[row] == twin[other_rows[row]] for row in rows)

    found = [column for column in found if not is_repeated(column)] or found
    usual = [column for column in found if names.bare(column.name) in names.VOTE]
    for candidates in (usual, found):
        if len(candidates) == 1:
            return candidates[0]
    raise DoubtError(
        "cannot tell which column holds the votes",
        *each_as("vote", found),
        otherwise=f"Name it with `--vote`; {table.headers}",
    )
