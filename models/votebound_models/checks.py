"""Keeping what `check` has found of a saved rule."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from votebound_core.records import to_json
from votebound_core.result import Result
from votebound_core.saved_rule import SavedRule
from votebound_core.stored import result_from_json
from votebound_models.database import Database
from votebound_models.tables import TIME_FORMAT, check, task
from votebound_models.values import Json


def add_check(db: Database, saved: SavedRule, found: Json) -> None:
    """Store a check at the present time. `found` has the other columns, and may have more."""
    now, fingerprint = datetime.now(UTC), _fingerprint(saved)
    # The task may be deleted at any moment, and then the check is kept without it.
    origin = sa.select(task.c.id).where(task.c.id == _origin(db, saved, fingerprint))
    row = check.insert().values(
        **{name: value for name, value in found.items() if name in check.columns},
        task_id=origin.with_for_update(read=True, key_share=True).scalar_subquery(),
        checked=now.strftime(TIME_FORMAT),
        # No function for weeks is common to both databases.
        week=(now.date() - timedelta(days=now.weekday())).isoformat(),
        rule_fingerprint=fingerprint,
    )
    with db.write() as connection:
        connection.execute(row)


def _origin(db: Database, saved: SavedRule, fingerprint: str) -> int | None:
    """Find the latest task that chose this very rule, and gave it the same limits."""
    alike = sa.select(task.c.id).where(
        task.c.method == saved.rule.method,
        task.c.committee == list(saved.rule.members),
        task.c.certified_error == saved.findings.certified_error,
        task.c.worst_case_error == saved.findings.worst_case_error,
    )
    with db.read() as connection:
        for task_id in connection.scalars(alike.order_by(task.c.id.desc())).all():
            stored = connection.scalar(sa.select(task.c.result).where(task.c.id == task_id))
            if stored and _fingerprint(result_from_json(stored)) == fingerprint:
                return int(task_id)
    return None


def _fingerprint(holder: SavedRule | Result) -> str:
    """Return a digest of all that decides a rule's labels."""
    fields = json.dumps(to_json([holder.rule, holder.reading]), sort_keys=True)
    return hashlib.sha256(fields.encode()).hexdigest()
