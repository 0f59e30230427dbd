"""The limit for new groups."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import beta, binom

from tests.tables import codes, make_task, task_of
from votebound_core.certificates.audit import certify_unchanged
from votebound_core.certificates.binomial import upper_limit
from votebound_core.certificates.groups import group_limit, mean_limit, shared_groups
from votebound_core.rules.committee import committee_rule
from votebound_core.selection import select
from votebound_core.settings import Settings


@pytest.mark.parametrize("groups", [1, 5, 40])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.1, 1), (0, 0.5)])
def test_the_limit_on_a_mean_holds_for_every_mix_of_two_values(groups, low, high):
    counts = np.arange(groups + 1)
    limits = np.array([mean_limit(np.repeat([high, low], [n, groups - n]), 0.9) for n in counts])
    for chance in np.linspace(0, 1, 101):
        misses = limits < low + chance * (high - low)
        assert binom.pmf(counts, groups, chance) @ misses <= 0.1


def test_groups_that_are_alike_give_a_tighter_limit_than_the_binomial():
    assert 0.2 < mean_limit(np.full(100, 0.2), 0.95) < upper_limit(20, 100, 0.95) - 0.04


def betting_limit(rates, confidence):
    """Solve the equation in docs/certificates.md."""
    width = np.sqrt(2 * np.log(1 / (1 - confidence)) / len(rates))
    stakes = 1 - np.exp(-width * np.array([[1.5], [3], [6], [12]]))

    def surplus(mean):
        return np.prod(1 + stakes * (mean - rates) / (1 - mean), axis=1).mean() * (1 - confidence)

    return brentq(lambda mean: surplus(mean) - 1, rates.mean(), 0.99)


@pytest.mark.parametrize("confidence", [0.7, 0.99])
@pytest.mark.parametrize("rows", [2, 5])
def test_two_or_more_gold_rows_in_each_group_give_the_betting_limit(rows, confidence):
    wrong = np.random.default_rng(0).random((60, rows)) < 0.2
    groups = np.repeat(np.arange(20, 80), rows)
    limit = group_limit(wrong.ravel(), groups, np.full(80, 9), confidence, 0)
    assert limit == pytest.approx(betting_limit(wrong.mean(axis=1), confidence), abs=1e-9)


@pytest.mark.parametrize("confidence", [0.7, 0.99])
@pytest.mark.parametrize("rows", [50, 75, 99])
def test_fewer_give_the_binomial_limit_with_each_group_counted_once(rows, confidence):
    groups = np.sort(np.arange(rows) % 50)
    limit = group_limit(groups >= 44, groups, np.full(80, 9), confidence, 0)
    assert limit == pytest.approx(beta.ppf(confidence, 7, 44))


def test_the_seed_draws_the_row_that_stands_for_a_group():
    """Forty of the fifty groups have a right row and then a wrong one."""
    groups, wrong = np.arange(90) % 50, np.arange(90) >= 50
    limits = [group_limit(wrong, groups, np.full(50, 9), 0.9, seed) for seed in range(100)]
    errors = np.searchsorted(beta.ppf(0.9, np.arange(1, 51), np.arange(50, 0, -1)) + 1e-9, limits)
    assert (errors.mean(), errors.std()) == pytest.approx((20, binom.std(40, 0.5)), abs=1)


def test_one_pair_of_rows_makes_a_group():
    task = replace(make_task([0.2], items=4)[0], groups=np.array([0, 1, 1, 2]))
    assert shared_groups(task) is task.groups


def test_groups_of_one_row_are_as_good_as_none():
    task, _ = make_task([0.2] * 3)
    plain, grouped = (
        select(each, Settings(method="weighted")).certificate
        for each in (task, replace(task, groups=np.arange(600)))
    )
    assert (grouped.certified_error, grouped.by_class) == (plain.certified_error, plain.by_class)
    assert (grouped.audit_groups, plain.audit_groups) == (60, None)


def test_the_limit_is_raised_where_the_large_groups_err():
    sizes = np.repeat([100, 2], [10, 90])
    groups = np.repeat(np.arange(100), sizes)
    assert group_limit(groups < 10, groups, sizes, 0.95, 0) > (groups < 10).mean() > 0.8


@pytest.mark.parametrize(("large", "raised"), [(8, False), (11, True)])
def test_the_raise_is_the_excess_by_rows_if_that_is_over_a_standard_error(large, raised):
    """Of 20 wrong groups, a third would be large by chance, with a standard error near 2."""
    sizes = np.repeat([30, 10], [30, 60])
    wrong = np.isin(np.arange(90), np.r_[:large, 30 : 50 - large])
    excess = np.average(wrong, weights=sizes) - wrong.mean()
    limit = group_limit(wrong, np.arange(90), sizes, 0.9, 0)
    assert excess > 0
    assert limit == pytest.approx(beta.ppf(0.9, 21, 70) + excess * raised)


def test_a_raised_limit_is_still_a_share():
    assert group_limit(np.arange(5) < 3, np.arange(5), np.array([99, 99, 99, 1, 1]), 0.99, 0) == 1


def test_the_limit_holds_for_new_groups_where_the_binomial_one_fails():
    rng, held, binomial_held = np.random.default_rng(0), 0, 0
    for _ in range(100):
        bad = rng.random(15) < 0.2  # these groups are small, and all wrong
        groups = np.repeat(np.arange(15), np.where(bad, 10, 40))
        truth = rng.integers(2, size=len(groups))
        task = replace(task_of((truth ^ bad[groups])[:, None], truth), groups=groups)
        found = certify_unchanged(task, Settings(), committee_rule(task, (0, 1), [0]))
        held += found.certified_error >= 0.2
        binomial_held += upper_limit(found.audit_errors, found.audit_rows, 0.95) >= 0.2
    assert held >= 95
    assert binomial_held < 50


def test_the_first_few_groups_get_a_wide_limit_and_no_figures_by_class():
    task, _ = make_task([0.05] * 5, gold=180)
    task = replace(task, groups=np.arange(600) // 30, gold_moved=False)
    certificate = select(task, Settings(method="weighted")).certificate
    assert (certificate.audit_groups, certificate.audit_rows, certificate.by_class) == (3, 90, ())
    assert upper_limit(0, 3, 0.95) <= certificate.certified_error < 0.7
    assert {"groups_count_equally", "no_class_figures_for_groups"} <= set(codes(certificate))
