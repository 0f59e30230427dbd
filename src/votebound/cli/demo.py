"""The demo: `select` on made-up data, checked against the truth."""

from pathlib import Path

import numpy as np

from votebound.cli.printing import print_json, show
from votebound.cli.progress import showing_progress
from votebound.demo import synthetic_task
from votebound.stored import public_fields
from votebound.submitting import select
from votebound.views import Section
from votebound.views.result import result_section
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, dense, plurality
from votebound_core.result import Result
from votebound_core.wording import at_most, percent
from votebound_io.writing import write_table


def show_demo(scratch: Path, db: str | None, seed: int, out: Path | None, as_json: bool) -> None:
    task, truth = synthetic_task(seed=seed)
    votes = (out or scratch) / "votes.csv"
    _write_votes(task, votes)
    with showing_progress():
        run = select({task.name: votes}, db or scratch / "demo.db", out=out, seed=seed, broker="")
    record = run.finished_task(None)
    result = run.result(record)
    errors = _true_errors(task, truth, result)
    if as_json:
        print_json(public_fields(record) | errors)
        return
    hidden, limit = np.count_nonzero(task.gold == NONE), record.certified_error
    certified = "no certificate" if limit is None else f"certified at most {at_most(limit)}"
    shared = "labelers of one family share their mistakes"
    revealed = Section(
        f"The data is made up, so the true error on the {hidden:,} other items is known:",
        [
            (f"This {result.rule.noun}", f"{percent(errors['true_error'])} ({certified})"),
            ("Plain majority", f"{percent(errors['majority_error'])} ({shared})"),
        ],
    )
    show(result_section(task.name, result), revealed)


def _true_errors(task: Task, truth: Codes, result: Result) -> dict[str, float]:
    answers = {
        "true_error": result.rule.predict(result.rule.evidence_in(task))[0],
        "majority_error": plurality(task.votes, len(task.classes))[0],
    }
    return {
        name: float((each != truth)[task.gold == NONE].mean()) for name, each in answers.items()
    }


def _write_votes(task: Task, path: Path) -> None:
    names = np.array([*task.classes, ""])  # no gold label, coded -1, is the last
    columns = dict(zip(task.labelers, names[dense(task.votes).T].tolist(), strict=True))
    write_table(path, {"id": task.item_ids(), "label": names[task.gold].tolist(), **columns})
