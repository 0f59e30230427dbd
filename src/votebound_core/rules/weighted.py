"""The weighted vote: the label model's likeliest class."""

from typing import ClassVar

import numpy as np
from msgspec import structs

from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import TIE, Codes, Floats, Mask, leading, votes_per_row
from votebound_core.label_model import LabelModel
from votebound_core.label_model.content import EmbeddingFeatures, TextFeatures
from votebound_core.rules.rule import Rule, require


class WeightedRule(Rule, frozen=True, kw_only=True, tag="weighted"):
    noun: ClassVar[str] = "weighted vote"

    weights: LabelModel

    def __post_init__(self) -> None:
        Rule.__post_init__(self)
        require(self.weights.fits(len(self.members), max(2, len(self.answers))), "weights")

    @property
    def read_backwards(self) -> tuple[str, ...]:
        return tuple(self.members[at] for at in np.flatnonzero(self.weights.influence() < 0))

    @property
    def members_with_confidence(self) -> tuple[str, ...]:
        return tuple(self.members[at] for at in self.weights.confident())

    @property
    def uses_text(self) -> bool:
        return any(isinstance(each.features, TextFeatures) for each in self.weights.content)

    @property
    def embedding_size(self) -> int:
        features = (each.features for each in self.weights.content)
        return sum(len(each) for each in features if isinstance(each, EmbeddingFeatures))

    def with_seats_of(self, task: Task) -> "WeightedRule":
        """Extend the rule to a task's further seats, each weighted as its owner's first one is.

        The task's labelers are the members, and after them those seats.
        """
        if task.owners is None:
            return self
        columns = np.unique(task.owners, return_index=True)[1][task.owners]
        members = {name: at for at, name in enumerate(self.members)}
        pairs = zip(task.labelers, columns, strict=True)
        like = [members.get(name, members[task.labelers[first]]) for name, first in pairs]
        return structs.replace(self, members=task.labelers, weights=self.weights.restricted(like))

    def decide(self, evidence: Evidence) -> tuple[Codes, Mask]:
        answers, tied = leading(self.answer_probabilities(evidence), TIE)
        if self.weights.content:  # it speaks where no labeler does
            return answers, tied
        return answers, tied | (votes_per_row(evidence.votes) == 0)

    def answer_probabilities(self, evidence: Evidence) -> Floats:
        if len(self.answers) == 1:
            return np.ones((len(evidence), 1))
        return self.weights.probabilities(evidence)


def weighted_rule(task: Task, order: tuple[int, ...], model: LabelModel) -> WeightedRule:
    """Make the rule of every labeler that has a weight in the model."""
    used = model.used()
    return WeightedRule(
        method="weighted",
        members=tuple(task.labelers[at] for at in used),
        classes=task.classes,
        answers=tuple(task.classes[code] for code in order),
        weights=model.restricted(used),
    )
