"""The one check before any file is replaced: that nothing of the user's would be lost.

A file may be replaced only if it matches the checksum that was recorded when votebound wrote it,
and only by its owner.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from votebound_core.errors import InputError, naming
from votebound_core.reading.files import extension
from votebound_core.writing.checksums import CHECKSUMS, checksum, find_record

# Who may replace a file: any command, since it can be made again; only `review`, whose result
# holds a person's work; or no command, since it is the user's to fill in.
Owner = Literal["any", "review", "user"]


class KeptError(InputError):
    """A file was left as it is."""

    # Whether votebound last wrote there just what it was about to write now.
    same_output = False


def check_replaceable(path: Path, inputs: Iterable[Path | None] = (), owner: Owner = "any") -> None:
    """Refuse a path at which writing would lose an input, or anything that the user made."""
    check_not_input(path, inputs)
    with naming(path):
        cause = cause_to_keep(real_path(path), owner) if not is_stream(path) else None
    if cause:
        raise kept(path, cause)


def check_not_input(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse an input under any of its names, and a part of an input that is a folder."""
    for source in filter(None, inputs):
        with suppress(OSError):  # what does not exist cannot be lost
            is_part = extension(source) == ".parquet" and source.resolve() in path.resolve().parents
            if is_part or path.samefile(source):
                raise InputError(f"{path} is an input, so it was not replaced; change `--out`")


def cause_to_keep(target: Path, owner: Owner) -> str | None:
    """Say why this owner may not replace what is at a real path, or return None if it may."""
    if not target.exists():
        return None
    if not target.is_file():
        raise InputError("is a folder" if target.is_dir() else "is not a regular file")
    if not target.stat().st_size:
        return None
    record = find_record(target)
    if record is None:
        return (
            f"has no checksum in the folder's {CHECKSUMS} (it is your own file, a table to fill "
            "in, or the output of an earlier version)"
        )
    if checksum(target) not in record.sha256:
        return "has been changed since votebound wrote it"
    if record.owner != owner:
        return f"is the result of {'a review' if record.owner == 'review' else 'another command'}"
    return None


def kept(path: Path, cause: str) -> KeptError:
    return KeptError(f"{path} {cause}, so it was not replaced; move it, or change `--out`")


def is_stream(path: Path) -> bool:
    """Tell a pipe or a terminal, such as /dev/stdout, which holds nothing that could be lost."""
    return path.is_fifo() or path.is_char_device()


def real_path(path: Path) -> Path:
    """Follow links. Unlike `Path.resolve`, this raises nothing on a loop of them."""
    return Path(os.path.realpath(path))
