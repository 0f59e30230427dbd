"""Getting jobs done by Celery workers, by keeping their queue topped up."""

import logging
import time

from votebound_models import jobs, slots
from votebound_models.database import Database
from votebound_worker.broker import Bell, BrokerDownError

log = logging.getLogger("votebound")
# Seconds between looks at the database: while workers could run dry, while they have jobs to
# spare, and when nothing has been pending for a while.
BUSY_PAUSE, STOCKED_PAUSE, IDLE_PAUSE = 0.05, 0.25, 0.5
PATIENCE, REMINDER = 5.0, 60.0  # seconds before a first complaint, and between complaints
NO_WORKER = (
    "No worker is alive, so the jobs are waiting. "
    "Start one with `votebound worker`, with the same --db and --broker."
)
UNHEARD = (
    "Workers are alive, but none is taking the waiting jobs. "
    "Check that they can reach the same --broker."
)
IDLE_LOOKS = 15  # in a row, a second apart, before live workers are taken to be deaf


class ClusterCrew:
    """Since messages name no job, none that is lost or repeated can do harm."""

    def __init__(self, db: Database, broker: str) -> None:
        self._db, self._bell, self._identity = db, Bell(broker), db.identity()
        self._slots, self._idle_looks, self._next_count = 0, 0, 0.0
        self._last_busy, self._stocked = time.monotonic(), False
        self._quiet_until = {"broker": 0.0, "workers": self._last_busy + PATIENCE}

    def dispatch(self) -> bool:
        now = time.monotonic()
        if now > self._next_count:
            self._look_at_workers()
            self._next_count = now + 1
        enough = 2 * self._slots + 2
        pending = jobs.count_pending(self._db, enough)
        if pending:
            self._last_busy = now
            self._ring(pending)
        self._stocked = pending >= enough
        return not self._stocked

    def wait(self) -> None:
        busy = time.monotonic() - self._last_busy < 10
        time.sleep(STOCKED_PAUSE if self._stocked else BUSY_PAUSE if busy else IDLE_PAUSE)

    def close(self) -> None:
        """Workers finish the jobs that they hold."""

    def _look_at_workers(self) -> None:
        self._db.identity()  # stop if a newer release has changed the schema
        self._slots = sum(slots.live_workers(self._db).values())
        idle = self._slots and jobs.count_pending(self._db, 1) and not jobs.holders(self._db)
        self._idle_looks = self._idle_looks + 1 if idle else 0

    def _ring(self, pending: int) -> None:
        if not self._slots:
            self._complain("workers", NO_WORKER)
        elif self._idle_looks > IDLE_LOOKS:
            self._complain("workers", UNHEARD)
        try:
            self._bell.top_up(pending, self._identity)
        except BrokerDownError as error:
            self._complain("broker", f"Waiting for {error}")
            time.sleep(IDLE_PAUSE)

    def _complain(self, topic: str, message: str) -> None:
        if time.monotonic() > self._quiet_until[topic]:
            log.warning("%s", message)
            self._quiet_until[topic] = time.monotonic() + REMINDER
