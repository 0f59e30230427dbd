"""Lower bounds on the programs of a batch, from feasible points that cost less than a solve."""

from contextlib import suppress

import numpy as np

from votebound.arrays import Floats, Mask
from votebound.programs.batch import Batch, Form

ROUNDS = 5
RESIDUAL = 1e-10  # a point counts as feasible if it misses no constraint by more than this
MARGIN = 1e-6  # taken off its value: the residual times far more than the sum of the prices
RIDGE = 1e-14  # keeps redundant constraints solvable; much more would bend the direction
TINY = 1e-300


def floors(batch: Batch, limit: float) -> Floats:
    """Bound each feasible candidate's value from below, giving up on one once it passes `limit`."""
    found = np.zeros(len(batch.start)) if batch.room is None else _slack_floors(batch)
    if batch.fits or batch.room is None:
        with suppress(np.linalg.LinAlgError):  # the bounds found so far stand
            _tilt(batch, found, limit)
    return found


def _slack_floors(batch: Batch) -> Floats:
    """Use what each member's limit leaves over if the committee is always right.

    A unit of committee error moves a member's error by at most a unit. So a shortfall needs that
    much error, and where all rows have a surplus, the least of them can be spent.
    """
    need = np.maximum(-batch.high, batch.low).max(axis=1)
    return np.minimum(np.abs(need), 1.0)


def _tilt(batch: Batch, found: Floats, limit: float) -> None:
    """Raise `found` by moving mass toward committee error in ways that change no rate.

    Each round takes the gain less its weighted regression on the constraints, and follows that
    direction until a column reaches a bound. Only a point that is then checked counts.
    """
    form = batch.form
    live = np.flatnonzero(found <= limit)
    point = batch.start[live]
    box = None if batch.box is None else batch.box[live]
    target = point @ form.matrix.T if batch.fits else batch.high[live]
    if not batch.fits:  # the start must shift to meet the rates, so give every column some mass
        point = point + 1e-3 / point.shape[1]
    for _ in range(ROUNDS):
        if not len(live):
            return
        end, point = _step(form, point, box, target)
        value = np.where(_feasible(form, end, box, target), end @ form.gain - MARGIN, 0.0)
        stuck = (value <= found[live] + MARGIN) & batch.fits
        found[live] = np.maximum(found[live], value)
        keep = (found[live] <= limit) & ~stuck
        live, point, target = live[keep], point[keep], target[keep]
        box = None if box is None else box[keep]


def _step(form: Form, point: Floats, box: Floats | None, target: Floats) -> tuple[Floats, Floats]:
    """Return where the direction meets a bound, and a point just short of it to go on from."""
    freedom = point if box is None else np.minimum(point, np.maximum(box - point, 0.0))
    weight = freedom * np.sqrt(freedom)  # between the multiplicative and affine-scaling steps
    weight /= weight.max(axis=1, keepdims=True) + TINY
    direction, repair = _project(form, weight, target - point @ form.matrix.T)
    centre = point + repair
    speed = -direction / (np.maximum(centre, 0.0) + 1e-30)
    if box is not None:
        np.maximum(speed, direction / (np.maximum(box - centre, 0.0) + 1e-30), out=speed)
    direction /= np.maximum(speed.max(axis=1, keepdims=True), 1e-6)
    return centre + direction, np.maximum(centre + 0.98 * direction, 0.02 * point)


def _project(form: Form, weight: Floats, miss: Floats) -> tuple[Floats, Floats]:
    """Return a move that gains and keeps every row's value, and one that makes up for `miss`."""
    products, index = form.products
    moments = weight @ products.T
    moments[:, index.diagonal()] += RIDGE * (1.0 + moments[:, index.diagonal()])
    sides = np.stack([weight @ (form.matrix * form.gain).T, miss], axis=2)
    prices = np.linalg.solve(moments.take(index, axis=1), sides)
    direction = weight * (form.gain - np.ascontiguousarray(prices[:, :, 0]) @ form.matrix)
    return direction, weight * (np.ascontiguousarray(prices[:, :, 1]) @ form.matrix)


def _feasible(form: Form, point: Floats, box: Floats | None, target: Floats) -> Mask:
    """Clip the points to their bounds, in place, and say which still meet the constraints."""
    np.clip(point, 0.0, box, out=point)
    meets: Mask = np.abs(point @ form.matrix.T - target).max(axis=1) <= RESIDUAL
    return meets
