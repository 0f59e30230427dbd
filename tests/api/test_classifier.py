"""The scikit-learn estimator, and the saved rule."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.tables import make_task, with_scattered_gold
from votebound import CommitteeClassifier, InputError, gold_accuracy

TASK, TRUTH = make_task([0.12, 0.88, 0.15, 0.4, 0.4], gold=300, missing=0.02, shared=0)
TASK = with_scattered_gold(TASK, TRUTH)


def frame():
    words = np.array(["ham", "spam", None])
    return pd.DataFrame(words[TASK.votes], columns=list("abcde")), pd.Series(words[TASK.gold])


def test_clone_pipeline_and_cross_validation():
    model = clone(CommitteeClassifier(max_size=3, random_state=4))
    assert model.get_params()["random_state"] == 4
    pipeline = make_pipeline(FunctionTransformer(np.fliplr), model).fit(TASK.votes, TASK.gold)
    assert (model.committee_, model.flipped_) == ([2, 3, 4], [3])
    assert pipeline.score(TASK.votes, TRUTH) > 0.9
    assert cross_val_score(model, TASK.votes, TRUTH, cv=2).min() > 0.9
    with pytest.raises(NotFittedError):
        clone(model).predict(TASK.votes)


def test_score_leaves_out_rows_without_gold():
    model = CommitteeClassifier().fit(TASK.votes, TASK.gold)
    right = model.predict(TASK.votes) == TRUTH
    assert model.score(TASK.votes, TASK.gold) == pytest.approx(right[TASK.gold >= 0].mean())
    with pytest.raises(InputError, match="no gold"):
        model.score(TASK.votes, np.full(600, -1))


@pytest.mark.parametrize("method", ["joint", "weighted"])
def test_input_and_global_random_state_are_untouched(method):
    votes, gold = TASK.votes.astype(int), TASK.gold.astype(int)
    votes.flags.writeable = gold.flags.writeable = False
    before = np.random.get_state()[1:3]  # noqa: NPY002
    CommitteeClassifier(method=method).fit(votes, gold).predict(votes)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize("method", ["triple", "joint", "weighted"])
def test_a_saved_rule_matches_columns_by_name(tmp_path, method):
    votes, gold = frame()
    model = CommitteeClassifier(method=method).fit(votes, gold)
    model.save(tmp_path / "rule.json")
    loaded = CommitteeClassifier.load(tmp_path / "rule.json")
    assert (loaded.committee_, loaded.flipped_[0]) == (model.committee_, "b")
    assert loaded.certified_error_ == model.certified_error_
    shuffled = votes[model.committee_[::-1]].assign(text="anything")
    assert loaded.predict(shuffled).tolist() == model.predict(votes).tolist()
    assert set(model.predict(votes)) == {"ham", "spam"}
    with pytest.raises(InputError, match="'b'"):
        loaded.predict(votes.drop(columns="b"))


def test_classes_come_back_as_the_caller_s_values(tmp_path):
    votes = np.where(TASK.votes < 0, TRUTH[:, None], TASK.votes)
    for values in (np.array([False, True]), np.array([10, 20]), np.array(["7", "8"])):
        CommitteeClassifier().fit(values[votes], values[TRUTH]).save(tmp_path / "rule.json")
        predicted = CommitteeClassifier.load(tmp_path / "rule.json").predict(values[votes])
        assert predicted.dtype == values.dtype
        assert (predicted == values[TRUTH]).mean() > 0.9


def test_minus_one_can_be_a_class():
    signs = np.array([-1, 1, 0])
    model = CommitteeClassifier(abstain=0).fit(signs[TASK.votes], signs[TASK.gold])
    assert (model.predict(signs[TASK.votes]) == signs[TRUTH]).mean() > 0.9


def test_a_score_that_looks_like_a_vote_stays_a_score(tmp_path):
    scores = np.column_stack([np.where(TRUTH, 90, 1), TASK.votes[:, 3]])
    model = CommitteeClassifier(threshold=50).fit(scores, TASK.gold)
    model.save(tmp_path / "rule.json")
    assert CommitteeClassifier.load(tmp_path / "rule.json").predict([[1, 1]]).tolist() == [0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "upgrade votebound"),
        ({"format": "other"}, "not a saved rule"),
        ({"committee": []}, "damaged"),
        ({"flipped": ["z"]}, "damaged"),
        ({"answers": ["eggs"]}, "damaged"),
        ({"kind": "weighted", "weights": None}, "weights"),
        ({"weights": {"bias": [0, 0], "scores": [[1]]}}, "weights"),
        ({"threshold": "high"}, "damaged"),
        ({"python": {"classes": []}}, "damaged"),
    ],
)
def test_a_damaged_rule_is_refused(tmp_path, change, message):
    path = tmp_path / "rule.json"
    CommitteeClassifier().fit(*frame()).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        CommitteeClassifier.load(path)


def test_format_version_1_keeps_its_meaning(tmp_path):
    (tmp_path / "rule.json").write_text("""{
        "format": "votebound-rule", "version": 1, "method": "joint", "committee": ["a", "b"],
        "flipped": ["b"], "classes": ["no", "yes"], "answers": ["yes", "no"], "threshold": null,
        "scored": [], "abstain": null, "weights": null}""")
    votes = pd.DataFrame({"b": ["yes", "no", "no", None], "a": ["no", "yes", "no", None]})
    predicted = CommitteeClassifier.load(tmp_path / "rule.json").predict(votes)
    assert predicted.tolist() == ["no", "yes", "yes", "yes"]


def test_the_scorer_leaves_out_rows_without_gold():
    folds = KFold(3, shuffle=True, random_state=0)
    scores = cross_val_score(CommitteeClassifier(), *frame(), scoring=gold_accuracy, cv=folds)
    assert scores.min() > 0.85


def test_a_gold_class_that_the_rule_lacks_counts_as_wrong():
    votes, gold = frame()
    model = CommitteeClassifier().fit(votes, gold)
    other = pd.Series(model.predict(votes)).mask(np.arange(600) < 150, "eggs")
    assert model.score(votes, other) == 0.75


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_every_kind_of_frame(kind):
    votes, gold = frame()
    model = CommitteeClassifier().fit(X=kind(votes), y=gold)
    assert (model.committee_, model.feature_names_in_.tolist()) == (list("abc"), list("abcde"))
    assert model.predict(kind(votes)).tolist() == model.predict(votes.to_numpy()).tolist()
    assert not hasattr(model.fit(TASK.votes, TASK.gold), "feature_names_in_")


def test_integer_column_names_stay_integers(tmp_path):
    votes, gold = frame()
    votes.columns = [50, 40, 30, 20, 10]
    CommitteeClassifier().fit(votes, gold).save(tmp_path / "rule.json")
    model = CommitteeClassifier.load(tmp_path / "rule.json")
    assert model.committee_ == [50, 40, 30]
    assert model.predict(votes[model.committee_]).tolist() == model.predict(votes).tolist()


def test_options_of_numpy_types_are_saved_and_loaded(tmp_path):
    options = {"max_size": np.int64(3), "audit": np.float32(0.25), "abstain": np.int8(-1)}
    model = CommitteeClassifier(**options, random_state=np.int32(7)).fit(TASK.votes, TASK.gold)
    model.save(tmp_path / "rule.json")
    assert CommitteeClassifier.load(tmp_path / "rule.json").get_params() == model.get_params()


def test_a_random_state_object_draws_the_seed():
    first, again = (
        CommitteeClassifier(random_state=np.random.RandomState(1)).fit(*frame()) for _ in range(2)
    )
    assert first.saved_rule_.text() == again.saved_rule_.text()


def test_gold_in_the_first_rows_needs_its_keyword():
    votes, gold = TASK.votes, np.where(np.arange(600) < 300, TRUTH, -1)
    model = CommitteeClassifier().fit(votes, gold)
    assert model.certified_error_ is None
    assert "`random_gold`" in model.notes_[0]
    assert model.set_params(random_gold=True).fit(votes, gold).certified_error_ < 0.15
