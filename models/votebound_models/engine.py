"""What can go wrong with the database, and whether waiting can help.

From what the user typed to a SQLAlchemy engine.
"""

import os
import re
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from votebound_core.errors import VoteboundError

# PostgreSQL's error codes, which are the same in every language. A prefix stands for its class.
TEMPORARY_CODES = (
    "08",  # the connection failed
    "25P03",  # the session was ended for idling in a transaction
    "40",  # a deadlock or a serialization failure
    "53",  # the server is out of disk space, memory or connections
    "55P03",  # a lock was not available in time
    "57P01",  # the server is shutting down,
    "57P02",  # or has crashed,
    "57P03",  # or is starting
    "57P05",  # the session was ended for idling
    "58030",  # reading or writing a file failed
)


class DatabaseError(VoteboundError):
    """The database cannot be used, and waiting will not help."""


class DatabaseDownError(DatabaseError):
    """The database is out of reach or busy, perhaps only for now."""


def translate(error: sa.exc.DBAPIError, name: str) -> DatabaseError:
    """Turn the error of a statement into one of ours. `name` is the database's."""
    if isinstance(error.orig, sqlite3.Error):
        temporary = "locked" in str(error.orig)
    elif code := getattr(error.orig, "sqlstate", None):
        temporary = code.startswith(TEMPORARY_CODES)
    else:  # the server did not answer, or the driver did not ask it
        temporary = error.connection_invalidated or isinstance(error, sa.exc.OperationalError)
    return database_error(error.orig, name, temporary)


def database_error(cause: BaseException | None, name: str, temporary: bool) -> DatabaseError:
    first_line = " ".join(str(cause).partition("\n")[0].split())
    return (DatabaseDownError if temporary else DatabaseError)(f"database {name}: {first_line}")


def cause_of(error: Exception) -> str:
    """Describe an error in one line, without the statement and values that SQLAlchemy adds."""
    if isinstance(error, VoteboundError):
        return error.message
    cause = error.orig if isinstance(error, sa.exc.StatementError) else error
    return f"{type(cause).__name__}: {cause}".partition("\n")[0]


# Without these, a connection to a server that vanished can hang for hours.
POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "60000",
}
# The message leaves out what was typed, since that may hold a password.
BAD_URL = (
    "`--db` must be the path of a SQLite file or a URL like postgresql://user:password@host/name "
    "(with any @ or / in the password written as %40 or %2F)"
)
# Refusals that pass: from a full server, from PgBouncer while its server is away, and from libpq
# during a failover. The driver gives no code for a failed connection, so only the words can tell.
TEMPORARY_REFUSAL = re.compile(
    "too many c|connection slots|no more connections|cannot connect to server|server_login_retry"
    "|server down|query_wait_timeout|session is read-only|hot standby|connection timeout"
)


def parse_url(location: str) -> sa.URL:
    if "://" not in location:
        if "password=" in location or ("@" in location and ":" in location.split("@")[0]):
            raise DatabaseError(BAD_URL)  # a mistyped URL must not become a file's name
        url = sa.URL.create("sqlite", database=str(Path(location).expanduser()))
    else:
        try:
            url = sa.make_url(location)
        except (sa.exc.ArgumentError, ValueError):
            raise DatabaseError(BAD_URL) from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    if url.get_backend_name() in ("postgresql", "postgres") and not _has_stray_password(url):
        return url.set(drivername="postgresql+psycopg")
    raise DatabaseError(BAD_URL)


def _has_stray_password(url: sa.URL) -> bool:
    """Whether a typo has put a password, or its tail, in a part that messages show."""
    shown = [url.host, url.database, *(v for k, v in url.query.items() if "password" not in k)]
    return "@" in f"{url.host}{url.database}" or "password=" in f"{url.username}{shown}"


def describe(url: sa.URL) -> str:
    """Name a database for messages, without its password or parameters."""
    if url.drivername == "sqlite":
        return str(url.database)
    return sa.URL.create(
        "postgresql", url.username, None, url.host, url.port, url.database
    ).render_as_string()


def make_engine(url: sa.URL) -> sa.Engine:
    if url.drivername == "sqlite":
        engine = sa.create_engine(
            url, creator=partial(_connect_to_sqlite, Path(describe(url)).resolve())
        )
    else:
        url = url.set(query={**POSTGRESQL_TIMEOUTS, **url.query, "client_encoding": "utf8"})
        try:
            engine = sa.create_engine(url, pool_pre_ping=True, pool_size=1, max_overflow=3)
        except sa.exc.ArgumentError:
            raise DatabaseError(BAD_URL) from None
        sa.event.listen(engine, "do_connect", partial(_connect_to_postgresql, describe(url)))
    return engine


def is_read_only(path: Path) -> bool:
    """Whether this SQLite file exists and cannot be written. SQLite writes beside it, too."""
    places = (path, path.resolve().parent)
    return os.access(path, os.R_OK) and not all(os.access(each, os.W_OK) for each in places)


def read_only_uri(path: Path) -> str:
    # Even a reader creates the write-ahead log if it is missing, unless the file is called
    # immutable. With no log, nobody has the database open, and the file holds all of it.
    unused = is_read_only(path) and not Path(f"{path.resolve()}-wal").exists()
    return f"{path.resolve().as_uri()}?mode=ro" + ("&immutable=1" if unused else "")


def _connect_to_sqlite(path: Path) -> sqlite3.Connection:
    address = read_only_uri(path) if is_read_only(path) else path.resolve().as_uri()
    # With the driver's own transactions off, `Database` can ask for BEGIN IMMEDIATE.
    connection = sqlite3.connect(
        address, timeout=60, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _connect_to_postgresql(name: str, *event: Any) -> Any:
    """Connect, and tell a server that refuses us from one that is down, in any language."""
    import psycopg

    options, was_up = event[-1], False
    while True:
        try:
            # Behind PgBouncer, a prepared statement would be left in another client's session.
            return psycopg.connect(**options, prepare_threshold=None)
        except psycopg.OperationalError as error:
            temporary = bool(TEMPORARY_REFUSAL.search(str(error))) or not _is_up(options)
            if temporary or was_up:
                raise database_error(error, name, temporary) from None
            was_up = True  # but perhaps only since that attempt, so make one more


def _is_up(options: dict[str, Any]) -> bool:
    """Ask, as `pg_isready` does, whether the server takes connections at all."""
    from psycopg import conninfo, pq

    place = {key: options.get(key) for key in ("host", "hostaddr", "port", "service", "user")}
    # The question must not depend on the TLS settings, so it must not carry the real password.
    plain = "password='' passfile=- sslmode=prefer sslrootcert=- connect_timeout=5"
    return pq.PGconn.ping(conninfo.make_conninfo(plain, **place).encode()) == pq.Ping.OK
