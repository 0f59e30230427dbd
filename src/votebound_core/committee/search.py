"""The greedy search: finding each base's best extension, and solving only those that might be it.

`search` runs it in one process. The scheduler takes the same steps as jobs, which call
`solve_starts` and `solve_blocks`.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from votebound_core.committee import greedy
from votebound_core.committee.greedy import TIE, Block, Candidate, Found, Space, Step
from votebound_core.committee.lower_bounds.all_pairs import first_bounds, has_closed_form
from votebound_core.committee.lower_bounds.joint import CloseVotesScreen, WarmStart, WholeScreen
from votebound_core.committee.lower_bounds.pairwise import PairwiseScreen
from votebound_core.committee.programs import BATCH_CELLS, Problem
from votebound_core.committee.programs.general import General
from votebound_core.committee.programs.two_class import Joint, Pairwise
from votebound_core.data.votes import Ints, Mask

Program = Pairwise | Joint | General
Screen = PairwiseScreen | WholeScreen | CloseVotesScreen

ROUNDING = 1e-12  # rounding error allowed for in a bound or a value
NO_CUTOFF = 2.0  # above every value
# Of a block with many open candidates, a few go first, since a good leader rules out the most.
MANY_OPEN = 12
PROBES = 4
BATCH = 3000  # candidates; more would fall out of the processor's cache
GENERAL_BATCH = BATCH // 8  # likewise, for small programs that lack the paper's form
PAIRS_AT_ONCE = 100_000  # about the most whose first bounds are held together


def search(problem: Problem, space: Space) -> Found:
    return outcome_of(space, [step for step, _ in steps(problem, space)])


def steps(problem: Problem, space: Space) -> Iterator[tuple[Step, list[Candidate]]]:
    """Search, and yield each iteration with the candidates that it solved."""
    program = program_for(problem)
    kept: list[Candidate] = []
    size, candidates = 1, space.labelers
    solved = solve_starts(program)
    while True:
        winners = greedy.to_keep(space, kept, size, solved.candidates)
        step = Step(size, candidates, len(solved.candidates), solved.infeasible, winners)
        yield step, solved.candidates
        kept += winners
        if not (bases := greedy.growing(space, kept, size)):
            return
        solved = solve_blocks(program, next(greedy.split(space, bases, job_size=sys.maxsize)))
        candidates = len(bases) * greedy.pair_count(space, size)
        size += 2


def outcome_of(space: Space, taken: Sequence[Step]) -> Found:
    kept = [winner for step in taken for winner in step.winners]
    lps_solved = sum(step.lps_solved for step in taken)
    return greedy.outcome(space, kept, lps_solved, sum(step.infeasible for step in taken))


def program_for(problem: Problem) -> Program:
    """The program for searching a problem."""
    if problem.program == "pairwise":
        return Pairwise(problem)
    return Joint(problem) if problem.has_paper_form else General(problem)


def worst_case_error(problem: Problem, members: tuple[int, ...]) -> float | None:
    """One committee's value from a fresh model, so that no earlier solve shows in its last bits."""
    own = replace(problem, votes=problem.votes[:, members], errors=problem.errors[list(members)])
    program = program_for(own) if len(members) % 2 else General(own)
    value = program.value(tuple(range(len(members))))
    return None if value is None else round(value, 12)


def pair_seconds(problem: Problem) -> float:
    """Estimate what a candidate of size 5 costs to screen or solve. This serves only to size jobs.

    Each figure is a fixed cost and a cost for each row, fitted to timings.
    """
    rows, n_classes = problem.mass.shape
    if problem.has_paper_form:
        return (3e-6 if problem.fits else 3e-5) + 1e-10 * rows
    if not problem.fits:  # then every program is screened whole
        return 4e-5 + 1.5e-8 * rows * min(n_classes, 10)
    if n_classes == 2:
        return 2e-5 + 1.2e-9 * rows
    return 4e-5 + 1e-8 * rows * min(n_classes, 5)


def base_seconds(space: Space, size: int, seconds_per_pair: float) -> float:
    """Estimate what it costs to extend one base to this size, given `pair_seconds`."""
    doubled = math.pow(2, (size - 5) / 2)  # each pair added doubles the cost, later quadruples it
    return greedy.pair_count(space, size - 2) * seconds_per_pair * max(doubled, doubled**2 / 3)


