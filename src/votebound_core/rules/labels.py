"""The table of labels that users get."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.task import Task
from votebound_core.data.votes import (
    NONE,
    Codes,
    Floats,
    Mask,
    dense,
)
from votebound_core.rules.rule import Rule

Labels = dict[str, Sequence[Any]]  # columns by name; None is an empty cell
DIGITS = 6  # of a probability


def label_task(rule: Rule, task: Task, every_class: bool = False) -> Labels:
    """Label every item. A row that a person has labeled keeps that label.

    `every_class` adds a column of probabilities for each class. A member that the task lacks has
    not been asked yet, and a row that needs it is left pending.
    """
    unasked = set(rule.members) - set(task.labelers)
    evidence = member_evidence(rule, task)
    known = task.true_labels() != NONE
    answers, fallback = final_labels(rule, task, evidence)
    waits_for = _waiting(rule, evidence, unasked)
    pending = waits_for != NONE
    source = np.select([known, pending, fallback], [0, 1, 2], 3)
    labels: Labels = {
        "id": task.item_ids(),
        "prediction": _named(rule.classes, np.where(pending, NONE, answers)),
        "source": _named(("gold", "pending", "fallback", "vote"), source),
    }
    if unasked:
        labels["ask"] = _named(rule.members, waits_for)
    shown = rule.classes if every_class else ()
    probabilities = _probabilities(rule, evidence, answers, known, len(shown))
    probabilities[pending] = np.nan
    names = ["probability", *(f"probability_{name}" for name in shown)]
    return labels | dict(zip(names, map(_cells, probabilities.T), strict=True))


def final_labels(rule: Rule, task: Task, evidence: Evidence) -> tuple[Codes, Mask]:
    """As `Rule.predict`, but a person's label stands where there is one."""
    answers, fallback = rule.predict(evidence)
    known = task.true_labels()
    return np.where(known == NONE, answers, known), fallback


def member_evidence(rule: Rule, task: Task) -> Evidence:
    """As `Rule.evidence_in`, but a member that the task lacks has no votes."""
    if set(rule.members) <= set(task.labelers):
        return rule.evidence_in(task)
    votes = np.full((len(task.gold), len(rule.members)), NONE, dtype=np.int8)
    confidences = np.full(votes.shape, np.nan)
    present = [at for at, member in enumerate(rule.members) if member in task.labelers]
    known = task.evidence.of_labelers([task.labelers.index(rule.members[at]) for at in present])
    votes[:, present], confidences[:, present] = dense(known.votes), known.confidence_table()
    return Evidence(votes, confidences_of_table(confidences))


def _waiting(rule: Rule, evidence: Evidence, unasked: set[str]) -> Codes:
    """For each row, the position of the first unasked member that it needs, or -1."""
    waits_for = np.full(len(evidence), NONE, dtype=np.int8)
    for at, member in enumerate(rule.members):
        if member in unasked:
            needed = rule.needs_next(evidence.of_labelers(range(at)))
            waits_for[needed & (waits_for == NONE)] = at
    return waits_for


def _probabilities(
    rule: Rule, evidence: Evidence, answers: Codes, known: Mask, n_shown: int
) -> Floats:
    """Return the probability of each row's label, and then of the first `n_shown` classes."""
    found = np.full((len(evidence), 1 + n_shown), np.nan)
    if rule.has_probabilities:
        for rows in evidence.row_blocks(len(rule.classes)):
            block = rule.probabilities(evidence[rows])
            found[rows, 0] = block[np.arange(len(block)), answers[rows]]
            found[rows, 1:] = block[:, :n_shown]
    found[known, 0] = 1.0
    found[known, 1:] = answers[known, None] == np.arange(n_shown)
    return found.round(DIGITS)


def _named(names: Sequence[str], codes: Codes) -> list[str | None]:
    return np.array([*names, None], dtype=object)[codes].tolist()  # -1 takes the last


def _cells(values: Floats) -> list[float | None]:
    return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
