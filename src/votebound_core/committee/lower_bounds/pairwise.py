"""Lower bounds on `pairwise`, from feasible points with much committee error.

A point gives a mass to each cell, which is a set of members that are wrong together. The program
maximises, so the value of any feasible point is a lower bound. The committee's own histogram is the
first point. Two methods raise its value while they keep every error rate and disagreement: swaps
of mass among four cells, and a variant of affine scaling (Dikin, 1967).
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import combinations

import numpy as np

from votebound_core.committee.programs import NO_POINT, RESIDUAL, SAFETY_MARGIN, TINY
from votebound_core.committee.programs.two_class import Pairwise, PairwiseBatch, pairwise_matrix
from votebound_core.data.votes import Floats, Ints

CELLS_AT_ONCE = 1 << 15  # so that a round's arrays stay in the processor's cache
FEWEST_CANDIDATES = 3  # for fewer, solving is quicker than another round

CHECK_EVERY = 3  # pairs of members, between looks at which points have passed their cutoffs
# The kinds of swap, by what the other members' votes leave to the pair. See `swapped`.
BOTH_TIP, ONE_TIPS, ALREADY_WRONG, STAYS_RIGHT = KINDS = range(4)
# As much mass must be separated as is joined. This matrix, times the mass that each kind could
# move, gives the most that each kind may move. Joining is limited by all the separating kinds
# together. Each of those, in turn, balances what the ones before it have not.
SWAP_LIMITS = np.array([[0, 1, 1, 1], [1, 0, 0, 0], [1, -1, 0, 0], [1, -1, -1, 0]], dtype=float)

# A step of affine scaling moves each cell in proportion to its mass, so no cell may be empty.
UNSWAPPED_PART = 0.2  # of the original histogram, which is mixed into the swapped one
BLUR_MASS = 0.025  # times the blur and the cutoff, this is spread evenly over the cells
STOP_SHORT = 0.02  # each step leaves every cell at least this share of its mass
RIDGE = 1e-14  # keeps redundant constraints solvable; much more would bend a direction

BatchBound = Callable[[PairwiseBatch, Floats], Floats]


class PairwiseScreen:
    """Screens committees of one size."""

    def __init__(self, program: Pairwise, members: Ints) -> None:
        self._program = program
        self._batch = program.batch(members, program.mistakes.histograms(members))

    @property
    def bounds(self) -> list[Callable[[Ints, Floats], Floats]]:
        methods: list[BatchBound]
        if self._program.problem.fits:
            methods = [_by_swaps, _by_swaps_and_ascent]
        else:  # swaps cannot help a histogram that misses the rates
            methods = [
                partial(_by_ascent, blur=1.0, rounds=4),
                partial(_by_ascent, blur=2.0, rounds=10),
            ]
        return [partial(self._in_parts, method) for method in methods]

    def solve(self, at: int) -> float | None:
        return self._program.solve(self._batch, at)

    def _in_parts(self, bound: BatchBound, chosen: Ints, cutoffs: Floats) -> Floats:
        size = self._batch.size
        found = np.zeros(len(chosen))
        step = max(FEWEST_CANDIDATES, CELLS_AT_ONCE >> size)
        for start in range(0, len(chosen) - FEWEST_CANDIDATES + 1, step):
            part = slice(start, start + step)
            points, high = self._batch.histograms[chosen[part]], self._batch.high[chosen[part]]
            if self._program.problem.fits:  # under stated limits, the labeling's own rates are kept
                high = points @ pairwise_matrix(size)[0].T
            with suppress(np.linalg.LinAlgError):  # then there is no bound, and the solver decides
                found[part] = bound(PairwiseBatch(size, points, high), cutoffs[part])
        return found


def _checked(size: int, points: Floats, high: Floats) -> Floats:
    """Return a value that each program is sure to reach, given a point, or NO_POINT."""
    matrix, gain = pairwise_matrix(size)
    np.maximum(points, 0.0, out=points)
    feasible = np.abs(points @ matrix.T - high).max(axis=1) <= RESIDUAL
    return np.where(feasible, points @ gain - SAFETY_MARGIN, NO_POINT)


def _by_swaps(batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    return _checked(batch.size, swapped(batch, cutoffs + SAFETY_MARGIN), batch.high)


def _by_swaps_and_ascent(batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    after_swaps = swapped(batch, np.ones(len(cutoffs)))
    start = (1 - UNSWAPPED_PART) * after_swaps + UNSWAPPED_PART * batch.histograms
    return _by_ascent(PairwiseBatch(batch.size, start, batch.high), cutoffs, blur=0.5, rounds=12)


def swapped(batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    """Move each histogram, one pair of members at a time, until its value passes its cutoff.

    Fix which of the other members are wrong. That leaves four cells, in which only the first of the
    pair is wrong, only the second, both or neither. To join the pair's errors is to move equal mass
    from the first two cells to the last two, and to separate them is the reverse. Either changes no
    constraint but the pair's disagreement, which stays put if as much is separated as is joined.

    Joining raises the committee's error where both errors are needed to tip the majority.
    Separating raises it where one error is enough, and leaves it alone elsewhere.
    """
    cells_of_pairs, kinds, in_kind = _swaps(batch.size)
    gain = pairwise_matrix(batch.size)[1]
    moved = np.empty_like(batch.histograms)
    live = np.arange(len(cutoffs))  # the candidates that are still below their cutoffs
    points = batch.histograms.T.copy()
    for count, cells in enumerate(cells_of_pairs, 1):
        masses = points.take(cells, axis=0)
        amount = np.minimum(masses[0], masses[1])
        possible = in_kind @ amount
        allowed_share = np.clip(SWAP_LIMITS @ possible / (possible + TINY), 0.0, 1.0)
        amount *= allowed_share.take(kinds, axis=0)
        masses[:2] -= amount
        masses[2:] += amount
        points[cells] = masses
        if count % CHECK_EVERY == 0:
            done = gain @ points > cutoffs[live]
            moved[live[done]] = points.T[done]
            live, points = live[~done], points.compress(~done, axis=1)
            if not len(live):
                break
    moved[live] = points.T
    return moved


@cache
def _swaps(size: int) -> tuple[list[Ints], Ints, Floats]:
    """List the swaps. Each pair has one for every set of other members that may be wrong.

    Return for each pair the two cells that each swap takes from and the two that it adds to; each
    swap's kind; and the kinds again, as an indicator matrix of kinds by swaps.
    """
    others_wrong = np.bitwise_count(np.arange(1 << (size - 2))).astype(int)
    needed = size // 2 + 1 - others_wrong  # further errors, for the majority to be wrong
    kinds = np.select(
        [needed == 2, needed == 1, needed < 1], [BOTH_TIP, ONE_TIPS, ALREADY_WRONG], STAYS_RIGHT
    )
    cells_of_pairs = []
    for first, second in combinations([1 << member for member in range(size)], 2):
        neither = np.flatnonzero(np.arange(1 << size) & (first | second) == 0)
        joining = neither | np.array([[first], [second], [0], [first | second]])
        cells_of_pairs.append(np.where(kinds == BOTH_TIP, joining, joining[::-1]))
    return cells_of_pairs[::-1], kinds, np.equal.outer(KINDS, kinds).astype(float)


def _by_ascent(batch: PairwiseBatch, cutoffs: Floats, blur: float, rounds: int) -> Floats:
    """Take some affine-scaling steps, and return the value of the best feasible point, or 0.

    The blur lets empty cells move, and the first steps repair what it does to the rates. Each step
    follows the objective less its weighted regression on the constraints, until a cell reaches 0.
    """
    spread = BLUR_MASS * np.minimum(blur * cutoffs[:, None], 1.0) / (1 << batch.size)
    points = batch.histograms + spread
    high = batch.high
    found = np.zeros(len(points))
    live = np.arange(len(points))
    for _ in range(rounds):
        if len(live) < FEWEST_CANDIDATES:
            break
        ends, points = _step(batch.size, points, high)
        value = _checked(batch.size, ends, high)
        stuck = (value > NO_POINT) & (value <= found[live] + SAFETY_MARGIN)
        found[live] = np.maximum(found[live], value)
        keep = (value <= cutoffs[live]) & ~stuck
        live, points, high = live[keep], points[keep], high[keep]
    return found


def _step(size: int, points: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return where each step first empties a cell, and a point just short of it to go on from."""
    weight = points * np.sqrt(points)  # affine scaling proper has the power 2, and this is 1.5
    weight /= weight.max(axis=1, keepdims=True) + TINY
    direction, repair = _project(size, weight, high - points @ pairwise_matrix(size)[0].T)
    centre = points + repair
    emptying = -direction / (np.maximum(centre, 0.0) + 1e-30)  # the share that a unit step takes
    direction /= np.maximum(emptying.max(axis=1, keepdims=True), 1e-6)
    inside = np.maximum(centre + (1 - STOP_SHORT) * direction, STOP_SHORT * points)
    return centre + direction, inside


