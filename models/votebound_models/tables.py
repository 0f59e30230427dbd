"""The tables. They are private: users read the views, which the migrations define."""

import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from votebound_models.values import storable

VERSION = "0003"  # the newest migration
VERSION_TABLE = "vb_version"
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"  # of the times that users see, which are in UTC


class UserText(sa.TypeDecorator[str]):
    """Text from users, which may hold any character."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that it reads the same from both databases."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json_text(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the only clock that leases go by."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _on_postgresql(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM statement_timestamp()) AS DOUBLE PRECISION)"


@compiles(Now, "sqlite")
def _on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


def json_text(value: Any) -> str:
    text = _ENCODER.encode(value)
    return text.encode(errors="backslashreplace").decode()  # a surrogate's escape is JSON's


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _part_of(table: str, **options: Any) -> sa.Column[int]:
    key = sa.ForeignKey(f"vb_{table}.id", ondelete="CASCADE")
    return sa.Column(f"{table}_id", sa.BigInteger, key, **{"nullable": False, **options})


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


metadata = sa.MetaData()

# One row, by which workers tell that they share the scheduler's database.
identity = sa.Table("vb_identity", metadata, sa.Column("token", sa.Text, primary_key=True))

run = sa.Table(
    "vb_run",
    metadata,
    _id(),
    _required("kind", sa.Text),
    _required("settings", Json),
    sa.Column("job_size", sa.BigInteger),
    _required("version", sa.Text),
    sa.Column("fingerprint", sa.Text),  # set once all input is stored
    _required("submitted", sa.Text),
    sa.Column("worker_version", sa.Text),  # the only release that may work on its tasks
    _required("job_timeout", sa.Double, server_default="3600"),
    sa.CheckConstraint("kind IN ('select', 'study')", name="vb_run_kind"),
    sqlite_autoincrement=True,
)

input_ = sa.Table(
    "vb_input",
    metadata,
    _id(),
    _part_of("run", index=True),
    _required("fingerprint", sa.Text),
    sa.Column("potential", sa.Double),
    _required("data", sa.LargeBinary),
    sqlite_autoincrement=True,
)

task = sa.Table(
    "vb_task",
    metadata,
    _id(),
    _part_of("run"),
    _part_of("input", nullable=True, index=True),  # none if the file could not be read
    _required("token", sa.Text),
    _required("name", UserText),
    _required("settings", Json),
    sa.Column("trial", Json),
    _required("status", sa.Text),
    _required("step", sa.Integer, server_default="0"),  # whose jobs are out: 0 prepares
    sa.Column("search", Json),
    sa.Column("error", UserText),
    _required("bad_input", sa.Boolean, server_default=sa.false()),
    sa.Column("ended_at", sa.Double),
    sa.Column("method", sa.Text),
    sa.Column("committee", Json),
    sa.Column("flipped", Json),
    sa.Column("worst_case_error", sa.Double),
    sa.Column("certified_error", sa.Double),
    sa.Column("confidence", sa.Double),
    sa.Column("audit_rows", sa.Integer),
    sa.Column("audit_errors", sa.Integer),
    sa.Column("lps_solved", sa.BigInteger),
    sa.Column("notes", Json),
    sa.Column("result", Json),
    sa.Column("best_committee", Json),
    sa.Column("by_class", Json),
    sa.Column("frontier", Json),
    sa.Column("cost", sa.Double),
    sa.Column("items", sa.Integer),
    sa.Column("labelers", sa.Integer),
    sa.Column("gold_rows", sa.Integer),
    sa.Column("verdict", sa.Text),
    sa.Column("seconds", sa.Double),  # the sum of its jobs', which may be deleted later
    sa.CheckConstraint(
        "status IN ('submitting', 'running', 'done', 'failed', 'cancelled')", name="vb_task_status"
    ),
    sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name="vb_task_error"),
    sa.Index("vb_task_by_run", "run_id", "status"),
    sa.Index("vb_task_by_status", "status", "id"),
    sqlite_autoincrement=True,
)

# What a task's search jobs work from. It is dropped when the task is done.
plan = sa.Table(
    "vb_plan", metadata, _part_of("task", primary_key=True), _required("data", sa.LargeBinary)
)

job = sa.Table(
    "vb_job",
    metadata,
    _id(),
    _part_of("run"),
    _part_of("task"),
    _required("step", sa.Integer),
    _required("part", sa.Integer),
    _required("stage", sa.Text),
    sa.Column("payload", Json),
    _required("status", sa.Text, server_default="pending"),
    _required("attempts", sa.Integer, server_default="0"),
    sa.Column("holder", UserText),
    sa.Column("started_at", sa.Double),
    sa.Column("lease_ends", sa.Double),
    sa.Column("ended_at", sa.Double),
    sa.Column("seconds", sa.Double),  # of the work itself
    sa.Column("report", Json),
    sa.Column("error", UserText),
    _required("bad_input", sa.Boolean, server_default=sa.false()),
    sa.CheckConstraint(
        "status IN ('pending', 'running', 'done', 'failed', 'held')", name="vb_job_status"
    ),
    sa.CheckConstraint("(status = 'running') = (lease_ends IS NOT NULL)", name="vb_job_lease"),
    sa.UniqueConstraint("task_id", "step", "part", name="vb_job_once"),
    sa.Index("vb_job_by_status", "status", "task_id", "id"),
    sa.Index("vb_job_by_run", "run_id"),
    sa.Index("vb_job_queue", "status", "run_id", "task_id", "id"),
    sqlite_autoincrement=True,
)

candidate = sa.Table(
    "vb_candidate",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("size", sa.Integer, primary_key=True),
    sa.Column("base_codes", sa.Text, primary_key=True),
    sa.Column("codes", sa.Text, primary_key=True),
    _required("base", Json),
    _required("committee", Json),
    sa.Column("value", sa.Double),  # none if infeasible
    _required("kept", sa.Boolean, server_default=sa.false()),
    sqlite_with_rowid=False,
)

iteration = sa.Table(
    "vb_iteration",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("size", sa.Integer, primary_key=True),
    _required("candidates", sa.BigInteger),
    _required("lps_solved", sa.BigInteger),
    _required("infeasible", sa.BigInteger),
    _required("kept", sa.Integer),
    sa.Column("committee", Json),
    sa.Column("value", sa.Double),
)

member = sa.Table(
    "vb_member",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("labeler", UserText),
    _required("flipped", sa.Boolean),
)

class_ = sa.Table(
    "vb_class",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("name", UserText),
    sa.Column("share", sa.Double),
    sa.Column("share_low", sa.Double),
    sa.Column("share_high", sa.Double),
    sa.Column("precision", sa.Double),
    sa.Column("precision_low", sa.Double),
    sa.Column("recall", sa.Double),
    sa.Column("recall_low", sa.Double),
)

frontier = sa.Table(
    "vb_frontier",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("cost", sa.Double),
    _required("estimated_error", sa.Double),
    _required("labelers", Json),
    _required("chosen", sa.Boolean),
)

# `votebound_models.rows` follows the order of these two tables' columns.
labeler = sa.Table(
    "vb_labeler",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _required("labeler", sa.Text),
    _required("coverage", sa.Double),
    _required("conflict", sa.Double),
    _required("gold_votes", sa.Integer),
    _required("gold_errors", sa.Integer),
    sa.Column("error", sa.Double),
    _required("error_low", sa.Double),
    _required("error_high", sa.Double),
    sa.Column("weight", sa.Double),
    _required("member", sa.Boolean),
    sqlite_with_rowid=False,
)

# This has no foreign key, since PostgreSQL would take longer to check each row than to store it.
# Its indexes and partitions differ between the databases, so only the migration declares them.
label = sa.Table(
    "vb_label",
    metadata,
    _required("task_id", sa.BigInteger),
    _required("position", sa.Integer),
    _required("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")),
    _required("prediction", sa.Text),
    _required("source", sa.Text),
    sa.Column("probability", sa.Double),
)

check = sa.Table(
    "vb_check",
    metadata,
    _id(),
    sa.Column("task_id", sa.BigInteger, sa.ForeignKey(task.c.id, ondelete="SET NULL"), index=True),
    _required("checked", sa.Text),
    _required("week", sa.Text),
    sa.Column("rule", UserText),
    _required("rule_fingerprint", sa.Text),
    sa.Column("file", UserText),
    _required("verdict", sa.Text),
    _required("passed", sa.Boolean),
    _required("items", sa.Integer),
    _required("audit_rows", sa.Integer),
    sa.Column("audit_errors", sa.Integer),
    sa.Column("certified_error", sa.Double),
    _required("confidence", sa.Double),
    sa.Column("max_error", sa.Double),
    sa.Column("drifted", Json),
    _required("notes", Json),
    sqlite_autoincrement=True,
)

score = sa.Table(
    "vb_score",
    metadata,
    _part_of("task", primary_key=True),
    sa.Column("method", sa.Text, primary_key=True),
    sa.Column("estimator", sa.Text),
    _required("gold", sa.Text),
    _required("seed", sa.BigInteger),
    sa.Column("gold_rows", sa.Integer),
    sa.Column("test_rows", sa.Integer),
    sa.Column("accuracy", sa.Double),
    sa.Column("worst_case_error", sa.Double),
    sa.Column("certified_error", sa.Double),
    sa.Column("committee_size", sa.Integer),
    sa.Column("note", UserText),
    sa.Column("cost", sa.Double),
    _required("applies", sa.Boolean, server_default=sa.true()),
)

# A process that takes jobs. It counts as alive until `alive_until`.
slot = sa.Table(
    "vb_slot",
    metadata,
    sa.Column("name", UserText, primary_key=True),
    _required("worker", UserText),
    sa.Column("run_id", sa.BigInteger),  # set if it serves one run only
    _required("alive_until", sa.Double),
    sa.Column("version", sa.Text),
)
