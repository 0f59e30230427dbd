"""Time and memory of `votebound select` with its defaults: on each public file, and as tables grow.

python -m benchmarks.sizes [--against PATH] [PART ...]

With no part, all are run. `votes` labels a million votes several times, by turns with the other
program, and gives the quickest run of each. `hard` stands for the inputs that cost the most:
`crowd`, `huge-crowd`, `100-classes`, `10-classes`, `missing` and `million`. Only `files` and
`large` need the public data.
"""

import subprocess
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.command import add_against, compared, measure
from benchmarks.public import data_folder, standard_split, vote_files
from tests.services import PROGRAM
from tests.tables import make_task, with_scattered_gold, write_csv

GOLD = 200  # labels of each made-up table
VOTES_PER_ITEM = 10  # in a crowd
TURNS = 5
WAYS = ("all labels", "100 gold labels")


@dataclass(frozen=True)
class Run:
    folder: Path  # for the input files
    against: list[str] | None

    @property
    def programs(self):
        return {"": PROGRAM} | ({"    against: ": self.against} if self.against else {})

    def show(self, what, *arguments):
        cost = measure("select", *arguments, memory=True)
        [result] = cost.results
        print(
            f"{what}: {cost}; {result['method']} of {len(result['committee']):,}, "
            f"{result['lps_solved']:,} programs, certified error {result['certified_error']}",
            flush=True,
        )
        if self.against:
            theirs = measure("select", *arguments, memory=True, program=self.against)
            print(compared(cost, theirs), flush=True)
        return cost

    def public(self, file, split):
        if not split:
            return file
        return write_csv(self.folder / f"{file.stem}.csv", standard_split(file, 0)[0])

    def table(self, items, labelers, **options):
        """A wide file, whose labelers err on 10% to 40% of the items."""
        made = make_task(np.linspace(0.1, 0.4, labelers), items, gold=GOLD, **options)
        task = with_scattered_gold(*made)
        columns = dict(zip(task.labelers, task.votes.T, strict=True))
        return self._write("made.csv", label=task.gold, **columns)

    def crowd(self, items, workers, each=VOTES_PER_ITEM):
        """A long file in which each item has votes from some random workers, and its gold."""
        rng = np.random.default_rng(0)
        truth, item = rng.integers(2, size=items), np.repeat(np.arange(items), each)
        # Steps that add up to less than a full circle never give an item one worker twice.
        steps = rng.integers(1, workers // each, size=(items, each))
        worker = (rng.integers(workers, size=(items, 1)) + steps.cumsum(axis=1)).ravel() % workers
        vote = truth[item] ^ (rng.random(len(item)) < rng.uniform(0.1, 0.4, workers)[worker])
        known = rng.choice(items, GOLD, replace=False)
        gold = self._write("gold.csv", item=known, label=truth[known])
        return self._write("crowd.csv", item=item, worker=worker, vote=vote), "--gold", gold

    def _write(self, name, **columns):
        csv.write_csv(pa.table(columns), self.folder / name)
        return self.folder / name


def start(run):
    for prefix, program in run.programs.items():
        times = []
        for _ in range(9):
            started = time.perf_counter()
            subprocess.run([*program, "--help"], check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        print(f"{prefix}--help: median {median(times):.2f} s", flush=True)


def files(run):
    for split, (prefix, program) in product((False, True), run.programs.items()):
        costs = {
            file.stem: measure("select", run.public(file, split), program=program)
            for file in vote_files()
        }
        times = {name: cost.seconds for name, cost in costs.items() if cost}
        slowest = ", ".join(f"{n} {times[n]:.1f} s" for n in sorted(times, key=times.get)[:-4:-1])
        middle = f"median of {len(times)}, {median(times.values()):.2f} s"
        print(f"{prefix}{WAYS[split]}: {middle}; {slowest}", flush=True)


def large(run):
    for split in (False, True):
        file = run.public(data_folder() / "large/zoo_dream_s1.csv.gz", split)
        run.show(f"zoo_dream_s1, {WAYS[split]}", file)


def labelers(run):
    for size, count in product((5, 9), (25, 50, 100, 200)):
        options = "--shortlist", 0, "--max-size", size
        run.show(f"{count} labelers, up to {size}", run.table(2000, count), *options)


def committee(run):
    for size in (3, 5, 7, 9, 11):
        run.show(f"size {size}", run.table(2000, 25), "--min-size", size, "--max-size", size)


def kinds(run, cases=((0, 2), (0, 3), (0, 10), (0.1, 2), (0.1, 3))):
    for missing, classes in cases:
        file = run.table(2000, 25, classes=classes, missing=missing)
        run.show(f"2,000 by 25, {classes} classes, {missing:.0%} missing", file)


def items(run, cases=((0, 10_000), (0, 100_000), (0.1, 100_000), (0.1, 1_000_000))):
    for missing, count in cases:
        file = run.table(count, 50, missing=missing)
        run.show(f"{count:,} by 50, {missing:.0%} missing", file, "--out", run.folder / "out")


def crowds(run, shapes):
    costs = [
        run.show(
            f"{count * VOTES_PER_ITEM:,} votes, {count:,} items by {workers:,} workers",
            *run.crowd(count, workers),
        )
        for count, workers in shapes
    ]
    if len(costs) == 2:
        _times("the whole", *costs, "its tenth")


def votes(run):
    arguments = "select", *run.crowd(200_000, 1000, each=5), "--out", "out"
    programs = run.programs.values()
    turns = [[measure(*arguments, program=each) for each in programs] for _ in range(TURNS)]
    ours, *theirs = (
        min(costs, key=lambda cost: cost.seconds) for costs in zip(*turns, strict=True)
    )
    print(f"a million votes on 200,000 items, with the labels written: {ours}")
    for cost in theirs:
        print(compared(ours, cost))


def many_classes(run):
    two, hundred = (
        run.show(f"5,000 by 20, {classes} classes", run.table(5000, 20, classes=classes))
        for classes in (2, 100)
    )
    _times("100 classes", two, hundred, "two")


def _times(what, small, big, than):
    print(
        f"{what}: {big.cpu_seconds / small.cpu_seconds:.1f} times the CPU time and "
        f"{big.seconds / small.seconds:.1f} times the elapsed time of {than}",
        flush=True,
    )


HARD = {
    "crowd": lambda run: crowds(run, [(10_000, 1000), (100_000, 10_000)]),
    "huge-crowd": lambda run: crowds(run, [(1_000_000, 10_000)]),
    "100-classes": many_classes,
    "10-classes": lambda run: kinds(run, [(0.1, 10)]),
    "missing": lambda run: items(run, [(0.1, 10_000)]),
    "million": lambda run: items(run, [(0, 1_000_000)]),
}
PARTS = {part.__name__: part for part in (start, files, large, labelers, committee, kinds, items)}
PARTS |= {"votes": votes} | HARD


def main():
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*PARTS, "hard"]))
    add_against(parser)
    options = parser.parse_args()
    names = [
        name for part in options.parts or PARTS for name in (HARD if part == "hard" else [part])
    ]
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"there is no part named {unknown[0]}")
    with TemporaryDirectory() as folder:
        for name in names:
            PARTS[name](Run(Path(folder), options.against))


if __name__ == "__main__":
    main()
