"""The rounds of a review: given what has been drawn and answered, what to ask for next.

`answers` has an entry for each row: a class that a person gave, UNDECIDABLE or NONE.
"""

import zlib
from fractions import Fraction
from math import ceil, floor, sqrt
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Votes
from votebound_core.review.audit import NO_AUDIT, UNDECIDABLE, Audit, AuditPlan, plan_audit
from votebound_core.review.risk import FEWEST_LABELS, assess

LEARNING_BATCHES = 4
MOST_BATCHES = 8
FIRST_LABELS = (30, 200)  # the square root of the number of rows, kept within these
FEWEST_RANDOM = 10  # in the first batch, however much gold there is, since that may be biased
FEWEST_ROWS = 20  # a smaller learning batch is not worth a round
LARGE_AUDIT = 200  # labels still to come
LEARNING_SHARE = 0.25  # of the rows past the planned cut
GROWTH = 3  # a learning batch is at most this many times the labels so far
OTHER_TARGETS = (0.01, 0.02, 0.05, 0.1, 0.2)

# Learning batches, the audit, rows that were left out of it and then lost their answers, the rows
# past the cut, and rows that make up for undecidable ones.
Stage = Literal["learn", "audit", "withdrawn", "rest", "offset"]


class Goal(Struct, frozen=True):
    target_error: float
    confidence: float = 0.95
    seed: int = 0

    def budget(self, n_rows: int) -> int:
        """Return how many wrong labels may be delivered. As floats, 0.29 * 100 is under 29."""
        return floor(Fraction(str(self.target_error)) * n_rows)


class Batch(Struct, frozen=True, eq=False):
    stage: Stage
    rows: Ints


class Estimate(Struct, frozen=True):
    target_error: float
    human_labels: int  # in all


class ReviewProgress(Struct, frozen=True, eq=False):
    """All that has been drawn or frozen. Only `after_withdrawal` ever takes any of it back."""

    goal: Goal
    batches: tuple[Batch, ...] = ()
    audit: Audit | None = None
    estimates: tuple[Estimate, ...] = ()
    rough: bool = True  # the estimates come from the votes alone
    superseded: int = 0  # so many batches were drawn before the review last began afresh

    @property
    def n_rounds(self) -> int:
        """How many batches have been drawn since the review last began."""
        return len(self.batches) - self.superseded

    def awaited(self, answers: Codes) -> Ints:
        """Return the rows of the last batch that still need an answer."""
        if not self.n_rounds:
            return np.zeros(0, dtype=int)
        last = self.batches[-1]
        rows = last.rows[answers[last.rows] == NONE]
        # A correction can make part of a batch needless.
        if self.audit and last.stage == "rest":
            return np.intersect1d(rows, self.audit.rows[self.audit.cut(answers) :])
        return rows[:0] if last.stage == "offset" and self.excess(answers) <= 0 else rows

    def most_wrong(self, answers: Codes) -> int:
        """Return the guaranteed limit on the rows delivered wrong or undecidable, once done."""
        unsure = int(np.count_nonzero(answers < 0))
        return min(unsure, self.goal.budget(len(answers)) + max(0, self.excess(answers)))

    def excess(self, answers: Codes) -> int:
        """Return by how many rows the undecidable ones take the limit past the target."""
        assert self.audit is not None
        undecidable = int(np.count_nonzero(answers == UNDECIDABLE))
        return self.audit.most_wrong(answers) + undecidable - self.goal.budget(len(answers))


def advance(
    progress: ReviewProgress, votes: Votes, answers: Codes, n_classes: int
) -> ReviewProgress:
    """Draw the next batch, if none is awaited. The review is done if none is awaited after that."""
    waiting = len(progress.awaited(answers)) > 0
    if progress.audit is None and not (waiting and progress.estimates):
        progress = _learn(progress, votes, answers, n_classes, waiting)
    if progress.audit is None or waiting:
        return progress
    audit = progress.audit
    if len(rows := _unanswered(audit.rows[audit.drawn], answers)):
        return _asking(progress, "audit", rows)
    if len(rows := audit.left_out(answers)):
        return _asking(progress, "withdrawn", rows)
    if len(rows := _unanswered(audit.rows[audit.cut(answers) :], answers)):
        return _asking(progress, "rest", rows)
    if len(rows := _offsetting_rows(progress, audit, answers)):
        return _asking(progress, "offset", rows)
    return progress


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
    if audit.allowance == NO_AUDIT:
        given_up = float(len(progress.awaited(answers)))
    elif np.isin(answered_since, audit.rows).any():
        return progress
    else:
        given_up = audit.rate * len(audit.rows)  # not the number drawn, on which nothing may depend
    if len(audit.left_out(answers)) <= max(given_up, FEWEST_ROWS):
        return progress
    return ReviewProgress(progress.goal, progress.batches, superseded=len(progress.batches))


