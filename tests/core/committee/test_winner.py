"""When `auto` keeps its committee, and where the committee's probabilities come from."""

from dataclasses import replace

import numpy as np
import pytest

from tests.tables import make_task, task_of
from votebound_core import selection
from votebound_core.selection import COMMITTEE_SHORTFALL, select
from votebound_core.settings import Settings


def test_a_committee_that_is_about_as_good_is_kept():
    task, _ = make_task([0.1, 0.1, 0.1], shared=0)
    assert select(task, Settings()).rule.noun == "committee"


def test_a_small_shortfall_is_too_much_where_it_is_much_of_a_rare_class():
    random = np.random.default_rng(0)
    truth = random.random(4000) < 0.01
    votes = truth[:, None] ^ (random.random((4000, 3)) < 0.04)
    result = select(task_of(votes, np.where(np.arange(4000) < 2000, truth, -1)), Settings())
    assert result.best_committee.shortfall < COMMITTEE_SHORTFALL
    assert result.rule.method == "weighted"


def test_with_every_row_gold_a_committee_has_probabilities_without_the_label_model(monkeypatch):
    monkeypatch.delattr(selection, "fit_label_model")
    task, truth = make_task([0.2, 0.2, 0.25, 0.3], items=2000)
    task = replace(task, gold=truth.astype(np.int8))
    rule = select(task, Settings(method="joint", audit=0, min_size=3)).rule
    chances = rule.probabilities(rule.evidence_in(task))
    accuracy = (chances.argmax(axis=1) == truth).mean()
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.02)
