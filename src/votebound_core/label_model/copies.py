"""Labelers that repeat each other: exact copies are merged, and near copies count for less.

The scorers take labelers to be independent, so many copies of a weak labeler would otherwise
outvote a few good ones. Votes here are one-hot, as `model.one_hot` gives them.
"""

from dataclasses import dataclass

import numpy as np

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.label_model.model import Sparse, tallied

CLEARLY = 2.0  # standard errors below chance on the gold, past which a labeler is read backwards
CONSENSUS_WORTH = 5.0  # gold rows that the other labelers are worth, in choosing between opposites
NEAR_COPY = 0.25  # near copies differ by less than this share of what independent ones would
PRESUMED_SKILL = 0.8  # a labeler's correlation with the truth, until the gold says otherwise
PRESUMPTION_WORTH = 5.0  # in gold rows
MOST_COMPARED = 2000  # near copies are sought among so many of the labelers that vote most
DENSE_FROM = 0.1  # the share of filled cells from which dense products are quicker


@dataclass(frozen=True, eq=False)
class Copies:
    """The labelers that carry information, each in a group with its exact copies and opposites."""

    n_labelers: int
    members: Ints  # every labeler that is in a group
    group: Ints  # each member's group
    backwards: Mask  # whether a member votes the opposite of its group

    def merged(self, votes: Sparse, n_classes: int) -> Sparse:
        """Return the votes with one labeler for each group."""
        first = np.unique(self.group, return_index=True)[1]
        named = np.arange(n_classes) ^ self.backwards[first, None]
        return votes[:, (self.members[first, None] * n_classes + named).ravel()]

    def share_out(self, scores: Floats) -> Floats:
        """Split each group's scores evenly, so that no copy is favoured for coming first."""
        shares = (scores / np.bincount(self.group)[:, None, None])[self.group]
        shares[self.backwards] = shares[self.backwards, ::-1]
        result = np.zeros((self.n_labelers, *scores.shape[1:]))
        result[self.members] = shares
        return result


def exact_copies(votes: Sparse, gold: Codes, cast: Ints, n_items: int) -> Copies:
    """Group the labelers, leaving out those that never vote or give one answer to every item.

    The votes may be a sample of a table of `n_items` rows, in which each labeler has `cast` votes.
    """
    n_labelers = len(cast)
    totals = votes.sum(axis=0).reshape(n_labelers, -1)
    n_classes = totals.shape[1]
    constant = (cast == n_items) & (totals.max(axis=1) == len(gold))
    members = np.flatnonzero((cast > 0) & ~constant)
    # Sums of random whole numbers over the rows of each vote are exact, and tell columns apart.
    keys = np.random.default_rng(0).integers(1, 2**30, (len(gold), 2)).astype(float)
    sums = (votes.T @ keys).reshape(n_labelers, n_classes, 2)[members]
    turned = (sums[:, 0, 0] < sums[:, 1, 0]) & (n_classes == 2)  # so that opposites become copies
    sums[turned] = sums[turned, ::-1]
    # A labeler with no vote in the sample could be anything, so it gets a mark of its own.
    unseen = np.where(totals[members].any(axis=1), -1, members)
    marks = np.column_stack([sums.reshape(len(members), 2 * n_classes), cast[members], unseen])
    seen: dict[bytes, int] = {}
    group = np.array([seen.setdefault(mark.tobytes(), len(seen)) for mark in marks], dtype=int)
    copies = Copies(n_labelers, members, group, turned)
    if n_classes > 2 or not len(members):
        return copies
    sides = np.zeros((len(seen), 2), dtype=int)
    sides[group, turned.astype(int)] = 1
    reverse = _reversed(copies.merged(votes, 2), gold, sides[:, 0] - sides[:, 1])
    return Copies(n_labelers, members, group, turned != reverse[group])


def _reversed(votes: Sparse, gold: Codes, given: Ints) -> Mask:
    """Say which labelers of two classes to read backwards.

    `given` is 1 for a labeler that came as it stands, -1 for one that came reversed, and 0 for one
    that came both ways. A labeler is read as it came, unless the gold clearly contradicts it.
    """
    totals = votes.sum(axis=0).reshape(-1, 2)
    right, cast = _agreement(votes, gold)
    # `trust` is how many more wrong than right votes it takes to reverse a labeler. One that names
    # a single class is never reversed: for a rare class it is of use even if it is mostly wrong.
    trust = np.where(totals.all(axis=1), CLEARLY * np.sqrt(cast), cast) + 0.5
    lean = 2 * right - cast + given * trust
    if not given.all():
        sides = np.where(lean < 0, -1.0, 1.0) * np.abs(given)
        lead = votes @ np.outer(sides, [-1, 1]).ravel()
        agreed, compared = _agreement(votes, np.where(lead == 0, NONE, lead > 0))
        consensus = (2 * agreed - compared) / np.maximum(totals.sum(axis=1), 1)
        lean += (given == 0) * CONSENSUS_WORTH * consensus
    reverse: Mask = lean < 0
    return reverse


def _agreement(votes: Sparse, labels: Ints) -> tuple[Floats, Floats]:
    """Count each labeler's votes that equal the row's label, and its votes on labeled rows."""
    counts = tallied(votes, (labels[:, None] == np.arange(2)).astype(float))
    return np.trace(counts, axis1=1, axis2=2), counts.sum(axis=(1, 2))


