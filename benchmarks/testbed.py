"""A private cluster, for the soak and the scaling benchmarks."""

import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.network import THIS_MACHINE, Network, NoNetworkError
from tests.rig import Rig
from tests.services import PostgreSQL, Redis, wait_until
from tests.stored import value
from votebound_models.database import open_database, retry_while_down
from votebound_models.progress import is_running, live_workers


class Testbed:
    def __init__(self, stack, delay):
        self._network = Network(stack, delay / 1e3) if delay else None
        new_server = self._network.server if self._network else lambda: THIS_MACHINE
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.postgresql = PostgreSQL(durable=True, host=new_server())
        stack.callback(self.postgresql.remove)
        self.redis = Redis(self.folder, host=new_server())
        stack.callback(self.redis.stop)
        self.rig = stack.enter_context(closing(Rig(self.folder)))
        self.url = self.postgresql.new_database("votebound")
        self.db = stack.enter_context(closing(open_database(self.url, create=True)))
        self._where = ["--db", self.postgresql.network_url("votebound"), "--broker", self.redis.url]

    def start(self, *arguments):
        """Start a command against the cluster, on a new host if there is a network."""
        host = self._network.host() if self._network else THIS_MACHINE
        process = self.rig.start(*arguments, *self._where, host=host)
        process.host = host
        return process

    def scheduler(self):
        process = self.start("scheduler")
        process.says("Scheduler: database")
        return process

    def worker(self, slots=1, *options):
        """Start a worker, and wait until all its slots are alive."""
        process = self.start("worker", "--concurrency", slots, *options)

        def is_up():
            workers = retry_while_down(lambda: live_workers(self.db))[0].items()
            return any(name.endswith(f":{process.pid}") and n == slots for name, n in workers)

        wait_until(is_up, what="a worker")
        return process

    def seconds_until_done(self, run, most=1800):
        """By the last task's own time, since asking often would take a share of the cores."""
        began = time.time()
        wait_until(lambda: time.sleep(1) or not is_running(self.db, run), most, "the run's end")
        return value(self.url, f"SELECT MAX(ended_at) FROM vb_task WHERE run_id = {run}") - began


@contextmanager
def testbed(delay=0):
    """On loopback, or on hosts whose round trip to a server takes `delay` milliseconds."""
    with ExitStack() as stack:
        try:
            bed = Testbed(stack, delay)
        except NoNetworkError as error:
            sys.exit(f"Network namespaces cannot be made here (they need root): {error}")
        yield bed
