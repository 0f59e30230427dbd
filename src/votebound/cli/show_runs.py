"""Printing a run's results.

Printing how a run stands.

Printing a study's results.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from votebound.cli.printing import complain, print_fields, print_json, print_table, say
from votebound.cli.show_tables import print_result
from votebound.status import status_fields, waiting_for
from votebound.stored import STUDY_PAGE, STUDY_RESULTS, StoredRun, compare_runs, public_fields
from votebound.views import result as sentences
from votebound.views.cascade import money
from votebound_core.settings import Settings
from votebound_core.study.summary import (
    CERTIFIED,
    BoundCheck,
    Line,
    Mean,
    accuracy_table,
    all_tasks,
    bound_checks,
    gold_amounts,
    mean_costs,
)
from votebound_core.wording import at_most, counted, duration, level, listed, percent
from votebound_models.progress import RunProgress, run_progress
from votebound_models.results import study_scores
from votebound_models.values import TaskRecord

IN_FULL = 3  # with more tasks than this, each gets one line


def show_run(run: StoredRun, out: Path | None, as_json: bool, task: str | None = None) -> int:
    """Print a run's results, which were written to `out` if it is given. Return the exit status."""
    records = run.tasks(task)
    if run.is_study:
        show_study(run, out, as_json, task)
    elif as_json:
        _print_json(records)
    else:
        _print_tasks(run, records, out)
    if unfinished := sum(each.status not in ("done", "failed") for each in records):
        count = counted(unfinished, "unfinished task")
        complain(f"Run {run.id} has {count}; see `votebound status`.")
    return _exit_status(records, "done")


def show_detached(run: StoredRun, as_json: bool) -> int:
    records = run.tasks()
    if as_json:
        _print_json(records)
    else:
        waiting = sum(record.status == "running" for record in records)
        say(f"Run {run.id} has {counted(waiting, 'task')} for `votebound scheduler` to drive.")
        say(f"`votebound status {run.id}` shows its progress.")
    return _exit_status(records, "running", "done")


def show_changes(run: StoredRun, earlier: StoredRun, task: str | None, as_json: bool) -> None:
    changes = compare_runs(run, earlier, task)
    for change in changes:
        if as_json:
            print_json(vars(change))
        else:
            say(f"{change.task}: run {run.id} against run {earlier.id}")
            print_fields(sentences.change_paragraphs(change))
            say()


def _exit_status(records: list[TaskRecord], *wanted: str) -> int:
    """Say why tasks failed, and return 0 if every task has one of the wanted statuses."""
    for name, error in dict.fromkeys((each.task, each.error) for each in records if each.error):
        complain(f"error in {name}: {error}")
    if all(record.status in wanted for record in records):
        return 0
    return 2 if all(record.bad_input for record in records) else 1


def _print_json(records: list[TaskRecord]) -> None:
    for record in records:
        print_json(public_fields(record))


def _print_tasks(run: StoredRun, records: list[TaskRecord], out: Path | None) -> None:
    if not (done := [record for record in records if record.status == "done"]):
        return
    if len(records) > IN_FULL:
        _print_lines(run, records)
    else:
        for record in done:
            print_result(record.task, run.result(record))
    stored, name = f"Stored as run {run.id} in {run.database.name}.", done[0].task
    if out is None:
        say(f"{stored} `votebound results {run.id} --out DIR` writes the labels.")
    else:
        files = out / (name if len(done) == 1 else "*")
        say(f"{stored} Labels: {files}.csv. Saved rule: {files}.json.")


def _print_lines(run: StoredRun, records: list[TaskRecord]) -> None:
    settings = run.record.settings
    columns: dict[str, list[Any]] = {
        "task": [each.task for each in records],
        "status": [each.status for each in records],
        "method": [each.method for each in records],
        "certified": [_limit(each.certified_error) for each in records],
        "worst case": [_limit(each.worst_case_error) for each in records],
        "cost": [None if each.cost is None else f"{each.cost:.3g}" for each in records],
        "labelers": list(map(_members, records)),
    }
    if settings["method"] == "auto" and not settings["reading"]["error_rates"]:
        del columns["worst case"]
    shown = {name: cells for name, cells in columns.items() if any(cells) or name == "certified"}
    print_table(list(shown), zip(*shown.values(), strict=True))
    say()
    confidence = level(settings["confidence"])
    say(f"certified: with {confidence} confidence, at most this share of such items is mislabeled.")
    if "worst case" in shown:
        say("worst case: holds only if the error rates are right; not a guarantee.")
    say(f"`votebound results {run.id} --task NAME` shows one task in full, with its notes.")


def _limit(share: float | None) -> str | None:
    return None if share is None else at_most(share)


def _members(record: TaskRecord) -> str:
    flipped = record.flipped or ()
    names = [f"{name} (flipped)" if name in flipped else name for name in record.committee or ()]
    return counted(len(names), "labeler") if record.method == "weighted" else listed(names, 13)


