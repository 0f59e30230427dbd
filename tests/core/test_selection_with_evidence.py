"""Choosing, certifying and describing a rule for a task that holds more than votes."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.made_up import made_up, texts_for, with_gold, with_kinds
from tests.tables import codes
from votebound.views.result import result_section
from votebound_core.certificates.audit import certify_unchanged
from votebound_core.certificates.classes import class_shares, likely_classes
from votebound_core.data.split import training_rows, with_audit
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import tally
from votebound_core.errors import NotApplicableError
from votebound_core.label_model import fit_label_model, fit_stack
from votebound_core.rules.weighted import weighted_rule
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_core.study.design import Trial
from votebound_core.study.trials import score_baselines, score_result, split


def table(errors, kinds, seed=0, gold=200):
    rng = np.random.default_rng(seed)
    task = made_up(rng, 800, [0.5, 0.5], errors)
    return with_gold(with_kinds(rng, task, task.gold, kinds), rng.permutation(800)[:gold])


def said(result):
    return dict(result_section("made", result).paragraphs)


@pytest.mark.parametrize(
    ("labelers", "kinds", "words"),
    [
        (3, "confidences and text", "Weighted vote of 3 labelers, their confidences and the text."),
        (1, "confidences", "Weighted vote of 1 labeler and its confidence."),
        (0, "text and embeddings", "Label from the text and the embeddings alone"),
    ],
)
def test_the_summary_says_what_the_rule_reads(labelers, kinds, words):
    result = select(table([0.3] * labelers, kinds), Settings())
    assert said(result)["Rule"].startswith(words)
    assert result.certificate.certified_error < 0.3
    assert not {"against_every_vote", "class_without_votes"} & set(codes(result))
    assert ("votes_outweighed" in codes(result)) == bool(labelers)


def test_a_lone_labelers_probabilities_follow_its_confidence():
    """It is so seldom wrong that the confidence changes hardly any answer."""
    task = table([0.02], "confidences")
    result = select(task, Settings())
    assert result.reason.code == "confidences_count"
    voted = result.rule.probabilities(task.evidence)[np.arange(800), task.votes[:, 0]]
    by_confidence = voted[np.argsort(task.evidence.confidence_table()[:, 0])]
    assert by_confidence[:100].mean() + 0.02 < by_confidence[-100:].mean()


def test_a_committee_is_compared_with_the_rule_of_all_the_evidence():
    task = table([0.15] * 3, "text")
    assert select(replace(task, texts=None), Settings()).reason.code == "committee_as_good"
    assert select(task, Settings()).reason.code == "weights_lead"


@pytest.mark.parametrize(
    ("errors", "prices", "method"),
    [
        ([0.07], (1.0,), "weighted"),
        ([0.3] * 3, (1.0, 5.0, 9.0), "weighted"),
        ([0.02] * 3, (1.0, 9.0, 9.0), "cascade"),
    ],
)
def test_a_cascade_must_save_enough_to_make_up_for_the_text(errors, prices, method):
    assert select(replace(table(errors, "text"), prices=prices), Settings()).rule.method == method


def test_a_rule_that_leaves_the_text_unread_says_so():
    task = table([0.2] * 3, "text")
    assert "content_unread" in codes(select(task, Settings(method="joint")))
    useless = replace(task, texts=PlainTexts.of(["the same"] * 800))
    assert "content_useless" in codes(select(useless, Settings(method="weighted")))


@pytest.mark.parametrize("options", [{"method": "joint"}, {"method": "cascade"}, {"max_cost": 1}])
def test_with_no_labeler_there_is_no_committee_or_cascade(options):
    with pytest.raises(NotApplicableError, match="needs labelers"):
        select(table([], "text"), Settings(**options))


def test_the_text_narrows_the_shares_of_select_and_of_check():
    task, later = (table([0.35], "text and embeddings", seed) for seed in (0, 1))
    result = select(task, Settings())
    checked = certify_unchanged(later, Settings(), result.rule)
    for each, certificate in ((task, result.certificate), (later, checked)):
        _, low, high = class_shares(each, tally(each.votes, 2), 0.95)[0]
        found = certificate.by_class[0]
        assert found.share_high - found.share_low < 0.75 * (high - low)


def test_gold_that_the_rule_has_learned_by_heart_falls_in_strata_as_other_rows_do():
    task = with_audit(table([], ""), Settings())
    rng = np.random.default_rng(1)
    truth = np.where(task.gold < 0, rng.integers(2, size=800), task.gold)
    task = replace(task, texts=texts_for(rng, truth, 0.1))
    rows = training_rows(task)
    stack = fit_stack(fit_label_model(rows.evidence, rows.gold, 2), rows.evidence, rows.gold)
    rule, learned = weighted_rule(task, rows.order, stack.model), task.drawn() & ~task.audit
    by_heart, held_out = (
        likely_classes(task, rule, s).argmax(axis=1) == truth for s in (None, stack)
    )
    assert by_heart[learned].mean() > 0.97
    assert held_out[learned].mean() == pytest.approx(held_out[~learned].mean(), abs=0.1)


def test_a_study_gives_the_weighted_vote_all_the_evidence():
    trial, settings = Trial("weighted", "150", 0, True), Settings(method="weighted", audit=0)
    rows = split(table([0.35] * 2, "confidences and text", gold=800), trial)
    assert score_result(rows, trial, settings, select(rows.task, settings)).accuracy > 0.82
    for score in score_baselines(rows, trial, settings):
        assert score.accuracy < 0.75
