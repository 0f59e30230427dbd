"""Where a review stands, and the labels that it delivers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from votebound.options import PathName, as_path
from votebound.review_rule import saved_rule_of
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, row_blocks, tally
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_core.records import to_json
from votebound_core.review.audit import UNDECIDABLE, audit_rate
from votebound_core.review.figures import class_outcomes
from votebound_core.review.log import Kind
from votebound_core.review.rounds import Stage
from votebound_core.rules.labels import DIGITS, Labels
from votebound_core.wording import counted, listed
from votebound_io.guard import write_text
from votebound_io.review.batches import Filled
from votebound_io.review.items import ReviewItems
from votebound_io.review.state import ReviewState

if TYPE_CHECKING:
    import pandas as pd

MISSING_IDS = 20  # so many of the awaited rows are named
NAMED_COLUMNS = 2
LARGE_RATE = 0.25  # of an audit


class GivenLabels(TypedDict):
    """A source of labels outside the batches, and how many of the answers are its."""

    kind: Kind
    name: str
    labels: int


class BatchFile(TypedDict):
    """A file that awaits labels."""

    file: str
    reviewer: str | None
    rows: int
    missing_rows: int


class LabelsNeeded(TypedDict):
    """An estimate of how many labels a person must give in all, for one target."""

    target_error: float | None
    min_recall: float | None
    human_labels: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReviewResult:
    """Where a review stands: each field of `review --json`, and the labels once it is done."""

    task: str
    status: Literal["waiting", "done"] = "done"
    stage: Stage | None = None  # what the awaited batch is for
    batch: str | None = None  # the path of the file to fill in
    batch_rows: int = 0
    batch_files: list[BatchFile] = field(default_factory=list)  # it is the first of these
    missing_rows: int = 0  # that await a label
    missing_ids: list[str] = field(default_factory=list)  # the first of those
    batches: int
    items: int
    classes: list[str]
    learns_from: list[str]  # such as "the votes of 3 labelers" and "the text in the column body"
    human_labels: int  # the rows that a person has answered, gold included
    looks: int  # the answers in the batches, of which a row may have three
    reviewers: list[dict[str, Any]]  # the fields of `ReviewerFigures`
    slip_rate: float | None = None  # estimated; None without second looks
    slip_errors: float | None = None  # the wrong labels that slips have probably added
    slip_allowance: float = 0.0  # the guarantee allows for slips on this share of the audit
    label_sources: list[GivenLabels]
    undecidable: int
    expected_human_labels: int | None = None  # at the end; None until it can be estimated
    estimates: list[LabelsNeeded]
    rough_estimates: bool  # there are too few labels for an estimate, so `estimates` is empty
    target_error: float | None
    target_class: str | None = None
    min_recall: float | None = None
    min_precision: float | None = None
    confidence: float
    certified_error: float | None = None
    certified_recall: float | None = None  # these two are of `target_class`
    certified_precision: float | None = None
    guarantee: str | None = None  # the same limits, as a sentence
    by_class: list[dict[str, Any]] = field(default_factory=list)  # the fields of `ClassOutcome`
    audit_rows: int | None = None  # once the audit is filled in
    audit_errors: int | None = None
    labels_file: str | None = None
    report: str | None = None
    rule: str | None = None  # the path of rule.json
    notes: list[str]
    labels: "pd.DataFrame | None" = None  # id, prediction, source, probability and reviewer
    _state: ReviewState  # for `resume`
    _items: ReviewItems  # for `save_rule`

    def fields(self) -> dict[str, Any]:
        """Return what `review --json` prints."""
        names = (each.name for each in fields(self) if each.name != "labels")
        return {name: getattr(self, name) for name in names if not name.startswith("_")}

    def save_rule(self, path: PathName) -> None:
        """Fit a finished review's rule for new items, and write it for `votebound.predict`."""
        if self.status != "done":
            raise InputError("the review is not done, so it has no rule yet")
        write_text(as_path(path), saved_rule_of(self._state, self._items).text())

    def __repr__(self) -> str:
        now = self.guarantee or f"Batch {self.batches} awaits {self.missing_rows:,} more."
        return f"<Review of {self.items:,} items, {self.human_labels:,} with true labels. {now}>"


def result_of(state: ReviewState, items: ReviewItems, notes: Sequence[Note]) -> ReviewResult:
    """Give a review's figures, apart from its files."""
    progress = state.progress
    answers = state.log.answers
    estimates = () if progress.rough else progress.estimates
    result = ReviewResult(
        task=items.task.name,
        batches=len(progress.batches),
        items=len(answers),
        classes=list(state.classes),
        learns_from=list(_evidence_read(items.task)),
        human_labels=int(np.count_nonzero(answers != NONE)),
        looks=len(state.log.looks.entries),
        reviewers=to_json(list(state.slips.reviewers())),
        slip_allowance=progress.slip_allowance,
        label_sources=[
            GivenLabels(kind=source.kind, name=source.name, labels=count)
            for source, count in state.log.counts().items()
            if count and source.kind != "batch"
        ],
        undecidable=int(np.count_nonzero(answers == UNDECIDABLE)),
        expected_human_labels=progress.expected_labels(answers),
        estimates=[
            LabelsNeeded(
                target_error=each.target_error,
                min_recall=each.min_recall,
                human_labels=each.human_labels,
            )
            for each in estimates
        ],
        rough_estimates=progress.rough,
        target_error=progress.goal.target_error,
        confidence=progress.goal.confidence,
        notes=[each.text() for each in notes],
        _state=state,
        _items=items,
    )
    if state.second_looks and result.looks:
        slips = state.slips
        result = replace(result, slip_rate=slips.rate, slip_errors=float(slips.chances.sum()))
    else:  # without second looks, a slip cannot be told from an error of the votes
        result = replace(
            result, reviewers=[each | {"slip_rate": None} for each in result.reviewers]
        )
    if target := progress.goal.for_class:
        name = state.classes[target.code]
        result = replace(
            result, target_class=name, min_recall=target.recall, min_precision=target.precision
        )
    if (audit := progress.audit) and (answers[progress.drawn_rows()] != NONE).all():
        drawn = np.isin(audit.rows, progress.drawn_rows())
        errors = int(np.count_nonzero((answers[audit.rows] != audit.labels)[drawn]))
        result = replace(result, audit_rows=int(drawn.sum()), audit_errors=errors)
    if state.is_done:
        return _done(result, state)
    return (
        _waiting(result, state, items)
        if len(state.awaited())
        else replace(result, status="waiting")
    )


