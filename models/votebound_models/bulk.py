"""Storing a task's labels, of which there may be millions."""

from itertools import chain
from typing import Any

import sqlalchemy as sa

from votebound_models.database import Database
from votebound_models.rows import unpacked
from votebound_models.tables import label, task
from votebound_models.values import Blocks

ROWS_IN_A_STATEMENT = 150  # SQLite is twice as fast as with one, and any build takes 999 values
_TARGET = f"{label.name} ({', '.join(label.columns.keys())})"
_ROW = f"({', '.join('?' * len(label.columns))})"


def insert_labels(connection: sa.Connection, blocks: Blocks) -> None:
    """Insert packed rows in the driver's own way, as SQLAlchemy's work on each would dominate."""
    if connection.dialect.name != "sqlite":
        _copy(connection, blocks)
        return
    for block in unpacked(blocks):
        for first in range(0, len(block), ROWS_IN_A_STATEMENT):
            rows = block[first : first + ROWS_IN_A_STATEMENT]
            statement = f"INSERT INTO {_TARGET} VALUES {', '.join([_ROW] * len(rows))}"
            connection.exec_driver_sql(statement, tuple(chain.from_iterable(rows)))


def _copy(connection: sa.Connection, blocks: Blocks) -> None:
    import psycopg

    statement = f"COPY {_TARGET} FROM STDIN"
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for rows in unpacked(blocks):
                for row in rows:
                    copy.write_row(row)
    except psycopg.Error as error:  # `Database` knows an outage only among SQLAlchemy's errors
        raise sa.exc.DBAPIError.instance(statement, None, error, psycopg.Error) from None


def has_labels(db: Database, task_id: int) -> bool:
    with db.read() as connection:
        return _has_labels(connection, task_id)


def add_labels(db: Database, task_id: int, blocks: Blocks) -> None:
    """Store all of a finished task's labels, unless it has them already or has been deleted."""
    locked = sa.select(task.c.id).where(task.c.id == task_id).with_for_update(key_share=True)
    with db.write() as connection:
        if connection.scalar(locked) and not _has_labels(connection, task_id):
            insert_labels(connection, blocks)


def _has_labels(connection: sa.Connection, task_id: int) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(label.c.task_id == task_id))))
