"""Choosing the program for a problem.

Every program has its `problem`, and `value(members)`: a committee's worst-case error, or None if
its rates contradict each other.
"""

from dataclasses import replace

from votebound_core.committee.programs import Problem
from votebound_core.committee.programs.general import General
from votebound_core.committee.programs.two_class import Joint, Pairwise
from votebound_core.data.votes import NONE

Program = Pairwise | Joint | General


def has_paper_form(problem: Problem) -> bool:
    """Whether the problem has two classes and nothing missing, which allows smaller programs."""
    complete = problem.shares is None and problem.votes.min() > NONE
    return bool(problem.mass.shape[1] == 2 and complete)


def program_for(problem: Problem) -> Program:
    """The program for searching a problem."""
    if problem.program == "pairwise":
        return Pairwise(problem)
    return Joint(problem) if has_paper_form(problem) else General(problem)


def worst_case_error(problem: Problem, members: tuple[int, ...]) -> float | None:
    """One committee's value from a fresh model, so that no earlier solve shows in its last bits."""
    own = replace(problem, votes=problem.votes[:, members], errors=problem.errors[list(members)])
    program = program_for(own) if len(members) % 2 else General(own)
    value = program.value(tuple(range(len(members))))
    return None if value is None else round(value, 12)


def pair_seconds(problem: Problem) -> float:
    """Roughly what a candidate of size 5 costs to screen or solve. It serves only to size jobs."""
    rows, n_classes = problem.mass.shape
    if has_paper_form(problem):
        return (3e-6 if problem.fits else 3e-5) + 1e-10 * rows
    if not problem.fits:  # then every program is screened whole
        return 4e-5 + 1.5e-8 * rows * min(n_classes, 10)
    return 2e-5 + 1.2e-9 * rows if n_classes == 2 else 4e-5 + 1e-8 * rows * min(n_classes, 5)
