"""Doing jobs on this machine's cores, with no services.

Getting jobs done by Celery workers, by keeping their queue topped up.
"""

import logging
import time
from contextlib import suppress

from votebound_core.version import __version__
from votebound_models import jobs
from votebound_models.database import Database
from votebound_models.engine import DatabaseError
from votebound_models.progress import live_workers, retire_worker
from votebound_worker.broker import BrokerDownError, WakeQueue
from votebound_worker.process import is_dead_here, process_name
from votebound_worker.slot import RENEWALS, Slot, attend_to

LEASE = 30.0  # seconds that a job stays with a silent process


class LocalExecutor:
    """Slots in this process. Each has its own child, so one's death costs only its own job."""

    def __init__(self, db: Database, run_id: int | None, size: int, fork: bool) -> None:
        # Several threads of one process may each drive a run.
        self._db, self._name = db, f"{process_name()}/{run_id or 'all'}"
        self._slots = [Slot(db, LEASE, run_id, fork) for _ in range(size)]
        self._next_renewal = 0.0
        # There is no need to wait out the leases of a process that is plainly gone.
        jobs.recover(db, dead=tuple(filter(is_dead_here, jobs.holders(db))))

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


log = logging.getLogger("votebound")
SHORTEST_PAUSE, STOCKED_PAUSE, IDLE_PAUSE = 0.02, 0.25, 0.5  # seconds between looks at the database
STOCKED = 12  # pending jobs for each slot, which even if they are short outlast STOCKED_PAUSE
PATIENCE, REMINDER = 5.0, 60.0  # seconds before a first complaint, and between complaints
NO_WORKER = (
    "No worker is alive, so the jobs are waiting. "
    "Start one with `votebound worker`, with the same --db and --broker."
)
OTHER_RELEASE = (
    "The jobs are waiting for a worker of votebound {ours}, and the live workers are of {theirs}. "
    "Install the same release on every machine."
)
NOT_TAKEN = (
    "Workers are alive, but none is taking the waiting jobs. "
    "Check that they can reach the same --broker."
)
IDLE_LOOKS = 15  # in a row, a second apart, before live workers are said not to take jobs


class ClusterExecutor:
    """Since messages name no job, none that is lost or repeated can do harm."""

    def __init__(self, db: Database, broker: str) -> None:
        self._db, self._queue, self._identity = db, WakeQueue(broker), db.identity()
        self._other_releases: list[str] = []
        self._slots, self._idle_looks, self._next_count = 0, 0, 0.0
        self._last_busy, self._pending = time.monotonic(), 0
        self._quiet_until = {"broker": 0.0, "workers": self._last_busy + PATIENCE}

    def dispatch(self) -> bool:
        now = time.monotonic()
        if is_due := now > self._next_count:
            self._look_at_workers()
            self._next_count = now + 1
        self._pending = jobs.count_pending(self._db, STOCKED * max(1, self._slots))
        enough = 2 * self._slots + 2
        if self._pending:
            self._last_busy = now
            self._explain_wait()
        if self._pending or is_due:  # with nothing to send, this still finds a refused login
            self._wake_workers(min(self._pending, enough))
        return self._pending < enough

    def wait(self) -> None:
        """Look again before the workers can run dry, and ever less often while nothing happens."""
        stock = self._pending / (STOCKED * self._slots) if self._slots else 1.0
        silence = time.monotonic() - self._last_busy
        time.sleep(min(max(SHORTEST_PAUSE, stock * STOCKED_PAUSE, silence / 20), IDLE_PAUSE))

    def close(self) -> None:
        """Workers finish the jobs that they hold."""
        self._queue.close()

    def _look_at_workers(self) -> None:
        self._db.identity()  # stop if a newer release has changed the schema
        workers, self._other_releases = live_workers(self._db)
        self._slots = sum(workers.values())
        idle = self._slots and jobs.count_pending(self._db, 1) and not jobs.holders(self._db)
        self._idle_looks = self._idle_looks + 1 if idle else 0

    def _explain_wait(self) -> None:
        if not self._slots and self._other_releases:
            theirs = ", ".join(self._other_releases)
            self._complain("workers", OTHER_RELEASE.format(ours=__version__, theirs=theirs))
        elif not self._slots:
            self._complain("workers", NO_WORKER)
        elif self._idle_looks > IDLE_LOOKS:
            self._complain("workers", NOT_TAKEN)

    def _wake_workers(self, pending: int) -> None:
        try:
            self._queue.top_up(pending, self._identity)
        except BrokerDownError as error:
            self._complain("broker", f"Waiting for {error.message}")
            time.sleep(IDLE_PAUSE)

    def _complain(self, topic: str, message: str) -> None:
        if time.monotonic() > self._quiet_until[topic]:
            log.warning("%s", message)
            self._quiet_until[topic] = time.monotonic() + REMINDER
