"""Mean accuracies, paired margins and checks of the bounds, from a study's scores.

Tasks are sorted into groups by committee potential. Seeds are averaged within a task first, so
every task weighs the same. A standard error is the sample standard deviation of the task means over
the root of their number. In a group of one task it is taken over that task's seeds instead.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev

import numpy as np

from votebound_core.settings import COMMITTEE_METHODS
from votebound_core.study.design import CASCADE, DEFAULT, Score

Line = tuple[str, float, Score]  # a task's name, its committee potential, and one of its scores
Values = dict[tuple[str, int], float]  # by task and seed

GROUPS = 5
ENOUGH_TASKS = 2 * GROUPS
OURS = (*COMMITTEE_METHODS, "weighted", CASCADE, DEFAULT)
CERTIFIED, WORST_CASE = "certified_error", "worst_case_error"
TIE = 1e-9


@dataclass(frozen=True)
class Group:
    number: int | None  # from 1, the lowest potential; None for all tasks together
    tasks: tuple[str, ...]  # by rising potential
    lowest: float
    highest: float

    @property
    def name(self) -> str:
        return "All tasks" if self.number is None else f"Group {self.number}"


def ranked_groups(lines: Iterable[Line], paper: bool = False) -> list[Group]:
    """Five groups as equal in size as can be. With few tasks, each is a group of its own."""
    ranked = _ranked(lines)
    if not ranked:
        return []
    count = min(GROUPS, len(ranked)) if paper or len(ranked) >= ENOUGH_TASKS else len(ranked)
    parts = np.array_split(np.arange(len(ranked)), count)
    return [_group(at, ranked[part[0] : part[-1] + 1]) for at, part in enumerate(parts, 1)]


def all_tasks(lines: Iterable[Line]) -> Group:
    return _group(None, _ranked(lines))


def _ranked(lines: Iterable[Line]) -> list[tuple[float, str]]:
    return sorted({(potential, task) for task, potential, _ in lines})


def _group(number: int | None, ranked: list[tuple[float, str]]) -> Group:
    return Group(number, tuple(task for _, task in ranked), ranked[0][0], ranked[-1][0])


@dataclass(frozen=True)
class Arm:
    """A method as a study runs it."""

    method: str
    estimator: str | None = None

    @property
    def name(self) -> str:
        return f"{self.method} ({self.estimator})" if self.estimator else self.method

    @property
    def ours(self) -> bool:
        return self.method in OURS


@dataclass(frozen=True)
class Mean:
    """A mean over a group's tasks at one amount of gold, and how much of the group it covers."""

    value: float | None
    standard_error: float | None
    tasks: int  # that have an answer
    answered: int  # trials
    trials: int  # the group's tasks times the seeds
    applies: bool = True  # to any of the tasks

    @property
    def complete(self) -> bool:
        """Only complete means can be compared with each other."""
        return self.answered == self.trials


@dataclass(frozen=True)
class BoundCheck:
    """One method's bound against the true error, which is that on the test rows."""

    field: str  # CERTIFIED or WORST_CASE
    arm: Arm
    bounds: tuple[float, ...]
    errors: tuple[float, ...]  # the true error beside each bound
    absent: int  # trials with an answer but no such bound

    @property
    def too_low(self) -> list[bool]:
        return [bound < error - TIE for bound, error in zip(self.bounds, self.errors, strict=True)]

    @property
    def below(self) -> int:
        return sum(self.too_low)

    @property
    def share_below(self) -> float | None:
        return self.below / len(self.bounds) if self.bounds else None

    @property
    def mean_bound(self) -> float | None:
        return fmean(self.bounds) if self.bounds else None

    @property
    def mean_error(self) -> float | None:
        return fmean(self.errors) if self.errors else None

    @property
    def excess(self) -> float | None:
        """The mean of bound minus true error. Trials where the bound was too low count too."""
        return fmean(self.bounds) - fmean(self.errors) if self.bounds else None


Table = dict[Arm, dict[str, Mean]]  # then by amount of gold


def _arm_of(score: Score) -> Arm:
    return Arm(score.method, score.estimator)


def arms(lines: Iterable[Line]) -> list[Arm]:
    """Ours first, then the baselines by name."""

    def place(arm: Arm) -> tuple[int, str]:
        return OURS.index(arm.method) if arm.ours else len(OURS), arm.name

    return sorted({_arm_of(score) for _, _, score in lines}, key=place)


def gold_amounts(lines: Iterable[Line]) -> list[str]:
    """Counts, then shares, each in rising order."""
    amounts = {score.gold for _, _, score in lines}
    return sorted(amounts, key=lambda gold: (gold.endswith("%"), float(gold.rstrip("%"))))


