"""Drawing gold rows at random, and checking that they look so drawn.

The votes and confidences are checked by a permutation test, which is exact for any table: it fires
when the gold rows stand out more than each of `DRAWS` random sets of rows does, which a random
sample does at most once in DRAWS + 1 times. A second such test checks the text and embeddings.

The rows' places in the file are checked too, since gold that lies together was seldom drawn.
The gaps between randomly chosen rows are exchangeable, and any j of them add up to as much as the
place of the jth chosen row. That gives each p-value exactly, or a bound on it from above.
"""

from dataclasses import replace
from math import exp, inf, lgamma, log

import numpy as np
from numpy.random import Generator

from votebound_core.certificates.features import (
    Describe,
    Features,
    labeler_features,
    likeness_to_gold,
)
from votebound_core.certificates.groups import shared_groups
from votebound_core.data.task import Task
from votebound_core.data.votes import Ints, Mask, places_in_groups
from votebound_core.notes import Note, note
from votebound_core.settings import Settings

DRAWS = 1999
GOLD_ROWS, OTHER_ROWS = 400, 2000  # random subsets of these sizes keep the test exact and quick
ROWS_OF_GROUP = 10  # this many random rows stand for a group's votes
FEW_GROUPS = 20  # so few give a wide limit wherever they lie, so their position is not tested
LEAST_DIFFERENCE = 3.0  # standard errors; a smaller difference is not worth the draws
LEAST_VARIANCE = 0.09  # that of a trait of a tenth of the rows; a rarer one would only add noise
LEVEL = 1 / 2000  # the most often that a random sample is said to lie together
CLOSE = (4, 16, 64)  # a gap is short if this many fit into the mean gap
DRAW_STREAM, TEST_STREAM, HALF_STREAM = 2, 1, 11  # these keep apart the uses of the seed
PLACE = "the mean place of a row in its group"

Difference = tuple[str, float, float]  # a feature, its mean on the gold and its mean elsewhere


def draw_unlabeled(task: Task, count: int, seed: int) -> list[int]:
    """Draw rows not drawn before, in such an order that labeling only the first is random too.

    With groups, every group gets a gold row before any gets a second, and so on. With slices, each
    gets `count` rows, and they take turns in the same way.
    """
    rng = np.random.default_rng([seed, DRAW_STREAM])
    rows = rng.permutation(np.flatnonzero(~task.drawn()))
    if task.slices is not None:
        turn = places_in_groups(task.slices.numbers[rows])
        rows, turn = rows[turn < count], turn[turn < count]
        return [int(row) for row in rows[np.lexsort((rng.random(len(rows)), turn))]]
    if (all_groups := shared_groups(task)) is not None:
        groups, n_groups = all_groups[rows], int(all_groups.max()) + 1
        labeled = np.bincount(all_groups[task.drawn()], minlength=n_groups)
        turn = labeled[groups] + places_in_groups(groups)
        rows = rows[np.lexsort((rng.permutation(n_groups)[groups], turn))]
    return [int(row) for row in rows[:count]]


def group_advice(task: Task, rows: list[int]) -> Note | None:
    """Say how the rows that `draw_unlabeled` gave are spread over the groups, if there are any."""
    if task.groups is None or not rows:
        return None
    return note("many_groups", rows=len(rows), groups=len(np.unique(task.groups[rows])))


def why_not_random(task: Task, settings: Settings) -> Note | None:
    """Say why the task's gold is plainly no random sample, if it is not."""
    return _why_not_random(task, settings, np.arange(len(task.gold)), labeler_features)


def why_not_random_in_slices(task: Task, slices: Ints, settings: Settings) -> Note | None:
    """Say why the gold is plainly no random sample of each slice, going by all slices together."""
    rng = np.random.default_rng([settings.seed, TEST_STREAM])
    in_place = not (settings.random_gold or task.gold_moved)

    def difference(rows: Ints) -> Difference | None:
        return _difference_within(task, rows, slices[rows], in_place, labeler_features, rng)

    found = difference(np.arange(len(slices)))
    # The gold may have been drawn after the corrections were made.
    uncorrected = np.flatnonzero(task.true_labels() == task.gold)
    if found and len(uncorrected) < len(slices) and not difference(uncorrected):
        return None
    if found and found[0] == PLACE:
        return note("gold_placed_in_slices")
    return _unusual("gold_slices_unusual", found, "the gold rows", "the other rows of their slices")


