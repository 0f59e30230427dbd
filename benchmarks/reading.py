"""How often the test of a reading refuses a sound table: a random part of a public task."""

import argparse
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from benchmarks.public import GOLD, vote_files
from votebound_core.errors import InputError
from votebound_io.advice import UnsoundError, first_cause
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task


def log_uniform(rng: np.random.Generator, low: int, high: int) -> int:
    """Small parts are the hard ones, so they are drawn as often as large ones."""
    return min(high, int(np.exp(rng.uniform(np.log(low), np.log(high + 1)))))


def outcome(table: pd.DataFrame) -> str:
    if (table.drop(columns="label", errors="ignore") == -1).all(axis=None):
        return "holds no vote"
    try:
        task = read_task(table, ReadOptions())
    except InputError as error:
        is_unsound = isinstance(first_cause(error), UnsoundError)
        return "refused by the test" if is_unsound else "another question"
    codes = {note.code for note in task.notes}
    return "a note" if codes & {"computed_column", "looks_transposed"} else "read"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30, help="parts of each task")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, counts = np.random.default_rng(options.seed), defaultdict(Counter)
    for file in vote_files():
        votes = pd.read_csv(file).copy()  # in one block, which is quicker to cut
        truth = votes.pop("label")
        for _ in range(options.runs):
            rows = rng.permutation(len(votes))[: log_uniform(rng, 30, min(len(votes), 3000))]
            columns = rng.permutation(votes.shape[1])[: log_uniform(rng, 2, votes.shape[1])]
            part = votes.iloc[rows, columns].reset_index(drop=True)
            gold = np.where(np.arange(len(rows)) < GOLD, truth[rows], -1)
            size = "2 to 4 labelers" if len(columns) < 5 else "5 or more labelers"
            for case, table in (("no gold", part), (f"{GOLD} gold", part.assign(label=gold))):
                found = outcome(table)
                counts[f"{size}, {case}"][found] += 1
                counts["all"][found] += 1
    for case, found in sorted(counts.items()):
        print(f"{case}: {found.total()} tables; {dict(found)}")


if __name__ == "__main__":
    main()
