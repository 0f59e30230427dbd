"""Gathering the items' true labels from every source, and remembering where each came from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from votebound_core.data.task import SourceKind
from votebound_core.data.votes import Mask
from votebound_core.errors import InputError, naming
from votebound_core.notes import Note, note
from votebound_io import matching as keys
from votebound_io import samples
from votebound_io.cells import NULLS, listing
from votebound_io.formats import extension
from votebound_io.items import Items, filled
from votebound_io.options import Input, ReadOptions
from votebound_io.samples import LabelLines
from votebound_io.side_tables import (
    SideTable,
    gather,
    merge,
    no_label_keys,
    only_rows,
    read_side,
    without_keys,
)
from votebound_io.table import Column, Table

REVIEW_STATE = "review.state"  # the file by which a review's folder is known
BATCH_NAME = re.compile(r"batch[-_ ]?([0-9]{1,9})(?![0-9])", re.IGNORECASE)

LabelTables = list[tuple[SourceKind, SideTable]]


def read_label_tables(options: ReadOptions) -> LabelTables:
    """Read the tables of `--gold` and `--corrections`."""
    given: list[tuple[SourceKind, Input]] = [("gold", each) for each in options.gold]
    given += [("corrections", each) for each in options.corrections]
    tables: LabelTables = []
    for kind, source in given:
        if isinstance(source, Path) and (source / REVIEW_STATE).is_file():
            # A review asks about the rows that it is unsure of, so its batches are not random.
            batches = _batches(source)
            tables += [("corrections", read_side(path, kind, options)) for path in batches]
        else:
            tables.append((kind, read_side(source, kind, options)))
    return tables


def _batches(folder: Path) -> list[Path]:
    with naming(folder):
        named = (path for path in sorted(folder.iterdir()) if BATCH_NAME.match(path.name))
        if not (batches := list(filter(extension, named))):
            raise InputError("is a review's folder, but holds no batch")
    return batches


def with_true_labels(items: Items, tables: LabelTables, options: ReadOptions) -> Items:
    """Add these tables' labels to the items' own, and work out which items a person was asked."""
    items, sources = _own_labels(items)
    _check_label_option(items, tables, options)
    columns = [*items.columns, *filter(None, [items.group])]
    if tables and items.counts_from_zero:
        columns.append(Column("", list(map(str, range(items.count))), np.arange(items.count)))
    key = items.key
    for kind, side in tables:
        with naming(side.name):
            lines, matched_by = _matched_lines(kind, side, items, columns, options)
            for part in _random_and_added(lines):
                items = _with_lines(items, part, options)
                sources.append(part)
        # Votes without ids take as their ids the column by which their gold was matched.
        is_complete = matched_by is not None and len(set(matched_by.values) - {""}) == items.count
        if key is None and kind == "gold" and is_complete:
            key = matched_by
    asked, notes = samples.asked_items(sources, items.count, no_label_keys(options))
    gold_files = [side.name for kind, side in tables if kind == "gold"]
    return replace(
        _with_group_of_rule(_with_group_of_samples(items, sources), options.rule_group),
        key=key,
        gold_sources=[*items.gold_sources, *gold_files],
        label_lines=sources,
        asked=asked,
        notes=[*items.notes, *notes],
    )


def _own_labels(items: Items) -> tuple[Items, list[LabelLines]]:
    """Take the labels in the votes' own table, into which a sample may have been merged."""
    everyone, sources = np.arange(items.count), []
    if items.control is not None:
        sources.append(LabelLines("control", items.control.name, items.control, everyone))
    if items.gold is not None:
        column = samples.find_record(items.columns)
        record = None if column is None else samples.read_record(column)
        sources.append(LabelLines("column", items.gold.name, items.gold, everyone, record))
        items = replace(items, columns=[c for c in items.columns if c is not column])
    return items, sources


def _check_label_option(items: Items, tables: LabelTables, options: ReadOptions) -> None:
    """With a gold file, `--label` may name that file's column, but it must name something."""
    if options.label is None or items.gold is not None:
        return
    for kind, side in tables:
        if kind == "gold" and side.table.find("label") is None:
            with naming(side.name):
                side.table.require(options.label, "--label")


def _matched_lines(
    kind: SourceKind, side: SideTable, items: Items, columns: Sequence[Column], options: ReadOptions
) -> tuple[LabelLines, Column | None]:
    """Find the item of each line. Also return the column of the votes that told it, if one did."""
    column = samples.find_record(side.table.columns)
    record = None if column is None else samples.read_record(column)
    table = side.table.without([column])
    labels = keys.label_column(table, options.label, items.key)
    given = without_keys(labels, no_label_keys(options) | NULLS)
    orders = [design.row_order for design in samples.designs_in(record) if design.row_order]
    reordered = not all(samples.keeps_row_order(order, columns, items.count) for order in orders)
    rows, matched_by = keys.match_rows(
        table.without([labels]), given, items.key, columns, items.count, reordered
    )
    return LabelLines(kind, side.name, labels, rows, record), matched_by


def _random_and_added(lines: LabelLines) -> Iterator[LabelLines]:
    """Split off the labels that a person added to a sample, since those rows were not drawn."""
    if lines.kind != "gold" or lines.record is None:
        yield lines
        return
    drawn: Mask = np.array([line is not None for line in lines.record])
    yield replace(lines, labels=only_rows(lines.labels, drawn))
    if not lines.labels.empty()[~drawn].all():
        yield replace(lines, kind="corrections", labels=only_rows(lines.labels, ~drawn))


def _with_lines(items: Items, lines: LabelLines, options: ReadOptions) -> Items:
    """Add the labels of a gold file to the gold, and any others to the corrections."""
    known = np.flatnonzero(lines.items >= 0)
    cells = lines.labels.take(known, lines.labels.places.take(known))
    found = gather(cells, lines.items[known], items.count, options)
    if lines.kind == "gold":
        gold = found if items.gold is None else merge(items.gold, found, options)
        return replace(items, gold=gold)
    control = found if items.control is None else merge(items.control, found, options)
    return replace(items, control=control)


def _with_group_of_samples(items: Items, sources: Sequence[LabelLines]) -> Items:
    """A sample that was spread over groups is no uniform one, so its groups must be used."""
    records = (each.record for each in sources if each.kind in ("gold", "column"))
    names = {design.group for record in records for design in samples.designs_in(record)}
    for name in sorted(filter(None, names)):
        column = _item_column(items, name)
        if column is None and items.group is None:
            raise InputError(
                f"the sample was drawn by groups of {name!r}, and the votes have no such column; "
                "keep that column, or pass the sample as `--corrections FILE`"
            )
        if column is None or column is items.group:  # the user has named it, perhaps anew
            continue
        if items.group is not None:
            raise InputError(
                f"a sample was drawn by groups of {name!r}, so it can certify nothing about "
                f"groups of {listing([items.group.name])}; pass it as `--corrections FILE`"
            )
        items = _grouped(items, column, note("group_of_sample", column=column.name))
    return items


def _with_group_of_rule(items: Items, name: str | None) -> Items:
    column = None if name is None or items.group is not None else _item_column(items, name)
    if column is None:
        return items
    return _grouped(items, column, note("group_of_rule", column=column.name))


def _item_column(items: Items, name: str) -> Column | None:
    columns = dict.fromkeys([*items.columns, *filter(None, [items.key, items.group])])
    return Table(list(columns)).find(name)


def _grouped(items: Items, column: Column, why: Note) -> Items:
    others = [each for each in items.columns if each is not column]
    return replace(items, group=filled(column), columns=others, notes=[*items.notes, why])
