"""Other ways to label items from votes and gold, for a study to compare with.

Each takes the votes, the gold and the number of classes, and labels every row from its votes alone.
It raises NotApplicableError where it is not made for the task.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import Bounds, minimize

from votebound_core.data import profiles
from votebound_core.data.profiles import gold_record
from votebound_core.data.votes import (
    NONE,
    TIE,
    Codes,
    Floats,
    Ints,
    SparseVotes,
    Votes,
    dense,
    distinct_rows,
    flip,
    leading,
    take_columns,
    tally,
    votes_per_row,
)
from votebound_core.errors import NotApplicableError
from votebound_core.label_model.model import one_hot, softmax, summed, tallied

SMOOTHING, TOLERANCE, MAX_ROUNDS = 0.01, 1e-6, 500  # of Dawid-Skene
GAME_SMOOTHING = 0.02  # the adversary's reward for labels that are not certain
RIDGE = 1e-4
SLACK = 1e-3  # a limit gives way by this much for each unit of its multiplier
DENSE_FROM = 0.1  # the share of cells with a vote from which a dense matrix is faster


def majority(votes: Votes, gold: Codes, n_classes: int) -> Codes:
    """Take the class with the most votes. The gold only settles ties and empty rows."""
    return _answers(tally(votes, n_classes), votes, gold)


def majority_flip(votes: Votes, gold: Codes, n_classes: int) -> Codes:
    """Take the majority after reversing each labeler that is wrong on most of its gold rows."""
    return majority(_flipped(votes, gold, n_classes), gold, n_classes)


def best_single(votes: Votes, gold: Codes, n_classes: int) -> Codes:
    """Follow the labeler that is right on the most gold rows, perhaps after flipping it."""
    commonest = int(_commonest_first(gold, n_classes)[0])
    best, backwards = profiles.best_single(votes, gold, n_classes, commonest)
    column = flip(dense(take_columns(votes, [best])), np.array([backwards]))[:, 0]
    return np.where(column == NONE, np.int8(commonest), column)


def logistic(votes: Votes, gold: Codes, n_classes: int) -> Codes:
    """Train scikit-learn's LogisticRegression on the gold rows' one-hot votes.

    The settings are the defaults (an L2 penalty with C = 1, and an intercept), with enough
    iterations to converge. A class that the gold lacks is never predicted, and a row with no vote
    gets the intercept's class.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import, and needed only here

    known = gold != NONE
    if len(np.unique(gold[known])) == 1:
        return np.full(len(votes), gold[known][0], dtype=np.int8)
    model = LogisticRegression(max_iter=10_000).fit(one_hot(votes[known], n_classes), gold[known])
    return model.predict(one_hot(votes, n_classes)).astype(np.int8)


def dawid_skene(votes: Votes, gold: Codes, n_classes: int) -> Codes:
    return _answers(dawid_skene_posterior(votes, gold, n_classes), votes, gold)


def dawid_skene_posterior(votes: Votes, gold: Codes, n_classes: int) -> Floats:
    """Return each row's class probabilities under semi-supervised Dawid-Skene (1979).

    Labelers are independent given the class, each with its own confusion matrix; a missing vote
    says nothing. EM fits the matrices and the class shares to all rows, with the gold rows held at
    their labels. It starts from each row's shares of the votes. Every count has a little added, so
    that no one vote can rule a class out.
    """
    position: Ints = np.arange(len(gold))
    if not isinstance(votes, SparseVotes):  # equal rows are worked on once
        rows, position, _ = distinct_rows(np.column_stack([votes, gold]))
        votes, gold = rows[:, :-1], rows[:, -1]
    cast = one_hot(votes, n_classes)
    known = gold != NONE
    repeats = np.bincount(position)
    shares: Floats = tally(votes, n_classes) + SMOOTHING
    shares /= shares.sum(axis=1, keepdims=True)
    for _ in range(MAX_ROUNDS):
        weights = shares.copy()
        weights[known] = np.eye(n_classes)[gold[known]]
        weights *= repeats[:, None]
        counts = tallied(cast, weights) + SMOOTHING
        confusion = counts / counts.sum(axis=1, keepdims=True)
        prior = weights.sum(axis=0) + SMOOTHING
        before, shares = shares, softmax(summed(cast, np.log(confusion)) + np.log(prior))
        if np.abs(shares - before).max() <= TOLERANCE:
            break
    return shares[position]


