"""What is known about some rows apart from their true labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votebound_core.data.texts import Sparse, Texts
from votebound_core.data.votes import Floats, Ints, Mask, Votes, recode, row_blocks, take_columns


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a rule may learn from, or predict from, on some rows.

    Take parts of it only through these methods. Then everything stays aligned with the votes, and
    leaves the training rows together with an audit row's votes.
    """

    votes: Votes
    # Items by labelers, with an entry for each vote that has one. Higher is surer, on the labeler's
    # own scale. For a labeler that gives only a score, it is the score's distance from its cut.
    confidences: Sparse | None = None
    texts: Texts | None = None
    embeddings: Floats | None = None  # items by dimensions
    # Where anonymous votes were dealt at random to seats: for each labeler, a number that it shares
    # with the other seats of those votes.
    owners: Ints | None = None

    @property
    def n_labelers(self) -> int:
        return self.votes.shape[1]

    @property
    def has_content(self) -> bool:
        return self.texts is not None or self.embeddings is not None

    @property
    def is_only_votes(self) -> bool:
        return self.confidences is None and not self.has_content

    def __len__(self) -> int:
        return len(self.votes)

    def __getitem__(self, rows: slice | Ints | Mask) -> "Evidence":
        others: tuple[Any, ...] = (self.confidences, self.texts, self.embeddings)
        confidences, texts, embeddings = (None if each is None else each[rows] for each in others)
        return Evidence(self.votes[rows], confidences, texts, embeddings, self.owners)

    def of_labelers(self, columns: Sequence[int] | Ints) -> "Evidence":
        """Keep just these distinct labelers, in this order."""
        owners = None if self.owners is None else self.owners[np.asarray(columns, dtype=int)]
        chosen = replace(self, votes=take_columns(self.votes, columns), owners=owners)
        if self.confidences is None or chosen.votes is self.votes:
            return chosen
        return replace(chosen, confidences=self.confidences[:, np.asarray(columns, dtype=int)])

    def recoded(self, order: tuple[int, ...]) -> "Evidence":
        """Renumber the classes by their place in `order`. A class that it lacks becomes no vote."""
        return replace(self, votes=recode(self.votes, order))

    def row_blocks(self, extra_columns: int = 0) -> Iterator[slice]:
        """Cut the rows into blocks that are small enough to work on at once."""
        return row_blocks(self.votes, extra_columns + self.content_width())

    def rows_with_content(self) -> Mask:
        """Say which rows have a text or an embedding."""
        found = np.full(len(self), self.embeddings is not None)
        return found if self.texts is None else found | self.texts.filled()

    def content_width(self) -> int:
        """Return about how many features a row's text and embedding have."""
        width = 0 if self.texts is None else self.texts.size() // max(1, len(self))
        return width if self.embeddings is None else width + self.embeddings.shape[1]

    def confidence_table(self) -> Floats:
        """Return items by labelers, with NaN for none. Take only what is needed first."""
        table = np.full(self.votes.shape, np.nan)
        if self.confidences is not None:
            entries = self.confidences.tocoo()
            table[entries.row, entries.col] = entries.data
        return table


def confidence_matrix(
    items: Ints, labelers: Ints, values: Floats, shape: tuple[int, int]
) -> Sparse | None:
    """Build `Evidence.confidences` from distinct cells, of which those with NaN are left out.

    An entry of 0 is a confidence like any other, so no arithmetic may be done on the matrix itself.
    """
    from scipy.sparse import csr_array  # slow to import

    kept = ~np.isnan(values)
    if not kept.any():
        return None
    cells = items[kept].astype(np.int32), labelers[kept].astype(np.int32)
    return csr_array((values[kept].astype(float), cells), shape=shape)


def confidences_of_labelers(
    found: Mapping[int, tuple[Ints, Floats]], shape: tuple[int, int]
) -> Sparse | None:
    """As `confidence_matrix`, in less memory, from some labelers' items and their values."""
    from scipy.sparse import csc_array  # slow to import

    kept = {at: ~np.isnan(found[at][1]) for at in sorted(found)}
    counts = np.zeros(shape[1] + 1, dtype=np.int32)
    counts[[at + 1 for at in kept]] = list(map(np.count_nonzero, kept.values()))
    if not counts.any():
        return None
    items, values = (np.concatenate([found[at][part][kept[at]] for at in kept]) for part in (0, 1))
    return csc_array((values, items, counts.cumsum(dtype=np.int32)), shape=shape).tocsr()


def confidences_of_table(table: Floats) -> Sparse | None:
    """Build `Evidence.confidences` from items by labelers, with NaN for none."""
    items, labelers = np.nonzero(~np.isnan(table))
    return confidence_matrix(items, labelers, table[items, labelers], (len(table), table.shape[1]))
