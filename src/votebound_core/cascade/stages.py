"""The vote prefixes that asking some labelers in turn gives, and the error of stopping at each.

They are counted on `FittingRows`, whose truth is shared among the classes by the label model.
"""

from dataclasses import dataclass, field
from math import pi, sqrt

import numpy as np

from votebound_core.cascade.bands import fit_bands
from votebound_core.data.evidence import Evidence
from votebound_core.data.split import Training
from votebound_core.data.votes import (
    BLOCK_CELLS,
    NONE,
    TIE,
    Codes,
    Floats,
    Ints,
    Mask,
    Votes,
    cast_votes,
    dense,
    held_cells,
    leading,
    take_columns,
)
from votebound_core.label_model import LabelModel
from votebound_core.rules.cascade import (
    LEAST_PROBABILITY,
    Bands,
    after_vote,
    before_vote,
    with_the_rest,
)

MOST_ROWS = 20_000
WIDE_TABLE_ROWS = 2000  # a wide table is fitted on fewer rows, but on no fewer than this
MOST_CANDIDATES = 64
DIGITS = 9  # figures are compared at this precision, so that every machine sees the same ties
TOTAL_DIGITS = 6  # likewise, for sums over many rows

FEWEST_ROWS = 8  # for a prefix to get a line in the table
FEWEST_BANDED_ROWS = 12  # likewise past the first vote, since bands make many more prefixes to fit
SMALLEST_SHARE = 0.0005  # of the rows, likewise; this keeps the table small
PRIOR_ROWS = 4.0  # a line's probabilities lean, by this many rows, to those it would have unlisted
BAND_VOTES = 10  # the weight of a class's votes in a band leans, by so many, to that of the band
NAMED_FROM = 0.02  # a line names only the classes that are at least this likely
NEGLIGIBLE = 0.001  # a listed prefix whose error is this close to the weighted vote's never goes on
# An unlisted prefix stops at one of these probabilities. At 0 they all stop.
STOP_LEVELS = np.array([0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.99])


@dataclass(frozen=True, eq=False)
class FittingRows:
    """Rows of the candidates' votes. Equal rows may be merged into one, with a count."""

    columns: Ints  # the candidates among the task's labelers, cheapest first
    prices: Floats  # of the candidates
    votes: Codes
    counts: Floats
    mass: Floats  # rows by classes: how many of the row's items are expected to be of each
    weighted_right: Floats  # how many of each row's items the weighted vote of all gets right
    single_errors: Floats  # of each of the task's labelers alone, after any flip
    flipped: Mask  # for each of the task's labelers
    # For each candidate whose confidence matters: its bands, and the band of its vote on each row.
    bands: dict[int, Bands] = field(default_factory=dict)
    row_bands: dict[int, Ints] = field(default_factory=dict)

    @property
    def n_items(self) -> float:
        return float(self.counts.sum())

    @property
    def weighted_error(self) -> float:
        return round(1 - float(self.weighted_right.sum()) / self.n_items, DIGITS)


def sums(groups: Ints, values: Floats, size: int = 0) -> Floats:
    """Add up the values of each group."""
    return np.bincount(groups, values, size).astype(float, copy=False)


def fitting_rows(training: Training, model: LabelModel, prices: Floats) -> FittingRows:
    """Share each row among the classes by the model, which has already learned from the gold.

    Gold rows get no other treatment: the choice of members would fit the luck in so few labels.
    """
    evidence, counts = _rows(training.evidence, training.n_classes)
    votes = evidence.votes
    probabilities = model.probabilities(evidence)[:, : len(training.order)].round(DIGITS)
    mass = probabilities / probabilities.sum(axis=1, keepdims=True) * counts[:, None]
    errors, flipped = _single_errors(votes, mass)
    columns = _candidates(errors, prices)
    own = dense(take_columns(votes, columns))
    bands, row_bands = {}, {}
    if evidence.confidences is not None:  # then no rows are merged, and their mass is a probability
        for at, confidences in enumerate(evidence.of_labelers(columns).confidence_table().T):
            cast = np.flatnonzero(own[:, at] != NONE)
            if found := fit_bands(confidences[cast], mass[cast, own[cast, at]], mass.shape[1]):
                bands[at], row_bands[at] = found, found.of(own[:, at], confidences)
    best = mass.max(axis=1)
    return FittingRows(
        columns, prices[columns], own, counts, mass, best, errors, flipped, bands, row_bands
    )


def _rows(evidence: Evidence, n_classes: int) -> tuple[Evidence, Floats]:
    """Return the evidence and counts of as many random rows as the fit can gain from."""
    votes = evidence.votes
    most = min(
        MOST_ROWS, max(WIDE_TABLE_ROWS, BLOCK_CELLS * len(votes) // max(1, held_cells(votes)))
    )
    if len(votes) > most:
        rows = np.random.default_rng(0).choice(len(votes), most, replace=False)
        evidence = evidence[np.sort(rows)]
        votes = evidence.votes
    are_few = isinstance(votes, np.ndarray) and (n_classes + 1) ** votes.shape[1] < 2**62
    if not are_few or not evidence.is_only_votes:
        return evidence, np.ones(len(votes))
    # With so few labelers, rows repeat, and each fits in one number by which they are merged.
    keys = np.zeros(len(votes), dtype=np.int64)
    for column in dense(votes).T:
        keys = keys * (n_classes + 1) + column
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=keys.min() - 1))
    return evidence[order[starts]], np.diff(starts, append=len(keys)).astype(float)


