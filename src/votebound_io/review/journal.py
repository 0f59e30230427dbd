"""The journal of the labeling page: a line of JSON for each answer, and for each undo.

A line is on disk before its answer is confirmed. So a last line with no end, which a killed server
may leave, was never confirmed, and is passed over.
"""

import json
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from votebound_core.data.votes import Ints
from votebound_core.errors import InputError, naming
from votebound_io.review.batches import Filled
from votebound_io.review.items import ReviewItems
from votebound_io.table import Places, Table, text_column

JOURNAL = "page.journal"


class Entry(msgspec.Struct, frozen=True, gc=False):
    reviewer: str
    batch: int  # counted from 1
    row: int  # in the order of the ids
    id: str
    label: str | None  # None undoes this reviewer's answer
    time: int  # Unix time


class Journal:
    """A folder's journal, open to the one server that may add to it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._lock = threading.Lock()
        self.earlier, self._size = _read(self._path)

    def append(self, entries: Iterable[Entry]) -> None:
        lines = "".join(f"{json.dumps(msgspec.structs.asdict(e))}\n" for e in entries).encode()
        with naming(self._path), self._path.open("ab", buffering=0) as file:
            with self._lock:
                file.truncate(self._size)  # of a line that was cut short, as by a full disk
                unwritten = lines
                while (
                    unwritten
                ):  # with a buffer, a failed write would be tried again after the lock
                    unwritten = unwritten[file.write(unwritten) :]
                if not self._size and os.name == "posix":  # a new file's name must be on disk too
                    folder = os.open(self._path.parent, os.O_RDONLY)
                    os.fsync(folder)
                    os.close(folder)
                self._size += len(lines)
            os.fsync(file.fileno())  # outside the lock, so that people wait for the disk together


def journal_answers(folder: Path, items: ReviewItems, batches: Sequence[Ints]) -> list[Filled]:
    """Return what each reviewer now says on the page of the rows of each batch."""
    path = folder / JOURNAL
    groups: dict[tuple[int, str], list[Entry]] = defaultdict(list)
    for entry in _standing(_read(path)[0]):
        groups[entry.batch, entry.reviewer].append(entry)
    files = []
    for (batch, reviewer), entries in groups.items():
        rows = np.array([entry.row for entry in entries])
        labels = [entry.label or "" for entry in entries]
        codes = {label: items.code(label) for label in set(labels)}
        is_drawn = 1 <= batch <= len(batches) and np.isin(rows, batches[batch - 1]).all()
        if not is_drawn or items.ids(rows) != [e.id for e in entries] or None in codes.values():
            raise InputError(
                f"{path}: its answers to batch {batch} are not of this review; put back the state "
                "that belongs with it, or move it out of the folder"
            )
        answers = np.array([codes[label] for label in labels], dtype=np.int8)
        files.append(Filled(path, batch, rows, answers, reviewer))
    return files


def journal_table(folder: Path) -> Table | None:
    """Return each id with the label that most of its answers give it. A tie is left out."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in _standing(_read(folder / JOURNAL)[0]):
        tallies[entry.id][entry.label or ""] += 1
    labels = {}
    for item, tally in tallies.items():
        (label, most), *others = tally.most_common(2)
        if not others or others[0][1] < most:
            labels[item] = label
    if not labels:
        return None
    columns = {"id": list(labels), "label": list(labels.values())}
    return Table([text_column(name, cells, Places()) for name, cells in columns.items()])


def _standing(entries: Iterable[Entry]) -> list[Entry]:
    latest = {(entry.reviewer, entry.batch, entry.row): entry for entry in entries}
    return [entry for entry in latest.values() if entry.label is not None]


def _read(path: Path) -> tuple[list[Entry], int]:
    """Return the entries, and how many bytes they take."""
    with naming(path):
        data = path.read_bytes() if path.exists() else b""
        size = data.rfind(b"\n") + 1
        entries = []
        for number, line in enumerate(data[:size].splitlines(), 1):
            try:
                if line.strip():
                    entries.append(msgspec.convert(json.loads(line), Entry))
            except ValueError:
                raise InputError(f"line {number:,} is damaged; mend it or delete it") from None
    return entries, size
