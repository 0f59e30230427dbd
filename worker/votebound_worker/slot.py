"""One process of a cluster worker: it claims jobs from SQL, does them and commits."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from votebound_models import jobs, slots
from votebound_models.database import Database, patiently
from votebound_models.errors import DatabaseError
from votebound_models.values import Failure, Job
from votebound_worker.bench import Bench
from votebound_worker.process import RENEWALS, beat, process_name

log = logging.getLogger("votebound")
SHIFT = 2.0  # seconds of taking jobs for one message, after which the worker can be stopped
LONGEST_SILENCE = 10.0  # seconds between signs of life, however long the lease
STRANGER = (
    "This worker's database, %s, is not the one that a scheduler on this broker uses. "
    "Give both the same --db."
)


class Slot:
    def __init__(self, db: Database, worker: str, lease: float, pulse: Path | None = None) -> None:
        self._db, self._worker, self._lease, self._pulse = db, worker, lease, pulse
        self._name = process_name()
        self._bench = Bench(
            lambda job, part: patiently(lambda: jobs.task_data(db, job.task_id, part))
        )
        self._held: Job | None = None
        self._quiet_until = 0.0
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def wake(self, identity: str) -> None:
        """Answer a message from the scheduler of the database with this identity."""
        try:
            ours = patiently(self._db.identity) == identity
            # Even a stranger's message is a reason to look: it may have displaced one of ours.
            if not self._work_shift() and not ours:
                self._complain(STRANGER % self._db.name)
        except DatabaseError as error:
            self._complain(str(error))

    def _work_shift(self) -> bool:
        end, worked = time.monotonic() + SHIFT, False
        while time.monotonic() < end:
            job = patiently(lambda: jobs.claim(self._db, self._name, self._lease))
            if job is None:
                break
            self._do(job)
            worked = True
        return worked

    def _do(self, job: Job) -> None:
        self._held = job
        try:
            ending = self._bench.run(job)
            if isinstance(ending, Failure):
                log.warning("Task %s, attempt %d: %s", job.name, job.attempt, ending.error)
            patiently(lambda: jobs.settle(self._db, job, ending))
        finally:
            self._held = None

    def _keep_alive(self) -> None:
        while True:
            with suppress(DatabaseError):  # the main thread reports what is wrong
                if held := self._held:
                    jobs.renew(self._db, held, self._lease)
                self._db.identity()  # a slot that cannot use this schema must not count as alive
                slots.announce(self._db, self._name, self._worker, self._lease)
                beat(self._pulse)
            time.sleep(min(self._lease / RENEWALS, LONGEST_SILENCE))

    def _complain(self, problem: str) -> None:
        if time.monotonic() > self._quiet_until:
            log.error("%s", problem)
            self._quiet_until = time.monotonic() + 60
        time.sleep(0.5)  # or this slot would swallow messages as fast as they are sent
