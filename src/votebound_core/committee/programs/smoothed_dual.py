"""Nearly solving many `joint` programs at once, by Newton's method on a smoothed dual.

Given a dual value for each constraint, each pattern of votes would put all its mass on the true
class with the best reduced gain. Here it spreads its mass by a softmax instead, which makes the
constraints' totals smooth in the dual values. There are few constraints, so a few Newton steps find
the dual values that meet them. The sharper the softmax, the nearer that point is to the optimum.
This is entropic smoothing, as in Nesterov, "Smooth minimization of non-smooth functions" (2005).

The objective is handled as one more constraint, the last, whose dual value is minus the sharpness.
All dual values here are therefore in log-odds: they are the true ones times the sharpness.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from votebound_core.committee.programs import NO_POINT, RESIDUAL, SAFETY_MARGIN, TINY
from votebound_core.data.votes import Codes, Floats, Ints, Mask

LONGEST_STEP = 6.0  # in any one log-odds
SHORT_STEP = 4.0  # after a shorter step the point may well be feasible
UNUSED_LIMIT = 1e-2  # what an upper limit leaves unused when its dual value is 0
NUMBERS_AT_ONCE = 1 << 18  # so that a step's arrays stay in the processor's cache
GROWTH = 2.5  # of the sharpness, from one stop to the next
FEWEST_AT_ONCE = 16  # programs, however large they are
LEAST_ODDS = 1.6  # as a power of the machine epsilon; smaller numbers only slow the processor
# Single precision cannot hit a limit exactly, so it aims below by this times the cutoff over the
# sharpness squared.
UNDERSHOOT = 0.3


class SharedColumns:
    """Programs that share one column for each pattern, and differ only in the patterns' masses."""

    def __init__(self, effects: Codes, masses: Floats, dtype: Any) -> None:
        """`effects` is constraints by patterns, and `masses` is programs by patterns."""
        self._exact = np.vstack([effects, np.ones(effects.shape[1])])
        self._matrix = self._exact.astype(dtype)
        first, second = np.triu_indices(len(self._matrix))
        self._products = self._matrix[first] * self._matrix[second]
        self._place = np.empty((len(self._matrix),) * 2, dtype=int)
        self._place[first, second] = self._place[second, first] = np.arange(len(first))
        self._masses, self.dtype = masses, self._matrix.dtype
        self.at_once = max(FEWEST_AT_ONCE, NUMBERS_AT_ONCE // effects.shape[1])  # programs

    def spread(self, programs: Ints, duals: Floats) -> tuple[Floats, Floats]:
        """Spread the masses. Return the constraints' totals, and their covariance."""
        # With one choice, a pattern of cost c moves a share p = (1 - tanh(c / 2)) / 2 of its mass.
        signed = self._half_costs(duals)
        np.tanh(signed, out=signed)
        self._own_masses = self._masses.take(programs, axis=0)
        self._point = np.multiply(self._own_masses, 0.5, dtype=self.dtype)
        self._point *= 1 - signed
        signed += 1
        self._twice_variance = np.multiply(signed, self._point, out=signed)
        moments = (self._twice_variance @ self._products.T).astype(float) / 2
        return self._point @ self._matrix.T, moments.take(self._place, axis=1)

    def longest(self, step: Floats) -> Floats:
        """At least the most by which a step of the dual values changes any log-odds."""
        return np.abs(step).sum(axis=1)

    def totals_after(self, programs: Ints, chosen: Ints, step: Floats) -> Floats:
        """Follow a step to first order from the chosen points of the last `spread`.

        Return the exact totals of those points, once each is put within its masses.
        """
        change = self._half_costs(step[chosen])
        change *= self._twice_variance.take(chosen, axis=0)
        np.subtract(self._point.take(chosen, axis=0), change, out=change)
        point = self._own_masses.take(chosen, axis=0)
        np.minimum(point, np.maximum(change, 0, out=change), out=point)
        return point @ self._exact.T

    def least_cost(self, programs: Ints, duals: Floats) -> Floats:
        """The least that any point of each program can cost at these dual values."""
        return (np.minimum(duals @ self._exact, 0) * self._masses[programs]).sum(axis=1)

    def _half_costs(self, duals: Floats) -> Floats:
        return (duals / 2).astype(self.dtype) @ self._matrix


class OwnColumns:
    """Programs with patterns of their own, each with several choices of a true class.

    The methods are those of `SharedColumns`.
    """

    def __init__(self, effects: Codes, masses: Floats, dtype: Any) -> None:
        """`effects` is programs by constraints by choices by patterns. Its last constraint is the
        objective, which is 0 for a choice that does not exist."""
        self._exact, self._masses = effects, masses
        self._effects = effects.astype(dtype)  # of the programs in `_held`
        self._held: Ints = np.arange(len(masses))
        self.dtype, self.at_once = self._effects.dtype, len(masses)

    def spread(self, programs: Ints, duals: Floats) -> tuple[Floats, Floats]:
        if not np.array_equal(programs, self._held):
            self._effects, self._held = self._exact[programs].astype(self.dtype), programs
        effects, masses = self._effects, self._masses[programs, None].astype(self.dtype)
        log_odds = _costs(effects, -duals)
        highest = np.maximum(log_odds.max(axis=1, keepdims=True), 0)
        lowest = LEAST_ODDS * np.log(np.finfo(self.dtype).eps)
        odds = np.exp(np.maximum(log_odds - highest, lowest)) * effects[:, -1]
        stays = np.exp(np.maximum(-highest, lowest))
        self._share = odds / (stays + odds.sum(axis=1, keepdims=True))
        self._point = self._share * masses
        weighted = effects * self._point[:, None]
        by_pattern = weighted.sum(axis=2)
        means = by_pattern / (masses + np.finfo(self.dtype).tiny)
        moments = _flat(weighted) @ _flat(effects).swapaxes(1, 2)
        covariance = moments - by_pattern @ means.swapaxes(1, 2)
        return moments[:, -1], covariance.astype(float)

    def longest(self, step: Floats) -> Floats:
        self._change = _costs(self._effects, step)
        return np.abs(self._change).max(axis=(1, 2))

    def totals_after(self, programs: Ints, chosen: Ints, step: Floats) -> Floats:
        change, masses = self._change[chosen], self._masses[programs[chosen]]
        mean = (self._share[chosen] * change).sum(axis=1, keepdims=True)
        point = np.maximum(self._point[chosen] * (1 + mean - change), 0).astype(float)
        point *= (masses / (np.maximum(point.sum(axis=1), masses) + TINY))[:, None]
        return np.einsum("prcg,pcg->pr", self._exact[programs[chosen]], point)

    def least_cost(self, programs: Ints, duals: Floats) -> Floats:
        costs = _costs(self._exact[programs].astype(float), duals)
        return (np.minimum(costs.min(axis=1), 0) * self._masses[programs]).sum(axis=1)


Columns = SharedColumns | OwnColumns


def _flat(effects: Floats) -> Floats:
    return effects.reshape(*effects.shape[:2], -1)


def _costs(effects: Floats, duals: Floats) -> Floats:
    costs = duals.astype(effects.dtype)[:, None] @ _flat(effects)
    return costs.reshape(len(effects), *effects.shape[2:])


@dataclass(frozen=True, eq=False)
class Schedule:
    """How far to go. Each program is sharpened by steps until its value passes its cutoff."""

    first: float  # sharpness
    last: float
    rounds: int  # the most Newton steps for one program
    fewest: int = 1  # with fewer programs left than this, solving them is quicker


@dataclass(frozen=True, eq=False)
class Approach:
    """How near each program came to its optimum."""

    values: Floats  # of a feasible point, less a margin for rounding; or NO_POINT
    first_duals: Floats  # those that met the constraints at the first sharpness, or NaN
    duals: Floats  # the last ones, divided by their sharpness


def approach(
    columns: Columns, high: Floats, size: int, start: Floats, cutoffs: Floats, schedule: Schedule
) -> Approach:
    """Look for feasible points whose values pass the cutoffs, from the dual values `start`.

    `high` has each program's right-hand sides. The first `size` are upper limits on the members'
    errors, and any others fix the classes' shares.
    """
    duals = np.column_stack([start, np.full(len(high), -schedule.first)])
    undershoot = 0.0 if columns.dtype == np.float64 else UNDERSHOOT
    best = np.full(len(high), NO_POINT)
    first_duals = np.full(high.shape, np.nan)
    steps = np.zeros(len(high), dtype=int)
    waiting = np.arange(len(high))
    while len(waiting) >= schedule.fewest:
        live, waiting = waiting[: columns.at_once], waiting[columns.at_once :]
        steps[live] += 1
        now, sides, cutoff = duals[live], high[live], cutoffs[live]
        sharpness = -now[:, -1]
        spare = undershoot * np.minimum(cutoff, 0.5) / sharpness**2
        try:
            step, slope, expected = _newton(columns, live, now, sides, size, spare)
        except np.linalg.LinAlgError:  # then there is no further bound, and the solver decides
            continue
        longest = columns.longest(step)
        near = longest < SHORT_STEP
        sharpest = sharpness >= schedule.last
        # Only a point that may pass its cutoff is worth checking. The others are sharpened.
        promising = (expected > cutoff + SAFETY_MARGIN) | sharpest
        if len(chosen := np.flatnonzero(near & promising)):
            value = _checked(columns.totals_after(live, chosen, step), sides[chosen], size)
            best[live[chosen]] = np.maximum(best[live[chosen]], value)
        now += step * (LONGEST_STEP / np.maximum(longest, LONGEST_STEP))[:, None]
        values = best[live]
        settled = (sharpness == schedule.first) & near
        first_duals[live[settled]] = now[settled, :-1]
        sharper = np.minimum(GROWTH * sharpness, schedule.last) - sharpness
        duals[live] = now + slope * (sharper * (near & ~promising))[:, None]
        done = (values > cutoff) | (sharpest & (values > NO_POINT))
        waiting = np.concatenate([waiting, live[~done & (steps[live] < schedule.rounds)]])
    return Approach(best, first_duals, duals[:, :-1] / -duals[:, -1:])


def refuted(columns: Columns, high: Floats, size: int, found: Approach) -> Mask:
    """Say which programs are proved infeasible by their dual values (Farkas' lemma).

    Where no point meets the constraints, Newton's steps run off toward dual values at which even
    the cheapest point costs more than the right-hand sides allow.
    """
    programs = np.flatnonzero(found.values == NO_POINT)
    proved = np.zeros(len(high), dtype=bool)
    if len(programs):
        duals = np.pad(found.duals[programs], ((0, 0), (0, 1)))  # the objective does not count
        duals[:, :size] = np.maximum(duals[:, :size], 0.0)
        duals /= np.abs(duals).max(axis=1, keepdims=True) + TINY
        allowed = (duals[:, :-1] * high[programs]).sum(axis=1)
        proved[programs] = columns.least_cost(programs, duals) > allowed + SAFETY_MARGIN
    return proved


def _newton(
    columns: Columns, programs: Ints, duals: Floats, high: Floats, size: int, spare: Floats
) -> tuple[Floats, Floats, Floats]:
    """Work out one step of Newton's method.

    Return the change in the dual values that meets the constraints to first order, the slope of
    those values in the sharpness, and the program's value that the step should give.
    """
    totals, covariance = columns.spread(programs, duals)
    # An upper limit has a slack that vanishes as its dual value grows. The clip avoids overflow.
    slack = UNUSED_LIMIT * np.exp(-np.clip(duals[:, :size], -10.0, 60.0))
    curvature, with_gain = covariance[:, :-1, :-1], covariance[:, :-1, -1]
    diagonal = np.einsum("pii->pi", curvature)
    diagonal += 1e-14 if columns.dtype == np.float64 else 1e-8  # for redundant constraints
    diagonal[:, :size] += slack
    sides = np.stack([totals[:, :-1] - high, with_gain], axis=2)
    sides[:, :size, 0] += slack + spare[:, None]
    step, slope = np.zeros((2, *duals.shape))
    step[:, :-1], slope[:, :-1] = np.linalg.solve(curvature, sides).transpose(2, 0, 1)
    slope[:, -1] = -1.0
    return step, slope, totals[:, -1] - np.einsum("pi,pi->p", with_gain, step[:, :-1])


def _checked(totals: Floats, high: Floats, size: int) -> Floats:
    """Return a value that each program is sure to reach, given a point's totals, or NO_POINT.

    The classes' shares need not be met exactly. Relabeling a mass m puts them right, and changes
    each member's error and the committee's by at most m, so that much is allowed for.
    """
    over = totals[:, :-1] - high
    misses = over[:, size:]  # the first class has no constraint of its own
    relabeled = (np.abs(misses).sum(axis=1) + np.abs(misses.sum(axis=1))) / 2
    feasible = over[:, :size].max(axis=1) + relabeled <= RESIDUAL
    return np.where(feasible, totals[:, -1] - relabeled - SAFETY_MARGIN, NO_POINT)
