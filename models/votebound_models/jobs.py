"""The life of a job: claim, lease, commit or failure. Each step is safe to repeat."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from votebound_core.records import from_json, to_json
from votebound_core.version import __version__
from votebound_models import batches, candidates
from votebound_models.batches import Statement
from votebound_models.bulk import insert_labels
from votebound_models.database import Database, DatabaseDownError, cause_of
from votebound_models.rows import unpacked
from votebound_models.tables import Now, input_, job, json_text, labeler, plan, run, task
from votebound_models.values import Failure, Job, JobOutput, Json

ATTEMPTS = 3
PIECE = 64 * 2**20  # bytes of a stored input that PostgreSQL is asked for at once
LOST = (
    "its process died or stalled, last on {holder}; if the system killed it, "
    "it may need more memory"
)
# A place to look for a job is a run and a task: the first pending job of that task or of a later
# one is taken. Given the runs that have pending jobs, a preference names places, best first.
Place = tuple[int, int]
Preference = Callable[[list[int]], Iterable[Place]]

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
_ABOUT_JOB = (
    *job.c["id", "stage", "payload", "run_id", "task_id", "attempts"],
    *run.c["job_timeout", "job_size"],
    *task.c["token", "name", "settings", "trial"],
)
# Any attempt's results will do, since all compute the same. The first to arrive is kept.
_END = (
    job.update()
    .where(job.c.id == sa.bindparam("job"), job.c.status != "done")
    .values(status="done", lease_ends=sa.null(), ended_at=Now(), error=sa.null())
    .values(
        payload=sa.null(), report=sa.bindparam("new_report"), seconds=sa.bindparam("job_seconds")
    )
)
_INSERT_LABELERS = candidates.insert_once(labeler)
_INSERT_PLAN = plan.insert().from_select(
    ["task_id", "data"], sa.select(candidates.UNSTORED, sa.bindparam("plan", type_=sa.LargeBinary))
)
_OURS = sa.select(run.c.id).where(run.c.worker_version == sa.bindparam("version"))
_COUNT_PENDING = sa.select(sa.func.count()).select_from(
    _PENDING.where(_queued.c.run_id.in_(_OURS)).limit(sa.bindparam("most")).subquery()
)
_HOLDERS = sa.select(job.c.holder).where(job.c.status == "running")
_THE_TASK = sa.bindparam("task", type_=sa.BigInteger)
_STORED = {
    "input": sa.select(input_.c.data).join_from(input_, task).where(task.c.id == _THE_TASK),
    "plan": sa.select(plan.c.data).where(plan.c.task_id == _THE_TASK),
}
_PIECES = {
    part: whole.with_only_columns(
        sa.func.substr(whole.selected_columns.data, sa.bindparam("start"), sa.bindparam("length"))
    )
    for part, whole in _STORED.items()
}


def in_order(runs: list[int]) -> list[Place]:
    return [(run_id, 0) for run_id in sorted(runs)]


def claim(
    db: Database, slot: str, lease: float, run_id: int | None = None, prefer: Preference = in_order
) -> Job | None:
    """Take a pending job of this release for `lease` seconds, from one run or from any."""
    runs = _of_this_release(batches.read(db, _WAITING_RUNS)) if run_id is None else [run_id]
    for statements in _claims(db, slot, lease, prefer(runs)):
        if taken := _taken(db, batches.transact(db, statements)[0]):
            return taken
    return None


def record_end(db: Database, held: Job, ending: JobOutput | Failure) -> None:
    """Store a job's results together with its end, or count its failure."""
    _end(db, held, ending, then=[])


def end_and_claim(
    db: Database,
    held: Job,
    ending: JobOutput | Failure,
    slot: str,
    lease: float,
    places: Iterable[Place],
    list_runs: bool,
) -> tuple[Job | None, list[int] | None]:
    """In one round trip, do `record_end` and look for a job in the first run of `places`.

    Return that job, if any. With `list_runs`, also return the runs that have pending jobs.
    """
    statements = next(_claims(db, slot, lease, places))
    if list_runs:
        statements.append(Statement(_WAITING_RUNS, {}))
    if not (results := _end(db, held, ending, then=statements)):
        return None, None
    return _taken(db, results[0]), _of_this_release(results[-1]) if list_runs else None


def _claims(
    db: Database, slot: str, lease: float, places: Iterable[Place]
) -> Iterator[list[Statement]]:
    """For each run of `places`, the statements that take a job. The first returns its row."""
    for run_id, of_run in groupby(places, key=lambda place: place[0]):
        tasks = {f"task_{at}": task_id for at, (_, task_id) in enumerate(of_run)}
        values = {"run": run_id, "version": __version__, "slot": slot, "lease": lease, **tasks}
        yield [Statement(sql, values) for sql in _claim_sql(tuple(tasks), db.is_sqlite)]


