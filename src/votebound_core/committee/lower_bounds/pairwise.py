"""Lower bounds on `pairwise`, by moving a committee's histogram toward committee error in ways that
change no error rate and no disagreement."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import combinations

import numpy as np

from votebound_core.committee.lower_bounds import Stage
from votebound_core.committee.programs import MARGIN, NO_POINT, RESIDUAL
from votebound_core.committee.programs.two_class import Pairwise, PairwiseBatch, pairwise_matrix
from votebound_core.data.votes import Floats, Ints

CACHED = 1 << 15  # numbers in one array, so that a round's arrays stay in the processor's cache
FEW = 3  # for fewer candidates, solving is quicker than another round
RIDGE = 1e-14  # keeps redundant constraints solvable; much more would bend a direction
CHECK_EVERY = 3  # pairs of members, between looks at which points have gone far enough
# Swaps come in four kinds. The first joins two errors, and can use all that the others part. Each
# of the others parts what the kinds before it have left to do.
AVAILABLE = np.array([[0, 1, 1, 1], [1, 0, 0, 0], [1, -1, 0, 0], [1, -1, -1, 0]], dtype=float)

Bound = Callable[[PairwiseBatch, Floats], Floats]


class PairwiseScreen:
    """Screens committees of one size."""

    def __init__(self, program: Pairwise, members: Ints) -> None:
        self._program = program
        self._batch = program.batch(members, program.mistakes.histograms(members))

    @property
    def stages(self) -> list[Stage]:
        bounds: list[Bound]
        if self._program.problem.fits:
            bounds = [_by_swaps, _by_swaps_and_ascent]
        else:  # swaps cannot help a histogram that misses the rates
            bounds = [partial(_by_ascent, 1.0, 4), partial(_by_ascent, 2.0, 10)]
        return [partial(self._in_parts, bound) for bound in bounds]

    def solve(self, at: int) -> float | None:
        return self._program.solve(self._batch, at)

    def _in_parts(self, bound: Bound, chosen: Ints, cutoffs: Floats) -> Floats:
        size, found = self._batch.size, np.zeros(len(chosen))
        step = max(FEW, CACHED >> size)
        for start in range(0, len(chosen) - FEW + 1, step):
            part = slice(start, start + step)
            points, high = self._batch.histograms[chosen[part]], self._batch.high[chosen[part]]
            if self._program.problem.fits:  # under quoted limits, the labeling's own rates are kept
                high = points @ pairwise_matrix(size)[0].T
            with suppress(np.linalg.LinAlgError):  # then there is no bound, and the solver decides
                found[part] = bound(PairwiseBatch(size, points, high), cutoffs[part])
        return found


def _checked(size: int, points: Floats, high: Floats) -> Floats:
    """Return a value that each program is sure to reach, given a point, or NO_POINT."""
    matrix, gain = pairwise_matrix(size)
    np.maximum(points, 0.0, out=points)
    feasible = np.abs(points @ matrix.T - high).max(axis=1) <= RESIDUAL
    return np.where(feasible, points @ gain - MARGIN, NO_POINT)


def _by_swaps(batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    return _checked(batch.size, swapped(batch, cutoffs + MARGIN), batch.high)


def _by_swaps_and_ascent(batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    # The swaps empty many cells, which could then not move, so they are only partly made.
    start = 0.8 * swapped(batch, np.ones(len(cutoffs))) + 0.2 * batch.histograms
    return _by_ascent(0.5, 12, PairwiseBatch(batch.size, start, batch.high), cutoffs)


def swapped(batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    """Move each histogram, one pair of members at a time, until its value passes its cutoff.

    Take the items on which the other members do the same. A case where only the first of the pair
    errs and one where only the second does can be swapped for one where both err and one where
    neither does. That changes nothing but how often the two err together, which the opposite swap
    on other items puts right. So the pair is made to err together where that tips the majority,
    and apart elsewhere.
    """
    (pairs, kind, of_kind), gain = _swaps(batch.size), pairwise_matrix(batch.size)[1]
    moved, live = np.empty_like(batch.histograms), np.arange(len(cutoffs))
    cells = batch.histograms.T.copy()
    for count, places in enumerate(pairs, 1):
        masses = cells.take(places, axis=0)
        amount = np.minimum(masses[0], masses[1])
        total = of_kind @ amount
        amount *= np.clip(AVAILABLE @ total / (total + 1e-300), 0.0, 1.0).take(kind, axis=0)
        masses[:2] -= amount
        masses[2:] += amount
        cells[places] = masses
        if count % CHECK_EVERY == 0:
            done = gain @ cells > cutoffs[live]
            moved[live[done]] = cells.T[done]
            live, cells = live[~done], cells.compress(~done, axis=1)
            if not len(live):
                break
    moved[live] = cells.T
    return moved


@cache
def _swaps(size: int) -> tuple[list[Ints], Ints, Floats]:
    """For each pair, the two cells that each swap empties and the two that it fills. Then each
    swap's kind, as a number and as a matrix of kinds by swaps."""
    others = np.arange(1 << (size - 2))
    needed = size // 2 + 1 - np.bitwise_count(others).astype(int)  # for the majority to be wrong
    # Parting gains too where one error is enough. Else it is best where the vote is lost anyway.
    kind = np.select([needed == 2, needed == 1, needed < 1], [0, 1, 2], 3)
    pairs = []
    for i, j in combinations(range(size), 2):
        neither = np.flatnonzero(np.arange(1 << size) & (1 << i | 1 << j) == 0)
        places = neither | np.array([[1 << i], [1 << j], [0], [1 << i | 1 << j]])
        pairs.append(np.where(kind == 0, places, places[::-1]))
    return pairs[::-1], kind, (kind == np.arange(len(AVAILABLE))[:, None]).astype(float)


