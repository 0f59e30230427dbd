"""A fitted label model, and the arithmetic on one-hot votes that fitting and predicting share.

One-hot votes are a sparse matrix, so that time and memory follow the votes cast.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import (
    NONE,
    Codes,
    Floats,
    Ints,
    SparseVotes,
    Votes,
    row_blocks,
    votes_per_row,
)
from votebound_core.label_model.confidences import Curves, confidence_scores, scaled
from votebound_core.label_model.content import ContentWeights

Sparse: TypeAlias = Any  # a SciPy sparse array, which has no type stubs

SMALL = 30_000  # cells up to which a dense matrix is quicker than a sparse one
SCORE_DIGITS = 6
MAX_SCORE = 1e100  # far past any fit, and far enough from overflow for any sum
LEAST_ERROR = 1e-3  # a stated rate is taken to be at least this, so that its weight is finite


def one_hot(votes: Votes, n_classes: int) -> Sparse:
    """Return a row for each item, with a 1 in column `labeler * n_classes + vote` for each vote."""
    from scipy.sparse import csr_array  # slow to import

    width = votes.shape[1] * n_classes
    if isinstance(votes, SparseVotes):
        starts, columns = votes.starts, votes.labelers * n_classes + votes.codes
    else:
        first = np.arange(0, width, n_classes, dtype=np.int32)
        blocks = [votes[rows] for rows in row_blocks(votes)] or [votes]
        columns = np.concatenate([(block + first)[block != NONE] for block in blocks])
        starts = np.concatenate([[0], *map(votes_per_row, blocks)]).cumsum()
    # SciPy would widen the columns to 64 bits if the starts had as many.
    parts = np.ones(len(columns)), columns, starts.astype(np.int32)
    return csr_array(parts, shape=(len(votes), width))


def for_named_class(amounts: Floats, n_classes: int) -> Floats:
    """Return the scores by which each labeler's vote adds its amount to the class that it names."""
    return amounts[:, None, None] * np.eye(n_classes)


def summed(cast: Sparse, scores: Floats) -> Floats:
    """Add up each row's class scores, given those of each labeler's each vote."""
    sums: Floats = cast @ scores.reshape(-1, scores.shape[2])
    return sums


def tallied(cast: Sparse, shares: Floats) -> Floats:
    """Count labelers by vote by class, given each row's share in each class."""
    counts: Floats = cast.T @ shares
    return counts.reshape(-1, shares.shape[1], shares.shape[1])


def log_softmax(scores: Floats) -> Floats:
    """Turn each row of class scores into log probabilities."""
    # NumPy reduces along a short last axis many times slower than across contiguous rows.
    logs = np.array(scores.T, order="C")
    logs -= logs.max(axis=0)
    logs -= np.log(np.exp(logs).sum(axis=0))
    return logs.T


def softmax(scores: Floats) -> Floats:
    """Turn each row of class scores into probabilities."""
    odds = np.array(scores.T, order="C")
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


