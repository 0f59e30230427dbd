"""Each figure of a certificate comes from the right rows, at the confidence and seed given."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta, betabinom

from tests.tables import codes, task_of
from votebound_core.certificates.audit import certify, certify_unchanged
from votebound_core.certificates.classes import class_shares
from votebound_core.data.votes import tally
from votebound_core.rules.committee import committee_rule
from votebound_core.settings import Settings

SETTINGS = Settings(confidence=0.8)
SKIPPED, UNLABELED = -2, -1


def made(counts):
    """Make a task from the counts of each (vote, label), with the rule that follows the votes."""
    votes, labels = np.repeat(list(counts), list(counts.values()), axis=0).T
    task = task_of(votes[:, None], np.maximum(labels, UNLABELED))
    task = replace(task, skipped=labels == SKIPPED if SKIPPED in labels else None)
    return task, committee_rule(task, (0, 1), [0])


# Of these 100 rows, 13 are wrong and 7 have no answer.
ROWS = {(0, 0): 50, (1, 1): 30, (0, 1): 9, (1, 0): 4, (0, SKIPPED): 5, (1, SKIPPED): 2}


@pytest.mark.parametrize("groups", [None, np.r_[0, 0:99]])
def test_a_skipped_row_is_an_error_for_the_upper_limit_and_none_for_the_lower(groups):
    task, rule = made(ROWS)
    found = certify_unchanged(replace(task, groups=groups), SETTINGS, rule)
    units = 100 if groups is None else 99
    assert (found.audit_rows, found.audit_errors, found.audit_skipped) == (100, 20, 7)
    assert found.certified_error == pytest.approx(beta.ppf(0.8, 21, units - 20))
    assert found.error_low == pytest.approx(beta.ppf(0.2, 13, units - 12))
    assert codes(found)["rows_skipped"] == {"count": 7, "audited": 7}


def test_precision_and_recall_take_the_worst_answer_for_each_skipped_row():
    task, rule = made(ROWS)
    _, found = certify_unchanged(task, SETTINGS, rule).by_class
    assert (found.precision, found.recall) == (30 / 34, 30 / 39)
    assert found.precision_low == pytest.approx(beta.ppf(0.2, 30, 4 + 2 + 1))
    assert found.recall_low == pytest.approx(beta.ppf(0.2, 30, 9 + 5 + 1))


def most_in_two_strata(first, second):
    """Return the 90% quantile of the sum, for two strata's (unlabeled rows, hits, misses)."""
    chances = [betabinom.pmf(range(n + 1), n, hits + 1, rest) for n, hits, rest in (first, second)]
    return np.searchsorted(np.cumsum(np.convolve(*chances)), 0.9)


def test_a_share_melds_its_two_strata_and_allows_for_any_answer_on_the_skipped_rows():
    task, rule = made(ROWS | {(0, UNLABELED): 576, (1, UNLABELED): 324})
    _, found = certify_unchanged(task, SETTINGS, rule).by_class
    high = 39 + 7 + most_in_two_strata((576, 9 + 5, 50), (324, 30 + 2, 4))
    low = 39 + 900 - most_in_two_strata((576, 50 + 5, 9), (324, 4 + 2, 30))
    assert (found.share_low, found.share_high) == (low / 1000, high / 1000)
    assert found.share == pytest.approx((640 * 9 / 59 + 360 * 30 / 34) / 1000)


@pytest.mark.parametrize("corrected", [0, 1])
def test_with_corrections_a_share_spans_gold_drawn_before_them_and_after(corrected):
    answered = {pair: count for pair, count in ROWS.items() if SKIPPED not in pair}
    task, _ = made(answered | {(1, UNLABELED): 307, (0, UNLABELED): 600})
    corrections = np.where(np.arange(1000) >= 900, corrected, -1).astype(np.int8)
    lows, highs = [], []
    for known, left in [(39, 600), (39 + 100 * corrected, 500)]:
        lows.append(known + left + 307 - most_in_two_strata((left, 50, 9), (307, 4, 30)))
        highs.append(known + most_in_two_strata((left, 9, 50), (307, 30, 4)))
    found = class_shares(replace(task, corrections=corrections), tally(task.votes, 2), 0.8)
    assert found[1, 1:].tolist() == [min(lows) / 1000, max(highs) / 1000]


def test_a_stratum_with_no_gold_may_hold_any_class():
    task, _ = made({(0, 0): 50, (0, 1): 10, (1, UNLABELED): 40})
    assert class_shares(task, tally(task.votes, 2), 0.8)[1].tolist() == [0.5, 0.1, 0.5]


def test_the_seed_draws_the_rows_for_both_limits_on_groups():
    task, rule = made({(0, 0): 60, (1, 0): 40, (0, UNLABELED): 20})
    task = replace(task, groups=np.arange(120) % 60)
    found = [certify_unchanged(task, Settings(seed=seed), rule) for seed in range(5)]
    assert len({each.certified_error for each in found}) > 1
    for each in found:
        errors = np.arange(1, 41)
        limits = np.column_stack(
            [beta.ppf(0.05, errors, 61 - errors), beta.ppf(0.95, errors + 1, 60 - errors)]
        )
        assert np.isclose(limits, [each.error_low, each.certified_error]).all(axis=1).any()


def test_only_the_audit_rows_are_scored_also_for_the_rivals():
    task, rule = made(ROWS)
    task = replace(task, audit=np.arange(100) % 2 == 0)
    found = certify(task, SETTINGS, rule, {"twin": rule}, tally(task.votes, 2))
    assert (found.audit_rows, found.audit_errors, found.audit_skipped) == (50, 10, 3)
    assert found.rivals == (("twin", 10), ("always answering 0", 23))
    assert codes(found)["rows_skipped"] == {"count": 7, "audited": 3}


def test_a_certificate_with_no_limit_says_why_and_keeps_its_confidence():
    task, rule = made({(0, 0): 50, (0, UNLABELED): 500})
    counts = tally(task.votes, 2)
    unaudited = certify(replace(task, audit=np.zeros(550, bool)), SETTINGS, rule, {}, counts)
    withheld = certify_unchanged(replace(task, gold_moved=False), SETTINGS, rule)
    for found, code in [(unaudited, "too_little_gold"), (withheld, "gold_together")]:
        assert (found.certified_error, found.error_low, found.confidence) == (None, None, 0.8)
        assert found.notes[0].code == code


def test_corrections_of_every_class_widen_a_share_too():
    task, _ = made({(0, 0): 40, (0, 1): 10, (0, UNLABELED): 950})
    corrections = np.repeat([-1, 0, 1], [899, 1, 100]).astype(np.int8)
    found = class_shares(replace(task, corrections=corrections), tally(task.votes, 2), 0.8)
    assert found[1, 2] == (110 + betabinom.ppf(0.9, 849, 11, 40)) / 1000
