"""Targets for one class, and the audits that decide how many rows may keep their frozen labels.

The open rows are frozen from the least likely to have the class to the likeliest. The likeliest
may be labeled as the class, and the others as something else. Each of the two parts is audited from
its surest end, and a person reads the rows between the two cuts. See docs/certificates.md.
"""

from bisect import bisect_right
from fractions import Fraction
from math import ceil, floor, sqrt
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.review.audit import (
    NO_AUDIT,
    UNDECIDABLE,
    Audit,
    AuditPlan,
    audit_rate,
    plan_audit,
)

ANY_NUMBER = 2**30  # of misses; no file has so many rows
PRECISION_SHARE = 0.3  # of the chance to fail, where precision has an audit
# A plan tries labeling the rows as the class from each of these probabilities up.
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85)
CAUTION = 0.95  # a plan counts on this share of the rows of the class that it expects to find
USED = 0.8  # about this share of a budget is used up, where there are that many misses to spare


class ClassTarget(Struct, frozen=True):
    code: int
    recall: float
    precision: float | None = None  # with none, a person confirms every row of the class

    def may_miss(self, found: float) -> int:
        """Return how many rows of the class may be missed, if so many are found."""
        recall = Fraction(str(self.recall))  # as floats, 90 * 0.1 / 0.9 is under 10
        return floor(int(found) * (1 - recall) / recall) if recall else ANY_NUMBER

    def may_be_wrong(self, delivered: float) -> int:
        """Return how many of the rows that are delivered as the class may be of another."""
        return floor(int(delivered) * (1 - Fraction(str(self.precision or 1))))


class RecallAudit(Struct, frozen=True, eq=False):
    """The rows that are not labeled as the class, from the least likely to have it."""

    rows: Ints
    chances: Floats  # of having it
    drawn: Mask
    rate: float
    confidence: float

    def allowance(self, target: ClassTarget, found: float) -> int:
        """Return the most catches that the rate allows if so many are found, or else NO_AUDIT."""
        budget = target.may_miss(found)

        def rate_for(allowance: int) -> float:
            return float(audit_rate(budget, allowance, self.confidence))

        return bisect_right(range(len(self.rows)), self.rate, key=rate_for) - 1

    def caught(self, target: ClassTarget, answers: Codes) -> Ints:
        """Return the positions of the drawn rows that have the class, or may have it."""
        may_have_it = np.isin(answers[self.rows], (target.code, UNDECIDABLE, NONE))
        return np.flatnonzero(may_have_it & self.drawn)

    def cut(self, target: ClassTarget, answers: Codes, found: float) -> int:
        """Return how many rows lie before the cut, if so many of the class are found."""
        unread = np.cumsum(answers[self.rows] == NONE)
        harmless = int(np.searchsorted(unread, target.may_miss(found), side="right"))
        caught, allowance = self.caught(target, answers), self.allowance(target, found)
        if allowance == NO_AUDIT:
            return harmless
        return max(harmless, int(caught[allowance]) if len(caught) > allowance else len(self.rows))


class ClassAudit(Struct, frozen=True, eq=False):
    target: ClassTarget
    recall: RecallAudit
    precision: Audit  # of the rows that are labeled as the class

    def delivered(self, answers: Codes) -> int:
        """Count the rows that a person gave the class, and those that keep it from the votes."""
        kept = len(self.precision.kept(answers))
        return int(np.count_nonzero(answers == self.target.code)) + kept

    def found(self, answers: Codes) -> int:
        """Return the guaranteed number of rows that are rightly delivered as the class."""
        return self.delivered(answers) - self.precision.most_misses(answers)

    def likely_found(self, answers: Codes) -> float:
        """Add the rows of the class that a person should find between the cuts."""
        recall, precision = self.recall, self.precision
        past = np.arange(len(precision.rows)) >= precision.cut(answers)
        found = self.found(answers) + (1 - precision.risks) @ (
            past & (answers[precision.rows] == NONE)
        )
        open_chances = recall.chances * (answers[recall.rows] == NONE)
        cut = recall.cut(self.target, answers, found + open_chances.sum())
        return float(found + open_chances[cut:].sum())

    def drawn_rows(self) -> Ints:
        recall, precision = self.recall, self.precision
        return np.append(recall.rows[recall.drawn], precision.rows[precision.drawn])

    def past_cuts(self, answers: Codes, hopeful: bool = False) -> Ints:
        """Return the rows between the cuts. Each that has the class moves the first cut on.

        `hopeful` leaves out those that should prove needless for that reason.
        """
        found = self.likely_found(answers) if hopeful else self.found(answers)
        cut = self.recall.cut(self.target, answers, found)
        return np.append(self.recall.rows[cut:], self.precision.rows[self.precision.cut(answers) :])

    def excess(self, answers: Codes) -> int:
        """Return by how much the limit on wrong rows is too high for the rows now delivered."""
        allowed = self.target.may_be_wrong(self.delivered(answers))
        return self.precision.most_misses(answers) - allowed

    def offsetting_rows(self, answers: Codes, is_last: bool) -> Ints:
        """Choose kept rows of the class to read, if fewer were delivered than was planned."""
        kept = self.precision.kept(answers)[::-1]
        if (excess := self.excess(answers)) <= 0:
            return kept[:0]
        precision = self.target.precision or 1
        # After so many, too few would be left to exceed the target.
        certain = ceil((len(kept) - self.target.may_be_wrong(self.delivered(answers))) / precision)
        errors = excess / precision
        likely = np.searchsorted(np.cumsum(self.precision.risks[kept]), errors + 2 * sqrt(errors))
        return self.precision.rows[
            kept[: certain + 1 if is_last else min(certain, int(likely)) + 1]
        ]

    def least_recall(self, answers: Codes) -> float:
        """Return the guaranteed recall, if every undecidable row is a missed one of the class."""
        found = self.found(answers)
        undecidable = int(np.count_nonzero(answers == UNDECIDABLE))
        missed = int(np.count_nonzero(answers[self.recall.rows] == NONE)) + undecidable
        if not found:
            return float(not missed)
        return max(self.target.recall - undecidable / found, found / (found + missed))


