"""The life of a job: claim, lease, commit or failure. Each step is safe to repeat."""

from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sa

from votebound_core.records import from_json, to_json
from votebound_core.version import __version__
from votebound_models.bulk import insert_blocks
from votebound_models.candidates import insert_candidates
from votebound_models.database import Database, DatabaseDownError, cause_of
from votebound_models.tables import Now, input_, job, label, labeler, plan, run, task
from votebound_models.values import Failure, Job, JobOutput, Json

ATTEMPTS = 3
PIECE = 64 * 2**20  # bytes of a stored input that PostgreSQL is asked for at once
LOST = (
    "its process died or stalled, last on {holder}; if the system killed it, "
    "it may need more memory"
)
# Given the runs that have pending jobs, this names the places to look for one, best first. A place
# is a run and a task: the first pending job of that task or of a later one is taken.
Preference = Callable[[list[int]], Iterable[tuple[int, int]]]

_queued = job.alias("queued")
_PENDING = sa.select(_queued.c.id).where(_queued.c.status == sa.literal_column("'pending'"))


def _first_pending(run_id: Any, first_task: Any) -> sa.Select[int]:
    # The run is given as a range, which only the queue's own index serves. Given as an equality,
    # PostgreSQL reads through other runs' jobs whenever its statistics know of one run alone.
    place = (_queued.c.run_id, _queued.c.task_id)
    within = (sa.tuple_(*place) >= sa.tuple_(run_id, first_task)) & (_queued.c.run_id <= run_id)
    return _PENDING.where(within).order_by(*place, _queued.c.id).limit(1)


# The statements are built once, since building one costs more than running it.
_WAITING_RUNS = sa.select(run.c.id, run.c.worker_version).where(
    _first_pending(run.c.id, 0).scalar_subquery().is_not(None)
)
_NEXT_ID = _first_pending(sa.bindparam("run"), sa.bindparam("task")).with_for_update(
    skip_locked=True
)
_NEXT = (
    sa.select(*job.c["id", "stage", "payload", "run_id", "task_id"], run.c.job_timeout)
    .add_columns((job.c.attempts + 1).label("attempt"))
    .add_columns(*task.c["token", "name", "settings", "trial"])
    .select_from(job.join(task).join(run, run.c.id == job.c.run_id))
    .where(job.c.id == _NEXT_ID.scalar_subquery(), run.c.worker_version == sa.bindparam("version"))
)
_THE_JOB = job.update().where(job.c.id == sa.bindparam("job"))
_START = _THE_JOB.values(
    status="running", started_at=Now(), lease_ends=Now() + sa.bindparam("lease")
)
# Any attempt's results will do, since all compute the same. The first to arrive is kept.
_END = _THE_JOB.where(job.c.status != "done").values(
    status="done", lease_ends=None, ended_at=Now(), payload=None, error=None
)


def in_order(runs: list[int]) -> list[tuple[int, int]]:
    return [(run_id, 0) for run_id in sorted(runs)]


def claim(
    db: Database, slot: str, lease: float, run_id: int | None = None, prefer: Preference = in_order
) -> Job | None:
    """Take a pending job of this release for `lease` seconds, from one run or from any."""
    with db.write() as connection:
        if run_id is None:
            waiting = connection.execute(_WAITING_RUNS)
            runs = [each.id for each in waiting if each.worker_version == __version__]
        else:
            runs = [run_id]
        for chosen_run, first_task in prefer(runs):
            place = {"run": chosen_run, "task": first_task, "version": __version__}
            if row := connection.execute(_NEXT, place).first():
                started = {"job": row.id, "attempts": row.attempt, "holder": slot, "lease": lease}
                connection.execute(_START, started)
                return from_json({str(key): value for key, value in row._asdict().items()}, Job)
    return None


def waiting_runs(db: Database) -> dict[int, str]:
    """The runs that have pending jobs, each with the release that must do them."""
    with db.read() as connection:
        return dict(connection.execute(_WAITING_RUNS).all())


