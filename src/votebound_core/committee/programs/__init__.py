"""The linear programs whose value is a committee's worst-case error, and ways to solve them.

Every kind of program is made from a `Problem`. Its `value(members)` is a committee's worst-case
error, or None if the members' rates contradict each other.
"""

from dataclasses import dataclass

from votebound_core.data.votes import NONE, Codes, Floats

RESIDUAL = 1e-10  # a point counts as feasible if it misses no constraint by more than this
# This is taken off such a point's value. Missing the constraints gains at most the residual times
# the sum of the dual values, which is far less.
SAFETY_MARGIN = 1e-6
NO_POINT = -1.0  # in place of a value where no feasible point was found; below every true value
BATCH_CELLS = 1 << 20  # about the most numbers in one array, when many programs are built at once
SLAB = 2048  # rows handled at once: enough for fast matrix products, few enough to stay in cache
RATE_TOLERANCE = 1e-9  # rates that contradict each other by less than this are not ruled out
TINY = 1e-300  # added to a divisor that may be 0


@dataclass(frozen=True, eq=False)
class Problem:
    """Votes and rates of the searched labelers, after flips. Class 0 is the commonest."""

    program: str  # "pairwise" or "joint"
    votes: Codes  # distinct rows by labelers
    mass: Floats  # rows by classes: a labeling of the rows, summing to 1 in all
    errors: Floats  # for each labeler, the share of items on which it casts a wrong vote
    shares: Floats | None  # of each class, where the program fixes them
    fits: bool  # whether `mass` meets `errors` and `shares`, and so is a feasible point
    limits: bool  # whether `errors` are upper limits rather than estimates

    @property
    def has_paper_form(self) -> bool:
        """Whether there are two classes and nothing is missing, which allows smaller programs."""
        complete = self.shares is None and self.votes.min() > NONE
        return bool(self.mass.shape[1] == 2 and complete)
