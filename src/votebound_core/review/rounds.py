"""The rounds of a review: given what has been drawn and answered, what to ask for next.

Every decision is a pure function of the evidence, the seed and the log of answers.
`answers` has an entry for each row: a class that a person gave, UNDECIDABLE or NONE.
"""

import zlib
from math import ceil, sqrt
from typing import Literal, NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.errors import InputError
from votebound_core.review.audit import (
    NO_AUDIT,
    UNDECIDABLE,
    Audit,
    AuditPlan,
    ErrorTarget,
    Target,
    plan_audit,
)
from votebound_core.review.log import AnswerLog
from votebound_core.review.risk import FEWEST_LABELS, assess
from votebound_core.wording import level

MOST_BATCHES = 8
FEWEST_FIRST, MOST_FIRST = 30, 200  # the first batch is the root of the rows, kept within these
FEWEST_RANDOM = 10  # in the first batch, however much gold there is, since that may be biased
FEWEST_ROWS = 20  # a smaller learning batch is not worth a round
LARGE_AUDIT = 200  # labels still to come
GROWTH = 3  # a learning batch is at most this many times the labels so far
OTHER_TARGETS = (0.01, 0.02, 0.05, 0.1, 0.2)
_NO_ROWS = np.zeros(0, dtype=int)

# Learning batches, the audit, rows that were left out of it and then lost their answers, the rows
# past the cut, and rows that make up for undecidable ones.
Stage = Literal["learn", "audit", "withdrawn", "rest", "offset"]
LAST_STAGES = ("rest", "offset")  # no batch is expected after these
START_AGAIN = "start a new review with another `--out`, and pass this folder to it as `--gold`"


class Pace(NamedTuple):
    """How a review learns before its audit."""

    batches: int
    share: float  # of the rows past the planned cut, in each batch
    hope: float  # that cut is planned as if learning would take the risks to this part of them
    fewest: int  # rows in a batch, wherever the cut is, until there are twice as many labels


# Text and embeddings go on gaining from labels long after the votes' weights have settled.
VOTES_PACE, CONTENT_PACE = Pace(4, 0.25, 1.0, 0), Pace(5, 0.4, 0.7, 50)


