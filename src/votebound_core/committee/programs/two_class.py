"""The paper's two programs: two classes, no missing votes, and committees of odd size.

A committee's programs are built from a histogram of who is wrong together. Bit i of a cell's
number says whether the i-th member is wrong. All committees of one size share one matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from votebound_core.committee.programs import SLAB, Problem
from votebound_core.committee.programs.joint import JointBatch, JointSolver, Patterns, as_share
from votebound_core.committee.programs.solver import Solver
from votebound_core.data.votes import Floats, Ints

EMPTY = 1e-14  # what subtraction may leave in a cell that has no mass


class Mistakes:
    """Who is wrong with whom, under the problem's labeling. A case is a row with a true class.

    With `by_row`, each row is one case, in which its likelier class is true. That halves the work
    where it matters only who agrees with whom. A committee's error under the labeling is then
    `unavoidable`, and the `stake` of each case that it gets wrong.
    """

    weight: Floats
    stake: Floats

    def __init__(self, problem: Problem, by_row: bool) -> None:
        mass = problem.mass
        if by_row:
            self._wrong = problem.votes != (mass[:, 1:] > mass[:, :1]).view(np.int8)
            self.weight = mass[:, 0] + mass[:, 1]
            self.stake = np.abs(mass[:, 0] - mass[:, 1])
        else:
            rows, truth = np.nonzero(mass)
            self._wrong = problem.votes[rows] != truth.astype(np.int8)[:, None]
            self.weight = self.stake = mass[rows, truth]
        self.unavoidable = float((self.weight - self.stake).sum()) / 2
        self.by_labeler = np.ascontiguousarray(self._wrong.T).view(np.uint8)

    @cached_property
    def _overall(self) -> Floats:
        return self.both_wrong(np.arange(len(self.weight)), self.weight)

    @cached_property
    def disagreement(self) -> Floats:
        alone = self._overall.diagonal()[:, None] - self._overall
        return alone + alone.T

    def both_wrong(self, cases: Ints, weight: Floats) -> Floats:
        """Labelers by labelers: the weight of these cases on which both are wrong."""
        total = np.zeros((self._wrong.shape[1],) * 2)
        for _, wrong in self._slabs(cases, weight):
            total += wrong.T @ wrong
        return total

    def histogram(self, members: Ints) -> Floats:
        return np.bincount(self._cells(members), self.weight, 1 << len(members)).astype(float)

    def histograms(self, members: Ints) -> Floats:
        """A histogram for each row of `members`. It is quickest where successive committees
        differ only in their last two members."""
        changes = np.flatnonzero((members[1:, :-2] != members[:-1, :-2]).any(axis=1)) + 1
        return np.vstack([self._with_one_base(part) for part in np.split(members, changes)])

    def _with_one_base(self, members: Ints) -> Floats:
        first, second = members[:, -2:].T
        cell = self._cells(members[0, :-2])  # of each case, among the base's cells
        size = members.shape[1] - 2
        # Each of the base's cells takes a matrix product, which has a fixed cost. By measurement,
        # up to this many committees are quicker to count one at a time.
        break_even = 8 + (1000 << size) // (len(cell) + 500)
        if len(members) <= break_even:
            cells = self.by_labeler[first] + 2 * self.by_labeler[second]
            cells = cells * np.intp(1 << size) + cell
            return np.array([np.bincount(each, self.weight, 4 << size) for each in cells], float)
        labelers = len(self.by_labeler)
        # Of each product, keep the entries of the added pairs, and then the diagonal.
        wanted = np.concatenate([first * labelers + second, np.arange(labelers) * (labelers + 1)])
        sums = np.zeros((1 << size, len(wanted)))
        for number, wrong in self._by_cell(cell):
            sums[number] += (wrong.T @ wrong).take(wanted)
        # On most cases the whole base is right. They are what the others leave.
        sums[0] = self._overall.take(wanted) - sums.sum(axis=0)
        both, alone = sums.T[: len(first)], sums.T[len(first) :]
        total = np.bincount(cell, self.weight, len(sums))
        only_first, only_second = alone[first] - both, alone[second] - both
        cells = np.hstack([total - only_first - only_second - both, only_first, only_second, both])
        cells[cells < EMPTY] = 0.0
        return cells

    def _cells(self, members: Ints) -> Ints:
        bits = 1 << np.arange(len(members), dtype=np.uint16)
        return np.einsum("i,ij->j", bits, self.by_labeler.take(members, axis=0))

    def _by_cell(self, cell: Ints) -> Iterator[tuple[int, Floats]]:
        """Yield the mistakes on the cases of each cell but the one in which nobody is wrong."""
        some = np.flatnonzero(cell)
        order = some[np.argsort(cell[some], kind="stable")]
        for cases, wrong in self._slabs(order, self.weight):
            numbers = cell[cases]
            cuts = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), len(cases)]
            for at, number in enumerate(numbers[cuts[:-1]].tolist()):
                yield number, wrong[cuts[at] : cuts[at + 1]]

    def _slabs(self, cases: Ints, weight: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Yield the cases' mistakes, scaled so that a product of two carries the case's weight."""
        for start in range(0, len(cases), SLAB):
            part = cases[start : start + SLAB]
            yield part, self._wrong.take(part, axis=0) * np.sqrt(weight[part])[:, None]


