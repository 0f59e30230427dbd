"""A review's folder: its saved state, its batches and its result."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from zipfile import BadZipFile

from votebound_core.errors import InputError, naming
from votebound_core.notes import Note, note
from votebound_core.records import from_bytes, to_bytes
from votebound_core.review.log import AnswerLog
from votebound_io.formats import extension
from votebound_io.guard import KeptError, check_replaceable, draft_for, record_earlier_output
from votebound_io.review.batches import Filled, find_batch, merge_answers, read_batch
from votebound_io.review.items import ReviewItems
from votebound_io.review.sources import file_source
from votebound_io.review.state import VERSION, FirstForm, ReviewState, Versioned
from votebound_io.true_labels import BATCH_NAME, REVIEW_STATE

STATE, LABELS, PAGE = REVIEW_STATE, "labels.csv", "report.html"
# Hidden files, those that a spreadsheet keeps while it is open, and the review's own labels.
_NO_BATCH = re.compile(r"\.|~\$|labels(-edited(-[0-9]+)?)?\.csv$")
_OTHER_FORMATS = (".ods", ".xls", ".xlsm", ".xlsb", ".numbers", ".txt")  # a spreadsheet may save
_WITHOUT_STATE = "start a new review with another `--out`, and pass each batch to it as `--gold`"


@dataclass(frozen=True)
class Folder:
    path: Path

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
                raise InputError("another call is working here; wait until it ends") from None
        with held:
            yield

    def load(self) -> ReviewState | None:
        if not (self.path / STATE).exists():
            self._require_unused()
            return None
        stored = self._stored()
        return stored.upgraded() if isinstance(stored, FirstForm) else stored

    def upgrade_results(self) -> list[Note]:
        """Bring the results in a folder of the first form under the guard, before it is saved."""
        if not (self.path / STATE).exists() or not isinstance(old := self._stored(), FirstForm):
            return []
        if old.labels_checksum:
            record_earlier_output(self.path / LABELS, old.labels_checksum, "review")
        if not (self.path / PAGE).exists():
            return []
        # The page had no checksum, so it may hold edits.
        return [note("review_page_set_aside", name=self.set_aside(PAGE, "earlier"))]

    def save(self, state: ReviewState) -> None:
        path = self.path / STATE
        with naming(path), draft_for(path, lambda file: file.write(to_bytes(state))) as draft:
            draft.replace(path)

    def read_batches(
        self, state: ReviewState, items: ReviewItems, encoding: str, inputs: Iterable[Path] = ()
    ) -> tuple[list[tuple[int, Filled]], list[Note]]:
        """Return the files that hold a batch's rows, each with the batch's number, and notes.

        Every file whose name starts as a batch's does is read, so that a team can split one.
        """
        batches, found = [batch.rows for batch in state.progress.batches], []
        for number, path in self._batch_files():
            if not extension(path):
                continue
            if not 1 <= number <= len(batches):
                raise InputError(f"{path}: this review has no batch {number}; rename or move it")
            found.append((number, read_batch(path, items, batches[number - 1], encoding)))
        unread = [path.name for _, path in self._batch_files() if not extension(path)]
        notes = [note("batch_unread", names=unread)] if unread else []
        merge_answers([file for _, file in found], items)  # so that no other file gets the blame
        for path in self._other_tables(state.log, inputs) if batches else ():
            try:
                if renamed := find_batch(path, items, batches, encoding):
                    merge_answers([file for _, file in (*found, renamed)], items)
                    found.append(renamed)
                    notes.append(note("batch_renamed", name=path.name, batch=renamed[0]))
            except InputError as error:
                cause = error.message.removeprefix(f"{path}: ")
                notes.append(note("table_unread", name=path.name, cause=cause))
        return found, notes

    def unused(self, stem: str, end: str) -> Path:
        """Return a path with this stem, or with a number after it, at which there is no file."""
        paths = (self.path / f"{stem}{f'-{n}' if n > 1 else ''}.{end}" for n in count(1))
        return next(path for path in paths if not path.exists())

    def remove_result(self, name: str) -> bool:
        """Delete the labels or the page unless they were edited. Return whether they are gone."""
        try:
            check_replaceable(path := self.path / name, owner="review")
        except KeptError:
            return False
        with naming(path):
            path.unlink(missing_ok=True)
        return True

    def set_aside(self, name: str, why: str) -> str:
        """Rename a file that is in the way, and return its new name."""
        stem, end = name.split(".")
        with naming(self.path / name):
            return (self.path / name).rename(self.unused(f"{stem}-{why}", end)).name

    def _stored(self) -> ReviewState | FirstForm:
        with naming(path := self.path / STATE):
            data = path.read_bytes()
            try:
                form = {1: FirstForm, VERSION: ReviewState}.get(from_bytes(data, Versioned).version)
                stored: ReviewState | FirstForm | None = from_bytes(data, form) if form else None
            except (ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
                raise InputError(f"is damaged; put back a copy, or {_WITHOUT_STATE}") from error
            if stored is None:
                raise InputError("was written by a later votebound; upgrade to go on with it")
        return stored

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
        for name in (LABELS, PAGE):
            if (self.path / name).exists():
                raise InputError(f"{self.path} already has a {name}; change `--out`")
