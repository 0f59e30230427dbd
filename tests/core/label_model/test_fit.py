"""What the label model promises about its answers."""

from dataclasses import replace

import numpy as np
import pytest

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.errors import InputError
from votebound_core.label_model import copies, fit, fit_label_model, scorers
from votebound_core.label_model.model import one_hot, summed, tallied
from votebound_core.label_model.scorers import observe
from votebound_core.records import to_json

GOOD_AND_WEAK = [0.85, 0.85, 0.85, 0.6]


def made_up(accuracies, n_classes=2, items=2000, cover=1.0, shares=None, seed=0):
    random = np.random.default_rng(seed)
    truth = random.choice(n_classes, items, p=shares)
    shape = (items, len(accuracies))
    wrong = (truth[:, None] + random.integers(1, n_classes, shape)) % n_classes
    votes = np.where(random.random(shape) < accuracies, truth[:, None], wrong)
    votes[random.random(shape) >= cover] = -1
    return votes.astype(np.int8), truth.astype(np.int8)


def first(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, -1).astype(np.int8)


def fitted(votes, gold, n_classes=2):
    return fit_label_model(Evidence(votes), gold, n_classes).probabilities(Evidence(votes))


def accuracy(votes, truth, count=100, n_classes=2):
    return (fitted(votes, first(truth, count), n_classes).argmax(axis=1) == truth)[count:].mean()


def beside(votes, *columns):
    return np.column_stack([votes, *columns]).astype(np.int8)


def independence(votes, gold, n_classes):
    return copies.independence(one_hot(votes, n_classes), gold, n_classes)


def rules(truth, named, recall, precision, seed=0):
    """One-sided rules, each of which fires for its class in `named`."""
    own = truth[:, None] == np.array(named)
    share = own.mean(axis=0)
    false_alarms = recall * share * (1 - np.array(precision)) / precision / (1 - share)
    fires = np.random.default_rng(seed).random(own.shape) < np.where(own, recall, false_alarms)
    return np.where(fires, named, -1).astype(np.int8)


def opposite(column):
    return np.where(column < 0, -1, 1 - column)


@pytest.mark.parametrize(("n_classes", "cover"), [(2, 1.0), (2, 0.6), (4, 0.6)])
def test_exact_copies_change_nothing(n_classes, cover):
    votes, truth = made_up(GOOD_AND_WEAK, n_classes, cover=cover)
    gold = first(truth, 100)
    copied = beside(votes[:, [3, 3]], votes, votes[:, [3, 3, 3, 0]])
    assert fitted(copied, gold, n_classes) == pytest.approx(
        fitted(votes, gold, n_classes), abs=1e-5
    )


@pytest.mark.parametrize("cover", [1.0, 0.6])
@pytest.mark.parametrize("labeler", [0, 3, 4])
def test_exact_opposites_change_nothing(labeler, cover):
    votes, truth = made_up([*GOOD_AND_WEAK, 0.2], cover=cover)
    gold = first(truth, 100)
    doubled = beside(opposite(votes[:, labeler]), votes)
    assert fitted(doubled, gold) == pytest.approx(fitted(votes, gold), abs=1e-5)


@pytest.mark.parametrize("changed", [0.0, 0.02, 0.05])
@pytest.mark.parametrize(("n_copies", "count"), [(5, 100), (5, 5), (20, 50)])
def test_near_copies_of_a_weak_labeler_gain_no_weight(changed, n_copies, count):
    votes, truth = made_up(GOOD_AND_WEAK, items=4000)
    changes = np.random.default_rng(1).random((len(votes), n_copies)) < changed
    assert accuracy(beside(votes, votes[:, [3]] ^ changes), truth, count) > 0.93


def test_without_the_discount_near_copies_outvote_good_labelers_when_gold_is_scarce(monkeypatch):
    votes, truth = made_up(GOOD_AND_WEAK, items=4000)
    changes = np.random.default_rng(1).random((len(votes), 5)) < 0.05
    votes = beside(votes, votes[:, [3]] ^ changes)
    assert accuracy(votes, truth, 5) > 0.93
    monkeypatch.setattr(scorers, "independence", lambda *_: np.ones(votes.shape[1]))
    assert accuracy(votes, truth, 5) < 0.7


