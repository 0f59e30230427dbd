"""Starting rigged votebound processes, giving them orders and seeing what they did."""

import json
import sys
from pathlib import Path

from tests.network import THIS_MACHINE
from tests.services import Process, json_lines, wait_until
from votebound_worker.process import is_alive

RIGGED = [sys.executable, "-P", Path(__file__).with_name("rigged.py")]


class Rig:
    def __init__(self, folder):
        self.folder = Path(folder, "rig")
        self.folder.mkdir()
        self.processes = []

    def start(self, *arguments, host=THIS_MACHINE, **environment):
        command = [*host.prefix, *RIGGED, *arguments]
        process = Process(command, self.folder, RIG=str(self.folder), **environment)
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.kill()

    def order(self, name, value=True):
        draft = self.folder / "draft"  # so that no process reads half an order
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)

    def notes(self, name, **wanted):
        log = self.folder / name
        whole_lines = log.read_text().rpartition("\n")[0] if log.exists() else ""
        return [note for note in json_lines(whole_lines) if wanted.items() <= note.items()]

    def held(self):
        """Wait for a job to stop at the gate. Give its `job`, `pid` and `parent`."""
        return wait_until(lambda: self.notes("held"), what="a job at the gate")[-1]

    def open_gate(self):
        (self.folder / "gate-shut").unlink()


def is_gone(pid):
    return not is_alive(pid)
