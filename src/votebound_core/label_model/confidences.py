"""Confidences on one scale, and the weight that they add to a vote.

A confidence is replaced by its normal score, the normal quantile of its rank among that labeler's
confidences (van der Waerden, 1952). Then probabilities, logits and ratings need no options.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints, SparseVotes, cast_votes, tally

KNOTS = 49  # a curve keeps at most so many of a labeler's confidences
USUAL_CORRELATION = 0.3
TRUST_ROWS = 100  # a confidence is trusted until about so many rows say otherwise
DIGITS = 6  # of an amount
FARTHEST = 3.5  # the normal score of the outermost knots


@dataclass(frozen=True, eq=False)
class Curve:
    """What a labeler's confidence adds to the class that it votes for, linear between knots."""

    confidences: Floats  # rising
    amounts: Floats

    def __call__(self, confidences: Floats) -> Floats:
        return np.interp(confidences, self.confidences, self.amounts)

    def is_sound(self, largest_amount: float) -> bool:
        knots = self.confidences
        if knots.ndim != 1 or not knots.size or knots.shape != self.amounts.shape:
            return False
        is_rising = np.isfinite(knots).all() and (knots[1:] > knots[:-1]).all()
        return bool(is_rising and (np.abs(self.amounts) <= largest_amount).all())


Curves = tuple[Curve | None, ...]  # one for each labeler, or none at all


def scaled(curves: Curves, factors: Floats) -> Curves:
    return tuple(
        curve and replace(curve, amounts=(factor * curve.amounts).round(DIGITS))
        for curve, factor in zip(curves, factors, strict=True)
    )


def fit_curves(evidence: Evidence, n_classes: int) -> tuple[Curves, Floats]:
    """Return each labeler's normal scores, and how far to trust them before any gold is seen.

    A confidence that means something is higher where the other labelers agree with the vote. The
    trust is 1 for a usual correlation of the two, 0 for none, and -1 for a reversed scale.
    """
    curves: list[Curve | None] = [None] * evidence.n_labelers
    trust = np.zeros(evidence.n_labelers)
    counts = tally(evidence.votes, n_classes)
    others = counts.sum(axis=1) - 1
    for labeler, rows, codes, values in confident_votes(evidence):
        if curve := normal_scores(values):
            met = others[rows] > 0
            agreeing = (counts[rows, codes][met] - 1) / others[rows][met]
            curves[labeler], trust[labeler] = curve, _trust(curve(values[met]), agreeing)
    return (tuple(curves), trust) if any(curves) else ((), np.zeros(0))


def _trust(scores: Floats, agreeing: Floats) -> float:
    if not len(scores) or np.ptp(scores) == 0 or np.ptp(agreeing) == 0:
        return 1.0
    usual = np.clip(np.corrcoef(scores, agreeing)[0, 1] / USUAL_CORRELATION, -1, 1)
    return float((len(scores) * usual + TRUST_ROWS) / (len(scores) + TRUST_ROWS))


def normal_scores(confidences: Floats) -> Curve | None:
    """Return the curve from these confidences to their normal scores, unless they are all equal."""
    ordered = np.sort(confidences)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return None
    normal = NormalDist()
    shares = np.array([normal.cdf(z) for z in np.linspace(-FARTHEST, FARTHEST, KNOTS)])
    knots = np.unique(ordered[(shares * len(ordered)).astype(int)])
    # Equal confidences share the mean of their ranks.
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / 2
    return Curve(knots, np.array([normal.inv_cdf(rank / len(ordered)) for rank in ranks]))


def confident_votes(evidence: Evidence) -> Iterator[tuple[int, Ints, Codes, Floats]]:
    """Yield each labeler that has confidences, their rows, its votes there, and their values."""
    if evidence.confidences is None:
        return
    by_labeler = evidence.confidences.tocsc()
    labelers = np.repeat(np.arange(evidence.n_labelers), np.diff(by_labeler.indptr))
    codes = _votes_at(evidence, by_labeler.indices, labelers)
    for labeler in np.flatnonzero(np.diff(by_labeler.indptr)):
        cells = np.arange(*by_labeler.indptr[labeler : labeler + 2])
        cells = cells[codes[cells] != NONE]
        yield int(labeler), by_labeler.indices[cells], codes[cells], by_labeler.data[cells]


def _votes_at(evidence: Evidence, rows: Ints, labelers: Ints) -> Codes:
    if not isinstance(evidence.votes, SparseVotes):
        return evidence.votes[rows, labelers]
    items, voters, codes = cast_votes(evidence.votes)
    cast = np.append(items.astype(np.int64) * evidence.n_labelers + voters, NONE)
    wanted = rows.astype(np.int64) * evidence.n_labelers + labelers
    found = np.searchsorted(cast[:-1], wanted)
    return np.where(cast[found] == wanted, np.append(codes, np.int8(NONE))[found], np.int8(NONE))


def confidence_scores(curves: Curves, evidence: Evidence, n_classes: int) -> Floats:
    """Return rows by classes: the sum of the amounts of the votes for each class."""
    scores = np.zeros((len(evidence), n_classes))
    for labeler, rows, codes, confidences in confident_votes(evidence) if curves else ():
        if curve := curves[labeler]:
            scores[rows, codes] += curve(confidences)
    return scores


def amounts_by_labeler(curves: Curves, evidence: Evidence) -> Floats:
    """Return rows by labelers: the amount of each vote, or 0 where it has no confidence."""
    amounts = np.zeros(evidence.votes.shape)
    for labeler, rows, _, confidences in confident_votes(evidence):
        if curve := curves[labeler]:
            amounts[rows, labeler] = curve(confidences)
    return amounts
