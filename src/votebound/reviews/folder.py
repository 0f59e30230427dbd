"""A review's folder: its saved state, its batches and its result."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from votebound.reviews.batches import Filled, read_batch
from votebound.reviews.items import Items
from votebound.reviews.state import START_AGAIN, VERSION, State, Versioned
from votebound_core.certificates.review.audit import UNDECIDABLE
from votebound_core.certificates.review.rounds import Batch
from votebound_core.data.arrays import NONE, Codes
from votebound_core.errors import InputError, naming
from votebound_core.reading.files import extension
from votebound_core.records import from_bytes, to_bytes
from votebound_core.writing.drafts import draft_for
from votebound_core.writing.guard import KeptError, check_replaceable

STATE, LABELS, PAGE = "review.state", "labels.csv", "report.html"
_BATCH = re.compile(r"batch[-_ ]?([0-9]{1,9})(?![0-9])", re.IGNORECASE)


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

    def load(self) -> State | None:
        path = self.path / STATE
        if not path.exists():
            self._require_unused()
            return None
        with naming(path):
            data = path.read_bytes()
            try:
                version = from_bytes(data, Versioned).version
                state: State | None = from_bytes(data, State) if version == VERSION else None
            except (ValueError, KeyError, EOFError, BadZipFile, zlib.error) as error:
                raise InputError(f"is damaged; put back a copy, or {START_AGAIN}") from error
            if state is None:
                raise InputError("was written by a later votebound; upgrade to go on with it")
        return state

    def save(self, state: State) -> None:
        path = self.path / STATE
        with naming(path), draft_for(path, lambda file: file.write(to_bytes(state))) as draft:
            draft.replace(path)

    def read_batches(
        self, batches: tuple[Batch, ...], items: Items, encoding: str
    ) -> list[tuple[int, Filled]]:
        """Read every file whose name starts as a batch's does, so that a team can split one."""
        found = []
        for number, path in self._batch_files():
            if not extension(path):
                continue
            if not 1 <= number <= len(batches):
                raise InputError(f"{path}: this review has no batch {number}; rename or move it")
            found.append((number, read_batch(path, items, batches[number - 1].rows, encoding)))
        return found

    def unreadable(self) -> list[str]:
        return [path.name for _, path in self._batch_files() if not extension(path)]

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

    def _batch_files(self) -> list[tuple[int, Path]]:
        with naming(self.path):
            named = ((_BATCH.match(path.name), path) for path in sorted(self.path.iterdir()))
            return [(int(match[1]), path) for match, path in named if match]

    def _require_unused(self) -> None:
        for _, path in self._batch_files():
            raise InputError(
                f"{self.path} has {path.name} but no {STATE}, which says how a batch was drawn; "
                f"put it back, or {START_AGAIN}"
            )
        for name in (LABELS, PAGE):
            if (self.path / name).exists():
                raise InputError(f"{self.path} already has a {name}; change `--out`")


def merge_answers(files: list[Filled], items: Items) -> Codes:
    """Return every row's answer in these files. A class counts for more than a `?`."""
    answers = np.full(len(items.gold), NONE, dtype=np.int8)
    for file in files:
        answers[file.rows[file.answers == UNDECIDABLE]] = UNDECIDABLE
    for file in files:
        answers[file.rows[file.answers >= 0]] = file.answers[file.answers >= 0]
    for file in files:
        differ = np.flatnonzero((file.answers >= 0) & (file.answers != answers[file.rows]))
        if len(differ):
            row, first = file.rows[differ[:1]], file.answers[differ[0]]
            other = next(f for f in files if (f.answers[f.rows == row] == answers[row]).any())
            here, there = items.names([first, *answers[row]])
            raise InputError(
                f"the id {items.ids(row)[0]!r} has the label {here!r} in {file.path} and "
                f"{there!r} in {other.path}; correct or clear one of them"
            )
    return answers
