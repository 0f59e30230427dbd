"""`inspect`, `sample` and `bound` from Python."""

import numpy as np
import pytest

import votebound
from tests.tables import make_frame

TABLE, TRUTH = make_frame([0.1, 0.2, 0.3])
TABLE["text"] = [f"This is what item number {at} has to say for itself." for at in range(600)]


def test_inspect_says_what_was_read():
    found = votebound.inspect(TABLE)
    wrong = (TABLE["l2"] != TABLE["label"])[TABLE["label"].notna()]
    assert found["labeler"].tolist() == ["l0", "l1", "l2"]
    assert found["error"][2] == wrong.mean()
    assert (found.attrs["id"], found.attrs["classes"]) == ("id", ["ham", "spam"])
    assert list(found.attrs["left_out"]) == ["text"]
    assert votebound.inspect(TABLE, labelers=["l2", "l0"])["labeler"].isin(["l0", "l2"]).all()


def test_a_sample_has_the_items_own_columns_and_comes_back_as_gold():
    table = TABLE.drop(columns="label")
    drawn = votebound.sample(table, 80, seed=1)
    assert list(drawn.columns) == ["id", "drawn", "text", "label"]
    assert drawn["label"].isna().all()
    assert drawn["text"].tolist() == table.set_index("id")["text"][drawn["id"]].tolist()
    drawn["label"] = TRUTH.set_axis(table["id"])[drawn["id"]].tolist()
    result = votebound.bound(table, ["l0"], gold=drawn)
    assert result["audit_rows"] == 40
    assert result["certified_error"] < 0.35


def test_a_sample_by_groups_takes_a_few_rows_of_many():
    table = TABLE.drop(columns="label").assign(query=np.arange(600) // 6)
    drawn = votebound.sample(table, 60, group="query")
    assert drawn["query"].nunique() >= 20
    assert any("many groups" in note for note in drawn.attrs["notes"])


def test_a_sample_of_no_rows_is_refused():
    with pytest.raises(votebound.InputError, match="1 or more"):
        votebound.sample(TABLE, 0)


def test_a_sample_keeps_the_frames_index_and_still_comes_back_as_gold():
    for index in (np.arange(600), np.arange(600)[::-1] + 5):
        table = TABLE.drop(columns=["id", "label"]).set_axis(index)
        drawn = votebound.sample(table, 80)
        assert drawn["text"].tolist() == table["text"][drawn.index].tolist()
        drawn["label"] = table["l2"]
        assert votebound.inspect(table, gold=drawn)["gold_errors"][2] == 0


@pytest.mark.parametrize("long", [False, True])
def test_a_sample_shows_no_summary_of_the_votes_under_any_header(long):
    labelers = ["l0", "l1", "l2"]
    spam = (TABLE[labelers] == "spam").sum(axis=1)
    table = TABLE.drop(columns="label").assign(
        topic=np.arange(600) // 60,
        ayes=spam,
        summary=spam.map("{}/3 say so".format),
        ensemble=np.where(spam > 1, "S", "H"),
        panel=TABLE[labelers].agg(" ".join, axis=1),
        final=TRUTH,
    )
    if long:
        table = table.melt(list(table.columns.drop(labelers)), labelers, "worker", "answer")
    drawn = votebound.sample(table, 5, labelers=labelers)
    assert list(drawn.columns) == ["id", "drawn", "text", "topic", "label"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: votebound.sample(TABLE, method="joint"), "no option 'method'"),
        (lambda: votebound.sample(TABLE, random_state=1), "try 'seed'"),
        (lambda: votebound.inspect(TABLE, threshold="high"), "`threshold` must be a number"),
        (lambda: votebound.inspect([TABLE, TABLE], join=True), "as a dict"),
        (lambda: votebound.review(TABLE, 0.1, out=5), "expected a path"),
        (lambda: votebound.select(TABLE, db=5), "`db` must be"),
        (lambda: votebound.select(TABLE, broker=5), "`broker` must be"),
        (lambda: votebound.study(TABLE, gold_sizes=25, seeds="3"), "`seeds` must be"),
        (lambda: votebound.CommitteeClassifier().fit(TABLE[["l0"]], [None] * 600), "`y` must"),
    ],
)
def test_a_wrong_argument_is_named(call, words):
    with pytest.raises(votebound.InputError, match=words):
        call()
