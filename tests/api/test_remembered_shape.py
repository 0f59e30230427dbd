"""A sample and a rule remember `--where`, `--counts` and `--repeats`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import votebound
from tests.advice import advice_in
from tests.tables import codes
from votebound_core.errors import InputError
from votebound_core.review.risk import assess
from votebound_core.saved_rule import read_rule
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.samples import SampleDesign
from votebound_io.tasks import read_task

ROWS = 600
TRUTH = np.random.default_rng(0).choice(["no", "yes"], ROWS)
GOLD = pd.DataFrame({"id": range(ROWS), "label": TRUTH}).sample(150, random_state=0)


def calls(judges="abc", seed=1):
    """A long table over two weeks, in which a failed call reads `no`. All of item 4's failed."""
    rng, ids = np.random.default_rng(seed), np.repeat(range(ROWS), len(judges))
    right = rng.random(len(ids)) < 0.8
    failed = ((rng.random(len(ids)) < 0.3) & (np.arange(len(ids)) % len(judges) > 0)) | (ids == 4)
    verdict = np.where((right == (TRUTH[ids] == "yes")) & ~failed, "yes", "no")
    columns = {"id": ids, "judge": list(judges) * ROWS, "verdict": verdict, "failed": failed}
    return pd.DataFrame(columns).assign(week=np.where(ids % 2, "it's late", "1"))


def sound_calls(judges="abc", seed=1):
    return calls(judges, seed).query("not failed").drop(columns="failed")


def counts(votes, seed=1):
    yes = np.random.default_rng(seed).binomial(votes, np.where(TRUTH == "yes", 0.7, 0.3))
    return pd.DataFrame({"id": range(ROWS), "no": votes - yes, "yes": yes})


def filled_sample(table, **options):
    sample = votebound.sample(table, 60, **options)
    return sample.assign(label=TRUTH[sample["id"].astype(int)])


def gold_rows(table, gold, *where):
    return (read_task(table, ReadOptions(gold=gold, where=where), Settings()).gold >= 0).sum()


def rule_of(table, folder, **options):
    votebound.select(table, gold=GOLD, out=folder, **options)
    return folder / "votes.json"


@pytest.mark.parametrize("shape", ["long", "wide"])
def test_a_sample_of_some_items_is_no_gold_for_others(shape):
    table, late = sound_calls(), "week=it's late"
    if shape == "wide":
        table = table.pivot(index=["id", "week"], columns="judge", values="verdict").reset_index()
    sample = filled_sample(table, where=late)
    assert gold_rows(table, sample, late) == 60
    assert gold_rows(table.query("week != '1'"), sample) == 60
    for where in ((), ("week=1",), ("week=1", late)):
        with pytest.raises(InputError, match="drawn only from the rows") as caught:
            gold_rows(table, sample, *where)
        assert advice_in(caught.value) == [{"where": (late,)}]
    with pytest.raises(InputError, match="lack such a column"):
        gold_rows(table.drop(columns="week"), sample)
    with pytest.raises(InputError, match="drawn only from the rows"):
        gold_rows(
            table.merge(
                sample[["id", "drawn", "label"]].rename(columns={"label": "gold"}), how="left"
            ),
            None,
        )
    read_task(table, ReadOptions(gold=GOLD, corrections=sample), Settings())
    read_task(table, ReadOptions(gold=sample))  # as a review reads it, which takes any labels


def test_a_sample_records_only_the_conditions_that_left_out_items():
    table = sound_calls()
    sample = filled_sample(table, where=["judge=a", "judge=b"])
    assert "where" not in sample["drawn"].iloc[0] and gold_rows(table, sample) == 60
    sample = filled_sample(table, where=["judge=a", "week=1", "judge=b"])
    assert sample["drawn"].iloc[0].endswith(") where week=1")


