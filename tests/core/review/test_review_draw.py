"""The audit that a review draws is the one that its goal needs, by SciPy's reckoning."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from votebound_core.data.evidence import Evidence
from votebound_core.review.audit import UNDECIDABLE
from votebound_core.review.goal import Goal
from votebound_core.review.rounds import Batch, ReviewProgress, advance

pytestmark = pytest.mark.usefixtures("majority")
LEARNED = (Batch("learn", np.arange(0)),) * 4  # after these the audit is due


def answered(rows, labeled=100, undecidable=0):
    counts = [undecidable, labeled - undecidable, rows - labeled]
    return np.repeat(np.array([UNDECIDABLE, 0, -1], np.int8), counts)


def step(goal, answers, batches=LEARNED):
    """Every third row has a dissenting vote, and so a higher risk."""
    votes = np.zeros((len(answers), 3), np.int8)
    votes[::3, 0] = 1
    return advance(ReviewProgress(goal, batches), Evidence(votes), answers, 2)


@pytest.mark.parametrize("confidence", [0.7, 0.999])
@pytest.mark.parametrize("undecidable", [0, 2])
def test_the_rate_keeps_the_goals_confidence_for_the_budget_that_is_left(confidence, undecidable):
    audit = step(Goal(0.02, confidence), answered(5000, 1000, undecidable)).audit
    assert 25 < audit.budget <= 100 - undecidable if undecidable else audit.budget == 100
    failing = binom.cdf(audit.allowance, audit.budget + audit.allowance + 1, audit.rate)
    assert failing == pytest.approx(1 - confidence, rel=1e-5)


@pytest.mark.parametrize("undecidable", [3, 400])
def test_room_is_left_for_undecidable_rows_but_a_quarter_of_the_budget_stays(undecidable):
    answers = answered(5000, 1000, undecidable)
    [before] = step(Goal(0.02, 0.7), answered(5000, 1000)).estimates
    coming = (before.human_labels - 1000) * undecidable / 1000
    spread = np.sqrt(coming + coming**2 / undecidable)
    room = undecidable + np.ceil(coming + 2 * spread)
    assert step(Goal(0.02, 0.7), answers).audit.budget == max(100 - room, 25)


def test_every_open_row_is_drawn_at_the_rate_and_the_drawn_rows_are_asked_for():
    """So many rows show a rate that is off by a fiftieth."""
    progress = step(Goal(0.001), answered(100_000))
    audit, batch = progress.audit, progress.batches[-1]
    assert 0.3 < audit.rate < 0.9
    for part in (audit.drawn, *np.array_split(audit.drawn, 3)):
        assert binomtest(int(part.sum()), len(part), audit.rate).pvalue > 0.001
    assert batch.stage == "audit"
    assert np.array_equal(batch.rows, np.sort(audit.rows[audit.drawn]))


def test_the_open_rows_are_frozen_surest_first_with_ties_in_no_order_of_the_files():
    audit = step(Goal(0.02), answered(3000)).audit
    assert np.array_equal(np.sort(audit.rows), np.arange(100, 3000))
    assert audit.risks == pytest.approx(np.where(audit.rows % 3, 0.002, 0.012))
    assert (np.diff(audit.risks) >= 0).all()
    assert (np.diff(audit.rows) < 0).mean() == pytest.approx(0.5, abs=0.05)


def test_the_seed_draws_the_audit():
    first, again, other = (step(Goal(0.02, seed=s), answered(3000)).audit for s in (1, 1, 0))
    assert np.array_equal(first.drawn, again.drawn)
    assert not np.array_equal(first.drawn, other.drawn)


def test_nothing_is_drawn_while_a_batch_is_awaited_and_the_audit_is_drawn_only_once():
    answers = answered(3000)
    waiting = step(Goal(0.02), answers, (*LEARNED, Batch("learn", np.array([200]))))
    assert (waiting.audit, len(waiting.batches), len(waiting.estimates)) == (None, 5, 1)
    progress = step(Goal(0.02), answers)
    assert advance(progress, None, answers, 2) is progress
    answers[progress.batches[-1].rows] = 1
    after = advance(progress, None, answers, 2)
    assert after.audit is progress.audit
    past_the_cut = set(after.audit.rows[after.audit.cut(answers) :])
    assert set(after.awaited(answers)) == past_the_cut & set(np.flatnonzero(answers == -1)) != set()
