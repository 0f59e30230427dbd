"""The limit on the error in new groups, where the rows of one group are not independent.

It is a betting confidence bound (Waudby-Smith and Ramdas, "Estimating means of bounded random
variables by betting", 2024), over an even mixture of constant stakes.
"""

import numpy as np

from votebound_core.certificates.binomial import upper_limit
from votebound_core.data.task import Task
from votebound_core.data.votes import Floats, Ints, Mask, places_in_groups

# Each stake suits group error rates whose standard deviation is about 1 divided by its factor.
STAKE_FACTORS = np.array([1.5, 3.0, 6.0, 12.0])
BISECTIONS = 40
ONE_ROW_STREAM = 5  # keeps this draw apart from every other use of the seed


def shared_groups(task: Task) -> Ints | None:
    """Return each row's group, or None if no two rows share one."""
    if task.groups is None or np.bincount(task.groups).max(initial=0) <= 1:
        return None
    return task.groups


def group_limit(wrong: Mask, groups: Ints, sizes: Ints, confidence: float, seed: int) -> float:
    """Return an upper limit on the mean error rate of a new group, with groups counting equally.

    `wrong` and `groups` are those of the audit rows, and `sizes` counts all rows of each group.
    """
    audited, group, rows = np.unique(groups, return_inverse=True, return_counts=True)
    rates = np.bincount(group, wrong) / rows
    if rows.mean() < 2:
        # One random row of each group is an exact binomial sample, which beats betting here.
        order = np.random.default_rng([seed, ONE_ROW_STREAM]).permutation(len(wrong))
        errors = wrong[order][places_in_groups(group[order]) == 0].sum()
        limit = upper_limit(int(errors), len(rates), confidence)
    else:
        limit = mean_limit(rates, confidence)
    return min(1.0, limit + _excess_by_size(rates, sizes[audited]))


def mean_limit(values: Floats, confidence: float) -> float:
    """Return an upper limit, by betting, on the mean of independent values from 0 to 1.

    A mean is ruled out if bets that would be fair at that mean multiply their stake by
    1 / (1 - confidence).
    """
    needed = -np.log1p(-confidence)
    stakes = 1 - np.exp(-STAKE_FACTORS * np.sqrt(2 * needed / len(values)))
    stakes = np.minimum(stakes, 1 - 1e-9)[:, None]
    distinct, counts = np.unique(values, return_counts=True)
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        mean = (low + high) / 2
        gains = np.log1p(stakes * (mean - distinct) / (1 - mean)) @ counts
        if np.logaddexp.reduce(gains) - np.log(len(gains)) >= needed:
            high = mean
        else:
            low = mean
    return high


def _excess_by_size(rates: Floats, sizes: Ints) -> float:
    """Return how much higher the error is by rows than by groups, if that is more than noise.

    A limit is easily taken for a share of the rows, so it is raised by this much.
    """
    weights = sizes / sizes.sum() - 1 / len(sizes)
    excess = float(weights @ rates)
    return excess if excess > rates.std() * np.linalg.norm(weights) + 1e-12 else 0.0
