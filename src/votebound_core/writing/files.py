"""Writing an output behind the guard, and recording its checksum."""

import filecmp
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from votebound_core.errors import naming
from votebound_core.writing.checksums import Record, add_record, checksum, find_record, locked
from votebound_core.writing.drafts import Write, draft_for
from votebound_core.writing.guard import (
    Owner,
    cause_to_keep,
    check_not_input,
    is_stream,
    kept,
    real_path,
)


def write_text(
    path: Path, text: str, inputs: Iterable[Path | None] = (), owner: Owner = "any"
) -> None:
    """Write a page or a rule, unless that would replace one of `inputs` or the user's work."""
    write_file(path, lambda file: file.write(text.encode(errors="replace")), inputs, owner)


def write_file(path: Path, write: Write, inputs: Iterable[Path | None], owner: Owner) -> None:
    """Have `write` fill a draft, which takes the place of `path` only once it is complete."""
    check_not_input(path, inputs)
    with naming(path):
        if is_stream(path):
            with path.open("wb") as stream:
                write(stream)
            return
        target = real_path(path)  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft_for(target, write) as draft, locked(target.parent):
            if target.is_file() and _same_content(draft, target):
                _keep_identical(target, owner)
                return
            # A table to fill in is never replaced, but may itself replace an ordinary output.
            cause = cause_to_keep(target, "any" if owner == "user" else owner)
            if cause is None:
                _replace(target, draft, owner)
                return
            refusal, record = kept(path, cause), find_record(target)
            refusal.same_output = record is not None and checksum(draft) in record.sha256
    raise refusal


def record_earlier_output(path: Path, sha256: str, owner: Owner) -> None:
    """Record a file whose checksum an earlier version kept in another place."""
    with naming(path), locked((target := real_path(path)).parent):
        add_record(target.parent, Record(target.name, owner, (sha256,)))


def _replace(target: Path, draft: Path, owner: Owner) -> None:
    if owner == "user":
        draft.replace(target)
        return
    # Both checksums are recorded first, so that whichever file a crash leaves is a known one.
    new, old = (checksum(draft),), (checksum(target),) if target.exists() else ()
    add_record(target.parent, Record(target.name, owner, new + old))
    draft.replace(target)
    if old:
        add_record(target.parent, Record(target.name, owner, new))


def _keep_identical(target: Path, owner: Owner) -> None:
    """Record a file that is already what it should be, unless it is recorded for some owner."""
    record, present = find_record(target), checksum(target)
    if owner != "user" and (record is None or present not in record.sha256):
        add_record(target.parent, Record(target.name, owner, (present,)))


def _same_content(draft: Path, target: Path) -> bool:
    if target.suffix.lower() != ".xlsx":
        return filecmp.cmp(draft, target, shallow=False)
    try:
        return _sheet_checksums(draft) == _sheet_checksums(target)
    except BadZipFile:
        return False


def _sheet_checksums(path: Path) -> dict[str, int]:
    """Return the checksums of a workbook's parts, except those that say when it was written."""
    with ZipFile(path) as archive:
        return {p.filename: p.CRC for p in archive.infolist() if p.filename.startswith("xl/")}
