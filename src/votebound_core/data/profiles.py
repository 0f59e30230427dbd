"""Describing how a task's labelers vote, and how they do on the gold rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from votebound_core.data.task import Task
from votebound_core.data.votes import (
    NONE,
    Codes,
    Floats,
    Ints,
    Mask,
    Votes,
    cast_votes,
    dense,
    originals,
    row_blocks,
    tally,
    votes_per_labeler,
)
from votebound_core.notes import Note, note
from votebound_core.wording import listed


class Profile(Struct, frozen=True):
    """One labeler as it votes, before any flip. Shares are of all items."""

    labeler: str
    coverage: float  # it votes
    overlap: float  # it and another labeler vote
    conflict: float  # it votes and another labeler votes otherwise
    gold_votes: int
    gold_errors: int
    copy_of: str | None


def profiles(task: Task, counts: Ints | None = None) -> tuple[Profile, ...]:
    """Describe each labeler. `counts` is the tally of the task's votes, if it is at hand."""
    counts = tally(task.votes, len(task.classes)) if counts is None else counts
    cast = counts.sum(axis=1)
    total = votes_per_labeler(task.votes)
    # Most rows are shared and contested, so the others are the quicker to count.
    alone = votes_per_labeler(task.votes[cast == 1])
    agreed = votes_per_labeler(task.votes[counts.max(axis=1, initial=0) == cast])
    shares = (np.array([total, total - alone, total - agreed]) / len(cast)).T.tolist()
    on_gold, wrong = gold_record(task.votes, task.gold)
    return tuple(
        Profile(
            task.labelers[at],
            shares[at][0],
            shares[at][1],
            shares[at][2],
            int(on_gold[at]),
            int(wrong[at]),
            task.labelers[original] if original != at and total[at] else None,
        )
        for at, original in enumerate(originals(task.votes))
    )


def gold_record(votes: Votes, gold: Codes) -> tuple[Ints, Ints]:
    """Count each labeler's votes on the gold rows, and its wrong votes among them."""
    cast, wrong = np.zeros((2, votes.shape[1]), dtype=int)
    on_gold, labels = votes[gold != NONE], gold[gold != NONE]
    for rows in row_blocks(on_gold):
        items, labelers, codes = cast_votes(on_gold[rows])
        cast += np.bincount(labelers, minlength=len(cast))
        wrong += np.bincount(labelers[codes != labels[rows][items]], minlength=len(cast))
    return cast, wrong


def gold_flips(votes: Votes, gold: Codes) -> Mask:
    """Say which labelers are wrong on more than half of the gold rows that they vote on."""
    cast, wrong = gold_record(votes, gold)
    return 2 * wrong > cast


def best_single(votes: Votes, gold: Codes, n_classes: int, commonest: int) -> tuple[int, bool]:
    """Return the first labeler that is right on the most gold rows, and whether it is flipped.

    A missing vote is read as the `commonest` class, so that a labeler gains nothing by voting only
    on easy items. Flips apply to two classes only.
    """
    cast, wrong = gold_record(votes, gold)
    flipped = gold_flips(votes, gold) & (n_classes == 2)
    right = np.where(flipped, wrong, cast - wrong)
    best = int((right - votes_per_labeler(votes[gold == commonest])).argmax())
    return best, bool(flipped[best])


def vote_notes(task: Task, described: Sequence[Profile], counts: Ints) -> Iterator[Note]:
    """Point out votes that all look backwards, gold classes with no vote, and exact copies."""
    measured = [each for each in described if each.gold_votes]
    backwards = all(2 * each.gold_errors > each.gold_votes for each in measured)
    if len(task.classes) == 2 and measured and backwards:
        yield note("all_flipped")
    unvoted = np.intersect1d(np.flatnonzero(~counts.any(axis=0)), task.gold)
    if len(unvoted) and task.labelers:
        yield note("class_without_votes", classes=[task.classes[code] for code in unvoted])
    copies = defaultdict(list)
    for profile in described:
        if profile.copy_of is not None:
            copies[profile.copy_of].append(profile.labeler)
    if copies:
        yield note("copies", copies=[f"{listed(c)} (of {first})" for first, c in copies.items()])


def disagreement(votes: Votes) -> Floats:
    """Labelers by labelers: how often two differ where both vote; NaN if they never meet."""
    by_labeler = np.ascontiguousarray(dense(votes).T)
    cast = by_labeler != NONE
    shares = np.full((len(cast), len(cast)), np.nan)
    for at, column in enumerate(by_labeler):
        both = cast & cast[at]
        met = np.count_nonzero(both, axis=1)
        differ = np.count_nonzero(both & (by_labeler != column), axis=1)
        np.divide(differ, met, out=shares[at], where=met > 0)
    return shares
