"""Each class's share of each slice of a table, and the differences between the slices.

The intervals are those of certificates/shares.py. Their strata come from the votes and confidences
alone, and so depend on no label. A difference is settled if its interval leaves out 0 after
Bonferroni's correction for the number of comparisons.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil, comb

import numpy as np
from msgspec import Struct, field

from votebound_core.certificates.groups import shared_groups
from votebound_core.certificates.randomness import why_not_random, why_not_random_in_slices
from votebound_core.certificates.shares import (
    Share,
    Strata,
    difference_intervals,
    likeliest_classes,
)
from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Slices, Task
from votebound_core.data.votes import NONE, Ints, tally
from votebound_core.errors import InputError
from votebound_core.label_model.confidences import confidence_scores, fit_curves, scaled
from votebound_core.limits import MAX_COMPARISONS, MAX_SHARES, check_limit
from votebound_core.notes import Note, note
from votebound_core.settings import Settings
from votebound_core.wording import slice_name

# The votes that one standard deviation of confidence is worth, as in the label model's prior.
CONFIDENCE_WEIGHT = 0.4
KEPT_VARIANCE = 0.8  # at most; fewer new labels would move the estimate more than they narrow it


class Figure(Struct, frozen=True, kw_only=True):
    """A class's share of a slice, or with `versus` that share less the one of another slice."""

    name: str = field(name="class")
    slice: str
    versus: str | None = None
    estimate: float | None  # None if there is no random gold to rest on
    low: float  # this interval holds by itself
    high: float
    items: int  # for a difference, these two count both slices
    gold_rows: int
    voted: float  # the figure if the votes were taken as right
    simultaneous_low: float | None = None  # these hold for all differences at once
    simultaneous_high: float | None = None
    settled: bool | None = None
    more_labels: int | None = None  # roughly, to halve a share's interval or settle a difference


@dataclass(frozen=True, eq=False)
class Estimates:
    task: Task
    by: str  # the column of slices
    shares: tuple[Figure, ...]
    differences: tuple[Figure, ...]
    comparisons: int  # that the simultaneous intervals allow for
    confidence: float
    notes: tuple[Note, ...]


@dataclass(frozen=True, eq=False)
class _Slice:
    name: str
    items: int
    answered: int
    skipped: int
    strata: Strata
    voted: Ints  # how many rows have each class as their likeliest


def estimate(task: Task, settings: Settings, code: int | None = None) -> Estimates:
    """Give the figures of the class that has this code, or of every class."""
    assert task.slices is not None
    codes = range(len(task.classes)) if code is None else [code]
    _check(task, task.slices, len(codes))
    slices, notes = _slices(task, task.slices, settings)
    # Of two classes, each one's difference is the other's, with the opposite sign.
    comparisons = comb(len(slices), 2) * (1 if len(task.classes) == 2 else len(codes))
    if comparisons > MAX_COMPARISONS:
        notes.append(note("too_many_comparisons", count=comparisons, limit=MAX_COMPARISONS))
        comparisons = 0

    shares, differences = [], []
    for each in codes:
        found = [_SliceShare.of(part, task.classes[each], each, settings) for part in slices]
        shares += [one.figure for one in found]
        for first, second in combinations(found, 2) if comparisons else ():
            differences.append(_difference(first, second, settings.confidence, comparisons))
    return Estimates(
        task=task,
        by=task.slices.column,
        shares=tuple(shares),
        differences=tuple(differences),
        comparisons=comparisons,
        confidence=settings.confidence,
        notes=(*task.notes, *notes),
    )


def _check(task: Task, slices: Slices, n_classes: int) -> None:
    if shared_groups(task) is not None:
        raise InputError(
            f"the gold was drawn by groups of {task.roles.group!r}, and shares need rows that were "
            "drawn one by one. Pass it as `--corrections FILE`, beside a new sample"
        )
    if (task.true_labels() == NONE).all():
        raise InputError(
            "there are no gold labels, and votes alone cannot show a true share. Draw some rows "
            "of each slice with `votebound sample` and `--by`, fill them in, and pass `--gold`"
        )
    check_limit(
        len(slices.names) * n_classes, MAX_SHARES, "shares to give (`--class` takes one class)"
    )


