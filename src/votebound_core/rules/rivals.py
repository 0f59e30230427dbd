"""The obvious other rules, whose audit errors are shown beside the chosen rule's."""

import numpy as np

from votebound_core.data.profiles import gold_record
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Mask, Votes, votes_per_labeler
from votebound_core.label_model import LabelModel
from votebound_core.rules.committee import committee_rule
from votebound_core.rules.rule import Rule
from votebound_core.rules.weighted import WeightedRule, weighted_rule


def rival_rules(
    task: Task, training: Training, model: LabelModel | None, chosen: Rule
) -> dict[str, Rule]:
    """Return the rivals by name. They are learned from the same rows as the chosen rule."""
    everyone = range(len(task.labelers))
    rivals: dict[str, Rule] = {"plain majority": committee_rule(task, training.order, everyone)}
    if (training.gold != NONE).any():
        best, flipped = best_single(training.votes, training.gold, len(training.order), 0)
        single = committee_rule(task, training.order, [best], [best] if flipped else [])
        rivals[f"best single labeler ({task.labelers[best]})"] = single
    if model and not isinstance(chosen, WeightedRule):
        rivals["weighted vote"] = weighted_rule(task, training.order, model)
    return rivals


def gold_flips(votes: Votes, gold: Codes) -> Mask:
    """Say which labelers are wrong on more than half of the gold rows that they vote on."""
    cast, wrong = gold_record(votes, gold)
    return 2 * wrong > cast


def best_single(votes: Votes, gold: Codes, n_classes: int, commonest: int) -> tuple[int, bool]:
    """Return the first labeler that is right on the most gold rows, and whether it is flipped.

    A missing vote is read as the `commonest` class, so that a labeler gains nothing by voting only
    on easy items. Flips apply to two classes only.
    """
    cast, wrong = gold_record(votes, gold)
    flipped = gold_flips(votes, gold) & (n_classes == 2)
    right = np.where(flipped, wrong, cast - wrong)
    best = int((right - votes_per_labeler(votes[gold == commonest])).argmax())
    return best, bool(flipped[best])
