"""Each class's size, recall and precision in the labels of a finished review."""

import numpy as np
from msgspec import Struct, field

from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.review.audit import UNDECIDABLE
from votebound_core.review.review import Review


class ClassOutcome(Struct, frozen=True, kw_only=True):
    """The two lower limits follow from the review's guarantee, and hold together with it.

    The other figures are estimates. A share of no rows is None.
    """

    name: str = field(name="class")
    delivered: int  # the rows that have this label
    size: int  # the rows that truly have the class
    recall: float | None
    recall_low: float | None
    precision: float | None
    precision_low: float | None


def class_outcomes(review: Review) -> list[ClassOutcome]:
    progress, answers, n_classes = review.progress, review.log.answers, len(review.classes)
    assert progress.audit is not None
    confirmed = np.bincount(answers[answers >= 0], minlength=n_classes)
    kept = np.bincount(review.delivered()[0][answers == NONE], minlength=n_classes)
    undecidable = int(np.count_nonzero(answers == UNDECIDABLE))
    confusion = kept[:, None] * _true_shares(review, confirmed + kept)
    rights, sizes = confirmed + confusion.diagonal(), confirmed + confusion.sum(axis=0)
    wrong = progress.audit.most_misses(answers)
    if (audit := progress.class_audit) and n_classes == 2:  # every mistake is then about that class
        missed = audit.target.may_miss(audit.delivered(answers) + undecidable)
        wrong = min(wrong, missed + audit.precision.most_misses(answers))
    outcomes = []
    for code, name in enumerate(review.classes):
        delivered = int(confirmed[code] + kept[code])
        # Each wrong label either has this class wrongly, or hides a row of it, but not both.
        false = np.arange(min(wrong, kept[code]) + 1)
        hidden = np.minimum(wrong - false, kept.sum() - kept[code]) + undecidable
        found = delivered - false
        recall_low = float(np.min(found / np.maximum(found + hidden, 1)))
        least_found = int(found.min())
        if audit and audit.target.code == code:
            recall_low = max(recall_low, audit.least_recall(answers))
            least_found = max(least_found, audit.found(answers))
        precision_low = least_found / delivered if delivered else None
        recall = max(rights[code] / sizes[code], recall_low) if sizes[code] else None
        outcomes.append(
            ClassOutcome(
                name=name,
                delivered=delivered,
                size=round(sizes[code]),
                recall=recall and float(recall),
                recall_low=None if recall is None else recall_low,
                precision=float(max(rights[code], least_found) / delivered) if delivered else None,
                precision_low=precision_low,
            )
        )
    return outcomes


def _true_shares(review: Review, sizes: Ints) -> Floats:
    """Estimate, for the kept rows of each label, the share that truly has each class.

    The audited rows before the cuts are a random sample of such rows. The model's own risk counts
    as one more row, which is all there is where none was audited.
    """
    progress, answers, n_classes = review.progress, review.log.answers, len(sizes)
    audit = progress.audit
    assert audit is not None
    before_cuts = ~np.isin(audit.rows, progress.past_cuts(answers))
    truth: Codes = answers[audit.rows]
    seen = before_cuts & np.isin(audit.rows, progress.drawn_rows()) & (truth >= 0)
    counts = np.zeros((n_classes, n_classes))
    np.add.at(counts, (audit.labels[seen], truth[seen]), 1)
    labels, risks = audit.labels[truth == NONE], audit.risks[truth == NONE]
    risk = np.bincount(labels, risks, n_classes) / np.bincount(labels, minlength=n_classes).clip(1)
    others = sizes * (1 - np.eye(n_classes))
    counts += np.diag(1 - risk) + risk[:, None] * others / others.sum(axis=1, keepdims=True).clip(1)
    return counts / counts.sum(axis=1, keepdims=True).clip(1e-12)
