"""Planning a review from the answers so far: what it will cost, what to learn, and what to freeze.

Nothing here bears on the guarantee, apart from `Forecast.freeze`, which draws the audits.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.review.audit import UNDECIDABLE, Audit, AuditPlan, plan_audit
from votebound_core.review.class_audit import THRESHOLDS, ClassAudit, ClassPlan
from votebound_core.review.goal import Estimate, Goal
from votebound_core.review.risk import FEWEST_LABELS, assess, assess_class

FEWEST_FIRST, MOST_FIRST = 30, 200  # the first batch is the root of the rows, kept within these
FEWEST_RANDOM = 10  # in the first batch, however much gold there is, since that may be biased
FEWEST_ROWS = 20  # a smaller learning batch is not worth a round
LARGE_AUDIT = 200  # labels still to come
RARE = 0.2  # a class is rare if it is the likelier answer on less than this share of the rows
GROWTH = 3  # a learning batch is at most this many times the labels so far
OTHER_TARGETS = (0.01, 0.02, 0.05, 0.1, 0.2)
OTHER_RECALLS = (0.8, 0.9, 0.95, 0.99)


class Pace(NamedTuple):
    """How a review learns before its audit."""

    batches: int
    share: float  # of the rows past the planned cut, in each batch
    hope: float  # that cut is planned as if learning would take the risks to this part of them
    fewest: int  # rows in a batch, wherever the cut is, until there are twice as many labels


# Text and embeddings go on gaining from labels long after the votes' weights have settled.
VOTES_PACE, CONTENT_PACE = Pace(4, 0.25, 1.0, 0), Pace(5, 0.4, 0.7, 50)
CLASS_PACE = Pace(5, 0.3, 1.0, 0)


@dataclass(frozen=True, eq=False)
class Plan:
    """Positions are those among a forecast's rows."""

    labels: Codes  # that the rows would be frozen with
    risks: Floats
    order: Ints  # by rising risk
    budget: int  # of wrong labels among these rows
    error: AuditPlan
    for_class: ClassPlan | None

    def past_cuts(self) -> Ints:
        """Return the rows that a person would have to label anyway."""
        past = self.order[self.error.cut :]
        if (plan := self.for_class) is None:
            return past
        return np.union1d(past, np.arange(plan.recall.cut, len(self.order) - plan.precision.cut))

    @property
    def cost(self) -> float:
        """How many more rows a person is expected to label."""
        if (plan := self.for_class) is None:
            return self.error.labels
        past = len(self.past_cuts())
        together = past + self.error.rate * (len(self.order) - past) if self.error.labels else 0
        return max(together, self.error.labels, plan.labels)


