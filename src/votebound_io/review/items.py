"""The items under review, in a form that sorting or saving their file again does not change."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from votebound_core.data.task import LabelSource, Task
from votebound_core.data.votes import (
    NONE,
    Codes,
    Ints,
    SparseVotes,
    cast_votes,
    row_blocks,
)
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.review.audit import UNDECIDABLE
from votebound_io.cells import UNDECIDABLE_MARKS, fold, listing, telling_apart


class ReviewItems:
    """A task with its rows in the order of their ids, and its labelers in that of their names.

    `earlier` are the classes of the review so far, which keep their codes.
    """

    def __init__(self, task: Task, earlier: Sequence[str], new_classes: Sequence[str]) -> None:
        self.task = task
        self.file_ids = task.item_ids()
        self._class_lists = earlier, task.classes
        spellings: dict[str, str] = {}
        for name in filter(None, map(str.strip, (*earlier, *task.classes, *new_classes))):
            spellings.setdefault(self._key(name), name)
        self.classes = tuple(spellings.values())
        check_shape(0, 0, len(self.classes))
        if len(self.classes) < 2 and not task.labelers:
            raise InputError(
                "found no column of votes, and no gold labels of two classes. To do without "
                "labelers, name the classes with `--classes`"
            )
        if len(self.classes) < 2:
            raise InputError("the votes hold only one class; name the others with `--new-class`")
        own = {key: code for code, key in enumerate(spellings)}
        self._codes = {"": NONE} | dict.fromkeys(UNDECIDABLE_MARKS, UNDECIDABLE) | own
        self.undecidable_mark = "?" if "?" not in own else "undecidable"

        # For each row of the review, its row in the file.
        self.file_rows: Ints = np.array(
            sorted(range(len(self.file_ids)), key=self.file_ids.__getitem__), dtype=np.int64
        )
        codes = np.array([*(own[self._key(name)] for name in task.classes), NONE], dtype=np.int8)
        by_name = sorted(range(len(task.labelers)), key=lambda at: task.labelers[at].casefold())
        self.labelers = tuple(task.labelers[at] for at in by_name)
        evidence = task.evidence.of_labelers(by_name)[self.file_rows]
        votes = evidence.votes
        if isinstance(votes, SparseVotes):
            votes = replace(votes, codes=codes[votes.codes])
        else:
            for rows in row_blocks(votes):
                votes[rows] = codes[votes[rows]]
        self.votes = votes
        self.evidence = replace(evidence, votes=votes)
        self._task_codes = codes

    def labels_of(self, source: LabelSource) -> Codes:
        """Return the label that one of the task's sources gives each row, or NONE."""
        labels = np.full(len(self.file_rows), NONE, dtype=np.int8)
        labels[source.rows] = self._task_codes[source.labels]
        return labels[self.file_rows]

    def classes_outside_task(self) -> list[str]:
        return [name for code, name in enumerate(self.classes) if code not in self._task_codes]

    def _key(self, text: str) -> str:
        with telling_apart(*self._class_lists):
            return fold(text)

    def ids(self, rows: Ints) -> list[str]:
        return [self.file_ids[row] for row in self.file_rows[rows].tolist()]

    def in_file_order(self, rows: Ints) -> Ints:
        return rows[np.argsort(self.file_rows[rows])]

    def names(self, codes: Iterable[int]) -> list[str]:
        """Spell out answers as a person would type them."""
        names = [*self.classes, self.undecidable_mark, ""]  # the codes -2 and -1 take the last two
        return [names[code] for code in codes]

    def code(self, text: str) -> int | None:
        """Return the answer that a typed label stands for, or None if it is no class."""
        return self._codes.get(self._key(text))

    def not_a_class(self, text: str) -> str:
        """Say what to do about a label that may be a typo or a new class."""
        close = get_close_matches(self._key(text), map(self._key, self.classes), 1, 0.5)
        guess = f" (did you mean {self.classes[self._codes[close[0]]]!r}?)" if close else ""
        return (
            f"which is not one of the classes {listing(self.classes)}{guess}. Correct it, or put "
            f"{self.undecidable_mark} if the row is undecidable. If it is a new class, confirm "
            f"that with `--new-class {listing([text])}`"
        )

    def checksum(self) -> str:
        """Return a digest of the ids and the votes. Gold may change, and so is left out."""
        ids = "\0".join(sorted(self.file_ids)).encode(errors="surrogatepass")
        digests = [hashlib.sha256(ids), hashlib.sha256(), hashlib.sha256()]
        for rows in row_blocks(self.votes):
            items, labelers, codes = cast_votes(self.votes[rows])
            cells = (items.astype(np.int64) + rows.start) * self.votes.shape[1] + labelers
            digests[1].update(cells.astype("<i8", copy=False).tobytes())
            digests[2].update(codes.tobytes())
        return hashlib.sha256(b"".join(each.digest() for each in digests)).hexdigest()