def test_one_file_can_hold_a_sample_of_each_slice():
    design = SampleDesign("3fa9c1", 20, None, "")
    slices = {
        "week=1": GOLD.query("id % 2 == 0 and id != 4"),
        "week=it's late": GOLD.query("id % 2 == 1"),
    }
    sample = pd.concat(
        rows[:20].assign(drawn=replace(design, where=(own,)).cells())
        for own, rows in slices.items()
    ).reset_index(drop=True)
    assert [gold_rows(sound_calls(), sample, own) for own in slices] == [20, 20]
    with pytest.raises(InputError, match="drawn from each slice of 'week' by itself"):
        gold_rows(sound_calls(), sample)


def test_items_that_lose_every_vote_are_named_and_other_slices_are_not():
    for where in (("failed=False",), ("failed=False", "week=1")):
        found = codes(read_task(calls(), ReadOptions(where=where)))
        assert found["items_without_rows"] == {"count": 1, "shown": "'4'"}
    assert "items_without_rows" not in codes(
        read_task(sound_calls(), ReadOptions(where=("week=1",)))
    )


def test_a_rule_drops_failed_calls_again_and_asks_about_other_weeks(tmp_path):
    rule = rule_of(calls(), tmp_path, where=["failed=False", "week=1"], method="weighted")
    new = calls(seed=2)

    def doubts(labels):
        return any("says nothing about other rows" in each for each in labels.attrs["notes"])

    for use in (votebound.predict, votebound.check):
        with pytest.raises(InputError, match=r"'week=1', and this table has other items too"):
            use(rule, new)
    first = votebound.predict(rule, new, where="week=1")
    assert first.equals(votebound.predict(rule, new.query("week == '1' and not failed")))
    assert len(first) == ROWS / 2 - 1 and not doubts(first)
    every, later = (
        votebound.predict(rule, new, ignore="week"),
        votebound.predict(rule, new.query("week != '1'")),
    )
    assert (len(every), len(later)) == (ROWS - 1, ROWS / 2) and doubts(every) and doubts(later)
    assert doubts(votebound.predict(rule, sound_calls().drop(columns="week")))
    with pytest.raises(InputError, match="drawn only from the rows"):
        sample = filled_sample(new, where=["failed=False", "week=1"])
        votebound.check(rule, new, ignore="week", gold=sample)


def test_seats_share_their_weights_and_all_of_a_new_files_votes_count(tmp_path):
    rule = rule_of(counts(3), tmp_path, counts="no,yes")
    saved = read_rule(rule).rule
    assert saved.method == "weighted" and not np.ptp(saved.weights.scores, axis=0).any()
    new = counts(9, seed=2)
    labels = votebound.predict(rule, new)
    assert list(labels["prediction"]) == list(np.where(new["yes"] > 4, "yes", "no"))
    fresh = pd.DataFrame({"id": range(ROWS), "label": TRUTH}).drop(GOLD.index)
    errors = (labels["prediction"] != TRUTH)[fresh.index].sum()
    assert votebound.check(rule, new, gold=fresh)["audit_errors"] == errors
    with pytest.raises(InputError, match="fewer votes than those on which the rule was chosen"):
        votebound.predict(rule, counts(2))


def test_a_committee_tells_of_votes_for_which_it_has_no_seat(tmp_path):
    rule = rule_of(counts(3), tmp_path, counts="no,yes", method="joint")
    assert "has no seat for the votes" in " ".join(
        votebound.predict(rule, counts(5)).attrs["notes"]
    )


def test_only_one_labelers_repeats_share_weights_and_the_rule_reads_them_again(tmp_path):
    rule = rule_of(sound_calls("abbb"), tmp_path, repeats="all")
    saved = read_rule(rule).rule
    assert saved.members == ("a", "b", "b #2", "b #3")
    assert len(np.unique(saved.weights.scores, axis=0)) == 2
    new = sound_calls("abbb", seed=2)
    assert votebound.predict(rule, new).equals(votebound.predict(rule, new, repeats="all"))


def test_a_review_gives_equal_counts_one_risk():
    table = counts(5)
    task = read_task(table, ReadOptions(counts=("no", "yes"), gold=GOLD))
    _, risks = assess(task.evidence, task.gold, 2, np.random.default_rng(0))
    assert pd.Series(risks).round(9).groupby(table["yes"]).nunique().max() == 1
