"""Softmax regression on the gold rows: how much weight each scorer gets, and what they all miss.

Every coefficient has a standard normal prior, and a caller sets the prior's spread by scaling the
features. The solver is Newton-CG with a backtracking line search (Nocedal and Wright, "Numerical
Optimization", chapter 7). SciPy's optimisers take longer to import than these fits take to run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from votebound_core.data.votes import Floats, Votes, cast_votes
from votebound_core.label_model.model import (
    SMALL,
    LabelModel,
    Sparse,
    for_named_class,
    log_softmax,
    one_hot,
)
from votebound_core.label_model.scorers import Observed, Scorer

TOLERANCE = 1e-7  # of the gradient's length, for each item
MOST_STEPS = 50  # of Newton's method, and of conjugate gradients within each
ROUGHEST_STEP = 0.3  # the largest share of the gradient that conjugate gradients may leave
ENOUGH_DECREASE = 1e-4  # a step must gain this share of what its slope promises (Armijo's rule)
ROUNDING = 1e-12  # of the loss, as a share of it
MOST_ROWS_FACTORED = 500  # factoring costs the cube of the rows

SPREAD = 3.0  # in `fit_to_shares`, the prior's standard deviation for a bias or a labeler's weight
SCORE_SPREAD = 1.0  # and for a single score
MOST_CLASSES_SCORED = 12  # with more, it fits one weight for each labeler and no single scores


@dataclass(frozen=True, eq=False)
class Fit:
    """The most probable coefficients."""

    weights: Floats  # one for each shared feature
    table: Floats  # features by classes
    probabilities: Floats  # rows by classes
    loss: float  # minus the log of the likelihood times the prior


def regress(features: Sparse, shared: Sparse, offset: Floats | float, counts: Floats) -> Fit:
    """Fit class scores of `offset + features @ table + shared @ weights` to rows of class counts.

    `features` has a row for each row of `counts`, and `shared` has one for each of its cells.
    Either may be dense.
    """
    n_rows, n_features = features.shape
    if isinstance(features, np.ndarray):
        return _newton(features, shared, offset, counts)
    if not _is_wide(*features.shape):
        small = n_rows * n_features <= SMALL
        return _newton(features.toarray() if small else features, shared, offset, counts)
    # The fit depends only on the rows' inner products, which a square matrix can give as well.
    square = np.linalg.cholesky((features @ features.T).toarray() + 1e-8 * np.eye(n_rows))
    fit = _newton(square, shared, offset, counts)
    return replace(fit, table=features.T @ np.linalg.solve(square.T, fit.table))


def _is_wide(n_rows: int, n_features: int) -> bool:
    return n_rows <= min(n_features / 2, MOST_ROWS_FACTORED)


def _newton(features: Sparse, shared: Sparse, offset: Floats | float, counts: Floats) -> Fit:
    n_shared, n_classes = shared.shape[1], counts.shape[1]
    totals = counts.sum(axis=1, keepdims=True)
    ones = np.ones((n_classes, 1))
    by_feature, by_shared = features.T, shared.T

    def scores(point: Floats) -> Floats:
        found: Floats = features @ point[n_shared:].reshape(-1, n_classes)
        found += (shared @ point[:n_shared]).reshape(counts.shape)
        return found

    def gradient(point: Floats, slopes: Floats) -> Floats:
        return point + np.concatenate([by_shared @ slopes.ravel(), (by_feature @ slopes).ravel()])

    def evaluate(point: Floats) -> tuple[Floats, float]:
        logs = np.ascontiguousarray(log_softmax(offset + scores(point)))
        return np.exp(logs), float(point @ point / 2 - np.vdot(counts, logs))

    def curvature(direction: Floats) -> Floats:
        change = scores(direction)
        change -= (change * probabilities) @ ones
        change *= expected
        return gradient(direction, change)

    point: Floats = np.zeros(n_shared + features.shape[1] * n_classes)
    probabilities, loss = evaluate(point)
    for _ in range(MOST_STEPS):
        expected = totals * probabilities
        slope = gradient(point, expected - counts)
        length = float(np.linalg.norm(slope)) / totals.sum()
        if length < TOLERANCE:
            break
        step = _solve(curvature, -slope, min(ROUGHEST_STEP, length**0.5))
        probabilities, new_loss = evaluate(point + step)
        while new_loss > loss + ENOUGH_DECREASE * slope @ step + ROUNDING * loss:
            step /= 2
            probabilities, new_loss = evaluate(point + step)
        point = point + step
        loss = new_loss
    return Fit(point[:n_shared], point[n_shared:].reshape(-1, n_classes), probabilities, loss)


def _solve(times: Callable[[Floats], Floats], target: Floats, tolerance: float) -> Floats:
    """Solve `times(x) = target` roughly, by conjugate gradients."""
    found, left, direction = np.zeros_like(target), target.copy(), target
    square = float(left @ left)
    enough = tolerance**2 * square
    for _ in range(MOST_STEPS):
        image = times(direction)
        stride = square / (direction @ image)
        found += stride * direction
        left -= stride * image
        before = square
        square = float(left @ left)
        if square < enough:
            break
        direction = left + square / before * direction
    return found


def with_constant(features: Sparse, value: float) -> Sparse:
    """Put a constant feature first, so that the first row of the fitted table is the bias."""
    from scipy import sparse  # slow to import

    n_rows, n_features = features.shape[0], features.shape[1] + 1
    constant = np.full((n_rows, 1), value)
    if n_rows * n_features <= SMALL and not _is_wide(n_rows, n_features):  # as `regress` wants it
        return np.hstack([constant, features.toarray()])
    return sparse.hstack([sparse.csr_array(constant), features], format="csr")


def fit_to_shares(votes: Votes, counts: Floats) -> LabelModel:
    """Fit the model of a few labelers, given how many items of each class each row stands for."""
    from scipy.sparse import csr_array  # slow to import

    n_labelers, n_classes = votes.shape[1], counts.shape[1]
    items, labelers, codes = cast_votes(votes)
    cells = items * n_classes + codes, labelers
    named = csr_array((np.full(len(items), SPREAD), cells), shape=(counts.size, n_labelers))
    if n_classes > MOST_CLASSES_SCORED:
        fit = regress(np.full((len(votes), 1), SPREAD), named, 0.0, counts)
        scores: Floats = np.zeros((n_labelers, n_classes, n_classes))
    else:
        features = with_constant(SCORE_SPREAD * one_hot(votes, n_classes), SPREAD)
        fit = regress(features, named, 0.0, counts)
        scores = SCORE_SPREAD * fit.table[1:].reshape(n_labelers, n_classes, n_classes)
    scores += for_named_class(SPREAD * fit.weights, n_classes)
    return LabelModel(SPREAD * fit.table[0], scores).rounded()


class Prior(NamedTuple):
    """The means and standard deviations of normal priors on the coefficients."""

    weights: Floats  # the mean weight of each scorer, in the order that `fit_scorers` gives them
    weight_spread: float
    bias_spread: float
    adjustment_spread: float  # of the sum of the adjustments to a row's scores


# From "the labelers are close to independent, and EM has it right" to "only the gold can tell".
PRIORS = (
    Prior(np.array([0.4, 0.3, 0.4, 0.1]), 0.1, 0.3, 0.2),
    Prior(np.array([0.3, 0.3, 0.3, 0.3]), 0.4, 1.0, 1.5),
    Prior(np.array([0.3, 0.3, 0.3, 0.3]), 0.4, 1.0, 4.0),
)
BELIEFS = (0.4, 0.4, 0.2)  # in each of those, before any gold is seen
AMPLE_GOLD = 100  # with fewer rows the loose priors mostly fit noise, and are believed in less
TEMPERING = 0.5  # the power of a prior's marginal likelihood, which is only approximate
LIKELIHOOD_ROWS = 300  # that likelihood costs the cube of the rows that it is taken on


@dataclass(frozen=True, eq=False)
class _GoldRows:
    held_out: Floats  # rows by classes by scorers
    votes: Sparse  # rows by the votes whose scores may be adjusted, scaled to about unit length
    labels: Floats  # rows by classes, one-hot


def blend(data: Observed, scorers: list[Scorer]) -> LabelModel:
    """Weigh the scorers and adjust single scores, as far as the gold gives reason to."""
    n_classes = data.n_classes
    seen = np.flatnonzero(data.gold_counts.any(axis=2))  # the others have nothing to go on
    scale = np.sqrt(data.independence / data.votes_per_row)[seen // n_classes]
    votes = data.known[:, seen]
    votes.data *= scale[votes.indices]
    held_out = np.stack([scorer.held_out for scorer in scorers], axis=2)
    rows = _GoldRows(held_out, votes, np.eye(n_classes)[data.gold])
    prior = _averaged_prior(rows)
    fit = _regress(rows, prior)
    bias = prior.bias_spread * fit.table[0]
    scores = np.zeros(data.gold_counts.shape)
    scores.reshape(-1, n_classes)[seen] = prior.adjustment_spread * scale[:, None] * fit.table[1:]
    weights = prior.weights + prior.weight_spread * fit.weights
    for weight, scorer in zip(weights, scorers, strict=True):
        bias += weight * scorer.bias
        scores += weight * scorer.scores
    return LabelModel(bias, scores - scores.mean(axis=2, keepdims=True))


def _averaged_prior(rows: _GoldRows) -> Prior:
    """Average the priors' means and variances, by how well each explains the gold."""
    some = np.random.default_rng(0).permutation(len(rows.labels))[:LIKELIHOOD_ROWS]
    rows = _GoldRows(rows.held_out[some], rows.votes[some], rows.labels[some])
    products = (rows.votes @ rows.votes.T).toarray()
    logs = np.array([_log_marginal_likelihood(rows, products, prior) for prior in PRIORS])
    beliefs = np.exp(TEMPERING * (logs - logs.max())) * BELIEFS
    beliefs[1:] *= min(1, len(some) / AMPLE_GOLD)
    beliefs /= beliefs.sum()
    spreads = np.sqrt(beliefs @ np.square([prior[1:] for prior in PRIORS]))
    return Prior(beliefs @ [prior.weights for prior in PRIORS], *spreads)


