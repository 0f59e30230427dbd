"""Drawing gold, and telling gold that is plainly not random."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom

from tests.tables import codes, make_task, task_of
from votebound_core.certificates import randomness
from votebound_core.certificates.features import labeler_features
from votebound_core.certificates.randomness import draw_unlabeled, group_advice, why_not_random
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.selection import select
from votebound_core.settings import Settings

ROWS = np.arange(2000)
GROUPS = ROWS // 20
SHUFFLED = np.random.default_rng(0).permutation(ROWS)
TASK, TRUTH = make_task([0.15] * 5, len(ROWS), 0)
AGREE = (TASK.votes.min(axis=1) == TASK.votes.max(axis=1)).astype(int)
VOTING = (
    "the share of labelers that vote",
    "the share of votes for '0'",
    "l0's rate of voting '0'",
)


def labeled(rows, task=TASK, truth=TRUTH, **fields):
    gold = np.full(len(truth), -1, np.int8)
    gold[rows] = truth[rows]
    return replace(task, gold=gold, **{"gold_moved": False} | fields)


def reason(task, **settings):
    found = why_not_random(task, Settings(**settings))
    return found and found.code


def of_groups(groups):
    return SHUFFLED[np.isin(GROUPS[SHUFFLED], groups)]


TOGETHER = {
    "the first rows": ROWS[:100],
    "the last few rows": ROWS[-6:],
    "whole groups": of_groups([3, 40, 41, 77, 90]),
    "a block among random rows": np.append(ROWS[700:720], SHUFFLED[:80]),
    "all but a block": np.delete(ROWS, ROWS[900:920]),
    "random rows of the first half": SHUFFLED[SHUFFLED < 1000][:60],
    "every third of the first rows": ROWS[:300:3],
    "close pairs": np.append(SHUFFLED[:20], SHUFFLED[:20] - 2),
}


@pytest.mark.parametrize("way", TOGETHER)
def test_gold_that_lies_together_is_not_random_unless_it_was_moved(way):
    task = labeled(TOGETHER[way])
    assert reason(task) == "gold_together"
    assert reason(task, random_gold=True) is None
    assert reason(replace(task, gold_moved=True)) is None


def test_a_withheld_certificate_keeps_the_audit_error_and_names_the_remedies():
    certificate = select(labeled(ROWS[:200]), Settings(method="weighted")).certificate
    assert (certificate.certified_error, certificate.by_class) == (None, ())
    assert (certificate.audit_rows, certificate.audit_errors > 0) == (100, True)
    text = certificate.notes[0].text()
    assert all(name in text for name in ("votebound sample", "--random-gold", "--group"))


@pytest.mark.parametrize("key", [TRUTH, AGREE, -AGREE], ids=["class", "contested", "unanimous"])
@pytest.mark.parametrize("groups", [None, GROUPS])
def test_gold_chosen_by_its_votes_is_not_random_whatever_the_user_says(key, groups):
    task = labeled(SHUFFLED[np.argsort(key[SHUFFLED], kind="stable")[:100]], groups=groups)
    code = "gold_unusual" if groups is None else "gold_groups_unusual"
    assert reason(task, random_gold=True) == code


def test_sparse_votes_give_the_same_reason():
    task = labeled(SHUFFLED[TRUTH[SHUFFLED] == 1][:100])
    sparse = replace(task, votes=sparse_votes(*cast_votes(task.votes), task.votes.shape))
    assert why_not_random(sparse, Settings()) == why_not_random(task, Settings()) is not None


def test_random_gold_is_seldom_taken_for_anything_else():
    tables = [make_task([0.2] * 6, 300, 0, *shape) for shape in [(2, 0), (4, 0.9), (2, 0.5)]]
    fired = 0
    for seed in range(2000):
        task, truth = tables[seed % 3]
        groups = ROWS[:300] // 6 if seed % 5 == 0 else None
        rows = draw_unlabeled(replace(task, groups=groups), (5, 30, 100, 290)[seed % 4], seed)
        fired += reason(labeled(rows, task, truth, groups=groups), seed=seed) is not None
    assert fired <= 2000 / 500


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        (ROWS[:100], None),  # five groups
        (of_groups(GROUPS[SHUFFLED[:40]]), None),
        (SHUFFLED[:150], None),
        (ROWS[:800], "gold_groups_together"),
        (ROWS[::20], "gold_placed_in_groups"),
    ],
)
def test_with_groups_the_group_is_the_unit(rows, code):
    task = labeled(rows, groups=GROUPS)
    assert reason(task) == code
    assert reason(task, random_gold=True) is None


def test_groups_that_differ_from_each_other_pass_unless_they_were_chosen_for_it():
    order = np.argsort(TRUTH, kind="stable")  # nearly every group is of one class
    task, truth = replace(TASK, votes=TASK.votes[order]), TRUTH[order]
    few, many = (labeled(of_groups(g), task, truth, groups=GROUPS) for g in ([2, 30], range(40)))
    assert reason(replace(few, groups=None), random_gold=True) == "gold_unusual"
    assert reason(replace(few, groups=None)) == "gold_together"
    assert reason(few) is None
    assert reason(many, random_gold=True) == "gold_groups_unusual"


@pytest.mark.parametrize("first", ["gold", "corrections"])
def test_corrections_of_every_hard_row_do_not_make_the_gold_unusual(first):
    rows = (SHUFFLED if first == "gold" else SHUFFLED[AGREE[SHUFFLED] == 1])[:200]
    corrections = np.where((AGREE == 0) & ~np.isin(ROWS, rows), TRUTH, -1).astype(np.int8)
    result = select(labeled(rows, corrections=corrections), Settings(method="weighted"))
    assert result.certificate.certified_error is not None, codes(result)


@pytest.mark.parametrize(("count", "code"), [(20, None), (21, "gold_groups_together")])
def test_the_position_of_more_than_20_groups_is_tested_even_with_one_gold_row_each(count, code):
    rows = np.arange(count) * 20 + np.random.default_rng(0).integers(20, size=count)
    assert reason(labeled(rows, groups=GROUPS)) == code


def test_random_rows_may_favour_the_large_groups_but_whole_groups_may_not():
    groups = np.repeat(np.arange(440), np.tile([30] + [2] * 10, 40))
    assert reason(labeled(SHUFFLED[:150], groups=groups)) is None
    assert reason(labeled(groups % 11 == 0, groups=groups)) == "gold_groups_unusual"


def test_gold_that_passes_over_the_smallest_groups_is_not_random():
    """No group is larger than the median, so only the share of smaller groups can show this."""
    groups = np.repeat(np.arange(400), np.tile([2, 7, 2, 7, 7], 80))
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(np.bincount(groups) == 7))[:60]
    found = why_not_random(labeled(np.isin(groups, chosen), groups=groups), Settings())
    assert found.values["difference"] == (
        "the share of smaller groups is 0% on the groups with gold and 47% on the others"
    )


def test_the_top_rows_of_a_few_among_very_many_groups_are_not_random():
    task, truth = make_task([0.15] * 5, 24_000, 0)
    groups = np.repeat(np.arange(4000), np.tile([4] * 39 + [84], 100))
    tops = np.flatnonzero(np.diff(groups, prepend=-1))
    rows = np.random.default_rng(0).permutation(tops)[:40]
    assert reason(labeled(rows, task, truth, groups=groups)) == "gold_placed_in_groups"


def test_corrections_that_fill_whole_groups_excuse_no_bias_in_the_gold():
    corrections = np.where(GROUPS % 2, TRUTH, -1).astype(np.int8)
    task = labeled((GROUPS % 2 == 0) & (GROUPS < 50), groups=GROUPS, corrections=corrections)
    assert reason(task) == "gold_groups_together"


@pytest.mark.parametrize(
    ("groups", "gold", "others"),
    [
        (None, "the gold rows", "the others"),
        (ROWS // 5, "the groups with gold", "the others"),
        (ROWS // 50, "the gold rows", "the other rows of their groups"),
    ],
)
def test_the_reason_gives_each_side_its_own_share(groups, gold, others):
    silent = ROWS % 50 < 5
    task = labeled(silent, task_of(-silent[:, None].astype(int), TRUTH), groups=groups)
    found = why_not_random(task, Settings(random_gold=True)).values["difference"]
    assert found in {
        f"the share of rows with no vote is 100% on {gold} and 0% on {others}",
        *(f"{name} is 0% on {gold} and 100% on {others}" for name in VOTING),
    }


def test_the_votes_of_each_row_are_described_by_these_shares():
    rows = [[0, 0, 0], [0, 1, -1], [-1, -1, -1], [1, -1, -1], [0, 0, 1]]
    task = task_of(rows + [[0, 0, -1]] * 3 + [[0, 0, 0]] * 3, [-1] * 11)
    found = {name: each[:5].tolist() for name, each in labeler_features(task, ROWS[:11]).items()}
    assert found == {
        "the share of labelers that vote": [1, 2 / 3, 0, 1 / 3, 1],
        "the share of rows with no vote": [0, 0, 1, 0, 0],
        "the share of rows with conflicting votes": [0, 1, 0, 0, 1],
        "the share of votes against the plurality": [0, 1 / 2, 0, 0, 1 / 3],
        "the share of votes for '0'": [1, 1 / 2, 0, 0, 2 / 3],
        "the share of votes for '1'": [0, 1 / 2, 0, 1, 1 / 3],
        # Each labeler's votes for 1 are on less than a tenth of the rows, too few to compare.
        "l0's rate of voting '0'": [1, 1, 0, 0, 1],
        "l1's rate of voting '0'": [1, 0, 0, 0, 1],
        "l2's rate of voting '0'": [1, 0, 0, 0, 0],
    }


class CountedDraws:
    def __init__(self):
        self.count, self.rng = 0, np.random.default_rng(0)

    def random(self, size):
        self.count += 1
        return self.rng.random(size)


def compared(chosen, feature):
    """Return what stands out beside a feature of large values, and how many sets were drawn."""
    draws, features = CountedDraws(), {"large": ROWS[: len(chosen)] % 2 * 1e3, "ours": feature / 9}
    return randomness._difference(features, chosen, np.zeros(len(chosen), int), draws), draws.count


def test_gold_is_unusual_only_once_it_has_beaten_1999_random_sets():
    chosen = ROWS[:200] < 51
    assert compared(chosen, chosen) == (("ours", pytest.approx(1 / 9), 0), 1999)


def test_a_random_set_that_is_just_as_unusual_clears_the_gold():
    only = ROWS[:50] == 0  # seven standard errors out, but one random row in 50 is this row
    found, draws = compared(only, only)
    assert found is None
    assert draws > 0


@pytest.mark.parametrize("marked", range(10, 21))
def test_sets_are_drawn_from_a_difference_of_three_standard_errors(marked):
    chosen, counts = ROWS[:40] < 10, hypergeom(40, marked, 10)
    for hits in range(6, 11):
        feature = np.isin(ROWS[:40], np.r_[:hits, 10 : 10 + marked - hits])
        assert bool(compared(chosen, feature)[1]) == (hits - counts.mean() > 3 * counts.std())


def test_a_draw_by_groups_first_fills_those_with_the_least_gold():
    task = labeled(ROWS[(ROWS % 20 < 2) & (GROUPS >= 30)], groups=GROUPS)
    assert np.bincount(GROUPS[draw_unlabeled(task, 160, 0)]).tolist() == [3] * 30 + [1] * 70


def test_a_draw_by_groups_takes_as_many_groups_as_it_can():
    task = labeled(of_groups([0, 1]), groups=GROUPS)
    rows = draw_unlabeled(task, 294, 0)
    assert len(set(GROUPS[rows[:98]])) == 98
    assert np.bincount(GROUPS[rows]).tolist() == [0, 0] + [3] * 98
    assert rows[:30] == draw_unlabeled(task, 30, 0) != draw_unlabeled(task, 30, 1)
    assert group_advice(task, rows).values == {"rows": 294, "groups": 98}
    assert group_advice(TASK, rows) is None


def test_a_draw_by_groups_does_not_favour_large_groups():
    task = labeled([], groups=np.minimum(ROWS, 100))  # the last group holds 95% of the rows
    assert sum(draw_unlabeled(task, 1, seed)[0] >= 100 for seed in range(100)) <= 4
