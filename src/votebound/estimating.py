"""`estimate`: each class's true share of each slice of a table, and the differences."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict

from votebound.options import (
    Names,
    Pairs,
    PathName,
    TablesLike,
    VotesLike,
    as_path,
    one_table,
    options_among,
)
from votebound.public import public
from votebound.values import data_frame
from votebound.views.estimate import estimate_page
from votebound_core import estimates
from votebound_core.errors import InputError
from votebound_core.records import to_json
from votebound_core.settings import Settings
from votebound_io.cells import fold, listing, spell
from votebound_io.guard import check_replaceable, write_text
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task
from votebound_io.true_labels import column_of_slices

if TYPE_CHECKING:
    import pandas as pd

# One line of `estimate --json`. Its key `class` cannot be written in a class statement.
EstimateFigure = TypedDict(
    "EstimateFigure",
    {
        "class": str,
        "slice": str,
        "versus": str | None,
        "estimate": float | None,
        "low": float,
        "high": float,
        "items": int,
        "gold_rows": int,
        "voted": float,
        "simultaneous_low": float | None,
        "simultaneous_high": float | None,
        "settled": bool | None,
        "more_labels": int | None,
    },
)
_ONLY_OF_DIFFERENCES = ["versus", "simultaneous_low", "simultaneous_high", "settled"]


@dataclass(frozen=True)
class EstimateResult:
    """What `votebound.estimate` returns. Every figure is about the rows of its table."""

    by: str  # the column of slices
    confidence: float
    comparisons: int  # how many differences `settled` and the simultaneous intervals allow for
    figures: list[EstimateFigure]  # the lines of `estimate --json`
    notes: list[str]

    @property
    def shares(self) -> "pd.DataFrame":
        """A row for each class and slice."""
        return self._frame(differences=False).drop(columns=_ONLY_OF_DIFFERENCES)

    @property
    def differences(self) -> "pd.DataFrame":
        """A row for each class and pair of slices: the share of `slice` less that of `versus`."""
        return self._frame(differences=True)

    def _frame(self, differences: bool) -> "pd.DataFrame":
        rows = [each for each in self.figures if (each["versus"] is not None) == differences]
        frame = data_frame(rows).reindex(columns=list(EstimateFigure.__annotations__))
        return frame.astype({"estimate": float, "more_labels": "Int64"})


def _for_python(found: estimates.Estimates) -> EstimateResult:
    figures = to_json([*found.shares, *found.differences])
    notes = [note.python_text() for note in found.notes]
    return EstimateResult(found.by, found.confidence, found.comparisons, figures, notes)


@public(_for_python)
def estimate(
    table: VotesLike,
    by: str | None = None,
    *,
    class_: str | float | None = None,
    out: PathName | None = None,
    confidence: float = Settings.confidence,
    random_gold: bool = False,
    seed: int = 0,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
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
    trust_labels: bool = False,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
) -> estimates.Estimates:
    """Estimate each class's true share of each slice, and the differences, with intervals.

    The gold must be a random sample of each slice, as `votebound.sample` draws with `by`.

    Args:
        table: The votes, as a path or a data frame.
        by: The column whose values are the slices; by default, the one that `gold` was drawn by.
        class_: Give the figures of only this class.
        out: A file to which a page with the charts is written.
    """
    settings, reading = options_among(locals(), Settings), options_among(locals(), ReadOptions)
    source = one_table(table, join)
    if out is not None:
        check_replaceable(as_path(out), reading.files_read(source))
    if reading.by is None:
        reading = replace(reading, by=column_of_slices(reading))
    # No rule is learned, so no gold is set aside.
    task = read_task(source, reading, replace(settings, audit=0))
    code = None if class_ is None else _class_code(class_, task.classes)
    found = estimates.estimate(task, settings, code)
    if out is not None:
        write_text(as_path(out), estimate_page(found), reading.files_read(source))
    return found


def _class_code(given: object, classes: tuple[str, ...]) -> int:
    name = spell(given).strip()
    if name in classes:
        return classes.index(name)
    alike = [code for code, each in enumerate(classes) if fold(each) == fold(name)]
    if len(alike) != 1:
        raise InputError(f"`--class` must be one of {listing(classes, 40)}, not {listing([name])}")
    return alike[0]
