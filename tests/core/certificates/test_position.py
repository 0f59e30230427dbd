"""The chances that chosen rows lie together, against SciPy's and against counting every way."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import rel_entr
from scipy.stats import hypergeom

from votebound_core.certificates import randomness as position
from votebound_core.certificates.randomness import lie_together

CHANCES = ("_chance_of_neighbours", "_chance_of_stretches", "_chance_of_short_gaps")


@pytest.mark.parametrize("name", CHANCES)
def test_no_chance_of_a_position_is_understated(name):
    """Go through every way to choose 3 of 40 rows."""
    chance = getattr(position, name)
    found = np.sort([chance(np.array(places), 40) for places in combinations(range(40), 3)])
    assert (found >= np.arange(1, len(found) + 1) / len(found) - 1e-12)[found < 1].all()
    assert found[0] < 0.2


@pytest.mark.parametrize(
    "counts", [(9, 5000, 100, 99), (3, 10, 3, 3), (10_400, 10**6, 10**5, 10**5)]
)
def test_the_bound_on_a_hypergeometric_tail_is_close(counts):
    exact = hypergeom.sf(counts[0] - 1, *counts[1:])
    assert exact * (1 - 1e-6) <= position._at_least(*counts) <= 1.1 * exact


def test_the_bound_on_a_tail_is_the_geometric_series_of_its_first_two_terms():
    cases = np.array(list(product(range(14), [12], range(13), range(13))))
    hits, rows, marked, drawn = cases.T
    first, second = (hypergeom.pmf(each, rows, marked, drawn) for each in (hits, hits + 1))
    series = np.divide(first**2, first - second, out=np.zeros(len(cases)), where=first > second)
    expected = np.where(hits * rows > marked * drawn, np.minimum(series, 1), 1)
    found = np.array([position._at_least(*case) for case in cases.tolist()])
    assert found == pytest.approx(expected)
    assert (found >= hypergeom.sf(hits - 1, rows, marked, drawn) - 1e-12).all()


@pytest.fixture
def exact_tails(monkeypatch):
    monkeypatch.setattr(position, "_at_least", lambda hits, *of: hypergeom.sf(hits - 1, *of))


def test_the_runs_test_is_exact(exact_tails):
    ways = np.array(list(combinations(range(12), 5)))
    neighbours = (np.diff(ways) == 1).sum(axis=1)
    for count, way in zip(*np.unique(neighbours, return_index=True), strict=True):
        found = position._chance_of_neighbours(ways[way], 12)
        assert found == pytest.approx((neighbours >= count).mean())


@pytest.mark.parametrize("places", [(0, 1, 2, 3), (12, 13, 14, 15), (0, 1, 14, 15), (5, 6, 8, 9)])
def test_the_rarest_stretch_is_weighed_by_all_the_stretches_tried(places, exact_tails):
    def spans(ways, gaps):
        edges = np.pad(ways, [(0, 0), (1, 1)], constant_values=(-1, 16))
        return edges[:, gaps:] - edges[:, :-gaps]

    chances = []
    for gaps in (1, 2, 4):
        [ours], first = spans([places], gaps), spans(list(combinations(range(16), 4)), gaps)[:, 0]
        tails = (first <= ours.min()).mean(), (first >= ours.max()).mean()
        chances += [tail * len(ours) for tail in tails]
    assert position._chance_of_stretches(np.array(places), 16) == pytest.approx(6 * min(chances))


@pytest.mark.parametrize(("gap", "count"), [(1, 2), (4, 12), (17, 12), (70, 12), (4, 19), (71, 12)])
def test_short_gaps_get_chernoffs_bound_at_each_of_three_lengths(gap, count):
    """The mean gap is 280, so a gap is short at 70, 17 and 4 rows."""
    gaps = np.repeat([gap, 280], [count, 19 - count])
    short = np.array([70, 17, 4])
    expected, found = hypergeom.sf(0, 5600, 20, short), (gaps[:, None] <= short).mean(axis=0)
    divergence = rel_entr(found, expected) + rel_entr(1 - found, 1 - expected)
    chance = 3 * np.exp(-19 * (divergence * (found > expected)).max())
    places = np.cumsum([0, *gaps])
    assert position._chance_of_short_gaps(places, 5600) == pytest.approx(chance, abs=0, rel=1e-6)


@pytest.mark.parametrize("name", CHANCES)
@pytest.mark.parametrize(("chance", "together"), [(1 / 6001, True), (1 / 5999, False)])
def test_the_three_tests_share_one_chance_in_2000(name, chance, together, monkeypatch):
    for each in CHANCES:
        monkeypatch.setattr(position, each, lambda *_, own=each: chance if own == name else 1.0)
    assert lie_together(np.arange(100) % 10 == 0) == together


@pytest.mark.parametrize(("count", "together"), [(0, False), (1, False), (2, True), (40, True)])
def test_the_chosen_rows_are_tested_or_the_others_if_those_are_fewer(count, together):
    first = np.arange(100_000) < count
    assert lie_together(first) == lie_together(~first) == together
