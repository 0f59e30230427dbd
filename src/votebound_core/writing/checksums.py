"""A folder's record of the files that votebound wrote in it.

The record is a hidden text file with a JSON object on each line. Lines are added at its end, so
that a write stays cheap among thousands of outputs, and the last line for a name is the one that
counts. A line that is lost or damaged can only keep a file from being replaced.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from votebound_core.writing.drafts import draft_for

CHECKSUMS = ".votebound-checksums"
TIDY_BYTES = 1 << 16  # each time the record grows past a multiple of this, old lines are dropped


class Record(msgspec.Struct, frozen=True):
    name: str
    owner: str
    sha256: tuple[str, ...]  # while a file is being replaced, of both the new and the old one


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out of the record. The system frees the lock if this process dies."""
    from filelock import FileLock  # it loads asyncio, which is slow

    with ExitStack() as held:
        with suppress(PermissionError):  # see `add_record`
            held.enter_context(FileLock(folder / f"{CHECKSUMS}.lock"))
        yield


def find_record(path: Path) -> Record | None:
    """Return what the record in this file's folder says of it."""
    text = _read(path.parent)
    start = text.rfind(b'\n{"name": ' + json.dumps(path.name).encode())
    if start < 0:
        return None
    end = text.find(b"\n", start + 1)
    return _parse(text[start:] if end < 0 else text[start:end])


def add_record(folder: Path, record: Record) -> None:
    """Record a file. The caller holds the lock."""
    # In a folder that several users share, the record may be another's. The output is then still
    # written, and is never replaced.
    with suppress(PermissionError):
        with (folder / CHECKSUMS).open("ab") as file:
            added, size = file.write(_line(record)), file.tell()
        if size % TIDY_BYTES < added:
            _drop_old_lines(folder)


def _drop_old_lines(folder: Path) -> None:
    records = filter(None, map(_parse, _read(folder).splitlines()))
    latest = {record.name: record for record in records}
    lines = b"".join(map(_line, latest.values()))
    with draft_for(folder / CHECKSUMS, lambda file: file.write(lines)) as draft:
        draft.replace(folder / CHECKSUMS)


def _read(folder: Path) -> bytes:
    try:
        return (folder / CHECKSUMS).read_bytes()
    except (FileNotFoundError, PermissionError):
        return b""


def _line(record: Record) -> bytes:
    # The line break comes first, so that a line cut short by a crash cannot spoil the next one.
    return b"\n" + json.dumps(msgspec.to_builtins(record)).encode()


def _parse(line: bytes) -> Record | None:
    try:
        return msgspec.convert(json.loads(line), Record)
    except ValueError:
        return None