def _log_marginal_likelihood(rows: _GoldRows, products: Floats, prior: Prior) -> float:
    """Approximate the log marginal likelihood by Laplace's method.

    The scorers' weights, and each class's coefficients, are taken separately. `products` holds the
    inner products of the rows' votes.
    """
    fit = _regress(rows, prior)
    covariance = prior.bias_spread**2 + prior.adjustment_spread**2 * products
    free = 1 - 1 / rows.labels.shape[1]  # a constant added to every class changes nothing
    roots = np.sqrt(fit.probabilities * (1 - fit.probabilities) / free)
    by_class = sum(_log_narrowing(np.outer(root, root) * covariance) for root in roots.T)
    by_weights = log_narrowing_of_weights(prior.weight_spread * rows.held_out, fit.probabilities)
    return -fit.loss - by_weights - free * by_class


def log_narrowing_of_weights(shared: Floats, probabilities: Floats) -> float:
    """As `_log_narrowing`, for the weights of shared features: rows by classes by features."""
    each = probabilities[:, :, None]
    centred = shared - (shared * each).sum(axis=1, keepdims=True)
    slopes = (centred * np.sqrt(each)).reshape(probabilities.size, -1)
    return _log_narrowing(slopes.T @ slopes)


def _log_narrowing(curvature: Floats) -> float:
    """Return the log of the factor by which the gold narrows a standard normal prior."""
    return float(np.log(np.linalg.cholesky(np.eye(len(curvature)) + curvature).diagonal()).sum())


def _regress(rows: _GoldRows, prior: Prior) -> Fit:
    features = with_constant(prior.adjustment_spread * rows.votes, prior.bias_spread)
    shared = prior.weight_spread * rows.held_out.reshape(rows.labels.size, -1)
    return regress(features, shared, rows.held_out @ prior.weights, rows.labels)
