"""Everything that comes before the search: the choice of method, and the label model."""

from dataclasses import dataclass, replace

import numpy as np

from votebound_core.committee.rates import measured_labelers
from votebound_core.committee.space import SearchPlan, plan_search
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, votes_per_labeler
from votebound_core.errors import InputError, NotApplicableError
from votebound_core.label_model import LabelModel, fit_label_model
from votebound_core.notes import Note, note
from votebound_core.settings import COMMITTEE_METHODS, Settings

DENSE = 0.75  # the share of cells with a vote from which a few labelers cover enough


@dataclass(frozen=True, eq=False)
class Plan:
    """What is learned before the search. Only the committee methods have a search."""

    method: str
    reason: Note
    model: LabelModel | None
    notes: tuple[Note, ...]
    search: SearchPlan | None = None


def prepare(
    task: Task, training: Training, settings: Settings, committee: tuple[int, ...] | None = None
) -> Plan:
    """Plan a task. With `committee` (the task's columns), plan the bound of just those labelers."""
    require_gold(task)
    method, reason = _choose_method(task, training, settings, committee is not None)
    measured, notes = measured_labelers(task, training)
    model = None
    # Where every row is gold, a committee that was asked for needs no model but as a rival.
    counted = settings.method in COMMITTEE_METHODS and (training.gold != NONE).all()
    if not task.stated_errors and (settings.audit or not counted):
        model = fit_label_model(
            training.evidence, training.gold, training.n_classes, training.corrections
        )
    if method not in COMMITTEE_METHODS:
        return Plan(method, reason, model, notes)
    if committee is None and not measured.any():
        raise InputError(" ".join(["no labeler can be measured.", *map(Note.text, notes)]))
    chosen = replace(settings, method=method)
    search = plan_search(task, training, model, chosen, measured, committee)
    return Plan(method, reason, model, (*notes, *search.notes), search)


def require_gold(task: Task) -> None:
    if task.stated_errors is not None or (task.gold != NONE).any():
        return
    if task.corrections is not None and not task.roles.gold:
        raise InputError(
            "there are no gold labels, only true labels that were not drawn at random, such as "
            "corrections or a review's batches; `votebound sample FILE -n 100` draws rows to label"
        )
    if task.roles.gold:
        raise InputError(
            f"there are no gold labels in {' or '.join(task.roles.gold)}. Fill in the true class "
            "of some random rows there; `votebound sample FILE -n 100` draws such rows"
        )
    raise InputError(
        "there are no gold labels. Put the true class of some random rows in a column named "
        "`label`, or use `--label` or `--gold`; `votebound sample FILE -n 100` draws the rows "
        "to label. Or quote each labeler's error with `--error-rates`"
    )


def _choose_method(
    task: Task, training: Training, settings: Settings, given: bool
) -> tuple[str, Note]:
    """Return the method to use, and why. `given` says that the user has named the committee."""
    method, reason = settings.method, note("asked_for")
    if method == "auto":
        method, reason = _automatic_method(task, training, settings, given)
    if task.stated_errors and method not in COMMITTEE_METHODS:
        raise InputError(f"`--method {method}` learns from gold labels, not from `--error-rates`")
    if method in ("triple", "pairwise") and training.n_classes > 2:
        raise NotApplicableError(
            f"`--method {method}` is for two classes, but there are {training.n_classes}; "
            "use joint or weighted"
        )
    return method, reason


def _automatic_method(
    task: Task, training: Training, settings: Settings, given: bool
) -> tuple[str, Note]:
    if given:
        return "joint", note("tightest_bound")
    if task.prices or settings.max_cost is not None:
        return "cascade", note("priced" if task.prices else "cost_limited")
    if task.stated_errors:
        return "joint", note("tightest_from_quotes")
    cast = votes_per_labeler(training.votes)
    filled = float(cast.sum() / max(1, len(training.votes) * np.count_nonzero(cast)))
    if filled < DENSE:
        return "weighted", note("sparse_votes", filled=filled)
    return "joint", note("dense_votes", filled=filled)