def _single_errors(votes: Votes, mass: Floats) -> tuple[Floats, Mask]:
    """Each labeler's error as a committee of one, which reads no vote as the commonest class."""
    items, labelers, codes = cast_votes(votes)

    def gain(classes: Codes) -> Floats:
        lead = (mass - mass[:, :1]).take(items * mass.shape[1] + classes)
        return sums(labelers, lead, votes.shape[1]).round(DIGITS)

    as_cast = gain(codes)
    backwards = gain(1 - codes) if mass.shape[1] == 2 else as_cast
    right = mass[:, 0].sum() + np.maximum(as_cast, backwards)
    return (1 - right / mass.sum()).round(DIGITS).clip(0, 1), backwards > as_cast


def _candidates(errors: Floats, prices: Floats) -> Ints:
    """Keep the best labelers for their price: those that the fewest cheaper ones beat."""
    by_price = np.lexsort((errors, prices))
    if len(errors) <= MOST_CANDIDATES:
        return by_price
    ranked = errors[by_price]
    beaten_by = np.array([(ranked[:at] <= error).sum() for at, error in enumerate(ranked)])
    beaten_by[0] = -1  # the cheapest is always kept, since a cost limit may allow no other
    return by_price[np.sort(np.lexsort((ranked, beaten_by))[:MOST_CANDIDATES])]


@dataclass(frozen=True, eq=False)
class CascadeStage:
    """The prefixes after some labelers have voted, sorted by the prefix that each extends."""

    before: "CascadeStage | None"
    order: tuple[int, ...]  # the candidates asked so far
    odds: float  # the weight of the last one's vote
    band_odds: Floats | None  # and that weight by class and band, if it has bands
    parents: Ints  # each prefix's place in the stage before
    votes: Ints  # each prefix's last vote
    bands: Ints  # and that vote's band
    counts: Floats
    listed: Mask  # those common enough for the table
    named: Floats  # the listed prefixes' probabilities, as the table would hold them
    probabilities: Floats
    doubt: Ints  # the last of the stop levels at which the prefix, if unlisted, would stop
    wrong: Floats  # how many of its items are expected to be wrong if it stops
    open: Mask  # those that could gain from another vote
    rows: Ints  # the sample's rows that have an open prefix
    prefixes: Ints  # the prefix of each of those rows
    shortfall: float  # the accuracy that the open prefixes give up to the weighted vote


def first_stage(sample: FittingRows) -> CascadeStage:
    """Before any vote there is one prefix, and every class is as likely as any other."""
    n_rows, n_classes = sample.mass.shape
    zero = np.zeros(1, dtype=int)
    even = np.full((1, n_classes), 1 / n_classes)
    return CascadeStage(
        before=None,
        order=(),
        odds=1.0,
        band_odds=None,
        parents=zero,
        votes=zero,
        bands=zero,
        counts=np.array([sample.n_items]),
        listed=np.array([True]),
        named=even,
        probabilities=even,
        doubt=zero,
        wrong=np.array([sample.n_items]),
        open=np.array([True]),
        rows=np.arange(n_rows),
        prefixes=np.zeros(n_rows, dtype=int),
        shortfall=1.0,
    )


