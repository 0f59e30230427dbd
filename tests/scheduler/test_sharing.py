"""No task holds up the others: shares, huge iterations and time limits, on real databases."""

from contextlib import closing, suppress

import pytest

from tests.rig import is_gone
from tests.services import json_lines, votebound, wait_until
from tests.stored import findings, rows, store, value
from tests.tables import write_tasks
from tests.work import finish_jobs, runner_for
from votebound.status import waiting_for
from votebound_core.committee.greedy import Space, pair_count
from votebound_models import jobs
from votebound_models.database import open_database
from votebound_models.progress import announce_slot, run_progress
from votebound_models.runs import find_run
from votebound_models.values import SearchState
from votebound_scheduler import advance
from votebound_scheduler.drive import drive_run

ENDLESS = {"method": "joint", "shortlist": 0, "min_size": 13, "max_size": 13}


@pytest.fixture(scope="module")
def huge(tmp_path_factory):
    """A task whose search would take hours."""
    [file] = write_tasks(tmp_path_factory.mktemp("huge"), 1, labelers=300, items=400)
    return file.rename(file.with_stem("huge"))


def statuses(db):
    return [row["status"] for row in rows(db, "SELECT status FROM results ORDER BY task_id")]


def jobs_done_before_the_small_task_began(db):
    began = "SELECT MIN(started_at) FROM vb_job WHERE task_id = 2"
    return value(db, f"SELECT COUNT(*) FROM vb_job WHERE task_id = 1 AND ended_at < ({began})")


def test_a_small_run_passes_a_huge_one_on_a_worker_with_one_slot(
    huge, usual, postgresql, redis, start
):
    db = postgresql.new_database()
    where = ["--db", db, "--broker", redis.url]
    store(db, [huge], job_size=5000, **ENDLESS)
    start("worker", "--concurrency", 1, *where), start("scheduler", *where)
    wait_until(lambda: value(db, "SELECT COUNT(*) FROM vb_job") > 10)
    store(db, usual.files[:1], max_size=3)
    wait_until(lambda: statuses(db) == ["running", "done"])
    assert jobs_done_before_the_small_task_began(db) < advance.JOBS_IN_A_STEP


def test_a_small_task_passes_a_huge_one_of_its_run_on_one_local_slot(huge, usual, tmp_path):
    db = tmp_path / "test.db"
    run = store(db, [huge, usual.files[0]], job_size=5000, **ENDLESS | {"min_size": 5})

    def watch():
        if statuses(db) == ["running", "done"]:
            raise KeyboardInterrupt
        assert (
            value(db, "SELECT COUNT(*) FROM vb_job WHERE status = 'done'") < advance.JOBS_IN_A_STEP
        )

    with closing(open_database(str(db))) as database, suppress(KeyboardInterrupt):
        drive_run(database, run, jobs=1, watch=watch, fork=True)
    assert statuses(db) == ["running", "done"]


def test_a_huge_iteration_is_queued_a_part_at_a_time(huge, tmp_path):
    db = tmp_path / "test.db"
    store(db, [huge], job_size=1, **ENDLESS)  # thirteen million jobs in its first iteration
    finish_jobs(db, until=lambda job: True)
    assert value(db, "SELECT COUNT(*) FROM vb_job") == 1 + advance.JOBS_IN_A_STEP


def test_an_iteration_in_several_parts_finds_the_same(usual, db, monkeypatch):
    monkeypatch.setattr(advance, "JOBS_IN_A_STEP", 2)
    usual.store(db)
    finish_jobs(db)
    assert findings(db) == usual.findings


def bases_in_a_job(labelers, size, pair_seconds=1e-5):
    space = Space(labelers, 1, 13)
    job_size = advance._job_size(SearchState(space, (), pair_seconds, size), bases=labelers)
    return job_size / pair_count(space, size - 2)


def test_a_short_iteration_is_cut_evenly_for_several_cores_and_a_tiny_one_is_not():
    assert bases_in_a_job(50, 5) == 25  # all 50 would fit in one job of the usual length
    assert bases_in_a_job(50, 5, pair_seconds=1e-6) == 50


def test_only_a_long_base_is_cut():
    assert bases_in_a_job(64, 9) >= 1
    assert bases_in_a_job(64, 9).is_integer()
    assert bases_in_a_job(300, 13) < 0.1


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_job_that_hangs_in_native_code_fails_its_own_task(on_cluster, rig, usual, request):
    where = ["--db", rig.folder / "test.db", "--jobs", 1]
    if on_cluster:
        db, redis = map(request.getfixturevalue, ["postgresql", "redis"])
        where = ["--db", db.new_database(), "--broker", redis.url]
        rig.start("worker", "--concurrency", 1, "--lease", 3, *where)
    rig.order("hang", "task0")
    process = rig.start("select", *usual.arguments, "--job-timeout", 5, "--json", *where)
    assert process.wait() == 1
    lines = json_lines(process.stdout)
    assert [line["status"] for line in lines] == ["failed", "done", "done"]
    assert "its search job ran for longer than the limit of 5 s" in lines[0]["error"]
    _, hung = rig.notes("started", task="task0")  # no second attempt, and no other job of its
    assert is_gone(hung["pid"])
    rig.order("hang", None)
    votebound("retry", "--job-timeout", 500, *where)
    assert value(where[1], "SELECT job_timeout FROM runs") == 500
    assert findings(where[1]) == usual.findings


def test_cancelling_a_run_frees_the_slot_of_its_job(rig, usual, postgresql, redis):
    db = postgresql.new_database()
    where = ["--db", db, "--broker", redis.url]
    rig.order("gate")
    usual.store(db)
    rig.start("worker", "--concurrency", 1, "--lease", 3, *where), rig.start("scheduler", *where)
    held = rig.held()
    votebound("cancel", "--db", db)
    wait_until(lambda: is_gone(held["pid"]))


def test_status_says_what_a_run_waits_for(db, usual):
    first, second = store(db, usual.files[:1]), store(db, usual.files[1:2])
    with closing(open_database(db)) as database:

        def awaited(run):
            return waiting_for(find_run(database, run), run_progress(database, run))

        assert awaited(first)[0] == "worker"
        announce_slot(database, "slot", "worker", 3600, None)
        assert awaited(first)[0] == "broker"
        job = jobs.claim(database, "slot", 3600)
        assert awaited(first)[0] == "jobs"
        assert "task0" in awaited(first)[1]
        assert awaited(second)[0] == "slot"
        assert f"run {first}" in awaited(second)[1]
        jobs.record_end(database, job, runner_for(database).run(job))
        assert awaited(first)[0] == "scheduler"


def test_slow_steps_do_not_keep_the_scheduler_from_its_workers(tmp_path, monkeypatch):
    store(db := tmp_path / "v.db", write_tasks(tmp_path / "tasks", 3))
    monkeypatch.setattr(advance, "SECONDS_AT_ONCE", -1)
    with closing(open_database(str(db))) as database:
        while job := jobs.claim(database, "test:1", 3600):
            jobs.record_end(database, job, runner_for(database).run(job))
        assert [advance.advance_ready(database, None) for _ in range(4)] == [3, 2, 1, 0]
