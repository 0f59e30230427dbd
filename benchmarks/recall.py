"""How many rows a person labels for one class's recall and precision, and how often that fails.

`public` plays the person on five public tasks. `attacks` runs made-up cases that are built to break
the guarantee.
"""

import argparse
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.public import data_folder
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.votes import NONE, Codes, Floats
from votebound_core.review.class_audit import ClassTarget
from votebound_core.review.goal import Goal
from votebound_core.review.rounds import ReviewProgress, advance
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

# Each task's class, and the share of its rows that BARGAIN's BARGAIN_PR reads for the same targets.
PUBLIC = {
    "rare_onto": ("1", 0.31),
    "llm_summeval_consistency": ("0", 0.74),
    "llm_relevance": ("1", 0.80),
    "one_waimai": ("0", 0.62),
    "one_yelp": ("0", 0.06),
}


class Case(NamedTuple):
    evidence: Evidence
    truth: Codes
    target: ClassTarget = ClassTarget(1, 0.9, 0.9)
    target_error: float | None = None


class Outcome(NamedTuple):
    labeled: float
    batches: int
    missed: bool  # any of the targets


def play(case: Case, seed: int) -> Outcome:
    """Answer every batch from the truth until the review is done."""
    truth, target = case.truth, case.target
    progress = ReviewProgress(Goal(case.target_error, seed=seed, for_class=target))
    answers, n_classes = np.full_like(truth, NONE), max(2, int(truth.max()) + 1)
    while True:
        progress = advance(progress, case.evidence, answers, n_classes)
        if not len(rows := progress.awaited(answers)):
            break
        answers[rows] = truth[rows]
    audit, labels = progress.audit, answers.copy()
    labels[audit.rows] = np.where(answers[audit.rows] == NONE, audit.labels, answers[audit.rows])
    found = np.sum((labels == target.code) & (truth == target.code)) + 1e-9
    missed = (
        found < target.recall * np.sum(truth == target.code)
        or found < (target.precision or 1) * np.sum(labels == target.code)
        or np.mean(labels != truth) > (case.target_error or 1)
    )
    return Outcome(np.mean(answers != NONE), len(progress.batches), missed)


def scored(views: Floats, truth: Codes) -> Case:
    """One labeler gives these scores, which are cut at 0."""
    views = views[:, None]
    evidence = Evidence((views > 0).astype(np.int8), confidences_of_table(np.abs(views)))
    return Case(evidence, truth.astype(np.int8))


def seen(random: np.random.Generator, size: int, positives: int) -> tuple[Floats, Codes]:
    truth = random.permutation(np.arange(size) < positives)
    return random.normal(np.where(truth, 3.0, -3.0)), truth


def hidden_positives(random: np.random.Generator) -> Case:
    """Somewhat more of the class than may be missed lies among the surest negatives."""
    views, truth = seen(random, 3000, 400)
    views[np.flatnonzero(truth)[:44]] = random.normal(-4, 0.5, 44)
    return scored(views, truth)


def hidden_negatives(random: np.random.Generator) -> Case:
    """Somewhat more rows than may be wrong lie among the surest positives."""
    views, truth = seen(random, 3000, 1000)
    views[np.flatnonzero(~truth)[:125]] = random.normal(4, 0.5, 125)
    return scored(views, truth)


def both_hidden(random: np.random.Generator) -> Case:
    """Both of those, with a target for the error too."""
    views, truth = seen(random, 3000, 1000)
    views[np.flatnonzero(truth)[:115]] *= -1.3
    views[np.flatnonzero(~truth)[:115]] *= -1.3
    return scored(views, truth)._replace(target_error=0.07)


def useless_score(random: np.random.Generator) -> Case:
    return scored(random.normal(size=1000), seen(random, 1000, 100)[1])


def five_positives(random: np.random.Generator) -> Case:
    """One of the five looks like any other row."""
    views, truth = seen(random, 1000, 5)
    views[truth.argmax()] = -3
    return scored(views, truth)


def no_positives(random: np.random.Generator) -> Case:
    return scored(*seen(random, 1000, 0))


def one_in_500(random: np.random.Generator) -> Case:
    return scored(*seen(random, 30_000, 60))._replace(target=ClassTarget(1, 0.8))


def one_class_of_five(random: np.random.Generator) -> Case:
    """Three labelers take an eighth of the class for another, all together."""
    truth = random.integers(5, size=2000, dtype=np.int8)
    apparent = np.where((truth == 1) & (random.random(2000) < 0.125), 3, truth)[:, None]
    votes = np.where(random.random((2000, 3)) < 0.1, random.integers(5, size=(2000, 3)), apparent)
    return Case(Evidence(votes.astype(np.int8)), truth)


ATTACKS: tuple[Callable[[np.random.Generator], Case], ...] = (
    *(hidden_positives, hidden_negatives, both_hidden, useless_score),
    *(five_positives, no_positives, one_in_500, one_class_of_five),
)


def show(name: str, found: list[Outcome], *more: float) -> None:
    labeled, batches, missed = np.array(found).T
    figures = [len(found), int(missed.sum()), f"{labeled.mean():.3f}", f"{np.median(labeled):.3f}"]
    print("|", " | ".join(map(str, [name, *figures, int(batches.max()), *more])), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["public", "attacks"])
    parser.add_argument("--seeds", type=int, default=20, help="for each public task")
    parser.add_argument("--runs", type=int, default=200, help="of each attack")
    parser.add_argument("--cases", default="", help="only the attacks whose names match this")
    options = parser.parse_args()
    print("| case | runs | missed a target | labeled | its median | most batches | BARGAIN |")
    for name, (positive, peer) in PUBLIC.items() if options.part != "attacks" else ():
        task = read_task(data_folder() / "scored" / f"{name}.csv", ReadOptions())
        case = Case(task.evidence, task.gold, ClassTarget(task.classes.index(positive), 0.9, 0.9))
        show(name, [play(case, seed) for seed in range(options.seeds)], peer)
    attacks = [each for each in ATTACKS if re.search(options.cases, each.__name__)]
    for attack in attacks if options.part != "public" else ():
        runs = [play(attack(np.random.default_rng([1, s])), s) for s in range(options.runs)]
        show(attack.__name__.replace("_", " "), runs)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