MOST_FAILURES = 10


def show_status(run: StoredRun, as_json: bool) -> None:
    record, progress = run.record, run_progress(run.database, run.id)
    status = status_fields(run.database, record, progress)
    if as_json:
        print_json(status)
        return
    say(f"Run {run.id} ({record.kind}, submitted {record.submitted}): {status['status']}")
    fields = [("Tasks", _tally(progress.tasks)), ("Jobs", _tally(progress.jobs))]
    if status["waiting_for"]:
        fields += [*_pace(progress), ("Waiting for", waiting_for(record, progress)[1])]
    failed = status["failures"]
    fields += [("Failed", f"{each['task']}: {each['error']}") for each in failed[:MOST_FAILURES]]
    if len(failed) > MOST_FAILURES:
        fields.append(("Failed", f"{len(failed) - MOST_FAILURES:,} more; `--json` lists them all."))
    print_fields(fields + [("Note", text) for text in status["notes"]])


def _tally(counts: Counter[str]) -> str:
    others = [f"{count:,} {state}" for state, count in sorted(counts.items()) if state != "done"]
    return ", ".join([f"{counts['done']:,} of {counts.total():,} done", *others])


def _pace(progress: RunProgress) -> list[tuple[str, str]]:
    rate, left = "unknown", "unknown"
    if progress.jobs_per_minute:
        tasks = progress.tasks_per_minute or 0
        rate = f"{progress.jobs_per_minute:,.0f} jobs and {tasks:,.1f} tasks a minute"
    if (seconds := progress.seconds_left) is not None:
        left = ("about " if progress.tasks_per_minute else "at least ") + duration(seconds)
    slots = counted(sum(progress.workers.values()), "slot")
    return [
        ("Rate", rate),
        ("Time left", left),
        ("Workers", f"{len(progress.workers)} alive, {slots}"),
    ]


AMOUNTS_IN_A_TABLE = 6


def show_study(run: StoredRun, out: Path | None, as_json: bool, task: str | None = None) -> None:
    """Print a study's results, or one task's."""
    lines = study_scores(run.database, run.id)
    if as_json:
        for row in run.score_rows():
            if task in (None, row["task"]):
                print_json(row)
    elif shown := [line for line in lines if task in (None, line[0])]:
        _print_accuracy(shown)
        _print_bounds(bound_checks(shown))
        say(f"Stored as run {run.id} in {run.database.name}. {_where(run, out)}")


def _print_accuracy(lines: Sequence[Line]) -> None:
    group, amounts = all_tasks(lines), gold_amounts(lines)
    table = accuracy_table(lines, group)
    over = "tasks" if len(group.tasks) > 1 else "seeds"
    say(f"Mean accuracy in % on {counted(len(group.tasks), 'task')} (standard error over {over})")
    for start in range(0, len(amounts), AMOUNTS_IN_A_TABLE):
        some = amounts[start : start + AMOUNTS_IN_A_TABLE]
        say()
        print_table(
            ["method", *(f"gold {gold}" for gold in some)],
            [[arm.name, *(_cell(row[gold]) for gold in some)] for arm, row in table.items()],
        )
    say()
    if costs := mean_costs(lines, group):
        each = "; ".join(f"{money(cost)} with gold {gold}" for gold, cost in costs.items())
        say(f"The cascade's mean cost for an item (in calls, without `--prices`): {each}.")
        say()
    if any(m.answered and not m.complete for row in table.values() for m in row.values()):
        say("[a/b]: only a of b trials gave an answer, so do not compare this mean with others.")
        say()


def _cell(mean: Mean) -> str:
    if mean.value is None:
        return "no answer" if mean.applies else "does not apply"
    error = "" if mean.standard_error is None else f" ({100 * mean.standard_error:.1f})"
    part = "" if mean.complete else f" [{mean.answered}/{mean.trials}]"
    return f"{100 * mean.value:.1f}{error}{part}"


def _print_bounds(checks: Sequence[BoundCheck]) -> None:
    if not checks:
        return
    header = ["bound", "method", "below the true error", "mean excess", "not given"]
    print_table(header, map(_bound_row, checks))
    say()
    say("The true error is that on the test rows; the excess is the bound minus it.")
    say(f"Only {CERTIFIED} is a guarantee, at {level(Settings().confidence)} confidence.")


def _bound_row(check: BoundCheck) -> list[object]:
    below = excess = None
    if check.excess is not None:
        below = f"{check.below:,} of {len(check.bounds):,} ({percent(check.share_below)})"
        excess = f"{100 * check.excess:+z.1f} points"
    return [check.field, check.arm.name, below, excess, check.absent]


def _where(run: StoredRun, out: Path | None) -> str:
    if out is None:
        return f"`votebound results {run.id} --out DIR` writes the scores and the page."
    return f"Scores: {out / STUDY_RESULTS}. Page: {out / STUDY_PAGE}."