def adversarial(votes: Votes, gold: Codes, n_classes: int) -> Codes:
    """Apply Adversarial Label Learning (Arachie and Huang 2019), for two classes.

    A logistic model on the votes (+1, -1, or 0 for none, and an intercept) minimises its expected
    error over all rows. An adversary picks the soft labeling that maximises that error, while
    keeping each labeler's error on the votes it casts at most its error on the gold. Flips are
    applied first. A labeler with no vote on a gold row sets no limit.
    """
    votes = _flipped(votes, gold, n_classes)
    cast, wrong = gold_record(votes, gold)
    model = solve_game(votes, np.where(cast > 0, wrong / np.maximum(cast, 1), 1.0)).model
    return _answers(np.column_stack([1 - model, model]), votes, gold)


def _flipped(votes: Votes, gold: Codes, n_classes: int) -> Votes:
    if n_classes > 2:
        raise NotApplicableError(f"needs two classes, and the task has {n_classes}")
    backwards = profiles.gold_flips(votes, gold)
    if isinstance(votes, SparseVotes):
        return replace(votes, codes=flip(votes.codes, backwards[votes.labelers]))
    return flip(votes, backwards)


def _commonest_first(gold: Codes, n_classes: int) -> Ints:
    return np.argsort(-np.bincount(gold[gold != NONE], minlength=n_classes), kind="stable")


def _answers(scores: Floats | Ints, votes: Votes, gold: Codes) -> Codes:
    """Return each row's top class. A tie, or an empty row, goes to the commoner gold class."""
    order = _commonest_first(gold, scores.shape[1])
    places = np.where(votes_per_row(votes) > 0, leading(scores[:, order], TIE)[0], 0)
    best: Codes = order[places].astype(np.int8)
    return best


@dataclass(frozen=True, eq=False)
class Saddle:
    """The game's solution. Both fields hold each row's probability of class 1."""

    model: Floats
    adversary: Floats


def solve_game(votes: Votes, limits: Floats) -> Saddle:
    """Solve the adversarial game, given an upper limit on each labeler's error.

    The authors take primal and dual gradient steps in turn. Here the adversary's best reply is
    written in closed form, given a multiplier for each limit, which leaves one smooth function of
    the model and the multipliers for L-BFGS-B to minimise from zero. Three small terms give it a
    finite minimum:

    - The adversary earns a little for labels that are not certain, which makes its reply unique.
    - The model's weights carry a slight ridge penalty.
    - The adversary may break a limit at a steep quadratic price. Limits taken from a few gold rows
      often admit no labeling at all; it then breaks them as little as it can, by least squares.

    Votes, answers and labels all run from -1 to 1 here, so that an expected error is half of one
    less a mean product, and a limit on an error is a floor under such a product.
    """
    position: Ints = np.arange(len(votes))
    if not isinstance(votes, SparseVotes):  # equal rows are worked on once
        votes, position, _ = distinct_rows(votes)
    n_labelers = len(limits)
    cast = one_hot(votes, 2)
    signs = cast[:, 1::2] - cast[:, ::2]
    shares = np.bincount(position) / len(position)
    floors = (shares @ abs(signs)) * (1 - 2 * limits)
    by_row = signs if signs.nnz < DENSE_FROM * len(votes) * n_labelers else signs.toarray()
    by_labeler = by_row.T
    penalties = np.repeat([SLACK, RIDGE], [n_labelers, n_labelers + 1])

    def replies(point: Floats) -> tuple[Floats, Floats, Floats]:
        multipliers, weights, intercept = point[:n_labelers], point[n_labelers:-1], point[-1]
        answer = np.tanh((by_row @ weights + intercept) / 2)
        gap = by_row @ multipliers - answer
        size = np.sqrt(gap * gap + GAME_SMOOTHING**2)
        return answer, gap / size, size

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        answer, labels, size = replies(point)
        pull = shares * labels
        push = pull * (answer * answer - 1) / 2
        slope = np.concatenate([by_labeler @ pull - floors, by_labeler @ push, [push.sum()]])
        loss = shares @ size - floors @ point[:n_labelers] + penalties @ point**2 / 2
        return loss, slope + penalties * point

    bounds = Bounds(np.repeat([0, -np.inf], [n_labelers, n_labelers + 1]), np.inf)
    options = {"ftol": 1e-10, "gtol": 1e-5, "maxiter": 10_000}
    start = np.zeros(len(penalties))
    end = minimize(
        loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    answer, labels, _ = replies(end.x)
    return Saddle((1 + answer[position]) / 2, (1 + labels[position]) / 2)


BASELINES: dict[str, Callable[[Votes, Codes, int], Codes]] = {
    "majority": majority,
    "majority-flip": majority_flip,
    "best-single": best_single,
    "logistic": logistic,
    "dawid-skene": dawid_skene,
    "adversarial": adversarial,
}