class Goal(Struct, frozen=True):
    target_error: float
    confidence: float = 0.95
    seed: int = 0

    @property
    def target(self) -> Target:
        return ErrorTarget(self.target_error)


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
    rough: bool = True  # the estimates come from the votes alone, and are too poor to be shown
    superseded: int = 0  # so many batches were drawn before the review last began afresh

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
        if self.audit and last.stage == "rest":
            return np.intersect1d(
                rows, self.audit.rows[self.audit.cut(self.goal.target, answers) :]
            )
        if last.stage == "offset" and self.excess(answers) <= 0:
            return _NO_ROWS
        return rows

    def with_goal(self, goal: Goal) -> Self:
        """Take up a new target or confidence, unless the audit was drawn for the old one."""
        old = self.goal
        if goal == old:
            return self
        if goal.seed != old.seed:
            raise InputError(f"this review began with `--seed {old.seed}`, which cannot change")
        if self.audit is not None:
            raise InputError(
                f"the audit was drawn for `--target-error {level(old.target_error)}` and "
                f"`--confidence {old.confidence}`, which can no longer change; go on with those, "
                f"or {START_AGAIN}"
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
        [own] = (each for each in self.estimates if each.target_error == self.goal.target_error)
        return max(certain, own.human_labels)

    def most_wrong(self, answers: Codes) -> int:
        """Return the guaranteed limit on the rows delivered wrong or undecidable, once done."""
        unsure = int(np.count_nonzero(answers < 0))
        return min(unsure, self.goal.target.budget(answers) + max(0, self.excess(answers)))

    def excess(self, answers: Codes) -> int:
        """Return by how many rows the undecidable ones take the limit past the target."""
        assert self.audit is not None
        undecidable = int(np.count_nonzero(answers == UNDECIDABLE))
        target = self.goal.target
        return self.audit.most_misses(target, answers) + undecidable - target.budget(answers)


class Review(Struct, frozen=True, eq=False, kw_only=True):
    """The log of answers, and what has been drawn on the strength of it."""

    classes: tuple[str, ...]  # a new class is added at the end, so that no code changes
    log: AnswerLog
    progress: ReviewProgress
    frozen_at: int = 0  # how many entries the log had when the audit was frozen

    def awaited(self) -> Ints:
        return self.progress.awaited(self.log.answers)

    def with_log(self, log: AnswerLog) -> Self:
        """Take up a longer log, and what follows if it has withdrawn a row's only answer."""
        progress = self.progress
        if log.has_withdrawn(self.log):
            progress = after_withdrawal(progress, log.answers, log.rows[self.frozen_at :])
        return replace(self, log=log, progress=progress)

    def advanced(self, evidence: Evidence) -> Self:
        """Draw the next batch, if one is due."""
        frozen_at = self.frozen_at if self.progress.audit else len(self.log.rows)
        progress = advance(self.progress, evidence, self.log.answers, len(self.classes))
        return replace(self, progress=progress, frozen_at=frozen_at)

    def delivered(self) -> tuple[Codes, Floats]:
        """Return each row's label once the review is done, and the probability that it is right."""
        audit = self.progress.audit
        assert audit is not None
        labels = self.log.answers.copy()
        probabilities = np.ones(len(labels))
        kept = labels[audit.rows] == NONE
        labels[audit.rows[kept]] = audit.labels[kept]
        probabilities[audit.rows[kept]] -= audit.risks[kept]
        return labels, probabilities


def advance(
    progress: ReviewProgress, evidence: Evidence, answers: Codes, n_classes: int
) -> ReviewProgress:
    """Draw the next batch, if none is awaited. The review is done if none is awaited after that."""
    waiting = len(progress.awaited(answers)) > 0
    needs_fit = not waiting or not progress.estimates
    if progress.audit is None and needs_fit:
        progress = _learn(progress, evidence, answers, n_classes, waiting)
    if progress.audit is None or waiting:
        return progress
    audit = progress.audit
    if len(rows := _unanswered(audit.rows[audit.drawn], answers)):
        return _asking(progress, "audit", rows)
    if len(rows := audit.left_out(answers)):
        return _asking(progress, "withdrawn", rows)
    if len(rows := _unanswered(audit.rows[audit.cut(progress.goal.target, answers) :], answers)):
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
    progress: ReviewProgress, evidence: Evidence, answers: Codes, n_classes: int, waiting: bool
) -> ReviewProgress:
    """Fit on the answers so far, and then draw either another learning batch or the audit."""
    goal = progress.goal
    random = _random(progress, answers)
    labels, risks = assess(evidence, answers, n_classes, random)
    rows = random.permutation(np.flatnonzero(answers == NONE))  # so that ties fall at random
    rows = rows[np.argsort(risks[rows], kind="stable")]
    labels, risks = labels[rows], risks[rows]
    budget, plan = _plan(goal, risks, answers)
    pace = CONTENT_PACE if evidence.has_content else VOTES_PACE
    hoped = _plan(goal, pace.hope * risks, answers)[1]
    chosen = _learning_rows(progress, pace, rows, hoped, answers, random)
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
    budget = goal.target.budget(answers)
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
    pace: Pace,
    rows: Ints,
    plan: AuditPlan,
    answers: Codes,
    random: np.random.Generator,
) -> Ints:
    """Choose among the rows past the planned cut, which a person would have to label anyway."""
    answered = len(answers) - len(rows)
    past = rows[plan.cut :]
    if answered < 2 * pace.fewest and len(past) < pace.fewest:
        past = rows[-pace.fewest :]
    count = int(min(max(pace.share * len(past), min(pace.fewest, len(past))), GROWTH * answered))
    # If no row can be kept, there is nothing to learn for.
    worthwhile = count >= FEWEST_ROWS and progress.n_rounds < pace.batches and plan.cut > 0
    chosen = random.permutation(past)[: count if worthwhile else 0]
    # The audit fixes the target. So it is never the first batch, nor a large one whose cost the
    # user has had no estimate of.
    if not progress.n_rounds:
        wanted = int(np.clip(sqrt(len(answers)), FEWEST_FIRST, MOST_FIRST))
        anywhere = random.permutation(rows)[: max(wanted - answered, FEWEST_RANDOM)]
        return anywhere if _few(answers) else np.union1d(chosen, anywhere)
    unannounced = progress.rough and progress.n_rounds == 1 and plan.labels > LARGE_AUDIT
    if unannounced and not worthwhile:
        return rows[-FEWEST_ROWS:]
    return chosen


def _few(answers: Codes) -> bool:
    return bool(np.count_nonzero(answers >= 0) < FEWEST_LABELS)


def _offsetting_rows(progress: ReviewProgress, audit: Audit, answers: Codes) -> Ints:
    """Choose the riskiest kept rows, if the errors among them should make up for the excess."""
    excess = progress.excess(answers)
    if excess <= 0 or progress.n_rounds >= MOST_BATCHES:
        return _NO_ROWS
    kept = np.flatnonzero(answers[audit.rows] == NONE)[::-1]
    likely = np.searchsorted(np.cumsum(audit.risks[kept]), excess + 2 * sqrt(excess)) + 1
    # After so many, too few rows would be left to exceed the target.
    certain = len(kept) - audit.most_misses(progress.goal.target, answers) + excess
    count = min(int(likely), certain)
    affordable = max(FEWEST_FIRST, int(np.count_nonzero(answers != NONE)) // 2)
    if certain > len(kept) or count > affordable:
        return _NO_ROWS
    return audit.rows[kept[:count]]


def _unanswered(rows: Ints, answers: Codes) -> Ints:
    return rows[answers[rows] == NONE]


def _asking(progress: ReviewProgress, stage: Stage, rows: Ints) -> ReviewProgress:
    return replace(progress, batches=(*progress.batches, Batch(stage, np.sort(rows))))
