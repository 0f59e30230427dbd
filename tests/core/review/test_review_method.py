"""The review's method, with no files."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.review import ATTACKS, EVIDENCE_ATTACKS, Case, noisy, play
from tests.tables import make_task
from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.review.audit import (
    NO_AUDIT,
    UNDECIDABLE,
    Audit,
    audit_rate,
    plan_audit,
)
from votebound_core.review.goal import Goal
from votebound_core.review.risk import assess
from votebound_core.review.rounds import Batch, ReviewProgress, advance


def frozen(drawn, budget, allowance, risk=0.1):
    """An audit whose frozen labels are all 0."""
    size = len(drawn)
    labels, risks = np.zeros(size, np.int8), np.full(size, risk)
    return Audit(np.arange(size), labels, risks, np.array(drawn, bool), budget, allowance, 0.5)


@pytest.mark.parametrize(("budget", "allowance"), [(0, 0), (20, 0), (50, 7), (50_000, 3_000)])
def test_the_rate_is_the_least_that_keeps_the_confidence(budget, allowance):
    rate = audit_rate(budget, allowance, 0.95)
    assert audit_rate(budget, allowance, 1 - 1e-12) <= 1
    assert 0.0499 < binom.cdf(allowance, budget + allowance + 1, rate) <= 0.05


@pytest.mark.parametrize(("budget", "allowance"), [(1, 0), (3, 1), (2, 3)])
def test_over_every_possible_draw_the_audit_fails_exactly_as_often_as_it_may(budget, allowance):
    truth = np.array([1, 0, 1, 1, 1, 0, 1, 1, 1, 1], np.int8)
    rate, failing = audit_rate(budget, allowance, 0.9), 0.0
    for drawn in map(np.array, product([False, True], repeat=len(truth))):
        cut = frozen(drawn, budget, allowance).cut(np.where(drawn, truth, -1))
        if np.sum(truth[:cut] * ~drawn[:cut]) > budget:
            failing += np.prod(np.where(drawn, rate, 1 - rate))
    assert failing == pytest.approx(0.1)


def test_the_budget_is_not_lost_to_rounding():
    for share, rows, budget in ((0.29, 100, 29), (0.05, 19, 0), (1e-7, 10**7, 1)):
        assert Goal(share).budget(rows) == budget


def test_the_plan_audits_more_of_riskier_rows_and_nothing_where_that_cannot_pay():
    safe, risky = (plan_audit(np.full(5000, risk), 250, 0.95) for risk in (0.001, 0.04))
    assert safe.rate < 0.02 < 0.1 < risky.rate
    assert safe.cut == 5000
    assert plan_audit(np.full(500, 0.001), 0, 0.95)[1:] == (0.0, 0, 500)
    assert plan_audit(np.full(500, 1.0), 25, 0.95)[1:] == (0.0, 25, 475)


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_guarantee_survives(attack, majority):
    runs = [play(attack(np.random.default_rng([2, seed])), seed) for seed in range(120)]
    assert sum(run.error > run.certified for run in runs) <= binom.ppf(0.995, len(runs), 0.05)
    assert max(run.batches for run in runs) <= 8


@pytest.mark.parametrize("attack", EVIDENCE_ATTACKS)
def test_the_guarantee_survives_confidences_and_text_that_are_sure_and_wrong(attack):
    """More rows mislead than the target allows, so a review that trusted them would always miss."""
    runs = [play(attack(np.random.default_rng([2, seed])), seed) for seed in range(3)]
    assert sum(run.error > 0.05 for run in runs) <= 1
    assert max(run.certified for run in runs) <= 0.05


def test_the_whole_loop_fails_about_as_often_as_it_may_in_the_worst_case(majority):
    case = Case(np.zeros((400, 1), np.int8), (np.arange(400) % 4 == 0).astype(np.int8))
    assert 8 <= sum(play(case, seed).error > 0.05 for seed in range(400)) <= 32


def test_a_second_review_from_the_labels_of_the_first_draws_afresh(majority):
    """With the same random numbers, its audit would fall only on rows already labeled."""
    votes, answers = np.zeros((2000, 1), np.int8), np.full(2000, -1, np.int8)
    for _ in range(2):
        progress = ReviewProgress(Goal(0.01), (Batch("learn", np.arange(0)),) * 4)
        audit = advance(progress, Evidence(votes), answers, 2).audit
        assert audit.drawn.mean() == pytest.approx(audit.rate, rel=0.25)
        answers[audit.rows[audit.drawn]] = 0


def test_an_undecidable_row_counts_as_an_error_found():
    audit = frozen([0, 0, 0, 1, 0, 1, 0, 0], budget=1, allowance=0)
    assert audit.cut(np.array([-1, -1, -1, 0, -1, 0, -1, -1])) == 8
    assert audit.cut(np.array([-1, -1, -1, 0, -1, UNDECIDABLE, -1, -1])) == 5


def test_labels_from_outside_the_audit_move_the_cut_only_if_they_refute_it():
    audit = frozen([0, 0, 0, 0, 0, 0, 0, 1], budget=2, allowance=0)
    assert audit.cut(np.array([-1, -1, -1, 1, 1, -1, -1, 0])) == 8
    assert audit.cut(np.array([-1, -1, -1, 1, 1, 1, -1, 0])) == 2


@pytest.mark.parametrize("budget", [0, 3])
def test_with_no_audit_or_a_refuted_one_no_more_rows_are_kept_than_the_budget(budget):
    assert frozen([0] * 8, budget, NO_AUDIT).cut(np.full(8, -1)) == budget
    assert frozen([0] * 8, budget, 0).cut(np.repeat([-1, 1], 4)) == budget


def test_the_limit_is_the_budget_less_the_errors_since_found_or_else_the_rows_kept():
    audit = frozen([0, 0, 0, 0, 0, 0, 1, 0], budget=3, allowance=0)
    assert audit.most_misses(np.array([-1, -1, -1, -1, -1, -1, 1, 1])) == 3
    assert audit.most_misses(np.array([-1, -1, -1, -1, -1, 1, 1, 1])) == 2
    assert audit.most_misses(np.array([-1, 0, 0, 0, 0, 0, 1, -1])) == 1


@pytest.mark.parametrize(
    ("kept", "undecidable", "limit"), [(50, 0, 10), (50, 3, 13), (4, 3, 7), (0, 12, 12), (0, 0, 0)]
)
def test_the_final_limit_counts_every_undecidable_row_and_no_row_with_a_label(
    kept, undecidable, limit
):
    answers = np.repeat([-1, UNDECIDABLE, 0], [kept, undecidable, 100 - kept - undecidable])
    progress = ReviewProgress(Goal(0.1), audit=frozen(answers != -1, budget=10, allowance=20))
    assert progress.most_wrong(answers) == limit


@pytest.mark.parametrize(("stage", "awaited"), [("audit", [3, 8]), ("rest", [8]), ("offset", [])])
def test_rows_that_other_answers_have_made_needless_are_no_longer_awaited(stage, awaited):
    answers = np.where(np.arange(10) == 5, 1, -1)
    audit = frozen(answers == 1, budget=1, allowance=0)
    progress = ReviewProgress(Goal(0.1), (Batch(stage, np.array([3, 5, 8])),), audit)
    assert progress.awaited(answers).tolist() == awaited


@pytest.mark.parametrize(("risk", "errors", "limit"), [(0.3, 1, 10), (0.3, 0, 11), (1e-5, 0, 11)])
def test_an_undecidable_row_is_made_up_for_by_an_error_found_or_else_raises_the_limit(
    risk, errors, limit
):
    drawn = np.arange(1000) % 100 == 0
    progress = ReviewProgress(
        Goal(0.01), (Batch("audit", np.flatnonzero(drawn)),), frozen(drawn, 10, 3, risk)
    )
    truth = np.zeros(1000, np.int8)
    truth[[500, 998]] = UNDECIDABLE, errors
    answers = np.where(drawn, truth, -1).astype(np.int8)
    while len(rows := (progress := advance(progress, None, answers, 2)).awaited(answers)):
        answers[rows] = truth[rows]
    assert progress.most_wrong(answers) == limit
    assert (progress.batches[-1].stage == "offset") == (risk > 0.1)
    assert len(progress.batches) <= 8


def test_good_labelers_save_most_of_the_work():
    task, truth = make_task([0.1] * 7, items=3000, classes=4, missing=0.3, shared=0)
    run = play(Case(task.votes, truth.astype(np.int8)), seed=0)
    assert run.labeled < 0.1
    assert run.error <= 0.05
    assert run.estimates[-1] == pytest.approx(run.labeled, abs=0.03)


def test_the_target_can_still_change_after_an_estimate_from_labels():
    case, progress = noisy(np.random.default_rng(0), 3000, 0.01), ReviewProgress(Goal(0.005))
    answers, stages = np.full(3000, -1, np.int8), []
    while not progress.audit:
        progress = advance(progress, Evidence(case.votes), answers, 2)
        answers[progress.batches[-1].rows] = case.truth[progress.batches[-1].rows]
        stages.append((progress.batches[-1].stage, progress.rough))
    assert stages[:2] == [("learn", True), ("learn", False)]


def test_the_forest_learns_what_no_weighted_vote_can():
    votes = np.random.default_rng(0).integers(2, size=(1000, 3), dtype=np.int8)
    truth = votes[:, 0] ^ votes[:, 1]
    answers = np.where(np.arange(1000) < 300, truth, -1)
    labels, risks = assess(Evidence(votes), answers, 2, np.random.default_rng(0))
    assert (labels == truth).all()
    assert risks.mean() < 0.1


def test_sparse_votes_give_the_same_labels_and_risks():
    task, _ = make_task([0.2] * 30, classes=3, missing=0.9)
    sparse = sparse_votes(*cast_votes(task.votes), task.votes.shape)
    whole, cast = (
        assess(Evidence(v), task.gold, 3, np.random.default_rng(0)) for v in (task.votes, sparse)
    )
    assert (whole[0] == cast[0]).all()
    assert whole[1] == pytest.approx(cast[1])
