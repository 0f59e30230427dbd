"""What second looks cost a perfect person, and save one who slips, on the public tasks.

With `--recall`, the tasks and the targets are those of `benchmarks.recall`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks.public import data_folder, table
from benchmarks.recall import PUBLIC
from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import Codes
from votebound_core.review.class_audit import ClassTarget
from votebound_core.review.goal import Goal
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.review import Review
from votebound_core.review.rounds import ReviewProgress
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

ROUNDING = 1e-12
PEOPLE = {
    "a perfect person": (0.0, False),
    "with second looks": (0.0, True),
    "3% slips": (0.03, False),
    "3% slips, with second looks": (0.03, True),
}


class Outcome(NamedTuple):
    looks: float  # for each row
    batches: int
    excess: float  # by how much the worst of the targets is missed; 0 or less if all are met
    votes_excess: float  # the same if people's wrong labels were put right
    slips_left: float  # the share of the rows that have a person's wrong label
    slips_expected: float  # as the review estimates that share
    slip_rate: float  # as it estimates it
    stopped: bool  # the labels seemed to bear no relation to the votes


def play(evidence: Evidence, truth: Codes, goal: Goal, slips: float, second_looks: bool) -> Outcome:
    """Answer every batch as a person would who gives a random other class at this rate."""
    size, n_classes = len(truth), max(2, int(truth.max()) + 1)
    random, stopped = np.random.default_rng([2, goal.seed]), False
    review = Review(
        classes=tuple(map(str, range(n_classes))),
        log=AnswerLog(size),
        progress=ReviewProgress(goal),
        second_looks=second_looks,
    )
    while len(rows := (review := review.advanced(evidence)).awaited()):
        shifts = random.integers(1, n_classes, len(rows)) * (random.random(len(rows)) < slips)
        source = AnswerSource("batch", "person", batch=len(review.progress.batches))
        review = review.with_log(
            review.log.add(source, rows, (truth[rows] + shifts) % n_classes, 0)
        )
        stopped |= any(review.unrelated_sources(evidence))
    labels, by_people = review.delivered()[0], review.log.rests_on_looks
    return Outcome(
        len(review.log.looks.entries) / size,
        len(review.progress.batches),
        excess(labels, truth, goal),
        excess(np.where(by_people, truth, labels), truth, goal),
        np.mean((labels != truth) & by_people),
        review.slips.chances.sum() / size,
        review.slips.rate,
        stopped,
    )


def excess(labels: Codes, truth: Codes, goal: Goal) -> float:
    if (target := goal.class_target) is None:
        return np.mean(labels != truth) - goal.target_error
    is_given, has_it = labels == target.code, truth == target.code
    return max(target.recall - is_given[has_it].mean(), target.precision - has_it[is_given].mean())


def tasks(for_a_class: bool) -> Iterator[tuple[Task, Goal]]:
    for name, (positive, _) in PUBLIC.items() if for_a_class else ():
        task = read_task(data_folder() / "scored" / f"{name}.csv", ReadOptions())
        yield task, Goal(None, for_class=ClassTarget(task.classes.index(positive), 0.9, 0.9))
    for row in () if for_a_class else table("review_peers.csv"):
        task = read_task(data_folder() / "votes" / f"{row['task']}.csv", ReadOptions())
        yield task, Goal(float(row["target"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--people", nargs="+", choices=PEOPLE, default=PEOPLE)
    parser.add_argument("--recall", action="store_true")
    options = parser.parse_args()
    found = defaultdict(list)
    for task, goal in tasks(options.recall):
        for name, seed in product(options.people, options.seeds):
            run = play(task.evidence, task.gold, replace(goal, seed=seed), *PEOPLE[name])
            found[name].append(run)
    print("| | looks for each row | mean and most batches | runs over the target |", end="")
    print(" by at most | from the votes alone | stopped | slips left, and as estimated | rate |")
    for name, runs in found.items():
        looks, batches, over, votes_over, left, expected, rate, stopped = np.array(runs).T
        print(
            f"| {name} | {looks.mean():.3f} | {batches.mean():.1f}, {batches.max():.0f} | "
            f"{np.sum(over > ROUNDING)} of {len(runs)} | {over.max():.1%} | "
            f"{np.sum(votes_over > ROUNDING)} | {stopped.sum():.0f} | "
            f"{left.mean():.2%}, {expected.mean():.2%} | {rate.mean():.1%} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
