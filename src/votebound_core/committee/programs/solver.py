"""Solving linear programs with OR-Tools' GLOP."""

from functools import cache
from typing import Any

import numpy as np

from votebound_core.data.votes import Floats, Ints
from votebound_core.errors import SolverError

# Only bounds change between solves, so the last basis stays dual feasible. Presolve and scaling
# would throw it away.
WARM = "use_preprocessing:false use_dual_simplex:true use_scaling:false"
# GLOP's tolerances are absolute, near 1e-8. Larger numbers put them far below the tie tolerance.
SCALE = 1024.0


@cache
def _glop() -> Any:
    """Load OR-Tools, which is slow to import, and which a weighted vote does not need."""
    try:
        from ortools.linear_solver.python import pywraplp
    except ImportError:  # where it was before OR-Tools 10
        from ortools.linear_solver import pywraplp
    return pywraplp.Solver


class Solver:
    """Maximises `gain @ x` over `low <= matrix @ x <= high` and `x >= 0`, for changing bounds.

    Given `groups`, the columns of each group also sum to at most that group's capacity. A group
    joins the model only when it first has capacity, since every solve pays for the whole model.
    """

    def __init__(self, matrix: Floats, gain: Floats, groups: Ints | None = None) -> None:
        self._matrix, self._gain, self._groups = matrix, gain, groups
        self._start(WARM)

    def maximise(
        self, low: Floats, high: Floats, capacity: Floats | None = None, feasible: bool = False
    ) -> float | None:
        """Return the optimum, or None where there is no feasible point.

        With `feasible`, the caller knows of such a point, and the contrary verdict is a failure.
        """
        verdicts = [_glop().OPTIMAL]
        if not feasible:
            verdicts.append(_glop().INFEASIBLE)
        status = self._solve(low, high, capacity)
        if status not in verdicts:  # a stale basis can stall; a cold start with presolve does not
            self._start("")
            status = self._solve(low, high, capacity)
            self._model.SetSolverSpecificParametersAsString(WARM)
        if status not in verdicts:
            raise SolverError(f"OR-Tools could not solve a linear program (status {status})")
        if status == _glop().INFEASIBLE:
            return None  # the objective would read 0.0 here
        return float(self._objective.Value()) / SCALE

    def point(self) -> Floats:
        """After an optimal solve without groups: the columns' values."""
        return np.array([column.solution_value() for column in self._model.variables()]) / SCALE

    def duals(self) -> Floats:
        """After an optimal solve: what a unit more of each row would gain."""
        return np.array([row.dual_value() for row in self._rows])

    def _start(self, parameters: str) -> None:
        self._model = _glop().CreateSolver("GLOP")
        self._model.SetSolverSpecificParametersAsString(parameters)
        self._rows = [self._model.Constraint() for _ in self._matrix]
        self._objective = self._model.Objective()
        self._objective.SetMaximization()
        self._caps: dict[int, Any] = {}  # a variable or a constraint
        self._capacity: Floats | float = 0.0
        if self._groups is None:
            for column in range(len(self._gain)):
                self._add_column(column)

    def _solve(self, low: Floats, high: Floats, capacity: Floats | None) -> int:
        bounds = zip(self._rows, (low * SCALE).tolist(), (high * SCALE).tolist(), strict=True)
        for row, lower, upper in bounds:
            row.SetBounds(lower, upper)
        if capacity is not None:
            changed = np.flatnonzero(capacity != self._capacity)
            caps = (capacity[changed] * SCALE).tolist()
            for group, cap in zip(changed.tolist(), caps, strict=True):
                if group not in self._caps:
                    self._add_group(group)
                self._caps[group].SetUb(cap)
            self._capacity = capacity
        return int(self._model.Solve())

    def _add_group(self, group: int) -> None:
        first, end = np.searchsorted(np.asarray(self._groups), [group, group + 1]).tolist()
        columns = [self._add_column(column) for column in range(first, end)]
        if len(columns) == 1:  # a bound costs far less than a row
            self._caps[group] = columns[0]
            return
        self._caps[group] = total = self._model.Constraint()
        for column in columns:
            total.SetCoefficient(column, 1.0)

    def _add_column(self, column: int) -> Any:
        variable = self._model.NumVar(0.0, np.inf, "")
        self._objective.SetCoefficient(variable, float(self._gain[column]))
        for row, entry in zip(self._rows, self._matrix[:, column].tolist(), strict=True):
            if entry:
                row.SetCoefficient(variable, entry)
        return variable
