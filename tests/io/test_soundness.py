"""The test of a reading: what it refuses, and the sound tables that it lets through."""

import numpy as np
import pandas as pd
import pytest

from tests.advice import advice_in
from tests.tables import codes
from votebound_core.errors import InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task


def answers(seed=0, rows=400, labelers=3, right=0.85):
    """Labelers' votes of 0 and 1 on one question, and its truth."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=rows)
    votes = truth[:, None] ^ (rng.random((rows, labelers)) > right)
    return pd.DataFrame(votes).add_prefix("judge_"), truth


def read(table, **options):
    return read_task(table, ReadOptions(**options))


def refusal(table, match, **options):
    with pytest.raises(InputError, match=match) as caught:
        read(table, **options)
    return advice_in(caught.value)


def test_counts_are_refused_unless_their_labelers_stand_beside_them():
    votes = answers(labelers=4)[0]
    counts = pd.DataFrame({"yes": votes.sum(axis=1), "no": 4 - votes.sum(axis=1)})
    assert refusal(counts, "go against each other") == [{"counts": ("yes", "no")}]
    assert read(votes.join(counts.add_prefix("n_"))).labelers == tuple(votes)


def test_several_questions_are_refused_with_an_option_for_each():
    questions = [answers(seed)[0].add_suffix(f"_q{seed}") for seed in range(3)]
    table = pd.concat(questions, axis=1)
    offered = refusal(table, "fall into 3 groups")
    assert offered == [{"labelers": tuple(question)} for question in questions]


def test_unrelated_findings_are_refused_and_stated_labelers_are_obeyed():
    table = answers(labelers=5, right=0.5)[0]
    assert refusal(table, "no more often than by chance") == []
    assert read(table, labelers=tuple(table)).labelers == tuple(table)


def test_a_column_for_none_of_the_findings_gives_them_away():
    table = answers(labelers=3, right=0.5)[0]
    refusal(table.assign(normal=1 - table.max(axis=1)), "'normal' only says whether the others")


def test_a_transposed_table():
    table = answers(rows=150, labelers=10)[0].T.add_prefix("q")
    refusal(table.rename_axis("respondent").reset_index(), "looks transposed")
    assert "looks_transposed" in codes(read(table.reset_index(drop=True)))


def test_a_join_on_ids_that_mean_other_items():
    files = {
        name: answers(seed)[0][["judge_0"]].assign(id=range(400)) for seed, name in enumerate("abc")
    }
    refusal(files, "may not be about the same items", join=True)


@pytest.mark.parametrize(("shift", "side"), [(1, "before"), (-1, "after")])
def test_gold_that_is_a_row_off(shift, side):
    votes, truth = answers()
    table = votes.assign(label=np.roll(truth, shift))
    refusal(table, f"they fit the item {side} each one")
    assert read(table, trust_labels=True).labelers == tuple(votes)


def test_gold_for_another_question():
    refusal(answers()[0].assign(label=answers(seed=1)[1]), "though the labelers agree")


def test_rules_that_seldom_overlap_pass():
    votes = answers(rows=2000, labelers=12)[0]
    fires = np.random.default_rng(1).random(votes.shape) < 0.06
    one_class_each = votes.where(fires & (votes == np.arange(12) % 2), -1)
    for table in (votes.where(fires, -1), one_class_each):
        assert read(table).labelers == tuple(votes)


@pytest.mark.parametrize(("labelers", "backwards"), [(2, 1), (3, 1), (4, 2), (6, 3)])
def test_reversed_labelers_pass(labelers, backwards):
    votes = answers(rows=2000, labelers=labelers, right=0.95)[0]
    votes.iloc[:, :backwards] = 1 - votes.iloc[:, :backwards]
    assert read(votes).labelers == tuple(votes)


def test_a_computed_majority_is_left_out_and_a_good_labeler_is_not():
    votes, truth = answers()
    task = read(votes.assign(final=(votes.sum(axis=1) > 1).astype(int)))
    assert (task.labelers, codes(task)["computed_column"]) == (tuple(votes), {"column": "final"})
    assert "final" in read(votes.assign(final=truth)).labelers
