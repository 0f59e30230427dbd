"""Printing a run as text or JSON, and the exit status that it calls for."""

from collections.abc import Sequence
from pathlib import Path

from votebound.cli.printing import complain, print_json, say, show
from votebound.stored import StoredRun, public_fields
from votebound.views.run import detached_sentence, failure_messages, run_blocks, unfinished_messages
from votebound.views.study import study_blocks
from votebound_models.values import TaskRecord


def show_run(run: StoredRun, out: Path | None, as_json: bool, task: str | None = None) -> int:
    """Print a run's results, which were written to `out` if it is given. Return the exit status."""
    records = run.tasks(task)
    if as_json:
        rows = run.score_rows() if run.is_study else map(public_fields, records)
        for row in rows:
            if task in (None, row["task"]):
                print_json(row)
    elif run.is_study:
        show(*study_blocks(run, task, out))
    else:
        show(*run_blocks(run, records, out))
    for message in unfinished_messages(run.id, records):
        complain(message)
    return _exit_status(records, "done")


def show_detached(run: StoredRun, as_json: bool) -> int:
    records = run.tasks()
    if as_json:
        for record in records:
            print_json(public_fields(record))
    else:
        say(detached_sentence(run.id, records))
    return _exit_status(records, "running", "done")


def _exit_status(records: Sequence[TaskRecord], *wanted: str) -> int:
    """Say why tasks failed, and return 0 if every task has one of the wanted statuses."""
    for message in failure_messages(records):
        complain(message)
    if all(record.status in wanted for record in records):
        return 0
    return 2 if all(record.bad_input for record in records) else 1
