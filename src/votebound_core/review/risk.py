"""Each row's likeliest class, and its risk: the probability that this class is wrong.

The label model of all the evidence is averaged with extremely randomized trees (Geurts, Ernst and
Wehenkel, 2006), and the risks are calibrated on held-out labels by logistic regression (Platt,
1999). Nothing here bears on the guarantee: better labels and truer risks only save work.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, softmax

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints, dense, tally
from votebound_core.label_model import (
    LabelModel,
    cross_validated,
    fit_label_model,
    fit_stack,
    likeliest,
)
from votebound_core.label_model.confidences import (
    Curves,
    amounts_by_labeler,
    confidence_scores,
    fit_curves,
    normal_scores,
    scaled,
)
from votebound_core.review.audit import UNDECIDABLE

FEWEST_LABELS = 10  # with fewer, the votes are only counted
FOLDS = 3
MOST_LABELS = 20_000  # the forest and the calibration learn from a sample of this size
FOREST_LABELS = 100  # the forest needs at least so many
TREES, MANY_TREES, MANY_TREES_ROWS = 40, 120, 30_000
FOREST_CLASSES = 20  # and would be slow with more classes than this
FOREST_VOTES = 400  # labelers times classes; past this, the forest sees only the tallies
# The mean and the spread of the normal prior on a calibration's shift, and on each of its slopes.
RISK_PRIOR = np.array([(0, 1.0), (1, 0.5)])
CLASS_PRIOR = np.array([(0, 8.0), (0.3, 0.5), (2, 3.0)])
LEAST_SLOPE = 0.05
HIDDEN = 0.01  # the share of a class that is taken to look like any other rows

Predict = Callable[[Evidence], Floats]


def assess(
    evidence: Evidence, answers: Codes, n_classes: int, random: np.random.Generator
) -> tuple[Codes, Floats]:
    """Return every row's likeliest class and its risk, given a person's answers so far."""
    gold = np.maximum(answers, NONE)
    predict, known, held_out = _fitted(evidence, gold, n_classes, random)
    labels, sure = likeliest(predict, evidence, n_classes)
    odds = _odds_of_error(sure)
    if not len(known):
        return labels, expit(odds)
    undecidable = odds[answers == UNDECIDABLE][:MOST_LABELS]
    shift, [slope] = _calibration(
        np.r_[_odds_of_error(held_out.max(axis=1)), undecidable],
        np.r_[held_out.argmax(axis=1) != gold[known], np.ones(len(undecidable))],
        RISK_PRIOR,
    )
    return labels, expit(shift + slope * odds)


def assess_class(
    evidence: Evidence, answers: Codes, n_classes: int, code: int, random: np.random.Generator
) -> tuple[Codes, Floats, Floats]:
    """Return each row's likeliest other class, its risk among those, and the chance of this class.

    The labeled rows were chosen for being likely, so the model takes the class for commoner than it
    is. Loose priors let the calibration undo that: to choose rows by their evidence does not bias a
    regression on that evidence.
    """
    gold = np.maximum(answers, NONE)
    predict, known, held_out = _fitted(evidence, gold, n_classes, random)
    guess = _guess(evidence, n_classes)
    labels, risks = np.empty(len(gold), np.int8), np.empty(len(gold))
    odds, guessed = np.empty(len(gold)), np.empty(len(gold))
    for rows in evidence.row_blocks(4 * n_classes):
        some = evidence[rows]
        labels[rows], risks[rows], odds[rows] = _against_others(predict(some), code)
        guessed[rows] = _against_others(guess(some), code)[2]
    if not len(known):
        return labels, risks, expit(odds)
    # The order that the evidence gives with no labels cannot be upset by how they were chosen.
    curve = normal_scores(guessed)
    ranks = curve(guessed) if curve else np.zeros(len(gold))
    claimed = np.column_stack([_against_others(held_out, code)[2], ranks[known]])
    shift, slopes = _calibration(claimed, 1.0 * (gold[known] == code), CLASS_PRIOR)
    chances = expit(shift + np.column_stack([odds, ranks]) @ slopes)
    hidden = HIDDEN * chances.mean()
    return labels, risks, hidden + (1 - hidden) * chances


def _against_others(probabilities: Floats, code: int) -> tuple[Codes, Floats, Floats]:
    """Return the likeliest other class, its risk among the others, and the class's log-odds."""
    others = probabilities + 1e-12
    own = others[:, code].copy()
    others[:, code] = 0
    total = others.sum(axis=1)
    return (
        others.argmax(axis=1).astype(np.int8),
        1 - others.max(axis=1) / total,
        np.log(own / total),
    )


def _fitted(
    evidence: Evidence,
    gold: Codes,
    n_classes: int,
    random: np.random.Generator,
) -> tuple[Predict, Ints, Floats]:
    """Return the model, some labeled rows, and their probabilities with their labels left out."""
    if np.count_nonzero(gold != NONE) < FEWEST_LABELS:
        return _guess(evidence, n_classes), np.zeros(0, int), np.zeros((0, n_classes))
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
        # Scores tell every row apart, so there the noise of a small forest upsets their order.
        trees = MANY_TREES if len(parts) > 1 and len(gold) <= MANY_TREES_ROWS else TREES
        predict, held_out = _with_forest(
            model, evidence[known], gold[known], held_out, parts, trees
        )
    return predict, known, held_out


def _guess(evidence: Evidence, n_classes: int) -> Predict:
    """Guess probabilities with no labels. Labelers share mistakes, so each adds less."""
    curves = scaled(*fit_curves(evidence, n_classes))

    def predict(some: Evidence) -> Floats:
        counts = tally(some.votes, n_classes)
        scores = 2 * counts + confidence_scores(curves, some, n_classes) / 2
        return softmax(scores / np.sqrt(np.maximum(counts.sum(axis=1, keepdims=True), 1)), axis=1)

    return predict


def _odds_of_error(confidence: Floats) -> Floats:
    """Return the log-odds that an answer of this probability is wrong."""
    return logit(np.maximum(1 - confidence, 1e-6))


def _with_forest(
    model: LabelModel,
    evidence: Evidence,
    gold: Codes,
    held_out: Floats,
    parts: list[Floats],
    trees: int,
) -> tuple[Predict, Floats]:
    """Average the label model with a random forest, which finds patterns that no sum of votes can.

    Return the average, and its probabilities for the known rows from trees that did not see them.
    """
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import

    forest = ExtraTreesRegressor(
        trees, min_samples_leaf=5, max_features=0.3, bootstrap=True, oob_score=True, random_state=0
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


def _calibration(claims: Floats, happened: Floats, prior: Floats) -> tuple[float, Floats]:
    """Fit a logistic regression on rows of claims, and return its shift and its slopes."""
    from scipy.optimize import minimize  # slow to import

    means, spreads = prior.T
    design = np.column_stack([np.ones(len(claims)), claims])

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        fitted = design @ (means + spreads * point)
        loss = (np.logaddexp(0, fitted) - happened * fitted).sum() + point @ point / 2
        return loss, spreads * (design.T @ (expit(fitted) - happened)) + point

    # Positive slopes keep the rows in their order.
    bounds = [(None, None), *((low, None) for low in ((LEAST_SLOPE - means) / spreads)[1:])]
    found = minimize(loss_and_slope, np.zeros(len(prior)), jac=True, bounds=bounds)
    shift, *slopes = means + spreads * found.x
    return shift, np.array(slopes)
