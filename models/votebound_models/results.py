"""Reading what runs have found, through fixed queries or a user's own SQL."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from votebound_core.errors import InputError
from votebound_core.study.design import Score
from votebound_models.database import Database, read_only_uri
from votebound_models.tables import candidate, input_, iteration, score, task
from votebound_models.values import Iteration, Json, TaskRecord

Rows = tuple[list[str], Iterator[Sequence[Any]]]

HINT = (
    "`query` takes one SELECT over the views results, labelers, labels, checks, by_class, "
    "frontier, members, iterations, candidates, runs and scores"
)
READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_RENAMED = {"run": "run_id", "task": "name"}
_RECORDS = sa.select(*(task.c[_RENAMED.get(name, name)] for name in TaskRecord.__annotations__))


def task_records(db: Database, run_id: int, status: str | None = None) -> list[TaskRecord]:
    """A run's tasks, in the order of submission."""
    wanted = _RECORDS.where(task.c.run_id == run_id).order_by(task.c.id)
    if status:
        wanted = wanted.where(task.c.status == status)
    with db.read() as connection:
        return [TaskRecord(*row) for row in connection.execute(wanted)]


def stored_result(db: Database, task_id: int) -> Json:
    """A finished task's whole result, for `votebound_core.stored.result_from_json`."""
    with db.read() as connection:
        saved: Json = connection.scalars(sa.select(task.c.result).where(task.c.id == task_id)).one()
    return saved


def iterations(db: Database, task_id: int) -> list[Iteration]:
    columns = sa.select(*(iteration.c[name] for name in Iteration.__annotations__))
    wanted = columns.where(iteration.c.task_id == task_id).order_by(iteration.c.size)
    with db.read() as connection:
        return [Iteration(*row) for row in connection.execute(wanted)]


def best_committees(db: Database, task_id: int, most: int) -> list[tuple[list[str], float]]:
    """The lowest worst-case errors among the committees that some start reached."""
    value = sa.func.min(candidate.c.value)
    wanted = (
        sa.select(candidate.c.committee, value)
        .where(candidate.c.task_id == task_id, candidate.c.kept)
        .group_by(candidate.c.committee, candidate.c.size)
        .order_by(value, candidate.c.size, candidate.c.committee)
    )
    with db.read() as connection:
        return [(names, value) for names, value in connection.execute(wanted.limit(most))]


def study_scores(db: Database, run_id: int) -> list[tuple[str, float, Score]]:
    """Each line of a study, with its task's name and committee potential."""
    wanted = (
        sa.select(task.c.name, input_.c.potential, *(score.c[n] for n in Score.__annotations__))
        .select_from(score.join(task).join(input_))
        .where(task.c.run_id == run_id)
        .order_by(task.c.id, score.c.method)
    )
    with db.read() as connection:
        rows = connection.execute(wanted)
        return [(name, potential, Score(*rest)) for name, potential, *rest in rows]


def read_only(db: Database, sql: str) -> AbstractContextManager[Rows]:
    """Run a user's SQL, which the database itself keeps from changing anything.

    This gives the column names, and the rows as they arrive.
    """
    return _on_sqlite(db, sql) if db.is_sqlite else _on_postgresql(db, sql)


@contextmanager
def _on_sqlite(db: Database, sql: str) -> Iterator[Rows]:
    try:
        with closing(sqlite3.connect(read_only_uri(db.file), uri=True, timeout=60)) as connection:
            # The first use of json_each registers it, which the authorizer would take for a write.
            with suppress(sqlite3.OperationalError):  # before 3.38, SQLite may lack it
                connection.execute("SELECT * FROM json_each('[]')")
            # A read-only connection could still create other files, by ATTACH or VACUUM INTO.
            connection.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY
            )
            yield _rows(connection.execute(sql))
    except (sqlite3.Error, UnicodeEncodeError) as error:
        raise _refused(error) from None


@contextmanager
def _on_postgresql(db: Database, sql: str) -> Iterator[Rows]:
    import psycopg

    with db.read() as connection:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        # The reader may be a pager, which takes its time.
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        driver: Any = connection.connection.driver_connection
        try:
            # A named cursor takes exactly one SELECT, so nothing can end the transaction first.
            with driver.cursor(name="votebound_query") as cursor:
                cursor.itersize = 5000
                header, rows = _rows(cursor.execute(sql))
                yield header, (list(map(_plain_number, row)) for row in rows)
        except (psycopg.Error, UnicodeEncodeError) as error:
            raise _refused(error) from None
        finally:
            connection.rollback()


def _rows(cursor: Any) -> Rows:
    if cursor.description is None:
        raise InputError(HINT)
    return [column[0] for column in cursor.description], iter(cursor)


def _plain_number(value: Any) -> Any:
    """PostgreSQL's sums and averages are decimals, where SQLite's are integers and floats."""
    if not isinstance(value, Decimal):
        return value
    return int(value) if value.as_tuple().exponent == 0 else float(value)


def _refused(error: Exception) -> InputError:
    cause = str(error).partition("\n")[0].rstrip(".")
    return InputError(f"the database refused the query: {cause}. {HINT}")
