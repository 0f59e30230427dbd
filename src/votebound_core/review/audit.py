"""The audit that decides how many rows may keep the labels from their votes.

The rows' labels and their order are frozen first. Then each row is drawn independently with one
probability, the rate. The cut falls at the first drawn miss that is past the allowance.

With a budget B and an allowance m, more than B misses are delivered only if at most m of the first
B + m + 1 misses were drawn. That has probability BinomialCDF(m; B + m + 1, rate).
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask

UNDECIDABLE = -2  # the answer of a person who cannot tell; it counts as a wrong label
NO_AUDIT = -1  # the allowance of a plan that draws nothing, and keeps no more rows than the budget
_SMALL_ALLOWANCES = 8  # a plan tries each allowance below this
_LARGE_ALLOWANCES = 40  # and so many more, spread geometrically up to four times the budget
_QUANTILES = 20  # a plan's cost is its mean over so many places of the cut


class AuditPlan(NamedTuple):
    allowance: int  # how many misses the audit may find before the cut
    rate: float
    cut: int  # where it is expected
    labels: float  # how many more rows a person is expected to label


class Audit(Struct, frozen=True, eq=False):
    """What was frozen and drawn. Each array has an entry for each open row, surest first."""

    rows: Ints
    labels: Codes
    risks: Floats
    drawn: Mask
    budget: int  # how many of these rows may be delivered as misses
    allowance: int
    rate: float

    def caught(self, answers: Codes) -> Ints:
        """Return the positions of the misses among the drawn rows."""
        return np.flatnonzero(self._misses(answers) & self.drawn)

    def left_out(self, answers: Codes) -> Ints:
        """Return the rows that are not in the audit, and whose answer has been withdrawn."""
        unanswered = answers == NONE
        unanswered[self.rows] = False
        return np.flatnonzero(unanswered)

    def cut(self, answers: Codes) -> int:
        """Return how many rows lie before the cut. Every drawn row must have its answer."""
        return max(self._audited_cut(answers), self._harmless_cut())

    def most_misses(self, answers: Codes) -> int:
        """Return the limit on misses among the rows before the cut that have no answer."""
        found = self._found_undrawn(answers, self.cut(answers))
        return min(len(self.kept(answers)), self.budget - found)

    def kept(self, answers: Codes) -> Ints:
        """Return the positions of the rows before the cut that have no answer."""
        return np.flatnonzero(answers[self.rows[: self.cut(answers)]] == NONE)

    def _misses(self, answers: Codes) -> Mask:
        own = answers[self.rows]
        return (own != NONE) & (own != self.labels)

    def _found_undrawn(self, answers: Codes, cut: int) -> int:
        """Count the misses before the cut that were not drawn, but that a person has corrected."""
        found = self._misses(answers) & ~self.drawn
        return int(np.count_nonzero(found[:cut]))

    def _audited_cut(self, answers: Codes) -> int:
        if self.allowance == NO_AUDIT:
            return 0
        caught = self.caught(answers)
        cut = int(caught[self.allowance]) if len(caught) > self.allowance else len(self.rows)
        # Labels from outside the audit can prove that this is one of the times when it failed.
        refuted = self._found_undrawn(answers, cut) > self.budget
        return 0 if refuted else cut

    def _harmless_cut(self) -> int:
        """Return the last cut that is within the budget even if every label before it is wrong."""
        return int(np.searchsorted(np.cumsum(~self.drawn), self.budget, side="right"))


def audit_rate(budget: int, allowance: Ints | int, confidence: float) -> Floats:
    """Return the least rate p with BinomialCDF(m; budget + m + 1, p) <= 1 - confidence."""
    # The factor keeps rounding from taking the rate below the exact value.
    from scipy.special import betaincinv  # slow to import

    return np.minimum(betaincinv(allowance + 1, budget + 1, confidence) * (1 + 1e-9), 1.0)


def plan_audit(risks: Floats, budget: int, confidence: float) -> AuditPlan:
    """Choose the allowance with the fewest expected labels, for rows of these rising risks.

    The risks decide only the cost. Every plan carries the same guarantee.
    """
    rows = len(risks)
    harmless = min(budget, rows)
    large = np.geomspace(_SMALL_ALLOWANCES, 4 * budget + _SMALL_ALLOWANCES + 1, _LARGE_ALLOWANCES)
    allowances = np.union1d(np.arange(_SMALL_ALLOWANCES), large.astype(int))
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
    """Return evenly spread quantiles, by Wilson and Hilferty's approximation (1931)."""
    from scipy.special import ndtri  # slow to import

    scores = ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return shape * (1 - 1 / (9 * shape) + scores / (3 * np.sqrt(shape))) ** 3
