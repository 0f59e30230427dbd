"""Setting up a search: which labelers it covers, which sizes, and on which rows.

Stated error rates come with no labeling of the rows, so one that meets them is found here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from votebound_core.committee.greedy import Space
from votebound_core.committee.programs import RATE_TOLERANCE, Problem
from votebound_core.committee.programs.solver import Solver
from votebound_core.committee.rates import Labeling, Rates, estimate_rates
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.errors import InputError
from votebound_core.label_model import LabelModel
from votebound_core.limits import MAX_SEARCHED
from votebound_core.notes import Note, note
from votebound_core.settings import Settings
from votebound_core.wording import listed

MOST_ROWS = 10_000  # distinct ones, past which candidates are compared on a sample
SAMPLE_STREAM = 3  # keeps that sample apart from every other use of the seed
MOST_ROUNDS = 300  # of the search for a labeling that meets the stated error rates
MET = 1e-13  # a labeling meets a limit if it is over by no more than this
MOST_NAMED = 20  # labelers in a message


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """All that the search's jobs need."""

    columns: tuple[int, ...]  # the task's column of each searched labeler
    names: tuple[str, ...]  # and its name
    flipped: tuple[int, ...]  # those columns that are flipped
    problem: Problem
    space: Space
    sampled: bool  # whether `problem` holds only a sample of the rows
    notes: tuple[Note, ...]


def plan_search(
    task: Task,
    training: Training,
    model: LabelModel | None,
    settings: Settings,
    measured: Mask,
    committee: tuple[int, ...] | None = None,
) -> SearchPlan:
    """Plan a search of the measured labelers, or the bound of just the columns in `committee`."""
    columns = np.flatnonzero(measured) if committee is None else np.array(sorted(committee))
    most = len(columns) if committee else (settings.shortlist or MAX_SEARCHED)
    if len(columns) > most and not settings.shortlist:
        raise InputError(
            f"a search covers at most {MAX_SEARCHED} labelers, and there are {len(columns):,}; "
            "set `--shortlist`"
        )
    rates = estimate_rates(task, training, model, settings, measured, columns, most)
    names = tuple(task.labelers[at] for at in rates.columns)
    problem = _problem(task, settings.method, rates, names)
    space, notes = _sizes(settings, len(names))
    if len(names) < len(columns):
        notes.append(note("shortlisted", searched=len(names), labelers=len(columns)))
    may_sample = settings.shortlist and not committee
    sample = _on_a_sample(problem, settings.seed) if may_sample else None
    if sample:
        notes.append(note("sampled", rows=MOST_ROWS))
    return SearchPlan(
        columns=tuple(rates.columns.tolist()),
        names=names,
        flipped=tuple(rates.columns[rates.flipped].tolist()),
        problem=sample or problem,
        space=space,
        sampled=sample is not None,
        notes=tuple(notes),
    )


def _problem(task: Task, method: str, rates: Rates, names: tuple[str, ...]) -> Problem:
    rows, fits = rates.rows, rates.fits
    if task.stated_errors:
        labeling = meet_stated_errors(rows, rates.errors, names)
        fits = labeling is not None
        rows = labeling or rows
    program = "joint" if method == "joint" else "pairwise"
    return Problem(program, rows.votes, rows.mass, rates.errors, rates.shares, fits, rates.limits)


def _sizes(settings: Settings, labelers: int) -> tuple[Space, list[Note]]:
    """The committee sizes to search, cut to what so many labelers allow, and a note if cut."""
    least, most = (3, 3) if settings.method == "triple" else (settings.min_size, settings.max_size)
    largest = labelers if labelers % 2 else labelers - 1
    if largest >= least:
        return Space(labelers, least, min(most, largest)), []
    return Space(labelers, largest, largest), [note("few_labelers", wanted=least, size=largest)]


