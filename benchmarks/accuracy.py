"""Accuracy, certificates and probabilities on the public tasks, by family.

    python -m benchmarks.accuracy [PART ...] [--seeds N ...] [--tasks PATTERN] [--jobs N]

weighted: the weighted vote with 100 gold labels, beside other tools and logistic regression.
default: the default beside the weighted vote at the same audit share, and the best committee.
agreed: the weighted vote's lead over following the votes, on the rows where they all agree.
few: 4 gold labels.
corrections: what 200 corrections of each kind add to 50 gold labels, on a third of the rows.
rare: the default on made-up tasks with a class of 3%.
"""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.public import standard_split, table, vote_files
from tests.tables import task_of
from votebound_core.data.evidence import Evidence
from votebound_core.data.split import training_rows, with_audit
from votebound_core.data.votes import NONE, tally
from votebound_core.label_model import fit_label_model
from votebound_core.label_model.model import one_hot
from votebound_core.rules.committee import committee_rule
from votebound_core.selection import select
from votebound_core.settings import Settings

PEERS = ("majority", "best_single", "snorkel", "crowdkit_ds", "logistic")
NO_AUDIT = Settings(method="weighted", audit=0)
CORRECTIONS = 200


def scored(name, chances, truth):
    accuracy = (chances.argmax(axis=1) == truth).mean()
    return {
        f"{name}: accuracy": accuracy,
        f"{name}: mean top probability": chances.max(axis=1).mean(),
        f"{name}: Brier score": ((chances - np.eye(chances.shape[1])[truth]) ** 2).sum(1).mean(),
    }


def answers(rule, task, rows):
    return rule.predict(rule.evidence_in(task)[rows])[0]


def chances(rule, task, rows):
    return rule.probabilities(rule.evidence_in(task)[rows])


def weighted(file, seed):
    from sklearn.linear_model import LogisticRegression

    task, rows, truth = standard_split(file, seed)
    votes, known = one_hot(task.votes, len(task.classes)), task.gold != NONE
    model = LogisticRegression(max_iter=10_000).fit(votes[known], task.gold[known])
    logistic = np.zeros((len(rows), len(task.classes)))
    logistic[:, model.classes_] = model.predict_proba(votes[rows])
    ours = chances(select(task, NO_AUDIT).rule, task, rows)
    return scored("weighted", ours, truth) | scored("logistic regression", logistic, truth)


def default(file, seed):
    return _default(*standard_split(file, seed))


def _default(task, rows, truth):
    result, rival = select(task, Settings()), select(task, Settings(method="weighted"))
    accuracy = (answers(result.rule, task, rows) == truth).mean()
    limit, kept = result.certificate.certified_error, result.rule.method != "weighted"
    found = {
        "weighted, same audit: accuracy": (answers(rival.rule, task, rows) == truth).mean(),
        **scored("default", chances(result.rule, task, rows), truth),
        "default: ends in a committee": kept,
        "default: certificate withheld": limit is None,
    }
    if limit is not None:
        found |= {"default: certificate": limit, "default: certificate held": 1 - accuracy <= limit}
    if result.best_committee:
        committee = result if kept else select(task, Settings(method="joint"))
        found |= scored("committee", chances(committee.rule, task, rows), truth)
    return found


def agreed(file, seed):
    task, rows, truth = standard_split(file, seed)
    counts = tally(task.votes[rows], len(task.classes))
    same = np.count_nonzero(counts, axis=1) == 1
    if not same.any():
        return {}
    ours = answers(select(task, NO_AUDIT).rule, task, rows[same]) == truth[same]
    following = counts[same].argmax(axis=1) == truth[same]
    return {"following the votes": following.mean(), "weighted": ours.mean()}


def few(file, seed):
    task, rows, truth = standard_split(file, seed, 4)
    order = training_rows(with_audit(task, NO_AUDIT)).order
    rules = {
        "plain majority": committee_rule(task, order, range(len(task.labelers))),
        "weighted": select(task, NO_AUDIT).rule,
    }
    return {name: (answers(rule, task, rows) == truth).mean() for name, rule in rules.items()}