@cache
def _claim_sql(tasks: tuple[str, ...], is_sqlite: bool) -> list[sa.ClauseElement]:
    the_run = sa.bindparam("run", type_=sa.BigInteger)
    firsts = [
        _first_pending(the_run, sa.bindparam(name)).with_for_update(skip_locked=True)
        for name in tasks
    ]
    is_next = job.c.id == sa.func.coalesce(*(each.scalar_subquery() for each in firsts), sa.null())
    is_ours = (run.c.id == the_run) & (run.c.worker_version == sa.bindparam("version"))
    start = job.update().values(
        status="running",
        attempts=job.c.attempts + 1,
        holder=sa.bindparam("slot"),
        started_at=Now(),
        lease_ends=Now() + sa.bindparam("lease"),
    )
    wanted = (is_next, is_ours, task.c.id == job.c.task_id)
    if is_sqlite:  # it has RETURNING only since version 3.35, and nobody can write in between
        return [
            sa.select(*_ABOUT_JOB).where(*wanted),
            start.where(is_next, sa.exists().where(is_ours)),
        ]
    return [start.where(*wanted).returning(*_ABOUT_JOB)]


def _taken(db: Database, rows: batches.Rows) -> Job | None:
    if not rows:
        return None
    found = {str(column.name): value for column, value in zip(_ABOUT_JOB, rows[0], strict=True)}
    for name in ("payload", "settings", "trial"):
        found[name] = found[name] and json.loads(found[name])
    found["attempt"] = found["attempts"] + (1 if db.is_sqlite else 0)  # read before it was counted
    taken: Job = from_json(found, Job)
    return taken


def _of_this_release(waiting: batches.Rows) -> list[int]:
    return [run_id for run_id, version in waiting if version == __version__]


def waiting_runs(db: Database) -> dict[int, str]:
    """The runs that have pending jobs, each with the release that must do them."""
    return dict(batches.read(db, _WAITING_RUNS))


def task_data(db: Database, task_id: int, part: str) -> bytes:
    """Return a task's stored "input" or "plan", which is empty if it has been deleted."""

    def value(sql: sa.ClauseElement, **values: int) -> bytes:
        rows = batches.read(db, sql, task=task_id, **values)
        return rows[0][0] if rows else b""

    if db.is_sqlite:
        return value(_STORED[part])
    # PostgreSQL sends bytes as twice as many hex digits, and no value longer than 1 GB.
    pieces: list[bytes] = []
    while not pieces or len(pieces[-1]) == PIECE:
        pieces.append(value(_PIECES[part], start=1 + PIECE * len(pieces), length=PIECE))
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


def _end(
    db: Database, held: Job, ending: JobOutput | Failure, then: Sequence[Statement]
) -> list[batches.Rows]:
    """If the job's results can be stored, run `then` in the same transaction, and give its rows."""
    if isinstance(ending, JobOutput):
        try:
            return _commit(db, held, ending, then)
        except DatabaseDownError:
            raise
        except Exception as error:  # one task's odd values must not stop the process
            ending = Failure(f"its results could not be stored: {cause_of(error)}")
    _record_failure(db, held, ending)
    return []


def _commit(
    db: Database, held: Job, output: JobOutput, then: Sequence[Statement]
) -> list[batches.Rows]:
    this = {"job": held.id}
    own = []
    if output.candidates:
        own.append(candidates.insertion(held.id, output))
    for block in unpacked(output.labelers):
        rows = [dict(zip(labeler.c.keys(), row, strict=True)) for row in block]
        own.append(Statement(_INSERT_LABELERS, this, rows))
    if output.plan:
        own.append(Statement(_INSERT_PLAN, this | {"plan": output.plan}))
    ended = {
        "new_report": json_text(to_json(candidates.reported(output))),
        "job_seconds": output.seconds,
    }
    own.append(Statement(_END, this | ended))
    if not output.labels:
        return batches.transact(db, [*own, *then])[len(own) :]
    with db.write() as connection:  # there may be millions, which no one message holds
        if connection.scalar(sa.select(candidates.UNSTORED), this):
            insert_labels(connection, output.labels)
        return batches.send(connection, [*own, *then])[len(own) :]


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
    return [holder for (holder,) in batches.read(db, _HOLDERS)]


def count_pending(db: Database, most: int) -> int:
    """Count the pending jobs of this release, up to `most`."""
    [(count,)] = batches.read(db, _COUNT_PENDING, version=__version__, most=most)
    return int(count)


def _still_held(held: Job) -> sa.ColumnElement[bool]:
    """Select the job, provided that this attempt still has it."""
    return (job.c.id == held.id) & (job.c.status == "running") & (job.c.attempts == held.attempt)


def _update(db: Database, where: sa.ColumnElement[bool], **values: Any) -> int:
    with db.write() as connection:
        return connection.execute(job.update().where(where).values(**values)).rowcount
