"""Run many tasks under random faults, and check that no answer is lost or changed.

Five runs share the slots: 60% of the tasks are plain, and 10% each are cascades, have groups, have
scores, or have confidences and text. Each service has a host of its own, which needs root. With
`--delay 0` all run on loopback, and no packets are lost.

python -m benchmarks.soak [--tasks 1000] [--faults 42] [--delay 20]
"""

import argparse
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.testbed import testbed
from tests.network import cut
from tests.services import PROGRAM, Process, wait_until
from tests.stored import FINDINGS, findings, value
from tests.tables import make_frame, message_frame, scored, write_tasks
from votebound_models import jobs
from votebound_models.database import retry_while_down
from votebound_models.progress import task_counts

LEASE = 4
LONGEST_CUT = 30  # seconds, so that some cuts outlast every timeout and others do not
JOB_SIZE, MIN_SIZE = 100, 3
MOST_GROWTH = 1.05  # of a process's memory, from a quarter of the run to its end


class Faults:
    """Two schedulers and two workers. One of each is never killed, so that a leak would show."""

    def __init__(self, bed, rng, has_network):
        self.bed, self.rng = bed, rng
        bed.rig.order("twice", False)
        self.steady_scheduler, self.scheduler = bed.scheduler(), bed.scheduler()
        self.steady_worker, self.worker = self._new_worker(1), self._new_worker(2)
        self.kinds = [
            self.job_process_killed,
            self.slot_killed,
            self.worker_killed,
            self.worker_stalled,
            self.scheduler_killed,
            self.redis_restarted,
            self.postgresql_restarted,
            self.messages_doubled,
            self.redis_demoted,
        ]
        if has_network:
            self.kinds += [
                self.worker_cut_from_postgresql,
                self.worker_cut_off,
                self.scheduler_cut_off,
                self.redis_cut_off,
                self.postgresql_cut_off,
            ]
        self._servers = [bed.postgresql.host, bed.redis.host]

    def job_process_killed(self):
        if busy := self._busy_slot():
            for child in psutil.Process(busy).children():
                child.kill()

    def slot_killed(self):
        if busy := self._busy_slot():
            os.kill(busy, signal.SIGKILL)

    def worker_killed(self):
        self._busy_slot()
        self.worker.kill()
        self.worker = self._new_worker(2)

    def worker_stalled(self):
        self._busy_slot()
        self.worker.signal_all(signal.SIGSTOP)
        time.sleep(LEASE + 2)
        self.worker.signal_all(signal.SIGCONT)

    def scheduler_killed(self):
        self.steady_scheduler.signal_all(signal.SIGSTOP)  # so the one killed is the only one
        self._pause()
        self.scheduler.kill()
        self.scheduler = self.bed.scheduler()
        self.steady_scheduler.signal_all(signal.SIGCONT)

    def redis_restarted(self):
        self._restart(self.bed.redis)

    def postgresql_restarted(self):
        self._restart(self.bed.postgresql)

    def messages_doubled(self):
        self.bed.rig.order("twice", True)
        time.sleep(3)
        self.bed.rig.order("twice", False)

    def redis_demoted(self):
        with self.bed.redis.demoted():
            self._pause()

    def worker_cut_from_postgresql(self):
        self._busy_slot()
        self._cut([self.worker], [self.bed.postgresql.host])

    def worker_cut_off(self):
        self._cut([self.steady_worker], self._servers)

    def scheduler_cut_off(self):
        self._cut([self.steady_scheduler], self._servers)

    def redis_cut_off(self):
        self._cut(self._services(), [self.bed.redis.host])

    def postgresql_cut_off(self):
        self._cut(self._services(), [self.bed.postgresql.host])

    def _services(self):
        return [self.steady_scheduler, self.scheduler, self.steady_worker, self.worker]

    def _cut(self, services, servers):
        with cut([service.host for service in services], servers):
            time.sleep(self.rng.uniform(LEASE + 2, LONGEST_CUT))

    def _restart(self, server):
        server.stop()
        self._pause()
        server.start()

    def _pause(self):
        time.sleep(self.rng.uniform(0.2, 2))

    def _new_worker(self, slots):
        return self.bed.worker(slots, "--lease", LEASE)

    def _busy_slot(self):
        """Wait for a slot of the expendable worker to hold a job, unless none is left."""

        def look():
            busy = {int(name.rpartition(":")[2]) for name in jobs.holders(self.bed.db)}
            return busy & {child.pid for child in psutil.Process(self.worker.pid).children()}

        with suppress(TimeoutError):
            return min(wait_until(lambda: retry_while_down(look), 10))


