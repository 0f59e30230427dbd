"""Using and saving a fitted label model."""

import json

import numpy as np
import pytest

from votebound_core.data import votes as votes_module
from votebound_core.data.evidence import Evidence
from votebound_core.label_model import LabelModel, fit_to_shares
from votebound_core.label_model.blend import regress
from votebound_core.label_model.model import one_hot, softmax
from votebound_core.records import from_json, to_json


@pytest.fixture
def model():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4, 3, 3))
    scores[1] = 0
    return LabelModel(random.normal(size=3), scores)


@pytest.fixture
def votes():
    return np.random.default_rng(1).integers(-1, 3, (50, 4)).astype(np.int8)


def test_probabilities_are_the_softmax_of_the_summed_scores(model, votes):
    for row, chances in zip(votes, model.probabilities(Evidence(votes)), strict=True):
        cast = [model.scores[labeler, vote] for labeler, vote in enumerate(row) if vote >= 0]
        odds = np.exp(model.bias + sum(cast))
        assert chances == pytest.approx(odds / odds.sum())


def test_a_row_does_not_depend_on_the_others(model, votes, monkeypatch):
    together = model.probabilities(Evidence(votes))
    monkeypatch.setattr(votes_module, "BLOCK_CELLS", 1)
    assert model.probabilities(Evidence(votes)) == pytest.approx(together, abs=1e-15)
    assert model.probabilities(Evidence(votes[:0])).shape == (0, 3)


def test_the_used_labelers_are_enough(model, votes):
    used = model.used()
    assert used.tolist() == [0, 2, 3]
    smaller = model.restricted(used)
    assert np.array_equal(
        smaller.probabilities(Evidence(votes[:, used])), model.probabilities(Evidence(votes))
    )


def test_influence_is_the_log_odds_toward_the_named_class():
    scores = np.array([2, 0, -0.5])[:, None, None] * np.eye(3)
    assert LabelModel(np.zeros(3), scores).influence() == pytest.approx([2, 0, -0.5])


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], []])
def test_json_gives_back_the_same_model(model, votes, columns):
    model, votes = model.restricted(columns), votes[:, columns]
    loaded = from_json(json.loads(json.dumps(to_json(model))), LabelModel)
    assert loaded.fits(len(columns), 3)
    assert np.array_equal(
        loaded.probabilities(Evidence(votes)), model.probabilities(Evidence(votes))
    )


@pytest.mark.parametrize("bias", [[0, 0], [[0, 0, 0]], [0, 0, np.nan], [0, 0, 1e308]])
def test_damaged_numbers_do_not_fit(model, bias):
    assert not LabelModel(np.array(bias), model.scores).fits(4, 3)


def test_another_shape_does_not_fit(model):
    assert [model.fits(*shape) for shape in ((4, 3), (5, 3), (4, 2))] == [True, False, False]


@pytest.mark.parametrize(("rows", "labelers"), [(200, 4), (20, 40), (600, 30)])
def test_the_regression_agrees_with_scikit_learn(rows, labelers):
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    features = one_hot(random.integers(-1, 3, (rows, labelers)).astype(np.int8), 3)
    labels = np.arange(rows) % 3
    fit = regress(features, np.zeros((3 * rows, 0)), 0.0, np.eye(3)[labels])
    theirs = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=10_000)
    assert fit.table == pytest.approx(theirs.fit(features, labels).coef_.T, abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3, 30])
def test_shares_from_a_model_give_that_model_back(n_classes):
    votes = np.random.default_rng(0).integers(-1, n_classes, (500, 3)).astype(np.int8)
    named = votes[:, :, None] == np.arange(n_classes)
    chances = softmax(np.linspace(0, 1, n_classes) + np.einsum("ijc,j->ic", named, [3, 1, -1]))
    found = fit_to_shares(votes, 100 * chances)
    assert found.probabilities(Evidence(votes)) == pytest.approx(chances, abs=0.005)
