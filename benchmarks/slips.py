"""What second looks cost a perfect person, and save one who slips, on the public tasks."""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.public import data_folder, table
from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import Codes
from votebound_core.review.goal import Goal
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.review import Review
from votebound_core.review.rounds import ReviewProgress
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

PEOPLE = {
    "a perfect person": (0.0, False),
    "with second looks": (0.0, True),
    "3% slips": (0.03, False),
    "3% slips, with second looks": (0.03, True),
}


class Outcome(NamedTuple):
    looks: float  # for each row
    batches: int
    error: float
    votes_error: float  # the share of the rows that keep a wrong label from their votes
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
    wrong = review.delivered()[0] != truth
    return Outcome(
        len(review.log.looks.entries) / size,
        len(review.progress.batches),
        wrong.mean(),
        np.mean(wrong & ~review.log.rests_on_looks),
        np.mean(wrong & review.log.rests_on_looks),
        review.slips.chances.sum() / size,
        review.slips.rate,
        stopped,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--people", nargs="+", choices=PEOPLE, default=PEOPLE)
    options = parser.parse_args()
    found = defaultdict(list)
    for row in table("review_peers.csv"):
        task = read_task(data_folder() / "votes" / f"{row['task']}.csv", ReadOptions())
        for name in options.people:
            for seed in options.seeds:
                goal = Goal(float(row["target"]), seed=seed)
                run = play(task.evidence, task.gold, goal, *PEOPLE[name])
                found[name].append((*run, goal.target_error))
    print("| | looks for each row | mean and most batches | runs over the target |", end="")
    print(" by at most | from the votes alone | stopped | slips left, and as estimated | rate |")
    for name, runs in found.items():
        looks, batches, error, votes_error, left, expected, rate, stopped, target = np.array(runs).T
        print(
            f"| {name} | {looks.mean():.3f} | {batches.mean():.1f}, {batches.max():.0f} | "
            f"{np.sum(error > target)} of {len(runs)} | {np.max(error - target):.1%} | "
            f"{np.sum(votes_error > target)} | {stopped.sum():.0f} | "
            f"{left.mean():.2%}, {expected.mean():.2%} | {rate.mean():.1%} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
