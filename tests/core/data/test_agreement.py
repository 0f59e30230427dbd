from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from tests.tables import make_task
from votebound_core.data.agreement import agreement, computed_column, counting_columns


def test_mean_and_variance_are_those_of_every_shuffle():
    table = np.array([[0, 0], [0, 1], [1, 1], [2, 2], [2, 2], [0, 2], [1, -1], [-1, 0]], np.int8)
    first, second = table[:6].T
    agreeing = [np.sum(first == shuffled) for shuffled in permutations(second)]
    found = agreement(table)
    assert found.variance[0, 1] == pytest.approx(np.var(agreeing))
    assert found.z[0, 1] == pytest.approx((4 - np.mean(agreeing)) / np.std(agreeing))
    assert found.shared_rows[0, 1] == 6


def test_the_correlation_of_two_classes_is_pearsons():
    votes = make_task([0.1, 0.8])[0].votes
    found = agreement(votes)
    assert found.correlation[0, 1] == pytest.approx(matthews_corrcoef(*votes.T), abs=0.002)
    assert found.strength[0, 1] == -found.correlation[0, 1] > 0


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1), (0.6, 0.3, 0.1)])
def test_unrelated_columns_seldom_beat_chance_and_labelers_do(shares):
    rng, pairs = np.random.default_rng(0), np.triu(np.ones((4, 4), dtype=bool), 1)
    tables = rng.choice(len(shares), (400, 200, 4), p=shares).astype(np.int8)
    assert np.mean([agreement(table).beats_chance(pairs) for table in tables]) < 0.04
    assert agreement(make_task([0.3] * 4, 200, classes=len(shares))[0].votes).beats_chance(pairs)


def test_a_column_that_never_varies_is_not_measured():
    found = agreement(np.column_stack([np.arange(100) % 2, np.ones(100)]).astype(np.int8))
    assert not found.measured.any() and not found.beats_chance(~np.eye(2, dtype=bool))


def test_computed_columns():
    votes = make_task([0.25] * 3, shared=0)[0].votes

    def beside(column):
        return computed_column(np.column_stack([votes, column]).astype(np.int8), 2)

    assert beside(votes.sum(axis=1) > 1) == beside(votes.any(axis=1)) == (3, False)
    assert beside(~votes.any(axis=1)) == (3, True)
    assert beside(votes[:, 0]) is None and computed_column(votes, 2) is None


def test_counts_are_found_among_other_numbers_with_their_rare_class():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(5, [0.5, 0.49, 0.01], 300).T
    others = rng.integers(4, size=(3, 300))
    assert counting_columns(np.vstack([others[:2], counts, others[2:]])) == slice(2, 5)
    assert counting_columns(others) == slice(0)
