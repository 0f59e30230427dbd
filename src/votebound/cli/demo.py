"""The demos: `select` and `review` on made-up data, checked against the truth."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from votebound.cli.printing import print_json, say, show
from votebound.cli.progress import showing_progress
from votebound.cli.review import print_link, print_review
from votebound.demo import MESSAGE_GUIDE, message_task, synthetic_task
from votebound.ongoing_review import OngoingReview, ReviewOptions
from votebound.public import for_command
from votebound.review_result import ReviewResult, label_columns
from votebound.reviewing import review
from votebound.stored import public_fields
from votebound.submitting import select
from votebound.views import Section
from votebound.views.result import result_section
from votebound.views.review import PURPOSES
from votebound_core import selection
from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes, dense, plurality
from votebound_core.result import Result
from votebound_core.settings import Settings
from votebound_core.wording import at_most, percent
from votebound_io.options import ReadOptions
from votebound_io.review.folder import Folder
from votebound_io.workbook import Cell
from votebound_io.writing import write_table

REVIEW_TARGET = 0.02
SERVED_ITEMS, SERVED_TARGET = 300, 0.1  # so that a newcomer is done in a few minutes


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
    show(result_section(task.name, result), revealed, _beyond_votes(seed))


def _beyond_votes(seed: int) -> Section:
    """Show what the same labelers and gold give with each further kind of evidence."""
    task, truth = message_task(seed=seed)
    kinds = {
        "Votes alone": Evidence(task.votes),
        "With the confidence": replace(task.evidence, texts=None),
        "And with the text": task.evidence,
    }
    fields = []
    for name, evidence in kinds.items():
        some = task.with_evidence(evidence)
        result = selection.select(some, Settings(seed=seed))
        fields.append((name, f"{percent(_true_errors(some, truth, result)['true_error'])} wrong"))
    return Section(
        f"votebound uses more than votes. On {len(truth):,} made-up messages, with keyword rules "
        "and an LLM that says how sure it is:",
        fields,
    )


def _true_errors(task: Task, truth: Codes, result: Result) -> dict[str, float]:
    answers = {
        "true_error": result.rule.predict(result.rule.evidence_in(task))[0],
        "majority_error": plurality(task.votes, len(task.classes))[0],
    }
    return {
        name: float((each != truth)[task.gold == NONE].mean()) for name, each in answers.items()
    }


def _write_votes(task: Task, path: Path, **others: Sequence[Cell]) -> None:
    names = np.array([*task.classes, ""])  # no gold label, coded -1, is the last
    columns = dict(zip(task.labelers, names[dense(task.votes).T].tolist(), strict=True))
    if (task.gold != NONE).any():
        columns = {"label": names[task.gold].tolist(), **columns}
    write_table(path, {"id": task.item_ids(), **columns, **others})


def serve_demo(
    scratch: Path, seed: int, out: Path | None, host: str | None, port: int | None, as_json: bool
) -> None:
    """Serve a small review of made-up messages, and check its result against the known truth."""
    task, truth = message_task(SERVED_ITEMS, gold=0, seed=seed)
    votes, guide = (out or scratch) / "messages.csv", scratch / "guide.md"
    assert task.confidences is not None
    confidences = task.confidences.toarray()[:, 0].astype(float).round(2).tolist()
    _write_votes(task, votes, llm_confidence=confidences, **task.item_columns)
    guide.write_text(MESSAGE_GUIDE, encoding="utf-8")
    page = {"serve": partial(print_link, as_json=as_json), "host": host, "port": port}
    step = for_command(review)(
        votes, SERVED_TARGET, out=votes.with_name("review"), seed=seed, guide=guide, **page
    )
    result = step.result
    wrong = _wrong_labels(step.ongoing, task, truth) if result.status == "done" else None
    error = None if wrong is None else len(wrong) / len(truth)
    if as_json:
        print_json(result.fields() | {"true_error": error})
        return
    if out:
        print_review(result)
    else:
        say(result.guarantee or f"You labeled {result.human_labels:,} of the messages.")
        say("The demo's files are deleted. To keep them, pass `--out DIR`.")
    if error is not None:
        say(f"The messages are made up, so the true error is known. It is {percent(error)}.")
    if wrong and (own := wrong.count("gold")):
        say(f"That includes {own:,} of your own labels, which the guarantee takes as right.")


def _wrong_labels(ongoing: OngoingReview, task: Task, truth: Codes) -> list[str]:
    """Return the source of each wrong label."""
    columns = label_columns(ongoing.state, ongoing.items)
    is_wrong = np.array(columns["prediction"]) != np.array(task.classes)[truth]
    return np.array(columns["source"])[is_wrong].tolist()


def show_review_demo(seed: int, out: Path | None, as_json: bool) -> None:
    """Play the person on made-up messages, and check the result against the known truth."""
    task, truth = message_task(gold=0, seed=seed)
    ongoing, result = _played(task, truth, seed, Folder(out) if out else None)
    error = len(_wrong_labels(ongoing, task, truth)) / len(truth)
    majority = float(np.mean(plurality(task.votes, len(task.classes))[0] != truth))
    if as_json:
        print_json(result.fields() | {"true_error": error, "majority_error": majority})
        return
    say(f"{len(truth):,} made-up messages, with keyword rules, an LLM that says how sure it is,")
    say("and no gold labels. The demo plays the person, and fills in each batch from the truth.")
    for number, batch in enumerate(ongoing.state.progress.batches, 1):
        say(f"  Batch {number}: {len(batch.rows):5,} rows, {PURPOSES[batch.stage]}")
    say()
    print_review(result)
    say()
    say(f"The true error is {percent(error)}. The plain majority's is {percent(majority)}.")
    by_votes = _played(task.with_evidence(Evidence(task.votes)), truth, seed, None)[1]
    say(f"Without the confidence and the text, a person would label {by_votes.human_labels:,}.")


def _played(
    task: Task, truth: Codes, seed: int, folder: Folder | None
) -> tuple[OngoingReview, ReviewResult]:
    with folder.locked() if folder else nullcontext():
        ongoing = OngoingReview(task, ReviewOptions(REVIEW_TARGET, seed=seed), folder)
        ongoing.read_answers(ReadOptions())
        while len(rows := ongoing.advance()):
            ongoing.record(rows, truth[ongoing.items.file_rows[rows]])
        return ongoing, ongoing.publish()
