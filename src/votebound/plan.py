"""Everything that comes before the search: the method, the flips, the rates and the shortlist."""

from dataclasses import dataclass, replace

import numpy as np

from votebound.arrays import NONE, Floats, Ints, Mask
from votebound.audit import Training, training_rows
from votebound.choice import choose_method, may_reconsider, search_space, shortlist
from votebound.errors import InputError
from votebound.greedy import Space
from votebound.problem import Problem
from votebound.quotes import meet_quotes
from votebound.rates import Labeling, full_labeling, gold_labeling
from votebound.settings import Settings
from votebound.soft import SoftModel, fit_soft
from votebound.task import Task
from votebound.voting import flip
from votebound.wording import listed

# With more classes, rows for class shares make the programs many times larger for little gain.
MOST_CLASSES_WITH_SHARES = 10


@dataclass(frozen=True, eq=False)
class Plan:
    """What is learned before the search. `weighted` has no search, and so no problem or space."""

    method: str
    reason: str
    order: tuple[int, ...]  # the task's classes, commonest first
    soft: SoftModel | None
    notes: tuple[str, ...]
    columns: tuple[int, ...] = ()  # the task's column of each searched labeler
    names: tuple[str, ...] = ()  # and its name
    flipped: tuple[int, ...] = ()  # those columns that are flipped
    problem: Problem | None = None
    space: Space | None = None


def prepare(task: Task, settings: Settings, committee: tuple[int, ...] | None = None) -> Plan:
    """Plan a search, or with `committee` (the task's columns), the bound of just those labelers."""
    require_gold(task)
    training = training_rows(task, settings)
    method, reason = choose_method(training, settings, task.quotes is not None)
    measured, notes = _measured(task, training)
    # The weights label the other rows, even under `plugin`, whose lower bounds set out from that
    # labeling. Where every row is gold they can still be the answer, or its rival.
    partial = (training.gold == NONE).any()
    wanted = partial or method == "weighted" or settings.audit or may_reconsider(settings)
    soft = None
    if wanted and not task.quotes:
        soft = fit_soft(training.votes, training.gold, training.n_classes)
    plan = Plan(method, reason, training.order, soft, notes)
    if method == "weighted":
        return plan
    if committee is None and not measured.any():
        raise InputError(f"no labeler can be measured. {' '.join(notes)}")
    columns = np.flatnonzero(measured) if committee is None else np.array(sorted(committee))
    rates = _rates(task, training, plan, settings.estimator, measured, columns)
    chosen: Ints = np.arange(len(columns))
    if committee is None:
        chosen = shortlist(rates.rated, rates.rows, rates.errors, settings.shortlist)
    return _with_problem(task, settings, plan, rates, columns, chosen)


def require_gold(task: Task) -> None:
    if task.quotes is None and (task.gold == NONE).all():
        raise InputError(
            "there are no gold labels. Put the true class of some rows in a column named `label` "
            "(or use --label or --gold); `votebound sample FILE -n 100` draws the rows to label. "
            "Or quote each labeler's error with --error-rates"
        )


@dataclass(frozen=True, eq=False)
class _Rates:
    """Estimates for some labelers, whose votes here are as the programs see them."""

    rows: Labeling  # all training rows
    rated: Labeling  # where the rates come from
    errors: Floats
    flipped: Mask
    shares: Floats | None
    limits: bool


def _measured(task: Task, training: Training) -> tuple[Mask, tuple[str, ...]]:
    """Which labelers have an error rate to go by, and notes that name the rest."""
    cast = training.votes != NONE
    silent = ~cast.any(axis=0)
    if task.quotes:
        unknown, why = np.array([quote is None for quote in task.quotes]), "no quoted error rate"
    else:
        unknown = ~cast[training.gold != NONE].any(axis=0)
        why = "no vote on a gold row outside the audit"
    notes = tuple(
        f"Unmeasured, with {reason}: {listed([task.labelers[at] for at in np.flatnonzero(who)])}."
        for who, reason in ((silent, "no votes"), (unknown & ~silent, why))
        if who.any()
    )
    return ~(silent | unknown), notes


def _rates(
    task: Task,
    training: Training,
    plan: Plan,
    estimator: str,
    measured: Mask,
    columns: Ints,
) -> _Rates:
    whole = full_labeling(training, plan.soft)
    exact = estimator == "pooled" or task.quotes or (training.gold != NONE).all()
    source = whole if exact else gold_labeling(training)
    known, fills = measured[columns], plan.method != "joint"
    flipped = np.zeros(len(columns), dtype=bool)
    if len(training.order) == 2 and not task.quotes:
        flipped = Labeling(source.votes[:, columns], source.mass).flips() & known

    def seen(labeling: Labeling) -> Labeling:
        votes = flip(labeling.votes[:, columns], flipped)
        return Labeling(np.maximum(votes, 0) if fills else votes, labeling.mass)

    rows = seen(whole)
    rated = rows if exact else seen(source)
    if task.quotes:
        errors = np.array([task.quotes[at] or 0.0 for at in columns])
        if fills:  # each vote filled in may be wrong too
            errors += np.maximum(1 - Labeling(whole.votes[:, columns], whole.mass).cast(), 0)
    else:
        errors = rated.wrong()
    missing = not fills and (whole.votes[:, measured] == NONE).any()
    fixes = missing and not task.quotes and training.n_classes <= MOST_CLASSES_WITH_SHARES
    shares = rated.mass.sum(axis=0) if fixes else None
    limits = bool(task.quotes) or not known.all()
    return _Rates(rows, rated, np.where(known, errors, 1.0), flipped, shares, limits)


def _with_problem(
    task: Task, settings: Settings, plan: Plan, rates: _Rates, columns: Ints, chosen: Ints
) -> Plan:
    rows = rates.rows.merged(rates.rows.votes[:, chosen])
    fits = rates.rated is rates.rows
    names = tuple(task.labelers[at] for at in columns[chosen])
    if task.quotes:
        labeling = meet_quotes(rows, rates.errors[chosen], names)
        rows, fits = labeling or rows, labeling is not None
    program = "joint" if plan.method == "joint" else "pairwise"
    problem = Problem(
        program, rows.votes, rows.mass, rates.errors[chosen], rates.shares, fits, rates.limits
    )
    space, notes = search_space(plan.method, settings, len(chosen))
    if len(chosen) < len(columns):
        notes.append(
            f"Searched the {len(chosen)} most promising of {len(columns):,} labelers; "
            "--shortlist changes that."
        )
    return replace(
        plan,
        notes=(*plan.notes, *notes),
        columns=tuple(columns[chosen].tolist()),
        names=names,
        flipped=tuple(columns[chosen][rates.flipped[chosen]].tolist()),
        problem=problem,
        space=space,
    )