def _learn(
    progress: ReviewProgress, votes: Votes, answers: Codes, n_classes: int, waiting: bool
) -> ReviewProgress:
    """Fit on the answers so far, and then draw either another learning batch or the audit."""
    goal, random = progress.goal, _random(progress, answers)
    labels, risks = assess(votes, answers, n_classes, random)
    rows = random.permutation(np.flatnonzero(answers == NONE))  # so that ties fall at random
    rows = rows[np.argsort(risks[rows], kind="stable")]
    labels, risks = labels[rows], risks[rows]
    budget, plan = _plan(goal, risks, answers)
    chosen = _learning_rows(progress, rows, plan, answers, random)
    progress = replace(progress, estimates=_estimates(goal, risks, answers), rough=_few(answers))
    if waiting:
        return progress
    if len(rows) > budget and len(chosen):
        return _asking(progress, "learn", chosen)
    drawn = random.random(len(rows)) < plan.rate
    audit = Audit(rows, labels, risks.astype(np.float32), drawn, budget, plan.allowance, plan.rate)
    return replace(progress, audit=audit)


def _random(progress: ReviewProgress, answers: Codes) -> np.random.Generator:
    """Return random numbers that depend on which rows have answers, as well as on the seed.

    A review may start from the labels of an earlier one with the same seed. The same numbers would
    then draw only rows that are already labeled, and the audit would catch nothing.
    """
    answered = zlib.crc32(np.packbits(answers != NONE).tobytes())
    return np.random.default_rng([progress.goal.seed, answered, len(progress.batches)])


def _plan(goal: Goal, risks: Floats, answers: Codes) -> tuple[int, AuditPlan]:
    """Return the open rows' budget, which leaves room for undecidable rows, and the plan for it."""
    budget = goal.budget(len(answers))
    plan = plan_audit(risks, budget, goal.confidence)
    if not (seen := int(np.count_nonzero(answers == UNDECIDABLE))):
        return budget, plan
    coming = plan.labels * seen / np.count_nonzero(answers != NONE)
    room = seen + ceil(coming + 2 * sqrt(coming + coming**2 / seen))
    # Where there are more than that, no amount of labeling would reach the target.
    budget = max(budget - room, budget // 4)
    return budget, plan_audit(risks, budget, goal.confidence)


def _estimates(goal: Goal, risks: Floats, answers: Codes) -> tuple[Estimate, ...]:
    answered = len(answers) - len(risks)
    targets = sorted({goal.target_error, *OTHER_TARGETS})
    plans = (_plan(replace(goal, target_error=each), risks, answers)[1] for each in targets)
    return tuple(
        Estimate(target, answered + round(plan.labels))
        for target, plan in zip(targets, plans, strict=True)
    )


def _learning_rows(
    progress: ReviewProgress,
    rows: Ints,
    plan: AuditPlan,
    answers: Codes,
    random: np.random.Generator,
) -> Ints:
    """Choose among the rows past the planned cut, which a person would have to label anyway."""
    answered, past = len(answers) - len(rows), rows[plan.cut :]
    count = int(min(LEARNING_SHARE * len(past), GROWTH * answered))
    worthwhile = count >= FEWEST_ROWS and progress.n_rounds < LEARNING_BATCHES
    worthwhile &= plan.cut > 0  # if no row can be kept, there is nothing to learn for
    chosen = random.permutation(past)[: count if worthwhile else 0]
    # The audit fixes the target. So it is never the first batch, nor a large one that follows a
    # mere guess of the cost.
    if not progress.n_rounds:
        count = max(int(np.clip(sqrt(len(answers)), *FIRST_LABELS)) - answered, FEWEST_RANDOM)
        anywhere = random.permutation(rows)[:count]
        return anywhere if _few(answers) else np.union1d(chosen, anywhere)
    guessed = progress.rough and progress.n_rounds == 1 and plan.labels > LARGE_AUDIT
    return rows[-FEWEST_ROWS:] if guessed and not worthwhile else chosen


def _few(answers: Codes) -> bool:
    return bool(np.count_nonzero(answers >= 0) < FEWEST_LABELS)


def _offsetting_rows(progress: ReviewProgress, audit: Audit, answers: Codes) -> Ints:
    """Choose the riskiest kept rows, if the errors among them should make up for the excess."""
    excess = progress.excess(answers)
    if excess <= 0 or progress.n_rounds >= MOST_BATCHES:
        return audit.rows[:0]
    kept = np.flatnonzero(answers[audit.rows] == NONE)[::-1]
    likely = np.searchsorted(np.cumsum(audit.risks[kept]), excess + 2 * sqrt(excess)) + 1
    certain = len(kept) - audit.most_wrong(answers) + excess  # too few would be left to exceed it
    count = min(int(likely), certain)
    affordable = max(FIRST_LABELS[0], int(np.count_nonzero(answers != NONE)) // 2)
    return audit.rows[kept[: count if certain <= len(kept) and count <= affordable else 0]]


def _unanswered(rows: Ints, answers: Codes) -> Ints:
    return rows[answers[rows] == NONE]


def _asking(progress: ReviewProgress, stage: Stage, rows: Ints) -> ReviewProgress:
    return replace(progress, batches=(*progress.batches, Batch(stage, np.sort(rows))))
