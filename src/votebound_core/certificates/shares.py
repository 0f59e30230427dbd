"""A class's share of some rows, and the difference of two shares, from votes and random gold.

A share is estimated by post-stratification: the rows whose likeliest class it is form one stratum,
and the rest another. The strata's exact hypergeometric limits are melded, as in Fay, Proschan and
Brittain, "Combining one-sample confidence procedures for inference in the two-sample case" (2015).
Each limit is a quantile of a confidence distribution, and melding adds those distributions. The
coverage of the result has no proof, and is checked by simulation.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Floats, Ints, Mask

POINTS = 4000  # a distribution over more values than this is held at even steps
REACH = 20  # the standard deviations from its mean at which a distribution is cut off
DIGITS = 12  # of a difference; rounding errors must not move an end of its interval past 0


class Limits(NamedTuple):
    """A confidence distribution, whose quantiles are upper limits on some number."""

    top: float
    step: float
    mass: Floats  # at the top, one step below it, and so on

    def upper(self, tail: float) -> float:
        """Return the limit that the number exceeds with probability `tail`."""
        steps = np.searchsorted(np.cumsum(self.mass), tail, "right")
        return self.top - self.step * min(int(steps), len(self.mass) - 1)

    def rounded_up(self, top: float, step: float) -> "Limits":
        """Move the mass up to the points of another grid, and any that is above `top` to it."""
        below = (top - self.top + self.step * np.arange(len(self.mass))) / step
        mass = np.bincount(np.maximum(below + 1e-9, 0).astype(int), self.mass)
        return Limits(top, step, mass.astype(float))

    def over(self, items: int) -> "Limits":
        return Limits(self.top / items, self.step / items, self.mass)


class Share(NamedTuple):
    """One class's share of some rows. The lower limits are upper ones on the other classes."""

    estimate: float
    items: int
    own: Limits  # on the number of rows that have the class
    others: Limits

    def interval(self, confidence: float) -> tuple[float, float]:
        tail = (1 - confidence) / 2
        low, high = self.items - self.others.upper(tail), self.own.upper(tail)
        return low / self.items, high / self.items


def difference_intervals(
    first: Share, second: Share, *confidences: float
) -> list[tuple[float, float]]:
    """Return intervals on the first share less the second, whose gold was drawn independently."""

    def lead(one: Share, other: Share) -> list[float]:
        parts = one.own.over(one.items), other.others.over(other.items)
        total = _melded(*parts, step=sum(each.step * len(each.mass) for each in parts) / POINTS)
        return [round(total.upper((1 - each) / 2) - 1, DIGITS) for each in confidences]

    ends = zip(lead(second, first), lead(first, second), strict=True)
    return [(0 - behind, ahead) for behind, ahead in ends]


