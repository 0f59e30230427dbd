"""Each row's likeliest class, and its risk: the probability that this class is wrong.

The label model of all the evidence is averaged with extremely randomized trees (Geurts, Ernst and
Wehenkel, 2006), and the risks are calibrated on held-out labels by logistic regression (Platt,
1999). Nothing here bears on the guarantee: better labels and truer risks only save work.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, softmax

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Votes, dense, tally
from votebound_core.label_model import (
    LabelModel,
    cross_validated,
    fit_label_model,
    fit_stack,
    likeliest,
)
from votebound_core.label_model.confidences import Curves, amounts_by_labeler
from votebound_core.review.audit import UNDECIDABLE

FEWEST_LABELS = 10  # with fewer, the votes are only counted
FOLDS = 3
MOST_LABELS = 20_000  # the forest and the calibration learn from a sample of this size
FOREST_LABELS = 100  # the forest needs at least so many
FOREST_CLASSES = 20  # and would be slow with more classes than this
FOREST_VOTES = 400  # labelers times classes; past this, the forest sees only the tallies
CALIBRATION_SPREADS = np.array([1.0, 0.5])  # of the normal priors on the shift and the slope

Predict = Callable[[Evidence], Floats]


def assess(
    evidence: Evidence, answers: Codes, n_classes: int, random: np.random.Generator
) -> tuple[Codes, Floats]:
    """Return every row's likeliest class and its risk, given a person's answers so far."""
    gold = np.maximum(answers, NONE)
    if np.count_nonzero(gold != NONE) < FEWEST_LABELS:
        labels, sure = likeliest(
            lambda some: _vote_shares(some.votes, n_classes), evidence, n_classes
        )
        return labels, expit(_odds_of_error(sure))
    model = fit_label_model(evidence, gold, n_classes)
    if evidence.is_only_votes:
        known = random.permutation(np.flatnonzero(gold != NONE))[:MOST_LABELS]
        held_out, parts = cross_validated(model, evidence, gold, known, FOLDS), []
    else:
        stack = fit_stack(model, evidence, gold)
        model, known, parts = stack.model, stack.rows, stack.held_out
        held_out = softmax(np.sum(parts, axis=0), axis=1)
    predict: Predict = model.probabilities
    if len(known) >= FOREST_LABELS and n_classes <= FOREST_CLASSES:
        predict, held_out = _with_forest(model, evidence[known], gold[known], held_out, parts)
    labels, sure = likeliest(predict, evidence, n_classes)
    odds = _odds_of_error(sure)
    undecidable = odds[answers == UNDECIDABLE][:MOST_LABELS]
    shift, slope = _calibration(
        np.r_[_odds_of_error(held_out.max(axis=1)), undecidable],
        np.r_[held_out.argmax(axis=1) != gold[known], np.ones(len(undecidable))],
    )
    return labels, expit(shift + slope * odds)


def _vote_shares(votes: Votes, n_classes: int) -> Floats:
    """Guess probabilities from the votes alone. Labelers share mistakes, so each adds less."""
    counts = tally(votes, n_classes)
    return softmax(2 * counts / np.sqrt(np.maximum(counts.sum(axis=1, keepdims=True), 1)), axis=1)


def _odds_of_error(confidence: Floats) -> Floats:
    """Return the log-odds that an answer of this probability is wrong."""
    return logit(np.maximum(1 - confidence, 1e-6))


def _with_forest(
    model: LabelModel, evidence: Evidence, gold: Codes, held_out: Floats, parts: list[Floats]
) -> tuple[Predict, Floats]:
    """Average the label model with a random forest, which finds patterns that no sum of votes can.

    Return the average, and its probabilities for the known rows from trees that did not see them.
    """
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import

    forest = ExtraTreesRegressor(
        40, min_samples_leaf=5, max_features=0.3, bootstrap=True, oob_score=True, random_state=0
    ).fit(_features(evidence, model.curves, held_out, parts), np.eye(held_out.shape[1])[gold])

    def predict(some: Evidence) -> Floats:
        parts = model.parts(some)
        probabilities = softmax(np.sum(parts, axis=0), axis=1)
        features = _features(some, model.curves, probabilities, parts)
        return _geometric_mean(probabilities, forest.predict(features))

    return predict, _geometric_mean(held_out, forest.oob_prediction_)


def _features(
    evidence: Evidence, curves: Curves, probabilities: Floats, parts: list[Floats]
) -> Floats:
    votes, n_classes = evidence.votes, probabilities.shape[1]
    columns = [probabilities, tally(votes, n_classes)]
    if len(parts) > 1:
        columns += [softmax(part, axis=1) for part in parts]
    if votes.shape[1] * n_classes <= FOREST_VOTES and evidence.owners is None:  # seats mean nothing
        columns += [dense(votes) == code for code in range(n_classes)]
        if curves:
            columns.append(amounts_by_labeler(curves, evidence))
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _geometric_mean(model: Floats, forest: Floats) -> Floats:
    # A forest gives 0 to any class that its leaves lack, which claims too much.
    return softmax((np.log(model + 1e-6) + np.log(forest + 0.01)) / 2, axis=1)


def _calibration(odds: Floats, wrong: Floats) -> tuple[float, float]:
    """Fit a logistic regression of being wrong on its claimed log-odds, leaning to no change."""
    from scipy.optimize import minimize  # slow to import

    design = np.column_stack([np.ones(len(odds)), odds]) * CALIBRATION_SPREADS

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        fitted = odds + design @ point
        loss = (np.logaddexp(0, fitted) - wrong * fitted).sum() + point @ point / 2
        return loss, design.T @ (expit(fitted) - wrong) + point

    found = minimize(loss_and_slope, np.zeros(2), jac=True, method="L-BFGS-B")
    shift, change = found.x * CALIBRATION_SPREADS
    return shift, max(1 + change, 0.05)  # a positive slope keeps the rows in their order