def _by_ascent(blur: float, rounds: int, batch: PairwiseBatch, cutoffs: Floats) -> Floats:
    """Take some affine-scaling steps, from histograms blurred by `blur` times the cutoff.

    The blur lets empty cells move, and the first steps repair what it does to the rates. Each step
    follows the objective less its weighted regression on the constraints, until a cell reaches 0.
    The result is the value of the best feasible point on the way, or 0.
    """
    spread = 0.025 * np.minimum(blur * cutoffs[:, None], 1.0) / (1 << batch.size)
    points, high = batch.histograms + spread, batch.high
    found, live = np.zeros(len(points)), np.arange(len(points))
    for _ in range(rounds):
        if len(live) < FEW:
            break
        ends, points = _step(batch.size, points, high)
        value = _checked(batch.size, ends, high)
        stuck = (value > NO_POINT) & (value <= found[live] + MARGIN)
        found[live] = np.maximum(found[live], value)
        keep = (value <= cutoffs[live]) & ~stuck
        live, points, high = live[keep], points[keep], high[keep]
    return found


def _step(size: int, points: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return where each direction meets a bound, and a point just short of it to go on from."""
    weight = points * np.sqrt(points)  # between the multiplicative and affine-scaling steps
    weight /= weight.max(axis=1, keepdims=True) + 1e-300
    direction, repair = _project(size, weight, high - points @ pairwise_matrix(size)[0].T)
    centre = points + repair
    speed = -direction / (np.maximum(centre, 0.0) + 1e-30)
    direction /= np.maximum(speed.max(axis=1, keepdims=True), 1e-6)
    return centre + direction, np.maximum(centre + 0.98 * direction, 0.02 * points)


def _project(size: int, weight: Floats, miss: Floats) -> tuple[Floats, Floats]:
    """Return a move that gains and keeps every constraint, and one that makes up for `miss`."""
    (matrix, gain), (products, place) = pairwise_matrix(size), _products(size)
    moments = (weight @ products.T).take(place, axis=1)
    diagonal = np.einsum("pii->pi", moments)
    diagonal += RIDGE * (1.0 + diagonal)
    duals = np.linalg.solve(moments, np.stack([weight @ (matrix * gain).T, miss], axis=2))
    direction = weight * (gain - np.ascontiguousarray(duals[:, :, 0]) @ matrix)
    return direction, weight * (np.ascontiguousarray(duals[:, :, 1]) @ matrix)


@cache
def _products(size: int) -> tuple[Floats, Ints]:
    """The distinct products of two constraints, and where each two find theirs."""
    matrix = pairwise_matrix(size)[0].astype(bool)
    products = np.packbits(matrix[:, None] & matrix, axis=2).reshape(len(matrix) ** 2, -1)
    distinct, place = np.unique(products.view(f"V{products.shape[1]}"), return_inverse=True)
    bits = np.unpackbits(distinct.view(np.uint8).reshape(len(distinct), -1), axis=1)
    return bits[:, : 1 << size].astype(float), place.reshape(len(matrix), -1)
