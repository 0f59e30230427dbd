"""The rounds of a review: given what has been drawn and answered, what to ask for next.

Every decision is a pure function of the evidence, the seed and the answers.
`answers` has an entry for each row: a class that a person gave, UNDECIDABLE or NONE.
"""

import zlib
from math import sqrt
from typing import Literal, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.errors import InputError
from votebound_core.review.audit import NO_AUDIT, UNDECIDABLE, Audit
from votebound_core.review.class_audit import ClassAudit
from votebound_core.review.goal import Estimate, Goal
from votebound_core.review.planning import FEWEST_FIRST, FEWEST_ROWS, Forecast, has_few
from votebound_core.wording import percent

MOST_BATCHES = 8  # after so many, none is spent on a mere hope of saving labels
_NO_ROWS = np.zeros(0, dtype=int)

# Learning batches, the audit, rows that were left out of it and then lost their answers, the rows
# past the cut, rows that make up for undecidable ones, and labels to look at again.
Stage = Literal["learn", "audit", "withdrawn", "rest", "offset", "second_look"]
LAST_STAGES = ("rest", "offset", "second_look")  # little is expected after these
START_AGAIN = "start a new review with another `--out`, and pass this folder to it as `--gold`"


class EmptyPromiseError(InputError):
    """To give every row the commonest class would meet the error target."""

    def __init__(self, commonest: int, share: float) -> None:
        super().__init__(f"only about {percent(share)} of the rows lack the commonest class")
        self.commonest, self.share = commonest, share


class Batch(Struct, frozen=True, eq=False):
    stage: Stage
    rows: Ints
    again: Ints | None = None  # those of them that have a label, and are to get another look
    # For a learning batch, each row's likeliest class and its risk when the batch was drawn.
    expected: Codes | None = None
    risks: Floats | None = None
    rough: bool = False  # those came from no fitted model