def why_content_differs(task: Task, settings: Settings) -> Note | None:
    """Say if the gold rows can be told by their text or embeddings, as by a note typed in them.

    A random half of the rows, or of the groups, shows what to look for, and the other is tested.
    """
    rng, groups = np.random.default_rng([settings.seed, HALF_STREAM]), shared_groups(task)
    units = np.arange(len(task.gold)) if groups is None else groups
    tested = (rng.random(units.max() + 1) < 0.5)[units]
    others = np.flatnonzero(~tested)
    if task.drawn().all() or not len(others):
        return None
    describe = likeness_to_gold(task, others[_subset(task.drawn()[others], rng)])
    anywhere = replace(settings, random_gold=True)  # their position has been tested already
    found = _why_not_random(task, anywhere, np.flatnonzero(tested), describe)
    return found and note("gold_content_differs")


def _why_not_random(task: Task, settings: Settings, rows: Ints, describe: Describe) -> Note | None:
    uncorrected = rows[(task.true_labels() == task.gold)[rows]]
    reason = _why_not_drawn_from(task, settings, rows, describe)
    if reason is None or len(uncorrected) == len(rows):
        return reason
    # The gold may have been drawn after the corrections were made.
    return reason if _why_not_drawn_from(task, settings, uncorrected, describe) else None


def _why_not_drawn_from(
    task: Task, settings: Settings, rows: Ints, describe: Describe
) -> Note | None:
    gold, groups = task.drawn()[rows], shared_groups(task)
    if gold.all() or not gold.any():
        return None
    rng = np.random.default_rng([settings.seed, TEST_STREAM])
    in_place = not (settings.random_gold or task.gold_moved)
    together = in_place and lie_together(gold)
    reason = note("gold_together") if together else _unusual_rows(task, rows, describe, rng)
    if groups is None:
        return reason
    # Random rows fall in the larger groups more often, so they need not pass as random groups.
    if reason and (reason := _unusual_groups(task, rows, groups[rows], in_place, describe, rng)):
        return reason
    return _unusual_within_groups(task, rows, groups[rows], in_place, describe, rng)


def _unusual_rows(task: Task, rows: Ints, describe: Describe, rng: Generator) -> Note | None:
    pool = rows[_subset(task.drawn()[rows], rng)]
    found = _difference(describe(task, pool), task.drawn()[pool], np.zeros_like(pool), rng)
    return _unusual("gold_unusual", found, "the gold rows", "the others")


def _unusual_groups(
    task: Task, rows: Ints, groups: Ints, in_place: bool, describe: Describe, rng: Generator
) -> Note | None:
    """Test whether the groups with gold are a random sample of the groups."""
    groups = np.unique(groups, return_inverse=True)[1]
    labeled = np.bincount(groups, task.drawn()[rows]) > 0
    if labeled.all():
        return None
    pool = np.sort(_subset(labeled, rng))
    shown = rng.permutation(np.flatnonzero(np.isin(groups, pool)))
    shown = shown[places_in_groups(groups[shown]) < ROWS_OF_GROUP]
    group = np.searchsorted(pool, groups[shown])
    features: Features = {
        name: np.bincount(group, values) / np.bincount(group)
        for name, values in describe(task, rows[shown]).items()
    }
    sizes = np.bincount(groups)[pool]
    features["the share of larger groups"] = (sizes > np.median(sizes)).astype(float)
    features["the share of smaller groups"] = (sizes < np.median(sizes)).astype(float)
    if found := _difference(features, labeled[pool], np.zeros_like(pool), rng):
        return _unusual("gold_groups_unusual", found, "the groups with gold", "the others")
    if in_place and labeled.sum() > FEW_GROUPS and lie_together(labeled):
        return note("gold_groups_together")
    return None


def _unusual_within_groups(
    task: Task, rows: Ints, groups: Ints, in_place: bool, describe: Describe, rng: Generator
) -> Note | None:
    """Test whether each group's gold rows are a random sample of that group."""
    found = _difference_within(task, rows, groups, in_place, describe, rng)
    if found and found[0] == PLACE:
        return note("gold_placed_in_groups")
    return _unusual("gold_groups_unusual", found, "the gold rows", "the other rows of their groups")


def _difference_within(
    task: Task, rows: Ints, groups: Ints, in_place: bool, describe: Describe, rng: Generator
) -> Difference | None:
    gold, sizes = task.drawn()[rows], np.bincount(groups)
    labeled = np.bincount(groups, gold)
    mixed = np.flatnonzero((labeled > 0) & (labeled < sizes))
    pool = np.flatnonzero(np.isin(groups, rng.permutation(mixed)[:GOLD_ROWS]))
    if not len(pool):
        return None
    place = (places_in_groups(groups[pool]) + 0.5) / sizes[groups[pool]]
    kept = _subset(gold[pool], rng)
    pool = pool[kept]
    features = describe(task, rows[pool])
    if in_place:
        features[PLACE] = place[kept]
    return _difference(features, gold[pool], groups[pool], rng)


