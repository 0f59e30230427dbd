"""The services of a cluster."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from votebound.cli.options import AsJson, Db, with_options
from votebound.cli.printing import print_json, say
from votebound.options import DEFAULT_DB, MOST_JOBS

LEASE = 30.0  # seconds that a job stays with a silent process
log = logging.getLogger("votebound")
HealthFile = Annotated[
    Path | None,
    typer.Option(
        "--pulse",
        envvar="VOTEBOUND_PULSE",
        metavar="FILE",
        help="Touch this file every few seconds while all is well, for a health check.",
    ),
]


def worker(
    broker: Annotated[
        str, typer.Option(metavar="URL", envvar="VOTEBOUND_BROKER", help="A Redis URL.")
    ],
    concurrency: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=MOST_JOBS, help="Jobs at once.", show_default="all cores"
        ),
    ] = None,
    lease: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=86400,
            envvar="VOTEBOUND_LEASE",
            help="Seconds of silence after which this worker's jobs go to others.",
        ),
    ] = LEASE,
    db: Db = DEFAULT_DB,
    health_file: HealthFile = None,
) -> None:
    """Do jobs for a scheduler that uses the same database and broker."""
    from votebound_worker.process import cores
    from votebound_worker.service import WorkerOptions, serve

    with suppress(KeyboardInterrupt):
        raise typer.Exit(
            serve(WorkerOptions(db, broker, lease, health_file), concurrency or cores())
        )


@with_options("broker", "jobs")
def scheduler(db: Db = DEFAULT_DB, health_file: HealthFile = None, **options: Any) -> None:
    """Drive every unfinished run, and each new one, until stopped."""
    from votebound_models.database import open_database, retry_while_down
    from votebound_scheduler.drive import drive_run
    from votebound_worker.process import touch_health_file

    broker, jobs = options["broker"], options["jobs"]
    with suppress(KeyboardInterrupt):
        database = retry_while_down(lambda: open_database(db, create=True))
        log.info(
            "Scheduler: database %s, %s", database.name, "workers" if broker else "local processes"
        )
        drive_run(database, None, broker, jobs, lambda: touch_health_file(health_file), fork=True)


def migrate(db: Db = DEFAULT_DB, as_json: AsJson = False) -> None:
    """Create the database's tables, or bring them up to date."""
    from votebound_models.database import open_database
    from votebound_models.tables import VERSION

    name = open_database(db, create=True).name
    if as_json:
        print_json({"database": name, "schema_version": VERSION})
    else:
        say(f"Database {name} is at schema version {VERSION}.")
