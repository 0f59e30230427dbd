"""Whether a mark such as `NA` or -1 stands for a missing value or is a class."""

from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Mask
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import MARKERS, NULLS, UNDECIDABLE_MARKS, fold, is_number, listing, number
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.table import Column, VoteCells

_MINUS_ONE = (
    Suggestion("if -1 is a class", abstain=("",)),
    Suggestion("if it means none", abstain=("-1",)),
)
# A mark is a class if it gets this much more of the votes on its own gold rows than on the others.
_GAP = 0.2
_GAP_FOR_MINUS_ONE = 0.35  # labelers may also abstain on the hard items, which have no gold
_STANDARD_ERRORS = 4  # by which a single labeler's gap must beat chance
_COMPARED_CELLS = 200_000


def class_or_nothing(columns: Sequence[Column], key: str, classes: Set[str]) -> DoubtError:
    """Return the error for a value that could be either."""
    spelled = {k: value for c in columns for k, value in zip(c.keys, c.values, strict=True)}
    marks = [spelled[each] for each in (key, "-1") if each in spelled]
    return DoubtError(
        f"{next(c for c in columns if key in c.keys).first({key})}, which may be a class or none",
        Suggestion("if it means none", abstain=tuple(marks)),
        Suggestion("if not", classes=tuple(spelled.get(k, k) for k in sorted({*classes, key}))),
    )


def mark_for_no_label(
    gold: Column, rows: Mask, votes: VoteCells, classes: Set[str], ask: bool
) -> str | None:
    """Return the commonest key in these gold rows that stands for no label, if there is one.

    A doubtful one is an error if the user may be asked, and otherwise stays a class.
    """
    rows = rows & ~gold.empty()
    counts = np.bincount(gold.index[rows], minlength=len(gold.values))
    held = [gold.keys[at] for at in np.argsort(-counts, kind="stable") if counts[at]]
    marks = MARKERS | UNDECIDABLE_MARKS
    others = set(held) - marks
    among_numbers = bool(others) and all(map(is_number, others))
    # With no empty cell, a word such as `None` may be how this file says "no label".
    may_fill_gaps = len(others) > 1 and not gold.empty().any()
    for key in (key for key in held if key in marks and key not in classes):
        voted_for = _is_voted_for(key, gold, rows, votes, _GAP)
        if voted_for is False and (among_numbers or key in NULLS | UNDECIDABLE_MARKS):
            return key
        if ask and not voted_for and (voted_for is None or may_fill_gaps):
            raise class_or_nothing([gold], key, others)
    return None


def _is_voted_for(key: str, gold: Column, rows: Mask, votes: VoteCells, gap: float) -> bool | None:
    """Say whether the labelers' use of a value goes with the gold's, as it would for a class.

    For half of them, its share of their votes must differ by `gap` between the rows with that
    gold and the other gold rows. The answer is None if only a few labelers' shares plainly do.
    """
    sides = (gold.holds({key}), ~gold.holds({key, ""}))
    samples = [votes.sample(rows & side, _COMPARED_CELLS) for side in sides]
    cells = [(s.labelers, which) for s in samples for which in (s.holds({key}), ~s.holds({""}))]
    counts = np.array([np.bincount(who, which, len(votes.labelers)) for who, which in cells])
    here, cast_here, there, cast_there = counts.sum(axis=1)
    if not cast_here or not cast_there:
        return bool(here > cast_here / 2)
    is_overall = here / cast_here - there / cast_there > gap
    here, cast_here, there, cast_there = counts[:, counts[1] * counts[3] > 0]
    gaps = np.abs(here / cast_here - there / cast_there)
    # Inverted labelers hide the gap in all votes together, so each one's own must beat chance.
    share = (here + there) / (cast_here + cast_there)
    errors = np.sqrt(share * (1 - share) * (1 / cast_here + 1 / cast_there))
    plain = np.sum(gaps > np.maximum(gap, _STANDARD_ERRORS * errors))
    if (is_overall and np.sum(gaps > gap) >= len(gaps) / 2) or plain > len(gaps) / 2:
        return True
    return None if plain else False


def check_minus_one_in_gold(gold: Column, votes: VoteCells) -> None:
    """Refuse gold in which -1, the default for no label, may well be a class."""
    marked = gold.holds({"-1"})
    if marked.any() and "" in gold.values:
        raise DoubtError(f"{gold.first({'-1'})}, and other items have no label at all", *_MINUS_ONE)
    enough = min(marked.sum(), (~marked).sum()) >= FEW_ITEMS // 2
    if enough and _is_voted_for("-1", gold, ~gold.empty(), votes, _GAP_FOR_MINUS_ONE):
        cause = f"{gold.first({'-1'})}, and the labelers tend to vote -1 on just those items"
        raise DoubtError(cause, *_MINUS_ONE)


def check_minus_one_in_votes(votes: VoteCells, classes: Sequence[str]) -> None:
    """Refuse votes of -1 where the other classes suggest that it is one too."""
    keys = list(map(fold, classes))
    is_likely = keys == ["1"] or any((number(key) or 0) < -1 for key in keys)
    if is_likely and any("-1" in column.keys for column in votes.columns):
        raise DoubtError(f"some votes are -1, and the others are {listing(classes)}", *_MINUS_ONE)
