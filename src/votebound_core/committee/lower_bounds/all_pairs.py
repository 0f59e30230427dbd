"""The cheapest bounds, which matrix products give for all the pairs that can join a base."""

import numpy as np

from votebound_core.committee.programs.general import VOTE, General, class_scores
from votebound_core.committee.programs.two_class import Joint, Mistakes, Pairwise
from votebound_core.data.votes import NONE, Codes, Floats, Ints

SLACK = 1e-9  # rates that are infeasible by less than this are left to the solver
SLAB = 2048  # rows handled at once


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
        exact = form(problem.errors, program.mistakes.disagreement, base[0], first, second)
        return exact if has_closed_form(program) else np.where(np.isinf(exact), 0.0, exact)
    if problem.fits:
        return _majority_errors(program.mistakes, base)[first, second]
    return np.where(_conflicts(program, base, first, second), np.inf, 0.0)


def triple_error(
    errors: Floats, disagreement: Floats, i: Ints | int, j: Ints | int, k: Ints | int
) -> Floats:
    """The `pairwise` value of each triple (i, j, k), or infinity where its rates conflict."""
    e1, e2, e3 = errors[i], errors[j], errors[k]
    d12, d13, d23 = disagreement[i, j], disagreement[i, k], disagreement[j, k]
    spread = (d12 + d13 + d23) / 2
    # The mass on which all three are wrong is the one free quantity. These are twice its limits.
    least = np.maximum(
        np.maximum(e1 + e2 - d13 - d23, e1 + e3 - d12 - d23), np.maximum(e2 + e3 - d12 - d13, 0)
    )
    most = np.minimum(
        np.minimum(e1 + e2 - d12, e1 + e3 - d13), np.minimum(e2 + e3 - d23, 2 * (1 - spread))
    )
    return np.where(least <= most + SLACK, e1 + e2 + e3 - spread - least, np.inf)


def joint_triple_error(errors: Floats, disagreement: Floats, i: int, j: Ints, k: Ints) -> Floats:
    """The `joint` value of each triple (i, j, k), or infinity where its rates conflict.

    Let member m dissent alone on a mass d, and be right there on a mass x. If the committee errs on
    a mass T, then m errs on d + T - 2x. So x is at least (d + T - e) / 2. It is also at most d, and
    the three together are at most T. That gives these limits on T, and the highest is attained.
    """
    spread = (disagreement[i, j] + disagreement[i, k] + disagreement[j, k]) / 2
    alone = spread - np.array([disagreement[j, k], disagreement[i, k], disagreement[i, j]])
    rates = np.array([np.full(len(j), errors[i]), errors[j], errors[k]])
    unused = rates - alone
    most = np.minimum(np.minimum(unused.sum(axis=0), (rates + alone).min(axis=0)), 1.0)
    least = np.maximum(-unused.min(axis=0), 0.0)
    feasible = (least <= most + SLACK) & (unused.sum(axis=0) - unused.max(axis=0) >= -SLACK)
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
        members, (i, j) = np.array(base)[:, None], np.triu_indices(len(base), 1)
        everyone = np.arange(len(errors))
        one = np.isinf(triple_error(errors, disagreement, members[i], members[j], everyone)).sum(0)
        two = np.isinf(triple_error(errors, disagreement, members, first, second)).sum(0)
    else:
        apart = disagreement > errors + errors[:, None] + SLACK
        one, two = apart[list(base)].sum(0), apart[first, second]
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
    votes, mass = program.votes, program.problem.mass
    slabs = (slice(start, start + SLAB) for start in range(0, len(mass), SLAB))
    return 1.0 - np.sum([_right_mass(votes[:, rows], mass[rows], base) for rows in slabs], axis=0)


def _right_mass(votes: Codes, mass: Floats, base: tuple[int, ...]) -> Floats:
    best, scores = class_scores(votes[list(base)], votes)
    answers, starts = -best % VOTE, np.arange(len(mass)) * mass.shape[1]
    held = mass.take(starts + answers)  # the mass on which the base's answer is right
    # Only where two votes can overturn that answer does the pair matter.
    close = np.flatnonzero(((scores + VOTE > best) & (votes != answers)).any(axis=0))
    right = np.full((len(votes),) * 2, held.sum() - held[close].sum())
    votes, scores = np.ascontiguousarray(votes.T[close]), np.ascontiguousarray(scores.T[close])
    best, held = best[close, None], held[close, None]
    own = mass.take(starts[close, None] + votes)  # the mass on which each labeler is right
    for vote in range(NONE, mass.shape[1]):  # of the first of the pair
        casts = votes == vote
        rows = np.flatnonzero(casts.any(axis=1))
        casts, second = casts[rows], scores[rows]
        first = (second * casts).max(axis=1, keepdims=True)
        leads = np.where(first > best[rows], mass[close[rows], vote, None], held[rows])
        gained = own[rows] - leads
        gained *= second + VOTE * casts > np.maximum(first, best[rows])
        gained += leads
        right += casts.T.astype(float) @ gained
    return right
