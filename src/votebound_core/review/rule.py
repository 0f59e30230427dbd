"""The weighted vote that a finished review leaves for new items.

A review's labels were mostly chosen for being hard, or likely to have some class. A model that is
fitted on them alone doubts the easy rows too much, and takes a rare class for commoner than it is.
So it is recalibrated on the whole table, by a weight for each kind of evidence and a shift for each
class (temperature scaling with a bias: Alexandari, Kundaje and Shrikumar, 2020). There each row
that nobody labeled has its delivered label, and as much doubt as the audit bears out.
No guarantee depends on this model.
"""

from dataclasses import replace

import numpy as np

from votebound_core.data.split import Training, training_rows
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Floats, Ints, recode
from votebound_core.label_model import LabelModel, fit_label_model, fit_stack
from votebound_core.label_model.blend import regress
from votebound_core.label_model.model import softmax
from votebound_core.review.review import Review
from votebound_core.rules.weighted import WeightedRule, weighted_rule

WEIGHT_SPREAD, SHIFT_SPREAD = 0.5, 2.0  # of the normal priors, whose means change nothing
MOST_KEPT = 20_000  # a sample of this size stands for the rows that nobody labeled
MOST_RISK = 0.5


def fit_rule(task: Task, review: Review) -> WeightedRule:
    """`task` has the review's rows and classes, with a person's labels as its gold."""
    training = training_rows(task)
    rows, labels, risks = _kept_rows(review)
    labels = recode(labels, training.order)
    known = labels != NONE
    model = _recalibrated(training, rows[known], labels[known], risks[known])
    return weighted_rule(task, training.order, model)


def _kept_rows(review: Review) -> tuple[Ints, Codes, Floats]:
    """Return the rows that nobody labeled, their labels, and their risks as the audit has them."""
    progress, answers = review.progress, review.log.answers
    audit = progress.audit
    assert audit is not None
    truth = answers[audit.rows]
    sampled = np.setdiff1d(progress.drawn_rows(), progress.past_cuts(answers))
    seen = np.isin(audit.rows, sampled) & (truth >= 0)
    factor = (np.sum(truth[seen] != audit.labels[seen]) + 1) / (audit.risks[seen].sum() + 1)
    kept = truth == NONE
    return audit.rows[kept], audit.labels[kept], np.minimum(factor * audit.risks[kept], MOST_RISK)


def _recalibrated(training: Training, kept: Ints, labels: Codes, risks: Floats) -> LabelModel:
    evidence, gold, one_hot = training.evidence, training.gold, np.eye(training.n_classes)
    stack = fit_stack(fit_label_model(evidence, gold, training.n_classes), evidence, gold)
    model = stack.model
    scores, counts = [np.stack(stack.held_out, axis=2)], [one_hot[gold[stack.rows]]]
    some = np.random.default_rng(0).permutation(len(kept))[:MOST_KEPT]
    # Each side is a sample, so a kept row is weighted to count as much as a labeled one does.
    weight = len(kept) / max(1, len(some)) * len(stack.rows) / np.count_nonzero(gold != NONE)
    sample = evidence[kept[some]]
    for block in sample.row_blocks(training.n_classes) if len(some) else ():
        own, risk = one_hot[labels[some[block]]], risks[some[block], None]
        scores.append(np.stack(model.parts(sample[block]), axis=2))
        others = softmax(np.where(own, -np.inf, scores[-1].sum(axis=2)))
        counts.append(weight * ((1 - risk) * own + risk * others))
    parts, shares = np.concatenate(scores), np.concatenate(counts)
    fit = regress(
        np.full((len(shares), 1), SHIFT_SPREAD),
        WEIGHT_SPREAD * parts.reshape(shares.size, -1),
        parts.sum(axis=2),
        shares * len(stack.rows) / shares.sum(),  # delivered labels add no knowledge
    )
    model = model.reweighted(1 + WEIGHT_SPREAD * fit.weights)
    return replace(model, bias=model.bias + SHIFT_SPREAD * fit.table[0])
