"""The worker service: a Celery worker with one slot in each of its processes.

Where those processes are spawned and not forked, each imports this module afresh. So the task and
the signals' receivers are declared at its top level, and their settings travel in the Celery app's.
"""

import logging
import os
import signal
import threading
import time
import warnings
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from celery import Celery, current_app, shared_task, signals
from celery.worker.consumer import Consumer
from redis.exceptions import NoPermissionError

from votebound_core.errors import VoteboundError
from votebound_core.version import __version__
from votebound_models.database import (
    Database,
    DatabaseDownError,
    DatabaseError,
    open_database,
    retry_while_down,
)
from votebound_models.jobs import waiting_runs
from votebound_models.progress import retire_worker
from votebound_worker import broker
from votebound_worker.broker import BrokerDownError, BrokerError, WakeQueue
from votebound_worker.process import exit_with_parent, process_name, touch_health_file
from votebound_worker.slot import RENEWALS, Slot, attend_to

log = logging.getLogger("votebound")
WORK_SECONDS = 5.0  # of taking jobs for one message, after which the worker can be stopped
LONGEST_SILENCE = 10.0  # seconds between signs of life, however long the lease
IDLE_PAUSE = 0.5  # seconds after a message that this worker could not act on
RECONNECT_PAUSE = 1.0  # seconds after losing Redis
REMINDER = 60.0  # seconds between complaints
OTHER_DATABASE = (
    "This worker's database, {db}, is not the one that a scheduler on this broker uses. "
    "Give both the same --db."
)
OTHER_RELEASE = (
    "This worker is votebound {ours}, so it takes no jobs of run {run}, which needs {theirs}. "
    "Install the same release on every machine."
)
CELERY_SETTINGS = {
    "imports": [__name__],
    "task_default_queue": broker.QUEUE,
    "accept_content": ["json"],
    "task_ignore_result": True,
    "task_acks_late": True,
    "task_reject_on_worker_lost": False,  # leases bring jobs back, and count the attempts
    "worker_prefetch_multiplier": 1,
    "worker_enable_prefetch_count_reduction": False,
    "worker_lost_wait": 1.0,  # a dead slot's message blocks its successor for this long
    "worker_enable_remote_control": False,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "worker_hijack_root_logger": False,
    "worker_redirect_stdouts": False,
    "worker_proc_alive_timeout": 60,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "broker_channel_error_retry": True,  # in a failover, Redis is a replica and answers with errors
    "broker_transport_options": broker.TRANSPORT_OPTIONS,
}


@dataclass(frozen=True, repr=False)  # the URLs may hold passwords
class WorkerOptions:
    db: str
    broker: str
    lease: float
    health_file: Path | None


