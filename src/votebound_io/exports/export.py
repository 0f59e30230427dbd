"""The steps that all exports share: choosing the question, and leaving out unusable work."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.notes import note
from votebound_io.cells import NULLS, fold, listing, number
from votebound_io.formats.lists import list_in
from votebound_io.names import is_remark_name, positions
from votebound_io.options import ReadOptions
from votebound_io.side_tables import no_label_keys
from votebound_io.table import Column, Table, one_of, tidy_column

TRUE = {fold("true")}


@dataclass(frozen=True)
class Export:
    """A table with one vote in each row. Its other columns are the item's own, such as its text."""

    tool: str
    table: Table
    item: Column
    labeler: Column
    vote: Column
    control: Column | None  # the right answer, in the rows of control questions; never random


@dataclass(frozen=True)
class ExportLayout:
    """What a tool's adapter finds in a table."""

    tool: str
    table: Table
    item: Column | None
    labeler: Column | None
    questions: Sequence[Column]
    own: Sequence[Column]  # the columns that describe the item
    unusable: dict[str, Mask] = field(default_factory=dict)  # rows, by a word such as "rejected"
    controls: dict[str, Column] = field(default_factory=dict)  # right answers, by question
    mixed: bool = False  # only their values tell the questions from the item's own columns


def starting(table: Table, prefix: str) -> list[Column]:
    return [column for column in table.columns if column.name.lower().startswith(prefix.lower())]


def first_of(table: Table, *names: str) -> Column | None:
    return next((column for name in names if (column := table.find(name)) is not None), None)


def rows_with(column: Column | None, **statuses: Sequence[str]) -> dict[str, Mask]:
    """Find the rows of each status, given the values that mean it."""
    if column is None:
        return {}
    return {word: column.holds(set(map(fold, values))) for word, values in statuses.items()}


def finished(layout: ExportLayout, options: ReadOptions) -> Export:
    """Apply the user's options to a layout, and keep the rows and columns that count."""
    table = layout.table
    item = _stated(table, options.item or options.id, "--item") or layout.item
    labeler = _stated(table, options.labeler, "--labeler") or layout.labeler
    if item is None or not item.exact or labeler is None:
        what = "labeler" if labeler is None else "item"
        raise InputError(
            f"this export from {layout.tool} has no column for the {what}; export it with one, "
            f"or name one with `--{what}`; {table.headers}"
        )
    usable, notes = ~table.empty_rows(), []
    total = int(usable.sum())
    for status, rows in layout.unusable.items():
        if count := int((rows & usable).sum()):
            notes.append(note("work_left_out", count=count, total=total, status=status))
            usable &= ~rows
    if not usable.any():
        raise InputError(f"none of its answers is usable. {' '.join(n.text() for n in notes)}")
    vote = _question(layout, item, labeler, usable, options)
    if len({item, labeler, vote}) < 3:
        raise InputError("`--item`, `--labeler` and `--vote` must name three different columns")
    control = layout.controls.get(vote.name)
    stated = (options.label, options.group)
    named = [column for name in stated if (column := table.find(name)) is not None]
    if control is not None and control.name in (column.name for column in named):
        control = None  # the user has given this column another role
    if control is not None:
        control = _in_every_row(control, item, options)
    own = [c for c in layout.own if not layout.mixed or not _varies(c, item, usable)]
    columns = list(dict.fromkeys([item, labeler, vote, *filter(None, [control]), *named, *own]))
    names = {"item": item.name, "labeler": labeler.name, "vote": vote.name}
    table = replace(table, columns=columns).noting(note("export_read", tool=layout.tool, **names))
    table = _usable_rows(table.noting(*notes), usable)
    _check_one_choice(table.columns[2])
    control = None if control is None else table.columns[columns.index(control)]
    item, labeler, vote = table.columns[:3]
    return Export(layout.tool, table, item, labeler, vote, control)


def _in_every_row(control: Column, item: Column, options: ReadOptions) -> Column:
    """Repeat each item's right answer in all its rows, as the row that has it may be left out."""
    given = np.flatnonzero(~control.holds(no_label_keys(options) | NULLS) & ~item.empty())
    answers = np.full(len(item.values), -1)
    answers[item.index[given]] = control.index[given]
    index, keys = answers[item.index], np.array(control.keys)
    if (clashing := given[keys[control.index[given]] != keys[index[given]]]).size:
        row = int(clashing[0])
        raise InputError(
            f"the task {listing([item[row]])} has two right answers in {control.name!r}, "
            f"{control[row]!r} and {control.values[index[row]]!r}; keep only one of them"
        )
    return recoded(control, np.where(index < 0, control.index.astype(int), index))


def _stated(table: Table, name: str | None, option: str) -> Column | None:
    return None if name is None else table.require(name, option)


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
        found = [c for c in found if c.name in layout.controls or _varies(c, item, usable)] or found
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
    is_numbers = all(number(value) is not None for value in column.values[:20] if value)
    return bool(2 * (counts == 1).sum() > counts.sum()) and not is_numbers


def _usable_rows(table: Table, usable: Mask) -> Table:
    """Drop the other rows. An item left with none keeps one without a vote, to get a label."""
    item, labeler, vote, *rest = table.columns
    lost = np.flatnonzero(~item.empty() & ~np.isin(item.index, item.index[usable]))
    kept = usable.copy()
    kept[lost[np.unique(item.index[lost], return_index=True)[1]]] = True
    labeler = replace(
        labeler, index=np.where(usable, labeler.index, labeler.index[usable.argmax()])
    )
    vote = recoded(vote, np.where(usable, vote.index.astype(int), -1))
    return replace(table, columns=[item, labeler.with_values(labeler.values), vote, *rest]).keep(
        kept
    )


def recoded(column: Column, index: Ints) -> Column:
    """Return a column with these positions among its values, where -1 is an empty cell."""
    values = [*column.values, ""]
    made = tidy_column(column.name, values, index % len(values), column.places)
    return replace(made, exact=column.exact)


def _check_one_choice(vote: Column) -> None:
    for at, value in enumerate(vote.values):
        if len(choices := list_in(value)) > 1:
            raise InputError(
                f"{vote.place(int((vote.index == at).argmax()))} holds the choices "
                f"{listing(choices)}, but a vote is for one class"
            )
