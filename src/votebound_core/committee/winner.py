"""Turning the search's winner into a rule, with its worst case, its probabilities and its ties."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from votebound_core.committee.greedy import Committee, Found
from votebound_core.committee.rates import Labeling, measured_labelers
from votebound_core.committee.search import worst_case_error
from votebound_core.committee.space import SearchPlan, plan_search
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, dense, flip, plurality, take_columns
from votebound_core.errors import InputError
from votebound_core.label_model import LabelModel, fit_to_shares, from_error_rates
from votebound_core.notes import Note, note
from votebound_core.rules.committee import CommitteeRule, committee_rule
from votebound_core.settings import Settings

# A committee is compared with the label model on a sample that fits within both of these.
COMPARED_ROWS = 20_000
COMPARED_CELLS = 200_000  # rows times classes

SMALL_PART = 0.05  # of the label model's lead over a constant answer

FEWEST_TIED = 3  # runners-up that are about as good as the winner, for a note to say so
TIE_ROWS = 2000  # on which two committees' answers are compared


@dataclass(frozen=True, eq=False)
class Winner:
    rule: CommitteeRule
    worst_case_error: float | None
    shortfall: float | None  # the label model's estimate of its own lead over the committee
    notes: tuple[Note, ...]
    at_stake: float = 1.0  # the model's estimate of its lead over always answering one class

    def about_as_good(self, limit: float) -> bool:
        """Whether the shortfall is within the limit, and is a small part of what is at stake.

        Where a class is rare, one point of accuracy can be the whole class.
        """
        return (self.shortfall or 0) <= min(limit, SMALL_PART * self.at_stake)


def winning_committee(
    task: Task,
    training: Training,
    settings: Settings,
    method: str,
    model: LabelModel | None,
    search: SearchPlan,
    found: Found,
    rival: LabelModel | None,
) -> Winner:
    """`model` is the one that the search went by, and `rival` is that of all the evidence."""
    if found.members is None:
        raise InputError(
            "no committee of the size asked for has error rates that agree with its votes; "
            "use `--estimator pooled`, a smaller `--min-size` or more gold labels"
        )
    members = found.members
    columns = tuple(search.columns[at] for at in members)
    rule = committee_rule(task, training.order, columns, search.flipped, method)
    if search.sampled:  # the winner's own figure uses every row
        measured = measured_labelers(task, training)[0]
        settings = replace(settings, method=method)
        search = plan_search(task, training, model, settings, measured, columns)
        members = tuple(range(len(columns)))
    worst_case = worst_case_error(search.problem, members)
    notes = [note("rates_contradict")] if worst_case is None else []
    if found.infeasible:
        notes.append(note("infeasible", count=found.infeasible))
    if not task.stated_errors:
        return _compared(Winner(rule, worst_case, None, tuple(notes)), training, rival, columns)
    weights = from_error_rates([task.stated_errors[at] for at in columns], training.n_classes)
    return Winner(structs.replace(rule, weights=weights), worst_case, None, tuple(notes))


def _compared(
    winner: Winner, training: Training, model: LabelModel | None, columns: tuple[int, ...]
) -> Winner:
    """Add the model's lead, and the members' own probabilities, which are fitted to the model's.

    There is no model only where every row is gold.
    """
    count = min(COMPARED_ROWS, COMPARED_CELLS // training.n_classes)
    rows = np.sort(np.random.default_rng(0).permutation(len(training.gold))[:count])
    evidence, gold = training.evidence[rows], training.gold[rows]
    own = evidence.of_labelers(columns)
    probabilities = np.eye(training.n_classes)[gold]
    if model:
        estimated = model.probabilities(evidence)
        best = estimated.max(axis=1)
        chosen = estimated[np.arange(len(rows)), winner.rule.decide(own)[0]]
        at_stake = max(0.0, float(best.mean() - estimated.mean(axis=0).max()))
        winner = replace(winner, shortfall=float((best - chosen).mean()), at_stake=at_stake)
        probabilities[gold == NONE] = estimated[gold == NONE]
    patterns = Labeling(own.votes, probabilities).merged(dense(own.votes))
    weights = fit_to_shares(patterns.votes, patterns.mass)
    return replace(winner, rule=structs.replace(winner.rule, weights=weights))


def tie_notes(training: Training, search: SearchPlan, found: Found) -> Iterator[Note]:
    """Name the runners-up that are within one standard error of the winner, if there are many.

    Where two committees answer differently on a share d of the items, n gold labels measure the
    difference of their errors with a standard error of about the root of d / n.
    """
    if found.members is None or len(found.runners_up) < FEWEST_TIED:
        return
    n_rows = len(training.gold)
    rows = np.random.default_rng(0).choice(n_rows, min(TIE_ROWS, n_rows), replace=False)
    votes = dense(take_columns(training.votes[rows], search.columns))
    votes = flip(votes, np.isin(search.columns, search.flipped))

    def answers(committee: Committee) -> Codes:
        return plurality(votes[:, committee], training.n_classes)[0]

    gold = np.count_nonzero(training.gold != NONE)
    winner = answers(found.members)
    tied = [
        " + ".join(search.names[at] for at in other)
        for other, gap in found.runners_up
        if gap < np.sqrt((answers(other) != winner).mean() / gold)
    ]
    if len(tied) >= FEWEST_TIED:
        yield note("tied", count=len(tied), gold=int(gold), example=tied[0])
