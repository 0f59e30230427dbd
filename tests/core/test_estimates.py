"""Shares by slice, and their differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import betabinom

from benchmarks.estimates import EQUAL, KINDS, Kind, coverage, judge_errs, made_up, runs_of, sampled
from votebound_core.certificates.classes import class_shares
from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.task import Slices
from votebound_core.data.votes import NONE, tally
from votebound_core.estimates import estimate
from votebound_core.settings import Settings

HARD = made_up({name: KINDS[name] for name in ("nearly all one class", "favoured by the judge")})
THREE = made_up(
    {name: Kind(600, share, 0.1, 0.1) for name, share in zip("abc", (0.8, 0.5, 0.45), strict=True)}
)


def codes(found):
    return [each.code for each in found.notes]


def with_gold(whole, rows):
    return replace(whole, gold=np.where(rows, whole.gold, NONE).astype(np.int8))


@pytest.mark.parametrize(
    ("labels", "skips"), [(10, None), (30, None), (100, None), (30, judge_errs)]
)
def test_intervals_cover(labels, skips):
    found = coverage(HARD, runs_of(HARD, labels, 100, skips))
    assert min(*found.shares, *found.differences) >= 0.95


def test_equal_slices_are_seldom_told_apart():
    whole = made_up(dict(list(EQUAL.items())[::3]))
    found = coverage(whole, runs_of(whole, 30, 60))
    assert found.falsely_settled <= 0.05
    assert found.simultaneous >= 0.95


def test_a_difference_melds_the_limits_of_both_slices():
    whole = made_up({"a": Kind(300, 0.7, 1, 0), "b": Kind(500, 0.4, 1, 0)})  # one stratum each
    task = sampled(whole, 40, 0)
    first, second = (int(np.sum(task.gold[rows] == 1)) for rows in task.slices.rows())

    def most(hits, items, other_misses, other_items):
        (one, p), (other, q) = (
            (
                (known + np.arange(n - 39)) / n,
                betabinom.pmf(range(n - 39), n - 40, known + 1, 40 - known),
            )
            for known, n in ((hits, items), (other_misses, other_items))
        )
        sums, mass = np.add.outer(one, other).ravel() - 1, np.outer(p, q).ravel()
        return np.sort(sums)[np.searchsorted(np.cumsum(mass[np.argsort(sums)]), 0.975)]

    [found] = estimate(task, Settings(), 1).differences
    assert found.estimate == pytest.approx((first - second) / 40)
    assert 0 <= found.high - most(first, 300, 40 - second, 500) + 1e-9 < 0.002
    assert 0 <= -found.low - most(second, 500, 40 - first, 300) + 1e-9 < 0.002


def test_one_slice_has_the_share_that_a_certificate_gives():
    task = sampled(made_up({"all": KINDS["usual"]}), 80, 0)
    found = estimate(task, Settings())
    expected = class_shares(task, tally(task.votes, 2), 0.95)
    assert [[each.estimate, each.low, each.high] for each in found.shares] == expected.tolist()
    assert (found.differences, found.comparisons) == ((), 0)


def test_settling_allows_for_the_number_of_comparisons():
    task = sampled(THREE, 60, 0)
    found = estimate(task, Settings())
    assert found.comparisons == 3  # the second class adds none
    assert [each.settled for each in found.differences] == [True, True, False] * 2
    stricter = estimate(task, Settings(confidence=1 - 0.05 / 3)).differences
    for each, alone in zip(found.differences, stricter, strict=True):
        assert (each.simultaneous_low, each.simultaneous_high) == (alone.low, alone.high)
        assert each.simultaneous_low < each.low < each.high < each.simultaneous_high
    more_classes = replace(task, classes=("no", "yes", "maybe"))
    assert [estimate(more_classes, Settings(), c).comparisons for c in (None, 1)] == [9, 3]


def test_fully_labeled_slices_are_exact_and_equal_ones_are_not_settled():
    whole = made_up({"a": Kind(30, 0.1, 0, 0), "b": Kind(70, 0.1, 0, 0), "c": Kind(10, 0.3, 0, 0)})
    found = estimate(whole, Settings(), 1)
    assert [(each.low, each.high) for each in found.shares] == [(0.1, 0.1), (0.1, 0.1), (0.3, 0.3)]
    leads = [(each.low, each.high, each.settled) for each in found.differences]
    assert leads == [(0, 0, False), (-0.2, -0.2, True), (-0.2, -0.2, True)]


def test_a_slice_with_no_gold_may_have_any_share():
    task = sampled(THREE, 60, 0)
    found = estimate(with_gold(task, task.slices.numbers < 2), Settings(), 1)
    last = found.shares[2]
    assert (last.estimate, last.low, last.high, last.more_labels) == (None, 0, 1, None)
    assert [each.settled for each in found.differences] == [True, False, False]
    assert codes(found) == ["slices_without_gold"]


def test_the_advised_labels_about_halve_an_interval():
    whole = made_up({"a": KINDS["usual"]})
    ratios = []
    for seed, first in enumerate(runs_of(whole, 100, 10)):
        [before] = first.shares
        [after] = estimate(sampled(whole, 100 + before.more_labels, seed), Settings(), 1).shares
        ratios.append((after.high - after.low) / (before.high - before.low))
    assert np.mean(ratios) == pytest.approx(0.5, abs=0.06)


def test_gold_that_is_not_random_tells_only_of_its_own_rows():
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(rows) for rows in THREE.slices.rows()])
    whole = replace(THREE, votes=THREE.votes[order], gold=THREE.gold[order])
    place, voted = np.arange(1800) % 600, whole.votes[:, 0]
    random = sampled(whole, 60, 0).gold != NONE
    in_a = whole.slices.numbers == 0
    for rows, code, kept in [
        (place < 20, "gold_placed_in_slices", 0),
        (random & (voted == 1), "gold_slices_unusual", 0),
        (np.where(in_a, abs(place - 300) < 10, random), "slice_gold_unusual", 2),
    ]:
        found = estimate(with_gold(whole, rows), Settings(), 1)
        assert codes(found) == [code]
        assert [each.gold_rows for each in found.shares] == [0] * (3 - kept) + [60] * kept
        assert found.shares[0].estimate is None
        assert found.shares[0].high - found.shares[0].low == pytest.approx(1 - rows[in_a].mean())
    assert not codes(estimate(with_gold(whole, place < 20), Settings(random_gold=True), 1))


def test_confidences_settle_tied_votes_and_so_narrow_the_intervals():
    rng = np.random.default_rng(0)
    whole = made_up({"a": Kind(3000, 0.5, 0, 0)})
    leanings = 2.0 * whole.gold[:, None] - 1 + rng.normal(0, 1.2, (3000, 2))
    task = sampled(
        replace(whole, labelers=("x", "y"), votes=(leanings > 0).astype(np.int8)), 600, 0
    )
    plain, sure = (
        estimate(replace(task, confidences=each), Settings(), 1).shares[0]
        for each in (None, confidences_of_table(abs(leanings)))
    )
    assert sure.high - sure.low < 0.92 * (plain.high - plain.low)


def test_too_many_slices_get_shares_without_differences():
    whole = made_up({"all": Kind(404, 0.5, 0, 0)})
    slices = Slices("part", tuple(map(str, range(101))), np.arange(404) % 101)
    found = estimate(replace(whole, slices=slices), Settings(), 1)
    assert (len(found.shares), found.differences) == (101, ())
    assert codes(found) == ["too_many_comparisons"]