def likeliest_classes(scores: Ints | Floats) -> Ints:
    """Return each row's class of highest score. A tie goes to the class that most often leads."""
    leads = scores == scores.max(axis=1, keepdims=True)
    order = np.argsort(-leads.sum(axis=0), kind="stable")
    return order[leads[:, order].argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class Strata:
    """Counts of rows, as classes by two: the rows whose likeliest class that is, and the rest."""

    undrawn: Ints
    answered: Ints  # of the gold
    hits: Ints  # those of the answered that have the class
    skipped: Ints
    corrected: Ints  # those of the undrawn that have a label all the same
    corrected_hits: Ints

    @classmethod
    def of(cls, task: Task, likeliest: Ints) -> "Strata":
        """Count a task's rows. `likeliest` must not depend on the label of any of its gold rows."""
        n_classes, labels, drawn = len(task.classes), task.true_labels(), task.drawn()
        answered, corrected = task.gold != NONE, (labels != NONE) & ~drawn

        def split(inside: Ints, total: Ints | int) -> Ints:
            counts = np.bincount(inside, minlength=n_classes)
            return np.column_stack([counts, total - counts])

        def count(rows: Mask) -> Ints:
            return split(likeliest[rows], int(rows.sum()))

        def count_hits(rows: Mask) -> Ints:
            total = np.bincount(labels[rows], minlength=n_classes)
            return split(labels[rows & (labels == likeliest)], total)

        strata = cls(
            undrawn=count(~drawn),
            answered=count(answered),
            hits=count_hits(answered),
            skipped=count(drawn & ~answered),
            corrected=count(corrected),
            corrected_hits=count_hits(corrected),
        )
        has_lost_rows = any(each.code == "sample_rows_deleted" for each in task.notes)
        # Other rows stand in for those that a sample has lost, whose strata nobody knows.
        return strata._pooled() if has_lost_rows and strata.skipped.any() else strata

    def _pooled(self) -> "Strata":
        """Put all rows in the second stratum."""
        into_second = np.array([[0, 1], [0, 1]])
        return Strata(*(getattr(self, each.name) @ into_second for each in fields(self)))

    def share(self, code: int) -> Share:
        items = int((self.undrawn + self.answered + self.skipped)[code].sum())
        hits, corrected_hits = self.hits[code], self.corrected_hits[code]
        own = self._most(code, hits, corrected_hits)
        others = self._most(code, self.answered[code] - hits, self.corrected[code] - corrected_hits)
        return Share(float(self._estimates()[code]) / items, items, own, others)

    def _estimates(self) -> Floats:
        """Estimate how many rows each class has. A stratum with no gold goes by its votes."""
        rates = np.where(self.answered > 0, self.hits / np.maximum(self.answered, 1), [1, 0])
        unanswered = self.undrawn + self.skipped
        extra = np.maximum((unanswered * rates - self.corrected_hits).sum(axis=1), 0)
        # Each class has strata of its own, so the estimates need scaling to add up.
        extra *= (unanswered - self.corrected)[0].sum() / max(extra.sum(), 1e-12)
        estimates: Floats = (self.hits + self.corrected_hits).sum(axis=1) + extra
        return estimates

    def _most(self, code: int, hits: Ints, corrected_hits: Ints) -> Limits:
        """Return the upper limits on all the hits. A skipped row counts as one."""
        drawn, hits = (self.answered + self.skipped)[code], hits + self.skipped[code]

        def with_rest(sizes: Ints, known: int) -> Limits:
            first, second = map(_in_stratum, sizes.tolist(), drawn.tolist(), hits.tolist())
            total = _melded(first, second, max(first.step, second.step))
            return total._replace(top=total.top + known)

        from_all = with_rest(self.undrawn[code], int(hits.sum()))
        if not self.corrected.any():
            return from_all
        # The gold may have been drawn from all rows, or from those without a correction.
        unknown, known = (self.undrawn - self.corrected)[code], int((hits + corrected_hits).sum())
        return _higher(from_all, with_rest(unknown, known), known + int(unknown.sum()))


def _in_stratum(size: int, rows: int, hits: int) -> Limits:
    """Return the limits on the hits among a stratum's `size` undrawn rows.

    The quantiles of this beta-binomial distribution are the exact hypergeometric upper limits.
    """
    from scipy.special import gammaln  # slow to import

    if hits == rows or not size:
        return Limits(size, 1, np.ones(1))
    a, b = hits + 1.0, float(rows - hits)
    mean = size * a / (a + b)
    reach = REACH * (1 + np.sqrt(mean * b * (a + b + size) / (a + b) / (a + b + 1)))
    first, last = int(max(0, mean - reach)), int(min(size, mean + reach))
    step = 1 + (last - first) // POINTS
    counts = np.arange(last, first - 1, -step)
    rest = size - counts
    logs = gammaln(counts + a) - gammaln(counts + 1) + gammaln(rest + b) - gammaln(rest + 1)
    probabilities = np.exp(logs - logs.max())
    return Limits(last, step, probabilities / probabilities.sum())


def _melded(first: Limits, second: Limits, step: float) -> Limits:
    """Return the limits on the sum of two numbers that were measured independently."""
    one, other = (each.rounded_up(each.top, step).mass for each in (first, second))
    length = len(one) + len(other) - 1
    padded = 1 << length.bit_length()
    mass = np.fft.irfft(np.fft.rfft(one, padded) * np.fft.rfft(other, padded), padded)
    return Limits(first.top + second.top, step, np.maximum(mass[:length], 0))


def _higher(first: Limits, second: Limits, most: int) -> Limits:
    """Return the higher of two limits at every confidence, but none above `most`."""
    top, step = min(most, max(first.top, second.top)), max(first.step, second.step)
    masses = [each.rounded_up(top, step).mass for each in (first, second)]
    length = max(map(len, masses))
    tails = [np.cumsum(np.pad(mass, (0, length - len(mass)))) for mass in masses]
    return Limits(top, step, np.diff(np.maximum(*tails), prepend=0))
