"""Opening the database that a user names, its transactions, and its errors."""

import logging
import math
import os
import re
import shutil
import sqlite3
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from votebound_core.errors import VoteboundError
from votebound_models import tables

T = TypeVar("T")
log = logging.getLogger("votebound")
SQLITE_SCHEMA = Path(__file__).with_name("sqlite_schema.sql")  # as the migrations leave it
MIGRATION_LOCK = 0x766F7465  # any number that other programs are unlikely to lock
# A frozen process must not keep its row locks for ever. The setting ends with the transaction,
# since behind PgBouncer the session goes on to serve other clients.
LIMIT_IDLING = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
WAL_ATTEMPTS = 100  # a tenth of a second apart
PING_AFTER = 5.0  # seconds unused, after which a connection is tested before its next use
REMIND_EVERY = 60  # seconds between warnings while the database is down
# Without these, a connection to a server that vanished can hang for hours. It is given up after
# 20 s of silence, which is less than a lease.
POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "keepalives_count": "5",
    "tcp_user_timeout": "20000",
}
# The server's end gets the same limits, or a client that vanished keeps its session and its locks
# for hours. A pooler makes up the process id that it gives us, and its sessions are shared.
LIMIT_SILENCE = """
    SELECT set_config('tcp_keepalives_idle', %(keepalives_idle)s, false),
        set_config('tcp_keepalives_interval', %(keepalives_interval)s, false),
        set_config('tcp_keepalives_count', %(keepalives_count)s, false),
        set_config('tcp_user_timeout', %(tcp_user_timeout)s, false)
    WHERE pg_backend_pid() = %(pid)s
"""
# The message leaves out what was typed, since that may hold a password.
BAD_URL = (
    "`--db` must be the path of a SQLite file or a URL like postgresql://user:password@host/name "
    "(with any @ or / in the password written as %40 or %2F)"
)
# Refusals that pass: from a full server, from PgBouncer while its server is away, and from libpq
# during a failover. The driver gives no code for a failed connection, so only the words can tell.
TEMPORARY_REFUSAL = re.compile(
    "too many c|connection slots|no more connections|cannot connect to server|server_login_retry"
    "|server down|query_wait_timeout|session is read-only|hot standby|connection timeout|timed out"
)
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

_VERSION = sa.select(sa.table(tables.VERSION_TABLE, sa.column("version_num")))
_VERSION_AND_TOKEN = sa.select(_VERSION.scalar_subquery(), tables.identity.c.token)


class DatabaseError(VoteboundError):
    """The database cannot be used, and waiting will not help."""


class DatabaseDownError(DatabaseError):
    """The database is out of reach or busy, perhaps only for now."""


