"""Cascades that stop on confidence, on made-up labelers that know when they are unsure."""

from dataclasses import replace

import numpy as np
import pytest

from tests.tables import task_of
from votebound_core.cascade.bands import fit_bands
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.split import with_audit
from votebound_core.data.texts import PlainTexts
from votebound_core.records import from_json, to_json
from votebound_core.result import Result
from votebound_core.selection import select
from votebound_core.settings import Settings

ROWS = 3000  # to fit on; as many more are new


def scored_votes(seed=0):
    """Return the votes and confidences of three labelers, the best one last, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=2 * ROWS)
    scores = (2 * truth[:, None] - 1) * [0.9, 1.1, 1.8] + rng.normal(size=(2 * ROWS, 3))
    return (scores > 0).astype(np.int8), np.abs(scores), truth


VOTES, CONFIDENCES, TRUTH = scored_votes()
PLAIN = task_of(VOTES[:ROWS], np.where(np.arange(ROWS) < 300, TRUTH[:ROWS], -1))
PLAIN = replace(PLAIN, prices=(0.1, 1.0, 5.0))


def fit(confidences, task=PLAIN, **options):
    task = replace(task, confidences=confidences_of_table(confidences[:ROWS]))
    return select(task, Settings(**options))


def on_new_rows(rule, confidences):
    evidence = Evidence(VOTES, confidences_of_table(confidences))[ROWS:]
    evidence = evidence.of_labelers([PLAIN.labelers.index(name) for name in rule.members])
    cost = rule.mean_cost(rule.reached(evidence.recoded(rule.order)))
    return cost, (rule.predict(evidence)[0] != TRUTH[ROWS:]).mean()


@pytest.mark.parametrize("limit", [0.5, 1.0, 1.5])
def test_confidences_spend_the_budget_and_buy_a_lower_error(limit):
    found, plain = fit(CONFIDENCES, max_cost=limit), select(PLAIN, Settings(max_cost=limit))
    cost, error = on_new_rows(found.rule, CONFIDENCES)
    assert 0.85 * limit < found.costs.chosen.cost <= limit
    assert cost == pytest.approx(found.costs.chosen.cost, rel=0.1)
    assert error < 0.8 * on_new_rows(plain.rule, CONFIDENCES)[1]
    assert from_json(to_json(found), Result) == found


def test_useless_confidences_are_not_asked_for():
    noise = np.random.default_rng(1).random(CONFIDENCES.shape)
    rule, plain = fit(noise).rule, select(PLAIN, Settings()).rule
    assert rule.members_with_confidence == ()
    assert on_new_rows(rule, noise) == pytest.approx(on_new_rows(plain, noise), rel=0.05)


def test_a_rule_of_plain_votes_is_saved_without_bands():
    saved = to_json(select(PLAIN, Settings()).rule)
    assert {len(part) for part in (*saved["steps"], *saved["table"])} == {3}


def test_the_scale_of_a_confidence_changes_little():
    logs = -np.exp(-CONFIDENCES)
    found = on_new_rows(fit(logs, max_cost=1).rule, logs)
    assert found == pytest.approx(
        on_new_rows(fit(CONFIDENCES, max_cost=1).rule, CONFIDENCES), rel=0.1
    )


def test_no_audit_row_moves_an_edge():
    audit = with_audit(PLAIN, Settings()).audit
    changed = CONFIDENCES.copy()
    changed[np.flatnonzero(audit)] = 99
    assert audit.any()
    assert fit(changed).rule == fit(CONFIDENCES).rule


def test_a_vote_with_no_confidence_is_taken_as_unsure():
    rule = fit(CONFIDENCES, max_cost=1).rule
    first = np.array([[0], [1]], np.int8)
    assert rule.needs_next(Evidence(first)).all()
    assert not rule.needs_next(Evidence(first, confidences_of_table(np.full((2, 1), 9.0)))).any()


def test_a_cascade_that_text_has_taught_needs_none():
    texts = PlainTexts.of([f"item of kind{kind}" for kind in TRUTH[:ROWS]])
    rule = fit(CONFIDENCES, replace(PLAIN, texts=texts), max_cost=1).rule
    assert not rule.uses_text
    assert on_new_rows(rule, CONFIDENCES)[1] < 0.08


def test_edges_fall_between_ratings_and_votes_without_one_get_a_band():
    ratings = np.repeat([1, 2, 3, 4, np.nan], 200)
    right = np.repeat([0.95, 0.95, 0.8, 0.55, 0.9], 200)
    bands = fit_bands(ratings, right, 2)
    assert (bands.edges, bands.unstated) == ((2.5, 3.5), 3)
    assert fit_bands(ratings[:810], right[:810], 2).unstated == 2  # the scale is reversed
    assert fit_bands(ratings[:400], right[:400], 2) is None
