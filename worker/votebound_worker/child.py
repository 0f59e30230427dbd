"""The child process in which a slot's jobs run, so that any job can be stopped from outside.

The child never touches the database. It talks to its parent over a pipe, in JSON and plain bytes.
"""

import gc
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from multiprocessing import connection
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from votebound_core.records import from_json, to_json
from votebound_models.values import Failure, Job, JobOutput
from votebound_worker.job import JobRunner
from votebound_worker.process import can_fork, exit_with_parent

# Unlike the start methods of `multiprocessing`, this never imports the user's main module.
# A terminal sends Ctrl-C to the children too, but it is for the parent to stop them.
START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path = sys.argv[3:]; "
    "from votebound_worker.child import main; main()"
)
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


@dataclass(frozen=True)
class Message:
    """What a child says about its job: that it needs some of the task's data, or how it ended."""

    needs: str | None = None
    outcome: JobOutput | None = None  # its plan follows as bytes
    failure: Failure | None = None
    label_blocks: int = 0  # these follow the plan, since JSON is slow for so many bytes


class Child:
    """The parent's end."""

    def __init__(self, fork: bool) -> None:
        self.pipe, theirs = connection.Pipe()
        fork = fork and can_fork()
        self._process = _fork(theirs, self.pipe) if fork else _spawn(theirs.fileno())
        self.is_ready = fork  # a fresh interpreter first has to import the method
        theirs.close()

    def send(self, what: Job | bytes) -> None:
        with suppress(OSError):  # if the child has died, `receive` finds out
            self.pipe.send_bytes(what if isinstance(what, bytes) else _encoded(what))

    def receive(self) -> Message | None:
        """Read the child's next message. There is none if it has died."""
        try:
            message: Message = from_json(json.loads(self.pipe.recv_bytes()), Message)
            if message.outcome:
                plan, *labels = (self.pipe.recv_bytes() for _ in range(1 + message.label_blocks))
                return Message(outcome=replace(message.outcome, plan=plan, labels=labels))
            return message
        except (EOFError, OSError):
            return None

    def cause_of_death(self) -> str:
        code = int(self._process.wait() or 0)
        if code >= 0:
            return f"its process exited with status {code}"
        hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
        return f"its process was killed by signal {-code}{hint}"

    def stop(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._process.wait()
        self.pipe.close()


def _fork(pipe: Any, parents_end: Any) -> psutil.Process:
    import_module("scipy.sparse")  # once, and not in each child and again to write the labels
    parent = os.getpid()
    if pid := os.fork():
        return psutil.Process(pid)
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        parents_end.close()
        _serve(pipe, parent)
    finally:
        os._exit(1)  # without closing the database connections, which are the parent's


def _spawn(handle: int) -> psutil.Process:
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        inherit = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
    else:
        inherit = {"pass_fds": [handle]}
    command = [sys.executable, "-P", "-c", START, *map(str, (handle, os.getpid(), *sys.path))]
    return psutil.Popen(command, env=os.environ | ONE_THREAD, stdin=subprocess.DEVNULL, **inherit)


def main() -> None:
    """Run a spawned child."""
    handle, parent = map(int, sys.argv[1:3])
    _serve(getattr(connection, "PipeConnection", connection.Connection)(handle), parent)


def _serve(pipe: Any, parent: int) -> None:
    def fetch(_: Job, part: str) -> bytes:
        pipe.send_bytes(_encoded(Message(needs=part)))
        return pipe.recv_bytes()

    gc.freeze()  # what was imported stays, so looking for cycles can be frequent and cheap
    gc.set_threshold(2000)
    threadpool_limits(1)
    exit_with_parent(parent)
    runner = JobRunner(fetch)
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            ending = runner.run(from_json(json.loads(pipe.recv_bytes()), Job))
            if isinstance(ending, Failure):
                pipe.send_bytes(_encoded(Message(failure=ending)))
            else:
                rest = replace(ending, plan=None, labels=[])
                pipe.send_bytes(_encoded(Message(outcome=rest, label_blocks=len(ending.labels))))
                for part in (ending.plan or b"", *ending.labels):
                    pipe.send_bytes(part)


def _encoded(record: Job | Message) -> bytes:
    return json.dumps(to_json(record)).encode()
