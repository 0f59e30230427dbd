"""Each task's size, labelers and labels, and the checks of saved rules.

A released migration never changes, and imports nothing of votebound. So the figures of older tasks
are worked out here again, from results as releases 0.1.0 and 0.2.0 stored them.
"""

import json
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

RESULTS = """
    SELECT t.run_id AS run, t.name AS task, t.status, t.error, t.method, t.committee,
           t.flipped, t.worst_case_error, t.certified_error, t.confidence, t.audit_rows,
           t.audit_errors, t.lps_solved, t.notes, i.fingerprint, t.id AS task_id,
           t.best_committee, t.by_class, t.cost, t.frontier,
           t.items, t.labelers, t.gold_rows, t.verdict, t.seconds
    FROM vb_task t LEFT JOIN vb_input i ON i.id = t.input_id"""
NEW_VIEWS = {
    "labelers": """
        SELECT t.run_id AS run, t.name AS task, l.labeler, l.coverage, l.conflict, l.gold_votes,
               l.error, l.error_low, l.error_high, l.weight,
               CASE WHEN l.member THEN 1 ELSE 0 END AS member, t.id AS task_id, l.gold_errors
        FROM vb_labeler l JOIN vb_task t ON t.id = l.task_id WHERE t.status = 'done'""",
    "labels": """
        SELECT t.run_id AS run, t.name AS task, l.id, l.prediction, l.source, l.probability,
               t.id AS task_id, l.position
        FROM vb_label l JOIN vb_task t ON t.id = l.task_id WHERE t.status = 'done'""",
    "checks": """
        SELECT t.run_id AS run, t.name AS task, c.checked, c.week, c.rule, c.file, c.verdict,
               CASE WHEN c.passed THEN 1 ELSE 0 END AS passed, c.items, c.audit_rows,
               c.audit_errors, c.certified_error, c.confidence, c.max_error, c.drifted, c.notes,
               c.rule_fingerprint, c.task_id, c.id AS check_id
        FROM vb_check c LEFT JOIN vb_task t ON t.id = c.task_id""",
}
PROFILE = ("labeler", "coverage", "overlap", "conflict", "gold_votes", "gold_errors", "copy_of")
TAIL = 0.025  # on each side of a labeler's interval
WEAK_FROM = 1 / 3
LONG_ID = 2000  # bytes; an entry of PostgreSQL's B-trees holds about 2,700


def upgrade() -> None:
    is_sqlite = op.get_context().dialect.name == "sqlite"
    _add_sizes_and_times()
    _describe_old_tasks(_create_labelers())
    _create_labels(is_sqlite)
    _create_checks()
    if is_sqlite:
        op.execute("DROP VIEW results")
        op.execute(f"CREATE VIEW results AS {RESULTS}")
    else:  # this keeps the grants on the view, and users' own views of it
        op.execute(f"CREATE OR REPLACE VIEW results AS {RESULTS}")
    for name, select in NEW_VIEWS.items():  # a user's own view of such a name is never replaced
        op.execute(f"CREATE VIEW {name} AS {select}")


def _columns(kind: Any, names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, **options) for name in names.split()]


def _add_sizes_and_times() -> None:
    for column in _columns(sa.Integer, "items labelers gold_rows"):
        op.add_column("vb_task", column)
    op.add_column("vb_task", sa.Column("verdict", sa.Text))
    op.add_column("vb_task", sa.Column("seconds", sa.Double))
    op.add_column("vb_job", sa.Column("seconds", sa.Double))
    took = "SELECT SUM(ended_at - started_at) FROM vb_job WHERE task_id = vb_task.id"
    op.execute(f"UPDATE vb_task SET seconds = ({took}) WHERE status = 'done'")


