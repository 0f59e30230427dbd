"""The `joint` program, and its exact solution.

The unknowns are, for each pattern of votes and each class other than the committee's answer, the
mass on which that class is true. The answer is true on the rest of the pattern's mass. The program
maximises their sum. Its constraints limit each member's error, and may fix each class's share.

Unlike `pairwise`, it uses the whole joint distribution of the members' votes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from votebound_core.committee.programs.smoothed_dual import (
    Approach,
    Columns,
    OwnColumns,
    Schedule,
    SharedColumns,
    approach,
    refuted,
)
from votebound_core.committee.programs.solver import Solver
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask

FEW_COLUMNS = 100  # so few are all given to the solver at once
MANY_COLUMNS = 1024  # past this, column generation beats one model that many programs share
# How the dual values are estimated before a solve.
FROM_NOTHING = Schedule(first=4, last=156, rounds=40)
FROM_A_GUESS = Schedule(first=25, last=156, rounds=30)
NEAR_THE_BEST = 0.03  # a pattern's choices within this of its best reduced gain are tried first
LEAST_IMPROVEMENT = 1e-12  # over the choices tried, for a choice to need another round


@dataclass(frozen=True, eq=False)
class Patterns:
    """Patterns of a committee's votes, with the classes that may be true for each."""

    votes: Codes  # members by patterns
    answers: Codes
    choices: Codes  # the other classes that may be true, by patterns; filled up with the answer
    shares: int = 0  # how many classes have a constraint on their share

    def take(self, chosen: Ints) -> "Patterns":
        """Return the chosen patterns. `chosen` may have a row for each of several programs."""
        votes, choices = self.votes.take(chosen, axis=1), self.choices.take(chosen, axis=1)
        return Patterns(votes, self.answers[chosen], choices, self.shares)

    def totals(self, truth: Codes) -> Codes:
        """What a unit of each pattern's mass adds to each constraint, given its true class."""
        wrong = (self.votes != NONE) & (self.votes != truth)
        classes = np.arange(1, self.shares + 1, dtype=np.int8)  # class 0 has what they leave
        return np.concatenate([wrong, np.equal.outer(classes, truth)]).view(np.int8)

    def effects(self) -> Codes:
        """What moving a unit of mass from the answer to each choice adds to each constraint.

        The array is constraints by choices by patterns. The last constraint is the objective.
        """
        before = self.totals(self.answers)
        effects = np.empty((len(before) + 1, *self.choices.shape), dtype=np.int8)
        for at, truth in enumerate(self.choices):
            np.subtract(self.totals(truth), before, out=effects[:-1, at])
        effects[-1] = self.choices != self.answers
        return effects


@dataclass(frozen=True, eq=False)
class JointBatch:
    """The programs of several committees of one size."""

    patterns: Patterns
    masses: Floats  # programs by patterns
    high: Floats  # programs by constraints: what is left of each if the answer is always true

    @property
    def size(self) -> int:
        return len(self.patterns.votes)

    def take(self, programs: Ints) -> "JointBatch":
        return JointBatch(self.patterns, self.masses[programs], self.high[programs])

    def columns(self, dtype: Any) -> Columns:
        """Lay the programs out for the smoothed dual, without the patterns that have no mass."""
        if len(self.patterns.choices) == 1:
            used = self.masses.any(axis=0)
            effects = self.patterns.effects()[:-1, 0]
            if used.all():
                return SharedColumns(effects, self.masses, dtype)
            return SharedColumns(effects[:, used], self.masses.compress(used, axis=1), dtype)
        # With more classes, most patterns occur in few of the programs.
        program, pattern = np.divmod(np.flatnonzero(self.masses > 0), self.masses.shape[1])
        place = np.arange(len(program)) - np.searchsorted(program, program)
        own = np.zeros((len(self.masses), place.max(initial=0) + 1), dtype=int)
        masses = np.zeros(own.shape)
        own[program, place], masses[program, place] = pattern, self.masses[program, pattern]
        effects = np.ascontiguousarray(self.patterns.take(own).effects().transpose(2, 0, 1, 3))
        return OwnColumns(effects, masses, dtype)


