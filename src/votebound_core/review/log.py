"""The log of a review: every answer that it was given, by whom, when and from where.

Entries are only ever added. An entry with no label withdraws what its source said of that row.
"""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from votebound_core.data.votes import NONE, Codes, Ints, Mask

Kind = Literal["unknown", "batch", "column", "control", "file", "values"]

# Where two sources differ, the higher rank counts, and within a rank the later entry.
_RANKS: dict[Kind, int] = {
    "unknown": 0,  # kept by a version that did not record sources
    "batch": 1,  # a person's answer to the review's own question, in a file or through `ask`
    "column": 2,  # of the votes' table
    "control": 2,  # a labeling tool's control questions, also in the votes' table
    "file": 3,  # of gold or corrections
    "values": 3,  # gold or corrections that a Python caller holds in memory
}


class AnswerSource(Struct, frozen=True):
    kind: Kind
    name: str  # as the user knows it
    places: tuple[str, ...] = ()  # of a file: its full path, and its path from the review's folder

    def is_same(self, other: "AnswerSource") -> bool:
        """A file is known by either of its paths, so that it or the review's folder may move."""
        return self == other or not set(self.places).isdisjoint(other.places)


class AnswerLog(Struct, frozen=True, eq=False, dict=True):
    """Each array has a value for each entry, the oldest first."""

    n_rows: int
    sources: tuple[AnswerSource, ...] = ()
    reviewers: tuple[str, ...] = ("",)  # the empty name is that of a person who gave none
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    labels: Codes = field(default_factory=lambda: np.zeros(0, np.int8))
    times: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # Unix time, or 0
    source_codes: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    reviewer_codes: Ints = field(default_factory=lambda: np.zeros(0, np.int16))

    def add(self, source: AnswerSource, rows: Ints, labels: Codes, time: int) -> Self:
        """Add an entry for each row, from a reviewer with no name."""
        code = self._code(source)
        count = len(rows)
        return replace(
            self,
            sources=(*self.sources[:code], source, *self.sources[code + 1 :]),
            rows=np.append(self.rows, rows.astype(np.int32)),
            labels=np.append(self.labels, labels.astype(np.int8)),
            times=np.append(self.times, np.full(count, time, np.int64)),
            source_codes=np.append(self.source_codes, np.full(count, code, np.int32)),
            reviewer_codes=np.append(self.reviewer_codes, np.zeros(count, np.int16)),
        )

    def restate(self, source: AnswerSource, labels: Codes, time: int) -> Self:
        """Take a label or NONE for every row as all that a source now says, and log the changes."""
        rows = np.flatnonzero(labels != self.said_by(source))
        return self.add(source, rows, labels[rows], time)

    def withdraw(self, source: AnswerSource, time: int) -> Self:
        return self.restate(source, np.full(self.n_rows, NONE, np.int8), time)

    def said_by(self, source: AnswerSource) -> Codes:
        """Return the label that this source now gives each row, or NONE."""
        return self._labels_at(self._latest(self.source_codes == self._code(source)))

    @cached_property
    def answers(self) -> Codes:
        """The answer that counts for each row: a class, UNDECIDABLE or NONE."""
        return self._labels_at(self._deciding)

    def has_withdrawn(self, earlier: "AnswerLog") -> bool:
        """Say whether a row that had an answer in an earlier log has none now."""
        return bool(((earlier.answers != NONE) & (self.answers == NONE)).any())

    def answers_of(self, *kinds: Kind) -> Codes:
        """Return the answers that there would be with only these kinds of source."""
        wanted = np.array([source.kind in kinds for source in self.sources], dtype=bool)
        return self._labels_at(self._best(self._standing & wanted[self.source_codes]))

    def counts(self) -> dict[AnswerSource, int]:
        """Return how many of the answers that count are each source's."""
        codes = self.source_codes[self._deciding[self._deciding != NONE]]
        counts = np.bincount(codes, minlength=len(self.sources)).tolist()
        return dict(zip(self.sources, counts, strict=True))

    def overruled(self) -> Ints:
        """Return the rows on which a column or a file overrules a class from another source."""
        in_batch = np.array([source.kind == "batch" for source in self.sources], dtype=bool)
        differs = self._standing & (self.labels != self.answers[self.rows])
        typed = self.answers_of("batch")
        return np.union1d(
            self.rows[differs & ~in_batch[self.source_codes]],
            np.flatnonzero((typed >= 0) & (typed != self.answers)),
        )

    @cached_property
    def _standing(self) -> Mask:
        """Which entries hold a label, and are their source's last for their row."""
        standing = np.zeros(len(self.rows), dtype=bool)
        keys = self.source_codes.astype(np.int64) * self.n_rows + self.rows
        standing[::-1][np.unique(keys[::-1], return_index=True)[1]] = True
        return standing & (self.labels != NONE)

    @cached_property
    def _deciding(self) -> Ints:
        return self._best(self._standing)

    def _best(self, among: Mask) -> Ints:
        """Return each row's entry of the highest rank among these, or NONE."""
        ranks = np.array([_RANKS[source.kind] for source in self.sources])[self.source_codes]
        best = np.full(self.n_rows, NONE)
        for rank in np.unique(ranks[among]):
            latest = self._latest(among & (ranks == rank))
            best = np.where(latest == NONE, best, latest)
        return best

    def _latest(self, among: Mask) -> Ints:
        """Return each row's last entry among these, or NONE."""
        latest = np.full(self.n_rows, NONE)
        entries = np.flatnonzero(among)
        np.maximum.at(latest, self.rows[entries], entries)
        return latest

    def _labels_at(self, entries: Ints) -> Codes:
        return np.append(self.labels, np.int8(NONE))[entries]  # NONE, or -1, takes the last

    def _code(self, source: AnswerSource) -> int:
        """Return a source's position, which for a new one is after all the others."""
        same = (code for code, known in enumerate(self.sources) if known.is_same(source))
        return next(same, len(self.sources))
