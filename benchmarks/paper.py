"""The paper's tables and accuracy curves, from a finished `votebound study --paper`.

python -m benchmarks.paper votebound.db study.png

Chromium takes the picture.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from votebound.runs import open_run
from votebound.views.pages import render
from votebound.views.study import accuracy_charts
from votebound_core.study.summary import (
    Arm,
    accuracy_table,
    all_tasks,
    bound_checks,
    margins,
    ranked_groups,
)
from votebound_models.results import study_scores

OURS = [Arm(method, way) for way in ("plugin", "pooled") for method in ("pairwise", "joint")]
AMOUNTS = ("1%", "5%", "10%", "25%", "50%", "100%")  # the figure has them all
CHROMIUM = ("chromium", "--headless", "--no-sandbox", "--disable-background-networking")
PAGE_START = f"<!doctype html><meta charset=utf-8><style>{render('page.css', {})}</style>"


def show(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def cell(mean, sign=""):
    if mean.value is None:
        return "no answer"
    text = f"{100 * mean.value:{sign}.1f}"
    if mean.standard_error is not None:  # a single value has none
        text += f" ± {100 * mean.standard_error:.1f}"
    return text if mean.complete else f"{text} ({mean.answered} of {mean.trials})"


def accuracies(lines, groups):
    tables = {group.name.lower(): accuracy_table(lines, group) for group in groups}
    tables["all"] = accuracy_table(lines, all_tasks(lines))
    rows = [[arm.name, *(cell(t[arm]["100%"]) for t in tables.values())] for arm in tables["all"]]
    show(["method", *tables], rows)


def claims(lines, groups):
    for rival, group in (("adversarial", groups[-1]), ("dawid-skene", groups[0])):
        leads = {arm.name: margins(lines, group, arm, Arm(rival)) for arm in OURS}
        rows = [
            [name, *(cell(lead[gold], "+") for gold in AMOUNTS)] for name, lead in leads.items()
        ]
        show([f"lead over {rival}, {group.name.lower()}", *AMOUNTS], rows)


def bounds(lines):
    rows = [
        [
            f"`{check.field}`",
            check.arm.name,
            f"{check.below:,} of {len(check.bounds):,} ({check.share_below:.1%})",
            f"{100 * check.excess:+.1f}",
        ]
        for check in bound_checks(lines)
    ]
    show(["bound", "method", "below the true error", "mean excess, in points"], rows)


def figure(lines, groups, picture):
    curves = [each for g in groups for each in accuracy_charts(g, accuracy_table(lines, g))]
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "curves.html")
        page.write_text(PAGE_START + render("curves.html", {"curves": curves}))
        options = [f"--window-size=1000,{400 * len(groups) + 60}", f"--screenshot={picture}"]
        subprocess.run([*CHROMIUM, *options, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    run = open_run(db=sys.argv[1])
    scores = study_scores(run.database, run.id)
    ranked = ranked_groups(scores, paper=True)
    accuracies(scores, ranked)
    claims(scores, ranked)
    bounds(scores)
    figure(scores, ranked, sys.argv[2])
