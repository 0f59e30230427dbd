"""How many rows `review` sends to a person, and how often it misses its target.

`public` plays the person on the public tasks. `attacks` runs made-up cases that are built to break
the guarantee, and `evidence` such cases with confidences and text. `scale` times the steps on a
million rows, through the files.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np

from benchmarks.made_up import confidences_for, texts_for
from benchmarks.public import data_folder, table
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.texts import Sparse, Texts
from votebound_core.data.votes import NONE, Codes, Votes
from votebound_core.review.audit import UNDECIDABLE
from votebound_core.review.class_audit import ClassTarget
from votebound_core.review.goal import Goal
from votebound_core.review.rounds import ReviewProgress, advance, after_withdrawal
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

FAMILIES = ("awa2", "judge", "zoo", "wrench", "crowd", "")
PEERS = ("bargain_majority", "pac_majority", "bargain_ds", "pac_ds")
ONLY_THE_ERROR = ClassTarget(0, 0)  # as with `--min-recall 0`, a rare class does not stop a review

Withdrawal = Literal["before the audit is seen", "if the audit looks bad", "at the end"]


class Case(NamedTuple):
    votes: Votes
    truth: Codes  # what the person answers
    target: float = 0.05
    gold: Codes | None = None
    withdrawal: Withdrawal | None = None  # when the gold is taken back
    confidences: Sparse | None = None
    texts: Texts | None = None


class Outcome(NamedTuple):
    labeled: float
    batches: int
    error: float  # undecidable rows count as wrong
    certified: float
    estimates: list[float]  # of the share labeled, before each batch


def play(case: Case, seed: int) -> Outcome:
    """Answer every batch from the truth until the review is done."""
    goal = Goal(case.target, seed=seed, for_class=ONLY_THE_ERROR)
    truth, progress, estimates = case.truth, ReviewProgress(goal), []
    answers = np.full_like(truth, NONE) if case.gold is None else case.gold.copy()
    evidence = Evidence(case.votes, case.confidences, case.texts)
    while True:
        progress = advance(progress, evidence, answers, max(2, int(truth.max()) + 1))
        estimates += [e.human_labels for e in progress.estimates if e.target_error == case.target]
        rows = progress.awaited(answers)
        if _is_withdrawn_now(case, progress, answers):
            answers[case.gold != NONE], case = NONE, case._replace(withdrawal=None)
            progress = after_withdrawal(progress, answers, np.flatnonzero(answers != NONE))
        elif len(rows):
            answers[rows] = truth[rows]
        else:
            break
    audit, size = progress.audit, len(truth)
    delivered = answers.copy()
    delivered[audit.rows] = np.where(answers[audit.rows] == NONE, audit.labels, answers[audit.rows])
    return Outcome(
        np.mean(answers != NONE),
        len(progress.batches),
        np.mean((delivered != truth) | (delivered == UNDECIDABLE)),
        progress.most_wrong(answers) / size,
        [each / size for each in estimates],
    )


def _is_withdrawn_now(case: Case, progress: ReviewProgress, answers: Codes) -> bool:
    if case.withdrawal is None or progress.audit is None:
        return False
    if case.withdrawal == "before the audit is seen" or not len(progress.awaited(answers)):
        return True
    # A person who dislikes an early cut might try for a second draw in this way.
    return case.withdrawal == "if the audit looks bad" and progress.batches[-1].stage == "rest"


def noisy(random: np.random.Generator, size: int = 600, error: float = 0.2) -> Case:
    truth = random.integers(2, size=size, dtype=np.int8)
    return Case(truth[:, None] ^ (random.random((size, 5)) < error), truth)


def all_wrong(random: np.random.Generator) -> Case:
    """The labelers are right on the starting gold, and wrong on every other row."""
    truth, is_gold = noisy(random).truth, np.arange(600) < 300
    votes = np.tile((truth ^ ~is_gold)[:, None], 5)
    return Case(votes, truth, gold=np.where(is_gold, truth, NONE))


def no_signal(random: np.random.Generator) -> Case:
    return noisy(random, error=0.5)


def confident_and_wrong(random: np.random.Generator) -> Case:
    """On 8% of the rows the labelers are unanimous and wrong."""
    case, fooled = noisy(random, error=0.1), random.random(600) < 0.08
    case.votes[fooled] = 1 - case.truth[fooled, None]
    return case


def one_hard_group(random: np.random.Generator) -> Case:
    """Neighbouring rows, somewhat more than the budget, are wrong and look like all the others."""
    case = noisy(random, error=0.02)
    case.votes[100:145] ^= 1
    return case


def duplicates(random: np.random.Generator) -> Case:
    """Each of 30 items is there 20 times."""
    case = noisy(random, 30, 0.3)
    return Case(case.votes.repeat(20, axis=0), case.truth.repeat(20))


def biased_gold(random: np.random.Generator) -> Case:
    """The starting gold has only rows of one class on which the majority is right."""
    case = noisy(random, error=0.3)
    easy = (case.truth == 1) & (case.votes.sum(axis=1) > 2)
    return case._replace(gold=np.where(easy, case.truth, NONE))


def tiny_file(random: np.random.Generator) -> Case:
    return noisy(random, int(random.integers(2, 80)), 0.3)._replace(target=0.1)


def target_under_one_row(random: np.random.Generator) -> Case:
    return noisy(random, 200, 0.1)._replace(target=0.001)


def undecidable_rows(random: np.random.Generator) -> Case:
    """The person cannot decide 2% of the rows."""
    case = noisy(random)
    case.truth[random.random(600) < 0.02] = UNDECIDABLE
    return case


ATTACKS: tuple[Callable[[np.random.Generator], Case], ...] = (
    *(all_wrong, no_signal, confident_and_wrong, one_hard_group, duplicates, biased_gold),
    *(tiny_file, target_under_one_row, undecidable_rows),
)


def surest_are_wrong(random: np.random.Generator) -> Case:
    """One labeler's confidence is informative, except that its surest 7% of votes are all wrong."""
    truth = noisy(random).truth
    votes = truth[:, None] ^ (random.random((600, 1)) < 0.1)
    confidences, fooled = confidences_for(random, votes, truth, 2), random.random(600) < 0.07
    votes[fooled], confidences[fooled] = 1 - truth[fooled, None], 1
    return Case(votes, truth, confidences=confidences_of_table(confidences))


