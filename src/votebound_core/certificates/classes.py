"""Figures for each class: its share of the items, and the rule's precision and recall.

A share is estimated by post-stratification on each row's likeliest class: the votes' plurality, or
the answer from all the evidence where there is more than votes. Its interval melds the exact
limits of two strata, as in Fay, Proschan and Brittain, "Combining one-sample confidence procedures
for inference in the two-sample case" (2015).
"""

from bisect import bisect_left

import numpy as np
from msgspec import Struct, field

from votebound_core.certificates.binomial import lower_limit
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.label_model.stack import Stack
from votebound_core.rules.rule import Rule

POINTS = 4000  # a distribution over more counts than this is held at even steps
REACH = 20  # the standard deviations from its mean at which a distribution is cut off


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
    n_classes = len(task.classes)
    strata = _strata(counts)
    labels = task.true_labels()
    known = np.bincount(labels[labels != NONE], minlength=n_classes)
    unknown = int((labels == NONE).sum())
    tail = (1 - confidence) / 2
    in_gold = np.bincount(task.gold[task.gold != NONE], minlength=n_classes)
    total, low, high = in_gold + _extra_items(task, strata, task.gold == NONE, tail).T
    if (known != in_gold).any():
        # The gold may have been drawn from all rows, or from those without a correction.
        _, other_low, other_high = _extra_items(task, strata, labels == NONE, tail).T
        low, high = np.minimum(low, known + other_low), np.maximum(high, known + other_high)
    low, high = np.clip([low, high], known, known + unknown)
    # Each class has strata of its own, so the estimates need scaling to add up.
    extra = np.maximum(total - known, 0)
    estimate = known + extra * unknown / max(extra.sum(), 1e-12)
    return np.column_stack([np.clip(estimate, low, high), low, high]) / len(labels)


def _rate(
    hits: int, rows: int, skipped: int, confidence: float
) -> tuple[float | None, float | None]:
    return (hits / rows, lower_limit(hits, rows + skipped, confidence)) if rows else (None, None)


def _strata(counts: Ints) -> Ints:
    """Return each row's plurality class. A tie goes to the tied class that most often leads."""
    leads = counts == counts.max(axis=1, keepdims=True)
    order = np.argsort(-leads.sum(axis=0), kind="stable")
    return order[leads[:, order].argmax(axis=1)]


def _extra_items(task: Task, strata: Ints, others: Mask, tail: float) -> Floats:
    """For each class, estimate how many of the `others` have it, with a lower and an upper limit.

    A class's two strata are the rows whose plurality it is, and the rest. A skipped row counts as
    having the class for the upper limit, and as not having it for the lower.
    """
    gold, n_classes = task.gold, len(task.classes)
    answered, drawn = gold != NONE, task.drawn()
    sizes, sampled, skipped, hits, agreed = (
        np.bincount(codes, minlength=n_classes)
        for codes in (
            strata[others & ~drawn],
            strata[answered],
            strata[drawn & ~answered],
            gold[answered],
            gold[gold == strata],
        )
    )
    found = []
    for code in range(n_classes):
        size, rows, unknown = (
            np.array([each[code], each.sum() - each[code]]) for each in (sizes, sampled, skipped)
        )
        have = np.array([agreed[code], hits[code] - agreed[code]])
        # A stratum with no gold is estimated by its votes; its limits allow for anything.
        estimate = (size + unknown) @ np.where(rows > 0, have / np.maximum(rows, 1), [1, 0])
        low = size.sum() - _melded_limit(size, rows + unknown, rows + unknown - have, tail)
        high = unknown.sum() + _melded_limit(size, rows + unknown, have + unknown, tail)
        found.append((estimate, low, high))
    return np.array(found)


def _melded_limit(sizes: Ints, rows: Ints, hits: Ints, tail: float) -> int:
    """Return the upper limit on the hits among two strata's unlabeled rows together."""
    (first, first_mass), (second, second_mass) = map(_upper_distribution, sizes, rows, hits)
    at_most = np.concatenate([[0], np.cumsum(second_mass)])

    def is_enough(total: int) -> bool:
        within = at_most[np.searchsorted(second, total - first, "right")]
        return bool(first_mass @ within >= 1 - tail)

    return bisect_left(range(int(sizes.sum())), True, key=is_enough)


def _upper_distribution(size: int, rows: int, hits: int) -> tuple[Ints, Floats]:
    """Return the counts that a stratum's `size` unlabeled rows may hold, with their probabilities.

    The quantiles of this beta-binomial distribution are the exact hypergeometric upper limits.
    """
    from scipy.special import gammaln  # slow to import

    if hits == rows or not size:
        return np.array([size]), np.ones(1)
    a, b = hits + 1.0, float(rows - hits)
    mean = size * a / (a + b)
    reach = REACH * (1 + np.sqrt(mean * b * (a + b + size) / (a + b) / (a + b + 1)))
    first, last = int(max(0, mean - reach)), int(min(size, mean + reach))
    step = 1 + (last - first) // POINTS
    counts = np.arange(last, first - 1, -step)[::-1]
    rest = size - counts
    logs = gammaln(counts + a) - gammaln(counts + 1) + gammaln(rest + b) - gammaln(rest + 1)
    probabilities = np.exp(logs - logs.max())
    return counts, probabilities / probabilities.sum()
