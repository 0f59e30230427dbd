"""The search's CPU time on the awa2 tasks, against Algorithm 1 with one SciPy call a candidate.

It also checks every committee and value of expected.csv.

python -m benchmarks.speed [--against PATH]
"""

import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from itertools import combinations, product

import numpy as np
from scipy.optimize import linprog

from benchmarks.command import add_against, compared, measure
from benchmarks.public import data_folder, table, vote_files
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

SIZES = (3, 5, 7, 9)
SAMPLES = 3  # of each size in each task
REPEATS = 3  # of each call; the quickest counts, so that a noisy machine cannot flatter us


def program(method, wrong):
    """The arguments of linprog for a committee, given where each member is wrong."""
    size = wrong.shape[1]
    sets = np.array(list(product([0, 1], repeat=size)))
    minority = sets.sum(axis=1) < size / 2
    if method == "pairwise":
        pairs = list(combinations(range(size), 2))
        rows = np.array(
            [np.ones(len(sets)), *sets.T, *(sets[:, i] != sets[:, j] for i, j in pairs)]
        )
        rates = [1, *wrong.mean(axis=0), *((wrong[:, i] != wrong[:, j]).mean() for i, j in pairs)]
        return {"c": -1.0 * ~minority, "A_eq": rows, "b_eq": rates}
    # The smaller, two-class form, as votebound solves it.
    mass = np.bincount(wrong @ 2 ** np.arange(size)[::-1], minlength=len(sets)) / len(wrong)
    capacity, dissent = (mass + mass[::-1])[minority], sets[minority].T
    return {
        "c": -np.ones(len(capacity)),
        "A_ub": 1 - 2 * dissent,
        "b_ub": wrong.mean(axis=0) - dissent @ capacity,
        "bounds": np.column_stack([0 * capacity, capacity]),
    }


def call_seconds(method):
    """The mean CPU time of one call for each size. Building its arguments is not counted."""
    rng, times = np.random.default_rng(0), defaultdict(list)
    for file in vote_files("awa2_*"):
        task = read_task(file, ReadOptions())
        wrong = task.votes != task.gold[:, None]
        wrong ^= wrong.mean(axis=0) > 0.5
        for size, _ in product(SIZES, range(SAMPLES)):
            arguments = program(method, wrong[:, rng.choice(wrong.shape[1], size, replace=False)])
            times[size].append(min(_timed(arguments) for _ in range(REPEATS)))
    return {size: float(np.mean(each)) for size, each in times.items()}


def _timed(arguments):
    started = time.thread_time()
    solution = linprog(**arguments)
    if not solution.success:
        sys.exit(solution.message)
    return time.thread_time() - started


def mismatches(rows, results):
    return sum(
        " ".join(result["committee"]) != row["committee"]
        or abs(result["worst_case_error"] - float(row["worst_case_error"])) > 1e-9
        for row, result in zip(rows, results, strict=True)
    )


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    add_against(parser)
    against = parser.parse_args().against
    groups, wrong = defaultdict(list), 0
    for row in table("expected.csv"):
        groups[row["method"], row["min_size"], row["max_size"]].append(row)
    for (method, least, most), rows in groups.items():
        files = [data_folder() / "votes" / f"{row['task']}.csv" for row in rows]
        options = ["--method", method, "--min-size", least, "--max-size", most]
        command = ["select", *files, *options, "--estimator", "plugin", "--audit", 0]
        cost = measure(*command)
        wrong += mismatches(rows, cost.results)
        if least != "5":
            continue
        seconds = call_seconds(method)
        counts = {size: sum(int(row[f"candidates_{size}"]) for row in rows) for size in SIZES}
        baseline = sum(counts[size] * seconds[size] for size in SIZES)
        print(
            f"{method}: {cost}, "
            f"{sum(each['lps_solved'] for each in cost.results):,} programs; baseline "
            f"{baseline:,.0f} s, {sum(counts.values()):,} programs, at "
            f"{', '.join(f'{1000 * each:.2f}' for each in seconds.values())} ms; "
            f"{baseline / cost.cpu_seconds:.0f} times as fast",
            flush=True,
        )
        if against:
            print(compared(cost, measure(*command, program=against)), flush=True)
    print(f"{wrong} of {sum(map(len, groups.values()))} rows of expected.csv differ")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
