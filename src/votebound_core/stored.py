"""The versioned forms in which a task and its result are kept in the database."""

from dataclasses import fields
from typing import Any

from msgspec import field, structs

from votebound_core.data.evidence import confidence_matrix
from votebound_core.data.profiles import Profile
from votebound_core.data.task import Roles, Task, VoteReading
from votebound_core.data.texts import HashedTexts
from votebound_core.data.votes import Codes, Floats, Ints, Mask, SparseVotes
from votebound_core.notes import Note, note
from votebound_core.records import from_bytes, from_json, to_bytes, to_json
from votebound_core.result import Result
from votebound_core.saved_rule import rule_from_fields

VERSION = 2  # records of version 1, from database schema 0001, do not state their version


class _StoredTask(VoteReading, frozen=True, kw_only=True):
    version: int = 1
    name: str
    labelers: tuple[str, ...]
    classes: tuple[str, ...]
    votes: Codes | None
    sparse_votes: SparseVotes | None = None
    gold: Codes
    ids: tuple[str, ...] | None
    confidence_cells: tuple[Ints, Ints, Floats] | None = None  # item, labeler and value
    texts: HashedTexts | None = None  # never the text itself
    embeddings: Floats | None = None
    owners: Ints | None = None
    corrections: Codes | None = None
    skipped: Mask | None = None
    groups: Ints | None = None
    audit: Mask | None = None
    gold_moved: bool = False
    stated_errors: tuple[float | None, ...] | None = field(name="quotes")
    prices: tuple[float, ...] | None = None
    roles: Roles = Roles()
    notes: tuple[Note | str, ...]


_SHARED = {each.name for each in fields(Task)} & set(_StoredTask.__struct_fields__)


def pack_task(task: Task) -> bytes:
    values = {name: getattr(task, name) for name in _SHARED} | structs.asdict(task.reading)
    if isinstance(task.votes, SparseVotes):
        values |= {"votes": None, "sparse_votes": task.votes}
    if task.confidences is not None:
        cells = task.confidences.tocoo()
        values["confidence_cells"] = cells.row, cells.col, cells.data
    if task.texts is not None:
        values["texts"] = task.texts.hashed()
    return to_bytes(_StoredTask(version=VERSION, **values))


def unpack_task(data: bytes) -> Task:
    stored: _StoredTask = from_bytes(data, _StoredTask)
    values = {name: getattr(stored, name) for name in _SHARED}
    values["reading"] = VoteReading(
        **{n: getattr(stored, n) for n in VoteReading.__struct_fields__}
    )
    values["notes"] = tuple(map(_as_note, stored.notes))
    if stored.sparse_votes is not None:
        values["votes"] = stored.sparse_votes
    if stored.confidence_cells is not None:
        values["confidences"] = confidence_matrix(*stored.confidence_cells, values["votes"].shape)
    return Task(**values)


def result_to_json(result: Result) -> dict[str, Any]:
    return {"version": VERSION, **to_json(result)}


def result_from_json(stored: dict[str, Any]) -> Result:
    return from_json(stored if "version" in stored else _from_version_1(stored), Result)


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    saved = rule_from_fields(old["rule"])
    certificate = old["certificate"] | {"notes": list(map(_as_note, old["certificate"]["notes"]))}
    best = {"members": saved.rule.members, "worst_case_error": old["worst_case_error"]}
    changed = {
        "rule": saved.rule,
        "reading": saved.reading,
        "reason": _as_note(old["reason"]),
        "certificate": certificate,
        "notes": list(map(_as_note, old["notes"])),
        "best_committee": None if saved.rule.method == "weighted" else best,
        "profiles": [Profile(*values) for values in old["profiles"]],
    }
    return old | to_json(changed)


def _as_note(stored: Note | str) -> Note:
    return note("text", text=stored) if isinstance(stored, str) else stored
