"""The view `checks`, on both databases."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

import votebound
from tests.models.test_query import WEEKLY
from tests.services import PASSWORD, json_lines
from tests.stored import rows
from tests.tables import make_frame
from tests.work import finish_jobs
from votebound.cli.main import app
from votebound_models import checks

ERRORS = [0.1, 0.15, 0.2]
NEW, _ = make_frame(ERRORS, seed=5)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_with_rules(db):
    tasks = {f"task{seed}": make_frame(ERRORS, seed=seed)[0] for seed in range(2)}
    run = votebound.select(tasks, db, method="weighted", audit=0, detach=True)
    finish_jobs(db)
    run.export("rules")
    return run


def command(*arguments):
    done = CliRunner().invoke(app, ["check", *arguments, "--json"], catch_exceptions=False)
    return json_lines(done.stdout)[0]


def test_a_check_is_kept_with_the_task_of_its_rule(db):
    run = run_with_rules(db)
    NEW.assign(l0="spam").to_csv("new.csv", index=False)
    began = datetime.now(UTC).replace(microsecond=0)
    printed = command("rules/task0.json", "new.csv", "--max-error", "30%", "--db", db)
    votebound.check(run.rule("task0"), NEW.drop(columns="label"), db=db)
    votebound.check("rules/task1.json", NEW, db=db)
    first, second, third = found = rows(db, "SELECT * FROM checks ORDER BY check_id")

    first |= {key: json.loads(first[key]) for key in ("drifted", "notes")}
    shared = first.keys() & printed.keys() - {"task"}
    assert len(shared) == 8
    assert {key: first[key] for key in shared} == {key: printed[key] for key in shared}
    assert (first["drifted"], first["items"], first["max_error"]) == (["l0"], 600, 0.3)
    assert began <= datetime.fromisoformat(first["checked"]) <= datetime.now(UTC)
    assert [(row["task"], row["rule"], row["file"], row["verdict"]) for row in found] == [
        ("task0", "rules/task0.json", "new.csv", "failed"),
        ("task0", None, None, "no_drift"),
        ("task1", "rules/task1.json", None, "passed"),
    ]
    assert first["rule_fingerprint"] == second["rule_fingerprint"] != third["rule_fingerprint"]
    assert PASSWORD not in repr(found)

    run.delete()
    assert rows(db, "SELECT run, task, task_id FROM checks") == 3 * [
        {"run": None, "task": None, "task_id": None}
    ]


def test_how_a_rule_has_fared_week_by_week(db, monkeypatch):
    run_with_rules(db)
    sunday = datetime(2026, 1, 4, 23, 59, tzinfo=UTC)
    times = iter([sunday - timedelta(days=6), sunday, sunday + timedelta(minutes=1)])
    clock = type("Clock", (), {"now": lambda _: next(times)})
    monkeypatch.setattr(checks, "datetime", clock)
    good, strict, _ = (
        votebound.check("rules/task0.json", table, allowed, db=db)
        for table, allowed in ((NEW, 0.5), (NEW, 0.001), (NEW.drop(columns="label"), None))
    )
    assert [tuple(row.values()) for row in rows(db, WEEKLY)] == [
        ("2025-12-29", 2, 1, good["certified_error"], pytest.approx(strict["audit_errors"] / 120)),
        ("2026-01-05", 1, 0, None, None),
    ]


def test_only_an_explicit_database_is_used(monkeypatch):
    run_with_rules("runs.db")
    monkeypatch.setenv("VOTEBOUND_DB", "unasked.db")
    NEW.to_csv("new.csv", index=False)
    before = set(Path().iterdir())
    command("rules/task0.json", "new.csv")
    votebound.check("rules/task0.json", "new.csv")
    with pytest.raises(votebound.InputError):
        votebound.check("rules/task0.json", "absent.csv", db="checks.db")
    assert set(Path().iterdir()) <= before
    votebound.check("rules/task0.json", "new.csv", db="checks.db")
    assert rows("checks.db", "SELECT task_id, file FROM checks") == [
        {"task_id": None, "file": "new.csv"}
    ]
