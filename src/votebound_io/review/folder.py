"""A review's folder, which stores its state, its batches and its result, and decides nothing."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from votebound_core.data.task import LabelSource, Task
from votebound_core.data.votes import NONE, Ints
from votebound_core.errors import InputError, naming
from votebound_core.notes import Note, note
from votebound_core.records import from_bytes, to_bytes
from votebound_core.review.log import AnswerLog
from votebound_io.cells import fold
from votebound_io.exports.label_studio import EXPORT_NAME
from votebound_io.formats import extension
from votebound_io.guard import (
    KeptError,
    check_replaceable,
    draft_for,
    record_earlier_output,
    write_text,
)
from votebound_io.options import ReadOptions
from votebound_io.review.batches import (
    Filled,
    Lines,
    by_reviewer,
    merged_exports,
    read_lines,
    shown_columns,
    without_copies,
    write_batch,
)
from votebound_io.review.items import ReviewItems
from votebound_io.review.journal import JOURNAL, journal_answers
from votebound_io.review.label_studio import configuration
from votebound_io.review.reviewers import in_file_name, share_out
from votebound_io.review.sources import with_batches
from votebound_io.review.state import VERSION, FirstForm, ReviewState, Versioned, file_source
from votebound_io.true_labels import BATCH_NAME, REVIEW_STATE
from votebound_io.writing import write_table

STATE = REVIEW_STATE
LABELS = "labels.csv"
PAGE = "report.html"
RULE = "rule.json"
CONFIGURATION = "label-studio.xml"
BATCH_FORMATS = ("csv", "xlsx", "json")
# Hidden files, those that a spreadsheet keeps while it is open, and the review's own results.
_NO_BATCH = re.compile(r"\.|~\$|(labels|rule)(-edited(-[0-9]+)?)?\.(csv|json)$")
_OTHER_FORMATS = (".ods", ".xls", ".xlsm", ".xlsb", ".numbers", ".txt")  # a spreadsheet may save
_WITHOUT_STATE = "start a new review with another `--out`, and pass each batch to it as `--gold`"


class BusyError(InputError):
    """Another call holds the folder's lock."""


def is_review(table: object) -> bool:
    return isinstance(table, Path) and (table / STATE).is_file()


