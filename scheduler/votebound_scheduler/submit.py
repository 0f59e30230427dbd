"""Storing a run: its settings, and every task's votes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from votebound_core.data.task import Task
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import SparseVotes, cast_votes
from votebound_core.errors import InputError
from votebound_core.limits import MAX_STORED_CHARACTERS, MAX_STORED_NUMBERS
from votebound_core.selection import require_gold
from votebound_core.settings import Settings
from votebound_core.stored import pack_task
from votebound_core.study.design import Design
from votebound_core.study.trials import potential, require_labels
from votebound_io.options import ReadOptions
from votebound_io.tasks import Source
from votebound_models import runs
from votebound_models.database import Database, DatabaseError
from votebound_models.values import Json, sizes
from votebound_worker.process import can_fork, forked_map

# With fewer files, starting processes to read them gains little. Larger ones would fill the memory.
MANY_FILES, SMALL_FILE = 50, 2**20
MOST_READERS = 8  # one process stores what they all read


@dataclass(frozen=True)
class Submission:
    settings: Settings
    reading: ReadOptions
    job_size: int | None = None
    design: Design | None = None  # makes the run a study
    job_timeout: float | None = None  # seconds; None for the default
    store_labels: bool = False


# The columns of an input's row, and those of each task on it; or else why it cannot be used.
Read = tuple[Json, list[Json]] | str


def submit(
    db: Database,
    sources: Sequence[Source],
    request: Submission,
    progress: Callable[[Sequence[Source]], Iterable[Source]] = iter,
    processes: int = 1,
) -> int:
    """Store a run, whole or not at all, and return its number. A bad source fails its own task.

    Many small files are read by up to `processes` forked processes.
    """
    kind = "study" if request.design else "select"
    run_id = runs.create_run(db, kind, _recorded(request), request.job_size, request.job_timeout)
    try:
        with _reading(sources, request, processes) as all_read:
            for source in progress(sources):
                _add(db, run_id, source.name, next(all_read))
        runs.start_run(db, run_id)
    except BaseException:
        with suppress(DatabaseError):
            runs.delete_run(db, run_id)
        raise
    return run_id


def _add(db: Database, run_id: int, name: str, read: Read) -> None:
    try:
        if isinstance(read, str):
            raise InputError(read)
        runs.add_tasks(db, run_id, name, *read)
    except InputError as error:
        runs.add_unreadable(db, run_id, name, error.message)


@contextmanager
def _reading(
    sources: Sequence[Source], request: Submission, processes: int
) -> Iterator[Iterator[Read]]:
    """Give what is read from each source, in order."""

    def read(at: int) -> Read:
        try:
            return _read(sources[at], request)
        except InputError as error:
            return error.message

    files = request.reading.files_read(*(source.paths for source in sources))
    is_shared = processes > 1 and len(sources) >= MANY_FILES and can_fork()
    if is_shared and all(each.is_file() and each.stat().st_size <= SMALL_FILE for each in files):
        with forked_map(read, len(sources), min(processes, MOST_READERS)) as all_read:
            yield all_read
    else:
        yield map(read, range(len(sources)))


def _read(source: Source, request: Submission) -> Read:
    # A study draws an audit for each of its trials. Any other task's is drawn here, and stored.
    task = source.read(None if request.design else request.settings)
    _check_content_size(task)
    if task.texts is not None:
        task = replace(task, texts=task.texts.hashed())
    stored: Json = {"fingerprint": _fingerprint(task), "data": pack_task(task)}
    if request.design:
        require_labels(task)
        stored["potential"] = potential(task)
        trials = request.design.trials(request.settings)
        variants = [{"trial": asdict(trial), "settings": asdict(each)} for trial, each in trials]
    else:
        require_gold(task)
        variants = [{"settings": asdict(request.settings) | {"store_labels": request.store_labels}}]
    size = sizes(task)  # known even if the task fails
    return stored, [each | size for each in variants]


def _check_content_size(task: Task) -> None:
    """Refuse what could not be stored, before minutes and gigabytes go into hashing it."""
    characters = task.texts.characters() if isinstance(task.texts, PlainTexts) else 0
    numbers = 0 if task.embeddings is None else task.embeddings.size
    for count, limit, what in (
        (characters, MAX_STORED_CHARACTERS, "characters of text"),
        (numbers, MAX_STORED_NUMBERS, "numbers in the embeddings"),
    ):
        if count > limit:
            raise InputError(
                f"found {count:,} {what}, and a run stores at most {limit:,} for one task. Choose "
                "the rule on a random part of the rows, with all the gold, and label the rest "
                "with `votebound predict`"
            )


def _fingerprint(task: Task) -> str:
    """A digest of what was read, the same in whatever format it was saved."""
    digest = hashlib.sha256(
        json.dumps([task.labelers, task.classes, task.ids, task.stated_errors]).encode()
    )
    votes = cast_votes(task.votes) if isinstance(task.votes, SparseVotes) else [task.votes]
    prices = None if task.prices is None else np.array(task.prices)
    for array in (
        *votes,
        task.gold,
        task.corrections,
        task.skipped,
        task.groups,
        prices,
        *_others(task),
    ):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _others(task: Task) -> Iterator[Any]:
    """Yield the arrays of the evidence beside the votes."""
    if task.confidences is not None:
        cells = task.confidences.tocoo()
        yield from (cells.row, cells.col, cells.data)
    if task.texts is not None:
        yield from vars(task.texts.hashed()).values()
    yield task.embeddings


def _recorded(request: Submission) -> Json:
    given = request.reading.embeddings  # nested lists would be recorded whole
    named = replace(request.reading, embeddings=None if given is None else _table_name(given))
    reading = msgspec.to_builtins(named, enc_hook=_table_name)
    study = {"study": asdict(request.design)} if request.design else {}
    work = {"job_size": request.job_size, "store_labels": request.store_labels}
    return {**asdict(request.settings), **work, "reading": reading, **study}


def _table_name(table: object) -> str:
    return str(table) if isinstance(table, Path) else f"({type(table).__name__})"