class ReviewProgress(Struct, frozen=True, eq=False):
    """All that has been drawn or frozen. Only `after_withdrawal` ever takes any of it back."""

    goal: Goal
    batches: tuple[Batch, ...] = ()
    audit: Audit | None = None
    estimates: tuple[Estimate, ...] = ()
    rough: bool = True  # the estimates come from the votes alone, and are too poor to be shown
    superseded: int = 0  # so many batches were drawn before the review last began afresh
    class_size: int | None = None  # as estimated, for the class that has targets
    class_audit: ClassAudit | None = None  # frozen together with `audit`
    slip_allowance: float = 0.0  # the audits were drawn to hold with slips on this share of rows

    @property
    def n_rounds(self) -> int:
        """How many batches have been drawn since the review last began."""
        return len(self.batches) - self.superseded

    def awaited(self, answers: Codes) -> Ints:
        """Return the rows of the last batch that still need an answer."""
        if not self.n_rounds:
            return _NO_ROWS
        last = self.batches[-1]
        rows = _unanswered(last.rows, answers)
        # A correction can make part of a batch needless.
        if last.stage == "rest":
            return np.intersect1d(rows, self.past_cuts(answers))
        if last.stage == "offset" and max(self.excess(answers), self._class_excess(answers)) <= 0:
            return _NO_ROWS
        return rows

    def drawn_rows(self) -> Ints:
        """Return the rows that any of the audits has drawn."""
        assert self.audit is not None
        rows = self.audit.rows[self.audit.drawn]
        return np.union1d(rows, self.class_audit.drawn_rows()) if self.class_audit else rows

    def past_cuts(self, answers: Codes, hopeful: bool = False) -> Ints:
        """Return the rows that some audit does not let keep their labels."""
        assert self.audit is not None
        rows = self.audit.rows[self.audit.cut(answers) :]
        if self.class_audit:
            return np.union1d(rows, self.class_audit.past_cuts(answers, hopeful))
        return rows

    def expectations(self, n_rows: int) -> tuple[Codes, Floats]:
        """Return each row's likeliest class before any person saw it, or NONE, and its risk."""
        expected, risks = np.full(n_rows, NONE, np.int8), np.full(n_rows, 0.5)
        for batch in self.batches:
            if batch.expected is not None and batch.risks is not None:
                first = np.isin(batch.rows, () if batch.again is None else batch.again, invert=True)
                rows = batch.rows[first]
                expected[rows], risks[rows] = batch.expected, batch.risks
        if audit := self.audit:
            expected[audit.rows], risks[audit.rows] = audit.labels, audit.risks
        if both := self.class_audit:  # a row may be likely to have the class, yet not be given it
            likely = both.recall.chances > 0.5
            rows = both.recall.rows[likely]
            expected[rows], risks[rows] = both.target.code, 1 - both.recall.chances[likely]
        return expected, risks

    def with_goal(self, goal: Goal) -> Self:
        """Take up a new target or confidence, unless the audit was drawn for the old one."""
        old = self.goal
        if goal == old:
            return self
        if goal.seed != old.seed:
            raise InputError(f"this review began with `--seed {old.seed}`, which cannot change")
        if self.audit is not None:
            raise InputError(
                "the audit was drawn for the targets and the confidence as they were, which can no "
                f"longer change; go on without those options, or {START_AGAIN}"
            )
        return replace(self, goal=goal, estimates=())

    def expected_labels(self, answers: Codes) -> int | None:
        """Return how many rows a person is likely to label in all, or None if it is too early."""
        answered = int(np.count_nonzero(answers != NONE))
        awaited = self.awaited(answers)
        if not len(awaited):
            return answered
        left_out = self.audit.left_out(answers) if self.audit else _NO_ROWS
        certain = answered + len(np.union1d(awaited, left_out))
        if self.batches[-1].stage in LAST_STAGES:
            return certain
        if self.rough:
            return None
        [own] = filter(self.goal.is_that_of, self.estimates)
        return max(certain, own.human_labels)

    def most_wrong(self, answers: Codes) -> int:
        """Return the guaranteed limit on the rows delivered wrong or undecidable, once done."""
        unsure = int(np.count_nonzero(answers < 0))
        return min(unsure, self.goal.budget(len(answers)) + max(0, self.excess(answers)))

    def excess(self, answers: Codes) -> int:
        """Return by how many rows the undecidable ones take the limit past the target."""
        assert self.audit is not None
        undecidable = int(np.count_nonzero(answers == UNDECIDABLE))
        return self.audit.most_misses(answers) + undecidable - self.goal.budget(len(answers))

    def _class_excess(self, answers: Codes) -> int:
        return self.class_audit.excess(answers) if self.class_audit else 0


def advance(
    progress: ReviewProgress, evidence: Evidence, answers: Codes, n_classes: int, slips: float = 0
) -> ReviewProgress:
    """Draw the next batch, if none is awaited. The review is done if none is awaited after that.

    An audit is drawn to allow for `slips`, the share of a person's answers that are slips.
    """
    waiting = len(progress.awaited(answers)) > 0
    needs_fit = not waiting or not progress.estimates
    if progress.audit is None and needs_fit:
        progress = _learn(progress, evidence, answers, n_classes, waiting, slips)
    if progress.audit is None or waiting:
        return progress
    audit = progress.audit
    if len(rows := _unanswered(progress.drawn_rows(), answers)):
        return _asking(progress, "audit", rows)
    if len(rows := audit.left_out(answers)):
        return _asking(progress, "withdrawn", rows)
    is_first = not progress.n_rounds or progress.batches[-1].stage not in LAST_STAGES
    for hopeful in (is_first, False):
        if len(rows := _unanswered(progress.past_cuts(answers, hopeful), answers)):
            return _asking(progress, "rest", rows)
    rows = _offsetting_rows(progress, audit, answers)
    if progress.class_audit:
        is_last = progress.n_rounds >= MOST_BATCHES
        rows = np.union1d(rows, progress.class_audit.offsetting_rows(answers, is_last))
    return _asking(progress, "offset", rows) if len(rows) else progress


