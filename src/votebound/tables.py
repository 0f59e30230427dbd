"""What can be done with one table of votes and no database: inspect, sample and bound."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from votebound.options import (
    Embeddings,
    Names,
    Pairs,
    PathName,
    PerLabeler,
    TablesLike,
    VotesLike,
    as_names,
    as_path,
    one_table,
    options_among,
)
from votebound.public import public
from votebound.results import Bound, BoundResult, DrawnSample, Inspection
from votebound.values import data_frame, labels_frame, rows_read, with_index_of
from votebound_core.certificates.randomness import (
    draw_unlabeled,
    group_advice,
    why_not_random,
    why_not_random_in_slices,
)
from votebound_core.data.task import Slices, Task
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_core.records import to_json
from votebound_core.settings import Settings
from votebound_core.wording import in_python, slice_name
from votebound_io import samples
from votebound_io.options import ReadOptions
from votebound_io.tasks import match_labelers, read_task
from votebound_io.writing import write_table

if TYPE_CHECKING:
    import pandas as pd


def _labelers_frame(found: Inspection) -> "pd.DataFrame":
    frame = data_frame(found.labeler_rows(), found.task.notes)
    frame.attrs.update(to_json(found.task.roles), classes=list(found.task.classes))
    return frame


@public(_labelers_frame)
def inspect(
    table: VotesLike,
    *,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    group: str | None = None,
    join: bool = False,
    gold: TablesLike | None = None,
    corrections: TablesLike | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    scores: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    embeddings: Embeddings | None = None,
    trust_labels: bool = False,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
) -> Inspection:
    """Return a data frame with a row for each labeler: its coverage, conflict, error and more.

    The frame's `attrs` say what was read: `id`, `gold`, `classes`, `left_out` and `notes`.

    Args:
        table: The votes, as a path or a data frame.
    """
    reading = options_among(locals(), ReadOptions)
    return Inspection(read_task(one_table(table, join), reading))


def _sample_frame(drawn: DrawnSample) -> "pd.DataFrame":
    frame = labels_frame(drawn.columns, (), drawn.notes)
    return with_index_of(drawn.source, frame, drawn.items, drawn.rows)


@public(_sample_frame)
def sample(
    table: VotesLike,
    n: int = 100,
    *,
    count: int | None = None,
    by: str | None = None,
    out: PathName | None = None,
    random_gold: bool = False,
    seed: int = 0,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    group: str | None = None,
    join: bool = False,
    gold: TablesLike | None = None,
    corrections: TablesLike | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    scores: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    trust_labels: bool = False,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
) -> DrawnSample:
    """Draw rows with no gold label at random, as a data frame with an empty `label` column.

    Once it is filled in, pass it to `select` as `gold`.

    Args:
        table: The votes, as a path or a data frame.
        n: How many rows to draw.
        count: The same as `n`, under the command's longer name for it.
        by: Draw `n` rows from each slice of this column, for `estimate`.
        out: A file to which the table is also written.
    """
    settings, reading = options_among(locals(), Settings), options_among(locals(), ReadOptions)
    count = n if count is None else count
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"the number of rows to draw must be 1 or more, not {count!r}")
    source = one_table(table, join)
    task = read_task(source, reading, item_columns=True)
    if task.slices is not None and task.groups is not None:
        raise InputError("a sample cannot be drawn by slices and by groups; `--by` takes no groups")
    rows = draw_unlabeled(task, count, settings.seed)
    columns = _sample_columns(task, rows)
    if out is not None:
        choices = {"label": task.classes}
        write_table(as_path(out), columns, reading.files_read(source), choices, owner="user")
    notes = _sample_notes(task, rows, count, settings)
    return DrawnSample(columns, notes, rows_read(source, task), len(task.gold), rows)


def _sample_columns(task: Task, rows: list[int]) -> dict[str, Sequence[Any]]:
    name = samples.short_digest(np.array(rows, dtype="<i8").tobytes())
    design = samples.SampleDesign(name, len(rows), task.roles.group, task.row_order, task.chosen_by)
    ids = task.item_ids()
    columns: dict[str, Sequence[Any]] = {"id": [ids[row] for row in rows]}
    slices = task.slices
    columns[samples.HEADER] = (
        design.cells() if slices is None else design.cells_by_slice(slices, rows)
    )
    for header, cells in task.item_columns.items():
        unused = f"item {header}" if header in columns else header
        columns[unused] = [cells[row] for row in rows]
    return columns | {"label": [None] * len(rows)}


def _sample_notes(task: Task, rows: list[int], wanted: int, settings: Settings) -> list[Note]:
    notes = list(task.notes)
    if advice := group_advice(task, rows):
        notes.append(advice)
    if task.slices is None:
        is_biased = why_not_random(task, settings)
        if len(rows) < wanted:
            notes.append(note("few_unlabeled", count=len(rows)))
    else:
        is_biased = why_not_random_in_slices(task, task.slices.numbers, settings)
        notes += _slice_notes(task.slices, rows, wanted)
    if is_biased:
        notes.append(note("old_gold_not_random"))
    if task.roles.id is None:
        notes.append(note("numbered_rows"))
    return notes


def _slice_notes(slices: Slices, rows: list[int], wanted: int) -> list[Note]:
    drawn = np.bincount(slices.numbers[rows], minlength=len(slices.names))
    notes = [note("drawn_by_slice", rows=len(rows), slices=len(drawn), column=slices.column)]
    if small := [slice_name(slices.names[at]) for at in np.flatnonzero(drawn < wanted)]:
        notes.append(note("small_slices", slices=small, count=int(wanted)))
    return notes


def _bound_fields(found: Bound) -> BoundResult:
    fields = found.fields()
    fields["notes"] = list(map(in_python, fields["notes"]))
    return fields


@public(_bound_fields)
def bound(
    table: VotesLike,
    committee: Names,
    *,
    method: str = Settings.method,
    estimator: str = Settings.estimator,
    audit: float = Settings.audit,
    confidence: float = Settings.confidence,
    random_gold: bool = False,
    seed: int = 0,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    group: str | None = None,
    join: bool = False,
    gold: TablesLike | None = None,
    corrections: TablesLike | None = None,
    error_rates: PerLabeler | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    scores: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    embeddings: Embeddings | None = None,
    trust_labels: bool = False,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
) -> Bound:
    """Return the worst-case and the certified error of a committee that you already have.

    Args:
        table: The votes, as a path or a data frame.
        committee: The members' names.
        method: The program that gives the worst case: joint, pairwise or triple.
    """
    settings, reading = options_among(locals(), Settings), options_among(locals(), ReadOptions)
    from votebound_core import selection  # OR-Tools is slow to import

    task = read_task(one_table(table, join), reading, settings)
    members = tuple(match_labelers(as_names(committee), task.labelers))
    return Bound(task.name, *selection.bound(task, settings, members))
