"""Cascades on the standard split: accuracy and cost, certificates, and CPU time beside `joint`.

`--confidences` measures what stopping on confidence saves, on the priced tasks that have them.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.public import data_folder, standard_split, table, vote_files
from votebound_core.data.task import Task
from votebound_core.data.votes import Codes, Ints
from votebound_core.result import Result
from votebound_core.selection import select
from votebound_core.settings import Settings

FAMILIES = ("priced", "awa2", "judge", "zoo")
METHODS = ("cascade", "weighted", "joint")
WORST = {"cost misreported by", "cascade's time over joint's"}  # their highest value is shown too
SHARE_OF_COST = 0.6  # of the cascade of plain votes, as the limit for one with confidences


def task_files(family: str) -> list[Path]:
    if family != "priced":
        return vote_files(f"{family}_*")
    return sorted(file for file in (data_folder() / family).glob("*.csv") if "." not in file.stem)


def with_prices(task: Task, file: Path) -> Task:
    if not (prices := file.with_suffix(".prices.csv")).exists():
        return task
    price = {row["labeler"]: row["price"] for row in table(f"{file.parent.name}/{prices.name}")}
    return replace(task, prices=tuple(float(price[name]) for name in task.labelers))


def accuracy(result: Result, task: Task, rows: Ints, truth: Codes) -> float:
    return float((result.rule.predict(result.rule.evidence_in(task)[rows])[0] == truth).mean())


def spent(result: Result, task: Task, rows: Ints) -> float:
    """The mean cost of these rows, from asking each member only where the rule needs it."""
    rule, total = result.rule, 0.0
    evidence = rule.evidence_in(task, rows)
    for at, member in enumerate(rule.members):
        price = task.prices[task.labelers.index(member)] if task.prices else 1
        total += price * rule.needs_next(evidence.of_labelers(range(at))).mean()
    return total


def measure(file: Path, seed: int) -> dict[str, float]:
    task, rows, truth = standard_split(file, seed)
    task, found, results, seconds = with_prices(task, file), {}, {}, {}
    for method in METHODS:
        start = time.process_time()
        results[method] = select(task, Settings(method=method, audit=0))
        seconds[method] = time.process_time() - start
        found[f"accuracy of {method}"] = accuracy(results[method], task, rows, truth)
    found["points behind weighted"] = 100 * (
        found["accuracy of weighted"] - found["accuracy of cascade"]
    )
    cost = spent(results["cascade"], task, rows)
    found["share of the full price"] = cost / sum(task.prices or [1] * len(task.labelers))
    if not task.prices:
        found["calls an item"] = cost
    found["members"] = len(results["cascade"].rule.members)
    found |= {f"CPU seconds of {method}": seconds[method] for method in METHODS}
    found["cascade's time over joint's"] = seconds["cascade"] / seconds["joint"]
    return found | audited(task, rows, truth)


def audited(task: Task, rows: Ints, truth: Codes) -> dict[str, float]:
    result = select(task, Settings(method="cascade"))
    assert result.costs is not None
    found = {"cost misreported by": abs(result.costs.chosen.cost / spent(result, task, rows) - 1)}
    limit = result.certificate.certified_error
    found["certificate given"] = limit is not None
    if limit is not None:
        found["certificate held"] = 1 - accuracy(result, task, rows, truth) <= limit
    return found


def with_confidences(file: Path, seed: int) -> dict[str, tuple[float, float]]:
    """Return the accuracy and the cost of cascades with no, real and useless confidences."""
    task, rows, truth = standard_split(file, seed)
    task = with_prices(task, file)
    assert task.confidences is not None
    shuffled = task.confidences[np.random.default_rng(seed).permutation(len(task.gold))]

    def outcome(given: Task, max_cost: float | None = None) -> tuple[float, float]:
        result = select(given, Settings(method="cascade", audit=0, max_cost=max_cost))
        return accuracy(result, given, rows, truth), spent(result, given, rows)

    plain = replace(task, confidences=None)
    found = {"plain votes": outcome(plain), "with confidences": outcome(task)}
    limit = SHARE_OF_COST * found["plain votes"][1]
    return found | {
        "with shuffled confidences": outcome(replace(task, confidences=shuffled)),
        f"plain votes, at {SHARE_OF_COST:.0%} of their cost": outcome(plain, limit),
        "with confidences, at that limit": outcome(task, limit),
    }


def compare_confidences(seeds: list[int]) -> None:
    files = sorted(f for f in (data_folder() / "scored").glob("api_*.csv") if "." not in f.stem)
    by_file = [[with_confidences(file, seed) for seed in seeds] for file in files]
    print("| accuracy, and cost |", " | ".join(file.stem for file in files), "|")
    for name in by_file[0][0]:
        means = (np.mean([run[name] for run in runs], axis=0) for runs in by_file)
        print("|", name, "|", " | ".join(f"{right:.4f}, {cost:.2f}" for right, cost in means), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--confidences", action="store_true")
    options = parser.parse_args()
    if options.confidences:
        compare_confidences(options.seeds)
        return
    measure(task_files(options.families[0])[0], options.seeds[0])  # so that no import is timed
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for family in options.families:
        for file, seed in product(task_files(family), options.seeds):
            for name, value in measure(file, seed).items():
                figures[name][family].append(value)
    print("| mean |", " | ".join(options.families), "|")
    for name, values in figures.items():
        for title, summarise in [(name, np.mean), ("  at worst", np.max)][: 1 + (name in WORST)]:
            cells = (f"{summarise(values[f]):.4f}" if values[f] else "" for f in options.families)
            print("|", title, "|", " | ".join(cells), "|")
    held = np.concatenate(list(figures["certificate held"].values()))
    print(f"With the default audit, {held.sum():.0f} of {len(held)} certificates held.")


if __name__ == "__main__":
    main()
