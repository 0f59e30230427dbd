"""How a cluster scales, and how soon it recovers.

python -m benchmarks.scaling small       `select` on a folder of small tasks, with no services
python -m benchmarks.scaling workers     one against two workers, on $VOTEBOUND_DATA/votes/awa2_*
python -m benchmarks.scaling slots       many slots whose jobs sleep, and where the ceiling lies
                                         (with --delay 20, on hosts 20 ms from the servers)
python -m benchmarks.scaling recovery    a killed worker's job, under the default lease
python -m benchmarks.scaling fairness    a small run behind a huge one, with one slot
python -m benchmarks.scaling claims      what taking a job costs, with ever more tasks waiting
python -m benchmarks.scaling input       storing and reading back an input of 600 MB
"""

import argparse
import os
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.command import add_against, compared, measure
from benchmarks.public import standard_split, vote_files
from benchmarks.testbed import testbed
from tests.services import wait_until
from tests.stored import store, value
from tests.tables import write_csv, write_tasks
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task
from votebound_models import jobs, runs
from votebound_models.database import open_database
from votebound_models.values import JOB_SECONDS
from votebound_worker.slot import FairShare

PAPER = {"min_size": 5, "estimator": "plugin", "audit": 0.0, "method": "pairwise"}
LABELERS, JOB_SIZE = 40, 500  # about 200 jobs a task
# Real search jobs store some tens of rows; the `workers` part prints the counts. The shorter sleeps
# are those of small tasks, and look for the ceiling.
LOADS = [f"{JOB_SECONDS}:30", f"{JOB_SECONDS}:100", "0.15:30"]


def small(options):
    """Each task has 600 items, 7 labelers and 120 gold labels."""
    with TemporaryDirectory() as folder:
        write_tasks(Path(folder), options.tasks)
        for _ in range(options.repeats):  # by turns, as the machine's speed drifts
            cost = measure("select", folder)
            print(f"{len(cost.results)} small tasks: {cost}", flush=True)
            if options.against:
                print(compared(cost, measure("select", folder, program=options.against)))


def workers(options):
    files = vote_files("awa2_*")[: options.tasks]
    with testbed() as bed:
        split = [write_csv(bed.folder / file.name, standard_split(file, 0)[0]) for file in files]
        cases = {"pairwise, all gold": (files, PAPER), "defaults, 100 gold": (split, {})}
        bed.scheduler()
        bed.worker()
        seconds = defaultdict(list)
        for _ in range(options.repeats):  # by turns, as the machine's speed drifts
            for count in (1, 2):
                second = bed.worker() if count == 2 else None
                timed(bed, split[:4], {})  # so that no worker is still importing
                for name, case in cases.items():
                    seconds[name, count].append(timed(bed, *case))
                    print(f"{name}, {count}: {seconds[name, count][-1]:.1f} s; {last_run(bed)}")
                if second:
                    second.kill()
        for name in cases:
            one, two = median(seconds[name, 1]), median(seconds[name, 2])
            print(f"{name}: medians {one:.1f} s and {two:.1f} s, {one / two:.2f} times")
    if options.control:
        one, two = (without_services(files, count) for count in (1, 2))
        print(f"pairwise with no services: {one:.1f} s and {two:.1f} s, {one / two:.2f} times")


def without_services(files, processes):
    """The same work on a bare process pool, which shows what this machine's cores allow."""
    tasks = [read_task(file, ReadOptions()) for file in files]
    tasks.sort(key=lambda task: -len(task.labelers))  # the longest first, to leave no tail
    with ProcessPoolExecutor(processes) as pool:
        started = time.perf_counter()
        list(pool.map(select, tasks, [Settings(**PAPER)] * len(tasks)))
        return time.perf_counter() - started


def timed(bed, files, settings):
    seconds = bed.seconds_until_done(store(bed.url, files, **settings))
    if value(bed.url, "SELECT COUNT(*) FROM results WHERE status <> 'done'"):
        sys.exit("some tasks failed")
    return seconds


