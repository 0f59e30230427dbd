"""Votes as a sparse matrix, so that time and memory follow the votes cast."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from votebound.arrays import NONE, Codes, Floats

Sparse: TypeAlias = Any  # a SciPy sparse array, which has no type stubs


def one_hot(votes: Codes, n_classes: int) -> Sparse:
    """One row for each item; column `labeler * n_classes + vote` is 1 for each vote cast."""
    cast = votes != NONE
    columns = np.nonzero(cast)[1] * n_classes + votes[cast]
    starts = np.concatenate([[0], np.cumsum(cast.sum(axis=1))])
    shape = (len(votes), votes.shape[1] * n_classes)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=shape)


def softmax(scores: Floats) -> Floats:
    """Turn each row of class scores into probabilities."""
    odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
