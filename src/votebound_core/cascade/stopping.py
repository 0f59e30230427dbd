"""When to stop, for one order of asking: backward induction over the vote prefixes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votebound_core.cascade.stages import DIGITS, STOP_LEVELS, FittingRows, Stage
from votebound_core.data.task import Task
from votebound_core.data.votes import Floats, Ints, Mask
from votebound_core.rules.cascade import CascadeRule, CascadeStep, Prefix

RATE_STEP = 1.3  # from one exchange rate to the next
LEAST_GAIN, MOST_GAIN = 0.001, 0.8  # the range of the error that a call is asked to save
LUCK = 0.25  # items that each further member is taken to put right by luck, having been picked
MEMBER_GAIN = 0.0002  # the accuracy that a member must add beyond that, or it can be cancelled
MARGIN = 0.02  # going on must put this many more items right, so that a tie or rounding stops


@dataclass(frozen=True, eq=False)
class Policies:
    """The best stopping policy of one order, at each of several exchange rates."""

    stages: list[Stage]
    go_on: list[Mask]  # for each stage, prefixes by rates
    levels: list[Ints]  # for each stage and rate, the stop level of the unlisted prefixes
    costs: Floats  # for each rate, the mean for an item
    errors: Floats

    def reached(self, rate: int) -> list[Mask]:
        """Say which prefixes occur, for each stage that any item reaches."""
        found, going = [], np.ones(1, dtype=bool)
        for stage, go_on in zip(self.stages, self.go_on, strict=True):
            if not going.any():
                break
            found.append(going[stage.parents])
            going = found[-1] & go_on[:, rate]
        return found


def exchange_rates(prices: Floats) -> Floats:
    """Return amounts of error that a unit of money may be worth, from where all stop to none."""
    paid = np.unique(prices[prices > 0])
    if not len(paid):
        return np.zeros(1)
    shares = np.maximum(paid / paid[-1], 1e-12)
    gains = LEAST_GAIN * RATE_STEP ** np.arange(140)
    asked = np.outer(gains, shares)
    useful = ((asked >= LEAST_GAIN) & (asked <= MOST_GAIN)).any(axis=1)
    rates: Floats = np.append(gains[useful], 1 / shares[0]) / paid[-1]
    return rates


def best_policies(
    sample: FittingRows, last: Stage, rates: Floats, budget: float | None = None
) -> Policies:
    """Work back from the last member. A prefix goes on where the error saved is worth the price.

    With a budget, some of the first member's votes stop even so, if that keeps the cost within it.
    """
    stage, stages, fee = last, [last], LUCK + MEMBER_GAIN * sample.n_items
    go_on, levels = [np.zeros((len(last.counts), len(rates)), bool)], [np.zeros(len(rates), int)]
    # For each prefix and rate: the wrong items and the money spent, from that prefix on.
    wrong, spent = np.repeat(last.wrong[:, None], len(rates), axis=1), np.zeros(go_on[0].shape)
    later = np.zeros(len(rates), dtype=int)  # the members still in use after this stage
    while stage.before and stage.before.order:
        price, starts = sample.prices[stage.order[-1]], _first_children(stage)
        stage = stage.before
        saved = stage.wrong[stage.open, None] - np.add.reduceat(wrong, starts)
        paid = np.add.reduceat(spent, starts) + price * stage.counts[stage.open, None]
        going, level = _decide(stage, net := saved - rates * paid)
        if budget is not None and len(stage.order) == 1:
            money = (budget - sample.prices[stage.order[0]]) * sample.n_items
            going, level = _affordable(stage, going, level, saved, paid, money)
        worth_keeping = (going * net).sum(axis=0).round(DIGITS - 3) > fee * (later + 1)
        going, later = going & worth_keeping, (later + 1) * worth_keeping
        wrong = stage.wrong[:, None] - _placed(going * saved, stage.open)
        spent = _placed(going * paid, stage.open)
        stages.insert(0, stage)
        go_on.insert(0, _placed(going, stage.open))
        levels.insert(0, level * worth_keeping)
    costs = sample.prices[stage.order[0]] + spent.sum(axis=0) / sample.n_items
    errors = (wrong.sum(axis=0) + LUCK * later) / sample.n_items
    return Policies(stages, go_on, levels, costs, errors)


def _placed(values: NDArray[Any], rows: Mask) -> NDArray[Any]:
    """Return the values in these rows, with zeros in the others."""
    whole = np.zeros((len(rows), values.shape[1]), dtype=values.dtype)
    whole[rows] = values
    return whole


def _first_children(stage: Stage) -> Ints:
    return np.flatnonzero(np.diff(stage.parents, prepend=-1))


def _decide(stage: Stage, net: Floats) -> tuple[Mask, Ints]:
    """Given each open prefix's net gain from going on, say which go on, and the stop level.

    A rare prefix has too few rows to decide for itself, so they all share one level. Of equally
    good levels the highest is taken: a doubtful prefix that was never seen then goes on.
    """
    unlisted, doubt = ~stage.listed[stage.open], stage.doubt[stage.open]
    goes_at = doubt[unlisted] < np.arange(len(STOP_LEVELS))[:, None]
    totals = (goes_at.astype(float) @ (net[unlisted] - 1e-6)).round(DIGITS - 1)
    level = len(STOP_LEVELS) - 1 - totals[::-1].argmax(axis=0)
    return np.where(unlisted[:, None], doubt[:, None] < level, net > MARGIN), level


def _affordable(
    stage: Stage, going: Mask, level: Ints, saved: Floats, paid: Floats, money: float
) -> tuple[Mask, Ints]:
    """Keep going on from the prefixes that save the most for their cost, while the money lasts."""
    unlisted, each = ~stage.listed[stage.open], np.arange(len(level))
    needed = (going * paid)[unlisted].sum(axis=0)
    kept = going & unlisted[:, None] & (needed <= money)
    left = money - needed * (needed <= money)
    dearness = (paid / np.maximum(saved, MARGIN)).astype(np.float32)
    for prefixes in np.argsort(dearness, axis=0, kind="stable"):
        fits = going[prefixes, each] & ~unlisted[prefixes] & (paid[prefixes, each] <= left)
        kept[prefixes, each] |= fits
        left -= fits * paid[prefixes, each]
    return kept, level * (needed <= money)


def cascade_rule(
    task: Task, order: tuple[int, ...], sample: FittingRows, policies: Policies, rate: int
) -> CascadeRule:
    """Write one policy as a rule, without the prefixes and members that no item reaches."""
    reached = policies.reached(rate)
    steps, table = [], []
    earlier: dict[int, tuple[int, ...]] = {0: ()}
    for at, (stage, occurs) in enumerate(zip(policies.stages, reached, strict=False)):
        level = policies.levels[at][rate] if at + 1 < len(reached) else 0
        price = float(sample.prices[stage.order[-1]])
        steps.append(CascadeStep(price=price, odds=stage.odds, stop_at=float(STOP_LEVELS[level])))
        lines = np.flatnonzero(occurs & stage.listed).tolist()
        earlier = {n: (*earlier[int(stage.parents[n])], int(stage.votes[n])) for n in lines}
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
        table=tuple(sorted(table, key=lambda line: line.votes)),
    )
