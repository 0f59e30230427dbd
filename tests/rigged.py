"""The votebound program, with its jobs open to interference. The product has no such hooks.

It takes its orders from files in the folder $RIG, which `tests.rig.Rig` writes and reads.
"""

import ctypes
import json
import os
import signal
import sys
import time
from itertools import combinations, islice
from pathlib import Path

RIG = Path(os.environ.get("RIG", "."))


def order(name):
    try:
        return json.loads((RIG / name).read_text())
    except FileNotFoundError:
        return None


def note(name, **fields):
    with (RIG / name).open("a") as log:  # one short write, so that lines never mix
        log.write(json.dumps({"pid": os.getpid(), "at": time.time(), **fields}) + "\n")


def stop_at_gate(job):
    """Hold the first search job to come by, and no other, until the gate is removed."""
    try:
        (RIG / "gate").rename(RIG / "gate-shut")
    except FileNotFoundError:
        return
    note("held", job=job.id, parent=os.getppid())
    while (RIG / "gate-shut").exists():
        time.sleep(0.02)


def rig_jobs():
    from votebound_models.values import JobOutput, Report
    from votebound_worker.job import JobRunner

    real = JobRunner.run

    def run(runner, job):
        note("started", job=job.id, attempt=job.attempt, task=job.name)
        if job.stage == "search":
            if order("poison") == job.name:
                os.kill(os.getpid(), signal.SIGKILL)
            if order("hang") == job.name:
                ctypes.PyDLL(None).sleep(600)  # in native code that lets no other thread run
            stop_at_gate(job)
        if job.stage == "search" and (load := order("pretend")):
            time.sleep(load["seconds"])
            found = list(islice(made_up(job, len(load["names"])), load["rows"]))
            ending = JobOutput(Report(), found, tuple(load["names"]))
        else:
            ending = real(runner, job)
        note("ended", job=job.id, stage=job.stage)
        return ending

    JobRunner.run = run


def made_up(job, labelers):
    """Candidates to store without solving anything. Each base gains, so the search goes on."""
    from votebound_core.committee.greedy import Candidate

    for block in job.payload.blocks:
        base = block.base
        pairs = combinations([at for at in range(labelers) if at not in base], 2)
        for pair in islice(pairs, block.start, block.stop):
            yield Candidate(base, tuple(sorted(base + pair)), 0.1 / len(base))


def double_messages():
    """Put each message into Redis twice, byte for byte, and note each delivery."""
    from celery import current_task
    from kombu.transport.redis import Channel

    from votebound_worker.service import PoolProcess

    put, wake = Channel._put, PoolProcess.wake

    def put_twice(*arguments, **options):
        for _ in range(2 if order("twice") else 1):
            put(*arguments, **options)

    def noted_wake(slot, identity):
        note("woken", message=current_task.request.id)
        wake(slot, identity)

    Channel._put, PoolProcess.wake = put_twice, noted_wake


if __name__ == "__mp_main__":  # a worker's spawned process, whose child must not be forked either
    from votebound_worker.child import Child

    start_child = Child.__init__
    Child.__init__ = lambda child, fork: start_child(child, False)
    note("spawned")

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as `main` does, before NumPy is imported
    from votebound_core import version

    version.__version__ = os.environ.get("RIG_RELEASE", version.__version__)
    from votebound.cli.main import main
    from votebound_worker import child

    rig_jobs()
    sys.path.append(str(Path(__file__).parents[1]))  # children that are not forked rig themselves
    child.START = child.START.replace("main()", "import tests.rigged as r; r.rig_jobs(); main()")
    if os.environ.get("RIG_SPAWN"):  # as on macOS
        import billiard

        billiard.set_start_method("spawn")
    if order("twice") is not None:
        double_messages()
    main()
