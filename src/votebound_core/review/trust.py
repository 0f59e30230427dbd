"""The test that a person's labels in a batch bear some relation to the votes.

It stops a column that was filled down or pasted in the wrong order. The votes may be poor, and a
batch may hold only hard rows, so it asks for plain evidence.
"""

import numpy as np
from scipy.special import bdtrc

from votebound_core.data.agreement import agreement
from votebound_core.data.votes import (
    Codes,
    Floats,
    Mask,
    Votes,
    dense,
    take_columns,
    votes_per_labeler,
)
from votebound_core.review.slips import SURE

FEWEST_ROWS = 20
FEWEST_ALIKE = 200  # where all the sure rows expect the same class
FEWEST_AGAINST, SHARE_AGAINST = 8, 0.35  # of the sure rows, so many must go against the votes
UNLIKELY = 1e-4  # and that must be this unlikely even at twice the claimed risk
LEAST_KAPPA = 0.1  # labels that agree with the votes this far beyond chance are related to them
ONE_CLASS = 0.98  # a batch is filled with one class from this share up,
OTHERS_EXPECTED = 0.3  # and that is suspect if this share of other classes was expected
UNLIKELY_ONE_CLASS = 1e-6  # and it was this unlikely; rows with the same votes tend to err together
MOST_ROWS, MOST_LABELERS = 2000, 48


def are_unrelated(
    labels: Codes, expected: Codes, risks: Floats, votes: Votes, rough: bool, is_rare: bool = False
) -> bool:
    """Judge the classes that a person gave some rows. `rough` risks come from no fitted model.

    With `is_rare`, the user seeks a class that a first batch may well lack.
    """
    if len(labels) < FEWEST_ROWS:
        return False
    commonest = np.bincount(labels).argmax()
    if np.mean(labels == commonest) >= ONE_CLASS and not (rough and is_rare):
        if _lacks_other_classes(expected == commonest, risks):
            return True
        if not rough:
            return False
    if rough and 0 < np.count_nonzero(labels != commonest) < FEWEST_AGAINST:
        return False  # too few of the other classes to show which labelers follow them
    sure = risks < SURE
    if not rough and sure.sum() < FEWEST_ALIKE and len(np.unique(expected[sure])) < 2:
        return False  # a model may well be wrong about one small kind of row
    return _go_against(labels[sure], expected[sure], risks[sure]) and not _follow_any(labels, votes)


def _lacks_other_classes(is_expected: Mask, risks: Floats) -> bool:
    """Judge rows that all got one class, which the votes expected on some of them."""
    if np.where(is_expected, risks, 1 - risks).mean() < OTHERS_EXPECTED:
        return False
    # A model with few labels overstates its risks, so the rows that agree get half of theirs.
    return bool(np.where(is_expected, 1 - risks / 2, risks).prod() <= UNLIKELY_ONE_CLASS)


def _go_against(labels: Codes, expected: Codes, risks: Floats) -> bool:
    against = int(np.count_nonzero(labels != expected))
    if against < max(FEWEST_AGAINST, SHARE_AGAINST * len(labels)):
        return False
    if bdtrc(against - 1, len(labels), 2 * float(risks.mean())) > UNLIKELY:
        return False
    by_chance = 1 - sum(np.mean(labels == c) * np.mean(expected == c) for c in np.unique(labels))
    return bool(against / len(labels) > (1 - LEAST_KAPPA) * by_chance)


def _follow_any(labels: Codes, votes: Votes) -> bool:
    """Say whether the labels are related to single labelers, which their majority can hide."""
    votes, labels = votes[:MOST_ROWS], labels[:MOST_ROWS]
    busiest = np.sort(np.argsort(-votes_per_labeler(votes), kind="stable")[:MOST_LABELERS])
    table = np.column_stack([dense(take_columns(votes, busiest)), labels])
    pairs = np.zeros((table.shape[1],) * 2, dtype=bool)
    pairs[-1, :-1] = True
    return agreement(table).beats_chance(pairs)
