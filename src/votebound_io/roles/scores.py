"""Which columns hold scores, and which class a high score stands for."""

import math
from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Floats, Mask
from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.cells import (
    MARKERS,
    blank_keys,
    fold,
    is_fraction,
    is_number,
    listing,
    number,
    option,
)
from votebound_io.options import ReadOptions
from votebound_io.roles.classes import is_refusal
from votebound_io.table import Column, SampledCells, VoteCells


def check_no_scores(votes: VoteCells, allowed: Set[str]) -> None:
    """Refuse a fraction that is neither a gold label nor a way to abstain."""
    for column in votes.columns:
        if scores := {key for key in column.keys if key not in allowed and is_fraction(key)}:
            or_ignore = f", or {option('ignore', column.name)}" if len(votes.columns) > 1 else ""
            raise InputError(
                f"{column.first(scores)}, which looks like a score; pass `--threshold` to turn "
                f"scores into votes, or `--classes` to say which values are classes{or_ignore}"
            )


def scored_columns(
    cells: VoteCells, classes: Sequence[str], options: ReadOptions
) -> frozenset[Column]:
    """Find the columns of scores. A score can look like a vote, so a rule names those it knows."""
    if not math.isfinite(options.threshold or 0):
        raise InputError(f"`--threshold` must be a finite number, not {options.threshold}")
    if len(classes) != 2:
        raise InputError(f"`--threshold` needs two classes, not {listing(classes)}")
    known = set(names.positions(options.scored, cells.labelers)) - {None}
    if known and cells.item_of is not None:
        return frozenset(cells.columns)
    votes = blank_keys(options.abstain).union(map(fold, classes))
    return frozenset(c for at, c in enumerate(cells.columns) if at in known or has_scores(c, votes))


def has_scores(column: Column, votes: Set[str]) -> bool:
    return any(key not in votes and is_number(key) for key in column.keys)


def score_classes(votes: VoteCells, labels: Column | None, options: ReadOptions) -> set[str]:
    """Return the two classes that a threshold chooses between."""
    keys = set() if labels is None else set(labels.keys) - {""}
    if len(keys) < 2:
        keys = _classes_of_plain_votes(votes, keys, options) or keys
    if keys <= {"0", "1"}:
        return {"0", "1"}
    if len(keys) != 2:
        raise InputError(
            f"`--threshold` needs two classes, but found {listing(sorted(keys))}; name them with "
            "`--classes`, lowest first"
        )
    return keys


def _classes_of_plain_votes(votes: VoteCells, known: Set[str], options: ReadOptions) -> set[str]:
    """Return the values of a column that has just two, with the known ones among them."""
    blank = blank_keys(options.abstain) | MARKERS
    held = [{k for k in set(c.keys) - blank if not is_refusal(k, known)} for c in votes.columns]
    pairs = [keys for keys in held if len(keys) == 2 and known <= keys]
    for may_be_a_score in (is_number, is_fraction):  # two words are surer than two whole numbers
        for keys in pairs:
            if not any(map(may_be_a_score, keys)):
                return keys
    return set()


def low_and_high(
    votes: VoteCells, labels: Column | None, rows: Mask, classes: tuple[str, str], threshold: float
) -> tuple[str, str]:
    """Put last the class that goes with high scores in the gold, or else in the plain votes."""
    first, second = map(fold, classes)
    if is_number(first) and is_number(second):
        return classes
    covariance = 0.0
    if labels is not None:
        leaning = labels.holds({second}).astype(float) - labels.holds({first})
        covariance = _covariance(votes.sample(rows & ~labels.empty()), leaning, threshold)
    if not covariance:
        sample = votes.sample(rows)
        for_second = sample.holds({second}).astype(float) - sample.holds({first})
        leaning = np.bincount(sample.items, for_second, votes.n_items).astype(float)
        covariance = _covariance(sample, leaning, threshold)
    if covariance:
        return classes if covariance > 0 else classes[::-1]
    raise InputError(
        "cannot tell which class a high score stands for; name that one last, with "
        f"{option('classes', *classes)} or {option('classes', *classes[::-1])}"
    )


def _covariance(sample: SampledCells, leaning: Floats, threshold: float) -> float:
    """Return a multiple of the covariance between a score's being high and its item's leaning."""
    numbers = [None if key == "-1" else number(key) for key in sample.keys]
    scores = np.array(numbers, dtype=float)[sample.codes]
    scored = ~np.isnan(scores)
    high = scores[scored] >= threshold
    leaning = leaning[sample.items[scored]]
    return float(len(high) * leaning[high].sum() - high.sum() * leaning.sum())
