"""However the work is split and wherever it runs, the answers are those of `selection.select`."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests.services import execute, votebound, wait_until
from tests.stored import findings, rows, store, value
from tests.tables import codes, make_task, write_tasks
from tests.work import finish_jobs
from votebound.demo import message_task
from votebound_core.data.split import with_audit
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_core.stored import pack_task, result_from_json, result_to_json
from votebound_models import runs
from votebound_models.database import open_database
from votebound_models.results import stored_result, task_records
from votebound_scheduler.drive import drive_run
from votebound_scheduler.submit import MANY_FILES

ERRORS = np.linspace(0.15, 0.3, 7)


def made(errors=ERRORS, **options):
    return make_task(errors, **options)[0]


def messages():
    task, truth = message_task(items=500, gold=160)
    noise = np.random.default_rng(0).normal(size=(500, 3))
    return replace(task, embeddings=(noise + np.eye(3)[truth]).astype(np.float32))


@pytest.fixture(scope="module")
def cases():
    """By name: a task, its settings, and the result in one process."""
    three = Settings(min_size=3)
    cases = {
        "binary": (made(), three),
        "three classes": (made(ERRORS[:6], classes=3, missing=0.1), three),
        "plugin": (made(seed=1), Settings(method="pairwise", estimator="plugin")),
        "weighted": (made(classes=3, missing=0.5), Settings()),
        "quoted": (replace(made(gold=0, shared=0), stated_errors=tuple(ERRORS + 0.02)), three),
        "sampled": (
            made(np.linspace(0.3, 0.45, 16), items=11000, missing=0.2),
            Settings(method="joint", max_size=3),
        ),
        "grouped": (replace(made(gold=240), groups=np.arange(600) // 3), three),
        "all the evidence": (messages(), Settings()),
        "confidences and a search": (messages(), Settings(method="joint", max_size=3)),
        "cascade": (replace(made(), prices=tuple(np.arange(7.0, 0, -1))), Settings()),
    }
    return {name: (task, each, select(task, each)) for name, (task, each) in cases.items()}


def test_the_cases_are_what_they_are_called(cases):
    results = {name: result for name, (_, _, result) in cases.items()}
    assert results["weighted"].rule.method == "weighted"
    assert results["cascade"].rule.method == "cascade"
    rule = results["all the evidence"].rule
    assert rule.uses_text and rule.members_with_confidence and rule.embedding_size
    assert results["quoted"].quoted
    assert "sampled" in codes(results["sampled"])
    task, settings, grouped = cases["grouped"]
    assert grouped.certificate != select(replace(task, groups=None), settings).certificate


def answer(result):
    """All of a result but the number of programs solved, which depends on the split."""
    return result_to_json(result) | {"lps_solved": None}


def assert_same_answers(cases, location, job_size, **where):
    with closing(open_database(str(location), create=True)) as db:
        run = runs.create_run(db, "select", {}, job_size)
        for name, (task, settings, _) in cases.items():
            stored = {"fingerprint": "", "data": pack_task(with_audit(task, settings))}
            runs.add_tasks(db, run, name, stored, [{"settings": vars(settings)}])
        runs.start_run(db, run)
        drive_run(db, run, **where)
        records = task_records(db, run)
        assert [(record.task, record.error) for record in records] == [(n, None) for n in cases]
        for record, (_, _, wanted) in zip(records, cases.values(), strict=True):
            assert answer(result_from_json(stored_result(db, record.id))) == answer(wanted)
            assert record.notes == [note.text() for note in wanted.notes]
    chosen = f"SELECT task FROM frontier WHERE chosen = 1 AND run = {run}"
    assert value(location, chosen) == "cascade"


@pytest.mark.parametrize(("job_size", "fork"), [(None, False), (1, True), (7, True)])
def test_local_processes(cases, tmp_path, job_size, fork):
    small = {name: case for name, case in cases.items() if job_size != 1 or name != "sampled"}
    assert_same_answers(small, tmp_path / "test.db", job_size, jobs=2, fork=fork)


def test_a_short_search_is_one_job_and_stores_what_several_would(usual, db):
    whole, cut = (store(db, usual.files, job_size, min_size=3) for job_size in (None, 10**6))
    finish_jobs(db)
    jobs = [value(db, f"SELECT COUNT(*) FROM vb_job WHERE run_id = {run}") for run in (whole, cut)]
    assert jobs[0] == len(usual.files) < jobs[1]
    assert findings(db, f"run = {whole}") == findings(db, f"run = {cut}")


def test_many_files_are_stored_as_they_are_by_one_process(tmp_path):
    files = write_tasks(tmp_path / "tasks", MANY_FILES, labelers=3, items=40, gold=20)
    files[7].write_text("")
    alone, shared = tmp_path / "alone.db", tmp_path / "shared.db"
    store(alone, [tmp_path / "tasks"])
    votebound("select", tmp_path / "tasks", "--jobs", 2, "--detach", "--db", shared, status=1)
    tasks = "SELECT name, error, fingerprint FROM vb_task t LEFT JOIN vb_input i ON i.id = input_id"
    assert rows(shared, f"{tasks} ORDER BY t.id") == rows(alone, f"{tasks} ORDER BY t.id")
    assert value(shared, "SELECT task FROM results WHERE status = 'failed'") == "task7"


def test_two_celery_workers(cases, postgresql, redis, start):
    db = postgresql.new_database()
    for _ in range(2):
        start("worker", "--concurrency", 1, "--db", db, "--broker", redis.url)
    wait_until(lambda: execute(db, "SELECT to_regclass('vb_slot')")[0])
    wait_until(lambda: value(db, "SELECT COUNT(*) FROM vb_slot") == 2)
    for job_size in (None, 7):
        assert_same_answers(cases, db, job_size, broker=redis.url)
    assert value(db, "SELECT COUNT(DISTINCT holder) FROM vb_job") == 2
