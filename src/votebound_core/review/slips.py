"""People's slips: how often they happen, which labels deserve another look, and what they add.

A person slips on a row with probability s. If the votes are wrong on it with probability r, then a
label that goes against them is a slip with probability s (1 - r) / (s (1 - r) + r (1 - s)).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.review.audit import UNDECIDABLE
from votebound_core.review.log import MOST_LOOKS, AnswerLog

LIKELY_SLIP = 0.1  # a label that is likelier than this to be a slip gets a second look
SURE = 0.2  # on rows of a higher risk, a label says too little about the person
USUAL_RATE, USUAL_LOOKS = 0.03, 40  # the prior on s is worth so many looks
_RATES = np.linspace(0.0005, 0.4995, 500)  # at which the posterior is worked out


class ReviewerFigures(Struct, frozen=True, kw_only=True):
    name: str  # empty for labels that came with no name
    labels: int
    undecidable: int
    checked: int  # of those labels, on rows that had more than one look
    overturned: int
    slip_rate: float  # estimated


@dataclass(frozen=True, eq=False)
class Slips:
    """`expected` is each row's likeliest class when it was first asked for, or else NONE."""

    log: AnswerLog
    expected: Codes
    risks: Floats

    @cached_property
    def rate(self) -> float:
        """The posterior mean of the share of looks that are slips."""
        return self._rate(self.log.looks.entries)

    @cached_property
    def chances(self) -> Floats:
        """For each row with one look, the probability that its label is a slip, and otherwise 0."""
        log, s, r = self.log, self.rate, self.risks
        is_against = log.answers != self.expected
        slip = s * np.where(is_against, 1 - r, r)
        honest = (1 - s) * np.where(is_against, r, 1 - r)
        return np.where(self._unchecked, slip / (slip + honest), 0)

    def doubted(self) -> Ints:
        """Return the rows whose only label goes against the votes, and may well be a slip."""
        return np.flatnonzero((self.chances > LIKELY_SLIP) & (self.log.answers != self.expected))

    def reviewers(self) -> Iterator[ReviewerFigures]:
        log, entries = self.log, self.log.looks.entries
        names = log.reviewers_at(entries)
        for name in sorted(set(names)):
            own = entries[names == name]
            checked, overturned = self._checked(own)
            yield ReviewerFigures(
                name=name,
                labels=len(own),
                undecidable=int(np.count_nonzero(log.labels[own] == UNDECIDABLE)),
                checked=checked,
                overturned=overturned,
                slip_rate=self._rate(own),
            )

    @cached_property
    def _unchecked(self) -> Mask:
        """The rows that rest on one look. A label that a person went back to has had a second."""
        log = self.log
        is_single = log.rests_on_looks & (log.looks.counts == 1) & ~log.was_revised
        return is_single & (log.answers >= 0) & (self.expected != NONE)

    def _checked(self, entries: Ints) -> tuple[int, int]:
        """Count those of these looks that others have settled, and those that they overturned."""
        log = self.log
        rows, labels = log.rows[entries], log.labels[entries]
        is_checked = (log.looks.counts[rows] > 1) & ~log.looks.is_tied[rows] & (labels >= 0)
        return int(is_checked.sum()), int(np.sum(is_checked & (labels != log.answers[rows])))

    def _rate(self, entries: Ints) -> float:
        checked, overturned = self._checked(entries)
        rows = self.log.rows[entries]
        rows = rows[self._unchecked[rows] & (self.risks[rows] <= SURE)]
        is_against = self.log.answers[rows] != self.expected[rows]
        slips = USUAL_RATE * USUAL_LOOKS - 1 + overturned
        others = (1 - USUAL_RATE) * USUAL_LOOKS - 1 + checked - overturned
        logs = slips * np.log(_RATES) + others * np.log1p(-_RATES)
        for chosen, agrees in ((is_against, 0), (~is_against, 1)):
            # Rounding the risks leaves few distinct ones, however many rows there are.
            risks, counts = np.unique(self.risks[rows[chosen]].round(3), return_counts=True)
            against = np.outer(_RATES, 1 - risks) + np.outer(1 - _RATES, risks)
            logs += np.log(np.abs(agrees - against)) @ counts
        return float(np.average(_RATES, weights=np.exp(logs - logs.max())))


def disputed(log: AnswerLog) -> Ints:
    """Return the rows on which two looks differ, and which a third would settle."""
    looks = log.looks
    return np.flatnonzero(log.rests_on_looks & looks.is_tied & (looks.counts < MOST_LOOKS))
