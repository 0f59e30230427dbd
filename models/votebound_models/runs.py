"""Creating, stopping, reopening and deleting runs."""

import hashlib
import math
import re
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from numbers import Real

import sqlalchemy as sa

from votebound_core.errors import InputError
from votebound_core.version import __version__
from votebound_models.database import Database
from votebound_models.steps import hold_jobs
from votebound_models.tables import (
    TIME_FORMAT,
    Now,
    candidate,
    input_,
    iteration,
    job,
    label,
    labeler,
    plan,
    run,
    task,
)
from votebound_models.values import JOB_TIMEOUT, Json, RunRecord

LARGEST_INPUT = 999_000_000  # bytes; both databases refuse a value of 1 GB
_RUNS = sa.select(*(run.c[name] for name in RunRecord.__dataclass_fields__))


def create_run(
    db: Database, kind: str, settings: Json, job_size: int | None, job_timeout: float | None = None
) -> int:
    """Begin a submission. Nothing of it runs until `start_run`."""
    values = {
        "kind": kind,
        "settings": settings,
        "job_size": job_size,
        "job_timeout": JOB_TIMEOUT if job_timeout is None else _checked(job_timeout),
        "version": __version__,
        "worker_version": __version__,
        "submitted": datetime.now(UTC).strftime(TIME_FORMAT),
    }
    with db.write() as connection:
        return _insert(connection, run, values)


def add_tasks(db: Database, run_id: int, name: str, stored: Json, variants: Sequence[Json]) -> None:
    """Store one input, and a task on it for each variant: its `settings` and `trial`."""
    if len(stored["data"]) > LARGEST_INPUT:
        raise InputError(
            f"its votes and ids take {len(stored['data']) / 1e6:,.0f} MB when compressed, and a "
            f"database holds at most {LARGEST_INPUT / 1e6:,.0f} MB for one task; split the file"
        )
    with db.write() as connection:
        input_id = _insert(connection, input_, {"run_id": run_id, **stored})
        shared = {"input_id": input_id, "status": "submitting"}
        rows = [_task_row(run_id, name) | shared | variant for variant in variants]
        connection.execute(task.insert(), rows)


def add_unreadable(db: Database, run_id: int, name: str, error: str) -> None:
    failed = {"settings": {}, "status": "failed", "error": error, "bad_input": True}
    with db.write() as connection:
        connection.execute(task.insert(), _task_row(run_id, name) | failed)


def start_run(db: Database, run_id: int) -> None:
    """End a submission, and queue each task's first job."""
    new = (task.c.run_id == run_id) & (task.c.status == "submitting")
    inputs = sa.select(input_.c.fingerprint).where(input_.c.run_id == run_id)
    with db.write() as connection:
        digest = hashlib.sha256(" ".join(sorted(connection.scalars(inputs))).encode()).hexdigest()
        connection.execute(run.update().where(run.c.id == run_id).values(fingerprint=digest))
        _add_prepare_jobs(connection, new, "pending")
        connection.execute(task.update().where(new).values(status="running"))


def list_runs(db: Database) -> list[RunRecord]:
    with db.read() as connection:
        return [RunRecord(*row) for row in connection.execute(_RUNS.order_by(run.c.id))]


def find_run(db: Database, run_id: int | None) -> RunRecord:
    """The run with this number, or the latest."""
    wanted = _RUNS.order_by(run.c.id.desc()).limit(1)
    if run_id is not None:
        wanted = wanted.where(run.c.id == run_id)
    with db.read() as connection:
        row = connection.execute(wanted).first()
    if row is None:
        what = "no runs" if run_id is None else f"no run {run_id}; `votebound runs` lists them"
        raise InputError(f"database {db.name} has {what}")
    return RunRecord(*row)


def cancel_run(db: Database, run_id: int) -> int:
    """Stop a run's unfinished tasks, keeping what they have done. Return how many there were."""
    unfinished = task.update().where(task.c.run_id == run_id, task.c.status == "running")
    with db.write() as connection:
        count = connection.execute(unfinished.values(status="cancelled", ended_at=Now())).rowcount
        hold_jobs(connection, job.c.run_id == run_id)
    return count


