"""The views `labels` and `labelers`, on both databases."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import votebound
from tests.models.test_query import CHANGED
from tests.services import PgBouncer, execute
from tests.stored import rows, value
from tests.tables import make_frame
from tests.work import finish_jobs, runner_for
from votebound_models import bulk, jobs, runs
from votebound_models import rows as packing
from votebound_models.database import DatabaseDownError
from votebound_scheduler.drive import drive_run

VOTES, _ = make_frame([0.1, 0.2, 0.8, 0.3], items=300, missing=0.2)
COUNT = "SELECT COUNT(*) FROM vb_label"


def finished(db, tasks=VOTES, **options):
    run = votebound.select(tasks, db, detach=True, **{"method": "weighted", **options})
    finish_jobs(db)
    return run


def stored_labels(db, run):
    sql = f"SELECT id, prediction, source, probability FROM labels WHERE run = {run.id}"
    return rows(db, f"{sql} ORDER BY position")


def test_the_labels_are_those_of_the_file_whenever_they_are_stored(db, monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_ROWS", 7)
    later = finished(db)
    assert value(db, COUNT) == 0
    at_once = votebound.select(VOTES, db, method="weighted", store_labels=True, detach=True)
    drive_run(at_once.database, at_once.id, jobs=1)
    assert value(db, COUNT) == len(VOTES)
    wanted = later.labels().to_dict("records")
    assert {row["source"] for row in wanted} >= {"gold", "vote"}
    for run in (later, at_once) * 2:
        run.results(store_labels=True)
        assert stored_labels(db, run) == wanted
    later.delete()
    assert value(db, COUNT) == len(VOTES)
    assert stored_labels(db, at_once) == wanted


def test_only_finished_tasks_of_the_name_get_labels(db):
    run = votebound.select(dict.fromkeys("abc", VOTES), db, method="weighted", detach=True)
    finish_jobs(db, until=lambda job: job.name == "b")
    tasks = "SELECT DISTINCT task FROM labels ORDER BY task"
    run.store_labels("b")
    assert rows(db, tasks) == [{"task": "b"}]
    run.store_labels()
    assert rows(db, tasks) == [{"task": "a"}, {"task": "b"}]
    sizes = rows(db, "SELECT items, labelers, gold_rows, seconds FROM results WHERE task = 'c'")
    assert sizes == [{"items": 300, "labelers": 4, "gold_rows": 120, "seconds": None}]


def test_a_study_has_no_labels(tmp_path):
    table, truth = make_frame([0.1, 0.2, 0.3], items=200)
    run = votebound.study(table.assign(label=truth), tmp_path / "db", detach=True)
    with pytest.raises(votebound.InputError, match="is a study"):
        run.store_labels()


def test_ids_stay_text(db):
    long = np.random.default_rng(0).bytes(10_000).hex()  # too long for an index of PostgreSQL
    kept = ["007", "7", "1e3", r"\N", "a\tb", "a\nb", r"\.", "'); --", "%s ?", "naïve 😀", long]
    escaped = {"a\0b": r"a\x00b", "a?b": "a?b"}
    ids = [*kept, *escaped, *VOTES["id"]][: len(VOTES)]
    table = VOTES.assign(id=pd.Series(ids, dtype=object))
    found = [row["id"] for row in stored_labels(db, finished(db, table, store_labels=True))]
    assert found == [escaped.get(each, each) for each in ids]


def test_lone_surrogates_are_stored(db):
    run = finished(db)
    [record] = run.tasks()
    task = run.input(record)
    task = replace(task, ids=("a\udcfe", "a\udcff", *task.ids[2:]))
    bulk.add_labels(
        run.database, record.id, packing.pack_labels(record.id, run.result(record).rule, task)
    )
    assert [row["id"] for row in stored_labels(db, run)[:2]] == [r"a\udcfe", r"a\udcff"]


def test_a_failure_halfway_stores_no_label(db, monkeypatch):
    run = finished(db)

    def interrupted(blocks):
        yield next(packing.unpacked(blocks))
        if db.startswith("postgresql"):
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            execute(
                db, f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}"
            )
        else:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises((DatabaseDownError, KeyboardInterrupt)):
        patch.setattr(packing, "BLOCK_ROWS", 100)
        patch.setattr(bulk, "unpacked", interrupted)
        run.store_labels()
    assert value(db, COUNT) == 0
    run.store_labels()
    assert value(db, COUNT) == len(VOTES)


def test_several_may_store_the_labels_at_once_and_none_after_a_delete(db):
    run = finished(db)
    [record] = run.tasks()
    labels = packing.pack_labels(record.id, run.result(record).rule, run.input(record))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: bulk.add_labels(run.database, record.id, labels), range(3)))
    assert value(db, COUNT) == len(VOTES)
    run.delete()
    bulk.add_labels(run.database, record.id, labels)
    assert value(db, COUNT) == 0


def test_a_job_that_is_done_again_stores_its_rows_once(db):
    run = votebound.select(VOTES, db, method="weighted", store_labels=True, detach=True)
    job = jobs.claim(run.database, "slot", 3600)
    outcome = runner_for(run.database).run(job)
    for _ in range(2):
        jobs.record_end(run.database, job, outcome)
    assert value(db, COUNT) == len(VOTES)
    assert not rows(db, "SELECT task FROM labels UNION SELECT task FROM labelers")  # not yet done
    runs.take_over(run.database, run.record)
    finish_jobs(db)
    assert value(db, "SELECT COUNT(*) FROM labels") == len(VOTES)
    assert value(db, "SELECT COUNT(*) FROM labelers") == 4


def test_labels_go_through_pgbouncer(postgresql):
    bouncer = PgBouncer(postgresql)
    try:
        db = bouncer.in_front_of(postgresql.new_database())
        with closing((run := finished(db, store_labels=True)).database):
            assert stored_labels(db, run) == run.labels().to_dict("records")
    finally:
        bouncer.remove()


def test_postgresql_joins_labels_by_id_before_it_has_statistics(postgresql):
    db = postgresql.new_database()
    for _ in range(2):
        finished(db)
    many = "SELECT t.id, n, n::text, 'ham', 'vote', 1 FROM vb_task t, generate_series(1, 20000) n"
    execute(db, f"INSERT INTO vb_label {many}")
    [plan] = execute(db, f"EXPLAIN (FORMAT YAML) {CHANGED}")
    assert re.search(
        r" Cond: .*\(id = l\w*\.id\)|(Hash|Merge) Cond: .*\(l\w*\.id = l\w*\.id\)", plan
    )


def test_the_labelers_figures_are_those_of_their_votes(db):
    on_gold = VOTES["label"].notna()
    table = VOTES.assign(unseen=VOTES["l0"].mask(on_gold))
    run = finished(db, table)
    found = {row["labeler"]: row for row in rows(db, "SELECT * FROM labelers")}
    unseen = found.pop("unseen")
    assert (unseen["error"], unseen["error_low"], unseen["error_high"]) == (None, 0, 1)
    assert list(found) == ["l0", "l1", "l2", "l3"]
    disputed = table[[*found, "unseen"]].nunique(axis=1) > 1
    for name, row in found.items():
        cast = table[name].notna()
        wrong = (table[name] != table["label"])[cast & on_gold]
        test = binomtest(int(wrong.sum()), len(wrong))
        assert (row["gold_errors"], row["gold_votes"]) == (test.k, test.n)
        figures = [row[key] for key in ("coverage", "conflict", "error", "error_low", "error_high")]
        wanted = [cast.mean(), (cast & disputed).mean(), test.statistic, *test.proportion_ci()]
        assert figures == pytest.approx(wanted)
    assert found["l0"]["weight"] > found["l3"]["weight"] > 0 > found["l2"]["weight"]
    assert value(db, "SELECT SUM(member) FROM labelers") == len(run.tasks()[0].committee)
