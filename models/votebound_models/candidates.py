"""Storing and reading solved candidates."""

from collections.abc import Sequence

import sqlalchemy as sa

from votebound.greedy import Candidate, Committee
from votebound_models.tables import candidate

_INSERT = candidate.insert()
_OF_TASK = sa.select(candidate.c.base_codes, candidate.c.codes, candidate.c.value).where(
    candidate.c.task_id == sa.bindparam("task")
)
_SOLVED = _OF_TASK.where(candidate.c.size == sa.bindparam("of_size"))
_KEPT = _OF_TASK.where(candidate.c.kept).order_by(*candidate.primary_key)
_KEEP = (
    candidate.update()
    .where(*(column == sa.bindparam(f"the_{column.name}") for column in candidate.primary_key))
    .values(kept=True)
)


def insert_candidates(
    connection: sa.Connection, task_id: int, found: Sequence[Candidate], names: Sequence[str]
) -> None:
    rows = [
        {
            **_key(task_id, each),
            "base": [names[at] for at in each.base],
            "committee": [names[at] for at in each.members],
            # Beyond 12 places a value depends on what the solver did before.
            "value": None if each.value is None else round(each.value, 12),
        }
        for each in found
    ]
    if rows:
        connection.execute(_INSERT, rows)


def solved(connection: sa.Connection, task_id: int, size: int) -> list[Candidate]:
    return _read(connection.execute(_SOLVED, {"task": task_id, "of_size": size}))


def kept(connection: sa.Connection, task_id: int) -> list[Candidate]:
    return _read(connection.execute(_KEPT, {"task": task_id}))


def keep(connection: sa.Connection, task_id: int, winners: Sequence[Candidate]) -> None:
    keys = [{f"the_{k}": v for k, v in _key(task_id, each).items()} for each in winners]
    if keys:
        connection.execute(_KEEP, keys)


def _key(task_id: int, found: Candidate) -> dict[str, int | str]:
    return {
        "task_id": task_id,
        "size": len(found.members),
        "base_codes": " ".join(map(str, found.base)),
        "codes": " ".join(map(str, found.members)),
    }


def _read(rows: sa.CursorResult[str, str, float | None]) -> list[Candidate]:
    return [Candidate(_committee(base), _committee(codes), value) for base, codes, value in rows]


def _committee(codes: str) -> Committee:
    return tuple(map(int, codes.split()))
