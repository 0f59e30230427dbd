"""Sending several statements in one round trip, for the few that every job needs.

They go straight to the driver, since SQLAlchemy's work on a statement costs more than running it.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from votebound_models.database import Database
from votebound_models.values import Json

Rows = list[tuple[Any, ...]]


class Statement(NamedTuple):
    """A statement and the values of its parameters. JSON goes in and comes out as text.

    `sql` must be built only once, as it is compiled once and then kept.
    """

    sql: sa.ClauseElement
    values: Json
    rows: Sequence[Json] = ()  # for a statement that selects from `given_rows`


def transact(db: Database, statements: Sequence[Statement], write: bool = True) -> list[Rows]:
    """Run the statements as one transaction, and return the rows of each."""
    with db.write() if write and db.is_sqlite else db.autocommit() as connection:
        return send(connection, statements)


def read(db: Database, sql: sa.ClauseElement, **values: Any) -> Rows:
    return transact(db, [Statement(sql, values)], write=False)[0]


def send(connection: sa.Connection, statements: Sequence[Statement]) -> list[Rows]:
    """Run the statements within the connection's transaction, and return the rows of each."""
    driver: Any = connection.connection.driver_connection
    dialect: Any = connection.dialect
    compiled = [_compiled(each.sql, dialect.__class__) for each in statements]
    filled = [
        (text, defaults | each.values, each.rows)
        for (text, defaults), each in zip(compiled, statements, strict=True)
    ]
    try:
        if isinstance(driver, sqlite3.Connection):
            return [_on_sqlite(driver, *each) for each in filled]
        return _on_postgresql(driver, filled)
    except dialect.loaded_dbapi.Error as error:
        if getattr(driver, "closed", False):
            connection.invalidate()
        raise sa.exc.DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error) from None
    except BaseException:  # after Ctrl-C, an answer may still be on its way
        connection.invalidate()
        raise


def _on_sqlite(driver: sqlite3.Connection, text: str, values: Json, rows: Sequence[Json]) -> Rows:
    if rows:
        return driver.executemany(text, [values | row for row in rows]).fetchall()
    return driver.execute(text, values).fetchall()


def _on_postgresql(driver: Any, statements: list[tuple[str, Json, Sequence[Json]]]) -> list[Rows]:
    from psycopg import ClientCursor

    # A message with parameters can hold only one statement, so the driver quotes them into it.
    with ClientCursor(driver) as cursor:
        texts = [
            cursor.mogrify(text, values | {"rows": msgspec.json.encode(rows).decode()})
            for text, values, rows in statements
        ]
        cursor.execute("; ".join(texts))
        results = []
        for _ in texts:
            results.append([] if cursor.rownumber is None else cursor.fetchall())
            cursor.nextset()
        return results


@cache
def _compiled(sql: sa.ClauseElement, kind: type[Any]) -> tuple[str, Json]:
    """Return a statement's text, and the values that were built into it."""
    dialect = kind(paramstyle="named" if kind.name == "sqlite" else "pyformat")
    compiled = sql.compile(dialect=dialect)
    return str(compiled), dict(compiled.params)


class _GivenRows(sa.TextClause):
    inherit_cache = False
    fields: Sequence[sa.Column[Any]]


def given_rows(*columns: sa.Column[Any]) -> sa.Subquery:
    """The `rows` of a `Statement`, as a table with columns like these."""
    rows = _GivenRows("")
    rows.fields = columns
    return rows.columns(*(sa.column(each.name) for each in columns)).subquery("given")


@compiles(_GivenRows, "sqlite")
def _one_at_a_time(rows: _GivenRows, *_: Any, **__: Any) -> str:
    return "SELECT " + ", ".join(f":{each.name} AS {each.name}" for each in rows.fields)


@compiles(_GivenRows, "postgresql")
def _all_at_once(rows: _GivenRows, compiler: Any, **_: Any) -> str:
    types = ", ".join(f"{each.name} {each.type.compile(compiler.dialect)}" for each in rows.fields)
    return f"SELECT * FROM json_to_recordset(%(rows)s) AS each_row({types})"
