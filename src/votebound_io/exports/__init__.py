"""What labeling tools export, read as a table with one vote in each row.

Each tool has an adapter, which finds the columns. The steps after it are shared: choosing the
question, and leaving out unusable work.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_io.cells import NULLS, fold, listing, number
from votebound_io.exports import adapters, label_studio
from votebound_io.exports.adapters import ExportLayout
from votebound_io.formats.lists import list_in
from votebound_io.names import is_remark_name, positions
from votebound_io.options import ReadOptions
from votebound_io.side_tables import no_label_keys
from votebound_io.table import Column, Table, one_of

_VALUES_TRIED = 20  # to tell a column of numbers from one of text
CONTROL = "right answer of the control question"  # the header of these in a table for `--join`


@dataclass(frozen=True)
class Export:
    """A table with one vote in each row. Its other columns are the item's own, such as its text."""

    tool: str
    table: Table
    item: Column
    labeler: Column
    vote: Column
    control: Column | None  # the right answer, in the rows of control questions; never random

    def as_one_labelers_table(self) -> Table:
        """Return the table for `--join`, where the file stands for the labeler."""
        columns = list(self.table.without([self.labeler, self.control]).columns)
        if self.control is not None:
            columns.append(replace(self.control, name=CONTROL))
        notes = tuple(each for each in self.table.notes if each.code != "export_read")
        return replace(self.table, columns=columns, notes=notes)


def find_export(table: Table, options: ReadOptions, labelers: Sequence[str] = ()) -> Export | None:
    """Read a table as the export of a labeling tool, if its columns show that it is one."""
    if table.matrix:
        return None
    layout = (
        adapters.mturk_layout(table)
        or adapters.toloka_layout(table)
        or adapters.appen_layout(table)
        or label_studio.layout(table, labelers)
        or adapters.prodigy_layout(table)
    )
    return None if layout is None else _export(layout, options)


@contextmanager
def saying_whose_ids(notes: Sequence[Note]) -> Iterator[None]:
    """Where true labels do not fit the votes, add that the ids are the tool's own, if they are."""
    try:
        yield
    except InputError as error:
        for each in notes:
            if each.code == "tool_ids":
                raise InputError(f"{error.message}. {each.text().rstrip('.')}") from error
        raise


def _export(layout: ExportLayout, options: ReadOptions) -> Export:
    """Apply the user's options to a layout, and keep the rows and columns that count."""
    item = _key_column(layout, "item", options.item or options.id, layout.item)
    labeler = _key_column(layout, "labeler", options.labeler, layout.labeler)
    usable, left_out = _usable_rows(layout)
    vote = _question(layout, item, labeler, usable, options)
    if len({item, labeler, vote}) < 3:
        raise InputError("`--item`, `--labeler` and `--vote` must name three different columns")
    stated = (options.label, options.group, options.by, *options.text)
    stated += tuple(options.stated_confidences().values())
    stated += (*options.rule_text, *(options.rule_confidences or {}).values())
    named = list(filter(None, map(layout.table.find, stated)))
    control = layout.controls.get(vote.name)
    controls = []
    # The user may have given the column of right answers another role.
    if control is not None and control.name not in (column.name for column in named):
        controls = [_in_every_row(control, item, options)]
    own = [each for each in layout.own if not (layout.mixed and _varies(each, item, usable))]
    columns = list(dict.fromkeys([item, labeler, vote, *controls, *named, *own]))
    read = note(
        "export_read", tool=layout.tool, item=item.name, labeler=labeler.name, vote=vote.name
    )
    table = replace(layout.table, columns=columns).noting(read, *left_out)
    if (
        layout.tool == label_studio.TOOL
        and item is layout.item
        and (options.gold or options.corrections)
    ):
        table = table.noting(note("tool_ids", tool=layout.tool))
    if layout.numbers is not None:
        rows = _oldest_first(item, labeler, layout.numbers)
        places = item.places.take(rows)
        table = replace(table, columns=[column.take(rows, places) for column in columns])
        usable = usable[rows]
    table = _keep_usable(table, usable)
    item, labeler, vote, *rest = table.columns
    _check_one_choice(vote, layout.separator, options)
    return Export(layout.tool, table, item, labeler, vote, rest[0] if controls else None)


def _key_column(layout: ExportLayout, role: str, name: str | None, found: Column | None) -> Column:
    """Return the column of items or labelers that the user names, or else the adapter's."""
    column = found if name is None else layout.table.require(name, f"--{role}")
    if column is None or (role == "item" and not column.exact):
        raise InputError(
            f"this export from {layout.tool} has no column for the {role}; export it with one, "
            f"or name one with `--{role}`; {layout.table.headers}"
        )
    return column


def _usable_rows(layout: ExportLayout) -> tuple[Mask, list[Note]]:
    """Return the rows that count, and a note for each reason why others do not."""
    usable = ~layout.table.empty_rows()
    total = int(usable.sum())
    notes = []
    for status, rows in layout.unusable.items():
        if count := int((rows & usable).sum()):
            notes.append(note("work_left_out", count=count, total=total, status=status))
            usable &= ~rows
    if not usable.any():
        raise InputError(f"none of its answers is usable. {' '.join(n.text() for n in notes)}")
    return usable, notes


