"""The log of answers, and the guarantee when some of them are withdrawn. No files are used."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.review import Case, Withdrawal, play
from votebound_core.data.evidence import Evidence
from votebound_core.review import planning, rounds
from votebound_core.review.audit import NO_AUDIT, UNDECIDABLE, Audit
from votebound_core.review.goal import Goal
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.review import Review
from votebound_core.review.rounds import Batch, ReviewProgress, after_withdrawal

KINDS = ("unknown", "batch", "column", "file")


def add(log, kind, labels, name="a"):
    return log.restate(AnswerSource(kind, name), np.array(labels, np.int8), time=1)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0)])
def test_the_higher_source_counts_whenever_it_came_and_uncovers_the_next_when_it_goes(order):
    log = AnswerLog(2)
    for at in order:
        log = add(log, KINDS[at], [at, -1])
    for at in (3, 2, 1, 0):
        assert list(log.answers) == [at, -1]
        log = log.withdraw(AnswerSource(KINDS[at], "a"), time=2)
    assert (list(log.answers), list(log.times)) == ([-1, -1], [1] * 4 + [2] * 4)


def test_an_answer_that_a_person_has_changed_is_not_a_conflict():
    log = add(add(AnswerLog(3), "batch", [0, 0, UNDECIDABLE]), "batch", [1, 1, UNDECIDABLE])
    assert (list(log.answers), list(log.overruled())) == ([1, 1, UNDECIDABLE], [])
    assert list(add(log, "file", [1, 0, 0]).overruled()) == [1]
    assert list(add(add(AnswerLog(1), "batch", [0]), "column", [1]).overruled()) == [0]


@pytest.mark.parametrize(
    ("allowance", "withdrawn", "answered", "afresh"),
    [
        (2, 51, [], True),
        (2, 50, [], False),  # the audit is expected to draw 50 rows, though it drew 100
        (2, 300, [100], False),  # an answer that was not drawn counts too
        (2, 300, [599], True),
        (NO_AUDIT, 101, [100], True),
        (NO_AUDIT, 100, [], False),
    ],
)
def test_when_a_review_begins_afresh(allowance, withdrawn, answered, afresh):
    rows, answers = np.arange(200), np.zeros(600, np.int8)
    answers[: 200 + withdrawn] = -1
    audit = Audit(rows, np.zeros(200, np.int8), np.zeros(200), rows < 100, 10, allowance, 0.25)
    progress = ReviewProgress(Goal(0.1), (Batch("audit", rows[:100]),), audit)
    after = after_withdrawal(progress, answers, np.array(answered, int))
    assert (after.audit is None, len(after.awaited(answers))) == (afresh, 0 if afresh else 100)


@pytest.mark.parametrize("seen", [False, True])
def test_a_review_decides_from_its_log_alone_whether_its_audit_was_seen(seen, one_class_is_fine):
    votes = np.zeros((1000, 3), np.int8)
    log = add(AnswerLog(1000), "column", np.where(np.arange(1000) < 400, 0, -1))
    learned = ReviewProgress(Goal(0.05), (Batch("learn", np.arange(0)),) * 4)
    review = Review(classes=("a", "b"), log=log, progress=learned).advanced(Evidence(votes))
    if seen:
        log = log.add(AnswerSource("batch", "b"), review.awaited()[:1], np.zeros(1), time=2)
        review = review.with_log(log).advanced(Evidence(votes))
    after = review.with_log(log.withdraw(AnswerSource("column", "a"), time=3))
    assert review.progress.audit is not None
    assert (after.progress.audit is review.progress.audit) == seen


def test_a_few_withdrawn_rows_are_just_asked_for():
    none, answers = np.zeros(0, int), np.full(20, -1, np.int8)
    progress = ReviewProgress(Goal(0.1), audit=Audit(none, none, none, none > 0, 2, NO_AUDIT, 0.0))
    after = rounds.advance(after_withdrawal(progress, answers, none), None, answers, 2)
    assert [(batch.stage, len(batch.rows)) for batch in after.batches] == [("withdrawn", 20)]


@pytest.mark.parametrize("moment", Withdrawal.__args__)
def test_the_guarantee_survives_a_withdrawal_in_the_worst_case(
    monkeypatch, moment, one_class_is_fine
):
    """A quarter of the votes are wrong, and the model can tell nothing of which."""

    def assess(votes, answers, n_classes, random):
        return np.zeros(len(answers), np.int8), np.full(len(answers), 0.002)

    monkeypatch.setattr(planning, "assess", assess)
    monkeypatch.setattr(planning, "OTHER_TARGETS", ())
    truth = (np.arange(400) % 4 == 0).astype(np.int8)
    gold = np.where(np.arange(400) < 200, 0, -1).astype(np.int8)
    case = Case(np.zeros((400, 1), np.int8), truth, gold=gold, withdrawal=moment)
    missed = sum(play(case, seed).error > 0.05 for seed in range(300))
    assert 4 <= missed <= binom.ppf(0.995, 300, 0.05)