def test_near_copies_and_near_opposites_count_as_one_labeler():
    votes, truth = made_up(GOOD_AND_WEAK)
    changes = np.random.default_rng(1).random((len(votes), 4)) < [0.03, 0.03, 0.97, 0.97]
    weights = independence(beside(votes, votes[:, [3]] ^ changes), first(truth, 100), 2)
    assert weights[:3] == pytest.approx(1, abs=0.01)
    assert weights[3:].sum() == pytest.approx(1, abs=0.05)


def test_accurate_labelers_are_not_taken_for_copies():
    votes, truth = made_up([0.95] * 3)
    assert independence(votes, first(truth, 100), 2) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("cover", [1.0, 0.05])
def test_near_copies_are_sought_among_the_labelers_that_vote_most(monkeypatch, cover):
    votes, truth = made_up([0.7] * 6, 3, cover=cover)
    votes[:, 5], votes[:, 3] = votes[:, 1], votes[:, 2]
    votes[1000:, [2, 3]] = -1
    found = independence(votes, first(truth, 100), 3)
    assert found == pytest.approx([1, 0.5, 0.5, 0.5, 1, 0.5], abs=0.02)
    monkeypatch.setattr(copies, "MOST_COMPARED", 4)
    found = independence(votes, first(truth, 100), 3)
    assert found == pytest.approx([1, 0.5, 1, 1, 1, 0.5], abs=0.02)


def test_good_labelers_are_not_taken_for_copies_when_gold_is_scarce():
    votes, truth = made_up([0.93] * 5 + [0.6] * 4)
    assert independence(votes, first(truth, 4), 2).min() > 0.5


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sparse_votes_give_the_same_model(n_classes):
    votes, truth = made_up(np.linspace(0.4, 0.9, 60), n_classes, cover=0.05)
    sparse, gold = sparse_votes(*cast_votes(votes), votes.shape), first(truth, 100)
    fixed = np.where(np.arange(2000) > 1900, truth, -1).astype(np.int8)
    one, other = (
        fit_label_model(Evidence(each), gold, n_classes, fixed) for each in (votes, sparse)
    )
    assert np.array_equal(one.probabilities(Evidence(votes)), other.probabilities(Evidence(sparse)))


def test_a_crowd_too_wide_to_hold_whole_is_fitted():
    random, items, workers = np.random.default_rng(0), 50_000, 20_000
    truth = random.integers(2, size=items).astype(np.int8)
    rows = np.repeat(np.arange(items), 5)
    who = (random.integers(workers, size=items)[:, None] + 1009 * np.arange(5)).ravel() % workers
    codes = truth[rows] ^ (random.random(len(rows)) < 0.2)
    assert accuracy(sparse_votes(rows, who, codes, (items, workers)), truth) > 0.92


@pytest.mark.parametrize("n_classes", [2, 3])
def test_column_order_does_not_matter_even_on_new_rows(n_classes):
    votes, truth = made_up(np.linspace(0.3, 0.9, 8), n_classes, cover=0.7)
    votes = beside(votes, votes[:, 6], opposite(votes[:, 7]) if n_classes == 2 else votes[:, 7])
    new, _ = made_up([0.5] * 10, n_classes, cover=0.7, seed=1)
    gold, order = first(truth, 60), np.arange(10)[::-1]
    shuffled = fit_label_model(Evidence(votes[:, order]), gold, n_classes).probabilities(
        Evidence(new[:, order])
    )
    assert shuffled == pytest.approx(
        fit_label_model(Evidence(votes), gold, n_classes).probabilities(Evidence(new)), abs=1e-5
    )


@pytest.mark.parametrize("vote", [-1, 0, 1])
def test_a_silent_or_constant_labeler_has_no_effect(vote):
    votes, truth = made_up(GOOD_AND_WEAK)
    gold, wider = first(truth, 100), beside(votes, np.full(len(votes), vote))
    model = fit_label_model(Evidence(wider), gold, 2)
    assert model.probabilities(Evidence(wider)) == pytest.approx(fitted(votes, gold), abs=1e-9)
    assert model.used().tolist() == [0, 1, 2, 3]
    assert model.influence()[4] == 0


