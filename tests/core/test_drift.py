"""Telling, without labels, which of a saved rule's members have changed."""

import json
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from tests.tables import make_task, task_of
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.drift import VoteReference, find_drift, record_reference
from votebound_core.errors import InputError
from votebound_core.records import from_json, to_json
from votebound_core.rules.cascade import CascadeRule, CascadeStep
from votebound_core.rules.committee import committee_rule


def table(members, rows=2000, seed=0, error=0.08, **options):
    return make_task([error] * members, rows, rows, seed=seed, **options)[0]


def watch(task, rule=None):
    """Return a function that compares another task with this one, by way of JSON."""
    rule = rule or committee_rule(task, tuple(range(len(task.classes))), range(len(task.labelers)))
    reference = from_json(
        json.loads(json.dumps(to_json(record_reference(rule, task)))), VoteReference
    )
    return lambda new: find_drift(reference, rule, new)


def changed(task, member, share=1.0, to=None):
    """Replace a share of one member's votes with `to`, or else with the next class."""
    votes, hit = task.votes.copy(), np.random.default_rng(1).random(len(task.gold)) < share
    column = votes[:, member]
    other = np.where(column < 0, -1, (column + 1) % len(task.classes))
    column[hit] = other[hit] if to is None else to
    return replace(task, votes=votes)


def rows_of(task, rows):
    return replace(task, votes=task.votes[rows], gold=task.gold[rows])


def how(drift):
    return {member: note.code for member, note in drift.changed.items()}


@pytest.mark.parametrize("members", [1, 3, 12])
def test_unchanged_members_seldom_raise_an_alarm(members):
    alarms = 0
    for seed in range(20):
        compare = watch(table(members, 300, seed, missing=0.1 * (seed % 2)))
        new = table(members, 1000, 100 + seed, missing=0.1 * (seed % 2))
        parts = np.split(np.arange(1000), [1, 6, 56, 106])
        alarms += sum(bool(compare(rows_of(new, rows)).notes) for rows in parts)
    assert alarms <= 1


@pytest.mark.parametrize("members", [3, 5, 12, 250])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(("rows", "share"), [(50, 1), (2000, 1), (2000, 0.09)])
def test_a_changed_member_is_named_without_its_peers(members, classes, rows, share):
    compare = watch(table(members, classes=classes))
    drift = compare(changed(table(members, rows, 1, classes=classes), 1, share))
    assert (list(drift.changed), drift.silent, drift.class_mix) == (["l1"], (), None)


def test_two_changed_members_are_both_named():
    new = changed(changed(table(7, seed=1), 1), 4, 0.3, to=0)
    assert how(watch(table(7))(new)) == {"l1": "member_disagrees", "l4": "member_share"}


def test_two_changed_members_of_a_large_rule_are_both_named():
    new = changed(changed(table(20, seed=1), 1), 4)
    assert list(watch(table(20))(new).changed) == ["l1", "l4"]


def test_a_reference_of_format_2_is_still_watched():
    """That format also counts each member against its peers, and some pairs of a large rule."""
    task = table(20)
    rule = committee_rule(task, (0, 1), range(20))
    differ = int(np.sum(task.votes[:, 1] != task.votes[:, 2]))
    extra = {"pairs": [[1, 2, 2000, differ]], "against_peers": [[[2], [[1, 900, 70]]]] * 20}
    reference = from_json(to_json(record_reference(rule, task)) | extra, VoteReference)
    new = table(20, seed=1)
    assert not find_drift(reference, rule, new).notes
    assert how(find_drift(reference, rule, changed(new, 1))) == {"l1": "member_disagrees"}


def test_what_the_votes_cannot_tell_is_said():
    pair = watch(table(2))(changed(table(2, seed=1), 1))
    assert how(pair) == dict.fromkeys(["l0", "l1"], "one_of_two_changed")
    assert how(watch(table(1))(changed(table(1), 0, 0.5, to=1))) == {"l0": "member_share_or_mix"}


def test_on_many_rows_a_change_must_be_large_enough_to_matter():
    compare, new = watch(table(3, 200_000)), table(3, 200_000, 1)
    assert not compare(changed(new, 1, 0.01)).notes
    assert list(compare(changed(new, 1, 0.05)).changed) == ["l1"]


@pytest.mark.parametrize("members", [3, 12])
def test_a_shift_in_the_class_mix_blames_no_member_and_hides_none(members):
    compare, new = watch(table(members)), table(members, 4000, 1)
    new = rows_of(new, (new.gold == 1) | (np.arange(4000) % 4 == 0))
    drift = compare(new)
    assert (drift.changed, drift.class_mix.values["answer"]) == ({}, "1")
    assert drift.class_mix.values["now"] == pytest.approx(0.78, abs=0.04)
    assert list(compare(changed(new, 2)).changed) == ["l2"]


