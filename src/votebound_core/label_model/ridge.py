"""Ridge regression in its dual form, with predictions for rows that it has not learned.

Leaving one row out has a closed form (Allen, "The Relationship Between Variable Selection and Data
Augmentation and a Method for Prediction", 1974). It costs the cube of the rows, so many rows are
cut into folds instead, and solved by conjugate gradients.
"""

import numpy as np

from votebound_core.data.texts import Sparse
from votebound_core.data.votes import Floats
from votebound_core.label_model.content import FOLDS, Design, product

STEPS = 10  # of conjugate gradients; a fixed number, so that rounding cannot change where it stops
COMMON = 1 / 40  # a feature of this share of the rows is multiplied more quickly in a dense matrix
TINY = 1e-20


def fit_by_fold(design: Design, targets: Floats, row_weights: Floats, penalty: float) -> Floats:
    """Return features by folds by targets. A fold's weights are fitted on the other folds' rows."""
    n_targets = targets.shape[1]
    by_fold = (design.folds[:, None] != np.arange(FOLDS)) * row_weights[:, None]
    means = by_fold.T @ targets / (by_fold.sum(axis=0)[:, None] + TINY)
    roots = np.repeat(np.sqrt(by_fold), n_targets, axis=1).astype(np.float32)
    left = (np.tile(targets, FOLDS) - means.ravel()).astype(np.float32) * roots
    direction, squares = left.copy(), (left * left).sum(axis=0)
    weights = np.zeros((design.matrix.shape[1], FOLDS * n_targets), np.float32)
    for _ in range(STEPS):
        change = product(design.matrix.T, roots * direction)
        image = roots * product(design.matrix, change) + penalty * direction
        stride = squares / ((direction * image).sum(axis=0) + TINY)
        weights += stride * change
        left -= stride * image
        before, squares = squares, (left * left).sum(axis=0)
        direction = left + squares / (before + TINY) * direction
    return weights.reshape(len(weights), FOLDS, n_targets)


def fit_leaving_one_out(
    matrix: Sparse | Floats, targets: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """Return features by targets, and each row's prediction from all the other rows."""
    from scipy.linalg import solve_triangular  # slow to import

    identity = np.eye(len(targets), dtype=np.float32)
    factor = np.linalg.cholesky(_inner_products(matrix) + penalty * identity)
    root = solve_triangular(factor, identity, lower=True)  # the inverse is root.T @ root
    dual = root.T @ (root @ targets.astype(np.float32))
    return matrix.T @ dual, targets - dual / (root * root).sum(axis=0)[:, None]


def _inner_products(matrix: Sparse | Floats) -> Floats:
    if isinstance(matrix, np.ndarray):
        return matrix @ matrix.T
    is_common = np.bincount(matrix.indices, minlength=matrix.shape[1]) > COMMON * matrix.shape[0]
    common, rare = matrix[:, is_common].toarray(), matrix[:, ~is_common]
    return common @ common.T + (rare @ rare.T).toarray()
