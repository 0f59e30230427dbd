"""The audit, which decides how many rows may keep the labels that the votes give them.

The rows' labels and their order are frozen first. Then each row is drawn independently with one
probability, the rate. The cut falls at the first wrong drawn row that is past the allowance.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.special import betaincinv, ndtri

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask

UNDECIDABLE = -2  # the answer of a person who cannot tell; it counts as a wrong label
NO_AUDIT = -1  # the allowance of a plan that draws nothing, and keeps no more rows than the budget


class AuditPlan(NamedTuple):
    allowance: int  # how many wrong rows the audit may find before the cut
    rate: float
    cut: int  # where it is expected
    labels: float  # how many more rows a person is expected to label


class Audit(Struct, frozen=True, eq=False):
    """What was frozen and drawn. Each array has an entry for each open row, surest first."""

    rows: Ints
    labels: Codes
    risks: Floats
    drawn: Mask
    budget: int  # how many of these rows may be delivered with a wrong label
    allowance: int
    rate: float

    def wrong(self, answers: Codes) -> Mask:
        """Return which rows a person has answered, and not with the frozen label."""
        given = answers[self.rows]
        return (given != NONE) & (given != self.labels)

    def left_out(self, answers: Codes) -> Ints:
        """Return the rows that are not in the audit, and whose answer has been withdrawn."""
        unanswered = answers == NONE
        unanswered[self.rows] = False
        return np.flatnonzero(unanswered)

    def cut(self, answers: Codes) -> int:
        """Return how many rows lie before the cut. Every drawn row must have its answer."""
        return max(self._audited_cut(answers), self._harmless_cut())

    def most_wrong(self, answers: Codes) -> int:
        """Return the limit on wrong labels among the rows before the cut that have no answer."""
        cut = self.cut(answers)
        kept = int(np.count_nonzero(answers[self.rows[:cut]] == NONE))
        # An error that the audit missed and a person then found is no longer delivered.
        found = int(np.count_nonzero((self.wrong(answers) & ~self.drawn)[:cut]))
        return min(kept, self.budget - found)

    def _audited_cut(self, answers: Codes) -> int:
        if self.allowance == NO_AUDIT:
            return 0
        wrong = self.wrong(answers)
        caught = np.flatnonzero(wrong & self.drawn)
        cut = int(caught[self.allowance]) if len(caught) > self.allowance else len(self.rows)
        # Labels from outside the audit can prove that this is one of the times when it failed.
        refuted = np.count_nonzero((wrong & ~self.drawn)[:cut]) > self.budget
        return 0 if refuted else cut

    def _harmless_cut(self) -> int:
        """Return the last cut that is within the budget even if every label before it is wrong."""
        return int(np.searchsorted(np.cumsum(~self.drawn), self.budget, side="right"))


def audit_rate(budget: int, allowance: Ints | int, confidence: float) -> Floats:
    """Return the least rate p with BinomialCDF(m; budget + m + 1, p) <= 1 - confidence."""
    # The factor keeps rounding from taking the rate below the exact value.
    return np.minimum(betaincinv(allowance + 1, budget + 1, confidence) * (1 + 1e-9), 1.0)


def plan_audit(risks: Floats, budget: int, confidence: float) -> AuditPlan:
    """Choose the allowance with the fewest expected labels, for rows of these rising risks.

    The risks decide only the cost. Every plan carries the same guarantee.
    """
    rows, harmless = len(risks), min(budget, len(risks))
    allowances = np.unique(np.r_[0:8, np.geomspace(8, 4 * budget + 9, 40).astype(int)])
    rates = audit_rate(budget, allowances, confidence)
    # Catches come about as a Poisson process does, along the sum of the risks.
    reach = _gamma_quantiles(allowances[:, None] + 1) / rates[:, None]
    cuts = np.searchsorted(np.cumsum(risks, dtype=float), reach)
    kept = np.maximum(cuts * (1 - rates[:, None]), harmless).mean(axis=1)
    best = int(kept.argmax())
    if budget == 0 or kept[best] < harmless + 1:
        return AuditPlan(NO_AUDIT, 0.0, harmless, rows - harmless)
    cut = max(int(cuts[best].mean()), harmless)
    return AuditPlan(int(allowances[best]), float(rates[best]), cut, float(rows - kept[best]))


def _gamma_quantiles(shape: Ints) -> Floats:
    """Return 20 evenly spread quantiles, by Wilson and Hilferty's quick approximation."""
    scores = ndtri((np.arange(20) + 0.5) / 20)
    return shape * (1 - 1 / (9 * shape) + scores / (3 * np.sqrt(shape))) ** 3
