"""Every field of what is stored comes back."""

import json
from dataclasses import fields, replace

import numpy as np
import pytest

from tests.tables import make_task
from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.split import with_audit
from votebound_core.data.task import Roles, Task, VoteReading
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import cast_votes, dense, sparse_votes
from votebound_core.notes import note
from votebound_core.records import from_json, to_json
from votebound_core.result import summary
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_core.stored import pack_task, result_from_json, result_to_json, unpack_task


def full_task():
    task, truth = make_task([0.1, 0.2, 0.3], missing=0.1)
    task = replace(
        task,
        ids=tuple(f"é\ud800{at}" for at in range(600)),
        corrections=np.where(np.arange(600) > 590, truth, -1).astype(np.int8),
        confidences=confidences_of_table(np.where(task.votes < 0, np.nan, task.votes * 0.5)),
        texts=PlainTexts.of([f"secret {at}" for at in range(600)]).hashed(),
        embeddings=np.ones((600, 2), np.float32),
        owners=np.array([0, 0, 1]),
        skipped=np.arange(600) == 300,
        groups=np.arange(600) % 50,
        stated_errors=(0.2, None, 0.4),
        prices=(1.0, 0.0, 2.5),
        reading=VoteReading(threshold=0.5, scored=("l0",), abstain=("?",)),
        roles=Roles(layout="a row for each item", id="key", left_out=("text",)),
        notes=(note("unquoted", labelers=["l1"]),),
    )
    return with_audit(task, Settings())


def test_a_task():
    task = full_task()
    back = unpack_task(pack_task(task))
    never_stored = ("rows_read", "chosen_by", "label_sources", "item_columns", "row_order")
    for field in fields(Task):
        if field.name not in ("confidences", "texts", "slices", *never_stored):
            assert getattr(task, field.name) is not None, "the test must fill in every field"
            np.testing.assert_equal(getattr(back, field.name), getattr(task, field.name))
    assert back.votes.dtype == np.int8
    np.testing.assert_equal(back.evidence.confidence_table(), task.evidence.confidence_table())
    assert (back.texts.counts() != task.texts.counts()).nnz == 0


def test_a_sparse_task():
    task = full_task()
    sparse = replace(task, votes=sparse_votes(*cast_votes(task.votes), task.votes.shape))
    assert (dense(unpack_task(pack_task(sparse)).votes) == task.votes).all()


@pytest.mark.parametrize("method", ["auto", "pairwise", "weighted", "cascade"])
def test_a_result(method):
    task = replace(full_task(), stated_errors=None, prices=None, groups=None, audit=None)
    result = select(task, Settings(method))
    stored = json.loads(json.dumps(result_to_json(result)))
    back = result_from_json(stored)
    assert stored["version"] == 2
    assert json.loads(json.dumps(result_to_json(back))) == stored
    assert (type(back.rule), summary(back)) == (type(result.rule), summary(result))


def test_settings_from_before_a_field_was_added():
    stored = to_json(Settings(seed=np.int64(3), audit=np.float32(0.25)))
    del stored["max_cost"]
    assert from_json(stored, Settings) == Settings(seed=3, audit=0.25)
