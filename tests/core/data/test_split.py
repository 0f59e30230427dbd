"""The audit split."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from tests.tables import make_task, task_of
from votebound_core.data.split import draw_audit, training_rows, with_audit
from votebound_core.settings import Settings


def test_more_gold_leaves_nearly_every_row_on_its_side():
    stayed = []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(5000)
        fewer, more = (draw_audit(order < n, None, Settings(seed=seed), False) for n in (200, 300))
        assert (fewer.sum(), more.sum()) == (100, 150)
        stayed.append((fewer == more)[order < 200].mean())
    assert np.mean(stayed) > 0.97


def test_a_split_once_drawn_is_kept():
    task = with_audit(make_task([0.2] * 3)[0], Settings(seed=1))
    assert with_audit(task, Settings(seed=2)) is task


def test_groups_are_set_aside_whole_with_their_unlabeled_rows():
    task, _ = make_task([0.2] * 3)
    task = with_audit(replace(task, groups=np.arange(600) % 40), Settings())
    by_group = task.audit.reshape(-1, 40)
    assert (by_group == by_group[0]).all()
    assert by_group[0].sum() == 20
    assert len(training_rows(task).votes) == 300


def test_corrections_are_learned_from_and_never_audited():
    task, truth = make_task([0.2] * 3)
    corrections = np.where(np.arange(600) >= 500, truth, -1).astype(np.int8)
    plain, corrected = (
        with_audit(each, Settings()) for each in (task, replace(task, corrections=corrections))
    )
    assert (plain.audit == corrected.audit).all()
    assert (training_rows(corrected).corrections >= 0).sum() == 100


@pytest.mark.parametrize("groups", [None, np.arange(600) // 2])
@pytest.mark.parametrize(
    ("share", "gold", "quoted", "audited"),
    [
        (0.29, 100, False, 29),  # as floats, 0.29 * 100 is under 29
        (0.8, 101, False, 80),
        (0, 100, False, 0),
        (0.5, 1, False, 0),
        (0.5, 0, False, 0),
        (1 - 1e-12, 10, False, 9),  # one is always left to learn from
        (0.3, 150, True, 150),
        (0, 100, True, 0),
    ],
)
def test_the_audit_takes_its_share_of_the_gold_rows_or_groups(share, gold, quoted, audited, groups):
    units = np.arange(600) if groups is None else groups
    audit = draw_audit(units < gold, groups, Settings(audit=share), quoted)
    assert len(set(units[audit])) == audited
    assert (units[audit] < gold).all()


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(("gold", "audited"), [(50, 50), (51, 25)])
def test_with_quoted_rates_all_the_gold_is_audited_if_half_the_rows_remain(gold, audited, size):
    task, _ = make_task([0.2], items=100 * size, gold=gold * size)
    task = replace(task, stated_errors=(0.3,), groups=np.arange(100 * size) // size)
    assert with_audit(task, Settings()).audit.sum() == audited * size


def test_over_the_seeds_every_gold_row_is_audited_equally_often():
    has_gold = np.arange(40) % 2 == 0
    draws = [draw_audit(has_gold, None, Settings(seed=seed), False) for seed in range(300)]
    assert chisquare(np.sum(draws, axis=0)[has_gold]).pvalue > 0.01


def test_nothing_is_learned_before_the_audit_is_drawn():
    with pytest.raises(AssertionError, match="must be drawn"):
        training_rows(make_task([0.2])[0])


def training(votes, gold, corrections=None):
    """Put before these rows many audit rows that would each change the order of the classes."""
    votes, gold = [3] * 9 + votes, [3] * 9 + gold
    task = replace(task_of(np.array(votes)[:, None], gold, 4), audit=np.arange(len(gold)) < 9)
    if corrections:
        task = replace(task, corrections=np.array([-1] * 9 + corrections, np.int8))
    return training_rows(task)


def test_the_training_rows_are_the_others_with_the_commonest_class_first():
    found = training([0, 1, 2, 2], [1, -1, -1, -1], [-1, 0, 0, -1])
    assert (found.order, found.n_classes) == ((1, 2, 0), 3)
    assert found.votes.ravel().tolist() == [2, 0, 1, 1]
    assert (found.gold.tolist(), found.corrections.tolist()) == ([0, -1, -1, -1], [-1, 2, 2, -1])


@pytest.mark.parametrize(
    ("votes", "gold", "corrections", "order"),
    [
        ([0, 1, 1, 1], [0, 2, 2, -1], None, (0, 1)),
        ([0, 1, 1, 1], [0, 2, 2, -1], [-1, -1, -1, 2], (2, 0, 1)),
        ([0, 0, 0], [0, -1, -1], [-1, 2, -1], (0, 2)),  # there would be only one class
        ([0, 1, 1], [2, -1, -1], None, (2, 1, 0)),  # there would be no gold
        ([-1], [-1], None, (0,)),
    ],
)
def test_a_class_with_no_vote_needs_three_labels_unless_the_rule_cannot_do_without_it(
    votes, gold, corrections, order
):
    found = training(votes, gold, corrections)
    assert (found.order, found.n_classes) == (order, max(2, len(order)))