def with_files(result: ReviewResult, files: Sequence[Filled], state: ReviewState) -> ReviewResult:
    """Add the files that await labels, in the order of their reviewers."""
    awaited, places = state.awaited(), {name: at for at, name in enumerate(state.reviewers)}
    found = [
        BatchFile(
            file=str(file.path),
            reviewer=file.reviewer or None,
            rows=len(file.rows),
            missing_rows=int(np.isin(file.rows, awaited).sum()),
        )
        for file in sorted(files, key=lambda file: places.get(file.reviewer, 0))
    ]
    first = found[0]
    return replace(result, batch=first["file"], batch_rows=first["rows"], batch_files=found)


def _evidence_read(task: Task) -> Iterator[str]:
    if task.labelers:
        yield f"the votes of {counted(len(task.labelers), 'labeler')}"
    if task.confidences is not None and task.reading.cuts:
        yield f"the scores of {listed(list(task.reading.cuts), NAMED_COLUMNS)}"
    if task.roles.confidences:
        yield f"the confidences in {_columns(task.roles.confidences)}"
    if task.roles.text:
        yield f"the text in {_columns(task.roles.text)}"
    if task.roles.embeddings:
        yield f"the embeddings ({task.roles.embeddings})"


def _columns(headers: Sequence[str]) -> str:
    return f"the column{'s' if len(headers) > 1 else ''} {listed(headers, NAMED_COLUMNS)}"


def _waiting(result: ReviewResult, state: ReviewState, items: ReviewItems) -> ReviewResult:
    awaited = items.in_file_order(state.awaited())
    batch = state.progress.batches[-1]
    notes = list(result.notes)
    notes += (each.text() for each in _small_class_notes(state))
    if result.undecidable > 1 and result.target_error is not None:
        share = result.undecidable / result.human_labels
        labels = result.expected_human_labels or result.human_labels + len(awaited)
        if share * labels > result.target_error * result.items / 2:
            notes.append(note("many_undecidable", share=share).text())
    return replace(
        result,
        status="waiting",
        stage=batch.stage,
        batch_rows=len(batch.rows),
        missing_rows=len(awaited),
        missing_ids=items.ids(awaited[:MISSING_IDS]),
        notes=notes,
    )


def _small_class_notes(state: ReviewState) -> Iterator[Note]:
    """Say early if the class is so small that its audit must be large, whatever the labelers."""
    progress = state.progress
    target, size = progress.goal.class_target, progress.class_size
    if target is None or size is None or progress.rough or progress.audit:
        return
    budget = min(target.may_miss(target.recall * size), state.log.n_rows)
    if (rate := float(audit_rate(budget, 0, progress.goal.confidence))) >= LARGE_RATE:
        yield note("small_class", size=size, name=state.classes[target.code], rate=rate)


def _done(result: ReviewResult, state: ReviewState) -> ReviewResult:
    progress, answers, goal = state.progress, state.log.answers, state.progress.goal
    outcomes = class_outcomes(state)
    result = replace(result, by_class=to_json(outcomes), notes=list(result.notes))
    if goal.target_error is not None:
        limit = progress.most_wrong(answers)
        if (excess := limit - goal.budget(result.items)) > 0:
            result.notes.append(
                note("target_exceeded", count=result.undecidable, excess=excess).text()
            )
        result = replace(result, certified_error=limit / result.items)
    if audit := progress.class_audit:
        own = outcomes[audit.target.code]
        recall = audit.least_recall(answers) if own.recall_low is None else own.recall_low
        precision = 1.0 if own.precision_low is None else own.precision_low
        if recall < audit.target.recall:
            result.notes.append(note("recall_undecided", count=result.undecidable).text())
        result = replace(result, certified_recall=recall, certified_precision=precision)
    return result


def label_columns(state: ReviewState, items: ReviewItems) -> Labels:
    """Return the labels of a finished review, in the order of the file."""
    answers = state.log.answers
    labels, probabilities = state.delivered()
    n_classes = len(state.classes)
    blocks = row_blocks(items.votes, n_classes)
    voted = np.concatenate([tally(items.votes[rows], n_classes).any(axis=1) for rows in blocks])
    voted |= items.evidence.rows_with_content()
    sources = np.select([answers == UNDECIDABLE, answers != NONE, ~voted], [0, 1, 2], 3)
    reviewers = state.log.deciding_reviewers()
    columns = {
        "prediction": np.array([*state.classes, None, None], dtype=object)[labels],
        "source": np.array(["undecidable", "gold", "fallback", "vote"], dtype=object)[sources],
        "probability": np.where(answers == UNDECIDABLE, None, probabilities.round(DIGITS)),  # type: ignore[call-overload]
        "reviewer": np.where(reviewers == "", None, reviewers),  # type: ignore[call-overload]
    }
    order = np.argsort(items.file_rows)
    return {"id": items.file_ids} | {name: cells[order].tolist() for name, cells in columns.items()}
