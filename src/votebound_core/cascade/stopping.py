"""When to stop, for one order of asking: backward induction over the vote prefixes.

A policy minimises its error plus an exchange rate times its cost. Each rate so gives one point of
the frontier, and all the rates are worked out together.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from votebound_core.cascade.stages import (
    DIGITS,
    STOP_LEVELS,
    TOTAL_DIGITS,
    CascadeStage,
    FittingRows,
)
from votebound_core.data.task import Task
from votebound_core.data.votes import Floats, Ints, Mask
from votebound_core.rules.cascade import CascadeRule, CascadeStep, Prefix

RATE_STEP = 1.3  # from one exchange rate to the next
MOST_RATES = 140  # enough for the cheapest price to be LEAST_PRICE times the dearest
LEAST_PRICE = 1e-12
LEAST_GAIN, MOST_GAIN = 0.001, 0.8  # the range of the error that a call is asked to save
LUCK = 0.25  # items that each further member is taken to put right by luck, having been picked
MEMBER_GAIN = 0.0002  # the accuracy that a member must add beyond that, or it can be cancelled
LEAST_SAVED = 0.02  # items that going on must put right, so that a tie or rounding stops


@dataclass(frozen=True, eq=False)
class Policies:
    """The best stopping policy of one order, at each of several exchange rates."""

    stages: list[CascadeStage]
    go_on: list[Mask]  # for each stage, prefixes by rates
    levels: list[Ints]  # for each stage and rate, the stop level of the unlisted prefixes
    costs: Floats  # for each rate, the mean for an item
    errors: Floats

    def reached(self, rate: int) -> list[Mask]:
        """Say which prefixes occur, for each stage that any item reaches."""
        found = []
        going = np.ones(1, dtype=bool)
        for stage, go_on in zip(self.stages, self.go_on, strict=True):
            if not going.any():
                break
            found.append(going[stage.parents])
            going = found[-1] & go_on[:, rate]
        return found


def exchange_rates(prices: Floats) -> Floats:
    """Return amounts of error that a unit of money may be worth, up to where every item stops."""
    paid = np.unique(prices[prices > 0])
    if not len(paid):
        return np.zeros(1)
    shares = np.maximum(paid / paid[-1], LEAST_PRICE)
    gains = LEAST_GAIN * RATE_STEP ** np.arange(MOST_RATES)
    asked = np.outer(gains, shares)
    useful = ((asked >= LEAST_GAIN) & (asked <= MOST_GAIN)).any(axis=1)
    rates: Floats = np.append(gains[useful], 1 / shares[0]) / paid[-1]
    return rates


def best_policies(
    sample: FittingRows, last: CascadeStage, rates: Floats, budget: float | None = None
) -> Policies:
    """Work back from the last member. A prefix goes on where the error saved is worth the price.

    With a budget, some of the first member's votes stop even so, if that keeps the cost within it.
    """
    member_fee = LUCK + MEMBER_GAIN * sample.n_items  # the items that each member must put right
    stage = last
    stages = [last]
    go_on = [np.zeros((len(last.counts), len(rates)), bool)]
    levels = [np.zeros(len(rates), int)]
    # For each prefix and rate: the wrong items and the money spent, from that prefix on.
    wrong = np.repeat(last.wrong[:, None], len(rates), axis=1)
    spent = np.zeros(wrong.shape)
    later = np.zeros(len(rates), dtype=int)  # the members still in use after this stage
    while stage.before and stage.before.order:
        price = sample.prices[stage.order[-1]]
        starts = np.flatnonzero(np.diff(stage.parents, prepend=-1))  # each parent's first child
        stage = stage.before
        saved = stage.wrong[stage.open, None] - np.add.reduceat(wrong, starts)
        paid = np.add.reduceat(spent, starts) + price * stage.counts[stage.open, None]
        net = saved - rates * paid
        going, level = _decide(stage, net)
        if budget is not None and len(stage.order) == 1:
            money = (budget - sample.prices[stage.order[0]]) * sample.n_items
            going, level = _affordable(stage, going, level, saved, paid, money)
        worth_keeping = (going * net).sum(axis=0).round(TOTAL_DIGITS) > member_fee * (later + 1)
        going = going & worth_keeping
        later = np.where(worth_keeping, later + 1, 0)
        wrong = stage.wrong[:, None] - _placed(going * saved, stage.open)
        spent = _placed(going * paid, stage.open)
        stages.insert(0, stage)
        go_on.insert(0, _placed(going, stage.open))
        levels.insert(0, np.where(worth_keeping, level, 0))
    costs = sample.prices[stage.order[0]] + spent.sum(axis=0) / sample.n_items
    errors = (wrong.sum(axis=0) + LUCK * later) / sample.n_items
    return Policies(stages, go_on, levels, costs, errors)


def _placed(values: NDArray[Any], rows: Mask) -> NDArray[Any]:
    """Return the values in these rows, with zeros in the others."""
    whole = np.zeros((len(rows), values.shape[1]), dtype=values.dtype)
    whole[rows] = values
    return whole


def _decide(stage: CascadeStage, net: Floats) -> tuple[Mask, Ints]:
    """Given each open prefix's net gain from going on, say which go on, and the stop level.

    A rare prefix has too few rows to decide for itself, so they all share one level. Of equally
    good levels the highest is taken: a doubtful prefix that was never seen then goes on.
    """
    unlisted, doubt = ~stage.listed[stage.open], stage.doubt[stage.open]
    goes_at = doubt[unlisted] < np.arange(len(STOP_LEVELS))[:, None]
    totals = (goes_at.astype(float) @ (net[unlisted] - 1e-6)).round(DIGITS - 1)
    level = len(STOP_LEVELS) - 1 - totals[::-1].argmax(axis=0)
    return np.where(unlisted[:, None], doubt[:, None] < level, net > LEAST_SAVED), level


def _affordable(
    stage: CascadeStage, going: Mask, level: Ints, saved: Floats, paid: Floats, money: float
) -> tuple[Mask, Ints]:
    """Keep going on from the prefixes that save the most for their cost, while the money lasts."""
    unlisted = ~stage.listed[stage.open]
    each = np.arange(len(level))
    needed = (going * paid)[unlisted].sum(axis=0)
    paid_for = needed <= money  # the unlisted prefixes share a level, so all go on or none
    kept = going & unlisted[:, None] & paid_for
    left = np.where(paid_for, money - needed, money)
    cost_per_item_saved = (paid / np.maximum(saved, LEAST_SAVED)).astype(np.float32)
    for prefixes in np.argsort(cost_per_item_saved, axis=0, kind="stable"):
        fits = going[prefixes, each] & ~unlisted[prefixes] & (paid[prefixes, each] <= left)
        kept[prefixes, each] |= fits
        left -= fits * paid[prefixes, each]
    return kept, np.where(paid_for, level, 0)


def _step(sample: FittingRows, stage: CascadeStage, stop_at: float) -> CascadeStep:
    member = stage.order[-1]
    step = CascadeStep(price=float(sample.prices[member]), odds=stage.odds, stop_at=stop_at)
    if stage.band_odds is None:
        return step
    band_odds = tuple(map(tuple, stage.band_odds.tolist()))
    return structs.replace(step, bands=sample.bands[member], band_odds=band_odds)


def cascade_rule(
    task: Task, order: tuple[int, ...], sample: FittingRows, policies: Policies, rate: int
) -> CascadeRule:
    """Write one policy as a rule, without the prefixes and members that no item reaches."""
    reached = policies.reached(rate)
    steps, table = [], []
    earlier: dict[int, tuple[int | tuple[int, int], ...]] = {0: ()}
    for at, (stage, occurs) in enumerate(zip(policies.stages, reached, strict=False)):
        level = policies.levels[at][rate] if at + 1 < len(reached) else 0
        steps.append(_step(sample, stage, float(STOP_LEVELS[level])))
        lines = np.flatnonzero(occurs & stage.listed).tolist()
        votes = stage.votes.tolist()
        last = list(zip(votes, stage.bands.tolist(), strict=True)) if steps[-1].bands else votes
        earlier = {n: (*earlier[int(stage.parents[n])], last[n]) for n in lines}
        for line, named in zip(lines, stage.named[occurs[stage.listed]].tolist(), strict=True):
            likely = tuple((code, share) for code, share in enumerate(named) if share)
            table.append(Prefix(earlier[line], bool(policies.go_on[at][line, rate]), likely))
    columns = sample.columns[list(policies.stages[len(reached) - 1].order)]
    return CascadeRule(
        method="cascade",
        members=tuple(task.labelers[at] for at in columns),
        classes=task.classes,
        answers=tuple(task.classes[code] for code in order),
        steps=tuple(steps),
        table=tuple(sorted(table, key=lambda line: line.path)),
    )