class Folder:
    """A review's folder during one call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: list[Filled] = []  # the batches' files that have been read or written
        self.notes: list[Note] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep any other call out. The system frees the lock if this process dies."""
        from filelock import FileLock, Timeout  # it loads asyncio, which is slow

        with naming(self.path):
            if self.path.is_file():
                raise InputError("is a file, but `--out` must be a folder")
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held = FileLock(self.path / ".lock").acquire(timeout=0)
            except Timeout:
                held = None
        if held is None:
            raise BusyError(f"{self.path}: another call is working here; wait until it ends")
        with held:
            yield

    def load(self) -> ReviewState | None:
        if not (self.path / STATE).exists():
            self._require_unused()
            return None
        stored = self._stored()
        return stored.upgraded() if isinstance(stored, FirstForm) else stored

    def upgrade_results(self) -> None:
        """Bring the results in a folder of the first form under the guard, before it is saved."""
        if not is_review(self.path) or not isinstance(old := self._stored(), FirstForm):
            return
        if old.labels_checksum:
            record_earlier_output(self.path / LABELS, old.labels_checksum, "review")
        if (self.path / PAGE).exists():  # it had no checksum, so it may hold edits
            self.notes.append(note("review_page_set_aside", name=self._set_aside(PAGE, "earlier")))

    def save(self, state: ReviewState) -> None:
        path = self.path / STATE
        with naming(path), draft_for(path, lambda file: file.write(to_bytes(state))) as draft:
            draft.replace(path)

    def read_batches(
        self, state: ReviewState, items: ReviewItems, inputs: Iterable[Path] = ()
    ) -> list[Filled]:
        """Read every batch's files, and every export of Label Studio."""
        n_batches, unread, read = len(state.progress.batches), [], []
        for number, path in self._batch_files():
            if not extension(path):
                unread.append(path.name)
            elif 1 <= number <= n_batches:
                read.append(read_lines(path, state, items, number))
            else:
                raise InputError(f"{path}: this review has no batch {number}; rename or move it")
        if unread:
            self.notes.append(note("batch_unread", names=unread))
        self.files = [file for lines in read if not lines.export for file in by_reviewer(lines)]
        for path in self._other_tables(state.log, inputs) if n_batches else ():
            if EXPORT_NAME.match(path.name):
                read.append(read_lines(path, state, items, None))
                if not read[-1].export:
                    raise InputError(
                        f"{path}: lacks the columns 'annotator' and 'annotation_id' that Label "
                        "Studio writes; put its export here as it came"
                    )
            elif lines := self._read_renamed(path, state, items):
                read.append(lines)
        exports = [lines for lines in read if lines.export]
        for lines in exports:
            if count := np.count_nonzero(lines.rows == NONE):
                self.notes.append(note("other_reviews", name=lines.path.name, count=int(count)))
        self.files = without_copies([*self.files, *merged_exports(exports)])
        self.files += journal_answers(self.path, items, [b.rows for b in state.progress.batches])
        return self.files

    def write_batch(
        self, state: ReviewState, items: ReviewItems, rows: Ints, suffix: str, reviewer: str = ""
    ) -> Filled:
        """Write rows of the last batch. Its first file needs no suffix, unless that is a name."""
        number = len(state.progress.batches)
        stem = f"batch-{number}"
        if reviewer or any(file.batch == number for file in self.files):
            stem += f"-{suffix}"
        answers = state.log.given_in(number)  # a row that comes again must not show its label
        file = Filled(self._unused(stem, state.batch_format), number, rows, answers[rows], reviewer)
        write_batch(file, state, items)
        self.files.append(file)
        return file

    def files_to_fill(self, state: ReviewState, items: ReviewItems, is_new: bool) -> list[Filled]:
        """Return the files that await labels, and write others for awaited rows that none has.

        Among named reviewers, a row is out only in the file of one of them.
        """
        number, awaited = len(state.progress.batches), state.awaited()
        files = [
            file
            for file in self.files
            if file.batch == number and np.isin(file.rows, awaited).any()
            if not state.reviewers or file.reviewer in state.reviewers
        ]
        # Of two files with the same rows, such as a batch and its copy, one is being worked on.
        files.sort(key=lambda file: -np.count_nonzero(file.answers != NONE))
        lost, needed, held = awaited, [], dict.fromkeys(state.reviewers, 0)
        for file in files:
            if count := np.count_nonzero(is_here := np.isin(lost, file.rows)):
                needed.append(file)
                lost = lost[~is_here]
                if state.reviewers:
                    held[file.reviewer] += int(count)
        new = []
        if state.reviewers:
            for name, rows in share_out(lost, state.log.reviewers_of(lost), held).items():
                new.append(self.write_batch(state, items, rows, in_file_name(name), name))
        elif len(lost):
            new.append(self.write_batch(state, items, lost, "missing"))
        if new and not is_new:
            code = "batch_shared_out" if state.reviewers else "batch_rewritten"
            names = [file.path.name for file in new]
            self.notes.append(note(code, count=len(lost), batch=number, names=names))
        return [*new, *needed]

    def write_configuration(self, items: ReviewItems) -> None:
        with suppress(KeptError):  # a user may well improve on it
            text = configuration(shown_columns(items), items)
            write_text(self.path / CONFIGURATION, text, owner="review")

    def write_labels(self, columns: Mapping[str, Sequence[Any]]) -> None:
        try:
            write_table(self.path / LABELS, columns, owner="review")
        except KeptError as refusal:
            if refusal.same_output:
                self.notes.append(note("labels_edited"))
            else:
                self.withdraw_labels()
                write_table(self.path / LABELS, columns, owner="review")

    def withdraw_labels(self) -> None:
        """Take away a result that no longer stands. One with the user's edits is renamed."""
        if not self._remove_unedited(LABELS):
            self.notes.append(note("labels_set_aside", name=self._set_aside(LABELS, "edited")))

    def has_rule(self) -> bool:
        """Say whether rule.json is there, and note if it has been edited."""
        if not self._is_unedited(RULE):
            self.notes.append(note("rule_edited"))
        return (self.path / RULE).is_file()

    def write_rule(self, text: str) -> None:
        write_text(self.path / RULE, text, owner="review")

    def withdraw_rule(self) -> None:
        if not self._remove_unedited(RULE):
            self.notes.append(note("rule_set_aside", name=self._set_aside(RULE, "edited")))

    def withdraw_page(self) -> bool:
        """Delete the page unless the user has changed it, and return whether its place is free."""
        if not (removed := self._remove_unedited(PAGE)):
            self.notes.append(note("review_page_kept"))
        return removed

    def _read_renamed(self, path: Path, state: ReviewState, items: ReviewItems) -> Lines | None:
        """Take up a batch under another name. Return its lines only if it is an export."""
        try:
            lines = read_lines(path, state, items, None)
            if lines.export:
                return lines
            files = [file for file in by_reviewer(lines) if (file.answers != NONE).any()]
            for file in files:
                self._require_agreement(file)
            self.files += files
            for batch in sorted({file.batch for file in files}):
                self.notes.append(note("batch_renamed", name=path.name, batch=batch))
        except InputError as error:
            cause = error.message.removeprefix(f"{path}: ")
            self.notes.append(note("table_unread", name=path.name, cause=cause))
        return None

    def _require_agreement(self, file: Filled) -> None:
        """Refuse a file of no batch's name that differs from the batch, as it may be anything."""
        for other in self.files:
            _, own, theirs = np.intersect1d(file.rows, other.rows, return_indices=True)
            first, second = file.answers[own], other.answers[theirs]
            if (
                other.batch == file.batch
                and ((first != second) & (first >= 0) & (second >= 0)).any()
            ):
                raise InputError(f"some of its labels differ from those in {other.path.name}")

    def _unused(self, stem: str, end: str) -> Path:
        """Return a path with this stem, or with a number after it, at which there is no file."""
        path = self.path / f"{stem}.{end}"
        numbers = count(2)
        while path.exists():
            path = self.path / f"{stem}-{next(numbers)}.{end}"
        return path

    def _is_unedited(self, name: str) -> bool:
        try:
            check_replaceable(self.path / name, owner="review")
        except KeptError:
            return False
        return True

    def _remove_unedited(self, name: str) -> bool:
        """Delete one of the results unless it was edited, and return whether it is gone."""
        if not self._is_unedited(name):
            return False
        with naming(path := self.path / name):
            path.unlink(missing_ok=True)
        return True

    def _set_aside(self, name: str, why: str) -> str:
        """Rename a file that is in the way, and return its new name."""
        stem, end = name.split(".")
        with naming(self.path / name):
            return (self.path / name).rename(self._unused(f"{stem}-{why}", end)).name

    def _stored(self) -> ReviewState | FirstForm:
        with naming(path := self.path / STATE):
            data = path.read_bytes()
            try:
                version = from_bytes(data, Versioned).version
                if version <= VERSION:
                    return from_bytes(data, FirstForm if version == 1 else ReviewState)
            except ValueError as error:
                raise InputError(f"is damaged; put back a copy, or {_WITHOUT_STATE}") from error
            raise InputError("was written by a later votebound; upgrade to go on with it")

    def _other_tables(self, log: AnswerLog, inputs: Iterable[Path]) -> list[Path]:
        """Return the files that could be a batch under another name. Gold is none, ever again."""
        known = [*log.sources, *(file_source(path, self.path) for path in inputs)]
        with naming(self.path):
            files = [path for path in sorted(self.path.iterdir()) if path.is_file()]
        return [
            path
            for path in files
            if (extension(path) or path.suffix.lower() in _OTHER_FORMATS)
            and not (BATCH_NAME.match(path.name) or _NO_BATCH.match(path.name))
            and not any(map(file_source(path, self.path).is_same, known))
        ]

    def _batch_files(self) -> list[tuple[int, Path]]:
        with naming(self.path):
            named = ((BATCH_NAME.match(path.name), path) for path in sorted(self.path.iterdir()))
            return [(int(match[1]), path) for match, path in named if match]

    def _require_unused(self) -> None:
        for _, path in self._batch_files():
            raise InputError(
                f"{self.path} has {path.name} but no {STATE}, which says how a batch was drawn; "
                f"put it back, or {_WITHOUT_STATE}"
            )
        for name in (JOURNAL, LABELS, PAGE, RULE):
            if (self.path / name).exists():
                raise InputError(f"{self.path} already has a {name}; change `--out`")