def next_stage(sample: FittingRows, stage: CascadeStage, candidate: int) -> CascadeStage:
    """Split each open prefix by one more labeler's vote, and by its band of confidence."""
    rows = stage.rows
    n_classes = sample.mass.shape[1]
    prefixes, parents, votes = _split(stage.prefixes, sample.votes[rows, candidate], n_classes)
    bands = np.zeros(len(parents), dtype=int)
    if n_bands := sample.bands[candidate].count if candidate in sample.bands else 0:
        prefixes, by_vote, bands = _split(prefixes, sample.row_bands[candidate][rows], n_bands)
        parents, votes = parents[by_vote], votes[by_vote]
    row_mass, row_counts = sample.mass[rows], sample.counts[rows]
    counts = sums(prefixes, row_counts)
    each = np.arange(len(parents))
    mass = np.column_stack([sums(prefixes, column) for column in row_mass.T])

    before = stage.probabilities[parents]
    cast = votes != NONE
    outcomes = _Outcomes(before_vote(before, votes)[cast], mass[each, votes][cast], counts[cast])
    odds, band_odds = float(outcomes.odds(np.zeros_like(votes[cast]), np.ones(1))[0]), None
    if n_bands:
        band_odds = outcomes.by_vote_and_band(votes[cast], bands[cast], odds, (n_classes, n_bands))
    probabilities = after_vote(
        before, votes, odds if band_odds is None else band_odds[votes, bands]
    )
    is_banded = stage.order and not sample.bands.keys().isdisjoint([*stage.order, candidate])
    fewest = FEWEST_BANDED_ROWS if is_banded else FEWEST_ROWS
    listed = counts >= max(fewest, SMALLEST_SHARE * sample.n_items)
    smoothed = mass[listed] + PRIOR_ROWS * probabilities[listed]
    named = _as_saved(smoothed / (counts[listed, None] + PRIOR_ROWS))
    probabilities[listed] = with_the_rest(named)

    right = mass[each, leading(probabilities, TIE)[0]]
    behind = sums(prefixes, sample.weighted_right[rows]) - right
    wrong = counts - right + _optimism(smoothed, listed, prefixes, row_mass, row_counts)
    doubt = np.searchsorted(STOP_LEVELS, probabilities.max(axis=1) + TIE, side="right") - 1
    is_open = np.where(
        listed, behind.round(DIGITS) > NEGLIGIBLE * counts, doubt < len(STOP_LEVELS) - 1
    )
    kept = is_open[prefixes]
    return CascadeStage(
        before=stage,
        order=(*stage.order, candidate),
        odds=odds,
        band_odds=band_odds,
        parents=parents,
        votes=votes,
        bands=bands,
        counts=counts,
        listed=listed,
        named=named,
        probabilities=probabilities,
        doubt=doubt,
        wrong=wrong,
        open=is_open,
        rows=rows[kept],
        prefixes=prefixes[kept],
        shortfall=round(float(behind[is_open].sum()) / sample.n_items, DIGITS),
    )


def _split(prefixes: Ints, values: Codes | Ints, n_values: int) -> tuple[Ints, Ints, Ints]:
    """Return each row's longer prefix, and for each of those its parent and its vote or band."""
    keys = prefixes * (n_values + 1) + values + 1
    seen = np.bincount(keys) > 0
    parents, last = np.divmod(np.flatnonzero(seen), n_values + 1)
    return (seen.cumsum() - 1)[keys], parents, last - 1


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """For each prefix that ends in a vote: how often that was expected to be right, and was."""

    expected: Floats  # a share
    right: Floats
    counts: Floats

    def odds(self, groups: Ints, usual: Floats, imagined: float = 1) -> Floats:
        """Estimate how far each group's votes raise their class's odds, by Mantel-Haenszel.

        Some imagined votes with the group's `usual` odds ratio keep the estimate near that.
        """
        expected = self.expected
        spread = (expected * (1 - expected)).mean() + LEAST_PROBABILITY if len(expected) else 1.0
        raised = sums(groups, self.right * (1 - expected), len(usual))
        lowered = sums(groups, (self.counts - self.right) * expected, len(usual))
        root = np.sqrt(usual)
        ratios = (raised + imagined * spread * root) / (lowered + imagined * spread / root)
        return np.array([float(f"{ratio:.3g}") for ratio in ratios])

    def by_vote_and_band(
        self, votes: Ints, bands: Ints, odds: float, shape: tuple[int, int]
    ) -> Floats:
        """Return classes by bands. Each leans to the odds of its band, and those to all votes'."""
        by_band = self.odds(bands, np.full(shape[1], odds))
        cells = votes * shape[1] + bands
        return self.odds(cells, np.tile(by_band, shape[0]), BAND_VOTES).reshape(shape)


def _as_saved(probabilities: Floats) -> Floats:
    """Round down to four digits, and keep only the likely classes."""
    rounded = np.floor(np.minimum(probabilities, 1 - LEAST_PROBABILITY) * 1e4 + 1e-6) / 1e4
    return np.where(rounded >= np.minimum(NAMED_FROM, rounded.max(axis=1)[:, None]), rounded, 0.0)


def _optimism(
    smoothed: Floats, listed: Mask, prefixes: Ints, mass: Floats, counts: Floats
) -> Floats:
    """Estimate how many more items a listed prefix gets wrong among new rows than among its own.

    Its answer is the class that leads on its own rows, partly by luck. By Stein's lemma the luck
    is worth s * pdf(lead / s), where s is the standard deviation of the lead over the runner-up.
    """
    found = np.zeros(len(listed))
    if smoothed.shape[1] < 2 or not len(smoothed):
        return found
    best = np.argsort(-smoothed.round(DIGITS), axis=1, kind="stable")[:, :2]
    lead = -np.diff(np.take_along_axis(smoothed, best, axis=1))[:, 0]
    rows = np.flatnonzero(listed[prefixes])
    lines = (listed.cumsum() - 1)[prefixes[rows]]
    gaps = mass[rows, best[lines, 0]] - mass[rows, best[lines, 1]]
    counts = counts[rows]
    squares, total, sizes = (sums(lines, part) for part in (gaps**2 / counts, gaps, counts))
    spread = np.sqrt(np.maximum(squares - total**2 / sizes, TIE**2))
    found[listed] = spread * np.exp(-0.5 * (lead / spread) ** 2) / sqrt(2 * pi)
    return found