class JointSolver:
    """Solves programs over the same patterns. Where those are few, one model serves them all."""

    def __init__(self, patterns: Patterns, feasible: bool) -> None:
        self._feasible = feasible
        self._solver = None
        pattern, choice = np.nonzero((patterns.choices != patterns.answers).T)
        if len(pattern) <= MANY_COLUMNS:
            effects = patterns.effects()[:, choice, pattern].astype(float)
            self._solver = Solver(effects[:-1], effects[-1], pattern)

    def solve(self, batch: JointBatch, at: int) -> float | None:
        masses, high = batch.masses[at], batch.high[at]
        if self._solver:
            return as_share(self._solver.maximise(_low(batch, at), high, masses, self._feasible))
        used = np.flatnonzero(masses)
        own = JointBatch(batch.patterns.take(used), masses[None, used], high[None])
        return as_share(solve_joint(own, self._feasible))


def as_share(value: float | None) -> float | None:
    """A program's value, without the rounding error that may put it outside 0 to 1."""
    return None if value is None else min(max(value, 0.0), 1.0)


def _low(batch: JointBatch, at: int) -> Floats:
    """The constraints' lower limits. Only the classes' shares have any."""
    low = batch.high[at].copy()
    low[: batch.size] = -np.inf
    return low


def solve_joint(batch: JointBatch, feasible: bool, duals: Floats | None = None) -> float | None:
    """Solve a batch's only program exactly, by column generation. See `Solver.maximise`.

    The smoothed dual shows each pattern's likely true classes, and most patterns have just one.
    OR-Tools solves the program over those. Its own dual values then prove that no other class would
    gain more, or name those that would, for another round.
    """
    masses, high = batch.masses[0], batch.high[0]
    low = _low(batch, 0)
    # Here each pattern's first choice is to leave its mass on the answer.
    effects = np.pad(batch.patterns.effects(), ((0, 0), (1, 0), (0, 0))).astype(float)
    exists = (effects[-1] > 0) | (np.arange(effects.shape[1]) == 0)[:, None]

    def reduced_gains(duals: Floats) -> Floats:
        return np.where(exists, effects[-1] - np.tensordot(duals, effects[:-1], 1), -np.inf)

    tried = exists
    likeliest = np.zeros(len(masses), dtype=int)
    if effects[-1].sum() > FEW_COLUMNS:
        columns = batch.columns(np.float64)
        found = _estimate(batch, columns, duals)
        if not feasible and refuted(columns, batch.high, batch.size, found)[0]:
            return None
        gains = reduced_gains(found.duals[0])
        tried = gains >= gains.max(axis=0) - NEAR_THE_BEST
        likeliest = gains.argmax(axis=0)
    # All of each pattern's mass starts on its likeliest choice. The unknowns move it to the others.
    start = np.take_along_axis(effects, likeliest[None, None], axis=1)[:, 0]
    totals = start @ masses
    others = np.arange(len(exists))[:, None] != likeliest
    while True:
        whole = np.array_equal(tried, exists)
        pattern, choice = np.nonzero((tried & others).T)
        patterns, groups = np.unique(pattern, return_inverse=True)
        moves = effects[:, choice, pattern] - start[:, pattern]
        solver = Solver(moves[:-1], moves[-1], groups)
        value = solver.maximise(
            low - totals[:-1], high - totals[:-1], masses[patterns], feasible and whole
        )
        if value is None and whole:
            return None
        if value is None:
            tried = exists
        elif (better := _better(reduced_gains(solver.duals()), tried)).any():
            tried = tried | better
        else:
            return float(totals[-1]) + value


def _estimate(batch: JointBatch, columns: Columns, guess: Floats | None) -> Approach:
    """Estimate the dual values. Poor ones cost more rounds, and never give a wrong value."""
    schedule = FROM_NOTHING if guess is None else FROM_A_GUESS
    start = np.zeros(batch.high.shape) if guess is None else schedule.first * guess[None]
    return approach(columns, batch.high, batch.size, start, np.ones(1), schedule)


def _better(gains: Floats, tried: Mask) -> Mask:
    return gains > np.where(tried, gains, -np.inf).max(axis=0) + LEAST_IMPROVEMENT
