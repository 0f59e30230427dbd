"""Time and memory of `votebound select` with its defaults: on each public file, and as tables grow.

python -m benchmarks.sizes [start] [files] [large] [labelers] [committee] [kinds] [items]
"""

import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.command import measure
from benchmarks.public import data_folder, standard_split, vote_files
from tests.services import PROGRAM
from tests.tables import make_task, write_csv


def start(_):
    times = []
    for _ in range(9):
        started = time.perf_counter()
        subprocess.run([*PROGRAM, "--help"], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    print(f"--help: median {median(times):.2f} s")


def files(folder):
    for split in (False, True):
        times = {f.stem: measure("select", _gold(f, folder, split)).seconds for f in vote_files()}
        slowest = ", ".join(f"{n} {times[n]:.1f} s" for n in sorted(times, key=times.get)[:-4:-1])
        print(f"{_WAYS[split]}: median {median(times.values()):.1f} s; {slowest}", flush=True)


def large(folder):
    for split in (False, True):
        file = _gold(data_folder() / "large/zoo_dream_s1.csv.gz", folder, split)
        _show(f"zoo_dream_s1, {_WAYS[split]}", file)


def labelers(folder):
    for size, count in product((5, 9), (25, 50, 100, 200)):
        file = _made(folder, 2000, count)
        _show(f"{count} labelers, up to {size}", file, "--shortlist", 0, "--max-size", size)


def committee(folder):
    for size in (3, 5, 7, 9, 11):
        _show(f"size {size}", _made(folder, 2000, 25), "--min-size", size, "--max-size", size)


def kinds(folder):
    for missing, classes in product((0, 0.1), (2, 3, 10)):
        file = _made(folder, 2000, 25, classes=classes, missing=missing)
        _show(f"{classes} classes, {missing:.0%} missing", file)


def items(folder):
    for missing, count in product((0, 0.1), (10_000, 100_000, 1_000_000)):
        file = _made(folder, count, 50, missing=missing)
        _show(f"{count:,} items, {missing:.0%} missing", file, "--out", folder / "out")


_WAYS = ("all labels", "100 gold labels")


def _gold(file, folder, split):
    return write_csv(folder / f"{file.stem}.csv", standard_split(file, 0)[0]) if split else file


def _made(folder, count, width, **options):
    task, _ = make_task(np.linspace(0.1, 0.4, width), count, gold=200, **options)
    return write_csv(folder / "made.csv", task)


def _show(what, *arguments):
    cost = measure("select", *arguments, memory=True)
    [result] = cost.results
    print(
        f"{what}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB; {result['method']} of "
        f"{len(result['committee'])}, {result['lps_solved']:,} programs",
        flush=True,
    )


if __name__ == "__main__":
    every = (start, files, large, labelers, committee, kinds, items)
    parts = {part.__name__: part for part in every}
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
