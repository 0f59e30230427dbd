"""Whether a mark such as `NA` or -1 stands for a missing value or is a class."""

from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Mask
from votebound_core.errors import InputError
from votebound_io.cells import MARKERS, NULLS, UNDECIDABLE_MARKS, fold, is_number, number, option
from votebound_io.roles.contents import FEW_ITEMS
from votebound_io.table import Column, VoteCells

_MINUS_ONE = 'pass `--abstain ""` if -1 is a class, or `--abstain=-1` if it means none'


def class_or_nothing(columns: Sequence[Column], keys: Set[str]) -> InputError:
    """Return the error for a value that could be either."""
    column = next(column for column in columns if not keys.isdisjoint(column.keys))
    value = column[int(column.holds(keys).argmax())]
    return InputError(
        f"{column.first(keys)}; pass {option('abstain', value)} if that means none (and "
        "`--abstain=-1` if -1 does too), or name the classes with `--classes` if it is one"
    )


def marks_for_no_label(
    gold: Column, rows: Mask, votes: VoteCells, classes: Set[str], ask: bool
) -> set[str]:
    """Return the commonest value in these gold rows that stands for no label, if there is one.

    A doubtful value is an error if the user may be asked, and otherwise stays a class.
    """
    rows = rows & ~gold.empty()
    counts = np.bincount(gold.index[rows], minlength=len(gold.values))
    held = [gold.keys[at] for at in np.argsort(-counts, kind="stable") if counts[at]]
    marks = MARKERS | UNDECIDABLE_MARKS
    others = set(held) - marks
    numeric = bool(others) and all(map(is_number, others))
    for key in (key for key in held if key in marks and key not in classes):
        voted_for = _is_voted_for(key, gold, rows, votes, by=0.2)
        if voted_for is False and (key in NULLS | UNDECIDABLE_MARKS or numeric):
            return {key}
        # With no empty cell, a word such as `None` may be how this file says "no label".
        fills_gaps = voted_for is False and len(others) > 1 and not gold.empty().any()
        if ask and (voted_for is None or fills_gaps):
            raise class_or_nothing([gold], {key})
    return set()


def _is_voted_for(key: str, gold: Column, rows: Mask, votes: VoteCells, by: float) -> bool | None:
    """Say whether the labelers' use of a value goes with the gold's, as it would for a class.

    For half of them, its share of their votes must differ `by` so much between the rows with that
    gold and the other gold rows. The answer is None if only a few labelers' shares plainly do.
    """
    counts = []
    for side in (gold.holds({key}), ~gold.holds({key, ""})):
        sample = votes.sample(side & rows, most_cells=200_000)
        cells = (sample.holds({key}), ~sample.holds({""}))
        counts.append([np.bincount(sample.labelers, w, len(votes.labelers)) for w in cells])
    (here, cast_here), (there, cast_there) = np.array(counts)
    if not cast_here.any() or not cast_there.any():
        return bool(here.sum() > cast_here.sum() / 2)
    compared = (cast_here > 0) & (cast_there > 0)
    sizes = np.maximum(1, [cast_here, cast_there])
    gaps = np.abs(here / sizes[0] - there / sizes[1])[compared]
    overall = here.sum() / cast_here.sum() - there.sum() / cast_there.sum()
    if overall > by and 2 * np.sum(gaps > by) >= len(gaps):
        return True
    # Inverted labelers hide the gap in all votes together, so each one's own must beat chance.
    share = (here + there) / sizes.sum(axis=0)
    errors = np.sqrt(share * (1 - share) * (1 / sizes).sum(axis=0))[compared]
    plain = int(np.sum(gaps > np.maximum(by, 4 * errors)))
    return True if 2 * plain > len(gaps) else None if plain else False


def check_minus_one_in_gold(gold: Column, votes: VoteCells) -> None:
    """Refuse gold in which -1, the default for no label, may well be a class."""
    if "-1" not in gold.keys:
        return
    unknown, everywhere = gold.holds({"-1"}), np.ones(len(gold), dtype=bool)
    enough = min(unknown.sum(), (~unknown).sum()) >= FEW_ITEMS // 2
    if "" in gold.values:
        why = "other items have no label at all"
    elif enough and _is_voted_for("-1", gold, everywhere, votes, by=0.35):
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
