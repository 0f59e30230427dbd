"""Whether a mark such as `NA` or -1 stands for a missing value or is a class."""

from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Floats, Mask
from votebound_core.errors import InputError
from votebound_io.cells import MARKERS, NULLS, UNDECIDABLE_MARKS, fold, is_number, number, option
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.table import Column, VoteCells

_MINUS_ONE = 'pass `--abstain ""` if -1 is a class, or `--abstain=-1` if it means none'
# A mark is a class if it gets this much more of the votes on its own gold rows than on the others.
_GAP = 0.2
_GAP_FOR_MINUS_ONE = 0.35  # labelers may also abstain on the hard items, which have no gold
_STANDARD_ERRORS = 4  # by which a single labeler's gap must beat chance
_COMPARED_CELLS = 200_000


def class_or_nothing(columns: Sequence[Column], keys: Set[str]) -> InputError:
    """Return the error for a value that could be either."""
    column = next(column for column in columns if not keys.isdisjoint(column.keys))
    value = column[int(column.holds(keys).argmax())]
    return InputError(
        f"{column.first(keys)}; pass {option('abstain', value)} if that means none (and "
        "`--abstain=-1` if -1 does too), or name the classes with `--classes` if it is one"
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
    for key in held:
        if key not in marks or key in classes:
            continue
        voted_for = _is_voted_for(key, gold, rows, votes, _GAP)
        if voted_for:
            continue
        if voted_for is False and (among_numbers or key in NULLS | UNDECIDABLE_MARKS):
            return key
        if ask and (voted_for is None or may_fill_gaps):
            raise class_or_nothing([gold], {key})
    return None


def _is_voted_for(key: str, gold: Column, rows: Mask, votes: VoteCells, gap: float) -> bool | None:
    """Say whether the labelers' use of a value goes with the gold's, as it would for a class.

    For half of them, its share of their votes must differ by `gap` between the rows with that
    gold and the other gold rows. The answer is None if only a few labelers' shares plainly do.
    """
    here, cast_here = _count_votes(key, votes, rows & gold.holds({key}))
    there, cast_there = _count_votes(key, votes, rows & ~gold.holds({key, ""}))
    if not cast_here.any() or not cast_there.any():
        return bool(here.sum() > cast_here.sum() / 2)
    overall = here.sum() / cast_here.sum() - there.sum() / cast_there.sum()
    on_both = (cast_here > 0) & (cast_there > 0)
    here, cast_here, there, cast_there = np.array([here, cast_here, there, cast_there])[:, on_both]
    gaps = np.abs(here / cast_here - there / cast_there)
    if overall > gap and np.sum(gaps > gap) >= len(gaps) / 2:
        return True
    # Inverted labelers hide the gap in all votes together, so each one's own must beat chance.
    share = (here + there) / (cast_here + cast_there)
    errors = np.sqrt(share * (1 - share) * (1 / cast_here + 1 / cast_there))
    plain = np.sum(gaps > np.maximum(gap, _STANDARD_ERRORS * errors))
    if plain > len(gaps) / 2:
        return True
    return None if plain else False


def _count_votes(key: str, votes: VoteCells, rows: Mask) -> Floats:
    """Count each labeler's votes in these rows: those for the key, and then all of them."""
    sample = votes.sample(rows, _COMPARED_CELLS)
    cells = (sample.holds({key}), ~sample.holds({""}))
    return np.array([np.bincount(sample.labelers, each, len(votes.labelers)) for each in cells])


def check_minus_one_in_gold(gold: Column, votes: VoteCells) -> None:
    """Refuse gold in which -1, the default for no label, may well be a class."""
    if "-1" not in gold.keys:
        return
    unknown = gold.holds({"-1"})
    enough = min(unknown.sum(), (~unknown).sum()) >= FEW_ITEMS // 2
    if "" in gold.values:
        why = "other items have no label at all"
    elif enough and _is_voted_for("-1", gold, ~gold.empty(), votes, _GAP_FOR_MINUS_ONE):
        why = "the labelers tend to vote -1 on just those items"
    else:
        return
    raise InputError(f"{gold.first({'-1'})}, and {why}; {_MINUS_ONE}")


def check_minus_one_in_votes(votes: VoteCells, classes: Sequence[str]) -> None:
    """Refuse votes of -1 where the other classes suggest that it is one too."""
    keys = list(map(fold, classes))
    if any("-1" in column.keys for column in votes.columns):
        if keys == ["1"]:
            raise InputError(f"the only values are -1 and 1; {_MINUS_ONE}")
        if any((number(key) or 0) < -1 for key in keys):
            raise InputError(f"some votes are -1, and others are lower still; {_MINUS_ONE}")
