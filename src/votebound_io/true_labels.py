"""The items' true labels, gathered from every source."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from votebound_core.data.task import SourceKind
from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError, naming
from votebound_io import names, samples
from votebound_io.advice import DoubtError, Suggestion, each_as
from votebound_io.cells import MARKERS, NULLS, UNDECIDABLE_MARKS, fold, listing
from votebound_io.exports.label_studio import EXPORT_NAME
from votebound_io.formats import extension
from votebound_io.items import Items, filled
from votebound_io.matching import match_rows
from votebound_io.options import Input, ReadOptions
from votebound_io.roles.layout import possible_votes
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
            tables += [("corrections", side) for side in _answers_in(source, kind, options)]
        else:
            tables.append((kind, read_side(source, kind, options)))
    for _, side in tables:
        if side.table.find("data.ref") or all(map(side.table.find, ("ref", "annotation_id"))):
            raise InputError(
                f"{side.name} is Label Studio's export of a review's batches, whose ids may be its "
                "own task numbers. Only that review can read it: put it in the review's folder"
            )
    return tables


def column_of_slices(options: ReadOptions) -> str:
    """Return the column by whose slices the tables of `--gold` were drawn."""
    tables = [side.table for kind, side in read_label_tables(options) if kind == "gold"]
    lines = (line for table in tables for line in samples.find_record(table.columns)[1])
    if (column := samples.sliced_by(samples.designs_in(lines))) is None:
        raise InputError("name the column whose values are the slices, with `--by COLUMN`")
    return column


def _answers_in(folder: Path, kind: SourceKind, options: ReadOptions) -> list[SideTable]:
    """Read a review's batches, and the answers that were given on its page."""
    from votebound_io.review.journal import JOURNAL, journal_table  # it loads all of the review

    with naming(folder):
        paths = sorted(folder.iterdir())
    named = [p for p in paths if BATCH_NAME.match(p.name) or EXPORT_NAME.match(p.name)]
    sides = [read_side(path, kind, options) for path in filter(extension, named)]
    if (on_page := journal_table(folder)) is not None:
        sides.append(SideTable(str(folder / JOURNAL), on_page))
    if not sides:
        raise InputError(f"{folder}: is a review's folder, but holds no batch")
    return sides


def with_true_labels(items: Items, tables: LabelTables, options: ReadOptions) -> Items:
    """Add these tables' labels to the items' own, and work out which items a person was asked."""
    _check_label_option(items, tables, options)
    items = _with_own_lines(items)
    key = items.key
    for kind, side in tables:
        with naming(side.name):
            lines, matched_by = _matched_lines(kind, side, items, options)
            for part in _drawn_and_added(lines):
                items = _with_lines(items, part, options)
        if kind == "gold":
            items = replace(items, gold_sources=[*items.gold_sources, side.name])
            # Votes without ids take as their ids the column by which their gold was matched.
            if key is None and matched_by and not matched_by.empty().any():
                key = matched_by
    asked, notes = samples.asked_items(
        items.label_lines, items.count, no_label_keys(options), items.by
    )
    items = replace(items, label_lines=[_of_items_read(each, items) for each in items.label_lines])
    _check_counted_classes(items, options)
    grouped = _with_group_of_rule(_with_group_of_samples(items), options.rule_group)
    return replace(grouped, key=key, asked=asked, notes=[*items.notes, *notes])


def _of_items_read(lines: LabelLines, items: Items) -> LabelLines:
    """A line about an item that `--where` left out names no item."""
    return replace(lines, items=np.where(lines.items < items.count, lines.items, -1))


def _check_counted_classes(items: Items, options: ReadOptions) -> None:
    """Refuse a true label that has no column of counts, as when those are called `n_spam`."""
    if options.counts is None or options.classes is not None or not items.classes:
        return
    counted = set(map(fold, items.classes))
    marks = MARKERS | UNDECIDABLE_MARKS | no_label_keys(options)
    for labels in items.true_labels():
        spelled = dict(zip(labels.keys, labels.values, strict=True))
        if others := spelled.keys() - counted - marks:
            more = sorted(spelled[key] for key in others)
            wider = Suggestion("if nobody voted for it", classes=(*items.classes, *more))
            raise DoubtError(
                f"the true labels hold {listing(more)}, which no column of `--counts` names",
                *([] if counted.isdisjoint(labels.keys) else [wider]),
                otherwise="Each column of counts must have the name of its class",
            )


def _with_own_lines(items: Items) -> Items:
    """Record the labels in the votes' own table, into which a sample may have been merged."""
    everyone = np.arange(items.count)
    sources = []
    if items.corrections is not None:
        sources.append(LabelLines("control", items.corrections.name, items.corrections, everyone))
    if items.gold is not None:
        drawn, record = samples.find_record(items.columns)
        sources.append(LabelLines("column", items.gold.name, items.gold, everyone, record))
        items = replace(items, columns=[column for column in items.columns if column is not drawn])
    return replace(items, label_lines=sources)


def _check_label_option(items: Items, tables: LabelTables, options: ReadOptions) -> None:
    """With a gold file, `--label` may name that file's column, but it must name something."""
    if options.label is None or items.gold is not None:
        return
    for kind, side in tables:
        if kind == "gold" and side.table.find("label") is None:
            with naming(side.name):
                side.table.require(options.label, "--label")