def accuracy_table(lines: Sequence[Line], group: Group) -> Table:
    """A group's mean accuracy for each method and amount of gold."""
    cells, seeds = _cells(lines, group), _seeds(lines)

    def mean(found: list[Line], trials: int) -> Mean:
        if found and not any(score.applies for _, _, score in found):
            return Mean(None, None, 0, 0, trials, applies=False)
        return _mean(_accuracies(found), group, trials)

    return {
        arm: {gold: mean(cells[arm, gold], n * len(group.tasks)) for gold, n in seeds.items()}
        for arm in arms(lines)
    }


def mean_costs(lines: Sequence[Line], group: Group) -> dict[str, float]:
    """For each amount of gold, the cascade's mean cost for an item, if the study has a cascade."""
    cells = _cells(lines, group)
    found = {}
    for gold in gold_amounts(lines):
        scores = cells[Arm(CASCADE), gold]
        costs = {(task, s.seed): s.cost for task, _, s in scores if s.cost is not None}
        if (mean := _mean(costs, group, len(scores)).value) is not None:
            found[gold] = mean
    return found


def margins(lines: Sequence[Line], group: Group, first: Arm, second: Arm) -> dict[str, Mean]:
    """For each amount of gold, `first` minus `second` on the splits where both gave an answer."""
    if unknown := {first, second}.difference(arms(lines)):
        raise ValueError(f"the study has no scores for {unknown.pop().name}")
    cells = _cells(lines, group)
    found = {}
    for gold, seeds in _seeds(lines).items():
        one, other = _accuracies(cells[first, gold]), _accuracies(cells[second, gold])
        gaps = {split: one[split] - other[split] for split in one if split in other}
        found[gold] = _mean(gaps, group, seeds * len(group.tasks))
    return found


def reasons(lines: Sequence[Line]) -> list[tuple[Arm, str, Counter[str]]]:
    """Why methods gave no answer, with the number of such trials in each task."""
    found: dict[Arm, dict[str, Counter[str]]] = {arm: defaultdict(Counter) for arm in arms(lines)}
    for task, _, score in lines:
        if score.accuracy is None:
            found[_arm_of(score)][score.note or ""][task] += 1
    return [(arm, note, tasks) for arm, notes in found.items() for note, tasks in notes.items()]


def bound_checks(lines: Sequence[Line], gold: str | None = None) -> list[BoundCheck]:
    """The default's certificate, then each worst-case error; at one amount of gold, or at all."""
    present = arms(lines)
    wanted = [(CERTIFIED, arm) for arm in present if arm.method == DEFAULT]
    wanted += [(WORST_CASE, arm) for arm in present if arm.method in (*COMMITTEE_METHODS, DEFAULT)]
    chosen = [line for line in lines if gold in (None, line[2].gold)]
    return [_check(chosen, field, arm) for field, arm in wanted]


def _check(lines: Sequence[Line], field: str, arm: Arm) -> BoundCheck:
    answered = [
        (getattr(score, field), 1 - score.accuracy)
        for _, _, score in lines
        if score.accuracy is not None and _arm_of(score) == arm
    ]
    bounds = tuple(bound for bound, _ in answered if bound is not None)
    errors = tuple(error for bound, error in answered if bound is not None)
    return BoundCheck(field, arm, bounds, errors, len(answered) - len(bounds))


def _cells(lines: Iterable[Line], group: Group) -> dict[tuple[Arm, str], list[Line]]:
    cells = defaultdict(list)
    tasks = set(group.tasks)
    for task, potential, score in lines:
        if task in tasks:
            cells[_arm_of(score), score.gold].append((task, potential, score))
    return cells


def _seeds(lines: Sequence[Line]) -> dict[str, int]:
    """How many seeds each amount of gold has in the whole study."""
    counts = Counter(gold for gold, _ in {(score.gold, score.seed) for _, _, score in lines})
    return {gold: counts[gold] for gold in gold_amounts(lines)}


def _accuracies(lines: Iterable[Line]) -> Values:
    return {(task, s.seed): s.accuracy for task, _, s in lines if s.accuracy is not None}


def _mean(values: Values, group: Group, trials: int) -> Mean:
    by_task = defaultdict(list)
    for (task, _), value in values.items():
        by_task[task].append(value)
    means = [fmean(each) for each in by_task.values()]
    sample = means if len(group.tasks) > 1 else list(values.values())
    error = stdev(sample) / sqrt(len(sample)) if len(sample) > 1 else None
    return Mean(fmean(means) if means else None, error, len(means), len(values), trials)
