"""Lower bounds on candidates' worst-case errors, which spare most of them an exact solve.

Each is a closed form, or the value of a point that is checked to be feasible. Infinity stands for
a candidate that is proved infeasible. How a point was found never matters for correctness.
"""

from collections.abc import Callable
from typing import Protocol

from votebound_core.data.votes import Floats, Ints

# Given some candidates' positions and their cutoffs, it returns their lower bounds. It may stop
# working on a candidate whose bound has passed its cutoff.
Stage = Callable[[Ints, Floats], Floats]


class Screen(Protocol):
    """Works on some candidates, given as rows of members: a base, and then the pair added to it."""

    @property
    def stages(self) -> list[Stage]:
        """Ever tighter and dearer bounds."""

    def solve(self, at: int) -> float | None:
        """One candidate's exact value."""
