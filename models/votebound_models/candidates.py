"""Storing solved candidates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

import sqlalchemy as sa

from votebound_core.committee.greedy import Candidate, Committee, contenders
from votebound_models.batches import Statement, given_rows
from votebound_models.tables import candidate, job, json_text
from votebound_models.values import JobOutput, Report, stored_value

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
_KEEP = (
    candidate.update()
    .where(*(column == sa.bindparam(f"the_{column.name}") for column in candidate.primary_key))
    .values(kept=True)
)


def insertion(job_id: int, output: JobOutput) -> Statement:
    """The statement that stores a job's candidates, unless the job is already done."""
    quoted = _quoted(output.names)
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


def reported(output: JobOutput) -> Report:
    """Add to a job's report what spares the scheduler from reading its candidates."""
    if output.report.answer:
        return output.report
    stored = (Candidate(each.base, each.members, stored_value(each)) for each in output.candidates)
    return replace(
        output.report, lps_solved=len(output.candidates), contenders=tuple(contenders(stored))
    )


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


@lru_cache(maxsize=8)  # successive jobs often belong to one task
def _quoted(names: tuple[str, ...]) -> list[str]:
    return list(map(json_text, names))


def _codes(committee: Committee) -> str:
    return " ".join(map(str, committee))
