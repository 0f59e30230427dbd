"""What a review remembers from one call to the next, and which options may change."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from votebound_core.data.votes import NONE, Codes
from votebound_core.errors import InputError
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.rounds import Goal, ReviewProgress
from votebound_core.settings import Settings, as_share
from votebound_core.wording import level

VERSION = 2
FORMATS = ("csv", "xlsx")
START_AGAIN = "start a new review with another `--out`, and pass this folder to it as `--gold`"
# The sources of the labels in a folder of the first form: for rows of no batch, and for the others.
UNKNOWN, UNKNOWN_IN_BATCH = (
    AnswerSource("unknown", "earlier"),
    AnswerSource("unknown", "earlier-batches"),
)


class Versioned(Struct, frozen=True, eq=False):
    version: int


class ReviewState(Versioned, frozen=True, eq=False):
    """Rows are numbered in the order of their ids, so the order of the file does not matter."""

    votes_checksum: str
    labelers: tuple[str, ...]
    classes: tuple[str, ...]  # a new class is added at the end, so that no code changes
    progress: ReviewProgress
    log: AnswerLog
    batch_format: str = "csv"
    frozen_at: int = 0  # how many entries the log had when the audit was frozen


class FirstForm(Versioned, frozen=True, eq=False):
    """The state of version 1, which had one answer for each row, and no source."""

    votes_checksum: str
    labelers: tuple[str, ...]
    classes: tuple[str, ...]
    progress: ReviewProgress
    answers: Codes
    batch_format: str
    labels_checksum: str  # of labels.csv as it was written, or empty

    def upgraded(self) -> ReviewState:
        """Keep every answer. The next call finds the source of those that are still given."""
        asked = np.zeros(len(self.answers), dtype=bool)
        for batch in self.progress.batches:
            asked[batch.rows] = True
        log = AnswerLog(len(self.answers))
        for source, rows in ((UNKNOWN, ~asked), (UNKNOWN_IN_BATCH, asked)):
            log = log.restate(source, np.where(rows, self.answers, NONE), time=0)
        same = (self.votes_checksum, self.labelers, self.classes, self.progress)
        return ReviewState(VERSION, *same, log, self.batch_format)


class ReviewOptions(Struct, frozen=True):
    """The options of one call. One that is None stays as it was in the call before."""

    target_error: float | str
    confidence: float | None = None
    seed: int | None = None
    batch_format: str | None = None
    new_classes: tuple[str, ...] = ()
    forget: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.goal()  # refuses bad values before any votes are read
        if self.batch_format not in (None, *FORMATS):
            raise InputError(f"`--format` must be csv or xlsx, not {self.batch_format!r}")

    def goal(self, before: Goal | None = None) -> Goal:
        before = before or Goal(0)
        checked = Settings(
            confidence=before.confidence if self.confidence is None else self.confidence,
            seed=before.seed if self.seed is None else self.seed,
        )
        if checked.seed >= 2**63:
            raise InputError(f"`--seed` must be below 2**63, not {checked.seed}")
        # Rounding makes 2.9% the same target as 0.029.
        target = round(as_share("target-error", str(self.target_error)) or 0.0, 12)
        return Goal(target, float(checked.confidence), checked.seed)


def with_goal(progress: ReviewProgress, request: ReviewOptions) -> ReviewProgress:
    """Take up a new target or confidence, unless the audit was drawn for the old one."""
    old, new = progress.goal, request.goal(progress.goal)
    if new == old:
        return progress
    if new.seed != old.seed:
        raise InputError(f"this review began with `--seed {old.seed}`, which cannot change")
    if progress.audit is not None:
        raise InputError(
            f"the audit was drawn for `--target-error {level(old.target_error)}` and "
            f"`--confidence {old.confidence}`, which can no longer change; go on with those, or "
            + START_AGAIN
        )
    return replace(progress, goal=new, estimates=())
