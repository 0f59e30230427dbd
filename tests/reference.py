"""The programs and Algorithm 1 written plainly, with SciPy's solver, to check ours against."""

from collections import Counter
from itertools import combinations, product

import numpy as np
from scipy.optimize import linprog


def _maximum(gain, **constraints):
    solution = linprog(-np.array(gain, dtype=float), **constraints)
    assert solution.status in (0, 2), solution.message
    return -solution.fun if solution.status == 0 else None


def pairwise(votes, errors, limits=False):
    size = votes.shape[1]
    wrong = np.array(list(product([0, 1], repeat=size)))
    pairs = list(combinations(range(size), 2))
    rows = [np.ones(len(wrong)), *(wrong[:, i] != wrong[:, j] for i, j in pairs)]
    rates = [1, *((votes[:, i] != votes[:, j]).mean() for i, j in pairs)]
    gain = wrong.sum(axis=1) > size / 2
    if limits:
        return _maximum(gain, A_eq=rows, b_eq=rates, A_ub=wrong.T, b_ub=errors)
    return _maximum(gain, A_eq=[*rows, *wrong.T], b_eq=[*rates, *errors])


def answer(pattern, order):
    """The plurality of the votes cast; the earlier class in `order` wins a tie."""
    return max(order, key=list(pattern).count)


def joint(votes, errors, order, shares=None):
    """One variable for each pattern and class. `shares` maps classes to their fixed shares."""
    counts = Counter(map(tuple, votes.tolist()))
    cells = list(product(counts, order))
    rows = [[pattern == each for pattern, _ in cells] for each in counts]
    masses = [count / len(votes) for count in counts.values()]
    for name, share in (shares or {}).items():
        rows.append([truth == name for _, truth in cells])
        masses.append(share)
    wrong = [[p[i] not in (-1, truth) for p, truth in cells] for i in range(votes.shape[1])]
    gain = [answer(pattern, order) != truth for pattern, truth in cells]
    return _maximum(gain, A_eq=rows, b_eq=masses, A_ub=wrong, b_ub=errors)


def greedy(value, labelers, min_size, max_size):
    """Algorithm 1, with every start and every pair. `value` gives None if infeasible."""

    def best(options):
        lowest = min(each for _, each in options)
        tied = [option for option in options if option[1] <= lowest + 1e-9]
        return min(tied, key=lambda option: (len(option[0]), option[0]))

    ends = []
    for start in range(labelers):
        members, current = (start,), value((start,))
        while current is not None and len(members) + 2 <= min(max_size, labelers):
            others = [each for each in range(labelers) if each not in members]
            grown = [tuple(sorted((*members, *pair))) for pair in combinations(others, 2)]
            options = [(each, value(each)) for each in grown if value(each) is not None]
            if not options or (len(members) >= min_size and best(options)[1] >= current - 1e-9):
                break
            members, current = best(options)
        if current is not None and len(members) >= min_size:
            ends.append((members, current))
    return best(ends)[0] if ends else None
