"""The label model of all the evidence, on made-up items whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from votebound.demo import message_task
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.label_model import LabelModel, fit_label_model, fit_stack, stack
from votebound_core.label_model.content import FOLDS, Design
from votebound_core.label_model.ridge import fit_by_fold, fit_leaving_one_out
from votebound_core.records import from_json, to_json

ITEMS = 900


def fitted(evidence, truth, gold=100, classes=2):
    labels = np.where(np.arange(len(truth)) < gold, truth, -1).astype(np.int8)
    return fit_stack(fit_label_model(evidence, labels, classes), evidence, labels).model


def accuracy(model, evidence, truth):
    return np.mean((model.probabilities(evidence).argmax(axis=1) == truth)[100:])


def scorers(count, seed=0):
    """Labelers that see the truth through noise, and are as sure as their view is clear."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=ITEMS)
    views = 2 * truth[:, None] - 1 + rng.normal(0, 1.5, (ITEMS, count))
    return (views > 0).astype(np.int8), np.abs(views), truth


def topics(alphabet, separator, seed=0):
    """Texts that lean to the words of their class, and two rules that fire on a third of them."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=ITEMS)
    words = np.array(["".join(rng.choice(list(alphabet), 3)) for _ in range(200)])
    own = rng.random((ITEMS, 12)) < 0.8
    picks = 100 * np.where(own, truth[:, None], 1 - truth[:, None]) + rng.integers(
        100, size=own.shape
    )
    fires = (rng.random((ITEMS, 2)) < 0.35) & (truth[:, None] == [0, 1])
    votes = np.where(fires, [0, 1], -1).astype(np.int8)
    return Evidence(
        votes, texts=PlainTexts.of([separator.join(row) for row in words[picks]])
    ), truth


def test_one_labelers_confidence_orders_its_rows():
    votes, sure, truth = scorers(1)
    evidence = Evidence(votes, confidences_of_table(sure))
    claimed = fitted(evidence, truth).probabilities(evidence).max(axis=1)
    right = votes[:, 0] == truth
    for half in (claimed > np.median(claimed), claimed <= np.median(claimed)):
        assert claimed[half].mean() == pytest.approx(right[half].mean(), abs=0.08)
    assert np.corrcoef(claimed, sure[:, 0])[0, 1] > 0.85


@pytest.mark.parametrize("scale", [lambda x: x, np.log, lambda x: 100 * np.tanh(x), np.negative])
def test_confidences_help_on_any_scale_even_a_reversed_one(scale):
    votes, sure, truth = scorers(4)
    evidence = Evidence(votes, confidences_of_table(scale(sure)))
    plain = accuracy(fitted(Evidence(votes), truth), Evidence(votes), truth)
    assert accuracy(fitted(evidence, truth), evidence, truth) > plain + 0.025


def test_confidences_may_be_missing_or_constant_and_votes_sparse():
    votes, sure, truth = scorers(3)
    sure[::2, 0], sure[:, 1], votes[::3, 2] = np.nan, 1.0, -1
    evidence = Evidence(votes, confidences_of_table(sure))
    model = fitted(evidence, truth)
    sparse = replace(evidence, votes=sparse_votes(*cast_votes(votes), votes.shape))
    assert model.confident().tolist() == [0, 2]
    assert np.allclose(model.probabilities(sparse), model.probabilities(evidence))


@pytest.mark.parametrize(
    ("alphabet", "separator"),
    [
        ("abcdefghijklmnop", " "),
        ("абвгдежзиклмнопр", " "),
        ("的一是不了人我在有他这中大来上国", ""),
    ],
)
def test_text_labels_the_rows_on_which_no_rule_fires(alphabet, separator):
    evidence, truth = topics(alphabet, separator)
    silent = (evidence.votes == -1).all(axis=1)
    answers = fitted(evidence, truth, gold=30).probabilities(evidence).argmax(axis=1)
    assert np.mean((answers == truth)[silent]) > 0.82


def test_text_needs_no_labeler():
    evidence, truth = topics("abcdefghijklmnop", " ")
    evidence = replace(evidence, votes=evidence.votes[:, :0])
    assert accuracy(fitted(evidence, truth), evidence, truth) > 0.7


def test_embeddings_serve_as_text_does():
    rng = np.random.default_rng(1)
    evidence, truth = topics("ab", " ")
    vectors = 50 + 7 * (rng.normal(size=(ITEMS, 40)) + 0.5 * truth[:, None])
    evidence = Evidence(evidence.votes, embeddings=vectors.astype(np.float32))
    assert accuracy(fitted(evidence, truth, gold=30), evidence, truth) > 0.92


def test_text_that_says_nothing_is_nearly_always_left_out():
    unchanged = 0
    for seed in range(12):
        votes, _, truth = scorers(3, seed)
        evidence = Evidence(votes, texts=topics("abcdefgh", " ", 10 + seed)[0].texts)
        unchanged += to_json(fitted(evidence, truth)) == to_json(fitted(Evidence(votes), truth))
    assert unchanged >= 9


@pytest.mark.parametrize("texts", [[""] * ITEMS, ["same"] * ITEMS, ["", "a b"] * (ITEMS // 2)])
@pytest.mark.parametrize("gold", [1, 2, 100])
def test_texts_with_nothing_to_learn_and_too_little_gold(texts, gold):
    votes, sure, truth = scorers(3)
    evidence = Evidence(votes, confidences_of_table(sure), PlainTexts.of(texts))
    assert accuracy(fitted(evidence, truth, gold), evidence, truth) > 0.8


def test_the_held_out_rows_are_no_more_flattering_than_new_ones():
    task, truth = message_task(items=1500, gold=300)
    found = fit_stack(fit_label_model(task.evidence, task.gold, 3), task.evidence, task.gold)
    held_out = np.mean(sum(found.held_out).argmax(axis=1) == truth[found.rows])
    new, new_truth = message_task(items=1500, seed=1)
    fresh = accuracy(found.model, new.evidence, new_truth)
    assert held_out == pytest.approx(fresh, abs=0.025)
    assert len(found.held_out) == len(found.model.parts(new.evidence)) == 3


def test_a_saved_model_gives_the_same_probabilities_row_by_row():
    task, truth = message_task(items=ITEMS)
    vectors = np.random.default_rng(0).normal(truth[:, None], size=(ITEMS, 5)).astype(np.float32)
    evidence = replace(task.evidence, embeddings=vectors)
    model = fitted(evidence, truth, classes=3)
    saved = from_json(to_json(model), LabelModel)
    assert len(saved.content) == 2 and saved.fits(len(task.labelers), 3)
    some = replace(evidence[5:9], texts=evidence.texts[5:9].hashed())
    assert np.allclose(saved.probabilities(some), model.probabilities(evidence)[5:9], atol=1e-6)
    assert not saved.fits(len(task.labelers), 4)


def test_a_folds_weights_are_the_ridge_solution_on_the_other_folds():
    rng = np.random.default_rng(0)
    matrix, targets = rng.normal(size=(60, 6)).astype(np.float32) / 3, rng.random((60, 2))
    folds = np.arange(60) % FOLDS
    weights = fit_by_fold(Design(matrix, folds), targets, np.ones(60), 2.0)
    x, y = matrix[folds != 1], targets[folds != 1]
    exact = np.linalg.solve(x.T @ x + 2 * np.eye(6), x.T @ (y - y.mean(axis=0)))
    assert np.allclose(weights[:, 1], exact, atol=1e-4)


def test_leaving_one_out_is_fitting_again_without_that_row():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(90, 200)) * (rng.random((90, 200)) < np.linspace(0, 0.1, 200))
    targets = rng.random((90, 2))
    held_out = fit_leaving_one_out(csr_array(matrix.astype(np.float32)), targets, 0.5)[1]
    without = fit_leaving_one_out(matrix[1:].astype(np.float32), targets[1:], 0.5)[0]
    assert np.allclose(held_out[0], matrix[0] @ without, atol=1e-4)


def test_plain_and_hashed_texts_give_the_same_model_where_only_some_rows_are_learned(monkeypatch):
    monkeypatch.setattr(stack, "MOST_WORK", 150_000)
    evidence, truth = topics("abcdefghijklmnop", " ")
    model = fitted(evidence, truth)
    assert model.content
    assert to_json(model) == to_json(
        fitted(replace(evidence, texts=evidence.texts.hashed()), truth)
    )
