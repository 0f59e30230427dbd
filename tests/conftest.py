import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.rig import Rig
from tests.services import PASSWORD, PROGRAM, PostgreSQL, Process, Redis, votebound
from tests.stored import findings, store
from tests.tables import write_tasks

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public vote tables, which is not part of the repository."""
    folder = os.environ.get("VOTEBOUND_DATA")
    if not folder or not Path(folder, "votes").is_dir():
        pytest.skip("set VOTEBOUND_DATA to the folder of public vote tables")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def postgresql():
    server = PostgreSQL()
    yield server
    server.remove()


@pytest.fixture
def redis(tmp_path):
    server = Redis(tmp_path)
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """The location of an empty database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def start(tmp_path):
    """Start votebound commands in the background. They end with the test."""
    started = []

    def start(*arguments, program=PROGRAM, **environment):
        started.append(Process([*program, *arguments], tmp_path, **environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
    for process in started:
        assert PASSWORD not in process.stdout + process.stderr


@pytest.fixture
def rig(tmp_path):
    """Like `start`, for processes whose jobs can be held or poisoned."""
    rig = Rig(tmp_path)
    yield rig
    rig.close()
    for process in rig.processes:
        assert PASSWORD not in process.stdout + process.stderr
        assert "Traceback" not in process.stderr


@pytest.fixture(scope="session")
def usual(tmp_path_factory):
    """A small run of many jobs: its input, ways to submit it, and what it finds undisturbed."""
    folder = tmp_path_factory.mktemp("usual")
    files = write_tasks(folder / "tasks", 3, labelers=6, items=300)
    arguments = [folder / "tasks", "--min-size", 3, "--job-size", 10]
    votebound("select", *arguments, "--jobs", 1, cwd=folder)
    return SimpleNamespace(
        files=files,
        arguments=arguments,
        store=lambda db: store(db, files, job_size=10, min_size=3),
        db=folder / "votebound.db",
        findings=findings(folder / "votebound.db"),
    )


@pytest.fixture
def one_class_is_fine(monkeypatch):
    """Let a review go on where the commonest class alone would meet its target."""
    from votebound_core.review.planning import Forecast

    monkeypatch.setattr(Forecast, "minority_share", lambda _: (0, 1.0))
