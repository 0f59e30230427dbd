"""Tables that break other aggregators."""

from dataclasses import replace

import numpy as np
import pytest

from tests.tables import codes, make_task, task_of
from votebound_core.data.evidence import Evidence
from votebound_core.data.split import with_audit
from votebound_core.errors import InputError
from votebound_core.rules.labels import label_task
from votebound_core.selection import bound, select
from votebound_core.settings import Settings

METHODS = ("auto", "triple", "pairwise", "joint", "weighted")


def answers(result, task):
    return result.rule.predict(result.rule.evidence_in(task))[0]


def with_columns(task, *columns):
    return task_of(np.column_stack([task.votes, *columns]), task.gold, len(task.classes))


@pytest.mark.parametrize("method", METHODS)
def test_copies_change_nothing_and_are_named(method):
    task, truth = make_task([0.15, 0.15, 0.15, 0.4], 4000, 400, shared=0)
    copied = with_columns(task, *[task.votes[:, 3]] * 5)
    before, after = select(task, Settings(method)), select(copied, Settings(method))
    assert (answers(before, task) == answers(after, copied)).all()
    assert (answers(after, copied) == truth).mean() > 0.925
    assert codes(after)["copies"] == {"copies": ["l4, l5, l6, l7, l8 (of l3)"]}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("estimator", ["pooled", "plugin"])
@pytest.mark.parametrize("other", ["none", "worse", "constant", "opposite"])
def test_one_or_two_labelers_give_the_best_one(method, estimator, other):
    task, truth = make_task([0.1, 0.35], 800, 300)
    good = task.votes[:, 0]
    extra = {
        "none": [],
        "worse": [task.votes[:, 1]],
        "constant": [good * 0],
        "opposite": [1 - good],
    }
    task = task_of(np.column_stack([good, *extra[other]]), task.gold)
    result = select(task, Settings(method, estimator))
    assert (answers(result, task) == good).all()
    assert (good != truth).mean() < result.certificate.certified_error < 0.25
    if method != "weighted":
        assert result.rule.members == ("l0",)
        assert result.worst_case_error == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("estimator", ["pooled", "plugin"])
def test_an_unmeasured_labeler_is_not_taken_for_perfect(estimator):
    task, _ = make_task([0.2, 0.2, 0.25])
    off_gold = np.where(task.gold < 0, task.votes[:, 2], -1)
    task = with_columns(task, np.full(600, -1), off_gold)
    result = select(task, Settings("joint", estimator))
    assert not {"l3", "l4"} & set(result.rule.members)
    assert codes(result)["never_votes"] == {"labelers": ["l3"]}
    assert codes(result)["unmeasured"] == {"labelers": ["l4"]}
    assert bound(task, Settings("joint", estimator), (4,))[0].worst_case_error > 0.5


@pytest.mark.parametrize("method", ["triple", "pairwise", "joint", "weighted"])
def test_empty_rows_fall_back_in_any_column_order(method):
    task, _ = make_task([0.1, 0.15, 0.2], missing=0.3)
    settings = Settings(method, min_size=3)
    result = select(task, settings)
    labels = label_task(result.rule, task)
    empty = (task.votes < 0).all(axis=1) & (task.gold < 0)
    assert len(labels["prediction"]) == 600
    assert set(np.array(labels["source"])[empty]) == {"fallback"}
    mirrored = replace(task, votes=task.votes[:, ::-1], labelers=task.labelers[::-1])
    again = label_task(select(mirrored, settings).rule, mirrored)
    assert again.pop("probability") == pytest.approx(labels.pop("probability"), abs=1e-3)
    assert again == labels


def test_a_tie_goes_to_the_commoner_class_and_counts_in_both_bounds():
    # Class 1 is commoner. The two members tie on every row of class 0.
    task = task_of([[1, 1], [1, 1], [1, 1], [0, 1], [1, 0]] * 40, [1, 1, 1, 0, 0] * 40)
    result, _ = bound(task, Settings(), (0, 1))
    predicted, fallback = result.rule.predict(task.evidence[:5])
    assert (predicted.tolist(), fallback.tolist()) == ([1] * 5, [False] * 3 + [True] * 2)
    assert result.worst_case_error > 0.3
    assert result.certificate.certified_error > 0.4


