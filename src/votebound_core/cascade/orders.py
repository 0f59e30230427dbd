"""The orders of asking that are worth trying.

Of a few labelers, that is every order. Of more, it is greedy orders, in which each next member
gives the greatest fall in Gini impurity for its price.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from votebound_core.cascade.stages import (
    STOP_LEVELS,
    TOTAL_DIGITS,
    CascadeStage,
    FittingRows,
    first_stage,
    next_stage,
    sums,
)
from votebound_core.data.votes import NONE, Floats
from votebound_core.rules.cascade import MAX_MEMBERS

FEW_LABELERS = 4  # only so many are tried in other orders than the greedy one
USUAL_MEMBERS = 8  # an order grows past this only while it is well behind the weighted vote
WELL_BEHIND = 0.003
MOST_CELLS = 200_000  # of votes, on which the next member is picked
BAND_GROUPS = 3
# What a call at the typical price must gain, in Gini impurity. Each gives one greedy order.
MIDDLE_RATE = 0.01
GREEDY_RATES = (0.001, MIDDLE_RATE, 0.2)
THOROUGH_RATES = (*GREEDY_RATES, 0.05, 1.0)


class Orders:
    """Works out the stages of many orders, each shared beginning once."""

    def __init__(self, sample: FittingRows) -> None:
        self.sample = sample
        self._stages: dict[tuple[int, ...], CascadeStage] = {(): first_stage(sample)}
        self._gains: dict[tuple[int, ...], tuple[Floats, Floats]] = {}

    def worth_trying(self, thorough: bool) -> list[CascadeStage]:
        """Return the last stage of each order. More orders help most where the budget is tight."""
        ends = {stage.order: stage for stage in self._proposed(thorough)}
        if thorough:
            ends |= {
                order: end for order, end in self._stages.items() if 0 < len(order) <= FEW_LABELERS
            }
        return [ends[order] for order in sorted(ends)]

    def _proposed(self, thorough: bool) -> Iterator[CascadeStage]:
        prices = self.sample.prices
        errors = self.sample.single_errors[self.sample.columns]
        # The least possible cost belongs on the frontier, and no labeler alone should beat it.
        for at in np.unique(np.minimum.accumulate(errors), return_index=True)[1].tolist():
            yield self._stage([at])
            yield self._stage([0, at] if at else [0])
        most_permuted = FEW_LABELERS if thorough else FEW_LABELERS - 1
        if len(prices) <= most_permuted:
            yield from map(self._stage, permutations(range(len(prices))))
            return
        typical = float(np.median(prices[prices > 0])) if prices.any() else 1.0
        rates = GREEDY_RATES if prices[0] < prices[-1] else (MIDDLE_RATE,)
        for rate in THOROUGH_RATES if thorough else rates:
            greedy = self._greedy(rate / typical)
            yield greedy
            # The greedy choice looks one vote ahead, so it can put a dear labeler too early.
            for first in (2, FEW_LABELERS):
                cheap_first = sorted(greedy.order[:first], key=lambda at: prices[at])
                yield self._stage([*cheap_first, *greedy.order[first:]])

    def _stage(self, order: Sequence[int]) -> CascadeStage:
        """Ask in this order, for as long as any prefix is open."""
        stage = self._stages[()]
        for candidate in order:
            if not len(stage.rows):
                break
            if (longer := (*stage.order, candidate)) not in self._stages:
                self._stages[longer] = next_stage(self.sample, stage, candidate)
            stage = self._stages[longer]
        return stage

    def _greedy(self, rate: float) -> CascadeStage:
        """Keep adding the labeler with the most gain net of price, where that is positive."""
        stage = self._stages[()]
        prices = self.sample.prices
        while len(stage.rows) and len(stage.order) < min(MAX_MEMBERS, len(prices)):
            if len(stage.order) >= USUAL_MEMBERS and stage.shortfall < WELL_BEHIND:
                break
            if stage.order not in self._gains:
                self._gains[stage.order] = _gains(self.sample, stage)
            gains, counts = self._gains[stage.order]
            net = gains - rate * np.outer(counts, prices)
            # The first member is always asked. Where nobody is worth the price, the gain decides.
            worth = (np.maximum(net, 0) if stage.order else net).sum(axis=0).round(TOTAL_DIGITS)
            worth[list(stage.order)] = -np.inf
            least_price = 1e-6 * (prices[-1] or 1)  # so that free labelers are ranked too
            value = gains.sum(axis=0) / (prices + least_price)
            best = np.lexsort((-value.astype(np.float32), -worth))[0]
            stage = self._stage([*stage.order, int(best)])
        return stage


def _gains(sample: FittingRows, stage: CascadeStage) -> tuple[Floats, Floats]:
    """Return groups by candidates: the fall in Gini impurity from a vote. Also the groups' sizes.

    A group is a listed prefix, or all the unlisted ones of like doubt. A vote splits it in three:
    for the present answer, for another class, and for none. Only the probability of the class
    voted for is followed, which is exact for two classes and keeps many classes cheap. A vote with
    bands splits each part again, by the third of its bands in which it is.
    """
    n_candidates = len(sample.columns)
    some = slice(None, None, 1 + len(stage.rows) * n_candidates // MOST_CELLS)
    rows, prefixes = stage.rows[some], stage.prefixes[some]
    votes, counts = sample.votes[rows], sample.counts[rows]
    probabilities = stage.probabilities[prefixes]
    groups = np.where(stage.listed, len(STOP_LEVELS) + stage.listed.cumsum(), stage.doubt)[prefixes]
    # A residual is the mass of a class on a row, less what the row's prefix expects.
    by_vote = np.zeros((len(rows), 1 + probabilities.shape[1]))  # the first column is for no vote
    by_vote[:, 1:] = sample.mass[rows] - counts[:, None] * probabilities
    residuals = by_vote.take(np.arange(1, by_vote.size, by_vote.shape[1])[:, None] + votes)
    answers = probabilities.argmax(axis=1).astype(np.int8)[:, None]
    sides = (votes != answers).view(np.int8) + (votes == NONE)  # 0 agrees, 1 differs, 2 is silent
    for at, bands in sample.bands.items():
        sides[:, at] += 3 * (sample.row_bands[at][rows] * BAND_GROUPS // bands.count)
    parts = 3 * BAND_GROUPS if sample.bands else 3
    width = parts * n_candidates
    cells = ((groups * width)[:, None] + np.arange(0, width, parts) + sides).ravel()
    size = (groups.max() + 1) * width
    total = sums(cells, residuals.ravel(), size)
    sizes = sums(cells, counts.repeat(n_candidates), size)
    gains = (2 * total**2 / (sizes + 1)).reshape(-1, n_candidates, parts).sum(axis=2)
    return gains, sums(groups, counts)
