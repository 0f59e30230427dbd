"""The committee: the class that most of its members vote for."""

from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import (
    Codes,
    Floats,
    Ints,
    Mask,
    Votes,
    dense,
    flip,
    leading,
    plurality,
    tally,
)
from votebound_core.label_model import LabelModel
from votebound_core.rules.rule import Rule, require
from votebound_core.settings import COMMITTEE_METHODS

LEAST_LEAD = 1e-6  # by which the answer's probability leads where the weights would rank it lower


class CommitteeRule(Rule, frozen=True, kw_only=True, tag="committee"):
    noun: ClassVar[str] = "committee"

    flipped: tuple[str, ...] = ()  # the members whose two classes are swapped
    weights: LabelModel | None = None  # these give the probabilities, and never the answer

    def __post_init__(self) -> None:
        Rule.__post_init__(self)
        two_classes = len(self.answers) == 2
        require(self.method in COMMITTEE_METHODS, "method")
        require(bool(self.members), "committee")
        require(self.method == "joint" or len(self.answers) <= 2, "answers")
        require(set(self.flipped) <= set(self.members if two_classes else ()), "flipped")
        shape = len(self.members), max(2, len(self.answers))
        require(self.weights is None or self.weights.fits(*shape), "weights")

    @property
    def read_backwards(self) -> tuple[str, ...]:
        return self.flipped

    @property
    def has_probabilities(self) -> bool:
        return self.weights is not None

    def decide(self, evidence: Evidence) -> tuple[Codes, Mask]:
        answers, tied = plurality(self._after_flips(evidence.votes), len(self.answers))
        if self.method != "joint":  # a missing vote then counts for the commoner class
            answers = leading(self._counts(evidence.votes))[0]
        return answers, tied

    def answer_probabilities(self, evidence: Evidence) -> Floats:
        """Where the weights favour another class than the answer, the two share the lead evenly."""
        assert self.weights is not None
        if len(self.answers) == 1:
            return np.ones((len(evidence), 1))
        probabilities = self.weights.probabilities(evidence)
        answer = np.arange(len(probabilities)), self._counts(evidence.votes).argmax(axis=1)
        ahead = probabilities >= probabilities[answer][:, None]
        level = (probabilities * ahead).sum(axis=1) / ahead.sum(axis=1)
        probabilities = np.where(ahead, level[:, None], probabilities)
        probabilities[answer] += LEAST_LEAD * (ahead.sum(axis=1) > 1)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def undecided(self, evidence: Evidence) -> Mask:
        """A row is settled once no votes of the remaining members could change its answer."""
        counts = self._counts(evidence.votes)
        remaining = len(self.members) - evidence.n_labelers
        leader = np.arange(len(counts)), counts.argmax(axis=1)
        wins_ties = np.arange(counts.shape[1]) < leader[1][:, None]
        overtakes = counts + remaining + wins_ties > counts[leader][:, None]
        overtakes[leader] = False
        return overtakes[:, : len(self.answers)].any(axis=1)

    def _counts(self, votes: Votes) -> Ints:
        votes = self._after_flips(votes)
        if self.method != "joint":  # `pairwise` and `triple` count silence for the commoner class
            votes = np.maximum(dense(votes), 0)
        return tally(votes, max(2, len(self.answers)))

    def _after_flips(self, votes: Votes) -> Votes:
        if not self.flipped:
            return votes
        asked = self.members[: votes.shape[1]]
        return flip(dense(votes), np.array([name in self.flipped for name in asked], dtype=bool))


def committee_rule(
    task: Task,
    order: tuple[int, ...],
    columns: Sequence[int],
    flipped: Collection[int] = (),
    method: str = "joint",
) -> CommitteeRule:
    """Make the committee of these columns of the task, as yet without probabilities."""
    return CommitteeRule(
        method=method,
        members=tuple(task.labelers[at] for at in columns),
        flipped=tuple(task.labelers[at] for at in columns if at in flipped),
        classes=task.classes,
        answers=tuple(task.classes[code] for code in order),
    )
