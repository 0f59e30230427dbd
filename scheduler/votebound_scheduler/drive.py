"""The scheduler's loop, the same for a cluster and for local processes, which it runs itself."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Protocol

from votebound_core.errors import InputError
from votebound_core.version import __version__
from votebound_core.wording import counted
from votebound_models import runs
from votebound_models.database import Database, DatabaseError, retry_while_down
from votebound_models.jobs import holders, recover
from votebound_models.progress import is_running, retire_worker
from votebound_scheduler.advance import AT_ONCE, advance_ready
from votebound_worker.process import cores, is_dead_here, process_name
from votebound_worker.slot import RENEWALS, Slot, attend_to

log = logging.getLogger("votebound")
ADVANCE_EVERY, RECOVER_EVERY = 0.25, 1.0  # seconds, while the workers have enough to do
LEASE = 30.0  # seconds that a job stays with a silent local process


class Executor(Protocol):
    """What gets the jobs done: local processes, or a cluster's workers."""

    def dispatch(self) -> bool:
        """Get pending jobs under way. Return whether there is room for more."""

    def wait(self) -> None:
        """Wait a moment, or until a job ends."""

    def close(self) -> None: ...


class LocalExecutor:
    """Slots in this process. Each has its own child, so one's death costs only its own job."""

    def __init__(self, db: Database, run_id: int | None, size: int, fork: bool) -> None:
        self._db = db
        # Several threads of one process may each drive a run.
        self._name = f"{process_name()}/{run_id or 'all'}"
        self._slots = [Slot(db, LEASE, run_id, fork) for _ in range(size)]
        self._next_renewal = 0.0
        # There is no need to wait out the leases of a process that is plainly gone.
        recover(db, dead=tuple(filter(is_dead_here, holders(db))))

    def dispatch(self) -> bool:
        if time.monotonic() > self._next_renewal:
            for number, slot in enumerate(self._slots):
                slot.keep_alive(f"{self._name}/{number}", self._name)
            self._next_renewal = time.monotonic() + LEASE / RENEWALS
        return not all(slot.job or slot.take_job() for slot in self._slots)

    def wait(self) -> None:
        attend_to(self._slots)

    def close(self) -> None:
        for slot in self._slots:
            with suppress(DatabaseError):  # the lease runs out by itself
                slot.close()
        with suppress(DatabaseError):
            retire_worker(self._db, self._name)


def check_broker(broker: str) -> None:
    """Raise an error if the broker cannot be used, so that no run is stored in vain."""
    from votebound_worker.broker import WakeQueue  # kombu is slow to import

    with closing(WakeQueue(broker)) as queue:
        queue.count()


def drive_run(
    db: Database,
    run_id: int | None,
    broker: str | None = None,
    jobs: int | None = None,
    watch: Callable[[], None] = lambda: None,
    *,
    fork: bool = False,
) -> None:
    """Work until the run has ended or, if `run_id` is None, on all runs for ever.

    The jobs go to the workers of `broker`, or else to `jobs` local processes. `watch` is called
    several times a second. `fork` lets the local processes start faster on Linux, and is safe only
    in a program that has started no threads.
    """
    executor = retry_while_down(lambda: _executor(db, run_id, broker, jobs, fork))
    scheduler = _Scheduler(db, executor, run_id)
    try:
        while retry_while_down(scheduler.turn):
            retry_while_down(watch)
    finally:
        executor.close()


def _executor(
    db: Database, run_id: int | None, broker: str | None, size: int | None, fork: bool
) -> Executor:
    if not broker:
        return LocalExecutor(db, run_id, size or cores(), fork)
    from votebound_scheduler.cluster import ClusterExecutor  # kombu is slow to import

    return ClusterExecutor(db, broker)


class _Scheduler:
    def __init__(self, db: Database, executor: Executor, run_id: int | None) -> None:
        self._db, self._executor, self._run = db, executor, run_id
        self._next_advance = self._next_recovery = 0.0
        self._newer_runs: set[int] = set()

    def turn(self) -> bool:
        """One round of dispatching, recovering and advancing. Return whether to go on."""
        now = time.monotonic()
        has_room = self._executor.dispatch()  # first: after a pause it renews its own leases
        if now > self._next_recovery:
            self._next_recovery = now + RECOVER_EVERY
            self._take_over_older_runs()
            if lost := recover(self._db):
                log.warning("Took back %s from workers that went silent.", counted(lost, "job"))
        if has_room or now > self._next_advance:
            advanced = advance_ready(self._db, self._run)
            self._next_advance = now + (ADVANCE_EVERY if advanced < AT_ONCE else 0)
            if advanced:
                return True
            if self._run is not None and not is_running(self._db, self._run):
                return False
        self._executor.wait()
        return True

    def _take_over_older_runs(self) -> None:
        """A newer release's runs are left to it, or two schedulers would undo each other's work."""
        for run in runs.runs_of_other_releases(self._db):
            if self._run not in (None, run.id) or run.id in self._newer_runs:
                continue
            theirs = f"votebound {run.worker_version}"
            if runs.is_older(run.worker_version):
                runs.take_over(self._db, run)
                log.warning(
                    "Run %d was begun by %s, so its unfinished tasks start again.", run.id, theirs
                )
                continue
            problem = f"run {run.id} needs {theirs}, and this is {__version__}; install that one"
            if self._run:
                raise InputError(problem)
            log.warning("Skipping a run: %s.", problem)
            self._newer_runs.add(run.id)
