"""What a review must reach."""

from fractions import Fraction
from math import floor

from msgspec import Struct

from votebound_core.review.class_audit import ClassTarget


class Estimate(Struct, frozen=True):
    """How many labels a person must give in all, for the goal or for one with another target."""

    target_error: float | None
    human_labels: int
    min_recall: float | None = None


class Goal(Struct, frozen=True):
    """All of its targets hold together, at its confidence."""

    target_error: float | None
    confidence: float = 0.95
    seed: int = 0
    for_class: ClassTarget | None = None

    @property
    def class_target(self) -> ClassTarget | None:
        """The targets for one class, unless they only waive it."""
        target = self.for_class
        return target if target and (target.recall or target.precision) else None

    def budget(self, n_rows: int) -> int:
        """Return how many of so many labels may be wrong."""
        if self.target_error is None:
            return n_rows
        return floor(Fraction(str(self.target_error)) * n_rows)  # as floats, 0.29 * 100 is under 29

    def is_that_of(self, estimate: Estimate) -> bool:
        recall = self.class_target.recall if self.class_target else None
        return (estimate.target_error, estimate.min_recall) == (self.target_error, recall)
