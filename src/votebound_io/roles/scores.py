"""Which columns hold scores, and which class a high score stands for."""

import math
from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Mask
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
from votebound_io.table import Column, VoteCells


def check_no_scores(votes: VoteCells, allowed: Set[str]) -> None:
    """Refuse a fraction that is neither a gold label nor a way to abstain."""
    for column in votes.columns:
        if scores := {key for key in column.keys if key not in allowed and is_fraction(key)}:
            raise InputError(
                f"{column.first(scores)}, which looks like a score; pass `--threshold` to turn "
                "scores into votes, or `--classes` to say which values are classes"
                + (f", or {option('ignore', column.name)}" if votes.columns[1:] else "")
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
    blank = blank_keys(options.abstain)
    keys = set() if labels is None else set(labels.keys) - {""}
    for words in (True, False):  # columns of plain votes name the classes that the gold does not
        for column in votes.columns:
            held = {k for k in set(column.keys) - blank - MARKERS if not is_refusal(k, keys)}
            plain = len(held) == 2 and not any(map(is_number if words else is_fraction, held))
            if len(keys) < 2 and plain and keys <= held:
                keys = held
    if keys <= {"0", "1"}:
        return {"0", "1"}
    if len(keys) != 2:
        raise InputError(
            f"`--threshold` needs two classes, but found {listing(sorted(keys))}; name them with "
            "`--classes`, lowest first"
        )
    return keys


def high_class(
    votes: VoteCells, labels: Column | None, rows: Mask, classes: Sequence[str], threshold: float
) -> str:
    """Return the class that goes with high scores in the gold, or else in the plain votes."""
    first, second = map(fold, classes)
    if is_number(first) and is_number(second):
        return classes[1]
    for by_gold in (True, False) if labels is not None else (False,):
        sample = votes.sample(rows & ~labels.empty() if labels and by_gold else rows)
        numbers = [None if key == "-1" else number(key) for key in sample.keys]
        items, scores = sample.items, np.array(numbers, dtype=float)[sample.codes]
        said = sample.holds({second}).astype(float) - sample.holds({first})
        leaning = np.bincount(items, said, votes.n_items)
        if labels is not None and by_gold:
            leaning = labels.holds({second}).astype(float) - labels.holds({first})
        scored = ~np.isnan(scores)
        high, leaning = scores[scored] >= threshold, leaning[items[scored]]
        if covariance := len(high) * leaning[high].sum() - high.sum() * leaning.sum():
            return classes[int(covariance > 0)]
    raise InputError(
        "cannot tell which class a high score stands for; name that one last, with "
        f"{option('classes', *classes)} or {option('classes', *classes[::-1])}"
    )