@dataclass(frozen=True, eq=False)
class LabelModel:
    """Each vote adds a score to each class; the softmax of the sums is the probability.

    A vote's confidence adds to the class that it names, and the item's content to every class.
    """

    bias: Floats  # one for each class
    scores: Floats  # labelers by the class voted for by the class scored
    curves: Curves = ()
    content: tuple[ContentWeights, ...] = ()

    def __post_init__(self) -> None:
        if not self.scores.size:  # JSON keeps no shape for an empty list
            object.__setattr__(self, "scores", np.zeros((0, self.bias.size, self.bias.size)))

    def probabilities(self, evidence: Evidence) -> Floats:
        """Return items by classes. A row's result depends on that row's evidence alone."""
        n_classes = len(self.bias)
        result = np.empty((len(evidence), n_classes))
        for rows in evidence.row_blocks(n_classes):
            result[rows] = softmax(reduce(np.add, self.parts(evidence[rows])))
        return result

    def parts(self, evidence: Evidence) -> list[Floats]:
        """Return the class scores from the votes, the confidences and the content, where used."""
        n_classes = len(self.bias)
        parts: list[Floats] = [summed(one_hot(evidence.votes, n_classes), self.scores) + self.bias]
        if self.curves:
            parts.append(confidence_scores(self.curves, evidence, n_classes))
        return parts + [each.scores(evidence) for each in self.content]

    def reweighted(self, weights: Floats) -> "LabelModel":
        """The model with each of its `parts` multiplied by a weight."""
        by_content = zip(self.content, weights[len(weights) - len(self.content) :], strict=True)
        return replace(
            LabelModel(weights[0] * self.bias, weights[0] * self.scores).rounded(),
            curves=self.curves and scaled(self.curves, np.full(len(self.curves), weights[1])),
            content=tuple(each.times(weight) for each, weight in by_content),
        )

    def used(self) -> Ints:
        """The labelers whose votes or confidences have any effect."""
        return np.union1d(np.flatnonzero(self.scores.any(axis=(1, 2))), self.confident())

    def confident(self) -> Ints:
        """The labelers whose confidences have any effect."""
        return np.flatnonzero([curve is not None for curve in self.curves])

    def restricted(self, columns: Ints | Sequence[int]) -> "LabelModel":
        """The model for a table that holds just these labelers, in this order."""
        curves = tuple(self.curves[at] for at in columns) if self.curves else ()
        return replace(self, scores=self.scores[np.asarray(columns, dtype=int)], curves=curves)

    def rounded(self) -> "LabelModel":
        """The model without the digits that no fit can tell, which would double its saved size."""
        return LabelModel(self.bias.round(SCORE_DIGITS), self.scores.round(SCORE_DIGITS))

    def influence(self) -> Floats:
        """How far each labeler's vote moves the log-odds toward the class that it names.

        This is the named class's lead over the mean of the others, averaged over the votes that
        have a score. It is negative for a labeler whose vote counts against the class.
        """
        n_classes = len(self.bias)
        named = np.trace(self.scores, axis1=1, axis2=2)
        others = (self.scores.sum(axis=(1, 2)) - named) / (n_classes - 1)
        scored = self.scores.any(axis=2).sum(axis=1)
        lead: Floats = (named - others) / np.maximum(scored, 1)
        return lead

    def fits(self, n_labelers: int, n_classes: int) -> bool:
        """Whether the model is for so many labelers and classes, and all its numbers are sound."""
        shapes = self.bias.shape, self.scores.shape
        sound = all((np.abs(values) <= MAX_SCORE).all() for values in (self.bias, self.scores))
        return (
            sound
            and shapes == ((n_classes,), (n_labelers, n_classes, n_classes))
            and len(self.curves) in (0, n_labelers)
            and all(curve.is_sound(MAX_SCORE) for curve in self.curves if curve)
            and all(each.fits(n_classes) for each in self.content)
        )


def likeliest(
    probabilities: Callable[[Evidence], Floats], evidence: Evidence, n_classes: int
) -> tuple[Codes, Floats]:
    """Return each row's likeliest class and its probability, a block of rows at a time."""
    answers = np.empty(len(evidence), dtype=np.int8)
    confidence = np.empty(len(evidence))
    for rows in evidence.row_blocks(4 * n_classes):
        block = probabilities(evidence[rows])
        answers[rows], confidence[rows] = block.argmax(axis=1), block.max(axis=1)
    return answers, confidence


def from_error_rates(errors: Sequence[float | None], n_classes: int) -> LabelModel:
    """Weigh each vote by its stated error rate, as if the labelers were independent."""
    chance = 1 - 1 / n_classes
    rates = np.clip([chance if error is None else error for error in errors], LEAST_ERROR, chance)
    log_odds = np.log((1 - rates) * (n_classes - 1) / rates)
    return LabelModel(np.zeros(n_classes), for_named_class(log_odds, n_classes))