def read_with_old_reviews(read: Callable[[ReadOptions], Task], reading: ReadOptions) -> Task:
    """Return the task that `read` gives, with a source of labels for each old review's folder.

    An old review of the same votes knows its batches' rows, even where a spreadsheet has mangled
    the ids. If the votes have changed, its batches are matched as any table of corrections is.
    """
    gold = tuple(filterfalse(is_review, reading.gold))
    corrections = tuple(filterfalse(is_review, reading.corrections))
    task = read(replace(reading, gold=gold, corrections=corrections))
    for path in filter(is_review, (*reading.gold, *reading.corrections)):
        folder = Folder(path)
        old = folder.load()
        assert old is not None
        items = ReviewItems(task, old.classes, ())
        if items.checksum() != old.votes_checksum:
            return read(reading)
        log = with_batches(old.log, folder.read_batches(old, items), 0)
        typed = np.where(log.looks.is_tied, NONE, log.answers_of("batch"))
        corrected = old.log.answers_of("file", "values")
        rows = np.flatnonzero((typed >= 0) & ((corrected == NONE) | (corrected == typed)))
        classes = (*task.classes, *items.classes_outside_task())
        keys = list(map(fold, classes))
        codes = np.array([keys.index(fold(name)) for name in items.classes], dtype=np.int8)
        source = LabelSource("corrections", str(path), items.file_rows[rows], codes[typed[rows]])
        task = replace(
            task,
            classes=classes,
            label_sources=(source, *task.label_sources),  # first, so that the others overrule it
            notes=(*task.notes, *folder.notes),
        )
    return task
