"""Writing a file whole or not at all, and never over anything of the user's.

A file may be replaced only if it matches the checksum that was recorded when votebound wrote it,
and only by its owner.

Each folder's record is a hidden text file with a JSON object on each line. Lines are added at its
end, so that a write stays cheap among thousands of outputs, and the last line for a name is the one
that counts. A line that is lost or damaged can only keep a file from being replaced.
"""

import filecmp
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

import msgspec

from votebound_core.errors import InputError, naming
from votebound_io.formats import extension

CHECKSUMS = ".votebound-checksums"
TIDY_BYTES = 1 << 16  # each time the record grows past a multiple of this, old lines are dropped

Write = Callable[[IO[bytes]], object]
# Who may replace a file: any command, since it can be made again; only `review`, whose result
# holds a person's work; or no command, since it is the user's to fill in.
Owner = Literal["any", "review", "user"]


class KeptError(InputError):
    """A file was left as it is."""

    # Whether votebound last wrote there just what it was about to write now.
    same_output = False


class Record(msgspec.Struct, frozen=True):
    name: str
    owner: str
    sha256: tuple[str, ...]  # while a file is being replaced, of both the new and the old one


def write_text(
    path: Path, text: str, inputs: Iterable[Path | None] = (), owner: Owner = "any"
) -> None:
    """Write a page or a rule, unless that would replace one of `inputs` or the user's work."""
    write_file(path, lambda file: file.write(text.encode(errors="replace")), inputs, owner)


def write_file(path: Path, write: Write, inputs: Iterable[Path | None], owner: Owner) -> None:
    """Have `write` fill a draft, which takes the place of `path` only once it is complete."""
    _check_not_input(path, inputs)
    with naming(path):
        if _is_stream(path):
            with path.open("wb") as stream:
                write(stream)
            return
        target = _real_path(path)  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_for(target, write) as draft, locked(target.parent):
            if target.is_file() and filecmp.cmp(draft, target, shallow=False):
                _keep_identical(target, owner)
                return
            # A table to fill in is never replaced, but may itself replace an ordinary output.
            cause = _cause_to_keep(target, "any" if owner == "user" else owner)
            if cause is None:
                _replace(target, draft, owner)
                return
            refusal = _kept(path, cause)
            record = _find_record(target)
            refusal.same_output = record is not None and _checksum(draft) in record.sha256
    raise refusal


def check_replaceable(path: Path, inputs: Iterable[Path | None] = (), owner: Owner = "any") -> None:
    """Refuse a path at which writing would lose an input, or anything that the user made."""
    _check_not_input(path, inputs)
    with naming(path):
        cause = None if _is_stream(path) else _cause_to_keep(_real_path(path), owner)
    if cause:
        raise _kept(path, cause)


def record_earlier_output(path: Path, sha256: str, owner: Owner) -> None:
    """Record a file whose checksum an earlier version kept in another place."""
    target = _real_path(path)
    with naming(path), locked(target.parent):
        _add_record(target.parent, Record(target.name, owner, (sha256,)))


@contextmanager
def draft_for(target: Path, write: Write) -> Iterator[Path]:
    """Have `write` fill a file beside the target. It is deleted unless the caller renames it."""
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            with suppress(OSError):
                shutil.copymode(target, draft)
            write(file)
            file.flush()
            os.fsync(file.fileno())  # some file systems tell of a full disk only now
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


def _check_not_input(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse an input under any of its names, and a part of an input that is a folder."""
    for source in filter(None, inputs):
        with suppress(OSError):  # what does not exist cannot be lost
            is_part = extension(source) == ".parquet" and source.resolve() in path.resolve().parents
            if is_part or path.samefile(source):
                raise InputError(f"{path} is an input, so it was not replaced; change `--out`")


def _cause_to_keep(target: Path, owner: Owner) -> str | None:
    """Say why this owner may not replace what is at a real path, or return None if it may."""
    if not target.exists():
        return None
    if not target.is_file():
        raise InputError("is a folder" if target.is_dir() else "is not a regular file")
    if not target.stat().st_size:
        return None
    record = _find_record(target)
    if record is None:
        return (
            f"has no checksum in the folder's {CHECKSUMS} (it is your own file, a table to fill "
            "in, or the output of an earlier version)"
        )
    if _checksum(target) not in record.sha256:
        return "has been changed since votebound wrote it"
    if record.owner != owner:
        writer = "a review" if record.owner == "review" else "another command"
        return f"is the result of {writer}"
    return None


def _kept(path: Path, cause: str) -> KeptError:
    return KeptError(f"{path} {cause}, so it was not replaced; move it, or change `--out`")


def _is_stream(path: Path) -> bool:
    """Tell a pipe or a terminal, such as /dev/stdout, which holds nothing that could be lost."""
    return path.is_fifo() or path.is_char_device()


def _real_path(path: Path) -> Path:
    """Follow links. Unlike `Path.resolve`, this raises nothing on a loop of them."""
    return Path(os.path.realpath(path))


def _replace(target: Path, draft: Path, owner: Owner) -> None:
    if owner == "user":
        draft.replace(target)
        return
    # Both checksums are recorded first, so that whichever file a crash leaves is a known one.
    new = (_checksum(draft),)
    old = (_checksum(target),) if target.exists() else ()
    _add_record(target.parent, Record(target.name, owner, new + old))
    draft.replace(target)
    if old:
        _add_record(target.parent, Record(target.name, owner, new))


def _keep_identical(target: Path, owner: Owner) -> None:
    """Record a file that is already what it should be, unless it is recorded for some owner."""
    record = _find_record(target)
    present = _checksum(target)
    if owner != "user" and (record is None or present not in record.sha256):
        _add_record(target.parent, Record(target.name, owner, (present,)))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out of the record. The system frees the lock if this process dies."""
    from filelock import FileLock  # it loads asyncio, which is slow

    with ExitStack() as held:
        with suppress(PermissionError):  # see `_add_record`
            held.enter_context(FileLock(folder / f"{CHECKSUMS}.lock"))
        yield


def _find_record(path: Path) -> Record | None:
    """Return what the record in this file's folder says of it."""
    text = _read(path.parent)
    start = text.rfind(b'\n{"name": ' + json.dumps(path.name).encode())
    if start < 0:
        return None
    end = text.find(b"\n", start + 1)
    return _parse(text[start:] if end < 0 else text[start:end])


def _add_record(folder: Path, record: Record) -> None:
    """Record a file. The caller holds the lock."""
    # In a folder that several users share, the record may be another's. The output is then still
    # written, and is never replaced.
    with suppress(PermissionError):
        with (folder / CHECKSUMS).open("ab") as file:
            added = file.write(_line(record))
            size = file.tell()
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
