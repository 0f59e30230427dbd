"""Discount labelers that nearly repeat each other."""

import numpy as np
from scipy import sparse

from votebound.arrays import NONE, Codes, Floats
from votebound.soft.onehot import Sparse, one_hot, tallied

NEAR = 0.3  # near copies differ by less than this share of what independent labelers would
DOUBT = 5.0  # gold rows' worth of doubt that a labeler has any skill
BLOCK_CELLS = 2_000_000


def voices(votes: Codes, gold: Codes, n_classes: int) -> Floats:
    """How much of a separate voice each labeler is: 1 alone, about 1/n among n near copies.

    Accurate labelers agree without copying, so a pair's correlation is set against what their
    skill on the gold would explain.
    """
    n_items, n_labelers = votes.shape
    named, cast = _by_class(votes, n_classes), _packed(sparse.csc_array(votes != NONE, dtype=float))
    totals = _centred_totals(one_hot(votes, n_classes), n_classes)
    spread = _spread(totals, (votes != NONE).sum(axis=0), n_items)
    skill = _skill(votes[gold != NONE], gold[gold != NONE], n_classes)
    crowding = np.empty(n_labelers)
    for block in np.array_split(np.arange(n_labelers), 1 + n_labelers**2 // BLOCK_CELLS):
        together = _dense(named[:, block].T @ named) - _dense(cast[:, block].T @ cast) / n_classes
        together -= totals[block] @ totals.T / n_items
        correlation = together / np.outer(spread[block], spread)
        explained = np.outer(skill[block], skill)
        if n_classes == 2:  # a near opposite repeats a labeler just as well
            correlation, explained = np.abs(correlation), np.abs(explained)
        correlation[np.arange(len(block)), block] = 1
        distance = np.square((1 - correlation) / (1 - explained) / NEAR)
        crowding[block] = np.exp(-np.minimum(distance * distance, 50)).sum(axis=1)
    return 1 / crowding


def _skill(votes: Codes, gold: Codes, n_classes: int) -> Floats:
    """Each labeler's correlation with the gold, shrunk toward none."""
    n_items = len(gold)
    hot = one_hot(votes, n_classes)
    counts = tallied(hot, np.eye(n_classes)[gold])
    cast = counts.sum(axis=(1, 2))
    totals = _centred_totals(hot, n_classes)
    gold_totals = np.bincount(gold, minlength=n_classes)[None, :] - n_items / n_classes
    together = np.trace(counts, axis1=1, axis2=2) - cast / n_classes
    together -= totals @ gold_totals[0] / n_items
    spreads = _spread(totals, cast, n_items) * _spread(gold_totals, np.array([n_items]), n_items)
    skill: Floats = together / spreads * n_items / (n_items + DOUBT)
    return skill


def _centred_totals(hot: Sparse, n_classes: int) -> Floats:
    """Each labeler's votes for each class, less an even share.

    A vote is taken as its one-hot vector less 1 / n_classes, and no vote as zero. So labelers do
    not correlate merely for having voted on the same items.
    """
    totals = hot.sum(axis=0).reshape(-1, n_classes)
    centred: Floats = totals - totals.mean(axis=1, keepdims=True)
    return centred


def _spread(totals: Floats, cast: Floats, n_items: int) -> Floats:
    """The root of each labeler's sum of squares about its mean; infinite if it never varies."""
    squares = cast * (1 - 1 / totals.shape[1]) - (totals**2).sum(axis=1) / n_items
    return np.sqrt(np.where(squares > 1e-6, squares, np.inf))


def _by_class(votes: Codes, n_classes: int) -> Sparse:
    """One row for each item and class, and one column for each labeler."""
    items, labelers = np.nonzero(votes != NONE)
    cells = (items * n_classes + votes[items, labelers], labelers)
    shape = (len(votes) * n_classes, votes.shape[1])
    return _packed(sparse.csc_array((np.ones(len(items)), cells), shape=shape))


def _packed(matrix: Sparse) -> Sparse:
    """Dense products are far quicker than sparse ones, unless nearly every cell is empty."""
    return matrix.toarray() if matrix.nnz > 0.1 * np.prod(matrix.shape) else matrix


def _dense(matrix: Sparse) -> Floats:
    dense: Floats = matrix.toarray() if sparse.issparse(matrix) else matrix
    return dense
