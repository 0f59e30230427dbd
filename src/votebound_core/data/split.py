"""Splitting a task's rows into those that certify a rule and those that it may learn from."""

from dataclasses import dataclass, replace

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Ints, Mask, Votes, recode, tally
from votebound_core.settings import Settings

AUDIT_STREAM = 4  # keeps these keys apart from every other use of the seed
UNVOTED_CLASS_ROWS = 3


@dataclass(frozen=True, eq=False)
class Training:
    """All that a rule may be learned from: the task without its audit rows.

    Even the list and order of classes come from these rows alone. Class i here is the task's
    class `order[i]`, and class 0 is the commonest.
    """

    evidence: Evidence
    gold: Codes
    corrections: Codes | None
    order: tuple[int, ...]

    @property
    def votes(self) -> Votes:
        return self.evidence.votes

    @property
    def n_classes(self) -> int:
        return max(2, len(self.order))


def draw_audit(has_gold: Mask, groups: Ints | None, settings: Settings, rates_stated: bool) -> Mask:
    """Draw the audit rows. The draw depends on which rows were drawn, never on their answers.

    Every row has a random key of its own, and the gold rows with the lowest keys are audited. So
    more gold leaves nearly every row on its side. With groups, each group has one key, and all its
    rows go together.
    """
    units = np.arange(len(has_gold)) if groups is None else groups
    keys = np.random.default_rng([settings.seed, AUDIT_STREAM]).random(units.max(initial=0) + 1)
    labeled = np.unique(units[has_gold])
    count = max(0, min(int(settings.audit * len(labeled) + 1e-9), len(labeled) - 1))
    # Stated error rates leave nothing to estimate, so all the gold can go to the certificate
    # as long as most rows remain to show the votes.
    if rates_stated and settings.audit and 2 * len(labeled) <= len(keys):
        count = len(labeled)
    chosen = np.zeros(len(keys), dtype=bool)
    chosen[labeled[np.argsort(keys[labeled])[:count]]] = True
    return chosen[units]


def with_audit(task: Task, settings: Settings) -> Task:
    """Return the task with its audit rows drawn. Rows that were drawn before are kept."""
    if task.audit is not None:
        return task
    audit = draw_audit(task.drawn(), task.groups, settings, task.stated_errors is not None)
    return replace(task, audit=audit)


def training_rows(task: Task) -> Training:
    assert task.audit is not None, "the audit rows must be drawn before anything is learned"
    kept = np.flatnonzero(~task.audit) if task.audit.any() else slice(None)
    evidence, gold = task.evidence[kept], task.gold[kept]
    order = _by_commonness(evidence.votes, gold, task.true_labels()[kept], len(task.classes))
    corrections = None if task.corrections is None else recode(task.corrections[kept], order)
    return Training(evidence.recoded(order), recode(gold, order), corrections, order)


def _by_commonness(votes: Votes, gold: Codes, labels: Codes, n_classes: int) -> tuple[int, ...]:
    in_gold = np.bincount(gold[gold != NONE], minlength=n_classes)
    in_votes = tally(votes, n_classes).sum(axis=0, dtype=np.int64)
    labeled = np.bincount(labels[labels != NONE], minlength=n_classes)
    # A class that nobody votes for cannot be learned from a row or two, and is often a typo. As a
    # third class it would turn off the flips, so the rule does without it.
    seen = (in_votes > 0) | (labeled >= UNVOTED_CLASS_ROWS)
    if seen.sum() < 2:
        seen |= labeled > 0
    if not in_gold[seen].any():  # there would be no gold left to learn from
        seen |= in_gold > 0
    order = np.lexsort((-in_votes, -in_gold))
    return tuple(order[seen[order]].tolist()) or (0,)