def reopen_tasks(db: Database, run_id: int, status: str, job_timeout: float | None = None) -> int:
    """Let a run's "cancelled" or "failed" tasks go on, perhaps with a new time limit for jobs."""
    chosen = (task.c.run_id == run_id) & (task.c.status == status) & ~task.c.bad_input
    reopened = task.update().where(task.c.id == sa.bindparam("task"))
    stopped = job.update().where(job.c.task_id == sa.bindparam("task"), job.c.status != "done")
    with db.write() as connection:
        if job_timeout is not None:
            limited = run.update().values(job_timeout=_checked(job_timeout))
            connection.execute(limited.where(run.c.id == run_id))
        # The tasks are locked, or one that was cancelled meanwhile would run with its jobs held.
        locked = sa.select(task.c.id).where(chosen).with_for_update(key_share=True)
        if tasks := [{"task": each} for each in connection.scalars(locked)]:
            connection.execute(reopened.values(status="running", error=None, ended_at=None), tasks)
            connection.execute(stopped.values(status="pending", attempts=0), tasks)
    return len(tasks)


def runs_of_other_releases(db: Database) -> list[RunRecord]:
    """The unfinished runs that another release of votebound has been working on."""
    unfinished = sa.exists().where(task.c.run_id == run.c.id, task.c.status == "running")
    wanted = _RUNS.where(run.c.worker_version != __version__, unfinished)
    with db.read() as connection:
        return [RunRecord(*row) for row in connection.execute(wanted)]


def is_older(version: str) -> bool:
    """Whether a release came before this one."""

    def numbers(text: str) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", text)[:3]]

    return numbers(version) < numbers(__version__)


def take_over(db: Database, found: RunRecord) -> None:
    """Give a run to this release. Unfinished tasks start again, so that none mixes two releases."""
    theirs = (run.c.id == found.id) & (run.c.worker_version == found.worker_version)
    unfinished = (task.c.run_id == found.id) & (task.c.status != "done") & ~task.c.bad_input
    running = task.c.status == "running"
    with db.write() as connection:
        taken = connection.execute(run.update().where(theirs).values(worker_version=__version__))
        if not taken.rowcount:  # another scheduler came first
            return
        connection.execute(task.update().where(unfinished).values(step=0, search=None))
        # The jobs go first, since a late commit needs its job.
        for table in (job, plan, candidate, iteration, labeler, label):
            of_theirs = table.c.task_id.in_(sa.select(task.c.id).where(unfinished))
            connection.execute(table.delete().where(of_theirs))
        _add_prepare_jobs(connection, unfinished & running, "pending")
        _add_prepare_jobs(connection, unfinished & ~running, "held")


def delete_run(db: Database, run_id: int) -> None:
    its_tasks = sa.select(task.c.id).where(task.c.run_id == run_id)
    labels = label.delete().where(label.c.task_id == sa.bindparam("task"))
    with db.write() as connection:
        tasks = [{"task": each} for each in connection.scalars(its_tasks)]
        connection.execute(run.delete().where(run.c.id == run_id))
        if tasks:  # last, since deleting the run waits for whoever is storing its labels
            connection.execute(labels, tasks)


def delete_candidates(db: Database, run_id: int) -> int:
    """Delete the candidates and jobs of a run's finished tasks. Other tasks still need theirs."""
    done = sa.select(task.c.id).where(task.c.run_id == run_id, task.c.status == "done")
    with db.write() as connection:
        connection.execute(job.delete().where(job.c.task_id.in_(done)))
        return connection.execute(candidate.delete().where(candidate.c.task_id.in_(done))).rowcount


def _task_row(run_id: int, name: str) -> Json:
    return {"run_id": run_id, "name": name, "token": uuid.uuid4().hex}


def _insert(connection: sa.Connection, table: sa.Table, values: Json) -> int:
    """Insert a row and return its id. SQLite has RETURNING only since version 3.35."""
    return connection.execute(table.insert(), values).inserted_primary_key[0]  # type: ignore[index]


def _add_prepare_jobs(
    connection: sa.Connection, tasks: sa.ColumnElement[bool], status: str
) -> None:
    zero = sa.literal_column("0", sa.Integer)
    rows = sa.select(*task.c["run_id", "id"], zero, zero, sa.literal("prepare"), sa.literal(status))
    columns = ["run_id", "task_id", "step", "part", "stage", "status"]
    connection.execute(job.insert().from_select(columns, rows.where(tasks).order_by(task.c.id)))


def _checked(job_timeout: float) -> float:
    if not isinstance(job_timeout, Real) or not 0 < job_timeout < math.inf:
        raise InputError(f"`--job-timeout` must be a number of seconds above 0, not {job_timeout}")
    return float(job_timeout)
