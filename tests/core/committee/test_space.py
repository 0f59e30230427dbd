"""Planning a search, and storing the plan."""

import tracemalloc
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

from tests.tables import make_task, search_plan, task_of
from votebound_core.committee import space
from votebound_core.committee.rates import measured_labelers
from votebound_core.data.split import training_rows, with_audit
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.label_model import from_error_rates
from votebound_core.records import from_bytes, to_bytes
from votebound_core.selection import Plan, prepare, select
from votebound_core.settings import Settings


def assert_equal(found, expected, tolerance=0.0):
    assert type(found) is type(expected)
    if is_dataclass(expected):
        for field in fields(expected):
            assert_equal(getattr(found, field.name), getattr(expected, field.name), tolerance)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, strict=True)
    else:
        assert found == expected


@pytest.mark.parametrize(("method", "estimator"), [("joint", "pooled"), ("pairwise", "plugin")])
def test_every_field_of_a_plan_survives_storage(monkeypatch, method, estimator):
    monkeypatch.setattr(space, "MOST_ROWS", 100)
    task, _ = make_task([0.1, 0.85, 0.2, 0.3, 0.25, 0.4, 0.45], missing=0.1)
    settings = Settings(method, estimator, shortlist=6)
    task = with_audit(task, settings)
    plan = prepare(task, training_rows(task), settings)
    assert plan.search.flipped == (1,)
    assert plan.search.sampled == plan.search.problem.fits == (method == "joint")
    assert_equal(from_bytes(to_bytes(plan), Plan), plan)


@pytest.mark.parametrize("method", ["joint", "pairwise"])
@pytest.mark.parametrize("estimator", ["pooled", "plugin"])
def test_sparse_votes_give_the_plan_of_the_whole_table(method, estimator):
    task, _ = make_task([0.9, *np.linspace(0.05, 0.45, 19)], missing=0.6)
    task.votes[:, 2] = task.votes[:, 1]
    sparse = replace(task, votes=sparse_votes(*cast_votes(task.votes), task.votes.shape))
    settings = Settings(method, estimator, shortlist=7)
    plan = search_plan(task, settings)
    assert 0 in plan.flipped
    assert 2 not in plan.columns
    assert_equal(search_plan(sparse, settings), plan, tolerance=1e-6)


def test_a_search_of_a_large_crowd_never_holds_the_whole_table():
    rng, shape = np.random.default_rng(0), (20_000, 5000)
    truth, items = rng.integers(2, size=shape[0]), np.repeat(np.arange(shape[0]), 3)
    workers = (rng.integers(1000, size=shape[0])[:, None] + [0, 2000, 4000]).ravel()
    codes = (truth[items] ^ (rng.random(len(items)) < 0.1)).astype(np.int8)
    task = replace(
        task_of(np.zeros((1, shape[1])), np.where(rng.random(shape[0]) < 0.1, truth, -1)),
        votes=sparse_votes(items, workers, codes, shape),
    )
    settings = Settings("joint", max_size=3, shortlist=8)
    task = with_audit(task, settings)
    training = training_rows(task)
    model, measured = from_error_rates([0.1] * shape[1], 2), measured_labelers(task, training)[0]
    tracemalloc.start()
    try:
        space.plan_search(task, training, model, settings, measured)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < shape[0] * shape[1] / 5
    assert select(task, settings).worst_case_error is not None