def corrections(file, seed):
    task, rows, truth = standard_split(file, seed, 50)
    n_classes, scored_on = len(task.classes), len(rows) // 3
    new, new_truth = task.votes[rows[:scored_on]], truth[:scored_on]
    rows, truth = rows[scored_on:], truth[scored_on:]

    def accuracy(gold, fixed=None):
        model = fit_label_model(task.evidence, gold, n_classes, fixed)
        return (model.probabilities(Evidence(new)).argmax(axis=1) == new_truth).mean()

    before = fit_label_model(task.evidence, task.gold, n_classes).probabilities(task.evidence[rows])
    kinds = {
        "the rule's errors": np.flatnonzero(before.argmax(axis=1) != truth),
        "the majority's errors": np.flatnonzero(
            tally(task.votes[rows], n_classes).argmax(1) != truth
        ),
        "the least sure rows": np.argsort(before.max(axis=1), kind="stable")[: len(rows) // 2],
    }
    found = {"no corrections": accuracy(task.gold)}
    for kind, picked in kinds.items():
        fixed = np.full_like(task.gold, NONE)
        fixed[rows[picked[:CORRECTIONS]]] = truth[picked[:CORRECTIONS]]
        found[kind] = accuracy(task.gold, fixed)
        found[f"{kind}, if taken for gold"] = accuracy(np.maximum(task.gold, fixed))
    return found


def rare(file, seed):
    """The file's name gives the number of labelers."""
    random = np.random.default_rng(seed)
    truth = (random.random(3000) < 0.03).astype(np.int8)
    errors = np.linspace(0.08, 0.2, int(file.stem.split()[0]))
    task = task_of(truth[:, None] ^ (random.random((3000, len(errors))) < errors), truth)
    rows = random.permutation(3000)[200:]
    task.gold[rows] = NONE
    found = _default(replace(task, gold_moved=False), rows, truth[rows])
    return {"always the common class": 1 - truth[rows].mean()} | found


PARTS = {part.__name__: part for part in (weighted, default, agreed, few, corrections, rare)}


def measure(part, file, seed):
    with threadpool_limits(1):
        return PARTS[part](file, seed)


def show(corner, figures):
    """Print the means of `figures[row][column]` as a Markdown table."""
    columns = list(dict.fromkeys(column for row in figures.values() for column in row))
    print(f"\n| {corner} |", " | ".join(columns), "|\n|" + "---|" * (1 + len(columns)))
    for name, row in figures.items():
        means = (f"{np.mean(row[column]):.4f}" if column in row else "" for column in columns)
        print("|", name, "|", " | ".join(means), "|", flush=True)


def run(part, files, seeds, pool):
    if part == "rare":
        files = [Path(f"{count} labelers") for count in (3, 5, 9)]
    elif part == "agreed":
        files = [file for file in files if file.stem.startswith(("wrench", "crowd"))]
    runs = list(product([part], files, seeds))
    figures = defaultdict(lambda: defaultdict(list))
    if part == "weighted":
        names = {file.stem for file in files}
        for peer, row in product(PEERS, table("peers.csv")):
            if row["task"] in names:
                accuracy = float(row[peer] or row["majority"])
                figures[f"{peer}, from peers.csv"][row["task"].split("_")[0]].append(accuracy)
    for (_, file, _), found in zip(runs, pool.map(measure, *zip(*runs, strict=True)), strict=True):
        for name, value in found.items():
            if part == "agreed":  # a row for each task
                figures[file.stem][name].append(value)
            else:
                figures[name][file.stem.split("_")[0]].append(value)
    show(part, figures)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="all of them, if none is named")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tasks", default="*", help="a pattern of task names")
    parser.add_argument("--jobs", type=int, help="processes; one for each core, if not given")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    if not (files := vote_files(options.tasks)):
        parser.error(f"no task matches {options.tasks!r}")
    with ProcessPoolExecutor(options.jobs) as pool:
        for part in options.parts or PARTS:
            run(part, files, options.seeds, pool)


if __name__ == "__main__":
    main()
