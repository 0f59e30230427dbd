"""Each baseline against a result worked out another way."""

import csv

import numpy as np
import pytest
from scipy.optimize import linprog

from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.errors import NotApplicableError
from votebound_core.study.baselines import BASELINES, SMOOTHING, dawid_skene_posterior, solve_game


def codes(values):
    return np.array(values, dtype=np.int8)


def panel(accuracies, n_classes=2, items=300, cover=1.0, count=60):
    random = np.random.default_rng(0)
    truth = random.integers(n_classes, size=items)
    shape = (items, len(accuracies))
    wrong = (truth[:, None] + random.integers(1, n_classes, shape)) % n_classes
    votes = np.where(random.random(shape) < accuracies, truth[:, None], wrong)
    votes[random.random(shape) >= cover] = -1
    return codes(votes), codes(np.where(np.arange(items) < count, truth, -1)), truth


def test_the_names_and_their_order():
    assert " ".join(BASELINES) == (
        "majority majority-flip best-single logistic dawid-skene adversarial"
    )


@pytest.mark.parametrize("name", BASELINES)
def test_every_row_gets_a_sound_answer_and_an_empty_one_the_commonest_class(name):
    votes, gold, truth = panel([0.9, 0.85, 0.8, 0.8], cover=0.95)
    gold[np.flatnonzero(gold == 0)[:15]] = -1
    votes[-1] = -1
    votes.flags.writeable = gold.flags.writeable = False
    answers = BASELINES[name](votes, gold, 2)
    assert answers.dtype == np.int8
    assert (answers == truth).mean() > 0.8
    assert answers[-1] == 1


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("votes", [[[1], [1], [1]], [[-1], [-1], [-1]], [[1, -1], [1, 1], [1, 1]]])
def test_one_gold_row_is_enough(name, votes):
    assert BASELINES[name](codes(votes), codes([1, -1, -1]), 2).tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["majority-flip", "adversarial"])
def test_two_class_methods_refuse_more(name):
    with pytest.raises(NotApplicableError):
        BASELINES[name](*panel([0.8], 3)[:2], 3)


@pytest.mark.parametrize("name", BASELINES)
def test_sparse_votes_get_the_same_answers(name):
    votes, gold, _ = panel([0.9, 0.2, 0.8, 0.7, 0.75, 0.8], cover=0.5)
    sparse = sparse_votes(*cast_votes(votes), votes.shape)
    assert np.array_equal(BASELINES[name](sparse, gold, 2), BASELINES[name](votes, gold, 2))


def test_a_tie_goes_to_the_commoner_of_the_tied_classes():
    votes = codes([[0, 1, -1], [0, 2, -1], [0, 0, 2], [-1, -1, -1]])
    assert BASELINES["majority"](votes, codes([2, 2, 1, -1]), 3).tolist() == [1, 2, 0, 2]


def test_a_flip_needs_more_than_half_of_the_votes_cast_to_be_wrong():
    gold = codes([0, 0, 1, -1, -1])
    mostly_wrong, half_wrong = codes([[1, -1, -1, 0, -1]]).T, codes([[1, 0, -1, 0, 1]]).T
    assert BASELINES["majority-flip"](mostly_wrong, gold, 2).tolist() == [0, 0, 0, 1, 0]
    assert BASELINES["majority-flip"](half_wrong, gold, 2).tolist() == [1, 0, 0, 0, 1]


def test_the_best_single_labeler_may_be_a_flipped_one():
    votes, gold, _ = panel([0.7, 0.05, 0.7])
    assert np.array_equal(BASELINES["best-single"](votes, gold, 2), 1 - votes[:, 1])


