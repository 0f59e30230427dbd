"""Recognising the gold that a saved rule learned from."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pytest
from scipy.stats import binom

from tests.tables import make_task, task_of
from votebound_core.certificates.learned import learned_rows, reuses_gold
from votebound_core.data.split import with_audit
from votebound_core.rules.committee import committee_rule
from votebound_core.settings import Settings


def made(seed, errors=(0.2, 0.2, 0.2), gold=120):
    task = with_audit(make_task(errors, gold=gold, seed=seed)[0], Settings())
    rule = committee_rule(task, (0, 1), range(len(errors)))
    return task, rule, learned_rows(rule, task)


@pytest.mark.parametrize("edits", [0, 1, 5])
def test_the_old_gold_is_recognised_even_after_a_few_labels_are_changed(edits):
    task, rule, learned = made(0)
    task.gold[np.flatnonzero(~task.audit)[:edits]] ^= 1
    assert reuses_gold(learned, rule, task)


def test_the_audit_rows_alone_are_not_taken_for_learned_ones():
    task, rule, learned = made(0)
    assert not reuses_gold(learned, rule, replace(task, gold=np.where(task.audit, task.gold, -1)))


@pytest.mark.parametrize(("errors", "gold"), [((0.2, 0.2, 0.2), 120), ((0.01,), 24)])
def test_new_items_with_the_same_row_numbers_are_not_taken_for_the_old(errors, gold):
    _, rule, learned = made(0, errors, gold)
    assert not any(reuses_gold(learned, rule, made(seed, errors, gold)[0]) for seed in range(1, 50))


def distinct(rows, kinds=None):
    """A task with all its gold learned from, whose rows have this many kinds of content."""
    content = np.arange(rows) % (kinds or rows)
    task = task_of(content[:, None] >> np.arange(9) & 1, np.zeros(rows))
    task = replace(task, audit=np.zeros(rows, bool), ids=tuple(f"item {n}" for n in range(rows)))
    rule = committee_rule(task, (0, 1), range(9))
    return task, rule, learned_rows(rule, task)


def with_gold(task, rows, edits=0):
    """The task with only its first rows' gold, of which the first few labels are changed."""
    places = np.arange(len(task.gold))
    return replace(task, gold=np.where(places < rows, places < edits, -1).astype(np.int8))


@pytest.mark.parametrize(
    ("rows", "edits", "reused"), [(100, 10, True), (100, 11, False), (20, 2, True), (20, 3, False)]
)
def test_nine_in_ten_of_the_rows_with_old_ids_must_be_unchanged(rows, edits, reused):
    task, rule, learned = distinct(100)
    assert reuses_gold(learned, rule, with_gold(task, rows, edits)) == reused


@pytest.mark.parametrize("edits", [0, 1])
def test_old_rows_are_recognised_once_chance_would_match_them_less_than_once_in_1000(edits):
    task, rule, learned = distinct(100, kinds=2)
    counts = np.arange(1, 20)
    found = [reuses_gold(learned, rule, with_gold(task, rows, edits)) for rows in counts]
    assert found == (binom.cdf(edits, counts, 0.5) < 0.001).tolist()


def test_rows_that_are_all_alike_are_recognised_only_if_all_come_back_unchanged():
    task, rule, learned = distinct(30, kinds=1)
    assert reuses_gold(learned, rule, task)
    assert not reuses_gold(learned, rule, with_gold(task, 29))
    assert not reuses_gold(learned, rule, with_gold(task, 30, edits=1))


def test_old_rows_are_recognised_in_another_order_of_rows_and_of_classes():
    task, rule, learned = distinct(60)
    turned = {"votes": 1 - task.votes[::-1], "gold": 1 - task.gold[::-1], "ids": task.ids[::-1]}
    assert reuses_gold(learned, rule, replace(task, classes=("1", "0"), **turned))


def test_rows_without_ids_are_recognised_by_their_numbers_from_one():
    task, rule, _ = distinct(60)
    learned = learned_rows(rule, replace(task, ids=None))
    assert reuses_gold(learned, rule, replace(task, ids=tuple(map(str, range(1, 61)))))


def test_a_hundred_rows_are_remembered_from_all_over_the_file():
    task, rule, learned = distinct(400)
    assert len(learned) == 100
    assert reuses_gold(learned, rule, with_gold(task, 40))
    assert reuses_gold(learned, rule, replace(task, gold=with_gold(task, 40).gold[::-1]))


def test_the_digests_are_those_in_rules_that_are_already_saved():
    learned = distinct(1)[2]
    cells = (b"item 0", bytes(10))  # the id, and nine votes and a label that are all class 0
    assert [*learned.items()] == [tuple(blake2b(x, digest_size=6).hexdigest() for x in cells)]
