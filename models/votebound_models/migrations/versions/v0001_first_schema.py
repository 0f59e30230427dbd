"""The first schema. A released migration never changes, and imports nothing of votebound."""

import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

VIEWS = {
    "runs": """
        SELECT id AS run, kind, submitted, version, fingerprint, settings FROM vb_run""",
    "results": """
        SELECT t.run_id AS run, t.name AS task, t.status, t.error, t.method, t.committee,
               t.flipped, t.worst_case_error, t.certified_error, t.confidence, t.audit_rows,
               t.audit_errors, t.lps_solved, t.notes, i.fingerprint, t.id AS task_id
        FROM vb_task t LEFT JOIN vb_input i ON i.id = t.input_id""",
    "members": """
        SELECT t.run_id AS run, t.name AS task, t.method, m.labeler,
               CASE WHEN m.flipped THEN 1 ELSE 0 END AS flipped, t.id AS task_id
        FROM vb_member m JOIN vb_task t ON t.id = m.task_id""",
    "iterations": """
        SELECT t.run_id AS run, t.name AS task, (i.size - 1) / 2 AS iteration, i.size,
               i.committee, i.value AS worst_case_error, i.candidates, i.lps_solved,
               i.infeasible, i.kept, t.id AS task_id
        FROM vb_iteration i JOIN vb_task t ON t.id = i.task_id""",
    "candidates": """
        SELECT t.run_id AS run, t.name AS task, (c.size - 1) / 2 AS iteration, c.size, c.base,
               c.committee, c.value AS worst_case_error,
               CASE WHEN c.value IS NULL THEN 'infeasible' ELSE 'solved' END AS status,
               CASE WHEN c.kept THEN 1 ELSE 0 END AS kept, t.id AS task_id
        FROM vb_candidate c JOIN vb_task t ON t.id = c.task_id""",
    "scores": """
        SELECT t.run_id AS run, t.name AS task, s.method, s.estimator, s.gold, s.seed,
               s.gold_rows, s.test_rows, s.accuracy, s.worst_case_error, s.certified_error,
               s.committee_size, s.note, i.potential, t.id AS task_id
        FROM vb_score s JOIN vb_task t ON t.id = s.task_id JOIN vb_input i ON i.id = t.input_id""",
}


def upgrade() -> None:
    identity = op.create_table("vb_identity", sa.Column("token", sa.Text, primary_key=True))
    op.bulk_insert(identity, [{"token": uuid.uuid4().hex}])
    _create_runs()
    _create_tasks()
    _create_jobs()
    _create_findings()
    for name, select in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {select}")


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _parent(table: str, **options: Any) -> sa.Column[int]:
    key = sa.ForeignKey(f"vb_{table}.id", ondelete="CASCADE")
    return sa.Column(f"{table}_id", sa.BigInteger, key, **{"nullable": False, **options})


def _columns(kind: Any, names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, **options) for name in names.split()]


def _create_runs() -> None:
    op.create_table(
        "vb_run",
        _id(),
        *_columns(sa.Text, "kind settings version submitted", nullable=False),
        sa.Column("job_size", sa.BigInteger),
        sa.Column("fingerprint", sa.Text),
        sa.CheckConstraint("kind IN ('select', 'study')", name="vb_run_kind"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "vb_input",
        _id(),
        _parent("run", index=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("potential", sa.Double),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )


def _create_tasks() -> None:
    op.create_table(
        "vb_task",
        _id(),
        _parent("run"),
        _parent("input", nullable=True, index=True),
        *_columns(sa.Text, "token name settings status", nullable=False),
        sa.Column("step", sa.Integer, nullable=False, server_default="0"),
        sa.Column("bad_input", sa.Boolean, nullable=False, server_default=sa.false()),
        *_columns(sa.Double, "ended_at worst_case_error certified_error confidence"),
        *_columns(sa.Integer, "audit_rows audit_errors"),
        sa.Column("lps_solved", sa.BigInteger),
        *_columns(sa.Text, "trial search error method committee flipped notes result"),
        sa.CheckConstraint(
            "status IN ('submitting', 'running', 'done', 'failed', 'cancelled')",
            name="vb_task_status",
        ),
        sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name="vb_task_error"),
        sqlite_autoincrement=True,
    )
    op.create_index("vb_task_by_run", "vb_task", ["run_id", "status"])
    op.create_index("vb_task_by_status", "vb_task", ["status", "id"])
    op.create_table(
        "vb_plan",
        _parent("task", primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


def _create_jobs() -> None:
    op.create_table(
        "vb_job",
        _id(),
        _parent("run"),
        _parent("task"),
        *_columns(sa.Integer, "step part", nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False, server_default="pending"),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Column("bad_input", sa.Boolean, nullable=False, server_default=sa.false()),
        *_columns(sa.Double, "lease_ends ended_at"),
        *_columns(sa.Text, "holder error payload report"),
        sa.CheckConstraint(
            "status IN ('pending', 'running', 'done', 'failed', 'held')", name="vb_job_status"
        ),
        sa.CheckConstraint("(status = 'running') = (lease_ends IS NOT NULL)", name="vb_job_lease"),
        sa.UniqueConstraint("task_id", "step", "part", name="vb_job_once"),
        sqlite_autoincrement=True,
    )
    op.create_index("vb_job_by_status", "vb_job", ["status", "task_id", "id"])
    op.create_index("vb_job_by_run", "vb_job", ["run_id", "status", "task_id", "id"])
    op.create_table(
        "vb_slot",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("run_id", sa.BigInteger),
        sa.Column("alive_until", sa.Double, nullable=False),
    )


def _create_findings() -> None:
    op.create_table(
        "vb_candidate",
        _parent("task", primary_key=True),
        sa.Column("size", sa.Integer, primary_key=True),
        *_columns(sa.Text, "base_codes codes", primary_key=True),
        *_columns(sa.Text, "base committee", nullable=False),
        sa.Column("value", sa.Double),
        sa.Column("kept", sa.Boolean, nullable=False, server_default=sa.false()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "vb_iteration",
        _parent("task", primary_key=True),
        sa.Column("size", sa.Integer, primary_key=True),
        *_columns(sa.BigInteger, "candidates lps_solved infeasible", nullable=False),
        sa.Column("kept", sa.Integer, nullable=False),
        sa.Column("committee", sa.Text),
        sa.Column("value", sa.Double),
    )
    op.create_table(
        "vb_member",
        _parent("task", primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("labeler", sa.Text, nullable=False),
        sa.Column("flipped", sa.Boolean, nullable=False),
    )
    op.create_table(
        "vb_score",
        _parent("task", primary_key=True),
        sa.Column("method", sa.Text, primary_key=True),
        sa.Column("gold", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        *_columns(sa.Integer, "gold_rows test_rows committee_size"),
        *_columns(sa.Double, "accuracy worst_case_error certified_error"),
        *_columns(sa.Text, "estimator note"),
    )
