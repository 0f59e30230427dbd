"""One labeling problem."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from votebound_core.data.evidence import Evidence
from votebound_core.data.texts import Sparse, Texts
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask, Votes
from votebound_core.notes import Note

# A column of the votes' table, a labeling tool's control questions, or a table beside the votes.
SourceKind = Literal["column", "control", "gold", "corrections"]


@dataclass(frozen=True, eq=False)
class LabelSource:
    """The true labels that came from one place."""

    kind: SourceKind
    name: str  # the column's header, or the file's path as it was given
    rows: Ints
    labels: Codes


@dataclass(frozen=True, eq=False)
class Slices:
    """The parts into which one column's values cut the items."""

    column: str
    names: tuple[str, ...]  # in order; the items with an empty cell come last, and have no name
    numbers: Ints  # each item's position in `names`

    def rows(self) -> list[Ints]:
        """Return the items of each slice."""
        order = np.argsort(self.numbers, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.numbers))[:-1])


class VoteReading(Struct, frozen=True, kw_only=True):
    """How cells became votes. A saved rule keeps this, so that new votes are read alike."""

    threshold: float | None = None  # the cut that turned scores into votes
    scored: tuple[str, ...] = ()  # the labelers that gave scores
    cuts: dict[str, float] = {}  # without a threshold, the middle of each one's own scale
    abstain: tuple[str, ...] | None = None  # what the user named as no vote
    high_class: str | None = None  # what a high score votes for; None is the second class
    classes_stated: bool = False  # the user named the classes, so any other value is no vote
    counts: tuple[str, ...] | None = None  # these three are the options of the same names
    repeats: str = "error"
    where: tuple[str, ...] = ()
    confidence_columns: dict[str, str] = {}  # by labeler
    confidence_cuts: dict[str, float] = {}  # where such a column holds a score for one class
    text_columns: tuple[str, ...] = ()


class Roles(Struct, frozen=True, kw_only=True):
    """What the reader took each part of the input for, so that the user can check it."""

    layout: str = ""  # such as "a row for each item" or "MTurk batch results"
    id: str | None = None  # the column of ids; None if the items are numbered from 1
    gold: tuple[str, ...] = ()  # each source of gold, such as "column label"
    group: str | None = None
    left_out: tuple[str, ...] = ()  # columns
    vote_rows: int = 0  # how many rows the table has, if each of them is one vote
    confidences: tuple[str, ...] = ()  # columns
    text: tuple[str, ...] = ()  # the columns that are learned from
    unused_text: tuple[str, ...] = ()  # the columns that could be, if none is
    embeddings: str | None = None  # where they came from, and their size


@dataclass(frozen=True, eq=False)
class Task:
    """Votes and true labels, coded as positions in `classes`, with -1 for none.

    `classes` is in the order that the user stated, or else sorted, so that no code depends on the
    order of the rows or columns. A class that only audit labels hold comes after all the others.
    """

    name: str
    labelers: tuple[str, ...]
    classes: tuple[str, ...]
    votes: Votes
    gold: Codes  # the labels that were drawn at random, one entry for each item
    ids: tuple[str, ...] | None = None  # as typed; None numbers the items from 1
    confidences: Sparse | None = None  # these four are as in `Evidence`
    texts: Texts | None = None
    embeddings: Floats | None = None
    owners: Ints | None = None
    corrections: Codes | None = None  # true labels not drawn at random, on rows with no gold
    skipped: Mask | None = None  # the rows that were drawn like the gold, and got no answer
    groups: Ints | None = None  # each item's group, numbered from 0 in order of first appearance
    audit: Mask | None = None  # the rows set aside for the certificate, once they are drawn
    gold_moved: bool = False  # the source says that its gold was drawn at random, then moved
    stated_errors: tuple[float | None, ...] | None = None  # a limit on each labeler's error
    prices: tuple[float, ...] | None = None  # of one vote, for each labeler
    reading: VoteReading = field(default_factory=VoteReading)
    roles: Roles = field(default_factory=Roles)
    notes: tuple[Note, ...] = ()  # what the reader left out or merged
    # The fields below are never stored, and the last two are read only on request.
    rows_read: Ints | None = None  # each item's row in a wide table, if only some rows were read
    chosen_by: tuple[str, ...] = ()  # the conditions of `--where` that left out some items
    slices: Slices | None = None  # with `--by`
    label_sources: tuple[LabelSource, ...] = ()
    item_columns: dict[str, list[str]] = field(default_factory=dict)  # such as the items' text
    row_order: str = ""  # a digest of the order of the rows, where they have no ids

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.votes, self.confidences, self.texts, self.embeddings, self.owners)

    def with_evidence(self, evidence: Evidence, **changes: Any) -> "Task":
        """Return the task with other evidence, and with `changes` to the fields that go with it."""
        return replace(self, **vars(evidence), **changes)

    def drawn(self) -> Mask:
        """Return the rows that were drawn at random for a person, whether answered or skipped."""
        answered: Mask = self.gold != NONE
        return answered if self.skipped is None else answered | self.skipped

    def item_ids(self) -> list[str]:
        return list(self.ids or map(str, range(1, len(self.gold) + 1)))

    def true_labels(self) -> Codes:
        """Return every label that a person gave, whether gold or a correction."""
        if self.corrections is None:
            return self.gold
        return np.where(self.gold == NONE, self.corrections, self.gold)
