"""The guarantee: its coverage and its verdict."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from tests.tables import codes, make_task, task_of
from votebound_core.certificates.audit import Certificate, certify_unchanged
from votebound_core.certificates.binomial import upper_limit
from votebound_core.data.split import with_audit
from votebound_core.records import from_json
from votebound_core.rules.committee import committee_rule
from votebound_core.selection import select
from votebound_core.settings import Settings


@pytest.mark.parametrize(("errors", "rows"), [(0, 1), (0, 50), (3, 50), (49, 50), (120, 5000)])
def test_the_limit_is_the_exact_binomial_one(errors, rows):
    assert binom.cdf(errors, rows, upper_limit(errors, rows, 0.9)) == pytest.approx(0.1)
    assert upper_limit(rows, rows, 0.9) == 1


@pytest.mark.parametrize(
    ("options", "runs"), [({"estimator": "plugin", "method": "triple"}, 120), ({}, 40)]
)
def test_coverage_against_known_truth(options, runs):
    """Many alike labelers and little gold, where the search's luck is at its most misleading.

    At a confidence of 60% a limit should often fail, so few runs show whether it fails too often.
    """
    excess = []
    for seed in range(runs):
        task, truth = make_task([0.3] * 10, 600, 40, seed=seed)
        result = select(task, Settings(confidence=0.6, max_size=3, **options))
        error = (result.rule.predict(result.rule.evidence_in(task))[0] != truth)[40:].mean()
        excess.append(result.certificate.certified_error - error)
    assert 0.1 <= np.mean(np.array(excess) < 0) <= 0.4 + 0.5 / np.sqrt(runs)
    assert 0.02 < np.mean(excess) < 0.09


def test_the_seed_draws_the_audit_rows():
    task, _ = make_task([0.2] * 3)
    first, again, other = (with_audit(task, Settings(seed=seed)).audit for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()
    assert (task.gold[first] >= 0).all()


def test_no_audit_gives_no_certificate_and_says_why():
    result = select(make_task([0.2] * 3)[0], Settings(audit=0))
    assert result.certificate.certified_error is None
    assert result.notes[0].code == "no_audit"


def follow_one(truth, errors, classes=2):
    """A task whose only labeler is wrong on the first rows, and the rule that follows it."""
    votes = np.where(np.arange(len(truth)) < errors, (truth + 1) % classes, truth)
    task = task_of(votes[:, None], truth, classes)
    return task, committee_rule(task, tuple(range(classes)), [0])


@pytest.mark.parametrize(
    ("classes", "errors", "verdict", "code"),
    [
        (2, 100, "certified", None),
        (2, 440, "weak", "weak"),
        (2, 480, "useless", "useless"),
        (4, 480, "weak", "weak"),
        (4, 700, "weak", "weak"),
        (4, 730, "useless", "useless"),
        (10, 730, "weak", "weak"),
    ],
)
def test_the_verdict_follows_the_limit_and_the_number_of_classes(classes, errors, verdict, code):
    task, rule = follow_one(np.arange(1000) % classes, errors, classes)
    certificate = certify_unchanged(task, Settings(), rule)
    assert certificate.verdict == verdict
    assert list(codes(certificate)) == [code] * bool(code)
    assert all("votebound review" in each.text() for each in certificate.notes)


def test_a_limit_above_the_error_of_a_constant_answer_is_weak():
    task, rule = follow_one((np.arange(100) < 24) * 1, 20)
    certificate = certify_unchanged(task, Settings(), rule)
    assert certificate.certified_error == pytest.approx(0.277, abs=1e-3)
    assert certificate.verdict == "weak"
    assert codes(certificate)["no_better_than_constant"] == {"answer": "0", "error": 0.24}


def test_a_note_alone_does_not_make_a_certificate_weak():
    task, rule = follow_one(np.arange(200) % 2, 5, classes=3)
    certificate = certify_unchanged(task, Settings(), rule)
    assert (certificate.verdict, list(codes(certificate))) == ("certified", ["class_without_gold"])


@pytest.mark.parametrize(
    ("limit", "rows", "verdict"),
    [(0.2, 40, "certified"), (0.3, 40, "weak"), (None, 40, "withheld"), (None, 0, "none")],
)
def test_a_certificate_stored_by_the_first_schema_has_a_verdict(limit, rows, verdict):
    stored = {"certified_error": limit, "confidence": 0.95, "audit_rows": rows, "useless": False}
    stored |= {"notes": [], "class_errors": [["0", 10, 2], ["1", 30, 1]], "rivals": []}
    certificate = from_json(stored, Certificate)
    assert (certificate.verdict, certificate.by_class) == (verdict, ())


def test_a_saved_rule_is_certified_on_all_the_gold_with_classes_matched_by_name():
    _, rule = follow_one(np.arange(2), 0)
    truth = np.repeat([0, 1, 2], [3, 50, 47])
    task = replace(task_of(np.maximum(truth, 1)[:, None], truth, 3), classes=("new", "1", "0"))
    certificate = certify_unchanged(task, Settings(), rule)
    assert certificate.class_errors == (("0", 47, 0), ("1", 50, 0), ("new", 3, 3))
    assert certificate.certified_error == upper_limit(3, 100, 0.95)


def test_a_saved_rule_gets_no_certificate_from_the_first_rows_or_from_no_gold():
    task, _ = make_task([0.1] * 3)
    task, rule = replace(task, gold_moved=False), committee_rule(task, (0, 1), range(3))
    withheld = certify_unchanged(task, Settings(), rule)
    assert (withheld.verdict, withheld.audit_rows, withheld.by_class) == ("withheld", 120, ())
    assert withheld.audit_errors > 0
    unlabeled = replace(task, gold=np.full(600, -1, np.int8))
    assert certify_unchanged(unlabeled, Settings(), rule).verdict == "none"
