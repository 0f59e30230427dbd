"""Applying a cascade, against a small one worked out by hand and against fitted ones."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.tables import make_task, task_of
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.votes import cast_votes, recode, sparse_votes
from votebound_core.drift import reached_evidence
from votebound_core.errors import InputError
from votebound_core.result import saved_rule
from votebound_core.rules.labels import label_task
from votebound_core.saved_rule import FORMAT, rule_from_fields
from votebound_core.selection import select
from votebound_core.settings import Settings

FIELDS = {
    "format": FORMAT,
    "version": 2,
    "kind": "cascade",
    "method": "cascade",
    "committee": ["a", "b", "c"],
    "classes": ["x", "y", "z"],
    "answers": ["x", "y", "z"],
    "steps": [
        {"price": 1, "odds": 8, "stop_at": 0.9},
        {"price": 10, "odds": 9, "stop_at": 0.9},
        {"price": 100, "odds": 20, "stop_at": 0},
    ],
    "table": [
        [[0], False, [[0, 0.96]]],
        [[1], True, [[0, 0.2], [1, 0.7], [2, 0.1]]],
        [[1, 0], True, [[0, 0.5], [1, 0.45]]],
    ],
}
RULE = rule_from_fields(FIELDS).rule
BANDED_STEP = {
    "price": 1,
    "odds": 4,
    "stop_at": 0.85,
    "bands": {"edges": [0.6, 0.9], "unstated": 0},
    "band_odds": [[1.5, 3, 9], [1.5, 4, 19]],
}
BANDED = FIELDS | {
    "version": 3,
    "committee": ["a", "b"],
    "answers": ["x", "y"],
    "steps": [BANDED_STEP, {"price": 10, "odds": 9, "stop_at": 0}],
    "table": [
        [[[0, 0]], True, [[0, 0.6], [1, 0.4]]],
        [[[0, 2]], False, [[0, 0.98], [1, 0.02]]],
        [[[0, 0], 1], False, [[0, 0.3], [1, 0.7]]],
    ],
}


def codes(*rows):
    return np.array(rows, dtype=np.int8)


@pytest.mark.parametrize(
    ("votes", "chances", "asked"),
    [
        ([0, 1, 1], [0.96, 0.02, 0.02], 1),
        ([1, 0, -1], [0.5, 0.45, 0.05], 3),
        ([1, 1, 0], [2 / 66, 21 / 22, 1 / 66], 2),  # odds of 7 to 3, times 9
        ([2, -1, -1], [0.1, 0.1, 0.8], 3),  # odds of 1 to 2, times 8
        ([1, 2, -1], [0.2 * 17 / 39.6, 0.7 * 17 / 39.6, 27 / 44], 3),  # z starts from 0.15
    ],
)
def test_probabilities_and_calls(votes, chances, asked):
    assert RULE.probabilities(Evidence(codes(votes)))[0] == pytest.approx(chances)
    assert RULE.predict(Evidence(codes(votes)))[0][0] == np.argmax(chances)
    assert RULE.mean_cost(RULE.reached(Evidence(codes(votes)))) == [1, 11, 111][asked - 1]
    needs = [RULE.needs_next(Evidence(codes(votes)[:, :at]))[0] for at in range(4)]
    assert needs == [at < asked for at in range(4)]


@pytest.mark.parametrize(("present", "asked"), [("abc", [3, 2, 1]), ("ac", [3, 0, 0])])
def test_votes_count_for_drift_only_on_the_rows_that_reach_a_member(present, asked):
    votes = codes([0, 1, 1], [1, 1, 0], [1, 0, 2])[:, ["abc".index(name) for name in present]]
    task = replace(task_of(votes, [-1] * 3), labelers=tuple(present), classes=RULE.classes)
    counted, rows = reached_evidence(RULE, task)
    assert (counted.votes >= 0).sum(axis=0).tolist() == rows.tolist() == asked


def test_only_a_row_with_no_vote_at_all_is_a_fallback():
    answers, fallback = RULE.predict(Evidence(codes([-1, -1, -1], [-1, -1, 2])))
    assert (answers.tolist(), fallback.tolist()) == ([0, 2], [True, False])


@pytest.mark.parametrize(
    "change",
    [
        {"steps": FIELDS["steps"][:2]},
        {"steps": [{"price": -1, "odds": 1, "stop_at": 0}] * 3},
        {"steps": [{"price": 1, "odds": float("nan"), "stop_at": 0}] * 3},
        {"table": [[[], False, []]]},
        {"table": [[[3], False, []]]},
        {"table": [[[0], False, [[3, 0.5]]]]},
        {"table": [[[0], False, [[0, 0.6], [1, 0.6]]]]},
        {"table": [[[0], False, [[0, 1.0], [1, 1e-300], [2, 1e-300]]]]},
        {"table": [[[0], False, []], [[0], True, []]]},
        {"table": [[[0], False, []], [[0, 0], False, []]]},
        {"table": [[[0], True, []], [[0, 0], True, []], [[0, 0, 0], True, []]]},
        {"method": "joint"},
    ],
)
def test_a_damaged_rule_is_refused(change):
    with pytest.raises(InputError, match="damaged"):
        rule_from_fields(FIELDS | change)


@pytest.mark.parametrize(
    ("votes", "confidence", "chance_of_x", "asked"),
    [
        ([0, 1], 0.9, 0.98, 1),  # an edge belongs to the higher band
        ([0, 1], 0.2, 0.3, 2),
        ([0, 1], np.nan, 0.3, 2),
        ([0, 1], 0.7, 0.25, 2),  # no line: odds of 3, over 9
        ([1, 0], 50, 0.05, 1),
        ([-1, 0], 0.99, 0.9, 2),
    ],
)
def test_a_vote_counts_with_its_band_of_confidence(votes, confidence, chance_of_x, asked):
    rule = rule_from_fields(BANDED).rule
    evidence = Evidence(codes(votes), confidences_of_table(np.array([[confidence, np.nan]])))
    assert rule.members_with_confidence == ("a",)
    assert rule.probabilities(evidence)[0, 0] == pytest.approx(chance_of_x)
    assert rule.members_asked(evidence)[0] == asked


def test_only_the_unsure_rows_wait_for_the_next_member():
    rule, confidences = rule_from_fields(BANDED).rule, np.array([[0.95], [0.2], [np.nan]])
    task = replace(task_of([[0]] * 3, [-1] * 3), labelers=("a",), classes=rule.classes)
    task = replace(task, confidences=confidences_of_table(confidences))
    labels = label_task(rule, task)
    assert (labels["prediction"], labels["ask"]) == (["x", None, None], [None, "b", "b"])
    task = replace(task, votes=codes(*[[0, 1]] * 3), labelers=rule.members)
    task = replace(task, confidences=confidences_of_table(np.hstack([confidences] * 2)))
    assert reached_evidence(rule, task)[1].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("step", "bands"),
    [
        ({"bands": {"edges": [0.9, 0.6], "unstated": 0}}, [0]),
        ({"bands": {"edges": [0.6, float("nan")], "unstated": 0}}, [0]),
        ({"bands": {"edges": [0.6, 0.9], "unstated": -1}}, [0]),
        ({"band_odds": [[1, 2, 3]]}, [0]),
        ({"band_odds": [[1, 2, 3], [1, 2, 0]]}, [0]),
        ({}, [3]),
        ({}, [0, 0]),
    ],
)
def test_damaged_bands_are_refused(step, bands):
    steps = [BANDED_STEP | step, BANDED["steps"][1]]
    with pytest.raises(InputError, match="damaged"):
        rule_from_fields(BANDED | {"steps": steps, "table": [[[[0, *bands]], False, []]]})


@pytest.fixture(scope="module", params=[2, 7, 100])
def fitted(request):
    """A result, and votes that are mostly unlike those it was fitted on."""
    classes, errors = request.param, [0.2, 0.2, 0.25, 0.25, 0.3]
    task = make_task(errors, items=3000, gold=600, classes=classes, missing=0.1)[0]
    result = select(task, Settings(method="cascade"))
    assert len(result.rule.members) > 2
    odd = np.random.default_rng(0).integers(-1, classes, task.votes.shape, dtype=np.int8)
    return result, np.vstack([task.votes, odd])[:, : len(result.rule.members)]


def test_votes_after_the_stop_change_nothing(fitted):
    rule, votes = fitted[0].rule, fitted[1]
    bought = np.full_like(votes, -1)
    for at in range(len(rule.members)):
        needed = rule.needs_next(Evidence(bought[:, :at]))
        bought[needed, at] = votes[needed, at]
        assert needed.mean() == rule.reached(Evidence(recode(votes, rule.order)))[at]
    assert (bought != votes).any()
    assert np.array_equal(rule.predict(Evidence(bought)), rule.predict(Evidence(votes)))
    assert np.array_equal(rule.probabilities(Evidence(bought)), rule.probabilities(Evidence(votes)))


def test_the_answer_is_the_likeliest_class(fitted):
    rule, votes = fitted[0].rule, fitted[1]
    chances = rule.probabilities(Evidence(votes))
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances[np.arange(len(votes)), rule.predict(Evidence(votes))[0]] == pytest.approx(
        chances.max(1)
    )


def test_sparse_votes_get_the_same_answers(fitted):
    rule, votes = fitted[0].rule, fitted[1]
    sparse = sparse_votes(*cast_votes(votes), votes.shape)
    assert np.array_equal(rule.predict(Evidence(sparse)), rule.predict(Evidence(votes)))


def test_the_saved_rule_is_small_and_reads_back(fitted):
    text = saved_rule(fitted[0]).text()
    assert len(json.dumps(json.loads(text)["table"])) < 20_000
    assert rule_from_fields(json.loads(text)).rule == fitted[0].rule
