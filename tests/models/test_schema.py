"""The migrations, and the rules that the SQL itself must keep."""

import json
import math
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.fixtures.make_database import migrated_schema
from tests.stored import rows, store, value
from tests.work import runner_for
from votebound_core.committee.greedy import Candidate
from votebound_models import jobs, tables
from votebound_models.database import SQLITE_SCHEMA, open_database
from votebound_models.results import task_records
from votebound_models.values import Failure, JobOutput, Report
from votebound_scheduler.advance import advance_ready

ENDED = -1.0  # a lease that is over at once
CREATE = """
import sys
from votebound_models import database, migrations
print("ready", flush=True)
sys.stdin.read()
print(database.open_database(sys.argv[1], create=True).identity())
"""


def test_the_migrations_give_the_declared_tables(db):
    with closing(open_database(db, create=True)) as database, database.read() as connection:
        options = {"version_table": tables.VERSION_TABLE, "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == tables.VERSION
        for change, what in compare_metadata(context, tables.metadata):
            # The labels' indexes and partitions differ between the databases.
            assert change in ("remove_index", "remove_table")
            assert what.name.startswith("vb_label_")
        inspector = sa.inspect(connection)  # Alembic compares neither of these
        for name, table in tables.metadata.tables.items():
            checks = {c.name for c in table.constraints if isinstance(c, sa.CheckConstraint)}
            assert {check["name"] for check in inspector.get_check_constraints(name)} == checks
            key = inspector.get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_new_sqlite_database_gets_what_the_migrations_give():
    assert SQLITE_SCHEMA.read_text(encoding="utf-8").split() == migrated_schema().split()


def test_several_processes_create_one_database_at_once(db):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", CREATE, db], **pipes) for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    identities = {racer.stdout.read().strip() for racer in racers}
    assert [racer.wait() for racer in racers] == [0] * 4
    assert identities == {value(db, "SELECT token FROM vb_identity")}


@pytest.fixture
def database(db, usual):
    """A database with one task, whose first job is pending."""
    store(db, usual.files[:1])
    with closing(open_database(db)) as database:
        yield database


def test_an_attempt_that_lost_its_lease_cannot_disturb_the_next(database, db):
    stale = jobs.claim(database, "stalled", ENDED)
    assert jobs.claim(database, "other", 3600) is None
    assert jobs.recover(database) == 1
    jobs.claim(database, "other", 3600)
    before = rows(db, "SELECT * FROM vb_job")
    jobs.renew(database, stale, ENDED)
    jobs.record_end(database, stale, Failure("late"))
    jobs.release(database, stale)
    assert jobs.recover(database) == 0
    assert rows(db, "SELECT * FROM vb_job") == before


def test_a_second_commit_changes_nothing(database, db):
    job = jobs.claim(database, "slot", 3600)
    outcome = runner_for(database).run(job)
    for attempt in (job, job, replace(job, attempt=2)):
        jobs.record_end(database, attempt, outcome)
    assert value(db, "SELECT COUNT(*) FROM candidates") == len(outcome.candidates) > 0


@pytest.mark.parametrize("values", [(None, None), (None, 0.25), (0, 0.25)])
def test_candidates_keep_odd_names_and_missing_values(database, db, values):
    names = ('say "hi"', "back\\slash, %s ?", "nul\0", "naïve \udcff", "{NULL}")
    found = [Candidate((0,), (0, 1, 2), values[0]), Candidate((0,), (0, 3, 4), values[1])]
    jobs.record_end(database, jobs.claim(database, "slot", 3600), JobOutput(Report(), found, names))
    stored = rows(db, "SELECT committee, worst_case_error FROM candidates")
    assert {tuple(json.loads(row["committee"])): row["worst_case_error"] for row in stored} == {
        names[:3]: values[0],
        (names[0], *names[3:]): values[1],
    }


def test_results_that_cannot_be_stored_fail_their_task(database):
    while job := jobs.claim(database, "slot", 3600):
        jobs.record_end(database, job, JobOutput(Report(math.nan)))
    advance_ready(database, None)
    [record] = task_records(database, 1, "failed")
    assert "3 times: its results could not be stored: ValueError" in record.error


def test_a_step_that_cannot_be_taken_fails_its_task_and_is_undone(database, db, monkeypatch):
    monkeypatch.setattr("votebound_worker.job.JOB_SECONDS", 0)  # so that the search is queued
    job = jobs.claim(database, "slot", 3600)
    outcome = runner_for(database).run(job)
    search = replace(outcome.report.search, pair_seconds=0)  # used after the winners are recorded
    jobs.record_end(database, job, replace(outcome, report=Report(search=search)))
    advance_ready(database, None)
    [record] = task_records(database, 1, "failed")
    assert "the scheduler could not advance it: ZeroDivisionError" in record.error
    assert not rows(db, "SELECT * FROM iterations")