@dataclass(frozen=True, eq=False)
class Forecast:
    """What the model makes of the open rows.

    With targets for a class, the rows are in order of rising probability of that class, and the
    labels and risks are those among the other classes.
    """

    goal: Goal
    answers: Codes
    rows: Ints
    labels: Codes
    risks: Floats
    chances: Floats | None
    pace: Pace
    slips: float  # the share of a person's looks that are slips

    @classmethod
    def of(
        cls,
        goal: Goal,
        evidence: Evidence,
        answers: Codes,
        n_classes: int,
        random: np.random.Generator,
        slips: float,
    ) -> Self:
        chances, pace = None, CONTENT_PACE if evidence.has_content else VOTES_PACE
        if target := goal.class_target:
            labels, risks, chances = assess_class(evidence, answers, n_classes, target.code, random)
            pace = CLASS_PACE
        else:
            labels, risks = assess(evidence, answers, n_classes, random)
        rows = random.permutation(np.flatnonzero(answers == NONE))  # so that ties fall at random
        rows = rows[np.argsort((risks if chances is None else chances)[rows], kind="stable")]
        chances = None if chances is None else chances[rows]
        return cls(goal, answers, rows, labels[rows], risks[rows], chances, pace, slips)

    @property
    def n_answered(self) -> int:
        return len(self.answers) - len(self.rows)

    @cached_property
    def own_plan(self) -> Plan:
        return self.plan(self.goal)

    def plan(self, goal: Goal, hope: float = 1.0) -> Plan:
        labels, risks, order = self.labels, self.risks, np.arange(len(self.rows))
        confidence, for_class = goal.confidence, None
        # Two slips in three looks make even the surest row seem wrong, so the audits need room.
        double_slips = 2 * self.slips**2
        if (target := goal.class_target) and self.chances is not None:
            thresholds = np.array(THRESHOLDS)
            if goal.target_error is not None:
                confidence, thresholds = (1 + confidence) / 2, np.array([0.5])
            found = int(np.count_nonzero(self.answers == target.code))
            seen = self.chances + double_slips * (1 - 2 * self.chances)
            for_class = ClassPlan.cheapest(target, seen, found, 1 - confidence, thresholds)
            has_class = order >= for_class.split
            labels = np.where(has_class, np.int8(target.code), labels)
            risks = 1 - np.where(has_class, self.chances, (1 - self.chances) * (1 - risks))
            order = np.argsort(risks, kind="stable")
        apparent = hope * risks[order] + double_slips
        budget, error = self._plan_for_error(goal, apparent, confidence)
        return Plan(labels, risks, order, budget, error, for_class)

    def _plan_for_error(
        self, goal: Goal, risks: Floats, confidence: float
    ) -> tuple[int, AuditPlan]:
        """Return the open rows' budget, which leaves room for undecidable rows, and its plan."""
        budget = goal.budget(len(self.answers))
        plan = plan_audit(risks, budget, confidence)
        if not (seen := int(np.count_nonzero(self.answers == UNDECIDABLE))):
            return budget, plan
        coming = plan.labels * seen / self.n_answered
        room = seen + ceil(coming + 2 * sqrt(coming + coming**2 / seen))
        # Where there are more than that, no amount of labeling would reach the target.
        budget = max(budget - room, budget // 4)
        return budget, plan_audit(risks, budget, confidence)

    def estimates(self) -> tuple[Estimate, ...]:
        """Estimate the cost of the goal, and of the same with other recalls or else errors."""
        goal = self.goal
        if target := goal.class_target:
            recalls = sorted({target.recall, *OTHER_RECALLS}, reverse=True)
            goals = [replace(goal, for_class=replace(target, recall=each)) for each in recalls]
        else:
            errors = sorted({goal.target_error or 0, *OTHER_TARGETS})
            goals = [replace(goal, target_error=each) for each in errors]
        return tuple(
            Estimate(
                each.target_error,
                self.n_answered + round((self.own_plan if each == goal else self.plan(each)).cost),
                each.class_target.recall if each.class_target else None,
            )
            for each in goals
        )

    def expectations(self, rows: Ints) -> tuple[Codes, Floats]:
        """Return the likeliest class of each of these sorted rows, and its risk."""
        places = np.flatnonzero(np.isin(self.rows, rows))
        places = places[np.argsort(self.rows[places])]
        labels, sure = self.labels[places], 1 - self.risks[places]
        if (target := self.goal.class_target) and self.chances is not None:
            chances = self.chances[places]
            sure *= 1 - chances
            labels = np.where(chances > sure, np.int8(target.code), labels)
            sure = np.maximum(chances, sure)
        return labels, (1 - sure).astype(np.float32)

    def class_size(self) -> int | None:
        """Estimate how many rows have the class that has targets."""
        if (target := self.goal.class_target) is None or self.chances is None:
            return None
        return round(np.count_nonzero(self.answers == target.code) + self.chances.sum())

    def minority_share(self) -> tuple[int, float]:
        """Return the commonest class, and the estimated share of the rows that have another."""
        known = self.answers[self.answers >= 0]
        commonest = int(np.bincount(np.append(known, self.labels)).argmax())
        has_it = self.labels == commonest
        others = np.where(has_it, self.risks, 1 - self.risks).sum() + np.sum(known != commonest)
        return commonest, float(others / len(self.answers))

    def learning_rows(self, n_rounds: int, was_rough: bool, random: np.random.Generator) -> Ints:
        """Choose the next learning batch, or no rows if it is time for the audit."""
        pace, answered = self.pace, self.n_answered
        plan = self.own_plan if pace.hope == 1 else self.plan(self.goal, pace.hope)
        if not plan.cost:
            return self.rows[:0]
        past = self.rows[plan.past_cuts()]
        # If no row can be kept, there is nothing to learn for.
        can_gain = plan.error.cut > 0 and n_rounds < pace.batches
        if answered < 2 * pace.fewest and len(past) < pace.fewest:
            past = self.rows[-pace.fewest :]
        wanted = max(pace.share * len(past), min(pace.fewest, len(past)))
        count = int(min(wanted, GROWTH * answered))
        worthwhile = can_gain and count >= FEWEST_ROWS
        chosen = self._some_of(past, count if worthwhile else 0, random)
        # The audit fixes the target. So it is never the first batch, nor a large one whose cost the
        # user has had no estimate of.
        if not n_rounds:
            first = int(np.clip(sqrt(len(self.answers)), FEWEST_FIRST, MOST_FIRST))
            anywhere = self._some_of(self.rows, max(first - answered, FEWEST_RANDOM), random)
            return anywhere if has_few(self.answers) else np.union1d(chosen, anywhere)
        unannounced = was_rough and n_rounds == 1 and plan.cost > LARGE_AUDIT
        return self.rows[-FEWEST_ROWS:] if unannounced and not worthwhile else chosen

    def _some_of(self, rows: Ints, count: int, random: np.random.Generator) -> Ints:
        """Choose at random, but for a rare class take half from the end, where it is likeliest.

        Each row of the class that is found before the audit lowers the audit's rate.
        """
        is_rare = self.chances is not None and np.mean(self.chances > 0.5) < RARE
        likeliest = min(count // 2, len(rows)) if is_rare else 0
        others, end = np.split(rows, [len(rows) - likeliest])
        return np.append(random.permutation(others)[: count - likeliest], end)

    def freeze(self, random: np.random.Generator) -> tuple[Audit, ClassAudit | None]:
        """Fix the rows' labels and their order, and only then draw the audits."""
        plan, slips = self.own_plan, self.slips
        # The audits share these keys, so that a row which one of them draws can serve the others.
        # One slip hides a wrong label, and so do two on its later looks, so more rows are drawn.
        keys, order = random.random(len(self.rows)) * (1 - slips - slips**2), plan.order
        audit = Audit(
            self.rows[order],
            plan.labels[order],
            plan.risks[order].astype(np.float32),
            keys[order] < plan.error.rate,
            plan.budget,
            plan.error.allowance,
            plan.error.rate,
        )
        if plan.for_class is None or self.chances is None:
            return audit, None
        return audit, plan.for_class.freeze(self.rows, self.chances, keys)


def has_few(answers: Codes) -> bool:
    """Say whether there are too few labels to fit a model, or to estimate the cost."""
    return bool(np.count_nonzero(answers >= 0) < FEWEST_LABELS)
