"""A slot claims one job at a time, has its child process do it, and stores how it ended.

A local run keeps several slots in one process. A cluster's worker has one in each of its processes.
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait

from votebound_models import jobs
from votebound_models.database import Database, DatabaseError, retry_while_down
from votebound_models.progress import announce_slot
from votebound_models.values import Failure, Job, JobOutput
from votebound_worker.child import Child
from votebound_worker.process import process_name

TURN = 1.0  # seconds for which a slot stays with a run or a task, whose data it has loaded
MOST_OWED = 60.0  # seconds; a long job or a long time alone is not held against anyone for longer
# Seconds after which a slot asks again, as it takes a job, which runs are waiting; and after which
# it does not take one before it has the answer.
LIST_RUNS_EVERY, LIST_RUNS_FIRST = 0.5, 3.0
POLL = 0.2  # seconds for which the slots wait for word from their children
RENEWALS = 5  # in the length of one lease
LONGEST_PAUSE = 2.0  # seconds between two looks at a job; beyond that, we were suspended with it
LONGEST_START = 120.0  # seconds for a new child to send its first message
OVERRUN = (
    "its {job.stage} job ran for longer than the limit of {job.job_timeout:g} s; "
    "allow more with `votebound retry {job.run_id} --job-timeout SECONDS`"
)


@dataclass
class _RunShare:
    used: float = 0.0  # seconds, on the scale of `FairShare._level`
    earliest: int = 0  # the id of the run's earliest task that had a job
    owed_to_later: float = 0.0  # how many more seconds the earliest task has had than the others
    in_turn: int = 0  # the later task whose turn it is
    turn_used: float = 0.0

    def first_tasks(self) -> list[int]:
        """The task ids from which to look for a job, best first."""
        if self.owed_to_later < TURN:
            return [0]
        return [max(self.in_turn, self.earliest + 1), self.earliest + 1, 0]

    def charge(self, task_id: int, seconds: float) -> None:
        self.used += seconds
        if self.owed_to_later < TURN or task_id <= self.earliest:
            self.earliest = task_id
            self.owed_to_later = min(self.owed_to_later + seconds, MOST_OWED)
            return
        self.owed_to_later -= seconds
        if task_id != self.in_turn:
            self._start_turn(task_id)
        self.turn_used += seconds
        if self.turn_used >= TURN:
            self._start_turn(task_id + 1)

    def _start_turn(self, task_id: int) -> None:
        self.in_turn = task_id
        self.turn_used = 0.0


class FairShare:
    """Decides which job a slot takes next.

    Each slot keeps its own accounts, so no row of the database is fought over, and slots that are
    each fair are fair together. A slot gives every waiting run the same time. Half of a run's time
    goes to its earliest task, so that results keep arriving. The other half goes to its later tasks
    in turn, so that none of them waits for a huge one to end.
    """

    def __init__(self) -> None:
        self._runs: dict[int, _RunShare] = {}
        self._level = 0.0  # what the run that was served last had used before that

    def preference(self, waiting: list[int]) -> Iterator[jobs.Place]:
        """Name the runs and tasks in which to look for a job, best first."""
        ahead = {run_id: each for run_id, each in self._runs.items() if each.used > self._level}
        self._runs = ahead | {run_id: self._runs.get(run_id) or _RunShare() for run_id in waiting}
        for share in self._runs.values():  # a run saves up nothing while it has no jobs
            share.used = max(share.used, self._level)
        for run_id in sorted(waiting, key=lambda each: (self._runs[each].used // TURN, each)):
            for task_id in dict.fromkeys(self._runs[run_id].first_tasks()):
                yield run_id, task_id

    def charge(self, run_id: int, task_id: int, seconds: float) -> None:
        """Count the time of the job that was taken last."""
        share = self._runs[run_id]
        self._level = share.used // TURN * TURN
        share.charge(task_id, min(seconds, MOST_OWED))


class Slot:
    def __init__(self, db: Database, lease: float, run_id: int | None, fork: bool) -> None:
        self._db, self._lease, self._run, self._fork = db, lease, run_id, fork
        self._share = FairShare()
        self._unwanted: Job | None = None
        self._claimed_at = self._seconds = self._last_look = 0.0
        self._waiting: list[int] = []  # the runs that had pending jobs
        self._listed_at = 0.0
        self.go_on_until = math.inf  # the time up to which the end of a job also claims the next
        self.child: Child | None = None
        self.job: Job | None = None

    def start_child(self) -> Child:
        self.child = self.child or Child(self._fork)
        return self.child

    def take_job(self) -> bool:
        """Claim a job and set it going. Return False if there is none."""
        self._claimed_at = time.monotonic()
        self._start(jobs.claim(self._db, process_name(), self._lease, self._run, self._preference))
        return self.job is not None

    def _preference(self, waiting: list[int]) -> Iterator[jobs.Place]:
        self._waiting, self._listed_at = waiting, time.monotonic()
        return self._share.preference(waiting)

    def _start(self, job: Job | None) -> None:
        self.job = job
        if job:
            if self.child and wait([self.child.pipe], 0):  # it has died while it was idle
                self._stop_child()
            self.start_child().send(job)
            self._seconds = 0.0
            self._last_look = time.monotonic()

    def keep_alive(self, name: str, worker: str) -> None:
        """Renew the job's lease, and say that this slot is alive. Another thread may call this."""
        if (job := self.job) and not jobs.renew(self._db, job, self._lease):
            self._unwanted = job
        announce_slot(self._db, name, worker, self._lease, self._run)

    def attend(self, has_message: bool) -> Failure | None:
        """Answer the child, or stop it if its time is up. Return the job's failure, if any."""
        job, child = self.job, self.child
        if not job or not child:
            return None
        now = time.monotonic()
        self._seconds += min(now - self._last_look, LONGEST_PAUSE)
        self._last_look = now
        ending = None
        if has_message:
            ending = self._answer(job, child)
        elif self._seconds > job.job_timeout + (0 if child.is_ready else LONGEST_START):
            self._stop_child()
            ending = Failure(OVERRUN.format(job=job), overran=True)
        elif self._unwanted is job:
            self.close()
        if ending:
            self._store(job, ending)
        return ending if isinstance(ending, Failure) else None

    def close(self) -> None:
        """Stop the child, and hand its job back."""
        self._stop_child()
        job, self.job = self.job, None
        if job:
            jobs.release(self._db, job)

    def _answer(self, job: Job, child: Child) -> JobOutput | Failure | None:
        if not child.is_ready:  # its start is no part of the job
            child.is_ready = True
            self._seconds = 0.0
        message = child.receive()
        if message is None:
            cause = child.cause_of_death()
        elif not (part := message.needs):
            return message.outcome or message.failure
        else:
            try:
                child.send(retry_while_down(lambda: jobs.task_data(self._db, job.task_id, part)))
                self._last_look = time.monotonic()
                return None
            except DatabaseError as error:  # one task's data must not stop every other task
                cause = f"its {part} could not be read: {error.message}"
        self._stop_child()
        return Failure(cause)

    def _store(self, job: Job, ending: JobOutput | Failure) -> None:
        # The claim counts too, or a run of tiny jobs would get more than its share.
        now = time.monotonic()
        self._share.charge(job.run_id, job.task_id, now - self._claimed_at)
        self._claimed_at = now
        try:
            following = retry_while_down(lambda: self._end(job, ending))
        except DatabaseError:  # with its lease no longer renewed, the job goes to another
            self.job = None
            raise
        self._start(following)

    def _end(self, job: Job, ending: JobOutput | Failure) -> Job | None:
        """Record a job's end. Where it is known which run is next, take a job in the same step."""
        now = time.monotonic()
        age = 0 if self._run else now - self._listed_at
        if now > self.go_on_until or age > LIST_RUNS_FIRST or not self._waiting:
            jobs.record_end(self._db, job, ending)
            return None
        places = self._share.preference(self._waiting)
        following, waiting = jobs.end_and_claim(
            self._db, job, ending, process_name(), self._lease, places, age > LIST_RUNS_EVERY
        )
        if waiting is not None:
            self._waiting, self._listed_at = waiting, now
        return following

    def _stop_child(self) -> None:
        if self.child:
            self.child.stop()
        self.child = None


def attend_to(slots: Sequence[Slot]) -> list[tuple[Job, Failure]]:
    """Wait a moment for word from the busy slots' children, act on it, and return any failures."""
    busy = [(slot, slot.job, slot.child.pipe) for slot in slots if slot.job and slot.child]
    if not busy:
        time.sleep(POLL)
        return []
    ready = wait([pipe for _, _, pipe in busy], timeout=POLL)
    return [(job, failure) for slot, job, pipe in busy if (failure := slot.attend(pipe in ready))]
