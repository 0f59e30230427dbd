"""Storing a task's labels, of which there may be millions."""

from typing import Any

import sqlalchemy as sa

from votebound_models.database import Database
from votebound_models.rows import unpacked
from votebound_models.tables import label, task
from votebound_models.values import Blocks


def insert_blocks(connection: sa.Connection, table: sa.Table, blocks: Blocks) -> None:
    """Insert packed rows in the driver's own way, as SQLAlchemy's work on each would dominate."""
    if not blocks:
        return
    target = f"{table.name} ({', '.join(table.columns.keys())})"
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO {target} VALUES ({', '.join('?' * len(table.columns))})"
        for rows in unpacked(blocks):
            connection.exec_driver_sql(statement, rows)
    else:
        _copy(connection, f"COPY {target} FROM STDIN", blocks)


def _copy(connection: sa.Connection, statement: str, blocks: Blocks) -> None:
    import psycopg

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
            insert_blocks(connection, label, blocks)


def _has_labels(connection: sa.Connection, task_id: int) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(label.c.task_id == task_id))))
