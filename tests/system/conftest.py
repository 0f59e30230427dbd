import pytest

from tests.services import PASSWORD, PROGRAM, PostgreSQL, Process, Redis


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
