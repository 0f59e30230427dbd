"""What confidences, scores and text are worth, on the public tasks that have them.

`review` plays the person, and `accuracy` takes the standard split with no audit. Each task is also
run on its votes alone, and with evidence that is useless or misleading.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.public import GOLD, data_folder, table
from benchmarks.review import Case, play
from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, plurality
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task


def everything(task: Task, random: np.random.Generator) -> Evidence:
    return task.evidence


def votes_alone(task: Task, random: np.random.Generator) -> Evidence:
    return Evidence(task.votes)


def useless(task: Task, random: np.random.Generator) -> Evidence:
    """Each row has another row's confidences and text."""
    return replace(task.evidence[random.permutation(len(task.gold))], votes=task.votes)


def misleading(task: Task, random: np.random.Generator) -> Evidence:
    """The confidences are reversed, and each row has the text of one with the same plurality.

    Such a text repeats what the votes say, and is most convincing where they are wrong.
    """
    answers = plurality(task.votes, len(task.classes))[0]
    rows = np.arange(len(answers))
    for code in np.unique(answers):
        rows[answers == code] = random.permutation(rows[answers == code])
    confidences = None if task.confidences is None else -task.confidences
    return Evidence(task.votes, confidences, None if task.texts is None else task.texts[rows])


KINDS = {kind.__name__: kind for kind in (everything, votes_alone, useless, misleading)}


def review(task: Task, target: float, seed: int) -> tuple[float, bool]:
    case = Case(task.votes, task.gold, target, confidences=task.confidences, texts=task.texts)
    outcome = play(case, seed)
    return outcome.labeled, outcome.error > target


def accuracy(task: Task, target: float, seed: int) -> tuple[float, bool]:
    hidden = np.random.default_rng(seed).permutation(len(task.gold))[GOLD:]
    gold = task.gold.copy()
    gold[hidden] = NONE
    rule = select(replace(task, gold=gold), Settings(method="weighted", audit=0)).rule
    answers = rule.predict(rule.evidence_in(task, hidden))[0]
    return float(np.mean(answers == task.gold[hidden])), False


PARTS = {"review": review, "accuracy": accuracy}
PEERS: dict[str, Callable[[dict[str, str]], float]] = {
    "review": lambda row: min(float(row["bargain"]), float(row["pac"])),
    "accuracy": lambda row: float(row["accuracy_logistic"]),
}


def measure(part: str, kind: str, seeds: list[int], row: dict[str, str]) -> np.ndarray:
    """Return the figure for each seed, and whether that run missed its target."""
    options = ReadOptions(text=("text",)) if row["task"].startswith("text/") else ReadOptions()
    task = read_task(data_folder() / f"{row['task']}.csv", options)
    if task.texts is not None:
        task = replace(task, texts=task.texts.hashed())
    found = []
    with threadpool_limits(1):
        for seed in seeds:
            given = task.with_evidence(KINDS[kind](task, np.random.default_rng([1, seed])))
            found.append(PARTS[part](given, float(row["target"]), seed))
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, help="processes; one for each core, if not given")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        for part in options.parts:
            for family in ("scored", "text"):
                rows = [
                    row for row in table("evidence_peers.csv") if row["task"].startswith(family)
                ]
                peer = np.mean(list(map(PEERS[part], rows)))
                print(f"{part} on {family}: the best peer has {peer:.3f}")
                for kind in options.kinds:
                    found = np.array(
                        list(pool.map(partial(measure, part, kind, options.seeds), rows))
                    )
                    figures, missed = found[:, :, 0], int(found[:, :, 1].sum())
                    each = " ".join(f"{figure:.3f}" for figure in figures.mean(axis=1))
                    misses = f"; {missed} of {figures.size} over the target" * (part == "review")
                    print(f"  {kind:12} {figures.mean():.4f} ({each}){misses}", flush=True)


if __name__ == "__main__":
    main()