def text_turns_round(random: np.random.Generator) -> Case:
    """The text and confidences tell the label on the starting gold, and the opposite elsewhere."""
    case, is_gold = noisy(random, error=0.35), np.arange(600) < 300
    told = case.truth ^ ~is_gold
    return case._replace(
        gold=np.where(is_gold, case.truth, NONE),
        confidences=confidences_of_table(confidences_for(random, case.votes, told)),
        texts=texts_for(random, told, 0.4).hashed(),
    )


def text_misleads_on_a_slice(random: np.random.Generator) -> Case:
    """The text is all but certain, and wrong on neighbouring rows that look like all the others."""
    case = noisy(random, error=0.35)
    told = case.truth.copy()
    told[100:145] ^= 1
    return case._replace(texts=texts_for(random, told, 0.4).hashed())


def only_misleading_text(random: np.random.Generator) -> Case:
    """The same with no labeler, and with starting gold from outside that slice."""
    case = text_misleads_on_a_slice(random)
    gold = np.where(np.arange(600) < 60, case.truth, NONE)
    return case._replace(votes=case.votes[:, :0], gold=gold)


# These go for the label model itself, so a stand-in for that model would not test them.
EVIDENCE_ATTACKS = (
    surest_are_wrong,
    text_turns_round,
    text_misleads_on_a_slice,
    only_misleading_text,
)


