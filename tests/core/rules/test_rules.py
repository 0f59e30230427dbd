"""What every kind of rule promises, and the table of labels."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests.tables import make_task, task_of
from votebound_core.data.evidence import Evidence
from votebound_core.result import saved_rule
from votebound_core.rules.committee import committee_rule
from votebound_core.rules.labels import label_task
from votebound_core.saved_rule import rule_from_fields
from votebound_core.selection import select
from votebound_core.settings import Settings

KINDS = [("pairwise", 2), ("joint", 2), ("joint", 3), ("weighted", 3), ("cascade", 3)]


def every_row(rule):
    values = range(-1, len(rule.classes))
    return np.array(list(product(values, repeat=len(rule.members))), dtype=np.int8)


@pytest.mark.parametrize(("method", "classes"), KINDS)
def test_probabilities_agree_with_the_answer_and_survive_saving(method, classes):
    task, truth = make_task([0.05, 0.3, 0.3, 0.35], 1500, 300, classes, missing=0.1)
    result = select(task, Settings(method, min_size=3))
    rule, rows = result.rule, every_row(result.rule)
    chances, answers = rule.probabilities(Evidence(rows)), rule.predict(Evidence(rows))[0]
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances[np.arange(len(rows)), answers] == pytest.approx(chances.max(axis=1), abs=1e-9)
    loaded = rule_from_fields(json.loads(saved_rule(result).text())).rule
    assert (loaded.probabilities(Evidence(rows)) == chances).all()
    votes = rule.evidence_in(task).votes
    right, sure = (
        rule.predict(Evidence(votes))[0] == truth,
        rule.probabilities(Evidence(votes)).max(axis=1),
    )
    assert sure.mean() == pytest.approx(right.mean(), abs=0.06)
    assert sure[right].mean() > sure[~right].mean()


def test_a_committee_chosen_by_quotes_has_probabilities():
    task, _ = make_task([0.1, 0.1, 0.1], gold=0, shared=0)
    rule = select(replace(task, stated_errors=(0.15, 0.15, 0.15)), Settings(min_size=3)).rule
    agreed, split = rule.probabilities(Evidence(np.array([[1, 1, 1], [1, 1, 0]], dtype=np.int8)))[
        :, 1
    ]
    assert agreed > split == pytest.approx(0.85)


@pytest.mark.parametrize(("method", "classes"), KINDS[:3])
def test_a_committee_stops_exactly_when_no_later_vote_can_change_its_answer(method, classes):
    task = task_of([[0] * 5], [0], classes)
    rule = committee_rule(task, (1, 0, 2)[:classes], range(5), [1] * (classes == 2), method)
    rows = every_row(rule)
    for asked in range(6):
        answers = rule.predict(Evidence(rows))[0].reshape((classes + 1) ** asked, -1)
        prefixes = rows[:: answers.shape[1], :asked]
        assert (rule.needs_next(Evidence(prefixes)) == (np.ptp(answers, axis=1) > 0)).all()


def test_a_person_s_label_stands_and_is_certain():
    task, truth = make_task([0.2] * 3)
    corrections = np.where(np.arange(600) == 599, 1 - truth, -1).astype(np.int8)
    task = replace(task, corrections=corrections)
    labels = label_task(select(task, Settings()).rule, task, every_class=True)
    assert list(labels)[3:] == ["probability", "probability_0", "probability_1"]
    rows = [dict(zip(labels, row, strict=True)) for row in zip(*labels.values(), strict=True)]
    assert all(row["probability"] == row[f"probability_{row['prediction']}"] for row in rows)
    for at in (0, 599):
        assert (rows[at]["source"], rows[at]["probability"]) == ("gold", 1)
        assert rows[at]["prediction"] == str(task.true_labels()[at])
    assert 0.5 <= rows[300]["probability"] < 1