def _create_labelers() -> sa.Table:
    task = sa.ForeignKey("vb_task.id", ondelete="CASCADE")
    return op.create_table(
        "vb_labeler",
        sa.Column("task_id", sa.BigInteger, task, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("labeler", sa.Text, nullable=False),
        *_columns(sa.Double, "coverage conflict", nullable=False),
        *_columns(sa.Integer, "gold_votes gold_errors", nullable=False),
        sa.Column("error", sa.Double),
        *_columns(sa.Double, "error_low error_high", nullable=False),
        sa.Column("weight", sa.Double),
        sa.Column("member", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )


def _create_labels(is_sqlite: bool) -> None:
    """Without an index on the id, a join of two tasks' labels may compare every pair of rows."""
    # With the collation C, PostgreSQL orders ids as SQLite does, and as they are inserted.
    by_bytes = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "vb_label",
        sa.Column("task_id", sa.BigInteger, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("id", by_bytes, nullable=False),
        *_columns(sa.Text, "prediction source", nullable=False),
        sa.Column("probability", sa.Double),
        postgresql_partition_by="RANGE (octet_length(id))",
    )
    if is_sqlite:
        op.create_index("vb_label_by_id", "vb_label", ["task_id", "id"])
        return
    # An id may be an item's whole text, which is too long for PostgreSQL's usual index.
    part = "PARTITION OF vb_label FOR VALUES"
    op.execute(f"CREATE TABLE vb_label_short {part} FROM (MINVALUE) TO ({LONG_ID})")
    op.execute(f"CREATE TABLE vb_label_long {part} FROM ({LONG_ID}) TO (MAXVALUE)")
    op.create_index("vb_label_by_id", "vb_label_short", ["task_id", "id"])
    op.create_index("vb_label_long_by_task", "vb_label_long", ["task_id"])
    op.create_index("vb_label_long_by_id", "vb_label_long", ["id"], postgresql_using="hash")
    # Statistics would tell the planner that a task stored since they were taken has no labels.
    op.execute("ALTER TABLE vb_label ALTER task_id SET STATISTICS 0")


def _create_checks() -> None:
    task = sa.ForeignKey("vb_task.id", ondelete="SET NULL")
    op.create_table(
        "vb_check",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("task_id", sa.BigInteger, task, index=True),
        *_columns(sa.Text, "checked week rule_fingerprint verdict notes", nullable=False),
        *_columns(sa.Text, "rule file drifted"),
        sa.Column("passed", sa.Boolean, nullable=False),
        *_columns(sa.Integer, "items audit_rows", nullable=False),
        sa.Column("audit_errors", sa.Integer),
        sa.Column("confidence", sa.Double, nullable=False),
        *_columns(sa.Double, "certified_error max_error"),
        sqlite_autoincrement=True,
    )


def _describe_old_tasks(labelers: sa.Table) -> None:
    connection = op.get_bind()
    finished = sa.text("SELECT id FROM vb_task WHERE result IS NOT NULL")
    read = sa.text("SELECT result FROM vb_task WHERE id = :task")
    write = sa.text(
        "UPDATE vb_task SET items = :items, labelers = :labelers, gold_rows = :gold_rows, "
        "verdict = :verdict WHERE id = :task"
    )
    for task_id in connection.scalars(finished).all():  # one at a time, as a result may be large
        result = json.loads(connection.scalars(read, {"task": task_id}).one())
        rows = _labeler_rows(task_id, result)
        sizes = {"items": result["items"], "labelers": len(rows), "gold_rows": result["gold_rows"]}
        verdict = _verdict(result["certificate"])
        connection.execute(write, {"task": task_id, "verdict": verdict, **sizes})
        if rows:
            connection.execute(labelers.insert(), rows)


def _verdict(certificate: dict[str, Any]) -> str:
    limit, rows = certificate["certified_error"], certificate["audit_rows"]
    if limit is None:
        return "withheld" if rows else "none"
    if certificate["useless"]:
        return "useless"
    commonest = max((count for _, count, _ in certificate["class_errors"]), default=0)
    return "weak" if limit >= min(WEAK_FROM, 1 - commonest / max(1, rows)) else "certified"


def _labeler_rows(task_id: int, result: dict[str, Any]) -> list[dict[str, Any]]:
    rule, rows = result["rule"], []
    members = set(rule["committee"])
    weights = _weights(rule) if rule["method"] == "weighted" else None
    for position, stored in enumerate(result["profiles"]):
        profile = stored if isinstance(stored, dict) else dict(zip(PROFILE, stored, strict=True))
        name, votes, errors = profile["labeler"], profile["gold_votes"], profile["gold_errors"]
        rows.append(
            {
                "task_id": task_id,
                "position": position,
                "labeler": name.encode(errors="replace").decode().replace("\0", "?"),
                "coverage": profile["coverage"],
                "conflict": profile["conflict"],
                "gold_votes": votes,
                "gold_errors": errors,
                "error": errors / votes if votes else None,
                "error_low": 1 - _upper_limit(votes - errors, votes),
                "error_high": _upper_limit(errors, votes),
                "weight": None if weights is None else weights.get(name, 0.0),
                "member": name in members,
            }
        )
    return rows


def _weights(rule: dict[str, Any]) -> dict[str, float]:
    """Return how far each member's vote moves the log-odds toward the class that it names."""
    weights = {}
    for name, values in zip(rule["committee"], rule["weights"]["scores"], strict=True):
        scores = np.array(values)
        others = (scores.sum() - scores.trace()) / (len(scores) - 1)
        weights[name] = float((scores.trace() - others) / max(1, scores.any(axis=1).sum()))
    return weights


@cache
def _upper_limit(errors: int, votes: int) -> float:
    """Return the exact (Clopper-Pearson) limit."""
    from scipy.special import betaincinv  # slow to import, and not needed for a new database

    return 1.0 if errors == votes else float(betaincinv(errors + 1, votes - errors, 1 - TAIL))
