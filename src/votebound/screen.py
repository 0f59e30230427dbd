"""Solving a block of candidates, skipping those that provably cannot win."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from votebound.arrays import Floats, Ints, Mask
from votebound.greedy import TIE, Block, Candidate
from votebound.programs.floors import floors
from votebound.programs.program import Program

NOISE = 1e-12  # rounding error allowed for in a bound or a value


@dataclass
class Solved:
    candidates: list[Candidate] = field(default_factory=list)
    infeasible: int = 0  # candidates found infeasible, with or without a solve


def solve_starts(program: Program) -> Solved:
    """Solve every committee of one."""
    labelers = range(program.problem.votes.shape[1])
    found = [Candidate((), (labeler,), program.value((labeler,))) for labeler in labelers]
    return Solved(found, sum(candidate.value is None for candidate in found))


def solve_blocks(program: Program, blocks: Iterable[Block]) -> Solved:
    """Solve enough of each block to include the candidate that wins it, if any does."""
    solved = Solved()
    for block in blocks:
        _Contest(program, block, solved).run()
    return solved


class _Contest:
    """One block's pairs, by their number in it. A lower number wins a tie."""

    def __init__(self, program: Program, block: Block, solved: Solved) -> None:
        self._program, self._base, self._solved = program, block.base, solved
        self._first, self._second = _pairs(program.problem.votes.shape[1], block)
        self._floors = program.floors(block.base, self._first, self._second)
        self._ceiling = 2.0 if block.ceiling is None else block.ceiling - TIE + NOISE
        self._leader, self._lead = len(self._first), np.inf

    def run(self) -> None:
        self._solved.infeasible += int(np.isinf(self._floors).sum())
        waiting = self._in_order(np.flatnonzero(self._floors <= self._ceiling))
        full = self._program.batch_size(len(self._base) + 2)
        # Until there is a value to beat, nothing can be ruled out: get one from the likeliest pair.
        take = 1 if self._ceiling > 1 or len(self._base) == 1 else full
        while len(waiting):
            self._solve(waiting[:take])
            waiting = waiting[take:][self._can_win(waiting[take:])]
            take = full

    def _solve(self, pairs: Ints) -> None:
        batch = self._program.batch(self._base, self._first[pairs], self._second[pairs])
        if len(pairs) > 1:
            tighter: Floats = floors(batch, min(self._ceiling, self._lead + TIE + NOISE))
            self._floors[pairs] = np.maximum(self._floors[pairs], tighter)
        position = {pair: at for at, pair in enumerate(pairs.tolist())}
        for pair in self._in_order(pairs[self._can_win(pairs)]).tolist():
            if self._can_win(pair):
                self._record(pair, batch.value(position[pair]))

    def _in_order(self, pairs: Ints) -> Ints:
        """Likely winners first, and tied ones in the order in which they would win."""
        return pairs[np.lexsort((pairs, self._floors[pairs].round(12)))]

    def _can_win(self, pairs: Ints | int) -> Mask:
        floor = self._floors[pairs]
        ties = (pairs < self._leader) & (floor <= self._lead + TIE + NOISE)
        able: Mask = (floor <= self._ceiling) & ((floor < self._lead - NOISE) | ties)
        return able

    def _record(self, pair: int, value: float | None) -> None:
        members = sorted((*self._base, int(self._first[pair]), int(self._second[pair])))
        self._solved.candidates.append(Candidate(self._base, tuple(members), value))
        if value is None:
            self._solved.infeasible += 1
        elif value < self._lead - NOISE or (value <= self._lead + NOISE and pair < self._leader):
            self._leader, self._lead = pair, value


def _pairs(labelers: int, block: Block) -> tuple[Ints, Ints]:
    """A block's pairs. With one base, their order is that of the committees that they make."""
    others = np.array([labeler for labeler in range(labelers) if labeler not in block.base])
    first, second = _upper_triangle(len(others))
    return others[first[block.start : block.stop]], others[second[block.start : block.stop]]


@lru_cache(maxsize=4)
def _upper_triangle(size: int) -> tuple[Ints, ...]:
    return np.triu_indices(size, 1)