class Memory:
    """Samples the resident size of the processes that are never killed."""

    def __init__(self, faults, ended):
        worker = psutil.Process(faults.steady_worker.pid)
        self._processes = {
            "scheduler": psutil.Process(faults.steady_scheduler.pid),
            "worker": worker,
            "worker's slot": worker.children()[0],
            "job process": worker.children()[0].children()[0],
        }
        self._ended, self._samples, self._stop = ended, [], threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _watch(self):
        while not self._stop.wait(1):
            self._sample()

    def _sample(self):
        sizes = {name: each.memory_info().rss / 1e6 for name, each in self._processes.items()}
        self._samples.append((self._ended(), sizes))

    def report(self, tasks):
        """Print the sizes along the run, and return whether they stayed flat."""
        self._stop.set()
        self._thread.join()
        self._sample()
        marks = [tasks * percent // 100 for percent in (10, 25, 50, 75, 100)]
        along = [next(sizes for ended, sizes in self._samples if ended >= mark) for mark in marks]
        print(f"{'MB after tasks':<16}" + "".join(f"{mark:>8}" for mark in marks))
        for name in self._processes:
            print(f"{name:<16}" + "".join(f"{sizes[name]:>8.1f}" for sizes in along))
        return all(along[-1][name] <= MOST_GROWTH * along[1][name] for name in self._processes)


def write_runs(folder, tasks):
    """Write the tables, and return the arguments of `select` for each run."""
    some = max(1, tasks // 10)
    write_tasks(folder / "plain", tasks - 4 * some, labelers=8)
    write_tasks(folder / "priced", some, labelers=8)
    prices = "".join(f"l{at},{8 - at}\n" for at in range(8))
    (folder / "prices.csv").write_text(f"labeler,price\n{prices}")
    for file in write_tasks(folder / "grouped", some, labelers=8):
        header, *lines = file.read_text().splitlines()
        grouped = [f"doc{at // 3},{line}" for at, line in enumerate(lines)]
        file.write_text("\n".join([f"document,{header}", *grouped]) + "\n")
    (folder / "scored").mkdir()
    (folder / "messages").mkdir()
    for seed in range(some):
        votes = make_frame([0.15, 0.2, 0.25, 0.3, 0.3], seed=seed)[0]
        scores = scored(votes.rename(columns={"l0": "a", "l1": "b", "l2": "c"}), "spam")
        scores.to_csv(folder / "scored" / f"task{seed}.csv", index=False)
        messages = message_frame(600, seed=seed)[0]
        messages.to_csv(folder / "messages" / f"task{seed}.csv", index=False)
    search = ["--job-size", JOB_SIZE, "--min-size", MIN_SIZE]
    return [
        ["plain", *search],
        ["priced", "--prices", "prices.csv"],
        ["grouped", "--group", "document", *search],
        ["scored", "--scores", "a,b,c", *search],
        ["messages", "--text", "text", "--confidences", "llm=llm_confidence", *search],
    ]


def select(folder, *arguments):
    process = Process([*PROGRAM, "select", *arguments], folder)
    try:
        if process.popen.wait(timeout=3600):
            sys.exit(process.stderr)
    finally:
        process.kill()


def strike(faults, count, tasks, ended):
    """Each kind once a round, in random order, at random points of the run's progress."""
    kinds = []
    while len(kinds) < count:
        kinds += faults.rng.sample(faults.kinds, min(len(faults.kinds), count - len(kinds)))
    points = sorted(faults.rng.uniform(0, 0.6 * tasks) for _ in kinds)
    struck = Counter()
    for kind, point in zip(kinds, points, strict=True):
        wait_until(lambda point=point: ended() >= point, 600, "progress")
        if ended() < tasks:
            kind()
            struck[kind.__name__.replace("_", " ")] += 1
    return struck


def compare(url, reference):
    """Compare every row of every view, and return whether all are the same."""

    def cells(db, view):
        return Counter(map(repr, findings(db, views=[view])[view]))

    same = True
    for view in (*FINDINGS, "by_class", "frontier"):
        ours, theirs = cells(url, view), cells(reference, view)
        lost, extra = (theirs - ours).total(), (ours - theirs).total()
        print(f"{view}: {theirs.total():,} rows, {lost} lost or changed, {extra} extra or repeated")
        same &= bool(theirs) and ours == theirs
    return same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=42)
    parser.add_argument("--delay", type=float, default=20, help="a round trip, in milliseconds")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with testbed(options.delay) as bed:
        runs, reference = write_runs(bed.folder, options.tasks), bed.folder / "votebound.db"
        size = "SELECT pg_database_size(current_database())"
        empty = value(bed.url, size)
        for arguments in runs:
            select(bed.folder, *arguments)  # undisturbed, on local processes
            select(bed.folder, *arguments, "--detach", "--db", bed.url)
        faults = Faults(bed, random.Random(options.seed), has_network=bool(options.delay))
        numbers = range(1, len(runs) + 1)

        def ended():
            counts = retry_while_down(lambda: [task_counts(bed.db, run) for run in numbers])
            return options.tasks - sum(count["running"] for count in counts)

        began, memory = time.monotonic(), Memory(faults, ended)
        struck = strike(faults, options.faults, options.tasks, ended)
        for run in numbers:
            bed.seconds_until_done(run)
        print(f"{options.tasks:,} tasks of 600 items: {time.monotonic() - began:.0f} s")
        print("faults:", ", ".join(f"{name} {count}" for name, count in sorted(struck.items())))
        if missed := options.faults - struck.total():
            print(f"The runs ended before the last {missed} faults; raise --tasks")
        again = value(bed.url, "SELECT COUNT(*) FROM vb_job WHERE attempts > 1")
        print(f"jobs: {value(bed.url, 'SELECT COUNT(*) FROM vb_job'):,}, {again} of them run again")
        flat, same = memory.report(options.tasks), compare(bed.url, reference)
        sizes = {"PostgreSQL": value(bed.url, size) - empty, "SQLite": reference.stat().st_size}
        for name, total in sizes.items():
            print(f"{name}: {total / options.tasks / 1e3:.1f} kB a task")
    print("answers", "the same;" if same else "DIFFER;", "memory", "flat" if flat else "GREW")
    sys.exit(0 if same and flat else 1)


if __name__ == "__main__":
    main()