def test_only_a_member_that_always_voted_falls_silent():
    compare = watch(changed(table(5), 3, 0.5, to=-1))
    new = changed(changed(table(5, seed=1), 3, to=-1), 0, to=-1)
    assert compare(new).silent == ("l0",)
    assert how(compare(new)) == {"l0": "member_silent", "l3": "member_coverage"}
    assert compare(rows_of(new, slice(5))).silent == ("l0",)
    assert not compare(rows_of(new, slice(1))).silent


def test_columns_and_classes_are_matched_by_name():
    compare, new = watch(table(4)), changed(table(4, seed=1), 3)
    votes = (1 - new.votes)[:, :0:-1]  # and the first member has no column
    moved = replace(new, votes=votes, labelers=new.labelers[:0:-1], classes=("1", "0"))
    assert list(compare(moved).changed) == ["l3"]


def test_a_large_crowd_is_remembered_briefly_and_its_changed_worker_is_named():
    rng, shape = np.random.default_rng(0), (40_000, 2000)
    items = np.repeat(np.arange(shape[0]), 5)

    def crowd(inverted):
        workers = rng.integers(400, size=len(items)) * 5 + np.arange(len(items)) % 5
        codes = (items % 2) ^ (rng.random(len(items)) < 0.1) ^ (workers == inverted)
        votes = sparse_votes(items, workers, codes.astype(np.int8), shape)
        task = task_of(np.zeros((1, shape[1])), np.full(shape[0], -1))
        return replace(task, votes=votes)

    old = crowd(None)
    rule = committee_rule(old, (0, 1), range(shape[1]))
    assert len(json.dumps(to_json(record_reference(rule, old)))) < 30 * shape[1]
    assert how(watch(old)(crowd(77))) == {"l77": "member_disagrees_with_rest"}


def test_sparse_votes_give_the_same_reference():
    task = table(12, missing=0.5)
    sparse = replace(task, votes=sparse_votes(*cast_votes(task.votes), task.votes.shape))
    rule = committee_rule(task, (0, 1), range(12))
    assert record_reference(rule, sparse) == record_reference(rule, task)


def test_rows_of_one_group_are_not_taken_as_independent():
    def grouped(seed):
        rng, groups = np.random.default_rng(seed), np.arange(3000) // 100
        truth = rng.random(3000) < rng.random(30)[groups]
        wrong = rng.random((3000, 3)) < 0.4 * rng.random((30, 3))[groups] ** 2
        return replace(task_of(truth[:, None] ^ wrong, truth), groups=groups)

    def alarms(old_groups, new_groups):
        pairs = ((grouped(seed), grouped(100 + seed)) for seed in range(20))
        return sum(
            bool(watch(replace(old, **old_groups))(replace(new, **new_groups)).notes)
            for old, new in pairs
        )

    none = {"groups": None}
    assert alarms({}, {}) == alarms({}, none) == alarms(none, {}) == 0
    assert alarms(none, none) >= 10
    assert list(watch(grouped(0))(changed(grouped(1), 2)).changed) == ["l2"]


class TestCascade:
    """Two members are always asked, and the third only where they disagree."""

    rule = CascadeRule(
        method="cascade",
        members=("l0", "l1", "l2"),
        classes=("0", "1"),
        answers=("0", "1"),
        steps=(CascadeStep(price=1, odds=9, stop_at=0.95),) * 3,
        table=(),
    )

    def compare(self, task):
        votes = task.votes.copy()
        votes[votes[:, 0] == votes[:, 1], 2:] = -1
        return watch(table(3), self.rule)(replace(task, votes=votes))

    def test_cells_that_no_row_reaches_may_be_empty(self):
        assert not self.compare(table(3, seed=1)).notes

    def test_later_members_may_have_no_column(self):
        first = table(1, seed=1)
        assert not watch(table(3), self.rule)(first).notes
        assert watch(table(3), self.rule)(changed(first, 0, to=-1)).silent == ("l0",)

    @pytest.mark.parametrize("member", [0, 1])
    @pytest.mark.parametrize("to", [None, 0, -1])
    def test_a_changed_member_is_named_without_those_after_it(self, member, to):
        assert list(self.compare(changed(table(3, seed=1), member, to=to)).changed) == [
            f"l{member}"
        ]

    def test_the_last_member_is_silent_on_the_rows_that_reach_it(self):
        assert self.compare(changed(table(3, seed=1), 2, to=-1)).silent == ("l2",)


@pytest.mark.parametrize(
    "edit", [{"asked": (5,)}, {"pairs": ((0, 7, 1, 1),)}, {"answers": (10**30, 1)}, {"pairs": ()}]
)
def test_an_edited_reference_is_refused(edit):
    task = table(3, 100)
    rule = committee_rule(task, (0, 1), range(3))
    with pytest.raises(InputError, match="damaged"):
        find_drift(structs.replace(record_reference(rule, task), **edit), rule, task)
