"""Real Redis and PostgreSQL servers, and votebound processes, on loopback or a test network."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.network import THIS_MACHINE
from votebound_core.errors import VoteboundError

PASSWORD = "s3cret-word"  # so that every test can see that it is never printed
PROGRAM = [sys.executable, "-m", "votebound"]
SERVER_USER = "postgres" if os.geteuid() == 0 else None  # the servers refuse to run as root


def wait_until(condition, seconds=120, what="the condition"):
    """Return the first true value of `condition()`. The limit is a guard, not a measure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return value


def free_port():
    """One below those that the system hands to clients, so it stays free across a restart."""
    while True:
        port = 15000 + secrets.randbelow(15000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def clean_environment(**extra):
    kept = {key: value for key, value in os.environ.items() if not key.startswith("VOTEBOUND_")}
    return kept | extra


def votebound(*arguments, cwd=None, status=0, **environment):
    """Run a command to its end, and check its exit status."""
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)],
        cwd=cwd,
        env=clean_environment(**environment),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Process:
    """A background process in a group of its own, with its output in files."""

    def __init__(self, command, folder, **environment):
        stem = Path(folder, uuid.uuid4().hex[:8])
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=clean_environment(**environment),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid, self._killed = self.popen.pid, False

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait(self):
        """Its exit status, once it has ended."""
        return self.popen.wait(timeout=120)

    def says(self, words):
        wait_until(lambda: words in self.stderr or not self.is_alive(), what=repr(words))
        assert words in self.stderr, self.stderr

    def is_alive(self):
        return self.popen.poll() is None

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        if not self._killed:  # by a second time, the group's number may be another's
            self.signal_all(signal.SIGKILL)
            self.popen.wait()
            self._killed = True


class Redis:
    def __init__(self, folder, *tls, host=THIS_MACHINE):
        """With the `tls` options, it takes TLS connections too, on `tls_port`."""
        self._folder, self.port, self.tls_port = folder, free_port(), free_port()
        self.host, self.url = host, f"redis://:{PASSWORD}@{host.address}:{self.port}/0"
        self._options = ["--port", self.port, *(tls and ["--tls-port", self.tls_port, *tls])]
        self.start()

    def start(self):
        """Start it empty."""
        options = ["--bind", self.host.address, "--save", "", "--requirepass", PASSWORD]
        command = [*self.host.prefix, _program("redis-server"), *self._options, *options]
        self.process = Process(command, self._folder)
        wait_until(lambda: self.ask("PING") == "PONG", what="Redis")

    def stop(self):
        self.process.kill()

    def keys(self, pattern):
        return self.ask("KEYS", pattern).split()

    @contextmanager
    def demoted(self):
        """Make it a replica for a while, as a failover does. It follows itself."""
        assert self.ask("REPLICAOF", self.host.address, self.port) == "OK"
        yield
        assert self.ask("REPLICAOF", "NO", "ONE") == "OK"

    def ask(self, *words):
        client = [_program("redis-cli"), "-h", self.host.address, "-p", self.port, "-a", PASSWORD]
        command = map(str, [*self.host.prefix, *client, *words])
        return subprocess.run(list(command), capture_output=True, text=True).stdout.strip()


class PostgreSQL:
    def __init__(self, durable=False, language=None, host=THIS_MACHINE):
        self._folder, self.port = _server_folder(in_memory=not durable), free_port()
        self.host = host
        self._options = f"-p {self.port} -h {host.address} -k {self._folder} -N 200"
        self._options += "" if durable else " -F"
        self._environment = None
        if language:  # its locale need not be installed
            self._run("localedef", "-i", language, "-f", "UTF-8", f"./{language}.UTF-8")
            self._environment = os.environ | {"LOCPATH": str(self._folder), "LANGUAGE": ""}
            self._options += f" -c lc_messages={language}.UTF-8"
        (self._folder / "password").write_text(PASSWORD)
        login = ["-U", "votebound", "-A", "scram-sha-256", "--pwfile", "password"]
        self._run("initdb", "-D", "data", "-N", "-E", "UTF8", "--no-locale", *login)
        with (self._folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        self.start()

    def url(self, name):
        """For this process, which reaches a server on another host only by its socket file."""
        if self.host is THIS_MACHINE:
            return self.network_url(name)
        return f"postgresql://votebound:{PASSWORD}@/{name}?host={self._folder}&port={self.port}"

    def network_url(self, name):
        return f"postgresql://votebound:{PASSWORD}@{self.host.address}:{self.port}/{name}"

    def new_database(self, name=None, options=""):
        name = name or f"test_{uuid.uuid4().hex}"
        execute(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self):
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", self._options)

    def stop(self):
        """Stop it as a crash would."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def remove(self):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def _run(self, name, *arguments):
        as_user = ["setpriv", "--reuid", SERVER_USER] if SERVER_USER else []
        command = [*self.host.prefix, *as_user, _program(name), *arguments]
        where = {"cwd": self._folder, "env": self._environment}
        subprocess.run(command, **where, check=True, capture_output=True)


class PgBouncer:
    """In transaction mode, with one server connection for all clients of a database."""

    def __init__(self, postgresql):
        self._folder, self.port = _server_folder(in_memory=False), free_port()
        self._behind = postgresql.port
        (self._folder / "users").write_text(f'"votebound" "{PASSWORD}"\n')
        (self._folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgresql.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        as_user = ["-u", SERVER_USER] if SERVER_USER else []
        self._process = Process([_program("pgbouncer"), *as_user, "ini"], self._folder)
        self._process.says("process up")

    def in_front_of(self, url):
        return url.replace(f":{self._behind}/", f":{self.port}/")

    def remove(self):
        self._process.kill()
        shutil.rmtree(self._folder)


def execute(url, sql):
    """Run SQL on PostgreSQL as another program would, and return its first row, if any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchone() if cursor.description else None


def _server_folder(in_memory):
    # Each database is hundreds of files, which a disk is slow to make and to remove.
    roomy = in_memory and Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 4e9
    folder = Path(tempfile.mkdtemp(prefix="votebound-pg-", dir="/dev/shm" if roomy else None))
    if SERVER_USER:
        shutil.chown(folder, SERVER_USER)
    return folder


def _program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*debian, os.environ["PATH"], "/usr/sbin"]))
    if not found:
        raise RuntimeError(f"{name} is missing: run tests/install-programs.sh")
    return found


def refusal(action):
    """Return the error that `action()` raises, having checked that it holds no password."""
    with pytest.raises(VoteboundError) as caught:
        action()
    assert PASSWORD not in str(caught.value)
    return caught.value
