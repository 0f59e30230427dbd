"""Running the program and measuring what it costs."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from tests.services import PROGRAM, clean_environment


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # of the command and all its child processes
    megabytes: float  # the peak of their sum, with shared pages counted once; 0 if not watched
    results: list[dict]


def measure(*arguments, memory=False) -> Cost:
    """Run `votebound ARGUMENTS --json` on a new database."""
    with TemporaryDirectory() as folder, TemporaryFile() as output:
        command, peak = [*PROGRAM, *map(str, arguments), "--json"], 0
        before, started = sum(os.times()[2:4]), time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=clean_environment(), stdout=output)
        while memory and process.poll() is None:
            peak = max(peak, _memory(process.pid))
            time.sleep(0.1)
        if process.wait():
            sys.exit(f"failed: {' '.join(command)}")
        seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - before
        output.seek(0)
        return Cost(seconds, cpu, peak / 1e6, [json.loads(line) for line in output])


def _memory(pid: int) -> int:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        return sum(each.memory_full_info().pss for each in [parent, *parent.children()])
    return 0
