"""Simulations that try to break the intervals of `estimate`, their width, and its speed."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng

import votebound
from benchmarks.command import measure
from benchmarks.public import data_folder
from votebound_core.certificates.randomness import draw_unlabeled
from votebound_core.data.task import Slices, Task
from votebound_core.data.votes import NONE, Codes, Mask
from votebound_core.estimates import Estimates, Figure, estimate
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

LABELS = (10, 30, 100)  # for each slice


class Kind(NamedTuple):
    """A made-up slice, and how often its judge errs."""

    items: int
    share: float
    false_yes: float
    false_no: float


KINDS = {
    "usual": Kind(2000, 0.6, 0.15, 0.1),
    "nearly all one class": Kind(2000, 0.98, 0.5, 0.02),
    "nearly none": Kind(2000, 0.01, 0.02, 0.5),
    "favoured by the judge": Kind(2000, 0.5, 0.6, 0),
    "rare, unseen errors": Kind(2000, 0.9, 0.3, 0),
    "useless judge": Kind(2000, 0.5, 0.5, 0.5),
    "backwards judge": Kind(2000, 0.3, 0.9, 0.9),
    "small": Kind(120, 0.7, 0.2, 0.1),
    "large": Kind(50_000, 0.5, 0.1, 0.1),
}
# These have the same share, and judges that treat them differently.
EQUAL = {f"equal {at}": Kind(2000, 0.7, 0.08 * at, 0.3 - 0.03 * at) for at in range(10)}

Skips = Callable[[Task], Mask]  # takes the task with every label


def made_up(kinds: dict[str, Kind]) -> Task:
    """Return a task that has every true label."""
    truth, votes = [], []
    for kind in kinds.values():
        yes = round(kind.items * kind.share)
        wrong = round(yes * kind.false_no), round((kind.items - yes) * kind.false_yes)
        counts = [yes - wrong[0], wrong[0], wrong[1], kind.items - yes - wrong[1]]
        truth.append(np.repeat([1, 1, 0, 0], counts))
        votes.append(np.repeat([1, 0, 1, 0], counts))
    numbers = np.repeat(np.arange(len(kinds)), list(map(len, truth)))
    cast, gold = (np.concatenate(each).astype(np.int8) for each in (votes, truth))
    slices = Slices("kind", tuple(kinds), numbers)
    return Task("made up", ("judge",), ("no", "yes"), cast[:, None], gold, slices=slices)


def sampled(whole: Task, labels: int, seed: int, skips: Skips | None = None) -> Task:
    """Hide all labels but those that `sample --by` would ask for, and that are not skipped."""
    hidden: Codes = np.full_like(whole.gold, NONE)
    drawn = np.zeros(len(hidden), dtype=bool)
    drawn[draw_unlabeled(replace(whole, gold=hidden), labels, seed)] = True
    skipped = drawn & (skips(whole) if skips else False)
    return replace(whole, gold=np.where(drawn & ~skipped, whole.gold, hidden), skipped=skipped)


def runs_of(whole: Task, labels: int, runs: int, skips: Skips | None = None) -> list[Estimates]:
    tasks = (sampled(whole, labels, seed, skips) for seed in range(runs))
    return [estimate(task, Settings(seed=seed), 1) for seed, task in enumerate(tasks)]


def true_values(whole: Task, figures: tuple[Figure, ...]) -> np.ndarray:
    assert whole.slices is not None
    shares = [np.mean(whole.gold[rows] == 1) for rows in whole.slices.rows()]
    by_name = dict(zip(whole.slices.names, shares, strict=True)) | {None: 0}
    return np.array([by_name[each.slice] - by_name[each.versus] for each in figures]).round(12)


class Coverage(NamedTuple):
    shares: np.ndarray  # for each slice, the share of the runs in which its interval covers
    differences: np.ndarray  # for each pair
    simultaneous: float  # of the runs, those in which all simultaneous intervals cover
    falsely_settled: float  # those that settle a difference of 0, or one with the wrong sign


def coverage(whole: Task, found: list[Estimates]) -> Coverage:
    shares, leads = (true_values(whole, each) for each in (found[0].shares, found[0].differences))

    def covers(truth: np.ndarray, ends: list[list[tuple]]) -> np.ndarray:
        low, high = np.moveaxis(np.array(ends), 2, 0)
        return (low - 1e-12 <= truth) & (truth <= high + 1e-12)

    together = [[(d.simultaneous_low, d.simultaneous_high) for d in r.differences] for r in found]
    signs = np.array([[d.settled * np.sign(d.low) for d in run.differences] for run in found])
    return Coverage(
        covers(shares, [[(s.low, s.high) for s in run.shares] for run in found]).mean(axis=0),
        covers(leads, [[(d.low, d.high) for d in run.differences] for run in found]).mean(axis=0),
        covers(leads, together).all(axis=1).mean(),
        ((signs != 0) & (signs != np.sign(leads))).any(axis=1).mean(),
    )


def _worded(found: Coverage) -> str:
    return (
        f"the worst share covers in {found.shares.min():.1%}, the worst difference in "
        f"{found.differences.min():.1%}, all simultaneous ones in {found.simultaneous:.1%}; "
        f"some difference is falsely settled in {found.falsely_settled:.1%}"
    )


def judge_errs(whole: Task) -> Mask:
    return whole.votes[:, 0] != whole.gold


def simulated(runs: int) -> Iterator[str]:
    pair = dict(list(EQUAL.items())[::9])
    cases = [("nine kinds", KINDS, None), ("the judge's errors skipped", KINDS, judge_errs)]
    cases += [("ten equal slices", EQUAL, None), ("two equal slices", pair, None)]
    for name, kinds, skips in cases:
        whole = made_up(kinds)
        for labels in LABELS:
            found = coverage(whole, runs_of(whole, labels, runs, skips))
            yield f"{name}, {labels} labels: {_worded(found)}"
            if kinds is KINDS and not skips:
                covered = zip(kinds, found.shares, strict=True)
                yield "    " + ", ".join(f"{kind} {share:.1%}" for kind, share in covered)


def _systems() -> Task:
    return read_task(data_folder() / "systems" / "triviaqa.csv", ReadOptions(by="system"))


def _widths(found: list[Estimates], kind: str) -> np.ndarray:
    return np.mean([[f.high - f.low for f in getattr(run, kind)] for run in found], axis=0)


def systems(runs: int) -> Iterator[str]:
    whole = _systems()
    no_votes = replace(whole, votes=np.zeros_like(whole.votes))
    for labels in LABELS:
        found = runs_of(whole, labels, runs)
        shares, leads = _widths(found, "shares"), _widths(found, "differences")
        alone = _widths(runs_of(no_votes, labels, 1 + runs // 10), "shares")
        settled = np.mean([sum(each.settled for each in run.differences) for run in found])
        yield f"triviaqa, {labels} labels: {_worded(coverage(whole, found))}"
        yield (
            f"    shares are {shares.mean():.3f} wide ({np.sort(shares).round(3)}; from the gold "
            f"alone {alone.mean():.3f}), differences {leads.mean():.3f}; {settled:.1f} settled"
        )


def _topped_up(whole: Task, task: Task, names: list[str], count: int, rng: Generator) -> Task:
    assert whole.slices is not None
    gold, rows = task.gold.copy(), dict(zip(whole.slices.names, whole.slices.rows(), strict=True))
    for name in names:
        more = rng.permutation(rows[name][gold[rows[name]] == NONE])[: -(-count // len(names))]
        gold[more] = whole.gold[more]
    return replace(task, gold=gold)


def advice(runs: int) -> Iterator[str]:
    """Label as many more rows as one figure advises, and see what comes of it."""
    whole, rng = _systems(), default_rng(0)
    for labels in LABELS[1:]:
        ratios, settled = [], []
        for first in runs_of(whole, labels, runs):
            for kind in ("shares", "differences"):
                advised = [at for at, each in enumerate(getattr(first, kind)) if each.more_labels]
                before = getattr(first, kind)[at := rng.choice(advised)]
                names = list(filter(None, (before.slice, before.versus)))
                task = _topped_up(whole, first.task, names, before.more_labels, rng)
                after = getattr(estimate(task, Settings(), 1), kind)[at]
                if kind == "shares":
                    ratios.append((after.high - after.low) / (before.high - before.low))
                else:
                    settled.append(after.settled)
        yield (
            f"from {labels} labels, the advised number leaves {np.median(ratios):.2f} of a share's "
            f"width, and settles {np.mean(settled):.0%} of the differences"
        )


def speed(runs: int) -> Iterator[str]:
    rng = default_rng(0)
    for items, slices in ((4000, 10), (10**6, 10), (10**6, 100), (10**6, 1000)):
        truth = rng.integers(2, size=items)
        table = pd.DataFrame({f"judge {at}": truth ^ (rng.random(items) < 0.2) for at in range(10)})
        table = table.assign(id=np.arange(items), system=rng.integers(slices, size=items))
        gold = votebound.sample(table, 30, by="system")
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(votes := Path(folder, "votes.csv"), index=False)
            gold.assign(label=truth[gold["id"]]).to_csv(Path(folder, "gold.csv"), index=False)
            used = measure("estimate", votes, "--gold", Path(folder, "gold.csv"), memory=True)
        yield f"{items:,} items, 10 labelers, {slices:,} slices: {used}"


def main() -> None:
    parts = {part.__name__: part for part in (simulated, systems, advice, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    for name in arguments.parts:
        for line in parts[name](arguments.runs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
