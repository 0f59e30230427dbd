"""The scheduler's view of a task: locked, between one step's jobs and the next's.

Only the scheduler writes a task's row, and only while it holds that row's lock. So any number of
schedulers can run, and one that dies leaves nothing half done.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from votebound_core.committee.greedy import Candidate
from votebound_core.records import from_json, to_json
from votebound_core.version import __version__
from votebound_models import batches, candidates
from votebound_models.database import Database, DatabaseDownError, cause_of
from votebound_models.tables import (
    Now,
    class_,
    frontier,
    iteration,
    job,
    json_text,
    member,
    plan,
    run,
    score,
    task,
)
from votebound_models.values import Answer, Iteration, Json, Payload, Report, SearchState, Stage

_THE_TASK = sa.bindparam("task", type_=sa.BigInteger)
_OPEN = (job.c.status == "pending") | (job.c.status == "running")


def _has_job(status: str) -> sa.Exists:
    return sa.exists().where(job.c.status == status, job.c.task_id == task.c.id)


_IS_OURS = (task.c.status == "running") & (run.c.worker_version == sa.bindparam("version"))
_READY = (
    sa.select(task.c.id)
    .join(run)
    .where(_IS_OURS, (~_has_job("pending") & ~_has_job("running")) | _has_job("failed"))
    .order_by(task.c.id)
    .limit(sa.bindparam("most"))
)
_READY_IN_RUN = _READY.where(task.c.run_id == sa.bindparam("run"))
_LOCK = (
    sa.select(task.c.run_id, task.c.step, task.c.search, run.c.job_size)
    .join(run)
    .where(task.c.id == _THE_TASK, _IS_OURS)
    .with_for_update(of=task, skip_locked=True, key_share=True)
)
_REPORT = sa.type_coerce(job.c.report, sa.Text).label("report")  # quicker to decode all at once
_JOBS = sa.select(job.c.status, _REPORT, job.c.error, job.c.bad_input, job.c.attempts).where(
    job.c.task_id == _THE_TASK, job.c.step == sa.bindparam("of_step")
)
_NEW_JOBS = batches.given_rows(*job.c["run_id", "task_id", "step", "stage", "part", "payload"])
_INSERT_JOBS = job.insert().from_select(_NEW_JOBS.c.keys(), sa.select(_NEW_JOBS))
_UPDATE = task.update().where(task.c.id == _THE_TASK)
_END = _UPDATE.values(ended_at=Now())
_SECONDS = sa.select(sa.func.sum(job.c.seconds)).where(job.c.task_id == _THE_TASK)
_FINISH = _END.values(seconds=_SECONDS.scalar_subquery())
_TOTALS = sa.select(sa.func.sum(iteration.c.lps_solved), sa.func.sum(iteration.c.infeasible)).where(
    iteration.c.task_id == _THE_TASK
)
_DROP_PLAN = plan.delete().where(plan.c.task_id == _THE_TASK)
_DROP_REPORTS = job.update().where(job.c.task_id == _THE_TASK).values(report=None)


class LockedTask:
    """A locked task, and how the jobs of its current step stand."""

    def __init__(
        self, connection: sa.Connection, task_id: int, row: sa.Row[*tuple[Any, ...]]
    ) -> None:
        self._connection = connection
        self._id, self._run = task_id, row.run_id
        self._step = row.step
        self._search = row.search
        self.job_size: int | None = row.job_size
        # Read after the lock is held, so that another scheduler's finished work is seen.
        self._jobs = self._execute(_JOBS, of_step=self._step).all()
        self.complete = all(each.status == "done" for each in self._jobs)
        self.failures = [each for each in self._jobs if each.status == "failed"]

    @cached_property
    def reports(self) -> list[Report]:
        texts = ", ".join([each.report for each in self._jobs])
        return from_json(json.loads(f"[{texts}]"), list[Report])

    def search(self) -> SearchState:
        """Return the state of the search, which the prepare job's report begins."""
        return from_json(self._search or to_json(self.reports[0].search), SearchState)

    def totals(self) -> tuple[int, int]:
        """The programs solved, and the candidates found infeasible, in all iterations."""
        lps, infeasible = self._execute(_TOTALS).one()
        return int(lps), int(infeasible)

    def record(self, summary: Iteration, winners: Sequence[Candidate]) -> None:
        self._insert(iteration, [vars(summary)])
        candidates.keep(self._connection, self._id, winners)

    def go_on(self, search: SearchState, stage: Stage, payloads: Iterable[Payload]) -> None:
        """Begin the next step, with a job for each payload."""
        shared = {"run_id": self._run, "task_id": self._id, "step": self._step + 1, "stage": stage}
        parts = enumerate(map(to_json, payloads))
        rows = [{**shared, "part": at, "payload": json_text(each)} for at, each in parts]
        batches.send(self._connection, [batches.Statement(_INSERT_JOBS, {}, rows)])
        self._execute(_UPDATE, step=self._step + 1, search=to_json(search))

    def finish(self, answer: Answer) -> None:
        self._execute(_FINISH, status="done", search=None, **answer.columns)
        self._insert(score, to_json(answer.scores))
        if not answer.scores:
            self._insert_lists(answer.columns)
        self._insert(iteration, to_json(self.reports[0].iterations))
        if self._step:
            self._execute(_DROP_PLAN)
        self._execute(_DROP_REPORTS)

    def _insert_lists(self, columns: Json) -> None:
        """Store a result's lists as rows too, for the views."""
        flipped = set(columns["flipped"])
        members = [{"labeler": n, "flipped": n in flipped} for n in columns["committee"]]
        classes = [{"name": each["class"], **each} for each in columns["by_class"] or ()]
        for table, rows in ((member, members), (class_, classes), (frontier, columns["frontier"])):
            self._insert(table, [{"position": at, **row} for at, row in enumerate(rows or ())])

    def fail(self, error: str, bad_input: bool) -> None:
        self._execute(_END, status="failed", error=error, bad_input=bad_input)
        hold_jobs(self._connection, job.c.task_id == self._id)

    def _execute(
        self, statement: sa.Executable, **values: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self._connection.execute(statement, {"task": self._id, **values})

    def _insert(self, table: sa.Table, rows: Sequence[Json]) -> None:
        if rows:
            self._connection.execute(table.insert(), [{"task_id": self._id, **r} for r in rows])


def ready_tasks(db: Database, run_id: int | None, most: int) -> list[int]:
    """Tasks whose jobs have all ended, or one of whose jobs has failed for good."""
    statement = _READY if run_id is None else _READY_IN_RUN
    rows = batches.read(db, statement, run=run_id, most=most, version=__version__)
    return [task_id for (task_id,) in rows]


@contextmanager
def locked_step(db: Database, task_id: int) -> Iterator[LockedTask | None]:
    """Lock a task for one transaction. Gives None if it has ended or another scheduler has it.

    An error in the block undoes the step and fails the task. Otherwise every scheduler would stop
    at that task, each time it started, and no run would get past it.
    """
    try:
        with _locked(db, task_id) as step:
            yield step
    except DatabaseDownError:
        raise
    except Exception as error:
        with _locked(db, task_id) as step:
            if step:
                step.fail(f"the scheduler could not advance it: {cause_of(error)}", bad_input=False)


@contextmanager
def _locked(db: Database, task_id: int) -> Iterator[LockedTask | None]:
    with db.write() as connection:
        row = connection.execute(_LOCK, {"task": task_id, "version": __version__}).first()
        yield LockedTask(connection, task_id, row) if row else None


def hold_jobs(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """Keep workers from unfinished jobs until their tasks are reopened."""
    connection.execute(job.update().where(which, _OPEN).values(status="held", lease_ends=None))