class ClassPlan(NamedTuple):
    """How to audit rows that are in order of rising probability of the class."""

    target: ClassTarget
    split: int  # the rows from here on are labeled as the class
    recall: AuditPlan
    precision: AuditPlan
    missed: int  # the two budgets that the plan counts on
    wrong: int
    recall_risk: float  # the chance to fail that is left to the recall's audit

    @property
    def labels(self) -> float:
        return self.recall.labels + self.precision.labels

    @classmethod
    def cheapest(
        cls, target: ClassTarget, chances: Floats, found: int, risk: float, thresholds: Floats
    ) -> Self:
        """`found` rows are known to have the class, and `risk` is the chance to fail."""
        splits = {len(chances)}
        if target.precision is not None:
            splits.update(np.searchsorted(chances, thresholds).tolist())
        plans = (
            cls.at(split, target, chances, found, risk, share)
            for split in sorted(splits, reverse=True)
            for share in ((0.0, PRECISION_SHARE) if split < len(chances) else (0.0,))
        )
        return min(plans, key=lambda plan: plan.labels)

    @classmethod
    def at(
        cls, split: int, target: ClassTarget, chances: Floats, found: int, risk: float, share: float
    ) -> Self:
        """Plan for one split, where the precision's audit has this share of the chance to fail."""
        low, errors = chances[:split], 1 - chances[split:][::-1]
        size = found + float(chances.sum())
        right = size - min(float(low.sum()), USED * (1 - target.recall) * size)
        precision = target.precision or 1
        likely_wrong = min(float(errors.sum()), right * (1 - precision) / precision)
        wrong = min(target.may_be_wrong(CAUTION * (right + likely_wrong / 2)), len(errors))
        if share:
            by_precision = plan_audit(errors, wrong, 1 - share * risk)
        else:
            by_precision = AuditPlan(NO_AUDIT, 0.0, wrong, len(errors) - wrong)
        # The limit on wrong rows is taken off those found, however few are in truth wrong.
        coming = right - found - (wrong - float(errors[: by_precision.cut].sum()))
        proven = found + CAUTION * coming - sqrt(abs(coming))
        missed = min(target.may_miss(max(proven, found)), split)
        by_recall = plan_audit(low, missed, 1 - (1 - share) * risk)
        if by_recall.rate:  # a few unlucky draws pull the mean cut far ahead of the usual one
            usual = np.searchsorted(np.cumsum(low), (by_recall.allowance + 1) / by_recall.rate)
            by_recall = by_recall._replace(cut=max(by_recall.cut, int(usual)))
        return cls(target, split, by_recall, by_precision, missed, wrong, (1 - share) * risk)

    def freeze(self, rows: Ints, chances: Floats, keys: Floats) -> ClassAudit:
        """Draw the audits. `keys` are uniform random numbers, one for each of these rows."""
        low, high = slice(self.split), np.arange(len(rows) - 1, self.split - 1, -1)
        precision = Audit(
            rows[high],
            np.full(len(high), self.target.code, np.int8),
            (1 - chances[high]).astype(np.float32),
            keys[high] < self.precision.rate,
            self.wrong,
            self.precision.allowance,
            self.precision.rate,
        )
        rate, confidence = self.recall.rate, 1 - self.recall_risk
        drawn = keys[low] < rate
        recall = RecallAudit(rows[low], chances[low].astype(np.float32), drawn, rate, confidence)
        return ClassAudit(self.target, recall, precision)
