"""Choosing a cascade, on made-up tasks whose truth is known."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from tests.tables import codes, make_task, task_of
from votebound_core.cascade import stages as sampling
from votebound_core.cascade.stages import FittingRows, first_stage, fitting_rows, next_stage
from votebound_core.cascade.stopping import best_policies
from votebound_core.data.evidence import Evidence
from votebound_core.data.split import training_rows, with_audit
from votebound_core.data.votes import cast_votes, recode, sparse_votes
from votebound_core.errors import InputError
from votebound_core.label_model import fit_label_model
from votebound_core.records import from_json, to_json
from votebound_core.result import Result, summary
from votebound_core.rules.committee import committee_rule
from votebound_core.selection import select
from votebound_core.settings import Settings

PRICES = (0.1, 0.2, 0.3, 5.0, 20.0, 30.0)
TASK, TRUTH = make_task([0.15, 0.17, 0.2, 0.06, 0.06, 0.4], items=6000, gold=400, classes=3)
TASK = replace(TASK, prices=PRICES)


def fit(task, **options):
    return select(task, Settings(method="cascade", **options))


def accuracy(rule, task, truth):
    return (rule.predict(rule.evidence_in(task))[0] == truth).mean()


def spent(rule, task):
    """The mean cost, counted by asking row by row as a user would."""
    votes, price = rule.evidence_in(task).votes, dict(zip(task.labelers, task.prices, strict=True))
    asked = (rule.needs_next(Evidence(votes[:, :at])).mean() for at in range(len(rule.members)))
    return sum(price[name] * share for name, share in zip(rule.members, asked, strict=True))


def model_of(task):
    training = training_rows(with_audit(task, Settings(audit=0)))
    return training, fit_label_model(training.evidence, training.gold, training.n_classes)


@pytest.fixture(scope="module")
def result():
    return select(TASK, Settings(audit=0))


def test_prices_give_a_cheap_cascade_about_as_accurate_as_the_weighted_vote(result):
    weighted = select(TASK, Settings(method="weighted", audit=0)).rule
    assert accuracy(result.rule, TASK, TRUTH) > accuracy(weighted, TASK, TRUTH) - 0.01
    assert summary(result)["cost"] == pytest.approx(spent(result.rule, TASK))
    assert result.costs.chosen.cost < 0.25 * result.costs.ask_all.cost == 0.25 * 55.6
    assert result.costs.unused[0] == "l5"
    assert from_json(to_json(result), Result) == result


def test_the_default_is_the_cheapest_point_near_the_weighted_vote(result):
    costs = result.costs
    near = [p for p in costs.frontier if p.estimated_error <= costs.ask_all.estimated_error + 0.005]
    assert [point for point in costs.frontier if point.chosen] == near[:1]
    assert costs.frontier[0].cost == min(PRICES)
    for cheaper, dearer in pairwise(costs.frontier):
        assert cheaper.cost < dearer.cost
        assert cheaper.estimated_error > dearer.estimated_error


def test_the_rivals_errors_are_those_of_the_real_committees(result):
    training, model = model_of(TASK)
    chances = model.probabilities(training.evidence)
    assert len(result.costs.committee.labelers) in (3, 5)
    for point in (*result.costs.singles, result.costs.committee):
        columns = [TASK.labelers.index(name) for name in point.labelers]
        answers = committee_rule(TASK, training.order, columns).decide(
            Evidence(training.votes[:, columns])
        )[0]
        assert point.estimated_error == pytest.approx(1 - np.choose(answers, chances.T).mean())
        assert point.cost == pytest.approx(sum(PRICES[at] for at in columns))


@pytest.mark.parametrize("limit", [0.1, 0.35, 1, 4, 1000])
def test_a_limit_gets_the_most_accurate_cascade_within_it(result, limit):
    limited = fit(TASK, audit=0, max_cost=limit)
    assert spent(limited.rule, TASK) <= limit + 1e-12
    known = [*result.costs.frontier, *limited.costs.frontier, *limited.costs.singles]
    best = min(point.estimated_error for point in known if point.cost <= limit)
    assert limited.costs.chosen.estimated_error <= best + 1e-4


def test_a_limit_holds_on_all_rows_though_the_fit_saw_a_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 300)
    for limit in np.linspace(0.3, 3, 8).tolist():
        limited = fit(TASK, audit=0, max_cost=limit)
        assert limited.costs.chosen.cost == pytest.approx(spent(limited.rule, TASK))
        assert limited.costs.chosen.cost <= limit


def test_a_limit_below_every_price_names_the_least_cost():
    with pytest.raises(InputError, match=r"least possible cost .* is 0\.1, the price of l0"):
        fit(TASK, max_cost=0.09)


def test_backward_induction_beats_every_other_stopping_table():
    task = make_task([0.2, 0.2, 0.15], items=4000, gold=400)[0]
    sample = fitting_rows(*model_of(task), np.array([1.0, 2.0, 3.0]))
    stages = [first_stage(sample)]
    for candidate in range(3):
        stages.append(next_stage(sample, stages[-1], candidate))
    _, one, two, three = stages

    def outcome(first, second):
        seen = np.array(first)[two.parents]
        on = seen & np.array(second) & two.open
        wrong = one.wrong[~np.array(first)].sum() + two.wrong[seen & ~on].sum()
        wrong += three.wrong[on[three.parents]].sum()
        return wrong / 4000, 1 + (2 * two.counts[seen].sum() + 3 * two.counts[on].sum()) / 4000

    tables = product(*(product([False, True], repeat=size) for size in (2, 4)))
    errors, costs = np.array([outcome(*table) for table in tables]).T
    rates = np.array([0.001, 0.01, 0.02, 0.05, 0.5])
    found = best_policies(sample, three, rates)
    assert len(set(found.costs)) > 1
    best = (errors + rates[:, None] * costs).min(axis=1)
    assert found.errors + rates * found.costs == pytest.approx(best, abs=5e-4)


def test_the_unit_of_money_changes_nothing(result):
    in_cents = fit(replace(TASK, prices=tuple(100 * price for price in PRICES)), audit=0)
    assert (in_cents.rule.members, in_cents.rule.table) == (result.rule.members, result.rule.table)


def test_of_two_copies_only_the_cheaper_or_the_first_is_asked():
    votes = TASK.votes[:, [3, 3, 3, 0]]
    task = replace(task_of(votes, TASK.gold, 3), prices=(2.0, 1.0, 1.0, 0.5))
    assert set(fit(task).rule.members) - {"l3"} == {"l1"}


@pytest.mark.parametrize("prices", [(0, 0, 0, 5, 20, 30), (0,) * 6])
def test_free_labelers_fit_within_a_limit_of_nothing(prices):
    free = fit(replace(TASK, prices=prices), max_cost=0)
    assert free.costs.chosen.cost == 0
    assert accuracy(free.rule, TASK, TRUTH) > 0.88  # the best of the first three has 0.85


def test_a_class_that_the_members_never_named_is_still_heard():
    votes, gold = TASK.votes.copy(), TASK.gold.copy()
    votes[0, 5] = gold[0] = 3
    task = replace(TASK, votes=votes, gold=gold, classes=(*TASK.classes, "rare"))
    for limit in (0.1, None):
        rule = fit(task, audit=0, max_cost=limit).rule
        assert rule.predict(Evidence(np.full((1, len(rule.members)), 3, np.int8)))[0][0] == 3


@pytest.mark.parametrize(("classes", "items", "most"), [(10, 400, 0.02), (60, 3000, 0.007)])
def test_rare_prefixes_neither_spoil_new_items_nor_flatter_the_estimate(classes, items, most):
    errors = np.linspace(0.2, 0.35, 8)
    new, truth = make_task(errors, items=8000, classes=classes, missing=0.1, seed=99)
    flattery, behind = [], []
    for seed in range(3):
        task = make_task(errors, items, items // 2, classes, missing=0.1, seed=seed)[0]
        (training, model), found = model_of(task), fit(task, audit=0)
        chances = model.probabilities(Evidence(recode(new.votes, training.order)))
        answers = found.rule.decide(found.rule.evidence_in(new).recoded(training.order))[0]
        gap = (chances.max(axis=1) - chances[np.arange(8000), answers]).mean()
        estimated = found.costs.chosen.estimated_error - found.costs.ask_all.estimated_error
        flattery.append(gap - estimated)
        weighted = (np.array(training.order)[chances.argmax(axis=1)] == truth).mean()
        behind.append(weighted - accuracy(found.rule, new, truth))
    assert np.mean(flattery) < 0.01
    assert np.mean(behind) < most


def test_a_prefix_gets_no_credit_for_an_answer_that_leads_by_luck():
    """The votes say nothing here, so any answer is wrong on half of all new rows."""
    rng, errors, ones = np.random.default_rng(0), [], np.ones(40)
    for _ in range(300):
        mass, votes = np.eye(2)[rng.integers(2, size=40)], rng.integers(2, size=(40, 1))
        sample = FittingRows(
            np.arange(1), np.ones(1), votes.astype(np.int8), ones, mass, ones, None, None
        )
        errors.append(next_stage(sample, first_stage(sample), 0).wrong.sum() / 40)
    assert np.mean(errors) == pytest.approx(0.5, abs=0.04)  # on its own rows, it is about 0.41


def test_a_crowd_too_thin_for_a_cascade_is_told_so():
    task = make_task([0.2] * 300, items=1500, gold=300, missing=0.985)[0]
    found = fit(replace(task, votes=sparse_votes(*cast_votes(task.votes), task.votes.shape)))
    assert codes(found)["cascade_falls_short"]["gap"] > 0.05
    assert len(found.costs.singles) == 300
    automatic = select(replace(task, prices=(1.0,) * 300), Settings())
    assert (automatic.rule.method, automatic.reason.code) == ("weighted", "no_cascade_near")


@pytest.mark.parametrize(
    ("votes", "gold", "classes"),
    [([[0]], [0], 1), ([[-1, -1]] * 3, [1, 1, -1], 2), ([[0, 1]] * 20, [0, 1] * 10, 2)],
)
def test_the_smallest_tasks_get_a_cascade_of_one(votes, gold, classes):
    task = task_of(votes, gold, classes)
    rule = fit(task, audit=0).rule
    assert len(rule.members) == 1
    assert rule.probabilities(rule.evidence_in(task)).sum(axis=1) == pytest.approx(1)


def test_the_cheapest_labeler_is_a_candidate_however_many_are_better(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_CANDIDATES", 3)
    task = make_task([0.4, 0.3, 0.2, 0.1, 0.03], 2000, 400, shared=0)[0]
    assert fit(replace(task, prices=(1.0, 2.0, 3.0, 4.0, 5.0)), max_cost=1).rule.members == ("l0",)