@pytest.mark.parametrize("method", ["joint", "weighted"])
def test_agreeing_votes_decide_unless_a_flip_is_reported(method):
    task, _ = make_task([0.1, 0.15, 0.2], classes=3, missing=0.1)
    agreed = (task.votes == task.votes[:, :1]).all(axis=1) & (task.votes[:, 0] >= 0)
    assert (answers(select(task, Settings(method)), task) == task.votes[:, 0])[agreed].all()
    backwards, _ = make_task([0.9, 0.85, 0.8], shared=0)
    result = select(backwards, Settings(method))
    assert result.rule.read_backwards == result.rule.members
    assert result.rule.predict(Evidence(np.ones((1, len(result.rule.members)), np.int8)))[0] == 0


@pytest.mark.parametrize("method", ["joint", "weighted"])
def test_a_class_that_the_gold_lacks_is_still_answered(method):
    task, truth = make_task([0.05] * 5, classes=3)
    task = replace(task, gold=np.where(task.gold == 2, -1, task.gold).astype(np.int8))
    result = select(task, Settings(method))
    assert (answers(result, task) == truth)[truth == 2].mean() > 0.9
    assert codes(result)["class_without_gold"] == {"classes": ["2"]}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gold", [1, 2, 6])
@pytest.mark.parametrize("one_class", [False, True])
def test_little_gold_gives_a_sound_answer_and_a_certificate_called_useless(method, gold, one_class):
    task, truth = make_task([0.1] * 5, gold=0, shared=0)
    rows = np.flatnonzero(truth == 1)[:gold] if one_class else np.arange(gold)
    task.gold[rows] = truth[rows]
    result = select(task, Settings(method))
    assert (answers(result, task) == truth).mean() > 0.85
    assert ("useless" if gold > 1 else "too_little_gold") in codes(result)


def test_no_gold_says_what_to_supply():
    with pytest.raises(InputError, match=r"votebound sample.*--error-rates"):
        select(make_task([0.2] * 3, gold=0)[0], Settings())


def test_a_lopsided_task_shows_the_constant_answer_and_each_class():
    rng = np.random.default_rng(0)
    truth = (rng.random(1000) < 0.1).astype(int)
    task = task_of(truth[:, None] & (rng.random((1000, 3)) < 0.05), truth)
    result = select(task, Settings())
    (_, common, common_wrong), (_, rare, rare_wrong) = result.certificate.class_errors
    assert (common + rare, common_wrong) == (500, 0)
    assert rare_wrong > 0.7 * rare
    assert dict(result.certificate.rivals)["always answering 0"] == rare
    assert codes(result)["no_better_than_constant"]["answer"] == "0"


def test_thousands_of_labelers_are_shortlisted():
    task, _ = make_task([0.45] * 2000 + [0.05], 300, 200, shared=0)
    result = select(task, Settings("joint", shortlist=8))
    assert "l2000" in result.rule.members
    assert codes(result)["shortlisted"] == {"searched": 8, "labelers": 2001}
    with pytest.raises(InputError, match="at most 500 labelers"):
        select(task, Settings("joint", "plugin", shortlist=0, audit=0))


def test_plugin_skips_and_counts_what_is_infeasible():
    task, _ = make_task([0.15] * 8, gold=20, shared=0)
    assert "infeasible" in codes(select(task, Settings("triple", "plugin", audit=0)))
    # All three look perfect on the gold, yet they disagree elsewhere.
    task = task_of([[0, 0, 0], [1, 1, 1], [0, 1, 1], [1, 0, 1]], [0, 1, -1, -1])
    result, _ = bound(task, Settings("joint", "plugin", audit=0), (0, 1, 2))
    assert result.worst_case_error is None
    assert "rates_contradict" in codes(result)
    with pytest.raises(InputError, match="--estimator pooled"):
        select(task, Settings("triple", "plugin", audit=0))


@pytest.mark.parametrize(("missing", "searched"), [(0, True), (0.1, True), (0.7, False)])
def test_auto_goes_by_how_dense_the_votes_are(missing, searched):
    result = select(make_task([0.1, 0.12, 0.3, 0.3], missing=missing)[0], Settings())
    assert (result.best_committee is not None) == searched
    assert (result.reason.code == "sparse_votes") != searched


