"""A review while it is served: answers go to the journal, and a thread takes the steps.

A step is what `votebound review DIR` does. So the page holds the folder's lock only during one,
and it reads its own answers back from the journal as any other call would.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from votebound.labeling_page.assignments import Assignments, Look, Person
from votebound.ongoing_review import OngoingReview
from votebound.review_result import ReviewResult
from votebound_core.errors import InputError, VoteboundError
from votebound_io.review.folder import STATE, BusyError
from votebound_io.review.journal import JOURNAL, Entry, Journal

WATCH_SECONDS = 1.0  # between two looks at the folder

# Locks the folder, and gives the review with all its answers read.
Opening = Callable[[], AbstractContextManager[OngoingReview]]
Stamps = dict[str, tuple[int, int]]  # each file's size and time

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    """The review as the last step left it."""

    ongoing: OngoingReview
    result: ReviewResult | None  # None if it could not go on


class ServedReview:
    """A request must hold `lock` to use `assignments`, and must not hold it to record."""

    standing: Standing

    def __init__(self, folder: Path, opening: Opening) -> None:
        self.folder = folder
        self.lock = threading.Lock()
        self.assignments = Assignments()
        self.problem: str | None = None  # why the last step failed
        self._opening = opening
        self._journal = Journal(folder)
        self._turns: dict[Person, threading.Lock] = defaultdict(threading.Lock)
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._has_new_answers = self._is_stepping = self._must_retry = False
        self._stamps: Stamps = {}
        for entry in self._journal.earlier:
            person = self.assignments.person(entry.reviewer)
            self.assignments.record(person, Look(entry.batch, entry.row), entry.label)
        self._step()
        # After a restart, the first to come back must not pass for a person who works alone.
        offset = time.monotonic() - time.time()
        for entry in self._journal.earlier:
            self.assignments.person(entry.reviewer).last_seen = min(
                entry.time + offset, time.monotonic()
            )
        self._journal.earlier.clear()

    @property
    def is_working(self) -> bool:
        """Say whether a step is being taken, or is due."""
        is_due = self._has_new_answers and not self.assignments.open_rows
        return self._is_stepping or self._must_retry or is_due

    @property
    def final_result(self) -> ReviewResult | None:
        """The result, if the review is done and no answer has changed since."""
        result = self.standing.result
        is_settled = not (self.is_working or self.problem)
        return result if result and result.status == "done" and is_settled else None

    def require_drawn(self, look: Look) -> None:
        batches = self.standing.ongoing.state.progress.batches
        if not (1 <= look.batch <= len(batches) and look.row in batches[look.batch - 1].rows):
            raise InputError("This item is not one of the review's. Reload the page.")

    def record(self, person: Person, look: Look, label: str | None) -> None:
        """Keep an answer, or with None an undo. One that is sent again changes nothing.

        An answer counts even if its hold has expired, since the person did look at the row.
        """
        self.require_drawn(look)
        items = self.standing.ongoing.items
        if label not in (None, items.undecidable_mark, *items.classes):
            raise InputError("This is not one of the review's classes. Reload the page.")
        with self._turn_of(person):
            if person.answers.get(look) != label:
                self._keep(person, [look], label)

    def undo_batch(self, person: Person) -> None:
        """Undo all of a person's answers in a batch at which the review has stopped."""
        if self.standing.result is None:
            with self._turn_of(person):
                self._keep(person, person.answers_in(self.assignments.batch), None)
            self.retry()

    def retry(self) -> None:
        self._must_retry = True
        self._wake.set()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Wait for a step that is under way, and take no other."""
        self._stopping.set()
        self._wake.set()
        self._thread.join()

    def outcome(self) -> tuple[OngoingReview, ReviewResult]:
        """Take up the last answers once the page has stopped, and say where the review stands."""
        result = self.standing.result
        if result and not (self._has_new_answers or self.problem or self._folder_has_changed()):
            return self.standing.ongoing, result
        with self._opening() as ongoing:
            ongoing.advance()
            return ongoing, ongoing.publish()

    def _turn_of(self, person: Person) -> threading.Lock:
        """Return the lock that keeps one person's answers in order, as from two tabs."""
        with self.lock:
            return self._turns[person]

    def _keep(self, person: Person, looks: list[Look], label: str | None) -> None:
        ids = self.standing.ongoing.items.ids(np.array([look.row for look in looks], dtype=int))
        now = int(time.time())
        pairs = zip(looks, ids, strict=True)
        self._journal.append(Entry(person.name, *look, item, label, now) for look, item in pairs)
        with self.lock:
            for look in looks:
                self.assignments.record(person, look, label)
            self._has_new_answers |= label is not None
            if self.is_working:
                self._wake.set()

    def _watch(self) -> None:
        while True:
            self._wake.wait(WATCH_SECONDS)
            self._wake.clear()
            if self._stopping.is_set():
                return
            if self.is_working or self._folder_has_changed():
                self._try_step()

    def _try_step(self) -> None:
        try:
            self._step()
        except BusyError:
            self._must_retry = True
        except VoteboundError as error:
            self._fail(error.message)
        except Exception as error:  # people must not be left waiting for a thread that has died
            self._fail(f"the next step failed with {error!r}")
        finally:
            self._is_stepping = False

    def _step(self) -> None:
        with self.lock:
            self._is_stepping, self._has_new_answers, self._must_retry = True, False, False
        self._stamps = before = _stamps(self.folder)
        with self._opening() as ongoing:
            try:
                ongoing.advance()
            except InputError as error:  # the page goes on, so that answers can be corrected
                self._install(Standing(ongoing, None))
                self._fail(error.message)
                result = None
            else:
                meanwhile = _stamps(self.folder)
                self._install(Standing(ongoing, result := ongoing.publish()))
                # A fit takes long enough for someone to save a batch after it was read.
                self._must_retry |= {**meanwhile, STATE: None} != {**before, STATE: None}
                self.problem = None
            self._stamps = _stamps(self.folder)
        self._is_stepping = False
        if result and result.guarantee:
            logger.info("Done. %s The labels are in %s.", result.guarantee, result.labels_file)

    def _install(self, standing: Standing) -> None:
        state = standing.ongoing.state
        batch = len(state.progress.batches)
        # The order must not tell which rows come again, nor change when the server restarts.
        rows = state.awaited()
        if len(rows):
            random = np.random.default_rng([state.progress.goal.seed, batch])
            order = random.permutation(state.progress.batches[-1].rows)
            rows = order[np.isin(order, rows)]
        names = zip(rows.tolist(), state.log.reviewers_of(rows), strict=True)
        seen_by = {row: each for row, each in names if each}
        with self.lock:
            self.standing = standing
            # A name keeps the spelling that it has in the batch files.
            for name in (*state.all_reviewers, *(each.reviewer for each in state.log.sources)):
                self.assignments.person(name)
            self.assignments.begin(batch, rows.tolist(), seen_by)

    def _fail(self, message: str) -> None:
        self.problem = message
        logger.error("The review cannot go on: %s", message)

    def _folder_has_changed(self) -> bool:
        return _stamps(self.folder) != self._stamps


def _stamps(folder: Path) -> Stamps:
    """Return what tells that another call has taken a step, or that a batch was saved."""
    stamps = {}
    for path in folder.glob("[!.~]*"):
        with suppress(OSError):  # it may just have been renamed
            if path.name != JOURNAL and path.is_file():
                stamps[path.name] = path.stat().st_size, path.stat().st_mtime_ns
    return stamps
