"""An open database, and its transactions."""

import logging
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from votebound_models import tables
from votebound_models.engine import (
    DatabaseDownError,
    DatabaseError,
    describe,
    is_read_only,
    make_engine,
    parse_url,
    translate,
)

T = TypeVar("T")
log = logging.getLogger("votebound")
MIGRATION_LOCK = 0x766F7465  # any number that other programs are unlikely to lock
# A frozen process must not keep its row locks for ever. The setting ends with the transaction,
# since behind PgBouncer the session goes on to serve other clients.
LIMIT_IDLING = "SET LOCAL idle_in_transaction_session_timeout = '60s'"


class Database:
    def __init__(self, location: str) -> None:
        self.url = parse_url(location)
        self.name = describe(self.url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.file = Path(self.name).resolve()  # only for SQLite
        self._engine = make_engine(self.url)
        weakref.finalize(self, self._engine.dispose)  # a Python caller may simply drop its run
        self._read_only = self.is_sqlite and is_read_only(self.file)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise translate(error, self.name) from None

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

    def close(self) -> None:
        """Drop the connections. Do this before forking a process that will use the database."""
        self._engine.dispose()

    def identity(self) -> str:
        """The token that tells this database from others. Fails if the schema is not ours."""
        with self.read() as connection:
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
        if version != tables.VERSION:
            self._migrate(version)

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
        for _ in range(100):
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
            if waited % 60 == 0:
                log.warning("Waiting for %s", error.message)
            waited += 1
            time.sleep(1)


_VERSION = sa.select(sa.table(tables.VERSION_TABLE, sa.column("version_num")))
_VERSION_AND_TOKEN = sa.select(_VERSION.scalar_subquery(), tables.identity.c.token)


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(tables.VERSION_TABLE):
        return None
    version: str | None = connection.scalar(_VERSION)
    return version
