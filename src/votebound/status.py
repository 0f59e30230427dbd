"""How a run stands, and what it is waiting for."""

from collections import Counter
from dataclasses import asdict
from typing import Any, TypedDict

from votebound_core.version import __version__
from votebound_core.wording import duration, listed
from votebound_models.database import Database
from votebound_models.progress import RunProgress, task_counts
from votebound_models.results import task_records
from votebound_models.runs import is_older, list_runs
from votebound_models.values import RunRecord


class RunStatus(TypedDict):
    """What `Run.status` returns, which is what `status --json` prints."""

    run: int
    status: str
    tasks: int
    running: int
    done: int
    failed: int
    cancelled: int
    jobs: dict[str, int]
    jobs_per_minute: float | None
    tasks_per_minute: float | None
    seconds_left: float | None
    workers: int
    slots: int
    waiting_for: str | None
    failures: list[dict[str, str]]
    notes: list[str]


def run_rows(db: Database) -> list[dict[str, Any]]:
    """Return the fields of `runs --json` for each run."""
    return [
        _overview(run, task_counts(db, run.id))
        | {k: v for k, v in asdict(run).items() if k != "id"}
        for run in list_runs(db)
    ]


def status_fields(db: Database, run: RunRecord, progress: RunProgress) -> RunStatus:
    """Return the fields of `status --json`."""
    state, failed = run_state(run, progress.tasks), task_records(db, run.id, "failed")
    awaited = waiting_for(run, progress)[0] if state == "running" else None
    fields: Any = _overview(run, progress.tasks) | {
        "jobs": {key: progress.jobs[key] for key in ("pending", "running", "done")},
        "jobs_per_minute": progress.jobs_per_minute,
        "tasks_per_minute": progress.tasks_per_minute,
        "seconds_left": progress.seconds_left,
        "workers": len(progress.workers),
        "slots": sum(progress.workers.values()),
        "waiting_for": awaited,
        "failures": [{"task": each.task, "error": each.error} for each in failed],
        "notes": _advice(run, state, awaited),
    }
    return fields


def run_state(run: RunRecord, tasks: Counter[str]) -> str:
    if run.fingerprint is None:
        return "submitting"
    return next((state for state in ("running", "cancelled", "failed") if tasks[state]), "done")


def _overview(run: RunRecord, tasks: Counter[str]) -> dict[str, Any]:
    counts = {state: tasks[state] for state in ("running", "done", "failed", "cancelled")}
    return {"run": run.id, "status": run_state(run, tasks), "tasks": tasks.total(), **counts}


def waiting_for(run: RunRecord, progress: RunProgress) -> tuple[str, str]:
    """Say what an unfinished run is waiting for, as a code and in words."""
    others = listed([f"run {each}" for each in progress.other_runs])
    if progress.longest_job:
        task, seconds = progress.longest_job
        sharing = f" It shares the slots with {others}." if progress.other_runs else ""
        return "jobs", (
            f"its own jobs. The longest, of {task}, has taken {duration(seconds)} of the "
            f"{duration(run.job_timeout)} allowed.{sharing}"
        )
    if not progress.workers and (progress.other_releases or run.worker_version != __version__):
        alive = f"; the live ones are of {listed(progress.other_releases)}"
        wanted = f"a worker of votebound {run.worker_version}"
        return "release", wanted + (alive if progress.other_releases else "")
    if not progress.workers:
        return "worker", "a worker"
    if not progress.jobs["pending"]:
        return (
            "scheduler",
            "the scheduler. If this lasts, check that `votebound scheduler` is running.",
        )
    if progress.stalled:
        return "broker", "a message that wakes a worker"
    return (
        "slot",
        f"its turn at a slot, after a job of {others}" if progress.other_runs else "a slot",
    )


def _advice(run: RunRecord, state: str, awaited: str | None) -> list[str]:
    resume = f"`votebound resume {run.id}`"
    check_scheduler = "Check that `votebound scheduler` is running, on the same `--broker`."
    if awaited == "release" and is_older(run.worker_version):
        return [
            f"It was begun by an older release. {resume}, or a scheduler of this release, starts "
            "its unfinished tasks again."
        ]
    advice = {
        "submitting": "Its files are still being read. If that was cut short, submit them again.",
        "cancelled": f"{resume} takes it up again.",
        "release": "One task's answers never mix two releases. Install the same one everywhere.",
        "worker": f"No worker is alive. Start `votebound worker`, or run it here with {resume}.",
        "broker": f"Workers are alive, but none has taken a job lately. {check_scheduler}",
    }.get(awaited or state)
    return [advice] if advice else []
