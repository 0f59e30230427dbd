"""Getting jobs done by Celery workers, by keeping their queue topped up."""

import logging
import time

from votebound_core.version import __version__
from votebound_models import jobs
from votebound_models.database import Database
from votebound_models.progress import live_workers
from votebound_worker.broker import BrokerDownError, WakeQueue

log = logging.getLogger("votebound")
SHORTEST_PAUSE, STOCKED_PAUSE, IDLE_PAUSE = 0.02, 0.25, 0.5  # seconds between looks at the database
STOCKED = 12  # pending jobs for each slot, which even if they are short outlast STOCKED_PAUSE
PATIENCE, REMINDER = 5.0, 60.0  # seconds before a first complaint, and between complaints
IDLE_LOOKS = 15  # in a row, a second apart, before live workers are said not to take jobs
BACKOFF = 0.05  # a pause is at least this share of the time since a job was last pending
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


class ClusterExecutor:
    """Since messages name no job, none that is lost or repeated can do harm."""

    def __init__(self, db: Database, broker: str) -> None:
        self._db = db
        self._queue = WakeQueue(broker)
        self._identity = db.identity()
        self._other_releases: list[str] = []
        self._slots = self._pending = self._idle_looks = 0
        self._next_count = 0.0
        self._last_busy = time.monotonic()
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
        pause = max(SHORTEST_PAUSE, stock * STOCKED_PAUSE, silence * BACKOFF)
        time.sleep(min(pause, IDLE_PAUSE))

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