class Database:
    def __init__(self, location: str) -> None:
        self.url = _parse_url(location)
        self.name = _describe(self.url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.file = Path(self.name).resolve()  # only for SQLite
        self._engine = _make_engine(self.url)
        weakref.finalize(self, self._engine.dispose)  # a Python caller may simply drop its run
        self._read_only = self.is_sqlite and _is_read_only(self.file)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise _translate(error, self.name) from None

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. On SQLite it takes the write lock first, or updates can be lost."""
        if self._read_only:
            raise DatabaseError(
                f"database {self.name} can only be read, as the file or its folder is read-only; "
                "copy it elsewhere, or name another with `--db`"
            )
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else LIMIT_IDLING)
            yield connection

    @contextmanager
    def autocommit(self) -> Iterator[sa.Connection]:
        """Make each message a transaction, which spares the round trips to begin and end one."""
        with self.read() as connection:
            if self.is_sqlite:
                yield connection
                return
            driver: Any = connection.connection.driver_connection
            driver.autocommit = True
            try:
                yield connection
            finally:
                if not driver.closed:
                    driver.autocommit = False

    def close(self) -> None:
        """Drop the connections. Do this before forking a process that will use the database."""
        self._engine.dispose()

    def identity(self) -> str:
        """The token that tells this database from others. Fails if the schema is not ours."""
        with self.autocommit() as connection:
            version, token = connection.execute(_VERSION_AND_TOKEN).one()
        if version != tables.VERSION:
            raise self._wrong_version(version)
        return str(token)

    def upgrade(self, create: bool) -> None:
        """Bring the schema up to date. An empty database is set up only with `create`."""
        if self.is_sqlite and not create and not self.file.exists():
            raise DatabaseError(f"there is no database at {self.name}; name yours with `--db`")
        with self.read() as connection:
            version = _version(connection)
        if version is None and not create:
            raise DatabaseError(f"database {self.name} holds no runs of votebound")
        if version is None and self.is_sqlite:
            version = self._create_sqlite()
        if version != tables.VERSION:
            self._migrate(version)

    def _create_sqlite(self) -> str | None:
        """Set up the schema without Alembic, whose import would take a quarter of a short run."""
        with self.write() as connection:
            if _version(connection) is None:  # else another process came first
                for statement in SQLITE_SCHEMA.read_text(encoding="utf-8").split(";\n")[:-1]:
                    connection.exec_driver_sql(statement)
                connection.execute(tables.identity.insert(), {"token": uuid.uuid4().hex})
            version = _version(connection)
        self._use_wal()
        return version

    def _migrate(self, version: str | None) -> None:
        from votebound_models import migrations  # Alembic is slow to import and seldom needed

        if version is not None and not migrations.knows(version):
            raise self._wrong_version(version)
        if self._read_only and version is not None:
            self._read_from_upgraded_copy()
            return
        with self.write() as connection:
            if not self.is_sqlite:
                if version is None:
                    self._require_unicode(connection)
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            migrations.upgrade(connection)
        if self.is_sqlite:
            self._use_wal()

    def _read_from_upgraded_copy(self) -> None:
        folder = tempfile.mkdtemp(prefix="votebound-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.file = Path(folder, "copy.db")
        with self.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(self.file),))
        self.close()
        self._engine = open_database(str(self.file))._engine

    def _require_unicode(self, connection: sa.Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in ("UTF8", "SQL_ASCII"):  # the second keeps whatever bytes it is given
            raise DatabaseError(
                f"database {self.name} has the encoding {encoding}, which cannot hold every name; "
                "make one with CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0"
            )

    def _use_wal(self) -> None:
        """Readers then never wait for the writer. SQLite does not wait for this switch's lock."""
        for _ in range(WAL_ATTEMPTS):
            with suppress(DatabaseDownError), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            time.sleep(0.1)

    def _wrong_version(self, version: str) -> DatabaseError:
        return DatabaseError(
            f"database {self.name} has schema version {version}, and this votebound uses "
            f"{tables.VERSION}; install the version of votebound that last wrote to it"
        )


def open_database(location: str, create: bool = False) -> Database:
    database = Database(location)
    database.upgrade(create)
    return database


def retry_while_down(action: Callable[[], T]) -> T:
    """Do something with the database, waiting for as long as it is down."""
    waited = 0
    while True:
        try:
            return action()
        except DatabaseDownError as error:
            if waited % REMIND_EVERY == 0:
                log.warning("Waiting for %s", error.message)
            waited += 1
            time.sleep(1)


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(tables.VERSION_TABLE):
        return None
    version: str | None = connection.scalar(_VERSION)
    return version


def _translate(error: sa.exc.DBAPIError, name: str) -> DatabaseError:
    """Turn the error of a statement into one of ours. `name` is the database's."""
    if isinstance(error.orig, sqlite3.Error):
        temporary = "locked" in str(error.orig)
    elif code := getattr(error.orig, "sqlstate", None):
        temporary = code.startswith(TEMPORARY_CODES)
    else:  # the server did not answer, or the driver did not ask it
        temporary = error.connection_invalidated or isinstance(error, sa.exc.OperationalError)
    return _database_error(error.orig, name, temporary)


def _database_error(cause: BaseException | None, name: str, temporary: bool) -> DatabaseError:
    first_line = " ".join(str(cause).partition("\n")[0].split())
    kind = DatabaseDownError if temporary else DatabaseError
    return kind(f"database {name}: {first_line}")


def cause_of(error: Exception) -> str:
    """Describe an error in one line, without the statement and values that SQLAlchemy adds."""
    if isinstance(error, VoteboundError):
        return error.message
    cause = error.orig if isinstance(error, sa.exc.StatementError) else error
    return f"{type(cause).__name__}: {cause}".partition("\n")[0]


def _parse_url(location: str) -> sa.URL:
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


def _describe(url: sa.URL) -> str:
    """Name a database for messages, without its password or parameters."""
    if url.drivername == "sqlite":
        return str(url.database)
    return sa.URL.create(
        "postgresql", url.username, None, url.host, url.port, url.database
    ).render_as_string()


def _make_engine(url: sa.URL) -> sa.Engine:
    if url.drivername == "sqlite":
        path = Path(_describe(url)).resolve()
        return sa.create_engine(url, creator=partial(_connect_to_sqlite, path))
    url = url.set(query={**POSTGRESQL_TIMEOUTS, **url.query, "client_encoding": "utf8"})
    try:
        # Two are kept, since a slot renews its lease from a second thread.
        engine = sa.create_engine(url, pool_size=2, max_overflow=2)
    except sa.exc.ArgumentError:
        raise DatabaseError(BAD_URL) from None
    sa.event.listen(engine, "do_connect", partial(_connect_to_postgresql, _describe(url)))
    sa.event.listen(engine, "checkin", _note_use)
    sa.event.listen(engine, "checkout", partial(_ping_if_unused, engine.dialect))
    return engine


def _note_use(_: Any, record: Any) -> None:
    record.info["used"] = time.monotonic()


def _ping_if_unused(dialect: sa.Dialect, driver: Any, record: Any, _: Any) -> None:
    """Have the pool replace a connection that broke. A ping at every use would cost too much."""
    if time.monotonic() - record.info.pop("used", math.inf) > PING_AFTER:
        try:
            dialect.do_ping(driver)
        except dialect.loaded_dbapi.Error as error:
            raise sa.exc.InvalidatePoolError from error


def _is_read_only(path: Path) -> bool:
    """Whether this SQLite file exists and cannot be written. SQLite writes beside it, too."""
    places = (path, path.resolve().parent)
    return os.access(path, os.R_OK) and not all(os.access(each, os.W_OK) for each in places)


def read_only_uri(path: Path) -> str:
    # Even a reader creates the write-ahead log if it is missing, unless the file is called
    # immutable. With no log, nobody has the database open, and the file holds all of it.
    unused = _is_read_only(path) and not Path(f"{path.resolve()}-wal").exists()
    return f"{path.resolve().as_uri()}?mode=ro" + ("&immutable=1" if unused else "")


def _connect_to_sqlite(path: Path) -> sqlite3.Connection:
    address = read_only_uri(path) if _is_read_only(path) else path.resolve().as_uri()
    # With the driver's own transactions off, `Database` can ask for BEGIN IMMEDIATE.
    connection = sqlite3.connect(
        address, timeout=60, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _connect_to_postgresql(name: str, *event: Any) -> Any:
    options = event[-1]
    connection = _log_in(name, options)
    connection.autocommit = True  # which saves two round trips
    connection.execute(LIMIT_SILENCE, options | {"pid": connection.info.backend_pid})
    connection.autocommit = False
    return connection


def _log_in(name: str, options: dict[str, Any]) -> Any:
    """Connect, and tell a server that refuses us from one that is down, in any language."""
    import psycopg

    was_up = False
    while True:
        try:
            # Behind PgBouncer, a prepared statement would be left in another client's session.
            return psycopg.connect(**options, prepare_threshold=None)
        except psycopg.OperationalError as error:
            temporary = bool(TEMPORARY_REFUSAL.search(str(error))) or not _is_up(options)
            if temporary or was_up:
                raise _database_error(error, name, temporary) from None
            was_up = True  # but perhaps only since that attempt, so make one more


def _is_up(options: dict[str, Any]) -> bool:
    """Ask, as `pg_isready` does, whether the server takes connections at all."""
    from psycopg import conninfo, pq

    place = {key: options.get(key) for key in ("host", "hostaddr", "port", "service", "user")}
    # The question must not depend on the TLS settings, so it must not carry the real password.
    plain = "password='' passfile=- sslmode=prefer sslrootcert=- connect_timeout=5"
    return pq.PGconn.ping(conninfo.make_conninfo(plain, **place).encode()) == pq.Ping.OK