def last_run(bed):
    latest = "(SELECT MAX(run) FROM runs)"
    count = value(bed.url, f"SELECT COUNT(*) FROM vb_job WHERE run_id = {latest}")
    rows = value(bed.url, f"SELECT COUNT(*) FROM candidates WHERE run = {latest}")
    return f"{count:,} jobs, {rows:,} candidates stored"


def slots(options):
    """Search jobs sleep, then store made-up candidates. All else is real."""
    print(f"{options.slots} slots, over {options.seconds} s in mid-run")
    with testbed(options.delay) as bed:
        files = write_tasks(bed.folder / "tasks", options.tasks, LABELERS, items=200)
        groups = {"scheduler": [bed.scheduler().pid], "database": [bed.postgresql.pid]}
        groups["Redis"] = [bed.redis.process.pid]
        sizes = [min(16, options.slots - at) for at in range(0, options.slots, 16)]
        groups["workers"] = [bed.worker(size).pid for size in sizes]
        names = [f"l{at}" for at in range(LABELERS)]
        for sleep, rows in (map(float, load.split(":")) for load in options.loads):
            bed.rig.order("pretend", {"seconds": sleep, "rows": int(rows), "names": names})
            span = mid_run(bed, files, groups, options.seconds)
            print(f"jobs of {sleep} s and {rows:.0f} rows:")
            report(bed.rig.notes("ended", stage="search"), sleep, options.slots, *span)


def report(notes, sleep, slots, began, ended, cpu):
    """Only the sleeps count as busy: claiming, committing and waiting do not."""
    done = sum(began < note["at"] <= ended for note in notes)
    busy = sum(overlap(note["at"] - sleep, note["at"], began, ended) for note in notes)
    print(
        f"  {busy / (ended - began) / slots:.1%} busy, {done / (ended - began):.0f} jobs a second"
    )
    print("  CPU ms a job:", ", ".join(f"{name} {1e3 * s / done:.2f}" for name, s in cpu.items()))
    most = {name: JOB_SECONDS * done / cpu[name] for name in ("scheduler", "database")}
    each = ", ".join(f"{name} {count:.0f}" for name, count in most.items())
    print(f"  projection, slots of {JOB_SECONDS} s jobs that one core serves: {each}")


def mid_run(bed, files, groups, seconds):
    """A span of a run after its tasks are prepared, and the CPU that each group used in it."""
    run = store(bed.url, files, JOB_SIZE)
    count = f"SELECT COUNT(*) FROM vb_task WHERE run_id = {run} AND "
    searching = min(len(files), 8)
    wait_until(lambda: value(bed.url, count + "step > 0") >= searching, 600)
    preparing = "SELECT COUNT(*) FROM vb_job WHERE stage = 'prepare' AND status = 'running'"
    wait_until(lambda: not value(bed.url, preparing), 600)
    time.sleep(2)
    before, began = {name: cpu_seconds(pids) for name, pids in groups.items()}, time.time()
    time.sleep(seconds)
    ended, after = time.time(), {name: cpu_seconds(pids) for name, pids in groups.items()}
    time.sleep(1)  # the jobs that straddle the end count in part
    if not runs.cancel_run(bed.db, run):
        sys.exit("the run ended too soon; raise --tasks or lower --seconds")
    return began, ended, {name: after[name] - before[name] for name in groups}


def overlap(start, stop, began, ended):
    return max(0, min(stop, ended) - max(start, began))


def cpu_seconds(pids):
    """Of these processes and their children, living or ended."""
    total = 0.0
    for parent in map(psutil.Process, pids):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def recovery(_):
    with testbed() as bed:
        bed.scheduler()
        both = {worker.pid: worker for worker in (bed.worker(), bed.worker())}
        bed.rig.order("gate")
        store(bed.url, write_tasks(bed.folder / "tasks", 1), JOB_SIZE, min_size=3)
        held = bed.rig.held()  # its lease is fresh, which is the worst case
        killed = time.time()
        both[psutil.Process(held["parent"]).ppid()].kill()
        [again] = wait_until(lambda: bed.rig.notes("started", job=held["job"], attempt=2), 300)
        print(f"A killed worker's job was running again after {again['at'] - killed:.1f} s")


