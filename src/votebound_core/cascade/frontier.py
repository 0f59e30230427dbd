"""Tracing the frontier of cost and estimated error, and choosing a cascade on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import fsum

import numpy as np
from msgspec import Struct

from votebound_core.cascade.orders import Orders
from votebound_core.cascade.stages import DIGITS, TOTAL_DIGITS, FittingRows, fitting_rows
from votebound_core.cascade.stopping import Policies, best_policies, cascade_rule, exchange_rates
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Floats, flip
from votebound_core.errors import InputError
from votebound_core.label_model import LabelModel
from votebound_core.notes import Note, note
from votebound_core.rules.cascade import CascadeRule
from votebound_core.settings import Settings

ABOUT_AS_GOOD = 0.005  # the estimated accuracy that the default gives up to the weighted vote
NEAR_THE_BEST = 0.002  # or what it gives up to the most accurate cascade, if that allows more
FALLS_SHORT = 0.01  # a note says so if the default gives up more than this
VISIBLE = 0.0005  # a point is reported if its error is this far below the point before
NEAR_RATES = 3  # so many steps of the exchange rate are gone through again to meet a budget


class Point(Struct, frozen=True, kw_only=True):
    """A way to label: its mean cost for an item, and its error as the label model sees it."""

    cost: float
    estimated_error: float
    labelers: tuple[str, ...]
    chosen: bool = False


class Costs(Struct, frozen=True, kw_only=True):
    """What a cascade costs, beside the other ways to label. None of these errors is certified."""

    priced: bool  # otherwise each labeler costs 1, and a cost is a number of calls
    max_cost: float | None
    reached: tuple[float, ...]  # the share of the items on which each member is asked
    frontier: tuple[Point, ...]  # by rising cost
    singles: tuple[Point, ...]  # each labeler alone
    committee: Point  # the best majority vote that adding one member at a time finds
    ask_all: Point  # the weighted vote; its labelers are left out

    @property
    def chosen(self) -> Point:
        return next(point for point in self.frontier if point.chosen)

    @property
    def shortfall(self) -> float:
        """The estimated accuracy that the chosen cascade gives up to the weighted vote."""
        return self.chosen.estimated_error - self.ask_all.estimated_error

    @property
    def unused(self) -> tuple[str, ...]:
        """The labelers that are never asked, dearest first."""
        members = set(self.chosen.labelers)
        by_price = sorted(self.singles, key=lambda single: -single.cost)
        return tuple(each.labelers[0] for each in by_price if each.labelers[0] not in members)


@dataclass(frozen=True, eq=False)
class Cascade:
    rule: CascadeRule
    costs: Costs
    notes: tuple[Note, ...]


@dataclass(frozen=True, eq=False)
class _Option:
    cost: float
    error: float
    policies: Policies
    rate: int


def fit_cascade(task: Task, training: Training, model: LabelModel, settings: Settings) -> Cascade:
    """Choose a cascade from the training rows. Only names and prices are read from the task."""
    prices = np.array(task.prices or [1.0] * len(task.labelers), dtype=float)
    _check_limit(task, prices.tolist(), settings.max_cost)
    sample = fitting_rows(training, model, prices)
    options = _efficient(sample, settings.max_cost)
    for chosen in _preferred(options, sample.weighted_error, settings.max_cost):
        rule = cascade_rule(task, training.order, sample, chosen.policies, chosen.rate)
        # The options were costed on a sample. The reported cost uses all the training rows.
        own = training.evidence.of_labelers([task.labelers.index(name) for name in rule.members])
        reached = rule.reached(own)
        cost = _tidy(rule.mean_cost(reached))
        if settings.max_cost is None or cost <= _tidy(settings.max_cost):
            break
    point = Point(cost=cost, estimated_error=chosen.error, labelers=rule.members, chosen=True)
    costs = Costs(
        priced=task.prices is not None,
        max_cost=settings.max_cost,
        reached=reached,
        frontier=_frontier(task, sample, options, point),
        singles=tuple(
            Point(cost=price, estimated_error=error, labelers=(name,))
            for name, price, error in zip(
                task.labelers, prices.tolist(), sample.single_errors.tolist(), strict=True
            )
        ),
        committee=_greedy_committee(task, sample, settings.max_size),
        ask_all=Point(cost=_tidy(fsum(prices)), estimated_error=sample.weighted_error, labelers=()),
    )
    short = settings.max_cost is None and costs.shortfall > FALLS_SHORT
    notes = (note("cascade_falls_short", gap=costs.shortfall),) if short else ()
    return Cascade(rule, costs, notes)


def _check_limit(task: Task, prices: list[float], max_cost: float | None) -> None:
    least = min(prices)
    if max_cost is None or max_cost >= least:
        return
    if task.prices:
        why = f"the price of {task.labelers[prices.index(least)]}, the cheapest labeler"
    else:
        why = "since each labeler costs 1 without `--prices`"
    raise InputError(
        f"no cascade is within `--max-cost {max_cost:.12g}`: the least possible cost for an "
        f"item is {least:.12g}, {why}"
    )


def _efficient(sample: FittingRows, max_cost: float | None) -> list[_Option]:
    """Return, by rising cost, the cascades that no other beats on both cost and error."""
    rates = exchange_rates(sample.prices)
    # Bands can make prefixes too rare to learn from, so the cascades of plain votes compete too.
    tried = list(_policies(replace(sample, bands={}, row_bands={}), rates, max_cost))
    if sample.bands:
        tried += _policies(sample, rates, max_cost)
    costs = [_tidy(cost) for policies in tried for cost in policies.costs.tolist()]
    errors = np.concatenate([policies.errors for policies in tried]).round(6).clip(0, 1)
    by_cost = np.lexsort((errors, np.array(costs)))
    better = np.diff(np.minimum.accumulate(errors[by_cost]), prepend=np.inf) < 0
    return [
        _Option(costs[at], float(errors[at]), tried[at // len(rates)], at % len(rates))
        for at in by_cost[better].tolist()
    ]


def _policies(sample: FittingRows, rates: Floats, max_cost: float | None) -> Iterator[Policies]:
    for last in Orders(sample).worth_trying(thorough=max_cost is not None):
        policies = best_policies(sample, last, rates)
        yield policies
        if max_cost is not None and policies.costs.min() < max_cost < policies.costs.max():
            near = _rates_near(max_cost, rates, policies.costs) if sample.bands else rates
            yield best_policies(sample, last, near, max_cost)


def _rates_near(budget: float, rates: Floats, costs: Floats) -> Floats:
    """Return as many rates again, close together where the cost falls to the budget.

    Bands give so many ways to stop that one of these rates nearly spends it all.
    """
    first = int((costs <= budget).argmax())
    return np.geomspace(rates[max(0, first - NEAR_RATES)], rates[first], len(rates))


def _preferred(options: list[_Option], weighted: float, max_cost: float | None) -> list[_Option]:
    """Return the options that suit the settings, the best first."""
    if max_cost is not None:
        return [option for option in options[::-1] if option.cost <= _tidy(max_cost)]
    # The last gains are the dearest, so the default never goes all the way to the best cascade.
    goal = max(weighted + ABOUT_AS_GOOD, options[-1].error + NEAR_THE_BEST)
    return [option for option in options if option.error <= goal]


def _frontier(
    task: Task, sample: FittingRows, options: list[_Option], chosen: Point
) -> tuple[Point, ...]:
    """Return the chosen point among the options that differ visibly from it and each other."""
    points = [chosen]
    last = np.inf
    for option in options:
        lead = chosen.estimated_error - option.error
        apart = lead >= VISIBLE if option.cost >= chosen.cost else lead <= -VISIBLE
        if apart and option.error <= last - VISIBLE:
            last = option.error
            depth = len(option.policies.reached(option.rate))
            columns = sample.columns[list(option.policies.stages[depth - 1].order)]
            names = tuple(task.labelers[at] for at in columns)
            points.append(Point(cost=option.cost, estimated_error=option.error, labelers=names))
    return tuple(sorted(points, key=lambda point: point.cost))


def _greedy_committee(task: Task, sample: FittingRows, max_size: int) -> Point:
    """Add members for as long as each two more make a better committee."""
    best = Point(cost=0, estimated_error=np.inf, labelers=())
    for members, error in _growing_committee(sample, max_size):
        if len(members) % 2:
            if error >= best.estimated_error:
                break
            names = tuple(task.labelers[at] for at in sample.columns[members])
            cost = _tidy(fsum(sample.prices[members]))
            best = Point(cost=cost, estimated_error=error, labelers=names)
    return best


def _growing_committee(sample: FittingRows, max_size: int) -> Iterator[tuple[list[int], float]]:
    """Yield ever larger committees with their errors. Each adds the vote that helps the most."""
    votes = flip(sample.votes, sample.flipped[sample.columns])
    n_rows, n_classes = sample.mass.shape
    cells = np.arange(1, n_rows * (n_classes + 1), n_classes + 1)[:, None] + votes
    counts = np.zeros((n_rows, n_classes), dtype=int)
    rows = np.arange(n_rows)
    members: list[int] = []
    for size in range(1, min(max_size, votes.shape[1]) + 1):
        answers = counts.argmax(axis=1)
        behind = counts[rows, answers, None] - counts
        # At an even size a vote that makes a tie counts for half, since the next vote breaks it.
        ties = np.arange(n_classes) < answers[:, None] if size % 2 else 0.5
        gains = np.zeros((n_rows, n_classes + 1))  # the first column is for no vote
        takes_the_lead = (behind == 0) + (behind == 1) * ties
        gains[:, 1:] = takes_the_lead * (sample.mass - sample.mass[rows, answers, None])
        totals = gains.take(cells[gains.any(axis=1)]).sum(axis=0).round(TOTAL_DIGITS)
        totals[members] = -np.inf
        members = [*members, int(totals.argmax())]
        cast = votes[:, members[-1]]
        counts[rows, cast] += cast != NONE
        right = float(sample.mass[rows, counts.argmax(axis=1)].sum())
        yield members, max(0.0, round(1 - right / sample.n_items, DIGITS))


def _tidy(cost: float) -> float:
    """Drop the last digits of a sum, so that 0.1 + 0.2 is within a limit of 0.3."""
    return float(f"{cost:.12g}")
