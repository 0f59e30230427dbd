"""`joint` with any number of classes, missing votes and ties.

The unknowns are, for each pattern of votes and each class other than the committee's answer, the
mass on which that class is true. The answer takes the rest of the pattern's mass.
"""

import numpy as np

from votebound.arrays import NONE, Codes, Floats, Ints
from votebound.patterns import distinct_rows
from votebound.problem import Problem
from votebound.programs.batch import CELLS, Batch, Form
from votebound.programs.plurality_error import plurality_error
from votebound.voting import plurality


class General:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._classes = problem.mass.shape[1]
        self._values = np.ascontiguousarray(problem.votes.T) + np.int8(1)  # 0 is no vote
        self._base: tuple[tuple[int, ...], Codes, Ints] | None = None

    def batch_size(self, size: int) -> int:
        return max(1, CELLS // self.problem.mass.size)

    def floors(self, base: tuple[int, ...], first: Ints, second: Ints) -> Floats:
        if not self.problem.fits:
            return np.zeros(len(first))
        return plurality_error(self.problem, base)[first, second]

    def batch(self, base: tuple[int, ...], first: Ints, second: Ints) -> Batch:
        if self._base is None or self._base[0] != base:
            self._base = (base, *distinct_rows(self.problem.votes[:, list(base)])[:2])
        _, known, position = self._base
        span = self._classes + 1
        keys = (position * span + self._values[first]) * span + self._values[second]
        used, pattern_of = _compact(keys, len(known) * span * span)
        added = np.column_stack([used // span % span, used % span]).astype(np.int8) - np.int8(1)
        members = np.column_stack([np.tile(base, (len(first), 1)), first, second])
        return self._batch(members, np.hstack([known[used // span**2], added]), pattern_of)

    def value(self, members: tuple[int, ...]) -> float | None:
        patterns, pattern_of, _ = distinct_rows(self.problem.votes[:, list(members)])
        return self._batch(np.array([members]), patterns, pattern_of[None]).value(0)

    def _batch(self, members: Ints, patterns: Codes, pattern_of: Ints) -> Batch:
        """Make the programs of committees, given the pattern that each has on each row."""
        patterns, answer, cell_of, moves = self._cells(patterns)
        cells = self._masses(cell_of, pattern_of, moves.shape)
        group, truth = np.nonzero(moves)
        right = self._effects(patterns, answer)
        matrix = self._effects(patterns[group], truth) - right[:, group]
        form = Form(matrix, np.ones(len(group)), group, members.shape[1])
        room = cells @ np.ones(moves.shape[1])
        start = cells.reshape(len(cells), -1).take(np.flatnonzero(moves), axis=1)
        high = self._limits(members) - room @ right.T
        low = high.copy()
        low[:, : members.shape[1]] = -np.inf
        return Batch(form, low, high, start, self.problem.fits, room)

    def _cells(self, patterns: Codes) -> tuple[Codes, Ints, Ints, Ints]:
        """Return the program's patterns and answers, the cell of each given pattern and class,
        and, patterns by classes, the cells that are unknowns."""
        answer = plurality(patterns, self._classes)[0]
        if self.problem.shares is not None:
            cell_of = np.arange(len(patterns) * self._classes).reshape(-1, self._classes)
            return patterns, answer, cell_of, np.arange(self._classes) != answer[:, None]
        renamed, names = _rename(patterns, answer, self._classes)
        merged, position, _ = distinct_rows(renamed)
        width = int(names.max()) + 1
        last = np.maximum(merged.max(axis=1), 0) + 1  # stands for all classes with no vote
        moves = (np.arange(width) > 0) & (np.arange(width) <= last[:, None])
        return merged, np.zeros(len(merged), dtype=int), position[:, None] * width + names, moves

    def _masses(self, cell_of: Ints, pattern_of: Ints, shape: tuple[int, ...]) -> Floats:
        size, weights = shape[0] * shape[1], self.problem.mass.ravel()
        masses = [np.bincount(cell_of.take(rows, 0).ravel(), weights, size) for rows in pattern_of]
        return np.array(masses, dtype=float).reshape(-1, *shape)

    def _effects(self, patterns: Codes, truth: Ints) -> Floats:
        """What a unit of mass with this true class adds to each row of the program."""
        wrong = ((patterns != NONE) & (patterns != truth[:, None])).T
        if self.problem.shares is None:
            return wrong.astype(float)
        # The first class's share follows from the others'.
        return np.vstack([wrong, np.arange(1, self._classes)[:, None] == truth]).astype(float)

    def _limits(self, members: Ints) -> Floats:
        errors, shares = self.problem.errors[members], self.problem.shares
        if shares is None:
            return errors
        return np.hstack([errors, np.tile(shares[1:], (len(members), 1))])


def _rename(patterns: Codes, answer: Codes, n_classes: int) -> tuple[Codes, Ints]:
    """Number each pattern's classes afresh: the answer, then others as they appear, then the rest.

    Without rows for class shares, only who agrees with whom matters, so many patterns merge.
    """
    rows = np.arange(len(patterns))
    names = np.full((len(patterns), n_classes + 1), NONE, dtype=np.int8)  # the last is no vote
    names[rows, answer] = 0
    count = np.ones(len(patterns), dtype=np.int8)
    for vote in patterns.T:
        new = (vote != NONE) & (names[rows, vote] == NONE)
        names[rows[new], vote[new]] = count[new]
        count += new
    renamed = names[rows[:, None], patterns]
    return renamed, np.where(names == NONE, count[:, None], names)[:, :-1]


def _compact(keys: Ints, span: int) -> tuple[Ints, Ints]:
    """Return the distinct keys, all below `span`, and each key's position among them."""
    if span > 8 * keys.size:
        used, position = np.unique(keys, return_inverse=True)
        return used, position.reshape(keys.shape)
    present = np.zeros(span, dtype=bool)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1).take(keys)