def test_a_labeler_unseen_on_the_gold_is_judged_by_the_others():
    votes, truth = made_up([0.85, 0.85, 0.85, 0.5, 0.85])
    votes[:100, 3:] = -1
    influence = fit_label_model(Evidence(votes), first(truth, 100), 2).influence()
    assert influence[3] < influence[4] / 2
    assert influence[4] < 1.5 * influence[:3].mean()


def test_a_labeler_that_is_mostly_wrong_counts_against_its_vote():
    votes, truth = made_up([0.7, 0.7, 0.05])
    assert np.sign(fit_label_model(Evidence(votes), first(truth, 50), 2).influence()).tolist() == [
        1,
        1,
        -1,
    ]
    assert accuracy(votes, truth, 50) > 0.93


def test_one_strong_labeler_is_found_among_weak_ones():
    assert accuracy(*made_up([0.95] + [0.55] * 20)) > 0.93


def test_a_labeler_that_swaps_classes_is_read_through():
    votes, truth = made_up([0.95, 0.5, 0.5], 3)
    votes[:, 0] = (votes[:, 0] + 1) % 3
    assert accuracy(votes, truth, n_classes=3) > 0.92


def test_rules_that_name_one_class_are_followed():
    votes, truth = made_up([0.9] * 12, cover=0.1)
    votes[votes != np.arange(12) % 2] = -1
    answers = fitted(votes, first(truth, 20)).argmax(axis=1)
    assert (answers == truth)[(votes >= 0).any(axis=1)].mean() > 0.88


@pytest.mark.parametrize("count", [4, 100])
@pytest.mark.parametrize("common_rules", [0, 5])
def test_precise_rules_for_a_rare_class_are_not_overruled(common_rules, count):
    followed = []
    for seed in range(5):
        truth = made_up([], items=3000, shares=[0.9, 0.1], seed=seed)[1]
        precision = [0.85] * 20 + [0.98] * common_rules
        votes = rules(truth, [1] * 20 + [0] * common_rules, 0.03, precision, seed + 10)
        answers = fitted(votes, first(truth, count)).argmax(axis=1)
        followed.append(answers[(votes == 1).any(axis=1) & ~(votes == 0).any(axis=1)].mean())
        if truth[:count].mean() < 0.5:  # or else the gold does not show which class is rare
            assert not answers[(votes < 0).all(axis=1)].any()
    assert np.mean(followed) > 0.95


def test_a_rule_that_the_gold_shows_to_be_poor_is_overruled():
    truth = made_up([], shares=[0.9, 0.1])[1]
    votes = rules(truth, [1, 1], 0.4, [0.2, 0.9], seed=1)
    model = fit_label_model(Evidence(votes), first(truth, 200), 2)
    alone = np.array([[1, -1], [-1, 1]], dtype=np.int8)
    assert model.probabilities(Evidence(alone)).argmax(axis=1).tolist() == [0, 1]


def test_workers_with_few_votes_are_not_taken_for_rules():
    votes, truth = made_up([0.9] * 400, cover=0.002, shares=[0.9, 0.1])
    votes = beside(votes, rules(truth, [1], 0.3, [0.9], seed=1))
    found = observe(one_hot(votes, 2), first(truth, 100), 2).rules
    assert np.flatnonzero(found).tolist() == [400]


def test_one_labeler_or_two_opposites_are_followed():
    votes, truth = made_up([0.8])
    for table in votes, beside(votes, opposite(votes)), beside(opposite(votes), votes):
        assert np.array_equal(fitted(table, first(truth, 30)).argmax(axis=1), votes[:, 0])


@pytest.mark.parametrize("vote", [-1, 0])
def test_with_no_useful_labeler_the_gold_shares_decide(vote):
    gold = np.array([1, 1, 1, 0, -1], dtype=np.int8)
    chances = fitted(np.full((5, 2), vote, dtype=np.int8), gold)
    assert chances == pytest.approx(np.tile([1 / 3, 2 / 3], (5, 1)))


