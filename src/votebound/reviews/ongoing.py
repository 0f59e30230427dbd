"""One call's work on a review: take up the answers, draw what comes next, and keep it all."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from votebound.reviews.batches import Filled, write_batch
from votebound.reviews.folder import LABELS, PAGE, Folder, merge_answers
from votebound.reviews.items import Items
from votebound.reviews.state import START_AGAIN, VERSION, Request, State, with_goal
from votebound.reviews.status import Status, label_columns, status_of
from votebound_core.certificates.review.rounds import Progress, advance
from votebound_core.data.arrays import NONE, Codes, Ints
from votebound_core.data.task import Task
from votebound_core.errors import InputError
from votebound_core.notes import Note, note
from votebound_core.reading.cells import listing
from votebound_core.reading.options import ReadOptions
from votebound_core.reading.tasks import read_task
from votebound_core.writing.guard import KeptError
from votebound_core.writing.tables import write_table


def review_step(source: object, reading: ReadOptions, request: Request, out: Path) -> Status:
    """Read the batches filled in so far, then write the next batch or the result."""
    task, folder = read_task(source, reading, item_columns=True), Folder(out)
    with folder.locked():
        ongoing = OngoingReview(task, request, folder)
        ongoing.read_answers(reading.encoding)
        ongoing.advance()
        return ongoing.publish()


class OngoingReview:
    """A review that is being worked on. With no folder, it is kept only in `state`."""

    def __init__(
        self, task: Task, request: Request, folder: Folder | None, saved: State | None = None
    ) -> None:
        saved = folder.load() if folder else saved
        self.folder, self.notes = folder, list[Note](task.notes)
        self.items = Items(task, saved.classes if saved else (), request.new_classes)
        self._files: list[tuple[int, Filled]] = []  # each with its batch's number
        checksum, classes = self.items.checksum(), self.items.classes
        if saved is None:
            progress = Progress(request.goal())
            saved = State(VERSION, checksum, task.labelers, classes, progress, self.items.gold)
        if saved.votes_checksum != checksum:
            raise InputError(
                f"the votes are not those that this review began with: {_change(task, saved)}. "
                f"Read the same votes with the same options, or {START_AGAIN}"
            )
        self._earlier_batches = len(saved.progress.batches)
        self.state = replace(
            saved,
            classes=classes,
            progress=with_goal(saved.progress, request),
            batch_format=request.batch_format or saved.batch_format,
        )

    def read_answers(self, encoding: str) -> None:
        """Take up the labels in the batches, and the gold, which overrules them."""
        if self.folder:
            self._files = self.folder.read_batches(
                self.state.progress.batches, self.items, encoding
            )
            if names := self.folder.unreadable():
                self.notes.append(note("batch_unread", names=names))
        typed, gold = merge_answers([file for _, file in self._files], self.items), self.items.gold
        if len(rows := np.flatnonzero((typed >= 0) & (gold != NONE) & (typed != gold))):
            self.notes.append(note("gold_overrules", count=len(rows), ids=self.items.ids(rows)))
        answers = np.select([gold != NONE, typed != NONE], [gold, typed], self.state.answers)
        self.state = replace(self.state, answers=answers)

    def advance(self) -> Ints:
        """Draw the next batch if one is due, and return the rows that await an answer."""
        state = self.state
        progress = advance(state.progress, self.items.votes, state.answers, len(state.classes))
        # Saving before any batch is written means that a crash cannot lead to a second draw.
        self._keep(replace(state, progress=progress))
        return progress.awaited(state.answers)

    def record(self, rows: Ints, codes: Codes) -> None:
        """Keep answers to the last batch that came from a function, not from a file."""
        answers = self.state.answers.copy()
        answers[rows] = codes
        self._keep(replace(self.state, answers=answers))
        if self.folder and len(rows):
            self._write_batch(self.folder, rows, "answers")

    def publish(self) -> Status:
        """Bring the folder's files up to date, and say where things stand."""
        folder, awaited = self.folder, self.state.progress.awaited(self.state.answers)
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
            from votebound.report.review import write_review_page  # Jinja is slow to import

            write_review_page(page, status, self.state)
        return status

    def _keep(self, state: State) -> None:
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
        number, answers = len(self.state.progress.batches), self.state.answers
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


def _change(task: Task, saved: State) -> str:
    if len(task.gold) != len(saved.answers):
        return f"there were {len(saved.answers):,} items, and now there are {len(task.gold):,}"
    if differ := sorted(set(task.labelers) ^ set(saved.labelers)):
        return f"the labelers differ in {listing(differ)}; `--labelers` says which columns they are"
    return "an id or a vote has changed"
