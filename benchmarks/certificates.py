"""Simulations that try to break the certificates, the tests of randomness and the drift alarm."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng

from benchmarks.made_up import made_up, rows_of, texts_for, with_gold, with_kinds
from benchmarks.public import GOLD, data_folder, table, vote_files
from votebound_core.certificates.binomial import interval
from votebound_core.certificates.classes import class_shares
from votebound_core.certificates.groups import group_limit
from votebound_core.certificates.randomness import (
    draw_unlabeled,
    why_content_differs,
    why_not_random,
)
from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.task import Task
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import NONE, Codes, Floats, Ints, dense, tally
from votebound_core.drift import find_drift, record_reference
from votebound_core.rules.rule import Rule
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

# Each part yields a row of its table, a column, and one run's value. The table shows the means.
Figures = Iterator[tuple[str, str, float]]
SIZE = 2000  # the rows of each file that the drift alarm compares
METHODS = ("weighted", "joint", "cascade")
FILE = 1000  # the rows of a made-up file with more than votes
EVEN, RARE, FOUR = [0.5, 0.5], [0.95, 0.05], [0.4, 0.3, 0.2, 0.1]
EVIDENCE = {  # the classes' shares, the labelers' errors, and what else there is
    "one labeler with a confidence": (EVEN, [0.25], "confidences"),
    "three, with confidences and text": (EVEN, [0.35] * 3, "confidences and text"),
    "the same with copies": (EVEN, [0.35] * 3, "confidences and text"),
    "the same, both useless": (EVEN, [0.35] * 3, "confidences and text"),
    "the same with a class of 5%": (RARE, [0.25] * 3, "confidences and text"),
    "only text, four classes": (FOUR, [], "text"),
    "only embeddings": (EVEN, [], "embeddings"),
    "everything useless": (EVEN, [0.5] * 8, "confidences, text and embeddings"),
}


def withholding(rng: Generator, runs: int) -> Figures:
    """How often gold is withheld, where the votes give no hint of how it was chosen."""
    rows = np.arange(5000)
    groups = rows // 50
    for seed in range(20 * runs):
        task = made_up(rng, len(rows), [0.5, 0.5], [0.2] * 5)
        shuffled, some = rng.permutation(rows), rng.permutation(100)
        ways = {
            "100 random rows": shuffled[:100],
            "all but 100 random rows": shuffled[100:],
            "5 random groups of 50": rows[np.isin(groups, some[:5])],
        }
        if seed < runs:
            of_some_groups = shuffled[np.isin(groups[shuffled], some[:30])]
            ways |= {
                "the first 100 rows": rows[:100],
                "the last 20 rows": rows[-20:],
                "all but the last 100 rows": rows[:-100],
                "the first 10 rows and 90 random ones": np.append(rows[:10], shuffled[:90]),
                "100 random rows of the first half": shuffled[shuffled < 2500][:100],
                "100 random rows of 30 groups": of_some_groups[:100],
                "the first row of each group": rows[::50],
            }
        for (way, chosen), grouped in product(ways.items(), (None, groups)):
            if seed < runs or grouped is not None or "groups" not in way:
                tried = replace(with_gold(task, chosen), groups=grouped)
                withheld = why_not_random(tried, Settings(seed=seed)) is not None
                yield way, "withheld" if grouped is None else "withheld with --group", withheld


def shares(rng: Generator, runs: int) -> Figures:
    """The coverage of class shares, and their width against the exact one from the gold alone."""
    for file in vote_files():
        yield from _shares_of(file.stem.split("_")[0], public(file), GOLD, rng, runs // 5)
    mixes = {"3%": [0.97, 0.03], "50%": [0.5, 0.5], "3% of four": [0.5, 0.3, 0.17, 0.03]}
    for (name, mix), error, gold in product(mixes.items(), (0.02, 0.3), (30, 100, 1500)):
        task = made_up(rng, 2000 if gold > 100 else 20_000, mix, [error] * 3)
        row = f"a class of {name}, labelers' error {error}, {gold} gold"
        yield from _shares_of(row, task, gold, rng, 5 * runs, len(mix) - 1)


def _shares_of(
    row: str, task: Task, gold: int, rng: Generator, runs: int, only: int | None = None
) -> Figures:
    counts = tally(task.votes, len(task.classes))
    for _ in range(runs):
        chosen = rng.choice(len(task.gold), gold, replace=False)
        for code, (_, low, high) in enumerate(class_shares(with_gold(task, chosen), counts, 0.95)):
            if only in (None, code):
                plain = interval(int((task.gold[chosen] == code).sum()), gold, 0.95)
                yield row, "covered", low <= (task.gold == code).mean() <= high
                yield row, "width", high - low
                yield row, "width from the gold alone", plain[1] - plain[0]


def evidence(rng: Generator, runs: int) -> Figures:
    """How often the limit and the class shares hold for rules that read more than votes."""
    for (name, (mix, errors, kinds)), seed in product(EVIDENCE.items(), range(2 * runs)):
        whole = made_up(rng, 4 * FILE, mix, errors)
        told = rng.permutation(whole.gold) if "useless" in name else whole.gold
        whole = with_kinds(rng, whole, told, kinds)
        file, new = rows_of(whole, np.arange(FILE)), rows_of(whole, np.arange(FILE, 4 * FILE))
        if "copies" in name:  # the file repeats its items, which new items will not
            file = rows_of(file, rng.integers(FILE // 4, size=FILE))
        yield from _certified(name, file, rng, seed, new)


def public_evidence(rng: Generator, runs: int) -> Figures:
    """The same on the public tasks with scores or text, with half of each as the new items."""
    for name in dict.fromkeys(row["task"] for row in table("evidence_peers.csv")):
        options = ReadOptions(text=("text",)) if name.startswith("text") else ReadOptions()
        task = read_task(data_folder() / f"{name}.csv", options)
        for seed in range(runs // 4):
            file, new = (rows_of(task, half[:SIZE]) for half in _halves(rng, len(task.gold)))
            yield from _certified(name.split("/")[0], file, rng, seed, new)


def _certified(row: str, file: Task, rng: Generator, seed: int, new: Task) -> Figures:
    task = with_gold(file, rng.permutation(len(file.gold))[:GOLD])
    result = select(task, Settings(method="weighted", seed=seed))
    rule, limit = result.rule, result.certificate.certified_error
    yield row, "withheld", limit is None
    if limit is None:
        return
    yield row, "limit", limit
    for where, items in {
        "new": new,
        "own": rows_of(file, np.flatnonzero(task.gold == NONE)),
    }.items():
        error = np.mean(rule.predict(rule.evidence_in(items))[0] != items.gold)
        yield row, f"error on {where} rows", error
        yield row, f"held on {where} rows", error <= limit
    by_votes = class_shares(task, tally(task.votes, len(task.classes)), 0.95)
    for code, each in enumerate(result.certificate.by_class):
        share, (_, low, high) = np.mean(file.gold == code), by_votes[code]
        yield row, "share covered", each.share_low <= share <= each.share_high
        yield row, "by the votes alone", low <= share <= high
        yield row, "width", each.share_high - each.share_low
        yield row, "width by the votes alone", high - low
    yield row, "false alarm of drift", bool(find_drift(result.reference, rule, new).notes)


def odd_evidence(rng: Generator, runs: int) -> Figures:
    """How often 100 gold rows of 1,000 fail the test of the labelers, and that of the content."""
    for seed in range(100 * runs):
        if seed % 50 == 0:
            full = made_up(rng, FILE, [0.5, 0.5], [0.2] * 3)
            full = with_kinds(rng, full, full.gold, "confidences, text and embeddings")
            sure, texts = full.evidence.confidence_table(), full.texts.strings
            full = replace(full, texts=full.texts.hashed())
        is_gold = rng.permutation(FILE) < GOLD
        ways = {"random": (task := with_gold(full, is_gold))}
        if seed < runs:
            lower = np.flatnonzero(sure[:, 0] < np.median(sure[:, 0]))
            only_there = np.where(is_gold[:, None] | [False, True, True], sure, np.nan)
            notes = np.array([" fine", " not fine"], dtype=object)[full.gold]
            ways |= {
                "from one labeler's less sure half": with_gold(full, rng.permutation(lower)[:GOLD]),
                "one confidence only there": replace(
                    task, confidences=confidences_of_table(only_there)
                ),
                "text that tells more there": replace(
                    task,
                    texts=PlainTexts(
                        np.where(is_gold, texts_for(rng, full.gold, 0.5).strings, texts)
                    ),
                ),
            }
            for share in (1, 0.3):
                noted = np.where(is_gold & (rng.random(FILE) < share), texts + notes, texts)
                ways[f"a note in {share:.0%} of it"] = replace(task, texts=PlainTexts(noted))
        for way, tried in ways.items():
            yield (
                way,
                "labelers",
                why_not_random(tried, Settings(seed=seed, random_gold=True)) is not None,
            )
            yield way, "content", why_content_differs(tried, Settings(seed=seed)) is not None


def groups(rng: Generator, runs: int) -> Figures:
    """How often the limit holds for new groups, counted equally (as promised) and by size."""
    sizes = np.ceil(rng.lognormal(2, 1.2, 20_000)).astype(int)
    rank = np.argsort(np.argsort(sizes)) / len(sizes)
    populations = {
        "groups all right or all wrong": (rng.random(len(sizes)) < 0.2) * 1.0,
        "one group in 20 all wrong": (rng.random(len(sizes)) < 0.05) * 1.0,
        "every group alike": np.full(len(sizes), 0.2),
        "larger groups err more": 0.5 * rank**2,
        "smaller groups err more": 0.5 * (1 - rank) ** 2,
        "the largest 3% all wrong": np.where(rank > 0.97, 1, 0.05),
    }
    for (name, rates), count, each in product(populations.items(), (10, 100), (1, 3, 50)):
        for seed in range(10 * runs):
            drawn = rng.choice(len(sizes), count, replace=False)
            group = np.repeat(drawn, np.minimum(sizes[drawn], each))
            limit = group_limit(rng.random(len(group)) < rates[group], group, sizes, 0.95, seed)
            yield from _held(f"{name}, {count} groups, up to {each} rows", limit, rates, sizes)


def queries(rng: Generator, runs: int) -> Figures:
    """The same for the whole method on the TREC queries, scored on those that have no gold."""
    task = public(data_folder() / "grouped" / "judge_trecdl.csv", "query")
    assert task.groups is not None
    sizes = np.bincount(task.groups)
    for seed, (count, each) in product(range(runs), [(5, None), (16, None), (16, 6)]):
        seen = np.isin(task.groups, rng.permutation(len(sizes))[:count])
        known = rows_of(task, np.flatnonzero(seen))
        if each:
            known = with_gold(known, draw_unlabeled(with_gold(known, []), count * each, seed))
        result = select(known, Settings(method="weighted", seed=seed))
        wrong = result.rule.predict(result.rule.evidence_in(task))[0] != task.gold
        row, unseen = f"{count} queries, {each or 'all'} rows", np.unique(task.groups[~seen])
        yield row, "withheld", (limit := result.certificate.certified_error) is None
        if limit is not None:
            rates = np.bincount(task.groups, wrong) / sizes
            yield from _held(row, limit, rates[unseen], sizes[unseen])


def _held(row: str, limit: float, rates: Floats, sizes: Ints) -> Figures:
    yield row, "held", rates.mean() <= limit
    yield row, "held by size", rates @ sizes / sizes.sum() <= limit
    yield row, "limit", limit
    yield row, "error", rates.mean()


def false_alarms(rng: Generator, runs: int) -> Figures:
    """How often a rule made on a random half of a task raises any alarm on the other half."""
    for file, method in product(vote_files(), METHODS):
        task = public(file)
        for _ in range(max(1, runs // 50)):
            old, new = (rows_of(task, half) for half in _halves(rng, len(task.gold)))
            rule = rule_for(old, method, rng)
            reference, row = record_reference(rule, old), f"{file.stem.split('_')[0]}, {method}"
            yield row, "the other half", bool(find_drift(reference, rule, new).notes)
            for _ in range(5):
                few = rows_of(new, rng.permutation(len(new.gold))[:50])
                yield row, "50 of its rows", bool(find_drift(reference, rule, few).notes)
    task = public(data_folder() / "grouped" / "judge_trecdl.csv", "query")
    for method in METHODS:
        rule = rule_for(replace(task, groups=None), method, rng)
        for _, grouped in product(range(runs), (True, False)):
            first = np.isin(task.groups, _halves(rng, 25)[0])  # type: ignore[arg-type]
            whole = task if grouped else replace(task, groups=None)
            old, new = (rows_of(whole, np.flatnonzero(half)) for half in (first, ~first))
            row = f"halves of the TREC queries, {method}, {'with' if grouped else 'no'} --group"
            drift = find_drift(record_reference(rule, old), rule, new)
            yield row, "the other half", bool(drift.notes)


def detection(rng: Generator, runs: int) -> Figures:
    """How often one changed member is named, on the tasks that have two files' worth of rows."""
    tasks = [(file.stem, public(file)) for file in vote_files("[!a]*")]
    tasks += [(f"made up, error {e}", made_up(rng, 4000, [0.5, 0.5], [e] * 12)) for e in (0.1, 0.2)]
    for (name, task), method in product(tasks, METHODS):
        if len(task.gold) < 2 * SIZE:
            continue
        rule = rule_for(task, method, rng)
        for _ in range(runs // 2):
            old, new = (rows_of(task, half[:SIZE]) for half in _halves(rng, len(task.gold)))
            # Few rows reach a cascade's later members.
            members = rule.members[:1] if method == "cascade" else rule.members
            reference, member = record_reference(rule, old), str(rng.choice(members))
            row, votes = f"{name}, {method} of {len(rule.members)}", dense(new.votes).copy()
            column = votes[:, task.labelers.index(member)]
            for change, changed in _changes(column.copy(), len(task.classes), rng).items():
                column[:] = changed
                drift = find_drift(reference, rule, replace(new, votes=votes))
                yield row, change, member in drift.changed
                yield row, "a peer named", bool(set(drift.changed) - {member})
                yield row, "the mix blamed", drift.class_mix is not None
            fewer = rows_of(new, np.flatnonzero((new.gold != 0) | (rng.random(SIZE) < 0.4)))
            drift = find_drift(reference, rule, fewer)
            yield row, "class mix: described", drift.class_mix is not None
            yield row, "class mix: a member named", bool(drift.changed)


def _changes(column: Codes, n_classes: int, rng: Generator) -> dict[str, Codes]:
    cast = column != NONE
    hit = cast & (rng.random(len(column)) < 0.15)
    return {
        "15% scrambled": np.where(hit, rng.integers(n_classes, size=len(column)), column),
        "inverted": np.where(cast, n_classes - 1 - column, column),
    }


def _halves(rng: Generator, count: int) -> list[Ints]:
    return np.array_split(rng.permutation(count), 2)


@cache
def public(file: Path, group: str | None = None) -> Task:
    return read_task(file, ReadOptions(group=group))


def rule_for(task: Task, method: str, rng: Generator) -> Rule:
    """Return a rule learned from random gold. A committee has three members."""
    task = with_gold(task, rng.permutation(len(task.gold))[:GOLD])
    return select(task, Settings(method=method, audit=0, min_size=3, max_size=3, shortlist=8)).rule


PARTS = {
    p.__name__: p
    for p in (
        withholding,
        odd_evidence,
        shares,
        evidence,
        public_evidence,
        groups,
        queries,
        false_alarms,
        detection,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=100, help="each part runs a multiple of this")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts:
        rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row, column, value in PARTS[name](default_rng(options.seed), options.runs):
            rows[row][column].append(value)
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        print(f"\n{PARTS[name].__doc__}\n\n| | runs |", " | ".join(columns), "|")
        for row, values in rows.items():
            means = (f"{np.mean(values[each]):.4f}" if values[each] else "" for each in columns)
            print(f"| {row} | {len(values[columns[0]])} |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
