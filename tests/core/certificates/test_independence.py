"""Every certificate rests on this: nothing that an audit row holds can reach the rule."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.made_up import with_kinds
from tests.tables import make_task
from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.split import with_audit
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import cast_votes, sparse_votes
from votebound_core.errors import InputError
from votebound_core.records import to_json
from votebound_core.selection import bound, select
from votebound_core.settings import Settings

ITEMS, GOLD = 300, 80
ERRORS = (0.2, 0.25, 0.8, 0.3, 0.45)
PRICES = {"prices": (1.0, 0.5, 2.0, 0.1, 0.2)}
WAYS = {
    "auto": ({}, {}),
    "plugin": ({"estimator": "plugin"}, {}),
    "pairwise": ({"method": "pairwise"}, {}),
    "shortlist": ({"method": "joint", "shortlist": 3}, {}),
    "bound": ({}, {}),
    "quoted": ({}, {"stated_errors": (0.35, 0.4, 0.9, 0.45, None)}),
    "weighted": ({"method": "weighted"}, {}),
    "cascade": ({}, PRICES),
    "cost limit": ({"max_cost": 1.2}, PRICES),
}


def made(seed, classes, missing, grouped, corrected):
    """A task with a class that no row has yet. Every group with gold has other rows too."""
    task, truth = make_task(ERRORS, ITEMS, GOLD, classes, missing, seed=seed)
    rows = np.arange(ITEMS)
    corrections = np.where((rows >= GOLD) & (rows % 3 == 0), truth, -1).astype(np.int8)
    return replace(
        task,
        classes=(*task.classes, "unseen"),
        groups=rows % 100 if grouped else None,
        corrections=corrections if corrected else None,
    )


def with_other_audit_rows(task, audit, seed):
    """Put other votes and labels in the audit rows, even a class or a gap that no other row has."""
    rng, top = np.random.default_rng([seed, 1]), len(task.classes)

    def relabeled(labels):
        others = rng.integers(1, top, ITEMS, dtype=np.int8)
        return None if labels is None else np.where(audit & (labels >= 0), others, labels)

    votes = np.where(audit[:, None], rng.integers(-1, top, task.votes.shape, np.int8), task.votes)
    gold, corrections = relabeled(task.gold), relabeled(task.corrections)
    return replace(task, votes=votes, gold=gold, corrections=corrections)


def outcome(task, options, way, sparse):
    """Return all that was learned and the errors in the audit, or else the refusal."""
    if sparse:
        task = replace(task, votes=sparse_votes(*cast_votes(task.votes), task.votes.shape))
    try:
        result = bound(task, options, (0, 1, 2))[0] if way == "bound" else select(task, options)
    except InputError as error:
        return error.message, None
    learned = result.rule, result.reason, result.best_committee, result.costs
    return to_json(learned), result.certificate.class_errors


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 10**6),
    classes=st.sampled_from([2, 3]),
    missing=st.sampled_from([0, 0.1, 0.6]),
    grouped=st.booleans(),
    corrected=st.booleans(),
    sparse=st.booleans(),
)
def test_the_audit_rows_have_no_effect_on_the_rule(
    way, seed, classes, missing, grouped, corrected, sparse
):
    options, given_too = Settings(seed=seed, max_size=3, **WAYS[way][0]), WAYS[way][1]
    task = made(seed, 2 if way == "pairwise" else classes, missing, grouped, corrected)
    task = replace(task, **given_too)
    changed = with_other_audit_rows(task, with_audit(task, options).audit, seed)
    (before, errors), (after, other_errors) = (
        outcome(each, options, way, sparse) for each in (task, changed)
    )
    assert before == after
    # Only rates that the votes can contradict may be refused.
    assert errors != other_errors or (errors is None and way in ("plugin", "quoted"))


def with_other_audit_evidence(task, audit):
    """Give the audit rows words, a scale of confidence and a place that no other row has."""
    texts = np.where(audit, "only in the audit " + task.texts.strings[::-1], task.texts.strings)
    confidences = task.evidence.confidence_table()
    confidences[audit] = 200 * confidences[audit] - 150
    confidences[audit, ::2] *= np.where(np.arange(audit.sum()) % 3, 1, np.nan)[:, None]
    return replace(
        task,
        confidences=confidences_of_table(confidences),
        texts=PlainTexts.of(texts.tolist()),
        embeddings=np.where(audit[:, None], 5 - task.embeddings, task.embeddings),
    )


@pytest.mark.parametrize("way", [*WAYS, "no labeler"])
@pytest.mark.parametrize(("classes", "missing", "mixed"), [(2, 0, False), (3, 0.1, True)])
def test_the_audit_rows_other_evidence_has_no_effect_on_the_rule(way, classes, missing, mixed):
    chosen, given_too = WAYS.get(way, ({}, {}))
    options, classes = Settings(max_size=3, **chosen), 2 if way == "pairwise" else classes
    task = replace(made(0, classes, missing, mixed, mixed), **given_too)
    if way == "no labeler":
        task = replace(task, labelers=(), votes=task.votes[:, :0])
    truth = make_task(ERRORS, ITEMS, GOLD, classes, missing)[1]
    task = with_kinds(np.random.default_rng(0), task, truth, "confidences, text and embeddings")
    changed = with_other_audit_evidence(task, with_audit(task, options).audit)
    (before, errors), (after, other_errors) = (
        outcome(each, options, way, mixed and bool(task.labelers)) for each in (task, changed)
    )
    assert before == after
    if way in ("weighted", "no labeler"):  # these read it all, so the change shows in the audit
        assert len(before[0]["weights"]["content"]) == 2
        assert errors != other_errors
