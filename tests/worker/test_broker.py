"""Redis with TLS, and Redis that refuses us."""

import subprocess
from contextlib import closing

import pytest
import redis as redis_py

from tests.services import PASSWORD, Redis, refusal, votebound, wait_until
from tests.stored import findings, is_finished
from votebound_core.errors import InputError
from votebound_scheduler.drive import check_broker
from votebound_worker.broker import BrokerDownError, BrokerError, WakeQueue


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two self-signed certificates for 127.0.0.1: the server's, and another."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("server", "other"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -out {name} -keyout {name}.key"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secure(certificates):
    """The URL of a Redis whose certificate no authority has signed."""
    files = ["--tls-cert-file", "server", "--tls-key-file", "server.key"]
    clients = ["--tls-ca-cert-file", "other", "--tls-auth-clients", "optional"]
    server = Redis(certificates, *files, *clients)
    yield f"rediss://:{PASSWORD}@127.0.0.1:{server.tls_port}/0"
    server.stop()


def is_refused(url, words):
    error = refusal(lambda: check_broker(url))
    assert words in error.message
    return type(error) is BrokerError


def test_a_certificate_is_verified_unless_the_url_says_otherwise(secure, certificates):
    trusting = f"{secure}?ssl_ca_certs={certificates}/server"
    by_another_name = trusting.replace("127.0.0.1", "localhost")
    assert is_refused(secure, "certificate verify failed")
    assert is_refused(f"{secure}?ssl_ca_certs={certificates}/other", "certificate verify failed")
    assert is_refused(by_another_name, "mismatch")
    check_broker(trusting)
    check_broker(f"{trusting}&ssl_cert_reqs=CERT_REQUIRED")
    check_broker(f"{by_another_name}&ssl_check_hostname=false")
    check_broker(f"{secure}?ssl_cert_reqs=none")
    check_broker(
        f"{trusting}&ssl_certfile={certificates}/other&ssl_keyfile={certificates}/other.key"
    )


@pytest.mark.parametrize(
    "option",
    [
        "ssl_cert_reqs=require",
        "ssl_check_hostname=no",
        "ssl_ca_certs=absent.pem",
        f"ssl_cert_reqs=none?password={PASSWORD}",
        f"ssl_keyfile={__file__}",
    ],
    ids=range(5),
)
def test_a_wrong_tls_option_is_named(secure, option):
    error = refusal(lambda: check_broker(f"{secure}?{option}"))
    assert isinstance(error, InputError)
    assert error.message.startswith(option.partition("=")[0])


def test_a_run_over_tls_on_a_worker_that_spawns_its_processes(
    secure, certificates, postgresql, usual, rig
):
    db, trusting = postgresql.new_database(), f"{secure}?ssl_ca_certs={certificates}/server"
    usual.store(db)
    where = ["--db", db, "--broker", trusting]
    worker = rig.start("worker", "--concurrency", 1, *where, RIG_SPAWN="yes")
    votebound("resume", *where)
    assert is_finished(db)
    assert findings(db) == usual.findings
    assert len(rig.notes("spawned")) == 1
    worker.popen.terminate()
    assert worker.wait() == 0


def test_a_refusal_is_told_from_an_outage(redis):
    assert is_refused(redis.url.replace(PASSWORD, f"not-{PASSWORD}"), "password")
    assert is_refused(redis.url.replace(f":{PASSWORD}@", ""), "uthenticat")
    assert is_refused(f"{redis.url[:-1]}99", "out of range")
    with closing(WakeQueue(redis.url)) as queue:
        queue.top_up(3, "")
        queue.top_up(2, "")
        assert queue.count() == 3
        redis.stop()
        assert isinstance(refusal(queue.count), BrokerDownError)


@pytest.mark.parametrize("service", ["worker", "scheduler"])
def test_a_service_exits_on_a_wrong_password(service, redis, tmp_path):
    wrong = redis.url.replace(PASSWORD, f"not-{PASSWORD}")
    done = votebound(service, "--broker", wrong, "--pulse", "health", cwd=tmp_path, status=2)
    assert "password" in done.stderr
    assert not (tmp_path / "health").exists()


def test_a_worker_exits_when_the_password_changes(redis, start, tmp_path):
    health = tmp_path / "health"
    options = ["--concurrency", 1, "--lease", 1, "--pulse", health]
    worker = start("worker", "--broker", redis.url, *options)
    wait_until(health.exists)
    with redis_py.Redis.from_url(redis.url) as client:
        client.config_set("requirepass", "another")
        client.client_kill_filter(_type="normal")
    assert worker.wait() == 2
    assert "error: broker" in worker.stderr


def test_redis_is_a_replica_for_a_while(redis, postgresql, usual, rig):
    db = postgresql.new_database()
    where = ["--db", db, "--broker", redis.url]
    worker = rig.start("worker", "--concurrency", 1, *where)
    scheduler = rig.start("scheduler", *where)
    wait_until(lambda: "cmd=brpop" in redis.ask("CLIENT", "LIST"))
    with redis.demoted():
        usual.store(db)
        scheduler.says("Waiting for broker")
        wait_until(lambda: worker.stderr.count("broker lost") > 1 or not worker.is_alive())
    wait_until(lambda: is_finished(db) or not worker.is_alive())
    assert findings(db) == usual.findings
    assert "Deprecation" not in worker.stderr
