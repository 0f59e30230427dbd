"""Lower bounds on `joint`, from the feasible points that the smoothed dual gives."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from votebound_core.committee.greedy import TIE
from votebound_core.committee.programs import BATCH_CELLS, NO_POINT, Problem
from votebound_core.committee.programs.general import Extensions, General, support
from votebound_core.committee.programs.joint import JointBatch, JointSolver
from votebound_core.committee.programs.smoothed_dual import Approach, Schedule, approach, refuted
from votebound_core.committee.programs.two_class import Joint
from votebound_core.data.votes import Floats, Ints

SMALL_SCHEDULE = Schedule(first=3, last=46, rounds=22, fewest=3)
LARGE_SCHEDULE = Schedule(first=8, last=125, rounds=20)
# The worst case is nearly always made of close votes. So a program is first cut down to the rows,
# and then the patterns, with the smallest margins, which hold these multiples of the cutoff's mass.
CLOSE_ROWS, CLOSE_PATTERNS = 4.5, 2.75
CLOSE_CHOICES = 3  # and to so many classes besides the answer for each pattern
TIE_BREAK = 0.1  # the most that chance adds to a class's support in choosing those
LEAST_WEIGHT = 0.5  # of a member's vote in a margin; its dual value adds to this
TYPICAL_CHOICES = 8  # a batch is sized as if no pattern had more


class WarmStart:
    """Dual values from the latest programs of one size, from which Newton's method is quick.

    There is one for each labeler, and after them one for each class's share.
    """

    def __init__(self, problem: Problem) -> None:
        self._labelers = len(problem.errors)
        self._duals = np.full(self._labelers + problem.mass.shape[1], np.nan)

    def duals(self, members: Ints, shares: int = 0) -> Floats:
        """A labeler not yet seen gets the mean of the others, and a share not yet seen gets 0."""
        of_labelers = self._duals[: self._labelers]
        seen = of_labelers[~np.isnan(of_labelers)]
        duals = self._duals[self._places(members, shares)]
        duals[:, members.shape[1] :] = np.nan_to_num(duals[:, members.shape[1] :])
        return np.nan_to_num(duals, nan=seen.mean() if len(seen) else 0.0)

    def weights(self, members: Ints) -> Floats:
        """How much each place in these committees should count toward a margin."""
        return np.maximum(self.duals(members).mean(axis=0), 0.0) + LEAST_WEIGHT

    def update(self, members: Ints, duals: Floats) -> None:
        met = ~np.isnan(duals[:, 0])
        places = self._places(members[met], duals.shape[1] - members.shape[1]).ravel()
        counts = np.bincount(places, minlength=len(self._duals))
        totals = np.bincount(places, duals[met].ravel(), len(self._duals))
        np.divide(totals, counts, out=self._duals, where=counts > 0)

    def _places(self, members: Ints, shares: int) -> Ints:
        return np.hstack([members, np.tile(self._labelers + np.arange(shares), (len(members), 1))])


class WholeScreen:
    """Screens committees of one size, whose programs are small enough to be held whole.

    Unless they have the paper's form, they differ only in their last two members.
    """

    def __init__(self, program: Joint | General, members: Ints, warm: WarmStart) -> None:
        self._program, self._members, self._warm = program, members, warm
        if isinstance(program, Joint):
            self._batch = program.batch(members, program.mistakes.histograms(members))
            self._solve = program.solve
        else:
            extensions = Extensions(program, members[0, :-2], warm.weights(members)[:-2])
            self._batch = extensions.batch(members[:, -2], members[:, -1], len(program.weight))
            self._solve = JointSolver(self._batch.patterns, program.problem.fits).solve

    @property
    def bounds(self) -> list[Callable[[Ints, Floats], Floats]]:
        return [self._smoothed_bounds]

    def solve(self, at: int) -> float | None:
        return self._solve(self._batch, at)

    def _smoothed_bounds(self, chosen: Ints, cutoffs: Floats) -> Floats:
        bounds = unused_limit_bounds(self._batch.high[chosen], self._batch.size)
        left = np.flatnonzero(bounds < cutoffs - 2 * TIE)  # no bound can break an exact tie
        if len(left) >= SMALL_SCHEDULE.fewest:
            batch, members = self._batch.take(chosen[left]), self._members[chosen[left]]
            found = _smoothed(self._program, self._warm, batch, members, cutoffs[left], np.float64)
            bounds[left] = np.maximum(bounds[left], found.values)
        return bounds


class CloseVotesScreen:
    """Screens committees with large programs, which differ only in their last two members."""

    def __init__(self, program: General, members: Ints, warm: WarmStart) -> None:
        self._program, self._members, self._warm = program, members, warm
        self._extensions = Extensions(program, members[0, :-2], warm.weights(members)[:-2])
        self._duals: dict[int, Floats] = {}  # of the candidates that may need a solve

    @property
    def bounds(self) -> list[Callable[[Ints, Floats], Floats]]:
        if self._program.problem.fits:
            return [self._on_close_votes, self._whole]
        return [self._whole]  # only a whole program can be proved infeasible

    def solve(self, at: int) -> float | None:
        return self._program.value(tuple(self._members[at].tolist()), self._duals.get(at))

    def _on_close_votes(self, chosen: Ints, cutoffs: Floats) -> Floats:
        cutoff = float(cutoffs.max())
        bounds = np.empty(len(chosen))
        has_margins = len(self._extensions.base) > 1
        mass = CLOSE_ROWS * cutoff if has_margins else np.inf
        for part, batch in self._batches(chosen, mass):
            weights = self._warm.weights(self._members[chosen[part]])
            close = _closest(batch, weights, CLOSE_PATTERNS * cutoff)
            bounds[part] = self._smoothed_bounds(close, chosen[part], cutoffs[part], np.float32)
        return bounds

    def _whole(self, chosen: Ints, cutoffs: Floats) -> Floats:
        bounds = np.empty(len(chosen))
        for part, batch in self._batches(chosen, np.inf):
            found = self._smoothed_bounds(batch, chosen[part], cutoffs[part], np.float64)
            bounds[part] = np.maximum(found, unused_limit_bounds(batch.high, batch.size))
        return bounds

    def _batches(self, chosen: Ints, mass: float) -> Iterator[tuple[slice, JointBatch]]:
        """Yield the programs over the closest rows that hold this mass, a part at a time."""
        rows = self._extensions.rows_within(mass)
        n_classes = self._program.problem.mass.shape[1]
        step = max(1, BATCH_CELLS // (rows * min(n_classes - 1, TYPICAL_CHOICES)))
        for start in range(0, len(chosen), step):
            first, second = self._members[chosen[start : start + step], -2:].T
            yield slice(start, start + step), self._extensions.batch(first, second, rows)

    def _smoothed_bounds(
        self, batch: JointBatch, chosen: Ints, cutoffs: Floats, dtype: Any
    ) -> Floats:
        found = _smoothed(self._program, self._warm, batch, self._members[chosen], cutoffs, dtype)
        left = (found.values > NO_POINT) & (found.values <= cutoffs)
        self._duals.update(zip(chosen[left].tolist(), found.duals[left], strict=True))
        return found.values


def unused_limit_bounds(high: Floats, size: int) -> Floats:
    """Bound programs by what their constraints leave over if the committee is always right.

    A unit of committee error moves a member's error, or a class's share, by at most a unit. So if a
    constraint is missed by s, every feasible point has at least s of error. If instead every member
    has at least s to spare, the committee can be made wrong on any mass s.
    """
    shortfalls = np.hstack([-high, high[:, size:]])
    return np.minimum(np.abs(shortfalls.max(axis=1)), 1.0)


def _smoothed(
    program: Joint | General,
    warm: WarmStart,
    batch: JointBatch,
    members: Ints,
    cutoffs: Floats,
    dtype: Any,
) -> Approach:
    """Run Newton's method on a batch. A program that it proves infeasible gets infinity."""
    is_large = isinstance(program, General) and not program.is_small
    schedule = LARGE_SCHEDULE if is_large else SMALL_SCHEDULE
    columns = batch.columns(dtype)
    start = warm.duals(members, batch.patterns.shares)
    found = approach(columns, batch.high, batch.size, start, cutoffs, schedule)
    warm.update(members, found.first_duals)
    if not program.problem.fits:
        found.values[refuted(columns, batch.high, batch.size, found)] = np.inf
    return found


def _closest(batch: JointBatch, weights: Floats, mass: float) -> JointBatch:
    """Keep the patterns with the smallest margins, up to this mean mass.

    On the others the committee is taken to be right, which can only lower a program's value.
    """
    patterns = batch.patterns
    mean = batch.masses.mean(axis=0)
    rivals = support(patterns.votes, weights, patterns.choices)
    rivals[patterns.choices == patterns.answers] = -1.0
    order = np.argsort(support(patterns.votes, weights, patterns.answers) - rivals.max(axis=0))
    kept = order[: np.searchsorted(mean[order].cumsum(), mass) + 1]
    kept = np.sort(kept[mean[kept] > 0])
    patterns = patterns.take(kept)
    if len(rivals) > CLOSE_CHOICES:
        # Ties are broken at random, so that mass can move into every class's share.
        noise = TIE_BREAK * np.random.default_rng(0).random((len(rivals), len(kept)))
        rivals = rivals[:, kept] + noise
        best = np.argsort(-rivals, axis=0)[:CLOSE_CHOICES]
        patterns = replace(patterns, choices=np.take_along_axis(patterns.choices, best, axis=0))
    return JointBatch(patterns, batch.masses.take(kept, axis=1), batch.high)
