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
_COMPARED_CELLS = 200_000


def class_or_nothing(columns: Sequence[Column], key: str, classes: Set[str]) -> DoubtError:
    """Return the error for a value that could be either."""
    spelled = {k: value for c in columns for k, value in zip(c.keys, c.values, strict=True)}
    marks = (spelled[key],) if "-1" in classes else (spelled[key], "-1")  # -1 is only a default
    return DoubtError(
        f"{next(c for c in columns if key in c.keys).first({key})}, which may be a class or none",
        Suggestion("if it means none", abstain=marks),
        Suggestion("if not", classes=tuple(spelled.get(k, k) for k in sorted({*classes, key}))),
    )


def mark_for_no_label(
    gold: Column, rows: Mask, votes: VoteCells, classes: Set[str], ask: bool
) -> str | None:
    """Return the commonest key in these gold rows that stands for no label, if there is one.

    A doubtful one is an error if the user may be asked, and otherwise stays a class.
    """
    labels = gold.only(rows)
    marks = (MARKERS | UNDECIDABLE_MARKS).intersection(labels.keys)
    others = set(labels.keys) - marks - {""}
    is_one_class_left = len(others.union(*(c.keys for c in votes.columns)) - marks - {""}) < 2
    for key in sorted(marks - classes, key=lambda key: (-labels.holds({key}).sum(), key)):
        overall, typical = _gaps(key, labels, votes)
        if typical > _GAP and (overall > _GAP or is_one_class_left):
            continue
        is_plain = key in NULLS | UNDECIDABLE_MARKS or set(map(is_number, others)) == {True}
        # A gap for only some labelers, or for labelers that are reversed, leaves a doubt.
        if is_plain and max(overall, typical * (len(others) < 2)) <= _GAP:
            return key
        # With no empty cell, a word such as `None` may be how this file says "no label".
        if ask and (is_plain or (len(others) > 1 and not gold.empty().any())):
            raise class_or_nothing([gold], key, others)
    return None


def _gaps(key: str, gold: Column, votes: VoteCells) -> tuple[float, float]:
    """Compare a value's share of the votes on the rows with that gold, and on other gold rows.

    Return by how much it is higher in all votes together, and differs for the median labeler.
    """
    sides = (gold.holds({key}), ~gold.holds({key, ""}))
    samples = [votes.sample(side, _COMPARED_CELLS) for side in sides]
    size = len(votes.labelers)
    given = np.array([np.bincount(s.labelers, s.holds({key}), size) for s in samples])
    cast = np.array([np.bincount(s.labelers, ~s.holds({""}), size) for s in samples])
    here, there = given.sum(axis=1) / np.maximum(cast.sum(axis=1), 1)
    own = given[:, cast.all(axis=0)] / cast[:, cast.all(axis=0)]
    return here - there, np.median(np.abs(own[0] - own[1])) if own.size else here - there


def check_minus_one_in_gold(gold: Column, votes: VoteCells) -> None:
    """Refuse gold in which -1, the default for no label, may well be a class."""
    marked = gold.holds({"-1"})
    if marked.any() and "" in gold.values:
        raise DoubtError(f"{gold.first({'-1'})}, and other items have no label at all", *_MINUS_ONE)
    enough = min(marked.sum(), (~marked).sum()) >= FEW_ITEMS // 2
    if enough and min(_gaps("-1", gold, votes)) > _GAP_FOR_MINUS_ONE:
        cause = f"{gold.first({'-1'})}, and the labelers tend to vote -1 on just those items"
        raise DoubtError(cause, *_MINUS_ONE)


def check_minus_one_in_votes(votes: VoteCells, classes: Sequence[str]) -> None:
    """Refuse votes of -1 where the other classes suggest that it is one too."""
    keys = list(map(fold, classes))
    is_likely = keys == ["1"] or any((number(key) or 0) < -1 for key in keys)
    if is_likely and any("-1" in column.keys for column in votes.columns):
        raise DoubtError(f"some votes are -1, and the others are {listing(classes)}", *_MINUS_ONE)