def _project(size: int, weight: Floats, miss: Floats) -> tuple[Floats, Floats]:
    """Return a move that gains and keeps every constraint, and one that makes up for `miss`.

    With constraints A, objective c and weights W, let M = A W A'. The moves are then
    W (c - A' inv(M) A W c) and W A' inv(M) miss.
    """
    matrix, gain = pairwise_matrix(size)
    products, place = _products(size)
    moments = (weight @ products.T).take(place, axis=1)
    diagonal = np.einsum("pii->pi", moments)  # a view
    diagonal += RIDGE * (1.0 + diagonal)
    duals = np.linalg.solve(moments, np.stack([weight @ (matrix * gain).T, miss], axis=2))
    direction = weight * (gain - np.ascontiguousarray(duals[:, :, 0]) @ matrix)
    return direction, weight * (np.ascontiguousarray(duals[:, :, 1]) @ matrix)


@cache
def _products(size: int) -> tuple[Floats, Ints]:
    """Return the distinct cellwise products of two constraints, and each pair's place among them.

    Many pairs have the same product, so this makes A W A' cheaper.
    """
    matrix = pairwise_matrix(size)[0].astype(bool)
    products = np.packbits(matrix[:, None] & matrix, axis=2).reshape(len(matrix) ** 2, -1)
    distinct, place = np.unique(products.view(f"V{products.shape[1]}"), return_inverse=True)
    bits = np.unpackbits(distinct.view(np.uint8).reshape(len(distinct), -1), axis=1)
    return bits[:, : 1 << size].astype(float), place.reshape(len(matrix), -1)
