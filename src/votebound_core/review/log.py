"""The log of a review: every answer that it was given, by whom, when and from where.

Entries are only ever added. An entry with no label withdraws what its source said of that row.
A look is one person's answer to one row in one batch. The best of a row's looks settles it.
"""

from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from votebound_core.data.votes import NONE, Codes, Ints, Mask
from votebound_core.review.audit import UNDECIDABLE

MOST_LOOKS = 3  # if no class leads after so many, the row is undecidable

Kind = Literal["unknown", "batch", "column", "control", "file", "values"]

# Where two sources differ, the higher rank counts, and within a rank the later entry, except
# among looks.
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
    batch: int = 0  # of looks: the batch's number, from 1
    reviewer: str = ""  # and the person's name, if they gave one

    def is_same(self, other: "AnswerSource") -> bool:
        """A file is known by either of its paths, so that it or the review's folder may move."""
        return self == other or not set(self.places).isdisjoint(other.places)


class Looks(NamedTuple):
    """The entries that are looks, and for each row, what its looks come to."""

    entries: Ints
    counts: Ints
    leading: Ints  # the earliest entry of the class that leads, or NONE
    is_tied: Mask


class AnswerLog(Struct, frozen=True, eq=False, dict=True):
    """Each array has a value for each entry, the oldest first."""

    n_rows: int
    sources: tuple[AnswerSource, ...] = ()
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    labels: Codes = field(default_factory=lambda: np.zeros(0, np.int8))
    times: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # Unix time, or 0
    source_codes: Ints = field(default_factory=lambda: np.zeros(0, np.int32))

    def add(self, source: AnswerSource, rows: Ints, labels: Codes, time: int) -> Self:
        """Add an entry for each row."""
        code = self._code(source)
        count = len(rows)
        return replace(
            self,
            sources=(*self.sources[:code], source, *self.sources[code + 1 :]),
            rows=np.append(self.rows, rows.astype(np.int32)),
            labels=np.append(self.labels, labels.astype(np.int8)),
            times=np.append(self.times, np.full(count, time, np.int64)),
            source_codes=np.append(self.source_codes, np.full(count, code, np.int32)),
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
        return self._settled(self._deciding)

    @cached_property
    def looks(self) -> Looks:
        """A copy of a file repeats its looks, and a class counts for more than a `?`."""
        entries = np.flatnonzero(self._standing & self._in_batch)
        occasions = [(source.batch, source.reviewer) for source in self.sources]
        order = {each: at for at, each in enumerate(sorted(set(occasions)))}
        occasion = np.array([order[each] for each in occasions], dtype=np.int64)
        kinds = self.rows[entries].astype(np.int64) * 256 + self.labels[entries].view(np.uint8)
        keys = kinds * len(order) + occasion[self.source_codes[entries]]
        distinct = np.unique(keys, return_index=True)[1]  # by row, label and then occasion
        entries = entries[distinct]
        _, firsts, support = np.unique(kinds[distinct], return_index=True, return_counts=True)
        firsts = entries[firsts]
        rows = self.rows[firsts]
        support = np.where(self.labels[firsts] == UNDECIDABLE, 0, support)
        ranked = np.lexsort((firsts, -support, rows))[::-1]  # each row's leader comes last
        leading, most = np.full(self.n_rows, NONE), np.zeros(self.n_rows, dtype=int)
        leading[rows[ranked]], most[rows[ranked]] = firsts[ranked], support[ranked]
        is_tied = np.bincount(rows[support == most[rows]], minlength=self.n_rows) > 1
        counts = np.bincount(self.rows[entries], minlength=self.n_rows)
        return Looks(np.sort(entries), counts, leading, is_tied)

    @cached_property
    def rests_on_looks(self) -> Mask:
        """Which rows have looks that no column or file overrules."""
        return np.append(self._in_batch, False)[self._deciding]

    @cached_property
    def was_revised(self) -> Mask:
        """Which rows have an answer in a batch that was later changed."""
        differs = (self.labels != NONE) & (self.labels != self.answers[self.rows])
        changed = self._in_batch & ~self._standing & differs
        return np.bincount(self.rows[changed], minlength=self.n_rows) > 0

    def given_in(self, batch: int) -> Codes:
        """Return each row's last answer in one batch, or NONE."""
        wanted = np.array([source.batch == batch for source in self.sources], dtype=bool)
        return self._labels_at(self._latest(self._standing & wanted[self.source_codes]))

    def reviewers_at(self, entries: Ints) -> np.ndarray:
        """Return the name behind each entry. It is empty for NONE."""
        names = np.array([*(source.reviewer for source in self.sources), ""], dtype=object)
        return names[np.append(self.source_codes, NONE)[entries]]

    def reviewers_of(self, rows: Ints) -> list[set[str]]:
        """Return, for each of these rows, the names of those who have looked at it."""
        entries = self.looks.entries[np.isin(self.rows[self.looks.entries], rows)]
        names: dict[int, set[str]] = {row: set() for row in rows.tolist()}
        for row, name in zip(self.rows[entries].tolist(), self.reviewers_at(entries), strict=True):
            names[row].add(name)
        return [names[row] for row in rows.tolist()]

    def deciding_reviewers(self) -> np.ndarray:
        """Return who first gave each row the answer that counts."""
        return self.reviewers_at(self._deciding)

    def has_withdrawn(self, earlier: "AnswerLog") -> bool:
        """Say whether a row that had an answer in an earlier log has none now."""
        return bool(((earlier.answers != NONE) & (self.answers == NONE)).any())

    def answers_of(self, *kinds: Kind) -> Codes:
        """Return the answers that there would be with only these kinds of source."""
        wanted = np.array([source.kind in kinds for source in self.sources], dtype=bool)
        return self._settled(self._best(self._standing & wanted[self.source_codes]))

    def counts(self) -> dict[AnswerSource, int]:
        """Return how many of the answers that count are each source's."""
        codes = self.source_codes[self._deciding[self._deciding != NONE]]
        counts = np.bincount(codes, minlength=len(self.sources)).tolist()
        return dict(zip(self.sources, counts, strict=True))

    def overruled(self) -> Ints:
        """Return the rows on which a column or a file overrules a class from another source."""
        differs = self._standing & (self.labels != self.answers[self.rows])
        typed = self.answers_of("batch")
        return np.union1d(
            self.rows[differs & ~self._in_batch],
            np.flatnonzero((typed >= 0) & (typed != self.answers)),
        )

    @cached_property
    def _in_batch(self) -> Mask:
        kinds = np.array([source.kind == "batch" for source in self.sources], dtype=bool)
        return kinds[self.source_codes]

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
            is_look = rank == _RANKS["batch"]
            latest = self.looks.leading if is_look else self._latest(among & (ranks == rank))
            best = np.where(latest == NONE, best, latest)
        return best

    def _latest(self, among: Mask) -> Ints:
        """Return each row's last entry among these, or NONE."""
        latest = np.full(self.n_rows, NONE)
        entries = np.flatnonzero(among)
        np.maximum.at(latest, self.rows[entries], entries)
        return latest

    def _settled(self, entries: Ints) -> Codes:
        looks = self.looks
        is_hopeless = (entries == looks.leading) & looks.is_tied & (looks.counts >= MOST_LOOKS)
        return np.where(is_hopeless, np.int8(UNDECIDABLE), self._labels_at(entries))

    def _labels_at(self, entries: Ints) -> Codes:
        return np.append(self.labels, np.int8(NONE))[entries]  # NONE, or -1, takes the last

    def _code(self, source: AnswerSource) -> int:
        """Return a source's position, which for a new one is after all the others."""
        same = (code for code, known in enumerate(self.sources) if known.is_same(source))
        return next(same, len(self.sources))
