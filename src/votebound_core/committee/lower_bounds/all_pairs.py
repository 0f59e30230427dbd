"""The cheapest bounds, which matrix products give for all the pairs that can join a base."""

import numpy as np

from votebound_core.committee.programs import RATE_TOLERANCE, SLAB
from votebound_core.committee.programs.general import VOTE, General, class_scores
from votebound_core.committee.programs.two_class import Joint, Mistakes, Pairwise
from votebound_core.data.votes import NONE, Codes, Floats, Ints


def first_bounds(
    program: Pairwise | Joint | General, base: tuple[int, ...], first: Ints, second: Ints
) -> Floats:
    """Bound the base with each pair `first[i]` and `second[i]` added.

    Where the problem's labeling has the labelers' rates, it is a feasible point, and so a
    committee's error under it is a lower bound.
    """
    problem = program.problem
    if isinstance(program, General):
        if not problem.fits:
            return np.zeros(len(first))
        return _plurality_errors(program, base)[first, second]
    if len(base) == 1:
        form = joint_triple_error if isinstance(program, Joint) else triple_error
        values = form(problem.errors, program.mistakes.disagreement, base[0], first, second)
        if has_closed_form(program):
            return values
        # These are the values at rates equal to their limits, and lower rates may be feasible.
        return np.where(np.isinf(values), 0.0, values)
    if problem.fits:
        return _majority_errors(program.mistakes, base)[first, second]
    return np.where(_conflicts(program, base, first, second), np.inf, 0.0)


def triple_error(
    errors: Floats, disagreement: Floats, i: Ints | int, j: Ints | int, k: Ints | int
) -> Floats:
    """Return the `pairwise` value of each triple (i, j, k), or infinity where its rates conflict.

    This is the paper's Proposition 5. The constraints leave one free quantity, the mass x on which
    all three are wrong. The value falls by 2x, so x is the least that leaves no cell negative.
    """
    e1, e2, e3 = errors[i], errors[j], errors[k]
    d12, d13, d23 = disagreement[i, j], disagreement[i, k], disagreement[j, k]
    contested = (d12 + d13 + d23) / 2  # the mass on which they are not unanimous
    # These are the limits on 2x.
    least = np.maximum(
        np.maximum(e1 + e2 - d13 - d23, e1 + e3 - d12 - d23), np.maximum(e2 + e3 - d12 - d13, 0)
    )
    most = np.minimum(
        np.minimum(e1 + e2 - d12, e1 + e3 - d13), np.minimum(e2 + e3 - d23, 2 * (1 - contested))
    )
    return np.where(least <= most + RATE_TOLERANCE, e1 + e2 + e3 - contested - least, np.inf)


def joint_triple_error(errors: Floats, disagreement: Floats, i: int, j: Ints, k: Ints) -> Floats:
    """Return the `joint` value of each triple (i, j, k), or infinity where its rates conflict.

    Let member m dissent alone on a mass d, and be right there on a mass x. If the committee errs on
    a mass T, then m errs on d + T - 2x. So x is at least (d + T - e) / 2. It is also at most d, and
    the three together are at most T. That gives these limits on T, and the highest is attained.
    """
    contested = (disagreement[i, j] + disagreement[i, k] + disagreement[j, k]) / 2
    alone = contested - np.array([disagreement[j, k], disagreement[i, k], disagreement[i, j]])
    rates = np.array([np.full(len(j), errors[i]), errors[j], errors[k]])
    unused = rates - alone
    most = np.minimum(np.minimum(unused.sum(axis=0), (rates + alone).min(axis=0)), 1.0)
    least = np.maximum(-unused.min(axis=0), 0.0)
    feasible = (least <= most + RATE_TOLERANCE) & (
        unused.sum(axis=0) - unused.max(axis=0) >= -RATE_TOLERANCE
    )
    return np.where(feasible, most, np.inf)