def _matched_lines(
    kind: SourceKind, side: SideTable, items: Items, options: ReadOptions
) -> tuple[LabelLines, Column | None]:
    """Find the item of each line. Also return the column of the votes that told it, if one did."""
    drawn, record = samples.find_record(side.table.columns)
    labels = _label_column(side.table.without([drawn]), options.label, items.key)
    key, columns, numbers = _every_item(items)
    if items.counts_from_zero and (key is None or items.unfiltered is None):
        columns.append(Column("", list(map(str, range(len(numbers)))), np.arange(len(numbers))))
    in_order = all(
        samples.keeps_row_order(design.row_order, columns, len(numbers))
        for design in samples.designs_in(record)
    )
    rest = side.table.without([drawn, labels])
    ruled_out = np.zeros(len(labels), dtype=bool)
    if items.unfiltered is not None:
        ruled_out = items.unfiltered.lines_left_out(rest, len(labels))
    given = only_rows(without_keys(labels, no_label_keys(options) | NULLS), ~ruled_out)
    match = match_rows(rest, given, key, columns, len(numbers), reordered=not in_order)
    found = np.where(ruled_out, items.count, np.append(numbers, -1)[match.items])
    matched_by = match.key
    if matched_by is not None and items.unfiltered is not None:
        rows = np.argsort(numbers, kind="stable")[: items.count]
        matched_by = matched_by.take(rows, matched_by.places.take(rows))
    return LabelLines(kind, side.name, labels, found, record), matched_by


def _every_item(items: Items) -> tuple[Column | None, list[Column], Ints]:
    """Return the ids and columns of the items that a label may be about, and their numbers."""
    columns = [*items.columns, *filter(None, [items.group, items.by])]
    if items.unfiltered is None:
        return items.key, columns, np.arange(items.count)
    return items.unfiltered.every_item(items.key, columns, items.count)


def _label_column(table: Table, named: str | None, key: Column | None) -> Column:
    """Return the column of labels in a gold file, whose votes have this id column."""
    if (column := table.find(named)) is not None:
        return column
    ids = table.find(key.name if key else None) or next(iter(table.called(names.ITEM)), None)
    rest = table.without([ids])
    if usual := rest.called((*names.GOLD, *names.MAYBE_GOLD, *names.VOTE)):
        return usual[0]
    if len(rest.columns) == 1:
        return rest.columns[0]
    doubt = f"name the column of labels with `--label`; {table.headers}"
    raise DoubtError(doubt, *each_as("label", possible_votes(rest)))


def _drawn_and_added(lines: LabelLines) -> Iterator[LabelLines]:
    """Split off the labels that a person added to a sample, since those rows were not drawn."""
    if lines.kind != "gold" or not lines.record:
        yield lines
        return
    drawn: Mask = np.array([line is not None for line in lines.record])
    yield replace(lines, labels=only_rows(lines.labels, drawn))
    if not lines.labels.empty()[~drawn].all():
        yield replace(lines, kind="corrections", labels=only_rows(lines.labels, ~drawn))


def _with_lines(items: Items, lines: LabelLines, options: ReadOptions) -> Items:
    """Add the labels of a gold file to the gold, and any others to the corrections."""
    known = np.flatnonzero(_of_items_read(lines, items).items >= 0)
    cells = lines.labels.take(known, lines.labels.places.take(known))
    found = gather(cells, lines.items[known], items.count, options)
    items = replace(items, label_lines=[*items.label_lines, lines])
    if lines.kind == "gold":
        return replace(items, gold=merge(items.gold, found, options))
    return replace(items, corrections=merge(items.corrections, found, options))


def _with_group_of_samples(items: Items) -> Items:
    """A sample that was spread over groups is no uniform one, so its groups must be used."""
    records = (lines.record for lines in items.label_lines if lines.kind in ("gold", "column"))
    groups = {design.group for record in records for design in samples.designs_in(record)}
    for name in sorted(filter(None, groups)):
        column = _item_column(items, name)
        if items.group is None:
            if column is None:
                raise InputError(
                    f"the sample was drawn by groups of {name!r}, and the votes have no such "
                    "column; keep that column, or pass the sample as `--corrections FILE`"
                )
            items = _grouped(items, column)
        elif column not in (None, items.group):  # if it is absent, the user may have renamed it
            raise InputError(
                f"a sample was drawn by groups of {name!r}, so it can certify nothing about "
                f"groups of {listing([items.group.name])}; pass it as `--corrections FILE`"
            )
    return items


def _with_group_of_rule(items: Items, name: str | None) -> Items:
    column = _item_column(items, name) if items.group is None else None
    return items if column is None else _grouped(items, column)


def _item_column(items: Items, name: str | None) -> Column | None:
    columns = dict.fromkeys([*items.columns, *filter(None, [items.key, items.group])])
    return Table(list(columns)).find(name)


def _grouped(items: Items, column: Column) -> Items:
    others = [each for each in items.columns if each is not column]
    return replace(items, group=filled(column), columns=others)
