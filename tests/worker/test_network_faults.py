"""Packets are lost without a reset, between hosts that are 20 ms apart."""

import sys
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.network import ROUND_TRIP, Network, NoNetworkError, cut
from tests.services import PostgreSQL, Redis, execute, json_lines, wait_until
from tests.stored import findings, is_finished, rows, store, value

# So that silence is noticed after 3 s.
IMPATIENT = "?connect_timeout=4&keepalives_idle=1&keepalives_interval=1&tcp_user_timeout=3000"
# In the midst of a statement, the server does not count a client as idle in its transaction.
LOCKER = """
import sys, time
from votebound_models.database import Database

with Database(sys.argv[1]).write() as connection:
    began = time.monotonic()
    connection.exec_driver_sql("UPDATE things SET number = 2")
    print(time.monotonic() - began, flush=True)
    with connection.connection.cursor().copy("COPY things FROM STDIN"):
        print("locked", file=sys.stderr, flush=True)
        time.sleep(600)
"""
WAITER = """
import sys
from votebound_models.database import Database, retry_while_down

def update():
    with Database(sys.argv[1]).write() as connection:
        connection.exec_driver_sql("UPDATE things SET number = number + 10")

retry_while_down(update)
"""


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with ExitStack() as stack:
        try:
            network = Network(stack)
            hosts = SimpleNamespace(postgresql=network.server(), redis=network.server())
            hosts.scheduler, hosts.user, hosts.first, hosts.second = (
                network.host() for _ in range(4)
            )
        except NoNetworkError as error:
            pytest.skip(f"network namespaces cannot be made here (they need root): {error}")
        hosts.server = PostgreSQL(host=hosts.postgresql)
        stack.callback(hosts.server.remove)
        yield hosts


class Cluster:
    def __init__(self, hosts, rig, usual, redis):
        self.hosts, self.rig, self.usual = hosts, rig, usual
        name = f"test_{uuid.uuid4().hex}"
        self.db = hosts.server.new_database(name)
        self.remote_db = hosts.server.network_url(name) + IMPATIENT
        self.where = ["--db", self.remote_db, "--broker", redis.url]

    def worker(self, host, lease):
        options = ["--concurrency", 1, "--lease", lease, *self.where]
        return self.rig.start("worker", *options, host=host)

    def scheduler(self):
        return self.rig.start("scheduler", *self.where, host=self.hosts.scheduler)

    def store(self):
        return store(self.db, self.usual.files[:1], job_size=10, min_size=3)

    def job(self, held):
        [row] = rows(self.db, f"SELECT * FROM vb_job WHERE id = {held['job']}")
        return row

    def ends_as_usual(self, run):
        wait_until(lambda: is_finished(self.db), what="the run's end")
        assert findings(self.db, f"run = {run}") == findings(self.usual.db, "task = 'task0'")


@pytest.fixture
def cluster(hosts, rig, usual, tmp_path):
    redis = Redis(tmp_path, host=hosts.redis)
    rig.order("gate")
    yield Cluster(hosts, rig, usual, redis)
    redis.stop()


def test_a_worker_loses_postgresql_and_returns_after_its_lease(cluster, hosts, rig):
    run = cluster.store()
    first, _ = cluster.worker(hosts.first, lease=4), cluster.scheduler()
    rig.held()
    rig.order("gate")  # for the next job, which needs nothing more from the database
    rig.open_gate()
    [held] = wait_until(lambda: rig.notes("held")[1:])
    with cut([hosts.first], [hosts.postgresql]):
        rig.open_gate()  # the job ends with nowhere to commit
        second = cluster.worker(hosts.second, lease=3600)
        first.says("Waiting for database")
        cluster.ends_as_usual(run)
        assert cluster.job(held)["attempts"] == 2
        second.kill()
    # Its one slot can take another job only after it has tried to commit the old one.
    later = cluster.store()
    taken = f"SELECT MAX(attempts) FROM vb_job WHERE run_id = {later}"
    wait_until(lambda: value(cluster.db, taken))
    assert len(rig.notes("ended", job=held["job"])) == 2
    assert findings(cluster.db, f"run = {run}") == findings(cluster.usual.db, "task = 'task0'")


def test_redis_alone_is_cut_off(cluster, hosts, rig):
    run = cluster.store()
    worker, scheduler = cluster.worker(hosts.first, lease=3600), cluster.scheduler()
    held = rig.held()
    with cut([hosts.redis], [hosts.first, hosts.scheduler]):
        rig.open_gate()
        wait_until(lambda: cluster.job(held)["status"] == "done")
        scheduler.says("Waiting for broker")
        worker.says("Connection to broker lost")
    cluster.ends_as_usual(run)
    assert value(cluster.db, "SELECT MAX(attempts) FROM vb_job") == 1


def test_a_worker_a_scheduler_and_a_waiting_select_lose_both_servers(cluster, hosts, rig, usual):
    store(cluster.db, [])  # makes the tables, which takes many round trips
    options = [usual.files[0], *usual.arguments[1:], "--json", *cluster.where]
    select = rig.start("select", *options, host=hosts.user)
    services = [cluster.worker(hosts.first, lease=3600), cluster.scheduler()]
    rig.held()
    services[1].says("Scheduler: database")
    with cut([hosts.first, hosts.scheduler, hosts.user], [hosts.postgresql, hosts.redis]):
        rig.open_gate()
        for process in (select, *services):
            process.says("Waiting for")
    assert select.wait() == 0
    assert [line["status"] for line in json_lines(select.stdout)] == ["done"]
    cluster.ends_as_usual(2)
    assert all(service.is_alive() for service in services)


def test_a_client_that_is_cut_off_loses_its_locks_and_does_not_hang(hosts, start):
    db, remote = hosts.server.new_database("locks"), hosts.server.network_url("locks") + IMPATIENT
    execute(db, "CREATE TABLE things AS SELECT 1 AS number")
    python = [*hosts.first.prefix, sys.executable, "-c"]
    locker = start(LOCKER, remote, program=python)
    locker.says("locked")
    assert float(locker.stdout) >= ROUND_TRIP  # the delay is real
    waiter = start(WAITER, remote, program=python)
    others = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = 'locks' AND client_port > 0"
    wait_until(lambda: execute(db, f"{others} AND wait_event_type = 'Lock'") == (1,))
    with cut([hosts.first], [hosts.postgresql]):
        waiter.says("Waiting for database")
        wait_until(lambda: execute(db, others) == (0,), 30, "the server to end both sessions")
    assert waiter.wait() == 0
    assert execute(db, "SELECT number FROM things") == (11,)