def test_auto_gives_up_a_committee_that_weights_clearly_beat():
    task, truth = make_task([0.1] * 3, 1500, 200, classes=4, shared=0)
    task.votes[:] = np.array([0, 1, 3, 2])[task.votes]  # all confuse two classes the same way
    result = select(task, Settings())
    assert (result.rule.method, result.worst_case_error) == ("weighted", None)
    assert result.reason.code == "weights_lead"
    assert result.best_committee.shortfall > 0.3
    assert (answers(result, task) == truth).mean() > 0.9
    assert select(task, Settings(min_size=3)).rule.method == "joint"


def test_two_class_methods_refuse_more():
    with pytest.raises(InputError, match="two classes"):
        select(make_task([0.2] * 3, classes=3)[0], Settings("pairwise"))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "best"},
        {"estimator": "bayes"},
        {"min_size": 2},
        {"max_size": 15},
        {"min_size": 7, "max_size": 5},
        {"shortlist": -1},
        {"audit": 1},
        {"audit": float("nan")},
        {"confidence": 95},
        {"seed": None},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-") + "` must be"):
        Settings(**options)


def test_answers_that_go_against_every_vote_are_counted():
    task, _ = make_task([0.9, 0.85, 0.8], shared=0)
    unanimous = (task.votes == task.votes[:, :1]).all(axis=1) & (task.gold < 0)
    result = select(task, Settings("weighted"))
    assert codes(result)["against_every_vote"] == {"count": unanimous.sum()}
    assert "all_flipped" in codes(result)
    sound = codes(select(make_task([0.1, 0.15, 0.8], shared=0)[0], Settings("joint")))
    assert not {"against_every_vote", "all_flipped"} & set(sound)


def test_a_gold_class_that_nobody_votes_for_is_named():
    task, _ = make_task([0.1] * 3)
    task.gold[:6] = 2
    result = select(replace(task, classes=("no", "yes", "mixed")), Settings())
    assert codes(result)["class_without_votes"] == {"classes": ["mixed"]}


def test_a_labeler_whose_only_vote_is_audited_is_not_said_to_have_none():
    task = with_audit(make_task([0.2] * 4)[0], Settings())
    task.votes[np.arange(600) != task.audit.argmax(), 3] = -1
    found = codes(select(task, Settings()))
    assert found["unmeasured"] == {"labelers": ["l3"]}
    assert "never_votes" not in found


def test_auto_keeps_a_committee_only_where_it_is_about_as_good():
    kept = select(make_task([0.05, 0.05, 0.05, 0.45], 3000, 400, shared=0)[0], Settings())
    assert (kept.rule.members, kept.reason.code) == (("l0", "l1", "l2"), "committee_as_good")
    passed = select(make_task([0.3] * 15, 3000, 400, shared=0)[0], Settings(max_size=3))
    assert (passed.rule.method, len(passed.best_committee.members)) == ("weighted", 3)
    assert not kept.worst_case_asked_for
    assert kept.worst_case_error is not None


def test_many_tied_committees_are_mentioned_and_a_clear_winner_is_not():
    assert codes(select(make_task([0.25] * 9)[0], Settings()))["tied"]["count"] >= 3
    assert "tied" not in codes(select(make_task([0.02] + [0.4] * 8, gold=400)[0], Settings()))


def test_one_mistyped_gold_label_does_not_turn_off_the_flips():
    task = with_audit(make_task([0.1, 0.9, 0.15], shared=0)[0], Settings())
    task.gold[np.flatnonzero(~task.audit)[0]] = 2
    result = select(replace(task, classes=("ham", "spam", "spma")), Settings("pairwise"))
    assert (result.rule.flipped, len(result.rule.answers)) == (("l1",), 2)
    assert codes(result)["class_without_votes"] == {"classes": ["spma"]}


@pytest.mark.parametrize("method", ["auto", "weighted", "cascade"])
def test_the_only_gold_outside_the_audit_may_be_of_a_class_that_nobody_votes_for(method):
    task, truth = make_task([0.1] * 5, gold=2, shared=0)
    task = with_audit(replace(task, classes=("0", "1", "other")), Settings())
    task.gold[(task.gold >= 0) & ~task.audit] = 2
    result = select(task, Settings(method))
    assert (answers(result, task) == truth).mean() > 0.85
    assert codes(result)["class_without_votes"] == {"classes": ["other"]}
