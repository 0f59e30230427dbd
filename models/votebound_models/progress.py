"""Which slots are alive, and how far a run has come."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from votebound_core.version import __version__
from votebound_models.database import Database
from votebound_models.tables import Now, job, run, slot, task

WINDOW = 300.0  # rates are those of this many seconds
LATELY = 15.0  # seconds with no job under way or ended, after which a run has stalled
FORGOTTEN_AFTER = 3600.0  # seconds after which a silent slot's row is deleted
_ACTIVE = sa.select(
    sa.exists().where(job.c.status == "running")
    | sa.exists().where(job.c.status == "done", job.c.ended_at > Now() - LATELY)
)
_RUNNING = (
    sa.select(job.c.run_id, task.c.name, Now() - sa.func.coalesce(job.c.started_at, Now()))
    .join(task)
    .where(job.c.status == "running", job.c.lease_ends > Now())
    .order_by(job.c.started_at)
)


@dataclass(frozen=True)
class RunProgress:
    tasks: Counter[str]  # by status
    jobs: Counter[str]
    workers: dict[str, int]  # those that can do this run's jobs, each with its number of slots
    other_releases: list[str]  # of the live workers that cannot
    other_runs: list[int]  # that have jobs under way
    longest_job: tuple[str, float] | None  # of those under way: its task, and its seconds so far
    jobs_per_minute: float | None
    tasks_per_minute: float | None
    stalled: bool  # no job of any run is being done, or has been lately

    @property
    def seconds_left(self) -> float | None:
        """At the present rate. Before any task has ended, only the jobs queued so far count."""
        if not self.tasks["running"] or not self.workers:
            return None
        if self.tasks_per_minute:
            return 60 * self.tasks["running"] / self.tasks_per_minute
        queued = self.jobs["pending"] + self.jobs["running"]
        return 60 * queued / self.jobs_per_minute if self.jobs_per_minute else None


def announce_slot(db: Database, name: str, worker: str, lease: float, run_id: int | None) -> None:
    """Count a slot of a worker as alive for the next `lease` seconds."""
    alive = {"worker": worker, "run_id": run_id, "version": __version__}
    values = {**alive, "alive_until": Now() + lease}
    with db.write() as connection:
        if not connection.execute(slot.update().where(slot.c.name == name).values(values)).rowcount:
            connection.execute(slot.insert().values(name=name, **values))


def retire_worker(db: Database, worker: str) -> None:
    """Forget a worker's slots, and any that have long been silent."""
    gone = (slot.c.worker == worker) | (slot.c.alive_until < Now() - FORGOTTEN_AFTER)
    with db.write() as connection:
        connection.execute(slot.delete().where(gone))


def live_workers(
    db: Database, run_id: int | None = None, version: str = __version__
) -> tuple[dict[str, int], list[str]]:
    """Return the slot counts of the workers of a release, and the other workers' releases."""
    alive = sa.select(slot.c.worker, slot.c.version).where(
        slot.c.alive_until > Now(), slot.c.run_id.is_(None) | (slot.c.run_id == run_id)
    )
    with db.read() as connection:
        slots = connection.execute(alive).all()
    usable = Counter(each.worker for each in slots if each.version == version)
    return usable, sorted({each.version for each in slots} - {version})


def task_counts(db: Database, run_id: int) -> Counter[str]:
    with db.read() as connection:
        return _by_status(connection, task, run_id)


def is_running(db: Database, run_id: int) -> bool:
    unfinished = sa.exists().where(task.c.run_id == run_id, task.c.status == "running")
    with db.read() as connection:
        return bool(connection.scalar(sa.select(unfinished)))


def run_progress(db: Database, run_id: int) -> RunProgress:
    version = sa.select(run.c.worker_version).where(run.c.id == run_id)
    with db.read() as connection:
        needed = connection.scalar(version) or __version__
    workers, other_releases = live_workers(db, run_id, needed)
    with db.read() as connection:
        jobs, span = _recent(connection, job, run_id)
        tasks, _ = _recent(connection, task, run_id)
        running = connection.execute(_RUNNING).all()
        ours = [(name, seconds) for of_run, name, seconds in running if of_run == run_id]
        minutes = span / 60 if jobs > 1 and span else None
        return RunProgress(
            _by_status(connection, task, run_id),
            _by_status(connection, job, run_id),
            workers,
            other_releases,
            other_runs=sorted({each.run_id for each in running} - {run_id}),
            longest_job=ours[0] if ours else None,
            jobs_per_minute=jobs / minutes if minutes else None,
            tasks_per_minute=tasks / minutes if minutes else None,
            stalled=not connection.scalar(_ACTIVE),
        )


def _by_status(connection: sa.Connection, table: sa.Table, run_id: int) -> Counter[str]:
    counts = sa.select(table.c.status, sa.func.count()).where(table.c.run_id == run_id)
    return Counter(dict(connection.execute(counts.group_by("status")).all()))


def _recent(connection: sa.Connection, table: sa.Table, run_id: int) -> tuple[int, float | None]:
    """Count the rows that were done within the window, and the seconds since the first of them."""
    recent = sa.select(sa.func.count(), Now() - sa.func.min(table.c.ended_at)).where(
        table.c.run_id == run_id, table.c.status == "done", table.c.ended_at > Now() - WINDOW
    )
    count, span = connection.execute(recent).one()
    return count, span
