"""How far columns of votes agree beyond chance, and whether one is computed from the others.

Two columns are compared by the numerator of Cohen's kappa. Its mean and variance under shuffling
are known exactly, so the comparison allows for any class shares and for missing votes.
"""

from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask, leading, tally

MOST_CLASSES = 8  # a vote for a rarer class is taken as no vote
LEAST_VARIANCE = 4.0  # of a pair's number of agreements; two columns that vary less show too little
CHANCE = 2.33  # standard errors, which chance passes once in a hundred times
DECIDING_ROWS = 30  # so many rows on which one vote would tip it show that a column is computed
STEADY = 0.25  # counts vary in their sum by less than this share of what independent columns would
OPPOSED = 0.75  # or by less than this share, where items have unequal numbers of votes
LEAST_VOTES = 10  # fewer cannot show a placeholder
LEAST_DIFFERENCES = 5  # with fewer from some other column, a column is a copy of that one


@dataclass(frozen=True)
class Agreement:
    """Each array is columns by columns, with 0 where a column meets itself."""

    z: Floats  # by how many standard errors two columns agree more often than by chance
    variance: Floats
    correlation: Floats  # the same excess on a scale up to 1; for two classes it is Pearson's
    shared_rows: Floats
    two_classes: bool

    @property
    def measured(self) -> Mask:
        """The pairs that meet and vary enough to show whether they agree."""
        return self.variance >= LEAST_VARIANCE

    @property
    def strength(self) -> Floats:
        """With two classes, a reversed labeler is as closely related as one that is not."""
        return np.abs(self.correlation) if self.two_classes else self.correlation

    def beats_chance(self, pairs: Mask) -> bool:
        """Test these pairs together, by a chi-squared test in Wilson and Hilferty's normal form."""
        z = self.z[pairs & (self.variance > 0)]
        if not len(z):
            return False
        mean_square = np.mean((z if self.two_classes else np.maximum(z, 0)) ** 2)
        variance = 2 / (9 * len(z))
        return bool(np.cbrt(mean_square) > 1 - variance + CHANCE * sqrt(variance))


def agreement(table: Codes) -> Agreement:
    """Compare every two columns, on the rows where both have a vote."""
    counts = np.bincount(table[table != NONE], minlength=2)
    n_classes = min(max(2, int(np.count_nonzero(counts))), MOST_CLASSES)
    classes = np.argsort(-counts, kind="stable")[:n_classes]
    marks = (table[:, :, None] == classes).reshape(len(table), -1).astype(np.float32)
    shape = (table.shape[1], n_classes)
    cross_tables = (marks.T @ marks).reshape(*shape, *shape).transpose(0, 2, 1, 3).astype(float)
    first, second = cross_tables.sum(axis=3), cross_tables.sum(axis=2)
    rows = np.maximum(first.sum(axis=2), 2)
    expected = (first * second).sum(axis=2) / rows
    skew = (first * second * (first + second)).sum(axis=2) / rows
    variance = (expected * rows - skew + expected**2) / (rows - 1)
    variance[variance < 1e-6] = 0
    np.fill_diagonal(variance, 0)
    excess = np.trace(cross_tables, axis1=2, axis2=3) - expected
    z = np.divide(excess, np.sqrt(variance), out=np.zeros_like(excess), where=variance > 0)
    return Agreement(z, variance, z / np.sqrt(rows * (n_classes - 1)), rows, n_classes == 2)


def computed_column(table: Codes, n_classes: int) -> tuple[int, bool] | None:
    """Find a column that follows from the others' votes on every row, as their majority does.

    Return its position, and whether it goes against them, as a column "none of these" does.
    """
    counts = tally(table, max(2, n_classes))
    for at in reversed(range(table.shape[1])):
        own = table[:, at]
        others = counts - (own[:, None] == np.arange(counts.shape[1]))
        if _is_plurality(own, others):
            direction = 1
        elif n_classes == 2:
            direction = _step_direction(own, others[:, 1])
        else:
            continue
        if direction and not _is_copy(table, at):
            return at, direction < 0
    return None


def _is_plurality(own: Codes, others: Ints) -> bool:
    """A tie may have been settled in any way."""
    winners, tied = leading(others)
    if (own != winners)[~tied].any():
        return False
    runner_up, top = np.sort(others, axis=1)[:, -2:].T
    return bool(np.sum(~tied & (runner_up > 0) & (top - runner_up <= 2)) >= DECIDING_ROWS)


def _step_direction(own: Codes, ones: Ints) -> int:
    """Return 1 if the column is 1 from some number of others' ones up, -1 if below it, else 0."""
    if (own == NONE).any() or own.min() == own.max():
        return 0
    for direction, high in ((1, own == 1), (-1, own == 0)):
        step = ones[high].min()
        if ones[~high].max() < step:
            is_seen = min(np.sum(ones == step), np.sum(ones == step - 1)) >= DECIDING_ROWS / 2
            return direction if is_seen else 0
    return 0


def _is_copy(table: Codes, at: int) -> bool:
    """Say whether another column has nearly the same votes, or nearly the opposite ones."""
    differences = np.delete((table != table[:, [at]]).sum(axis=0), at)
    return bool(np.minimum(differences, len(table) - differences).min() < LEAST_DIFFERENCES)


def counting_columns(columns: Ints) -> slice:
    """Find neighboring columns of whole numbers whose sum hardly varies, as that of counts does.

    Each column is a row of the array. Columns of 0 and 1 may be labelers of which some are
    reversed, so there must be three or more of them, with seldom more than one 1 in a row.
    """
    covariance = np.cov(columns)
    means, tops = columns.mean(axis=1), columns.max(axis=1)
    # In few rows, only a sum that is always the same shows anything.
    rows = columns.shape[1]
    best, least = slice(0), STEADY if rows >= DECIDING_ROWS else 1e-3 * (rows > len(columns) + 2)
    for start, stop in combinations(range(len(columns) + 1), 2):
        run = slice(start, stop)
        if tops[run].max() == 1 and (stop - start < 3 or means[run].sum() > 1.5):
            continue
        # Of two runs with the same sum, the longer one has the rare classes too.
        ratio = (covariance[run, run].sum() + 1e-6) / (covariance[run, run].trace() + 1e-9)
        if ratio < least:
            best, least = run, ratio
    # An unsteady sum cannot show which columns belong to it, so then it is all of them or none.
    by_chance = 1 - 2 * CHANCE * sqrt(2 / rows)
    are_opposed = covariance.sum() < min(OPPOSED, by_chance) * covariance.trace()
    return slice(None) if best == slice(0) and are_opposed and tops.max() > 1 else best


def is_placeholder(items: Ints, for_class: Mask, flagged: Mask, voting: Mask) -> bool:
    """Say whether the flagged votes, which are all for one class, say nothing about their items.

    The arrays have an entry for each row of a long table. A vote's support is the share of its
    item's other, unflagged votes that are for the class. A real vote has more than a random row.
    """
    plain = voting & ~flagged
    backing = plain & for_class
    others = np.bincount(items, plain)[items] - plain
    support = (np.bincount(items, backing)[items] - backing) / np.maximum(others, 1)
    own, real, any_row = (support[rows & (others > 0)] for rows in (flagged, backing, plain))
    if min(len(own), len(real)) < LEAST_VOTES:
        return False
    gap, error = real.mean() - own.mean(), support.std() * sqrt(1 / len(own) + 1 / len(real))
    return bool(gap > max(CHANCE * error, (real.mean() - any_row.mean()) / 2))