def longest_seconds(problem: Problem, space: Space) -> float:
    """Estimate what a whole search costs if every start grows to the largest size."""
    sizes = range(3, min(space.max_size, space.labelers) + 1, 2)
    return space.labelers * sum(base_seconds(space, size, pair_seconds(problem)) for size in sizes)


@dataclass
class Solved:
    candidates: list[Candidate] = field(default_factory=list)
    infeasible: int = 0  # candidates found infeasible, with or without a solve


def solve_starts(program: Program) -> Solved:
    """Solve every committee of one."""
    rates = np.clip(program.problem.errors, 0.0, 1.0).tolist()
    values: list[float | None] = rates  # a lone labeler that always votes errs at its own rate
    if isinstance(program, General):
        values = [program.value((labeler,)) for labeler in range(len(rates))]
    found = [Candidate((), (labeler,), value) for labeler, value in enumerate(values)]
    return Solved(found, sum(candidate.value is None for candidate in found))


def solve_blocks(program: Program, blocks: Iterable[Block]) -> Solved:
    """Solve enough of each block to include the candidate that wins it, if any does.

    The blocks' bases are all of one size.
    """
    # The warm start is not kept between calls, so that a job's counts never depend on other jobs.
    warm = WarmStart(program.problem)
    solved = Solved()
    for group in _groups(program, blocks):
        _Pruning(program, group, solved).run(warm)
    return solved


def screen_for(program: Program, members: Ints, warm: WarmStart) -> Screen:
    if isinstance(program, Pairwise):
        return PairwiseScreen(program, members)
    if isinstance(program, General) and not program.is_small:
        return CloseVotesScreen(program, members, warm)
    return WholeScreen(program, members, warm)


