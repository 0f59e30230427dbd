"""A review as a whole: its rounds, with second looks at doubtful labels mixed into them.

Every decision is a pure function of the evidence, the seed and the log of answers.
"""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.rounds import Batch, ReviewProgress, advance, after_withdrawal
from votebound_core.review.slips import Slips, disputed
from votebound_core.review.trust import are_unrelated

LAST_BATCH = 10  # no second look is begun that could not be settled by then,
SLIPS_IN_A_CLASS = 0.05  # unless this share of the labels of a class with targets should be slips
WORTH_A_BATCH = 0.3  # second looks get a batch of their own if they should find so many slips
OTHER_ROWS = 1 / 3  # for each row in doubt, in such a batch
_NO_ROWS = np.zeros(0, dtype=int)


class Review(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """The log of answers, and what has been drawn on the strength of it."""

    classes: tuple[str, ...]  # a new class is added at the end, so that no code changes
    log: AnswerLog
    progress: ReviewProgress
    frozen_at: int = 0  # how many entries the log had when the audit was frozen
    second_looks: bool = False

    @cached_property
    def slips(self) -> Slips:
        return Slips(self.log, *self.progress.expectations(self.log.n_rows))

    def awaited(self) -> Ints:
        """Return the rows of the last batch that still need a look."""
        progress, log = self.progress, self.log
        rows = progress.awaited(log.answers)
        if not progress.n_rounds or (again := progress.batches[-1].again) is None:
            return rows
        is_open = (log.given_in(len(progress.batches)) == NONE) & log.rests_on_looks
        return np.union1d(rows, again[is_open[again]])

    @property
    def is_done(self) -> bool:
        """This holds only after `advanced`, which may find that another batch is due."""
        return self.progress.audit is not None and not len(self.awaited())

    def with_log(self, log: AnswerLog) -> Self:
        """Take up a longer log, and what follows if it has withdrawn a row's only answer."""
        progress = self.progress
        if log.has_withdrawn(self.log):
            progress = after_withdrawal(progress, log.answers, log.rows[self.frozen_at :])
        return replace(self, log=log, progress=progress)

    def advanced(self, evidence: Evidence) -> Self:
        """Draw the next batch, if one is due."""
        before, answers = self.progress, self.log.answers
        is_waiting = len(self.awaited()) > 0
        if is_waiting and not len(before.awaited(answers)):
            return self
        again = _NO_ROWS if is_waiting else self._to_look_at_again()
        if not before.audit:
            answers = self._without_likely_slips(again)
        elif before.n_rounds + 2 < LAST_BATCH:
            # A slip moves the cut forward, so only the rows past the cut without any are sure to be
            # needed.
            answers = self._overturned(again)
        allowance = ceil(1000 * self.slips.rate) / 1000 if self.second_looks else 0
        progress = advance(before, evidence, answers, len(self.classes), allowance)
        if len(again):
            if len(progress.batches) > len(before.batches):
                progress = _mixed_in(progress, again)
            elif self._are_worth_a_batch(again):
                progress = _mixed_in(
                    _with_other_rows(progress, answers, ceil(OTHER_ROWS * len(again))), again
                )
            else:  # their labels stand, so the cut is where they put it
                progress = advance(progress, evidence, self.log.answers, len(self.classes))
                if len(progress.batches) > len(before.batches):
                    progress = _mixed_in(progress, again)
        frozen_at = self.frozen_at if before.audit else len(self.log.rows)
        return replace(self, progress=progress, frozen_at=frozen_at)

    def _to_look_at_again(self) -> Ints:
        has_time = self.progress.n_rounds + 2 <= LAST_BATCH
        if self.second_looks and (has_time or self._do_slips_swamp_the_class()):
            return np.union1d(disputed(self.log), self.slips.doubted())
        return disputed(self.log)

    def _do_slips_swamp_the_class(self) -> bool:
        """One large batch can give a rare class more labels by slips than it has rows."""
        if (target := self.progress.goal.class_target) is None:
            return False
        has_it, doubted = self.log.answers == target.code, self.slips.doubted()
        likely = self.slips.chances[doubted[has_it[doubted]]].sum()
        return bool(likely > SLIPS_IN_A_CLASS * np.count_nonzero(has_it))

    def _are_worth_a_batch(self, again: Ints) -> bool:
        return len(disputed(self.log)) > 0 or self.slips.chances[again].sum() >= WORTH_A_BATCH

    def _without_likely_slips(self, again: Ints) -> Codes:
        """Return answers to learn from, with as many of these overturned as are likely to be.

        Where two looks differ, the one that agrees with the votes is nearly always right. Risks
        that came from no fitted model are too poor to overturn a single look. Slips can outnumber
        the rows of a rare class, so a class with targets is not learned from any label in doubt.
        """
        chances = self.slips.chances[again]
        if target := self.progress.goal.class_target:
            chances[self.log.answers[again] == target.code] = 1
        for batch in self.progress.batches:
            if batch.rough:
                chances[np.isin(again, batch.rows)] = 0
        chances[self.log.looks.is_tied[again]] = 1
        return self._overturned(again[np.diff(np.ceil(np.cumsum(chances)), prepend=0) > 0])

    def _overturned(self, rows: Ints) -> Codes:
        """Return the answers if these rows prove to have the classes that the votes expected."""
        expected, answers = self.slips.expected, self.log.answers.copy()
        rows = rows[expected[rows] != NONE]
        answers[rows] = expected[rows]
        return answers

    def unrelated_sources(self, evidence: Evidence) -> Iterator[tuple[AnswerSource, int]]:
        """Yield each source whose labels in the last batch bear no relation to the votes.

        Their number comes with it.
        """
        progress, slips = self.progress, self.slips
        for source in self.log.sources:
            if not progress.n_rounds or source.batch != len(progress.batches):
                continue
            labels, batch = self.log.said_by(source), progress.batches[-1]
            # Rows that come again were chosen for going against the votes.
            rows = np.setdiff1d(batch.rows, () if batch.again is None else batch.again)
            rows = rows[(labels[rows] >= 0) & (slips.expected[rows] != NONE)]
            target = progress.goal.class_target
            if batch.rough and target and (labels[rows] == target.code).any():
                continue  # most of the likeliest rows of a rare class may well lack it
            claims = slips.expected[rows], slips.risks[rows]
            if are_unrelated(
                labels[rows], *claims, evidence.votes[rows], batch.rough, bool(target)
            ):
                yield source, len(rows)

    def delivered(self) -> tuple[Codes, Floats]:
        """Return each row's label once the review is done, and the probability that it is right."""
        audit = self.progress.audit
        assert audit is not None
        labels = self.log.answers.copy()
        probabilities = np.ones(len(labels))
        kept = labels[audit.rows] == NONE
        labels[audit.rows[kept]] = audit.labels[kept]
        probabilities[audit.rows[kept]] -= audit.risks[kept]
        return labels, probabilities


def _with_other_rows(progress: ReviewProgress, answers: Codes, count: int) -> ReviewProgress:
    """Begin a batch with the riskiest open rows, so that it does not show which are in doubt."""
    assert progress.audit is not None
    rows = progress.audit.rows[answers[progress.audit.rows] == NONE][::-1][:count]
    return replace(progress, batches=(*progress.batches, Batch("second_look", rows)))


def _mixed_in(progress: ReviewProgress, again: Ints) -> ReviewProgress:
    *earlier, last = progress.batches
    last = replace(last, rows=np.union1d(last.rows, again), again=again)
    return replace(progress, batches=(*earlier, last))
