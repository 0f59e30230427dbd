"""Gold whose confidences, text or embeddings are unlike those of the other rows."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.made_up import made_up, with_gold, with_kinds
from tests.tables import codes
from votebound_core.certificates.audit import certify_unchanged
from votebound_core.certificates.randomness import (
    draw_unlabeled,
    why_content_differs,
    why_not_random,
)
from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.texts import PlainTexts
from votebound_core.selection import select
from votebound_core.settings import Settings

ROWS = np.arange(1200)
WEIGHTED = Settings(method="weighted")


def table(seed, rows=1200):
    rng = np.random.default_rng(seed)
    task = made_up(rng, rows, [0.5, 0.5], [0.3] * 3)
    return with_kinds(rng, task, task.gold, "confidences, text and embeddings")


FULL = table(0)
GOLD = np.random.default_rng(1).permutation(ROWS) < 100
TASK = with_gold(FULL, GOLD)
SURE = FULL.evidence.confidence_table()[:, 1]


def with_confidences(own):
    confidences = FULL.evidence.confidence_table()
    confidences[:, 1] = own
    return replace(TASK, confidences=confidences_of_table(confidences))


def with_texts(on_gold, elsewhere=FULL.texts.strings):
    return replace(TASK, texts=PlainTexts.of(np.where(GOLD, on_gold, elsewhere).tolist()))


UNUSUAL_CONFIDENCES = {
    "only on the gold": with_confidences(np.where(GOLD, SURE, np.nan)),
    "only elsewhere": with_confidences(np.where(GOLD, np.nan, SURE)),
    "on another scale": with_confidences(np.where(GOLD, 100 * SURE, SURE)),
    "a constant": with_confidences(np.where(GOLD, np.median(SURE), SURE)),
    "picked as unsure": with_gold(FULL, np.flatnonzero(np.median(SURE) > SURE)[::6]),
    "picked as sure": with_gold(FULL, np.argsort(SURE)[-40:]),
    "a third picked as unsure": with_gold(FULL, np.r_[np.argsort(SURE)[:33], ROWS[GOLD][::3]]),
}
NOTES = np.array([" fine", " not fine"], dtype=object)[FULL.gold]
UNUSUAL_CONTENT = {
    "text only on the gold": with_texts(FULL.texts.strings, ""),
    "no text on the gold": with_texts(""),
    "a note": with_texts(FULL.texts.strings + NOTES),
    "a note on some": with_texts(FULL.texts.strings + np.where(ROWS % 3, "", NOTES)),
    "other embeddings": replace(TASK, embeddings=FULL.embeddings + 0.5 * GOLD[:, None]),
}


@pytest.fixture(scope="module")
def rule():
    result = select(with_gold(table(2), GOLD), WEIGHTED)
    assert result.rule.uses_text
    assert certify_unchanged(TASK, WEIGHTED, result.rule).certified_error is not None
    return result.rule


@pytest.mark.parametrize("way", UNUSUAL_CONFIDENCES)
def test_confidences_that_differ_on_the_gold_withhold_the_certificate(way, rule):
    task, settings = UNUSUAL_CONFIDENCES[way], Settings(random_gold=True)
    certificate = certify_unchanged(task, settings, rule)
    assert (certificate.certified_error, certificate.by_class) == (None, ())
    assert "confidence" in codes(certificate)["gold_unusual"]["difference"]
    assert why_not_random(replace(task, groups=ROWS // 30), settings) is not None


@pytest.mark.parametrize("way", UNUSUAL_CONTENT)
def test_content_that_differs_on_the_gold_withholds_the_certificate(way, rule):
    certificate = certify_unchanged(UNUSUAL_CONTENT[way], WEIGHTED, rule)
    assert (certificate.certified_error, certificate.by_class) == (None, ())
    assert "gold_content_differs" in codes(certificate)
    assert why_content_differs(replace(UNUSUAL_CONTENT[way], groups=ROWS // 30), WEIGHTED)


def test_a_note_in_the_text_matters_only_to_a_rule_that_reads_it():
    task = UNUSUAL_CONTENT["a note"]
    assert select(task, WEIGHTED).certificate.verdict == "withheld"
    assert select(task, Settings(method="joint")).certificate.certified_error is not None


def test_random_gold_passes_whatever_the_evidence():
    full = table(3, 200)
    full = replace(full, texts=full.texts.hashed())
    for seed in range(100):
        task = replace(full, groups=ROWS[:200] // 5 if seed % 3 == 0 else None)
        rows = draw_unlabeled(with_gold(task, []), (1, 10, 60, 195)[seed % 4], seed)
        task, settings = with_gold(task, rows), Settings(seed=seed)
        assert why_not_random(task, settings) is why_content_differs(task, settings) is None
