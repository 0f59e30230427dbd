"""Fit the soft labeling."""

import numpy as np
from scipy.optimize import minimize

from votebound.arrays import NONE, Codes, Floats
from votebound.soft.model import SoftModel
from votebound.soft.onehot import one_hot, softmax


def fit_soft(votes: Codes, gold: Codes, n_classes: int) -> SoftModel:
    """Softmax regression on the gold rows, shrunk toward a plain vote."""
    known = gold != NONE
    cast = one_hot(votes[known], n_classes)
    truth = np.eye(n_classes)[gold[known]]
    plain = np.tile(np.eye(n_classes), (votes.shape[1], 1))
    plain /= np.sqrt(max(1.0, cast.sum() / len(truth)))
    start = np.vstack([plain, np.zeros(n_classes)])

    def loss(flat: Floats) -> tuple[float, Floats]:
        table = flat.reshape(start.shape)
        fitted = softmax(cast @ table[:-1] + table[-1])
        slope = np.vstack([cast.T @ (fitted - truth), (fitted - truth).sum(axis=0)])
        value = ((table - start) ** 2).sum() - np.log((fitted * truth).sum(axis=1)).sum()
        return value, (slope + 2 * (table - start)).ravel()

    table = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)
    return SoftModel(table[-1], table[:-1].reshape(-1, n_classes, n_classes))
