"""Lower bounds on the programs of a batch, from feasible points that cost less than a solve.

A point moves toward committee error in ways that change no rate: each round takes the gain less
its weighted regression on the constraints, and follows that direction until a column reaches a
bound. How a point was found does not matter, as only one that is checked to be feasible counts.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from votebound.arrays import Floats
from votebound.problem import Problem
from votebound.programs.batch import Batch, Form
from votebound.programs.swaps import swapped

RESIDUAL = 1e-10  # a point counts as feasible if it misses no constraint by more than this
MARGIN = 1e-6  # taken off its value: the residual times far more than the sum of the prices
RIDGE = 1e-14  # keeps redundant constraints solvable; much more would bend the direction
CACHED = 1 << 15  # numbers in one array, so that a round's arrays stay in the processor's cache
FEW = 3  # for fewer candidates, solving is quicker than another round

# Bounds each feasible candidate's value from below, and may stop once it passes its limit.
Stage = Callable[[Batch, Floats], Floats]


def stages(problem: Problem) -> list[Stage]:
    """The bounds to try, cheapest first."""
    if not problem.fits:  # a labeling that misses the rates needs repair from the first
        return [partial(_climbed, blur=1.0, rounds=4), partial(_climbed, blur=2.0, rounds=10)]
    # A column at a bound cannot move. So after a few rounds from the problem's own labeling, those
    # candidates that remain set out again from a blurred one, whose rates the first rounds repair.
    climbs: list[Stage] = [
        partial(_climbed, blur=0.0, rounds=3),
        partial(_climbed, blur=2.0, rounds=12),
    ]
    return [_after_swaps, *climbs] if problem.program == "pairwise" else climbs


def surplus_floors(batch: Batch) -> Floats:
    """Bound `joint` by what each member's limit leaves over if the committee is always right.

    A unit of committee error moves a member's error by at most a unit. So a shortfall needs that
    much error, and where all rows have a surplus, the least of them can be spent.
    """
    if batch.room is None:
        return np.zeros(len(batch.high))
    return np.minimum(np.abs(np.maximum(-batch.high, batch.low).max(axis=1)), 1.0)


def _after_swaps(batch: Batch, limits: Floats) -> Floats:
    found, form = np.zeros(len(limits)), batch.form
    for part in _parts(batch):
        start = batch.start[part]
        end = swapped(start, form.gain, limits[part] + MARGIN)
        found[part] = _checked_value(form, end, None, start @ form.matrix.T)
    return found


def _climbed(batch: Batch, limits: Floats, blur: float, rounds: int) -> Floats:
    """The start is blurred by `blur` times the limit."""
    found = np.zeros(len(limits))
    for part in _parts(batch):
        setting_out = _setting_out(batch, part, np.minimum(blur * limits[part, None], 1.0))
        with suppress(np.linalg.LinAlgError):  # then there is no bound, and the solver decides
            found[part] = _climb(*setting_out, limits[part], rounds)
    return found


def _parts(batch: Batch) -> Iterator[slice]:
    count, columns = batch.start.shape
    step = max(8, CACHED // columns)
    return (slice(start, start + step) for start in range(0, count if count >= FEW else 0, step))


def _checked_value(form: Form, point: Floats, box: Floats | None, target: Floats) -> Floats:
    """A safe value of each point that is feasible, and -1 for the others."""
    np.clip(point, 0.0, box, out=point)
    feasible = np.abs(point @ form.matrix.T - target).max(axis=1) <= RESIDUAL
    return np.where(feasible, point @ form.gain - MARGIN, -1.0)


def _setting_out(
    batch: Batch, part: slice, blur: Floats
) -> tuple[Form, Floats, Floats | None, Floats]:
    """The form with only equalities, and for each candidate a start, upper bounds and targets."""
    form, point, target = batch.form, batch.start[part], batch.high[part]
    if batch.room is None:
        target = point @ form.matrix.T if batch.fits else target
        return form, point + 0.025 * blur / point.shape[1], None, target
    box = _shared_out(batch, part)
    point = (1 - blur) * point + blur / 2 * box
    slack = np.maximum(target - point @ form.matrix.T, 0)[:, : form.limits] + 0.025 * blur
    box = np.hstack([box, np.full_like(slack, 4.0)])
    return form.with_slacks, np.hstack([point, slack]), box, target


def _shared_out(batch: Batch, part: slice) -> Floats:
    """Upper bounds that keep each group within its room: what is free is shared evenly."""
    room, point = np.asarray(batch.room)[part], batch.start[part]
    if room.shape == point.shape:
        return room
    counts = np.bincount(np.asarray(batch.form.groups))
    free = room - np.add.reduceat(point, np.cumsum(counts) - counts, axis=1)
    return point + np.repeat(np.maximum(free, 0.0) / counts, counts, axis=1)


def _climb(
    form: Form, point: Floats, box: Floats | None, target: Floats, limits: Floats, rounds: int
) -> Floats:
    """Return the value of the best feasible point that each candidate reaches, or 0."""
    found = np.zeros(len(point))
    live = np.arange(len(point))
    for _ in range(rounds):
        end, point = _step(form, point, box, target)
        value = _checked_value(form, end, box, target)
        stuck = (value > -1.0) & (value <= found[live] + MARGIN)
        found[live] = np.maximum(found[live], value)
        keep = (value <= limits[live]) & ~stuck
        if keep.sum() < FEW:
            break
        live, point, target = live[keep], point[keep], target[keep]
        box = None if box is None else box[keep]
    return found


def _step(form: Form, point: Floats, box: Floats | None, target: Floats) -> tuple[Floats, Floats]:
    """Return where the direction meets a bound, and a point just short of it to go on from."""
    freedom = point if box is None else np.minimum(point, box - point)
    weight = freedom * np.sqrt(freedom)  # between the multiplicative and affine-scaling steps
    weight /= weight.max(axis=1, keepdims=True) + 1e-300
    direction, repair = _project(form, weight, target - point @ form.matrix.T)
    centre = point + repair
    speed = -direction / (np.maximum(centre, 0.0) + 1e-30)
    if box is not None:
        np.maximum(speed, direction / (np.maximum(box - centre, 0.0) + 1e-30), out=speed)
    direction /= np.maximum(speed.max(axis=1, keepdims=True), 1e-6)
    onward = np.maximum(centre + 0.98 * direction, 0.02 * point)
    if box is not None:
        np.minimum(onward, box - 0.02 * (box - point), out=onward)
    return centre + direction, onward


def _project(form: Form, weight: Floats, miss: Floats) -> tuple[Floats, Floats]:
    """Return a move that gains and keeps every row's value, and one that makes up for `miss`."""
    products, index = form.products
    moments = weight @ products.T
    moments[:, index.diagonal()] += RIDGE * (1.0 + moments[:, index.diagonal()])
    sides = np.stack([weight @ (form.matrix * form.gain).T, miss], axis=2)
    prices = np.linalg.solve(moments.take(index, axis=1), sides)
    direction = weight * (form.gain - np.ascontiguousarray(prices[:, :, 0]) @ form.matrix)
    return direction, weight * (np.ascontiguousarray(prices[:, :, 1]) @ form.matrix)
