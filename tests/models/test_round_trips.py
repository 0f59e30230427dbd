"""A job's end and the next claim go to the database together."""

from contextlib import closing

import numpy as np
import psycopg

from tests.stored import store, value
from tests.tables import write_tasks
from tests.work import runner_for
from votebound_core.committee import greedy
from votebound_core.committee.greedy import TIE, Candidate
from votebound_models import jobs
from votebound_models.database import open_database


def test_a_commit_that_claims_counts_once_and_is_one_message(db, tmp_path, monkeypatch):
    run = store(db, write_tasks(tmp_path / "tasks", 3, labelers=3, items=100, gold=50))
    with closing(open_database(db)) as database:
        first = jobs.claim(database, "slot", 3600)
        output = runner_for(database).run(first)
        statuses, execute = [], psycopg.Cursor.execute

        def noted(cursor, *arguments, **options):
            execute(cursor, *arguments, **options)
            statuses.append(cursor.connection.info.transaction_status.name)
            return cursor

        def end_and_claim():
            places = [(run, 99), (run, 0)]  # the first place has no job
            return jobs.end_and_claim(database, first, output, "slot", 3600, places, True)

        with monkeypatch.context() as patch:
            patch.setattr(psycopg.Cursor, "execute", noted)
            second, waiting = end_and_claim()
        assert statuses == ([] if database.is_sqlite else ["IDLE"])
        assert (second.name, second.attempt, waiting) == ("task1", 1, [run])
        third, waiting = end_and_claim()
        assert (third.name, waiting) == ("task2", [])
        assert end_and_claim() == (None, [])
    assert value(db, "SELECT COUNT(*) FROM vb_candidate") == len(output.candidates)
    assert value(db, "SELECT COUNT(*) FROM vb_labeler") == 3


def test_each_jobs_contenders_hold_the_winner_among_near_ties():
    random = np.random.default_rng(0)
    for _ in range(300):
        values = [None, *(0.2 + 0.4 * TIE * random.integers(8, size=11))]
        solved = [Candidate((0,), (0, 1, at), v) for at, v in enumerate(random.permutation(values))]
        bases = {(0,): random.choice([None, 0.2 + 1.5 * TIE, 0.2 + 3 * TIE])}
        parts = random.integers(3, size=len(solved))
        of_jobs = [
            [c for c, at in zip(solved, parts, strict=True) if at == job] for job in range(3)
        ]
        reported = [each for part in of_jobs for each in greedy.contenders(part)]
        assert greedy.winners(bases, greedy.contenders(reported)) == greedy.winners(bases, solved)