def task_data(db: Database, task_id: int, part: str) -> bytes:
    """Return a task's stored "input" or "plan", which is empty if it has been deleted."""
    if part == "input":
        input_id = sa.select(task.c.input_id).where(task.c.id == task_id).scalar_subquery()
        data, where = input_.c.data, input_.c.id == input_id
    else:
        data, where = plan.c.data, plan.c.task_id == task_id
    with db.read() as connection:
        if db.is_sqlite:
            return connection.scalar(sa.select(data).where(where)) or b""
        # PostgreSQL sends bytes as twice as many hex digits, and no value longer than 1 GB.
        pieces: list[bytes] = []
        while not pieces or len(pieces[-1]) == PIECE:
            piece = sa.func.substr(data, 1 + PIECE * len(pieces), PIECE)
            pieces.append(connection.scalar(sa.select(piece).where(where)) or b"")
        return b"".join(pieces)


def renew(db: Database, held: Job, lease: float) -> bool:
    """Extend a job's lease. Return False if its task has been stopped, deleted or started again."""
    if _update(db, _still_held(held), lease_ends=Now() + lease):
        return True
    with db.read() as connection:
        status = connection.scalar(sa.select(job.c.status).where(job.c.id == held.id))
    return status not in (None, "held")


def release(db: Database, held: Job) -> None:
    """Hand back a job that was interrupted through no fault of its own."""
    _update(db, _still_held(held), status="pending", lease_ends=None, attempts=job.c.attempts - 1)


def record_end(db: Database, held: Job, ending: JobOutput | Failure) -> None:
    """Store a job's results together with its end, or count its failure."""
    if isinstance(ending, Failure):
        _record_failure(db, held, ending)
        return
    try:
        _commit(db, held, ending)
    except DatabaseDownError:
        raise
    except Exception as error:  # one task's odd values must not stop the process that stores them
        _record_failure(db, held, Failure(f"its results could not be stored: {cause_of(error)}"))


def _commit(db: Database, held: Job, ending: JobOutput) -> None:
    ended = {"job": held.id, "report": to_json(ending.report), "seconds": ending.seconds}
    with db.write() as connection:
        if connection.execute(_END, ended).rowcount:
            insert_candidates(connection, held.task_id, ending.candidates, ending.names)
            insert_blocks(connection, labeler, ending.labelers)
            insert_blocks(connection, label, ending.labels)
            if ending.plan:
                connection.execute(plan.insert(), {"task_id": held.task_id, "data": ending.plan})


def _record_failure(db: Database, held: Job, failure: Failure) -> None:
    is_last = failure.bad_input or failure.overran or held.attempt >= ATTEMPTS
    values: Json = {"error": failure.error, "bad_input": failure.bad_input, "lease_ends": None}
    failed = job.update().values(values | {"status": "failed" if is_last else "pending"})
    with db.write() as connection:
        if connection.execute(failed.where(_still_held(held))).rowcount and is_last:
            # The task's other jobs fail with it, or each could take a slot for a whole time limit.
            connection.execute(
                failed.where(job.c.task_id == held.task_id, job.c.status == "pending")
            )


def recover(db: Database, dead: tuple[str, ...] = ()) -> int:
    """Count a failed attempt for each job whose lease has ended or whose holder is dead."""
    lost = sa.select(job.c.id).where(
        job.c.status == "running", (job.c.lease_ends < Now()) | job.c.holder.in_(dead)
    )
    before, after = LOST.split("{holder}")
    return _update(
        db,
        job.c.id.in_(lost.with_for_update(skip_locked=True).correlate(None)),
        status=sa.case((job.c.attempts >= ATTEMPTS, "failed"), else_="pending"),
        lease_ends=None,
        error=before + job.c.holder + after,
    )


def holders(db: Database) -> list[str]:
    with db.read() as connection:
        return list(connection.scalars(sa.select(job.c.holder).where(job.c.status == "running")))


def count_pending(db: Database, most: int) -> int:
    """Count the pending jobs of this release, up to `most`."""
    ours = sa.select(run.c.id).where(run.c.worker_version == __version__)
    waiting = _PENDING.where(_queued.c.run_id.in_(ours)).limit(most).subquery()
    with db.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(waiting)) or 0


def _still_held(held: Job) -> sa.ColumnElement[bool]:
    """Select the job, provided that this attempt still has it."""
    return (job.c.id == held.id) & (job.c.status == "running") & (job.c.attempts == held.attempt)


def _update(db: Database, where: sa.ColumnElement[bool], **values: Any) -> int:
    with db.write() as connection:
        return connection.execute(job.update().where(where).values(**values)).rowcount
