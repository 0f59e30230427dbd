"""Where a review stands, and the labels that it delivers."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct, json
from msgspec.structs import replace

from votebound_core.data.votes import NONE, row_blocks, tally
from votebound_core.notes import Note, note
from votebound_core.review.audit import UNDECIDABLE
from votebound_core.review.log import Kind
from votebound_core.review.rounds import Estimate, Stage
from votebound_core.rules.labels import DIGITS, Labels
from votebound_core.wording import at_most, counted, level
from votebound_io.review.items import ReviewItems
from votebound_io.review.sources import describe
from votebound_io.review.state import ReviewState

MISSING_IDS = 20  # so many of the awaited rows are named
PURPOSES = {
    "learn": "to learn which labelers to trust",
    "audit": "the audit, a random sample that decides where the cut falls",
    "withdrawn": "rows that the audit does not cover, since their labels were withdrawn after it",
    "rest": "the rows past the cut, too unsure to keep the labels from their votes",
    "offset": "the least sure of the kept rows, to make up for undecidable ones",
}


class GivenLabels(Struct, frozen=True):
    """A source of labels outside the batches, and how many of the answers are its."""

    kind: Kind
    name: str
    labels: int

    def text(self) -> str:
        return f"{self.labels:,} from {describe(self.kind, self.name)}"


class ReviewStatus(Struct, frozen=True, kw_only=True):
    """The fields of `review --json`, which docs/review.md describes."""

    task: str
    status: Literal["waiting", "done"]
    stage: Stage | None = None
    batch: str | None = None
    batch_rows: int = 0
    missing_rows: int = 0
    missing_ids: tuple[str, ...] = ()
    batches: int
    items: int
    classes: tuple[str, ...]
    human_labels: int
    label_sources: tuple[GivenLabels, ...]
    undecidable: int
    expected_human_labels: int
    estimates: tuple[Estimate, ...]
    rough_estimates: bool
    target_error: float
    confidence: float
    certified_error: float | None = None
    guarantee: str | None = None
    audit_rows: int | None = None
    audit_errors: int | None = None
    labels_file: str | None = None
    report: str | None = None
    notes: tuple[Note, ...]

    def fields(self) -> dict[str, Any]:
        plain = json.decode(json.encode(replace(self, notes=())))
        return plain | {"notes": [each.text() for each in self.notes]}


def status_of(state: ReviewState, items: ReviewItems, notes: Sequence[Note]) -> ReviewStatus:
    """Describe a review, apart from its files."""
    progress, answers, goal = state.progress, state.log.answers, state.progress.goal
    answered = int(np.count_nonzero(answers != NONE))
    estimate = next(e for e in progress.estimates if e.target_error == goal.target_error)
    status = ReviewStatus(
        task=items.task.name,
        status="done",
        batches=len(progress.batches),
        items=len(answers),
        classes=state.classes,
        human_labels=answered,
        label_sources=tuple(
            GivenLabels(source.kind, source.name, count)
            for source, count in state.log.counts().items()
            if count and source.kind != "batch"
        ),
        undecidable=int(np.count_nonzero(answers == UNDECIDABLE)),
        expected_human_labels=estimate.human_labels,
        estimates=progress.estimates,
        rough_estimates=progress.rough,
        target_error=goal.target_error,
        confidence=goal.confidence,
        notes=tuple(notes),
    )
    if (audit := progress.audit) and (answers[audit.rows[audit.drawn]] != NONE).all():
        errors = int(np.count_nonzero(audit.wrong(answers) & audit.drawn))
        status = replace(status, audit_rows=int(audit.drawn.sum()), audit_errors=errors)
    return (
        _waiting(status, state, items) if len(progress.awaited(answers)) else _done(status, state)
    )


def _waiting(status: ReviewStatus, state: ReviewState, items: ReviewItems) -> ReviewStatus:
    awaited, batch = state.progress.awaited(state.log.answers), state.progress.batches[-1]
    audit = state.progress.audit
    left_out = audit.left_out(state.log.answers) if audit else awaited
    certain = status.human_labels + len(np.union1d(awaited, left_out))
    is_last = batch.stage in ("rest", "offset")
    share = status.undecidable / max(1, status.human_labels)
    expected = certain if is_last else max(certain, status.expected_human_labels)
    many = status.undecidable > 1 and share * expected > status.target_error * status.items / 2
    return replace(
        status,
        status="waiting",
        stage=batch.stage,
        batch_rows=len(batch.rows),
        missing_rows=len(awaited),
        missing_ids=tuple(items.ids(items.in_file_order(awaited)[:MISSING_IDS])),
        expected_human_labels=expected,
        notes=(*status.notes, *[note("many_undecidable", share=share)] * many),
    )


def _done(status: ReviewStatus, state: ReviewState) -> ReviewStatus:
    limit = state.progress.most_wrong(state.log.answers)
    excess = limit - state.progress.goal.budget(status.items)
    counting = f", counting {counted(status.undecidable, 'undecidable row')} as wrong"
    guarantee = (
        f"With {level(status.confidence)} confidence, at most {limit:,} of the "
        f"{counted(status.items, 'label')} ({at_most(limit / status.items)}) are wrong"
        f"{counting * bool(status.undecidable)}, given that a person's labels are right."
    )
    exceeded = note("target_exceeded", count=status.undecidable, excess=excess)
    return replace(
        status,
        expected_human_labels=status.human_labels,
        certified_error=limit / status.items,
        guarantee=guarantee,
        notes=(*status.notes, *[exceeded] * (excess > 0)),
    )


def label_columns(state: ReviewState, items: ReviewItems) -> Labels:
    """Return the labels of a finished review, in the order of the file."""
    audit, answers = state.progress.audit, state.log.answers
    assert audit is not None
    labels, chances = answers.copy(), np.ones(len(answers))
    kept = answers[audit.rows] == NONE
    labels[audit.rows[kept]] = audit.labels[kept]
    chances[audit.rows[kept]] = (1 - audit.risks[kept].astype(float)).round(DIGITS)
    n_classes = len(state.classes)
    blocks = row_blocks(items.votes, n_classes)
    voted = np.concatenate([tally(items.votes[rows], n_classes).any(axis=1) for rows in blocks])
    sources = np.select([answers == UNDECIDABLE, answers != NONE, ~voted], [0, 1, 2], 3)
    columns = {
        "prediction": np.array([*state.classes, None, None], dtype=object)[labels],
        "source": np.array(["undecidable", "gold", "fallback", "vote"], dtype=object)[sources],
        "probability": np.where(answers == UNDECIDABLE, None, chances),  # type: ignore[call-overload]
    }
    order = np.argsort(items.file_rows)
    return {"id": items.file_ids} | {name: cells[order].tolist() for name, cells in columns.items()}
