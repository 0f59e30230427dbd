"""Storing runs and reading them back, without the cost of starting a command."""

from contextlib import closing

from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import find_sources
from votebound_models.database import open_database
from votebound_models.results import read_only
from votebound_scheduler.submit import Submission, submit

FINDINGS = ("results", "labelers", "members", "iterations", "candidates")


def store(db, files, job_size=None, **settings):
    """Do what `select --detach` does, and return the run's number."""
    request = Submission(Settings(**settings), ReadOptions(), job_size)
    with closing(open_database(str(db), create=True)) as database:
        return submit(database, find_sources(files, request.reading), request)


def rows(db, sql):
    with closing(open_database(str(db))) as database, read_only(database, sql) as (header, found):
        return [dict(zip(header, row, strict=True)) for row in found]


def value(db, sql):
    [row] = rows(db, sql)
    [only] = row.values()
    return only


def is_finished(db):
    return not value(db, "SELECT COUNT(*) FROM results WHERE status IN ('submitting', 'running')")


def findings(db, where="1 = 1", views=FINDINGS):
    """Every row of every view, in a form that is equal for equal runs. A repeated row shows."""
    return {
        view: sorted(map(_comparable, rows(db, f"SELECT * FROM {view} WHERE {where}")), key=repr)
        for view in views
    }


def _comparable(row):
    # A value's last bits depend on what its solver did before.
    return {
        key: round(cell, 7) if isinstance(cell, float) else cell
        for key, cell in row.items()
        if key not in ("run", "task_id", "seconds")
    }
