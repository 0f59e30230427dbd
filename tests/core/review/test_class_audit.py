"""The guarantee on one class's recall and precision."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import recall as simulated
from votebound_core.data.evidence import Evidence
from votebound_core.review import planning
from votebound_core.review.audit import NO_AUDIT, UNDECIDABLE, Audit
from votebound_core.review.class_audit import ClassAudit, ClassTarget, RecallAudit
from votebound_core.review.goal import Goal
from votebound_core.review.rounds import Batch, ReviewProgress, advance


def finished(both, answers, truth):
    """Answer whatever these audits ask for, and return every row's answer."""
    rows = np.append(both.recall.rows, both.precision.rows)
    labels = np.repeat(np.int8([0, 1]), [len(both.recall.rows), len(both.precision.rows)])
    nothing = np.zeros(len(rows))
    audit = Audit(rows, labels, nothing, nothing > 0, len(truth), NO_AUDIT, 0.0)
    goal = Goal(None, for_class=both.target)
    progress = ReviewProgress(goal, (Batch("learn", rows[:0]),), audit, class_audit=both)
    answers = answers.copy()
    while len(rows := (progress := advance(progress, None, answers, 2)).awaited(answers)):
        answers[rows] = truth[rows]
    return answers


def of_recall(rows, drawn, rate, target, confidence=0.8):
    none = np.zeros(0, dtype=int)
    recall = RecallAudit(rows, np.zeros(len(rows)), drawn, rate, confidence)
    return ClassAudit(target, recall, Audit(none, none, none * 1.0, none > 0, 0, NO_AUDIT, 0.0))


@pytest.mark.parametrize(("known", "rate"), [(0, 0.75), (2, 0.5), (5, 0.45), (5, 0.62), (9, 0.4)])
def test_over_every_draw_the_recall_falls_short_with_at_most_the_stated_chance(known, rate):
    """The eight open rows of the class come first, and the count of those found is left open."""
    truth = np.r_[np.ones(8 + known), np.zeros(3)].astype(np.int8)
    rows = np.r_[np.arange(8), 8 + known + np.arange(3)]
    start = np.where(np.isin(np.arange(len(truth)), rows), -1, truth).astype(np.int8)
    failure = 0.0
    for drawn in map(np.array, product([False, True], repeat=8)):
        both = of_recall(rows, np.r_[drawn, [False] * 3], rate, ClassTarget(1, 0.7))
        found = np.sum(finished(both, start, truth) == 1)
        failure += (found < 0.7 * truth.sum()) * rate ** drawn.sum() * (1 - rate) ** (~drawn).sum()
    assert 0.01 < failure <= 0.2


def test_budgets_are_exact_at_their_edges():
    target = ClassTarget(1, 0.9, 0.71)
    assert [target.may_miss(found) for found in (0, 8, 9, 89, 90)] == [0, 0, 1, 9, 10]
    assert [target.may_be_wrong(rows) for rows in (3, 99, 100)] == [0, 28, 29]
    assert ClassTarget(1, 1.0).may_miss(1000) == ClassTarget(1, 0.5).may_be_wrong(1000) == 0


def test_an_undecidable_row_is_a_catch_and_lowers_the_certified_recall():
    truth = np.r_[np.zeros(100), np.ones(90)].astype(np.int8)
    truth[20] = UNDECIDABLE
    start = np.where(np.arange(190) < 100, -1, truth).astype(np.int8)
    both = of_recall(np.arange(100), np.arange(100) % 5 == 0, 0.2, ClassTarget(1, 0.9))
    answers = finished(both, start, truth)
    assert (answers[20:100] != -1).all() and np.sum(answers == -1) == 16
    assert both.least_recall(answers) == pytest.approx(0.9 - 1 / 90)


def test_if_fewer_rows_have_the_class_than_was_planned_a_person_reads_more_of_them():
    """Ten wrong rows would be a tenth of 100, but the 60 past the cut are all of another class."""
    truth = np.r_[np.arange(40) % 4 > 0, np.zeros(60)].astype(np.int8)
    rows, drawn = np.arange(100), np.arange(100) == 40
    precision = Audit(rows, np.ones(100, np.int8), np.full(100, 0.05), drawn, 10, 0, 0.3)
    recall = RecallAudit(rows[:0], np.zeros(0), drawn[:0], 0.0, 0.95)
    both = ClassAudit(ClassTarget(1, 0.9, 0.9), recall, precision)
    answers = finished(both, np.full(100, -1, np.int8), truth)
    delivered = answers != 0
    assert truth[delivered].mean() >= both.found(answers) / delivered.sum() >= 0.9
    assert (answers[:40] != -1).any()


@pytest.fixture
def trusting(monkeypatch):
    """Take the score at its word, in the model's place. The guarantee needs no better."""

    def assess_class(evidence, answers, n_classes, code, random):
        views = (2 * evidence.votes[:, 0] - 1) * evidence.confidence_table()[:, 0]
        return np.zeros(len(views), np.int8), np.zeros(len(views)), 1 / (1 + np.exp(-1.2 * views))

    monkeypatch.setattr(planning, "assess_class", assess_class)
    monkeypatch.setattr(planning, "OTHER_RECALLS", ())


@pytest.mark.parametrize("target_error", [None, 0.04])
def test_the_audits_together_take_no_more_than_the_stated_chance(trusting, target_error):
    case = simulated.scored(*simulated.seen(np.random.default_rng(0), 60_000, 20_000))
    progress = ReviewProgress(Goal(target_error, 0.9, 3, case.target))
    answers = np.full(60_000, -1, np.int8)
    while not (progress := advance(progress, case.evidence, answers, 2)).audit:
        answers[progress.awaited(answers)] = case.truth[progress.awaited(answers)]
    recall = progress.class_audit.recall
    budget = case.target.may_miss(19_000)
    designs = [(recall, budget, recall.allowance(case.target, 19_000))]
    designs += [
        (a, a.budget, a.allowance) for a in (progress.audit, progress.class_audit.precision)
    ]
    chances = [binom.cdf(m, b + m + 1, each.rate) for each, b, m in designs if m != NO_AUDIT]
    assert len(chances) == 2 + bool(target_error)
    assert 0.07 < sum(chances) <= 1 - recall.confidence + sum(chances[1:]) <= 0.1 + 1e-9
    for each, _, _ in designs:
        assert abs(each.drawn.sum() - each.rate * len(each.rows)) <= 4 * each.drawn.sum() ** 0.5


@pytest.mark.parametrize("attack", simulated.ATTACKS[:3])
def test_hidden_rows_break_a_target_in_few_runs(trusting, attack):
    runs = [simulated.play(attack(np.random.default_rng(seed)), seed) for seed in range(30)]
    assert sum(run.missed for run in runs) <= 4
    assert max(run.batches for run in runs) <= 10


@pytest.mark.parametrize("attack", simulated.ATTACKS[3:])
def test_the_model_itself_gets_through_each_hard_case(attack):
    run = simulated.play(attack(np.random.default_rng(0)), 0)
    assert not run.missed and run.batches <= 10
    assert run.labeled < 0.4 or attack is not simulated.one_in_500


def test_a_class_that_nobody_votes_for_is_found_by_reading():
    truth = (np.arange(300) % 3).astype(np.int8)
    case = simulated.Case(Evidence(np.minimum(truth, 1)[:, None]), truth, ClassTarget(2, 0.9))
    run = simulated.play(case, 0)
    assert not run.missed and run.labeled < 0.85
