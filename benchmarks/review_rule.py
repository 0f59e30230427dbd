"""How the rule that a review leaves does on new items.

Half of each public task is reviewed, and the other half is labeled by three models: the weighted
vote of 100 random labels, the review's rule, and the review's own model, which is given the new
rows as open ones.
"""

import argparse
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

import votebound_core.review.risk as risk
from benchmarks.public import GOLD, data_folder
from votebound.ongoing_review import OngoingReview, ReviewOptions
from votebound.review_rule import saved_rule_of
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, Floats, Ints
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

# Each task's target error, or the class of which 90% recall and precision are wanted.
TASKS: dict[str, dict[str, float | str]] = {
    "votes": {
        "votes/awa2_seal_vs_horse": 0.02,
        "votes/crowd_web": 0.05,
        "votes/judge_triviaqa": 0.05,
        "votes/wrench_sms": 0.05,
        "votes/zoo_emotion_detection": 0.05,
    },
    "scored": {"scored/api_ferplus": 0.05, "scored/api_yelp": 0.02, "scored/llm_boolq": 0.1},
    "text": {"text/agnews": 0.1, "text/overruling": 0.02, "text/trec": 0.05},
    "one class": {
        "scored/llm_relevance": "1",
        "scored/llm_summeval_consistency": "0",
        "scored/rare_onto": "1",
    },
}
BINS = 10


def figures(labels: Codes, sure: Floats, truth: Codes) -> tuple[float, float]:
    """Return the accuracy, and the calibration error over bins of equal size."""
    bins = np.array_split((sure - (labels == truth))[np.argsort(sure, kind="stable")], BINS)
    return np.mean(labels == truth), sum(abs(each.sum()) for each in bins) / len(truth)


def reviewed(task: Task, truth: Codes, target: float | str, seed: int) -> OngoingReview:
    if isinstance(target, str):
        options = ReviewOptions(seed=seed, class_=target, min_recall=0.9, min_precision=0.9)
    else:
        options = ReviewOptions(target, seed=seed)
    ongoing = OngoingReview(task, options, None)
    while len(rows := ongoing.advance()):
        ongoing.record(rows, truth[ongoing.items.file_rows[rows]])
    return ongoing


def own_model(task: Task, old: Ints, new: Ints, ongoing: OngoingReview) -> tuple[Codes, Floats]:
    evidence = task.evidence[np.r_[old[ongoing.items.file_rows], new]]
    answers = np.r_[ongoing.state.log.answers, np.full(len(new), NONE, np.int8)]
    random, n_classes = np.random.default_rng(0), len(task.classes)
    if target := ongoing.state.progress.goal.class_target:
        labels, _, chances = risk.assess_class(evidence, answers, n_classes, target.code, random)
        labels, risks = np.where(chances > 0.5, target.code, labels), 0.5 - abs(chances - 0.5)
    else:
        labels, risks = risk.assess(evidence, answers, n_classes, random)
    return labels[len(old) :], 1 - risks[len(old) :]


def measure(name: str, target: float | str, seed: int) -> list[tuple[float, float]]:
    options = ReadOptions(text=("text",) if name.startswith("text/") else ())
    task = read_task(data_folder() / f"{name}.csv", options)
    old, new = np.array_split(np.random.default_rng(seed).permutation(len(task.gold)), 2)
    truth, gold = task.gold[old], np.full(len(old), NONE, np.int8)
    half = task.with_evidence(task.evidence[old], gold=gold, ids=None, label_sources=())
    ongoing = reviewed(half, truth, target, seed)
    sampled = replace(half, gold=np.r_[truth[:GOLD], gold[GOLD:]])
    rules = [
        select(sampled, Settings(method="weighted", audit=0)).rule,
        saved_rule_of(ongoing.state, ongoing.items).rule,
    ]
    found = [rule.probabilities(rule.evidence_in(task, new)) for rule in rules]
    answers = [(each.argmax(axis=1), each.max(axis=1)) for each in found]
    answers.append(own_model(task, old, new, ongoing))
    return [figures(labels, sure, task.gold[new]) for labels, sure in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    print("Accuracy (calibration error): 100 random labels | the rule | the review's own model")

    def show(name: str, means: Floats) -> None:
        print(f"| {name} |", *(f"{a:.3f} ({b:.3f}) |" for a, b in means), flush=True)

    with threadpool_limits(1):
        for kind, tasks in TASKS.items():
            found = []
            for name, target in tasks.items():
                found.append(np.mean([measure(name, target, seed) for seed in seeds], axis=0))
                show(name, found[-1])
            show(f"**{kind}**", np.mean(found, axis=0))


if __name__ == "__main__":
    main()
