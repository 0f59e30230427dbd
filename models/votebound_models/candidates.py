"""Storing and reading solved candidates."""

from collections.abc import Sequence
from functools import cache

import sqlalchemy as sa

from votebound_core.committee.greedy import TIE, Candidate, Committee
from votebound_models.batches import Statement, given_rows
from votebound_models.tables import candidate, job, json_text
from votebound_models.values import JobOutput, stored_value

# The task of a job whose results have not been stored yet. The lock lets one attempt alone see it.
UNSTORED = (
    sa.select(job.c.task_id)
    .where(job.c.id == sa.bindparam("job"), job.c.status != "done")
    .with_for_update(key_share=True)
    .subquery("unstored")
)


def insert_once(table: sa.Table) -> sa.Insert:
    """A statement that stores its rows for a job's task, unless the job is already done."""
    new = given_rows(*(column for column in table.c if column.name != "task_id"))
    rows = sa.select(UNSTORED, new).join_from(UNSTORED, new, sa.true())
    return table.insert().from_select(["task_id", *new.c.keys()], rows)


_INSERT = insert_once(candidate)
_OF_TASK = sa.select(candidate.c.base_codes, candidate.c.codes, candidate.c.value).where(
    candidate.c.task_id == sa.bindparam("task")
)
_LOWEST = sa.func.min(candidate.c.value).over(partition_by=candidate.c.base_codes)
_SOLVED = (
    _OF_TASK.add_columns(_LOWEST.label("lowest"))
    .where(candidate.c.size == sa.bindparam("of_size"))
    .subquery()
)
_COUNT = sa.select(sa.func.count()).where(
    candidate.c.task_id == sa.bindparam("task"), candidate.c.size == sa.bindparam("of_size")
)
_CONTENDERS = sa.select(*_SOLVED.c["base_codes", "codes", "value"]).where(
    (_SOLVED.c.value <= _SOLVED.c.lowest + 2 * TIE) | (_SOLVED.c.base_codes == "")
)
_KEPT = _OF_TASK.where(candidate.c.kept).order_by(*candidate.primary_key)
_KEEP = (
    candidate.update()
    .where(*(column == sa.bindparam(f"the_{column.name}") for column in candidate.primary_key))
    .values(kept=True)
)


def insertion(job_id: int, output: JobOutput) -> Statement:
    """The statement that stores a job's candidates, unless the job is already done."""
    quoted = list(map(json_text, output.names))
    winners = set(output.kept)

    @cache  # a base comes with many candidates
    def written(committee: Committee) -> tuple[str, str]:
        return _codes(committee), f"[{', '.join([quoted[at] for at in committee])}]"

    rows = []
    for at, each in enumerate(output.candidates):
        base_codes, base = written(each.base)
        codes, committee = written(each.members)
        rows.append(
            {
                "size": len(each.members),
                "base_codes": base_codes,
                "codes": codes,
                "base": base,
                "committee": committee,
                "value": stored_value(each),
                "kept": at in winners,
            }
        )
    return Statement(_INSERT, {"job": job_id}, rows)


def contenders(connection: sa.Connection, task_id: int, size: int) -> tuple[list[Candidate], int]:
    """Return the candidates of a size that may be kept, and how many were solved in all.

    Those are the starts, and whatever ties for the lowest value of its base.
    """
    which = {"task": task_id, "of_size": size}
    return _read(connection.execute(_CONTENDERS, which)), connection.scalar(_COUNT, which) or 0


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
        "base_codes": _codes(found.base),
        "codes": _codes(found.members),
    }


def _read(rows: sa.CursorResult[str, str, float | None]) -> list[Candidate]:
    shared = cache(_committee)  # a base comes with many candidates
    return [Candidate(shared(base), _committee(codes), value) for base, codes, value in rows.all()]


def _codes(committee: Committee) -> str:
    return " ".join(map(str, committee))


def _committee(codes: str) -> Committee:
    return tuple(map(int, codes.split()))
