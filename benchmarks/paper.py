"""The tables and figure of docs/study.md, from a finished `votebound study --paper`.

python -m benchmarks.paper votebound.db docs/study.png
"""

import sys

from votebound.study.bounds import bound_checks
from votebound.study.groups import all_tasks, ranked_groups
from votebound.study.summary import Arm, accuracy_table, gold_amounts, margins
from votebound_cli.pages.figures import accuracy_figure
from votebound_models.results import study_scores
from votebound_models.runs import open_run

OURS = [Arm(method, way) for way in ("plugin", "pooled") for method in ("pairwise", "joint")]


def show(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def cell(mean, sign=""):
    if mean.value is None:
        return "no answer"
    text = f"{100 * mean.value:{sign}.1f} ± {100 * mean.standard_error:.1f}"
    return text if mean.complete else f"{text} ({mean.answered} of {mean.trials})"


def accuracies(lines, groups):
    tables, amounts = [accuracy_table(lines, group) for group in groups], gold_amounts(lines)
    rows = [[arm.name, *(cell(table[arm]["100%"]) for table in tables)] for arm in tables[0]]
    show(["method", *(group.name.lower() for group in groups)], rows)
    overall = accuracy_table(lines, all_tasks(lines))
    show(["method", *amounts], [[a.name, *map(cell, row.values())] for a, row in overall.items()])


def claims(lines, groups):
    for rival, group in (("adversarial", groups[-1]), ("dawid-skene", groups[0])):
        rows = [
            [arm.name, *(cell(m, "+") for m in margins(lines, group, arm, Arm(rival)).values())]
            for arm in OURS
        ]
        show([f"less {rival}, {group.name.lower()}", *gold_amounts(lines)], rows)


def bounds(lines):
    rows = [
        [
            f"`{check.field}`",
            check.arm.name,
            f"{check.below} of {len(check.bounds)} ({check.share_below:.0%})",
            f"{100 * check.excess:+.1f}",
        ]
        for check in bound_checks(lines)
    ]
    show(["bound", "method", "below the true error", "mean excess, in points"], rows)


if __name__ == "__main__":
    db, run = open_run(sys.argv[1], None)
    scores = study_scores(db, run.id)
    ranked = ranked_groups(scores, paper=True)
    accuracies(scores, ranked)
    claims(scores, ranked)
    bounds(scores)
    accuracy_figure(scores, ranked).savefig(sys.argv[2], dpi=90)
