"""Which labelers give scores, where each one's scale is cut, and what a high score stands for."""

import math
from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Floats, Mask
from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import blank_keys, is_fraction, is_number
from votebound_io.options import ReadOptions
from votebound_io.table import Column, VoteCells

BINARY = frozenset({"0", "1"})  # the classes of scores, where nothing names others
_MOST = 50  # labelers in a suggestion
_ISOLATED = 10  # a score this many times further out than the others' range is off their scale


def scores_of(column: Column, options: ReadOptions, cut: float | Floats) -> Floats:
    """Return each row's exact score, or NaN. `cut` is the labeler's, or that of each row's labeler.

    By default -1 is no score, except on a labeler's own scale that goes below 0.
    """
    scores = column.numbers(blank_keys(options.abstain) - {"-1"})
    if "-1" in blank_keys(options.abstain):
        is_assumed = options.abstain is None and options.threshold is None
        scores[(scores == -1) & ~(is_assumed & np.less_equal(cut, 0))] = np.nan
    return scores


def named_scores(columns: Sequence[Column], classes: Set[str]) -> list[str]:
    """Return the columns `NAME_score` that hold numbers, unless those are the classes or gold."""
    found = []
    for column in columns:
        stem = names.score_of(column.name, ["score"])
        if not stem or stem in (*names.GOLD, "confidence"):
            continue
        numbers = set(filter(is_number, column.keys)) - {"-1"}
        # Gold of 4 and 5 beside ratings from 1 to 5 shows only some of five classes.
        are_votes = numbers <= BINARY if classes <= BINARY else not numbers.isdisjoint(classes)
        if numbers and not are_votes:
            found.append(column.name)
    return found


def scored_labelers(cells: VoteCells, classes: Set[str], options: ReadOptions) -> list[str]:
    """Return the labelers that are said to give scores, and with a threshold any that seem to."""
    said = set(names.positions([*(options.scores or ()), *options.scored], cells.labelers))
    if options.threshold is not None:
        votes = blank_keys(options.abstain) | (BINARY if classes <= BINARY else classes)
        seem = {c for c in cells.columns if any(map(is_number, set(c.keys) - votes))}
        said |= {at for at in range(len(cells.labelers)) if cells.column_of(at) in seem}
    return [name for at, name in enumerate(cells.labelers) if at in said]


def as_scores(votes: VoteCells, keys: Set[str]) -> list[Suggestion]:
    """Suggest that the labelers whose columns hold some numbers among these keys give scores."""
    found = {c for c in votes.columns if any(map(is_number, keys & set(c.keys)))}
    scores = tuple(name for at, name in enumerate(votes.labelers) if votes.column_of(at) in found)
    return [Suggestion("if these are scores", scores=scores)] if 0 < len(scores) <= _MOST else []


def check_no_scores(votes: VoteCells, allowed: Set[str]) -> None:
    """Refuse a fraction that is neither a class nor a way to abstain."""
    others = {key for column in votes.columns for key in column.keys} - allowed
    for column in votes.columns:
        if fractions := set(filter(is_fraction, others.intersection(column.keys))):
            raise DoubtError(
                f"{column.first(fractions)}, which looks like a score",
                *as_scores(votes, others - BINARY),
                otherwise="`--threshold` sets a cut, and `--classes` names the classes",
            )


def find_cut(cells: VoteCells, labeler: str, rows: Mask, options: ReadOptions) -> float:
    """Return the middle of a labeler's scale, as these items' scores show it."""
    at = cells.labelers.index(labeler)
    scores = scores_of(cells.column_of(at), options, cut=0)[cells.rows_of(at, rows)]
    seen = np.unique(scores[np.isfinite(scores)])
    if (seen < 0).sum() == 1:  # a -1 with no other negative score means none
        seen = seen[seen != -1]
    if not len(seen):
        raise InputError(f"{labeler!r} gives no score, as its cells hold no number")
    low, high = seen[[0, -1]].tolist()
    if len(seen) > 3:  # a lone 99 among ratings from 1 to 5 would move the middle
        is_near = np.abs(seen - np.median(seen)) <= _ISOLATED * (seen[-2] - seen[1])
        low, high = seen[is_near][[0, -1]].tolist()
    # An even chance as a probability, a log-probability or a logit. A rare class is far from it.
    even = 0.5 if low >= 0 else math.log(0.5) if high <= 0 else 0.0
    is_usual = (low < 0 or high <= 1) and (seen[0] < even <= seen[-1] or low == high)
    return even if is_usual else (low + high) / 2


def reaches(low: float, high: float, cut: float) -> bool:
    """Say whether a cut is within the range of some scores. Probabilities range from 0 to 1."""
    return low <= cut <= high or 0 <= min(low, cut) <= max(high, cut) <= 1


def check_threshold(cells: VoteCells, scored: Sequence[str], options: ReadOptions) -> None:
    """Refuse a threshold that lies outside the range of some column's scores."""
    outside, cut = [], options.threshold or 0
    for column in dict.fromkeys(cells.column_of(cells.labelers.index(name)) for name in scored):
        scores = scores_of(column, options, cut)
        low, high = np.fmin.reduce(scores), np.fmax.reduce(scores)
        if not reaches(low, high, cut):
            outside.append(f"{column.name!r} ({low:g} to {high:g})")
    if outside:
        raise DoubtError(
            f"`--threshold {cut:g}` is outside the range of {', '.join(outside[:12])}",
            Suggestion("in its place", threshold=None, scores=tuple(scored)),
        )


def low_and_high(
    classes: tuple[str, str], sides: Floats, opinions: Sequence[Floats]
) -> tuple[str, str]:
    """Put last the class that goes with high scores, by the first opinion that tells.

    For each item, `sides` counts its high scores less its low ones, and an opinion counts its
    labels or votes for the second class less those for the first.
    """
    for opinion in opinions:
        said = (opinion != 0) & (sides != 0)
        covariance = said.sum() * (sides @ opinion) - sides[said].sum() * opinion[said].sum()
        if covariance:
            return classes if covariance > 0 else classes[::-1]
    raise DoubtError(
        "cannot tell which class a high score stands for",
        Suggestion(f"if it is {classes[1]!r}", classes=classes),
        Suggestion(f"if it is {classes[0]!r}", classes=classes[::-1]),
    )
