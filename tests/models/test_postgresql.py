"""PostgreSQL as it is found: strict, behind PgBouncer, in another language or encoding."""

import json
import uuid
from contextlib import closing

import pytest

from tests.services import PASSWORD, PgBouncer, PostgreSQL, execute, refusal
from tests.stored import findings, store, value
from tests.work import finish_jobs
from votebound_models import jobs, runs
from votebound_models.database import Database, DatabaseDownError, open_database
from votebound_models.results import task_records
from votebound_scheduler.drive import drive_run


@pytest.fixture(scope="module")
def german():
    server = PostgreSQL(language="de_DE")
    yield server
    server.remove()


@pytest.fixture(params=["postgresql", "german"])
def server(request):
    return request.getfixturevalue(request.param)


def as_new_role(url, options="LOGIN"):
    name = f"role_{uuid.uuid4().hex}"
    execute(url, f"CREATE ROLE {name} {options} PASSWORD '{PASSWORD}'")
    return url.replace("//votebound:", f"//{name}:")


def error_of(url, sql="SELECT 1"):
    def run():
        with closing(Database(url)) as db, db.read() as connection:
            connection.exec_driver_sql(sql)

    return refusal(run)


def test_a_refused_connection_is_not_waited_for(server):
    url = server.url("postgres")
    for wrong in (
        url.replace(PASSWORD, f"not-{PASSWORD}"),
        url.replace(f":{PASSWORD}", ""),
        as_new_role(url, "NOLOGIN"),
        server.url("absent"),
        f"{url}?sslmode=require",  # this server has no certificate
        f"{url}?sslmode=maybe",
    ):
        assert not isinstance(error_of(wrong), DatabaseDownError), wrong


def test_the_other_server_speaks_german(german):
    assert "existiert nicht" in error_of(german.url("absent")).message


def test_a_statement_is_tried_again_only_if_its_code_says_that_may_help(server):
    url = server.url("postgres")
    timed_out = error_of(f"{url}?options=-c%20statement_timeout%3D200", "SELECT pg_sleep(9)")
    forbidden = error_of(as_new_role(url), "SELECT * FROM pg_authid")
    assert not isinstance(timed_out, DatabaseDownError)
    assert not isinstance(forbidden, DatabaseDownError)
    shut_down = error_of(url, "SELECT pg_terminate_backend(pg_backend_pid())")
    assert isinstance(shut_down, DatabaseDownError)
    for code, temporary in {"40P01": True, "53100": True, "54000": False, "25006": False}.items():
        error = error_of(url, f"DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$")
        assert isinstance(error, DatabaseDownError) == temporary


def test_a_server_that_is_full_or_down_is_waited_for(postgresql, german):
    full = as_new_role(postgresql.url("postgres"), "LOGIN CONNECTION LIMIT 0")
    assert isinstance(error_of(full), DatabaseDownError)
    german.stop()
    try:
        assert isinstance(error_of(german.url("postgres")), DatabaseDownError)
    finally:
        german.start()


def test_behind_pgbouncer(postgresql, usual):
    bouncer = PgBouncer(postgresql)
    try:
        url = bouncer.in_front_of(postgresql.new_database())
        for run in (usual.store(url), usual.store(url)):
            finish_jobs(url)
            assert findings(url, f"run = {run}") == usual.findings
        assert execute(url, "SHOW idle_in_transaction_session_timeout") == ("0",)
        assert execute(url, "SHOW tcp_user_timeout") == ("0",)
        assert execute(url, "SELECT COUNT(*) FROM pg_prepared_statements") == (0,)
        assert not isinstance(error_of(url.replace(PASSWORD, "wrong")), DatabaseDownError)
    finally:
        bouncer.remove()


def test_sql_ascii_keeps_any_name(postgresql, usual, tmp_path):
    url = postgresql.new_database(options="ENCODING 'SQL_ASCII' TEMPLATE template0")
    file = tmp_path / "投票.csv"
    file.write_text(usual.files[0].read_text().replace(",l", ",é判"), encoding="utf-8")
    store(url, [file], min_size=3)
    finish_jobs(url)
    assert value(url, "SELECT task FROM results WHERE status = 'done'") == "投票"
    assert {name[:2] for name in json.loads(value(url, "SELECT committee FROM results"))} == {"é判"}


def test_latin1_is_refused_by_name(postgresql):
    url = postgresql.new_database(options="ENCODING 'LATIN1' TEMPLATE template0")
    assert "encoding LATIN1" in refusal(lambda: open_database(url, create=True)).message
    assert execute(url, "SELECT to_regclass('vb_version')") == (None,)


@pytest.mark.parametrize("size", [0, 99, 100, 101, 300])
def test_an_input_is_read_back_in_pieces(postgresql, monkeypatch, size):
    """`python -m benchmarks.scaling input` does this at full size."""
    monkeypatch.setattr(jobs, "PIECE", 100)
    data = bytes(at % 251 for at in range(size))
    with closing(open_database(postgresql.url("postgres"), create=True)) as db:
        run = runs.create_run(db, "select", {}, None)
        runs.add_tasks(db, run, "large", {"fingerprint": "", "data": data}, [{"settings": {}}])
        [task] = task_records(db, run)
        assert jobs.task_data(db, task.id, "input") == data


def test_an_input_that_no_database_holds_fails_its_own_task(db, usual, monkeypatch):
    monkeypatch.setattr(runs, "LARGEST_INPUT", 100)
    store(db, usual.files[:1])
    assert "split the file" in value(db, "SELECT error FROM results WHERE status = 'failed'")


def test_an_input_that_cannot_be_read_fails_its_task_and_not_the_scheduler(postgresql, usual):
    url = postgresql.new_database()
    run, limited = store(url, usual.files[:1]), as_new_role(url)
    execute(url, "GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC")
    execute(url, "REVOKE ALL ON vb_input FROM PUBLIC")
    with closing(open_database(limited)) as db:
        drive_run(db, run, jobs=1, fork=True)
    assert "its input could not be read" in value(url, "SELECT error FROM results")