@pytest.mark.parametrize("count", [1, 3, 10, 100, 2000])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_good_labelers_that_agree_are_followed_with_any_amount_of_gold(n_classes, count):
    for seed in range(3):
        votes, truth = made_up([0.8] * 3, n_classes, seed=seed)
        model = fit_label_model(Evidence(votes), first(truth, count), n_classes)
        agreed = np.repeat(np.arange(n_classes, dtype=np.int8)[:, None], 3, axis=1)
        assert model.probabilities(Evidence(agreed)).argmax(axis=1).tolist() == list(
            range(n_classes)
        )


@pytest.mark.parametrize("count", [5, 100])
@pytest.mark.parametrize(("n_classes", "present"), [(2, 1), (3, 1), (3, 2)])
def test_classes_that_the_gold_lacks_are_still_predicted(n_classes, present, count):
    votes, truth = made_up([0.9] * 5, n_classes)
    gold = np.full_like(truth, -1)
    rows = np.flatnonzero(truth < present)[:count]
    gold[rows] = truth[rows]
    agreed = (votes == votes[:, :1]).all(axis=1)
    assert np.array_equal(fitted(votes, gold, n_classes).argmax(axis=1)[agreed], votes[agreed, 0])


def test_tiny_odd_tables_give_proper_probabilities():
    random = np.random.default_rng(0)
    for _ in range(60):
        n_classes, items, labelers = random.integers([2, 1, 1], [5, 7, 5])
        votes = random.integers(-1, n_classes, (items, labelers)).astype(np.int8)
        gold = random.integers(-1, n_classes, items).astype(np.int8)
        gold[0] = 0
        fixed = random.integers(-1, n_classes, items).astype(np.int8)
        chances = fit_label_model(Evidence(votes), gold, n_classes, fixed).probabilities(
            Evidence(votes)
        )
        assert (chances > 0).all()
        assert chances.sum(axis=1) == pytest.approx(1)


def test_labelers_that_share_their_errors_do_not_make_it_overconfident():
    votes, truth = made_up([0.75, 0.75, 0.75], items=4000)
    bloc = votes[:, [0]] ^ (np.random.default_rng(1).random((len(votes), 12)) < 0.15)
    votes = beside(votes, bloc)
    chances = fitted(votes, first(truth, 200))
    errors = 1 - np.take_along_axis(chances, votes.astype(int), axis=1).mean(axis=0)
    assert errors == pytest.approx((votes != truth[:, None]).mean(axis=0), abs=0.06)
    assert chances.max(axis=1).mean() == pytest.approx(
        (chances.argmax(axis=1) == truth).mean(), abs=0.06
    )


def test_held_out_scores_equal_refits_without_the_row(monkeypatch):
    # The row stays in the accuracies that the priors are centred on.
    monkeypatch.setattr(scorers, "ACCURACY_PRIOR", 1e-9)
    monkeypatch.setattr(scorers, "CONFUSION_PRIOR", 1e-9)
    votes, truth = made_up([0.7, 0.6, 0.65], 3, items=300, cover=0.8)
    whole = observe(one_hot(votes, 3), truth, 3)
    for row in range(5):
        counts = whole.gold_counts - tallied(whole.known[[row]], np.eye(3)[truth[[row]]])
        rest = replace(whole, gold_counts=counts)
        for score in (
            scorers._best_on_gold,
            lambda data: scorers._by_accuracy(data, data.gold_counts),
            lambda data: scorers._by_confusion(data, data.gold_counts),
        ):
            refit = score(rest).bias + summed(whole.known[[row]], score(rest).scores)[0]
            assert score(whole).held_out[row] == pytest.approx(refit)