def has_closed_form(program: Pairwise | Joint | General) -> bool:
    """Whether the first bounds on committees of three are their values."""
    return isinstance(program, Joint) or _fixes_rates(program)


def _fixes_rates(program: Pairwise | Joint | General) -> bool:
    return isinstance(program, Pairwise) and not program.problem.limits


def _conflicts(program: Pairwise | Joint, base: tuple[int, ...], first: Ints, second: Ints) -> Ints:
    """Count, for each candidate, its new pairs or triples of members that are infeasible."""
    errors, disagreement = program.problem.errors, program.mistakes.disagreement
    if _fixes_rates(program):
        members = np.array(base)[:, None]
        i, j = np.triu_indices(len(base), 1)
        everyone = np.arange(len(errors))
        one = np.isinf(triple_error(errors, disagreement, members[i], members[j], everyone)).sum(0)
        two = np.isinf(triple_error(errors, disagreement, members, first, second)).sum(0)
    else:
        # Where two labelers disagree, one is wrong.
        apart = disagreement > errors + errors[:, None] + RATE_TOLERANCE
        one, two = apart[list(base)].sum(0), apart[first, second]
    # `one` counts the conflicts that involve one added labeler, and `two` those that involve both.
    return one[first] + one[second] + two


def _majority_errors(mistakes: Mistakes, base: tuple[int, ...]) -> Floats:
    """Labelers by labelers: the error of the base's majority with those two added."""
    # How many of the pair must be wrong for the majority to be wrong.
    needed = (len(base) + 3) // 2 - mistakes.by_labeler[list(base)].sum(axis=0, dtype=np.int8)
    either, both = (
        mistakes.both_wrong(np.flatnonzero(needed == n), mistakes.stake) for n in (1, 2)
    )
    alone = either.diagonal()
    settled = mistakes.unavoidable + mistakes.stake[needed <= 0].sum()
    return settled + alone + alone[:, None] - either + both


def _plurality_errors(program: General, base: tuple[int, ...]) -> Floats:
    """Labelers by labelers: the error of the base's plurality with those two added."""
    votes = program.votes
    mass = program.problem.mass
    slabs = (slice(start, start + SLAB) for start in range(0, len(mass), SLAB))
    return 1.0 - np.sum([_right_mass(votes[:, rows], mass[rows], base) for rows in slabs], axis=0)


def _right_mass(votes: Codes, mass: Floats, base: tuple[int, ...]) -> Floats:
    """Labelers by labelers: the mass on which the base's plurality is right with those two added.

    Once the first one's vote is fixed, that is linear in the second's, so it is a matrix product.
    """
    best, scores = class_scores(votes[list(base)], votes)
    answers = -best % VOTE
    starts = np.arange(len(mass)) * mass.shape[1]
    base_right = mass.take(starts + answers)
    # Only where two votes can overturn the base's answer does the pair matter.
    close = np.flatnonzero(((scores + VOTE > best) & (votes != answers)).any(axis=0))
    right = np.full((len(votes), len(votes)), base_right.sum() - base_right[close].sum())
    votes, scores = np.ascontiguousarray(votes.T[close]), np.ascontiguousarray(scores.T[close])
    best, base_right = best[close, None], base_right[close, None]
    labeler_right = mass.take(starts[close, None] + votes)
    for vote in range(NONE, mass.shape[1]):  # of the first of the pair
        casts = votes == vote
        rows = np.flatnonzero(casts.any(axis=1))
        casts, second_scores = casts[rows], scores[rows]
        first_score = (second_scores * casts).max(axis=1, keepdims=True)
        first_wins = first_score > best[rows]
        after_first = np.where(first_wins, mass[close[rows], vote, None], base_right[rows])
        second_wins = second_scores + VOTE * casts > np.maximum(first_score, best[rows])
        after_second = labeler_right[rows] - after_first  # in place, which is quicker than `where`
        after_second *= second_wins
        after_second += after_first
        right += casts.T.astype(float) @ after_second
    return right