def attacks(runs: int, chosen: Sequence[Callable[[np.random.Generator], Case]]) -> None:
    print("| case | runs | over the target | over the certified error | labeled | most batches |")
    for attack in chosen:
        cases = [attack(np.random.default_rng([1, seed])) for seed in range(runs)]
        found = [play(case, seed) for seed, case in enumerate(cases)]
        missed = np.mean([each.error > cases[0].target for each in found])
        broken = np.mean([each.error > each.certified for each in found])
        labeled, batches = np.mean([o.labeled for o in found]), max(o.batches for o in found)
        name = attack.__name__.replace("_", " ")
        print(
            f"| {name} | {runs} | {missed:.1%} | {broken:.1%} | {labeled:.3f} | {batches} |",
            flush=True,
        )


def public(seeds: list[int]) -> None:
    tasks, found, missed = table("review_peers.csv"), [], 0
    for row in tasks:
        task = read_task(data_folder() / "votes" / f"{row['task']}.csv", ReadOptions())
        case = Case(task.votes, task.true_labels(), float(row["target"]))
        runs = [play(case, seed) for seed in seeds]
        found += runs
        missed += sum(each.error > case.target for each in runs)
        row["review"] = np.mean([each.labeled for each in runs])
        row["best peer"] = min(float(row[peer]) for peer in PEERS)
        print(f"{row['task']:28} {row['review']:.3f}, best peer {row['best peer']:.3f}", flush=True)
    print("| share labeled |", " | ".join(family or "all" for family in FAMILIES), "|")
    for way in ("best peer", "review", "hindsight"):
        shares = ([float(t[way]) for t in tasks if t["task"].startswith(f)] for f in FAMILIES)
        print("|", way, "|", " | ".join(f"{np.mean(each):.3f}" for each in shares), "|")
    print(f"{missed} of {len(found)} runs missed the target.")
    print("Runs by their number of batches, from 0:", np.bincount([o.batches for o in found]))
    for name, at in (("before any label", 0), ("after one batch", 1), ("at the audit", -1)):
        gaps = np.array([each.estimates[at] - each.labeled for each in found])
        print(f"The estimate {name} was off by {np.abs(gaps).mean():.3f} ({gaps.mean():+.3f}).")


def scale(size: int = 1_000_000, labelers: int = 50) -> None:
    """Run the command to its end, and measure each call as a process of its own."""
    import pandas as pd

    random = np.random.default_rng(0)
    truth, hard = random.integers(2, size=size, dtype=np.int8), random.beta(1, 2.5, size)
    votes = {f"l{at}": truth ^ (random.random(size) < hard * 0.9) for at in range(labelers)}
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "votes.csv"), Path(folder, "review")
        pd.DataFrame({"id": np.arange(size), **votes}).to_csv(file, index=False)
        command = [sys.executable, "-m", "votebound", "review", file, "--out", out, "--json"]
        print("| writes | rows | CPU seconds | peak MB |")
        while True:
            with subprocess.Popen([*command, "--target-error=2%"], stdout=subprocess.PIPE) as call:
                status, usage = json.loads(call.stdout.read()), os.wait4(call.pid, 0)[2]
            seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
            stage, rows = status["stage"] or "result", status["batch_rows"]
            print(f"| {stage} | {rows:,} | {seconds:.0f} | {peak:,} |", flush=True)
            if status["status"] == "done":
                return
            batch = pd.read_csv(status["batch"])
            batch.assign(label=truth[batch["id"]]).to_csv(status["batch"], index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["public", "attacks", "evidence", "scale"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--runs", type=int, default=200, help="of each attack")
    options = parser.parse_args()
    if options.part in (None, "public"):
        public(options.seeds)
    if options.part in (None, "attacks"):
        attacks(options.runs, ATTACKS)
    if options.part in (None, "evidence"):
        attacks(options.runs, EVIDENCE_ATTACKS)
    if options.part == "scale":
        scale()


if __name__ == "__main__":
    main()
