"""Cutting a labeler's confidences into bands, within each of which its votes are alike.

This is supervised discretization by entropy (Fayyad and Irani, 1993), best cut first. The bands
come out narrow where the chance of a right vote changes fast, and a useless confidence gets none.
"""

from bisect import insort

import numpy as np

from votebound_core.data.votes import Floats, Ints
from votebound_core.rules.cascade import LEAST_PROBABILITY, Bands

MOST_BANDS = 7
PLACES = 50  # an edge is at one of so many quantiles
FEWEST_VOTES = 30  # in a band
# What an edge must save, in nats: so much for each vote, and so much more to rule out luck.
LEAST_GAIN, LUCKY_GAIN = 0.001, 3.0
GAIN_DIGITS = 6  # so that every machine sees the same ties
MOST_DIGITS = 17  # that a float has


def fit_bands(confidences: Floats, right: Floats, n_classes: int) -> Bands | None:
    """Cut the confidences of some votes, given each vote's chance of being right. NaN is none."""
    stated = ~np.isnan(confidences)
    order = np.argsort(confidences[stated], kind="stable")
    values, totals = confidences[stated][order], np.r_[0, right[stated][order].cumsum()]
    cuts = _cuts(values, totals)
    if len(cuts) == 2:
        return None
    edges = tuple(_between(float(values[at - 1]), float(values[at])) for at in cuts[1:-1])
    if np.count_nonzero(~stated) >= FEWEST_VOTES:
        return Bands(edges=edges, unstated=len(edges) + 1)
    # Too little is known of votes with no confidence, so they join those that say the least.
    lead = np.abs(np.diff(totals[cuts]) / np.diff(cuts) - 1 / n_classes)
    return Bands(edges=edges, unstated=int(lead.round(GAIN_DIGITS).argmin()))


def _cuts(values: Floats, totals: Floats) -> list[int]:
    """Return where each band starts among the sorted values, and where the last one ends."""
    cuts = [0, len(values)]
    if len(values) < 2 * FEWEST_VOTES:
        return cuts
    quantiles = values[np.arange(1, PLACES) * len(values) // PLACES]
    places = np.union1d(*(np.searchsorted(values, quantiles, side) for side in ("left", "right")))
    places = places[places < len(values)]

    def entropy(start: Ints, end: Ints) -> Floats:
        count = np.maximum(end - start, 1)
        share = ((totals[end] - totals[start]) / count).clip(
            LEAST_PROBABILITY, 1 - LEAST_PROBABILITY
        )
        nats: Floats = -count * (share * np.log(share) + (1 - share) * np.log1p(-share))
        return nats

    while len(cuts) <= MOST_BANDS and len(places):
        after = np.searchsorted(cuts, places, "right")
        start, end = np.array(cuts)[after - 1], np.array(cuts)[after]
        gains = entropy(start, end) - entropy(start, places) - entropy(places, end)
        gains[np.minimum(places - start, end - places) < FEWEST_VOTES] = 0
        if gains.max() < LEAST_GAIN * len(values) + LUCKY_GAIN:
            break
        insort(cuts, int(places[gains.round(GAIN_DIGITS).argmax()]))
    return cuts


def _between(low: float, high: float) -> float:
    """Return a number of few digits that parts two values, and is neither if that can be helped."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, MOST_DIGITS))
    return next((edge for edge in rounded if low < edge < high), high)
