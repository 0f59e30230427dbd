"""How long it takes to store a task's labels, and to answer the questions of docs/storage.md."""

import argparse
import os
import re
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

import votebound
from tests.services import PgBouncer, PostgreSQL
from tests.stored import rows, value
from tests.tables import make_frame

PAGE = (Path(__file__).parents[1] / "docs" / "storage.md").read_text()


def votes(items: int) -> pd.DataFrame:
    """Five labelers' votes. The ids are in no order, which is hardest on an index."""
    table, _ = make_frame([0.1, 0.15, 0.2, 0.25, 0.3], items=items, gold=200)
    numbers = np.random.default_rng(0).integers(2**62, size=items)
    return table.assign(id=[f"item-{number:016x}" for number in numbers])


def cpu_seconds(server: PostgreSQL | None) -> float:
    """Of this process and its past children, and of the server with all its processes."""
    own = sum(os.times()[:4])
    while server:
        first = psutil.Process(server.pid)
        with suppress(psutil.NoSuchProcess):  # its time has just passed to the first process
            return own + sum(sum(each.cpu_times()[:4]) for each in [first, *first.children()])
    return own


@contextmanager
def timed(what: str, server: PostgreSQL | None):
    began, before = time.perf_counter(), cpu_seconds(server)
    yield
    seconds, cpu = time.perf_counter() - began, cpu_seconds(server) - before
    print(f"  {what}: {seconds:.2f} s ({cpu:.2f} s of CPU)", flush=True)


def measure(table: pd.DataFrame, db: str, server: PostgreSQL | None) -> None:
    options = {"tasks": {"task0": table}, "db": db, "method": "weighted", "jobs": 1}
    with timed("select", server):
        run = votebound.select(**options)
    with timed("storing its labels afterwards", server):
        run.store_labels()
    with timed("select --store-labels", server):
        votebound.select(**options, seed=1, store_labels=True)
    assert value(db, "SELECT COUNT(*) FROM labels") == 2 * len(table)
    questions = dict(re.findall(r"^(.*?\?).*\n\n```sql\n([^`]*FROM labels[^`]*)", PAGE, re.M))
    one = f"SELECT * FROM labels WHERE run = 1 AND id = '{table['id'].iloc[-1]}'"
    for question, sql in (questions | {"What is one item's label?": one}).items():
        with timed(question, server):
            rows(db, sql)
    with timed("deleting a run", server):
        run.delete()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgresql", "pgbouncer"])
    options = parser.parse_args()
    table = votes(options.items)
    for kind in [options.only] if options.only else ["sqlite", "postgresql", "pgbouncer"]:
        print(f"{options.items:,} labels, {kind}")
        with ExitStack() as stack:
            server, db = None, f"{stack.enter_context(TemporaryDirectory())}/labels.db"
            if kind != "sqlite":
                server = PostgreSQL(durable=True)
                stack.callback(server.remove)
                db = server.new_database()
            if kind == "pgbouncer":
                bouncer = PgBouncer(server)
                stack.callback(bouncer.remove)
                db = bouncer.in_front_of(db)
            measure(table, db, server)


if __name__ == "__main__":
    main()
