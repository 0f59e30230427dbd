import numpy as np
import pytest

from votebound_core.data.votes import tally
from votebound_core.review import planning


@pytest.fixture
def majority(monkeypatch, one_class_is_fine):
    """Put an overconfident majority in the model's place. The guarantee needs no better."""

    def assess(evidence, answers, n_classes, random):
        counts = tally(evidence.votes, n_classes)
        return counts.argmax(axis=1).astype(np.int8), 0.002 + 0.01 * counts.min(axis=1)

    monkeypatch.setattr(planning, "assess", assess)
    monkeypatch.setattr(planning, "OTHER_TARGETS", ())
