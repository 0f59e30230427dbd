"""A run in plain words: its tasks' results, its progress, and what changed since another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from votebound.status import RunStatus, waiting_for
from votebound.stored import Change, StoredRun
from votebound.views import Block, Paragraphs, Section, TextTable
from votebound.views.cascade import money
from votebound.views.result import result_section
from votebound_core.wording import at_most, counted, duration, level, listed
from votebound_models.bulk import has_labels
from votebound_models.progress import RunProgress
from votebound_models.values import RunRecord, TaskRecord

IN_FULL = 3  # with more tasks than this, each gets one line
MOST_FAILURES = 10


def run_blocks(run: StoredRun, records: Sequence[TaskRecord], out: Path | None) -> list[Block]:
    """Give the results of the finished tasks, and say where they are kept."""
    done = [record for record in records if record.status == "done"]
    if not done:
        return []
    where = f"`votebound results {run.id} --out DIR` writes the labels."
    if out:
        files = out / (done[0].task if len(done) == 1 else "*")
        where = f"Labels: {files}.csv. Saved rule: {files}.json."
    stored = f"Stored as run {run.id} in {run.database.name}. {where}"
    if all(has_labels(run.database, record.id) for record in done):
        stored += " For `votebound query`, the labels are in the view `labels`."
    if len(records) > IN_FULL:
        return [_task_table(run.record, records), stored]
    return [*(result_section(record.task, run.result(record)) for record in done), stored]


def _task_table(run: RunRecord, records: Sequence[TaskRecord]) -> TextTable:
    columns: dict[str, Sequence[object]] = {
        "task": [each.task for each in records],
        "status": [each.status for each in records],
        "method": [each.method for each in records],
        "certified": [_limit(each.certified_error) for each in records],
    }
    confidence = level(run.settings["confidence"])
    caption = (
        f"Certified: with {confidence} confidence, at most this share of such items is mislabeled."
    )
    asked_for = run.settings["method"] != "auto" or run.settings["reading"]["error_rates"]
    if asked_for and any(each.worst_case_error is not None for each in records):
        columns["worst case"] = [_limit(each.worst_case_error) for each in records]
        caption += " Worst case: holds only if the error rates are right; not a guarantee."
    if any(each.cost is not None for each in records):
        columns["cost"] = [None if each.cost is None else money(each.cost) for each in records]
    columns["labelers"] = [_members(each) for each in records]
    caption += f" `votebound results {run.id} --task NAME` shows one task in full, with its notes."
    return TextTable.of_columns("Tasks", columns, caption)


def _limit(share: float | None) -> str | None:
    return None if share is None else at_most(share)


def _members(record: TaskRecord) -> str:
    flipped = record.flipped or ()
    names = [f"{name} (flipped)" if name in flipped else name for name in record.committee or ()]
    return counted(len(names), "labeler") if record.method == "weighted" else listed(names, 13)


def detached_sentence(run_id: int, records: Sequence[TaskRecord]) -> str:
    waiting = counted(sum(record.status == "running" for record in records), "task")
    return (
        f"Run {run_id} has {waiting} for `votebound scheduler` to drive. "
        f"`votebound status {run_id}` shows its progress."
    )


def unfinished_messages(run_id: int, records: Sequence[TaskRecord]) -> Iterator[str]:
    if count := sum(each.status not in ("done", "failed") for each in records):
        yield f"Run {run_id} has {counted(count, 'unfinished task')}; see `votebound status`."


def failure_messages(records: Sequence[TaskRecord]) -> list[str]:
    """Say why tasks failed. A study's trials share a name, and often a cause."""
    return list(dict.fromkeys(f"error in {r.task}: {r.error}" for r in records if r.error))


def status_section(run: RunRecord, progress: RunProgress, status: RunStatus) -> Section:
    paragraphs = [("Tasks", _tally(progress.tasks)), ("Jobs", _tally(progress.jobs))]
    if status["waiting_for"]:
        paragraphs += [*_pace(progress), ("Waiting for", waiting_for(run, progress)[1])]
    failed = [f"{each['task']}: {each['error']}" for each in status["failures"]]
    if len(failed) > MOST_FAILURES:
        failed[MOST_FAILURES:] = [f"{len(failed) - MOST_FAILURES:,} more; `--json` lists them all."]
    paragraphs += [("Failed", text) for text in failed]
    paragraphs += [("Note", text) for text in status["notes"]]
    heading = f"Run {run.id} ({run.kind}, submitted {run.submitted}): {status['status']}"
    return Section(heading, paragraphs)


def _tally(counts: Counter[str]) -> str:
    others = [f"{count:,} {state}" for state, count in sorted(counts.items()) if state != "done"]
    return ", ".join([f"{counts['done']:,} of {counts.total():,} done", *others])


def _pace(progress: RunProgress) -> Paragraphs:
    rate = left = "unknown"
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


def change_section(change: Change) -> Section:
    def rule(method: str | None, members: list[str] | None) -> str:
        return "no finished task" if members is None else f"{method} ({listed(members, 13)})"

    def limit(share: float | None) -> str:
        return "none" if share is None else f"at most {at_most(share)}"

    def then_and_now(before: str, now: str) -> str:
        return f"Unchanged: {now}." if before == now else f"Was {before}; now {now}."

    rules = (
        rule(change.earlier_method, change.earlier_committee),
        rule(change.method, change.committee),
    )
    labels = "The runs have no finished item in common."
    if change.items_compared and change.labels_changed is not None:
        share = change.labels_changed / change.items_compared
        labels = f"{change.labels_changed:,} of {change.items_compared:,} changed ({share:.1%})."
    limits = limit(change.earlier_certified_error), limit(change.certified_error)
    paragraphs = [
        ("Rule", then_and_now(*rules)),
        ("Certificate", then_and_now(*limits)),
        ("Labels", labels),
    ]
    return Section(f"{change.task}: run {change.run} against run {change.earlier_run}", paragraphs)
