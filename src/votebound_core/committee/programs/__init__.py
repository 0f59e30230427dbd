"""The linear programs whose value is a committee's worst-case error, and ways to solve them.

What the linear programs know of a task, and when a point counts as feasible for them.
"""

from dataclasses import dataclass

from votebound_core.data.votes import Codes, Floats

RESIDUAL = 1e-10  # a point counts as feasible if it misses no constraint by more than this
MARGIN = 1e-6  # taken off its value: the residual times far more than the sum of the dual values
NO_POINT = -1.0  # in place of a value where no feasible point was found; below every true value
BATCH_CELLS = 1 << 20  # about the most numbers in one array, when many programs are built at once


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