def _unusual(code: str, found: Difference | None, gold: str, others: str) -> Note | None:
    if found is None:
        return None
    name, ours, theirs = found
    difference = f"{name} is {ours:.0%} on {gold} and {theirs:.0%} on {others}"
    return note(code, difference=difference)


def _subset(chosen: Mask, rng: Generator) -> Ints:
    ours, others = (rng.permutation(np.flatnonzero(each)) for each in (chosen, ~chosen))
    return np.concatenate([ours[:GOLD_ROWS], others[:OTHER_ROWS]])


def _difference(
    features: Features, chosen: Mask, strata: Ints, rng: Generator
) -> Difference | None:
    """Find the feature on which the chosen rows stand out, against shuffles within each stratum."""
    order = np.argsort(strata, kind="stable")
    values, chosen = np.column_stack(list(features.values()))[order], chosen[order]
    _, starts, strata, sizes = np.unique(
        strata[order], return_index=True, return_inverse=True, return_counts=True
    )
    scores = values - (np.add.reduceat(values, starts) / sizes[:, None])[strata]
    taken = np.bincount(strata, chosen)
    spread = taken * (sizes - taken) / sizes / np.maximum(sizes - 1, 1)
    least = LEAST_VARIANCE * spread[strata].sum() * ((values == 0) | (values == 1)).all(axis=0)
    scores /= np.sqrt(np.maximum(spread[strata] @ scores**2, least)) + 1e-9
    found = np.abs(scores[chosen].sum(axis=0))
    if found.max() < LEAST_DIFFERENCE:
        return None
    for _ in range(DRAWS):
        drawn = np.argsort(strata + rng.random(len(strata)))[chosen]
        if np.abs(scores[drawn].sum(axis=0)).max() >= found.max() - 1e-9:
            return None
    worst = int(found.argmax())
    return list(features)[worst], values[chosen, worst].mean(), values[~chosen, worst].mean()


def lie_together(chosen: Mask) -> bool:
    """Test the chosen rows, or the others if those are fewer."""
    places = np.flatnonzero(chosen if 2 * chosen.sum() <= len(chosen) else ~chosen)
    if len(places) < 2:
        return False
    tests = _chance_of_neighbours, _chance_of_stretches, _chance_of_short_gaps
    return any(test(places, len(chosen)) <= LEVEL / len(tests) for test in tests)


def _chance_of_neighbours(places: Ints, rows: int) -> float:
    """The runs test: the probability that so many chosen rows come directly after another."""
    return _at_least(int((np.diff(places) == 1).sum()), rows, len(places), len(places) - 1)


def _chance_of_stretches(places: Ints, rows: int) -> float:
    """Bound the probability that some stretch of the file is so crowded, or so empty."""
    count = len(places)
    edges = np.concatenate([[-1], places, [rows]])
    p_values = []
    for gaps in (1 << power for power in range(count.bit_length())):
        spans = edges[gaps:] - edges[:-gaps]
        shortest, longest = int(spans.min()), int(spans.max())
        crowded = _at_least(gaps, rows, count, shortest)
        empty = _at_least(longest - gaps, rows, rows - count, longest - 1)
        p_values += [crowded * len(spans), empty * len(spans)]
    return min(p_values) * len(p_values)


def _chance_of_short_gaps(places: Ints, rows: int) -> float:
    """Chernoff's bound on the probability of so many short gaps, as in many small clusters."""
    gaps = np.diff(places)
    least = 1.0
    for short in {rows // len(places) // parts for parts in CLOSE} - {0}:
        expected = -float(np.expm1(np.log1p(-len(places) / (rows - np.arange(short))).sum()))
        found = float((gaps <= short).mean())
        if found > expected:
            rest = (1 - found) * log((1 - found) / (1 - expected)) if found < 1 else 0
            least = min(least, exp(-len(gaps) * (found * log(found / expected) + rest)))
    return least * len(CLOSE)


def _at_least(hits: int, rows: int, marked: int, drawn: int) -> float:
    """Bound the probability that `drawn` random rows hold at least `hits` of the `marked` ones."""
    if hits * rows <= marked * drawn:
        return 1.0
    first = _log_ways(marked, hits) + _log_ways(rows - marked, drawn - hits)
    # Each term of the tail is a smaller multiple of the last, so a geometric series bounds it.
    ratio = (marked - hits) * (drawn - hits) / (hits + 1) / (rows - marked - drawn + hits + 1)
    return min(1.0, exp(first - _log_ways(rows, drawn)) / (1 - ratio))


def _log_ways(items: int, chosen: int) -> float:
    if not 0 <= chosen <= items:
        return -inf
    return lgamma(items + 1) - lgamma(chosen + 1) - lgamma(items - chosen + 1)
