"""The linear programs of several candidates that share one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from votebound.arrays import Floats, Ints
from votebound.programs.solver import Solver

CELLS = 1 << 20  # about the most numbers that one array of a batch should hold


@dataclass(frozen=True, eq=False)
class Form:
    """What the candidates share. See `Solver` for the meaning of the fields."""

    matrix: Floats
    gain: Floats
    groups: Ints | None = None  # ascending
    limits: int = 0  # with groups: how many of the first rows are upper limits, not equalities

    @cached_property
    def solver(self) -> Solver:
        return Solver(self.matrix, self.gain, self.groups)

    @cached_property
    def with_slacks(self) -> "Form":
        """The form with a column for what each limit leaves over."""
        slacks = np.eye(len(self.matrix), self.limits)
        return Form(np.hstack([self.matrix, slacks]), np.pad(self.gain, (0, self.limits)))

    @cached_property
    def products(self) -> tuple[Floats, Ints]:
        """The products of each two rows of the matrix, and where each two find theirs."""
        size = len(self.matrix)
        first, second = np.triu_indices(size)
        index = np.empty((size, size), dtype=int)
        index[first, second] = index[second, first] = np.arange(len(first))
        return self.matrix[first] * self.matrix[second], index


@dataclass(frozen=True, eq=False)
class Batch:
    """A program for each candidate. Each array has one row for each."""

    form: Form
    low: Floats
    high: Floats
    start: Floats  # the point that the problem's labeling gives
    fits: bool  # whether that point is feasible
    room: Floats | None = None  # for each group

    def value(self, at: int) -> float | None:
        """Solve one candidate's program: its worst-case error, or None if it is infeasible."""
        room = None if self.room is None else self.room[at]
        value = self.form.solver.maximise(self.low[at], self.high[at], room, self.fits)
        return None if value is None else min(max(value, 0.0), 1.0)


def joined(parts: Sequence[tuple[Batch, Ints]]) -> Batch:
    """One batch of the given rows of several that share a form."""

    def rows(field: str) -> Floats:
        return np.concatenate([getattr(batch, field)[chosen] for batch, chosen in parts])

    first = parts[0][0]
    room = None if first.room is None else rows("room")
    return Batch(first.form, rows("low"), rows("high"), rows("start"), first.fits, room)