@dataclass(frozen=True, eq=False)
class PairwiseBatch:
    """The `pairwise` programs of several committees of one size, with a row for each."""

    size: int
    histograms: Floats
    high: Floats  # the right-hand sides


class Pairwise:
    """The `pairwise` program, whose unknowns are the cells' masses.

    It maximises the mass on which most members are wrong. Its constraints fix the total mass, each
    member's error rate and each two members' disagreement.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._solvers: dict[int, Solver] = {}

    @cached_property
    def mistakes(self) -> Mistakes:
        return Mistakes(self.problem, by_row=False)

    def value(self, members: tuple[int, ...]) -> float | None:
        committee = np.array([members])
        return self.solve(self.batch(committee, self.mistakes.histogram(committee[0])[None]), 0)

    def batch(self, members: Ints, histograms: Floats) -> PairwiseBatch:
        size = members.shape[1]
        high = histograms @ pairwise_matrix(size)[0].T
        high[:, 1 : size + 1] = self.problem.errors[members]
        return PairwiseBatch(size, histograms, high)

    def solve(self, batch: PairwiseBatch, at: int) -> float | None:
        size = batch.size
        high = batch.high[at]
        change: Floats
        if self.problem.limits:
            change = np.eye(len(high))
            low = high.copy()
            low[1 : size + 1] = -np.inf
        else:
            change = _to_joint_errors(size)
            low = high = change @ high
        if size not in self._solvers:
            matrix, gain = pairwise_matrix(size)
            self._solvers[size] = Solver(change @ matrix, gain)
        return as_share(self._solvers[size].maximise(low, high, None, self.problem.fits))


class Joint:
    """The `joint` program in its smallest form.

    A pattern is a set of dissenters, and its one unknown is the mass on which they are right.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._solvers: dict[int, JointSolver] = {}

    @cached_property
    def mistakes(self) -> Mistakes:
        return Mistakes(self.problem, by_row=True)

    def value(self, members: tuple[int, ...]) -> float | None:
        committee = np.array([members])
        return self.solve(self.batch(committee, self.mistakes.histogram(committee[0])[None]), 0)

    def batch(self, members: Ints, histograms: Floats) -> JointBatch:
        cells, patterns = _minorities(members.shape[1])
        # A minority dissents where it alone is wrong, and in the opposite cell.
        masses = histograms.take(cells, axis=1) + histograms.take(-1 - cells, axis=1)
        # If the majority is always right, each member errs exactly where it dissents.
        high = self.problem.errors[members] - masses @ patterns.votes.T
        return JointBatch(patterns, masses, high)

    def solve(self, batch: JointBatch, at: int) -> float | None:
        if batch.size not in self._solvers:
            self._solvers[batch.size] = JointSolver(batch.patterns, self.problem.fits)
        return self._solvers[batch.size].solve(batch, at)


@cache
def pairwise_matrix(size: int) -> tuple[Floats, Floats]:
    """The constraints of `pairwise` by its cells, and the objective."""
    wrong = _wrong_members(size)
    i, j = np.triu_indices(size, 1)
    matrix = np.vstack([np.ones(1 << size), wrong, wrong[i] != wrong[j]])
    return matrix, (wrong.sum(axis=0) > size / 2).astype(float)


@cache
def _to_joint_errors(size: int) -> Floats:
    """The matrix that turns each disagreement into the mass on which both members are wrong.

    That mass is (e_i + e_j - D_ij) / 2. Constraints in this form have half as many entries, so the
    solver is quicker.
    """
    i, j = np.triu_indices(size, 1)
    change = np.eye(1 + size + len(i))
    pairs = 1 + size + np.arange(len(i))
    change[pairs, pairs], change[pairs, 1 + i], change[pairs, 1 + j] = -0.5, 0.5, 0.5
    return change


@cache
def _minorities(size: int) -> tuple[Ints, Patterns]:
    """The cells in which a minority is wrong, and those minorities as patterns of votes."""
    wrong = _wrong_members(size).astype(np.int8)
    cells = np.flatnonzero(wrong.sum(axis=0) < size / 2)
    answers = np.zeros(len(cells), dtype=np.int8)
    return cells, Patterns(wrong[:, cells], answers, answers[None] + np.int8(1))


def _wrong_members(size: int) -> Ints:
    """Members by cells: whether each member is wrong in each cell."""
    return (np.arange(1 << size) >> np.arange(size)[:, None]) & 1
