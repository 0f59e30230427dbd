"""Saying where a review stands, and showing one from start to end on made-up data."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from votebound.cli.printing import print_fields, print_json, print_table, say
from votebound.demo import synthetic_task
from votebound.ongoing_review import OngoingReview
from votebound.review_status import PURPOSES, ReviewStatus, label_columns
from votebound_core.data.votes import plurality
from votebound_core.wording import counted, level, listed, percent
from votebound_io.options import ReadOptions
from votebound_io.review.folder import Folder
from votebound_io.review.state import ReviewOptions

DEMO_TARGET = 0.02
ROUGH = (
    "Agreement alone gives only a rough guess of the labels needed, which can be far off.",
    "Once this batch is filled in, the next call gives a real estimate.",
)
ESTIMATED = ("The labels needed in all. You can change the target until the audit is drawn.",)
AFTERWARDS = {
    "learn": "Up to four batches are for learning. Then come the audit and a last batch.",
    "audit": "After it comes a last batch, of the rows that are too unsure, if there are any.",
    "withdrawn": "After it come the rows that are too unsure, if any are left.",
    "rest": "It should be the last batch.",
    "offset": "It should be the last batch.",
}


def print_status(status: ReviewStatus, as_json: bool) -> None:
    if as_json:
        print_json(status.fields())
        return
    goal = f"at most {level(status.target_error)} wrong, at {level(status.confidence)} confidence"
    say(f"{status.task}: {counted(status.items, 'item')}; the target is {goal}")
    fields = _waiting(status) if status.stage else _done(status)
    print_fields([*fields, *(("Note", each.text()) for each in status.notes)])
    if status.stage == "learn":
        _print_estimates(status)


def _waiting(status: ReviewStatus) -> list[tuple[str, str]]:
    assert status.stage is not None
    rows, sure = counted(status.batch_rows, "row"), status.stage in ("rest", "offset")
    in_all = f", of {'' if sure else 'about '}{_share(status.expected_human_labels, status)} in all"
    fields = [
        ("Labeled", f"{status.human_labels:,} so far{'' if status.rough_estimates else in_all}"),
        *_given(status),
        *_audit(status),
        (f"Batch {status.batches}", f"{status.batch}, {rows}: {PURPOSES[status.stage]}"),
    ]
    if status.missing_rows != status.batch_rows:
        more = "" if status.missing_rows <= 8 else f" and {status.missing_rows - 8:,} more"
        ids = ", ".join(status.missing_ids[:8]) + more
        fields.append(("Missing", f"{counted(status.missing_rows, 'label')}, for the ids {ids}"))
    how = (
        f"Fill in its column `label` with one of {listed(status.classes)}, or with ? where you "
        "cannot decide, and run this command again."
    )
    return [*fields, ("Next", f"{how} {AFTERWARDS[status.stage]}")]


def _done(status: ReviewStatus) -> list[tuple[str, str]]:
    batches = f"{status.batches} batch{'' if status.batches == 1 else 'es'}"
    files = (("Labels", status.labels_file), ("Report", status.report))
    return [
        ("Done", str(status.guarantee)),
        ("Labeled", f"{_share(status.human_labels, status)} by a person, in {batches}"),
        *_given(status),
        *_audit(status),
        *((name, path) for name, path in files if path),
    ]


def _given(status: ReviewStatus) -> list[tuple[str, str]]:
    if not status.label_sources:
        return []
    given = "; ".join(each.text() for each in status.label_sources)
    return [("Given", f"{given}. These count as a person's labels.")]


def _audit(status: ReviewStatus) -> list[tuple[str, str]]:
    if not status.audit_rows:
        return []
    found = (
        f"The votes had {status.audit_errors:,} of its {counted(status.audit_rows, 'row')} wrong."
    )
    return [("Audit", found)]


def _print_estimates(status: ReviewStatus) -> None:
    say()
    for line in ROUGH if status.rough_estimates else ESTIMATED:
        say(line)
    print_table(
        ["target", "first guess" if status.rough_estimates else "estimated labels", ""],
        [
            (
                level(each.target_error),
                _share(status.expected_human_labels if own else each.human_labels, status),
                "yours" * own,
            )
            for each in status.estimates
            for own in [each.target_error == status.target_error]
        ],
        indent=2,
    )


def _share(count: int, status: ReviewStatus) -> str:
    return f"{count:,} ({count / status.items:.0%})"


def show_demo(seed: int, out: Path | None, as_json: bool) -> None:
    """Play the person on made-up data, and check the result against the known truth."""
    task, truth = synthetic_task(gold=0, seed=seed)
    folder = Folder(out) if out else None
    tell = (lambda _="": None) if as_json else say
    tell(f"{len(truth):,} made-up items, {len(task.labelers)} labelers and no gold labels.")
    tell("The demo plays the person, and fills in each batch from the known truth.")
    with folder.locked() if folder else nullcontext():
        ongoing = OngoingReview(task, ReviewOptions(DEMO_TARGET, seed=seed), folder)
        ongoing.read_answers(ReadOptions())
        while len(rows := ongoing.advance()):
            batches = ongoing.state.progress.batches
            tell(f"  Batch {len(batches)}: {len(rows):5,} rows, {PURPOSES[batches[-1].stage]}")
            ongoing.record(rows, truth[ongoing.items.file_rows[rows]])
        status = ongoing.publish()
    labels = np.array(label_columns(ongoing.state, ongoing.items)["prediction"])
    error = float(np.mean(labels != np.array(task.classes)[truth]))
    majority = float(np.mean(plurality(task.votes, len(task.classes))[0] != truth))
    if as_json:
        print_json(status.fields() | {"true_error": error, "majority_error": majority})
        return
    say()
    print_status(status, as_json)
    say()
    say(f"The true error is {percent(error)}. The plain majority's is {percent(majority)}.")