def after_withdrawal(
    progress: ReviewProgress, answers: Codes, answered_since: Ints
) -> ReviewProgress:
    """Begin afresh if that is safe, and likely to cost less than asking for the withdrawn rows.

    `answered_since` are the rows that have had an answer at any time since the audit was frozen.
    Once a result of the audit may have been seen, a second draw would be a second chance to fail.
    """
    audit = progress.audit
    if audit is None:
        return replace(progress, estimates=())
    if audit.allowance == NO_AUDIT and progress.class_audit is None:
        given_up = float(len(progress.awaited(answers)))
    elif np.isin(answered_since, audit.rows).any():
        return progress
    else:
        given_up = audit.rate * len(audit.rows)  # not the number drawn, on which nothing may depend
    if len(audit.left_out(answers)) <= max(given_up, FEWEST_ROWS):
        return progress
    return ReviewProgress(progress.goal, progress.batches, superseded=len(progress.batches))


def _learn(
    progress: ReviewProgress,
    evidence: Evidence,
    answers: Codes,
    n_classes: int,
    waiting: bool,
    slips: float,
) -> ReviewProgress:
    """Fit on the answers so far, and then draw either another learning batch or the audit."""
    goal = progress.goal
    random = _random(progress, answers)
    forecast = Forecast.of(goal, evidence, answers, n_classes, random, slips)
    chosen = forecast.learning_rows(progress.n_rounds, progress.rough, random)
    progress = replace(
        progress,
        estimates=forecast.estimates(),
        rough=has_few(answers),
        class_size=forecast.class_size(),
    )
    if waiting:
        return progress
    if len(chosen):
        rows = np.sort(chosen)
        batch = Batch("learn", rows, None, *forecast.expectations(rows), rough=progress.rough)
        return replace(progress, batches=(*progress.batches, batch))
    if goal.for_class is None and len(forecast.rows) and not has_few(answers):
        commonest, share = forecast.minority_share()
        if share <= (goal.target_error or 0):
            raise EmptyPromiseError(commonest, share)
    audit, class_audit = forecast.freeze(random)
    return replace(progress, audit=audit, class_audit=class_audit, slip_allowance=slips)


def _random(progress: ReviewProgress, answers: Codes) -> np.random.Generator:
    """Return random numbers that depend on which rows have answers, as well as on the seed.

    A review may start from the labels of an earlier one with the same seed. The same numbers would
    then draw only rows that are already labeled, and the audit would catch nothing.
    """
    answered = zlib.crc32(np.packbits(answers != NONE).tobytes())
    return np.random.default_rng([progress.goal.seed, answered, len(progress.batches)])


def _offsetting_rows(progress: ReviewProgress, audit: Audit, answers: Codes) -> Ints:
    """Choose the riskiest kept rows, if the errors among them should make up for the excess."""
    excess = progress.excess(answers)
    if excess <= 0 or progress.n_rounds >= MOST_BATCHES:
        return _NO_ROWS
    kept = np.flatnonzero(answers[audit.rows] == NONE)[::-1]
    likely = np.searchsorted(np.cumsum(audit.risks[kept]), excess + 2 * sqrt(excess)) + 1
    # After so many, too few rows would be left to exceed the target.
    certain = len(kept) - audit.most_misses(answers) + excess
    count = min(int(likely), certain)
    affordable = max(FEWEST_FIRST, int(np.count_nonzero(answers != NONE)) // 2)
    if certain > len(kept) or count > affordable:
        return _NO_ROWS
    return audit.rows[kept[:count]]


def _unanswered(rows: Ints, answers: Codes) -> Ints:
    return rows[answers[rows] == NONE]


def _asking(progress: ReviewProgress, stage: Stage, rows: Ints) -> ReviewProgress:
    return replace(progress, batches=(*progress.batches, Batch(stage, np.sort(rows))))