def _question(
    layout: ExportLayout, item: Column, labeler: Column, usable: Mask, options: ReadOptions
) -> Column:
    """Return the question that the user names, or the only one, and otherwise ask which."""
    if options.vote is not None:
        short = [c.name.removeprefix("Answer.").removeprefix("OUTPUT:") for c in layout.questions]
        [at] = positions([options.vote], [name.removesuffix(".label") for name in short])
        if at is None or layout.table.find(options.vote) is not None:
            return layout.table.require(options.vote, "--vote")
        return layout.questions[at]
    taken = {item, labeler, *map(layout.table.find, (options.label, *options.ignore))}
    found = [c for c in layout.questions if c not in taken and (usable & ~c.empty()).any()]
    if layout.mixed:
        asked = [c for c in found if c.name in layout.controls or _varies(c, item, usable)]
        found = asked or found
    if len(found) > 1 or layout.mixed:
        found = [column for column in found if not _is_free_text(column, usable)]
        found = [column for column in found if not is_remark_name(column.name)] or found
    if not found:
        raise InputError(
            f"this export from {layout.tool} has no question with choices for answers; "
            f"name one with `--vote`; {layout.table.headers}"
        )
    if len(found) > 1:
        choices = one_of("vote", found)
        raise InputError(f"this export from {layout.tool} has several questions; pass {choices}")
    return found[0]


def _varies(column: Column, item: Column, usable: Mask) -> bool:
    """Tell whether two rows of one item differ, as answers do and the item's text does not."""
    items, cells = item.index[usable], column.index[usable]
    last = np.zeros(len(item.values), dtype=cells.dtype)
    last[items] = cells
    return bool((last[items] != cells).any())


def _is_free_text(column: Column, usable: Mask) -> bool:
    """Tell whether most answers are words unlike any other answer, as comments are."""
    counts = np.bincount(column.index[usable & ~column.empty()])
    is_numbers = all(number(value) is not None for value in column.values[:_VALUES_TRIED] if value)
    return bool(2 * (counts == 1).sum() > counts.sum()) and not is_numbers


def _in_every_row(control: Column, item: Column, options: ReadOptions) -> Column:
    """Repeat each item's right answer in all its rows, as the row that has it may be left out."""
    given = np.flatnonzero(~control.holds(no_label_keys(options) | NULLS) & ~item.empty())
    answers = np.full(len(item.values), -1)
    answers[item.index[given]] = control.index[given]
    index = answers[item.index]
    keys = np.array(control.keys)
    if (clashing := given[keys[control.index[given]] != keys[index[given]]]).size:
        row = int(clashing[0])
        raise InputError(
            f"the task {listing([item[row]])} has two right answers in {control.name!r}, "
            f"{control[row]!r} and {control.values[index[row]]!r}; keep only one of them"
        )
    return control.with_index(np.where(index < 0, control.index, index))


def _oldest_first(item: Column, labeler: Column, numbers: Column) -> Ints:
    """Put each labeler's answers on an item in the order of time, for `--repeats`.

    They change places only among themselves, so that items and labelers keep their order.
    """
    time = np.array([number(value) or 0 for value in numbers.values])[numbers.index]
    rows = np.empty(len(item), dtype=np.int64)
    rows[np.lexsort((labeler.index, item.index))] = np.lexsort((time, labeler.index, item.index))
    return rows


def _keep_usable(table: Table, usable: Mask) -> Table:
    """Drop the other rows. An item left with none keeps one without a vote, to get a label."""
    item, labeler, vote, *rest = table.columns
    lost = np.flatnonzero(~item.empty() & ~np.isin(item.index, item.index[usable]))
    _, first_of_item = np.unique(item.index[lost], return_index=True)
    kept = usable.copy()
    kept[lost[first_of_item]] = True
    # Such a row names a labeler who has usable work, so that it adds no labeler without votes.
    labeler = labeler.with_index(np.where(usable, labeler.index, labeler.index[usable.argmax()]))
    return replace(table, columns=[item, labeler, vote.only(usable), *rest]).keep(kept)


def _check_one_choice(vote: Column, separator: str, options: ReadOptions) -> None:
    """Refuse an answer of several choices. A class that the user states may hold the separator."""
    classes = set(map(fold, options.classes or ()))
    for at, value in enumerate(vote.values):
        choices, otherwise = list_in(value), ""
        is_stated = options.classes_stated or vote.keys[at] in classes
        if len(choices) == 1 and separator and not is_stated:
            choices = list(filter(None, re.split(separator, value)))
            otherwise = "; if that is the name of one class, list all of them with `--classes`"
        if len(choices) > 1:
            raise InputError(
                f"{vote.place(int((vote.index == at).argmax()))} holds the choices "
                f"{listing(choices)}, but a vote is for one class{otherwise}"
            )