def _slices(task: Task, slices: Slices, settings: Settings) -> tuple[list[_Slice], list[Note]]:
    """Count each slice's strata. Gold that is not random only tells of its own rows."""
    likeliest = _likeliest(task)
    everywhere = why_not_random_in_slices(task, slices.numbers, settings)
    notes = [everywhere] if everywhere else []
    found, withheld, without_gold = [], [], []
    for name, rows in zip(slices.names, slices.rows(), strict=True):
        part = _part(task, rows)
        if everywhere or why_not_random(part, settings):
            withheld.append(slice_name(name))
            no_gold = np.full_like(part.gold, NONE)
            part = replace(part, gold=no_gold, corrections=part.true_labels(), skipped=None)
        elif (part.gold == NONE).all() and (part.true_labels() == NONE).any():
            without_gold.append(slice_name(name))
        strata = Strata.of(part, likeliest[rows])
        answered, skipped = int(strata.answered[0].sum()), int(strata.skipped[0].sum())
        voted = np.bincount(likeliest[rows], minlength=len(task.classes))
        found.append(_Slice(name, len(rows), answered, skipped, strata, voted))
    if withheld and not everywhere:
        notes.append(note("slice_gold_unusual", slices=withheld))
    if without_gold:
        notes.append(note("slices_without_gold", slices=without_gold))
    if unanswered := sum(each.skipped for each in found):
        notes.append(note("rows_skipped_in_slices", count=unanswered))
    return found, notes


def _part(task: Task, rows: Ints) -> Task:
    corrections, skipped = (
        None if each is None else each[rows] for each in (task.corrections, task.skipped)
    )
    return task.with_evidence(
        Evidence(task.votes, task.confidences)[rows],
        gold=task.gold[rows],
        corrections=corrections,
        skipped=skipped,
        groups=None,
    )


def _likeliest(task: Task) -> Ints:
    """Return each row's plurality, in which a surer vote counts for more."""
    evidence, n_classes = Evidence(task.votes, task.confidences), len(task.classes)
    counts = tally(task.votes, n_classes)
    curves, trust = (
        ((), np.zeros(0)) if task.confidences is None else fit_curves(evidence, n_classes)
    )
    if not curves:
        return likeliest_classes(counts)
    curves = scaled(curves, CONFIDENCE_WEIGHT * trust)
    scores = counts.astype(np.float32)
    for rows in evidence.row_blocks(n_classes):
        scores[rows] += confidence_scores(curves, evidence[rows], n_classes)
    return likeliest_classes(scores)


@dataclass(frozen=True, eq=False)
class _SliceShare:
    part: _Slice
    share: Share
    figure: Figure

    @classmethod
    def of(cls, part: _Slice, name: str, code: int, settings: Settings) -> "_SliceShare":
        share = part.strata.share(code)
        low, high = share.interval(settings.confidence)
        margin = (high - low) / 2
        figure = Figure(
            name=name,
            slice=part.name,
            estimate=min(max(share.estimate, low), high) if part.answered or not margin else None,
            low=low,
            high=high,
            items=part.items,
            gold_rows=part.answered,
            voted=int(part.voted[code]) / part.items,
            more_labels=_more_labels([part], margin, margin / 2),
        )
        return cls(part, share, figure)


def _difference(
    first: _SliceShare, second: _SliceShare, confidence: float, comparisons: int
) -> Figure:
    one, other = first.figure, second.figure
    corrected = 1 - (1 - confidence) / comparisons
    (low, high), (lowest, highest) = difference_intervals(
        first.share, second.share, confidence, corrected
    )
    settled = lowest > 0 or highest < 0
    lead = more_labels = None
    if one.estimate is not None and other.estimate is not None:
        lead = min(max(one.estimate - other.estimate, low), high)
        if not settled:
            margin = lead - lowest if lead > 0 else highest - lead
            more_labels = _more_labels([first.part, second.part], margin, abs(lead))
    return Figure(
        name=one.name,
        slice=one.slice,
        versus=other.slice,
        estimate=lead,
        low=low,
        high=high,
        items=one.items + other.items,
        gold_rows=one.gold_rows + other.gold_rows,
        voted=one.voted - other.voted,
        simultaneous_low=lowest,
        simultaneous_high=highest,
        settled=settled,
        more_labels=more_labels,
    )


def _more_labels(parts: list[_Slice], margin: float, wanted: float) -> int | None:
    """Say roughly how many more labels in these slices would shrink a margin to the wanted one.

    With n labels among N rows, a margin goes with the root of 1/n - 1/N. Skipped rows add about
    half their share to it, which no number of labels takes away.
    """
    if not all(part.answered for part in parts):
        return None
    lasting = sum(part.skipped / (part.answered + part.skipped) for part in parts) / 2
    if not lasting < wanted <= margin:
        return None
    shrink = min(KEPT_VARIANCE, ((wanted - lasting) / (margin - lasting)) ** 2)
    more = 0.0
    for part in parts:
        drawn = part.answered + part.skipped
        more += 1 / (shrink / drawn + (1 - shrink) / part.items) - drawn
    return max(1, ceil(more))
