"""What is known about some rows apart from their true labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from votebound_core.data.votes import Ints, Mask, Votes, recode, row_blocks, take_columns


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a rule may learn from, or predict from, on some rows: today, the labelers' votes.

    Take parts of it only through these methods. Then whatever else it comes to hold stays aligned
    with the votes, and leaves the training rows together with an audit row's votes.
    """

    votes: Votes

    @property
    def n_labelers(self) -> int:
        return self.votes.shape[1]

    def __len__(self) -> int:
        return len(self.votes)

    def __getitem__(self, rows: slice | Ints | Mask) -> "Evidence":
        return Evidence(self.votes[rows])

    def of_labelers(self, columns: Sequence[int] | Ints) -> "Evidence":
        """Keep just these distinct labelers, in this order."""
        return replace(self, votes=take_columns(self.votes, columns))

    def recoded(self, order: tuple[int, ...]) -> "Evidence":
        """Renumber the classes by their place in `order`. A class that it lacks becomes no vote."""
        return replace(self, votes=recode(self.votes, order))

    def row_blocks(self, extra_columns: int = 0) -> Iterator[slice]:
        """Cut the rows into blocks that are small enough to work on at once."""
        return row_blocks(self.votes, extra_columns)
