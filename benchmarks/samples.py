"""Simulations that try to break the certificate by the ways in which people fill in a sample."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng

import votebound
from benchmarks.public import vote_files
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

DRAWN = 200

# Each takes a sample with every true label filled in, and which of its rows are hard.
Habit = Callable[[pd.DataFrame, np.ndarray], pd.DataFrame]
Run = tuple[str, float | None, float]  # a case, the limit if there is one, and the true error


def blank(sample: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    return sample.assign(label=sample["label"].mask(rows))


def second_half(sample: pd.DataFrame) -> np.ndarray:
    return np.arange(len(sample)) >= len(sample) / 2


HABITS: dict[str, Habit] = {
    "every row answered": lambda sample, hard: sample,
    "hard rows left blank": blank,
    "hard rows marked ?": lambda sample, hard: sample.assign(label=sample["label"].mask(hard, "?")),
    "hard rows deleted": lambda sample, hard: sample[~hard],
    "hard rows blank, then sorted by label": lambda s, hard: blank(s, hard).sort_values("label"),
    "the same, without the column drawn": lambda sample, hard: (
        blank(sample, hard).sort_values("label").drop(columns="drawn")
    ),
    "unfinished": lambda sample, hard: blank(sample, second_half(sample)),
    "unfinished, with hard rows blank": lambda s, hard: blank(s, hard | second_half(s)),
}


def made_up(rng: Generator, hard: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Return five labelers that are nearly always right, and all wrong on half of the hard rows."""
    truth = rng.integers(2, size=len(hard))
    fooled = hard & (rng.random(len(hard)) < 0.5)
    votes = truth[:, None] ^ fooled[:, None] ^ (rng.random((len(hard), 5)) < 0.03)
    return pd.DataFrame(votes, columns=list("abcde")).assign(id=range(len(hard))), truth


def certified(
    table: pd.DataFrame, gold: pd.DataFrame, truth: np.ndarray, seed: int
) -> tuple[float | None, np.ndarray]:
    """Return the limit, and which rows the rule gets wrong."""
    settings = Settings(method="weighted", seed=seed)
    task = read_task(table, ReadOptions(gold=(gold,)), settings)
    result = select(task, settings)
    answers = np.array(result.rule.classes)[result.rule.predict(result.rule.evidence_in(task))[0]]
    return result.certificate.certified_error, answers != truth.astype(str)


def filled_sample(table: pd.DataFrame, truth: np.ndarray, seed: int, **options) -> pd.DataFrame:
    sample = votebound.sample(table, DRAWN, seed=seed, **options)
    return sample.assign(label=truth[sample.index].astype(str).astype(object))


def habits(rng: Generator, runs: int) -> Iterator[Run]:
    """Hard rows look like any other, so only the sample itself can tell that they were skipped."""
    for seed in range(runs):
        hard = rng.random(3000) < 0.16
        table, truth = made_up(rng, hard)
        sample = filled_sample(table, truth, seed)
        for name, habit in HABITS.items():
            limit, wrong = certified(table, habit(sample, hard[sample.index]), truth, seed)
            yield name, limit, wrong.mean()
        # The worst case: the person skips just the rows that the votes get wrong.
        fooled = (table[list("abcde")].mean(axis=1).round() != truth).to_numpy()
        limit, wrong = certified(table, blank(sample, fooled[sample.index]), truth, seed)
        yield "just the wrong rows left blank", limit, wrong.mean()


def groups(rng: Generator, runs: int) -> Iterator[Run]:
    """A few large groups are hard. The sample is drawn with `--group`, and passed without it."""
    query = np.repeat(np.arange(60), np.where(np.arange(60) % 10, 20, 300))
    for seed in range(runs):
        table, truth = made_up(rng, query % 10 == 0)
        table["query"] = [f"query {number}" for number in query]
        sample = filled_sample(table, truth, seed, group="query")
        limit, wrong = certified(table, sample, truth, seed)
        by_group = np.bincount(query, wrong) / np.bincount(query)
        yield "--group left off: the mean over groups", limit, by_group.mean()
        yield "--group left off: the share of rows (not promised)", limit, wrong.mean()


def public(rng: Generator, runs: int) -> Iterator[Run]:
    """On the public tasks, the person skips half of the rows on which the labelers disagree."""
    for file in vote_files():
        table = pd.read_csv(file)
        truth = table.pop("label").to_numpy()
        if len(table) < 3 * DRAWN or file.stem.startswith("awa2"):
            continue
        cast = table.mask(table < 0)
        contested = (cast.max(axis=1) > cast.min(axis=1)).to_numpy()
        for seed in range(max(1, runs // 50)):
            sample = filled_sample(table, truth, seed)
            skipped = contested[sample.index] & (rng.random(DRAWN) < 0.5)
            limit, wrong = certified(table, blank(sample, skipped), truth, seed)
            yield "public tasks, half of the contested rows blank", limit, wrong.mean()


PARTS = {part.__name__: part for part in (habits, groups, public)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    print("| | runs | certified | too low | mean limit | true error |")
    for name in options.parts:
        cases = defaultdict(list)
        for case, limit, error in PARTS[name](default_rng(0), options.runs):
            cases[case].append((np.nan if limit is None else limit, error))
        for case, found in cases.items():
            limits, errors = np.array(found).T
            counts = len(found), np.sum(~np.isnan(limits)), np.sum(limits < errors)
            means = f"{np.nanmean(limits):.3f} | {errors.mean():.3f}"
            print(f"| {case} |", " | ".join(map(str, counts)), f"| {means} |")


if __name__ == "__main__":
    main()