def independence(votes: Sparse, gold: Codes, n_classes: int) -> Floats:
    """Return how much each labeler counts for: 1 alone, and about 1/n among n near copies.

    Accurate labelers agree without copying, so a pair's correlation is set against what their
    skill on the gold would explain.
    """
    cast = votes.sum(axis=0).reshape(-1, n_classes).sum(axis=1)
    compared = np.sort(np.argsort(-cast, kind="stable")[:MOST_COMPARED])
    if len(compared) < len(cast):
        votes = votes[:, (compared[:, None] * n_classes + np.arange(n_classes)).ravel()]
    skill = _skill(votes[gold != NONE], gold[gold != NONE], n_classes)
    correlations = _correlations(votes, n_classes)
    # With two classes, a near opposite repeats a labeler just as well.
    close = (np.abs(correlations) if n_classes == 2 else correlations) > 1 - 2 * NEAR_COPY
    first, second = np.divmod(np.flatnonzero(close), len(compared))
    correlation = correlations[first, second]
    explained = np.maximum(0, np.sign(correlation) * skill[first] * skill[second])
    distance = (1 - np.abs(correlation)) / (1 - explained) / NEAR_COPY
    # The fourth power keeps likeness close to 1 up to NEAR_COPY, and drops it quickly after.
    return 1 / (1 + np.bincount(compared[first], np.exp(-(distance**4)), len(cast)))


def _correlations(votes: Sparse, n_classes: int) -> Floats:
    """Return the correlation of each pair of labelers, with 0 for a labeler and itself."""
    n_items, n_labelers = votes.shape[0], votes.shape[1] // n_classes
    items = np.repeat(np.arange(n_items), np.diff(votes.indptr))
    labelers, codes = np.divmod(votes.indices, n_classes)
    both_vote = _together(items, labelers, (n_items, n_labelers))
    same_vote = _together(items * n_classes + codes, labelers, (n_items * n_classes, n_labelers))
    totals = _centred_totals(votes, n_classes)
    spread = _spread(totals, both_vote.diagonal(), n_items)
    found: Floats = -totals / n_items @ totals.T
    found += same_vote
    found -= both_vote / np.float64(n_classes)
    found /= spread
    found /= spread[:, None]
    np.fill_diagonal(found, 0)
    return found


def _together(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Floats:
    """For each pair of columns, count the rows in which both have one of the given cells."""
    if len(rows) > DENSE_FROM * shape[0] * shape[1]:
        table = np.zeros(shape, dtype=np.float32)
        table[rows, columns] = 1
        return (table.T @ table).astype(float)
    # Rows of one length are taken together, which is several times as quick as a sparse product.
    width, lengths = shape[1], np.bincount(rows)
    starts = lengths.cumsum() - lengths
    columns = columns[rows.argsort(kind="stable")]
    pairs = np.zeros(width * width)
    for length in np.flatnonzero(np.bincount(lengths)):
        cells = columns[starts[lengths == length] + np.arange(length)[:, None]]
        firsts = cells.astype(np.intp) * width
        for gap in range(1, length):
            np.add.at(pairs, (firsts[:-gap] + cells[gap:]).ravel(), 1.0)
    counts: Floats = pairs.reshape(width, width) + pairs.reshape(width, width).T
    np.fill_diagonal(counts, np.bincount(columns, minlength=width))
    return counts


def _skill(votes: Sparse, gold: Codes, n_classes: int) -> Floats:
    """Return each labeler's correlation with the gold, shrunk toward a high one.

    With little gold, it costs more to take good labelers for copies than to miss loose copies.
    """
    n_items = len(gold)
    counts = tallied(votes, np.eye(n_classes)[gold])
    cast = counts.sum(axis=(1, 2))
    totals = _centred_totals(votes, n_classes)
    gold_totals = np.bincount(gold, minlength=n_classes)[None, :] - n_items / n_classes
    together = np.trace(counts, axis1=1, axis2=2) - cast / n_classes
    together -= totals @ gold_totals[0] / n_items
    spreads = _spread(totals, cast, n_items) * _spread(gold_totals, np.array([n_items]), n_items)
    skill: Floats = together / spreads
    return (n_items * skill + PRESUMPTION_WORTH * PRESUMED_SKILL) / (n_items + PRESUMPTION_WORTH)


def _centred_totals(votes: Sparse, n_classes: int) -> Floats:
    """Count each labeler's votes for each class, less an even share.

    A vote is taken as its one-hot vector less 1 / n_classes, and no vote as zero. So labelers do
    not correlate merely for having voted on the same items.
    """
    totals = votes.sum(axis=0).reshape(-1, n_classes)
    centred: Floats = totals - totals.mean(axis=1, keepdims=True)
    return centred


def _spread(totals: Floats, cast: Floats, n_items: int) -> Floats:
    """Return the root of each labeler's sum of squares about its mean, or infinity if that is 0."""
    squares = cast * (1 - 1 / totals.shape[1]) - (totals**2).sum(axis=1) / n_items
    return np.sqrt(np.where(squares > 1e-6, squares, np.inf))
