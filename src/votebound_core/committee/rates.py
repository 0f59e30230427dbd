"""The labelers' error rates and flips, as the programs take them.

Rates are read from a labeling of the rows. `plugin` takes the gold rows alone, as the paper does.
`pooled` takes all rows, with the label model's probabilities where there is no gold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from votebound_core.committee.programs import SLAB
from votebound_core.data.evidence import Evidence
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import (
    NONE,
    Codes,
    Floats,
    Ints,
    Mask,
    SparseVotes,
    Votes,
    cast_votes,
    dense,
    distinct_rows,
    flip,
    originals,
    sparse_votes,
    take_columns,
    votes_per_labeler,
)
from votebound_core.label_model import LabelModel
from votebound_core.notes import Note, note
from votebound_core.settings import Settings

# With more classes, constraints on their shares make the programs far larger for little gain.
MOST_CLASSES_WITH_SHARES = 10
MASS_BYTES = 8  # against one for a vote

VoteTable = TypeVar("VoteTable", bound=Votes, covariant=True)


@dataclass(frozen=True, eq=False)
class Labeling(Generic[VoteTable]):
    """Rows of votes, and the mass of each row and true class."""

    votes: VoteTable
    mass: Floats

    def wrong(self) -> Floats:
        """For each labeler, the mass on which it casts a wrong vote."""
        return self._summed(self.mass.sum(axis=1, keepdims=True) - self.mass)

    def cast(self) -> Floats:
        """For each labeler, the mass on which it votes."""
        return self._summed(self.mass.sum(axis=1, keepdims=True))

    def silent_errors(self) -> Floats:
        """For each labeler, the mass on which it is silent and the commonest class is not true."""
        missed = self.mass[:, 1:].sum(axis=1, keepdims=True)
        return missed.sum() - self._summed(missed)

    def _summed(self, cost: Floats) -> Floats:
        """Add up what each labeler's votes cost. `cost` is rows by classes, or one for each row."""
        cost = np.broadcast_to(cost, self.mass.shape)
        total = np.zeros(self.votes.shape[1])
        if isinstance(self.votes, SparseVotes):
            items, labelers, codes = cast_votes(self.votes)
            return total + np.bincount(labelers, cost[items, codes], len(total))
        for start in range(0, len(cost), SLAB):
            rows = slice(start, start + SLAB)
            table = np.pad(cost[rows], ((0, 0), (1, 0)))  # no vote, coded -1, costs nothing
            first_class = np.arange(1, table.size, table.shape[1])[:, None]
            total += table.take(first_class + self.votes[rows]).sum(axis=0)
        return total

    def flips(self) -> Mask:
        """The labelers that are wrong on more than half of the votes that they cast."""
        return 2 * self.wrong() > self.cast() + 1e-12

    def merged(self, votes: Codes) -> "Labeling[Codes]":
        """The same labeling with other votes on its rows, and one row for each distinct one."""
        rows, position, _ = distinct_rows(votes)
        mass = [np.bincount(position, column, len(rows)) for column in self.mass.T]
        return Labeling(rows, np.column_stack(mass))


def gold_labeling(training: Training) -> Labeling[Votes]:
    """The gold rows alone, from which `plugin` reads its rates."""
    known = training.gold != NONE
    mass = np.eye(training.n_classes)[training.gold[known]] / known.sum()
    return Labeling(training.votes[known], mass)


def full_labeling(training: Training, model: LabelModel | None) -> Labeling[Votes]:
    """All rows: gold rows keep their label, and others get the model's class probabilities.

    With no model the others are spread evenly, and only the rows' total masses mean anything.
    """
    rows = training.votes
    n_classes = training.n_classes
    position: Ints = np.arange(len(rows))
    # Merging equal rows takes a sort, which pays only where the masses would outweigh the votes.
    if not isinstance(rows, SparseVotes) and MASS_BYTES * n_classes > rows.shape[1]:
        rows, position, _ = distinct_rows(rows)
    known = training.gold != NONE
    cells = position[known] * n_classes + training.gold[known]
    mass = np.bincount(cells, minlength=len(rows) * n_classes).reshape(-1, n_classes).astype(float)
    unknown = np.bincount(position[~known], minlength=len(rows))[:, None]
    if model and unknown.any():
        mass += unknown * model.probabilities(Evidence(rows))
    else:
        mass += unknown * (1 / n_classes)
    return Labeling(rows, mass / len(known))


@dataclass(frozen=True, eq=False)
class Rates:
    """Estimates for some labelers, whose votes here are as the programs see them."""

    columns: Ints  # the labelers' columns in the task
    rows: Labeling[Codes]  # all training rows, with equal ones merged
    fits: bool  # whether the rates were read from that labeling
    errors: Floats
    flipped: Mask
    shares: Floats | None  # of each class, where the programs fix them
    limits: bool  # whether `errors` are upper limits rather than estimates


def measured_labelers(task: Task, training: Training) -> tuple[Mask, tuple[Note, ...]]:
    """Say which labelers have an error rate to go by, with notes that name the rest."""
    silent = votes_per_labeler(task.votes) == 0
    if task.stated_errors:
        unknown, why = np.array([rate is None for rate in task.stated_errors]), "unquoted"
    else:
        unknown, why = votes_per_labeler(training.votes[training.gold != NONE]) == 0, "unmeasured"
    notes = tuple(
        note(code, labelers=[task.labelers[at] for at in np.flatnonzero(who)])
        for who, code in ((silent, "never_votes"), (unknown & ~silent, why))
        if who.any()
    )
    return (votes_per_labeler(training.votes) > 0) & ~unknown, notes