def corrected(kind, seed):
    """Accuracy with 30 gold labels: alone, with 200 corrections, and with those taken for gold.

    Six labelers share their errors, which so little gold does not reveal in full.
    """
    votes, truth = made_up([0.7, 0.85, 0.75, 0.75], items=6000, seed=seed)
    votes = beside(votes, votes[:, [0]] ^ (np.random.default_rng(9).random((6000, 6)) < 0.15))
    votes, new, truth, new_truth = votes[:3000], votes[3000:], truth[:3000], truth[3000:]
    gold = first(truth, 30)
    chances = fitted(votes, gold)
    rows = {
        "errors": np.flatnonzero(chances.argmax(axis=1) != truth),
        "the majority's errors": np.flatnonzero((votes.mean(axis=1) > 0.5) != truth),
        "contested": np.argsort(chances.max(axis=1)),
    }[kind][:200]
    fixed = np.full_like(gold, -1)
    fixed[rows] = truth[rows]
    ways = (gold, 2), (gold, 2, fixed), (np.maximum(gold, fixed), 2)
    models = [fit_label_model(Evidence(votes), *way) for way in ways]
    return [
        (model.probabilities(Evidence(new)).argmax(axis=1) == new_truth).mean() for model in models
    ]


@pytest.mark.parametrize("kind", ["errors", "the majority's errors", "contested"])
def test_corrections_improve_the_model_even_when_all_are_errors(kind):
    found = np.array([corrected(kind, seed) for seed in range(4)])
    alone, with_corrections, as_gold = found.T
    assert with_corrections.mean() > alone.mean() + 0.01
    assert (with_corrections > alone - 0.02).all()
    assert kind == "contested" or as_gold.mean() < alone.mean() - 0.05


def test_corrections_that_add_no_row_change_nothing():
    votes, truth = made_up(GOOD_AND_WEAK)
    gold = first(truth, 50)
    assert to_json(fit_label_model(Evidence(votes), gold, 2, gold)) == to_json(
        fit_label_model(Evidence(votes), gold, 2)
    )


def test_a_labeler_that_the_sample_misses_keeps_its_vote(monkeypatch):
    monkeypatch.setattr(fit, "SAMPLE_VOTES", 400)
    votes, truth = made_up(GOOD_AND_WEAK, items=10_000)
    seldom = np.full((10_000, 2), -1)
    seldom[[5000, 6000], [0, 1]] = 1
    influence = fit_label_model(Evidence(beside(votes, seldom)), first(truth, 50), 2).influence()
    assert (influence[4:] > influence[3]).all()


def test_a_sampled_fit_copes_with_a_table_sorted_by_class(monkeypatch):
    monkeypatch.setattr(fit, "SAMPLE_VOTES", 2000)
    votes, truth = made_up(GOOD_AND_WEAK, items=10_000)
    order = np.argsort(truth)
    votes, truth = votes[order], truth[order]
    gold = np.where(np.arange(len(truth)) % 2, truth, -1).astype(np.int8)
    assert (fitted(votes, gold).argmax(axis=1) == truth).mean() > 0.93


@pytest.mark.parametrize(
    ("labelers", "n_classes", "cover", "count"), [(1000, 2, 0.01, 100), (6, 100, 1.0, 30)]
)
def test_many_labelers_or_many_classes(labelers, n_classes, cover, count):
    votes, truth = made_up([0.8] * labelers, n_classes, items=1000, cover=cover)
    assert accuracy(votes, truth, count, n_classes) > 0.94


def test_the_fit_is_repeatable_and_leaves_its_input_and_the_global_generator_alone():
    votes, truth = made_up([0.8, 0.7, 0.2], cover=0.8)
    gold = first(truth, 400)
    votes.flags.writeable = gold.flags.writeable = False
    before = repr(np.random.get_state())  # noqa: NPY002
    assert to_json(fit_label_model(Evidence(votes), gold, 2)) == to_json(
        fit_label_model(Evidence(votes), gold, 2)
    )
    assert repr(np.random.get_state()) == before  # noqa: NPY002


def test_no_gold_and_a_model_too_large_to_hold_are_refused():
    with pytest.raises(InputError, match="at least one gold label"):
        fit_label_model(Evidence(np.zeros((2, 2), dtype=np.int8)), np.full(2, -1, dtype=np.int8), 2)
    with pytest.raises(InputError, match="with 100 classes the limit is 2,000"):
        fit_label_model(
            Evidence(np.zeros((2, 2001), dtype=np.int8)), np.zeros(2, dtype=np.int8), 100
        )
