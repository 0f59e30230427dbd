"""Telling, without labels, that the confidences, text or embeddings that a rule reads changed."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from msgspec import structs

from benchmarks.made_up import made_up, with_gold, with_kinds
from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.texts import PlainTexts
from votebound_core.drift import VoteReference, Watch, find_drift
from votebound_core.errors import InputError
from votebound_core.records import from_json, to_json
from votebound_core.selection import select
from votebound_core.settings import Settings

EVERYTHING = "confidences, text and embeddings"


def table(seed, rows=300, labelers=2):
    rng = np.random.default_rng(seed)
    task = made_up(rng, rows, [0.5, 0.5], [0.3] * labelers)
    return with_kinds(rng, task, task.gold, EVERYTHING)


@cache
def saved(labelers=2):
    task = with_gold(table(0, 400, labelers), np.arange(0, 400, 3))
    result = select(task, Settings(method="weighted", audit=0))
    return from_json(json.loads(json.dumps(to_json(result.reference))), VoteReference), result.rule


def how(task, labelers=2):
    drift = find_drift(*saved(labelers), task)
    return {name: note.text() for name, note in drift.changed.items()}


@pytest.mark.parametrize("labelers", [0, 2])
def test_new_items_of_the_same_kind_raise_no_alarm(labelers):
    assert len(saved(labelers)[0].ranges) == labelers + 2
    for seed, rows in enumerate([1, 5, 50, 300, 3000] * 2, 1):
        assert not find_drift(*saved(labelers), table(seed, rows, labelers)).notes


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda p: 100 * p, "100% of its votes have a confidence above"),
        (np.log, "100% of its votes have a confidence below"),
        (lambda p: 0.75, "100% of its votes have a confidence from"),
        (lambda p: np.nan, "100% of its votes have no confidence, against 0%"),
        (np.sqrt, "a confidence above"),
    ],
)
def test_a_member_whose_confidences_change_is_named_alone(change, said):
    task = table(1)
    confidences = task.evidence.confidence_table()
    confidences[:, 1] = change(confidences[:, 1])
    task = replace(task, confidences=confidences_of_table(confidences))
    assert list(how(task)) == ["1"]
    assert said in how(task)["1"]
    reference, rule = saved()
    asked = Watch(rule, reference, 300).drift(task.evidence, np.ones((300, 2), bool))
    assert asked == find_drift(reference, rule, task)


@pytest.mark.parametrize("labelers", [0, 2])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ein ganz anderer Satz", "have few words"),
        ("完全不同的句子", "few words"),
        ("", "are empty"),
    ],
)
def test_text_that_is_unlike_the_learned_text_is_named(labelers, text, said):
    task = table(1, 60, labelers)
    task.texts.strings[:40] = text
    found = how(replace(task, texts=PlainTexts(task.texts.strings)), labelers)
    assert list(found) == ["the text"]
    assert said in found["the text"]


@pytest.mark.parametrize("change", [lambda e: e - 1, lambda e: e / 2, np.negative])
def test_embeddings_that_have_moved_are_named(change):
    task = table(1, 100)
    assert list(how(replace(task, embeddings=change(task.embeddings)))) == ["the embeddings"]


def test_a_range_of_a_member_that_the_rule_lacks_is_refused():
    reference, rule = saved()
    ranges = (structs.replace(reference.ranges[0], subject=2),)
    with pytest.raises(InputError, match="damaged"):
        find_drift(structs.replace(reference, ranges=ranges), rule, table(1))
