"""What a study runs (amounts of gold, seeds and methods), and the score that each trial gives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from votebound_core.errors import InputError
from votebound_core.settings import COMMITTEE_METHODS, Settings

BASELINES = "baselines"  # one trial runs them all
DEFAULT = "default"  # `select` with no options, audit included
CASCADE = "cascade"  # the only method that sees the prices and `--max-cost`
PAPER_GOLD = tuple(f"{share}%" for share in (1, 5, 10, 15, 20, 25, 30, 40, 50, 70, 90, 100))
USUAL_GOLD = ("25", "50", "100")
USUAL_SEEDS, MOST_SEEDS = 3, 100
PAPER_FULL_GOLD_SEEDS = 5  # under the paper's protocol, where all the gold is used
PAPER_SIZES = 5, 9  # of the smallest and the largest committee


@dataclass(frozen=True)
class Trial:
    """One method on one split of one task."""

    method: str
    gold: str  # a count, or a share such as "5%"
    seed: int
    halves: bool  # the paper's split: half is the test set, and the other half supplies the gold


@dataclass(frozen=True)
class Design:
    gold_sizes: tuple[str, ...]
    seeds: int | None  # None for the usual number
    paper: bool

    def __post_init__(self) -> None:
        if self.seeds is not None and not 1 <= self.seeds <= MOST_SEEDS:
            raise InputError(f"`--seeds` must be from 1 to {MOST_SEEDS}, not {self.seeds}")

    def trials(self, settings: Settings) -> Iterator[tuple[Trial, Settings]]:
        for gold in self.gold_sizes:
            usual = PAPER_FULL_GOLD_SEEDS if self.paper and gold == "100%" else USUAL_SEEDS
            for seed in range(settings.seed, settings.seed + (self.seeds or usual)):
                for method, options in self._arms(replace(settings, seed=seed)):
                    yield Trial(method, gold, seed, self.paper), options

    def _arms(self, settings: Settings) -> Iterator[tuple[str, Settings]]:
        plain = replace(settings, audit=0.0, max_cost=None)
        estimators = [settings.estimator]
        if self.paper:
            plain = replace(plain, min_size=PAPER_SIZES[0], max_size=PAPER_SIZES[1], shortlist=0)
            estimators = ["plugin", "pooled"]
        for estimator in estimators:
            for method in COMMITTEE_METHODS:
                yield method, replace(plain, method=method, estimator=estimator)
        yield "weighted", replace(plain, method="weighted")
        if not self.paper:
            yield CASCADE, replace(plain, method=CASCADE, max_cost=settings.max_cost)
        yield BASELINES, plain
        yield DEFAULT, Settings(seed=settings.seed)


def parse_gold_sizes(text: str | None, paper: bool) -> tuple[str, ...]:
    """Read a list such as `25,100` or `1%,10%`."""
    if text is None:
        return PAPER_GOLD if paper else USUAL_GOLD
    return tuple(dict.fromkeys(_gold_size(part.replace(" ", "")) for part in text.split(",")))


def _gold_size(text: str) -> str:
    if re.fullmatch(r"[0-9]{1,9}", text) and int(text) > 0:
        return str(int(text))
    if re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and 0 < float(text[:-1]) <= 100:
        return f"{float(text[:-1]):g}%"
    raise InputError(
        f"`--gold-sizes` takes counts such as 25,100 or shares such as 5%, not {text!r}"
    )


@dataclass(frozen=True)
class Score:
    """One line of a study's results."""

    method: str
    estimator: str | None  # for the committee methods
    gold: str  # as asked for: a count, or a share such as "5%"
    seed: int
    gold_rows: int | None = None
    test_rows: int | None = None
    accuracy: float | None = None  # on the test rows; None where the method gave no answer
    worst_case_error: float | None = None
    certified_error: float | None = None
    committee_size: int | None = None
    note: str | None = None  # why there is no answer
    cost: float | None = None  # of a cascade: the mean for an item
    applies: bool = True  # False where the method is not made for such a task