def fairness(_):
    with testbed() as bed:
        huge = write_tasks(bed.folder / "huge", 1, labelers=300, items=2000, gold=200)
        store(bed.url, huge, method="joint", shortlist=0, min_size=13, max_size=13)
        small = write_tasks(bed.folder / "small", 1, labelers=10)
        bed.scheduler(), bed.worker()
        wait_until(lambda: value(bed.url, "SELECT COUNT(*) FROM iterations"))
        for _ in range(3):
            seconds = bed.seconds_until_done(store(bed.url, small))
            size = value(bed.url, "SELECT MAX(size) + 2 FROM iterations WHERE run = 1")
            print(f"The small run took {seconds:.1f} s, with the huge one at committees of {size}")
            time.sleep(10)


def claims(_):
    """Each time, the slot shares itself among more runs, of which 500 more have ended."""
    with testbed() as bed, closing(open_database(f"{bed.folder}/claims.db", create=True)) as local:
        for name, db in {"PostgreSQL": bed.db, "SQLite": local}.items():
            for tasks in (300, 3000, 30000):
                for count in [0] * 500 + [tasks]:
                    run = runs.create_run(db, "select", {}, None)
                    if count:
                        variants = [{"settings": {}}] * count
                        runs.add_tasks(db, run, "t", {"fingerprint": "", "data": b""}, variants)
                        runs.start_run(db, run)
                share, seconds = FairShare(), []
                for _ in range(200):
                    began = time.perf_counter()
                    job = jobs.claim(db, "slot:1", 30, None, share.preference)
                    seconds.append(time.perf_counter() - began)
                    share.charge(job.run_id, job.task_id, JOB_SECONDS)
                print(f"{name}, {tasks:,} more tasks: median {1e3 * median(seconds):.1f} ms")


def large_input(_):
    data = os.urandom(600_000_000)  # as hard to compress as stored votes are
    with testbed() as bed:
        run = runs.create_run(bed.db, "select", {}, None)
        runs.add_tasks(bed.db, run, "t", {"fingerprint": "", "data": data}, [{"settings": {}}])
        began = time.perf_counter()
        if jobs.task_data(bed.db, value(bed.url, "SELECT task_id FROM results"), "input") != data:
            sys.exit("the input came back changed")
        print(f"600 MB came back unchanged in {time.perf_counter() - began:.1f} s")


def main():
    parser = argparse.ArgumentParser(description="How a cluster scales and recovers.")
    parts = parser.add_subparsers(dest="part", required=True)
    local = parts.add_parser("small")
    local.add_argument("--tasks", type=int, default=200)
    local.add_argument("--repeats", type=int, default=3)
    add_against(local)
    few = parts.add_parser("workers")
    few.add_argument("--tasks", type=int, default=45)
    few.add_argument("--repeats", type=int, default=9)
    few.add_argument("--control", action="store_true", help="also time a bare process pool")
    many = parts.add_parser("slots")
    many.add_argument("--slots", type=int, default=64, help="at most 96")
    many.add_argument("--tasks", type=int, default=64)
    many.add_argument("--seconds", type=float, default=12)
    many.add_argument("--delay", type=float, default=0, help="a round trip in ms; needs root")
    load = {"nargs": "+", "default": LOADS, "metavar": "SECONDS:ROWS"}
    many.add_argument("--loads", help=f"a job's sleep, and its rows (at most {JOB_SIZE})", **load)
    plain = {"recovery": recovery, "fairness": fairness, "claims": claims, "input": large_input}
    for name in plain:
        parts.add_parser(name)
    options = parser.parse_args()
    {"small": small, "workers": workers, "slots": slots, **plain}[options.part](options)


if __name__ == "__main__":
    main()
