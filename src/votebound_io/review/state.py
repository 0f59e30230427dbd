"""What a review's folder keeps from one call to the next, in each form that has been released."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import Struct

from votebound_core.data.votes import NONE, Codes
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.review import Review
from votebound_core.review.rounds import ReviewProgress
from votebound_io.options import ReadOptions

VERSION = 2
# The sources of the labels in a folder of the first form: for rows of no batch, and for the others.
UNKNOWN = AnswerSource("unknown", "earlier")
UNKNOWN_IN_BATCH = AnswerSource("unknown", "earlier-batches")
LABEL_OPTIONS = ("gold", "corrections")


def file_source(path: Path, folder: Path | None) -> AnswerSource:
    places = [os.path.realpath(path)]
    if folder:
        places.append(_path_from(folder, Path(places[0])))
    return AnswerSource("file", str(path), tuple(places))


class RememberedInput(Struct, frozen=True):
    """The files that the last call read, by their paths from the folder, and how it read them."""

    folder: str  # where the folder then was
    files: dict[str, list[str]]  # of the votes, the embeddings, and each of LABEL_OPTIONS
    options: dict[str, Any]  # the other fields of ReadOptions, apart from those at their defaults

    @classmethod
    def of(cls, source: Any, reading: ReadOptions, folder: Path) -> Self | None:
        """Return None if the votes cannot be read again, as those of a frame or a pipe cannot."""
        several = source if isinstance(source, list | tuple) else [source]
        if not all(isinstance(each, str | os.PathLike) for each in several):
            return None
        votes = list(map(Path, several))
        if not all(path.is_file() or path.is_dir() for path in votes):
            return None
        options = {
            field.name: getattr(reading, field.name)
            for field in fields(reading)
            if field.name not in (*LABEL_OPTIONS, "embeddings", "accepted", "finds_text", "show")
            if getattr(reading, field.name) != field.default
        }
        tables = {"votes": votes, "gold": reading.gold, "corrections": reading.corrections}
        tables["embeddings"] = [reading.embeddings]
        files = {
            role: [_path_from(folder, each) for each in given if isinstance(each, Path)]
            for role, given in tables.items()
        }
        return cls(os.path.realpath(folder), files, options)

    def paths(self, role: str, folder: Path) -> list[Path]:
        """Return where these files are now. They have moved with the folder if the votes have."""
        base = os.path.realpath(folder)
        if not _path_to(base, self.files["votes"][0]).exists():
            base = self.folder
        return [_path_to(base, name) for name in self.files.get(role, ())]


class ReviewState(Review, frozen=True, eq=False, kw_only=True):
    """Rows are numbered in the order of their ids, so the order of the file does not matter."""

    version: int = VERSION
    votes_checksum: str
    labelers: tuple[str, ...]
    batch_format: str = "csv"
    reviewers: tuple[str, ...] = ()  # among whom the batches are shared out
    all_reviewers: tuple[str, ...] = ()  # also those who have left, whose files still count
    show: tuple[str, ...] = ()  # the columns that a person sees, if the user has named them
    remembered: RememberedInput | None = None  # until a call has read the votes from files
    rule_checksum: str = ""  # of what rule.json was last fitted on
    shown_notes: tuple[str, ...] = ()  # the reader's notes at the last call


class Versioned(Struct, frozen=True, eq=False):
    version: int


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
        return ReviewState(
            classes=self.classes,
            log=log,
            progress=self.progress,
            votes_checksum=self.votes_checksum,
            labelers=self.labelers,
            batch_format=self.batch_format,
        )


def _path_from(folder: Path, path: Path) -> str:
    # A link keeps its own name, which tells the format and names the task.
    full = Path(os.path.realpath(path.parent), path.name)
    try:
        return Path(os.path.relpath(full, os.path.realpath(folder))).as_posix()
    except ValueError:  # on Windows, no path leads from one drive to another
        return str(full)


def _path_to(folder: str, name: str) -> Path:
    """Undo `_path_from`. A file under the working directory is named from there, as users do."""
    path = Path(os.path.normpath(Path(folder, name)))
    return path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path
