"""One call's work on a review: take up the answers, draw what comes next, and keep it all."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from votebound.review_status import ReviewStatus, label_columns, status_of
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Ints
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.rounds import ReviewProgress, advance, after_withdrawal
from votebound_io.cells import listing
from votebound_io.guard import KeptError
from votebound_io.options import ReadOptions
from votebound_io.review import sources
from votebound_io.review.batches import Filled, write_batch
from votebound_io.review.folder import LABELS, PAGE, Folder
from votebound_io.review.items import ReviewItems
from votebound_io.review.old_reviews import read_with_old_reviews
from votebound_io.review.state import START_AGAIN, VERSION, ReviewOptions, ReviewState, with_goal
from votebound_io.tasks import read_task
from votebound_io.writing import write_table


def review_step(
    source: object, reading: ReadOptions, request: ReviewOptions, out: Path
) -> ReviewStatus:
    """Read the batches filled in so far, then write the next batch or the result."""
    task = read_with_old_reviews(partial(read_task, source, item_columns=True), reading)
    with (folder := Folder(out)).locked():
        ongoing = OngoingReview(task, request, folder)
        ongoing.read_answers(reading, source)
        ongoing.advance()
        return ongoing.publish()


class OngoingReview:
    """A review that is being worked on. With no folder, it is kept only in `state`."""

    def __init__(
        self,
        task: Task,
        request: ReviewOptions,
        folder: Folder | None,
        saved: ReviewState | None = None,
    ) -> None:
        saved = folder.load() if folder else saved
        self.folder, self.notes = folder, list[Note](task.notes)
        self.items = ReviewItems(task, saved.classes if saved else (), request.new_classes)
        self._files: list[tuple[int, Filled]] = []  # each with its batch's number
        checksum, classes = self.items.checksum(), self.items.classes
        if saved is None:
            progress, log = ReviewProgress(request.goal()), AnswerLog(len(task.gold))
            saved = ReviewState(VERSION, checksum, task.labelers, classes, progress, log)
        if saved.votes_checksum != checksum:
            raise InputError(
                f"the votes are not those that this review began with: {_change(task, saved)}. "
                f"Read the same votes with the same options, or {START_AGAIN}"
            )
        self._earlier_batches, self._forget = len(saved.progress.batches), request.forget
        self.state = replace(
            saved,
            classes=classes,
            progress=with_goal(saved.progress, request),
            batch_format=request.batch_format or saved.batch_format,
        )

    def read_answers(self, reading: ReadOptions, votes: object = None) -> None:
        """Bring the log up to date with the batches, the gold, and the votes' own labels."""
        before, now = self.state.log, int(time.time())
        place = self.folder.path if self.folder else None
        given = sources.given_labels(self.items, reading.side_files(), place)
        log = sources.with_forgotten(before, self._forget, given, place, now)
        log = sources.with_given(log, given, now)
        if self.folder:
            self._files, notes = self.folder.read_batches(
                replace(self.state, log=log), self.items, reading.encoding, _paths(votes)
            )
            self.notes += notes
            log = sources.with_batches(log, [file for _, file in self._files], self.items, now)
        log = sources.with_sources_found(log, now)
        if not self.state.progress.batches:
            sources.require_rows_to_ask(log, self.state.progress.goal.budget(log.n_rows))
        self.state = replace(self.state, log=log)
        self.notes += sources.notes_on_change(before, log, self.items)
        if ((before.answers != NONE) & (log.answers == NONE)).any():
            self._follow_withdrawal()
        if self.folder:
            self.notes += self.folder.upgrade_results()

    def advance(self) -> Ints:
        """Draw the next batch if one is due, and return the rows that await an answer."""
        state, answers = self.state, self.state.log.answers
        if state.progress.audit is None:
            state = replace(state, frozen_at=len(state.log.rows))
        progress = advance(state.progress, self.items.votes, answers, len(state.classes))
        # Saving before any batch is written means that a crash cannot lead to a second draw.
        self._keep(replace(state, progress=progress))
        return progress.awaited(answers)

    def record(self, rows: Ints, codes: Codes) -> None:
        """Keep answers to the last batch that came from a function, not from a file."""
        log = self.state.log.add(AnswerSource("batch", "ask"), rows, codes, int(time.time()))
        self._keep(replace(self.state, log=log))
        if self.folder and len(rows):
            self._write_batch(self.folder, rows, "answers")

    def publish(self) -> ReviewStatus:
        """Bring the folder's files up to date, and say where things stand."""
        folder, awaited = self.folder, self.state.progress.awaited(self.state.log.answers)
        if folder is None:
            return status_of(self.state, self.items, self.notes)
        if len(awaited):
            self._withdraw_labels(folder)
            self._withdraw_page(folder)
            file = self._file_to_fill(folder, awaited)
            status = status_of(self.state, self.items, self.notes)
            return replace(status, batch=str(file.path), batch_rows=len(file.rows))
        self._write_labels(folder)
        page = folder.path / PAGE if self._withdraw_page(folder) else None
        status = status_of(self.state, self.items, self.notes)
        status = replace(status, labels_file=str(folder.path / LABELS), report=page and str(page))
        if page:
            from votebound.views.review import write_review_page  # Jinja is slow to import

            write_review_page(page, status, self.state)
        return status

    def _follow_withdrawal(self) -> None:
        log, progress = self.state.log, self.state.progress
        after = after_withdrawal(progress, log.answers, log.rows[self.state.frozen_at :])
        self.state = replace(self.state, progress=after)
        if progress.audit and not after.audit:
            self.notes.append(note("review_afresh"))
        elif after.audit and len(rows := after.audit.left_out(log.answers)):
            self.notes.append(note("withdrawn_asked", count=len(rows)))

    def _keep(self, state: ReviewState) -> None:
        self.state = state
        if self.folder:
            self.folder.save(state)

    def _file_to_fill(self, folder: Folder, awaited: Ints) -> Filled:
        """Return the file that awaits labels, and write one for any awaited rows that none has."""
        number = len(self.state.progress.batches)
        files = [file for batch, file in self._files if batch == number]
        lost = np.setdiff1d(awaited, np.concatenate([awaited[:0], *(file.rows for file in files)]))
        if not len(lost):
            unfinished = (file for file in files if np.isin(file.rows, awaited).any())
            return max(unfinished, key=lambda file: np.count_nonzero(file.answers != NONE))
        file = self._write_batch(folder, lost, "missing")
        if number == self._earlier_batches:
            self.notes.append(
                note("batch_rewritten", count=len(lost), batch=number, name=file.path.name)
            )
        return file

    def _write_batch(self, folder: Folder, rows: Ints, suffix: str) -> Filled:
        number, answers = len(self.state.progress.batches), self.state.log.answers
        taken = any(batch == number for batch, _ in self._files)
        path = folder.unused(f"batch-{number}" + f"-{suffix}" * taken, self.state.batch_format)
        write_batch(path, self.items, rows, answers)
        self._files.append((number, file := Filled(path, rows, answers[rows])))
        return file

    def _write_labels(self, folder: Folder) -> None:
        columns = label_columns(self.state, self.items)
        try:
            write_table(folder.path / LABELS, columns, owner="review")
        except KeptError as refusal:
            if refusal.same_output:
                self.notes.append(note("labels_edited"))
            else:
                self._withdraw_labels(folder)
                write_table(folder.path / LABELS, columns, owner="review")

    def _withdraw_labels(self, folder: Folder) -> None:
        """Take away a result that no longer stands. One with the user's edits is renamed."""
        if not folder.remove_result(LABELS):
            self.notes.append(note("labels_set_aside", name=folder.set_aside(LABELS, "edited")))

    def _withdraw_page(self, folder: Folder) -> bool:
        """Delete the page unless the user has changed it, and return whether its place is free."""
        if not (removed := folder.remove_result(PAGE)):
            self.notes.append(note("review_page_kept"))
        return removed


def _paths(votes: object) -> list[Path]:
    """Return the files among the votes, which are one table or, with `--join`, several."""
    tables = list(votes.values()) if isinstance(votes, Mapping) else votes
    several = tables if isinstance(tables, list | tuple) else [tables]
    return [Path(each) for each in several if isinstance(each, Path | str)]


def _change(task: Task, saved: ReviewState) -> str:
    if len(task.gold) != saved.log.n_rows:
        return f"there were {saved.log.n_rows:,} items, and now there are {len(task.gold):,}"
    if differ := sorted(set(task.labelers) ^ set(saved.labelers)):
        return f"the labelers differ in {listing(differ)}; `--labelers` says which columns they are"
    return "an id or a vote has changed"