def _groups(program: Program, blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Where the programs of all bases share a matrix, blocks are bounded together."""
    group, pairs = [], 0
    for block in blocks:
        group.append(block)
        pairs += block.stop - block.start
        if pairs >= PAIRS_AT_ONCE or isinstance(program, General):
            yield group
            group, pairs = [], 0
    if group:
        yield group


class _Pruning:
    """The candidates of some blocks, numbered so that within a block the lower number wins a tie.

    A block's leader is its best candidate so far. Its cutoff is the value above which a candidate
    cannot win. A candidate is open while it is unsolved and its lower bound leaves it a chance.
    """

    def __init__(self, program: Program, blocks: list[Block], solved: Solved) -> None:
        self._program, self._solved = program, solved
        self._bases = [block.base for block in blocks]
        pairs = [_pairs(program.problem.votes.shape[1], block) for block in blocks]
        self._first, self._second = map(np.concatenate, zip(*pairs, strict=True))
        self._block = np.repeat(np.arange(len(blocks)), [len(first) for first, _ in pairs])
        bounds = [first_bounds(program, b, *p) for b, p in zip(self._bases, pairs, strict=True)]
        self._bound = np.concatenate(bounds)
        solved.infeasible += int(np.isinf(self._bound).sum())
        self._cutoff = np.array(
            [
                NO_CUTOFF if each.ceiling is None else each.ceiling - TIE + ROUNDING
                for each in blocks
            ]
        )
        self._leader = np.full(len(blocks), len(self._bound))
        self._lead = np.full(len(blocks), np.inf)  # the leader's value

    def run(self, warm: WarmStart) -> None:
        self._find_leaders()
        waiting = np.flatnonzero(self._bound <= self._cutoff[self._block])
        waiting = waiting[self._order(waiting)]
        step = min(BATCH, BATCH_CELLS >> (len(self._bases[0]) + 2))
        if isinstance(self._program, General):  # a large one makes its own batches
            step = GENERAL_BATCH if self._program.is_small else len(waiting)
        while len(waiting := waiting[self._is_open(waiting)]):
            batch, waiting = waiting[:step], waiting[step:]
            block = self._block[batch]
            bases = np.array(self._bases)[block]
            members = np.column_stack([bases, self._first[batch], self._second[batch]])
            screen = screen_for(self._program, members, warm)
            rank = np.arange(len(batch)) - np.searchsorted(block, block)
            early = (rank < PROBES) | (np.bincount(block)[block] < MANY_OPEN)
            self._settle(screen, batch, np.flatnonzero(early))
            self._settle(screen, batch, np.flatnonzero(~early))

    def _find_leaders(self) -> None:
        """Solve the candidate with the lowest bound in each block that has no cutoff yet.

        Do so too where the bounds are closed forms, since that candidate is then the winner.
        """
        starts = np.searchsorted(self._block, np.arange(len(self._bases) + 1)).tolist()
        exact = len(self._bases[0]) == 1 and has_closed_form(self._program)
        for block, base in enumerate(self._bases):
            if self._cutoff[block] == NO_CUTOFF or exact:
                bounds = self._bound[starts[block] : starts[block + 1]]
                at = starts[block] + int(bounds.round(12).argmin())
                if not self._is_open(at):
                    continue
                if exact and self._program.problem.fits:  # else the solver judges feasibility
                    self._record(at, max(float(self._bound[at]), 0.0))
                else:
                    pair = int(self._first[at]), int(self._second[at])
                    self._record(at, self._program.value((*base, *pair)))

    def _settle(self, screen: Screen, batch: Ints, chosen: Ints) -> None:
        """Rule out or solve the candidates at the chosen positions of a batch."""
        for number, lower_bound in enumerate(screen.bounds, 1):
            if not len(chosen := chosen[self._is_open(batch[chosen])]):
                break
            at = batch[chosen]
            bounds = lower_bound(chosen, self._cutoff[self._block[at]])
            self._solved.infeasible += int(np.isinf(bounds).sum())
            self._bound[at] = np.maximum(self._bound[at], bounds)
            last = number == len(screen.bounds)
            # Until the last bound, only those with a feasible point may lower the cutoff cheaply.
            to_solve = chosen if last else chosen[bounds >= 0]
            self._solve(screen, batch, to_solve, all_open=last)

    def _solve(self, screen: Screen, batch: Ints, chosen: Ints, all_open: bool) -> None:
        """Solve open candidates from the lowest bound up.

        Unless `all_open`, stop within a block at the first solve that does not lower its cutoff.
        """
        chosen = chosen[self._is_open(batch[chosen])]
        chosen = chosen[self._order(batch[chosen])]
        at = batch[chosen]
        stopped_block = None
        for position, candidate, block, bound in zip(
            *(each.tolist() for each in (chosen, at, self._block[at], self._bound[at])), strict=True
        ):
            cutoff = self._cutoff[block]
            if block == stopped_block or bound > cutoff or not self._is_open(candidate):
                continue
            self._record(candidate, screen.solve(position))
            if not all_open and self._cutoff[block] >= cutoff - ROUNDING:
                stopped_block = block

    def _order(self, candidates: Ints) -> Ints:
        """Order by block and lowest bound, with ties in the order in which they would win."""
        return np.lexsort((candidates, self._bound[candidates].round(12), self._block[candidates]))

    def _is_open(self, candidates: Ints | int) -> Mask:
        bound, block = self._bound[candidates], self._block[candidates]
        may_lead = (candidates < self._leader[block]) | (bound < self._lead[block] - ROUNDING)
        return (bound <= self._cutoff[block]) & may_lead

    def _record(self, candidate: int, value: float | None) -> None:
        self._bound[candidate] = np.inf  # it is no longer open
        block = self._block[candidate]
        base, lead = self._bases[block], self._lead[block]
        members = sorted((*base, int(self._first[candidate]), int(self._second[candidate])))
        self._solved.candidates.append(Candidate(base, tuple(members), value))
        if value is None:
            self._solved.infeasible += 1
            return
        wins_tie = value <= lead + ROUNDING and candidate < self._leader[block]
        if value < lead - ROUNDING or wins_tie:
            self._leader[block], self._lead[block] = candidate, value
            self._cutoff[block] = min(self._cutoff[block], value + TIE + ROUNDING)


def _pairs(labelers: int, block: Block) -> tuple[Ints, Ints]:
    """A block's pairs. With one base, their order is that of the committees that they make."""
    others = np.array([labeler for labeler in range(labelers) if labeler not in block.base])
    first, second = _upper_triangle(len(others))
    return others[first[block.start : block.stop]], others[second[block.start : block.stop]]


@lru_cache(maxsize=4)
def _upper_triangle(size: int) -> tuple[Ints, ...]:
    return np.triu_indices(size, 1)