def _on_a_sample(problem: Problem, seed: int) -> Problem | None:
    """The problem on a random sample of its items, or None if it is quick enough as it is.

    With missing votes or more classes, each candidate costs a pass over the rows. Past some
    thousands of rows that buys nothing, since the rates rest on far fewer gold labels.
    """
    if len(problem.votes) <= MOST_ROWS or problem.has_paper_form:
        return None
    weight = problem.mass.sum(axis=1)
    drawn = np.random.default_rng([seed, SAMPLE_STREAM]).multinomial(
        MOST_ROWS, weight / weight.sum()
    )
    rows = np.flatnonzero(drawn)
    scale = drawn[rows] / MOST_ROWS / weight[rows]
    sample = Labeling(problem.votes[rows], problem.mass[rows] * scale[:, None])
    smaller = replace(problem, votes=sample.votes, mass=sample.mass)
    if not problem.fits:
        return smaller
    # The rates move with the labeling, so that it stays a feasible point.
    spare = problem.errors - Labeling(problem.votes, problem.mass).wrong()
    shares = None if problem.shares is None else sample.mass.sum(axis=0)
    return replace(smaller, errors=sample.wrong() + spare, shares=shares)


def meet_stated_errors(
    rows: Labeling[Codes], limits: Floats, names: Sequence[str]
) -> Labeling[Codes] | None:
    """Find a labeling under which no labeler exceeds its limit. Raise if none can exist.

    This mixes weighted votes (column generation): a small program finds the best mix so far, and
    its dual values weight the labelers for the next vote. It returns None if that does not settle.
    """
    _check_pairs(rows, limits, names)
    weight = rows.mass.sum(axis=1)
    weights = np.full(len(limits), 1 / len(limits))
    tried: list[Floats] = []
    excess: list[Floats] = []
    for _ in range(MOST_ROUNDS):
        tried.append(weights)
        excess.append(Labeling(rows.votes, _vote(rows, weights) * weight[:, None]).wrong() - limits)
        if weights @ excess[-1] > RATE_TOLERANCE:  # no labeling does better by these weights
            culprits = [names[at] for at in np.flatnonzero(weights > RATE_TOLERANCE).tolist()]
            raise InputError(
                f"the quoted error rates of {listed(culprits, MOST_NAMED)} cannot all hold: "
                "these labelers disagree more often than their quotes allow"
            )
        worst, mix, weights = _best_mix(np.array(excess).T)
        if worst <= MET:
            blend = sum(mix[at] * _vote(rows, tried[at]) for at in np.flatnonzero(mix > 0))
            return Labeling(rows.votes, blend * weight[:, None])
    return None


def _check_pairs(rows: Labeling[Codes], limits: Floats, names: Sequence[str]) -> None:
    """The commonest contradiction has the plainest explanation, so look for it first."""
    weight = rows.mass.sum(axis=1)
    cast = rows.votes != NONE
    for first in range(len(limits) - 1):
        later = slice(first + 1, None)
        both_vote = cast[:, later] & cast[:, [first]]
        differ = both_vote & (rows.votes[:, later] != rows.votes[:, [first]])
        conflict = np.einsum("i,ij->j", weight, differ)
        over = conflict - limits[later] - limits[first]
        if over.max() > RATE_TOLERANCE:
            at = int(over.argmax())
            raise InputError(
                f"the quoted error rates of {names[first]} and {names[first + 1 + at]} cannot "
                f"both hold: they disagree on {conflict[at]:.1%} of the items, but their quotes "
                f"add up to {conflict[at] - over[at]:.1%}"
            )


def _vote(rows: Labeling[Codes], weights: Floats) -> Floats:
    """The labeling with the least weighted error, as an indicator of each row's class."""
    n_classes = rows.mass.shape[1]
    score = np.zeros((len(rows.votes), n_classes + 1))  # no vote, coded -1, lands in the last
    everyone: Ints = np.arange(len(score))
    for labeler in np.flatnonzero(weights):
        score[everyone, rows.votes[:, labeler]] += weights[labeler]
    return np.eye(n_classes)[score[:, :-1].argmax(axis=1)]


def _best_mix(excess: Floats) -> tuple[float, Floats, Floats]:
    """Mix labelings, which are the columns, so that the worst excess over a limit is the least.

    Return that excess, each labeling's share in the mix, and each labeler's dual value.
    """
    labelers, count = excess.shape
    # The last column is 1 less the worst excess, which keeps it positive.
    matrix = np.block([[excess, np.ones((labelers, 1))], [np.ones((1, count)), np.zeros((1, 1))]])
    solver = Solver(matrix, np.eye(count + 1)[-1])
    high = np.ones(labelers + 1)
    solver.maximise(np.append(np.full(labelers, -np.inf), 1.0), high, feasible=True)
    values, weights = solver.point(), solver.duals()
    mix = values[:-1] / values[:-1].sum()
    return float((excess @ mix).max()), mix, np.abs(weights[:-1])