def serve(options: WorkerOptions, concurrency: int) -> int:
    """Take jobs until told to stop. Return the exit status."""
    _raise_if_refused(options.broker)
    name = process_name()
    db = retry_while_down(lambda: open_database(options.db, create=True))
    retry_while_down(lambda: retire_worker(db, name))
    db.close()  # each process of the pool connects for itself
    # These are meant for the user's other Celery programs, and would outrank --broker.
    for variable in [each for each in os.environ if each.startswith("CELERY_")]:
        del os.environ[variable]
    app = Celery("votebound", broker=broker.kombu_url(options.broker))
    app.conf.update(CELERY_SETTINGS, votebound=(options, name, os.getpid()))
    places = f"database {db.name}, broker {broker.describe(options.broker)}"
    log.info("Worker %s: %d slots, %s", name, concurrency, places)
    worker = app.Worker(
        hostname=f"votebound@{name}",
        concurrency=concurrency,
        pool="prefork",
        consumer_cls=_PatientConsumer,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    # Celery repeats this advice on a setting that we have chosen, each time Redis is lost.
    warnings.filterwarnings("ignore", r"\s*In Celery 5.1 we introduced")
    worker.start()
    with suppress(DatabaseError):
        retire_worker(db, name)
    _raise_if_refused(options.broker)  # which may be why it has stopped
    return int(worker.exitcode or 0)


def _raise_if_refused(url: str) -> None:
    with closing(WakeQueue(url)) as queue, suppress(BrokerDownError):
        queue.count()


class _PatientConsumer(Consumer):  # type: ignore[misc]
    """Celery's reader of the queue, which by itself would pause only if it could not connect."""

    def connect(self) -> Any:
        if self.restart_count:
            time.sleep(RECONNECT_PAUSE)
        return super().connect()

    def on_connection_error_after_connected(self, error: Exception) -> None:
        if isinstance(error, NoPermissionError):  # waiting will not help
            raise error
        super().on_connection_error_after_connected(error)


class PoolProcess:
    """One of the worker's processes. It works when a message wakes it."""

    def __init__(self, options: WorkerOptions, worker: str, parent: int) -> None:
        self._options, self._worker, self._parent = options, worker, parent
        self._db = Database(options.db)
        self._slot = Slot(self._db, options.lease, None, fork=True)
        self._slot.start_child()  # before any thread, so that it can be forked
        self._quiet_until = 0.0
        self._can_work = True
        exit_with_parent(parent)
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def wake(self, identity: str) -> None:
        """Answer a message from the scheduler of the database with this identity."""
        try:
            ours = retry_while_down(self._db.identity) == identity
            # Even another database's message is a reason to look: it may have displaced ours.
            problem = None if self._take_jobs() else self._why_idle(ours)
            self._can_work = True
        except DatabaseError as error:
            problem = error.message
            self._can_work = isinstance(error, DatabaseDownError)
        if problem:
            self._complain(problem)
            time.sleep(IDLE_PAUSE)  # or it would swallow messages as fast as they are sent

    def _take_jobs(self) -> bool:
        end = self._slot.go_on_until = time.monotonic() + WORK_SECONDS
        worked = False
        while time.monotonic() < end and retry_while_down(self._slot.take_job):
            worked = True
            while self._slot.job:
                for job, failure in attend_to([self._slot]):
                    log.warning("Task %s, attempt %d: %s", job.name, job.attempt, failure.error)
        return worked

    def _why_idle(self, is_our_scheduler: bool) -> str | None:
        if not is_our_scheduler:
            return OTHER_DATABASE.format(db=self._db.name)
        waiting = waiting_runs(self._db)
        if waiting and __version__ not in waiting.values():
            run_id, theirs = waiting.popitem()
            return OTHER_RELEASE.format(ours=__version__, run=run_id, theirs=theirs)
        return None

    def _keep_alive(self) -> None:
        queue = WakeQueue(self._options.broker)
        while True:
            try:
                self._db.identity()  # a slot that cannot use this schema must not count as alive
                self._slot.keep_alive(process_name(), self._worker)
                if not self._slot.job:  # a frozen broker must not hold up a lease's renewal
                    queue.count()
                if self._can_work:
                    touch_health_file(self._options.health_file)
            except (DatabaseDownError, BrokerDownError):
                pass  # the main thread and Celery report these
            except VoteboundError as error:
                self._complain(error.message)
                if isinstance(error, BrokerError):  # Celery would try it again for ever
                    os.kill(self._parent, signal.SIGTERM)
            time.sleep(min(self._options.lease / RENEWALS, LONGEST_SILENCE))

    def _complain(self, problem: str) -> None:
        if time.monotonic() > self._quiet_until:
            log.error("%s", problem)
            self._quiet_until = time.monotonic() + REMINDER


_this_process: list[PoolProcess] = []


def _start_process(**_: Any) -> None:
    _this_process.append(PoolProcess(*current_app.conf.votebound))


def _wake(identity: str) -> None:
    _this_process[0].wake(identity)


def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone once this signal has a receiver."""


shared_task(name=broker.WAKE)(_wake)
signals.worker_process_init.connect(_start_process)
signals.setup_logging.connect(_keep_our_logging)