def test_dawid_skene_equals_em_in_plain_loops():
    votes, gold, _ = panel([0.8, 0.7, 0.6, 0.75], 3, items=60, cover=0.8, count=25)
    shares = np.array([[list(row).count(c) + SMOOTHING for c in range(3)] for row in votes])
    shares /= shares.sum(axis=1, keepdims=True)
    for _ in range(300):
        prior, counts = np.full(3, SMOOTHING), np.full((4, 3, 3), SMOOTHING)
        for item, row in enumerate(votes):
            share = shares[item] if gold[item] < 0 else np.eye(3)[gold[item]]
            prior += share
            for labeler in np.flatnonzero(row >= 0):
                counts[labeler, :, row[labeler]] += share
        confusion = counts / counts.sum(axis=2, keepdims=True)
        for item, row in enumerate(votes):
            odds = prior.copy()
            for labeler in np.flatnonzero(row >= 0):
                odds *= confusion[labeler, :, row[labeler]]
            shares[item] = odds / odds.sum()
    assert dawid_skene_posterior(votes, gold, 3) == pytest.approx(shares, abs=1e-3)


def errors(votes, labels):
    wrong = np.where(votes == 1, 1 - labels[:, None], labels[:, None])
    return (wrong * (votes >= 0)).sum(axis=0) / (votes >= 0).sum(axis=0)


def limit_rows(votes, limits):
    """The limits on the labelers' errors, as linear constraints on a soft labeling."""
    ones, zeros = votes == 1, votes == 0
    return (1.0 * zeros - ones).T, limits * (ones | zeros).sum(axis=0) - ones.sum(axis=0)


@pytest.mark.parametrize(("labelers", "cover"), [(5, 1.0), (5, 0.7), (30, 0.06)])
def test_the_adversarial_model_reaches_the_value_of_the_game(labelers, cover):
    votes, _, truth = panel(np.linspace(0.65, 0.85, labelers), cover=cover)
    limits = errors(votes, truth) + 0.01
    saddle, (matrix, bounds) = solve_game(votes, limits), limit_rows(votes, limits)
    best_reply = linprog(2 * saddle.model - 1, matrix, bounds, bounds=(0, 1))
    worst_case = (saddle.model.sum() - best_reply.fun) / len(votes)
    # No model at all can do better than the least certain labeling allows.
    eye = np.eye(len(votes))
    system = np.block([[matrix, np.zeros_like(matrix)], [-eye, eye], [eye, eye]])
    sides = np.concatenate([bounds, np.repeat([0, 1], len(votes))])
    floor = -linprog(np.repeat([0, -1 / len(votes)], len(votes)), system, sides, bounds=(0, 1)).fun
    assert floor - 1e-9 <= worst_case < floor + 0.02
    assert (errors(votes, saddle.adversary) < limits + 0.02).all()


def test_limits_that_no_labeling_meets_are_broken_evenly_and_no_more_than_they_must_be():
    votes, _, _ = panel([0.8, 0.8])
    apart = (votes[:, 0] != votes[:, 1]).mean()
    saddle = solve_game(votes, np.zeros(2))
    assert errors(votes, saddle.adversary) == pytest.approx(apart / 2, abs=0.005)


@pytest.mark.parametrize(
    ("name", "column", "tolerance"),
    [
        ("majority", "majority", 1e-4),
        ("best-single", "best_single", 1e-4),
        ("logistic", "logistic", 0.003),
        ("dawid-skene", "crowdkit_ds", 0.005),
    ],
)
@pytest.mark.parametrize("task", ["awa2_seal_vs_rat", "crowd_rte", "zoo_domain_drift"])
def test_accuracy_matches_other_implementations(data, task, name, column, tolerance):
    with (data / "peers.csv").open() as file:
        peer = next(r for r in csv.DictReader(file) if (r["task"], r["seed"]) == (task, "0"))
    with (data / "votes" / f"{task}.csv").open() as file:
        header, *rows = csv.reader(file)
    table, at = codes(rows), header.index("label")
    votes, truth = np.delete(table, at, axis=1), table[:, at]
    hidden = np.random.default_rng(0).permutation(len(truth))[100:]
    gold = truth.copy()
    gold[hidden] = -1
    answers = BASELINES[name](votes, gold, int(truth.max()) + 1)
    assert (answers == truth)[hidden].mean() == pytest.approx(float(peer[column]), abs=tolerance)