def estimate_rates(
    task: Task,
    training: Training,
    model: LabelModel | None,
    settings: Settings,
    measured: Mask,
    columns: Ints,
    most: int,
) -> Rates:
    """Estimate the rates of the labelers in `columns`, or of the `most` that do best alone.

    The method in `settings` is not `auto`.
    """
    whole = full_labeling(training, model)
    stated = task.stated_errors
    fits = bool(settings.estimator == "pooled" or stated or (training.gold != NONE).all())
    source = whole if fits else gold_labeling(training)
    fill_silence = settings.method != "joint"  # `pairwise` has no place for a missing vote
    flipped = np.zeros(len(measured), dtype=bool)
    if len(training.order) == 2 and not stated:
        flipped[columns] = _only(source, columns).flips() & measured[columns]
    if len(columns) > most:
        columns = _shortlist(task, whole, source, columns, flipped[columns], fill_silence, most)
    known, flipped = measured[columns], flipped[columns]
    rows = _as_seen(whole, columns, flipped, fill_silence)
    shares = None
    if stated:
        errors = _stated_limits(stated, whole, columns, fill_silence)
    else:
        rated = rows if fits else _as_seen(source, columns, flipped, fill_silence)
        errors = rated.wrong()
        may_fix_shares = not fill_silence and training.n_classes <= MOST_CLASSES_WITH_SHARES
        if may_fix_shares and (votes_per_labeler(whole.votes)[measured] < len(whole.mass)).any():
            shares = rated.mass.sum(axis=0)
    limits = bool(stated) or not known.all()
    return Rates(columns, rows, fits, np.where(known, errors, 1.0), flipped, shares, limits)


def _shortlist(
    task: Task,
    whole: Labeling[Votes],
    source: Labeling[Votes],
    columns: Ints,
    flipped: Mask,
    fill_silence: bool,
    size: int,
) -> Ints:
    """Return the `size` columns that do best alone, with exact copies last.

    Where a labeler is silent, the commonest class answers for it. No sparse table is made dense.
    """
    own = _only(source, columns)
    if task.stated_errors:
        alone = _stated_limits(task.stated_errors, whole, columns, fill_silence)
        if not fill_silence:  # otherwise the limits cover the silence already
            alone += own.silent_errors()
    else:
        wrong = own.wrong()
        alone = np.where(flipped, own.cast() - wrong, wrong) + own.silent_errors()
    votes = take_columns(whole.votes, columns)
    if isinstance(votes, SparseVotes):
        items, labelers, codes = cast_votes(votes)
        codes = codes ^ flipped[labelers]
        kept = codes > 0 if fill_silence else slice(None)
        votes = sparse_votes(items[kept], labelers[kept], codes[kept], votes.shape)
    else:
        votes = _changed(votes, flipped, fill_silence)
    copy = originals(votes) != np.arange(len(columns))
    return columns[np.sort(np.lexsort((alone.round(12), copy))[:size])]


def _only(labeling: Labeling[Votes], columns: Ints) -> Labeling[Votes]:
    return Labeling(take_columns(labeling.votes, columns), labeling.mass)


def _as_seen(
    labeling: Labeling[Votes], columns: Ints, flipped: Mask, fill_silence: bool
) -> Labeling[Codes]:
    return labeling.merged(
        _changed(dense(take_columns(labeling.votes, columns)), flipped, fill_silence)
    )


def _changed(votes: Codes, flipped: Mask, fill_silence: bool) -> Codes:
    """Apply the flips. With `fill_silence`, no vote becomes a vote for the commoner class."""
    votes = flip(votes, flipped) if flipped.any() else votes
    return np.maximum(votes, 0) if fill_silence else votes


def _stated_limits(
    stated_errors: tuple[float | None, ...],
    rows: Labeling[Votes],
    columns: Ints,
    fill_silence: bool,
) -> Floats:
    limits = np.array([stated_errors[at] or 0.0 for at in columns])
    if fill_silence:  # each vote filled in may be wrong too
        limits += np.maximum(1 - _only(rows, columns).cast(), 0)
    return limits


@dataclass(frozen=True)
class RatesAlone:
    """What error rates alone prove of a two-class committee of odd size.

    These are the paper's Propositions 1 to 3, in that order.
    """

    majority: float  # the most that its majority can err
    median: float  # what the majority errs if mistakes are nested; never above `majority`
    best_single: float  # the least worst-case error of any rule that knows only the rates


def rates_alone(errors: Sequence[float]) -> RatesAlone:
    """Work out those three figures.

    A majority of n is wrong only where m = (n + 1) / 2 members are. Without the j worst members,
    m - j of the rest are still wrong there, so its error is at most their summed rates over m - j.
    The least of these limits is attained, and for n equal rates e it is 2en/(n+1).
    """
    rates, needed = sorted(errors), (len(errors) + 1) // 2
    limits = (sum(rates[: len(rates) - j]) / (needed - j) for j in range(needed))
    return RatesAlone(min(1.0, *limits), rates[needed - 1], rates[0])
