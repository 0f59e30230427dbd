"""Figures for each class: its share of the items, and the rule's precision and recall."""

import numpy as np
from msgspec import Struct, field

from votebound_core.certificates.binomial import lower_limit
from votebound_core.certificates.shares import Strata, likeliest_classes
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.label_model.stack import Stack
from votebound_core.rules.rule import Rule


class ClassFigures(Struct, frozen=True, kw_only=True):
    """A figure that has no rows to rest on is None.

    The share is of the task's own items, and its two-sided interval is checked by simulation. The
    limits on precision and recall are one-sided and exact.
    """

    name: str = field(name="class")
    share: float | None = None
    share_low: float | None = None
    share_high: float | None = None
    precision: float | None = None
    precision_low: float | None = None
    recall: float | None = None
    recall_low: float | None = None


def likely_classes(task: Task, rule: Rule, stack: Stack | None = None) -> Ints:
    """Return rows by classes, with a 1 for the rule's answer. This serves as a tally of votes.

    `stack` is the fit that made the rule, if that was on this task's rows outside the audit. The
    rule is too often right on the gold that it learned, so those rows take the held-out answers.
    """
    answers = rule.predict(rule.evidence_in(task))[0]
    if stack:
        assert task.audit is not None
        held_out = np.sum(stack.held_out, axis=0)[:, : len(rule.order)].argmax(axis=1)
        answers[np.flatnonzero(~task.audit)[stack.rows]] = np.take(rule.order, held_out)
    return np.eye(len(task.classes), dtype=np.int8)[answers]


def class_figures(
    task: Task, counts: Ints, truth: Codes, answers: Codes, confidence: float
) -> tuple[ClassFigures, ...]:
    """`counts` is a tally for every row; `truth` and `answers` are those of the audit rows.

    Each limit takes the worst case for an audit row that has no answer. The estimates leave it out.
    """
    n_classes = len(task.classes)
    known = truth != NONE
    right, answered, present, skipped = (
        np.bincount(codes, minlength=n_classes).tolist()
        for codes in (truth[truth == answers], answers[known], truth[known], answers[~known])
    )
    figures = []
    for code, (share, low, high) in enumerate(class_shares(task, counts, confidence).tolist()):
        may_be_missed = sum(skipped) - skipped[code]
        precision, precision_low = _rate(right[code], answered[code], skipped[code], confidence)
        recall, recall_low = _rate(right[code], present[code], may_be_missed, confidence)
        figures.append(
            ClassFigures(
                name=task.classes[code],
                share=share,
                share_low=low,
                share_high=high,
                precision=precision,
                precision_low=precision_low,
                recall=recall,
                recall_low=recall_low,
            )
        )
    return tuple(figures)


def class_shares(task: Task, counts: Ints, confidence: float) -> Floats:
    """Return classes by three: the estimated share of the items, and its interval's two ends."""
    strata = Strata.of(task, likeliest_classes(counts))
    shares = list(map(strata.share, range(len(task.classes))))
    low, high = np.array([share.interval(confidence) for share in shares]).T
    return np.column_stack([np.clip([share.estimate for share in shares], low, high), low, high])


def _rate(
    hits: int, rows: int, skipped: int, confidence: float
) -> tuple[float | None, float | None]:
    return (hits / rows, lower_limit(hits, rows + skipped, confidence)) if rows else (None, None)
